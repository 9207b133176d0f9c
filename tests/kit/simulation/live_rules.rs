//! Checks the rules that need a running engine, after the simulation's faults have ended.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use silica::commands::{CallTool, Command, ListEvents, ListNotices, ShowBoard};
use silica_events::{Seq, Timestamp};
use tokio::sync::Semaphore;

use super::BEINGS;
use crate::{Rig, Seen, say, socket::Socket};

const DAY: Duration = Duration::from_secs(86_400);

pub async fn check(rig: &mut Rig) {
    an_idle_collective_does_nothing(rig).await;
    one_being_that_waits_holds_up_no_other(rig).await;
    front_ends_agree::<ListEvents>(rig, json!({"kind": "turn_finished"})).await;
    front_ends_agree::<ListNotices>(rig, json!({})).await;
    front_ends_agree::<ShowBoard>(rig, json!({"project": "Plan"})).await;

    let with_caches = read_state(rig).await;
    rig.stop().await;
    std::fs::remove_dir_all(rig.home.join("cache")).unwrap();
    rig.start_quietly().await;
    assert_eq!(read_state(rig).await, with_caches, "rule 1: the caches held something that the log doesn't");
}

/// This also moves the clock to a day with an unused budget.
async fn an_idle_collective_does_nothing(rig: &Rig) {
    let log = &rig.core().log;
    let (head, latest) = (log.head(), log.scan(Seq::START).map(|record| record.unwrap().time()).max());
    rig.clock.set(latest.unwrap_or(Timestamp(0)).max(rig.clock.now()) + DAY * 2);
    tokio::time::sleep(Duration::from_millis(30)).await;
    let since: Vec<_> = log.scan(head).collect();
    assert!(since.is_empty(), "rule 6: with no work open, this happened: {since:?}");
}

async fn one_being_that_waits_holds_up_no_other(rig: &mut Rig) {
    let gate = Arc::new(Semaphore::new(0));
    let (held, asked) = (say("at last").after(&gate), rig.model.count());
    let is_patient = |seen: &Seen| seen.opening().ends_with("Take your time.");
    rig.model.script(move |seen| if is_patient(seen) { held.clone() } else { say("done") });
    let turn = rig.tell("Ada", "Take your time.").await;
    rig.model.asked(asked + 1).await;
    assert_eq!(rig.ask("Bo", "Are you there?").await, "done", "rule 5");
    assert!(rig.core().log.work(turn).is_some());
    gate.add_permits(1);
    rig.idle().await;
}

async fn front_ends_agree<C: Command>(rig: &Rig, params: Value) {
    let direct = rig.engine().run(serde_json::from_value::<C>(params.clone()).unwrap()).await.unwrap();
    let by_socket = Socket::connect(&rig.home).await.request(C::METHOD, params).await;
    assert_eq!(by_socket["result"], json!(direct), "rule 9: {}", C::METHOD);
}

/// Reads the state that is served from snapshots, the search index and SQLite's files.
async fn read_state(rig: &Rig) -> Vec<Value> {
    let shared = [
        ("database", json!({"action": "query", "project_id": "Plan", "sql": "SELECT token FROM done"})),
        ("project_task", json!({"action": "list", "project_id": "Plan"})),
        ("project", json!({"action": "list"})),
        ("knowledge", json!({"action": "query", "predicate": "saw"})),
    ];
    let own = [("memory", "list"), ("task", "list"), ("work_note", "list"), ("timer", "list")];
    let own = own.map(|(tool, action)| (tool, json!({"action": action})));
    let own = own.into_iter().chain([("work_note", json!({"action": "search", "keyword": "note"}))]);
    let own = own.flat_map(|call| BEINGS.map(|being| (being, call.clone())));
    let mut known = Vec::new();
    for (being, (tool, arguments)) in shared.map(|call| ("curator", call)).into_iter().chain(own) {
        let call =
            serde_json::from_value::<CallTool>(json!({"tool": tool, "arguments": arguments, "for": being}));
        known.push(rig.engine().run(call.unwrap()).await.unwrap().into_result().unwrap());
    }
    let rows = known[0]["items"].as_array().unwrap();
    assert!(rows.iter().enumerate().all(|(index, row)| !rows[..index].contains(row)), "rule 3: {rows:?}");
    known
}
