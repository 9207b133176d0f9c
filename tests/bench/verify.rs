//! `audit verify` on a million events: its rate and its peak memory, in a process that does nothing else.
//!
//! The events are those of turns, each with a file read or, in every fifth, an upload, of 100 beings that take turns; their snapshots are
//! checked too. The other whole-log commands are then timed on the same home.

use std::{path::Path, process::Command, time::Instant};

use serde_json::json;
use silica::{
    Engine,
    commands::{Backup, Compact, Forget, Replay, Verify},
};
use silica_core::being::Being;
use silica_events::{
    Access, Batch, BeingId, CallOrigin, CallOutcome, Chain, Cost, CostReserved, CostSettled, DataSent,
    DecisionInputs, Draft, Finish, Hash, ListChange, LogError, Measure, MessageReceived, ModelRequested,
    ModelResponded, Parameters, Part, Permission, PermissionDecided, PermissionType, Requester, SendEnded,
    Sender, Stream, ToolCalled, ToolFinished, TurnFinished, TurnOutcome, TurnPurpose, TurnStarted, Verdict,
    Visibility, Way,
};

const EVENTS: f64 = 1_000_000.0;
const PASSWORD: &str = "correct-horse-4711";
const BEINGS: usize = 100;
/// Names the home to a process that is to measure one command.
const HOME: &str = "SILICA_BENCH_HOME";
const STEP: &str = "SILICA_BENCH_STEP";

pub async fn run(scale: f64) {
    if let (Some(home), Ok(step)) = (std::env::var_os(HOME), std::env::var(STEP)) {
        return measure(Path::new(&home), &step).await;
    }
    let folder = tempfile::tempdir().expect("a temporary folder");
    let home = folder.path().join("home");
    fill(&home, (EVENTS * scale) as u64).await;
    for step in ["verify", "replay", "backup", "compact", "preview", "forget", "verify"] {
        let mut child = Command::new(std::env::current_exe().expect("this program"));
        let status = child.arg("verify").env(HOME, &home).env(STEP, step).status();
        assert!(status.expect("it starts").success(), "{step} failed");
    }
    println!("target for verify: 200,000 events a second or more, in under 250 MB; for forget: under 30 s");
}

async fn open(home: &Path) -> Engine {
    Engine::builder(home)
        .environment([].into())
        .resume(false)
        .socket(false)
        .open()
        .await
        .expect("the engine opens")
}

async fn measure(home: &Path, step: &str) {
    let started = Instant::now();
    let engine = open(home).await;
    let more = match step {
        "verify" => engine.run(Verify::default()).await.map(|done| format!("{} snapshots", done.snapshots)),
        "replay" => engine.run(Replay::default()).await.map(|done| format!("{} requests", done.requests)),
        "backup" => engine
            .run(Backup::new(home.with_extension("bak")))
            .await
            .map(|done| format!("{} MB", done.bytes / 1_000_000)),
        "preview" | "forget" => forget(&engine, step == "preview").await,
        _ => (engine.run(Compact::default()).await).map(|done| {
            format!("from {} to {} MB", done.bytes_before / 1_000_000, done.bytes_after / 1_000_000)
        }),
    };
    let (events, took, more) =
        (engine.core().log.head().0, started.elapsed(), more.expect("the command succeeds"));
    let (rate, peak) = (events as f64 / took.as_secs_f64(), crate::memory_mib("VmHWM"));
    println!(
        "{step}: {events} events in {took:.2?} with opening, {rate:.0} a second, peak memory {peak:.0} MiB; {more}"
    );
    engine.shut_down().await.expect("the engine stops");
}

/// Forgets a word that is in every hundredth turn, and counts the reports of progress.
async fn forget(engine: &Engine, is_dry: bool) -> Result<String, silica::Error> {
    let (listener, mut reports) = tokio::sync::mpsc::channel(1024);
    let request = Forget::text(PASSWORD);
    let done = engine.run_with(if is_dry { request.dry_run() } else { request }, listener).await?;
    let reports = std::iter::from_fn(|| reports.try_recv().ok()).count();
    Ok(format!("text in {} events, hashes in {}, {reports} reports of progress", done.events, done.related))
}

pub async fn fill(home: &Path, events: u64) {
    let engine = open(home).await;
    let (core, mut beings) = (engine.core(), Vec::new());
    for number in 0..BEINGS {
        let created = json!({"action": "create_being", "name": format!("b{number}"), "soul": "Read files."});
        engine
            .call("silicon_manager", created)
            .await
            .and_then(|call| call.into_result())
            .expect("the being is created");
        beings.push(core.find_being(&format!("b{number}")).expect("it was created").id);
    }
    // Nobody is woken: the turns below are only recorded.
    core.log.observe(|_| {});
    for &being in beings.iter().cycle().take_while(|_| core.log.head().0 < events) {
        core.log.append(|batch| Ok::<_, LogError>(turn(batch, being))).expect("the log takes the turn");
        core.log.sync().await.expect("the log is written");
    }
    for being in beings {
        core.entity::<Being>(being).read(|_| ()).expect("the being loads, and writes its snapshot");
    }
    core.entity::<silica_core::model::Ledger>(()).read(|_| ()).expect("so does the ledger");
    engine.shut_down().await.expect("the engine stops");
}

