//! Groups a conversation's messages as the strictest providers want them: the user comes first, no role
//! has two messages in a row, and no text is blank.

use serde::Deserialize;
use serde_json::value::RawValue;
use silica_events::{Dialect, Reasoning};

use crate::{Call, Image, Message};

/// This is sent where a provider needs text and there is none.
pub const PLACEHOLDER: &str = "(empty)";

/// Neighbouring messages of one role.
pub enum Group<'a> {
    User(UserMessage<'a>),
    Assistant(AssistantMessage<'a>),
    Results(Vec<ToolResult<'a>>),
}

impl<'a> Group<'a> {
    pub fn user(text: Option<&'a str>) -> Self {
        Self::User(UserMessage { texts: text.into_iter().collect(), pictures: Vec::new() })
    }
}

#[derive(Default)]
pub struct UserMessage<'a> {
    pub texts: Vec<&'a str>,
    /// Each picture, and the number of texts before it.
    pub pictures: Vec<(&'a Image, usize)>,
}

/// One block of a user's message.
pub enum Piece<'a> {
    Text(&'a [&'a str]),
    Picture(&'a Image),
}

impl UserMessage<'_> {
    /// The texts and pictures in their order, so that each picture follows the text that names it.
    pub fn pieces(&self) -> Vec<Piece<'_>> {
        let (mut pieces, mut taken) = (Vec::new(), 0);
        for &(picture, texts) in &self.pictures {
            pieces.extend([Piece::Text(&self.texts[taken..texts]), Piece::Picture(picture)]);
            taken = texts;
        }
        pieces.push(Piece::Text(&self.texts[taken..]));
        pieces.retain(|piece| !matches!(piece, Piece::Text([])));
        pieces
    }
}

pub struct AssistantMessage<'a> {
    pub texts: Vec<&'a str>,
    /// It is set only if it came from the provider being written to, since no other can use it.
    pub reasoning: Option<&'a Reasoning>,
    pub calls: &'a [Call],
}

/// One block of an assistant message.
pub enum Block<'a> {
    /// Signed or encrypted reasoning, as JSON.
    Reasoning(&'a str),
    Text(String, Slot),
    Call(&'a Call, Slot),
}

/// In a stored list of reasoning blocks, a slot marks where a text or a call stood between them.
#[derive(Default, Deserialize)]
pub struct Slot {
    slot: String,
    /// The length of the text.
    #[serde(default)]
    bytes: usize,
    /// The provider's id of the block.
    pub id: Option<String>,
    /// OpenAI's label for a text, such as `commentary`.
    pub phase: Option<String>,
}

impl<'a> AssistantMessage<'a> {
    /// The blocks in the order that the model wrote them. Text and calls that have no slot come last.
    pub fn blocks(&self) -> Vec<Block<'a>> {
        let stored = self.reasoning.and_then(|reasoning| reasoning.verbatim.as_ref());
        let stored: Vec<&RawValue> =
            stored.and_then(|list| serde_json::from_str(list.as_str()).ok()).unwrap_or_default();
        let slots: Vec<Option<Slot>> =
            stored.iter().map(|item| serde_json::from_str(item.get()).ok()).collect();
        let last_text = slots.iter().rposition(|slot| slot.as_ref().is_some_and(|it| it.slot == "text"));
        let (mut text, mut calls, mut blocks) = (self.texts.join("\n\n"), self.calls.iter(), Vec::new());
        for (position, (item, slot)) in stored.into_iter().zip(slots).enumerate() {
            match slot {
                None => blocks.push(Block::Reasoning(item.get())),
                Some(slot) if slot.slot == "call" => {
                    blocks.extend(calls.next().map(|it| Block::Call(it, slot)))
                }
                Some(slot) => {
                    // Masking a secret changes a text's length, so the last slot takes all that is left.
                    let wanted = if last_text == Some(position) { text.len() } else { slot.bytes };
                    let piece = text.drain(..text.floor_char_boundary(wanted)).collect();
                    blocks.push(Block::Text(piece, slot));
                }
            }
        }
        blocks.push(Block::Text(text, Slot::default()));
        blocks.extend(calls.map(|call| Block::Call(call, Slot::default())));
        blocks.retain(|block| !matches!(block, Block::Text(text, _) if is_blank(text)));
        // Providers refuse a message that ends in reasoning.
        while blocks.pop_if(|block| matches!(block, Block::Reasoning(_))).is_some() {}
        blocks
    }
}

pub struct ToolResult<'a> {
    pub call_id: &'a str,
    pub tool: &'a str,
    pub content: &'a str,
    pub failed: bool,
    pub images: &'a [Image],
}

pub fn groups(messages: &[Message], dialect: Dialect) -> Vec<Group<'_>> {
    let mut groups = Vec::with_capacity(messages.len() + 1);
    groups.push(Group::User(UserMessage::default()));
    for message in messages {
        match (message, groups.last_mut()) {
            (Message::User { text }, Some(Group::User(user))) => user.texts.extend(non_blank(text)),
            (Message::User { text }, _) => groups.push(Group::user(non_blank(text))),
            (Message::Picture(image), Some(Group::User(user))) => {
                user.pictures.push((image, user.texts.len()))
            }
            (Message::Picture(image), _) => {
                groups.push(Group::User(UserMessage { texts: Vec::new(), pictures: vec![(image, 0)] }));
            }
            (Message::Assistant { text, calls, .. }, _) if calls.is_empty() && is_blank(text) => {}
            (Message::Assistant { text, reasoning, calls }, last) => {
                let reasoning =
                    reasoning.as_ref().filter(|reasoning| reasoning.dialect.provider() == dialect.provider());
                match last {
                    Some(Group::Assistant(message)) if message.calls.is_empty() => {
                        message.texts.extend(non_blank(text));
                        message.reasoning = reasoning.or(message.reasoning);
                        message.calls = calls;
                    }
                    _ => {
                        let texts = non_blank(text).into_iter().collect();
                        groups.push(Group::Assistant(AssistantMessage { texts, reasoning, calls }));
                    }
                }
            }
            (Message::Result { call_id, tool, content, failed, images }, last) => {
                let content = non_blank(content).unwrap_or(PLACEHOLDER);
                let result = ToolResult { call_id, tool, content, failed: *failed, images };
                match last {
                    Some(Group::Results(results)) => results.push(result),
                    _ => groups.push(Group::Results(vec![result])),
                }
            }
        }
    }
    for group in &mut groups {
        if let Group::User(UserMessage { texts, .. }) = group
            && texts.is_empty()
        {
            texts.push(PLACEHOLDER);
        }
    }
    groups
}

pub fn is_blank(text: &str) -> bool {
    text.chars().all(char::is_whitespace)
}

fn non_blank(text: &str) -> Option<&str> {
    (!is_blank(text)).then_some(text)
}
