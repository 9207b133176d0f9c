//! The files of a board: its exports, and the pictures that are stored on its cards.

use axum::{extract::Path, http::header, response::IntoResponse};
use base64::{Engine, engine::general_purpose::STANDARD};
use silica_core::Error;
use silica_features::work::board::BoardCard;
use url::form_urlencoded;

use crate::{
    commands::{ExportBoard, ShowBoard, ShownBoard},
    console::{
        context::{PageContext, PageResult},
        html,
        query::{self, Query},
    },
};

const PICTURE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub async fn export(page: PageContext, Path(path): Path<(String, String)>) -> PageResult<impl IntoResponse> {
    let wanted = ExportBoard { project: path.0, format: query::variant(&path.1)?, at: page.query.seq("at")? };
    let file = page.engine.run(wanted).await?;
    let name: String = form_urlencoded::byte_serialize(file.file_name.as_bytes()).collect();
    let disposition = format!("attachment; filename*=UTF-8''{name}");
    Ok(([(header::CONTENT_TYPE, file.media_type), (header::CONTENT_DISPOSITION, disposition)], file.text))
}

/// The media type and the base64 of the picture that a card holds itself.
fn stored(card: &BoardCard) -> Option<(&'static str, &str)> {
    let (media_type, base64) = card.image.as_deref()?.strip_prefix("data:")?.split_once(";base64,")?;
    Some((PICTURE_TYPES.into_iter().find(|known| *known == media_type)?, base64))
}

/// The address of the picture that a card holds itself. It changes with the picture.
pub fn cover(shown: &ShownBoard, card: &BoardCard, is_past: bool) -> Option<String> {
    let query = Query::default().with("v", html::fingerprint(stored(card)?.1)).with("of", &card.id);
    let at = if is_past { shown.version.to_string() } else { String::new() };
    Some(format!("/boards/{}/picture?{}", shown.project, query.with("at", at)))
}

pub async fn picture(page: PageContext, Path(project): Path<String>) -> PageResult<impl IntoResponse> {
    let shown = page.engine.run(ShowBoard { at: page.query.seq("at")?, ..ShowBoard::new(project) }).await?;
    let mut cards = shown.board.columns.iter().flat_map(|column| &column.cards);
    let found = cards.find(|card| card.id == page.query.text("of")).and_then(stored);
    let found = found.and_then(|(media_type, base64)| Some((media_type, STANDARD.decode(base64).ok()?)));
    let (media_type, bytes) = found.ok_or_else(|| Error::not_found("the card has no such picture"))?;
    Ok(([(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, "private, max-age=3600")], bytes))
}
