//! Turning a request or a file into a turn, within the trigger's limits.

use std::time::Duration;

use silica_core::{Core, Result, being::Delivery, inbox, settings::Limits};
use silica_events::{
    Batch, Chain, Draft, FilesNoted, Scenario, SeenFile, Sender, Seq, Stream, Topic, TriggerAdded,
    TriggerChecked, TriggerFired, TriggerId, TurnContext, TurnPurpose, WorkKind,
};

use super::Trigger;

const MINUTE: Duration = Duration::from_secs(60);
/// The user is not told of a fault that comes within this time of the one before.
const FAULTS_APART: Duration = Duration::from_secs(6 * 3600);

/// A request or a file.
#[derive(Debug, Clone, Copy, Default)]
pub struct Arrival {
    /// A short hash of the request's key.
    pub key: Option<u64>,
    /// The file.
    pub file: Option<SeenFile>,
    /// The chain of turns that may have made the file.
    pub after: Option<Chain>,
}

/// What became of a request or a file.
#[derive(Debug, Clone, PartialEq)]
pub enum Fired {
    /// It queued this turn.
    Turn(Seq),
    /// An earlier request with the same key queued this turn.
    Duplicate(Seq),
    /// A limit keeps it out for now.
    Refused {
        /// The limit.
        why: String,
        /// When there may be room.
        retry_after: Duration,
    },
}

/// Says why an arrival would queue no turn now, so that it needn't be read.
pub async fn check(
    core: &Core,
    id: TriggerId,
    added: &TriggerAdded,
    key: Option<u64>,
) -> Result<Option<Fired>> {
    let (settings, added) = (core.settings()?, added.clone());
    let check = move |trigger: &Trigger, batch: &mut Batch<'_>| {
        Ok(trigger.obstacle(batch, (id, &added), &settings.limits, key))
    };
    core.entity::<Trigger>(id).decide(check).await
}

/// Queues a turn, if nothing is in the way. `attach` adds what the arrival carries to that turn.
pub async fn fire(
    core: &Core,
    id: TriggerId,
    added: &TriggerAdded,
    Arrival { key, file, after }: Arrival,
    attach: impl FnOnce(&mut Batch<'_>, Seq) + Send + 'static,
) -> Result<Fired> {
    let (settings, added) = (core.settings()?, added.clone());
    let fire = move |trigger: &Trigger, batch: &mut Batch<'_>| {
        if let Some(obstacle) = trigger.obstacle(batch, (id, &added), &settings.limits, key) {
            return Ok(obstacle);
        }
        let turn = batch.next_seq().next();
        let fired =
            batch.add(Draft::new(Stream::Trigger(id), TriggerFired { turn, key, file }).caused_by(id.0));
        batch.set_cause(fired);
        let delivery = Delivery {
            from: Sender::Engine,
            text: added.message,
            subject: TurnPurpose::Trigger(id),
            surroundings: TurnContext { scenario: Scenario::Timer, ..TurnContext::default() },
            after,
            priority: Delivery::USUAL_PRIORITY,
        };
        delivery.record(batch, &settings.limits, added.being)?;
        attach(batch, turn);
        Ok(Fired::Turn(turn))
    };
    core.entity::<Trigger>(id).decide(fire).await
}

/// Records changes to a watched folder that wake nobody.
pub fn note(core: &Core, id: TriggerId, noted: FilesNoted) -> Result<()> {
    if !noted.files.is_empty() || !noted.gone.is_empty() {
        core.log.append_one(Draft::new(Stream::Trigger(id), noted).caused_by(id.0))?;
    }
    Ok(())
}

/// Records why a trigger doesn't work, or with `None` that it does.
pub async fn set_fault(
    core: &Core,
    id: TriggerId,
    added: &TriggerAdded,
    fault: Option<String>,
) -> Result<()> {
    let (entity, added) = (core.entity::<Trigger>(id), added.clone());
    if entity.read(|trigger| trigger.fault.is_some() == fault.is_some())? {
        return Ok(());
    }
    let record = move |trigger: &Trigger, batch: &mut Batch<'_>| {
        trigger.record_fault(batch, (id, &added), fault);
        Ok(())
    };
    entity.decide(record).await
}

impl Trigger {
    /// The turns that have not ended.
    pub fn open_turns(&self, is_open: impl Fn(Seq) -> bool) -> usize {
        self.recent.iter().filter(|firing| is_open(firing.turn)).count()
    }

    fn obstacle(
        &self,
        batch: &mut Batch<'_>,
        (id, added): (TriggerId, &TriggerAdded),
        limits: &Limits,
        key: Option<u64>,
    ) -> Option<Fired> {
        if let Some(earlier) = key.and_then(|key| self.recent.iter().rfind(|firing| firing.key == Some(key)))
        {
            return Some(Fired::Duplicate(earlier.turn));
        }
        let (now, is_webhook) = (batch.now(), added.dir.is_none());
        let oldest =
            self.recent.iter().nth_back(limits.webhook_requests.size() - 1).map(|firing| firing.time);
        let waiting: Vec<Seq> = batch
            .open_work(Stream::Being(added.being))
            .filter(|it| it.kind == WorkKind::Turn)
            .map(|it| it.id)
            .collect();
        let is_own = |turn: &&Seq| self.recent.binary_search_by_key(*turn, |firing| firing.turn).is_ok();
        let (why, retry_after) = match oldest.filter(|&time| is_webhook && time <= now && now < time + MINUTE)
        {
            Some(time) => {
                let why = format!(
                    "it takes {} requests a minute (limits.webhook_requests)",
                    limits.webhook_requests
                );
                (why, (time + MINUTE).since(now))
            }
            None if waiting.iter().filter(is_own).count() >= limits.trigger_turns.size() => {
                (format!("{} of its turns are open (limits.trigger_turns)", limits.trigger_turns), MINUTE)
            }
            // The other half of the being's queue is kept for the user and for timers.
            None if 2 * waiting.len() >= limits.queued_messages.size() => {
                ("its being's queue is half full (limits.queued_messages)".to_owned(), MINUTE)
            }
            None => return None,
        };
        // A file waits, but a request is lost unless its sender tries again.
        if is_webhook {
            self.record_fault(batch, (id, added), Some(format!("a request was refused, because {why}")));
        }
        Some(Fired::Refused { why, retry_after })
    }

    fn record_fault(
        &self,
        batch: &mut Batch<'_>,
        (id, added): (TriggerId, &TriggerAdded),
        fault: Option<String>,
    ) {
        if self.fault.is_some() == fault.is_some() {
            return;
        }
        let is_new =
            self.last_fault.is_none_or(|last| last > batch.now() || last + FAULTS_APART < batch.now());
        let text = fault
            .as_ref()
            .filter(|_| is_new)
            .map(|fault| format!("The trigger {} has a fault: {fault}.", added.name));
        let checked = batch.add(Draft::new(Stream::Trigger(id), TriggerChecked { fault }).caused_by(id.0));
        if let Some(text) = text {
            inbox::post(batch, checked, Some(added.being), Topic::Failure, text);
        }
    }
}
