//! Whether outside text has reached a prompt, and by which event.
//!
//! Whatever is not known to be the user's or the engine's text counts as outside text, from the first time that any
//! entered the home. So a new tool or briefing is covered without saying so.

use parking_lot::Mutex;
use serde_json::Value;
use silica_events::{
    BoardMerged, BoardOpened, CallOrigin, CallOutcome, Envelope, ErrorCode, FORGOTTEN, FileAttached,
    MemoryWritten, MessageAdded, MessageReceived, MessageRelayed, MessagesTaken, ModelCorrected,
    ModelRequested, ModelResponded, Payload, PermissionDecided, PermissionType, Record, Sender, Seq,
    SoulWritten, TextStored, ToolCalled, ToolFinished, TurnFinished, TurnPlaced, TurnPurpose, TurnStarted,
    Verdict,
};

use super::history::{self, History};
use crate::{Core, Result, being, gate::Policy};

/// Outside text is taken to have entered a home by this event at the latest, which bounds the search for it.
const LATEST_FIRST: Seq = Seq(200_000);

/// How a paragraph of a turn's preface begins which says that the prompt holds outside text that no event lets in.
pub const OUTSIDE_NOTE: &str = "The user didn't write or check";

/// What a feature knows of where its texts come from. Add one to the registry.
#[derive(Debug, Default)]
pub struct TextOrigins {
    /// The tools whose results hold nothing from outside, and nothing that a being wrote.
    pub engine_tools: &'static [&'static str],
    /// The starts of such paragraphs in a turn's preface, and of such instructions of one paragraph.
    pub engine_paragraphs: &'static [&'static str],
    /// The tools that show a page which an earlier call fetched, so that its links may be followed.
    pub page_tools: &'static [&'static str],
}

/// A cache of how far the log has been searched for outside text, and whether the last event searched brought some.
#[derive(Default)]
pub(super) struct FirstOutside(Mutex<(Seq, bool)>);

/// An event that brought outside text into what a call's author was shown, if any did.
pub(super) fn of(core: &Core, call: Seq) -> Result<Option<Seq>> {
    let tracked = core.entity::<Policy>(()).read(Policy::tracked_since)?.unwrap_or(Seq(u64::MAX));
    let Some(first) = first_outside(core, call, tracked)? else { return Ok(None) };
    let (mut history, mut doubtful) = (History::of(&core.log, call), None);
    while let Some(event) = history.next()? {
        let is_outside = match event.kind {
            _ if event.seq < first => false,
            ModelRequested::KIND
            | TextStored::KIND
            | TurnFinished::KIND
            | ModelCorrected::KIND
            | MessagesTaken::KIND => false,
            ModelResponded::KIND => event.seq < tracked,
            MemoryWritten::KIND if event.seq < tracked => true,
            MemoryWritten::KIND | SoulWritten::KIND => match history::call_of(&core.log, &event)? {
                Some(author) => {
                    history.push(author.seq());
                    false
                }
                None => event.cause.is_some(),
            },
            _ => holds_outside_text(core, &*core.log.record(event.seq)?)?,
        };
        match event.kind {
            _ if !is_outside => {}
            // A result or a message tells the user more than a briefing does, if there is one too.
            TurnStarted::KIND => doubtful = doubtful.or(Some(event.seq)),
            _ => return Ok(Some(event.seq)),
        }
    }
    Ok(doubtful.or(history.is_cut().then_some(first)))
}

fn holds_outside_text(core: &Core, record: &Record) -> Result<bool> {
    let engine = || core.registry().all::<TextOrigins>().iter();
    let is_engines = |paragraph: &str| {
        !paragraph.contains("\n\n")
            && engine().flat_map(|it| it.engine_paragraphs).any(|start| paragraph.starts_with(start))
    };
    Ok(if let Some(called) = record.get::<ToolCalled>() {
        // An MCP client acts as a being, and the log doesn't know what it has read.
        matches!(called.origin, CallOrigin::AsBeing(_))
    } else if let Some(finished) = record.get::<ToolFinished>() {
        let call = history::call_of(&core.log, &record.envelope)?;
        let tool = call.as_ref().and_then(|call| call.get::<ToolCalled>()).map(|called| called.tool.as_str());
        let is_quiet = engine().flat_map(|it| it.engine_tools).any(|name| Some(*name) == tool);
        !is_quiet && !has_no_text(&finished.outcome)
    } else if let Some(started) = record.get::<TurnStarted>() {
        // The first paragraph is the time, and the first instruction is the scenario's.
        let instructions = started.instructions.iter().skip(1).map(|&text| core.text_at(text));
        // What the model made of a forgotten preface stays, and nothing says any more what that held.
        started.preface == FORGOTTEN
            || !started.preface.split("\n\n").skip(1).all(is_engines)
            || !instructions.collect::<Result<Vec<_>>>()?.iter().all(|text| is_engines(text))
    } else {
        let is_summary = |message: &MessageReceived| matches!(message.subject, TurnPurpose::Summary { .. });
        !record.get().is_some_and(is_summary) && users_text(core, record)?.is_none()
    })
}

