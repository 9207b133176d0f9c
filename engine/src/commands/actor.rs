//! Whose act an event is, and whom it concerns. Its stream tells neither: the user's own calls are in a
//! being's stream, and a being is paused in the directory's.

use serde_json::Value;
use silica_core::{Core, Result, being::conversation};
use silica_events::{
    AnswerRemembered, AnswerRevoked, ApprovalAnswered, BeingCreated, BeingId, CallOrigin,
    ConversationCleared, ConversationDeleted, ConversationOpened, ConversationRenamed, Envelope,
    FileAttached, GrantAdded, Kind, MessageAdded, MessageReceived, NoticesRead, Payload, PersonMet,
    ProjectJoined, ProjectLeft, ProjectListed, Sender, Seq, Stream, ToolCalled, TurnCancelRequested,
    TurnUndone, log::Walk,
};

/// The name for the user, which no being can have.
pub const USER: &str = "user";
/// No effect of a call is more causes away from it.
const MAX_CAUSES: usize = 4;
/// How far back in a batch an event is looked for.
const MAX_BATCH_EVENTS: usize = 16;
/// The events that a command of the user's records, unless a call is their cause.
const USERS_KINDS: [Kind; 12] = [
    AnswerRemembered::KIND,
    AnswerRevoked::KIND,
    ConversationCleared::KIND,
    ConversationDeleted::KIND,
    ConversationOpened::KIND,
    ConversationRenamed::KIND,
    FileAttached::KIND,
    GrantAdded::KIND,
    MessageAdded::KIND,
    NoticesRead::KIND,
    TurnCancelRequested::KIND,
    TurnUndone::KIND,
];

/// The name of whoever did this, if it is a message, an answer, a command or the effect of a call.
pub fn of(core: &Core, envelope: &Envelope) -> Result<Option<String>> {
    let name = |being: BeingId| core.being_entry(being).map(|entry| Some(entry.name));
    let user = Some(USER.to_owned());
    if envelope.kind == MessageReceived::KIND {
        return match core.log.record(envelope.seq)?.get::<MessageReceived>().map(|message| message.from) {
            Some(Sender::User) => Ok(person_of(core, envelope.seq)?.or(user)),
            Some(Sender::Being(being)) => name(being),
            _ => Ok(None),
        };
    } else if envelope.kind == ApprovalAnswered::KIND {
        let was_answered =
            core.log.record(envelope.seq)?.get::<ApprovalAnswered>().is_some_and(|it| it.by.is_some());
        return Ok(user.filter(|_| was_answered));
    }
    // The engine revokes grants too, and then names a cause.
    let has_lapsed = envelope.kind == AnswerRevoked::KIND && envelope.cause.is_some();
    let (mut link, mut is_users) = (envelope.clone(), USERS_KINDS.contains(&envelope.kind) && !has_lapsed);
    for _ in 0..=MAX_CAUSES {
        if link.kind == ToolCalled::KIND {
            let record = core.log.record(link.seq)?;
            match (record.get::<ToolCalled>().map(|called| &called.origin), link.stream) {
                (Some(CallOrigin::User(_)), _) => return Ok(user),
                (Some(CallOrigin::Script), _) => {}
                (_, Stream::Being(being)) => return name(being),
                _ => break,
            }
        }
        is_users |= link.kind == TurnUndone::KIND;
        let cause = link.cause.filter(|&cause| cause > Seq::START && cause < link.seq);
        let Some(cause) = cause.map(|cause| core.log.envelope(cause)).transpose()? else { break };
        // What a message, an answer or a timer sets going later is no longer the act of whoever began it.
        let is_effect = [ToolCalled::KIND, TurnUndone::KIND].contains(&cause.kind) || cause.time == link.time;
        if !is_effect || [MessageReceived::KIND, ApprovalAnswered::KIND].contains(&cause.kind) {
            break;
        }
        link = cause;
    }
    Ok(user.filter(|_| is_users))
}

fn person_of(core: &Core, turn: Seq) -> Result<Option<String>> {
    let Some(person) = conversation::place_of(&core.log, turn)?.and_then(|place| place.person) else {
        return Ok(None);
    };
    Ok(core.log.record(person.0)?.get::<PersonMet>().map(|met| met.name.clone()))
}

/// The being that an event of a shared stream is about: the first that it names.
pub fn concerned(core: &Core, envelope: &Envelope) -> Result<Option<BeingId>> {
    if envelope.kind == BeingCreated::KIND {
        return Ok(Some(BeingId(envelope.seq)));
    }
    let mut record = core.log.record(envelope.seq)?;
    if record.is::<ProjectListed>() {
        // It names all members. An event of its batch says who has joined or left, if anyone has.
        let mut batch = Walk::all(&core.log, envelope.seq).take(MAX_BATCH_EVENTS).map_while(|earlier| {
            earlier.ok().filter(|it| it.time == envelope.time && it.kind != envelope.kind)
        });
        let Some(change) = batch.find(|it| [ProjectJoined::KIND, ProjectLeft::KIND].contains(&it.kind))
        else {
            return Ok(None);
        };
        record = core.log.record(change.seq)?;
    } else if let Some(answer) = record.get::<AnswerRevoked>().map(|revoked| revoked.answer) {
        record = core.log.record(answer)?;
    }
    let named = record.event.as_ref().and_then(|event| first_being(&event.to_json().ok()?));
    Ok(named.filter(|&being| core.being_entry(being).is_ok()))
}

fn first_being(value: &Value) -> Option<BeingId> {
    match value {
        Value::String(text) => text.parse().ok(),
        Value::Array(items) => items.iter().find_map(first_being),
        Value::Object(fields) => fields.values().find_map(first_being),
        _ => None,
    }
}
