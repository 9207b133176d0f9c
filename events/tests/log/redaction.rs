//! A redaction replaces bodies and keeps the chain, whenever it is interrupted.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use silica_events::{log::Fault, *};
use tempfile::TempDir;

use crate::fixture::*;

/// Events 2 to 5 hold `alpha`: a small and a large body, each twice. Event 6 doesn't.
fn filled() -> (TempDir, Log) {
    let (dir, log) = fresh();
    let large = format!("alpha beta {}", noise(0, 50_000));
    for text in ["alpha beta", "alpha beta", &large, &large, "gamma"] {
        log.append_one(soul(being(1), text)).unwrap();
    }
    (dir, log)
}

fn forget(log: &Log, text: &str) -> Result<Seq, LogError> {
    let finder = Finder::to_forget(&[text.to_owned()]).unwrap();
    let mut edit = |record: &Record, _: &[u8]| {
        Ok(record.event.as_ref().unwrap().map_texts(|field| finder.replace(field)).unwrap())
    };
    log.redact(ForgottenSubject::Text, "test", &mut edit)
}

fn holding(log: &Log, text: &str) -> Vec<u64> {
    let holds = |seq: &u64| format!("{:?}", log.record(Seq(*seq)).unwrap()).contains(text);
    (1..=log.head().0).filter(holds).collect()
}

#[test]
fn bodies_are_replaced_in_memory_and_on_disk_and_envelopes_stay() {
    let (dir, log) = filled();
    let log = reopen(&dir, log);
    let (before, old_files) = (all(&log), files(&dir.path().join("bodies")));
    assert_eq!(holding(&log, "alpha"), [2, 3, 4, 5]);
    assert_eq!((forget(&log, "alpha"), log.last_redaction()), (Ok(Seq(7)), Seq(7)));
    assert_eq!((holding(&log, "alpha"), holding(&log, "beta")), (vec![], vec![2, 3, 4, 5]));
    let new_files = files(&dir.path().join("bodies"));
    assert!(new_files.len() == 1 && new_files != old_files);

    forget(&log, "beta").unwrap();
    log.compact(&mut |_| {}).unwrap();
    let log = reopen(&dir, log);
    assert_eq!((holding(&log, "beta"), verify(&log).unwrap().redacted), (vec![], 4));
    assert!(all(&log).iter().zip(&before).all(|(now, then)| now.envelope == then.envelope));
    assert_eq!(log.record(Seq(6)).unwrap(), before[5]);
}

#[test]
fn no_hash_confirms_a_guess() {
    let (_dir, log) = filled();
    forget(&log, "alpha").unwrap();
    let records = all(&log);
    let guess = |text: &str| Hash::of(&Event::from(SoulWritten { text: text.into() }).encode().unwrap());
    assert_ne!(records[1].envelope.body_hash, guess("alpha beta"));
    assert_ne!(records[1].envelope.body_hash, records[2].envelope.body_hash);
    assert_ne!(records[6].get::<Forgotten>().unwrap().bodies[0].1, guess("{{forgotten}} beta"));
}

#[test]
fn a_replaced_body_that_no_event_lists_is_damage() {
    let (_dir, log) = filled();
    forget(&log, "alpha").unwrap();
    let copy = TempDir::new().unwrap();
    let mut import = log::Import::create(copy.path()).unwrap();
    let exported = log.export(Some(Seq(6)), |chunk, _| import.add(chunk)).unwrap();
    import.finish().unwrap();
    let fork = open(copy.path());
    assert_eq!(damaged_at(verify(&fork)), 2);
    let vouch =
        |batch: &mut Batch<'_>| batch.add_forgotten(ForgottenSubject::Inherited, "", &exported.redacted);
    fork.append(|batch| Ok::<_, LogError>(vouch(batch))).unwrap();
    assert_eq!((verify(&fork).unwrap().redacted, holding(&fork, "alpha")), (4, vec![]));
}

#[test]
fn a_failure_at_any_step_of_the_swap_leaves_a_log_that_verifies_and_can_be_redacted_again() {
    for step in 0..5 {
        let (dir, log) = filled();
        log.inject_fault(Some(Fault::Swap(step)));
        assert!(forget(&log, "alpha").is_err());
        let _ = log.close();
        let log = open(dir.path());
        assert_eq!(verify(&log).unwrap().redacted, if step == 0 { 0 } else { 4 });
        forget(&log, "alpha").unwrap();
        assert_eq!((holding(&log, "alpha"), files(&dir.path().join("bodies")).len()), (vec![], 1));
        verify(&log).unwrap();
    }
}

#[test]
fn appends_go_on_meanwhile_and_all_before_the_record_are_redacted() {
    let (dir, log) = filled();
    let done = AtomicBool::new(false);
    let (record, appended) = std::thread::scope(|scope| {
        let appender = scope.spawn(|| {
            let append = |number: u64| {
                let seq = log.append_one(soul(being(2), format!("alpha {}", noise(number, 17_000)))).unwrap();
                log.sync_blocking().unwrap();
                seq.0
            };
            (0..).take_while(|_| !done.load(SeqCst)).map(append).collect::<Vec<_>>()
        });
        let record = forget(&log, "alpha").unwrap();
        done.store(true, SeqCst);
        (record, appender.join().unwrap())
    });
    let log = reopen(&dir, log);
    assert_eq!(seqs(log.stream(being(2), Seq::START)), appended);
    assert!(holding(&log, "alpha").iter().all(|&seq| seq > record.0));
    verify(&log).unwrap();
}
