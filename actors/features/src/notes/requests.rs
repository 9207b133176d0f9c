//! The requests of `work_note` and `project_work_note`. They differ only in how they name the notebook.

#![expect(missing_docs, reason = "a doc comment on an argument is sent to models")]

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use silica_core::{
    Error, Result, actions,
    blocking::blocking,
    tool::{Call, CrashKind, Output, Request, Scenarios, Spec},
};
use silica_events::{Access, NoteId, NoteText, NoteViewer, Place};

use super::{
    DeletedNote, DirectoryView, Heading, NoteRef, NoteVersionView, NoteView, Notebook, NotebookOwner,
    WrittenNote,
    directory::directory,
    text::{normalise, text_at},
};
use crate::{
    contributor::contributor,
    page::{Page, Paged},
    roster, search,
};

const EXCERPT_BYTES: usize = 300;
const USUAL_RESULTS: usize = 10;
const MOST_RESULTS: usize = 100;
const DIRECTORY_ROWS: usize = 500;

actions! {
    pub(super) enum OwnNoteAction for "work_note" {
        Create(CreateNote),
        Read(ReadNote),
        Update(UpdateNote) = "Read it first.",
        Delete(DeleteNote),
        List(ListNotes),
        Directory(GetNoteDirectory) = "Table of contents.",
        Search(SearchNotes),
    }
}

actions! {
    pub(super) enum ProjectNoteAction for "project_work_note" {
        Create(CreateNote<ProjectNotebook>),
        Read(ReadNote<ProjectNotebook>),
        Update(UpdateNote<ProjectNotebook>) = "Read it first.",
        Delete(DeleteNote<ProjectNotebook>),
        List(ListNotes<ProjectNotebook>),
        Directory(GetNoteDirectory<ProjectNotebook>) = "Table of contents.",
        Search(SearchNotes<ProjectNotebook>),
    }
}

pub(super) fn own_spec() -> Spec {
    Spec::new("work_note", "Your private notebook of numbered pages.")
        .keywords("note jot journal diary page progress notiz seite tagebuch 笔记 记录")
}

pub(super) fn project_spec() -> Spec {
    Spec::new("project_work_note", "A project's notebook of numbered pages, shared by its members.")
        .scenarios(Scenarios::USUAL | Scenarios::PROJECT)
        .keywords("note minutes handover progress notiz projektnotiz protokoll 笔记 记录")
}

/// The arguments that name a notebook.
pub trait NotebookSelector: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    /// The notebook's owner, if the caller has this access to it.
    fn resolve(self, call: &Call, access: Access) -> Result<NotebookOwner>;
}

/// Names the caller's own notebook.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct OwnNotebook {}

impl NotebookSelector for OwnNotebook {
    fn resolve(self, call: &Call, _: Access) -> Result<NotebookOwner> {
        Ok(NotebookOwner::Being(call.being().id))
    }
}

/// Names a project's notebook.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ProjectNotebook {
    pub project_id: String,
}

impl NotebookSelector for ProjectNotebook {
    fn resolve(self, call: &Call, access: Access) -> Result<NotebookOwner> {
        roster::resolve(call, &self.project_id, access).map(NotebookOwner::Project)
    }
}

/// Names a note, and optionally the version to read or that a change starts from.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct NoteSelector {
    #[schemars(range(min = 1))]
    pub page_number: Option<i64>,
    pub note_id: Option<String>,
    #[schemars(range(min = 1))]
    pub version: Option<u32>,
}

impl NoteSelector {
    fn heading(&self, call: &Call, owner: NotebookOwner) -> Result<Heading> {
        let wanted = [self.page_number.map(NoteRef::Page), self.note_id.clone().map(NoteRef::Name)];
        let found = call.core().entity::<Notebook>(owner).read(|pages| {
            wanted.map(|wanted| wanted.map(|wanted| pages.find(&wanted).map(|page| page.heading.clone())))
        })?;
        match found {
            [Some(Ok(by_number)), Some(Ok(by_id))] if by_number.id != by_id.id => {
                Err(Error::invalid(format!(
                    "`page_number` is {}, but `note_id` names page {}; give only one",
                    by_number.number, by_id.number
                )))
            }
            [Some(by_number), Some(by_id)] => by_number.and(by_id),
            [Some(only), None] | [None, Some(only)] => only,
            [None, None] => Err(Error::invalid("say which note: give its `page_number` or `note_id`")),
        }
    }
}

