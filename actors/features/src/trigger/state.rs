//! What one trigger has had.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use silica_core::entities::Addressed;
use silica_events::{Event, Record, SeenFile, Seq, Stream, Timestamp, TriggerEvent, TriggerId};
use silica_snapshots::Entity;

/// The most files and folders in a watched folder.
pub const MAX_FILES: usize = 20_000;
/// A request's key is remembered for this many firings.
const REMEMBERED_FIRINGS: usize = 10_000;

/// A trigger's latest firings, and the files that it knows.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    /// The latest firings, oldest first.
    pub recent: VecDeque<Firing>,
    /// How often it has fired.
    pub firings: u64,
    /// The files, by their [`SeenFile::path`].
    pub files: BTreeMap<u64, KnownFile>,
    /// Why it doesn't work now.
    pub fault: Option<String>,
    /// When it last had a fault.
    pub last_fault: Option<Timestamp>,
}

/// One firing.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Firing {
    /// The turn that it queued.
    pub turn: Seq,
    /// When it happened.
    pub time: Timestamp,
    /// A short hash of the request's key.
    pub key: Option<u64>,
}

/// A file that has woken the being, or that needn't.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct KnownFile {
    /// The file as it was last recorded.
    pub seen: SeenFile,
    /// Whether it has left the folder. It is still known, since a drive that is mounted again brings its files back.
    pub is_gone: bool,
}

impl Entity for Trigger {
    const VERSION: u32 = 1;

    fn apply(&mut self, record: &Record) {
        let known = |&seen: &SeenFile| (seen.path, KnownFile { seen, is_gone: false });
        match &record.event {
            Some(Event::Trigger(TriggerEvent::TriggerFired(fired))) => {
                if self.recent.len() >= REMEMBERED_FIRINGS {
                    self.recent.pop_front();
                }
                self.recent.push_back(Firing { turn: fired.turn, time: record.time(), key: fired.key });
                self.files.extend(fired.file.as_ref().map(known));
                (self.firings, self.fault) = (self.firings + 1, None);
            }
            Some(Event::Trigger(TriggerEvent::FilesNoted(noted))) => {
                if self.files.len() > 2 * MAX_FILES {
                    self.files.retain(|_, file| !file.is_gone);
                }
                self.files.extend(noted.files.iter().map(known));
                for &path in &noted.gone {
                    self.files.entry(path).and_modify(|file| file.is_gone = true);
                }
            }
            Some(Event::Trigger(TriggerEvent::TriggerChecked(checked))) => {
                self.fault.clone_from(&checked.fault);
                self.last_fault = checked.fault.as_ref().map(|_| record.time()).or(self.last_fault);
            }
            _ => {}
        }
    }
}

impl Addressed for Trigger {
    type Id = TriggerId;

    fn stream(id: TriggerId) -> Stream {
        Stream::Trigger(id)
    }
}
