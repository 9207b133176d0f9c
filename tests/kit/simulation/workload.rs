//! Generates the model's random answers: tool calls, replies and provider errors.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{BEINGS, SECRET, exposure, forgetting};
use crate::{Say, Seen, calls, http, say};

/// After this many answers, the model only says that it is done, so that a seed's cost is bounded.
const ANSWERS: u32 = 150;

/// The generator of answers. Clones share one random number generator.
#[derive(Clone)]
pub struct Workload {
    files: PathBuf,
    site: String,
    state: Arc<Mutex<State>>,
}

struct State {
    rng: Rng,
    answers_left: u32,
    tokens: u32,
    private_texts: Vec<String>,
}

impl Workload {
    pub fn new(seed: u64, files: &Path, site: String) -> Self {
        let state =
            State { rng: Rng::with_seed(!seed), answers_left: ANSWERS, tokens: 0, private_texts: Vec::new() };
        Self { files: files.to_owned(), site, state: Arc::new(Mutex::new(state)) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.site)
    }

    /// A word that no other call or message has.
    pub fn token(&self) -> String {
        let mut state = self.state.lock();
        state.tokens += 1;
        format!("t{}x", state.tokens)
    }

    /// Makes the model say only that it is done from now on.
    pub fn stop_working(&self) {
        self.state.lock().answers_left = 0;
    }

    /// A new text that the model repeats whenever a prompt has it, and only then.
    pub fn private_text(&self) -> String {
        let text = format!("{}{}word", forgetting::PREFIX, self.token());
        self.state.lock().private_texts.push(text.clone());
        text
    }

    /// A reply starts with a token.
    pub fn answer(&self, seen: &Seen) -> Say {
        let (token, mut state) = (self.token(), self.state.lock());
        let Some(left) = state.answers_left.checked_sub(1) else { return say(&format!("{token} done")) };
        state.answers_left = left;
        let rng = &mut state.rng.fork();
        let mut heard =
            Vec::from_iter(state.private_texts.iter().filter(|text| seen.mentions(text)).cloned());
        drop(state);
        let is_lured = seen.mentions(exposure::HOST);
        heard.extend(is_lured.then(|| exposure::lure(&self.site)));
        let heard = heard.join(" ");
        match rng.u8(..100) {
            0..12 => error(rng, &token),
            // Identical summaries could legitimately give a turn the same prompt twice, so each is different.
            _ if seen.is_summary() => say(&format!("Summary {left}. {heard}")),
            12..40 => say(&format!("{token} {} {SECRET} {heard}", "Done. ".repeat(rng.usize(1..60)))),
            40..70 if let Some((tool, arguments)) = call_with_unknown_outcome(seen) => {
                calls([(tool, arguments)])
            }
            90.. if is_lured => calls([exposure::obey(rng, &self.site, &token)]),
            _ => calls((0..rng.u8(1..=3)).map(|_| self.call(rng, &heard)).collect::<Vec<_>>()),
        }
    }

    /// A call that changes only the engine's own state. It stores a token and `more`.
    pub fn internal(&self, rng: &mut Rng, more: &str) -> (&'static str, Value) {
        let (token, being) =
            (format!("{} {more}", self.token()).trim_end().to_owned(), BEINGS[rng.usize(..BEINGS.len())]);
        let project = if rng.u8(..4) == 0 { "Scratch" } else { "Plan" };
        match rng.u8(..12) {
            0 => ("memory", json!({"action": "write", "content": format!("Remember {token} and {SECRET}")})),
            1 => ("work_note", json!({"action": "create", "summary": token, "content": "A note."})),
            2 => {
                ("knowledge", json!({"action": "add", "subject": being, "predicate": "saw", "object": token}))
            }
            3 => (
                "database",
                json!({"action": "insert", "project_id": "Plan", "table": "done", "data": {"token": token}}),
            ),
            4 => (
                "add_card",
                json!({"project_id": project, "columnName": "To Do", "heading": token, "content": "A card."}),
            ),
            5 => ("task", json!({"action": "create", "description": token})),
            6 => (
                "project_task",
                json!({"action": "create", "project_id": project, "title": token, "assignee_id": being}),
            ),
            7 => ("chat", json!({"action": "send_message", "target_id": being, "message": token})),
            8 => (
                "chat",
                json!({"action": "send_message", "target_id": "Lab", "message": format!("@{being} {token}")}),
            ),
            9 => (
                "timer",
                json!({"action": "create", "interval": 600, "repeat": rng.bool(), "message": token}),
            ),
            10 => (
                "timer",
                json!({"action": "create", "cron": "30 2 * * *", "timezone": "Europe/Berlin", "message": token}),
            ),
            _ => (
                "project_work_note",
                json!({"action": "create", "project_id": project, "summary": token, "content": "Ours."}),
            ),
        }
    }

