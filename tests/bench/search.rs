//! Searching 100,000 memories, and the cost of writing one when there are few and when there are many.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use silica::{
    Engine,
    commands::{CallTool, EnableEmbeddings, ShowEmbeddings},
};
use silica_events::{Draft, MemoryWritten, Stream};

const MEMORIES: f64 = 100_000.0;
const VOCABULARY: f64 = 50_000.0;
const SAMPLES: usize = 200;
/// The commonest words, in order. The rest of the vocabulary is made of syllables.
const COMMONEST: &str = "the to and of a in is for that on with it was at user project we report meeting \
    from by team should deadline customer server friday budget file release needs prefers invoice review";

pub async fn run(scale: f64) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let engine =
        Engine::builder(folder.path()).environment([].into()).open().await.expect("the engine opens");
    let (mut prose, count) = (Prose::default(), (MEMORIES * scale) as usize);
    call(
        &engine,
        "curator",
        "silicon_manager",
        json!({"action": "create_being", "name": "ada", "soul": "You are Ada."}),
    )
    .await;
    call(
        &engine,
        "ada",
        "memory",
        json!({"action": "write", "content": "The project report is due on Friday."}),
    )
    .await;

    let first_writes = writes(&engine, &mut prose).await;
    let started = Instant::now();
    fill(&engine, &mut prose, count.saturating_sub(2 * SAMPLES));
    search(&engine, "curator", "project").await;
    println!("{count} memories appended and indexed in {:.1?}", started.elapsed());
    let last_writes = writes(&engine, &mut prose).await;
    report("one write, at the start", first_writes, "");
    report("one write, at the end", last_writes, "no more than at the start");

    type Asking = fn(&mut Prose) -> String;
    let kinds: [(&str, &str, Asking); 5] = [
        ("a rare word", "curator", |prose| prose.word_between(2000.0, 20_000.0)),
        ("a common word", "curator", |prose| prose.word_between(1.0, 30.0)),
        ("three common words", "curator", |prose| {
            [(); 3].map(|()| prose.word_between(15.0, 200.0)).join(" ")
        }),
        ("a plain question", "curator", |prose| {
            let (who, what) = (prose.word_between(100.0, 20_000.0), prose.word_between(30.0, 2000.0));
            format!("What did {who} say about the {what} in the project meeting on Friday?")
        }),
        ("another being's one memory", "ada", |_| "When is the project report due?".to_owned()),
    ];
    for (kind, being, ask) in kinds {
        let mut times = Vec::new();
        for _ in 0..SAMPLES {
            times.push(search(&engine, being, &ask(&mut prose)).await);
        }
        report(&format!("search for {kind}"), times, "under 10 ms");
    }
    if let Some(model) = std::env::var_os("SILICA_EMBEDDINGS") {
        by_meaning(&engine, model.to_string_lossy().into_owned(), &mut prose).await;
    }
    let index = std::fs::metadata(folder.path().join("cache/search/index.sqlite")).expect("the index exists");
    println!(
        "index: {:.1} MiB; peak memory: {:.0} MiB",
        index.len() as f64 / 1048576.0,
        crate::memory_mib("VmHWM")
    );
    engine.shut_down().await.expect("the engine shuts down");
}

/// Embeds all with the model in a folder, and times questions again.
async fn by_meaning(engine: &Engine, model: String, prose: &mut Prose) {
    let started = Instant::now();
    let enabled = engine.run(EnableEmbeddings { model: Some(model), profile: None }).await;
    let documents = enabled.expect("the model loads").documents;
    while engine.run(ShowEmbeddings {}).await.expect("there is a status").waiting > 0 {
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
    println!("{documents} documents embedded in {:.0?}", started.elapsed());
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        let question = format!("What did we say about the {} on Friday?", prose.word_between(30.0, 2000.0));
        times.push(search(engine, "curator", &question).await);
    }
    report("search by words and meaning", times, "under 30 ms");
}

/// The time of a whole call, from the command to its result on disk.
async fn call(engine: &Engine, being: &str, tool: &str, arguments: Value) -> Duration {
    let started = Instant::now();
    let result = engine.run(CallTool::new(tool, arguments).as_being(being)).await.expect("the call runs");
    result.into_result().expect("the call succeeds");
    started.elapsed()
}

async fn search(engine: &Engine, being: &str, query: &str) -> Duration {
    call(engine, being, "memory", json!({"action": "search", "query": query})).await
}

async fn writes(engine: &Engine, prose: &mut Prose) -> Vec<Duration> {
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        times.push(
            call(engine, "curator", "memory", json!({"action": "write", "content": prose.memory()})).await,
        );
    }
    times
}

/// Appends the events that writes would, without waiting for the disk after each.
fn fill(engine: &Engine, prose: &mut Prose, count: usize) {
    let stream = Stream::Memory(engine.core().find_being("curator").expect("there is a curator").id);
    for _ in 0..count {
        let written = MemoryWritten { key: None, content: prose.memory(), replaces: None };
        engine.core().log.append_one(Draft::new(stream, written)).expect("the log takes it");
    }
}

fn report(what: &str, mut times: Vec<Duration>, target: &str) {
    times.sort();
    let (median, slow) = (times[times.len() / 2], times[times.len() * 95 / 100]);
    let target = if target.is_empty() { String::new() } else { format!(" (target: {target})") };
    println!("{what}: median {median:.2?}, 95th percentile {slow:.2?}{target}");
}

/// Seeded text whose words are as unevenly common as a language's (Zipf's law).
#[derive(Default)]
struct Prose(u64);

impl Prose {
    fn chance(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A word whose place in the order of frequency lies between these two.
    fn word_between(&mut self, commonest: f64, rarest: f64) -> String {
        let mut rank = (commonest * (rarest / commonest).powf(self.chance())) as usize;
        if let Some(word) = COMMONEST.split(' ').nth(rank - 1) {
            return word.to_owned();
        }
        let mut word = String::new();
        while rank > 0 {
            word.extend([b"bdfgklmnprstvz"[rank % 14], b"aiou"[rank / 14 % 4]].map(char::from));
            rank /= 56;
        }
        word + "k"
    }

    fn memory(&mut self) -> String {
        let words = 8 + (self.chance() * 40.0) as usize;
        (0..words).map(|_| self.word_between(1.0, VOCABULARY)).collect::<Vec<_>>().join(" ") + "."
    }
}
