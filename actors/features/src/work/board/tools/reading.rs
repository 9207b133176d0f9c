//! `read_board`, which shows what doesn't fit in the prompt.

use silica_core::tool::Output;
use silica_events::Access;

use super::CardName;
use crate::{
    page::Page,
    requests,
    work::board::{self, BoardReading, CardFilter, CardList, DueState, LoadedBoard},
};

const USUAL_CARDS: usize = 20;

requests! {
    /// Reads one card whole, or lists the cards, perhaps only those of a column or that pass a filter.
    #[serde(rename_all = "camelCase")]
    pub struct ReadBoard {
        pub card_id: Option<String>,
        pub column_name: Option<String>,
        pub query: Option<String>,
        pub label: Option<String>,
        pub assignee: Option<String>,
        pub due: Option<DueState>,
        /// Read the archive instead.
        pub archived: Option<bool>,
        #[schemars(range(min = 1), extend("default" = USUAL_CARDS))] pub limit: Option<usize>,
        pub offset: Option<usize>,
        #[serde(rename = "project_id")] pub project_id: Option<String>,
    }
    fn read(self, call) -> BoardReading {
        let project = board::resolve(call, self.project_id.as_deref(), Access::Read)?;
        let mut loaded = LoadedBoard::live(call.core(), project)?;
        if self.archived == Some(true) {
            loaded.board = loaded.board.archived();
        }
        let board = &loaded.board;
        let column = self.column_name.map(|name| board.find_column(&name)).transpose()?;
        if let Some(name) = self.card_id {
            let at = CardName::new(call, name).find(board, column)?;
            return Output::of(BoardReading::Card(loaded.card(at)));
        }
        let filter = CardFilter { query: self.query, label: self.label, assignee: self.assignee, due: self.due };
        let wanted = loaded.matching(&filter).filter(|(at, _)| column.is_none_or(|column| column == at.column));
        let page = Page { limit: self.limit.or(Some(USUAL_CARDS)), offset: self.offset };
        let is_overview = column.is_none() && filter == CardFilter::default() && self.offset.unwrap_or(0) == 0;
        let page = page.view(wanted, |(at, _)| Ok(loaded.listed(at)))?;
        Output::of(BoardReading::List(CardList {
            title: loaded.title().to_owned(),
            description: is_overview.then(|| board.about.description.clone()),
            tags: is_overview.then(|| board.about.tags.clone()),
            columns: is_overview.then(|| board.column_counts()),
            page,
        }))
    }
}
