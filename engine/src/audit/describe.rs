//! Describing an event in one line, and naming who caused it.

use silica_core::{Core, Result, USER, gate, text::excerpt};
use silica_events::{
    CallEvent, CallOrigin, CallOutcome, ChatEvent, Event, MessageReceived, ModelEvent, ModelResponded, Owner,
    Participant, PermissionEvent, ProjectId, Record, Sender, Seq, Stream, TimerEvent, ToolCalled, TurnEvent,
    TurnOutcome, TurnPurpose,
};

use super::{Decided, decision};

const MAX_TEXT_BYTES: usize = 500;
/// A script's call is traced back to its turn through no more events than this.
const MAX_CAUSES: usize = 16;
const ENGINE: &str = "the engine";

/// The name of the being that a stream belongs to, if it does.
pub fn being_of(core: &Core, stream: Stream) -> Result<Option<String>> {
    let Owner::Being(being) = stream.owner() else { return Ok(None) };
    Ok(Some(core.being_entry(being)?.name))
}

/// Who acted, if the event is someone's act.
pub fn actor(core: &Core, record: &Record) -> Result<Option<String>> {
    let (stream, name) = (record.envelope.stream, |being| core.being_entry(being).map(|entry| entry.name));
    let own = || being_of(core, stream).map(Option::unwrap_or_default);
    Ok(Some(match &record.event {
        Some(Event::Turn(TurnEvent::MessageReceived(message))) => match (message.from, message.subject) {
            (Sender::User, _) => USER.to_owned(),
            (Sender::Being(being), _) => name(being)?,
            (Sender::Engine, TurnPurpose::Timer(timer)) => timer.to_string(),
            (Sender::Engine, TurnPurpose::Trigger(trigger)) => trigger.to_string(),
            (Sender::Engine, _) => ENGINE.to_owned(),
        },
        Some(Event::Chat(ChatEvent::ChatPosted(posted))) => match posted.from {
            Participant::User => USER.to_owned(),
            Participant::Being(being) => name(being)?,
        },
        Some(Event::Call(CallEvent::ToolCalled(called))) => match called.origin {
            CallOrigin::Model { .. } => own()?,
            CallOrigin::User(_) => USER.to_owned(),
            CallOrigin::AsBeing(_) => format!("{USER} as {}", own()?),
            CallOrigin::Engine => ENGINE.to_owned(),
            CallOrigin::Script => format!("a script of {}", own()?),
        },
        Some(Event::Model(ModelEvent::ModelResponded(_))) => {
            being_of(core, stream)?.unwrap_or_else(|| ENGINE.to_owned())
        }
        Some(Event::Permission(PermissionEvent::PermissionDecided(decided))) => {
            Decided::of(core, record, decided)?.by
        }
        Some(Event::Permission(PermissionEvent::ApprovalAnswered(answered))) => {
            answered.by.as_ref().map_or_else(|| "nobody".to_owned(), |by| by.user.clone())
        }
        Some(Event::Timer(TimerEvent::TimerFired(_))) => stream.to_string(),
        Some(Event::History(_)) => USER.to_owned(),
        _ => return Ok(None),
    }))
}

/// The most important fields of an event.
pub fn summary(core: &Core, record: &Record) -> Result<String> {
    let Some(event) = &record.event else { return Ok("(erased)".to_owned()) };
    let whole = match event {
        Event::Chat(ChatEvent::ChatPosted(posted)) => excerpt(&posted.text, MAX_TEXT_BYTES),
        Event::Model(ModelEvent::ModelRequested(request)) => {
            format!("{} (profile {})", request.parameters.model, request.profile)
        }
        Event::Model(ModelEvent::ModelResponded(response)) if response.text.is_empty() => {
            "(no text)".to_owned()
        }
        Event::Model(ModelEvent::ModelFailed(failed)) => failed.message.clone(),
        Event::Model(ModelEvent::PromptAdjusted(adjusted)) => adjusted.notice.clone(),
        Event::Call(CallEvent::ToolCalled(called)) => {
            format!("{} {}", called.tool, excerpt(called.arguments.as_str(), MAX_TEXT_BYTES))
        }
        Event::Call(CallEvent::ToolFinished(finished)) => match &finished.outcome {
            CallOutcome::Result(result) => format!("ok {}", excerpt(result.as_str(), MAX_TEXT_BYTES)),
            CallOutcome::Error { code, message } => format!("{code}: {message}"),
        },
        Event::Permission(PermissionEvent::PermissionDecided(decided)) => {
            return Ok(Decided::of(core, record, decided)?.to_string());
        }
        Event::Permission(PermissionEvent::ApprovalRequested(asked)) => gate::describe(&asked.request),
        Event::Permission(PermissionEvent::ApprovalAnswered(answered)) => {
            let answer = serde_json::to_value(answered.answer).unwrap_or_default();
            let by = answered.by.as_ref().map(|by| format!(" by {}", decision::describe_answerer(by)));
            format!("{}{}", answer.as_str().unwrap_or_default(), by.unwrap_or_default())
        }
        Event::Turn(TurnEvent::TurnFinished(finished)) => match &finished.outcome {
            TurnOutcome::Replied { reply } => {
                format!("replied: {}", summary(core, &*core.log.record(*reply)?)?)
            }
            TurnOutcome::Failed { message, .. } => format!("failed: {message}"),
            TurnOutcome::Cancelled => "cancelled".to_owned(),
            TurnOutcome::Parked => "parked".to_owned(),
        },
        Event::Timer(TimerEvent::TimerFired(fired)) => match record.envelope.stream {
            Stream::Timer(id) => format!("due {}; the timer was made by event {}", fired.due, id.0),
            _ => format!("due {}", fired.due),
        },
        event => match event.text() {
            Some(text) => excerpt(text, MAX_TEXT_BYTES),
            None => event.to_json().unwrap_or_default().to_string(),
        },
    };
    Ok(excerpt(&whole, MAX_TEXT_BYTES))
}

/// A call's turn, and the project that this or the user made it in.
pub fn turn_and_project(core: &Core, call: Seq) -> Result<(Option<Seq>, Option<ProjectId>)> {
    let mut next = Some(call);
    for _ in 0..MAX_CAUSES {
        let Some(record) = next.map(|seq| core.log.record(seq)).transpose()? else { break };
        if let Some(message) = record.get::<MessageReceived>() {
            return Ok((next, message.surroundings.project));
        }
        if let Some(ToolCalled {
            origin: CallOrigin::User(surroundings) | CallOrigin::AsBeing(surroundings),
            ..
        }) = record.get()
        {
            return Ok((None, surroundings.project));
        }
        next = record.get::<ModelResponded>().map_or(record.envelope.cause, |response| response.turn);
    }
    Ok((None, None))
}
