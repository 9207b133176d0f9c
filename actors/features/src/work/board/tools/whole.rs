//! `populate_board`, `update_board` and `restore_board`.
#![expect(missing_docs, reason = "a field's doc comment is sent to models")]

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_core::{Error, Result, blocking::blocking};
use silica_events::{Access, BoardInfo, CardContent, Seq};

use crate::{
    requests,
    work::board::{self, BoardEditor, FilledBoard, LoadedBoard, PopulatedBoard, RestoredBoard},
};

/// A column to fill, which is created if the board lacks it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
pub struct NewColumn {
    #[serde(alias = "title")]
    pub name: String,
    pub cards: Option<Vec<NewCard>>,
    #[schemars(skip)]
    pub color: Option<String>,
}

/// A card to add. Models aren't shown `labels` and `color`, but give them anyway, so they are accepted.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
pub struct NewCard {
    #[serde(alias = "title")]
    pub heading: String,
    #[serde(alias = "description", alias = "text")]
    pub content: Option<String>,
    #[schemars(skip)]
    pub labels: Option<Vec<String>>,
    #[schemars(skip)]
    pub color: Option<String>,
}

requests! {
    /// Creates a board, or adds many columns and cards to one.
    #[serde(rename_all = "camelCase")]
    pub struct PopulateBoard {
        pub title: String,
        pub columns: Vec<NewColumn>,
        pub description: Option<String>,
        /// Remove other columns that are empty.
        #[schemars(extend("default" = false))] pub remove_unused_columns: Option<bool>,
        /// Leave the present board, and start another.
        #[schemars(extend("default" = false))] pub new_board: Option<bool>,
        #[serde(rename = "project_id")] pub project_id: Option<String>,
    }
    fn write(self, call) -> FilledBoard<PopulatedBoard> {
        let id = match (self.new_board == Some(true), self.project_id.as_deref()) {
            (true, Some(_)) => return Err(Error::invalid("give `newBoard` or `project_id`, not both")),
            (true, None) => None,
            (false, name) => board::named_or_current(call, name, Access::Write)?,
        };
        let Some(project) = id else {
            return board::create(call, self.title.clone(), |editor| self.fill(editor)).await;
        };
        let filled = move |added| FilledBoard { added, id, project: None };
        board::commit(call, project, move |editor| self.fill(editor).map(filled)).await
    }

    /// Changes a board's title, description or tags.
    pub struct UpdateBoard {
        pub name: Option<String>,
        pub description: Option<String>,
        pub tags: Option<Vec<String>>,
        /// Optional: an event, since which the board may not have changed.
        #[schemars(with = "Option<std::num::NonZeroU64>")]
        pub as_of: Option<Seq>,
        pub project_id: Option<String>,
    }
    fn write(self, call) -> BoardInfo {
        if self.name.is_none() && self.description.is_none() && self.tags.is_none() {
            return Err(Error::invalid("nothing to change; give the board a new name, description or tags"));
        }
        board::edit(call, self.project_id, move |editor| {
            editor.check_unchanged(self.as_of)?;
            editor.describe(self.name.as_deref(), self.description, self.tags.as_deref())?;
            Ok(editor.board().about.clone())
        })
        .await
    }

    /// Makes a board, or one card, what it was just after an event. Newer cards go to the archive.
    pub struct RestoreBoard {
        /// The event's seq.
        pub at: u64,
        /// Only this card.
        #[serde(rename = "cardId")] pub card_id: Option<String>,
        pub project_id: Option<String>,
    }
    fn write(self, call) -> RestoredBoard {
        let (core, project) = (call.core().clone(), board::resolve(call, self.project_id.as_deref(), Access::Write)?);
        let past = blocking(move || LoadedBoard::of(&core, project, Some(Seq(self.at)))).await?.board;
        let card = self.card_id.map(|name| past.find_card(&name, None)).transpose()?;
        board::commit(call, project, move |editor| {
            let mut newer = 0;
            match card {
                Some(at) => _ = editor.restore_card(&past, at)?,
                None => newer = editor.restore(&past)?,
            }
            let note = match newer {
                0 => None,
                1 => Some("One newer card went to the archive.".to_owned()),
                count => Some(format!("{count} newer cards went to the archive.")),
            };
            Ok(RestoredBoard { columns: editor.board().column_counts(), note })
        })
        .await
    }
}

impl PopulateBoard {
    fn fill(self, editor: &mut BoardEditor<'_, '_, '_>) -> Result<PopulatedBoard> {
        let (former_title, cards_before) = (editor.board().about.name.clone(), editor.board().count());
        editor.describe(Some(&self.title), self.description, None)?;
        let (mut used, before) = (Vec::new(), editor.board().clone());
        for NewColumn { name, cards, color } in self.columns {
            let column = editor.column_or_new(&name)?;
            editor.update_column(column, None, color.as_deref(), None)?;
            used.push(column);
            for NewCard { heading, content, labels, color } in cards.unwrap_or_default() {
                let (content, labels) = (content.unwrap_or_default(), labels.unwrap_or_default());
                // Models repeat the cards that they were shown.
                let mut old = before.columns.get(column).into_iter().flat_map(|column| &column.cards);
                let says_nothing_new = |old: &CardContent| {
                    old.heading == heading
                        && (content.is_empty() || old.content == content)
                        && labels.is_empty()
                        && color.is_none()
                };
                if !old.any(|card| says_nothing_new(&card.face)) {
                    editor.add_card(
                        column,
                        CardContent { heading, content, labels, color, ..CardContent::default() },
                    )?;
                }
            }
        }
        let mut kept = Vec::new();
        if self.remove_unused_columns == Some(true) {
            for (index, column) in
                before.columns.iter().enumerate().rev().filter(|(index, _)| !used.contains(index))
            {
                match column.cards.is_empty() {
                    true => editor.delete_column(index, None)?,
                    false => kept.insert(0, column.head.name.clone()),
                }
            }
        }
        let board = editor.board();
        Ok(PopulatedBoard {
            title: board.about.name.clone(),
            added_cards: board.count() - cards_before,
            columns: board.column_counts(),
            former_title: former_title.filter(|title| Some(title) != board.about.name.as_ref()),
            kept_because_they_have_cards: kept,
        })
    }
}
