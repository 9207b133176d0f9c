//! How each event of a being's stream changes its state.

use std::collections::BTreeMap;

use silica_events::{
    Adjustment, AfterFailure, ApprovalRequested, BeingEvent, CallEvent, CallOutcome, ConversationEvent,
    ErrorCode, Event, MessageReceived, ModelEvent, ModelFault, Part, PermissionEvent, Place, ProjectSelected,
    PromptAdjusted, Record, ResourcesFound, Seq, Stream, ToolCalled, ToolFinished, TurnDeferred, TurnEvent,
    TurnFinished, TurnOutcome, TurnPurpose, TurnStarted,
};
use silica_snapshots::Entity;

use super::{
    Being, Conversation, Deferral, OpenCall, Step, Thread, Turn,
    conversation::{joins_conversation, remember},
    identity::Identity,
    state::{FailedCall, Progress},
};

/// A being remembers this many calls of unknown outcome, to detect when one is repeated.
const MAX_UNKNOWN: usize = 1024;

impl Entity for Being {
    const VERSION: u32 = 10;

    fn apply(&mut self, record: &Record) {
        // The bodies of these events are erased with their project, so they must apply from the envelope
        // alone.
        if record.is::<ToolCalled>() {
            return self.called(record);
        } else if record.is::<ToolFinished>() {
            return self.call_finished(record);
        } else if record.is::<ApprovalRequested>() {
            return self.asked(record);
        } else if record.envelope.kind.is_for_one_turn() {
            let turn = record.envelope.cause.and_then(|turn| self.turns.get_mut(&turn));
            return turn.into_iter().for_each(|turn| turn.transient.push(record.seq()));
        } else if record.is::<ResourcesFound>() {
            return self.resources_found(record);
        }
        match &record.event {
            Some(Event::Being(BeingEvent::SoulWritten(_))) => self.soul = Some(record.seq()),
            Some(Event::Being(BeingEvent::ConversationCleared(_))) => {
                let (turns, cleared) = (std::mem::take(&mut self.first.turns), Some(record.seq()));
                self.first = Conversation { turns, cleared, ..Conversation::default() };
                (self.project, self.selected_outside, self.adjusted) = Default::default();
                self.last_addressed = record.seq();
            }
            Some(Event::Being(BeingEvent::ProjectSelected(selected))) => self.select(record, selected),
            Some(Event::Conversation(event)) => self.conversation_event(record.seq(), event),
            Some(Event::Turn(event)) => self.turn_event(record, event),
            Some(Event::Model(event)) => self.model_event(record.seq(), event),
            Some(Event::Call(event)) => self.call_event(record, event),
            Some(Event::Permission(PermissionEvent::ApprovalAnswered(answered))) => {
                let closed =
                    self.calls.values_mut().find_map(|call| call.questions.get_mut(&answered.question));
                closed.into_iter().for_each(|closed| *closed = Some(record.seq()));
            }
            _ => {}
        }
    }
}

impl Being {
    /// The open turn that caused an event, by itself or by one of its calls.
    fn causing_turn(&self, record: &Record) -> Option<&Turn> {
        let cause = record.envelope.cause?;
        self.turns.get(&self.turn_around(cause).unwrap_or(cause))
    }

    /// Selects a project in the conversation of the turn that caused the event, or else in the first one.
    fn select(&mut self, record: &Record, selected: &ProjectSelected) {
        let Stream::Being(being) = record.envelope.stream else { return };
        let (first, own) =
            (Place::first_of(being), self.causing_turn(record).filter(|it| it.place.is_some()));
        let (place, own) = (own.and_then(|turn| turn.place).unwrap_or(first), own.map(|turn| turn.id));
        if place.person.is_none() {
            (self.project, self.selected_outside) = (selected.project, own.is_none().then_some(record.seq()));
        }
        if place == first {
            self.first.project = selected.project;
        }
        let is_running =
            |turn: &Turn| turn.place == Some(place) && turn.opening.is_some() && !turn.is_summary();
        for turn in self.turns.values_mut().filter(|turn| own.map_or(is_running(turn), |own| own == turn.id))
        {
            (turn.project, turn.selected) = (selected.project, Some(selected.clone()));
        }
    }

    fn resources_found(&mut self, record: &Record) {
        match self.causing_turn(record).map(|turn| turn.id).and_then(|turn| self.turns.get_mut(&turn)) {
            Some(turn) => turn.found = Some(record.seq()),
            None => self.first.found = Some(record.seq()),
        }
    }

