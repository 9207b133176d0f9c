//! Every tool that the engine has, and which of them a being may use where.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde_json::Value;
use silica_events::{BeingId, Hash, PersonId, ProjectId, Scenario, SwitchScope, ToolSchema, TurnContext};
use tokio::sync::RwLock;

use super::{Call, CrashKind, Output, Shape, Spec, Tool};
use crate::{
    Core, Error, Registry, Result,
    directory::{CURATOR, Directory, Entry},
    gate::scope::ToolNames,
    supervisor::{Tree, Workers},
    text,
};

/// The tools of a running engine, in the order that models are shown them.
#[derive(Clone, Copy)]
pub struct Toolbox<'a>(&'a Core);

/// A source of tools that come and go while the engine runs, such as plugins and MCP servers.
#[async_trait]
pub trait ToolSource: Send + Sync {
    /// Brings its tools up to date. This runs before every turn, so it must be quick when nothing has changed.
    async fn refresh(&self, core: &Core);

    /// The tools that it gives a being now.
    fn tools(&self, core: &Core, being: BeingId) -> Vec<Arc<Registered>>;
}

/// What all tool calls of an engine share.
pub(crate) struct ToolRunner {
    pub(super) workers: Workers<Output>,
    /// Each call holds a read lock on this from its `effect_started` to its result.
    pub(super) effects: Arc<RwLock<()>>,
}

impl ToolRunner {
    pub async fn start(tree: &Tree) -> Result<Self> {
        Ok(Self { workers: Workers::start(tree).await?, effects: Arc::default() })
    }
}

#[async_trait]
impl ToolNames for ToolRunner {
    fn has(&self, core: &Core, name: &str) -> bool {
        core.tools().find(name).is_some_and(|tool| tool.spec.name == name)
    }

    async fn function_scope(&self, core: &Core, written: &str) -> Result<String, String> {
        core.tools().function_scope(written).await
    }
}

impl Core {
    /// The engine's tools.
    pub fn tools(&self) -> Toolbox<'_> {
        Toolbox(self)
    }
}

/// The names of the built-in tools that an embedder keeps from beings.
struct LeftOut(Vec<String>);

/// The names of the built-in tools that a model is shown without asking for them.
struct Everyday(Vec<String>);

impl Registry {
    /// Adds one of Silica's own tools, which asks the gate through its executors.
    pub fn tool(&mut self, tool: impl Tool) {
        self.add(Registered::unchecked(tool, Provenance::BuiltIn));
    }

    /// Adds an embedder's tool. It runs on a thread of its own, and passes the gate as a `function`.
    pub fn embedder_tool(&mut self, tool: impl Tool) {
        self.add(Registered::unchecked(tool, Provenance::Embedder));
    }

    /// Keeps every built-in tool but these from beings. The user can still call them all.
    pub fn include_built_in(&mut self, names: &[&str]) -> Result<()> {
        let built_in = self.all::<Registered>().iter().filter(|tool| tool.provenance == Provenance::BuiltIn);
        let built_in: Vec<String> = built_in.map(|tool| tool.spec.name.clone()).collect();
        if let Some(unknown) = names.iter().find(|name| !built_in.iter().any(|known| known == *name)) {
            let (unknown, known) = (text::brief(unknown), built_in.join(", "));
            return Err(Error::unknown_tool(format!(
                "there is no built-in tool `{unknown}`; they are {known}"
            )));
        }
        self.add(Arc::new(LeftOut(built_in.into_iter().filter(|name| !names.contains(&&**name)).collect())));
        Ok(())
    }

    /// Names the built-in tools that a model with a large context window is shown without loading them.
    pub fn show_always(&mut self, names: &[&str]) {
        self.add(Arc::new(Everyday(names.iter().map(|&name| name.to_owned()).collect())));
    }

    /// Moves the tools with these names to the front, in this order.
    pub fn show_first(&mut self, names: &[&str]) {
        let rank = |tool: &Registered| names.iter().position(|name| *name == tool.spec.name);
        self.all_mut::<Registered>().sort_by_key(|tool| rank(tool).unwrap_or(names.len()));
    }
}

/// Fails if a registered tool has an invalid name, or the name of another.
pub(crate) fn check_names(registry: &Registry) -> Result<()> {
    let tools = registry.all::<Registered>();
    for (index, tool) in tools.iter().enumerate() {
        let name = &tool.spec.name;
        check_name(name)?;
        if tools.iter().take(index).any(|earlier| text::same_name(&earlier.spec.name, name)) {
            return Err(Error::conflict(format!("there is already a tool called `{name}`")));
        }
    }
    Ok(())
}

