//! Undoing what a turn did to the engine's own state.

use std::time::Duration;

use silica::{
    ErrorCode, Seq,
    commands::{Fate, ShowState, Undo},
};
use silica_tests::*;

use super::{fates, turn_of, undo};

/// Returns the data of the curator and of the project `P`, without timestamps and change counts.
async fn things(rig: &Rig) -> Value {
    fn strip(value: &mut Value) {
        let Value::Object(fields) = value else { return };
        fields.retain(|name, _| !["updated", "version", "next_firing", "turn"].contains(&name.as_str()));
        fields.values_mut().for_each(strip);
    }
    let being = rig.engine().run(ShowState::new("curator")).await.unwrap().state;
    let project = rig.engine().run(ShowState::new("P")).await.unwrap().state;
    let triples = rig.call("knowledge", json!({"action": "query", "predicate": "likes"})).await;
    let mut all = json!({
        "memories": being["memories"], "notes": being["notes"], "timers": being["timers"],
        "tasks": project["tasks"], "project notes": project["notes"], "triples": triples,
    });
    strip(&mut all);
    all
}

fn memory(key: &str, content: &str) -> (&'static str, Value) {
    ("memory", json!({"action": "write", "key": key, "content": content}))
}

fn note(action: &str, page: Option<u32>, content: &str) -> (&'static str, Value) {
    let (summary, content) =
        ((action == "create").then_some(content), (action != "delete").then_some(content));
    ("work_note", json!({"action": action, "page_number": page, "summary": summary, "content": content}))
}

fn task(action: &str, mut more: Value) -> (&'static str, Value) {
    (more["action"], more["project_id"]) = (action.into(), "P".into());
    ("project_task", more)
}

fn timer(action: &str, name: &str) -> (&'static str, Value) {
    let created =
        json!({"action": "create", "name": name, "message": name, "interval": 3600, "repeat": true});
    ("timer", if action == "create" { created } else { json!({"action": action, "timer_id": name}) })
}

fn triple(object: &str) -> (&'static str, Value) {
    ("knowledge", json!({"action": "add", "subject": "Ada", "predicate": "likes", "object": object}))
}

