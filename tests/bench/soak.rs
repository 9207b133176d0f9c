//! The real binary under a steady load for twenty minutes: its memory, file handles and threads, each minute.
//!
//! Beings read and write files, fetch a page, search, move a card and run timers, while a user runs scripts and
//! loads pages of the console. Their work replaces what was there, so only the log has a reason to grow.

use std::{
    net::SocketAddr,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use serde_json::json;
use silica_tests::{
    client::fetch,
    site::{Reply, Site},
};
use tokio::{
    task::JoinSet,
    time::{MissedTickBehavior, interval},
};

use crate::{
    conversation::prose,
    served::{Client, Served, completion, disk_bytes},
};

const MINUTES: f64 = 20.0;
const BEINGS: usize = 10;
/// Between the turns of one being.
const PACE: Duration = Duration::from_millis(500);
const PAGES: [&str; 6] = ["/overview", "/chat/b0", "/boards/Plan", "/audit", "/beings/b1", "/metrics"];

static TURNS: AtomicU64 = AtomicU64::new(0);
static ANSWERS: AtomicU64 = AtomicU64::new(0);

fn answer(request: &str, page: &str) -> Reply {
    let number = ANSWERS.fetch_add(1, Relaxed);
    let has_results = request.rfind(r#""role":"tool""#) > request.rfind(r#""role":"user""#);
    if has_results || request.contains("You write the summary") {
        return completion(request, &[], &prose(number, 40));
    }
    let (card, column) =
        (format!("b{}", number as usize % BEINGS), ["To Do", "Done"][number as usize % 3 % 2]);
    let calls = [
        ("disk", json!({"action": "write", "path": "draft.txt", "content": prose(number, 100)})),
        ("disk", json!({"action": "read", "path": "draft.txt"})),
        ("network", json!({"action": "get", "url": page})),
        match number % 5 {
            0 => ("memory", json!({"action": "search", "query": prose(number, 1)})),
            _ => ("move_card", json!({"project_id": "Plan", "cardId": card, "toColumn": column})),
        },
    ];
    let calls = calls.into_iter().zip(0..).map(|((tool, it), at)| (format!("c{number}_{at}"), tool, it));
    completion(request, &calls.collect::<Vec<_>>(), "")
}

pub async fn run(scale: f64) {
    let site = Site::unrecorded(|_| Reply::html(format!("<h1>News</h1><p>{}", prose(1, 100)))).await;
    let page = site.at("/news");
    let model = Site::unrecorded(move |hit| answer(&hit.text(), &page)).await;
    let home = tempfile::tempdir().expect("a temporary folder");
    let words = ["--json", "--web", "127.0.0.1:0", "--set", "limits.history_tokens=8000"];
    let mut served = Served::start(home.path(), &model.at("/v1"), &words).await;
    let console = served.console();
    let Served { process, client, .. } = served;

    client.allow("network", &site.url).await;
    client.run("board.create", json!({"name": "Plan"})).await;
    let mut load = JoinSet::new();
    for being in (0..BEINGS).map(|number| format!("b{number}")) {
        client.hire(&being).await;
        client.call("project", json!({"action": "assign", "project_id": "Plan", "being_id": being})).await;
        let card =
            json!({"project_id": "Plan", "columnName": "To Do", "heading": being, "content": "A card."});
        client.call("add_card", card).await;
    }
    for being in (0..BEINGS).map(|number| format!("b{number}")) {
        let timer = json!({
            "action": "create", "being_id": being, "interval": 10, "repeat": true, "message": "Look.", "notify": false,
        });
        client.call("timer", timer).await;
        load.spawn(talk(client.clone(), being));
    }
    load.spawn(look_on(client.clone(), console));

    println!("minute    turns     events  memory MiB  own data  handles  threads  disk MB");
    for minute in 1..=(MINUTES * scale).ceil() as u32 {
        // The least of several looks, since a request under way holds handles for a moment.
        let mut handles = usize::MAX;
        for _ in 0..12 {
            tokio::time::sleep(Duration::from_secs(5)).await;
            assert!(load.try_join_next().is_none(), "a part of the load has failed");
            handles = handles.min(process.count("fd"));
        }
        let (turns, events) =
            (TURNS.load(Relaxed), client.run("status", json!({})).await["events"].to_string());
        let (resident, own) = (process.memory_mib("VmRSS"), process.memory_mib("RssAnon"));
        let (threads, disk) = (process.count("task"), disk_bytes(home.path()) / 1_000_000);
        println!(
            "{minute:>6} {turns:>8} {events:>10} {resident:>11.1} {own:>9.1} {handles:>8} {threads:>8} {disk:>8}"
        );
    }
    load.shutdown().await;
}

async fn talk(client: Client, being: String) {
    let mut pace = interval(PACE);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        pace.tick().await;
        client.run("ask", json!({"being": being, "message": prose(TURNS.fetch_add(1, Relaxed), 20)})).await;
    }
}

async fn look_on(client: Client, (address, bearer): (SocketAddr, String)) {
    for page in PAGES.iter().cycle() {
        let answer = fetch(address, &format!("GET {page}"), &[("authorization", &bearer)], "").await;
        assert_eq!(answer.status, 200, "{page}: {}", answer.body);
        client.call("execute_code", json!({"action": "run_script", "code": "return 6 * 7;"})).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
