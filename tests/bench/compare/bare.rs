//! A client that stores nothing and checks nothing. No engine can be faster against the same model.

use std::net::SocketAddr;

use serde_json::{Value, json};
use silica_tests::client::Connection;

/// Takes one turn, and returns the reply.
pub async fn turn(model: SocketAddr) -> Value {
    let mut connection = Connection::open(model).await;
    let mut messages = json!({"role": "user", "content": "Read."}).to_string();
    loop {
        let request = format!(r#"{{"model":"bench","messages":[{messages}]}}"#);
        let response = connection.fetch("POST /v1/chat/completions", &[], &request).await;
        let mut reply = parse(&response.body)["choices"][0]["message"].take();
        let call = &reply["tool_calls"][0];
        let Some(arguments) = call["function"]["arguments"].as_str().map(parse) else {
            return reply["content"].take();
        };
        let text = std::fs::read_to_string(arguments["path"].as_str().expect("a path")).expect("a file");
        let result = json!({"role": "tool", "tool_call_id": call["id"], "content": text});
        messages += &format!(",{reply},{result}");
    }
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).expect("JSON")
}
