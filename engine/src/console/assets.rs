//! The style sheets and scripts, which are compiled in.

use std::sync::LazyLock;

use axum::{
    extract::Path,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};

macro_rules! assets {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("assets/", $name))),)*] };
}

const ASSETS: &[(&str, &str)] = assets! {
    "frame.css" "parts.css" "pages.css" "board.css" "icon.svg"
    "main.js" "live.js" "morph.js" "commands.js" "chat.js" "replies.js" "seen.js" "attachments.js"
    "toast.js" "fields.js" "drafts.js" "conflicts.js" "tray.js" "clicks.js" "reports.js"
    "board.js" "card.js" "moves.js" "card.css" "paper.css"
};

/// A hash of all assets. It is part of their addresses, so a browser can keep them for good.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let all: String = ASSETS.iter().map(|(_, text)| *text).collect();
    blake3::hash(all.as_bytes()).to_string().chars().take(12).collect()
});

/// The path below which the assets are.
pub fn folder() -> String {
    format!("/assets/{}", *VERSION)
}

/// The assets whose names have this ending.
pub fn names(ending: &str) -> Vec<&'static str> {
    ASSETS.iter().map(|(name, _)| *name).filter(|name| name.ends_with(ending)).collect()
}

pub async fn serve(Path((version, name)): Path<(String, String)>) -> Response {
    let Some((_, text)) = ASSETS.iter().find(|(known, _)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    let caching = if version == *VERSION { "private, max-age=31536000, immutable" } else { "no-store" };
    ([(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, caching)], *text).into_response()
}
