//! What the engine is doing now: its open turns, its supervisors, and a subscription to changes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result,
    being::{Being, Turn},
    live::{Piece, Streamed},
    supervisor::Standing,
    text,
    turn::Waiter,
};
use silica_events::{
    BeingId, ChatId, ConversationId, MessageReceived, Payload, Scenario, Seq, Stream, Timestamp, TurnPurpose,
    Work, WorkKind, WorkerRestarted,
    log::{Health, Walk},
};
use silica_models::Preparation;
use tokio::sync::broadcast::error::RecvError;

use super::{Command, Context, Done, Items};

const MAX_TURNS: usize = 200;
const MAX_UNDER_WAY: usize = 20;
const MESSAGE_BYTES: usize = 200;
const MAX_RESTARTS: usize = 20;
/// Plain model requests share a stream with restarts, so the [`Walk::read_cost`] of the search for those is bounded.
const MAX_RESTARTS_READ_COST: u64 = 5000;

/// Lists the 200 oldest turns that run or wait.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ListTurns {}

/// A turn that has not ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OpenTurn {
    /// The turn's id.
    pub turn: Seq,
    /// The name of the being.
    pub being: String,
    /// When its message came.
    pub time: Timestamp,
    /// The kind of work.
    pub scenario: Scenario,
    /// Its conversation, if it has one.
    pub conversation: Option<ConversationId>,
    /// The chat that it answers in, if it does.
    pub chat: Option<ChatId>,
    /// The id of the task, timer, trigger, project or chat that it works on, if any.
    pub work: Option<String>,
    /// The start of its message.
    pub message: String,
    /// Whether the being has started on it.
    pub started: bool,
    /// The model request that is being answered.
    pub request: Option<Seq>,
    /// When that request was made.
    pub asked_at: Option<Timestamp>,
    /// When it tries again, if it waits for an outage to end or a budget to reset.
    pub retry_at: Option<Timestamp>,
}

impl Command for ListTurns {
    const METHOD: &'static str = "turns";
    const WHILE_STALLED: bool = true;
    type Output = Items<OpenTurn>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<OpenTurn>> {
        let (open, mut items) = (core.log.open_work(), Vec::new());
        for work in open.iter().filter(|work| work.kind == WorkKind::Turn).take(MAX_TURNS) {
            let Stream::Being(being) = work.stream else { continue };
            let turn = core.entity::<Being>(being).read(|state| state.turns.get(&work.id).cloned())?;
            items.extend(turn.map(|turn| OpenTurn::of(core, being, &turn)).transpose()?);
        }
        Ok(Items { items })
    }
}

impl OpenTurn {
    /// The oldest turns that beings have started on. Queued ones, of which there may be many, are left out.
    pub(super) fn under_way(core: &Core, open: &[Work]) -> Result<Vec<Self>> {
        let (mut turns, mut seen) = (Vec::new(), BTreeSet::new());
        for work in open.iter().filter(|work| work.kind == WorkKind::Turn && seen.insert(work.stream)) {
            let Stream::Being(being) = work.stream else { continue };
            let room = MAX_UNDER_WAY - turns.len();
            if room == 0 {
                break;
            }
            let started: Vec<Turn> = core.entity::<Being>(being).read(|state| {
                state.turns.values().filter(|turn| turn.opening.is_some()).take(room).cloned().collect()
            })?;
            for turn in &started {
                turns.push(Self::of(core, being, turn)?);
            }
        }
        Ok(turns)
    }

    fn of(core: &Core, being: BeingId, turn: &Turn) -> Result<Self> {
        let record = core.log.record(turn.id)?;
        let message = record.get::<MessageReceived>().map_or("", |message| &message.text);
        let asked = turn.progress.request.map(|request| core.log.envelope(request)).transpose()?;
        Ok(Self {
            turn: turn.id,
            being: core.being_entry(being)?.name,
            time: record.time(),
            scenario: turn.scenario,
            conversation: turn.place.map(|place| place.conversation),
            chat: if let TurnPurpose::Chat(chat) = turn.subject { Some(chat) } else { None },
            work: work_of(turn.subject),
            message: text::head(message, MESSAGE_BYTES).to_owned(),
            started: turn.opening.is_some(),
            request: turn.progress.request,
            retry_at: turn.progress.deferred().map(|deferral| deferral.until),
            asked_at: asked.map(|request| request.time),
        })
    }
}

