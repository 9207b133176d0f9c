//! What takes the room in a home.

use std::{cmp::Reverse, fs, os::unix::fs::MetadataExt, path::Path};

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result};

use super::{Command, Context};

/// How many files and folders of one part are measured.
const MAX_ENTRIES: usize = 200_000;
const MAX_KINDS: usize = 8;
const BLOCK_BYTES: u64 = 512;

/// Measures the home.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ShowStorage {}

/// What a home takes on disk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Storage {
    /// The sum of its parts.
    pub bytes: u64,
    /// Its folders, largest first.
    pub parts: Vec<StoredPart>,
    /// The kinds of event that take the most of the log, largest first. In a long log this is an estimate.
    pub kinds: Vec<KindShare>,
    /// The setting of that name.
    pub keep_bodies_days: Option<u32>,
}

/// A folder of the home.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredPart {
    /// Its name, such as `log`, `cache`, `trash` or `workspaces`.
    pub name: String,
    /// What it takes on disk.
    pub bytes: u64,
    /// Whether it has too many files to measure them all, and so takes more.
    pub is_more: bool,
}

/// One kind of event's part of the log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KindShare {
    /// The kind, such as `tool_finished`.
    pub kind: String,
    /// Its share of the bytes before compression.
    pub percent: u64,
}

impl Command for ShowStorage {
    const METHOD: &'static str = "storage";
    const WHILE_STALLED: bool = true;
    type Output = Storage;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Storage> {
        let _ = core.log.sync().await;
        super::blocking(core, measure).await
    }
}

fn measure(core: &Core) -> Result<Storage> {
    let entries = fs::read_dir(core.home.root()).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.path().is_dir());
    let mut parts = Vec::from_iter(folders.map(|folder| {
        let mut left = MAX_ENTRIES;
        let bytes = bytes_in(&folder.path(), &mut left);
        StoredPart { name: folder.file_name().to_string_lossy().into_owned(), bytes, is_more: left == 0 }
    }));
    parts.retain(|part| part.bytes > 0);
    parts.sort_by_key(|part| Reverse(part.bytes));
    // On a full disk the log may be unreadable, and the rest is then needed most.
    let mut sizes = Vec::from_iter(core.log.bytes_by_kind().unwrap_or_default());
    sizes.sort_by_key(|&(_, bytes)| Reverse(bytes));
    let total = sizes.iter().map(|(_, bytes)| bytes).sum::<u64>().max(1);
    let share =
        |(kind, bytes): (&str, u64)| KindShare { kind: kind.to_owned(), percent: bytes * 100 / total };
    Ok(Storage {
        bytes: parts.iter().map(|part| part.bytes).sum(),
        parts,
        kinds: sizes.into_iter().take(MAX_KINDS).map(share).filter(|share| share.percent > 0).collect(),
        keep_bodies_days: core.settings()?.keep_bodies_days.map(|days| days.get()),
    })
}

/// What is below a folder takes on disk, as far as entries are `left`. It follows no link.
fn bytes_in(folder: &Path, left: &mut usize) -> u64 {
    let (mut folders, mut bytes) = (vec![folder.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(*left) {
            *left -= 1;
            let Ok(found) = entry.metadata() else { continue };
            bytes += found.blocks() * BLOCK_BYTES;
            folders.extend(found.is_dir().then(|| entry.path()));
        }
    }
    bytes
}
