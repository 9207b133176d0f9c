//! A prompt regrouped as the user's messages, each with the calls and the reply that it led to.

use std::fmt;

use serde_json::Value;
use silica_models::{Message, Prompt};

use super::SpacedJson;

pub(super) struct Conversation {
    /// With today's date.
    pub system: String,
    pub exchanges: Vec<Exchange>,
}

#[derive(Default)]
pub(super) struct Exchange {
    /// The text before the turn's timestamp: a summary, or a message that got no reply.
    pub earlier: String,
    /// The text after the timestamp: recalled memories, and the message itself.
    pub message: String,
    pub calls: Vec<CompletedCall>,
    pub reply: Option<String>,
}

/// A call with its outcome.
pub(super) struct CompletedCall {
    pub tool: String,
    pub arguments: Value,
    /// The result, or the error.
    pub outcome: Value,
    pub failed: bool,
}

impl Conversation {
    pub fn of(prompt: &Prompt) -> Self {
        let (mut exchanges, mut waiting, mut today) = (Vec::<Exchange>::new(), &[][..], None);
        for message in &prompt.messages {
            match (message, exchanges.last_mut()) {
                (Message::User { text }, _) => {
                    // A small model takes the clock for part of the message, and copies it into calls.
                    let paragraphs: Vec<&str> = text.split("\n\n").collect();
                    let clock = paragraphs.iter().rposition(|paragraph| day_of(paragraph).is_some());
                    today = clock.and_then(|clock| day_of(paragraphs[clock])).or(today);
                    let (earlier, message) = clock
                        .map_or((&[][..], &paragraphs[..]), |at| (&paragraphs[..at], &paragraphs[at + 1..]));
                    exchanges.push(Exchange {
                        earlier: earlier.join("\n\n"),
                        message: message.join("\n\n"),
                        ..Exchange::default()
                    });
                }
                (Message::Assistant { text, calls, .. }, Some(exchange)) => {
                    waiting = calls;
                    exchange.reply = calls.is_empty().then(|| text.clone());
                }
                (Message::Result { call_id, tool, content, failed, .. }, Some(exchange)) => {
                    let call = waiting.iter().find(|call| call.id == *call_id);
                    let mut outcome =
                        serde_json::from_str(content).unwrap_or_else(|_| Value::from(content.as_str()));
                    // A result that was cut, or lost its pictures, keeps the note that says so.
                    if outcome.get("cut").or(outcome.get("pictures")).is_none()
                        && let Some(inner) = outcome.get_mut(if *failed { "error" } else { "result" })
                    {
                        outcome = inner.take();
                    }
                    let arguments = call.map(|call| call.arguments.to_value()).unwrap_or_default();
                    exchange.calls.push(CompletedCall {
                        tool: tool.clone(),
                        arguments,
                        outcome,
                        failed: *failed,
                    });
                }
                _ => {}
            }
        }
        let today = today.map(|day| format!("\n\nToday is {day}.")).unwrap_or_default();
        Self { system: format!("{}{today}", prompt.system).trim().to_owned(), exchanges }
    }
}

/// The weekday and date of a clock such as `[Friday 2026-04-24 09:30 +02:00]`.
fn day_of(paragraph: &str) -> Option<String> {
    let fields: Vec<&str> = paragraph.strip_prefix('[')?.strip_suffix(']')?.split(' ').collect();
    let [weekday, date, time, _] = fields[..] else { return None };
    (weekday.ends_with("day") && date.contains('-') && time.contains(':'))
        .then(|| format!("{weekday} {date}"))
}

impl fmt::Display for CompletedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The tool {} was called with {}", self.tool, SpacedJson(&self.arguments))?;
        match self.outcome["message"].as_str().filter(|_| self.failed) {
            Some(message) => write!(f, " and failed: {message}"),
            None => write!(f, " and returned {}", SpacedJson(&self.outcome)),
        }
    }
}
