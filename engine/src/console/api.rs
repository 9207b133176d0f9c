//! The socket's methods over HTTP: the body is the params, and the answer is the result or the error.

use axum::{
    body::Body,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use serde_json::Value;
use silica_core::{Error, Result, text};
use silica_events::ErrorCode;
use silica_features::work::board::file::LONGEST_FILE_BYTES;

use super::{CHANNEL, ConsoleState, words};
use crate::commands::{Ask, Command, Context, Follow, ImportBoard, METHODS};

const MAX_BODY_BYTES: usize = 16 << 20;

/// The answer to a request that failed.
#[derive(Serialize)]
pub struct Refused {
    pub error: Error,
}

pub async fn run(
    State(state): State<ConsoleState>,
    Path(method): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let (status, mut answer) = match execute(&state, &method, body).await {
        Ok(result) => (StatusCode::OK, result),
        Err(error) => (status_of(&error), serde_json::to_value(Refused { error }).unwrap_or_default()),
    };
    // Only the console's own pages send this. A program gets the engine's messages as they are.
    if headers.contains_key("silica-words") {
        words::in_answer(state.engine.core(), &mut answer, false);
    }
    json_response(status, &answer)
}

pub fn json_response(status: StatusCode, body: &impl Serialize) -> Response {
    let body = serde_json::to_string(body).unwrap_or_default();
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

async fn execute(state: &ConsoleState, name: &str, body: Body) -> Result<Value> {
    let method = METHODS.iter().find(|method| method.name == name);
    let method =
        method.ok_or_else(|| Error::not_found(format!("there is no method `{}`", text::brief(name))))?;
    // A board file comes as one JSON text, in which its own quotation marks are escaped.
    let most = if name == ImportBoard::METHOD { 2 * LONGEST_FILE_BYTES } else { MAX_BODY_BYTES };
    let body = axum::body::to_bytes(body, most).await;
    let body = body.map_err(|_| Error::limit(format!("a request has at most {} MiB", most >> 20)))?;
    let core = state.engine.core();
    let invalid = |error: serde_json::Error| {
        Error::invalid(format!(
            "the params of {name} don't fit: {}",
            text::head(&core.secrets.mask(&error.to_string()), 500)
        ))
    };
    let params = serde_json::from_slice(if body.is_empty() { b"{}" } else { &body[..] }).map_err(invalid)?;
    let running =
        (method.start)(Context::new(core.clone(), CHANNEL.into(), None), params).map_err(invalid)?;
    if [Ask::METHOD, Follow::METHOD].contains(&name) {
        // The turn goes on without its client, and the reply then goes to the inbox.
        return running.await;
    }
    // As on the socket, a command outlives its client: closing a tab leaves nothing half done.
    tokio::spawn(running).await.map_err(|error| Error::failed(format!("the command crashed: {error}")))?
}

pub fn status_of(error: &Error) -> StatusCode {
    match error.code {
        ErrorCode::NotFound | ErrorCode::UnknownTool => StatusCode::NOT_FOUND,
        ErrorCode::InvalidArguments | ErrorCode::Ambiguous | ErrorCode::Limit => StatusCode::BAD_REQUEST,
        ErrorCode::Conflict => StatusCode::CONFLICT,
        ErrorCode::Denied => StatusCode::FORBIDDEN,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
