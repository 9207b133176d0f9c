//! The list of boards, and one board with its chat beside it.

mod cards;
mod files;
mod print;
#[cfg(feature = "nostr")]
mod relays;

use askama::{Template, filters::Safe};
use axum::extract::Path;
use silica_events::ProjectStatus;
use silica_features::work::{
    board::{
        AddCard, AddColumn, AddComment, ArchiveCard, BoardCard, BoardColumn, COLORS, CheckItem, CopyCard,
        DeleteCard, DeleteColumn, DeleteComment, DueState, MoveCard, RestoreBoard, SetLabel, UpdateBoard,
        UpdateCard, UpdateColumn, UpdateComment,
    },
    project::RestoreProject,
};
use silica_tools::silicon_manager::BeingView;

use self::cards::Badges;
use super::chat::Conversation;
use crate::commands::{
    Approval, BoardFormat, CardFilter, CreateBoard, ImportBoard, LastBoardChange, ListBoards, ListedBoard,
    ShowBoard, ShownBoard, UndoBoardChange,
};
use crate::console::{
    context::{Frame, PageContext, PageResult},
    html::{self, Part},
    markdown,
    parts::{Pager, Question},
    query::{self, Query},
    send,
    waits::Waits,
};

pub use self::{
    files::{export, picture},
    print::document,
};

/// How many cards are drawn, all columns together, unless all are asked for.
const DEFAULT_CARDS: usize = 300;
/// A column that is cut short still has this many cards from its end, where new ones appear.
const LAST_CARDS: usize = 15;
/// Each board in the list is loaded, to count its cards.
const PAGE_BOARDS: usize = 24;

#[derive(Template)]
#[template(path = "boards.html")]
struct BoardList {
    page: PageContext,
    boards: Vec<ListedBoard>,
    next: Option<usize>,
    /// The command that imports a board from Nostr, if this build can.
    fetch: Vec<send::Attributes>,
}

pub async fn list(page: PageContext) -> PageResult {
    let offset = page.query.number("offset")?.unwrap_or(0);
    let mut boards = page.engine.run(ListBoards { offset, limit: Some(PAGE_BOARDS + 1) }).await?.items;
    let next = (boards.len() > PAGE_BOARDS).then(|| offset + PAGE_BOARDS);
    boards.truncate(PAGE_BOARDS);
    let fetch = vec![
        #[cfg(feature = "nostr")]
        send::command(&crate::commands::FetchBoard::new("")),
    ];
    page.frame("boards", "Boards").show(BoardList { page, boards, next, fetch }).await
}

#[derive(Template)]
#[template(path = "board.html")]
struct BoardPage {
    page: PageContext,
    shown: ShownBoard,
    is_past: bool,
    editable: bool,
    /// The open questions, unless the board is shown as it was.
    waits: Waits,
    /// The selected card, and the id of its column.
    selected: Option<(BoardCard, String)>,
    /// The command that undoes the user's last change.
    undo: Option<UndoBoardChange>,
    beings: Vec<BeingView>,
    conversation: Part,
    /// The panel for publishing, if it is open.
    publishing: Part,
}

pub async fn page(page: PageContext, Path(project): Path<String>) -> PageResult {
    let (at, step) = (page.query.seq("at")?, page.query.number("step")?);
    let filter = CardFilter {
        query: page.query.get("q"),
        label: page.query.get("label"),
        assignee: page.query.get("being"),
        due: page.query.get("due").map(|state| query::variant(&state)).transpose()?,
    };
    let shown = page.engine.run(ShowBoard { project, at, step, filter }).await?;
    let (project, is_past) = (shown.project.to_string(), at.is_some() || step.is_some());
    let editable = !is_past && shown.status != ProjectStatus::Archived;
    let selected = shown.board.columns.iter().find_map(|column| {
        Some((
            column.cards.iter().find(|card| card.id == page.query.text("card"))?.clone(),
            column.id.clone(),
        ))
    });
    let last = if editable { page.engine.run(LastBoardChange::new(&project)).await? } else { None };
    let undo = last.map(|last| UndoBoardChange { call: Some(last.call), ..UndoBoardChange::new(&project) });
    let mut chat = Conversation::of_board(&page, project, shown.conversation).await?;
    (chat.ask.card, chat.card_heading) =
        selected.as_ref().filter(|_| !is_past).map(|(it, _)| (it.id.clone(), it.heading.clone())).unzip();
    let publishing: Part = match page.query.text("panel") {
        #[cfg(feature = "nostr")]
        "publish" => relays::panel(&page, &shown).await?,
        _ => Safe(Box::new("")),
    };
    let frame = Frame { watch: chat.watch(), ..page.frame("boards", &shown.board.name) };
    let waits = if is_past { Waits::default() } else { page.waits.clone() };
    let (beings, conversation) = (page.beings().await?, html::part(chat));
    let board =
        BoardPage { page, shown, is_past, editable, waits, selected, undo, beings, conversation, publishing };
    frame.show(board).await
}

