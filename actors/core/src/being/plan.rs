//! What a being does next, as pure functions of its state.

use std::collections::HashSet;

use silica_events::{
    AfterFailure, ConversationId, ErrorCode, ModelFault, ProjectId, Scenario, Sender, Seq, TimerId,
    Timestamp, TriggerId, TurnOutcome, TurnPurpose,
};

use super::{Being, Turn, state::STRIKES_PER_CALL_RESTART};
use crate::settings::Limits;

/// The next thing to do in a turn.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Next {
    /// Start the turn and choose its instructions.
    Open,
    /// Run this summary turn first, to free space in the context window.
    Summarise(Seq),
    /// Move the messages that the user has added into the prompt.
    TakeMessages,
    /// Call the model, no earlier than this time.
    AskModel(Option<Timestamp>),
    /// Run this tool call.
    Call(Seq),
    /// End the turn with this outcome.
    Finish(TurnOutcome),
}

/// What turns take one after another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Queue {
    Conversation(ConversationId),
    Timer(TimerId),
    Trigger(TriggerId),
    Reviews(ProjectId),
    /// The tasks of a project share its folder.
    Tasks(ProjectId),
}

impl Being {
    /// The turns that should be running, among those that may: the ones that are, and the ones to start.
    ///
    /// Each [`Queue`] has one turn running. Summaries come first, then interrupted turns, then the user's, then
    /// the most urgent, then the oldest. A task also waits for the more urgent tasks. A turn that waits for the
    /// user counts towards no limit, and holds up no task or trigger.
    pub(crate) fn due_turns(
        &self,
        limits: &Limits,
        is_running: impl Fn(Seq) -> bool,
        may_run: impl Fn(&Turn) -> bool,
    ) -> Vec<Seq> {
        // A summary is run by the turn that needs it.
        let is_ready = |turn: &Turn| {
            !turn.progress.cancelled && turn.parent.is_none_or(|parent| !self.turns.contains_key(&parent))
        };
        let mut turns: Vec<&Turn> = self
            .turns
            .values()
            .filter(|turn| is_running(turn.id) || (is_ready(turn) && may_run(turn)))
            .collect();
        turns.sort_by_key(|turn| {
            let is_new = turn.opening.is_none();
            (!is_running(turn.id), !turn.is_summary(), is_new, turn.from != Sender::User, turn.priority)
        });
        let (asking, mut taken) = (self.turns_with_questions(), HashSet::new());
        let (mut chats, mut runs, mut work, mut most_urgent) = (0, 0, 0, i32::MAX);
        turns.retain(|turn| {
            let (queue, is_task) = (turn.queue(), turn.scenario == Scenario::Task);
            if asking.contains(&turn.id) {
                let holds_nothing = is_task || turn.scenario == Scenario::Timer;
                return holds_nothing || queue.is_none_or(|queue| taken.insert(queue)) || is_running(turn.id);
            }
            let (count, most) = match turn.place {
                Some(_) => (&mut chats, limits.conversations_at_once),
                // A reminder must not wait for tasks, which may take hours.
                None if turn.scenario == Scenario::Timer => (&mut runs, limits.work_at_once),
                None => (&mut work, limits.work_at_once),
            };
            let is_due = is_running(turn.id)
                || (*count < most.get()
                    && queue.is_none_or(|queue| !taken.contains(&queue))
                    && !(is_task && turn.priority > most_urgent));
            if is_due {
                *count += 1;
                taken.extend(queue);
                most_urgent = if is_task { most_urgent.min(turn.priority) } else { most_urgent };
            }
            is_due
        });
        turns.into_iter().map(|turn| turn.id).collect()
    }

    /// The turns that wait for the user's answer.
    pub(crate) fn turns_with_questions(&self) -> HashSet<Seq> {
        let asking = self.calls.values().filter(|call| call.has_open_question());
        asking.filter_map(|call| self.turn_around(call.id)).collect()
    }

