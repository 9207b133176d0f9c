//! The pages. Each has a struct of typed views, which its template is checked against at compile time,
//! and a handler that fills the struct with commands and requests that only read.

mod audit;
mod beings;
mod boards;
mod channels;
mod chat;
mod conversations;
mod knowledge;
mod overview;
mod permissions;
mod projects;
mod report;
mod settings;
mod storage;
mod tabs;
mod triggers;

use axum::{Router, routing::get};
use silica_core::Error;

use super::{ConsoleState, context::PageError};

pub fn routes() -> Router<ConsoleState> {
    Router::new()
        .route("/", get(overview::start))
        .route("/overview", get(overview::page))
        .route("/inbox", get(overview::inbox))
        .route("/storage", get(storage::page))
        .route("/welcome", get(settings::welcome))
        .route("/settings", get(settings::page))
        .route("/channels", get(channels::page))
        .route("/chat", get(chat::with_curator))
        .route("/chat/{with}", get(chat::page))
        .route("/conversations", get(conversations::list))
        .route("/conversations/{conversation}/export/markdown", get(conversations::export))
        .route("/boards", get(boards::list))
        .route("/boards/{project}", get(boards::page))
        .route("/boards/{project}/print", get(boards::document))
        .route("/boards/{project}/picture", get(boards::picture))
        .route("/boards/{project}/export/{format}", get(boards::export))
        .route("/beings", get(beings::list))
        .route("/beings/{being}", get(beings::page))
        .route("/projects", get(projects::list))
        .route("/projects/{project}", get(projects::page))
        .route("/knowledge", get(knowledge::page))
        .route("/audit", get(audit::page))
        .route("/audit/export/{name}", get(report::export))
        .route("/audit/{seq}", get(audit::event))
        .route("/audit/{seq}/prompt", get(audit::prompt))
        .route("/audit/{seq}/undo", get(audit::undo))
        .route("/forget", get(audit::forget))
        .route("/permissions", get(permissions::page))
        .fallback(async || PageError(Error::not_found("there is no such page")))
}
