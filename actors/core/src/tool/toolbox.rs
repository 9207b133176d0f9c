//! Every tool that the engine has, and which of them a being may use where.

use std::sync::Arc;

use async_trait::async_trait;
use silica_events::{BeingId, ProjectId, SwitchScope, TurnContext};
use tokio::sync::RwLock;

use super::{Offer, Output, Provenance, Registered, Tool, registered::check_name};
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
        let source_tools = self.source_tools(being.id);
        let tools = self.registered();
        Ok(tools
            .iter()
            .filter(|tool| self.includes(&tool.spec.name))
            .chain(&source_tools)
            .filter(|tool| tool.unavailable_reason(being, surroundings.scenario, &off, None).is_none())
            .filter_map(|tool| Offer::without(tool, &off))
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
