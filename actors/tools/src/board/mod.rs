//! The board tools. Each is one function, since a small model does better with many plain tools than
//! with one that has many actions.

mod cards;
mod columns;
mod import;
mod oer;
mod reading;
mod replies;
mod splitting;
mod whole;

use std::marker::PhantomData;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use silica_core::{
    Core, Result,
    board::{self, Editor},
    tool::{Call, CrashKind, Output, Scenarios, Spec, Tool, Toolbox},
};
use silica_events::{Access, ProjectId, Surroundings};

pub(crate) fn register(tools: &Toolbox) -> Result<()> {
    add::<whole::Populate>(tools)?;
    add::<whole::Update>(tools)?;
    add::<reading::Read>(tools)?;
    add::<columns::Add>(tools)?;
    add::<columns::Update>(tools)?;
    add::<columns::Delete>(tools)?;
    add::<cards::Add>(tools)?;
    add::<cards::Update>(tools)?;
    add::<cards::Move>(tools)?;
    add::<cards::Delete>(tools)?;
    add::<cards::Comment>(tools)?;
    add::<import::Import>(tools)?;
    add::<oer::Search>(tools)?;
    add::<oer::SearchForCard>(tools)?;
    add::<oer::AddCards>(tools)?;
    add::<oer::ListSources>(tools)?;
    add::<replies::Respond>(tools)?;
    add::<replies::Clarify>(tools)
}

/// The arguments of one board tool, and what it does with them.
trait Request: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    const KEYWORDS: &str;
    const CRASH_KIND: CrashKind = CrashKind::Internal;

    fn run(self, call: &Call) -> impl Future<Output = Result<Output>> + Send;
}

fn add<R: Request>(tools: &Toolbox) -> Result<()> {
    tools.add_built_in(BoardTool::<R>(PhantomData))
}

struct BoardTool<R>(PhantomData<fn() -> R>);

#[async_trait]
impl<R: Request> Tool for BoardTool<R> {
    type Arguments = R;

    fn spec(&self) -> Spec {
        Spec::new(R::NAME, R::DESCRIPTION)
            .scenarios(Scenarios::USUAL | Scenarios::PROJECT)
            .keywords(R::KEYWORDS)
    }

    fn crash_kind(&self, _: &R) -> CrashKind {
        R::CRASH_KIND
    }

    fn project(&self, core: &Core, arguments: &Value, surroundings: &Surroundings) -> Option<ProjectId> {
        let current = surroundings.project.map(|project| project.to_string());
        let name = arguments["project_id"].as_str().or(current.as_deref());
        board::find_project(core, name.filter(|_| arguments["newBoard"] != true)?).ok()
    }

    async fn run(&self, call: &Call, request: R) -> Result<Output> {
        request.run(call).await
    }
}

async fn edit(
    call: &Call,
    project: Option<String>,
    edit: impl FnOnce(&mut Editor<'_, '_, '_>) -> Result<Value> + Send + 'static,
) -> Result<Output> {
    board::commit(call, board::resolve(call, project.as_deref(), Access::Write)?, edit).await
}

/// Text from outside as a name or a heading: on one line, and cut with an ellipsis after `most_bytes`.
fn fitted(text: &str, most_bytes: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    match silica_core::text::head(&line, most_bytes) {
        start if start.is_empty() || start.len() < line.len() => format!("{start}…"),
        _ => line,
    }
}
