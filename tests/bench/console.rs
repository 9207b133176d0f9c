//! How long each page of the console takes to answer, with a million events stored.
//!
//! The events are made by real turns and calls. The engine is then opened anew, so a page's first
//! answer also loads its entities and compiles its templates.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use silica::{
    Engine,
    commands::{CallTool, CreateBoard},
    console::Console,
};
use silica_events::{ModelRequested, Payload, Stream};
use silica_tests::client::fetch;
use tokio::task::JoinSet;

use crate::conversation::{Talker, prose};

const EVENTS: f64 = 1_000_000.0;
const BEINGS: usize = 16;
const CARDS: usize = 200;
const REPEATS: usize = 15;
const TARGET: Duration = Duration::from_millis(100);

async fn open(home: &Path) -> Engine {
    let mut builder = Engine::builder(home).environment([].into()).model("talker", Talker);
    for budget in ["being_day", "day", "month"] {
        builder = builder.setting(format!("budgets.{budget}_tokens"), u64::MAX);
    }
    builder.setting("limits.history_tokens", 4000).open().await.expect("the engine opens")
}

async fn call(engine: &Engine, being: &str, tool: &str, arguments: Value) -> Value {
    let result =
        engine.run(CallTool::new(tool, arguments).as_being(being)).await.expect("the call is recorded");
    result.into_result().unwrap_or_else(|error| panic!("{tool}: {error}"))
}

/// Talks, remembers, adds facts, writes to the group and the user, and moves cards, until the log is full.
async fn live(engine: Engine, being: String, seed: u64, events: u64) {
    for round in seed << 32.. {
        if engine.core().log.head().0 >= events {
            return;
        }
        engine.ask(&being, &prose(round, 3)).await.expect("the turn is answered");
        let (text, word) = (prose(round, 20), |salt| prose(round * 3 + salt, 1));
        let (tool, arguments) = match round % 20 {
            0 | 10 => ("memory", json!({"action": "write", "content": text})),
            2 | 12 => (
                "knowledge",
                json!({"action": "add", "subject": word(0), "predicate": word(1), "object": word(2)}),
            ),
            4 => ("chat", json!({"action": "send_message", "target_id": "Lab", "message": text})),
            6 => ("chat", json!({"action": "send_message", "target_id": "user-0", "message": text})),
            8 => ("work_note", json!({"action": "create", "summary": word(0), "content": text})),
            _ if seed == 0 => {
                let (card, column) =
                    (format!("Card {}", round as usize % CARDS), ["To Do", "Done"][round as usize % 3 % 2]);
                (
                    "move_card",
                    json!({"project_id": "Plan", "cardId": card, "toColumn": column, "position": 0}),
                )
            }
            _ => continue,
        };
        call(&engine, &being, tool, arguments).await;
    }
}

/// Returns the pages to measure.
async fn fill(engine: &Engine, events: u64) -> Vec<String> {
    let names: Vec<String> = (1..BEINGS).map(|number| format!("b{number}")).collect();
    for name in &names {
        call(
            engine,
            "curator",
            "silicon_manager",
            json!({"action": "create_being", "name": name, "soul": "Talk."}),
        )
        .await;
    }
    let group =
        call(engine, "curator", "chat", json!({"action": "create_group", "name": "Lab", "members": names}))
            .await;
    call(engine, "curator", "timer", json!({"action": "create", "message": "Look.", "cron": "0 9 1 1 *"}))
        .await;
    engine.run(CreateBoard::new("Plan")).await.expect("a board");
    for card in 0..CARDS {
        let card = json!({"project_id": "Plan", "columnName": "To Do", "heading": format!("Card {card}"), "content": prose(card as u64, 30)});
        call(engine, "curator", "add_card", card).await;
    }
    let early = engine.ask("b1", "Hello").await.expect("the turn is answered").turn;
    let beings = ["curator".to_owned()].into_iter().chain(names).zip(0..);
    beings
        .map(|(being, seed)| live(engine.clone(), being, seed, events))
        .collect::<JoinSet<_>>()
        .join_all()
        .await;

    let (log, curator) = (&engine.core().log, engine.core().find_being("curator").expect("the curator").id);
    let late = engine.ask("curator", "Goodbye").await.expect("the turn is answered").turn;
    let request =
        log.stream_back(Stream::Being(curator)).flatten().find(|it| it.envelope.kind == ModelRequested::KIND);
    let (request, middle, word) = (request.expect("a request").seq(), log.head().0 / 2, prose(1, 1));
    let pages = format!(
        "/ /overview /inbox /welcome /settings /metrics /chat /chat/b1 /chat/{} /boards /boards/Plan /boards/Plan?at={middle} /boards/Plan?step={CARDS} \
         /beings /beings/curator /beings/curator?tab=tools /beings/curator?tab=tasks /beings/curator?tab=timers \
         /beings/curator?tab=memories /beings/curator?tab=memories&q={word} /beings/curator?tab=notes \
         /projects /projects/Plan /projects/Plan?tab=tasks /projects/Plan?tab=notes \
         /knowledge /knowledge?q={word} /knowledge?term={word} \
         /audit /audit?being=b1 /audit?kind=home_created /audit?before={middle} /audit?being=b1&before={middle} \
         /audit/{early} /audit/{request} /audit/{request}/prompt /audit/{early}/undo /audit/{late}/undo /permissions",
        group["id"].as_str().expect("a chat's id"),
    );
    // The index follows the log in the background, and a search waits for it.
    call(engine, "curator", "knowledge", json!({"action": "search", "query": word})).await;
    pages.split_whitespace().map(Into::into).collect()
}

pub async fn run(scale: f64) {
    let (home, began) = (tempfile::tempdir().expect("a temporary folder"), Instant::now());
    let engine = open(home.path()).await;
    let pages = fill(&engine, (EVENTS * scale) as u64).await;
    println!("{} events, made in {:.0?}", engine.core().log.head(), began.elapsed());
    engine.shut_down().await.expect("the engine stops");

    let engine = open(home.path()).await;
    let console = Console::start(&engine, Some("127.0.0.1:0")).await.expect("the console listens");
    let bearer = format!("Bearer {}", console.link().split_once("token=").expect("a token").1);
    println!("{:<48} {:>10} {:>10} {:>10} {:>8}", "page", "first", "median", "slowest", "KiB");
    let (mut slowest_first, mut slowest_median) = (Duration::ZERO, Duration::ZERO);
    for page in &pages {
        let (mut times, mut bytes) = (Vec::new(), 0);
        for _ in 0..=REPEATS {
            let began = Instant::now();
            let answer =
                fetch(console.address(), &format!("GET {page}"), &[("authorization", &bearer)], "").await;
            times.push(began.elapsed());
            assert_eq!(answer.status, 200, "{page}: {}", answer.body);
            bytes = answer.body.len();
        }
        let first = times.remove(0);
        times.sort();
        let (median, slowest) = (times[REPEATS / 2], times[REPEATS - 1]);
        println!("{page:<48} {first:>10.1?} {median:>10.1?} {slowest:>10.1?} {:>8}", bytes >> 10);
        (slowest_first, slowest_median) = (slowest_first.max(first), slowest_median.max(median));
    }
    println!("slowest page: median {slowest_median:.1?}, first {slowest_first:.1?} (target {TARGET:?})");
    drop(console);
    engine.shut_down().await.expect("the engine stops");
}
