//! Server-sent events: that the log has moved, and replies as they are written.

use std::{collections::BTreeMap, convert::Infallible, time::Duration};

use axum::{
    extract::State,
    response::{IntoResponse, Sse, sse::Event},
};
use serde_json::json;
use silica_events::Seq;
use tokio::sync::mpsc;

use super::{Site, markdown, pages::Visit};
use crate::commands::{Pulse, Watch};

const BUFFERED_PULSES: usize = 1024;
/// What happens within this time is sent as one.
const PACE: Duration = Duration::from_millis(50);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);
/// Proxies close a connection that is silent for a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(45);
const MOST_DRAFTS: usize = 16;
/// Each piece renders a draft anew, so a longer one waits to be shown whole.
const LONGEST_DRAFT_BYTES: usize = 128 << 10;

pub async fn serve(State(site): State<Site>, visit: Visit) -> impl IntoResponse {
    let chat = visit.asked("chat").and_then(|chat| chat.parse().ok());
    let watch = Watch { being: visit.asked("being").map(str::to_owned), chat };
    let ((sender, pulses), (out, mut events)) = (mpsc::channel(BUFFERED_PULSES), mpsc::channel(1));
    tokio::spawn(async move { tokio::join!(site.engine.run_with(watch, sender), relay(pulses, out)) });
    let events = futures_util::stream::poll_fn(move |context| {
        events.poll_recv(context).map(|event| event.map(Ok::<Event, Infallible>))
    });
    ([("x-accel-buffering", "no")], Sse::new(events))
}

/// Ends with the engine or the browser.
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
                Pulse::Notice { turn, text } => {
                    // It ends the step before it.
                    preparing = None;
                    let notice = json!({"turn": turn, "text": text});
                    out.send(Event::default().event("notice").data(notice.to_string())).await.ok()?
                }
                Pulse::Progress { turn, what, done, total } => {
                    preparing = Some(json!({"turn": turn, "what": what, "done": done, "total": total}))
                }
                Pulse::Text { request, text } => {
                    let draft = drafts.entry(request).or_default();
                    if draft.len() < LONGEST_DRAFT_BYTES {
                        draft.push_str(&text);
                        grown.push(request);
                    }
                }
            }
        }
        for (request, draft) in drafts.iter().filter(|(request, _)| grown.contains(request)) {
            let draft = json!({"request": request, "html": markdown::to_html(draft)});
            out.send(Event::default().event("draft").data(draft.to_string())).await.ok()?;
        }
        while drafts.len() > MOST_DRAFTS {
            drafts.pop_first();
        }
        if let Some(step) = preparing {
            out.send(Event::default().event("preparing").data(step.to_string())).await.ok()?;
        }
        if let Some(head) = moved {
            out.send(Event::default().event("moved").data(head.to_string())).await.ok()?;
        }
        tokio::time::sleep(PACE).await;
    }
}
