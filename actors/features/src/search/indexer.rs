//! Keeping the index up to date with the log: its words before each search, and its embeddings in the background.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use silica_core::{Core, Lifecycle, Result, forget::Forget};
use silica_events::{OwnerErased, Seq, Stream, TurnFinished, log::Appended};
use tokio::{sync::Notify, time::Instant};

use super::{
    Change, Collection, HitDetails, MOST_HITS, Manual, documents,
    embedder::Embedder,
    fuse,
    index::{Index, IndexError, Origin},
    pending,
    query::Query,
    slot::{Slot, index_exists},
};
use crate::conversation::People;

/// The most events, and about the most text, that one step takes in.
const STEP_EVENTS: usize = 2048;
const STEP_BYTES: usize = 512 << 10;
/// The background catches up whenever the log has grown by this many events.
const BACKLOG_EVENTS: u64 = 2048;
/// With more documents to embed than this, a search doesn't wait for them.
const MOST_AWAITED: usize = 2000;

/// How long a search waits for the index to catch up.
#[derive(Debug, Clone, Copy)]
pub(super) struct Patience {
    /// After this many steps it searches an incomplete index.
    steps: usize,
    embeddings: Duration,
}

impl Patience {
    /// For a search that someone asked for.
    pub const FULL: Self = Self { steps: usize::MAX, embeddings: Duration::from_secs(3) };
    /// For a turn that is waiting to start.
    pub const SHORT: Self = Self { steps: 8, embeddings: Duration::from_millis(500) };
}

/// One search.
pub(super) struct Search<'a> {
    pub within: &'a [Collection],
    /// The query as it was written, and its terms.
    pub text: &'a str,
    pub query: Query,
    /// The event that holds the text, if that is known.
    pub asked_in: Option<Seq>,
    pub limit: usize,
    /// The last event that it needs.
    pub through: Seq,
    pub patience: Patience,
}

/// The owner of the index.
#[derive(Default)]
pub(super) struct Indexer {
    slot: Slot,
    /// Whether anyone has searched, or stored something to be searched, since the engine started.
    in_use: AtomicBool,
    /// Whether the background has something new to look at, and whether it is running.
    is_due: AtomicBool,
    is_following: AtomicBool,
    /// The embedding model that was last found to be usable.
    embedder: Mutex<Option<Arc<Embedder>>>,
    /// The collections that were last searched, which are embedded first.
    wanted: Mutex<Vec<Collection>>,
    batch_ended: Notify,
}

impl Indexer {
    /// Searches once the index has caught up, or the search's patience has run out.
    pub async fn search(&self, core: &Core, search: Search<'_>) -> Result<Vec<HitDetails>> {
        let Search { within, text, query, asked_in, limit, through, patience } = search;
        if query.terms.is_empty() || within.is_empty() || limit == 0 {
            return Ok(Vec::new());
        }
        self.in_use.store(true, Relaxed);
        let mut embedded = None;
        if let Some(embedder) = self.usable_embedder(core) {
            self.step_through(core, within, through, patience.steps, |_| Ok(())).await?;
            self.await_embeddings(core, &embedder, within, patience.embeddings).await?;
            match embedder.meaning(core, text, asked_in).await {
                Ok(meaning) => embedded = meaning.map(|meaning| (embedder.name.clone(), meaning)),
                Err(error) => tracing::warn!(%error, "searching by words alone"),
            }
        }
        let collections = within.to_vec();
        let look_up = move |index: &mut Index| {
            embedded.as_ref().map(|(model, _)| index.use_model(model)).transpose()?;
            let meaning = embedded.as_ref().map(|(_, meaning)| meaning);
            fuse::best(index, &collections, &query, meaning, limit.min(MOST_HITS))
        };
        self.step_through(core, within, through, patience.steps, look_up).await
    }

