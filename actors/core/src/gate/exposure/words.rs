//! What the user wrote that can vouch for a destination.

use std::collections::HashSet;

use silica_events::{
    BeingId, Clearance, Envelope, MessageAdded, MessageReceived, Payload, Permission, PermissionType, Seq,
    SettingChanged, Stream, TurnPurpose,
};

use super::{
    addresses,
    history::{self, History},
    prohibitions,
    source::users_text,
};
use crate::{
    Core, Result,
    being::{Being, conversation},
    gate::{GateHooks, resource},
    settings::Source,
};

/// How many timers and tasks in a row are followed back to whoever set them.
const MAX_TURNS: usize = 16;

/// The user's texts that bear on a turn, each with its event.
pub(super) struct Words<'a> {
    texts: Vec<(Seq, String)>,
    /// The rest of the conversation, which is read only as far as a search needs.
    history: History<'a>,
}

impl<'a> Words<'a> {
    /// Collects the soul, the root of the turn's chain of causes, and what led to the timer or the task that the
    /// turn is for.
    pub fn of(core: &'a Core, being: BeingId, turn: Seq, call: Seq) -> Result<Self> {
        let (mut texts, mut history) = (Vec::new(), History::of(&core.log, call));
        let (mut turns, mut seen) = (vec![turn], HashSet::from([turn]));
        while let Some(turn) = turns.pop().filter(|_| seen.len() <= MAX_TURNS) {
            let record = core.log.record(turn)?;
            let Some(message) = record.get::<MessageReceived>() else { continue };
            let root = Some(message.chain.root).filter(|&root| root > Seq::START);
            let root = root.map(|root| core.log.record(root)).transpose()?;
            let mut earlier = Vec::from_iter(root.iter().map(|root| root.seq()));
            if let Some(root) = &root {
                texts.extend(users_text(core, root)?.map(|text| (root.seq(), text.to_owned())));
                texts.extend(
                    history::by_user(root).map(|it| (root.seq(), addresses::texts(&it.arguments.to_value()))),
                );
            }
            // Only the user adds triggers.
            if let TurnPurpose::Trigger(trigger) = message.subject {
                texts.push((trigger.0, core.text_at(trigger.0)?));
            }
            for hooks in core.registry().all::<dyn GateHooks>() {
                for event in
                    hooks.written_in(core, being_of(&record.envelope).unwrap_or(being), message.subject)?
                {
                    let Some(author) = history::call_of(&core.log, &core.log.envelope(event)?)? else {
                        continue;
                    };
                    match history::by_user(&author) {
                        Some(called) => {
                            texts.push((author.seq(), addresses::texts(&called.arguments.to_value())))
                        }
                        None => {
                            history.push(author.seq());
                            earlier.extend(conversation::turn_of(&core.log, author.seq())?);
                        }
                    }
                }
            }
            turns.extend(earlier.into_iter().filter(|&turn| seen.insert(turn)));
        }
        if let Some(soul) = core.entity::<Being>(being).read(|being| being.soul)? {
            let event = core.log.envelope(soul)?;
            // The curator's first soul is the engine's.
            let is_default = event.previous == Seq::START && core.being_entry(being)?.curator;
            if !is_default && is_users(core, &event)? {
                texts.push((soul, core.text_at(soul)?));
            }
        }
        Ok(Self { texts, history })
    }

    /// Where the user named a destination, unless the first text that names it forbids it. At most `events` more of
    /// the conversation are read.
    pub fn find(&mut self, core: &Core, target: &Permission, events: usize) -> Result<Option<Clearance>> {
        let name = resource::as_recipient(target).resource;
        let is_in = |text: &str| match target.permission_type {
            PermissionType::Network => {
                let mut links = addresses::links(text).into_iter().chain(addresses::authorities(text));
                links.any(|link| link.host() == name && !link.may_be_a_file())
                    || (!name.contains(char::is_alphabetic) && addresses::names(text, &name))
            }
            _ => addresses::names(text, &name),
        };
        let names = |text: &str| is_in(text) || is_in(&addresses::part_sentences(text));
        let clear =
            |event, text: &str| (!names(&prohibitions::within(text))).then_some(Clearance::Named(event));
        if let Some((event, text)) = self.texts.iter().find(|(_, text)| names(text)) {
            return Ok(clear(*event, text));
        }
        for _ in 0..events {
            let Some(event) = self.history.next()? else { break };
            if [MessageReceived::KIND, MessageAdded::KIND].contains(&event.kind) {
                let record = core.log.record(event.seq)?;
                let Some(text) = users_text(core, &record)? else { continue };
                self.texts.push((event.seq, text.to_owned()));
                if names(text) {
                    return Ok(clear(event.seq, text));
                }
            }
        }
        // A setting's words, such as a model's name, are not meant as recipients.
        for (key, value) in core.settings()?.entries().iter().filter(|_| name.contains('.')) {
            if is_in(&addresses::texts(value)) && is_users_setting(core, key)? {
                return Ok(Some(Clearance::Setting));
            }
        }
        Ok(None)
    }
}

fn being_of(event: &Envelope) -> Option<BeingId> {
    if let Stream::Being(being) = event.stream { Some(being) } else { None }
}

/// Whether a command or a call of the user's wrote an event.
fn is_users(core: &Core, event: &Envelope) -> Result<bool> {
    Ok(event.cause.is_none()
        || history::call_of(&core.log, event)?.is_some_and(|call| history::by_user(&call).is_some()))
}

fn is_users_setting(core: &Core, key: &str) -> Result<bool> {
    let source = core.sources().source(core, key)?;
    if source != Source::Written {
        return Ok(source != Source::Default);
    }
    for record in core.log.stream_back(Stream::Settings) {
        let record = record?;
        if record.get::<SettingChanged>().is_some_and(|changed| changed.key == key) {
            return is_users(core, &record.envelope);
        }
    }
    Ok(false)
}
