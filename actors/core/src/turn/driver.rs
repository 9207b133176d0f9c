//! The task that runs one turn. In a loop, it reads the next step from the being's state and carries it out.
//! It keeps nothing that the log doesn't hold, so it can be dropped at any point.

use std::sync::{Arc, atomic::AtomicBool};

use futures_util::FutureExt;
use silica_events::{
    BeingId, BeingStatus, Draft, ErrorCode, LogError, MessageReceived, MessagesTaken, ModelCorrected,
    ModelResponded, Seq, Stream, Timestamp, TurnOutcome, TurnResumed, TurnSuspended,
};
use silica_models::ModelError;
use tokio::{sync::watch, time::Instant};

use super::{TurnHooks, ending, opening, retry, summary};
use crate::{
    Core, Error, Result,
    being::{Being, Next},
    entities::Handle,
    model::{self, LastBody, Refusal, Requester},
    prompt::{self, Fitted, Records},
    supervisor, tool,
};

/// Runs a turn until it ends or the being is paused.
#[tracing::instrument(name = "turn", skip_all, fields(%being, %id))]
pub(super) async fn run(
    core: Core,
    being: BeingId,
    id: Seq,
    mut cancelled: watch::Receiver<bool>,
) -> Result<()> {
    let outcome = tokio::select! {
        biased;
        // The channel also closes when the actor stops or fails. The turn then stays open for the next actor.
        signal = cancelled.wait_for(|&cancelled| cancelled).map(|signal| signal.is_ok()) => {
            signal.then_some(TurnOutcome::Cancelled)
        }
        outcome = Driver::new(&core, being, id).outcome() => outcome?,
    };
    finish(&core, being, id, outcome).await
}

async fn finish(core: &Core, being: BeingId, id: Seq, outcome: Option<TurnOutcome>) -> Result<()> {
    match outcome {
        Some(outcome) if core.log.work(id).is_some() => ending::finish(core, being, id, outcome).await,
        _ => Ok(()),
    }
}

/// Turns a panic into an error.
pub(super) fn catching_panics<T>(work: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T>> {
    supervisor::catch_panic(work)
        .map(|ended| ended.map_err(|message| Error::failed(format!("a panic: {message}")))?)
}

struct Driver<'a> {
    core: &'a Core,
    being: BeingId,
    state: Handle<Being>,
    id: Seq,
    /// The cached events of the last prompt.
    records: Records,
    last_body: LastBody,
    /// Whether the turn was interrupted before. If so, each call is synced to disk before it runs, so that a
    /// call that crashes the process can be identified.
    was_interrupted: bool,
    /// When the first attempt at the present request began.
    asked_at: Instant,
}

enum Flow {
    Continue,
    /// Without an outcome, the turn is suspended or deferred, or has already been ended elsewhere.
    Stop(Option<TurnOutcome>),
}

impl<'a> Driver<'a> {
    fn new(core: &'a Core, being: BeingId, id: Seq) -> Self {
        Self {
            core,
            being,
            state: core.entity(being),
            id,
            records: Records::as_shown(core),
            last_body: LastBody::default(),
            was_interrupted: false,
            asked_at: Instant::now(),
        }
    }

    /// Runs the turn. Any error but a full disk becomes the turn's outcome, and doesn't crash the being's
    /// actor.
    async fn outcome(mut self) -> Result<Option<TurnOutcome>> {
        let (core, stall) = (self.core, self.core.log.watch_for_stall());
        match catching_panics(self.drive()).await {
            Ok(outcome) => Ok(outcome),
            Err(_) if stall.has_stalled() => core.writable().await.map(|()| None),
            Err(Error { code, message }) => {
                Ok(Some(TurnOutcome::Failed { code, message, needs_user: false }))
            }
        }
    }