async fn all(rig: &mut Rig, calls: impl IntoIterator<Item = (&'static str, Value)>) -> Vec<Value> {
    let mut ids = Vec::new();
    for (tool, arguments) in calls {
        ids.push(rig.call(tool, arguments).await["id"].clone());
    }
    rig.idle().await;
    ids
}

/// Creates three or four items of each kind, and returns a turn that adds one, changes one and deletes one.
async fn busy_turn(rig: &mut Rig) -> (Value, Seq) {
    all(rig, [("project", json!({"action": "create", "name": "P"}))]).await;
    let triples = all(rig, ["tea", "rain", "chess"].map(triple)).await;
    all(rig, [memory("drink", "Lapsang tea."), memory("pet", "A tortoise.")]).await;
    all(rig, [note("create", None, "first"), note("create", None, "second zeppelin")]).await;
    all(rig, ["Edit", "Drop", "Stop"].map(|title| task("create", json!({"title": title})))).await;
    all(rig, [timer("create", "a"), timer("create", "b"), timer("create", "c"), timer("pause", "c")]).await;
    let before = things(rig).await;
    let changes = [
        memory("Drink", "Coffee."),
        memory("new", "Something."),
        ("memory", json!({"action": "delete", "key": "pet"})),
        note("create", None, "third"),
        note("update", Some(1), "rewritten"),
        note("update", Some(1), "rewritten again"),
        note("delete", Some(2), ""),
        ("project_work_note", json!({"action": "create", "project_id": "P", "summary": "s", "content": "c"})),
        triple("snow"),
        ("knowledge", json!({"action": "update", "id": triples[0], "object": "coffee"})),
        ("knowledge", json!({"action": "delete", "id": triples[1]})),
        ("knowledge", json!({"action": "validate", "id": triples[2]})),
        task("create", json!({"title": "New"})),
        task("update", json!({"task_id": "Edit", "description": "Other.", "priority": 1})),
        task("delete", json!({"task_id": "Drop"})),
        task("cancel", json!({"task_id": "Stop"})),
        timer("create", "d"),
        timer("pause", "a"),
        timer("delete", "b"),
        timer("resume", "c"),
    ];
    (before, turn_of(rig, "curator", changes).await)
}

#[test]
fn every_kind_of_change_is_reversed_by_new_events_and_things_keep_their_ids() {
    Setup::default().run(async |rig| {
        let (before, turn) = busy_turn(rig).await;
        assert!(rig.model.seen().iter().flat_map(Seen::results).all(|result| result["ok"] == true));
        let (head, asked) = (rig.core().log.head(), rig.model.seen().len());
        let foreseen = rig.engine().run(Undo::new(turn).dry_run()).await.unwrap();
        assert_eq!((rig.core().log.head(), foreseen.event), (head, None));

        let undone = undo(rig, turn).await;
        assert_eq!(undone.items, foreseen.items);
        assert!(
            undone.items.len() == 25 && undone.items[..24].iter().all(|item| item.fate == Fate::Reversed),
            "{undone:#?}"
        );
        rig.restart().await;
        rig.idle().await;
        assert_eq!((things(rig).await, rig.model.seen().len()), (before, asked));
        for (tool, search) in
            [("memory", json!({"query": "tortoise"})), ("work_note", json!({"keyword": "zeppelin"}))]
        {
            let mut search = search;
            search["action"] = "search".into();
            assert!(!rig.call(tool, search).await["items"].as_array().unwrap().is_empty(), "{tool}");
        }

        let again = undo(rig, turn).await;
        assert!(again.event.is_none() && again.items[..24].iter().all(|item| item.fate == Fate::Unchanged));
        rig.clock.advance(Duration::from_secs(3600));
        rig.wait_for("timer_ran", 2).await;
    });
}

#[test]
fn an_undo_that_a_crash_cuts_short_is_finished_by_the_next() {
    let crashes = at_every_crash_point(Setup::default, async |rig| {
        all(rig, [("project", json!({"action": "create", "name": "P"})), memory("drink", "Tea.")]).await;
        let (before, file) = (things(rig).await, rig.workspace("curator").join("a.txt"));
        let turn = turn_of(
            rig,
            "curator",
            [memory("drink", "Coffee."), triple("snow"), ("disk", super::write(&file, "x"))],
        )
        .await;
        rig.arm();
        while rig.despite_crash(Undo::new(turn)).await.is_none() {}
        assert!(!file.exists());
        let after = rig.engine().run(ShowState::new("curator")).await.unwrap().state;
        assert_eq!(after["memories"], before["memories"]);
        assert_eq!(
            rig.core()
                .log
                .scan(turn)
                .flatten()
                .filter(|record| record.is::<silica_events::TripleDeleted>())
                .count(),
            1
        );
    });
    assert_eq!(crashes, 10);
}

#[test]
fn what_was_changed_since_is_refused_until_that_is_undone_too() {
    Setup::default().run(async |rig| {
        all(rig, [("project", json!({"action": "create", "name": "P"})), note("create", None, "first")])
            .await;
        let before = things(rig).await;
        let first = [
            memory("drink", "Tea."),
            note("update", Some(1), "second"),
            task("create", json!({"title": "T"})),
            triple("tea"),
        ];
        let first = turn_of(rig, "curator", first).await;
        let second = [
            memory("drink", "Coffee."),
            note("update", Some(1), "third"),
            task("cancel", json!({"task_id": "T"})),
        ];
        let second = turn_of(rig, "curator", second).await;

        let refused = ["triple reversed", "memory refused", "note refused", "task refused", "card refused"];
        assert_eq!(fates(&undo(rig, first).await)[..5], refused);
        assert_eq!(
            rig.call("memory", json!({"action": "read", "key": "drink"}))
                .await
                .to_string()
                .matches("Coffee")
                .count(),
            1
        );
        assert_eq!(
            fates(&undo(rig, second).await),
            ["memory", "note", "task", "card", "column"].map(|kind| format!("{kind} reversed"))
        );
        assert_eq!(
            fates(&undo(rig, first).await)[..5],
            ["memory reversed", "note reversed", "task reversed", "card reversed", "triple unchanged"]
        );
        assert_eq!(things(rig).await, before);
    });
}

#[test]
fn a_task_whose_turn_is_undone_is_not_done_again_and_can_then_be_taken_back_itself() {
    Setup::default().run(async |rig| {
        let made = turn_of(rig, "curator", [("task", json!({"action": "create", "title": "T"}))]).await;
        let worked = rig.events("message_received").await.pop().unwrap().seq;
        assert_eq!(fates(&undo(rig, made).await), ["task refused", "turn irreversible"]);
        assert_eq!(fates(&undo(rig, worked).await), ["task reversed", "message irreversible"]);
        rig.idle().await;
        assert_eq!(rig.call("task", json!({"action": "list"})).await["items"][0]["status"], "pending");
        assert_eq!(fates(&undo(rig, made).await)[0], "task reversed");
        assert_eq!(rig.call("task", json!({"action": "list"})).await["items"], json!([]));
    });
}

#[test]
fn what_left_the_engine_or_has_no_reverse_is_listed() {
    Setup::default().tool(&Probe::default()).run(async |rig| {
        rig.being("ada").await;
        rig.grant("curator", "function", "probe").await;
        let calls = [
            ("probe", json!({"action": "write"})),
            ("probe", json!({"action": "read"})),
            ("chat", json!({"action": "send_message", "target_id": "ada", "message": "Hello."})),
        ];
        let turn = turn_of(rig, "curator", calls).await;
        let undone = undo(rig, turn).await;
        assert_eq!(fates(&undone), ["message", "turn", "call"].map(|kind| format!("{kind} irreversible")));
        assert_eq!(undone.event, None);

        assert_eq!(
            rig.engine().run(Undo::new(turn.next())).await.unwrap_err().code,
            ErrorCode::InvalidArguments
        );
        rig.model.script(|_| Say::Stall(Vec::new()));
        let open = rig.tell("curator", "Go.").await;
        assert_eq!(rig.engine().run(Undo::new(open)).await.unwrap_err().code, ErrorCode::Conflict);
    });
}
