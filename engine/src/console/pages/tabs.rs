//! The tabs that both a being and a project have: tools, tasks, notes and tables.

use askama::Template;
use serde_json::Value;
use silica_core::{Result, text, tool::ToolRequest};
use silica_events::{BeingId, BeingStatus, ErrorCode, ProjectStatus, TaskId};
use silica_features::{
    database::{ExportRows, ImportRows, ListTables, QueryRows, RowView, TableView},
    notes::{CreateNote, DeleteNote, ListNotes, NoteSelector, NoteView, SearchNotes, UpdateNote},
    page::{Page, Paged},
    work::{
        project::{
            AssignProjectTask, CancelProjectTask, CreateProjectTask, DeleteProjectTask, ListProjectTasks,
            MemberView, ProjectView, RequestRework, StartProjectTask, TaskRef,
        },
        task::{CancelTask, CreateTask, DeleteTask, ListTasks, StartTask, Status, TaskView},
    },
};
use silica_tools::silicon_manager::{BeingView, UpdateBeing};

use crate::{
    commands::{ListSwitches, Note, Perform, ReadNote, Switch, Whose},
    console::{
        context::PageContext,
        html::{self, Part},
        parts::Pager,
        send::{self, Attributes},
    },
};

const SHOWN_CELL_BYTES: usize = 500;

pub enum Owner {
    Being(BeingView),
    Project(ProjectView<MemberView>),
}

impl Owner {
    fn being(&self) -> Option<BeingId> {
        if let Self::Being(being) = self { Some(being.id) } else { None }
    }

    fn project_id(&self) -> Option<String> {
        if let Self::Project(project) = self { Some(project.id.to_string()) } else { None }
    }

    /// Whether it is retired or archived.
    fn is_closed(&self) -> bool {
        match self {
            Self::Being(being) => being.status == BeingStatus::Retired,
            Self::Project(project) => project.status == ProjectStatus::Archived,
        }
    }

    fn whose(&self) -> Whose {
        match self {
            Self::Being(being) => Whose::Being(being.id.to_string()),
            Self::Project(project) => Whose::Project(project.id.to_string()),
        }
    }

    async fn list<T>(&self, page: &PageContext, request: Perform<Paged<T>>) -> Result<Paged<T>>
    where
        T: serde::Serialize + serde::de::DeserializeOwned + Send + 'static,
    {
        let Some(being) = self.being() else { return page.engine.run(request).await };
        page.engine.run(request.for_being(being.to_string())).await
    }
}

#[derive(Template)]
#[template(path = "tools.html")]
struct ToolsTab {
    owner: Owner,
    switches: Vec<Switch>,
    update: Attributes,
}

/// The first sentence of a tool's description. The rest tells a model how to call it.
fn purpose(switch: &Switch) -> String {
    html::line(switch.description.split_inclusive(". ").next().unwrap_or_default().replace('`', ""), 200)
}

fn actions_on(switch: &Switch) -> usize {
    switch.actions.iter().filter(|(_, on)| *on).count()
}

pub async fn tools(page: PageContext, owner: Owner) -> Result<Part> {
    let switches = page.engine.run(ListSwitches { whose: owner.whose() }).await?.items;
    let (being_id, project_id) = (owner.being().map(|id| id.to_string()), owner.project_id());
    let update = send::request(&UpdateBeing { being_id, project_id, ..UpdateBeing::default() });
    Ok(html::part(ToolsTab { owner, switches, update }))
}

#[derive(Template)]
#[template(path = "tasks.html")]
struct TasksTab {
    page: PageContext,
    owner: Owner,
    listed: Paged<TaskView>,
}

impl TasksTab {
    /// Sends `own` on the page of a being, and `shared` on that of a project.
    fn either(&self, own: &(impl ToolRequest + Clone), shared: &(impl ToolRequest + Clone)) -> Attributes {
        let being = self.owner.being();
        if being.is_some() { send::request_for(&being, own) } else { send::request(shared) }
    }

