//! The log's speed, memory and use of the disk.
//!
//! `cargo bench -p silica-events [-- rounds | large | small]` runs all or some of it, in the system's
//! temporary folder. Each step runs in a process of its own, so that its peak memory is its own.

mod meter;

use std::{
    env,
    error::Error,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use silica_events::{log::Options, *};

use crate::meter::{disk_bytes, measure};

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const EVENTS: u64 = 1_000_000;
const STREAMS: u64 = 1000;
const EVENTS_PER_ROUND: u64 = 7;

fn main() -> Outcome {
    let arguments: Vec<String> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [flag, name, number, dir] = &arguments[..]
        && flag == "--step"
    {
        return step(name, number.parse()?, Path::new(dir));
    }
    let reads = [("open", 0), ("open", 0), ("replay", 0), ("verify", 0)];
    let plans = [
        ("rounds", "Tool rounds of 1 being", vec![("rounds", 1)]),
        ("rounds", "Tool rounds of 100 beings", vec![("rounds", 100)]),
        ("large", "A million events, 1,000 to a commit", [&[("fill", 1000)][..], &reads].concat()),
        ("small", "A million events, 7 to a commit", [&[("fill", EVENTS_PER_ROUND)][..], &reads].concat()),
    ];
    for (name, title, steps) in plans {
        if arguments.is_empty() || arguments.iter().any(|argument| argument == name) {
            println!("{title}");
            run(&steps)?;
        }
    }
    Ok(())
}

fn run(steps: &[(&str, u64)]) -> Outcome {
    let dir = tempfile::tempdir()?;
    for (name, number) in steps {
        let mut command = Command::new(env::current_exe()?);
        if !command.args(["--step", name, &number.to_string()]).arg(dir.path()).status()?.success() {
            return Err(format!("the step `{name}` failed").into());
        }
    }
    Ok(())
}

fn step(name: &str, number: u64, dir: &Path) -> Outcome {
    let (log, cost) = measure(|| Log::open(dir, Options::default()));
    let log = log?;
    match name {
        "open" => println!("  open {} events: {cost}", log.head()),
        "rounds" => rounds(&log, number, dir)?,
        "fill" => fill(&log, number, dir)?,
        "replay" => {
            let (events, cost) = measure(|| log.stream(being(7), Seq::START).collect::<Result<Vec<_>, _>>());
            println!("  replay one stream of {STREAMS}, {} events: {cost}", events?.len());
        }
        "verify" => {
            let (verified, cost) = measure(|| log.verify(&mut |_, _| {}));
            println!("  verify, {:.0} events/s: {cost}", verified?.checked as f64 / cost.seconds);
        }
        _ => return Err(format!("there is no step `{name}`").into()),
    }
    Ok(log.close()?)
}

/// Writes events of 400 bytes, a round's worth to each stream in turn, and ends without closing.
fn fill(log: &Log, per_commit: u64, dir: &Path) -> Outcome {
    let mut longest = Duration::ZERO;
    let (filled, cost) = measure(|| {
        (0..EVENTS).step_by(per_commit as usize).try_for_each(|first| {
            let drafts = (first..EVENTS.min(first + per_commit))
                .map(|number| filler(being(number / EVENTS_PER_ROUND % STREAMS), number, 400));
            append(log, drafts.collect())?;
            let start = Instant::now();
            log.sync_blocking().inspect(|()| longest = longest.max(start.elapsed()))
        })
    });
    filled?;
    println!("  write, {} bytes of disk an event: {cost}", disk_bytes(dir) / EVENTS);
    println!("  longest sync {:.3} s; stop without closing", longest.as_secs_f64());
    std::process::exit(0)
}

/// Beings that each append a round's events in three batches, and sync once.
fn rounds(log: &Log, beings: u64, dir: &Path) -> Outcome {
    let total = if beings == 1 { 5000 } else { 50_000 };
    let runtime = tokio::runtime::Runtime::new()?;
    let (done, cost) = measure(|| {
        let tasks: Vec<_> =
            (0..beings).map(|number| runtime.spawn(work(log.clone(), number, total / beings))).collect();
        tasks.into_iter().try_for_each(|task| -> Outcome { Ok(runtime.block_on(task)??) })
    });
    done?;
    let (rate, bytes) = (total as f64 / cost.seconds, disk_bytes(dir) / total);
    println!("  {total} rounds, {rate:.0} a second, {bytes} bytes of disk each: {cost}");
    Ok(())
}

async fn work(log: Log, number: u64, rounds: u64) -> Result<(), LogError> {
    let (stream, mut position) = (being(number), Seq::START);
    for round in 0..rounds {
        let seed = (number * rounds + round) * EVENTS_PER_ROUND;
        let small = |step| filler(stream, seed + step, 120);
        let call = append(&log, vec![small(0), small(1), tool_called(stream, round)])?;
        append(&log, vec![small(2)])?;
        append(&log, vec![tool_finished(stream, seed + 3).caused_by(call), small(4), small(5)])?;
        for record in log.stream(stream, position) {
            position = record?.seq();
        }
        log.sync().await?;
    }
    Ok(())
}

/// Returns the last position.
fn append(log: &Log, drafts: Vec<Draft>) -> Result<Seq, LogError> {
    log.append(|batch| Ok(drafts.into_iter().fold(Seq::START, |_, draft| batch.add(draft))))
}

fn being(number: u64) -> Stream {
    Stream::Being(BeingId(Seq(number)))
}

fn filler(stream: Stream, seed: u64, bytes: usize) -> Draft {
    Draft::new(stream, SoulWritten { text: words(seed, bytes) })
}

fn tool_called(stream: Stream, round: u64) -> Draft {
    let called = ToolCalled {
        tool: "disk".into(),
        arguments: serde_json::json!({ "action": "read_file", "path": format!("files/{round}.txt") }).into(),
        origin: Origin::Model { provider_id: format!("call_{round}"), verbatim: None },
        repairs: Vec::new(),
        written: None,
        defect: None,
    };
    Draft::new(stream, called)
}

fn tool_finished(stream: Stream, seed: u64) -> Draft {
    let outcome = CallOutcome::Result(serde_json::json!({ "content": words(seed, 1024) }).into());
    Draft::new(stream, ToolFinished { outcome, images: Vec::new() })
}

/// Random words of five hex digits, which compress to about half, as short prose does.
fn words(seed: u64, bytes: usize) -> String {
    let mut random = vec![0; bytes];
    blake3::Hasher::new().update(&seed.to_be_bytes()).finalize_xof().fill(&mut random);
    let letter = |(at, byte): (usize, u8)| {
        if at % 6 == 5 { b' ' } else { b"0123456789abcdef"[usize::from(byte % 16)] }
    };
    random.into_iter().enumerate().map(letter).map(char::from).collect()
}
