//! JSON-RPC on the home's socket, as an outside program speaks it.

use std::{os::unix::fs::PermissionsExt, sync::Arc};

use silica::{
    Engine,
    commands::{Ruling, method_names},
};
use silica_tests::{Rig, Setup, Value, call, http, json, say, steps};
use tokio::{io::AsyncWriteExt, sync::Semaphore};

use crate::cli::binary::{Socket, request};

fn codes(response: &Value) -> (i64, &str) {
    let error = &response["error"];
    (error["code"].as_i64().unwrap(), error["data"]["code"].as_str().unwrap())
}

/// Makes each turn write a file outside the workspace, which raises a question.
fn ask_to_write(rig: &Rig) {
    let write = json!({"action": "write", "path": rig.files.join("a.txt"), "content": "hello"});
    rig.model.script(steps([call("disk", write)]));
}

#[test]
fn a_plain_request_gets_exactly_one_line() {
    Setup::default().run(async |rig| {
        let mut socket = Socket::connect(&rig.home).await;
        let asked = socket.request("ask", json!({"being": "curator", "message": "Hi"})).await;
        let turn = rig.events("message_received").await[0].seq;
        let usage = &rig.events("model_responded").await[0].data["cost"];
        let context = json!({"tokens": 110, "window": 1_000_000});
 let result = json!({"turn": turn, "conversation": "conversation-2", "reply": "done", "usage": usage, "context": context});
        assert_eq!(asked, json!({"jsonrpc": "2.0", "id": 1, "result": result}));

        let called = socket.request("call", json!({"tool": "none", "arguments": {}})).await;
        assert_eq!(called["result"]["error"]["code"], "unknown_tool");

        socket.send_raw(b"\r\n{\"jsonrpc\":\"2.0\",\"id\":\"no params\",\"method\":\"status\"}\r").await;
        let status = socket.receive().await.unwrap();
        assert_eq!((&status["id"], &status["result"]["beings"]), (&json!("no params"), &json!(1)));
    });
}

#[test]
fn a_failed_turn_is_an_error_with_our_code() {
    Setup::new(|_| http(401, "wrong key")).run(async |rig| {
        let asked = Socket::connect(&rig.home).await.request("ask", json!({"message": "Hi"})).await;
        assert_eq!(codes(&asked), (-32000, "failed"));
        assert!(asked["error"]["message"].as_str().unwrap().contains("wrong key"), "{asked}");
    });
}

