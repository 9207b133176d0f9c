//! Open questions and unread notices are tracked here, so that each is shown once.

use std::{collections::BTreeMap, convert::Infallible, time::Duration};

use silica_core::{Result, text::same_name};
use silica_events::{ConversationId, Seq};
use tokio::sync::{mpsc, watch};

use super::connection::Connection;
use crate::commands::{
    Approval, EventFilter, ListApprovals, ListNotices, MarkRead, Notice, Resume, Status, Subscribe,
};

const RECONNECT_AFTER: Duration = Duration::from_millis(250);

/// A snapshot holds the open questions and unread notices at one moment.
#[derive(Default)]
pub struct Snapshot {
    questions: Vec<Approval>,
    notices: Vec<Notice>,
    /// Any other question up to this position is closed.
    through: Seq,
}

/// The scope says which questions and notices are watched.
#[derive(Clone, Copy)]
pub enum WatchScope<'a> {
    /// All are watched, and any engine that is reached is told to resume its work.
    Everything,
    /// Only this being's questions are watched, because one may block its conversation.
    QuestionsOf(&'a str),
}

impl WatchScope<'_> {
    /// Keeps `snapshots` current, and reconnects when the engine stops.
    pub async fn watch(self, engine: &Connection, snapshots: watch::Sender<Snapshot>) -> Infallible {
        loop {
            if let Err(error) = self.watch_one_engine(engine, &snapshots).await {
                tracing::debug!(%error, "lost the connection to the engine");
            }
            tokio::time::sleep(RECONNECT_AFTER).await;
        }
    }

    async fn watch_one_engine(self, engine: &Connection, snapshots: &watch::Sender<Snapshot>) -> Result<()> {
        let first = self.fetch(engine).await?;
        let kinds = EventFilter::of_kind("approval_requested,approval_answered,notice_posted");
        let subscribe = Subscribe { filter: EventFilter { after: Some(first.through), ..kinds } };
        snapshots.send_replace(first);
        let (sender, mut events) = mpsc::channel(64);
        let fetch_again = async {
            while events.recv_many(&mut Vec::new(), 64).await > 0 {
                snapshots.send_replace(self.fetch(engine).await?);
            }
            Ok(())
        };
        tokio::try_join!(engine.run_with(subscribe, Some(sender)), fetch_again).map(drop)
    }

    pub async fn fetch(self, engine: &Connection) -> Result<Snapshot> {
        let status = engine.run(Status {}).await?;
        let mut snapshot = Snapshot {
            questions: engine.run(ListApprovals {}).await?.items,
            notices: Vec::new(),
            through: status.events,
        };
        match self {
            Self::QuestionsOf(being) => {
                snapshot.questions.retain(|question| same_name(&question.being, being))
            }
            Self::Everything => {
                if !status.resuming {
                    engine.run(Resume {}).await?;
                }
                snapshot.notices = engine.run(ListNotices::default()).await?.items;
            }
        }
        Ok(snapshot)
    }
}

/// This tracks the open questions and unread notices, and which of them the user has seen.
#[derive(Default)]
pub struct Pending {
    snapshots: Option<watch::Receiver<Snapshot>>,
    questions: BTreeMap<Seq, Question>,
    /// The user waits for a turn in this conversation.
    awaited: Option<ConversationId>,
    /// Whether the questions that don't block that turn are left to others.
    only_blocking: bool,
    notices: Vec<Notice>,
    last_notice: Seq,
    shown_notices: Vec<Seq>,
}

struct Question {
    approval: Approval,
    state: State,
    /// This is true if the displayed turn asked it, whose updates then report the answer.
    own: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    New,
    Mentioned,
    Asked,
    /// A closed question is kept until a snapshot lacks it, or it would be shown again as new.
    Closed,
}

impl Pending {
    pub fn watching(mut snapshots: watch::Receiver<Snapshot>) -> Self {
        snapshots.mark_changed();
        Self { snapshots: Some(snapshots), ..Self::default() }
    }

