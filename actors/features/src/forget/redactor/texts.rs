//! Taking the forgotten text out of an event.

use memchr::memmem;
use serde_json::Value;
use silica_core::{Error, Result, seal};
use silica_events::{
    BoardShown, CallEvent, CallOutcome, CodeInstalled, CuratorBriefed, EngineEvent, Envelope, Event,
    FORGOTTEN, FileEvent, Finder, Kind, MemoryEvent, MemoryRestored, MemoryWritten, ModelEvent, NoticePosted,
    Payload, Record, ScriptEvent, Seq, TaskBriefed, TimerEvent, ToolCalled, ToolFinished, TurnStarted,
};

use super::{Redactor, number_in};
use crate::forget::{
    fields::{self, Field},
    plan,
};

/// The engine composes these from other events.
const COMPOSED: [Kind; 5] =
    [TurnStarted::KIND, NoticePosted::KIND, TaskBriefed::KIND, CuratorBriefed::KIND, BoardShown::KIND];

impl Redactor<'_> {
    /// The event without the forgotten text, unless it has none.
    pub(super) fn reword(&mut self, record: &Record, old: &Event, body: &[u8]) -> Result<Option<Event>> {
        let (mut new, is_blanked) = (None, self.blanked.events.contains(record.seq()));
        if is_blanked {
            new = Some(self.blank(old)?);
        } else if !self.blanked.events.is_empty() {
            new = self.without_copies(old, body);
        }
        if !is_blanked && self.may_quote(record) && self.quotes.as_ref().is_some_and(|it| it.is_in(body)) {
            new = self.without_quotes(new.as_ref().unwrap_or(old))?.or(new);
        }
        if self.target.finder().is_some() {
            new = self.without_texts(record, new.as_ref().unwrap_or(old), body)?.or(new);
        }
        Ok(new)
    }

    fn blank(&mut self, event: &Event) -> Result<Event> {
        let blanked = fields::map(event, |field| {
            fields::blank(&field, || match (&field, event) {
                (Field::Text(text, _), Event::Database(_)) => self.markers.of(text),
                _ => FORGOTTEN.to_owned(),
            })
        });
        let mut new = blanked.map_err(Error::other)?.unwrap_or_else(|| event.clone());
        match &mut new {
            Event::Model(ModelEvent::ModelResponded(response)) => response.reasoning = None,
            Event::Call(CallEvent::ToolFinished(ToolFinished {
                outcome: CallOutcome::Result(result),
                ..
            })) => {
                *result = Value::from(FORGOTTEN).into();
            }
            Event::Call(CallEvent::BytesStored(stored)) => stored.bytes = FORGOTTEN.into(),
            Event::File(FileEvent::DifferenceStored(stored)) => stored.bytes = FORGOTTEN.into(),
            Event::Memory(
                MemoryEvent::MemoryWritten(MemoryWritten { key, content, .. })
                | MemoryEvent::MemoryRestored(MemoryRestored { key, content, .. }),
            ) => (*key, *content) = (None, FORGOTTEN.to_owned()),
            Event::Database(write) => self.markers.replace_numbers(write, false, is_code),
            _ => {}
        }
        Ok(new)
    }

    /// Blanks what a search result or a turn's preface copied from a blanked event, which it names.
    fn without_copies(&self, event: &Event, body: &[u8]) -> Option<Event> {
        let is_blanked = |seq: Seq| self.blanked.events.contains(seq);
        if let Some(started) = TurnStarted::of(event) {
            let excerpts = started.preface.split("(event ").skip(1);
            let excerpts = excerpts.filter_map(|rest| rest.split_once(')')?.0.parse().ok().map(Seq));
            let is_copy = excerpts.chain(started.recalled.iter().copied()).any(is_blanked)
                || self.told.contains(started.turn);
            return is_copy.then(|| TurnStarted { preface: FORGOTTEN.to_owned(), ..started.clone() }.into());
        }
        let ToolFinished { outcome: CallOutcome::Result(result), images } = ToolFinished::of(event)? else {
            return None;
        };
        [r#""id":""#, r#""seq":"#, r#""turn":"#]
            .iter()
            .find(|name| memmem::find(body, name.as_bytes()).is_some())?;
        let mut result = result.to_value();
        let outcome = blank_items(&mut result, &is_blanked).then(|| CallOutcome::Result(result.into()))?;
        Some(ToolFinished { outcome, images: images.clone() }.into())
    }

    /// Quotes are replaced in what was said, and never in work that has yet to run or in what others made.
    fn may_quote(&self, record: &Record) -> bool {
        let Envelope { seq, kind, stream, cause, .. } = record.envelope;
        let is_project = self.plan.project_id().is_some();
        let is_copy = match &record.event {
            Some(Event::Call(CallEvent::BytesStored(_)) | Event::File(FileEvent::DifferenceStored(_))) => {
                !is_project && !self.plan.keeps_work && !self.blanked.events.is_empty()
            }
            Some(Event::Being(_) | Event::File(_) | Event::Call(CallEvent::FileChanging(_))) => false,
            Some(Event::Memory(_)) => !is_project && !self.plan.keeps_work && self.exposed.contains(seq),
            Some(Event::Model(ModelEvent::ModelResponded(_))) if is_project => {
                self.exposed.contains(seq) || cause.is_some_and(|request| self.tainted.contains(request))
            }
            _ if COMPOSED.contains(&kind) && !is_project && !self.blanked.events.is_empty() => true,
            _ => plan::is_said(stream) && self.exposed.contains(seq),
        };
        let waits = || record.get::<ToolCalled>().is_some() && self.core.log.work(seq).is_some();
        is_copy && (!waits() || self.plan.destroyed_by == Some(seq))
    }

    fn without_quotes(&self, event: &Event) -> Result<Option<Event>> {
        let Some(quotes) = &self.quotes else { return Ok(None) };
        let replace = |text: &str| replace_words(quotes, text);
        let edited = fields::map(event, |field| match field {
            Field::Text(text, is_structural) => replace(text).filter(|_| !is_structural),
            Field::Json(mut json) => fields::map_json(&mut json, false, &replace).then(|| json.to_string()),
            Field::Bytes(bytes) => quotes.is_in(bytes).then(|| FORGOTTEN.to_owned()),
        });
        edited.map_err(Error::other)
    }

    fn without_texts(&mut self, record: &Record, event: &Event, body: &[u8]) -> Result<Option<Event>> {
        let (target, home, markers) = (self.target, &self.core.home, &mut self.markers);
        let in_plain = |text: &str| {
            Some(String::from_utf8_lossy(&target.finder()?.replace(text.as_bytes())?).into_owned())
        };
        let mut new = match event {
            Event::Script(ScriptEvent::CodeInstalled(code)) => {
                let source = seal::open(home, code.being, code.role, &code.sealed).ok();
                let sealed = source
                    .and_then(|it| in_plain(&it))
                    .map(|it| seal::seal(home, code.being, code.role, &it));
                sealed.transpose()?.map(|sealed| CodeInstalled { sealed, ..code.clone() }.into())
            }
            Event::Database(write) => {
                let mut write = write.clone();
                markers.replace_numbers(&mut write, true, |number| target.is_in(number.as_bytes()));
                Some(Event::Database(write)).filter(|new| new != event)
            }
            _ => None,
        };
        if !target.is_in(body) && memmem::find(body, seal::SEALED_START.as_bytes()).is_none() {
            return Ok(new);
        }
        let replace = |text: &str| {
            let resealed =
                seal::map_sealed(home, text, |code| seal::seal_text(home, &in_plain(&code?)?).ok());
            in_plain(&resealed).or_else(|| (resealed != text).then(|| resealed.into_owned()))
        };
        let edited = fields::map(new.as_ref().unwrap_or(event), |field| match field {
            Field::Text(text, _) if matches!(event, Event::Database(_)) => {
                Some(replace(text)?.replace(FORGOTTEN, &markers.of(text)))
            }
            Field::Text(text, _) => replace(text),
            Field::Json(mut json) => {
                let is_changed = fields::map_json(&mut json, true, &replace);
                // The text may span a key and its value.
                match json.to_string() {
                    rest if target.finder()?.is_in(rest.as_bytes()) => {
                        fields::blank(&Field::Json(json), String::new)
                    }
                    rest => is_changed.then_some(rest),
                }
            }
            Field::Bytes(bytes) => target.is_in(bytes).then(|| FORGOTTEN.to_owned()),
        });
        new = edited.map_err(Error::other)?.or(new);
        // These would be of no use, or do harm, with a marker in them.
        match &mut new {
            Some(Event::Engine(EngineEvent::SettingChanged(setting))) => {
                (setting.value, setting.file_value) = (None, None)
            }
            Some(Event::Timer(TimerEvent::TimerSet(timer))) if timer.zone.contains(FORGOTTEN) => {
                timer.zone = "UTC".into()
            }
            Some(Event::Call(CallEvent::ToolCalled(called)))
                if self.core.log.work(record.seq()).is_some() =>
            {
                called.defect = Some("a part of its arguments was forgotten".to_owned());
            }
            _ => {}
        }
        Ok(new)
    }
}

