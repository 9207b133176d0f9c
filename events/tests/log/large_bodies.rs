//! Large bodies are stored in files, once per owner, and nothing goes to sled's unsynced `blobs/`.

use std::fs;

use silica_events::{log::MAX_BODY_BYTES, *};

use crate::fixture::*;

#[test]
fn the_same_body_is_stored_once_for_each_owner() {
    let (dir, log) = fresh();
    for number in [1, 1, 2] {
        log.append_one(soul(being(number), noise(0, 100_000))).unwrap();
        log.sync_blocking().unwrap();
    }
    let records = all(&log);
    let name = Hash::of(&records[1].event.as_ref().unwrap().encode().unwrap());
    let path = |owner: &str| dir.path().join(format!("bodies/{owner}/{name}"));
    assert_eq!(files(&dir.path().join("bodies")), [path("being-1"), path("being-2")]);
    assert_eq!(all(&reopen(&dir, log)), records);
}

#[test]
fn a_damaged_or_missing_body_fails_at_its_event_until_it_is_written_again() {
    let (dir, log) = fresh();
    let large = || soul(being(1), noise(0, 100_000));
    for draft in [soul(being(1), "before"), large(), soul(being(1), "after")] {
        log.append_one(draft).unwrap();
    }
    let log = reopen(&dir, log);
    let path = files(&dir.path().join("bodies")).remove(0);
    flip(&path, 50_000);
    let read: Vec<_> = log.stream(being(1), Seq::START).map(|record| record.is_ok()).collect();
    assert_eq!(read, [true, false]);
    assert_eq!(damaged_at(verify(&log)), 3);

    log.append_one(large()).unwrap();
    assert_eq!(verify(&log).unwrap().checked, 5);
    fs::remove_file(path).unwrap();
    assert_eq!(damaged_at(log.record(Seq(3))), 3);
    assert_eq!(log.envelope(Seq(3)).unwrap().kind, SoulWritten::KIND);
}

#[test]
fn the_largest_body_is_kept_and_a_larger_one_refused() {
    const LENGTH_BYTES: usize = 5;
    let (dir, log) = fresh();
    let text = "a".repeat(MAX_BODY_BYTES - LENGTH_BYTES);
    let refused = log.append_one(soul(being(1), format!("{text}a")));
    assert_eq!(refused, Err(LogError::TooLarge { bytes: MAX_BODY_BYTES + 1, limit: MAX_BODY_BYTES }));
    let seq = log.append_one(soul(being(1), &text)).unwrap();
    assert!(reopen(&dir, log).record(seq).unwrap().get() == Some(&SoulWritten { text }));
}

#[test]
fn full_packs_that_do_not_compress_never_reach_blobs() {
    let (dir, log) = fresh();
    log.append(|batch| {
        let id = batch.add(call(being(1)));
        batch.set_cause(id);
        for seed in 0..200u64 {
            let mut bytes = vec![0; 12_210];
            blake3::Hasher::new().update(&seed.to_be_bytes()).finalize_xof().fill(&mut bytes);
            batch.add(Draft::new(being(1), BytesStored { media_type: String::new(), bytes }));
        }
        Ok::<_, LogError>(())
    })
    .unwrap();
    assert_eq!(verify(&log).unwrap().checked, 202);
    assert_eq!(fs::read_dir(dir.path().join("store/blobs")).unwrap().count(), 0);
    assert!(!dir.path().join("bodies").exists());
}