/// A note's keywords, as text with commas or as a list.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`keywords` must be text with commas, or a list of texts")]
#[schemars(description = "")]
pub enum Keywords {
    Text(String),
    List(Vec<String>),
}

impl Keywords {
    fn into_list(self) -> Vec<String> {
        match self {
            Self::Text(text) => serde_json::from_str(&text).unwrap_or_else(|_| {
                text.split([',', ';', '\n', '，', '；', '、']).map(str::to_owned).collect()
            }),
            Self::List(list) => list,
        }
    }
}

/// Adds a page.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CreateNote<N = OwnNotebook> {
    #[serde(flatten)]
    pub notebook: N,
    /// One line.
    pub summary: String,
    pub content: String,
    pub keywords: Option<Keywords>,
}

impl<N: NotebookSelector> Request for CreateNote<N> {
    type View = WrittenNote;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (owner, viewer) = (self.notebook.resolve(call, Access::Write)?, viewer(call));
        let keywords = self.keywords.map(Keywords::into_list).unwrap_or_default();
        let text = NoteText { summary: self.summary, keywords, content: self.content };
        let text = normalise(text, &call.core().settings()?.limits)?;
        call.commit::<Notebook, _>(owner, move |notebook, batch| {
            let (id, page_number) = notebook.create(batch, owner, viewer, text)?;
            Ok(WrittenNote { id, page_number, version: 1 })
        })
        .await
    }
}

/// Reads a page, and records which version the caller has seen.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ReadNote<N = OwnNotebook> {
    #[serde(flatten)]
    pub notebook: N,
    #[serde(flatten)]
    pub note: NoteSelector,
}

impl<N: NotebookSelector> Request for ReadNote<N> {
    type View = NoteVersionView;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (owner, viewer) = (self.notebook.resolve(call, Access::Read)?, viewer(call));
        let heading @ Heading { id, number: page_number, version: latest_version, .. } =
            self.note.heading(call, owner)?;
        let version = self.note.version.unwrap_or(latest_version);
        let written =
            call.core().entity::<Notebook>(owner).read(|notebook| notebook.get(id)?.written(version))??;
        let NoteText { summary, keywords, content } = text_at(call.core(), written)?;
        let view = match version == latest_version {
            true => NoteVersionView::Latest(NoteView { content: Some(content), ..heading.into() }),
            false => NoteVersionView::Earlier {
                id,
                page_number,
                summary,
                keywords,
                version,
                latest_version,
                content,
            },
        };
        call.commit::<Notebook, _>(owner, move |notebook, batch| {
            notebook.get(id)?.read(batch, owner, viewer, version);
            Ok(view)
        })
        .await
    }
}

/// Writes a new version of a page. It fails if someone else wrote one that the caller has not seen.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UpdateNote<N = OwnNotebook> {
    #[serde(flatten)]
    pub notebook: N,
    #[serde(flatten)]
    pub note: NoteSelector,
    pub content: Option<String>,
    pub summary: Option<String>,
    pub keywords: Option<Keywords>,
}

impl<N: NotebookSelector> Request for UpdateNote<N> {
    type View = WrittenNote;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (owner, viewer) = (self.notebook.resolve(call, Access::Write)?, viewer(call));
        let (heading, base) = (self.note.heading(call, owner)?, self.note.version);
        if self.content.is_none() && self.summary.is_none() && self.keywords.is_none() {
            return Err(Error::invalid("give what is to change: `content`, `summary` or `keywords`"));
        }
        let old = text_at(call.core(), heading.written)?;
        let text = NoteText {
            summary: self.summary.unwrap_or(old.summary),
            keywords: self.keywords.map_or(old.keywords, Keywords::into_list),
            content: self.content.unwrap_or(old.content),
        };
        let text = normalise(text, &call.core().settings()?.limits)?;
        call.commit::<Notebook, _>(owner, move |notebook, batch| {
            let note = notebook.get(heading.id)?;
            // The fields that the request leaves out were copied from this version.
            note.check_base(heading.version)?;
            let version = note.update(batch, owner, viewer, base, text)?;
            Ok(WrittenNote { id: heading.id, page_number: heading.number, version })
        })
        .await
    }
}

