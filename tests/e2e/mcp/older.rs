//! Other clients' files, and a server with the habits of older ones.

use silica::commands::{CallTool, ListMcpServers, SetSecret};
use silica_tests::*;

use super::{here, list, python, with_long_timeout};

fn older() -> Value {
    json!({"command": python(), "args": [here("e2e/mcp/older.py")]})
}

fn echoed(result: Value) -> Value {
    serde_json::from_str(result["content"].as_str().unwrap()).unwrap()
}

#[test]
fn a_file_from_an_editor_starts_with_its_variables_and_runs_in_the_callers_folder() {
    with_long_timeout(Setup::default()).env("HOME", "/home/ada").run(async |rig| {
        let mut server = older();
        let more =
            ["~/notes", "--in=~/a", "a~/b", "${workspaceFolder}", "${input:api-key}", "${input:region}"];
        server["args"].as_array_mut().unwrap().extend(more.map(Value::from));
        server["timeoutSeconds"] = "60".into();
        let file = json!({"inputs": [{"id": "region", "default": "eu"}], "servers": {"old": server}});
        std::fs::write(rig.home.join("mcp.json"), file.to_string()).unwrap();
        let failure = rig.engine().run(ListMcpServers::default()).await.unwrap().items.remove(0).failure;
        assert_eq!(failure.unwrap(), "API_KEY is not set; store it with `silica secret set API_KEY`");
        rig.engine().run(SetSecret::new("API_KEY", "key-0123456789")).await.unwrap();
        rig.restart().await;
        for dir in [None, Some(rig.files.clone())] {
            let mut call = CallTool::new("old_echo", json!({"id": 1}));
            call.dir = dir.clone();
            let argv = &echoed(rig.engine().run(call).await.unwrap().into_result().unwrap())["argv"];
            let folder = dir.unwrap_or(rig.workspace("curator"));
            assert_eq!(
                *argv,
                json!(["/home/ada/notes", "--in=/home/ada/a", "a~/b", folder, "{{secret:API_KEY}}", "eu"])
            );
        }
    });
}

#[test]
fn only_tools_that_can_be_called_are_offered_with_all_their_arguments_and_listings_are_paced() {
    with_long_timeout(Setup::default()).run(async |rig| {
        list(rig, json!({"old": older()}));
        rig.ask("curator", "Hello.").await;
        let seen = rig.model.last();
        assert!(
            seen.tools().into_iter().filter(|name| name.starts_with("old_")).eq(["old_echo", "old_reply"])
        );
        assert!(seen.body["tools"].to_string().contains("Give (id) or (name)."));
        let seen = echoed(rig.call("old_echo", json!({"id": 1, "owner": null, "name": null})).await);
        assert_eq!(seen["arguments"], json!({"id": 1, "owner": null}));
        // At the longest pause of a minute, this many would take longer than a test may run.
        assert!(seen["listings"].as_u64().unwrap() < 15, "{seen}");
    });
}

/// An older server over HTTP, which answers as JSON at `/json` and else as events.
fn older_over_http(hit: &site::Hit) -> site::Reply {
    let request: Value = serde_json::from_slice(&hit.body).unwrap_or_default();
    let tool = |name, support| json!({"name": name, "inputSchema": {"type": "object"}, "execution": {"taskSupport": support}});
    let result = match request["method"].as_str() {
        Some("initialize") => {
            json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "older", "version": "1"}})
        }
        Some("tools/list") => json!({"tools": [tool("echo", "optional"), tool("research", "required")]}),
        Some("notifications/initialized") => return site::Reply::new(202, "text/plain", ""),
        _ => return site::Reply::new(405, "text/plain", ""),
    };
    let answer = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
    match hit.path.ends_with("/json") {
        true => site::Reply::new(200, "application/json", answer.to_string()),
        false => site::Reply::new(200, "text/event-stream", format!("data: {answer}\n\n")),
    }
}

#[test]
fn a_remote_server_is_reached_through_the_proxy_and_its_tools_that_run_only_as_a_task_are_not_offered() {
    with_long_timeout(Setup::default()).run(async |rig| {
        let proxy = site::Site::start(older_over_http).await;
        rig.environment.insert("http_proxy".to_owned(), proxy.url.clone());
        let at = |path| json!({"url": format!("http://shop.localhost:8080/{path}")});
        list(rig, json!({"olda": at("json"), "oldb": at("events")}));
        rig.restart().await;
        rig.ask("curator", "Hello.").await;
        let seen = rig.model.last();
        let offered: Vec<_> = seen.tools().into_iter().filter(|name| name.starts_with("old")).collect();
        assert_eq!(offered, ["olda_echo", "oldb_echo"]);
        assert!(!proxy.hits("http://shop.localhost:8080/json").is_empty());
    });
}

#[test]
fn a_result_stands_once() {
    with_long_timeout(Setup::default()).run(async |rig| {
        list(rig, json!({"old": older()}));
        let long = "A line of a file.\n".repeat(20);
        let text = json!({"type": "text", "text": long});
        let picture = json!({"type": "image", "mimeType": "image/png", "data": "aaaa".repeat(60)});
        for (block, structured, kept) in [
            (&text, json!({"content": long}), Value::Null),
            (&picture, json!({"content": [picture]}), Value::Null),
            (&text, json!({"body": long, "lines": 20}), json!({"body": "(as in content)", "lines": 20})),
            (&json!({"type": "text", "text": "5"}), json!({"a": 5, "b": 5}), json!({"a": 5, "b": 5})),
        ] {
            let result =
                rig.call("old_reply", json!({"content": [block], "structuredContent": structured})).await;
            assert_eq!(result["structured"], kept);
        }
    });
}
