//! A being's state. It refers to events by position and never holds their bodies.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use silica_events::{
    AfterFailure, BeingId, ConversationId, Cost, DeferralReason, ErrorCode, Hash, ModelFailed, ModelFault,
    Overflow, Owner, Part, Place, ProjectId, ProjectSelected, PromptAdjusted, Scenario, Sender, Seq, Stream,
    Timestamp, TurnKept, TurnOutcome, TurnPurpose,
};

use super::{Conversation, Step, Thread, identity::Identity};
use crate::entities::Addressed;

/// A restart during a tool call adds this much to [`Progress::strikes`]. A restart during a model request
/// adds 1, because a request is far less likely to have caused it.
pub(super) const STRIKES_PER_CALL_RESTART: u32 = 4;

/// The state that a being's turns depend on.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Being {
    /// The `soul_written` event that holds the current soul.
    pub soul: Option<Seq>,
    /// The project that the user's conversations selected last. Calls outside a turn fall back on it.
    pub project: Option<ProjectId>,
    /// The event that selected `project`, if that was outside any conversation, as by the user's own call.
    pub selected_outside: Option<Seq>,
    /// The conversation that the being has from its creation.
    pub first: Conversation,
    /// The event at which the being last began a turn for the user, or a new conversation.
    pub last_addressed: Seq,
    /// The turns that are queued or running.
    pub turns: BTreeMap<Seq, Turn>,
    /// The calls without a result.
    pub calls: BTreeMap<Seq, OpenCall>,
    /// The changes that made a provider accept the prompts of work outside a conversation, oldest first.
    pub adjusted: Vec<PromptAdjusted>,
    /// The fingerprints and ids of calls whose outcome is unknown.
    pub(super) unknown: VecDeque<(Hash, Seq)>,
}

/// A turn that has not finished. It is added to its conversation only when it finishes, so other turns can
/// run while an interrupted one waits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// The position of the message that started the turn.
    pub id: Seq,
    /// The sender of that message.
    pub from: Sender,
    /// What the turn is for.
    pub subject: TurnPurpose,
    /// The kind of work.
    pub scenario: Scenario,
    /// The turn's conversation. Work on a task, a timer or a project has none.
    pub place: Option<Place>,
    /// The project that the turn has selected for its conversation, if it has selected one.
    pub selected: Option<ProjectSelected>,
    /// The project that the turn is currently about.
    pub project: Option<ProjectId>,
    /// The turn's priority. A lower number is more urgent.
    pub priority: i32,
    /// If this turn is a summary, the turn that needs it.
    pub parent: Option<Seq>,
    /// The turn's first message, once the turn has started. The step's id is that of the `turn_started`.
    pub opening: Option<Step>,
    /// The parts of that message that are for this turn only, which the conversation does not keep.
    pub transient: Vec<Seq>,
    /// The turn's last `resources_found`.
    pub found: Option<Seq>,
    /// The files that came with the turn's message.
    pub attached: Vec<Seq>,
    /// The turn's `data_supplied`.
    pub data: Option<Seq>,
    /// The messages that the user has added, and that have not yet joined the turn's thread.
    pub added: Vec<Seq>,
    /// The turn's last model request.
    pub last_request: Option<Seq>,
    /// The changes that made a provider accept the turn's prompts, oldest first.
    pub adjusted: Vec<PromptAdjusted>,
    /// The turn's model responses, tool calls and results.
    pub thread: Thread,
    /// The turn's counters and flags.
    pub progress: Progress,
}

/// The counters and flags that decide what a turn does next.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The number of model responses so far.
    pub rounds: u32,
    /// The cost of the turn's model calls.
    pub spent: Cost,
    /// The request that has no answer yet.
    pub request: Option<Seq>,
    /// The number of failed attempts at the current request with the current profile.
    pub attempts: u32,
    /// The failure of the last attempt.
    pub failure: Option<ModelFailed>,
    /// The fallback profiles that were tried. The last one is in use.
    pub fallbacks: Vec<String>,
    /// The last prompt that was too large.
    pub overflow: Option<Overflow>,
    /// The change that is being tried after a provider refused the prompt.
    pub adjusted: Option<PromptAdjusted>,
    /// Whether a summary that the turn needed has failed.
    pub summary_failed: bool,
    /// The event that holds the turn's final reply, once no calls are open.
    pub reply: Option<Seq>,
    /// The tools that the model has called or asked to see.
    pub wanted: Vec<String>,
    /// The failed calls that have not been followed by a successful retry.
    pub failed: Vec<FailedCall>,
    /// The number of consecutive `model_corrected` events.
    pub corrections: u32,
    /// Whether the turn has been asked to cancel.
    pub cancelled: bool,
    /// Whether the turn was suspended by a pause, a deferral or a clean shutdown.
    pub suspended: bool,
    /// The number of restarts since a call last finished, weighted by [`STRIKES_PER_CALL_RESTART`]. The turn
    /// is parked when this exceeds its limit.
    pub strikes: u32,
    /// Whether the turn has left a profile for its fallback because that profile was down.
    pub fell_back_in_outage: bool,
    /// The turn's latest deferral.
    pub deferral: Option<Deferral>,
    /// The `tool_finished` of the call that the engine made before it started the turn.
    pub first_result: Option<Seq>,
}