    /// Returns a turn's next step, or `None` once the turn has finished.
    pub(crate) fn next_in(&self, id: Seq, limits: &Limits) -> Option<Next> {
        let turn = self.turns.get(&id)?;
        let progress = &turn.progress;
        Some(if progress.cancelled {
            Next::Finish(TurnOutcome::Cancelled)
        } else if let Some(call) = self.calls_of(id).next() {
            Next::Call(call.id)
        } else if turn.opening.is_none() {
            Next::Open
        } else if !turn.added.is_empty() {
            Next::TakeMessages
        } else if let Some(reply) = progress.reply {
            Next::Finish(TurnOutcome::Replied { reply })
        } else if let Some(outcome) = turn.failed_outcome(limits) {
            Next::Finish(outcome)
        } else if let Some(summary) = self.turns.values().find(|other| turn.waits_for(other)) {
            Next::Summarise(summary.id)
        } else {
            Next::AskModel(match progress.failure.as_ref().map(|failure| &failure.next) {
                Some(AfterFailure::Retry(at)) => Some(*at),
                _ => None,
            })
        })
    }

    /// Whether a turn has been interrupted by too many restarts to be resumed.
    pub(crate) fn must_park(&self, id: Seq, limits: &Limits) -> bool {
        self.strikes_if_resumed(id) > limits.recoveries.get().saturating_mul(STRIKES_PER_CALL_RESTART)
    }
}

impl Turn {
    /// Whether this turn summarises other turns.
    pub fn is_summary(&self) -> bool {
        matches!(self.subject, TurnPurpose::Summary { .. })
    }

    /// Whether `other` is a summary that this turn runs before its next request.
    pub(crate) fn waits_for(&self, other: &Self) -> bool {
        let of_conversation = matches!(other.subject, TurnPurpose::Summary { turn: None, .. });
        !self.is_summary()
            && (other.parent == Some(self.id) || (of_conversation && other.place == self.place))
    }

    /// Whether the two turns are taken one after the other.
    pub(crate) fn shares_queue_with(&self, other: &Self) -> bool {
        self.queue().is_some() && self.queue() == other.queue()
    }

    fn queue(&self) -> Option<Queue> {
        match (self.place, self.subject) {
            (Some(place), _) => Some(Queue::Conversation(place.conversation)),
            (_, TurnPurpose::Timer(timer)) => Some(Queue::Timer(timer)),
            (_, TurnPurpose::Trigger(trigger)) => Some(Queue::Trigger(trigger)),
            (_, TurnPurpose::Project(project)) => Some(Queue::Reviews(project)),
            (_, TurnPurpose::Task { project, .. }) => project.map(Queue::Tasks),
            _ => None,
        }
    }

    /// Returns the failure that ends the turn, if the model's retries or one of the turn's limits are used
    /// up.
    fn failed_outcome(&self, limits: &Limits) -> Option<TurnOutcome> {
        let progress = &self.progress;
        let limit =
            |message| Some(TurnOutcome::Failed { code: ErrorCode::Limit, message, needs_user: false });
        if let Some(failure) =
            progress.failure.as_ref().filter(|failure| failure.next == AfterFailure::GiveUp)
        {
            let code =
                if failure.fault == ModelFault::Overflow { ErrorCode::Limit } else { ErrorCode::Failed };
            let needs_user = failure.fault == ModelFault::Account;
            return Some(TurnOutcome::Failed { code, message: failure.message.clone(), needs_user });
        }
        let most = limits.repeated_failures;
        let recent = || progress.failed.iter().rev().filter(|failed| failed.is_recent);
        let times =
            |fingerprint| recent().filter(|failed| failed.identity.fingerprint == fingerprint).count();
        if let Some(failed) = recent().find(|failed| times(failed.identity.fingerprint) >= most.size()) {
            return limit(format!(
                "the same call of {} failed {most} times, so the turn was stopped (limits.repeated_failures)",
                failed.tool
            ));
        }
        if progress.corrections >= most.get() {
            return limit(format!(
                "the model ran into its output limit {most} times in a row; raise the profile's MaxOutputTokens"
            ));
        }
        let (rounds, key) = match self.scenario {
            Scenario::Chat => (limits.chat_rounds, "chat_rounds"),
            _ => (limits.work_rounds, "work_rounds"),
        };
        if progress.rounds >= rounds.get() {
            return limit(format!("the turn used all its {rounds} rounds without a reply (limits.{key})"));
        }
        None
    }
}
