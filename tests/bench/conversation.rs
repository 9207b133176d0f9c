//! One conversation of 10,000 turns: what a turn costs in time, memory and bytes of log as it goes on.
//!
//! A prompt grows until the history limit is reached. From there on summaries hold it between half
//! of the limit and all of it, and nothing else may grow.

use std::{
    ops::Range,
    path::Path,
    time::{Duration, Instant},
};

use silica::{
    Engine, Seq, async_trait,
    models::{Delta, Description, Model, ModelError, Reply, Request},
};
use silica_events::MessageReceived;

const TURNS: f64 = 10_000.0;
/// The default, which about 250 of these turns fill.
const HISTORY_TOKENS: f64 = 64_000.0;
const MESSAGE_WORDS: usize = 30;
const REPLY_WORDS: usize = 60;

/// Answers at once, so that only the engine is measured.
pub struct Talker;

#[async_trait]
impl Model for Talker {
    async fn describe(&self) -> Result<Description, ModelError> {
        Ok(Description { context_tokens: Some(200_000), local: true, ..Description::default() })
    }

    async fn complete(
        &self,
        request: Request,
        _: &mut (dyn for<'a> FnMut(Delta<'a>) + Send),
    ) -> Result<Reply, ModelError> {
        Ok(Reply { text: prose(request.body.len() as u64, REPLY_WORDS), ..Reply::default() })
    }
}

/// How things stood after a turn.
struct Sample {
    took: Duration,
    memory_mib: f64,
    events: Range<Seq>,
}

pub async fn run(scale: f64) {
    let (turns, folder) =
        (((TURNS * scale) as usize).max(10), tempfile::tempdir().expect("a temporary folder"));
    let history_tokens = ((HISTORY_TOKENS * scale.min(1.0)) as u64).max(1000);
    let mut builder = Engine::builder(folder.path()).environment([].into()).model("talker", Talker);
    for budget in ["being_day", "day", "month"] {
        builder = builder.setting(format!("budgets.{budget}_tokens"), u64::MAX);
    }
    let engine =
        builder.setting("limits.history_tokens", history_tokens).open().await.expect("the engine opens");

    let mut samples = Vec::with_capacity(turns);
    for turn in 0..turns {
        let (message, before, started) =
            (prose(turn as u64, MESSAGE_WORDS), engine.core().log.head(), Instant::now());
        engine.ask("curator", &message).await.expect("the turn is answered");
        let (took, events) = (started.elapsed(), before..engine.core().log.head());
        samples.push(Sample { took, memory_mib: crate::memory_mib("VmRSS"), events });
    }

    println!("{turns} turns, with a history limit of {history_tokens} tokens");
    println!(
        "{:>13} {:>10} {:>10} {:>10} {:>12} {:>11}",
        "turns", "summaries", "mean", "p99", "bytes a turn", "memory"
    );
    let tenth = turns / 10;
    report(&engine, &samples, 0..tenth.div_ceil(10));
    let figures: Vec<Figures> =
        (0..10).map(|part| report(&engine, &samples, part * tenth..(part + 1) * tenth)).collect();
    for (name, earlier) in [("first", &figures[0]), ("second", &figures[1])] {
        let last = &figures[9];
        println!(
            "last tenth against the {name}: time {:.2}x, bytes {:.2}x, memory {:+.1} MiB (target: the same)",
            last.mean.div_duration_f64(earlier.mean),
            last.bytes / earlier.bytes,
            last.memory_mib - earlier.memory_mib,
        );
    }
    engine.shut_down().await.expect("the engine stops");
    for part in ["log", "cache"] {
        println!(
            "{part}/ on disk: {} bytes a turn",
            size_of_folder(&folder.path().join(part)) / turns as u64
        );
    }
}

struct Figures {
    mean: Duration,
    /// Of the events' bodies, before compression.
    bytes: f64,
    memory_mib: f64,
}

fn report(engine: &Engine, samples: &[Sample], turns: Range<usize>) -> Figures {
    let label = format!("{}-{}", turns.start + 1, turns.end);
    let samples = &samples[turns];
    let (first, last) = (&samples[0], &samples[samples.len() - 1]);
    let records =
        engine.core().log.scan(first.events.start).map(|record| record.expect("the log can be read"));
    let (mut bytes, mut messages) = (0.0, 0);
    for record in records.take_while(|record| record.seq() <= last.events.end) {
        bytes += f64::from(record.envelope.body_bytes) / samples.len() as f64;
        messages += usize::from(record.is::<MessageReceived>());
    }
    let mut times: Vec<Duration> = samples.iter().map(|sample| sample.took).collect();
    times.sort();
    let (mean, p99) = (times.iter().sum::<Duration>() / times.len() as u32, times[times.len() * 99 / 100]);
    let (summaries, memory_mib) = (messages - samples.len(), last.memory_mib);
    println!("{label:>13} {summaries:>10} {mean:>10.2?} {p99:>10.2?} {bytes:>12.0} {memory_mib:>7.1} MiB");
    Figures { mean, bytes, memory_mib }
}

/// Words out of 8,000, a few of which are far commoner than the rest.
pub fn prose(seed: u64, words: usize) -> String {
    const SYLLABLES: [&str; 20] = [
        "ba", "de", "fi", "go", "hu", "ka", "le", "mi", "no", "pu", "ra", "se", "ti", "vo", "wu", "ya", "ze",
        "chi", "sho", "tu",
    ];
    let mut state = seed;
    let mut word = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let rank = 8000_f64.powf((state >> 11) as f64 / (1_u64 << 53) as f64) as usize;
        [rank, rank / 20, rank / 400].map(|digit| SYLLABLES[digit % 20]).concat()
    };
    (0..words).map(|_| word()).collect::<Vec<_>>().join(" ")
}

fn size_of_folder(folder: &Path) -> u64 {
    let size = |entry: std::fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => size_of_folder(&entry.path()),
        found => found.map_or(0, |found| found.len()),
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(size).sum()
}
