//! One durable agent loop on Silica and on other engines: tool rounds a second, peak memory and disk.
//!
//! Each agent takes one turn in which it reads a file of 1 KiB a round, against a model that answers at once.
//! The other engines send one tool schema and check no permission, which favours them.

mod bare;
mod model;
mod systems;

use std::{process::ExitCode, sync::Arc, time::Instant};

use tokio::task::JoinSet;

use self::{
    model::Reader,
    systems::{NAMES, System},
};
use crate::served::disk_bytes;

/// Each has fresh agents. Compilers that work at run time need the first few.
const PASSES: usize = 9;
const WARM_UPS: usize = 4;

pub async fn run(arguments: &[String]) -> ExitCode {
    let number = |at: usize| arguments.get(at)?.parse::<usize>().ok().filter(|&number| number > 0);
    let mut names: Vec<&str> = arguments.iter().skip(2).map(String::as_str).collect();
    let are_known = names.iter().all(|name| NAMES.contains(name));
    let (Some(agents), Some(rounds), true) = (number(0), number(1), are_known) else {
        eprintln!("usage: bench compare AGENTS ROUNDS [{}]...", NAMES.join("|"));
        return ExitCode::from(2);
    };
    if names.is_empty() {
        names = NAMES.into();
    }
    systems::install(&names);
    println!("{agents} agents, {rounds} rounds each; the median of {} passes", PASSES - WARM_UPS);
    println!("system      rounds/s  slowest  fastest  peak MiB  disk bytes/round");
    for name in names {
        measure(name, agents, rounds).await;
    }
    ExitCode::SUCCESS
}

async fn measure(name: &str, agents: usize, rounds: usize) {
    let (store, model) = (tempfile::tempdir().expect("a temporary folder"), Reader::start(rounds).await);
    let system = Arc::new(System::start(name, store.path(), &model, agents * PASSES).await);
    let (asked_before, disk_before, mut rates) = (model.requests(), disk_bytes(store.path()), Vec::new());
    for pass in 0..PASSES {
        let (began, mut turns) = (Instant::now(), JoinSet::new());
        for agent in pass * agents..(pass + 1) * agents {
            let system = Arc::clone(&system);
            turns.spawn(async move { assert_eq!(system.turn(agent).await, model::DONE) });
        }
        turns.join_all().await;
        rates.push((agents * rounds) as f64 / began.elapsed().as_secs_f64());
    }
    assert!(model.requests() - asked_before >= PASSES * agents * (rounds + 1), "{name} skipped rounds");

    let rates = &mut rates[WARM_UPS..];
    rates.sort_by(f64::total_cmp);
    let (median, slowest, fastest) = (rates[rates.len() / 2], rates[0], rates[rates.len() - 1]);
    let disk = disk_bytes(store.path()).saturating_sub(disk_before) / (PASSES * agents * rounds) as u64;
    // Restate reserves its files ahead, so their size says nothing about a round.
    let disk = if name == "restate" { "-".to_owned() } else { disk.to_string() };
    println!("{name:<10} {median:>9.0} {slowest:>8.0} {fastest:>8.0} {:>9.0} {disk:>17}", system.peak_mib());
}
