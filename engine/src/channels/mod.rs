//! Running the channels: two supervised loops for each, one that receives and one that sends.
//!
//! An update's effects and the record that it was received are one batch, and the service is told only once that is
//! on disk. What a chat is owed follows from the log, so a crash loses nothing.

mod inbound;
mod link;
mod outbound;
mod pairing;
mod slash;
mod wording;

use std::{
    collections::BTreeMap,
    sync::{Arc, Once},
};

use async_trait::async_trait;
use silica_core::{
    Core, Lifecycle, Registry, Result,
    turn::{TurnHooks, Waiter},
};
use silica_events::{
    ApprovalAnswered, ApprovalRequested, Kind, NoticePosted, Payload, Record, Seq, Stream, TurnFinished,
    log::Appended,
};
use silica_executors::channels::listings;
use tokio::sync::{Notify, oneshot};

use self::link::{Link, Shared};

/// The events outside a channel's own stream that can give it something to send.
const NEWS: [Kind; 4] =
    [NoticePosted::KIND, ApprovalRequested::KIND, ApprovalAnswered::KIND, TurnFinished::KIND];

pub(crate) fn register(registry: &mut Registry) {
    let runner =
        Arc::new(Runner { shared: Arc::default(), list_changed: Arc::default(), started: Once::new() });
    registry.add::<dyn TurnHooks>(runner.clone());
    registry.add::<dyn Lifecycle>(runner);
}

struct Runner {
    shared: Arc<Shared>,
    list_changed: Arc<Notify>,
    started: Once,
}

impl Runner {
    /// An engine without channels has no loop for them.
    fn review(&self, core: &Core) {
        if core.log.stream_head(Stream::Channels).is_ok_and(|head| head > Seq::START) {
            self.started.call_once(|| {
                let (own, shared, changed) =
                    (core.clone(), Arc::clone(&self.shared), Arc::clone(&self.list_changed));
                core.tree().supervise("channels", move || {
                    serve(own.clone(), Arc::clone(&shared), Arc::clone(&changed))
                });
            });
            self.list_changed.notify_one();
        }
    }
}

#[async_trait]
impl TurnHooks for Runner {
    fn is_unattended(&self, _core: &Core, turn: Seq) -> bool {
        self.shared.waiters.lock().contains_key(&turn)
    }
}

#[async_trait]
impl Lifecycle for Runner {
    async fn start(&self, core: &Core) -> Result<()> {
        for listing in listings(core)? {
            let owed = listing.state(core)?.owed.into_keys();
            self.shared
                .waiters
                .lock()
                .extend(owed.map(|turn| (turn, (listing.id, Waiter::for_turn(core, turn)))));
        }
        Ok(())
    }

    fn resume(&self, core: &Core) {
        self.review(core);
    }

    fn appended(&self, core: &Core, appended: &Appended<'_>) {
        let changes_list =
            |record: &Arc<Record>| matches!(record.envelope.stream, Stream::Channels | Stream::Lineage);
        if core.is_resuming() && appended.records.iter().any(changes_list) {
            self.review(core);
        }
        let is_news = |record: &Arc<Record>| {
            NEWS.contains(&record.envelope.kind) || matches!(record.envelope.stream, Stream::Channel(_))
        };
        if appended.records.iter().any(is_news) {
            self.shared.news.send_replace(());
        }
    }
}

/// The channels that run, by their latest `channel_added`. Dropping one's sender stops it.
type Running = BTreeMap<Seq, oneshot::Sender<()>>;

async fn serve(core: Core, shared: Arc<Shared>, list_changed: Arc<Notify>) {
    let mut running = Running::new();
    loop {
        if let Err(error) = start_and_stop(&core, &shared, &mut running) {
            tracing::warn!(%error, "the list of channels can't be read");
        }
        list_changed.notified().await;
    }
}

fn start_and_stop(core: &Core, shared: &Arc<Shared>, running: &mut Running) -> Result<()> {
    let all = listings(core)?;
    running.retain(|added, _| all.iter().any(|listing| listing.added == *added));
    shared.waiters.lock().retain(|_, (channel, _)| all.iter().any(|listing| listing.id == *channel));
    for listing in all {
        if running.contains_key(&listing.added) || listing.hold(core)?.is_some() {
            continue;
        }
        let (id, (stop, stopped)) = (listing.id, oneshot::channel());
        running.insert(listing.added, stop);
        let link = Link { core: core.clone(), listing, shared: Arc::clone(shared) };
        let other = link.clone();
        let receiver = core.tree().supervised(&format!("{id} receiver"), move || inbound::run(link.clone()));
        let sender = core.tree().supervised(&format!("{id} sender"), move || outbound::run(other.clone()));
        core.tree().spawn(async move {
            tokio::select! {
                biased;
                _ = stopped => {}
                () = receiver => {}
                () = sender => {}
            }
        });
    }
    Ok(())
}