    /// Waits for the next snapshot, and merges it.
    pub async fn refresh(&mut self) {
        let Some(snapshots) = &mut self.snapshots else { return std::future::pending().await };
        if snapshots.changed().await.is_err() {
            return std::future::pending().await;
        }
        let Snapshot { questions, notices, through } = &*snapshots.borrow_and_update();
        let is_open = |id: Seq| id > *through || questions.iter().any(|open| open.id == id);
        self.questions.retain(|&id, known| is_open(id) || (known.own && known.state != State::Closed));
        for approval in questions {
            let new = || Question { approval: approval.clone(), state: State::New, own: false };
            self.questions.entry(approval.id).or_insert_with(new);
        }
        self.notices.extend(notices.iter().filter(|notice| notice.id > self.last_notice).cloned());
        self.last_notice = self.notices.last().map_or(self.last_notice, |notice| notice.id);
    }

    /// Adds a question of the displayed turn.
    pub fn open(&mut self, approval: Approval) {
        let known = self.questions.entry(approval.id);
        known.or_insert(Question { approval, state: State::New, own: true }).own = true;
    }

    pub fn close(&mut self, id: Seq) {
        self.questions.entry(id).and_modify(|question| question.state = State::Closed);
    }

    /// Notes that the turn is no longer displayed, so that only snapshots update its questions.
    pub fn end_turn(&mut self) {
        self.awaited = None;
        self.questions.values_mut().for_each(|question| question.own = false);
    }

    pub fn only_blocking(self) -> Self {
        Self { only_blocking: true, ..self }
    }

    /// Notes that the user waits for a turn in this conversation. Its open questions block that turn, so they are
    /// asked again.
    pub fn wait_for_turn_in(&mut self, conversation: ConversationId) {
        for question in self.questions.values_mut() {
            if question.state == State::Asked && question.approval.conversation == Some(conversation) {
                question.state = State::Mentioned;
            }
        }
        self.awaited = Some(conversation);
    }

    /// Returns whether this question blocks the turn that the user waits for.
    pub fn is_blocked_by(&self, approval: &Approval) -> bool {
        self.questions.get(&approval.id).is_some_and(|question| question.own)
            || (self.awaited.is_some() && approval.conversation == self.awaited)
    }

    pub fn is_open(&self, id: Seq) -> bool {
        self.questions.get(&id).is_some_and(|question| question.state != State::Closed)
    }

    /// Takes the oldest question that has not been asked yet.
    pub fn next_to_ask(&mut self) -> Option<Approval> {
        self.advance(&[State::New, State::Mentioned], State::Asked)
    }

    /// Takes the oldest question that has not been mentioned yet.
    pub fn next_to_mention(&mut self) -> Option<Approval> {
        self.advance(&[State::New], State::Mentioned)
    }

    /// Queues the skipped questions to be asked again, and returns whether any question is open.
    pub fn requeue_skipped(&mut self) -> bool {
        while self.advance(&[State::Asked], State::Mentioned).is_some() {}
        self.questions.values().any(|question| question.state != State::Closed)
    }

    fn advance(&mut self, from: &[State], to: State) -> Option<Approval> {
        let is_next = |it: &&Question| {
            from.contains(&it.state) && (!self.only_blocking || self.is_blocked_by(&it.approval))
        };
        let id = self.questions.values().find(is_next)?.approval.id;
        let question = self.questions.get_mut(&id)?;
        question.state = to;
        Some(question.approval.clone())
    }

    /// Takes the notices that have not been shown yet.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        self.shown_notices.extend(self.notices.iter().map(|notice| notice.id));
        std::mem::take(&mut self.notices)
    }

    /// Marks the notices that were shown as read. If that fails, they are only shown again next time.
    pub async fn mark_read(&mut self, engine: &Connection) {
        if !self.shown_notices.is_empty() {
            let _ = engine.run(MarkRead { ids: std::mem::take(&mut self.shown_notices) }).await;
        }
    }
}
