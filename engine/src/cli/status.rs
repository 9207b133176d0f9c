//! `silica status`.

use super::{Session, failure::Outcome, output::count};
use crate::commands::{EngineStatus, ModelStatus, Status};

pub async fn run(session: &Session) -> Outcome {
    let status = session.link.run(Status {}).await?;
    let embedded = session.link.embedded().await.is_some();
    session.out.value(&status, |status| describe(status, embedded))
}

fn describe(status: &EngineStatus, embedded: bool) -> String {
    let engine = match (embedded, status.resuming) {
        (true, false) => "not running; `silica serve` starts it".to_owned(),
        (_, true) => format!("running as process {}", status.process),
        (false, false) => format!("held for one command by process {}; timers don't fire", status.process),
    };
    let with_hint = |number: usize, noun: &str, command: &str| match number {
        0 => "none".to_owned(),
        _ => format!("{}; see `silica {command}`", count(number, noun)),
    };
    let mut rows = vec![
        ("Engine", engine),
        ("Version", status.version.clone()),
        ("Home", status.home.display().to_string()),
        ("Model", model(&status.model)),
        ("Beings", status.beings.to_string()),
        ("Log", count(status.events.0, "event")),
        ("Open work", format!("{}, {}", count(status.open_turns, "turn"), count(status.open_calls, "call"))),
        ("Questions", with_hint(status.open_questions, "open question", "approvals")),
        ("Inbox", with_hint(status.unread, "unread notice", "inbox")),
    ];
    if status.held {
        rows.push(("Paused", "this is a copy; `silica resume` lets its work and timers go on".to_owned()));
    }
    rows.extend(status.stalled.iter().map(|why| ("STALLED", format!("the log can't be written: {why}"))));
    if !status.crashed.is_empty() {
        rows.push(("Crashed", silica_core::text::list(status.crashed.keys())));
    }
    rows.iter().map(|(name, value)| format!("{name:<11}{value}\n")).collect()
}

/// Which model it is, and why if it was picked.
pub fn model(ModelStatus { profile, model, url, picked_because }: &ModelStatus) -> String {
    let model = model.as_deref().filter(|&name| name != silica_core::settings::ANY_MODEL);
    let mut words = model.unwrap_or("one of the models").to_owned();
    words.extend(url.iter().map(|url| format!(" at {url}")));
    match picked_because {
        Some(why) => format!("{words} (profile {profile}, picked because {why})"),
        None => format!("{words} (profile {profile})"),
    }
}
