//! The list of conversations, with its search, and their export.

use askama::Template;
use axum::{extract::Path, http::header, response::IntoResponse};
use silica_features::page::Paged;

use crate::commands::{
    ConversationView, DeleteConversation, ExportConversation, Found, ListConversations, RenameConversation,
    SearchConversations,
};
use crate::console::{
    context::{PageContext, PageResult},
    parts::Pager,
    send,
};

const LISTED: usize = 50;

#[derive(Template)]
#[template(path = "conversations.html")]
struct ConversationsPage {
    page: PageContext,
    listed: Vec<ConversationView>,
    /// The results of a search, which replace the list.
    found: Option<Vec<Found>>,
    next: Option<usize>,
}

pub async fn list(page: PageContext) -> PageResult {
    let offset = page.query.number("offset")?;
    let (listed, found, next) = if let Some(query) = page.query.get("q") {
        let search = SearchConversations { offset, ..SearchConversations::new(query) };
        let Paged { items, next } = page.engine.run(search).await?;
        (Vec::new(), Some(items), next)
    } else {
        let list = ListConversations { offset, limit: Some(LISTED), ..ListConversations::default() };
        let Paged { items, next } = page.engine.run(list).await?;
        (items, None, next)
    };
    page.frame("chat", "Conversations")
        .show(ConversationsPage { page: page.clone(), listed, found, next })
        .await
}

pub async fn export(page: PageContext, Path(conversation): Path<String>) -> PageResult<impl IntoResponse> {
    let file = page.engine.run(ExportConversation { conversation, being: None }).await?;
    let disposition = format!("attachment; filename=\"{}.md\"", file.id);
    let media_type = "text/markdown; charset=utf-8".to_owned();
    Ok(([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, disposition)], file.markdown))
}
