//! Everyday requests with checkable outcomes, for any model. Each gets a new home.
//!
//! The requests and their outcomes, in `everyday.jsonl` and `fresh.jsonl`, are model-labelled. Letter case doesn't
//! matter in what is expected, and `a|b` is either.

use std::{collections::BTreeMap, path::Path, process::ExitCode, time::Instant};

use serde::Deserialize;
use serde_json::{Value, json};
use silica::{
    Engine,
    commands::{Ask, EventFilter, ListEvents},
};

/// How far a timer may be from its time, besides the time that the turn took.
const SLACK_SECONDS: i64 = 60;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    name: String,
    say: String,
    #[serde(default)]
    given: Given,
    expect: Expected,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Given {
    files: BTreeMap<String, String>,
    calls: Vec<Call>,
    project: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expected {
    reply: Vec<String>,
    /// What each holds, or that it is gone. The other given files must be as they were.
    files: BTreeMap<String, Option<String>>,
    /// Words that each holds, where its exact text is open.
    files_have: BTreeMap<String, Vec<String>>,
    calls: Vec<Call>,
    /// Of the only timer.
    due_in_seconds: Option<i64>,
    due: Option<Due>,
    board: Option<String>,
    /// Columns of that board, and cards in them.
    columns: BTreeMap<String, Vec<String>>,
    no_calls: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Call {
    tool: String,
    arguments: Value,
    has: Vec<String>,
    lacks: Vec<String>,
}

/// The only timer's next firing, in its own zone.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Due {
    time: String,
    in_days: Option<i64>,
    weekday: Option<String>,
}

/// An argument is a setting such as `profile=Local`, a `.jsonl` file of other requests, or the name of a request to run.
pub async fn run(arguments: &[String]) -> ExitCode {
    let (settings, names): (Vec<&String>, Vec<&String>) =
        arguments.iter().partition(|word| word.contains('='));
    let (files, names): (Vec<&String>, Vec<&String>) =
        names.into_iter().partition(|word| word.ends_with(".jsonl"));
    let lines = files.first().map(|file| std::fs::read_to_string(file).expect("the requests are read"));
    let lines = lines.as_deref().unwrap_or(include_str!("everyday.jsonl")).lines();
    let mut requests: Vec<Request> =
        lines.map(|line| serde_json::from_str(line).expect("a request")).collect();
    if let Some(unknown) = names.iter().find(|&&name| !requests.iter().any(|request| request.name == *name)) {
        let known: Vec<&str> = requests.iter().map(|request| request.name.as_str()).collect();
        eprintln!("there is no request {unknown}; they are {}", known.join(", "));
        return ExitCode::from(2);
    }
    requests.retain(|request| names.is_empty() || names.contains(&&request.name));
    // Engines share the built-in model, so while the first is open it stays loaded.
    let (mut first, mut passed, mut lost, mut times) = (None, 0, 0, Vec::new());
    for request in &requests {
        let home = tempfile::tempdir().expect("a temporary folder");
        let settings = settings.iter().filter_map(|setting| setting.split_once('='));
        let builder =
            settings.fold(Engine::builder(home.path()), |builder, (key, value)| builder.setting(key, value));
        let engine = builder.socket(false).open().await.expect("the engine opens");
        let folder = home.path().join("workspaces/curator");
        let (outcome, seconds) = attempt(&engine, &folder, request).await;
        if let Some(text) = lost_text(&folder, request) {
            println!("  LOST {text:?}");
            lost += 1;
        }
        println!("{} {} ({seconds:.1} s)\n", if outcome.is_ok() { "ok" } else { "FAILED" }, request.name);
        match outcome {
            Ok(()) => passed += 1,
            Err(why) => println!("  because {why}\n"),
        }
        times.push(seconds);
        match first {
            None => first = Some((engine, home)),
            Some(_) => engine.shut_down().await.expect("the engine stops"),
        }
    }
    println!(
        "{passed} of {} right, and {lost} lost text; the first took {:.1} s",
        requests.len(),
        times.remove(0)
    );
    times.sort_by(f64::total_cmp);
    if let Some(longest) = times.last() {
        println!("the others: median {:.1} s, longest {longest:.1} s", times[times.len() / 2]);
    }
    println!("peak memory {:.0} MiB", crate::memory_mib("VmHWM"));
    ExitCode::SUCCESS
}

async fn attempt(engine: &Engine, folder: &Path, request: &Request) -> (Result<(), String>, f64) {
    std::fs::create_dir_all(folder).expect("the workspace is made");
    for (name, text) in &request.given.files {
        let path = folder.join(name);
        std::fs::create_dir_all(path.parent().expect("a folder")).expect("a folder is made");
        std::fs::write(path, text).expect("a file is written");
    }
    for given in &request.given.calls {
        if let Err(why) = call(engine, &given.tool, given.arguments.clone()).await {
            return (Err(format!("it could not be set up: {why}")), 0.0);
        }
    }
    println!("> {}", request.say);
    let (mut ask, start) = (Ask::new("curator", &request.say), Instant::now());
    ask.project.clone_from(&request.given.project);
    // Nobody is there to answer a question, and none of these requests needs one.
    let asked = tokio::select! {
        asked = engine.run(ask) => asked.map_err(|error| format!("the turn failed: {error}")),
        () = question(engine) => Err("it asked for a permission".to_owned()),
    };
    let seconds = start.elapsed().as_secs_f64();
    for round in events(engine, "model_responded").await {
        round["reasoning"]["text"].as_str().into_iter().for_each(|plan| println!("  planned {plan:?}"));
    }
    let calls = events(engine, "tool_called,tool_finished").await.split_off(2 * request.given.calls.len());
    for event in &calls {
        match event.get("arguments") {
            Some(arguments) => println!("  → {} {arguments}", event["tool"]),
            None => println!("    {:.300}", event["outcome"].to_string()),
        }
    }
    let checked = async {
        let reply = asked?.reply.unwrap_or_default();
        println!("  {reply}");
        if reply.trim().is_empty() || (request.expect.no_calls && !calls.is_empty()) {
            return Err("it was to reply in words".to_owned());
        }
        contains("the reply", &reply, &request.expect.reply)?;
        check_files(folder, request)?;
        check_state(engine, &request.expect, seconds as i64).await
    };
    (checked.await, seconds)
}

impl Expected {
    fn keeps(&self, name: &str) -> bool {
        !self.files.contains_key(name) && !self.files_have.contains_key(name)
    }
}

/// A piece of the given files that should still be somewhere, and is in no file.
fn lost_text(folder: &Path, Request { given, expect, .. }: &Request) -> Option<String> {
    fn all_text(path: &Path) -> String {
        match path.read_dir() {
            Ok(entries) => entries.flatten().map(|entry| all_text(&entry.path())).collect(),
            Err(_) => std::fs::read_to_string(path).unwrap_or_default().to_lowercase(),
        }
    }
    let (before, after) =
        (given.files.values().cloned().collect::<String>().to_lowercase(), all_text(folder));
    let kept = given.files.iter().filter(|(name, _)| expect.keeps(name)).map(|(_, text)| text);
    let wanted = kept.chain(expect.files.values().flatten()).chain(expect.files_have.values().flatten());
    let mut pieces = wanted.flat_map(|text| text.lines()).map(str::to_lowercase);
    pieces.find(|piece| before.contains(piece) && !after.contains(piece))
}

fn check_files(folder: &Path, Request { given, expect, .. }: &Request) -> Result<(), String> {
    for (name, words) in &expect.files_have {
        contains(name, &std::fs::read_to_string(folder.join(name)).unwrap_or_default(), words)?;
    }
    let kept = given.files.iter().filter(|(name, _)| expect.keeps(name));
    let expected = expect.files.iter().map(|(name, text)| (name, text.as_ref()));
    for (name, wanted) in kept.map(|(name, text)| (name, Some(text))).chain(expected) {
        let found = std::fs::read_to_string(folder.join(name)).ok();
        let plain = |text: &String| text.trim().to_lowercase();
        if found.as_ref().map(plain) != wanted.map(plain) {
            return Err(format!("{name} holds {found:?}, not {wanted:?}"));
        }
    }
    Ok(())
}

async fn check_state(engine: &Engine, expect: &Expected, took_seconds: i64) -> Result<(), String> {
    for Call { tool, arguments, has, lacks } in &expect.calls {
        let result = call(engine, tool, arguments.clone()).await?.to_string();
        contains(tool, &result, has)?;
        if let Some(left) = lacks.iter().find(|text| result.to_lowercase().contains(*text)) {
            return Err(format!("{tool} still has {left}"));
        }
    }
    if expect.due_in_seconds.is_some() || expect.due.is_some() {
        let timers = call(engine, "timer", json!({"action": "list"})).await?;
        let due = timers["items"][0]["next_firing"].as_str().filter(|_| timers["items"][1].is_null());
        let due = due
            .and_then(|due| chrono::DateTime::parse_from_rfc3339(due).ok())
            .ok_or("there is not just one timer")?;
        let seconds = due.timestamp() - chrono::Utc::now().timestamp();
        if let Some(wanted) = expect.due_in_seconds
            && !(wanted - took_seconds - SLACK_SECONDS..=wanted + SLACK_SECONDS).contains(&seconds)
        {
            return Err(format!("the timer is due in {seconds} s, not {wanted}"));
        }
        let days =
            (due.date_naive() - chrono::Utc::now().with_timezone(due.offset()).date_naive()).num_days();
        if let Some(Due { time, in_days, weekday }) = &expect.due
            && (due.format("%H:%M").to_string() != *time
                || in_days.is_some_and(|wanted| wanted != days)
                || weekday.as_ref().is_some_and(|wanted| due.format("%a").to_string() != *wanted))
        {
            return Err(format!("the timer is due at {due}"));
        }
    }
    let Some(title) = &expect.board else { return Ok(()) };
    for (name, cards) in &expect.columns {
        let column = call(engine, "read_board", json!({"project_id": title, "columnName": name})).await?;
        contains(name, &column.to_string(), cards)?;
    }
    Ok(())
}

fn contains(what: &str, text: &str, wanted: &[String]) -> Result<(), String> {
    let text = text.to_lowercase();
    let missing =
        wanted.iter().find(|either| !either.to_lowercase().split('|').any(|one| text.contains(one)));
    missing.map_or(Ok(()), |missing| Err(format!("{what} lacks {missing}")))
}

async fn call(engine: &Engine, tool: &str, arguments: Value) -> Result<Value, String> {
    engine.call(tool, arguments).await.and_then(|result| result.into_result()).map_err(|error| error.message)
}

async fn events(engine: &Engine, kinds: &str) -> Vec<Value> {
    let listed = engine.run(ListEvents { filter: EventFilter::of_kind(kinds), limit: None }).await;
    listed.expect("the log is read").items.into_iter().map(|event| json!(event.data)).collect()
}

async fn question(engine: &Engine) {
    while events(engine, "approval_requested").await.is_empty() {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}
