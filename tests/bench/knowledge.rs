//! Paths in a graph of 100,000 triples with cycles, and the cost of one triple and of one database
//! write when little is stored and when much is. Each figure is that of a whole tool call.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use silica::Engine;
use silica_events::{Claim, Contributor, Draft, LogError, Stream, TripleAdded};

const TRIPLES: f64 = 100_000.0;
const ROWS: f64 = 100_000.0;
const SAMPLES: usize = 200;
const TRIPLES_PER_TERM: usize = 4;
const AT_ONCE: usize = 1000;

pub async fn run(scale: f64) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let engine =
        Engine::builder(folder.path()).environment([].into()).open().await.expect("the engine opens");
    graph(&engine, (TRIPLES * scale) as usize).await;
    database(&engine, (ROWS * scale) as usize).await;
    println!("peak memory: {:.0} MiB", crate::memory_mib("VmHWM"));
    engine.shut_down().await.expect("the engine stops");
}

async fn graph(engine: &Engine, triples: usize) {
    let add = |when: &'static str| move |n| json!({"action": "add", "subject": format!("{when} {n}"), "predicate": "is", "object": when});
    let (first, _) = sample(engine, "knowledge", add("early")).await;
    let terms = (triples / TRIPLES_PER_TERM).max(2);
    fill(engine, terms);
    let stats = call(engine, "knowledge", json!({"action": "stats"})).await;
    println!("{} triples, {} entities", stats["triples"], stats["entities"]);

    for (name, start, both_ways) in [
        ("between two terms", "term", false),
        ("between two terms, both ways", "term", true),
        // The search begins at the goal, and has to cover the whole graph.
        ("with no path", "early", false),
        ("with no path, both ways", "early", true),
    ] {
        let route = |n| {
            let (from, to) =
                (format!("{start} {}", n % terms), format!("term {}", scatter(n + triples) % terms));
            json!({"action": "get_path", "from": from, "to": to, "max_depth": 100, "both_ways": both_ways})
        };
        let (times, results) = sample(engine, "knowledge", route).await;
        assert!(results.iter().all(|found| (found["items"] == json!([])) == (start == "early")));
        println!("get_path {name}: {} (target: under 50 ms)", spread(&times));
    }
    compare("one triple", &first, &sample(engine, "knowledge", add("late")).await.0);
}

/// One ring through all terms, so that each reaches each, and scattered triples across it.
fn fill(engine: &Engine, terms: usize) {
    let triple = |n: usize| {
        let object = if n < terms { n + 1 } else { scatter(n) };
        let (subject, object) = (format!("term {}", n % terms), format!("term {}", object % terms));
        let claim = Claim { subject, predicate: format!("relation {}", n % 47), object, confidence: 1.0 };
        Draft::new(Stream::Knowledge, TripleAdded { by: Contributor::User, claim })
    };
    for chunk in (0..terms * TRIPLES_PER_TERM).collect::<Vec<_>>().chunks(AT_ONCE) {
        let appended = engine.core().log.append(|batch| {
            for &n in chunk {
                batch.add(triple(n));
            }
            Ok::<_, LogError>(())
        });
        appended.expect("the log takes the triples");
    }
}

async fn database(engine: &Engine, rows: usize) {
    let columns = json!({"name": "text unique", "score": "integer"});
    call(engine, "database", json!({"action": "create_table", "table": "t", "columns": columns})).await;
    let row = |n: usize| json!({"name": format!("{:x} {n}", scatter(n)), "score": n});
    let insert = |data: Value| json!({"action": "insert", "table": "t", "data": data});
    let (first, _) = sample(engine, "database", |n| insert(row(n))).await;
    for chunk in (SAMPLES..SAMPLES + rows).collect::<Vec<_>>().chunks(AT_ONCE) {
        call(engine, "database", insert(chunk.iter().copied().map(row).collect())).await;
    }
    let count = json!({"action": "query", "sql": "SELECT count(*) AS n FROM t"});
    println!("{} rows", call(engine, "database", count.clone()).await["items"][0]["n"]);
    let (last, _) = sample(engine, "database", |n| insert(row(SAMPLES + rows + n))).await;
    compare("one database write", &first, &last);

    std::fs::remove_dir_all(engine.core().home.cache().join("databases")).expect("the file is there");
    let started = Instant::now();
    call(engine, "database", count).await;
    println!("rebuilding the database's file: {:.2?}", started.elapsed());
}

async fn call(engine: &Engine, tool: &str, arguments: Value) -> Value {
    engine.call(tool, arguments).await.expect("the call runs").into_result().expect("the call succeeds")
}

/// The times of some calls, sorted, and their results.
async fn sample(
    engine: &Engine,
    tool: &str,
    arguments: impl Fn(usize) -> Value,
) -> (Vec<Duration>, Vec<Value>) {
    let (mut times, mut results) = (Vec::new(), Vec::new());
    for n in 0..SAMPLES {
        let started = Instant::now();
        results.push(call(engine, tool, arguments(n)).await);
        times.push(started.elapsed());
    }
    times.sort_unstable();
    (times, results)
}

fn compare(what: &str, first: &[Duration], last: &[Duration]) {
    println!("{what} at the start: {}", spread(first));
    let ratio = last[SAMPLES / 2].div_duration_f64(first[SAMPLES / 2]);
    println!("{what} at the end: {}; {ratio:.2} times the first median (target: about 1)", spread(last));
}

fn spread(sorted: &[Duration]) -> String {
    format!("median {:.2?}, slowest {:.2?}", sorted[SAMPLES / 2], sorted[SAMPLES - 1])
}

/// A number that looks random, and is the same in every run.
fn scatter(n: usize) -> usize {
    let hash = silica_events::Hash::of(&(n as u64).to_le_bytes()).0;
    u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]]) as usize
}
