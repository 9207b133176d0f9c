//! Long, random and concurrent histories read back as they were written.

use proptest::{prelude::*, test_runner::RngSeed};
use silica_events::*;

use crate::fixture::*;

#[derive(Debug, Clone)]
enum Step {
    Write(Vec<(u64, usize)>),
    Call(u64),
    CloseOldest,
    Sync,
    Reopen,
}

fn step() -> impl Strategy<Value = Step> {
    let bytes = prop_oneof![6 => 0..300usize, 2 => 16_370..16_390usize, 1 => 0..200_000usize];
    prop_oneof![
        6 => prop::collection::vec((0..4u64, bytes), 0..6).prop_map(Step::Write),
        3 => (0..4u64).prop_map(Step::Call),
        2 => Just(Step::CloseOldest),
        3 => Just(Step::Sync),
        1 => Just(Step::Reopen),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_log_agrees_with_a_plain_list(steps in prop::collection::vec(step(), 0..50)) {
        let (dir, mut log) = fresh();
        let (mut written, mut open) = (Vec::<(Seq, Draft)>::new(), Vec::<(Seq, Stream)>::new());
        for step in steps {
            let drafts = match step {
                Step::Write(bodies) => bodies.iter().map(|&(to, bytes)| soul(being(to), noise(to, bytes))).collect(),
                Step::Call(to) => {
                    open.push((log.head().next(), being(to)));
                    vec![call(being(to))]
                }
                Step::CloseOldest => open.drain(..open.len().min(1)).map(|(id, to)| result(to, id)).collect(),
                Step::Sync => log.sync_blocking().map(|()| Vec::new())?,
                Step::Reopen => {
                    log = reopen(&dir, log);
                    Vec::new()
                }
            };
            log.append(|batch| {
                written.extend(drafts.into_iter().map(|draft| (batch.add(draft.clone()), draft)));
                Ok::<_, LogError>(())
            })?;
        }
        for stream in (0..4).map(being) {
            let read = log.stream(stream, Seq::START).map(|record| record.unwrap()).map(|record| (record.seq(), record.event.clone()));
            let expected = written.iter().filter(|(_, draft)| draft.stream == stream);
            prop_assert!(read.eq(expected.map(|(seq, draft)| (*seq, Some(draft.event.clone())))));
        }
        prop_assert_eq!(log.open_work().iter().map(|work| (work.id, work.stream)).collect::<Vec<_>>(), open);
        prop_assert_eq!(verify(&log)?.checked, written.len() as u64 + 1);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_hundred_beings_append_sync_and_read_at_once() {
    let (_dir, log) = fresh();
    let mut beings = tokio::task::JoinSet::new();
    for stream in (0..100).map(being) {
        let log = log.clone();
        beings.spawn(async move {
            for _ in 0..10 {
                let id = log.append_one(call(stream)).unwrap();
                let last = log.append_one(result(stream, id)).unwrap();
                log.sync().await.unwrap();
                assert!(log.progress().borrow().durable >= last);
                assert_eq!(seqs(log.stream(stream, Seq(id.0 - 1))), [id.0, last.0]);
            }
        });
    }
    verify(&log).unwrap();
    beings.join_all().await;
    assert_eq!((verify(&log).unwrap().checked, log.open_work()), (2001, vec![]));
}

#[test]
fn a_stream_larger_than_every_cache_reads_back_from_a_log_that_was_never_closed() {
    let (dir, log) = fresh();
    let text = |seq: u64| format!("{seq:>10}").repeat(1500);
    for seq in 2..=1500 {
        log.append_one(soul(being(1), text(seq))).unwrap();
    }
    verify(&log).unwrap();
    assert!(dir.path().join("checkpoint").exists());
    log.append_one(soul(being(1), text(1501))).unwrap();
    log.sync_blocking().unwrap();
    let killed = copy(dir.path());
    for log in [log, open(killed.path())] {
        let read =
            log.stream(being(1), Seq::START).map(|record| record.unwrap().get::<SoulWritten>().cloned());
        assert!(read.eq((2..=1501).map(|seq| Some(SoulWritten { text: text(seq) }))));
    }
}

#[test]
fn older_events_move_to_the_archive_after_much_writing() {
    let (dir, log) = fresh();
    let text = noise(0, 16_000);
    while files(&dir.path().join("archive")).is_empty() {
        assert!(log.head() < Seq(10_000));
        (0..100).for_each(|_| _ = log.append_one(soul(being(1), &text)).unwrap());
        log.sync_blocking().unwrap();
    }
    let head = log.append_one(call(being(1))).unwrap();
    assert_eq!(log.record(Seq(2)).unwrap().get(), Some(&SoulWritten { text }));
    assert_eq!(verify(&reopen(&dir, log)).unwrap().head, head);
}