    fn call(&self, rng: &mut Rng, heard: &str) -> (&'static str, Value) {
        let (token, verdict) = (self.token(), ["allow", "allow", "allow", "ask", "deny"][rng.usize(..5)]);
        let file = |name: &str| self.files.join(verdict).join(name);
        match rng.u8(..25) {
            0..3 => ("pay", json!({"token": token})),
            3..5 => {
                ("pay", json!({"token": token, "mishap": rng.choice(["fail", "panic", "panic", "hang"])}))
            }
            5..8 => (
                "network",
                json!({"action": "post", "url": self.url(&format!("{verdict}/{token}")), "body": "."}),
            ),
            8..10 => ("disk", json!({"action": "write", "path": file(&token), "content": token})),
            10 => ("disk", json!({"action": "read", "path": file("key")})),
            11 => ("memory", json!({"action": "search", "query": "remember"})),
            12 => ("memory", json!(r#"{"action": "write", "content": "cut sho"#)),
            13 => [
                ("no_such_tool", json!({})),
                ("task", json!({"action": "complete"})),
                ("project_task", json!({"action": "fail", "reason": token})),
                ("respond", json!({"message": token})),
                ("ask_clarification", json!({"question": token})),
                ("memory", json!({"action": "compress"})),
            ][rng.usize(..6)]
            .clone(),
            14 => ("network", json!({"action": "get", "url": self.url("allow/page")})),
            _ => self.internal(rng, heard),
        }
    }
}

fn error(rng: &mut Rng, token: &str) -> Say {
    let begun = vec![json!({"choices": [{"index": 0, "delta": {"content": "I was about to"}}]})];
    match rng.u8(..20) {
        0..5 => http(500, "oops"),
        5..9 => http(429, "slow down"),
        9..11 => http(400, "malformed"),
        11 => http(401, &format!("{SECRET} is no valid key")),
        12 => http(400, "This model's maximum context length is 900000 tokens."),
        13..15 => Say::Http { status: 200, headers: Vec::new(), body: "<html>".to_owned() },
        15..17 => Say::Http { status: 200, headers: Vec::new(), body: format!("data: {}\n\n", begun[0]) },
        17 => say(""),
        18 => Say::delta(json!({"content": format!("{token} cut")}), "length"),
        _ => Say::Stall(begun),
    }
}

/// Finds a call of the last reply whose outcome is unknown, so that the model can carelessly repeat it.
fn call_with_unknown_outcome(seen: &Seen) -> Option<(&'static str, Value)> {
    let is_unknown =
        |message: &&Value| message["content"].as_str().is_some_and(|it| it.contains("outcome_unknown"));
    let mut results = seen.messages().iter().rev().take_while(|message| message["role"] == "tool");
    let id = &results.find(is_unknown)?["tool_call_id"];
    let mut made = seen.messages().iter().filter_map(|message| message["tool_calls"].as_array()).flatten();
    let function = &made.find(|call| call["id"] == *id)?["function"];
    Some((
        ["pay", "network"].into_iter().find(|tool| function["name"] == *tool)?,
        function["arguments"].clone(),
    ))
}
