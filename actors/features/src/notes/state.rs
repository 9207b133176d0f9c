//! A notebook's state, and the rule that keeps one edit from silently undoing another.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use silica_core::{Error, Result, entities::Addressed, text};
use silica_events::{
    Batch, BeingId, Contributor, Draft, Event, NoteCreated, NoteDeleted, NoteEvent, NoteId, NoteRead,
    NoteRestored, NoteText, NoteUpdated, NoteViewer, ProjectId, Record, Seq, Stream, Timestamp,
};
use silica_snapshots::Entity;

use crate::{contributor::PartyId, search::Collection};

const MOST_PAGES: usize = 100_000;
/// A page remembers this many of the latest contexts that saw it, besides first conversations.
const MOST_TURNS: usize = 64;

/// The owner of a notebook.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NotebookOwner {
    /// A being, whose notebook only it can read.
    Being(BeingId),
    /// A project, whose members share its notebook.
    Project(ProjectId),
}

impl NotebookOwner {
    /// Where its pages are in the search index.
    pub fn collection(self) -> Collection {
        match self {
            Self::Being(being) => Collection::of::<NoteCreated>(being.0),
            Self::Project(project) => Collection::of::<NoteCreated>(project.0),
        }
    }

    pub(super) fn of(stream: Stream) -> Option<Self> {
        match stream {
            Stream::Notes(being) => Some(Self::Being(being)),
            Stream::ProjectNotes(project) => Some(Self::Project(project)),
            _ => None,
        }
    }
}

/// How a caller names a page.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NoteRef {
    /// By its number.
    Page(i64),
    /// By its id, its whole summary in any letter case, or its number as text.
    Name(String),
}

/// The pages of one being or project. Their content stays in the log.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Notebook {
    pages: BTreeMap<NoteId, Note>,
    by_number: BTreeMap<u32, NoteId>,
    /// The highest number ever given.
    last_number: u32,
}

/// One page.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// The page without its content.
    pub heading: Heading,
    /// The event that holds each version, oldest first.
    pub(super) versions: Vec<Seq>,
    /// The latest version that each viewer read or wrote.
    seen: BTreeMap<NoteViewer, u32>,
}

/// A page without its content.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Heading {
    /// Its id.
    pub id: NoteId,
    /// Its number, from 1.
    pub number: u32,
    /// Its version, from 1.
    pub version: u32,
    /// The event that holds that version.
    pub written: Seq,
    /// Its line in the directory.
    pub summary: String,
    /// Further words to find it by.
    pub keywords: Vec<String>,
    /// Who created it.
    pub author: Contributor,
    /// Who wrote this version.
    pub editor: Contributor,
    /// When it was created.
    pub created: Timestamp,
    /// When this version was written.
    pub updated: Timestamp,
}

impl Entity for Notebook {
    const VERSION: u32 = 1;
    const MILESTONES: bool = true;

    fn apply(&mut self, record: &Record) {
        let Some(Event::Note(event)) = &record.event else { return };
        match event {
            NoteEvent::NoteCreated(created) => {
                self.last_number = created.page;
                self.by_number.insert(created.page, NoteId(record.seq()));
                self.pages.insert(NoteId(record.seq()), Note::new(record, created));
            }
            NoteEvent::NoteUpdated(updated) => {
                self.pages.entry(NoteId(updated.note)).and_modify(|page| page.rewrite(record, updated));
            }
            NoteEvent::NoteRestored(restored) => {
                let id = NoteId(restored.note);
                let seen = self.pages.remove(&id).map(|page| page.seen).unwrap_or_default();
                self.by_number.insert(restored.page, id);
                self.pages.insert(id, Note::restored(record, restored, seen));
            }
            NoteEvent::NoteRead(read) => {
                self.pages.entry(NoteId(read.note)).and_modify(|page| page.mark_seen(read.by, read.version));
            }
            NoteEvent::NoteDeleted(deleted) => {
                if let Some(page) = self.pages.remove(&NoteId(deleted.note)) {
                    self.by_number.remove(&page.heading.number);
                }
            }
        }
    }
}

