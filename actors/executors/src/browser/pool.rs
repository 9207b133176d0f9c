//! The pool of browsers: it starts them, limits their number, and closes idle ones.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use silica_core::{Core, Error, Lifecycle, Result, tool::Call};
use silica_events::{BeingId, Seq};
use tokio::time::Instant;

use super::{programs::Programs, session::Session};

/// How long a call waits for other turns to be done with their browsers.
const PERMIT_TIMEOUT: Duration = Duration::from_secs(3600);
const PERMIT_POLL: Duration = Duration::from_millis(250);

/// A being's browser, if one is running. Its calls take the lock one at a time.
pub(super) type Slot = tokio::sync::Mutex<Option<Session>>;

/// The browsers of one engine. Nothing runs until a being first uses one.
#[derive(Default)]
pub struct Browsers {
    slots: Mutex<BTreeMap<BeingId, Arc<Slot>>>,
    open: Arc<AtomicU32>,
    /// The calls that wait for a browser get one in the order in which they came.
    queue: tokio::sync::Mutex<()>,
}

/// Counts one browser as open while it lives.
pub(super) struct OpenPermit(Arc<AtomicU32>);

impl Drop for OpenPermit {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl Browsers {
    pub(super) fn slot(&self, being: BeingId) -> Arc<Slot> {
        Arc::clone(self.slots.lock().entry(being).or_default())
    }

    pub(super) async fn launch(&self, call: &Call) -> Result<Session> {
        let core = call.core();
        let programs = Programs::find(&core.settings()?.web)?;
        if let Some(standing) = core.tree().standing(&super::worker(call)) {
            if standing.refuses(core.clock()) {
                return Err(Error::failed(format!(
                    "the browser has crashed {} times, and is not started again before {}",
                    standing.crashes, standing.ready_at
                )));
            }
            standing.ready(core.clock()).await;
        }
        Session::launch(call, &programs, self.acquire_permit(core).await?).await
    }

    /// Returns a session to its slot, and closes it once it has been idle for too long.
    pub(super) fn put_back(
        &self,
        core: &Core,
        slot: &Arc<Slot>,
        held: &mut Option<Session>,
        mut session: Session,
    ) -> Result<()> {
        let is_watched = session.idle_at.is_some();
        session.idle_at = Some(core.clock().now() + core.settings()?.web.browser_idle_seconds.seconds());
        if !is_watched {
            let (own, slot, launched_by) = (core.clone(), Arc::clone(slot), session.launched_by);
            core.tree().supervise("idle browsers", move || {
                close_when_idle(own.clone(), Arc::clone(&slot), launched_by)
            });
        }
        *held = Some(session);
        Ok(())
    }

    async fn acquire_permit(&self, core: &Core) -> Result<OpenPermit> {
        let (most, began) = (core.settings()?.web.browsers.get(), Instant::now());
        let _first_in_line = self.queue.lock().await;
        while self.open.fetch_update(SeqCst, SeqCst, |open| (open < most).then_some(open + 1)).is_err() {
            match self.take_longest_idle(core) {
                Some((_seat, session)) => session.close().await,
                None if began.elapsed() < PERMIT_TIMEOUT => tokio::time::sleep(PERMIT_POLL).await,
                None => {
                    return Err(Error::limit(format!(
                        "all {most} browsers are busy (web.browsers); try again later"
                    )));
                }
            }
        }
        Ok(OpenPermit(Arc::clone(&self.open)))
    }

    /// A browser whose turn goes on is not idle, since closing it would lose what was typed.
    fn take_longest_idle(&self, core: &Core) -> Option<(impl Send + use<>, Session)> {
        let slots = self.slots.lock();
        let free = slots.values().filter_map(|slot| Arc::clone(slot).try_lock_owned().ok());
        let mut held = free
            .filter(|held| {
                held.as_ref().is_some_and(|it| it.turn.and_then(|turn| core.log.work(turn)).is_none())
            })
            .min_by_key(|held| held.as_ref().map(|session| session.idle_at))?;
        let session = held.take()?;
        Some((held, session))
    }
}

async fn close_when_idle(core: Core, slot: Arc<Slot>, launched_by: Seq) {
    let mut waited_for = None;
    loop {
        let mut held = slot.lock().await;
        let watched = held.as_ref().filter(|session| session.launched_by == launched_by);
        let Some(idle_at) = watched.and_then(|session| session.idle_at) else { return };
        if let Some(session) = held.take_if(|_| waited_for == Some(idle_at)) {
            return session.close().await;
        }
        drop(held);
        let longest = core.settings().map_or(Duration::MAX, |now| now.web.browser_idle_seconds.seconds());
        core.clock().pause_until(idle_at, longest).await;
        waited_for = Some(idle_at);
    }
}

async fn close_slot(slot: Arc<Slot>) {
    let mut held = slot.lock().await;
    if let Some(session) = held.take() {
        session.close().await;
    }
}

#[async_trait]
impl Lifecycle for Browsers {
    async fn retire(&self, core: &Core, being: BeingId, _cause: Seq) -> Result<()> {
        // This is not awaited, since one of the being's calls may hold the slot.
        self.slots
            .lock()
            .get(&being)
            .into_iter()
            .for_each(|slot| core.tree().spawn(close_slot(Arc::clone(slot))));
        Ok(())
    }

    async fn stop(&self, _core: &Core) {
        let slots = std::mem::take(&mut *self.slots.lock());
        futures_util::future::join_all(slots.into_values().map(close_slot)).await;
    }
}
