//! Commands that outlast their call.

use silica::ErrorCode;
use silica_tests::*;

use super::{as_ada, confined_being, setup};

/// Starts a command in the background, and returns its id once it has printed something.
async fn start(rig: &Rig, mut arguments: Value) -> Value {
    (arguments["background"], arguments["timeout"]) = (true.into(), 0.05.into());
    let mut report = rig.call_as("Ada", "shell", arguments).await.unwrap();
    while report["stdout"] == "" {
        report = act(rig, "read", &report["id"], 0.05).await.unwrap();
    }
    report["id"].clone()
}

async fn act(rig: &Rig, action: &str, id: &Value, timeout: f64) -> Result<Value, silica::Error> {
    rig.call_as("Ada", "shell", json!({"action": action, "id": id, "timeout": timeout})).await
}

#[test]
fn a_server_is_reached_by_later_commands_and_by_the_user_until_it_is_stopped() {
    setup().run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let (url, line) = (
            format!("http://localhost:{port}/page"),
            format!("echo hi > page; python3 -m http.server {port}"),
        );
        let unallowed = rig.call_as("Ada", "shell", json!({"command": line, "ports": [port]})).await;
        assert_eq!(unallowed.unwrap_err().code, ErrorCode::Denied);

        let id = start(rig, json!({"command": line})).await;
        assert_eq!(as_ada(rig, &format!("curl -s {url}")).await.unwrap()["stdout"], "hi\n");
        let listed = rig.call_as("Ada", "shell", json!({"action": "list"})).await.unwrap();
        assert_eq!(listed["items"], json!([{"id": id, "command": line, "running": true}]));
        assert_eq!(
            rig.try_call("shell", json!({"action": "stop", "id": id})).await.unwrap_err().code,
            ErrorCode::NotFound
        );
        assert!(act(rig, "stop", &id, 1.0).await.unwrap()["stderr"].as_str().unwrap().contains("GET /page"));
        assert!(as_ada(rig, &format!("curl -s {url}")).await.is_err());

        rig.rule("network", format!("localhost:{port}"), "allow").await;
        start(rig, json!({"command": line, "ports": [port]})).await;
        let page = rig.call("network", json!({"action": "get", "url": url})).await;
        assert!(page.to_string().contains("200"), "{page}");
    });
}

#[test]
fn a_background_command_fails_the_call_that_reads_its_end_and_ends_with_the_engine() {
    setup().setting("limits.background_commands", 1).run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        let id =
            start(rig, json!({"command": "echo a; until [ -e go ]; do sleep 0.01; done; echo b; exit 4"}))
                .await;
        let second = rig.call_as("Ada", "shell", json!({"command": "true", "background": true})).await;
        assert_eq!(second.unwrap_err().code, ErrorCode::Limit);
        as_ada(rig, "touch go").await.unwrap();
        assert_eq!(act(rig, "read", &id, 60.0).await.unwrap_err().message, "exit code 4\nstdout:\nb");

        let id = start(rig, json!({"command": "exec 9>lock; flock 9; echo a; sleep 1000"})).await;
        rig.restart().await;
        std::fs::File::open(rig.workspace("Ada").join("lock")).unwrap().lock().unwrap();
        assert_eq!(act(rig, "read", &id, 1.0).await.unwrap_err().code, ErrorCode::NotFound);
    });
}
