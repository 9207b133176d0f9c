//! One tool in the toolbox: where its code comes from, its schema, and how it is offered to a being.

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use serde_json::Value;
use silica_events::{Hash, PersonId, ProjectId, Scenario, ToolSchema, TurnContext};

use super::{Call, CrashKind, Output, Shape, Spec, Tool};
use crate::{Core, Error, Result, directory::Entry, text};

/// A tool in the toolbox.
pub struct Registered {
    /// The tool's name, and who may use it in which scenarios.
    pub spec: Spec,
    /// Where the tool's code comes from.
    pub provenance: Provenance,
    tool: Arc<dyn AnyTool>,
    /// The schema is derived on first use, so that tools that are never shown don't slow start-up.
    derived: OnceLock<DerivedSchema>,
}

/// Where a tool's code comes from, which decides how far it is trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provenance {
    /// One of Silica's own tools. It acts outside the engine only through executors, which ask the gate.
    BuiltIn,
    /// A being's own script. It can do nothing but call other tools, with that being's rights.
    Being,
    /// A plugin or an MCP server, run by an executor. It passes the gate as a `function`.
    Added,
    /// The embedding program's. It passes the gate as a `function`, and runs on a thread of its own.
    /// The engine's adapter records its `effect_started`.
    Embedder,
}

struct DerivedSchema {
    shape: Shape,
    parameters: Value,
    schema: ToolSchema,
    hash: Hash,
}

impl Registered {
    /// Checks a tool's name, and makes it ready to be offered.
    pub fn new(tool: impl Tool, provenance: Provenance) -> Result<Arc<Self>> {
        let tool = Self::unchecked(tool, provenance);
        check_name(&tool.spec.name).map(|()| tool)
    }

    pub(super) fn unchecked(tool: impl Tool, provenance: Provenance) -> Arc<Self> {
        Arc::new(Self { spec: tool.spec(), provenance, tool: Arc::new(tool), derived: OnceLock::new() })
    }

    /// The shape of the tool's arguments.
    pub fn shape(&self) -> &Shape {
        &self.derived().shape
    }

    /// The JSON Schema of the tool's arguments.
    pub fn parameters(&self) -> &Value {
        &self.derived().parameters
    }

    /// Returns `tool` or `tool.action`, as switches and `function` permissions name it.
    pub fn qualified(&self, action: Option<&str>) -> String {
        action.map_or_else(|| self.spec.name.clone(), |action| format!("{}.{action}", self.spec.name))
    }

    /// Returns the reason why a being can't use the tool or this action, or `None` if it can.
    pub(super) fn unavailable_reason(
        &self,
        being: &Entry,
        scenario: Scenario,
        off: &[String],
        action: Option<&str>,
    ) -> Option<String> {
        if self.spec.curator_only && !being.curator {
            Some("only the curator has it".to_owned())
        } else if !self.spec.scenarios.contains(scenario) {
            let scenarios = text::list(self.spec.scenarios.iter().map(Scenario::name));
            Some(format!("this is the {scenario} scenario, and it is for {scenarios}"))
        } else if !off.is_empty() && (off.contains(&self.spec.name) || off.contains(&self.qualified(action)))
        {
            Some("it is switched off".to_owned())
        } else {
            None
        }
    }

    pub(super) fn project(
        &self,
        core: &Core,
        arguments: &Value,
        surroundings: &TurnContext,
    ) -> Option<ProjectId> {
        // A stray `project_id` must not give a project the call of a tool that takes none.
        let takes = |name: &str| self.parameters()["properties"].get(name).is_some();
        let may_name_one = takes("project_id") || (takes("path") && arguments.get("project_id").is_none());
        if self.provenance != Provenance::BuiltIn || !may_name_one {
            return None;
        }
        // However the argument is spelled, the project that the call will work on is the one that owns it.
        let checked =
            arguments.as_object().and_then(|given| self.shape().check(given.clone()).ok()).map(Value::Object);
        self.tool.project(core, checked.as_ref().unwrap_or(arguments), surroundings)
    }

    pub(super) fn redact(&self, arguments: &mut Value) -> bool {
        matches!(self.provenance, Provenance::BuiltIn | Provenance::Embedder) && self.tool.redact(arguments)
    }

    /// Reads checked arguments into the tool's own type.
    pub(super) fn prepare(&self, arguments: Value) -> Result<Prepared> {
        Arc::clone(&self.tool).prepare(arguments)
    }

    fn derived(&self) -> &DerivedSchema {
        self.derived.get_or_init(|| {
            let shape = self.tool.shape();
            let parameters = shape.schema(|_| true);
            let (name, description) = (self.spec.name.clone(), self.spec.description.clone());
            let schema = ToolSchema { name, description, parameters: (&parameters).into() };
            DerivedSchema { shape, parameters, hash: schema_hash(&schema), schema }
        })
    }
}

