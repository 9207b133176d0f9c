//! Card operations on a board of 5,000 cards, and the size of that board in a prompt. Each time is
//! that of a whole tool call, with its sync.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use silica::{
    Engine,
    commands::{BoardFormat, ExportBoard, ImportBoard},
};
use silica_core::prompt::BYTES_PER_TOKEN;
use silica_events::{BoardShown, Seq};
use silica_tests::{ScriptedModel, say};

const CARDS: f64 = 5000.0;
const COLUMNS: usize = 5;
const SAMPLES: usize = 200;

pub async fn run(scale: f64) {
    let (folder, model) =
        (tempfile::tempdir().expect("a temporary folder"), ScriptedModel::start(|_| say("done")).await);
    let environment = [
        ("SILICA_MODEL_URL", model.url.as_str()),
        ("SILICA_MODEL", "bench"),
        ("SILICA_CONTEXT_TOKENS", "128000"),
    ];
    let environment = environment.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let engine =
        Engine::builder(folder.path()).environment(environment).open().await.expect("the engine opens");
    let each = ((CARDS * scale) as usize / COLUMNS).max(1);
    let (text, began) = (file(each).to_string(), Instant::now());
    engine.run(ImportBoard::new(text)).await.expect("the board is imported");
    println!("import of {} cards: {:.1?}", each * COLUMNS, began.elapsed());

    let old = |n: usize| format!("Card {} über Fake News", n * 7919 % (each * COLUMNS));
    let column = |n: usize| format!("Column {}", n % COLUMNS);
    sample(&engine, "update_board", |n| json!({"description": format!("No card is touched {n}")})).await;
    sample(
        &engine,
        "add_card",
        |n| json!({"heading": format!("New {n}"), "columnName": column(n), "content": "Text."}),
    )
    .await;
    sample(&engine, "update_card", |n| json!({"cardId": old(n), "content": format!("Version {n}")})).await;
    sample(&engine, "move_card", |n| json!({"cardId": old(n), "toColumn": column(n), "position": 0})).await;
    sample(&engine, "add_comment", |n| json!({"cardId": old(n), "text": "A comment."})).await;
    sample(&engine, "delete_card", |n| json!({"cardId": format!("New {n}")})).await;

    let began = Instant::now();
    engine.ask("curator", "What is on the board?").await.expect("the turn has a reply");
    let (turn, records) = (began.elapsed(), engine.core().log.scan(Seq::START));
    let shown = records
        .flatten()
        .find_map(|record| Some(record.get::<BoardShown>()?.text.clone()))
        .expect("it was shown");
    let budget = engine.core().settings().expect("the settings").limits.board_tokens.size();
    let tokens = shown.len().div_ceil(BYTES_PER_TOKEN);
    assert!(model.last().mentions(&shown) && tokens <= budget);
    println!(
        "the board in the prompt: {} bytes, counted as {tokens} tokens (budget: {budget}); the turn took {turn:.1?}",
        shown.len()
    );

    let began = Instant::now();
    let exported =
        engine.run(ExportBoard::new("Bench", BoardFormat::Json)).await.expect("the board is exported");
    println!("export of {} bytes: {:.1?}", exported.text.len(), began.elapsed());
    engine.shut_down().await.expect("the engine stops");
}

fn file(each: usize) -> Value {
    let card = |n| json!({"heading": format!("Card {n} über Fake News"), "content": "Some words. ".repeat(25), "labels": ["a", "b"]});
    let column = |c: usize| json!({"name": format!("Column {c}"), "cards": (c * each..(c + 1) * each).map(card).collect::<Value>()});
    json!({"name": "Bench", "columns": (0..COLUMNS).map(column).collect::<Value>()})
}

async fn sample(engine: &Engine, tool: &str, arguments: impl Fn(usize) -> Value) {
    let mut times: Vec<Duration> = Vec::new();
    for n in 0..SAMPLES {
        let (arguments, began) = (arguments(n), Instant::now());
        let result = engine.call(tool, arguments).await.expect("the call is made");
        times.push(began.elapsed());
        result.into_result().expect("the call succeeds");
    }
    times.sort();
    let (median, high) = (times[SAMPLES / 2], times[SAMPLES * 99 / 100 - 1]);
    println!("{tool}: median {median:.2?}, 99th percentile {high:.2?} (target: under 5 ms)");
}
