//! Each feature through the command line, the socket and the console, in a home of a usual size and in one of ten
//! times that. The texts come from the seed, so a new one gives inputs that nothing was tuned on.

use std::{fs, net::SocketAddr, path::Path, time::Duration};

use serde_json::{Value, json};
use silica_tests::{
    client::fetch,
    site::Site,
    telegram::{TOKEN, Telegram, USER},
};

use crate::{
    conversation::prose,
    served::{Client, Served, completion, median_ms},
};

const RUNS: usize = 5;

/// A name, a command line, a method with its params, and a page. An empty one doesn't exist.
type Row = (&'static str, &'static str, &'static str, Value, &'static str);

fn rows(files: &Path) -> Vec<Row> {
    let call = |tool: &str, arguments: Value| json!({"tool": tool, "arguments": arguments});
    let card = json!({"project_id": "Plan", "columnName": "To Do", "heading": "One more"});
    let timer =
        json!({"action": "create", "being_id": "Ada", "message": "Look.", "at": "every month on the 1st"});
    vec![
        ("status", "status", "status", json!({}), "/overview"),
        ("disk space", "", "storage", json!({}), "/storage"),
        ("a turn", "ask Hello.", "ask", json!({"message": "Hello."}), "/chat/curator"),
        ("the inbox", "inbox", "inbox.list", json!({"all": true, "latest": 30}), "/inbox"),
        (
            "list timers",
            "timer list",
            "call",
            call("timer", json!({"action": "list"})),
            "/beings/curator?tab=timers",
        ),
        ("add a timer", "timer add Look. --at tomorrow --being Ada", "call", call("timer", timer), ""),
        ("list triggers", "trigger list", "triggers.list", json!({}), "/beings/curator?tab=triggers"),
        ("list channels", "channels list", "channels.list", json!({}), "/channels"),
        ("show a board", "board show Plan", "board.show", json!({"project": "Plan"}), "/boards/Plan"),
        (
            "filter it",
            "",
            "board.show",
            json!({"project": "Plan", "filter": {"query": "bago"}}),
            "/boards/Plan?q=bago",
        ),
        ("its history", "board history Plan", "board.history", json!({"project": "Plan"}), ""),
        ("add a card", "", "call", call("add_card", card), ""),
        ("undo on it", "", "board.undo", json!({"project": "Plan"}), ""),
        ("print it", "board export Plan", "board.export", json!({"project": "Plan"}), "/boards/Plan/print"),
        (
            "search memory",
            "",
            "call",
            call("memory", json!({"action": "search", "query": prose(7, 3)})),
            "/beings/curator?tab=memories",
        ),
        ("usage", "usage month", "usage", json!({"time_range": "month"}), ""),
        ("what was sent", "audit sent", "audit.sent", json!({}), ""),
        ("the report", "audit report", "audit.report", json!({}), "/audit"),
        ("verify", "audit verify", "audit.verify", json!({}), ""),
        (
            "a backup",
            "backup --force all.tar.zst",
            "backup",
            json!({"file": files.join("all.tar.zst"), "force": true}),
            "",
        ),
    ]
}

