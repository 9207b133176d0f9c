//! Reads a streamed response, and decides how long to wait for it.

use std::time::{Duration, Instant};

use reqwest::{RequestBuilder, Response};
use silica_events::{Dialect, ModelFault};
use tokio::time::timeout;

use super::{
    Endpoint,
    connection::{send, transport_error},
};
use crate::{
    ModelError, Reply,
    decode::{CHECK_URL, Decoder, OnDelta, Stage},
};

/// Keep-alives show that a request is queued and not lost, so they stretch a timeout, but only to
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
    let timeouts = Timeouts::new(endpoint, Instant::now());
    let sent = timeout(timeouts.left(Instant::now()), send(request)).await.map_err(|_| timeouts.expired())?;
    let response = sent.map_err(|mut error| {
        if dialect == Dialect::OpenAiResponses && error.message.ends_with(CHECK_URL) {
            error.message +=
                ". If the server has only chat completions, set the profile's Provider to compatible";
        }
        error
    })?;
    let mut decoder = Decoder::new(dialect);
    let read = read(response, &mut decoder, timeouts, on_delta).await;
    let has_begun = decoder.stage() > Stage::Waiting;
    read.and_then(|()| decoder.finish(on_delta))
        .map_err(|error| ModelError { maybe_charged: error.maybe_charged || has_begun, ..error })
}

async fn read(
    mut response: Response,
    decoder: &mut Decoder,
    mut timeouts: Timeouts<'_>,
    on_delta: &mut OnDelta<'_>,
) -> Result<(), ModelError> {
    while decoder.stage() < Stage::Ended {
        on_delta(crate::Delta::Written(decoder.written_bytes()));
        if decoder.stage() > Stage::Waiting {
            on_delta(crate::Delta::Begun);
        }
        let left = timeouts.left(Instant::now());
        let chunk = match timeout(left, response.chunk()).await {
            // A timeout alone never fires while keep-alives come faster than they are read.
            Ok(chunk) if !left.is_zero() => chunk.map_err(transport_error),
            _ => Err(timeouts.expired()),
        };
        match chunk {
            Ok(Some(chunk)) => decoder.push(&chunk, on_delta)?,
            Ok(None) => return Ok(()),
            // Only the usage is lost.
            Err(_) if decoder.stage() == Stage::Stopped => return Ok(()),
            Err(error) => return Err(error),
        }
        timeouts.record(decoder.stage(), decoder.written_bytes(), Instant::now());
    }
    // A connection is used again only if its body was read to the end.
    let _ = timeout(DRAIN_TIMEOUT, async { while let Ok(Some(_)) = response.chunk().await {} }).await;
    Ok(())
}

struct Timeouts<'a> {
    endpoint: &'a Endpoint,
    stage: Stage,
    written_bytes: usize,
    last_byte: Instant,
    last_progress: Instant,
}

impl<'a> Timeouts<'a> {
    fn new(endpoint: &'a Endpoint, now: Instant) -> Self {
        Self { endpoint, stage: Stage::Waiting, written_bytes: 0, last_byte: now, last_progress: now }
    }

    fn record(&mut self, stage: Stage, written_bytes: usize, now: Instant) {
        self.last_byte = now;
        if (stage, written_bytes) != (self.stage, self.written_bytes) {
            (self.stage, self.written_bytes, self.last_progress) = (stage, written_bytes, now);
        }
    }

    fn allowed(&self) -> Duration {
        match self.stage {
            Stage::Waiting => self.endpoint.first_byte_timeout,
            Stage::Writing => self.endpoint.idle_timeout,
            Stage::Stopped | Stage::Ended => self.endpoint.idle_timeout.min(USAGE_TIMEOUT),
        }
    }

    fn left(&self, now: Instant) -> Duration {
        let for_a_byte = self.allowed().saturating_sub(now - self.last_byte);
        let stretched = self.allowed().saturating_mul(KEEP_ALIVE_STRETCH);
        for_a_byte.min(stretched.saturating_sub(now - self.last_progress))
    }

    fn expired(&self) -> ModelError {
        let (what, setting) = match self.stage {
            Stage::Waiting => ("begin", "model_first_output_seconds"),
            _ => ("go on with", "model_idle_seconds"),
        };
        let allowed = self.allowed();
        let message = format!(
            "timed out: it didn't {what} its reply within {allowed:?}. If the model is just slow, raise limits.{setting}"
        );
        ModelError::new(ModelFault::Broken, message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keep_alives_stretch_a_timeout_and_only_progress_renews_it() {
        let seconds = Duration::from_secs;
        let endpoint =
            Endpoint { first_byte_timeout: seconds(100), idle_timeout: seconds(10), ..Endpoint::new("", "") };
        let start = Instant::now();
        let mut timeouts = Timeouts::new(&endpoint, start);
        for (at, stage, written_bytes, left) in [
            (90, Stage::Waiting, 0, 100),
            (350, Stage::Waiting, 0, 50),
            (360, Stage::Writing, 0, 10),
            (395, Stage::Writing, 0, 5),
            (399, Stage::Writing, 1, 10),
            (439, Stage::Writing, 1, 0),
            (439, Stage::Stopped, 1, 5),
        ] {
            let now = start + seconds(at);
            timeouts.record(stage, written_bytes, now);
            assert_eq!(timeouts.left(now), seconds(left), "at {at}");
        }
    }
}
