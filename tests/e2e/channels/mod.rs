//! Channels: Telegram on a strict stand-in, and Matrix on a real Synapse.

mod faults;
mod matrix;
mod synapse;
mod talking;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use silica::{Seq, commands::Status};
use silica_events::{ChannelReceived, ChannelSent, ReceivedAs, Record, SentAs};
use silica_tests::{
    site::{Reply, Site},
    *,
};

/// The user's words in a turn's opening, which has the time before them.
fn said(seen: &Seen) -> &str {
    seen.opening().lines().next_back().unwrap_or_default()
}

/// A model that replies `re:` and the message. Told `get URL`, it fetches that first.
fn echo(seen: &Seen) -> Say {
    match said(seen).strip_prefix("get ") {
        Some(url) if seen.round() == 0 => call("network", json!({"action": "get", "url": url})),
        _ => say(&format!("re: {}", said(seen))),
    }
}

async fn site() -> Site {
    Site::start(|_| Reply::text("hello")).await
}

/// A reply of about 10,000 characters, with a block of code across every cut, and signs that look like markup.
fn long_reply() -> (String, Vec<String>) {
    let lines = Vec::from_iter((0..300).map(|n| format!("let a{n} = b < c && d * e; // 😀")));
    (
        format!(
            "**Bold**, 2 * 3, snake_case, a < b, <div> and _\n\n```rust\n{}\n```\n\nThe end.",
            lines.join("\n")
        ),
        lines,
    )
}

async fn problem(rig: &Rig) -> Option<String> {
    rig.engine().run(Status {}).await.unwrap().channel_failures.into_values().next()
}

/// Waits until a message that came after `start` has its reply in its chat.
async fn replied(rig: &mut Rig, start: Seq) {
    rig.until(|core| {
        let records: Vec<_> = core.log.scan(start).flatten().collect();
        let turn = records.iter().find_map(|record| match record.get::<ChannelReceived>()?.effect {
            ReceivedAs::Message { turn, .. } => Some(turn),
            _ => None,
        })?;
        let is_reply = |sent: &&ChannelSent| sent.subject == turn && sent.what == SentAs::Reply;
        records.iter().filter_map(|record| record.get::<ChannelSent>()).find(is_reply).map(drop)
    })
    .await;
}

/// Does a job again and again in one home, and crashes the engine at each batch with an event that passes `at` in
/// turn: once just before the batch reaches the disk, and once just after. The job is given its number and the last
/// event before it. Returns the number of jobs.
async fn with_every_crash(
    rig: &mut Rig,
    at: fn(&Record) -> bool,
    job: impl AsyncFn(&mut Rig, usize, Seq),
) -> usize {
    let (mut skip, mut jobs) = (0_u64, 0_usize);
    loop {
        for is_after in [false, true] {
            let (start, crashed) = (rig.core().log.head(), Arc::new(AtomicBool::new(false)));
            let seen = Arc::clone(&crashed);
            let when = move |record: &Record| {
                seen.fetch_or(record.seq().0 > start.0 + skip && at(record), SeqCst);
                seen.load(SeqCst)
            };
            if is_after {
                rig.crash_after(when)
            } else {
                rig.crash_before(when)
            }
            job(rig, jobs, start).await;
            jobs += 1;
            rig.cancel_crash();
            rig.until(|_| Some(())).await;
            if !crashed.load(SeqCst) {
                return jobs;
            } else if is_after {
                skip = (skip + 1..).find(|&more| !rig.core().is_inherited(Seq(start.0 + more + 1))).unwrap();
            }
        }
    }
}
