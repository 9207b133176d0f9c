//! Verifying and replaying the log. The submodules test the other audit commands.

mod backups;
mod compact;
mod copies;
mod handover;
mod inquiry;
mod moves;
mod reading;
mod records;
mod report;
pub mod sent;
mod tampering;
mod undo;
mod undo_boards;
mod undo_commands;
pub mod undo_files;
mod ways_out;

use std::path::{Path, PathBuf};

use silica::{
    Seq,
    commands::{Replay, ShowPrompt, Undo, Undone, Verify},
};
use silica_events::{Draft, Hash, ModelRequested, PermissionDecided, Stream, Verdict};
use silica_tests::*;

/// The arguments of a call of `disk` that writes a file.
fn write(path: impl AsRef<Path>, content: &str) -> Value {
    json!({"action": "write", "path": path.as_ref(), "content": content})
}

/// Has a being make these calls in one turn, waits for the turns that this sets off, and returns its id.
async fn turn_of(rig: &mut Rig, being: &str, all: impl IntoIterator<Item = (&'static str, Value)>) -> Seq {
    let (all, word) = (calls(all), format!("Go on from {}.", rig.core().log.head()));
    let text = word.clone();
    rig.model.script(move |seen| {
        if seen.opening().ends_with(&word) && seen.round() == 0 { all.clone() } else { say("done") }
    });
    let turn = rig.engine().ask(being, &text).await.unwrap().turn;
    let is_later =
        move |work: &silica_events::Work| work.id > turn && work.kind == silica_events::WorkKind::Turn;
    rig.until(|core| (!core.log.open_work().iter().any(is_later)).then_some(())).await;
    turn
}

async fn undo(rig: &Rig, turn: Seq) -> Undone {
    rig.engine().run(Undo::new(turn)).await.unwrap()
}

/// Lists the outcome of each item of an undo, such as `file reversed`.
fn fates(undone: &Undone) -> Vec<String> {
    undone.items.iter().map(|item| format!("{} {:?}", item.kind, item.fate).to_lowercase()).collect()
}

pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

pub(crate) fn holds(bytes: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(text)
}

fn busy_turn() -> Setup {
    Setup::new(steps([call("probe", json!({"action": "read"}))])).tool(&Probe::default())
}

/// Like `busy_turn`, but after a restart the engine has `later` in place of its tool.
fn busy_turn_and_then(later: Option<Probe>) -> Setup {
    let first = std::cell::Cell::new(Some(Probe::default()));
    Setup::new(steps([call("probe", json!({"action": "read"}))]))
        .with(move |builder| first.take().or(later.clone()).into_iter().fold(builder, silica::Builder::tool))
}

#[test]
fn a_recorded_request_is_rebuilt_as_it_was_sent_after_the_soul_and_the_tools_have_changed() {
    busy_turn_and_then(None).run(async |rig| {
        rig.grant("curator", "function", "probe").await;
        rig.ask("curator", "Go.").await;
        let curator = rig.core().find_being("curator").unwrap().id;
        rig.core()
            .log
            .append_one(Draft::new(
                Stream::Being(curator),
                silica_events::SoulWritten { text: "Someone else.".into() },
            ))
            .unwrap();
        rig.restart().await;
        rig.ask("curator", "Again.").await;

        let requests = rig.events("model_requested").await;
        for (request, seen) in requests.iter().zip(rig.model.seen()) {
            let shown = rig.engine().run(ShowPrompt { seq: request.seq }).await.unwrap();
            assert_eq!((shown.exact, shown.body.len()), (true, seen.bytes));
            assert_eq!(serde_json::from_str::<Value>(&shown.body).unwrap(), seen.body);
        }
        let replayed = rig.engine().run(Replay::default()).await.unwrap();
        assert_eq!((replayed.requests, replayed.decisions), (4, 1));
        assert_eq!(rig.engine().run(Verify::default()).await.unwrap().checked, rig.core().log.head().0);
    });
}

#[test]
fn replay_and_prompt_hold_after_a_setting_and_a_tools_description_have_changed() {
    let reworded = Probe::default().with_spec(|_| silica::Spec::new("probe", "Other words."));
    busy_turn_and_then(Some(reworded)).run(async |rig| {
        rig.grant("curator", "function", "probe").await;
        rig.ask("curator", "Go.").await;
        rig.stop().await;
        rig.environment.insert("SILICA_MODEL".into(), "another".into());
        rig.start().await;
        rig.ask("curator", "Again.").await;

        let seen = rig.model.seen();
        assert!(
            seen[0].body["model"] != seen[3].body["model"] && seen[0].body["tools"] != seen[3].body["tools"]
        );
        for (request, seen) in rig.events("model_requested").await.iter().zip(seen) {
            let shown = rig.engine().run(ShowPrompt { seq: request.seq }).await.unwrap();
            assert_eq!(serde_json::from_str::<Value>(&shown.body).unwrap(), seen.body);
        }
    });
}

#[test]
fn a_request_is_recorded_as_its_change_from_the_one_before() {
    busy_turn().run(async |rig| {
        rig.grant("curator", "function", "probe").await;
        for _ in 0..5 {
            rig.ask("curator", "Go.").await;
        }
        let last = rig.events("model_requested").await.pop().unwrap().data;
        let added = ["system", "tools", "messages"].map(|list| last[list]["add"].as_array().unwrap().len());
        assert_eq!(added, [0, 0, 3]);
    });
}

/// The forged log can't pass the kit's own replay, so it gets a home of its own.
async fn replay_after(rig: &mut Rig, forge: impl FnOnce(&silica_core::Core)) -> String {
    rig.stop().await;
    let honest = std::mem::replace(&mut rig.home, rig.files.join("forged"));
    rig.start().await;
    rig.tell("curator", "Go.").await;
    rig.question().await;
    forge(rig.core());
    let error = rig.engine().run(Replay::default()).await.unwrap_err();
    rig.stop().await;
    rig.home = honest;
    error.message
}

fn last<P: silica_events::Payload + Clone>(core: &silica_core::Core) -> (Stream, P) {
    let found = core
        .log
        .scan(silica::Seq::START)
        .flatten()
        .filter_map(|record| Some((record.envelope.stream, record.get::<P>()?.clone())));
    found.last().unwrap()
}

#[test]
fn replay_catches_a_decision_that_its_inputs_do_not_give() {
    busy_turn().run(async |rig| {
        let forge = |core: &silica_core::Core| {
            let (stream, mut decided) = last::<PermissionDecided>(core);
            decided.decision.verdict = Verdict::Allow;
            core.log.append_one(Draft::new(stream, decided)).unwrap();
        };
        assert!(replay_after(rig, forge).await.contains("but its inputs give"));
    });
}

#[test]
fn replay_catches_a_request_that_its_parts_do_not_give() {
    busy_turn().run(async |rig| {
        let forge = |core: &silica_core::Core| {
            let (stream, requested) = last::<ModelRequested>(core);
            core.log
                .append_one(Draft::new(
                    stream,
                    ModelRequested { hash: Hash::of(b"another prompt"), ..requested },
                ))
                .unwrap();
        };
        assert!(replay_after(rig, forge).await.contains("don't give the hash"));
    });
}
