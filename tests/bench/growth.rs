//! Whether cost follows the work: edits, tasks, rules, clients that don't read, undo and dropping old bodies.
//! Each case runs the real binary on a home of its own.

use std::{
    fs,
    path::Path,
    process::ExitCode,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use silica_tests::{client::fetch, site::Site, socket::Socket};
use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::{
    conversation::prose,
    served::{Client, Served, completion, disk_bytes, median_ms},
};

const CASES: [&str; 6] = ["edits", "tasks", "rules", "clients", "undo", "storage"];

pub async fn run(named: &[String]) -> ExitCode {
    if named.iter().any(|name| !CASES.contains(&name.as_str())) {
        eprintln!("the cases are {CASES:?}");
        return ExitCode::from(2);
    }
    for case in CASES.into_iter().filter(|case| named.is_empty() || named.iter().any(|name| name == case)) {
        let temporary = tempfile::tempdir().expect("a temporary folder");
        let folder = temporary.path().canonicalize().expect("it exists");
        let (home, files) = (folder.join("home"), folder.join("files"));
        fs::create_dir(&files).expect("a folder");
        let model = model(&files).await;
        let mut served = Served::start(&home, &model.at("/v1"), &["--json", "--web", "127.0.0.1:0"]).await;
        println!("{case}");
        match case {
            "edits" => edits(&served.client, &home).await,
            "tasks" => tasks(&served.client).await,
            "rules" => rules(&served.client, &files).await,
            "clients" => clients(&mut served, &home).await,
            "undo" => undo(&served.client).await,
            _ => {
                reads(&served.client, &files).await;
                drop(served);
                storage(&home).await;
            }
        }
    }
    ExitCode::SUCCESS
}

/// A model that adds a triple, and then writes a file that needs the user's approval.
async fn model(files: &Path) -> Site {
    let write = json!({"action": "write", "path": files.join("asked.txt"), "content": "x"});
    let calls = [("a".to_owned(), "knowledge", triple(0)), ("b".to_owned(), "disk", write)];
    Site::unrecorded(move |hit| {
        let request = hit.text();
        let has_results = request.rfind(r#""role":"tool""#) > request.rfind(r#""role":"user""#);
        completion(&request, if has_results { &[] } else { &calls[..] }, "done")
    })
    .await
}

fn triple(number: usize) -> Value {
    json!({"action": "add", "subject": format!("s{}", number % 999), "predicate": "is", "object": format!("o{number}")})
}

async fn edits(client: &Client, home: &Path) {
    let workspace = home.join("workspaces/curator");
    fs::create_dir_all(&workspace).expect("a folder");
    for words in [1, 150_000] {
        let (path, before) = (format!("journal-{words}.md"), disk_bytes(home));
        fs::write(workspace.join(&path), prose(0, words) + "\nEND").expect("a file");
        let each = median_ms(1000, async |number| {
            let new_text = format!("{}\nEND", prose(number as u64, 30));
            client
                .call(
                    "disk",
                    json!({"action": "replace_text", "path": path, "old_text": "END", "new_text": new_text}),
                )
                .await;
        });
        let (each, file) = (each.await, disk_bytes(&workspace.join(&path)));
        let added = disk_bytes(home).saturating_sub(before + file) as f64 / 1e6;
        println!(
            "  1,000 edits of a file that ends at {} kB: {added:.1} MB (aim: 12), {each:.1} ms each",
            file / 1000
        );
    }
}

async fn tasks(client: &Client) {
    client.call("project", json!({"action": "create", "name": "P"})).await;
    let change = async |mut arguments: Value| {
        arguments["project_id"] = "P".into();
        client.call("project_task", arguments).await["id"].take()
    };
    let mut ids = Vec::new();
    for size in [1000, 5000] {
        while ids.len() < size - 200 {
            ids.push(change(json!({"action": "create", "title": prose(ids.len() as u64, 5)})).await);
        }
        let create =
            median_ms(200, async |_| ids.push(change(json!({"action": "create", "title": "More"})).await))
                .await;
        let update = async |field: &str, value: Value| {
            let each = async |at: usize| {
                change(json!({"action": "update", "task_id": ids[size - 1 - at], field: value})).await;
            };
            median_ms(200, each).await
        };
        let (priority, cancel) =
            (update("priority", 3.into()).await, update("status", "cancelled".into()).await);
        println!(
            "  {size} tasks: creating {create:.2} ms, changing {priority:.2} ms, cancelling {cancel:.2} ms"
        );
    }
}

async fn rules(client: &Client, files: &Path) {
    client.hire("Ada").await;
    client.allow("command", "true").await;
    client.allow("filesystem", files.join("open").display()).await;
    let start = async || {
        let call = json!({"tool": "shell", "as": "Ada", "arguments": {"action": "run", "command": "true"}});
        median_ms(15, async |_| drop(client.run("call", call.clone()).await)).await
    };
    println!("  with 2 rules: {:.0} ms", start().await);
    for (what, permission_type, folder, is_made) in [
        ("commands", "command", "", false),
        ("hosts", "network", "", false),
        ("paths that don't exist", "filesystem", "absent", false),
        ("folders inside an allowed one", "filesystem", "open", true),
        ("folders that each need a mount", "filesystem", "apart", true),
    ] {
        let resources = (0..3000).map(|number| match folder {
            "" => format!("name{number}.example"),
            _ => files.join(format!("{folder}/{number}")).display().to_string(),
        });
        for resource in resources.clone() {
            if is_made {
                fs::create_dir_all(&resource).expect("a folder");
            }
            client.allow(permission_type, resource).await;
        }
        println!("  with 3,000 rules for {what}: {:.0} ms (aim: 100)", start().await);
        for resource in resources {
            let rule = json!({
                "action": "manage_acl", "acl_action": "remove_rule", "permission_type": permission_type, "resource_prefix": resource,
            });
            client.call("permission", rule).await;
        }
    }
}

async fn clients(served: &mut Served, home: &Path) {
    let (address, bearer) = served.console();
    let client = &served.client;
    for number in 0..2000 {
        client.call("memory", json!({"action": "write", "key": "k", "content": prose(number, 500)})).await;
    }
    let own = || served.process.memory_mib("RssAnon");
    for (what, connections, requests, method) in [
        ("a client that sends 200 requests for 2 MB", 1, 200, "events"),
        ("200 subscribers", 200, 1, "events.subscribe"),
    ] {
        let (before, mut sockets, mut most) = (own(), Vec::new(), 0.0_f64);
        for _ in 0..connections {
            let mut socket = Socket::connect(home).await;
            for id in 0..requests {
                socket.send(id, method, json!({"after": 0})).await;
            }
            sockets.push(socket);
        }
        for _ in 0..100 {
            tokio::time::sleep(Duration::from_millis(100)).await;
            most = most.max(own());
        }
        println!("  {what}, reading nothing: at most {:.0} MiB more", most - before);
    }
    let mut waiting = Vec::new();
    for _ in 0..300 {
        let mut stream = TcpStream::connect(address).await.expect("the console listens");
        let request = format!("GET /live HTTP/1.1\r\nhost: {address}\r\nauthorization: {bearer}\r\n\r\n");
        stream.write_all(request.as_bytes()).await.expect("it reads");
        waiting.push(stream);
    }
    let page = median_ms(15, async |_| {
        assert_eq!(fetch(address, "GET /overview", &[("authorization", &bearer)], "").await.status, 200);
    });
    println!("  the overview beside 300 stalled pages: {:.0} ms", page.await);
}

async fn undo(client: &Client) {
    let mut triples = 0;
    for size in [1000, 100_000] {
        let turn = client.run("ask", json!({"message": "Go.", "wait": false})).await["turn"].take();
        let question = loop {
            if let Some(id) = client.run("approvals.list", json!({})).await["items"][0]["id"].as_u64() {
                break id;
            }
        };
        while triples < size {
            let add = |number| client.call("knowledge", triple(number));
            tokio::join!(add(triples + 1), add(triples + 2), add(triples + 3), add(triples + 4));
            triples += 4;
        }
        client.run("approvals.allow", json!({"id": question})).await;
        client.run("follow", json!({"turn": turn})).await;
        let events = client.run("status", json!({})).await["events"].as_u64().zip(turn.as_u64());
        let events = events.map_or(0, |(now, then)| now - then);
        let began = Instant::now();
        let undone = client.run("undo", json!({"turn": turn})).await;
        assert_eq!([&undone["items"][0]["fate"], &undone["items"][1]["fate"]], ["reversed"; 2]);
        println!("  a turn that waited for {events} events, among {size} triples: {:.1?}", began.elapsed());
    }
}

async fn reads(client: &Client, files: &Path) {
    let path = files.join("page.txt");
    for number in 0..5000 {
        fs::write(&path, Vec::from_iter((0..50).map(|line| prose(number * 50 + line, 30))).join("\n"))
            .expect("a file");
        client.call("disk", json!({"action": "read", "path": path})).await;
    }
}

/// Measures a home, and compacts it a year later.
async fn storage(home: &Path) {
    use silica::commands::{Compact, ShowStorage, Verify};
    let clock = silica::Clock::system();
    let builder = silica::Engine::builder(home).environment([].into()).clock(clock.clone()).resume(false);
    let engine = builder.setting("keep_bodies_days", 30).open().await.expect("the engine opens");
    let began = Instant::now();
    let storage = engine.run(ShowStorage {}).await.expect("it measures");
    println!("  5,000 reads: measured in {:.0?}; {:?}", began.elapsed(), storage.kinds.first());
    clock.advance(Duration::from_secs(365 * 24 * 3600));
    let began = Instant::now();
    let done = engine.run(Compact::default()).await.expect("it compacts");
    let [before, after] = [done.bytes_before, done.bytes_after].map(|bytes| bytes as f64 / 1e6);
    println!(
        "  dropping {} bodies: from {before:.1} to {after:.1} MB in {:.1?}",
        done.dropped,
        began.elapsed()
    );
    engine.run(Verify::default()).await.expect("the chain verifies");
    engine.shut_down().await.expect("the engine stops");
}
