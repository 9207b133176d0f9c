//! Which events of a being's stream are its conversation, and what each says.

use std::borrow::Cow;

use serde_json::Value;
use silica_core::{Result, text};
use silica_events::{
    CallEvent, CallOrigin, CallOutcome, ConversationEvent, Event, FORGOTTEN, JsonText, Log, ModelEvent,
    Record, Stream, ToolCalled, TurnEvent, TurnPurpose,
};

use super::EntryKind;

/// How much of a call's arguments, and of its result, is searched.
const CALL_BYTES: usize = 2048;
/// JSON up to this size is read for its values; of a larger text only the start is looked at.
const LONGEST_PARSED_BYTES: usize = 32 << 10;
/// These tools only pass on what is searchable anyway. Indexing their calls would keep deleted text findable.
const ECHOING_TOOLS: [&str; 8] =
    ["memory", "work_note", "project_work_note", "knowledge", "log", "help", "read_result", "load_tools"];

/// An entry of a being's conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConversationEntry<'a> {
    /// What kind of entry it is.
    pub kind: EntryKind,
    /// The text. For a call or a result it is only the start.
    pub text: Cow<'a, str>,
}

impl<'a> ConversationEntry<'a> {
    /// What an event adds to its being's conversation, if anything.
    pub fn of(log: &Log, record: &'a Record) -> Result<Option<Self>> {
        let (Stream::Being(_), Some(event)) = (record.envelope.stream, &record.event) else {
            return Ok(None);
        };
        let (kind, text): (_, Cow<'a, str>) = match event {
            Event::Turn(TurnEvent::MessageReceived(message))
                if !matches!(message.subject, TurnPurpose::Summary { .. }) =>
            {
                (EntryKind::Message, message.text.as_str().into())
            }
            Event::Conversation(ConversationEvent::MessageAdded(added)) => {
                (EntryKind::Message, added.text.as_str().into())
            }
            Event::Turn(TurnEvent::TurnAnswered(answered)) => {
                (EntryKind::Reply, answered.text.as_str().into())
            }
            Event::Model(ModelEvent::ModelResponded(response)) => {
                (EntryKind::Reply, response.text.as_str().into())
            }
            Event::Call(CallEvent::ToolCalled(called)) if is_searched(called) => {
                (EntryKind::Call, format!("{} {}", called.tool, values(&called.arguments)).into())
            }
            Event::Call(CallEvent::ToolFinished(finished)) => {
                let call = record.envelope.cause.map(|call| log.record(call)).transpose()?;
                if !call.is_some_and(|call| call.get().is_some_and(is_searched)) {
                    return Ok(None);
                }
                match &finished.outcome {
                    CallOutcome::Result(result) => (EntryKind::Result, values(result).into()),
                    CallOutcome::Error { message, .. } => {
                        (EntryKind::Result, text::head(message, CALL_BYTES).into())
                    }
                }
            }
            _ => return Ok(None),
        };
        Ok((!["", FORGOTTEN].contains(&text.trim())).then_some(Self { kind, text }))
    }
}

fn is_searched(called: &ToolCalled) -> bool {
    matches!(called.origin, CallOrigin::Model { .. })
        && !ECHOING_TOOLS.iter().any(|tool| text::same_name(tool, &called.tool))
}

/// The start of the texts and numbers in some JSON, without its keys and escapes.
fn values(json: &JsonText) -> String {
    fn gather(value: &Value, into: &mut String) {
        match value {
            Value::String(text) => into.extend([text, " "]),
            Value::Number(number) => into.extend([&number.to_string(), " "]),
            Value::Array(items) => items.iter().for_each(|item| gather(item, into)),
            Value::Object(fields) => fields.values().for_each(|field| gather(field, into)),
            Value::Null | Value::Bool(_) => {}
        }
    }
    if json.as_str().len() > LONGEST_PARSED_BYTES {
        return text::head(json.as_str(), CALL_BYTES).replace("\\n", "\n").replace("\\t", "\t");
    }
    let mut all = String::new();
    gather(&json.to_value(), &mut all);
    text::head(all.trim_end(), CALL_BYTES).to_owned()
}