/// The id of what a turn works on, unless it answers the user or summarises.
pub(super) fn work_of(purpose: TurnPurpose) -> Option<String> {
    match purpose {
        TurnPurpose::Task { task, .. } => Some(task.to_string()),
        TurnPurpose::Timer(timer) => Some(timer.to_string()),
        TurnPurpose::Trigger(trigger) => Some(trigger.to_string()),
        TurnPurpose::Project(project) => Some(project.to_string()),
        TurnPurpose::Chat(chat) => Some(chat.to_string()),
        _ => None,
    }
}

/// Asks for the supervisor tree.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Supervisors {}

/// The children of the two supervisors under the root.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SupervisorTree {
    /// The entities that are in memory, or have crashed since the engine started.
    pub entities: Vec<Child>,
    /// The tools that have crashed since then.
    pub tools: Vec<Child>,
    /// The background loops that are running, such as the timer scheduler.
    pub loops: Vec<Child>,
    /// How many workers are running a call.
    pub busy_workers: usize,
    /// The latest restarts, also from before the engine started, newest first.
    pub restarts: Vec<Restart>,
}

/// A child of a supervisor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Child {
    /// A tool's name, or an entity's stream.
    pub name: String,
    /// The being's name, if it is one.
    pub being: Option<String>,
    /// How often it has crashed lately.
    pub crashes: u32,
    /// Until when its work is refused, if its breaker is open.
    pub refusing_until: Option<Timestamp>,
}

/// A restart of a supervisor's child.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Restart {
    /// The position of its `worker_restarted` event.
    pub seq: Seq,
    /// The time of the restart.
    pub time: Timestamp,
    /// The child's name.
    pub worker: String,
    /// What went wrong.
    pub reason: String,
}

impl Command for Supervisors {
    const METHOD: &'static str = "supervisors";
    const WHILE_STALLED: bool = true;
    type Output = SupervisorTree;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<SupervisorTree> {
        let (mut crashed, mut awake) = (core.tree().crashed(), core.entities().awake());
        let child = |name, being, standing: Standing| {
            let refusing_until = standing.refuses(core.clock()).then_some(standing.ready_at);
            Child { name, being, crashes: standing.crashes, refusing_until }
        };
        awake.sort();
        let (mut entities, mut tools) = (Vec::new(), Vec::new());
        for stream in awake {
            let being = if let Stream::Being(id) = stream { Some(core.being_entry(id)?.name) } else { None };
            let name = stream.to_string();
            let standing = crashed.remove(&name).unwrap_or_default();
            entities.push(child(name, being, standing));
        }
        let mut loops = Vec::new();
        for name in BTreeSet::from_iter(core.tree().loops()) {
            let standing = crashed.remove(&name).unwrap_or_default();
            loops.push(child(name, None, standing));
        }
        for (name, standing) in crashed {
            let branch = if core.tools().find(&name).is_some() { &mut tools } else { &mut entities };
            branch.push(child(name, None, standing));
        }
        let restarts = super::blocking(core, restarts).await?;
        Ok(SupervisorTree { entities, tools, loops, busy_workers: core.tools().busy_workers(), restarts })
    }
}

fn restarts(core: &Core) -> Result<Vec<Restart>> {
    let (mut restarts, mut spent) = (Vec::new(), 0);
    for envelope in core.log.envelopes_back(Stream::Engine, None)? {
        let envelope = envelope?;
        if envelope.kind == WorkerRestarted::KIND
            && let Some(WorkerRestarted { worker, reason, .. }) =
                core.log.record(envelope.seq)?.get().cloned()
        {
            restarts.push(Restart { seq: envelope.seq, time: envelope.time, worker, reason });
        }
        spent += Walk::read_cost(&envelope);
        if restarts.len() == MAX_RESTARTS || spent >= MAX_RESTARTS_READ_COST {
            break;
        }
    }
    Ok(restarts)
}