#[test]
fn bad_input_gets_its_standard_code_and_the_connection_goes_on() {
    Setup::default().run(async |rig| {
        let mut socket = Socket::connect(&rig.home).await;
        let (deep, long) = ("[".repeat(100_000), vec![b'x'; (16 << 20) + 1]);
        let wide = format!("[{}0]", "0,".repeat(1 << 20));
        let commas = json!(format!("\"{}", ",".repeat(1 << 20))).to_string();
        let invalid = "invalid_arguments";
        let cases: [(&[u8], _, _); 15] = [
            (b"{not json", (-32700, invalid), "not one JSON message"),
            (b"\"\xff\"", (-32700, invalid), "not UTF-8"),
            (deep.as_bytes(), (-32700, invalid), "recursion"),
            (&long, (-32600, "limit"), "16 MiB"),
            (wide.as_bytes(), (-32600, "limit"), "values"),
            (commas.as_bytes(), (-32600, invalid), "is an object"),
            (b"7", (-32600, invalid), "is an object"),
            (b"[]", (-32600, invalid), "a batch has"),
            (br#"{"id":1,"method":"status"}"#, (-32600, invalid), "jsonrpc"),
            (br#"{"jsonrpc":"2.0","id":{},"method":"status"}"#, (-32600, invalid), "id"),
            (br#"{"jsonrpc":"2.0","method":1}"#, (-32600, invalid), "method"),
            (br#"{"jsonrpc":"2.0","id":1,"method":"nope"}"#, (-32601, "not_found"), "status"),
            (br#"{"jsonrpc":"2.0","id":1,"method":"ask"}"#, (-32602, invalid), "`message`"),
            (br#"{"jsonrpc":"2.0","id":1,"method":"ask","params":["a"]}"#, (-32602, invalid), "by name"),
            (
                br#"{"jsonrpc":"2.0","id":1,"method":"cancel","params":{"turn":9}}"#,
                (-32000, "not_found"),
                "no turn",
            ),
        ];
        for (line, expected, words) in cases {
            socket.send_raw(line).await;
            let response = socket.receive().await.unwrap();
            assert_eq!(codes(&response), expected, "{response}");
            assert!(response["error"]["message"].as_str().unwrap().contains(words), "{response}");
        }
        assert_eq!(socket.request("ask", json!({"message": "Hi"})).await["result"]["reply"], "done");
    });
}

#[test]
fn batches_are_answered_together_and_notifications_never() {
    Setup::default().run(async |rig| {
        let mut socket = Socket::connect(&rig.home).await;
        let notification = json!({"jsonrpc": "2.0", "method": "ask", "params": {"message": "Hi"}});
        let unknown = json!({"jsonrpc": "2.0", "method": "nope"});
        for unanswered in [notification.clone(), unknown, json!([notification])] {
            socket.send_raw(unanswered.to_string().as_bytes()).await;
        }
        let batch = json!([
            request("a", "status", json!({})),
            notification,
            5,
            request("b", "events.subscribe", json!({}))
        ]);
        socket.send_raw(batch.to_string().as_bytes()).await;
        let responses = socket.receive().await.unwrap();
        let seen = responses.as_array().unwrap().iter().map(|one| json!([one["id"], one["error"]["code"]]));
        assert_eq!(Value::from_iter(seen), json!([["a", null], [null, -32600], ["b", -32600]]));
        socket.0.shutdown().await.unwrap();
        assert_eq!(socket.receive().await, None);
        assert_eq!(rig.events("turn_finished").await.len(), 3);
    });
}

#[test]
fn requests_on_one_connection_run_side_by_side_and_start_in_order() {
    Setup::default().run(async |rig| {
        let gate = Arc::new(Semaphore::new(0));
        let held = say("late").after(&gate);
        rig.model.script(move |_| held.clone());
        let mut socket = Socket::connect(&rig.home).await;
        socket.send("slow", "ask", json!({"message": "first"})).await;
        // These are more requests than may be in flight at once.
        for number in 0..300 {
            socket.send(number, "ask", json!({"message": number.to_string(), "wait": false})).await;
        }
        for _ in 0..300 {
            let response = socket.receive().await.unwrap();
            assert!(response["id"].is_number() && response["result"]["turn"].is_number(), "{response}");
        }
        let messages = rig.events("message_received").await;
        let order = messages
            .iter()
            .skip(1)
            .map(|message| message.data["text"].as_str().unwrap().parse::<u32>().unwrap());
        assert!(order.eq(0..300));
        gate.add_permits(1);
        assert_eq!(socket.receive().await.unwrap()["result"]["reply"], "late");
    });
}

#[test]
fn a_client_that_asks_for_updates_gets_them_and_can_answer_on_the_same_connection() {
    Setup::default().run(async |rig| {
        ask_to_write(rig);
        let mut socket = Socket::connect(&rig.home).await;
        socket.request("hello", json!({"channel": "phone"})).await;
        socket.send("turn", "ask", json!({"message": "Write.", "updates": true})).await;
        let mut updates = Vec::new();
        let reply = loop {
            let message = socket.receive().await.unwrap();
            if message["id"] == "turn" {
                break message;
            }
            let item = &message["params"]["item"];
            if message["method"] == "update"
                && message["params"]["request"] == "turn"
                && item["update"] != "text"
            {
                updates.push(item["update"].as_str().unwrap().to_owned());
            }
            if item["update"] == "question" {
                socket.send("answer", "approvals.allow", json!({"id": item["approval"]["id"]})).await;
            }
        };
        assert_eq!(reply["result"]["reply"], "done");
        let expected = [
            "accepted",
            "started",
            "said",
            "tool_called",
            "question",
            "answered",
            "diff",
            "tool_finished",
            "said",
        ];
        assert_eq!(updates, expected);
        assert_eq!(rig.events("approval_answered").await[0].data["by"]["channel"], "phone");
        assert!(rig.files.join("a.txt").exists());
    });
}

#[test]
fn a_disconnect_cancels_nothing_and_a_half_close_still_gets_its_answer() {
    Setup::default().run(async |rig| {
        ask_to_write(rig);
        let mut gone = Socket::connect(&rig.home).await;
        gone.send(1, "ask", json!({"message": "Write.", "updates": true})).await;
        let question = rig.question().await;
        drop(gone);

        let mut half = Socket::connect(&rig.home).await;
        let unended =
            request(1, "follow", json!({"turn": rig.events("message_received").await[0].seq})).to_string();
        half.0.write_all(unended.as_bytes()).await.unwrap();
        half.0.shutdown().await.unwrap();

        let deny = json!({"id": question.id, "reason": "not there"});
        assert!(Socket::connect(&rig.home).await.request("approvals.deny", deny).await["result"].is_object());
        let followed = half.receive().await.unwrap();
        assert_eq!(followed["result"]["failed_calls"][0]["error"]["code"], "denied", "{followed}");
        assert_eq!(half.receive().await, None);
    });
}

#[test]
fn a_subscription_yields_events_until_it_is_ended() {
    Setup::default().run(async |rig| {
        let mut socket = Socket::connect(&rig.home).await;
        socket.send("mine", "events.subscribe", json!({"kind": "message_received"})).await;
        socket.request("status", json!({})).await;
        let turn = rig.tell("curator", "Hi").await;
        let event = socket.receive().await.unwrap();
        assert_eq!((&event["method"], &event["params"]["request"]), (&json!("event"), &json!("mine")));
        assert_eq!(event["params"]["item"]["seq"], json!(turn));

        socket.send("end", "events.unsubscribe", json!({"request": "mine"})).await;
        let mut ended = [socket.receive().await.unwrap(), socket.receive().await.unwrap()];
        ended.sort_by_key(|response| response["id"].to_string());
        assert_eq!(
            ended.map(|response| json!([response["id"], response["result"]])),
            [json!(["end", {}]), json!(["mine", {}])]
        );
        rig.ask("curator", "Again").await;
        assert_eq!(socket.request("status", json!({})).await["id"], 1);
    });
}

#[test]
fn a_shutdown_answers_those_who_wait_and_removes_the_file() {
    Setup::default().run(async |rig| {
        ask_to_write(rig);
        let mut socket = Socket::connect(&rig.home).await;
        socket.send(1, "ask", json!({"message": "Write."})).await;
        rig.question().await;
        rig.stop().await;
        let answer = socket.receive().await.unwrap();
        assert_eq!(codes(&answer), (-32000, "failed"));
        assert!(!rig.home.join("silica.sock").exists());
        rig.start().await;
        rig.answer(Ruling::allow()).await;
        rig.idle().await;
        assert!(rig.files.join("a.txt").exists());
    });
}

#[test]
fn a_subscriber_does_not_keep_a_dropped_engine_running() {
    Setup::default().run(async |rig| {
        rig.stop().await;
        let engine: Engine = rig.builder().open().await.unwrap();
        let mut socket = Socket::connect(&rig.home).await;
        socket.send("mine", "events.subscribe", json!({})).await;
        socket.request("status", json!({})).await;
        drop(engine);
        rig.start().await;
        while socket.receive().await.is_some() {}
        assert!(Socket::connect(&rig.home).await.request("status", json!({})).await["result"].is_object());
    });
}

#[test]
fn the_file_is_private_replaces_a_stale_one_and_can_be_left_out() {
    Setup::default().run(async |rig| {
        let path = rig.home.join("silica.sock");
        rig.stop().await;
        drop(std::os::unix::net::UnixListener::bind(&path).unwrap());
        rig.start().await;
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(Socket::connect(&rig.home).await.request("status", json!({})).await["result"].is_object());

        rig.stop().await;
        let engine = rig.builder().socket(false).open().await.unwrap();
        assert!(!path.exists());
        engine.shut_down().await.unwrap();
    });
}

#[test]
fn every_method_is_in_the_manual() {
    let manual = include_str!("../../docs/socket.md");
    let missing = method_names().filter(|name| !manual.contains(&format!("`{name}`")));
    assert_eq!(missing.collect::<Vec<_>>(), [""; 0]);
}
