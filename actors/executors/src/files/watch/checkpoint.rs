//! A checkpoint: what a folder held at one moment, with a copy of each file that could be kept.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use silica_events::{Hash, Seq, Timestamp, codec};

use crate::files::{
    stamp::Stamp,
    trash::{Fallible, Store},
};

/// The listing of each folder, by its resolved path. Checkpoints share the listings that are the same.
#[derive(Default)]
pub(super) struct Checkpoint(pub HashMap<PathBuf, Arc<Listing>>);

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Listing {
    pub stamp: Stamp,
    /// Sorted by name.
    pub items: Vec<Item>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Item {
    /// A name that isn't UTF-8 is stored with replacement characters, and its item is unwatched.
    pub name: String,
    pub stamp: Stamp,
    pub content: Content,
    /// Whether Git ignores it. This is only worked out for folders and large files.
    pub is_ignored: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Content {
    /// A file, with the id and the hash of its copy if it has one.
    File(Option<(i64, Hash)>),
    Link(String),
    Folder,
    /// A folder that is not entered, with a hash of the metadata of its first entries.
    Unwatched(u64),
}

impl Item {
    pub fn copy(&self) -> Option<(i64, Hash)> {
        if let Content::File(copy) = self.content { copy } else { None }
    }
}

pub(super) fn find<'a>(items: &'a [Item], name: &str) -> Option<&'a Item> {
    items.get(items.binary_search_by(|item| item.name.as_str().cmp(name)).ok()?)
}

impl Checkpoint {
    /// The items in a folder: none if it doesn't exist, and `None` if that is unknown.
    pub fn items(&self, folder: &Path) -> Option<&[Item]> {
        if let Some(listing) = self.0.get(folder) {
            return Some(&listing.items);
        }
        let item = find(self.items(folder.parent()?)?, &folder.file_name().map(OsStr::to_string_lossy)?);
        item.is_none_or(|item| matches!(item.content, Content::File(_) | Content::Link(_))).then_some(&[][..])
    }

    /// The folders whose listing differs from that in `other`, or which `other` lacks.
    pub fn differing<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a PathBuf, &'a Arc<Listing>)> {
        self.0.iter().filter(|(path, listing)| other.0.get(*path) != Some(listing))
    }

    pub fn copied_bytes(&self) -> u64 {
        let items = self.0.values().flat_map(|listing| &listing.items);
        items.filter(|item| item.copy().is_some()).map(|item| item.stamp.bytes).sum()
    }

    /// Reads a folder's last checkpoint, which is empty if it has none.
    pub fn load(store: &Store, folder: i64) -> Fallible<Self> {
        let mut statement = store.connection.prepare_cached("SELECT data FROM listings WHERE folder = ?")?;
        let rows = statement.query_map([folder], |row| row.get::<_, Vec<u8>>(0))?;
        let listings = rows.map(|sealed| {
            let (path, listing): (OsString, Listing) = codec::decode(store.unseal(&mut sealed?)?)?;
            Ok((path.into(), Arc::new(listing)))
        });
        listings.collect::<Fallible<_>>().map(Self)
    }

    /// Stores this checkpoint in the place of `old`, and releases the copies that only `old` has. `head` is the
    /// position of the log.
    pub fn save(&self, store: &Store, folder: i64, old: &Self, head: Seq, now: Timestamp) -> Fallible<()> {
        let upsert =
            "INSERT INTO folders VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET bytes = ?2, used = ?3";
        store.execute(upsert, [folder, self.copied_bytes() as i64, now.0])?;
        for (path, listing) in old.differing(self) {
            let now = self.0.get(path).map_or(&[][..], |listing| &listing.items);
            for item in &listing.items {
                if let Some((copy, _)) = item.copy()
                    && find(now, &item.name).and_then(Item::copy) != item.copy()
                {
                    store.execute(
                        "UPDATE copies SET folder = NULL, released = ? WHERE id = ?",
                        [head.0 as i64, copy],
                    )?;
                }
            }
            store.execute("DELETE FROM listings WHERE folder = ? AND id = ?", [folder, store.id_of(path)])?;
        }
        for (path, listing) in self.differing(old) {
            let sealed = store.seal(codec::encode(&(path.as_os_str(), listing))?)?;
            store.execute("INSERT INTO listings VALUES (?, ?, ?)", (folder, store.id_of(path), sealed))?;
        }
        Ok(())
    }
}