/// A number of this length may be a PIN or that of a phone or a card, and is no id of a row.
fn is_code(number: &str) -> bool {
    number.len() >= 6
}

/// Blanks the texts of each object that names a blanked event as its source. Returns whether there was one.
fn blank_items(value: &mut Value, is_blanked: &impl Fn(Seq) -> bool) -> bool {
    let is_own_id =
        |id: &str| ["memory-", "event-", "note-", "triple-", "task-"].iter().any(|it| id.starts_with(it));
    let source = match &*value {
        item if item["id"].as_str().is_some_and(is_own_id) => number_in(&item["id"]),
        item if item["stream"].is_string() && item["kind"].is_string() => number_in(&item["seq"]),
        item if !item["conversation"].is_null() => number_in(&item["turn"]),
        _ => None,
    };
    match value {
        Value::Object(fields) if source.is_some_and(is_blanked) => {
            let kept = ["id", "seq", "turn", "kind", "time", "stream", "conversation"];
            let texts = fields.iter_mut().filter(|(name, _)| !kept.contains(&name.as_str()));
            texts
                .filter(|(_, it)| it.is_string() || it.is_array() || it.is_object())
                .for_each(|(_, it)| *it = FORGOTTEN.into());
            true
        }
        Value::Object(fields) => fields.values_mut().fold(false, |any, it| blank_items(it, is_blanked) | any),
        Value::Array(items) => items.iter_mut().fold(false, |any, it| blank_items(it, is_blanked) | any),
        _ => false,
    }
}

/// Replaces what `finder` finds, except inside a longer word.
fn replace_words(finder: &Finder, text: &str) -> Option<String> {
    let is_word =
        |at: Option<usize>| at.and_then(|at| text.as_bytes().get(at)).is_some_and(u8::is_ascii_alphanumeric);
    let splits_word = |at: usize| is_word(at.checked_sub(1)) && is_word(Some(at));
    let (mut replaced, mut copied) = (String::new(), 0);
    for (place, marker) in finder.find(text.as_bytes()) {
        if !splits_word(place.start) && !splits_word(place.end) {
            replaced.extend([text.get(copied..place.start)?, marker]);
            copied = place.end;
        }
    }
    Some(replaced + text.get(copied..)?).filter(|_| copied > 0)
}