/// A turn's wait for its model to come back.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Deferral {
    /// The position of the `turn_deferred`.
    pub event: Seq,
    /// When this wait began.
    pub at: Timestamp,
    /// When it ends.
    pub until: Timestamp,
    /// What the turn waits for.
    pub reason: DeferralReason,
    /// The number of waits in a row for this reason. It is zero once the model has answered.
    pub waits: u32,
    /// When the first of those began.
    pub since: Timestamp,
}

/// A tool call that failed during a turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedCall {
    pub id: Seq,
    pub tool: String,
    pub identity: Identity,
    /// Whether the call had invalid arguments.
    pub miswritten: bool,
    /// Whether nothing outside has been changed since. A test that fails again after an edit is no loop.
    pub is_recent: bool,
}

/// A call without a result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenCall {
    /// The position of the call's `tool_called` event.
    pub id: Seq,
    /// The tool's name.
    pub tool: String,
    /// The owner of the call's arguments and result.
    pub owner: Owner,
    /// The turn whose model made the call.
    pub turn: Option<Seq>,
    /// The call whose script made this one.
    pub parent: Option<Seq>,
    /// Whether the call has begun its external effect.
    pub effect_started: bool,
    /// The call's approval questions, each with the event that closed it.
    pub questions: BTreeMap<Seq, Option<Seq>>,
    /// For a call outside a turn, how often it was restarted while it had no open question.
    pub restarts: u32,
    /// For a call outside a turn, whether its caller has asked for it to stop.
    pub cancelled: bool,
    pub(super) identity: Identity,
}

impl Turn {
    /// What the turn adds to its conversation if it ends with this outcome, in the event at `finished`.
    pub(crate) fn into_kept(mut self, outcome: &TurnOutcome, finished: Seq) -> TurnKept {
        let reply = if let TurnOutcome::Replied { reply } = *outcome { Some(reply) } else { None };
        // A message that was itself refused would be refused again in every later prompt.
        let refused = self.progress.rounds == 0
            && (matches!(outcome, TurnOutcome::Failed { code: ErrorCode::Limit, .. })
                || self.progress.failure.as_ref().is_some_and(|it| it.fault == ModelFault::Rejected));
        let (is_chat, mut steps) = (self.scenario == Scenario::Chat, Vec::new());
        if let Some(mut opening) = self.opening.filter(|_| is_chat && !refused) {
            opening.parts.retain(|part| !matches!(part, Part::User(event) if self.transient.contains(event)));
            opening.parts.extend(self.added.into_iter().map(Part::User));
            opening.parts.extend(self.thread.summary.map(Part::Summary));
            // Every turn ends with an assistant message, so that a user message never follows a tool result.
            let closing_event = reply.unwrap_or(finished);
            if self.thread.steps.last().is_none_or(|step| step.id != closing_event) {
                self.thread.begin_step(closing_event, Part::Assistant(closing_event));
            }
            steps = [opening].into_iter().chain(self.thread.steps).collect();
        }
        let summary = match self.subject {
            TurnPurpose::Summary { turn: None, through } => reply.map(|summary| (through, summary)),
            _ => None,
        };
        let Self { id: turn, selected, found, adjusted, .. } = self;
        let last_request = self.last_request.filter(|_| is_chat);
        let spent = if self.parent.is_none() { self.progress.spent } else { Cost::default() };
        TurnKept { turn, steps, summary, selected, found, last_request, spent, adjusted }
    }
}

impl OpenCall {
    /// The call's questions that the user has not answered.
    pub fn open_questions(&self) -> impl Iterator<Item = Seq> {
        self.questions.iter().filter(|(_, closed)| closed.is_none()).map(|(question, _)| *question)
    }

    /// Whether the user made the call, outside any turn or script.
    pub(crate) fn is_direct(&self) -> bool {
        self.turn.is_none() && self.parent.is_none()
    }

    pub(crate) fn has_open_question(&self) -> bool {
        self.open_questions().next().is_some()
    }
}

impl Addressed for Being {
    type Id = BeingId;

