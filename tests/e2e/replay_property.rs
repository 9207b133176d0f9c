//! On the real entities and a log of random work, a snapshot plus its tail equals a full replay.

use std::fmt::Debug;

use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use silica::{
    Seq,
    commands::{Cancel, NewConversation, Ruling},
};
use silica_core::{
    being::Being, directory::Directory, gate::Policy, inbox::Inbox, model::Ledger, prompt::Library,
};
use silica_events::{Log, Stream};
use silica_snapshots::{Entity, Replica, Snapshots};
use silica_tests::*;

#[derive(Debug, Clone)]
enum Op {
    Ask(usize),
    /// Gets a question, and then is answered, cancelled or killed.
    Question(u8),
    Hire,
    Rule(bool),
    Afresh,
    Restart,
}

fn op() -> impl Strategy<Value = Op> {
    prop_oneof![
        4 => (0..4_usize).prop_map(Op::Ask),
        3 => (0..4_u8).prop_map(Op::Question),
        1 => Just(Op::Hire),
        1 => any::<bool>().prop_map(Op::Rule),
        1 => Just(Op::Afresh),
        1 => Just(Op::Restart),
    ]
}

fn script(seen: &Seen) -> Say {
    let act = |action: &str| ("probe", json!({"action": action}));
    match (seen.opening().chars().last(), seen.round()) {
        _ if seen.is_summary() => say("a summary"),
        (Some('1'), 0) => calls([act("read"), act("fail")]),
        (Some('2'), 0..=2) => calls([act("read")]),
        (Some('3'), _) => http(400, "no"),
        (Some('?'), 0) => calls([act("write"), act("read")]),
        _ => say("done"),
    }
}

async fn play(rig: &mut Rig, index: usize, op: Op) {
    match op {
        Op::Ask(kind) => drop(rig.engine().ask("curator", &format!("{} {kind}", "word ".repeat(60))).await),
        Op::Question(ending) => {
            let turn = rig.tell("curator", "May I?").await;
            rig.question().await;
            if ending == 0 {
                rig.engine().run(Cancel { turn }).await.unwrap();
            } else {
                if ending == 1 {
                    rig.restart().await;
                }
                rig.answer(if ending == 2 { Ruling::deny() } else { Ruling::allow() }).await;
            }
            rig.idle().await;
        }
        Op::Hire => drop(rig.being(&format!("b{index}")).await),
        Op::Rule(allow) => {
            rig.rule("network", format!("h{}.test", index % 3), if allow { "allow" } else { "deny" }).await
        }
        Op::Afresh => drop(rig.engine().run(NewConversation::new("curator")).await.unwrap()),
        Op::Restart => rig.restart().await,
    }
}

/// Takes the snapshot at every position of the stream in turn.
fn check<E: Entity + Debug>(log: &Log, snapshots: &Snapshots, stream: Stream) {
    let whole = Replica::<E>::rebuild(log, stream, log.head()).unwrap();
    for record in log.stream(stream, Seq::START) {
        let at = record.unwrap().seq();
        Replica::<E>::rebuild(log, stream, at).unwrap().snapshot(snapshots).unwrap();
        assert_eq!(snapshots.audit::<E>(log, stream).unwrap(), silica_snapshots::Audit::Matches(at));
        assert_eq!(
            Replica::<E>::load(log, snapshots, stream).unwrap().state(),
            whole.state(),
            "{stream} at {at}"
        );
    }
}

#[test]
fn a_snapshot_plus_its_tail_equals_a_full_replay() {
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(7), ..Config::default() });
    for _ in 0..4 {
        let ops = prop::collection::vec(op(), 8..14).new_tree(&mut runner).unwrap().current();
        println!("{ops:?}");
        Setup::new(script).tool(&Probe::default()).setting("limits.history_tokens", 400).run(async |rig| {
            for action in ["probe.read", "probe.fail"] {
                rig.grant("curator", "function", action).await;
            }
            for (index, op) in ops.into_iter().enumerate() {
                play(rig, index, op).await;
            }
            let (log, snapshots) = (&rig.core().log, &Snapshots::new(rig.files.clone()));
            check::<Being>(log, snapshots, Stream::Being(rig.core().find_being("curator").unwrap().id));
            check::<Directory>(log, snapshots, Stream::Directory);
            check::<Policy>(log, snapshots, Stream::Policy);
            check::<Ledger>(log, snapshots, Stream::Ledger);
            check::<Library>(log, snapshots, Stream::Library);
            check::<Inbox>(log, snapshots, Stream::Inbox);
        });
    }
}