    /// The model that the settings name, if it is on this machine or at an endpoint.
    pub fn embedder(&self, core: &Core) -> Result<Option<Arc<Embedder>>> {
        let named =
            Embedder::named(core, &core.settings()?.embeddings).map(|it| it.filter(Embedder::is_present));
        let mut known = self.embedder.lock();
        match named {
            Ok(named) if named.as_ref() == known.as_deref() => {}
            named => {
                *known = None;
                *known = named?.map(Arc::new);
            }
        }
        Ok(known.clone())
    }

    fn usable_embedder(&self, core: &Core) -> Option<Arc<Embedder>> {
        self.embedder(core).ok()?.filter(|embedder| !embedder.is_paused(core.clock().now()))
    }

    /// The number of documents that can have embeddings, and of those that this model has still to embed.
    pub async fn totals(&self, core: &Core, model: String) -> Result<(u32, u32)> {
        let count = move |index: &mut Index| index.use_model(&model).and_then(|()| pending::totals(index));
        self.step_through(core, &[], core.log.head(), usize::MAX, count).await
    }

    /// Catches up in at most `most_steps`, and runs `act` in the last of them.
    async fn step_through<T: Send + 'static>(
        &self,
        core: &Core,
        within: &[Collection],
        through: Seq,
        most_steps: usize,
        act: impl Fn(&mut Index) -> rusqlite::Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let (act, needs_manual) = (Arc::new(act), within.contains(&Manual::COLLECTION));
        let (mut steps, mut rebuilt) = (0, false);
        loop {
            steps += 1;
            let (act, is_last) = (Arc::clone(&act), steps >= most_steps);
            let step = move |core: &Core, index: &mut Index| {
                if needs_manual {
                    index.use_manual(|| Manual::texts(core))?;
                }
                Ok((catch_up(core, index, through)? || is_last).then(|| act(index)).transpose()?)
            };
            if let Some(value) = self.slot.step(core, &mut rebuilt, step).await? {
                if is_last {
                    self.follow(core);
                }
                return Ok(value);
            }
        }
    }

    /// Has these collections embedded first, and waits a moment for that, unless there is much to do.
    async fn await_embeddings(
        &self,
        core: &Core,
        embedder: &Embedder,
        within: &[Collection],
        patience: Duration,
    ) -> Result<()> {
        let deadline = Instant::now() + patience;
        loop {
            let (ended, model, collections) =
                (self.batch_ended.notified(), embedder.name.clone(), within.to_vec());
            let count = move |index: &mut Index| {
                index.use_model(&model).and_then(|()| pending::count(index, &collections, MOST_AWAITED))
            };
            let waiting = self.step_through(core, &[], Seq::START, usize::MAX, count).await?;
            if waiting == 0 || embedder.is_paused(core.clock().now()) {
                return Ok(());
            }
            *self.wanted.lock() = within.to_vec();
            self.follow(core);
            if waiting >= MOST_AWAITED || tokio::time::timeout_at(deadline, ended).await.is_err() {
                return Ok(());
            }
        }
    }

    /// Has the background catch up and embed, now and from now on.
    pub fn start_using(&self, core: &Core) {
        self.in_use.store(true, Relaxed);
        self.follow(core);
    }

    /// Has the background catch up, and starts it unless it is running.
    fn follow(&self, core: &Core) {
        self.is_due.store(true, Relaxed);
        if self.is_following.swap(true, Relaxed) {
            return;
        }
        let core = core.clone();
        core.clone().tree().spawn(async move {
            let Ok(indexer) = core.registry().get::<Self>() else { return };
            let following = Following(indexer);
            while indexer.is_due.swap(false, Relaxed) {
                if let Err(error) = indexer.catch_up_if_in_use(&core).await {
                    tracing::debug!(%error, "the search index did not catch up");
                }
                indexer.batch_ended.notify_waiters();
            }
            drop(following);
            if indexer.is_due.load(Relaxed) {
                indexer.follow(&core);
            }
        });
    }

    /// Takes in all new events, and embeds one batch of passages.
    async fn catch_up_if_in_use(&self, core: &Core) -> Result<()> {
        let embedder = self.usable_embedder(core);
        if !self.in_use.load(Relaxed) && !index_exists(core).await? {
            return Ok(());
        }
        self.step_through(core, &[], core.log.head(), usize::MAX, |_| Ok(())).await?;
        let Some(embedder) = embedder else { return Ok(()) };
        let (model, wanted, most) = (embedder.name.clone(), self.wanted.lock().clone(), embedder.batch());
        let take = move |core: &Core, index: &mut Index| {
            index.use_model(&model)?;
            pending::next_batch(core, index, &wanted, most).map(Some)
        };
        let batch = self.slot.step(core, &mut false, take).await?;
        let Some(mut batch) = batch.filter(|batch| !batch.texts.is_empty()) else { return Ok(()) };
        let vectors = embedder.passages(core, std::mem::take(&mut batch.texts), &batch.sources).await?;
        let store = move |_: &Core, index: &mut Index| Ok(Some(pending::store(index, &batch, &vectors)?));
        self.slot.step(core, &mut false, store).await?;
        self.is_due.store(true, Relaxed);
        Ok(())
    }
}