    async fn drive(&mut self) -> Result<Option<TurnOutcome>> {
        self.core.tools().refresh().await;
        let mut flow = self.resume().await?;
        loop {
            if let Flow::Stop(outcome) = flow {
                return Ok(outcome);
            }
            let settings = self.core.settings()?;
            flow = match self.state.read(|being| being.next_in(self.id, &settings.limits))? {
                None => Flow::Stop(None),
                Some(Next::Finish(TurnOutcome::Replied { reply })) => self.accept(reply).await?,
                Some(Next::Finish(outcome)) => self.end(outcome, None).await?,
                Some(_) if self.core.being_entry(self.being)?.status == BeingStatus::Paused => {
                    self.append(TurnSuspended { turn: self.id }).await?;
                    Flow::Stop(None)
                }
                Some(Next::Open) => match opening::open(self.core, self.being, self.id).await? {
                    None => Flow::Continue,
                    outcome => Flow::Stop(outcome),
                },
                Some(Next::TakeMessages) => {
                    self.append(MessagesTaken { turn: self.id }).await.map(|_| Flow::Continue)?
                }
                Some(Next::Summarise(summary)) => self.summarise(summary).await?,
                Some(Next::AskModel(not_before)) => match self.ask_model(not_before).await {
                    // A prompt that was built before a forgetting is refused, and built again.
                    Err(error) if error.code == ErrorCode::Conflict && self.records.refresh() => {
                        Flow::Continue
                    }
                    flow => flow?,
                },
                Some(Next::Call(call)) => self.call(call).await?,
            };
        }
    }

    /// Resumes a turn that has run before, or parks it.
    async fn resume(&mut self) -> Result<Flow> {
        let settings = self.core.settings()?;
        let interrupted = self.state.read(|being| {
            let turn =
                being.turns.get(&self.id).filter(|turn| turn.opening.is_some() || turn.progress.suspended)?;
            Some((turn.progress.request, being.must_park(self.id, &settings.limits)))
        })?;
        let Some((request, must_park)) = interrupted else { return Ok(Flow::Continue) };
        if must_park {
            return Ok(Flow::Stop(Some(TurnOutcome::Parked)));
        }
        let unanswered =
            request.map(|request| model::UnansweredRequest::find(self.core, request)).transpose()?;
        let resumed = Draft::new(Stream::Being(self.being), TurnResumed { turn: self.id }).caused_by(self.id);
        self.core
            .append_patiently(|batch| {
                batch.add(resumed.clone());
                unanswered.iter().for_each(|request| request.record(batch));
            })
            .await?;
        self.was_interrupted = true;
        Ok(Flow::Continue)
    }

    /// Ends the turn with this outcome, unless it is a failure that is worth waiting out.
    async fn end(&self, outcome: TurnOutcome, resets: Option<Timestamp>) -> Result<Flow> {
        retry::defer_or_end(self.core, (self.being, self.id), outcome, resets).await.map(Flow::Stop)
    }

    /// Ends the turn with this reply, unless it is the model's and a feature objects to it.
    async fn accept(&self, reply: Seq) -> Result<Flow> {
        if let Some(ModelResponded { text, .. }) = self.core.log.record(reply)?.get() {
            for hooks in self.core.registry().all::<dyn TurnHooks>() {
                if let Some(text) = hooks.object_to_reply(self.core, self.being, self.id, text)? {
                    return self.append(ModelCorrected { turn: self.id, text }).await.map(|_| Flow::Continue);
                }
            }
        }
        Ok(Flow::Stop(Some(TurnOutcome::Replied { reply })))
    }

    async fn call(&self, call: Seq) -> Result<Flow> {
        if self.was_interrupted {
            self.core.log.sync_through_stall().await?;
        }
        match tool::run(self.core, self.being, call).await {
            Err(error) if self.core.log.work(call).is_some() => Err(error),
            _ => Ok(Flow::Continue),
        }
    }

    async fn summarise(&self, summary: Seq) -> Result<Flow> {
        let outcome = tokio::select! {
            biased;
            cancelled = self.cancellation(summary) => cancelled.map(|()| Some(TurnOutcome::Cancelled))?,
            outcome = Box::pin(Driver::new(self.core, self.being, summary).outcome()) => outcome?,
        };
        finish(self.core, self.being, summary, outcome).await?;
        Ok(Flow::Continue)
    }

    /// Returns once the user has cancelled a turn that has no task of its own to signal.
    async fn cancellation(&self, id: Seq) -> Result<()> {
        let mut commits = self.core.log.progress();
        while !self.state.read(|being| being.turns.get(&id).is_some_and(|turn| turn.progress.cancelled))? {
            commits.changed().await.map_err(|_| Error::from(LogError::Closed))?;
        }
        Ok(())
    }