impl Addressed for Notebook {
    type Id = NotebookOwner;

    fn stream(owner: NotebookOwner) -> Stream {
        match owner {
            NotebookOwner::Being(being) => Stream::Notes(being),
            NotebookOwner::Project(project) => Stream::ProjectNotes(project),
        }
    }
}

impl Notebook {
    /// Every page's heading, from the first page on.
    pub fn headings(&self) -> impl DoubleEndedIterator<Item = &Heading> + ExactSizeIterator {
        self.pages.values().map(|page| &page.heading)
    }

    /// The page with this id.
    pub fn get(&self, id: NoteId) -> Result<&Note> {
        self.pages.get(&id).ok_or_else(|| self.unknown(&format!("there is no note `{id}`")))
    }

    /// The page that a caller means.
    pub fn find(&self, wanted: &NoteRef) -> Result<&Note> {
        match wanted {
            NoteRef::Page(number) => self.numbered(*number),
            NoteRef::Name(name) => self.named(name.trim()),
        }
    }

    /// Adds a page, and returns its id and number.
    pub fn create(
        &self,
        batch: &mut Batch<'_>,
        owner: NotebookOwner,
        by: NoteViewer,
        text: NoteText,
    ) -> Result<(NoteId, u32)> {
        let page = self.last_number.checked_add(1).filter(|_| self.pages.len() < MOST_PAGES);
        let page = page.ok_or_else(|| Error::limit(format!("a notebook has at most {MOST_PAGES} pages")))?;
        Ok((NoteId(batch.add(Draft::new(Self::stream(owner), NoteCreated { page, by, text }))), page))
    }

    fn numbered(&self, number: i64) -> Result<&Note> {
        match u32::try_from(number).ok().and_then(|number| self.by_number.get(&number)) {
            Some(&id) => self.get(id),
            None if (1..=self.last_number.into()).contains(&number) => {
                Err(self.unknown(&format!("page {number} was deleted")))
            }
            None => Err(self.unknown(&format!("there is no page {number}"))),
        }
    }

    fn named(&self, name: &str) -> Result<&Note> {
        let lower = name.to_lowercase();
        if let Some(position) = lower.strip_prefix("note-").and_then(|number| number.parse().ok()) {
            return self.get(NoteId(Seq(position)));
        }
        let number = name.parse::<u32>().ok();
        let fits = |page: &&Note| {
            Some(page.heading.number) == number || page.heading.summary.to_lowercase() == lower
        };
        match self.pages.values().filter(fits).collect::<Vec<_>>().as_slice() {
            [] => Err(self.unknown(&format!("there is no note `{}`", text::brief(name)))),
            [only] => Ok(only),
            several => Err(Error::ambiguous(format!(
                "`{}` fits the pages {}; give a `page_number`",
                text::brief(name),
                text::list(several.iter().map(|page| page.heading.number.to_string()))
            ))),
        }
    }

    fn unknown(&self, problem: &str) -> Error {
        match self.pages.is_empty() {
            true => Error::not_found(format!("{problem}; the notebook is empty")),
            false => Error::not_found(format!(
                "{problem}; the pages are {}",
                text::list(self.by_number.keys().map(u32::to_string))
            )),
        }
    }
}

impl Note {
    /// The event that holds a version.
    pub fn written(&self, version: u32) -> Result<Seq> {
        let index = version.checked_sub(1).map(|index| index as usize);
        index.and_then(|index| self.versions.get(index)).copied().ok_or_else(|| {
            let Heading { number, version: latest, .. } = self.heading;
            Error::not_found(format!("page {number} has no version {version}; it has 1 to {latest}"))
        })
    }

