//! The handle through which a tool learns about its call, asks the gate and records events.

mod permissions;

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use silica_events::{
    Batch, BytesStored, CallOrigin, CallOutcome, Chain, Draft, EffectStarted, Event, Owner, Permission,
    PersonId, Place, ProjectId, Scenario, Seq, Stream, TurnContext,
};
use tokio::sync::{OnceCell, OwnedRwLockReadGuard, watch};

use super::{CrashKind, Output, Provenance, finish::ResultRecorder, look, output::to_json, run};
use crate::{
    Core, Error, Result,
    being::{Being, OpenCall, conversation},
    directory::Entry,
    entities::Addressed,
    live::Piece,
};

/// How deep scripts and other tools may nest their calls.
const MAX_DEPTH: u32 = 4;

/// A handle to one tool call. Clones refer to the same call.
#[derive(Clone)]
pub struct Call(Arc<Inner>);

struct Inner {
    core: Core,
    id: Seq,
    being: Entry,
    owner: Owner,
    context: Context,
    declared: OnceLock<(CrashKind, Provenance)>,
    ignored: OnceLock<Vec<String>>,
    /// The `function` permission that the call was checked for, if any.
    function: OnceLock<Permission>,
    /// The decisions that have allowed a request of this run of the call.
    allowed: Mutex<Vec<(Seq, Permission)>>,
    /// A guard that delays a clean shutdown, from `effect_started` until the call is dropped.
    effect: OnceCell<OwnedRwLockReadGuard<()>>,
}

/// What a call inherits from the turn, user or script that made it.
#[derive(Clone)]
pub(super) struct Context {
    pub turn: Option<Seq>,
    pub surroundings: TurnContext,
    pub chain: Chain,
    pub by_user: bool,
    /// Whether the call may only read, because the call that made it would run again after a restart.
    pub read_only: bool,
    /// The decisions that allowed the calls that this one is nested in.
    outer_decisions: Vec<Seq>,
    /// The number of calls that this one is nested in.
    depth: u32,
    /// The number of active pauses. The enclosing calls share it, so their deadlines pause too.
    pauses: Arc<watch::Sender<u32>>,
}

impl Context {
    pub fn new(turn: Option<Seq>, surroundings: TurnContext, chain: Chain, by_user: bool) -> Self {
        let (outer_decisions, pauses) = Default::default();
        Self { turn, surroundings, chain, by_user, read_only: false, outer_decisions, depth: 0, pauses }
    }
}

/// A guard that pauses the call's deadline until it is dropped.
pub(crate) struct DeadlinePause<'a>(&'a watch::Sender<u32>);

impl Drop for DeadlinePause<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|pauses| *pauses -= 1);
    }
}

impl Call {
    pub(super) fn new(core: Core, id: Seq, being: Entry, owner: Owner, context: Context) -> Self {
        let (declared, ignored, function, allowed, effect) = Default::default();
        Self(Arc::new(Inner {
            core,
            id,
            being,
            owner,
            context,
            declared,
            ignored,
            function,
            allowed,
            effect,
        }))
    }

    /// The position of the call's `tool_called` event. It stays the same if the call runs again after a
    /// restart.
    pub fn id(&self) -> Seq {
        self.0.id
    }

    /// An idempotency key for external services. No other call in any home has the same key.
    pub fn idempotency_key(&self) -> String {
        self.core().idempotency_key(self.id())
    }

    /// The engine's core.
    pub fn core(&self) -> &Core {
        &self.0.core
    }

    /// The calling being. In the user's own call, it is the being whose personal state is used.
    pub fn being(&self) -> &Entry {
        &self.0.being
    }

    /// The name of [`Call::being`].
    pub fn being_name(&self) -> &str {
        &self.0.being.name
    }

    /// Whether the user makes the call, with their own rights.
    pub fn by_user(&self) -> bool {
        self.0.context.by_user
    }

    /// The turn that the call belongs to, if any.
    pub fn turn(&self) -> Option<Seq> {
        self.0.context.turn
    }

    /// The conversation of the call's turn, if it has one.
    pub fn place(&self) -> Result<Option<Place>> {
        self.turn().map_or(Ok(None), |turn| conversation::place_of(&self.core().log, turn))
    }

    /// The person in whose conversation the call is made, unless it is the user's. Such a call must reach nothing
    /// that the being keeps for others.
    pub fn person(&self) -> Result<Option<PersonId>> {
        Ok(self.place()?.and_then(|place| place.person))
    }

