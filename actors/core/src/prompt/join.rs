//! Building a prompt from stored parts.
//!
//! The output must never change, not even its wording, because audits rebuild recorded requests and compare
//! their hashes. New behaviour needs a new kind of [`Part`].

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
};

use serde_json::json;
use silica_events::{
    BytesStored, CallOrigin, CallOutcome, Event, JsonText, ModelResponded, Part, Record, SchemaStored, Seq,
    ToolCalled, ToolFinished,
};
use silica_models::{Call, Image, Message, Prompt};

use super::Records;
use crate::{Result, being::Lists, text};

const ERASED: &str = "(erased)";
const RESULT_LEFT_OUT: &str =
    "The call ran, but the model's provider refuses its result. Don't repeat it; tell the user.";
const PICTURE_LEFT_OUT: &str = "A picture is left out, because the model's provider doesn't take it.";
const PICTURE_UNSEEN: &str =
    "A picture is left out, because this model can't see pictures. Don't guess what it shows; tell the user.";
const PICTURE_WITHOUT_ROOM: &str =
    "A picture is left out, because the context window has no room for it. Read fewer at a time.";
const SEPARATOR: &str = "\n\n";

/// Builds the prompt from the events that these lists refer to.
pub fn join(lists: &Lists, records: &mut Records) -> Result<Prompt> {
    let prompt = Prompt { messages: Vec::with_capacity(lists.messages.len()), ..Prompt::default() };
    let ids = HashSet::with_capacity(lists.messages.len() / 3);
    let mut joiner = Joiner { records, prompt, calls: BTreeMap::new(), ids, keeps_reasoning: true };
    for &event in &lists.system {
        append(&mut joiner.prompt.system, text_of(&*joiner.records.get(event)?));
    }
    for &event in &lists.tools {
        joiner
            .prompt
            .tools
            .extend(joiner.records.get(event)?.get::<SchemaStored>().map(|stored| stored.schema.clone()));
    }
    lists.messages.iter().try_for_each(|&part| joiner.add(part))?;
    Ok(joiner.prompt)
}

struct Joiner<'a> {
    records: &'a mut Records,
    prompt: Prompt,
    /// The id and tool of each call that waits for its result.
    calls: BTreeMap<Seq, (String, String)>,
    ids: HashSet<String>,
    /// Whether the last assistant message has its reasoning, and so its calls have their signatures.
    keeps_reasoning: bool,
}