/// The built-in tools that a person's conversation has. The others keep data for the being as a whole, through
/// which one person's words would reach another.
pub struct PersonalTools {
    /// The tools that keep each person's data apart, or keep none.
    pub always: &'static [&'static str],
    /// The tools that the conversation has only if it has a folder.
    pub with_folder: &'static [&'static str],
}

impl Registered {
    /// Whether the tool is kept from a turn because that is in a person's conversation.
    pub fn is_kept_from(&self, core: &Core, person: Option<PersonId>, surroundings: &TurnContext) -> bool {
        let name = self.spec.name.as_str();
        let lists = |tools: &PersonalTools| {
            tools.always.contains(&name) || (surroundings.dir.is_some() && tools.with_folder.contains(&name))
        };
        person.is_some() && self.provenance == Provenance::BuiltIn && !core.registry().get().is_ok_and(lists)
    }
}

/// A tool as it is offered to one being, without the actions that are switched off.
#[derive(Clone)]
pub struct Offer {
    /// The tool.
    pub tool: Arc<Registered>,
    own_schema: Option<Arc<(ToolSchema, Hash)>>,
}

impl Offer {
    /// The tool without the actions that `off` names, unless that leaves none.
    pub(super) fn without(tool: &Arc<Registered>, off: &[String]) -> Option<Self> {
        let is_on = |action: &str| !off.contains(&tool.qualified(Some(action)));
        let actions = || tool.shape().actions().iter();
        if off.is_empty() || actions().all(|action| is_on(&action.name)) {
            return Some(Self { tool: Arc::clone(tool), own_schema: None });
        }
        let schema =
            ToolSchema { parameters: tool.shape().schema(is_on).into(), ..tool.derived().schema.clone() };
        actions().any(|action| is_on(&action.name)).then(|| Self::with_schema(tool, schema))
    }

    /// The schema that a model is shown.
    pub fn schema(&self) -> &ToolSchema {
        self.own_schema.as_deref().map_or(&self.tool.derived().schema, |(schema, _)| schema)
    }

    pub(crate) fn hash(&self) -> Hash {
        self.own_schema.as_deref().map_or(self.tool.derived().hash, |(_, hash)| *hash)
    }

    /// Returns the same tool with a note added to its description.
    pub(crate) fn with_note(&self, note: &str) -> Self {
        let schema = ToolSchema {
            description: format!("{} {note}", self.schema().description),
            ..self.schema().clone()
        };
        Self::with_schema(&self.tool, schema)
    }

    fn with_schema(tool: &Arc<Registered>, schema: ToolSchema) -> Self {
        let hash = schema_hash(&schema);
        Self { tool: Arc::clone(tool), own_schema: Some(Arc::new((schema, hash))) }
    }
}

/// A call that is ready to run.
pub(super) struct Prepared {
    pub crash_kind: CrashKind,
    pub run: Box<dyn FnOnce(Call) -> BoxFuture<'static, Result<Output>> + Send>,
}

/// A [`Tool`] without its argument type.
trait AnyTool: Send + Sync {
    fn shape(&self) -> Shape;
    fn redact(&self, arguments: &mut Value) -> bool;
    fn project(&self, core: &Core, arguments: &Value, surroundings: &TurnContext) -> Option<ProjectId>;
    fn prepare(self: Arc<Self>, arguments: Value) -> Result<Prepared>;
}

impl<T: Tool> AnyTool for T {
    fn shape(&self) -> Shape {
        Tool::shape(self)
    }

    fn redact(&self, arguments: &mut Value) -> bool {
        Tool::redact(self, arguments)
    }

    fn project(&self, core: &Core, arguments: &Value, surroundings: &TurnContext) -> Option<ProjectId> {
        Tool::project(self, core, arguments, surroundings)
    }

    fn prepare(self: Arc<Self>, arguments: Value) -> Result<Prepared> {
        let arguments = serde_json::from_value(arguments)
            .map_err(|error| Error::invalid(format!("the arguments don't fit: {error}")))?;
        let crash_kind = self.crash_kind(&arguments);
        Ok(Prepared {
            crash_kind,
            run: Box::new(move |call| Box::pin(async move { self.run(&call, arguments).await })),
        })
    }
}

pub(super) fn check_name(name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if name.is_empty() || name.len() > 64 || !name.chars().all(allowed) {
        let name = text::brief(name);
        return Err(Error::invalid(format!(
            "`{name}` can't be a tool's name: use up to 64 letters, digits, `_` and `-`"
        )));
    }
    Ok(())
}

pub(crate) fn schema_hash(schema: &ToolSchema) -> Hash {
    Hash::of(format!("schema\0{}\0{}\0{}", schema.name, schema.description, schema.parameters).as_bytes())
}