    /// Records that someone read a version, unless they had already seen it or a later one.
    pub fn read(&self, batch: &mut Batch<'_>, owner: NotebookOwner, by: NoteViewer, version: u32) {
        if self.seen.get(&by).is_none_or(|&seen| seen < version) {
            batch.add(Draft::new(Notebook::stream(owner), NoteRead { note: self.heading.id.0, by, version }));
        }
    }

    /// Writes a new version, if the writer knows the current one. What they know is `base`, or else the
    /// latest version that they read or wrote.
    pub fn update(
        &self,
        batch: &mut Batch<'_>,
        owner: NotebookOwner,
        by: NoteViewer,
        base: Option<u32>,
        text: NoteText,
    ) -> Result<u32> {
        self.check_base(base.unwrap_or_else(|| self.known_to(by)))?;
        batch.add(Draft::new(Notebook::stream(owner), NoteUpdated { note: self.heading.id.0, by, text }));
        Ok(self.heading.version + 1)
    }

    /// Deletes the page.
    pub fn delete(&self, batch: &mut Batch<'_>, owner: NotebookOwner, by: Contributor) {
        batch.add(Draft::new(Notebook::stream(owner), NoteDeleted { note: self.heading.id.0, by }));
    }

    /// Fails with `conflict` unless `base` is the page's version.
    pub fn check_base(&self, base: u32) -> Result<()> {
        let Heading { number, version, editor, .. } = self.heading;
        if base == version {
            return Ok(());
        }
        Err(Error::conflict(format!(
            "nothing was changed: page {number} is at version {version}, written by {}, and this change \
             starts from version {base}; read the page, then make the change again",
            PartyId::from(editor)
        )))
    }

    /// The version that a viewer knows. One who never read the page may still edit it if it has no edits or
    /// the last edit is their own, since nobody else's edit is lost then.
    fn known_to(&self, viewer: NoteViewer) -> u32 {
        let unseen = if self.heading.editor == viewer.who { self.heading.version } else { 1 };
        self.seen.get(&viewer).copied().unwrap_or(unseen)
    }

    fn new(record: &Record, NoteCreated { page, by, text }: &NoteCreated) -> Self {
        let heading = Heading {
            id: NoteId(record.seq()),
            number: *page,
            version: 1,
            written: record.seq(),
            summary: text.summary.clone(),
            keywords: text.keywords.clone(),
            author: by.who,
            editor: by.who,
            created: record.time(),
            updated: record.time(),
        };
        Self { heading, versions: vec![record.seq()], seen: BTreeMap::from([(*by, 1)]) }
    }

    fn restored(record: &Record, restored: &NoteRestored, seen: BTreeMap<NoteViewer, u32>) -> Self {
        let NoteRestored { note, page, author, created, versions, text } = restored;
        let heading = Heading {
            id: NoteId(*note),
            number: *page,
            version: versions.len() as u32,
            written: versions.last().copied().unwrap_or(*note),
            summary: text.summary.clone(),
            keywords: text.keywords.clone(),
            author: *author,
            editor: Contributor::User,
            created: *created,
            updated: record.time(),
        };
        Self { heading, versions: versions.clone(), seen }
    }

    fn rewrite(&mut self, record: &Record, NoteUpdated { by, text, .. }: &NoteUpdated) {
        let heading = &mut self.heading;
        heading.version += 1;
        (heading.written, heading.editor, heading.updated) = (record.seq(), by.who, record.time());
        heading.summary.clone_from(&text.summary);
        heading.keywords.clone_from(&text.keywords);
        self.versions.push(record.seq());
        self.mark_seen(*by, self.heading.version);
    }

    fn mark_seen(&mut self, viewer: NoteViewer, version: u32) {
        self.seen.insert(viewer, version);
        let oldest = self.seen.keys().rev().nth(MOST_TURNS).filter(|viewer| viewer.turn.is_some());
        if let Some(oldest) = oldest.copied() {
            self.seen.remove(&oldest);
        }
    }
}