    fn stream(id: BeingId) -> Stream {
        Stream::Being(id)
    }
}

impl Being {
    /// Returns the open call with this id.
    pub fn call(&self, id: Seq) -> Option<&OpenCall> {
        self.calls.get(&id)
    }

    /// The open calls of a turn's present round, in the order that they run.
    pub fn calls_of(&self, turn: Seq) -> impl Iterator<Item = &OpenCall> {
        self.calls.values().filter(move |call| call.turn == Some(turn))
    }

    /// The open turns of a conversation, oldest first.
    pub fn turns_in(&self, id: ConversationId) -> impl DoubleEndedIterator<Item = &Turn> {
        self.turns.values().filter(move |turn| turn.place.is_some_and(|place| place.conversation == id))
    }

    /// The last of an open turn's messages, responses, calls and results that the state knows of.
    pub fn last_event_of(&self, turn: &Turn) -> Seq {
        let parts = turn.opening.iter().chain(turn.thread.steps.last()).flat_map(|step| &step.parts);
        let calls = self.calls.keys().copied().filter(|&call| self.turn_around(call) == Some(turn.id));
        let sent = turn.attached.iter().chain(&turn.added).chain(&turn.progress.reply).copied();
        // Recalled events are in other streams.
        let own = parts
            .map(|part| part.event())
            .filter(|&event| turn.opening.as_ref().is_some_and(|it| event >= it.id));
        own.chain(calls).chain(sent).fold(turn.id, Seq::max)
    }

    /// The turn that an open call is part of, also if the call is nested.
    pub(super) fn turn_around(&self, call: Seq) -> Option<Seq> {
        let call = self.call(call)?;
        call.turn.or_else(|| self.turn_around(call.parent?))
    }

    /// The turn whose model made an open call.
    pub fn turn_of(&self, call: Seq) -> Option<&Turn> {
        self.turns.get(&self.call(call)?.turn?)
    }

    /// Returns an open call and its nested calls. The nested calls come first, because they must be closed
    /// first.
    pub(crate) fn call_and_children(&self, id: Seq) -> Vec<OpenCall> {
        let children = self.calls.values().filter(|call| call.parent == Some(id));
        children.flat_map(|child| self.call_and_children(child.id)).chain(self.call(id).cloned()).collect()
    }

    /// Returns an earlier call of unknown outcome that is identical to this open call, if there is one.
    pub(crate) fn earlier_unknown_duplicate(&self, call: Seq) -> Option<Seq> {
        let fingerprint = self.call(call)?.identity.fingerprint;
        self.unknown.iter().find(|(known, _)| *known == fingerprint).map(|(_, earlier)| *earlier)
    }

    /// Returns the value that [`Progress::strikes`] would have if the turn were resumed now.
    pub(super) fn strikes_if_resumed(&self, id: Seq) -> u32 {
        let Some(Turn { progress, .. }) = self.turns.get(&id) else { return 0 };
        let strikes = match self.calls_of(id).next() {
            _ if progress.suspended => 0,
            Some(call) if call.has_open_question() => 0,
            Some(_) => STRIKES_PER_CALL_RESTART,
            None => 1,
        };
        progress.strikes + strikes
    }
}

impl Progress {
    /// The deferral that the turn has not resumed from.
    pub fn deferred(&self) -> Option<Deferral> {
        self.deferral.filter(|it| self.suspended && it.waits > 0 && !self.cancelled)
    }

    /// The latest deferral, if it was for this reason and the model has not answered since.
    pub(crate) fn deferral_for(&self, reason: DeferralReason) -> Option<Deferral> {
        self.deferral.filter(|it| it.reason == reason && it.waits > 0)
    }

    /// Whether the model's retries and fallbacks are used up, and one of them failed in a way that passes by itself.
    pub(crate) fn is_outage(&self) -> bool {
        self.final_fault().is_some_and(|fault| self.fell_back_in_outage || fault.is_outage())
    }

    /// The model's fault, if its retries and fallbacks are used up.
    pub(crate) fn final_fault(&self) -> Option<ModelFault> {
        let failure = self.failure.as_ref()?;
        (failure.next == AfterFailure::GiveUp).then_some(failure.fault)
    }

    /// The failed calls that were not made good. Of several attempts at one thing, it gives the last.
    pub fn failures_to_show(&self) -> Vec<Seq> {
        let is_retried = |failed: &FailedCall| {
            let mut later = self.failed.iter().filter(|later| later.id > failed.id && !failed.miswritten);
            later.any(|later| later.identity.has_aim_of(&failed.identity))
        };
        self.failed.iter().filter(|failed| !is_retried(failed)).map(|failed| failed.id).collect()
    }
}
