//! What reaches the user from outside the turn that they are watching: notices, and other questions.

use std::{collections::BTreeMap, convert::Infallible, time::Duration};

use silica_core::{Result, text::same_name};
use silica_events::Seq;
use tokio::sync::{mpsc, watch};

use super::link::Link;
use crate::commands::{
    Approval, EventFilter, ListApprovals, ListNotices, MarkRead, Notice, Resume, Status, Subscribe,
};

const RECONNECT_AFTER: Duration = Duration::from_millis(250);

/// All that waits for the user at one moment.
#[derive(Default)]
pub struct News {
    questions: Vec<Approval>,
    notices: Vec<Notice>,
    /// Every question up to this position that is not among them is closed.
    through: Seq,
}

/// Whose news is wanted.
#[derive(Clone, Copy)]
pub enum Beat<'a> {
    /// All questions and notices. Any engine that is reached is told to resume its work.
    Everything,
    /// The questions of one being, which its other turns wait behind.
    QuestionsOf(&'a str),
}

impl Beat<'_> {
    /// Keeps `news` current, from one engine to the next.
    pub async fn watch(self, link: &Link, news: watch::Sender<News>) -> Infallible {
        loop {
            if let Err(error) = self.watch_one_engine(link, &news).await {
                tracing::debug!(%error, "lost sight of the engine");
            }
            tokio::time::sleep(RECONNECT_AFTER).await;
        }
    }

    async fn watch_one_engine(self, link: &Link, news: &watch::Sender<News>) -> Result<()> {
        let first = self.look(link).await?;
        let kinds = EventFilter::of_kind("approval_requested,approval_answered,notice_posted");
        let subscribe = Subscribe { filter: EventFilter { after: Some(first.through), ..kinds } };
        news.send_replace(first);
        let (sender, mut events) = mpsc::channel(64);
        let look_again = async {
            while events.recv_many(&mut Vec::new(), 64).await > 0 {
                news.send_replace(self.look(link).await?);
            }
            Ok(())
        };
        tokio::try_join!(link.run_with(subscribe, Some(sender)), look_again).map(drop)
    }

    pub async fn look(self, link: &Link) -> Result<News> {
        let status = link.run(Status {}).await?;
        let mut news = News {
            questions: link.run(ListApprovals {}).await?.items,
            notices: Vec::new(),
            through: status.events,
        };
        match self {
            Self::QuestionsOf(being) => news.questions.retain(|question| same_name(&question.being, being)),
            Self::Everything => {
                if !status.resuming {
                    link.run(Resume {}).await?;
                }
                news.notices = link.run(ListNotices::default()).await?.items;
            }
        }
        Ok(news)
    }
}

/// The questions and notices before the user, and which of them they have seen.
#[derive(Default)]
pub struct Desk {
    feed: Option<watch::Receiver<News>>,
    questions: BTreeMap<Seq, Question>,
    /// The being whose turn is being waited for.
    awaited: Option<String>,
    notices: Vec<Notice>,
    last_notice: Seq,
    shown_notices: Vec<Seq>,
}

struct Question {
    approval: Approval,
    stage: Stage,
    /// Whether it is the watched turn's, whose updates tell of its end.
    own: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    New,
    Mentioned,
    Put,
    /// It is kept until the news has caught up, or it would seem new again.
    Closed,
}

impl Desk {
    pub fn fed_by(mut feed: watch::Receiver<News>) -> Self {
        feed.mark_changed();
        Self { feed: Some(feed), ..Self::default() }
    }

    /// Waits for news, and takes it in.
    pub async fn refresh(&mut self) {
        let Some(feed) = &mut self.feed else { return std::future::pending().await };
        if feed.changed().await.is_err() {
            return std::future::pending().await;
        }
        let News { questions, notices, through } = &*feed.borrow_and_update();
        let is_open = |id: Seq| id > *through || questions.iter().any(|open| open.id == id);
        self.questions.retain(|&id, known| is_open(id) || (known.own && known.stage != Stage::Closed));
        for approval in questions {
            let new = || Question { approval: approval.clone(), stage: Stage::New, own: false };
            self.questions.entry(approval.id).or_insert_with(new);
        }
        self.notices.extend(notices.iter().filter(|notice| notice.id > self.last_notice).cloned());
        self.last_notice = self.notices.last().map_or(self.last_notice, |notice| notice.id);
    }

    /// Takes a question of the watched turn.
    pub fn open(&mut self, approval: Approval) {
        self.questions
            .entry(approval.id)
            .or_insert(Question { approval, stage: Stage::New, own: true })
            .own = true;
    }

    pub fn close(&mut self, id: Seq) {
        self.questions.entry(id).and_modify(|question| question.stage = Stage::Closed);
    }

    /// The watched turn is out of sight, so from now on only the news tells of its questions.
    pub fn disown(&mut self) {
        self.awaited = None;
        self.questions.values_mut().for_each(|question| question.own = false);
    }

    /// Notes that a turn of this being is waited for. Its questions are put again, since they come first.
    pub fn await_turn_of(&mut self, being: &str) {
        for question in self.questions.values_mut() {
            if question.stage == Stage::Put && same_name(&question.approval.being, being) {
                question.stage = Stage::Mentioned;
            }
        }
        self.awaited = Some(being.to_owned());
    }

    /// Whether what the user is waiting for waits for this question.
    pub fn is_held_up_by(&self, approval: &Approval) -> bool {
        self.questions.get(&approval.id).is_some_and(|question| question.own)
            || self.awaited.as_ref().is_some_and(|being| same_name(&approval.being, being))
    }

    pub fn is_open(&self, id: Seq) -> bool {
        self.questions.get(&id).is_some_and(|question| question.stage != Stage::Closed)
    }

    /// The oldest question that has not been put yet.
    pub fn next_to_put(&mut self) -> Option<Approval> {
        self.advance(&[Stage::New, Stage::Mentioned], Stage::Put)
    }

    /// The oldest question that the user has not heard of.
    pub fn next_to_mention(&mut self) -> Option<Approval> {
        self.advance(&[Stage::New], Stage::Mentioned)
    }

    /// Has the questions put again that the user passed over. Returns whether any is open.
    pub fn bring_up_again(&mut self) -> bool {
        while self.advance(&[Stage::Put], Stage::Mentioned).is_some() {}
        self.questions.values().any(|question| question.stage != Stage::Closed)
    }

    fn advance(&mut self, from: &[Stage], to: Stage) -> Option<Approval> {
        let question = self.questions.values_mut().find(|question| from.contains(&question.stage))?;
        question.stage = to;
        Some(question.approval.clone())
    }

    /// The notices to be shown now.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        self.shown_notices.extend(self.notices.iter().map(|notice| notice.id));
        std::mem::take(&mut self.notices)
    }

    /// Marks the notices that were shown as read. If that fails, they are only shown again next time.
    pub async fn mark_read(&mut self, link: &Link) {
        if !self.shown_notices.is_empty() {
            let _ = link.run(MarkRead { ids: std::mem::take(&mut self.shown_notices) }).await;
        }
    }
}
