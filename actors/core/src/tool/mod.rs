//! Tools: the trait that one implements, and what happens between a call and its result.

mod advance;
mod call;
mod finish;
mod look;
mod output;
mod permit;
mod registered;
mod request;
mod run;
mod shape;
mod toolbox;

use std::{ops::BitOr, time::Duration};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use silica_events::{ProjectId, Scenario, TurnContext};

use crate::{Core, Result, gate::exposure::Reach};

pub use advance::{ask_in_advance, verdict_for};
pub use call::Call;
pub(crate) use finish::{abandon, close_unfinished};
pub use finish::{end_of, result_of};
pub use look::{look, needs_a_call};
pub use output::Output;
pub(crate) use registered::schema_hash;
pub use registered::{Offer, PersonalTools, Provenance, Registered};
pub use request::{Actions, Request, ToolRequest, arguments, described};
pub use run::start_direct;
pub(crate) use run::{draft, run};
pub use shape::{Action, Shape};
pub(crate) use toolbox::{ToolRunner, check_names};
pub use toolbox::{ToolSource, Toolbox};

/// Something that beings can do.
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// A struct, or an enum with `#[serde(tag = "action")]`. The schema is derived from it, with its
    /// doc comments as descriptions.
    type Arguments: DeserializeOwned + JsonSchema + Send;

    /// Returns the tool's name, and who may use it in which scenarios.
    fn spec(&self) -> Spec;

    /// Says what happens to this call if the engine stops in the middle of it. The default is safe: the call
    /// never runs twice.
    fn crash_kind(&self, _arguments: &Self::Arguments) -> CrashKind {
        CrashKind::ExternalWrite
    }

    /// Runs the call.
    async fn run(&self, call: &Call, arguments: Self::Arguments) -> Result<Output>;

    /// The arguments' shape, for a tool whose schema is only known at run time.
    fn shape(&self) -> Shape {
        Shape::of::<Self::Arguments>()
    }

    /// Removes from the arguments what must not be recorded, such as a key given by mistake, and returns
    /// whether it removed anything. The call runs with what is left.
    fn redact(&self, _arguments: &mut Value) -> bool {
        false
    }

    /// Returns the project that a call names. That project owns the call's arguments and result.
    fn project(&self, core: &Core, arguments: &Value, _surroundings: &TurnContext) -> Option<ProjectId> {
        core.find_project(arguments.get("project_id")?.as_str()?).ok()
    }
}

/// What a crash in the middle of a call means for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum CrashKind {
    /// The call changes only the engine's own state, with `Call::commit`, so it happens exactly once.
    Internal,
    /// The call changes nothing, so it runs again.
    Read,
    /// The call has an external effect. Once that has begun, the call never runs again, and its outcome is
    /// unknown.
    ExternalWrite,
}

/// A set of scenarios.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scenarios(u8);

impl Scenarios {
    /// Conversations.
    pub const CHAT: Self = Self(1);
    /// Work on a task.
    pub const TASK: Self = Self(2);
    /// A timer's run.
    pub const TIMER: Self = Self(4);
    /// Summarising.
    pub const MEMORY_COMPRESSION: Self = Self(8);
    /// The curator's planning turn on a project.
    pub const PROJECT: Self = Self(16);
    /// Chat, task and timer.
    pub const USUAL: Self = Self(7);
    /// All five.
    pub const ALL: Self = Self(31);

    /// The set with these flags.
    pub const fn from_bits(bits: u8) -> Self {
        Self(bits & Self::ALL.0)
    }

    /// Whether the set contains this scenario.
    pub fn contains(self, scenario: Scenario) -> bool {
        self.0 & Self::from(scenario).0 != 0
    }

    /// Iterates over the scenarios in the set.
    pub fn iter(self) -> impl Iterator<Item = Scenario> {
        Scenario::ALL.into_iter().filter(move |&scenario| self.contains(scenario))
    }
}

impl From<Scenario> for Scenarios {
    fn from(scenario: Scenario) -> Self {
        match scenario {
            Scenario::Chat => Self::CHAT,
            Scenario::Task => Self::TASK,
            Scenario::Timer => Self::TIMER,
            Scenario::MemoryCompression => Self::MEMORY_COMPRESSION,
            Scenario::Project => Self::PROJECT,
        }
    }
}

impl BitOr for Scenarios {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A tool's name, description and options.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spec {
    /// The tool's name: up to 64 letters, digits, `_` and `-`.
    pub name: String,
    /// What the tool is for, in a sentence or two.
    pub description: String,
    /// The scenarios in which the tool is available.
    pub scenarios: Scenarios,
    /// The scenarios, among those, in which the tool may only read.
    pub read_only_in: Scenarios,
    /// Whether only the curator gets the tool.
    pub curator_only: bool,
    /// Whether the user must approve every single call.
    pub approve_every_call: bool,
    /// Word prefixes that suggest the tool, for models that can be shown only a few tools.
    pub keywords: Vec<String>,
    /// The tool that a model with a small window must have before `load_tools` names this one. Keywords still suggest it.
    pub named_after: Option<&'static str>,
    /// How long a call may take, if not `limits.tool_seconds`.
    pub timeout: Option<Duration>,
    /// The name of the tool's `function` permission, if it differs from the tool's name. It is dotted, so
    /// that one rule can cover a family of tools.
    pub resource: Option<String>,
    /// The members of the arguments and of the result that hold a being's code, and are recorded sealed.
    pub sealed: &'static [&'static str],
    /// What its calls can do, if it isn't built in. In a turn that has read outside text, this decides whether the
    /// user is asked. By default a call sends, unless its crash kind is `Read`.
    pub reach: Reach,
}

impl Spec {
    /// A tool for every being, in chats, tasks and timers.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            scenarios: Scenarios::USUAL,
            read_only_in: Scenarios(0),
            curator_only: false,
            approve_every_call: false,
            keywords: Vec::new(),
            named_after: None,
            timeout: None,
            resource: None,
            sealed: &[],
            reach: Reach::default(),
        }
    }

    /// Makes the tool available in these scenarios.
    #[must_use]
    pub fn scenarios(self, scenarios: Scenarios) -> Self {
        Self { scenarios, ..self }
    }

    /// Makes the tool available in these scenarios too, but only for calls that change nothing.
    #[must_use]
    pub fn also_reads_in(self, scenarios: Scenarios) -> Self {
        Self { scenarios: self.scenarios | scenarios, read_only_in: scenarios, ..self }
    }

    /// Makes the tool available only to the curator.
    #[must_use]
    pub fn curator_only(self) -> Self {
        Self { curator_only: true, ..self }
    }

    /// Requires the user's approval for every call. No rule or remembered answer replaces it.
    #[must_use]
    pub fn approve_every_call(self) -> Self {
        Self { approve_every_call: true, ..self }
    }

    /// Says what the tool's calls can do.
    #[must_use]
    pub fn reach(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    /// Sets the keywords, separated by spaces.
    #[must_use]
    pub fn keywords(self, keywords: &str) -> Self {
        Self { keywords: keywords.split_whitespace().map(str::to_lowercase).collect(), ..self }
    }

    /// Names the members that hold a being's code.
    #[must_use]
    pub fn sealed(self, sealed: &'static [&'static str]) -> Self {
        Self { sealed, ..self }
    }

    /// Sets the time that a call may take.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}