/// Words of hex digits, which compress to about half.
fn words(seed: u64, bytes: usize) -> String {
    let hashes =
        (0..).map(|part: u64| Hash::of(&[seed.to_le_bytes(), part.to_le_bytes()].concat()).to_string());
    hashes.take(bytes.div_ceil(64)).collect::<Vec<_>>().join(" ")
}

/// The 16 or 18 events of a turn with two rounds. Each request holds the turn's message.
fn turn(batch: &mut Batch<'_>, being: BeingId) -> silica::Seq {
    let (stream, turn) = (Stream::Being(being), batch.next_seq());
    let (text, cost) =
        (words(turn.0, 200), Cost { prompt_tokens: 1000, completion_tokens: 50, money_nanos: 0 });
    let text = if (turn.0 / 16).is_multiple_of(100) { format!("{text} {PASSWORD}") } else { text };
    let (chain, surroundings) = (Chain { root: turn, hops: 0 }, Default::default());
    let message = MessageReceived {
        from: Sender::User,
        text: text.clone(),
        subject: TurnPurpose::User,
        surroundings,
        chain,
        priority: 100,
    };
    batch.add(Draft::new(stream, message));
    let started = TurnStarted {
        turn,
        instructions: Vec::new(),
        preface: batch.now().to_string(),
        recalled: Vec::new(),
    };
    batch.add(Draft::new(stream, started).caused_by(turn));
    let prompt =
        silica_models::Prompt { messages: vec![silica_models::Message::User { text }], ..Default::default() };
    let hash = Hash::of(&silica_models::encode(&Parameters::default(), &prompt));
    let round = |batch: &mut Batch<'_>, text: String| {
        let (nothing, messages) =
            (ListChange::between(&[], &[]), ListChange::between(&[], &[Part::User(turn)]));
        let (profile, parameters, turn) = ("bench".to_owned(), Parameters::default(), Some(turn));
        let request = ModelRequested {
            turn,
            profile,
            parameters,
            base: None,
            system: nothing.clone(),
            tools: nothing,
            messages,
            hash,
        };
        let request = batch.add(Draft::new(stream, request).caused_by(turn));
        batch.add(
            Draft::new(Stream::Ledger, CostReserved { being: Some(being), root: None, cost })
                .caused_by(request),
        );
        let (setting, sent) = (Some("AIClients.bench".to_owned()), sent(Way::Model, being, request));
        batch.add(Draft::new(Stream::Ledger, DataSent { setting, ..sent }).caused_by(request));
        batch.add(Draft::new(Stream::Ledger, CostSettled { cost, reported: true }).caused_by(request));
        batch.add(
            Draft::new(
                stream,
                ModelResponded { turn, text, reasoning: None, finish: Finish::Complete, cost },
            )
            .caused_by(request),
        )
    };
    let response = round(batch, String::new());
    read(batch, being, response);
    let reply = round(batch, words(response.0, 400));
    batch.add(
        Draft::new(
            stream,
            TurnFinished { turn, outcome: TurnOutcome::Replied { reply }, failed_calls: Vec::new() },
        )
        .caused_by(turn),
    )
}

fn sent(way: Way, being: BeingId, cause: silica::Seq) -> DataSent {
    let destination =
        if way == Way::Model { "https://models.example/v1" } else { "https://files.example/in" };
    DataSent {
        way,
        being: Some(being),
        project: None,
        destination: destination.to_owned(),
        action: "POST".to_owned(),
        file: None,
        content: Measure { bytes: 4000, sha256: Some(Hash::of(&cause.0.to_le_bytes())), blake3: None },
        visibility: Visibility::Content,
        carries: Vec::new(),
        allowed_by: Vec::new(),
        setting: None,
    }
}

fn read(batch: &mut Batch<'_>, being: BeingId, response: silica::Seq) {
    let stream = Stream::Being(being);
    let (path, origin) =
        (format!("/data/{response}.txt"), CallOrigin::Model { provider_id: "call_0".into(), verbatim: None });
    let arguments = json!({"action": "read", "path": path}).into();
    let called = ToolCalled {
        tool: "disk".into(),
        arguments,
        origin,
        repairs: Vec::new(),
        written: None,
        defect: None,
    };
    let call = batch.add(Draft::new(stream, called).caused_by(response));
    let inputs = DecisionInputs {
        request: Permission {
            permission_type: PermissionType::Filesystem,
            resource: path.clone(),
            access: Some(Access::Read),
        },
        address: None,
        requester: Requester::Being,
        bar: None,
        rules: Vec::new(),
        remembered: Vec::new(),
        callback: Verdict::Allow,
        demand: None,
        answer: None,
    };
    let decided = batch.add(
        Draft::new(stream, PermissionDecided { call, decision: silica_core::gate::decide(&inputs), inputs })
            .caused_by(call),
    );
    if Hash::of(path.as_bytes()).0[0].is_multiple_of(5) {
        let upload =
            DataSent { file: Some(path), allowed_by: vec![decided], ..sent(Way::Network, being, call) };
        let upload = batch.add(Draft::new(stream, upload).caused_by(call));
        let ended = SendEnded { connected: true, status: Some(200), content: None };
        batch.add(Draft::new(stream, ended).caused_by(upload));
    }
    let outcome = CallOutcome::Result(json!({"content": words(call.0, 1024)}).into());
    batch.add(Draft::new(stream, ToolFinished { outcome, images: Vec::new() }).caused_by(call));
}
