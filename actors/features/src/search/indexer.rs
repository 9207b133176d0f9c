//! Keeping the index up to date with the log: before a search, and in the background once there is a backlog.
//!
//! All work is done in bounded steps on a thread that may block. The lock is fair and is released after each
//! step, so a long catch-up doesn't hold up other searches.

#![allow(clippy::disallowed_methods, reason = "it touches only the engine's cache")]

use std::{
    io,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use async_trait::async_trait;
use silica_core::{Core, Error, Lifecycle, Result, blocking::blocking, forget::Forget};
use silica_events::{OwnerErased, Seq, Stream, log::Appended};
use tokio::sync::Mutex;

use super::{
    Change, Collection, ConversationEntry, HitDetails, MOST_HITS, Searchable,
    index::{Index, IndexError},
    lookup::lookup,
    query::Query,
    terms::LONGEST_DOCUMENT_BYTES,
};
use crate::conversation::People;

/// The most events, and about the most text, that one step takes in.
const STEP_EVENTS: usize = 2048;
const STEP_BYTES: usize = 512 << 10;
/// The background catches up whenever the log has grown by this many events.
const BACKLOG_EVENTS: u64 = 2048;
/// A waiting turn searches an incomplete index after this many steps.
const BOUNDED_STEPS: usize = 8;

/// How long a search waits for the index to catch up.
#[derive(Debug, Clone, Copy)]
pub(super) enum CatchUp {
    Complete,
    Bounded,
}

/// The owner of the index.
#[derive(Default)]
pub(super) struct Indexer {
    slot: Arc<Mutex<IndexSlot>>,
    /// Whether anyone has searched, or stored something to be searched, since the engine started.
    in_use: AtomicBool,
    /// The background task holds this, so that there is only one such task.
    following: Arc<Mutex<()>>,
}

#[derive(Default)]
struct IndexSlot {
    index: Option<Index>,
    stopped: bool,
}

impl Indexer {
    /// Searches once the index has the events up to `through`, or a bounded catch-up has used its steps.
    pub async fn search(
        &self,
        core: &Core,
        within: &[Collection],
        query: Query,
        limit: usize,
        through: Seq,
        mode: CatchUp,
    ) -> Result<Vec<HitDetails>> {
        if query.terms.is_empty() || within.is_empty() || limit == 0 {
            return Ok(Vec::new());
        }
        self.in_use.store(true, Relaxed);
        let asked = Arc::new((within.to_vec(), query));
        let (mut steps, mut rebuilt) = (0, false);
        loop {
            steps += 1;
            let (asked, is_last) =
                (Arc::clone(&asked), matches!(mode, CatchUp::Bounded) && steps >= BOUNDED_STEPS);
            let step = move |core: &Core, index: &mut Index| {
                if !catch_up(core, index, through)? && !is_last {
                    return Ok(None);
                }
                Ok(Some(lookup(&index.connection, &asked.0, &asked.1, limit.min(MOST_HITS))?))
            };
            if let Some(found) = self.step(core, &mut rebuilt, step).await? {
                if is_last {
                    self.follow(core);
                }
                return Ok(found);
            }
        }
    }

    /// Runs `act` on the index. A damaged index is deleted, and the step returns `None`. That happens only
    /// once for each caller, who would otherwise rebuild for ever on a bad disk.
    async fn step<T: Send + 'static>(
        &self,
        core: &Core,
        rebuilt: &mut bool,
        act: impl FnOnce(&Core, &mut Index) -> Result<Option<T>, IndexError> + Send + 'static,
    ) -> Result<Option<T>> {
        let (mut slot, core) = (Arc::clone(&self.slot).lock_owned().await, core.clone());
        let done = tokio::task::spawn_blocking(move || slot.with_index(&core, act)).await;
        match done.map_err(|error| Error::failed(format!("the search stopped: {error}")))? {
            Ok(value) => Ok(value),
            Err(IndexError::Engine(error)) => Err(error),
            Err(error) if error.is_damage() && !std::mem::replace(rebuilt, true) => Ok(None),
            Err(error) => {
                Err(Error::failed(format!("the search index in cache/search can't be used: {error}")))
            }
        }
    }

    /// Starts a catch-up in the background, unless one is running.
    fn follow(&self, core: &Core) {
        let Ok(following) = Arc::clone(&self.following).try_lock_owned() else { return };
        let core = core.clone();
        core.clone().tree().spawn(async move {
            let Ok(indexer) = core.registry().get::<Self>() else { return };
            if let Err(error) = indexer.catch_up_if_in_use(&core).await {
                tracing::debug!(%error, "the search index did not catch up");
            }
            drop(following);
            indexer.scrub_if_needed(&core).await;
        });
    }

    async fn catch_up_if_in_use(&self, core: &Core) -> Result<()> {
        if self.in_use.load(Relaxed) || index_exists(core).await? {
            let (through, mut rebuilt) = (core.log.head(), false);
            let step =
                move |core: &Core, index: &mut Index| Ok(catch_up(core, index, through)?.then_some(()));
            while self.step(core, &mut rebuilt, step).await?.is_none() {}
        }
        Ok(())
    }

    async fn scrub_if_needed(&self, core: &Core) {
        if let Err(error) = self.scrub(core).await {
            tracing::debug!(%error, "the search index was not scrubbed");
        }
    }
}