    fn conversation_event(&mut self, seq: Seq, event: &ConversationEvent) {
        let mut change = |turn: Seq, change: &dyn Fn(&mut Turn)| self.turns.get_mut(&turn).map_or((), change);
        match event {
            ConversationEvent::TurnPlaced(it) => change(it.turn, &|turn| turn.place = Some(it.place)),
            ConversationEvent::FileAttached(it) => change(it.turn, &|turn| turn.attached.push(seq)),
            ConversationEvent::DataSupplied(it) => change(it.turn, &|turn| turn.data = Some(seq)),
            ConversationEvent::MessageAdded(it) => change(it.turn, &|turn| turn.added.push(seq)),
            ConversationEvent::MessagesTaken(it) => change(it.turn, &|turn| turn.take_added(seq)),
            ConversationEvent::ConversationDeleted(_) => self.first = Conversation::default(),
            _ => {}
        }
    }

    fn progress(&mut self, turn: impl Into<Option<Seq>>, change: impl FnOnce(&mut Progress)) {
        if let Some(turn) = turn.into().and_then(|turn| self.turns.get_mut(&turn)) {
            change(&mut turn.progress);
        }
    }

    fn turn_event(&mut self, record: &Record, event: &TurnEvent) {
        let seq = record.seq();
        match event {
            TurnEvent::MessageReceived(message) => self.received(record, message),
            TurnEvent::TurnStarted(started) => self.started(record, started),
            TurnEvent::TurnSuspended(event) => {
                self.progress(event.turn, |progress| progress.suspended = true)
            }
            TurnEvent::TurnResumed(event) => {
                let strikes = self.strikes_if_resumed(event.turn);
                self.progress(event.turn, |progress| {
                    (progress.strikes, progress.suspended) = (strikes, false)
                });
            }
            TurnEvent::TurnDeferred(event) => {
                self.progress(event.turn, |progress| progress.defer(record, event))
            }
            TurnEvent::TurnCancelRequested(event) => {
                let affected = self
                    .turns
                    .values_mut()
                    .filter(|turn| turn.id == event.turn || turn.parent == Some(event.turn));
                affected.for_each(|turn| turn.progress.cancelled = true);
                self.calls.entry(event.turn).and_modify(|call| call.cancelled = true);
            }
            TurnEvent::TurnAnswered(answered) => {
                self.progress(answered.turn, |progress| progress.reply = Some(seq))
            }
            TurnEvent::ModelCorrected(corrected) => {
                if let Some(turn) = self.turns.get_mut(&corrected.turn) {
                    turn.thread.extend_step(Part::User(seq));
                    turn.progress.reply = None;
                    turn.progress.corrections += 1;
                }
            }
            TurnEvent::TurnFinished(finished) => self.turn_finished(record, finished),
        }
    }

    fn received(&mut self, record: &Record, message: &MessageReceived) {
        let is_summary = matches!(message.subject, TurnPurpose::Summary { .. });
        let place = match (message.subject, record.envelope.stream) {
            (TurnPurpose::Summary { turn: Some(of), .. }, _) => self.turns.get(&of).and_then(|it| it.place),
            (_, Stream::Being(being)) if joins_conversation(message) => Some(Place::first_of(being)),
            _ => None,
        };
        let turn = Turn {
            place,
            selected: None,
            attached: Vec::new(),
            data: None,
            added: Vec::new(),
            last_request: None,
            adjusted: Vec::new(),
            id: record.seq(),
            from: message.from,
            subject: message.subject,
            scenario: message.surroundings.scenario,
            project: message.surroundings.project,
            priority: message.priority,
            parent: record.envelope.cause.filter(|cause| is_summary && self.turns.contains_key(cause)),
            opening: None,
            transient: Vec::new(),
            found: None,
            thread: Thread::default(),
            progress: Progress::default(),
        };
        self.turns.insert(turn.id, turn);
    }

    fn started(&mut self, record: &Record, started: &TurnStarted) {
        let Some(turn) = self.turns.get_mut(&started.turn) else { return };
        let (seq, before) = (record.seq(), started.recalled.iter().chain(&turn.attached).copied());
        let events = [seq].into_iter().chain(before).chain([turn.id]);
        turn.opening = Some(Step { id: seq, parts: events.map(Part::User).collect() });
        if turn.subject == TurnPurpose::User && turn.is_in_first(record.envelope.stream) {
            turn.project = turn.project.or(self.first.project);
        }
        if turn.subject == TurnPurpose::User && turn.place.is_some_and(|place| place.person.is_none()) {
            self.last_addressed = seq;
        }
    }