/// Notes that the background has ended, also by a panic.
struct Following<'a>(&'a Indexer);

impl Drop for Following<'_> {
    fn drop(&mut self) {
        self.0.is_following.store(false, Relaxed);
    }
}

#[async_trait]
impl Lifecycle for Indexer {
    fn appended(&self, core: &Core, appended: &Appended<'_>) {
        let mut is_due = false;
        for record in appended.records {
            let is_stored = matches!(
                record.envelope.stream,
                Stream::Memory(_)
                    | Stream::PersonalMemory(_)
                    | Stream::Notes(_)
                    | Stream::ProjectNotes(_)
                    | Stream::Knowledge
            );
            self.in_use.fetch_or(is_stored, Relaxed);
            is_due |= record.is::<OwnerErased>()
                || record.seq().0.is_multiple_of(BACKLOG_EVENTS)
                || ((is_stored || record.is::<TurnFinished>()) && self.embedder.lock().is_some());
        }
        if is_due {
            self.follow(core);
        }
    }

    async fn scrub(&self, core: &Core) -> Result<()> {
        if core.log.erasures() > 0 && index_exists(core).await? {
            self.slot.step(core, &mut false, |core, index| index.scrub(&core.log).map(Some)).await?;
        }
        Ok(())
    }

    fn resume(&self, core: &Core) {
        // A crash may have come between an erasure and the scrubbing, or before all was embedded.
        if self.usable_embedder(core).is_some() || core.log.erasures() > 0 {
            self.follow(core);
        }
    }

    async fn stop(&self, core: &Core) {
        if let Err(error) = self.scrub(core).await {
            tracing::debug!(%error, "the search index was not scrubbed");
        }
        self.slot.close().await;
    }
}

#[async_trait]
impl Forget for Indexer {
    async fn drop_cache(&self, core: &Core) -> Result<()> {
        if self.slot.delete(core).await? {
            self.start_using(core);
        }
        Ok(())
    }
}

/// Takes one step, unless the index has reached `through`, and returns whether it has now.
fn catch_up(core: &Core, index: &mut Index, through: Seq) -> Result<bool, IndexError> {
    index.scrub(&core.log)?;
    if index.position >= through {
        return Ok(true);
    }
    let (mut changes, mut bytes, mut last) = (Vec::new(), 0, None);
    let (records, people) = (core.log.scan(index.position), People::of(core)?);
    for record in records.take(STEP_EVENTS) {
        let record = record?;
        let (own, is_prose) = documents::changes(core, &people, &record)?;
        let (owner, time, source) =
            (record.envelope.owner, Some(record.time()), is_prose.then(|| record.seq()));
        for change in own {
            if let Change::Put { text, .. } = &change {
                bytes += text.len();
            }
            changes.push((Origin { owner, time, source }, change));
        }
        last = Some(record);
        if bytes >= STEP_BYTES {
            break;
        }
    }
    let Some(last) = last else { return Ok(true) };
    index.advance(changes, last.seq(), last.envelope.hash())?;
    Ok(index.position >= through)
}