/// Yields a [`Pulse`] at once and whenever the log has moved, until the listener or the engine goes away.
/// It reads no event, so a listener that is slow misses pulses and costs nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Watch {
    /// Also yield what this being is writing to the user.
    pub being: Option<String>,
    /// Also yield what is being written in this conversation. Its replies then don't go to the inbox.
    pub conversation: Option<ConversationId>,
    /// Also yield what beings are writing in answer to this chat.
    pub chat: Option<ChatId>,
}

/// A notification of a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "pulse", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum Pulse {
    /// The log is on disk up to `head`, or its health has changed.
    #[non_exhaustive]
    Moved { head: Seq },
    /// The next piece of the answer to a model request; at first, all of it so far. It is provisional.
    #[non_exhaustive]
    Text { request: Seq, text: String },
    /// Something to know while the model gets ready for a turn, such as that it is being downloaded.
    #[non_exhaustive]
    Notice { turn: Seq, text: String },
    /// How many bytes of such a step are done.
    #[non_exhaustive]
    Progress { turn: Seq, what: String, done: u64, total: u64 },
}

impl Pulse {
    fn of(Streamed { turn, after, piece }: Streamed) -> Option<Self> {
        match piece {
            Piece::Text(text) => Some(Self::Text { request: after, text }),
            Piece::Preparation(Preparation::Notice(text)) => Some(Self::Notice { turn, text }),
            Piece::Preparation(Preparation::Progress { what, done, total }) => {
                Some(Self::Progress { turn, what, done, total })
            }
            Piece::Reasoning(_) | Piece::Preparation(_) | Piece::Output(_) | Piece::Diff(_) => None,
        }
    }
}

impl Command for Watch {
    const METHOD: &'static str = "watch";
    const WHILE_STALLED: bool = true;
    type Output = Done;
    type Item = Pulse;

    async fn run(self, context: &Context<Pulse>) -> Result<Done> {
        let core = &context.core;
        let listener =
            context.items.as_ref().ok_or_else(|| Error::invalid("a subscription needs someone to listen"))?;
        let being =
            self.being.as_deref().map(|name| core.find_being(name)).transpose()?.map(|being| being.id);
        let _waiter = self.conversation.map(|id| Waiter::for_conversation(core, id));
        let (so_far, mut streamed) = (being.is_some() || self.conversation.is_some() || self.chat.is_some())
            .then(|| core.live.catch_up(|text| core.secrets.mask(text).into_owned()))
            .unzip();
        for piece in so_far.unwrap_or_default() {
            if core.log.work(piece.after).is_some()
                && self.wants(core, being, &piece)
                && let Some(pulse) = Pulse::of(piece)
            {
                context.send(pulse).await;
            }
        }
        let mut progress = core.log.progress();
        progress.mark_changed();
        loop {
            tokio::select! {
                Some(piece) = async { Some(streamed.as_mut()?.recv().await) } => match piece {
                    Ok(piece) if self.wants(core, being, &piece) => {
                        if let Some(pulse) = Pulse::of(piece) {
                            context.send(pulse).await;
                        }
                    }
                    Ok(_) | Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => break,
                },
                changed = progress.changed() => {
                    let now = progress.borrow_and_update().clone();
                    if changed.is_err() || now.health == Health::Closed {
                        break;
                    }
                    context.send(Pulse::Moved { head: now.durable }).await;
                }
                () = listener.closed() => break,
            }
        }
        Ok(Done {})
    }
}

impl Watch {
    fn wants(&self, core: &Core, being: Option<BeingId>, piece: &Streamed) -> bool {
        let Ok(turn) = core.log.record(piece.turn) else { return false };
        match turn.get::<MessageReceived>().map(|message| message.subject) {
            Some(TurnPurpose::User) => {
                let place = silica_core::being::place_of(&core.log, piece.turn).ok().flatten();
                being.map(Stream::Being) == Some(turn.envelope.stream)
                    || place.is_some_and(|place| self.conversation == Some(place.conversation))
            }
            Some(TurnPurpose::Chat(chat)) => self.chat == Some(chat),
            _ => false,
        }
    }
}