    fn task_ref(&self, task: &TaskId) -> TaskRef {
        TaskRef { project_id: self.owner.project_id(), task_id: Some(task.to_string()) }
    }
}

pub async fn tasks(page: PageContext, owner: Owner) -> Result<Part> {
    let request = match owner.project_id() {
        None => Perform::new(ListTasks { status: None, page: page.query.page()? }),
        project_id => {
            Perform::new(ListProjectTasks { project_id, page: page.query.page()?, ..Default::default() })
        }
    };
    let listed = owner.list(&page, request).await?;
    Ok(html::part(TasksTab { page, owner, listed }))
}

#[derive(Template)]
#[template(path = "notes.html")]
struct NotesTab {
    page: PageContext,
    listed: Paged<NoteView>,
    create: Attributes,
    /// The note that the query names, with what updates and what deletes it.
    open: Option<(Note, Attributes, Attributes)>,
}

pub async fn notes<N: Clone + Default>(page: PageContext, owner: Owner, notebook: N) -> Result<Part>
where
    ListNotes<N>: ToolRequest<View = Paged<NoteView>>,
    SearchNotes<N>: ToolRequest<View = Paged<NoteView>>,
    CreateNote<N>: ToolRequest,
    UpdateNote<N>: ToolRequest,
    DeleteNote<N>: ToolRequest,
{
    let (being, wanted) = (owner.being(), page.query.page()?);
    let request = match (page.query.get("q"), notebook.clone()) {
        (Some(keyword), notebook) => {
            Perform::new(SearchNotes { notebook, keyword, max_results: None, offset: wanted.offset })
        }
        (None, notebook) => Perform::new(ListNotes { notebook, page: wanted }),
    };
    let (listed, mut open) = (owner.list(&page, request).await?, None);
    let create = send::request_for(&being, &CreateNote { notebook: notebook.clone(), ..Default::default() });
    let mut read = None;
    if let Some(number) = page.query.number("page")? {
        read = match page.engine.run(ReadNote { whose: owner.whose(), page: number }).await {
            Err(error) if error.code == ErrorCode::NotFound => None,
            read => Some(read?),
        };
    }
    if let Some(read) = read {
        let note =
            NoteSelector { page_number: Some(read.page.into()), version: Some(read.version), note_id: None };
        let delete =
            send::request_for(&being, &DeleteNote { notebook: notebook.clone(), note: note.clone() });
        open = Some((
            read,
            send::request_for(&being, &UpdateNote { notebook, note, ..Default::default() }),
            delete,
        ));
    }
    Ok(html::part(NotesTab { page, listed, create, open }))
}

#[derive(Template)]
#[template(path = "tables.html")]
struct TablesTab {
    page: PageContext,
    tables: Vec<TableView>,
    /// The rows of the table or the SQL that the query names, or why they can't be read.
    rows: Option<Result<Paged<RowView>>>,
    import: Attributes,
    export: Attributes,
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text::excerpt(text, SHOWN_CELL_BYTES),
        other => text::excerpt(&other.to_string(), SHOWN_CELL_BYTES),
    }
}

pub async fn tables(page: PageContext, owner: Owner) -> Result<Part> {
    let (being, project_id) = (owner.being(), owner.project_id());
    let all = ListTables { page: Page::default().or_limit(usize::MAX), project_id: project_id.clone() };
    let tables = owner.list(&page, Perform::new(all)).await?.items;
    let (table, sql, mut rows) = (page.query.get("table"), page.query.get("sql"), None);
    let export = ExportRows {
        table: table.clone(),
        sql: sql.clone(),
        project_id: project_id.clone(),
        ..Default::default()
    };
    let import =
        send::request_for(&being, &ImportRows { project_id: project_id.clone(), ..Default::default() });
    if table.is_some() || sql.is_some() {
        let request = QueryRows { table, sql, conditions: None, page: page.query.page()?, project_id };
        rows = Some(owner.list(&page, Perform::new(request)).await);
    }
    Ok(html::part(TablesTab { page, tables, rows, import, export: send::request_for(&being, &export) }))
}
