//! Who a model request is made for.

use std::sync::{Arc, atomic::AtomicBool};

use silica_events::{BeingId, Cost, MessageReceived, ProjectId, Seq, Stream, TurnContext, TurnPurpose};

use crate::being::Turn;

/// Who a model request is made for, and its attempts and cost so far.
#[derive(Debug, Clone, Default)]
pub(crate) struct Requester {
    /// The being and its turn, unless it is a plain request.
    pub turn: Option<(BeingId, Seq)>,
    /// Whether that turn answers the user.
    pub is_from_user: bool,
    /// The event that leads to the request.
    pub cause: Seq,
    /// The turn's latest `turn_deferred`, or [`Seq::START`].
    pub deferred: Seq,
    /// The root of the turn's chain of causes, unless the turn's own message is that root.
    pub root: Option<Seq>,
    pub surroundings: TurnContext,
    /// The project that the cost counts towards. One that a conversation has merely selected is not it.
    pub paying_project: Option<ProjectId>,
    pub spent: Cost,
    /// Failed attempts with the present profile.
    pub attempts: u32,
    pub fallbacks: Vec<String>,
    /// The profile that a plain request named.
    pub named: Option<String>,
    /// Whether it tests a profile, so that a retry or a fallback would hide what is wrong.
    pub is_test: bool,
    /// Whether the model has begun its reply to the present attempt.
    pub has_begun: Arc<AtomicBool>,
}

impl Requester {
    pub fn for_turn(being: BeingId, turn: &Turn, message: &MessageReceived, also_spent: Cost) -> Self {
        Self {
            turn: Some((being, turn.id)),
            is_from_user: message.subject == TurnPurpose::User,
            cause: turn.id,
            deferred: turn.progress.deferral.map_or(Seq::START, |deferral| deferral.event),
            root: (message.chain.hops > 0).then_some(message.chain.root),
            surroundings: TurnContext { project: turn.project, ..message.surroundings.clone() },
            paying_project: message.surroundings.project,
            spent: turn.progress.spent + also_spent,
            attempts: turn.progress.attempts,
            fallbacks: turn.progress.fallbacks.clone(),
            ..Self::default()
        }
    }

    pub(super) fn stream(&self) -> Stream {
        self.turn.map_or(Stream::Engine, |(being, _)| Stream::Being(being))
    }

    pub(super) fn turn_id(&self) -> Option<Seq> {
        self.turn.map(|(_, turn)| turn)
    }
}
