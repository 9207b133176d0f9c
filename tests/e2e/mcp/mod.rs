//! Both directions of MCP, against the official Python SDK and its reference time server, which `./test` installs.

mod login;
mod older;

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use silica::{ErrorCode, commands::Status};
use silica_tests::*;
use tokio::process::{Child, Command};

use crate::{
    audit::sent::{USER, givers, sent, sha256},
    cli::binary::Binary,
    shell::ended,
};

fn here(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(file)
}

pub(crate) fn python() -> PathBuf {
    let python = here("../target/test-python/bin/python");
    assert!(python.exists(), "run ./test once, which installs the MCP SDK");
    python
}

fn fixture() -> Value {
    json!({"command": python(), "args": [here("e2e/mcp/server.py")]})
}

fn list(rig: &Rig, servers: Value) {
    std::fs::write(rig.home.join("mcp.json"), json!({"mcpServers": servers}).to_string()).unwrap();
}

/// Returns a setup with a long timeout, because Python is slow to start on a busy machine.
fn with_long_timeout(setup: Setup) -> Setup {
    setup.setting("limits.mcp_wait_seconds", 120)
}

/// Starts a server for HTTP, and waits until it listens.
async fn on_a_port(script: &str) -> (Child, u16) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut server = Command::new(python());
    server.arg(here(script)).arg(port.to_string()).stdout(Stdio::null()).stderr(Stdio::null());
    let server = server.kill_on_drop(true).spawn().unwrap();
    while tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_err() {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    (server, port)
}

#[test]
fn the_reference_servers_tools_are_offered_gated_and_logged() {
    let convert = json!({"source_timezone": "UTC", "time": "09:00", "target_timezone": "Asia/Tokyo"});
    with_long_timeout(Setup::new(steps([call("time_convert_time", convert.clone())]))).run(async |rig| {
        let time = json!({"command": python(), "args": ["-m", "mcp_server_time", "--local-timezone", "UTC"], "readOnlyTools": ["get_current_time"]});
        list(rig, json!({"time": time}));
        rig.being("Ada").await;
        assert_eq!(rig.call_as("Ada", "time_convert_time", convert).await.unwrap_err().code, ErrorCode::Denied);
        rig.rule("function", "time", "allow").await;
        rig.ask("Ada", "What is nine in Tokyo?").await;
        let seen = rig.model.last();
        assert!(seen.tools().contains(&"time_get_current_time"));
        assert!(seen.results()[0]["result"]["content"].as_str().unwrap().contains("T18:00:00+09:00"));
        assert_eq!(rig.events("permission_decided").await.pop().unwrap().data["inputs"]["request"]["resource"], "time.convert_time");
        let left = sent(rig, silica::Way::Mcp).await.remove(0);
        assert_eq!((&*left.destination, &*left.action, &*left.permissions[0].resource), ("mcp:time", "convert_time", "time"));
        assert!(left.sha256.is_some() && left.note.is_some());

        let error = rig.call_as("Ada", "time_get_current_time", json!({"timezone": "Mars/Olympus"})).await.unwrap_err();
        assert!(error.message.contains("Mars/Olympus"), "{error}");
        assert_eq!(rig.events("effect_started").await.len(), 1, "only what the user didn't call a read is a write");
    });
}

#[test]
fn a_server_gets_its_secret_is_restarted_when_it_dies_and_ends_when_it_is_unlisted() {
    with_long_timeout(Setup::default()).env("MY_TOKEN", "tok-0123456789abcdef").env("PRIVATE", "x").run(async |rig| {
        let mut server = fixture();
        server["env"] = json!({"TOKEN": "{{secret:MY_TOKEN}}", "API_KEY": "pasted-0123456789", "MODE": "${env:PRIVATE}${UNSET:-y}"});
        list(rig, json!({"py": server}));
        assert_eq!(rig.call("py_variable", json!({"name": "TOKEN"})).await["content"], "{{secret:MY_TOKEN}}");
        assert_eq!(rig.call("py_variable", json!({"name": "API_KEY"})).await["content"], "{{secret:MCP_PY_API_KEY}}");
        assert_eq!(rig.call("py_variable", json!({"name": "MODE"})).await["content"], "xy");
        let leak = rig.try_call("py_variable", json!({"name": "{{secret:MY_TOKEN}}"})).await;
        assert_eq!(leak.unwrap_err().code, ErrorCode::Denied);
        assert_eq!(rig.call("py_variable", json!({"name": "PRIVATE"})).await["content"], "unset");
        assert_eq!(
            rig.call("py_picture", json!({})).await["images"],
            json!([rig.events("bytes_stored").await[0].seq])
        );

        assert_eq!(rig.try_call("py_die", json!({})).await.unwrap_err().code, ErrorCode::OutcomeUnknown);
        assert_eq!(rig.wait_for("worker_restarted", 1).await[0].data["worker"], "mcp:py");
        let earlier = rig.call("py_process", json!({})).await;
        kill_loop(rig.core(), "mcp:py").await;
        ended(earlier["content"].as_str().unwrap()).await;
        let process = rig.call("py_process", json!({})).await;
        list(rig, json!({}));
        assert_eq!(rig.try_call("py_process", json!({})).await.unwrap_err().code, ErrorCode::UnknownTool);
        ended(process["content"].as_str().unwrap()).await;
    });
}