/// The text of a message that the user wrote. What another person or a program says is not the user's.
pub(super) fn users_text<'a>(core: &Core, record: &'a Record) -> Result<Option<&'a str>> {
    let (turn, text) = match (record.get(), record.get()) {
        (Some(MessageReceived { from: Sender::User, text, .. }), _) => (record.seq(), text),
        (_, Some(MessageAdded { turn, text })) => (*turn, text),
        _ => return Ok(None),
    };
    let is_users = being::place_of(&core.log, turn)?.is_none_or(|place| place.person.is_none());
    Ok((is_users && !is_relayed(core, record.seq())?).then_some(text.as_str()))
}

/// Whether a program wrote a message. Only the turn's place comes between the message and the event that says so.
pub(super) fn is_relayed(core: &Core, message: Seq) -> Result<bool> {
    for next in [message.next(), message.next().next()].into_iter().filter(|&next| next <= core.log.head()) {
        let next = core.log.envelope(next)?;
        if next.kind == MessageRelayed::KIND && next.cause == Some(message) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a result is no more than the id of what its call made.
fn has_no_text(outcome: &CallOutcome) -> bool {
    let is_id = |text: &str| {
        text.split_once('-').is_some_and(|(kind, number)| {
            kind.len() <= 8
                && kind.bytes().all(|byte| byte.is_ascii_lowercase())
                && number.parse::<u64>().is_ok()
        })
    };
    match outcome {
        CallOutcome::Error { code, .. } => *code == ErrorCode::UnknownTool,
        CallOutcome::Result(json) if json.as_str().len() > 64 => false,
        CallOutcome::Result(json) => json.to_value().as_object().is_some_and(|fields| {
            fields.contains_key("id")
                && fields.values().all(|value| value.as_str().map_or(matches!(value, Value::Bool(_)), is_id))
        }),
    }
}

/// The first event by which outside text entered the home, if that was before `until`.
fn first_outside(core: &Core, until: Seq, tracked: Seq) -> Result<Option<Seq>> {
    let mut cache = core.part::<FirstOutside>().0.lock();
    let (searched, is_found) = &mut *cache;
    while !*is_found && *searched < until {
        let next = searched.next();
        *is_found = next >= LATEST_FIRST || lets_text_in(core, &core.log.envelope(next)?, tracked)?;
        *searched = next;
    }
    Ok(Some(*searched).filter(|&first| *is_found && first <= until))
}

/// Whether an event may have let outside text in. Every read of a file, a site or a foreign tool has a decision.
fn lets_text_in(core: &Core, event: &Envelope, tracked: Seq) -> Result<bool> {
    let is = |test: &dyn Fn(&Record) -> bool| {
        core.log.record(event.seq).map(|record| record.event.is_none() || test(&record))
    };
    Ok(match event.kind {
        ToolCalled::KIND | MessageReceived::KIND if event.seq < tracked => true,
        FileAttached::KIND | BoardOpened::KIND | BoardMerged::KIND => true,
        ToolCalled::KIND => is(&|it| {
            it.get::<ToolCalled>().is_some_and(|called| matches!(called.origin, CallOrigin::AsBeing(_)))
        })?,
        TurnStarted::KIND => core
            .log
            .record(event.seq)?
            .get::<TurnStarted>()
            .is_some_and(|it| it.preface.contains(OUTSIDE_NOTE)),
        MessageReceived::KIND if is_relayed(core, event.seq)? => true,
        MessageReceived::KIND => {
            // A person's message is directly followed by its place.
            let next = Some(event.seq.next()).filter(|&next| next <= core.log.head());
            let next = next.map(|next| core.log.record(next)).transpose()?;
            next.is_some_and(|next| {
                next.get::<TurnPlaced>().is_some_and(|placed| placed.place.person.is_some())
            })
        }
        PermissionDecided::KIND => is(&|it| {
            it.get::<PermissionDecided>().is_some_and(|PermissionDecided { decision, inputs, .. }| {
                decision.verdict == Verdict::Allow && inputs.request.permission_type != PermissionType::Admin
            })
        })?,
        _ => false,
    })
}
