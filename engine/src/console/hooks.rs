//! Receiving requests to webhooks. The secret in the path is the only credential, and opens nothing else.

use std::time::Duration;

use axum::{
    body::Body,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use futures_util::StreamExt;
use serde::Serialize;
use silica_core::{Core, Error, Result};
use silica_events::Seq;
use silica_features::trigger::{self, Fired};

use super::{
    ConsoleState,
    api::{Refused, json_response},
};
use crate::triggers::webhook::Webhook;

const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// A body that is too long is still read this far, since a sender that is cut off would not see the answer.
const MAX_DISCARDED_BYTES: usize = 32 << 20;
const USUAL_RETRY: Duration = Duration::from_secs(60);

#[derive(Serialize)]
struct Taken {
    turn: Seq,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    duplicate: bool,
}

pub async fn receive(
    State(state): State<ConsoleState>,
    Path(secret): Path<String>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let answered = answer(state.engine.core(), &secret, uri.query(), &headers, body).await;
    answered.unwrap_or_else(|error| {
        // The cause may name the home's paths, which are not the sender's to see.
        tracing::warn!(%error, "a request to a webhook was not taken");
        later(StatusCode::SERVICE_UNAVAILABLE, Error::failed("the request can't be taken now"), USUAL_RETRY)
    })
}

async fn answer(
    core: &Core,
    secret: &str,
    query: Option<&str>,
    headers: &HeaderMap,
    body: Body,
) -> Result<Response> {
    let Some(webhook) = Webhook::find(core, secret, headers)? else {
        return Ok(refusal(StatusCode::NOT_FOUND, Error::not_found("there is no such webhook")));
    };
    let most = core.settings()?.limits.webhook_bytes.size();
    let body = match tokio::time::timeout(BODY_TIMEOUT, read(body, most)).await {
        Ok(Ok(Some(body))) => body,
        Ok(Ok(None)) => {
            let why = format!("a body has at most {most} bytes (limits.webhook_bytes)");
            let fault = format!("a request was refused, because {why}");
            trigger::set_fault(core, webhook.id, &webhook.added, Some(fault)).await?;
            return Ok(refusal(StatusCode::PAYLOAD_TOO_LARGE, Error::limit(why)));
        }
        _ => return Ok(refusal(StatusCode::BAD_REQUEST, Error::invalid("the body did not arrive whole"))),
    };
    if core.is_held(webhook.id.0) || !core.is_resuming() {
        return Err(Error::conflict("the engine has not resumed its work"));
    }
    Ok(match webhook.deliver(core, headers, query, body).await? {
        Fired::Turn(turn) => json_response(StatusCode::ACCEPTED, &Taken { turn, duplicate: false }),
        Fired::Duplicate(turn) => json_response(StatusCode::OK, &Taken { turn, duplicate: true }),
        Fired::Refused { why, retry_after } => {
            later(StatusCode::TOO_MANY_REQUESTS, Error::limit(why), retry_after)
        }
    })
}

/// The body, unless it has more than `most` bytes.
async fn read(body: Body, most: usize) -> Result<Option<Vec<u8>>, axum::Error> {
    let (mut chunks, mut whole, mut bytes) = (body.into_data_stream(), Vec::new(), 0);
    while bytes <= most + MAX_DISCARDED_BYTES {
        let Some(chunk) = chunks.next().await.transpose()? else { break };
        bytes += chunk.len();
        if bytes <= most {
            whole.extend_from_slice(&chunk);
        }
    }
    Ok((bytes <= most).then_some(whole))
}

fn refusal(status: StatusCode, error: Error) -> Response {
    json_response(status, &Refused { error })
}

fn later(status: StatusCode, error: Error, retry_after: Duration) -> Response {
    ([(header::RETRY_AFTER, (retry_after.as_secs() + 1).to_string())], refusal(status, error)).into_response()
}