#[test]
fn a_server_is_reached_over_streamable_http() {
    with_long_timeout(Setup::default()).run(async |rig| {
        let (mut server, port) = on_a_port("e2e/mcp/server.py").await;
        list(rig, json!({"web": {"type": "http", "url": format!("http://127.0.0.1:{port}/mcp")}}));
        assert_eq!(rig.call("web_add", json!({"a": 2, "b": 3})).await, json!({"content": "5"}));
        server.kill().await.unwrap();
        // The first call may still use the old connection, and then its outcome is unknown.
        rig.try_call("web_add", json!({"a": 1, "b": 1})).await.unwrap_err();
        let error = rig.try_call("web_add", json!({"a": 2, "b": 2})).await.unwrap_err();
        assert!(error.code == ErrorCode::Failed && error.message.contains("can't be reached"), "{error:?}");

        let left = sent(rig, silica::Way::Mcp).await;
        let hash = |a, b| sha256(json!({"a": a, "b": b}).to_string());
        let first = left.iter().find(|item| item.action == "add").unwrap();
        assert_eq!((&*first.destination, first.sha256), (&*format!("http://127.0.0.1:{port}"), hash(2, 3)));
        assert_eq!(givers(first), [(silica::audit::PermitKind::OwnAct, USER)]);
        assert!(
            left.iter().all(|item| item.sha256 != hash(2, 2) && !item.permissions.is_empty()),
            "{left:?}"
        );
    });
}

#[test]
fn a_server_that_is_stuck_in_a_call_is_restarted() {
    with_long_timeout(Setup::default()).run(async |rig| {
        let mut server = fixture();
        server["timeoutSeconds"] = 5.into();
        list(rig, json!({"py": server}));
        let before = rig.call("py_process", json!({})).await;
        assert_eq!(rig.try_call("py_freeze", json!({})).await.unwrap_err().code, ErrorCode::OutcomeUnknown);
        assert_ne!(rig.call("py_process", json!({})).await, before);
        assert_eq!(rig.wait_for("worker_restarted", 1).await[0].data["worker"], "mcp:py");
        ended(before["content"].as_str().unwrap()).await;
    });
}

#[test]
fn servers_that_never_answer_or_never_start_are_done_without() {
    Setup::default().setting("limits.mcp_wait_seconds", 1).run(async |rig| {
        let file = r#"{"mcpServers": { // as people write it
            "mute": {"command": "/bin/sh", "args": ["-c", "exec sleep $0", 1000]},
            "missing": {"command": "/no/such/program"},
            "vague": {"args": []},
            "off": {"command": "/no/such/program", "disabled": true},
        }}"#;
        std::fs::write(rig.home.join("mcp.json"), format!("\u{feff}{file}")).unwrap();
        assert_eq!(rig.ask("curator", "Hello.").await, "done");
        let notices = rig.wait_for("notice_posted", 2).await;
        assert_eq!(
            notices[0].data["text"],
            "The MCP server vague is left out: it needs either `command` or `url`"
        );
        assert!(
            notices[1].data["text"]
                .as_str()
                .unwrap()
                .contains("missing keeps failing: /no/such/program can't be started")
        );
        let crashed = rig.engine().run(Status {}).await.unwrap().crashed;
        assert!(crashed.len() == 1 && crashed["mcp:missing"].breaker_open());

        std::fs::write(rig.home.join("mcp.json"), "{").unwrap();
        assert_eq!(rig.ask("curator", "Hello.").await, "done");
        assert!(
            rig.events("notice_posted").await[2].data["text"]
                .as_str()
                .unwrap()
                .contains("mcp.json can't be used")
        );
    });
}

#[test]
fn a_server_that_ignores_its_input_does_not_outlive_a_killed_engine() {
    Setup::default().run(async |rig| {
        let id_file = rig.files.join("id");
        list(rig, json!({"mute": {"command": "/bin/sh", "args": ["-c", "echo $$ > \"$0\"; exec /bin/sleep 1000", id_file]}}));
        let binary = Binary::instead_of(rig).await;
        let engine = binary.serve().await;
        let _listing = binary.start(&["tools"]);
        let id = crate::shell::written(&id_file).await;
        engine.kill().await;
        ended(&id).await;
    });
}

