//! Keeping published boards current in both directions: two loops for each board and relay, so that a relay that is
//! down holds up no other.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Once},
    time::Duration,
};

use async_trait::async_trait;
use futures_util::future::join_all;
use parking_lot::Mutex;
use silica_core::{Core, Lifecycle, Result, forget::Forget};
use silica_events::{
    BoardEvent, Event, Owner, ProjectId, ProjectRenamed, Record, Seq, Stream, log::Appended,
};
use silica_features::work::board::publication::{self, Publication, Publications};
use tokio::sync::Notify;

use super::{delivery, follower::Follower};

const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// How long an engine that was opened for one command tries to send what that command changed.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// The part of an engine that sends a published board's changes to its relays.
#[derive(Default)]
pub struct Publisher(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// The projects, published or not, whose boards may have changed.
    changed: Mutex<BTreeSet<ProjectId>>,
    wake: Notify,
    started: std::sync::OnceLock<()>,
    workers: Mutex<HashMap<(ProjectId, String), Arc<RelayWorker>>>,
    signing: tokio::sync::Mutex<()>,
}

/// The worker that sends one board to one relay.
struct RelayWorker {
    wake: Notify,
    /// Has the follower look whether the board is still to be followed as it is.
    recheck: Notify,
    started: Once,
    in_use: tokio::sync::Mutex<()>,
}

impl Publisher {
    /// Tries each of a board's relays once, and returns the publication's state.
    pub(super) async fn deliver_now(&self, core: &Core, project: ProjectId) -> Result<Publication> {
        self.0.changed.lock().remove(&project);
        let relays = relays_of(core, project)?;
        let attempts = join_all(relays.iter().map(|relay| self.0.exchange(core, project, relay))).await;
        attempts.into_iter().collect::<Result<Vec<bool>>>()?;
        if core.is_resuming() {
            self.note(core, [project]);
        }
        super::status(core, project)
    }

    fn note(&self, core: &Core, projects: impl IntoIterator<Item = ProjectId>) {
        self.0.changed.lock().extend(projects);
        if core.is_resuming() {
            self.0.started.get_or_init(|| {
                let (own, shared) = (core.clone(), Arc::clone(&self.0));
                core.tree().supervise("nostr dispatcher", move || dispatch(own.clone(), Arc::clone(&shared)));
            });
            self.0.wake.notify_one();
        }
    }
}

#[async_trait]
impl Lifecycle for Publisher {
    fn appended(&self, core: &Core, appended: &Appended<'_>) {
        let mut changed = appended.records.iter().filter_map(|record| changed_by(record)).peekable();
        if changed.peek().is_some() {
            self.note(core, changed);
        }
    }

    fn resume(&self, core: &Core) {
        if core.log.stream_head(Stream::Relays).is_ok_and(|head| head > Seq::START) {
            let all =
                core.entity::<Publications>(()).read(|all| all.boards.keys().copied().collect::<Vec<_>>());
            self.note(core, all.unwrap_or_default());
        }
    }

    async fn stop(&self, core: &Core) {
        let changed = std::mem::take(&mut *self.0.changed.lock());
        if core.is_resuming() {
            return;
        }
        let workers: Vec<(ProjectId, String)> = changed
            .into_iter()
            .flat_map(|project| {
                relays_of(core, project).unwrap_or_default().into_iter().map(move |relay| (project, relay))
            })
            .collect();
        let attempts = workers.iter().map(|(project, relay)| self.0.exchange(core, *project, relay));
        let sent = tokio::time::timeout(SHUTDOWN_TIMEOUT, join_all(attempts)).await;
        if !sent.is_ok_and(|sent| sent.iter().all(|sent| *sent == Ok(true))) {
            tracing::warn!(
                "a relay lacks changes to a published board; `silica serve` or `silica board publish` sends them"
            );
        }
    }
}

#[async_trait]
impl Forget for Publisher {
    /// The relays have copies of the cards, which their new versions replace.
    async fn drop_cache(&self, core: &Core) -> Result<()> {
        Lifecycle::resume(self, core);
        Ok(())
    }
}

impl Shared {
    fn worker(&self, project: ProjectId, relay: &str) -> Arc<RelayWorker> {
        let new = || {
            Arc::new(RelayWorker {
                wake: Notify::new(),
                recheck: Notify::new(),
                started: Once::new(),
                in_use: Default::default(),
            })
        };
        Arc::clone(self.workers.lock().entry((project, relay.to_owned())).or_insert_with(new))
    }

