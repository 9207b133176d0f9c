//! The socket's methods over HTTP: the body is the params, and the answer is the result or the error.

use axum::{
    body::Body,
    extract::{Path, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use silica_core::{Error, Result, text};
use silica_events::ErrorCode;

use super::{CHANNEL, Site};
use crate::commands::{Context, METHODS};

const LARGEST_BODY_BYTES: usize = 16 << 20;

pub async fn run(State(site): State<Site>, Path(method): Path<String>, body: Body) -> Response {
    let (status, answer) = match execute(&site, &method, body).await {
        Ok(result) => (StatusCode::OK, result),
        Err(error) => (status_of(&error), json!({"error": error})),
    };
    (status, [(header::CONTENT_TYPE, "application/json")], answer.to_string()).into_response()
}

async fn execute(site: &Site, name: &str, body: Body) -> Result<Value> {
    let method = METHODS.iter().find(|method| method.name == name);
    let method =
        method.ok_or_else(|| Error::not_found(format!("there is no method `{}`", text::brief(name))))?;
    let body = axum::body::to_bytes(body, LARGEST_BODY_BYTES).await;
    let body =
        body.map_err(|_| Error::limit(format!("a request has at most {} MiB", LARGEST_BODY_BYTES >> 20)))?;
    let core = site.engine.core();
    let unfit = |error: serde_json::Error| {
        Error::invalid(format!(
            "the params of {name} don't fit: {}",
            text::head(&core.secrets.mask(&error.to_string()), 500)
        ))
    };
    let params = if body.is_empty() { json!({}) } else { serde_json::from_slice(&body).map_err(unfit)? };
    let running = (method.start)(Context::new(core.clone(), CHANNEL.into(), None), params).map_err(unfit)?;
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