impl Joiner<'_> {
    fn add(&mut self, part: Part) -> Result<()> {
        let record = self.records.get(part.event())?;
        match part {
            Part::User(_) => self.add_user_text(text_of(&record)),
            Part::Summary(_) => self.add_user_text(&format!(
                "[Summary of what came before]\n{}\n[End of summary]",
                text_of(&record)
            )),
            Part::Retold { max_bytes, .. } => self.add_user_text(&retold(&record, max_bytes)),
            Part::Assistant(_) | Part::AssistantWithoutReasoning(_) => {
                self.keeps_reasoning = matches!(part, Part::Assistant(_));
                let response = record.get::<ModelResponded>().filter(|_| self.keeps_reasoning);
                let reasoning = response.and_then(|response| response.reasoning.clone());
                self.prompt.messages.push(Message::Assistant {
                    text: text_of(&record).to_owned(),
                    reasoning,
                    calls: Vec::new(),
                });
            }
            Part::Call(_) => self.call(&record),
            Part::Result { max_bytes, images, .. } => self.result(&record, max_bytes, images)?,
            Part::ResultLeftOut(_) => {
                self.result(&record, Some(0), false)?;
                if let Some(Message::Result { content, failed, .. }) = self.prompt.messages.last_mut() {
                    *content = json!({"ok": !*failed, "left_out": RESULT_LEFT_OUT}).to_string();
                }
            }
            Part::Picture(_) => self.picture(&record),
            Part::PictureLeftOut(_) => self.picture_note(PICTURE_LEFT_OUT),
            Part::PictureUnseen(_) => self.picture_note(PICTURE_UNSEEN),
            Part::PictureWithoutRoom(_) => self.picture_note(PICTURE_WITHOUT_ROOM),
        }
        Ok(())
    }

    fn picture(&mut self, record: &Record) {
        let image = record.get::<BytesStored>().and_then(|BytesStored { bytes, .. }| {
            Some(Image { media_type: Image::media_type_of(bytes)?.to_owned(), bytes: bytes.clone() })
        });
        match (image, self.prompt.messages.last_mut()) {
            (Some(image), Some(Message::Result { images, .. })) => images.push(image),
            (Some(image), _) => self.prompt.messages.push(Message::Picture(image)),
            (None, _) => self.picture_note(PICTURE_LEFT_OUT),
        }
    }

    /// Says why a picture is not shown, once for all that follow each other.
    fn picture_note(&mut self, note: &str) {
        let (member, remark) = (format!(r#","pictures":"{note}"}}"#), format!("[{note}]"));
        match self.prompt.messages.last_mut() {
            Some(Message::Result { content, .. }) if content.ends_with(&member) => {}
            // The content is a JSON object, which gets one more member.
            Some(Message::Result { content, .. }) => content.replace_range(content.len() - 1.., &member),
            Some(Message::User { text }) if text.ends_with(&remark) => {}
            _ => self.add_user_text(&remark),
        }
    }

    fn add_user_text(&mut self, more: &str) {
        match self.prompt.messages.last_mut() {
            Some(Message::User { text }) => append(text, more),
            _ => self.prompt.messages.push(Message::User { text: more.to_owned() }),
        }
    }

    fn call(&mut self, record: &Record) {
        let called = record.get::<ToolCalled>();
        let (mut id, verbatim) = match called.map(|called| &called.origin) {
            Some(CallOrigin::Model { provider_id, verbatim }) => {
                (provider_id.clone(), verbatim.clone().filter(|_| self.keeps_reasoning))
            }
            _ => (String::new(), None),
        };
        // Some providers send no id, or the same one every round; all demand unique ones back.
        if id.is_empty() || !self.ids.insert(id.clone()) {
            id = format!("call_{}", record.seq());
            while !self.ids.insert(id.clone()) {
                id.push('_');
            }
        }
        let tool = called.map_or("erased", |called| &called.tool).to_owned();
        let arguments = called.map_or_else(JsonText::empty_object, |called| called.arguments.clone());
        self.calls.insert(record.seq(), (id.clone(), tool.clone()));
        if let Some(Message::Assistant { calls, .. }) = self.prompt.messages.last_mut() {
            // Most replies have one call, and a first push would allocate space for four.
            calls.reserve_exact(usize::from(calls.is_empty()));
            calls.push(Call { id, tool, arguments, verbatim });
        }
    }

    fn result(&mut self, record: &Record, max_bytes: Option<u32>, with_images: bool) -> Result<()> {
        let call = record.envelope.cause.unwrap_or_default();
        let (call_id, tool) = self.calls.remove(&call).unwrap_or_default();
        let finished = record.get::<ToolFinished>();
        let mut images = Vec::new();
        for &stored in finished.filter(|_| with_images).into_iter().flat_map(|finished| &finished.images) {
            let stored = self.records.get(stored)?.get::<BytesStored>().cloned();
            images.extend(stored.map(|BytesStored { media_type, bytes }| Image { media_type, bytes }));
        }
        let failed = finished.is_some_and(|finished| matches!(finished.outcome, CallOutcome::Error { .. }));
        let content = content(call, finished.map(|finished| &finished.outcome), max_bytes);
        self.prompt.messages.push(Message::Result { call_id, tool, content, failed, images });
        Ok(())
    }
}

pub(super) fn text_of(record: &Record) -> &str {
    record.event.as_ref().map_or(ERASED, |event| event.text().unwrap_or_default())
}

fn append(text: &mut String, more: &str) {
    if !text.is_empty() && !more.is_empty() {
        text.push_str(SEPARATOR);
    }
    text.push_str(more);
}

fn shown(text: &str, max_bytes: Option<u32>) -> &str {
    max_bytes.map_or(text, |max_bytes| text::head(text, max_bytes as usize))
}

fn content(call: Seq, outcome: Option<&CallOutcome>, max_bytes: Option<u32>) -> String {
    match outcome {
        None => json!({"ok": true, "result": ERASED}).to_string(),
        Some(CallOutcome::Error { code, message }) => {
            json!({"ok": false, "error": {"code": code, "message": shown(message, max_bytes)}}).to_string()
        }
        Some(CallOutcome::Result(result)) => match (shown(result.as_str(), max_bytes), result.as_str()) {
            (start, whole) if start.len() == whole.len() => [r#"{"ok":true,"result":"#, whole, "}"].concat(),
            (start, whole) => {
                let (shown, all) = (start.len(), whole.len());
                let cut = format!(
                    "These are {shown} of {all} bytes. For more, call read_result with call={call} and offset={shown}."
                );
                json!({"ok": true, "result": start, "cut": cut}).to_string()
            }
        },
    }
}

fn retold(record: &Record, max_bytes: Option<u32>) -> String {
    use silica_events::{CallEvent, ModelEvent, TurnEvent};
    let (label, text): (&str, Cow<'_, str>) = match &record.event {
        Some(Event::Call(CallEvent::ToolCalled(called))) => {
            ("Call", format!("{} {}", called.tool, called.arguments).into())
        }
        Some(Event::Call(CallEvent::ToolFinished(finished))) => match &finished.outcome {
            CallOutcome::Result(result) => ("Result", result.as_str().into()),
            CallOutcome::Error { message, .. } => ("Error", message.into()),
        },
        Some(Event::Turn(TurnEvent::MessageReceived(_))) => ("Message", text_of(record).into()),
        Some(
            Event::Model(ModelEvent::ModelResponded(_))
            | Event::Turn(TurnEvent::TurnAnswered(_) | TurnEvent::TurnFinished(_)),
        ) => ("Agent", text_of(record).into()),
        _ => ("Note", text_of(record).into()),
    };
    match shown(&text, max_bytes) {
        "" => String::new(),
        start if start.len() < text.len() => format!("{label}: {start} […]"),
        whole => format!("{label}: {whole}"),
    }
}
