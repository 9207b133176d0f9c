//! A model's provider that goes down, revokes keys, and keeps its own account of the tokens that it has billed.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use silica::{Clock, Timestamp};

use crate::site::{Hit, Reply, Site};

#[derive(Default)]
pub struct Provider {
    pub is_down: bool,
    pub is_wordy: bool,
    /// The key that it takes, unless that was revoked.
    pub key: Option<String>,
    /// How far the engine's clock is ahead of the true time.
    pub clock_error_ms: i64,
    pub bills: Vec<Bill>,
}

/// A request that was answered.
pub struct Bill {
    /// The true time.
    pub time: Timestamp,
    pub is_clock_right: bool,
    pub tokens: u64,
    /// What the request was for.
    pub kind: &'static str,
    pub bytes: usize,
}

impl Provider {
    /// Returns the provider and its URL.
    pub async fn start(clock: Clock) -> (Arc<Mutex<Self>>, String) {
        let provider = Arc::<Mutex<Self>>::default();
        let serving = Arc::clone(&provider);
        let site = Site::unrecorded(move |hit| serving.lock().answer(hit, clock.now())).await;
        (provider, site.at("/v1"))
    }

    fn answer(&mut self, hit: &Hit, now: Timestamp) -> Reply {
        let error = |status, message: &str| {
            Reply::new(status, "application/json", json!({"error": {"message": message}}).to_string())
        };
        let key = hit.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        if hit.path != "/v1/chat/completions" {
            return error(404, "no such route");
        } else if self.is_down {
            return error(503, "overloaded");
        } else if key.is_none() || key != self.key.as_deref() {
            return error(401, "the key was revoked");
        }
        let request: Value = serde_json::from_slice(&hit.body).unwrap();
        let messages = request["messages"].as_array().unwrap();
        let (system, last) = (messages[0]["content"].as_str().unwrap(), &messages[messages.len() - 1]);
        let opening = last["content"].as_str().unwrap_or_default();
        let kinds =
            [("You write the summary", "summary"), ("A timer woke", "timer"), ("A trigger woke", "trigger")];
        let kind = match kinds.into_iter().find(|(words, _)| system.contains(words)) {
            Some((_, kind)) => kind,
            None if last["role"] == "tool" || opening.contains("Chat number") => "chat",
            None => "task",
        };
        let (delta, finish) = if kind == "chat" && last["role"] == "user" {
            let fact = format!("Garden fact {}: {}", self.bills.len(), "the garden needs water. ".repeat(8));
            let arguments = json!({"action": "write", "content": fact}).to_string();
            let call = json!({"index": 0, "id": "a", "type": "function", "function": {"name": "memory", "arguments": arguments}});
            (json!({"tool_calls": [call]}), "tool_calls")
        } else {
            (json!({"content": format!("DONE: reply {:05}", self.bills.len())}), "stop")
        };
        let most = request["max_tokens"].as_u64().or(request["max_completion_tokens"].as_u64()).unwrap();
        let (prompt, output) = (hit.body.len() as u64 / 4, if self.is_wordy { most - 1 } else { 20 });
        self.bills.push(Bill {
            time: Timestamp(now.0 - self.clock_error_ms),
            is_clock_right: self.clock_error_ms == 0,
            tokens: prompt + output,
            kind,
            bytes: hit.body.len(),
        });
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish}]);
        let chunk =
            json!({"choices": choices, "usage": {"prompt_tokens": prompt, "completion_tokens": output}});
        Reply::new(200, "text/event-stream", format!("data: {chunk}\n\ndata: [DONE]\n\n"))
    }
}