fn check_name(name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if name.is_empty() || name.len() > 64 || !name.chars().all(allowed) {
        let name = text::brief(name);
        return Err(Error::invalid(format!(
            "`{name}` can't be a tool's name: use up to 64 letters, digits, `_` and `-`"
        )));
    }
    Ok(())
}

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

/// A tool as it is offered to one being, without the actions that are switched off.
#[derive(Clone)]
pub struct Offer {
    /// The tool.
    pub tool: Arc<Registered>,
    own_schema: Option<(ToolSchema, Hash)>,
}

impl Offer {
    /// The schema that a model is shown.
    pub fn schema(&self) -> &ToolSchema {
        self.own_schema.as_ref().map_or(&self.tool.derived().schema, |(schema, _)| schema)
    }

    pub(crate) fn hash(&self) -> Hash {
        self.own_schema.as_ref().map_or(self.tool.derived().hash, |(_, hash)| *hash)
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
        Self { tool: Arc::clone(tool), own_schema: Some((schema, hash)) }
    }
}

impl<'a> Toolbox<'a> {
    /// Has plugins and MCP servers bring their tools up to date.
    pub async fn refresh(self) {
        for source in self.0.registry().all::<dyn ToolSource>() {
            source.refresh(self.0).await;
        }
    }

    /// How many calls are running in a worker.
    pub fn busy_workers(self) -> usize {
        self.runner().workers.busy()
    }

