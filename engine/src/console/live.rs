//! Server-sent events: that the log has grown, and replies as they are written.

use std::{collections::BTreeMap, convert::Infallible, time::Duration};

use axum::{
    extract::State,
    http::Uri,
    response::{IntoResponse, Sse, sse::Event},
};
use serde::Serialize;
use silica_events::Seq;
use tokio::sync::mpsc;

use super::{ConsoleState, markdown, query::Query};
use crate::commands::{Pulse, Watch};

const BUFFERED_PULSES: usize = 1024;
/// Pulses that arrive within this time are sent together.
const BATCH_INTERVAL: Duration = Duration::from_millis(50);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);
/// Proxies close a connection that is silent for a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(45);
const MAX_DRAFTS: usize = 16;
/// Each piece renders a draft anew, so a longer one waits to be shown whole.
const MAX_DRAFT_BYTES: usize = 128 << 10;

pub async fn serve(State(state): State<ConsoleState>, uri: Uri) -> impl IntoResponse {
    let query = Query::of(&uri);
    let watch = Watch {
        being: query.get("being"),
        conversation: query.text("conversation").parse().ok(),
        chat: query.text("chat").parse().ok(),
    };
    let ((sender, pulses), (out, mut events)) = (mpsc::channel(BUFFERED_PULSES), mpsc::channel(1));
    tokio::spawn(async move { tokio::join!(state.engine.run_with(watch, sender), relay(pulses, out)) });
    let events = futures_util::stream::poll_fn(move |context| {
        events.poll_recv(context).map(|event| event.map(Ok::<Event, Infallible>))
    });
    ([("x-accel-buffering", "no")], Sse::new(events))
}

/// A reply as far as it is written.
#[derive(Serialize)]
struct Draft {
    request: Seq,
    html: String,
}

fn event(name: &str, data: &impl Serialize) -> Event {
    Event::default().event(name).data(serde_json::to_string(data).unwrap_or_default())
}

/// Turns pulses into events until the engine stops or the browser leaves.
async fn relay(mut pulses: mpsc::Receiver<Pulse>, out: mpsc::Sender<Event>) -> Option<()> {
    let (mut drafts, mut batch) = (BTreeMap::<Seq, String>::new(), Vec::new());
    out.send(Event::default().retry(RECONNECT_AFTER)).await.ok()?;
    loop {
        tokio::select! {
            count = pulses.recv_many(&mut batch, BUFFERED_PULSES) => (count > 0).then_some(())?,
            () = tokio::time::sleep(KEEP_ALIVE) => out.send(Event::default().comment("")).await.ok()?,
            () = out.closed() => return None,
        }
        let (mut moved, mut grown) = (None, Vec::new());
        let mut preparing = None;
        for pulse in batch.drain(..) {
            match pulse {
                Pulse::Moved { head } => moved = Some(head),
                Pulse::Notice { .. } => {
                    // A notice ends the step before it.
                    preparing = None;
                    out.send(event("notice", &pulse)).await.ok()?
                }
                Pulse::Progress { .. } => preparing = Some(pulse),
                Pulse::Text { request, text } => {
                    let draft = drafts.entry(request).or_default();
                    if draft.len() < MAX_DRAFT_BYTES {
                        draft.push_str(&text);
                        grown.push(request);
                    }
                }
            }
        }
        for (&request, draft) in drafts.iter().filter(|(request, _)| grown.contains(request)) {
            out.send(event("draft", &Draft { request, html: markdown::to_html(draft) })).await.ok()?;
        }
        while drafts.len() > MAX_DRAFTS {
            drafts.pop_first();
        }
        if let Some(step) = preparing {
            out.send(event("preparing", &step)).await.ok()?;
        }
        if let Some(head) = moved {
            out.send(event("moved", &head)).await.ok()?;
        }
        tokio::time::sleep(BATCH_INTERVAL).await;
    }
}