impl BoardPage {
    fn can_publish(&self) -> bool {
        cfg!(feature = "nostr") && !self.is_past
    }

    /// The query that opens a card, a panel or a step in place of the card or panel that is open.
    fn link(&self, name: &str, value: impl ToString) -> Query {
        self.page.query.with("card", "").with("panel", "").with(name, value)
    }

    /// The query of a file or a document of the version that is shown.
    fn version(&self) -> Query {
        Query::default().with("at", if self.is_past { self.shown.version.to_string() } else { String::new() })
    }

    /// The request that restores the version that is shown, if that can be done.
    fn restore(&self) -> Option<RestoreBoard> {
        let ShownBoard { project, status, version, step, steps, .. } = &self.shown;
        let request = RestoreBoard { at: version.0, card_id: None, project_id: Some(project.to_string()) };
        (self.is_past && step != steps && *status != ProjectStatus::Archived).then_some(request)
    }

    /// The cards of a column that are drawn, each with the number of those that are left out before it.
    fn drawn<'a>(&self, column: &'a BoardColumn) -> Vec<(usize, &'a BoardCard)> {
        let is_match =
            |card: &&BoardCard| self.shown.matches.as_ref().is_none_or(|ids| ids.contains(&card.id));
        let mut cards: Vec<_> = column.cards.iter().filter(is_match).map(|card| (0, card)).collect();
        let first = DEFAULT_CARDS / self.shown.board.columns.len();
        let hidden = cards.len().saturating_sub(first + LAST_CARDS);
        if hidden > 0 && !self.page.query.has("all") {
            cards.drain(first..first + hidden);
            cards[first].0 = hidden;
        }
        cards
    }

    /// The archived cards that are drawn, the last archived first.
    fn archived(&self) -> Vec<&BoardCard> {
        let most = if self.page.query.has("all") { usize::MAX } else { DEFAULT_CARDS };
        self.shown.board.archived_cards.iter().rev().take(most).collect()
    }

    /// The names of the beings that have cards.
    fn assignees(&self) -> Vec<&str> {
        let cards = self.shown.board.columns.iter().flat_map(|column| &column.cards);
        let mut names: Vec<&str> = cards.filter_map(|card| card.task.as_ref()?.assignee.as_deref()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The column that takes the cards of a deleted one: the one before it, or else the one after it.
    fn neighbour(&self, column: &BoardColumn) -> Option<&BoardColumn> {
        let columns = &self.shown.board.columns;
        let index = columns.iter().position(|it| it.id == column.id)?;
        columns.get(index.checked_sub(1).unwrap_or(1))
    }

    fn badges<'a>(&'a self, card: &'a BoardCard) -> Badges<'a> {
        Badges { card, labels: &self.shown.labels }
    }

    /// The questions that hold up a card's task.
    fn questions(&self, card: &BoardCard) -> Vec<&Approval> {
        let task = card.task.as_ref().map(|task| task.id.to_string());
        self.waits.0.iter().filter(|asked| task.is_some() && asked.work == task).collect()
    }

    fn cover(&self, card: &BoardCard) -> Option<String> {
        files::cover(&self.shown, card, self.is_past)
    }

    fn content(&self, card: &BoardCard) -> Safe<String> {
        cards::content(card, self.editable.then(|| self.shown.project.to_string()))
    }
}