#[async_trait]
impl Lifecycle for Indexer {
    fn appended(&self, core: &Core, appended: &Appended<'_>) {
        let mut is_due = false;
        for record in appended.records {
            if let Stream::Memory(_)
            | Stream::PersonalMemory(_)
            | Stream::Notes(_)
            | Stream::ProjectNotes(_)
            | Stream::Knowledge = record.envelope.stream
            {
                self.in_use.store(true, Relaxed);
            }
            is_due |= record.is::<OwnerErased>() || record.seq().0.is_multiple_of(BACKLOG_EVENTS);
        }
        if is_due {
            self.follow(core);
        }
    }

    async fn scrub(&self, core: &Core) -> Result<()> {
        if core.log.erasures() > 0 && index_exists(core).await? {
            self.step(core, &mut false, |core, index| index.scrub(&core.log).map(Some)).await?;
        }
        Ok(())
    }

    fn resume(&self, core: &Core) {
        // A crash may have come between an erasure and the scrubbing.
        if core.log.erasures() > 0 {
            self.follow(core);
        }
    }

    async fn stop(&self, core: &Core) {
        self.scrub_if_needed(core).await;
        let mut slot = Arc::clone(&self.slot).lock_owned().await;
        let close = move || *slot = IndexSlot { index: None, stopped: true };
        let _closed = tokio::task::spawn_blocking(close).await;
    }
}

#[async_trait]
impl Forget for Indexer {
    async fn drop_cache(&self, core: &Core) -> Result<()> {
        let (mut slot, folder) = (Arc::clone(&self.slot).lock_owned().await, folder(core));
        let existed = blocking(move || {
            slot.index = None;
            Ok(folder.exists() && std::fs::remove_dir_all(folder).map(|()| true)?)
        });
        if existed.await? {
            self.in_use.store(true, Relaxed);
            self.follow(core);
        }
        Ok(())
    }
}

impl IndexSlot {
    fn with_index<T>(
        &mut self,
        core: &Core,
        act: impl FnOnce(&Core, &mut Index) -> Result<T, IndexError>,
    ) -> Result<T, IndexError> {
        if self.stopped {
            return Err(Error::failed("the engine is shutting down").into());
        }
        // The index is taken out while in use, so that an error or panic closes it and rolls it back.
        let opened = self.index.take().map_or_else(|| Index::open(&folder(core), &core.log), Ok);
        let result = opened.and_then(|mut index| {
            let value = act(core, &mut index)?;
            self.index = Some(index);
            Ok(value)
        });
        if let Some(error) = result.as_ref().err().filter(|error| error.is_damage()) {
            tracing::info!(%error, "rebuilding the search index");
            match std::fs::remove_dir_all(folder(core)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        result
    }
}

async fn index_exists(core: &Core) -> Result<bool> {
    let file = Index::file(&folder(core));
    blocking(move || Ok(file.exists())).await
}

fn folder(core: &Core) -> PathBuf {
    core.home.cache().join("search")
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
        let mut own: Vec<Change> =
            core.registry().all::<dyn Searchable>().iter().flat_map(|part| part.documents(&record)).collect();
        if let (Stream::Being(being), Some(entry)) =
            (record.envelope.stream, ConversationEntry::of(&core.log, &record)?)
        {
            let text = silica_core::text::head(&entry.text, LONGEST_DOCUMENT_BYTES).to_owned();
            let collection = Collection::conversations_with(being, people.of_event(record.seq())?);
            own.push(Change::Put { collection, id: record.seq(), text });
        }
        for change in own {
            if let Change::Put { text, .. } = &change {
                bytes += text.len();
            }
            changes.push((record.envelope.owner, change));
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