    /// Waits for the calls that have begun an external effect. No other call begins one while the guard is
    /// held.
    pub(crate) async fn block_effects(self) -> impl Sized + 'a {
        self.runner().effects.write().await
    }

    pub(super) fn runner(self) -> &'a ToolRunner {
        self.0.part()
    }

    fn registered(self) -> &'a [Arc<Registered>] {
        self.0.registry().all()
    }

    /// Whether beings can get this tool at all. An embedder may leave built-in tools out, and a prompt
    /// must then not speak of them.
    pub fn includes(self, tool: &str) -> bool {
        !self.0.registry().all::<LeftOut>().iter().any(|left_out| left_out.0.iter().any(|name| name == tool))
    }

    /// Whether a model with a large context window is shown this tool without loading it. That holds for
    /// every tool that is not built in, since someone added it on purpose.
    pub(crate) fn is_everyday(self, tool: &Registered) -> bool {
        let lists = self.0.registry().all::<Everyday>();
        tool.provenance != Provenance::BuiltIn || lists.iter().any(|list| list.0.contains(&tool.spec.name))
    }

    /// Returns `words` for a prompt if the tool is included, and otherwise an empty string.
    pub fn hint<'t>(self, tool: &str, words: &'t str) -> &'t str {
        if self.includes(tool) { words } else { "" }
    }

    /// Returns all registered tools.
    pub fn all(self) -> Vec<Arc<Registered>> {
        self.registered().to_vec()
    }

    /// The tool with this name, whatever its letter case, `_` and `-`.
    pub fn find(self, name: &str) -> Option<Arc<Registered>> {
        let tools = self.registered();
        let exact = tools.iter().find(|tool| tool.spec.name == name);
        exact.or_else(|| tools.iter().find(|tool| text::same_name(&tool.spec.name, name))).cloned()
    }

    /// Translates a tool's name, or `tool.action`, to the `function` resource that its calls ask for. The error
    /// says why no call would. An unknown name stays as it is, since that tool may be added later.
    async fn function_scope(self, written: &str) -> Result<String, String> {
        let (name, action) =
            written.split_once('.').map_or((written, None), |(name, rest)| (name, Some(rest)));
        // A server's tool is shown as `server_tool`, and a server may have a built-in tool's name.
        if self
            .find(name)
            .map_or(action.is_none() && name.contains('_'), |it| it.provenance == Provenance::BuiltIn)
        {
            self.refresh().await;
        }
        let curator = self.0.find_being(CURATOR).map_err(|error| error.message)?;
        let Some(tool) = self.find_for(curator.id, name) else { return Ok(written.to_owned()) };
        let actions = || tool.shape().actions().iter().map(|action| action.name.as_str());
        let is_of_server =
            |tool: &Arc<Registered>| tool.spec.resource.iter().any(|it| it.split('.').next() == Some(name));
        match (tool.provenance, &tool.spec.resource, action) {
            (Provenance::BuiltIn, ..) if self.source_tools(curator.id).iter().any(is_of_server) => {
                Ok(written.to_owned())
            }
            (Provenance::BuiltIn, ..) => Err(format!(
                "{name} is built in, so it asks for the files, hosts and commands that it uses; to take the tool \
                 from a being, switch it off"
            )),
            (_, Some(resource), None) => Ok(resource.clone()),
            (_, Some(_), Some(_)) => Ok(written.to_owned()),
            (_, None, None) => Ok(tool.qualified(None)),
            (_, None, Some(action)) => match actions().find(|known| text::same_name(known, action)) {
                Some(action) => Ok(tool.qualified(Some(action))),
                None => Err(format!("the actions of {name} are: {}", text::list(actions()))),
            },
        }
    }

    /// The tools that are available to a being.
    pub fn offers(self, being: &Entry, surroundings: &TurnContext) -> Result<Vec<Offer>> {
        let off = switched_off(self.0, being, surroundings.project)?;
        let offer = |tool: &Arc<Registered>| {
            let is_on = |action: &str| !off.contains(&format!("{}.{action}", tool.spec.name));
            let actions = tool.shape().actions();
            if off.is_empty() || actions.iter().all(|action| is_on(&action.name)) {
                return Some(Offer { tool: Arc::clone(tool), own_schema: None });
            }
            let schema =
                ToolSchema { parameters: tool.shape().schema(is_on).into(), ..tool.derived().schema.clone() };
            actions.iter().any(|action| is_on(&action.name)).then(|| Offer::with_schema(tool, schema))
        };
        let source_tools = self.source_tools(being.id);
        let tools = self.registered();
        Ok(tools
            .iter()
            .filter(|tool| self.includes(&tool.spec.name))
            .chain(&source_tools)
            .filter(|tool| tool.unavailable_reason(being, surroundings.scenario, &off, None).is_none())
            .filter_map(offer)
            .collect())
    }

    /// Like [`Toolbox::find`], but also searches the tools that a [`ToolSource`] gives this being.
    pub fn find_for(self, being: BeingId, name: &str) -> Option<Arc<Registered>> {
        self.find(name).or_else(|| {
            self.source_tools(being).into_iter().find(|tool| text::same_name(&tool.spec.name, name))
        })
    }

    /// Returns the registered tools that are not left out, and those that a [`ToolSource`] gives this being.
    pub fn all_for(self, being: BeingId) -> Vec<Arc<Registered>> {
        let source_tools = self.source_tools(being);
        self.registered()
            .iter()
            .filter(|tool| self.includes(&tool.spec.name))
            .cloned()
            .chain(source_tools)
            .collect()
    }

    /// The tools that a [`ToolSource`] gives a being. A name that is taken stays with the earlier tool.
    fn source_tools(self, being: BeingId) -> Vec<Arc<Registered>> {
        let mut source_tools: Vec<Arc<Registered>> = Vec::new();
        for tool in
            self.0.registry().all::<dyn ToolSource>().iter().flat_map(|source| source.tools(self.0, being))
        {
            let name = &tool.spec.name;
            if self.find(name).is_none()
                && !source_tools.iter().any(|earlier| text::same_name(&earlier.spec.name, name))
            {
                source_tools.push(tool);
            }
        }
        source_tools
    }
}

/// The tools and `tool.action`s that are switched off for a being, or for a project that it works on.
pub(super) fn switched_off(
    core: &Core,
    being: &Entry,
    projects: impl IntoIterator<Item = ProjectId>,
) -> Result<Vec<String>> {
    let scopes = projects.into_iter().map(SwitchScope::Project).chain([SwitchScope::Being(being.id)]);
    core.entity::<Directory>(())
        .read(|directory| scopes.flat_map(|scope| directory.switched_off(scope)).map(str::to_owned).collect())
}

impl Registered {
    /// Checks a tool's name, and makes it ready to be offered.
    pub fn new(tool: impl Tool, provenance: Provenance) -> Result<Arc<Self>> {
        let tool = Self::unchecked(tool, provenance);
        check_name(&tool.spec.name).map(|()| tool)
    }

    fn unchecked(tool: impl Tool, provenance: Provenance) -> Arc<Self> {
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

pub(crate) fn schema_hash(schema: &ToolSchema) -> Hash {
    Hash::of(format!("schema\0{}\0{}\0{}", schema.name, schema.description, schema.parameters).as_bytes())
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