/// Deletes a page.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct DeleteNote<N = OwnNotebook> {
    #[serde(flatten)]
    pub notebook: N,
    #[serde(flatten)]
    pub note: NoteSelector,
}

impl<N: NotebookSelector> Request for DeleteNote<N> {
    type View = DeletedNote;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (owner, by) = (self.notebook.resolve(call, Access::Write)?, contributor(call));
        let (heading, base) = (self.note.heading(call, owner)?, self.note.version);
        call.commit::<Notebook, _>(owner, move |notebook, batch| {
            let note = notebook.get(heading.id)?;
            base.map(|base| note.check_base(base)).transpose()?;
            note.delete(batch, owner, by);
            Ok(DeletedNote { id: heading.id, page_number: heading.number, deleted: true })
        })
        .await
    }
}

/// Lists the pages, newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListNotes<N = OwnNotebook> {
    #[serde(flatten)]
    pub notebook: N,
    #[serde(flatten)]
    pub page: Page,
}

impl<N: NotebookSelector> Request for ListNotes<N> {
    type View = Paged<NoteView>;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let notebook = call.core().entity::<Notebook>(self.notebook.resolve(call, Access::Read)?);
        Output::of(
            notebook
                .read(|it| self.page.view(it.headings().rev(), |heading| Ok(heading.clone().into())))??,
        )
    }
}

/// Writes the table of contents.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct GetNoteDirectory<N = OwnNotebook> {
    #[serde(flatten)]
    pub notebook: N,
    pub offset: Option<usize>,
}

impl<N: NotebookSelector> Request for GetNoteDirectory<N> {
    type View = DirectoryView;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (owner, offset) = (self.notebook.resolve(call, Access::Read)?, self.offset.unwrap_or(0));
        Output::of(call.core().entity::<Notebook>(owner).read(|notebook| DirectoryView {
            markdown: directory(notebook.headings().skip(offset).take(DIRECTORY_ROWS)),
            pages: notebook.headings().len(),
            next: offset.checked_add(DIRECTORY_ROWS).filter(|&next| next < notebook.headings().len()),
        })?)
    }
}

/// Searches the pages, best match first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SearchNotes<N = OwnNotebook> {
    #[serde(flatten)]
    pub notebook: N,
    pub keyword: String,
    #[schemars(range(min = 1), extend("default" = USUAL_RESULTS))]
    pub max_results: Option<usize>,
    pub offset: Option<usize>,
}

impl<N: NotebookSelector> Request for SearchNotes<N> {
    type View = Paged<NoteView>;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, owner, query) =
            (call.core().clone(), self.notebook.resolve(call, Access::Read)?, self.keyword);
        if query.trim().is_empty() {
            return Err(Error::invalid("`keyword` is empty; give words to look for, or use `list`"));
        }
        let limit = self.max_results.map(|most| most.min(MOST_RESULTS));
        let page = Page { limit, offset: self.offset }.or_limit(USUAL_RESULTS);
        let hits = search::search(&core, &[owner.collection()], &query, page.needs()).await?;
        let headings: Vec<(Heading, usize)> = core.entity::<Notebook>(owner).read(|notebook| {
            hits.iter()
                .filter_map(|hit| Some((notebook.get(NoteId(hit.id)).ok()?.heading.clone(), hit.passage)))
                .collect()
        })?;
        let view = move |(heading, passage): (Heading, usize)| {
            let text = text_at(&core, heading.written)?;
            let excerpt = Some(search::snippet(&text.content, &query, passage, EXCERPT_BYTES));
            Ok(NoteView { excerpt, ..heading.into() })
        };
        Output::of(blocking(move || page.view(headings, view)).await?)
    }
}

/// The caller and its context. A being that read a page in a task doesn't know it in a chat.
fn viewer(call: &Call) -> NoteViewer {
    let turn = match call.place() {
        Ok(Some(place)) => (place != Place::first_of(call.being().id)).then_some(place.conversation.0),
        _ => call.turn(),
    };
    NoteViewer { turn, who: contributor(call) }
}
