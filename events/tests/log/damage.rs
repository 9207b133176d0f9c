//! Damage is reported with its position, and nothing more is lost. A torn tail is not damage.

use std::{fs, path::Path};

use silica_events::{log::Options, *};
use tempfile::TempDir;

use crate::fixture::*;

const DB: &str = "store/db";

fn try_open(dir: &Path) -> Result<Log, LogError> {
    Log::open(dir, Options::default())
}

fn length(dir: &TempDir) -> u64 {
    dir.path().join(DB).metadata().unwrap().len()
}

/// Creates a log with one commit per event. Also returns the length of sled's file after each commit.
fn written(events: u64, bytes: usize) -> (TempDir, Log, Vec<u64>) {
    let (dir, log) = fresh();
    let mut ends = vec![length(&dir)];
    for seed in 1..events {
        log.append_one(soul(being(seed % 3), noise(seed, bytes))).unwrap();
        log.sync_blocking().unwrap();
        ends.push(length(&dir));
    }
    (dir, log, ends)
}

#[test]
fn any_flipped_byte_stops_the_open_at_its_event_and_nothing_is_overwritten() {
    let (dir, log, ends) = written(24, 100);
    let records = all(&log);
    log.close().unwrap();
    let db = dir.path().join(DB);
    let intact = fs::read(&db).unwrap();
    for byte in (0..60).chain((60..length(&dir)).step_by(13)) {
        flip(&db, byte);
        let commit = ends.partition_point(|end| *end <= byte) as u64 + 1;
        let at = damaged_at(try_open(dir.path()));
        // After an insert, the same commit may rewrite a page; by then its own event was read.
        assert!(at == commit || at == commit + 1, "byte {byte} is of event {commit}, not {at}");
        flip(&db, byte);
    }
    assert!(fs::read(&db).unwrap() == intact);
    assert_eq!(all(&open(dir.path())), records);
}

#[test]
fn damage_in_any_segment_is_never_a_shorter_history() {
    const SEGMENT: usize = 2 << 20;
    let (dir, log, _) = written(200, 15_000);
    let records = all(&log);
    log.close().unwrap();
    assert!(length(&dir) > 3 * SEGMENT as u64);
    let corruptions: [fn(&mut [u8]); 3] =
        [|segment| segment[5] ^= 1, |segment| segment[5000] ^= 1, |segment| segment[..4096].fill(0)];
    let intact = fs::read(dir.path().join(DB)).unwrap();
    let mut by_age: Vec<usize> = (0..intact.len()).step_by(SEGMENT).collect();
    by_age.sort_by_key(|start| !u64::from_le_bytes(intact[start + 4..][..8].try_into().unwrap()));
    let headers = by_age.iter().flat_map(|&start| [start..start + 20, start..start + 4096]);
    let last_but_one = by_age[by_age.len() - 2];
    for zeroed in headers.chain(std::iter::once(last_but_one..last_but_one + SEGMENT)) {
        let (damaged, mut bytes) = (copy(dir.path()), intact.clone());
        bytes[zeroed.clone()].fill(0);
        fs::write(damaged.path().join(DB), &bytes).unwrap();
        assert!((1..=200).contains(&damaged_at(try_open(damaged.path()))));
        assert!(fs::read(damaged.path().join(DB)).unwrap() == bytes, "zeros at {zeroed:?} led to more loss");
    }
    // Before sled has taken a snapshot it reads all of its file when it opens; after, only the end.
    for reopened in [false, true] {
        if reopened {
            open(dir.path()).close().unwrap();
        }
        let intact = fs::read(dir.path().join(DB)).unwrap();
        let in_use = (0..intact.len()).step_by(SEGMENT).filter(|start| intact[*start..][..20] != [0; 20]);
        for (start, corrupt) in in_use.flat_map(|start| corruptions.map(|corrupt| (start, corrupt))) {
            let (damaged, mut bytes) = (copy(dir.path()), intact.clone());
            corrupt(&mut bytes[start..]);
            fs::write(damaged.path().join(DB), &bytes).unwrap();
            let verified = try_open(damaged.path()).and_then(|log| {
                assert_eq!(log.head(), Seq(200));
                for (read, record) in log.scan(Seq::START).zip(&records) {
                    assert!(read? == *record);
                }
                verify(&log)
            });
            // A segment of superseded pages with a zeroed header looks like one that sled has freed.
            let harmless = verified.is_ok() && bytes[start..][..20] == [0; 20];
            assert!(harmless || (1..=201).contains(&damaged_at(verified)));
        }
    }
}