#[test]
fn the_sdks_client_gets_a_beings_tools_and_rights_and_can_ask_it() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        rig.rule("function", "*", "allow").await;
        rig.call("config", json!({"action": "write", "key": "limits.mcp_wait_seconds", "value": 600})).await;
        Binary::instead_of(rig).await.stdout(&["mcp"]).await;
        list(rig, json!({"py": fixture()}));
        let mut client = Command::new(python());
        client.arg(here("e2e/mcp/client.py")).args([
            env!("CARGO_BIN_EXE_silica-under-test"),
            "mcp",
            "--as",
            "Ada",
        ]);
        let ran =
            client.env_clear().envs(&rig.environment).env("SILICA_HOME", &rig.home).output().await.unwrap();
        let seen: Value = serde_json::from_slice(&ran.stdout)
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&ran.stderr)));

        let offered = |tool: &str| seen["tools"].as_array().unwrap().contains(&json!(tool));
        assert!(offered("disk") && offered("ask_being") && !offered("silicon_manager"));
        let results = seen["results"].as_array().unwrap();
        let outcomes: Vec<_> = results
            .iter()
            .map(|result| (result["flagged"] == true, result["error"]["code"].as_str()))
            .collect();
        assert_eq!(
            outcomes,
            [(false, None), (true, Some("denied")), (true, Some("denied")), (false, None), (false, None)]
        );
        assert!(
            seen["pictures"].to_string().starts_with(r#"[["image/png","iVBORw0KGgo"#),
            "{}",
            seen["pictures"]
        );
        assert!(results[4].get("pictures").is_none(), "a picture is not in the text too");
        assert_eq!(results[3]["result"]["reply"], "done");
        assert_eq!(std::fs::read_to_string(rig.workspace("Ada").join("a.txt")).unwrap(), "hello");
        rig.start().await;
        assert!(rig.events("tool_called").await.pop().unwrap().data["origin"]["as_being"].is_object());
        assert_eq!(rig.events("message_relayed").await.len(), 1);
    });
}

#[test]
fn resources_and_prompts_can_be_listed_and_read_in_the_current_revision() {
    with_long_timeout(Setup::default()).run(async |rig| {
        list(rig, json!({"py": fixture()}));
        assert_eq!(rig.call("py_revision", json!({})).await["content"], "2026-07-28");
        assert_eq!(rig.call("py_resources", json!({})).await["items"][0]["uri_template"], "tea://{kind}");
        assert_eq!(
            rig.call("py_resources", json!({"uri": "tea://green"})).await["content"],
            "Steep green tea."
        );
        assert_eq!(rig.call("py_prompts", json!({})).await["items"][0]["arguments"][0]["name"], "cups");
        let prompt = json!({"name": "brew", "arguments": {"cups": 2}});
        assert_eq!(rig.call("py_prompts", prompt).await["content"], "Brew 2 cups.");
    });
}

#[test]
fn servers_are_added_and_removed_with_comments_kept_and_one_that_fails_is_named() {
    Setup::default().run(async |rig| {
        let file = rig.home.join("mcp.json");
        std::fs::write(&file, "{\n  // Mine\n  \"servers\": {}\n}\n").unwrap();
        let silica = Binary::instead_of(rig).await;
        let added = silica.stdout(&["mcp", "add", "sad", "/bin/sh", "-c", "echo No database. >&2"]).await;
        let reason = "can't be used: it ended at once; it last wrote: No database.";
        assert_eq!(added, format!("Added sad; it {reason}\n"));
        for command in [&["ask", "Hello."][..], &["status"], &["doctor"]] {
            let ran = silica.run(command).await;
            assert!((ran.stdout + &ran.stderr).contains(&format!("sad {reason}")), "{command:?}");
        }
        assert_eq!(silica.run(&["mcp", "add", "sad", "other"]).await.code, Some(1));
        silica.stdout(&["mcp", "remove", "sad"]).await;
        assert!(silica.json(&["mcp", "list"]).await.is_empty());
        assert!(std::fs::read_to_string(file).unwrap().contains("// Mine"));
    });
}

#[test]
fn a_call_that_the_client_cancels_is_stopped() {
    Setup::default().run(async |rig| {
        let mut server = Binary::beside(rig).start(&["mcp"]);
        let client = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}});
        let write = json!({"name": "disk", "arguments": {"action": "write", "path": rig.files.join("a"), "content": ""}});
        for message in [
            json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}),
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
            json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": write}),
        ] {
            server.types(&format!("{message}\n")).await;
        }
        rig.question().await;
        let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}});
        server.types(&format!("{cancel}\n")).await;
        let finished = rig.wait_for("tool_finished", 1).await;
        assert!(finished[0].data.to_string().contains("it was cancelled"), "{finished:?}");
        assert_eq!(rig.engine().run(Status {}).await.unwrap().open_questions, 0);
    });
}
