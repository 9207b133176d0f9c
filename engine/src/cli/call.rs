//! `silica call` calls a tool, and `silica tools` lists the tools.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_core::{Error, Result};
use silica_events::{Scenario, ToolSchema};

use super::{
    Failure, Outcome, Session, connection::Connection, input, output, parse, pending::Pending,
    transcript::Detail, turn_display::TurnDisplay,
};
use crate::commands::{CallTool, ListTools, ToolResult};

#[derive(clap::Args)]
pub struct Tools {
    /// With exactly this being's rights, instead of as your own act
    #[arg(long = "as", value_name = "B")]
    as_being: Option<String>,
    /// chat, task, timer, memory_compression or project [default: chat]
    #[arg(long, value_name = "S", value_parser = parse::scenario)]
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
    #[arg(long, value_name = "D", value_parser = parse::absolute)]
    dir: Option<PathBuf>,
    /// The tool's name
    tool: String,
    /// Its arguments, or - to read them from stdin
    #[arg(value_name = "JSON", default_value = "{}", allow_negative_numbers = true)]
    arguments: String,
}

impl Tools {
    pub async fn run(self, Session { engine, out, .. }: &Session) -> Outcome {
        let Self { as_being, scenario, project } = self;
        let tools = definitions(engine, ListTools { as_being, scenario, project }).await?;
        out.table(
            &tools,
            "There is no tool.",
            ["TOOL", "WHAT IT DOES"],
            |ToolDefinition { function, .. }| [function.name.clone(), function.description.clone()],
        )
    }
}

/// A tool in the format of OpenAI's function definitions.
#[derive(Serialize, Deserialize)]
pub struct ToolDefinition {
    r#type: String,
    pub function: ToolSchema,
}

pub async fn definitions(engine: &Connection, list: ListTools) -> Result<Vec<ToolDefinition>> {
    serde_json::from_value(engine.run(list).await?.items.into())
        .map_err(|error| Error::failed(format!("can't read the list of tools: {error}")))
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
        // Invalid JSON is sent as a string, so that it is refused and recorded like a model's.
        let arguments = serde_json::from_str(&text).unwrap_or(Value::String(text));
        let call =
            CallTool { as_being, scenario, project, dir: self.dir, ..CallTool::new(self.tool, arguments) };
        Ok(TurnDisplay::new(session, Detail::Questions).follow(call, &mut Pending::default()).await??)
    }
}
