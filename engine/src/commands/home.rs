//! The home as a whole: forking it, backing it up, restoring it and compacting it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use silica_core::{Result, blocking::blocking_caught};
use silica_events::{Hash, Seq, TimerId};
use tokio::sync::mpsc;

use super::{Command, Context, Moment, blocking, with_progress};
use crate::{
    audit::{Progress, ProgressReporter},
    copy,
};

pub use crate::copy::{BackedUp, Backup, BackupSchedule, KeptBackup, NewHome};

/// Makes a new home from the history up to an event. Its timers are paused and its open work is held.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Fork {
    /// The absolute path of a folder that is empty or doesn't exist.
    pub dir: PathBuf,
    /// The end of the copied history; now by default. Events in the same batch as that event are included.
    pub at: Option<Moment>,
}

impl Fork {
    /// Up to and including the event `at`.
    pub fn new(dir: impl Into<PathBuf>, at: Seq) -> Self {
        Self { dir: dir.into(), at: Some(Moment::Event(at)) }
    }
}

impl Command for Fork {
    const METHOD: &'static str = "fork";
    type Output = NewHome;
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<NewHome> {
        with_progress(context, move |core, reporter| {
            let at = self.at.map_or(Ok(core.log.head()), |at| at.event(core))?;
            copy::fork(core, at, &self.dir, reporter)
        })
        .await
    }
}

impl Command for Backup {
    const METHOD: &'static str = "backup";
    type Output = BackedUp;
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<BackedUp> {
        with_progress(context, move |core, reporter| copy::backup(core, &self, reporter)).await
    }
}

/// Lists the scheduled backups, and says when the next is due. The settings under `backup.` schedule them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ListBackups {}

impl Command for ListBackups {
    const METHOD: &'static str = "backups.list";
    const WHILE_STALLED: bool = true;
    type Output = BackupSchedule;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<BackupSchedule> {
        blocking(core, copy::schedule::read).await
    }
}

/// Makes a new home from a backup, and verifies it. Its timers are paused and its open work is held.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Restore {
    /// The backup's absolute path.
    pub file: PathBuf,
    /// The absolute path of a folder that is empty or doesn't exist.
    pub dir: PathBuf,
    /// The hash that the backup had when it was made. A backup with any other is refused.
    pub hash: Option<Hash>,
}

impl Restore {
    /// From `file` into `dir`.
    pub fn new(file: impl Into<PathBuf>, dir: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), dir: dir.into(), hash: None }
    }

    /// Restores without a running engine, as when the only home is lost.
    pub async fn run_alone(self, progress: Option<mpsc::Sender<Progress>>) -> Result<NewHome> {
        let restore =
            move || copy::restore(&self.file, &self.dir, self.hash, &mut ProgressReporter::new(progress));
        blocking_caught("the command", restore).await
    }
}

impl Command for Restore {
    const METHOD: &'static str = "restore";
    type Output = NewHome;
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<NewHome> {
        let dir = self.dir.clone();
        blocking(&context.core, move |core| copy::outside(core, &dir)).await?;
        self.run_alone(context.items.clone()).await
    }
}

/// Lets a fork or a restored home resume the work that it inherited.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ResumeCopy {
    /// Whether the timers that were paused with it fire again, as they do by default.
    pub timers: Option<bool>,
}

/// The result of [`ResumeCopy`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resumed {
    /// The timers that fire again.
    pub timers: Vec<TimerId>,
    /// Whether this engine takes up the work. If not, the next that resumes open work does.
    pub goes_on: bool,
}

impl Command for ResumeCopy {
    const METHOD: &'static str = "resume_copy";
    type Output = Resumed;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Resumed> {
        Ok(Resumed {
            timers: silica_core::copy::resume(core, self.timers != Some(false)).await?,
            goes_on: core.is_resuming(),
        })
    }
}

/// Rewrites the store without what was erased or is older than `keep_bodies_days`,
/// and removes that from the caches, while the engine goes on.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Compact {}

/// A store that was rewritten.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Compacted {
    /// How many events were written anew.
    pub events: u64,
    /// How many erased bodies were removed.
    pub removed: u64,
    /// How many bodies were dropped for being older than `keep_bodies_days`.
    #[serde(default)]
    pub dropped: u64,
    /// The size of `log/` before.
    pub bytes_before: u64,
    /// The size of `log/` afterwards.
    pub bytes_after: u64,
}

impl Command for Compact {
    const METHOD: &'static str = "compact";
    type Output = Compacted;
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<Compacted> {
        let channel = context.channel.clone();
        let done = with_progress(context, move |core, reporter| {
            let mut steps = 0;
            reporter.begin("compacting", core.log.head().0);
            let silica_events::log::Compacted { events, removed, bytes_before, .. } =
                core.log.compact(&mut |_| {
                    steps += 1;
                    reporter.reach(steps / 2);
                })?;
            let dropped = silica_executors::retention::drop_now(core, &channel, &mut |seq| {
                if seq == Seq(2) {
                    reporter.begin("dropping old bodies", events);
                }
                reporter.reach(seq.0);
            })?;
            Ok(Compacted { events, removed, dropped, bytes_before, bytes_after: core.log.bytes() })
        });
        let done = done.await?;
        silica_features::forget::scrub(&context.core).await?;
        Ok(done)
    }
}