    fn turn_finished(&mut self, record: &Record, finished: &TurnFinished) {
        let Some(mut turn) = self.turns.remove(&finished.turn) else { return };
        let reply = if let TurnOutcome::Replied { reply } = finished.outcome { Some(reply) } else { None };
        self.progress(turn.parent, |parent| {
            parent.spent += turn.progress.spent;
            parent.summary_failed |= reply.is_none();
        });
        if let (TurnPurpose::Summary { turn: Some(summarised), through }, Some(summary)) =
            (turn.subject, reply)
            && let Some(summarised) = self.turns.get_mut(&summarised)
        {
            summarised.thread.summarise(through, summary);
        }
        if turn.is_in_first(record.envelope.stream) {
            self.first.keep(turn.into_kept(&finished.outcome, record.seq()), record.seq());
        } else if turn.place.is_none() {
            // The other changes name events of this turn, or ranges that other turns' events may lie in.
            let is_general =
                |it: &Adjustment| matches!(it, Adjustment::WithoutTool(_) | Adjustment::MistralForm);
            turn.adjusted.iter_mut().for_each(|adjusted| adjusted.changes.retain(is_general));
            remember(&mut self.adjusted, turn.adjusted.into_iter().filter(|it| !it.changes.is_empty()));
        }
    }

    fn model_event(&mut self, seq: Seq, event: &ModelEvent) {
        match event {
            ModelEvent::ModelRequested(request) => {
                if let Some(turn) = request.turn.and_then(|turn| self.turns.get_mut(&turn)) {
                    (turn.progress.request, turn.last_request) = (Some(seq), Some(seq));
                }
            }
            ModelEvent::ModelResponded(response) => {
                if let Some(Turn { thread, progress, adjusted, .. }) =
                    response.turn.and_then(|turn| self.turns.get_mut(&turn))
                {
                    thread.begin_step(seq, Part::Assistant(seq));
                    (progress.request, progress.failure, progress.attempts) = (None, None, 0);
                    progress.rounds += 1;
                    progress.deferral.iter_mut().for_each(|deferral| deferral.waits = 0);
                    progress.spent += response.cost;
                    progress.reply = Some(seq);
                    let accepted = progress.adjusted.take();
                    remember(adjusted, accepted.map(|it| PromptAdjusted { alternatives: Vec::new(), ..it }));
                }
            }
            ModelEvent::ModelFailed(failure) => self.progress(failure.turn, |progress| {
                progress.request = None;
                progress.spent += failure.cost;
                progress.attempts += u32::from(failure.fault != ModelFault::Interrupted);
                progress.overflow = failure.overflow.or(progress.overflow);
                if let AfterFailure::Fallback(profile) = &failure.next {
                    progress.fallbacks.push(profile.clone());
                    progress.fell_back_in_outage |= failure.fault.is_outage();
                    (progress.attempts, progress.overflow, progress.adjusted) = (0, None, None);
                }
                progress.failure = Some(failure.clone());
            }),
            ModelEvent::PromptAdjusted(adjusted) => self.progress(adjusted.turn, |progress| {
                (progress.attempts, progress.adjusted) = (0, Some(adjusted.clone()));
            }),
            ModelEvent::ToolsLoaded(loaded) => {
                self.progress(loaded.turn, |progress| {
                    loaded.tools.iter().for_each(|tool| progress.add_wanted_tool(tool))
                });
            }
            ModelEvent::TextStored(_) | ModelEvent::SchemaStored(_) => {}
        }
    }

    fn called(&mut self, record: &Record) {
        let (id, cause, called) = (record.seq(), record.envelope.cause, record.get::<ToolCalled>());
        let tool = called.map(|called| called.tool.clone()).unwrap_or_default();
        let responded =
            |turn: &&mut Turn| cause.is_some() && turn.thread.steps.last().map(|step| step.id) == cause;
        let turn = self.turns.values_mut().find(responded).map(|turn| {
            turn.thread.extend_step(Part::Call(id));
            (turn.progress.reply, turn.progress.corrections) = (None, 0);
            turn.progress.add_wanted_tool(&tool);
            turn.id
        });
        // The engine's own call is caused by the turn itself, and is no part of its thread.
        let turn = turn.or(cause.filter(|cause| self.turns.contains_key(cause)));
        let call = OpenCall {
            id,
            tool,
            owner: record.envelope.owner,
            turn,
            parent: cause.filter(|cause| self.calls.contains_key(cause)),
            effect_started: false,
            questions: BTreeMap::new(),
            restarts: 0,
            cancelled: false,
            identity: called.map_or_else(|| Identity::unknown(record.envelope.body_hash), Identity::of),
        };
        self.calls.insert(id, call);
    }