    /// The scenario, project, card and folder that the call is made in.
    pub fn surroundings(&self) -> &TurnContext {
        &self.0.context.surroundings
    }

    /// The call's position in its chain of causes.
    pub fn chain(&self) -> Chain {
        self.0.context.chain
    }

    /// The arguments that were given but belong to other actions. The call's result lists them.
    pub fn ignored_arguments(&self) -> &[String] {
        self.0.ignored.get().map_or(&[], Vec::as_slice)
    }

    /// The folder that relative paths start in. It may not exist yet.
    pub fn working_folder(&self) -> PathBuf {
        self.surroundings()
            .dir
            .as_ref()
            .map_or_else(|| self.core().home.workspace(&self.being().name), PathBuf::from)
    }

    /// Fails in an [unrecorded read](super::look()), which appends no event and so can't ask the gate.
    pub(crate) fn require_recorded(&self) -> Result<()> {
        if self.id() == look::UNRECORDED { Err(look::needs_a_call()) } else { Ok(()) }
    }

    /// Writes `effect_started` to disk. An executor calls this just before its first external change. From
    /// then on the call never runs again.
    pub async fn begin_effect(&self) -> Result<()> {
        self.require_crash_kind(CrashKind::ExternalWrite)?;
        let _waiting = self.pause_deadline();
        let begin = || async {
            let running = Arc::clone(&self.core().tools().runner().effects).read_owned().await;
            let (id, started) = (self.id(), Draft::new(self.stream(), EffectStarted {}));
            // The being's actor decides this, so that a call begins only once whatever else goes wrong.
            let once = move |being: &Being, batch: &mut Batch<'_>| match being.call(id) {
                Some(call) if !call.effect_started => Ok(batch.add(started.caused_by(id))),
                _ => Err(Error::conflict("the call has already begun or ended")),
            };
            self.core().entity::<Being>(self.being().id).decide_patiently(once).await?;
            Ok::<_, Error>(running)
        };
        self.0.effect.get_or_try_init(begin).await?;
        self.sync().await
    }

    /// Waits until all that led to this call is on disk, as it must be before a request leaves the process.
    pub async fn sync(&self) -> Result<()> {
        let _waiting = self.pause_deadline();
        Ok(self.core().log.sync_through_stall().await?)
    }

    /// Shows a piece of this call's output to whoever follows it. The piece must be masked, and is not recorded.
    pub fn show_output(&self, text: &str) {
        let work = self.turn().unwrap_or(self.chain().root);
        self.core().live.send(Some(work), self.id(), || Piece::Output(text.to_owned()));
    }

    /// Appends an event about this call to the being's stream.
    pub async fn record(&self, event: impl Into<Event>) -> Result<Seq> {
        self.require_recorded()?;
        let draft = Draft::new(self.stream(), event).caused_by(self.id()).owned_by(self.owner());
        self.core().append_patiently(|batch| batch.add(draft.clone())).await
    }

    /// Shows whoever follows the turn how this call has changed a file. The diff must be masked, and is not recorded.
    pub fn show_diff(&self, diff: impl FnOnce() -> String) {
        self.core().live.send(self.turn(), self.id(), || Piece::Diff(diff()));
    }

    /// Stores bytes in the log, with known secrets masked. Identical bytes are stored only once.
    pub async fn store_bytes(&self, media_type: &str, bytes: Vec<u8>) -> Result<Seq> {
        self.record(BytesStored { media_type: media_type.to_owned(), bytes }).await
    }

    /// Runs a decision on an entity, and appends its events and this call's result as one batch, so that the
    /// action happens exactly once. See [`Handle::decide`](crate::entities::Handle::decide).
    pub async fn commit<E: Addressed, V: Serialize + 'static>(
        &self,
        entity: E::Id,
        decide: impl FnOnce(&E, &mut Batch<'_>) -> Result<V> + Send + 'static,
    ) -> Result<Output<V>>
    where
        E::Id: Send,
    {
        self.require_crash_kind(CrashKind::Internal)?;
        let (id, recorder, entity) = (self.id(), ResultRecorder::new(self)?, self.core().entity::<E>(entity));
        entity
            .decide_patiently(move |state, batch| {
                // A stopped worker runs until its next `await`, and by then its call may already have a
                // result.
                if !batch.is_open(id) {
                    return Err(Error::conflict("the call has already ended"));
                }
                batch.set_cause(id);
                let outcome = recorder.outcome(Ok(to_json(&decide(state, batch)?)?))?;
                recorder.record(batch, outcome, Vec::new());
                Ok(Output::committed())
            })
            .await
    }

    /// Makes another call on behalf of this one, as a script does. It passes the gate like any other.
    pub async fn call_tool(&self, tool: &str, arguments: Value) -> Result<CallOutcome> {
        // The nested call may have an external effect, which running this call again would repeat.
        if !self.has_begun() {
            self.begin_effect().await?;
        }
        self.call_nested(tool, arguments).await
    }

    /// Like [`Call::call_tool`], but doesn't begin this call's effect. Until that has begun, the nested call
    /// may only read.
    pub async fn call_nested(&self, tool: &str, arguments: Value) -> Result<CallOutcome> {
        if self.0.context.depth >= MAX_DEPTH {
            return Err(Error::limit(format!(
                "scripts and tools may nest their calls {MAX_DEPTH} deep at most"
            )));
        }
        let mut surroundings = self.surroundings().clone();
        if surroundings.project.is_none() && surroundings.scenario == Scenario::Chat {
            surroundings.project = conversation::selected_project(self.core(), self.being().id, self.turn())?;
        }
        let draft = run::draft_from_value(
            self.core(),
            self.being().id,
            tool,
            arguments,
            CallOrigin::Script,
            &surroundings,
        )?;
        let id = self.core().append_patiently(|batch| batch.add(draft.clone().caused_by(self.id()))).await?;
        Box::pin(run::run_within(self.core(), self.being().id, id, Some(self))).await?;
        super::result_of(self.core(), self.being().id, id).await
    }

    /// Returns once the call has run for another `span`, not counting the time that it waits for the
    /// user or the disk. For a tool with a time limit of its own.
    pub async fn run_for(&self, mut span: Duration) {
        let mut pauses = self.0.context.pauses.subscribe();
        loop {
            drop(pauses.wait_for(|&pauses| pauses == 0).await);
            let began = Instant::now();
            if tokio::time::timeout(span, pauses.changed()).await.is_err() {
                return;
            }
            span = span.saturating_sub(began.elapsed());
        }
    }

    /// Returns the context for a nested call. Only a script that the user has just given runs with the user's
    /// rights; a being's or a plugin's code never does.
    pub(super) fn nested_context(&self) -> Context {
        let is_built_in = matches!(self.0.declared.get(), Some((_, Provenance::BuiltIn)));
        Context {
            by_user: self.by_user() && is_built_in,
            read_only: !self.has_begun(),
            outer_decisions: self.own_decisions(),
            depth: self.0.context.depth + 1,
            ..self.0.context.clone()
        }
    }

    /// Whether this run of the call has recorded `effect_started`.
    pub fn has_begun(&self) -> bool {
        self.0.effect.initialized()
    }

    pub(crate) fn stream(&self) -> Stream {
        Stream::Being(self.being().id)
    }

    pub(crate) fn owner(&self) -> Owner {
        self.0.owner
    }

    pub(crate) fn state<T>(&self, read: impl FnOnce(&OpenCall) -> T) -> Result<T> {
        let being = self.core().entity::<Being>(self.being().id);
        being
            .read(|being| being.call(self.id()).map(read))?
            .ok_or_else(|| Error::conflict("the call has already ended"))
    }

    /// Stops the call's deadline until the result is dropped.
    pub fn pause_deadline(&self) -> impl Send + use<'_> {
        self.0.context.pauses.send_modify(|pauses| *pauses += 1);
        DeadlinePause(&self.0.context.pauses)
    }

    /// The projects whose tool switches apply: the one that the call is made in, and the one that it names.
    pub(super) fn projects(&self) -> impl Iterator<Item = ProjectId> {
        let named = if let Owner::Project(project) = self.owner() { Some(project) } else { None };
        self.surroundings().project.into_iter().chain(named)
    }

    pub(super) fn declare(&self, crash_kind: CrashKind, provenance: Provenance, ignored: Vec<String>) {
        self.0.ignored.get_or_init(|| ignored);
        self.0.declared.get_or_init(|| (crash_kind, provenance));
    }

    fn require_crash_kind(&self, needed: CrashKind) -> Result<()> {
        match self.0.declared.get().map(|(crash_kind, _)| *crash_kind) {
            Some(declared) if declared == needed => Ok(()),
            declared => Err(Error::failed(format!("the tool acts as {needed:?} but declares {declared:?}"))),
        }
    }
}
