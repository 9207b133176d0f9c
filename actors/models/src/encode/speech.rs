//! A conversation as the strictest providers want it: the user speaks first, nobody speaks twice
//! in a row, and nothing is blank.

use silica_events::{Dialect, Reasoning};

use crate::{Call, Image, Message};

/// Stands where a provider needs words and there are none.
pub const NOTHING: &str = "(empty)";

/// Neighbouring messages of one role.
pub enum Speech<'a> {
    User(Vec<&'a str>),
    Assistant(Said<'a>),
    Results(Vec<Returned<'a>>),
}

pub struct Said<'a> {
    pub texts: Vec<&'a str>,
    /// Only if it came from the dialect being written: it means nothing to another.
    pub reasoning: Option<&'a Reasoning>,
    pub calls: &'a [Call],
}

pub struct Returned<'a> {
    pub call_id: &'a str,
    pub tool: &'a str,
    pub content: &'a str,
    pub failed: bool,
    pub images: &'a [Image],
}

pub fn speeches(messages: &[Message], dialect: Dialect) -> Vec<Speech<'_>> {
    let mut speeches = Vec::with_capacity(messages.len() + 1);
    speeches.push(Speech::User(Vec::new()));
    for message in messages {
        match (message, speeches.last_mut()) {
            (Message::User { text }, Some(Speech::User(texts))) => texts.extend(words(text)),
            (Message::User { text }, _) => speeches.push(Speech::User(words(text).into_iter().collect())),
            (Message::Assistant { text, calls, .. }, _) if calls.is_empty() && is_blank(text) => {}
            (Message::Assistant { text, reasoning, calls }, last) => {
                let reasoning = reasoning.as_ref().filter(|reasoning| reasoning.dialect == dialect);
                match last {
                    Some(Speech::Assistant(said)) if said.calls.is_empty() => {
                        said.texts.extend(words(text));
                        said.reasoning = reasoning.or(said.reasoning);
                        said.calls = calls;
                    }
                    _ => {
                        let texts = words(text).into_iter().collect();
                        speeches.push(Speech::Assistant(Said { texts, reasoning, calls }));
                    }
                }
            }
            (Message::Result { call_id, tool, content, failed, images }, last) => {
                let content = words(content).unwrap_or(NOTHING);
                let returned = Returned { call_id, tool, content, failed: *failed, images };
                match last {
                    Some(Speech::Results(results)) => results.push(returned),
                    _ => speeches.push(Speech::Results(vec![returned])),
                }
            }
        }
    }
    for speech in &mut speeches {
        if let Speech::User(texts) = speech
            && texts.is_empty()
        {
            texts.push(NOTHING);
        }
    }
    speeches
}

pub fn is_blank(text: &str) -> bool {
    text.chars().all(char::is_whitespace)
}

fn words(text: &str) -> Option<&str> {
    (!is_blank(text)).then_some(text)
}