#[test]
fn a_torn_tail_is_dropped_but_the_same_loss_after_a_sync_is_damage() {
    let (dir, log, ends) = written(5, 100);
    let witness_before = fs::read(dir.path().join("witness")).unwrap();
    log.append(|batch| {
        Ok::<_, LogError>([0, 1, 2].map(|seed| batch.add(soul(being(1), noise(seed, 15_000)))))
    })
    .unwrap();
    log.close().unwrap();
    // The commit has three packs, so some of these cuts leave one or two of them whole.
    for cut in (ends[4]..length(&dir)).step_by(5000) {
        let torn = copy(dir.path());
        fs::File::options().write(true).open(torn.path().join(DB)).unwrap().set_len(cut).unwrap();
        assert!((6..=8).contains(&damaged_at(try_open(torn.path()))));

        fs::write(torn.path().join("witness"), &witness_before).unwrap();
        let log = open(torn.path());
        assert_eq!(log.append_one(call(being(1))), Ok(Seq(6)));
        assert_eq!(verify(&reopen(&torn, log)).unwrap().head, Seq(6));
    }
}

#[test]
fn an_outdated_witness_is_not_reported_as_damage() {
    let (dir, log, _) = written(3, 100);
    let witness = fs::read(dir.path().join("witness")).unwrap();
    let (text, first_segment) = (noise(0, 15_000), || fs::read(dir.path().join(DB)).unwrap()[..20].to_vec());
    let before_reuse = first_segment();
    while first_segment() == before_reuse {
        assert!(log.head() < Seq(2000));
        (0..50).for_each(|_| _ = log.append_one(soul(being(1), &text)).unwrap());
        log.sync_blocking().unwrap();
    }
    log.close().unwrap();
    fs::write(dir.path().join("witness"), witness).unwrap();
    assert_eq!(verify(&open(dir.path())).unwrap().head, log.head());
}

#[test]
fn a_store_that_is_gone_emptied_or_swapped_is_not_a_new_log() {
    let (dir, log, _) = written(3, 100);
    let (other_dir, other, _) = written(9, 100);
    log.close().and(other.close()).unwrap();
    let corruptions: [&dyn Fn(&Path); 4] = [
        &|dir| fs::remove_dir_all(dir.join("store")).unwrap(),
        &|dir| fs::write(dir.join(DB), "").unwrap(),
        &|dir| fs::write(dir.join(DB), [0; 5000]).unwrap(),
        &|dir| assert!(fs::copy(other_dir.path().join(DB), dir.join(DB)).is_ok()),
    ];
    // The position reported for the other store depends on where its records happen to end.
    for (corrupt, expected) in corruptions.into_iter().zip([1..=1, 1..=1, 1..=1, 3..=4]) {
        let damaged = copy(dir.path());
        corrupt(damaged.path());
        assert!(expected.contains(&damaged_at(try_open(damaged.path()))));
    }
}

#[test]
fn verify_reads_the_file_even_when_everything_is_in_memory() {
    let (dir, log, ends) = written(6, 100);
    flip(&dir.path().join(DB), ends[2] + 50);
    assert_eq!(damaged_at(verify(&log)), 4);
}

#[test]
fn without_its_witness_a_damaged_log_opens_with_what_precedes_the_damage() {
    let (dir, log, ends) = written(6, 100);
    log.close().unwrap();
    flip(&dir.path().join(DB), ends[2] + 50);
    fs::remove_file(dir.path().join("witness")).unwrap();
    assert_eq!(verify(&open(dir.path())).unwrap().head, Seq(3));
}

#[test]
fn files_that_hold_no_events_may_be_damaged_or_half_written() {
    let (dir, log, _) = written(20, 100);
    reopen(&dir, log).close().unwrap();
    let is_snapshot = |path: &&std::path::PathBuf| path.file_stem().is_some_and(|stem| stem == "snap");
    flip(files(dir.path()).iter().find(is_snapshot).unwrap(), 3);
    fs::write(dir.path().join("store/snap.00000000FFFFFFFF.generating"), "half").unwrap();
    flip(&dir.path().join("witness"), 3);
    assert_eq!(verify(&open(dir.path())).unwrap().head, Seq(20));
}

#[test]
fn a_crash_while_creating_the_log_leaves_a_folder_that_opens() {
    let dir = TempDir::new().unwrap();
    fs::create_dir(dir.path().join("store")).unwrap();
    for (name, text) in [("format", "silica log 1\n"), ("witness", ""), ("store/conf", "segment_size: 20")] {
        fs::write(dir.path().join(name), text).unwrap();
    }
    assert_eq!(verify(&open(dir.path())).unwrap().head, Seq(1));
}

#[test]
fn another_format_is_refused_by_name_and_left_alone() {
    let (dir, log, _) = written(3, 100);
    log.close().unwrap();
    let before = fs::read(dir.path().join(DB)).unwrap();
    fs::write(dir.path().join("format"), "silica log 3\n").unwrap();
    let refusal = LogError::Format { found: "silica log 3".into(), supported: "silica log 2" };
    assert_eq!(try_open(dir.path()).unwrap_err(), refusal);
    fs::remove_file(dir.path().join("format")).unwrap();
    assert!(matches!(try_open(dir.path()), Err(LogError::Format { .. })));
    assert!(fs::read(dir.path().join(DB)).unwrap() == before);
}