    /// Takes the maintainers' changes first, so that an older version of theirs isn't signed over them.
    async fn exchange(&self, core: &Core, project: ProjectId, relay: &str) -> Result<bool> {
        if let Err(error) = (Follower { core, signing: &self.signing, project, relay }).catch_up().await {
            tracing::debug!(%project, %relay, %error, "the maintainers' changes can't be fetched");
        }
        self.attempt(core, project, relay).await
    }

    async fn attempt(&self, core: &Core, project: ProjectId, relay: &str) -> Result<bool> {
        let worker = self.worker(project, relay);
        let _alone = worker.in_use.lock().await;
        delivery::attempt(core, &self.signing, project, relay).await
    }
}

fn changed_by(record: &Record) -> Option<ProjectId> {
    match (record.envelope.stream, record.event.as_ref()?) {
        (Stream::Project(project), Event::Board(_) | Event::Task(_)) => Some(project),
        (_, Event::Board(BoardEvent::BoardWithdrawn(withdrawn)))
            if record.envelope.owner == Owner::Engine =>
        {
            Some(withdrawn.project)
        }
        _ => record.get::<ProjectRenamed>().map(|renamed| renamed.project),
    }
}

fn relays_of(core: &Core, project: ProjectId) -> Result<Vec<String>> {
    let relays = |it: &Publication| it.relays.keys().filter(|_| it.is_ours(core)).cloned().collect();
    Ok(publication::of(core, project, relays)?.unwrap_or_default())
}

async fn dispatch(core: Core, shared: Arc<Shared>) {
    loop {
        let changed = std::mem::take(&mut *shared.changed.lock());
        for project in changed {
            for relay in relays_of(&core, project).unwrap_or_default() {
                let worker = shared.worker(project, &relay);
                worker.started.call_once(|| {
                    let (own, of, url) = (core.clone(), Arc::clone(&shared), relay.clone());
                    core.tree().supervise(&format!("nostr follower {project} {relay}"), move || {
                        follow(own.clone(), Arc::clone(&of), project, url.clone())
                    });
                    let (own, shared, name) =
                        (core.clone(), Arc::clone(&shared), format!("nostr {project} {relay}"));
                    core.tree().supervise(&name, move || {
                        work(own.clone(), Arc::clone(&shared), project, relay.clone())
                    });
                });
                worker.wake.notify_one();
            }
            let workers = shared.workers.lock();
            workers
                .iter()
                .filter(|((of, _), _)| *of == project)
                .for_each(|(_, worker)| worker.recheck.notify_one());
        }
        shared.wake.notified().await;
    }
}

async fn work(core: Core, shared: Arc<Shared>, project: ProjectId, relay: String) {
    let worker = shared.worker(project, &relay);
    // After a restart, the last run may have left a delivery unfinished.
    worker.wake.notify_one();
    loop {
        worker.wake.notified().await;
        let mut wait = FIRST_RETRY;
        loop {
            let began = core.clock().now();
            match shared.attempt(&core, project, &relay).await {
                Ok(false) => core.clock().pause_until(began + wait, wait).await,
                Ok(true) => break,
                Err(error) => {
                    break tracing::debug!(%project, %relay, %error, "the board waits for its next change");
                }
            }
            wait = (wait * 2).min(LONGEST_RETRY);
        }
    }
}

async fn follow(core: Core, shared: Arc<Shared>, project: ProjectId, relay: String) {
    let follower = Follower { core: &core, signing: &shared.signing, project, relay: &relay };
    let (worker, mut wait) = (shared.worker(project, &relay), FIRST_RETRY);
    loop {
        let began = core.clock().now();
        if !matches!(follower.editors().await, Ok(Some(_))) {
            worker.recheck.notified().await;
        } else if let Err(error) = follower.follow(&worker.recheck).await {
            tracing::debug!(%project, %relay, %error, "the board can't be followed for now");
            let lasted = core.clock().now().since(began) > LONGEST_RETRY;
            wait = if lasted { FIRST_RETRY } else { (wait * 2).min(LONGEST_RETRY) };
            core.clock().pause_until(core.clock().now() + wait, wait).await;
        }
    }
}