    fn call_event(&mut self, record: &Record, event: &CallEvent) {
        let Some(call) = record.envelope.cause.and_then(|call| self.calls.get_mut(&call)) else { return };
        match event {
            CallEvent::EffectStarted(_) => call.effect_started = true,
            CallEvent::CallResumed(_) => call.restarts += u32::from(!call.has_open_question()),
            _ => {}
        }
    }

    fn asked(&mut self, record: &Record) {
        if let Some(call) =
            record.get::<ApprovalRequested>().and_then(|asked| self.calls.get_mut(&asked.call))
        {
            call.questions.insert(record.seq(), None);
        }
    }

    fn call_finished(&mut self, record: &Record) {
        let Some(call) = record.envelope.cause.and_then(|call| self.calls.remove(&call)) else { return };
        let error = record.get::<ToolFinished>().and_then(|finished| match finished.outcome {
            CallOutcome::Result(_) => None,
            CallOutcome::Error { code, .. } => Some(code),
        });
        if error == Some(ErrorCode::OutcomeUnknown) || (error.is_none() && call.effect_started) {
            self.unknown.retain(|(fingerprint, _)| *fingerprint != call.identity.fingerprint);
        }
        if error == Some(ErrorCode::OutcomeUnknown) {
            self.unknown.push_front((call.identity.fingerprint, call.id));
            self.unknown.truncate(MAX_UNKNOWN);
        }
        let Some(Turn { thread, progress, opening, .. }) =
            call.turn.and_then(|turn| self.turns.get_mut(&turn))
        else {
            return;
        };
        if opening.is_none() {
            progress.first_result = Some(record.seq());
            return;
        }
        thread.extend_step(Part::Result { finished: record.seq(), max_bytes: None, images: false });
        if error != Some(ErrorCode::OutcomeUnknown) {
            progress.strikes = 0;
        }
        match error {
            Some(code) => progress.failed.push(FailedCall {
                id: call.id,
                tool: call.tool,
                identity: call.identity,
                miswritten: code == ErrorCode::InvalidArguments,
                is_recent: true,
            }),
            None => progress.failed.retain_mut(|failed| {
                failed.is_recent &= !call.effect_started;
                failed.tool != call.tool || !call.identity.makes_good(&failed.identity, failed.miswritten)
            }),
        }
    }
}

impl Turn {
    fn is_in_first(&self, stream: Stream) -> bool {
        matches!(stream, Stream::Being(being) if self.place == Some(Place::first_of(being)))
    }

    /// Moves the added messages into the prompt. The event at `taken` speaks for the model after a tool result,
    /// which some providers allow no user message to follow.
    fn take_added(&mut self, taken: Seq) {
        let last = self.thread.steps.last().and_then(|step| step.parts.last());
        if matches!(last, Some(Part::Result { .. })) {
            self.thread.begin_step(taken, Part::Assistant(taken));
        }
        if let Some(step) = self.thread.steps.last_mut().or(self.opening.as_mut()) {
            step.parts.extend(self.added.drain(..).map(Part::User));
        }
        self.progress.reply = None;
    }
}

impl Progress {
    /// The turn goes back to its first profile. Its attempts stay used up, so each retry is a single request.
    fn defer(&mut self, record: &Record, &TurnDeferred { until, reason, .. }: &TurnDeferred) {
        let (event, at) = (record.seq(), record.time());
        let (waits, since) = self.deferral_for(reason).map_or((1, at), |it| (it.waits + 1, it.since.min(at)));
        self.deferral = Some(Deferral { event, at, until, reason, waits, since });
        (self.suspended, self.failure, self.fell_back_in_outage) = (true, None, false);
        if !std::mem::take(&mut self.fallbacks).is_empty() {
            (self.overflow, self.adjusted) = (None, None);
        }
    }

    fn add_wanted_tool(&mut self, tool: &str) {
        if !self.wanted.iter().any(|wanted| wanted == tool) {
            self.wanted.push(tool.to_owned());
        }
    }
}
