//! `silica call` and `silica tools`.

use std::path::{Path, PathBuf};

use serde_json::Value;
use silica_events::Scenario;

use super::{
    Session, arguments,
    failure::{Failure, Outcome},
    input,
    news::Desk,
    output,
    progress::{Detail, Progress},
    table,
};
use crate::commands::{CallTool, ListTools, ToolResult};

#[derive(clap::Args)]
pub struct Tools {
    /// With exactly this being's rights, instead of as your own act
    #[arg(long = "as", value_name = "B")]
    as_being: Option<String>,
    /// chat, task, timer, memory_compression or project [default: chat]
    #[arg(long, value_name = "S", value_parser = arguments::scenario)]
    scenario: Option<Scenario>,
    /// In this project
    #[arg(long, value_name = "P")]
    project: Option<String>,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    within: Tools,
    /// In this folder, as with `ask --dir`
    #[arg(long, value_name = "D", value_parser = arguments::absolute)]
    dir: Option<PathBuf>,
    /// The tool's name
    tool: String,
    /// Its arguments, or - to read them from stdin
    #[arg(value_name = "JSON", default_value = "{}", allow_negative_numbers = true)]
    arguments: String,
}

impl Tools {
    pub async fn run(self, Session { link, out, .. }: &Session) -> Outcome {
        let Self { as_being, scenario, project } = self;
        let tools = link.run(ListTools { as_being, scenario, project }).await?.items;
        let columns = [("TOOL", "/function/name"), ("WHAT IT DOES", "/function/description")];
        out.list(&tools, "There is no tool.", |tools| table::of_items(columns, tools))
    }
}

impl Arguments {
    pub async fn run(self, session: &Session) -> Outcome {
        let result = match self.call(session).await {
            Err(Failure::Failed(error)) => error.into(),
            result => result?,
        };
        let shown = output::json(&result);
        if result.ok { shown } else { Err(Failure::Shown) }
    }

    async fn call(self, session: &Session) -> Outcome<ToolResult> {
        let Tools { as_being, scenario, project } = self.within;
        let text = if self.arguments == "-" { input::text(Path::new("-")).await? } else { self.arguments };
        // What is not JSON goes as text, so that it is refused and recorded like a model's.
        let arguments = serde_json::from_str(&text).unwrap_or(Value::String(text));
        let call =
            CallTool { as_being, scenario, project, dir: self.dir, ..CallTool::new(self.tool, arguments) };
        Ok(Progress::new(session, Detail::Questions).follow(call, &mut Desk::default()).await??)
    }
}
