//! The list of boards, and one board with a chat beside it.

use askama::Template;
use axum::{extract::Path, http::header, response::IntoResponse};
use silica_core::directory::CURATOR;
use silica_events::ProjectStatus;
use silica_features::work::board::{
    AddCard, AddColumn, AddComment, BoardCard, COLORS, DeleteCard, DeleteColumn, MoveCard, UpdateCard,
    UpdateColumn,
};
use silica_tools::silicon_manager::BeingView;

use super::chat::Conversation;
use crate::commands::{
    BoardFormat, CreateBoard, ExportBoard, ImportBoard, ListBoards, ListedBoard, ShowBoard, ShownBoard,
};
use crate::console::{
    context::{Frame, PageContext, PageResult},
    html::{self, Part},
    markdown,
    parts::Pager,
    query, send,
};

/// How many cards are drawn, all columns together, unless all are asked for.
const DEFAULT_CARDS: usize = 300;
/// Each board in the list is loaded, to count its cards.
const PAGE_BOARDS: usize = 24;

#[derive(Template)]
#[template(path = "boards.html")]
struct BoardList {
    page: PageContext,
    boards: Vec<ListedBoard>,
    next: Option<usize>,
}

pub async fn list(page: PageContext) -> PageResult {
    let offset = page.query.number("offset")?.unwrap_or(0);
    let mut boards = page.engine.run(ListBoards { offset, limit: Some(PAGE_BOARDS + 1) }).await?.items;
    let next = (boards.len() > PAGE_BOARDS).then(|| offset + PAGE_BOARDS);
    boards.truncate(PAGE_BOARDS);
    page.frame("boards", "Boards").show(BoardList { page, boards, next }).await
}

#[derive(Template)]
#[template(path = "board.html")]
struct BoardPage {
    page: PageContext,
    shown: ShownBoard,
    is_past: bool,
    /// How many cards of each column are drawn.
    max_cards: usize,
    /// The selected card, and the id of its column.
    selected: Option<(BoardCard, String)>,
    beings: Vec<BeingView>,
    conversation: Part,
}

pub async fn page(page: PageContext, Path(project): Path<String>) -> PageResult {
    let (at, step) = (page.query.seq("at")?, page.query.number("step")?);
    let shown = page.engine.run(ShowBoard { at, step, ..ShowBoard::new(project) }).await?;
    let columns = &shown.board.columns;
    let max_cards =
        if page.query.has("all") { usize::MAX } else { (DEFAULT_CARDS / columns.len().max(1)).max(10) };
    let selected = columns.iter().find_map(|column| {
        Some((
            column.cards.iter().find(|card| card.id == page.query.text("card"))?.clone(),
            column.id.clone(),
        ))
    });
    let mut chat = Conversation::read(&page, CURATOR).await?;
    chat.ask.project = Some(shown.project.to_string());
    (chat.ask.card, chat.card_heading) =
        selected.as_ref().map(|(it, _)| (it.id.clone(), it.heading.clone())).unzip();
    let frame = Frame { watch: chat.watch(), ..page.frame("boards", &shown.board.name) };
    let (is_past, beings, conversation) =
        (at.is_some() || step.is_some(), page.beings().await?, html::part(chat));
    frame.show(BoardPage { page, shown, is_past, max_cards, selected, beings, conversation }).await
}

pub async fn export(page: PageContext, Path(path): Path<(String, String)>) -> PageResult<impl IntoResponse> {
    let wanted = ExportBoard { project: path.0, format: query::variant(&path.1)?, at: page.query.seq("at")? };
    let file = page.engine.run(wanted).await?;
    let disposition = format!("attachment; filename=\"{}\"", file.file_name);
    Ok(([(header::CONTENT_TYPE, file.media_type), (header::CONTENT_DISPOSITION, disposition)], file.text))
}
