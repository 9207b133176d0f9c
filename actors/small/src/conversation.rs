//! A request regrouped as the user's messages, each with the calls and the reply that it led to.

use chrono::NaiveDateTime;
use serde_json::Value;
use silica_events::{Dialect, Scenario, ToolSchema};
use silica_models::{Message, Request};

/// The model's answers in a round are recorded as its reasoning, with this between them.
pub(crate) const ANSWER_SEPARATOR: &str = "\n\n";
const CLOCK: &str = "[%A %Y-%m-%d %H:%M %:z]";

pub(crate) struct Conversation<'a> {
    pub system: &'a str,
    pub scenario: Scenario,
    /// The names of the built-in tools that the being has.
    pub tools: &'a [String],
    /// The tools that were added to those, which become functions of their own.
    pub added_tools: &'a [ToolSchema],
    /// The local time when the turn began.
    pub now: NaiveDateTime,
    pub past: Vec<Exchange>,
    pub current: Exchange,
    /// Whether the turn's own steps were summarised, so that it isn't known which calls were made.
    pub is_summarised: bool,
}

#[derive(Default)]
pub(crate) struct Exchange {
    /// What the engine put before the message, such as a summary, recalled memories and the board.
    pub context: String,
    pub message: String,
    /// What the model wrote for the turn so far, starting with its plan.
    pub answers: Vec<String>,
    pub calls: Vec<CompletedCall>,
    pub reply: Option<String>,
}

pub(crate) struct CompletedCall {
    pub tool: String,
    /// The result, or the error's message.
    pub outcome: Result<Value, String>,
}

impl<'a> Conversation<'a> {
    pub fn of(request: &'a Request) -> Self {
        let (prompt, occasion) = (&request.prompt, request.occasion.as_ref());
        let last = prompt.messages.iter().rposition(|message| matches!(message, Message::User { .. }));
        let (mut past, mut now, mut is_summarised) =
            (Vec::<Exchange>::new(), NaiveDateTime::default(), false);
        for (index, message) in prompt.messages.iter().enumerate() {
            match (message, past.last_mut()) {
                (Message::User { text }, _) => {
                    // An earlier message is taken to be its last paragraph.
                    let (before, message) = match occasion.filter(|_| Some(index) == last) {
                        Some(occasion) => {
                            let (before, after) =
                                text.rsplit_once(&occasion.message).unwrap_or((text.as_str(), ""));
                            is_summarised = after.contains("[End of summary]");
                            (before, occasion.message.as_str())
                        }
                        None => text.rsplit_once("\n\n").unwrap_or(("", text.as_str())),
                    };
                    // A small model would take the clock for a part of the message.
                    let mut paragraphs: Vec<&str> = before.trim_end().split("\n\n").collect();
                    paragraphs.retain(|text| {
                        NaiveDateTime::parse_from_str(text, CLOCK).map(|clock| now = clock).is_err()
                    });
                    past.push(Exchange {
                        context: paragraphs.join("\n\n"),
                        message: message.to_owned(),
                        ..Exchange::default()
                    });
                }
                (Message::Assistant { text, reasoning, calls }, Some(exchange)) => {
                    let own = reasoning.iter().filter(|reasoning| reasoning.dialect == Dialect::Local);
                    exchange
                        .answers
                        .extend(own.flat_map(|own| own.text.split(ANSWER_SEPARATOR)).map(str::to_owned));
                    exchange.reply = calls.is_empty().then(|| text.clone());
                }
                (Message::Result { tool, content, failed, .. }, Some(exchange)) => {
                    exchange
                        .calls
                        .push(CompletedCall { tool: tool.clone(), outcome: outcome(content, *failed) });
                }
                _ => {}
            }
        }
        let current = past.pop().unwrap_or_default();
        Self {
            system: &prompt.system,
            scenario: occasion.map_or(Scenario::Chat, |occasion| occasion.scenario),
            tools: occasion.map_or(&[][..], |occasion| &occasion.tools[..]),
            added_tools: &prompt.tools,
            now,
            past,
            current,
            is_summarised,
        }
    }

    /// The columns and cards of the board that is open, such as `To Do: Pack, Book hotel; Done:`.
    pub fn board(&self) -> Option<String> {
        let (_, outline) = self.current.context.split_once("[The board as it is now")?;
        let mut columns: Vec<(&str, Vec<&str>)> = Vec::new();
        for line in outline.lines() {
            match (line.split('"').nth(1), columns.last_mut()) {
                (Some(name), _) if line.starts_with("Column ") => columns.push((name, Vec::new())),
                (Some(heading), Some((_, cards))) if line.starts_with("- ") && cards.len() < 6 => {
                    cards.push(heading)
                }
                _ => {}
            }
        }
        let columns =
            columns.iter().map(|(name, cards)| format!("{name}: {}", cards.join(", ")).trim_end().to_owned());
        Some(columns.collect::<Vec<_>>().join("; "))
    }
}

/// The model's text without blank lines, which would split it when it is read back.
pub(crate) fn as_answer(text: &str) -> String {
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    if lines.is_empty() { "none".to_owned() } else { lines.join("\n") }
}

fn outcome(content: &str, failed: bool) -> Result<Value, String> {
    let mut whole: Value = serde_json::from_str(content).unwrap_or_default();
    if failed {
        return Err(whole["error"]["message"].as_str().unwrap_or("the tool gave no reason").to_owned());
    }
    match whole["result"].as_str().filter(|_| !whole["cut"].is_null()) {
        Some(start) => Ok(close(start)),
        None => Ok(whole.get_mut("result").map(Value::take).unwrap_or_default()),
    }
}

/// Closes a result that was cut off within its list of items, or within a text.
fn close(start: &str) -> Value {
    let in_list = start.rmatch_indices("},{").take(4).map(|(at, _)| format!("{}}}]", start.split_at(at).0));
    let in_text =
        (0..8).filter_map(|less| Some(format!("{}\"", start.get(..start.len().checked_sub(less)?)?)));
    let closed = in_list
        .chain(in_text)
        .find_map(|open| serde_json::from_str(&format!(r#"{open},"truncated":true}}"#)).ok());
    closed.unwrap_or_else(|| start.into())
}

/// Whether a result leaves something out.
pub(crate) fn is_partial(result: &Value) -> bool {
    result.is_string() || result["truncated"] == true || !result["next"].is_null()
}
