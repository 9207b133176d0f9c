//! The zip file that holds a document's parts, and the relations between them.

use std::{
    collections::HashMap,
    io::{Cursor, Read},
};

use percent_encoding::percent_decode_str;
use zip::ZipArchive;

use super::xml::{self, Lookup};
use crate::{Error, Result};

const MAX_PART_BYTES: u64 = 256 << 20;

pub(super) struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    /// Each part's index by its [`key`].
    parts: HashMap<String, usize>,
}

/// What a part refers to: other parts by their full names, and URLs as they are.
#[derive(Default)]
pub(super) struct Relations(HashMap<String, Relation>);

struct Relation {
    kind: String,
    target: String,
}

/// Programs disagree about the case, the slashes and the escapes in a part's name.
fn key(name: &str) -> String {
    percent_decode_str(name).decode_utf8_lossy().replace('\\', "/").trim_start_matches('/').to_lowercase()
}

/// The full name of a part that `from` refers to.
pub(super) fn resolve(from: &str, target: &str) -> String {
    let folder = if target.starts_with('/') { "" } else { from.rsplit_once('/').map_or("", |it| it.0) };
    let mut path = Vec::new();
    for step in folder.split('/').chain(target.split('/')) {
        match step {
            "" | "." => {}
            ".." => drop(path.pop()),
            _ => path.push(step),
        }
    }
    path.join("/")
}

impl<'a> Package<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let unfinished = |error| Error::Damaged(format!("it may be an unfinished download ({error})"));
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(unfinished)?;
        let named = |index| Some((key(&archive.name_for_index(index)?.ok()?), index));
        let parts = (0..archive.len()).filter_map(named).collect();
        Ok(Self { archive, parts })
    }

    pub fn has(&self, name: &str) -> bool {
        self.parts.contains_key(&key(name))
    }

    /// A part's text. These formats allow UTF-8, and UTF-16 with a byte order mark.
    pub fn text(&self, name: &str) -> Result<String> {
        let &index = self.parts.get(&key(name)).ok_or_else(|| Error::Damaged(format!("it lacks {name}")))?;
        let (mut archive, mut bytes) = (self.archive.clone(), Vec::new());
        let part = archive.by_index(index).map_err(Error::damaged)?;
        if part.size() > MAX_PART_BYTES {
            return Err(Error::Limit(format!("has a part of more than {} MiB", MAX_PART_BYTES >> 20)));
        }
        part.take(MAX_PART_BYTES).read_to_end(&mut bytes).map_err(Error::damaged)?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    /// The text of a part that may be missing, or else an empty element.
    pub fn optional(&self, name: Option<&str>) -> Result<String> {
        name.filter(|name| self.has(name)).map_or(Ok("<none/>".to_owned()), |name| self.text(name))
    }

    /// The relations of a part, or with an empty name those of the package.
    pub fn relations(&self, part: &str) -> Result<Relations> {
        let (folder, name) = part.rsplit_once('/').unwrap_or(("", part));
        let text = self.optional(Some(&format!("{folder}/_rels/{name}.rels")))?;
        let list = xml::parse(&text)?;
        let relations = list.root().below("Relationship").filter_map(|relation| {
            let (kind, target) =
                (relation.get("Type")?.rsplit('/').next()?.to_owned(), relation.get("Target")?);
            let is_url = relation.get("TargetMode") == Some("External");
            let target = if is_url { target.to_owned() } else { resolve(part, target) };
            Some((relation.get("Id")?.to_owned(), Relation { kind, target }))
        });
        Ok(Relations(relations.collect()))
    }
}

impl Relations {
    pub fn target(&self, id: Option<&str>) -> Option<&str> {
        self.0.get(id?).map(|relation| relation.target.as_str())
    }

    /// The targets of one kind, such as `footnotes`, in the order of their names.
    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &str> {
        let mut targets: Vec<_> =
            self.0.values().filter(|it| it.kind == kind).map(|it| &*it.target).collect();
        targets.sort_unstable();
        targets.into_iter()
    }
}
