//! Reads a streamed response, and decides how long to wait for it.

use std::time::Duration;

use reqwest::{RequestBuilder, Response};
use silica_events::{Dialect, ModelFault};
use tokio::time::{Instant, timeout};

use super::{
    Endpoint,
    connection::{send, transport_error},
};
use crate::{
    ModelError, Reply,
    decode::{Decoder, OnDelta, Stage},
};

/// Keep-alives show that a request is queued and not lost, so they stretch a time-out, but only to
/// this many times its length.
const KEEP_ALIVE_STRETCH: u32 = 4;
/// For the usage, once the reply is whole.
const USAGE_TIMEOUT: Duration = Duration::from_secs(5);
/// For the end of the body, once the final event has come.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);

pub async fn receive(
    request: RequestBuilder,
    dialect: Dialect,
    endpoint: &Endpoint,
    on_delta: &mut OnDelta<'_>,
) -> Result<Reply, ModelError> {
    let patience = Patience::new(endpoint);
    let response = timeout(patience.left(), send(request)).await.map_err(|_| patience.exhausted())??;
    let mut decoder = Decoder::new(dialect);
    let read = read(response, &mut decoder, patience, on_delta).await;
    let has_begun = decoder.stage() > Stage::Waiting;
    read.and_then(|()| decoder.finish(on_delta))
        .map_err(|error| ModelError { maybe_charged: error.maybe_charged || has_begun, ..error })
}

async fn read(
    mut response: Response,
    decoder: &mut Decoder,
    mut patience: Patience<'_>,
    on_delta: &mut OnDelta<'_>,
) -> Result<(), ModelError> {
    while decoder.stage() < Stage::Ended {
        let chunk = match timeout(patience.left(), response.chunk()).await {
            Ok(chunk) => chunk.map_err(transport_error),
            Err(_) => Err(patience.exhausted()),
        };
        match chunk {
            Ok(Some(chunk)) => decoder.push(&chunk, on_delta)?,
            Ok(None) => return Ok(()),
            // Only the usage is lost.
            Err(_) if decoder.stage() == Stage::Stopped => return Ok(()),
            Err(error) => return Err(error),
        }
        patience.heard(decoder.stage(), decoder.written_bytes());
    }
    // A connection is used again only if its body was read to the end.
    let _ = timeout(DRAIN_TIMEOUT, async { while let Ok(Some(_)) = response.chunk().await {} }).await;
    Ok(())
}

struct Patience<'a> {
    endpoint: &'a Endpoint,
    stage: Stage,
    written_bytes: usize,
    last_byte: Instant,
    last_progress: Instant,
}

impl<'a> Patience<'a> {
    fn new(endpoint: &'a Endpoint) -> Self {
        let now = Instant::now();
        Self { endpoint, stage: Stage::Waiting, written_bytes: 0, last_byte: now, last_progress: now }
    }

    fn heard(&mut self, stage: Stage, written_bytes: usize) {
        self.last_byte = Instant::now();
        if (stage, written_bytes) != (self.stage, self.written_bytes) {
            (self.stage, self.written_bytes, self.last_progress) = (stage, written_bytes, self.last_byte);
        }
    }

    fn allowed(&self) -> Duration {
        match self.stage {
            Stage::Waiting => self.endpoint.first_byte_timeout,
            Stage::Writing => self.endpoint.idle_timeout,
            Stage::Stopped | Stage::Ended => self.endpoint.idle_timeout.min(USAGE_TIMEOUT),
        }
    }

    fn left(&self) -> Duration {
        let for_a_byte = self.allowed().saturating_sub(self.last_byte.elapsed());
        let stretched = self.allowed().saturating_mul(KEEP_ALIVE_STRETCH);
        for_a_byte.min(stretched.saturating_sub(self.last_progress.elapsed()))
    }

    fn exhausted(&self) -> ModelError {
        let (what, allowed) =
            (if self.stage == Stage::Waiting { "begin" } else { "go on with" }, self.allowed());
        let message = format!(
            "timed out: it didn't {what} its reply within {allowed:?}. If the model is just slow, raise the time-out"
        );
        ModelError::new(ModelFault::Broken, message)
    }
}
