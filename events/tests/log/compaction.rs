//! A compaction removes erased bodies and nothing else, whenever it is interrupted.

use std::{
    path::Path,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use silica_events::{log::Fault, *};
use tempfile::TempDir;

use crate::fixture::*;

const PROJECT: Owner = Owner::Project(ProjectId(Seq(2)));

/// 40 pairs of a kept body and an erased one, of which a quarter are large, and a call that stays open.
fn half_erased() -> (TempDir, Log) {
    let (dir, log) = fresh();
    for number in 0..40 {
        let bytes = if number % 4 == 0 { 30_000 } else { 3000 };
        log.append_one(soul(being(1), noise(number, bytes))).unwrap();
        log.append_one(soul(being(1), noise(100 + number, bytes)).owned_by(PROJECT)).unwrap();
    }
    log.append_one(call(being(1))).unwrap();
    log.append_one(Draft::new(Stream::Engine, OwnerErased { owner: PROJECT })).unwrap();
    log.sync_blocking().unwrap();
    (dir, log)
}

fn names(dir: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(dir).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn it_removes_erased_bodies_and_keeps_events_hashes_and_open_work() {
    let (dir, log) = half_erased();
    let (records, verified, work) = (all(&log), verify(&log).unwrap(), log.open_work());
    let done = log.compact(&mut |_| {}).unwrap();
    assert_eq!((done.events, done.removed), (83, 40));
    assert_eq!(names(&dir.path().join("bodies")), ["being-1"]);
    assert_eq!(log.compact(&mut |_| {}).unwrap().removed, 0);
    let log = reopen(&dir, log);
    assert_eq!((all(&log), verify(&log).unwrap(), log.open_work()), (records, verified, work));
    assert_eq!(names(dir.path()), ["archive", "bodies", "checkpoint", "format", "lock", "store", "witness"]);
}

#[test]
fn appends_go_on_meanwhile_and_none_is_lost() {
    let (dir, log) = half_erased();
    let done = AtomicBool::new(false);
    let appended = std::thread::scope(|scope| {
        let appender = scope.spawn(|| {
            let numbers = (0..).take_while(|_| !done.load(SeqCst));
            let append = |number: u32| {
                let seq = log.append_one(soul(being(2), number.to_string())).unwrap();
                log.sync_blocking().unwrap();
                seq.0
            };
            numbers.map(append).collect::<Vec<_>>()
        });
        for _ in 0..3 {
            // This guarantees at least one append after the copying has begun.
            let mut first = true;
            let mut progress = |_| {
                if std::mem::take(&mut first) {
                    log.append_one(soul(being(3), "in between")).unwrap();
                    log.sync_blocking().unwrap();
                }
            };
            log.compact(&mut progress).unwrap();
        }
        done.store(true, SeqCst);
        appender.join().unwrap()
    });
    let log = reopen(&dir, log);
    assert_eq!(seqs(log.stream(being(2), Seq::START)), appended);
    assert_eq!(log.stream(being(3), Seq::START).count(), 3);
    verify(&log).unwrap();
}

#[test]
fn a_crash_while_the_new_store_is_written_leaves_the_old() {
    let (dir, log) = half_erased();
    let (records, mut crashed) = (all(&log), Vec::new());
    log.compact(&mut |seq| crashed.extend((seq == Seq(40)).then(|| copy(dir.path())))).unwrap();
    assert_eq!(crashed.len(), 2, "once while writing, and once while reading back");
    for dir in crashed {
        assert!(dir.path().join("compacting").exists());
        let log = open(dir.path());
        assert_eq!(all(&log), records);
        assert!(!dir.path().join("compacting").exists());
        assert_eq!(log.compact(&mut |_| {}).unwrap().removed, 40);
    }
}

#[test]
fn a_crash_or_a_failure_at_any_step_of_the_swap_loses_nothing() {
    for step in 0..=4 {
        let (dir, log) = half_erased();
        let (records, verified) = (all(&log), verify(&log).unwrap());
        log.inject_fault(Some(Fault::Swap(step)));
        assert!(log.compact(&mut |_| {}).is_err());

        let crashed = copy(dir.path());
        let restarted = open(crashed.path());
        assert_eq!((all(&restarted), verify(&restarted).unwrap()), (records, verified), "step {step}");
        assert_eq!(restarted.compact(&mut |_| {}).unwrap().removed, if step == 0 { 40 } else { 0 });
        assert_eq!(names(&crashed.path().join("bodies")), ["being-1"]);

        // The log that hit the failure also continues once the fault is cleared.
        log.inject_fault(None);
        let last = log.append_one(soul(being(1), "afterwards")).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(log.sync_through_stall()).unwrap();
        assert_eq!(verify(&reopen(&dir, log)).unwrap().head, last, "step {step}");
    }
}

#[test]
fn a_damaged_log_is_not_compacted() {
    let (dir, log) = half_erased();
    log.close().unwrap();
    // As if an owner's bodies had been removed without its being erased.
    let (copy, log) = (TempDir::new().unwrap(), open(dir.path()));
    let mut import = log::Import::create(copy.path()).unwrap();
    log.export(Some(Seq(10)), |chunk, _| import.add(chunk)).unwrap();
    import.finish().unwrap();
    let log = open(copy.path());
    assert_eq!(damaged_at(log.compact(&mut |_| {})), 3);
    assert!(!copy.path().join("compacting").exists());
}

#[test]
fn an_export_ends_only_where_a_batch_does() {
    let (_dir, log) = fresh();
    let batch = log.append(|batch| {
        Ok::<_, LogError>([0, 1, 2].map(|seed| batch.add(soul(being(1), noise(seed, 15_000)))))
    });
    log.append_one(soul(being(1), "next")).unwrap();
    log.compact(&mut |_| {}).unwrap();
    let exported = log.export(Some(batch.unwrap()[0]), |_, _| Ok::<_, LogError>(())).unwrap();
    assert_eq!((exported.head, exported.head_hash), (Seq(4), log.envelope(Seq(4)).unwrap().hash()));
}
