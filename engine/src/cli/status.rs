//! `silica status` prints the engine's state.

use std::io;

use nix::libc::{EDQUOT, ENOSPC};
use silica_core::Error;

use super::{
    Outcome, Session,
    output::{self, count},
};
use crate::{
    commands::{
        EngineStatus, ListMcpServers, ModelStatus, OpenTurn, Outage, ShowStorage, Status, Storage, StoredPart,
    },
    plain,
};

pub async fn run(session: &Session) -> Outcome {
    // Only starting a server shows whether it can start.
    let _ = session.engine.run(ListMcpServers::default()).await;
    let status = match session.engine.run(Status {}).await {
        Err(error) if is_full_disk(&error) => return unopened(session, &error.message),
        status => status?,
    };
    let embedded = session.engine.embedded().await.is_some();
    // An engine of an earlier version doesn't have the method.
    let storage = session.engine.run(ShowStorage {}).await.ok();
    session
        .out
        .value(&Shown { status, storage }, |shown| describe(&shown.status, shown.storage.as_ref(), embedded))
}

#[derive(serde::Serialize)]
struct Shown {
    #[serde(flatten)]
    status: EngineStatus,
    storage: Option<Storage>,
}

/// Compares messages, because the store reports the system's error text and not its number.
fn is_full_disk(error: &Error) -> bool {
    [ENOSPC, EDQUOT]
        .iter()
        .any(|&code| error.message.contains(&io::Error::from_raw_os_error(code).to_string()))
}

/// Prints what is known without the log, which can't be opened without writing to it.
fn unopened(session: &Session, why: &str) -> Outcome {
    #[derive(serde::Serialize)]
    struct Unopened<'a> {
        version: &'a str,
        home: &'a str,
        stalled: &'a str,
    }
    let (version, home) = (env!("CARGO_PKG_VERSION"), session.engine.home().display().to_string());
    session.out.value(&Unopened { version, home: &home, stalled: why }, |_| {
        lines(&[
            ("Engine", "not running; the disk is full, and it needs 4 MiB to start".to_owned()),
            ("Version", version.to_owned()),
            ("Home", home.clone()),
            ("STALLED", why.to_owned()),
        ])
    })
}

fn lines(rows: &[(&str, String)]) -> String {
    rows.iter().map(|(name, value)| format!("{name:<11}{value}\n")).collect()
}

fn describe(status: &EngineStatus, storage: Option<&Storage>, embedded: bool) -> String {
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
    rows.extend(status.turns.iter().map(|turn| ("Under way", under_way(turn))));
    rows.extend(status.outages.iter().map(|Outage { profile, until, .. }| {
        (
            "Down",
            format!("{profile} gave no answer, so its fallback serves until {}", output::local_time(*until)),
        )
    }));
    rows.extend(storage.into_iter().flat_map(room));
    if status.held {
        rows.push(("Paused", "this is a copy; `silica resume` lets its work and timers go on".to_owned()));
    }
    rows.extend(status.stalled.iter().map(|why| ("STALLED", format!("the log can't be written: {why}"))));
    rows.extend(
        status.mcp_failures.iter().map(|(name, why)| ("MCP", format!("{name} can't be used: {why}"))),
    );
    rows.extend(
        status.channel_failures.iter().map(|(bot, why)| ("Channel", format!("{bot} doesn't work: {why}"))),
    );
    if !status.crashed.is_empty() {
        rows.push(("Crashed", silica_core::text::list(status.crashed.keys())));
    }
    lines(&rows)
}

fn under_way(OpenTurn { turn, being, time, message, asked_at, retry_at, .. }: &OpenTurn) -> String {
    let asked = asked_at.map(|at| format!(", waiting for the model since {}", output::local_time(at)));
    let asked = asked.or(retry_at.map(|at| format!(", late; it tries again at {}", output::local_time(at))));
    let (time, message) = (output::local_time(*time), plain::line(message, 40));
    format!("turn {turn} of {being} since {time}{}: {message}", asked.unwrap_or_default())
}

fn room(storage: &Storage) -> [(&'static str, String); 3] {
    let part = |part: &StoredPart| {
        format!("{} {}{}", part.name, if part.is_more { "over " } else { "" }, plain::size(part.bytes))
    };
    let parts = Vec::from_iter(storage.parts.iter().map(part));
    let kinds = Vec::from_iter(storage.kinds.iter().take(4).map(|it| format!("{} {}%", it.kind, it.percent)));
    let kept = match storage.keep_bodies_days {
        Some(days) => {
            format!("tools' results and files' copies for {}, and all else for good", count(days, "day"))
        }
        None => "everything; `silica config set keep_bodies_days N` drops old results and copies".to_owned(),
    };
    [
        ("Disk", format!("{}: {}", plain::size(storage.bytes), parts.join(", "))),
        ("In the log", kinds.join(", ")),
        ("Keeps", kept),
    ]
}

/// Tells the user where messages will be sent, unless the previous notice was the same.
pub fn announce(notice: &str) {
    static LAST: parking_lot::Mutex<String> = parking_lot::Mutex::new(String::new());
    if std::mem::replace(&mut *LAST.lock(), notice.to_owned()) != notice {
        output::warn(notice);
    }
}

/// Names the model, and says why it was picked if it was.
pub fn model(ModelStatus { profile, model, url, picked_because, .. }: &ModelStatus) -> String {
    let model = model.as_deref().filter(|&name| name != silica_core::settings::ANY_MODEL);
    let mut words =
        model.unwrap_or(if profile == "Local" { "the built-in one" } else { "one of the models" }).to_owned();
    words.extend(url.iter().map(|url| format!(" at {url}")));
    match picked_because {
        Some(why) => format!("{words} (profile {profile}, picked because {why})"),
        None => format!("{words} (profile {profile})"),
    }
}