pub async fn run(seed: u64) {
    let model = Site::unrecorded(|hit| {
        let request = hit.text();
        let has_results = request.rfind(r#""role":"tool""#) > request.rfind(r#""role":"user""#);
        let write =
            json!({"action": "write", "path": "draft.txt", "content": prose(request.len() as u64, 50)});
        let calls = [("a".to_owned(), "disk", write)];
        let is_done = has_results || request.contains("You write the summary");
        completion(&request, if is_done { &[] } else { &calls[..] }, &prose(request.len() as u64, 30))
    });
    let model = model.await;
    println!("medians in ms    size  command   socket  console");
    for size in [1, 10] {
        let temporary = tempfile::tempdir().expect("a temporary folder");
        let files = temporary.path().canonicalize().expect("it exists");
        let words = ["--json", "--web", "127.0.0.1:0", "--set", "limits.settle_milliseconds=50"];
        let mut served = Served::start(&files.join("home"), &model.at("/v1"), &words).await;
        let ((address, bearer), client) = (served.console(), &served.client);
        fill(client, seed << 32, size).await;
        for (name, line, method, params, page) in rows(&files) {
            let mut times = [None; 3];
            if !line.is_empty() {
                times[0] = Some(median_ms(RUNS, async |_| client.command(line, &files)).await);
            }
            times[1] = Some(median_ms(RUNS, async |_| drop(client.run(method, params.clone()).await)).await);
            if !page.is_empty() {
                let load = median_ms(RUNS, async |_| {
                    let answer =
                        fetch(address, &format!("GET {page}"), &[("authorization", &bearer)], "").await;
                    assert_eq!(answer.status, 200, "{page}: {}", answer.body);
                });
                times[2] = Some(load.await);
            }
            let times =
                times.map(|time| time.map_or_else(|| " ".repeat(9), |time: f64| format!("{time:9.1}")));
            println!("{name:<16} {size:>4}{}", times.concat());
        }
        arrivals(client, address, &files, size).await;
    }
}

/// The usual size is 200 turns, 100 timers, 300 cards, 500 memories and 9 webhooks.
async fn fill(client: &Client, seed: u64, size: u64) {
    client.hire("Ada").await;
    client.run("board.create", json!({"name": "Plan"})).await;
    for number in 0..500 * size {
        let text = |words| prose(seed + number, words);
        client.call("memory", json!({"action": "write", "content": text(30)})).await;
        if number < 300 * size {
            let column = ["To Do", "In Progress", "Done"][number as usize % 3];
            let card =
                json!({"project_id": "Plan", "columnName": column, "heading": text(5), "content": text(40)});
            client.call("add_card", card).await;
        }
        if number < 200 * size {
            client.run("ask", json!({"message": text(20)})).await;
        }
        if number < 100 * size {
            let at = format!("every year on {} May", number % 28 + 1);
            client.call("timer", json!({"action": "create", "message": text(8), "at": at})).await;
        }
        if number < 9 * size {
            client.run("triggers.add", json!({"name": format!("hook{number}"), "message": text(8)})).await;
        }
    }
}

/// The time from a request, a file among 1,000 or a chat message to its turn's end.
async fn arrivals(client: &Client, address: SocketAddr, files: &Path, size: u64) {
    let show = |name: &str, time: f64| println!("{name:<16} {size:>4}{:9}{time:9.1}", "");
    let answered = async |cause: &dyn Fn()| {
        let after = client.run("status", json!({})).await["events"].take();
        cause();
        let finished = json!({"kind": "turn_finished", "after": after});
        while client.run("events", finished.clone()).await["items"][0].is_null() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    let hook = client.run("triggers.add", json!({"name": "hook", "message": "Look."})).await;
    let request = format!("POST {}", hook["path"].as_str().expect("a path"));
    let post = median_ms(RUNS, async |_| {
        let turn: Value =
            serde_json::from_str(&fetch(address, &request, &[], "{}").await.body).expect("JSON");
        client.run("follow", json!({"turn": turn["turn"]})).await;
    });
    show("a webhook", post.await);

    let watched = files.join("watched");
    let put = |name: String| fs::write(watched.join(&name), name).expect("a file");
    fs::create_dir(&watched).expect("a folder");
    (0..1000 * size).for_each(|number| put(format!("old{number}.txt")));
    client.run("triggers.add", json!({"name": "files", "message": "Look.", "watch": watched})).await;
    show(
        "a watched file",
        median_ms(RUNS, async |number| answered(&|| put(format!("new{number}.txt"))).await).await,
    );

    let bot = Telegram::start().await;
    let added = client.run("channels.add", json!({"kind": "telegram", "token": TOKEN, "url": bot.url})).await;
    bot.write(USER, USER, &format!("/pair {}", added["code"].as_str().expect("a code")));
    show(
        "a chat message",
        median_ms(RUNS, async |_| answered(&|| bot.write(USER, USER, "Hello.")).await).await,
    );
}