    /// Makes one attempt, which is a retry if it has a time, and tells the user if the answer is late.
    async fn ask_model(&mut self, not_before: Option<Timestamp>) -> Result<Flow> {
        if not_before.is_none() {
            self.asked_at = Instant::now();
        }
        let has_begun = Arc::<AtomicBool>::default();
        let late = retry::tell_if_late(self.core, (self.being, self.id), self.asked_at, &has_begun);
        tokio::select! {
            biased;
            flow = self.attempt(not_before, Arc::clone(&has_begun)) => flow,
            Err(error) = late => Err(error),
        }
    }

    async fn attempt(&mut self, not_before: Option<Timestamp>, has_begun: Arc<AtomicBool>) -> Result<Flow> {
        let core = self.core;
        if let Some(time) = not_before {
            core.clock().pause_until(time, ModelError::LONGEST_WAIT).await;
        }
        self.records.refresh();
        let (entry, message) = (core.being_entry(self.being)?, self.records.get(self.id)?);
        let message = message
            .get::<MessageReceived>()
            .ok_or_else(|| Error::not_found("the turn's message was erased"))?;
        let Some(view) = prompt::TurnInputs::of(core, self.being, self.id)? else {
            return Ok(Flow::Stop(None));
        };
        let requester = Requester {
            has_begun,
            ..Requester::for_turn(self.being, &view.turn, message, view.parent_spent)
        };
        let name =
            view.turn.progress.fallbacks.last().or(view.parent_fallback.as_ref()).or(entry.profile.as_ref());
        let Ok(profile) = model::resolve_or_record(core, name.map(String::as_str), &requester).await? else {
            return Ok(Flow::Continue);
        };

        let overflow = view.turn.progress.overflow;
        let target = prompt::Target {
            profile: &profile.name,
            parameters: profile.parameters(overflow.and_then(|overflow| overflow.context_tokens)),
            sees_images: profile.sees_images,
            short_functions: profile.short_functions,
        };
        match prompt::fit(core, &entry, message, &view, target, &mut self.records).await? {
            Fitted::TooLarge(error) => {
                // The user may respond by giving the server a larger context window.
                core.models().forget(&profile.name);
                Err(error)
            }
            Fitted::Summarise { turn, through } => {
                let request = summary::message(Some(message), turn, through);
                let limits = &core.settings()?.limits;
                core.writable().await?;
                core.log.append(|batch| {
                    batch.set_cause(self.id);
                    request.record_in(batch, limits, self.being, view.turn.place)
                })?;
                Ok(Flow::Continue)
            }
            Fitted::Ready(request) => {
                match model::attempt(
                    core,
                    &requester,
                    &profile,
                    request,
                    view.last_request,
                    &mut self.last_body,
                )
                .await?
                {
                    Ok(_) => Ok(Flow::Continue),
                    Err(Refusal { error: Error { code, message }, resets }) => {
                        self.end(TurnOutcome::Failed { code, message, needs_user: true }, resets).await
                    }
                }
            }
        }
    }

    async fn append(&self, event: impl Into<silica_events::Event>) -> Result<Seq> {
        let draft = Draft::new(Stream::Being(self.being), event).caused_by(self.id);
        self.core.append_patiently(|batch| batch.add(draft.clone())).await
    }
}

#[cfg(test)]
mod tests {
    use silica_events::{Log, Sender, TurnContext, TurnPurpose};

    use super::*;
    use crate::{Home, Options, being::Delivery, directory::CURATOR};

    #[tokio::test]
    async fn a_turn_whose_actor_is_gone_stays_open() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::create(folder.path()).unwrap();
        let log = Log::open(&home.log(), Default::default()).unwrap();
        let core = Core::start(home, log, Options::default()).await.unwrap();
        // No actor is started, because the test runs the turn itself.
        core.log.observe(|_| {});
        let (being, settings) = (core.find_being(CURATOR).unwrap().id, core.settings().unwrap());
        let message = Delivery {
            from: Sender::User,
            text: "Go.".to_owned(),
            subject: TurnPurpose::User,
            surroundings: TurnContext::default(),
            after: None,
            priority: Delivery::USUAL_PRIORITY,
        };
        let turn = core.log.append(|batch| message.record(batch, &settings.limits, being)).unwrap();
        for (is_cancelled, stays_open) in [(false, true), (true, false)] {
            let (cancel, cancelled) = watch::channel(is_cancelled);
            drop(cancel);
            run(core.clone(), being, turn, cancelled).await.unwrap();
            assert_eq!(core.log.work(turn).is_some(), stays_open);
        }
        core.shut_down().await.unwrap();
    }
}
