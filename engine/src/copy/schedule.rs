//! Scheduled backups, and deleting the old ones.
//!
//! The folder itself says when the next is due, so a missed backup is made up for, and so is one that was deleted.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use chrono::NaiveDateTime;
use serde::{Deserialize, Serialize};
use silica_core::{Core, Error, Lifecycle, Result, blocking::blocking, inbox};
use silica_events::{BackupWritten, Draft, Record, Seq, SettingChanged, Stream, Timestamp, log::Appended};
use tokio::sync::Notify;

use super::{
    at,
    backup::{Backup, UNFINISHED_PREFIX, backup},
    contents::SPECIAL_FILE,
};
use crate::audit::ProgressReporter;

const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";
const EXTENSION: &str = ".tar.zst";
const HOUR: Duration = Duration::from_secs(3600);

/// The scheduled backups of this home.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BackupSchedule {
    /// Where they are written, unless none are scheduled.
    pub folder: Option<PathBuf>,
    /// When the next is due.
    pub next: Option<Timestamp>,
    /// Those in the folder, newest first.
    pub items: Vec<KeptBackup>,
}

/// A scheduled backup that is on disk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KeptBackup {
    /// Its path.
    pub file: PathBuf,
    /// When it was begun.
    pub time: Timestamp,
    /// The last event at that time.
    pub head: Seq,
    /// Its size.
    pub bytes: u64,
}

/// Runs the loop while the engine resumes its work, and wakes it when a setting changes.
#[derive(Default)]
pub(crate) struct Scheduler(Arc<Notify>);

impl Lifecycle for Scheduler {
    fn resume(&self, core: &Core) {
        let (own, changed) = (core.clone(), Arc::clone(&self.0));
        core.tree().supervise("backups", move || run(own.clone(), Arc::clone(&changed)));
    }

    fn appended(&self, _core: &Core, appended: &Appended<'_>) {
        let matters = |record: &Arc<Record>| {
            record.get::<SettingChanged>().is_some_and(|it| it.key.starts_with("backup"))
        };
        if appended.records.iter().any(matters) {
            self.0.notify_one();
        }
    }
}

async fn run(core: Core, changed: Arc<Notify>) {
    let mut has_failed = false;
    while core.writable().await.is_ok() {
        let (own, soon) = (core.clone(), core.clock().now() + HOUR);
        let outcome = blocking(move || write_if_due(&own)).await;
        if let Some(error) = outcome.as_ref().err().filter(|_| !has_failed && !core.tree().is_stopped()) {
            inbox::report_once(
                &core,
                &format!("The scheduled backup failed, and is tried again each hour: {error}"),
            );
        }
        has_failed = outcome.is_err();
        match outcome.unwrap_or(Some(soon)) {
            // The timeout keeps a clock that is set back from delaying the next look.
            Some(next) => tokio::select! {
                _ = tokio::time::timeout(HOUR, core.clock().sleep_until(next)) => {}
                () = changed.notified() => has_failed = false,
            },
            None => changed.notified().await,
        }
    }
}

/// Returns when to look again, or `None` if no backups are scheduled.
fn write_if_due(core: &Core) -> Result<Option<Timestamp>> {
    let (BackupSchedule { folder, next, .. }, now) = (read(core)?, core.clock().now());
    let Some((folder, next)) = folder.zip(next) else { return Ok(None) };
    if next > now {
        return Ok(Some(next));
    } else if core.is_held(Seq(1)) {
        // A fork or a restored home makes none until it is resumed.
        return Ok(Some(now + HOUR));
    }
    let settings = core.settings()?.backup.clone();
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(at(&folder))?;
    remove_unfinished(&folder).map_err(at(&folder))?;
    let name = format!("{}{}-{}{EXTENSION}", prefix(core), now.to_utc().format(TIME_FORMAT), core.log.head());
    let request = Backup {
        secrets: settings.secrets,
        workspaces: Some(settings.workspaces),
        ..Backup::new(folder.join(name))
    };
    let made = backup(core, &request, &mut ProgressReporter::new(None))?;
    let schedule = read(core)?;
    for old in schedule.items.iter().filter(|it| it.file != made.file).skip(settings.keep.size() - 1) {
        fs::remove_file(&old.file).map_err(at(&old.file))?;
    }
    let written = BackupWritten { file: made.file.display().to_string(), head: made.head, hash: made.hash };
    core.log.append_one(Draft::new(Stream::Engine, written))?;
    let is_loss = |warning: &&String| warning.contains("left out") && !warning.ends_with(SPECIAL_FILE);
    if let Some(first) = made.warnings.iter().find(is_loss) {
        inbox::report_once(core, &format!("The scheduled backups are not whole. {first}"));
    }
    Ok(Some(now + HOUR * settings.every_hours.get()))
}

pub(crate) fn read(core: &Core) -> Result<BackupSchedule> {
    let settings = core.settings()?.backup.clone();
    let Some(folder) = &settings.folder else {
        return Ok(BackupSchedule { folder: None, next: None, items: Vec::new() });
    };
    let (folder, prefix, now) =
        (super::outside(core, &expand(core, folder)?)?, prefix(core), core.clock().now());
    let kept = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let (time, head) = name.to_str()?.strip_prefix(&prefix)?.strip_suffix(EXTENSION)?.split_once('-')?;
        let time = Timestamp::from(NaiveDateTime::parse_from_str(time, TIME_FORMAT).ok()?.and_utc());
        Some(KeptBackup {
            file: entry.path(),
            time,
            head: Seq(head.parse().ok()?),
            bytes: entry.metadata().ok()?.len(),
        })
    };
    let mut items: Vec<KeptBackup> = match fs::read_dir(&folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries.map_err(at(&folder))?.flatten().filter_map(kept).collect(),
    };
    // The order is the log's, because the clock may have been wrong.
    items.sort_by_key(|it| std::cmp::Reverse((it.head, it.time)));
    let last = items.first().map(|newest| newest.time).filter(|&time| time <= now + HOUR);
    let next = last.map_or(now, |last| last + HOUR * settings.every_hours.get());
    Ok(BackupSchedule { folder: Some(folder), next: Some(next), items })
}

fn expand(core: &Core, folder: &str) -> Result<PathBuf> {
    let Ok(rest) = Path::new(folder).strip_prefix("~") else { return Ok(folder.into()) };
    let home = core.secrets.plain_variable("HOME").map(PathBuf::from).or_else(std::env::home_dir);
    Ok(home.ok_or_else(|| Error::failed("backup.folder begins with ~, but HOME is not set"))?.join(rest))
}

/// Names begin with a part of the home's id, which a copy doesn't share. So no home deletes another's backups.
fn prefix(core: &Core) -> String {
    format!("silica-{:.8}-", core.idempotency_key(core.log.head()))
}

/// Removes what backups that were killed have left.
fn remove_unfinished(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        let is_old = || {
            entry
                .metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|it| it.elapsed().is_ok_and(|age| age > HOUR))
        };
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED_PREFIX) && is_old() {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
