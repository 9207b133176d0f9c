//! Many seeds of a simulation, a few at a time, since each spends much of its time waiting.

use std::{
    ops::Range,
    process::ExitCode,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    thread,
    time::Instant,
};

use parking_lot::Mutex;
use silica_tests::simulation::Tally;

const AT_ONCE: usize = 6;

pub fn run(seeds: Range<u64>, simulate: fn(u64) -> Tally) -> ExitCode {
    let (next, began) = (AtomicU64::new(seeds.start), Instant::now());
    let (tally, failed) = (Mutex::new(Tally::default()), Mutex::new(Vec::new()));
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, SeqCst)).filter(|seed| seeds.contains(seed)) {
            // A panic's message names its thread.
            let run = thread::Builder::new().name(format!("seed {seed}")).spawn(move || simulate(seed));
            match run.expect("a thread starts").join() {
                Ok(counted) => *tally.lock() += counted,
                Err(_) => failed.lock().push(seed),
            }
        }
    };
    thread::scope(|scope| (0..AT_ONCE).for_each(|_| drop(scope.spawn(work))));
    let failed = failed.into_inner();
    println!("{}seeds {seeds:?} in {:.0?}; failed: {failed:?}", tally.lock(), began.elapsed());
    ExitCode::from(u8::from(!failed.is_empty()))
}
