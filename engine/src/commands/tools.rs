//! Calling and listing tools from outside a turn.

use std::path::PathBuf;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use silica_core::{
    Error, Result,
    directory::CURATOR,
    tool::{self, Offer},
};
use silica_events::{BeingStatus, BytesStored, CallOrigin, CallOutcome, Scenario};

use super::{Command, Context, Items, Update, ask::surroundings, updates};

/// Calls a tool. While it waits, it yields the call's [`Update`]s, its questions among them.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CallTool {
    /// The tool's name.
    pub tool: String,
    /// The arguments: an object, or its JSON text.
    #[serde(default)]
    pub arguments: Value,
    /// The being whose rights it has. Without one it is the user's own act, on the curator's personal state.
    #[serde(rename = "as")]
    pub as_being: Option<String>,
    /// For the user's own act, the being whose memories, tasks and notes are meant, if not the curator.
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    pub for_being: Option<String>,
    /// The scenario that it is made in; `chat` by default.
    pub scenario: Option<Scenario>,
    /// The project that it is made in.
    pub project: Option<String>,
    /// The absolute path of a folder that the being is opened in.
    pub dir: Option<PathBuf>,
    /// Whether the result brings its pictures, such as a screenshot.
    #[serde(default)]
    pub pictures: bool,
}

impl CallTool {
    /// The user's own call.
    pub fn new(tool: impl Into<String>, arguments: Value) -> Self {
        Self {
            tool: tool.into(),
            arguments,
            as_being: None,
            for_being: None,
            scenario: None,
            project: None,
            dir: None,
            pictures: false,
        }
    }

    /// The same call, with exactly this being's rights.
    #[must_use]
    pub fn as_being(self, being: impl Into<String>) -> Self {
        Self { as_being: Some(being.into()), ..self }
    }
}

/// A call's result or error, in the shape that models are shown too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use = "the call may have failed: use `into_result`"]
pub struct ToolResult {
    /// Whether it did what was asked.
    pub ok: bool,
    /// What it returned, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "even_null")]
    pub result: Option<Value>,
    /// Why it failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// The pictures that go with it, if they were asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<Picture>,
}

/// A picture that a tool returned.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Picture {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file's bytes, in base64.
    pub base64: String,
}

fn even_null<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}

impl ToolResult {
    pub(crate) fn of(result: Value) -> Self {
        Self { ok: true, result: Some(result), error: None, pictures: Vec::new() }
    }

    /// The result, or the error.
    pub fn into_result(self) -> Result<Value> {
        self.error.map_or(Ok(self.result.unwrap_or_default()), Err)
    }
}

impl From<ToolResult> for Result<Value> {
    fn from(result: ToolResult) -> Self {
        result.into_result()
    }
}

impl From<Error> for ToolResult {
    fn from(error: Error) -> Self {
        Self { ok: false, result: None, error: Some(error), pictures: Vec::new() }
    }
}

impl From<CallOutcome> for ToolResult {
    fn from(outcome: CallOutcome) -> Self {
        match outcome {
            CallOutcome::Result(result) => Self::of(result.to_value()),
            CallOutcome::Error { code, message } => Error { code, message }.into(),
        }
    }
}

impl Command for CallTool {
    const METHOD: &'static str = "call";
    type Output = ToolResult;
    type Item = Update;

    async fn run(self, context: &Context<Update>) -> Result<ToolResult> {
        let core = &context.core;
        let prepare = || {
            if self.as_being.is_some() && self.for_being.is_some() {
                return Err(Error::invalid("give `as` or `for`, not both"));
            }
            let being =
                core.find_being(self.as_being.as_deref().or(self.for_being.as_deref()).unwrap_or(CURATOR))?;
            if being.status == BeingStatus::Retired {
                return Err(Error::denied(format!("{} is retired", being.name)));
            }
            let surroundings = surroundings(
                core,
                self.scenario.unwrap_or_default(),
                self.project.as_deref(),
                self.dir.clone(),
            )?;
            Ok((
                being.id,
                if self.as_being.is_some() {
                    CallOrigin::AsBeing(surroundings)
                } else {
                    CallOrigin::User(surroundings)
                },
            ))
        };
        let (being, origin) = match prepare() {
            Ok(prepared) => prepared,
            Err(error) => return Ok(error.into()),
        };
        let call = tool::start_direct(core, being, &self.tool, self.arguments, origin)?;
        if context.items.is_some() {
            core.log.sync().await?;
            updates::follow(context, being, call, core.live.subscribe()).await?;
        }
        let end =
            super::unless_stalled(core, &format!("call {call}"), tool::end_of(core, being, call)).await?;
        let mut result = ToolResult::from(end.outcome);
        for stored in end.images.into_iter().filter(|_| self.pictures) {
            result.pictures.extend(core.log.record(stored)?.get().map(
                |BytesStored { media_type, bytes }| Picture {
                    media_type: media_type.clone(),
                    base64: STANDARD.encode(bytes),
                },
            ));
        }
        Ok(result)
    }
}

/// Lists the tools that a being can get, as OpenAI function definitions.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ListTools {
    /// The being; the curator by default.
    #[serde(rename = "as")]
    pub as_being: Option<String>,
    /// The scenario; `chat` by default.
    pub scenario: Option<Scenario>,
    /// The project whose switches apply.
    pub project: Option<String>,
}

impl Command for ListTools {
    const METHOD: &'static str = "tools";
    type Output = Items<Value>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<Value>> {
        let being = core.find_being(self.as_being.as_deref().unwrap_or(CURATOR))?;
        let surroundings =
            surroundings(core, self.scenario.unwrap_or_default(), self.project.as_deref(), None)?;
        core.tools().refresh().await;
        let definition = |offer: &Offer| json!({"type": "function", "function": offer.schema()});
        Ok(Items { items: core.tools().offers(&being, &surroundings)?.iter().map(definition).collect() })
    }
}
