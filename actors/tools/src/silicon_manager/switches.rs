//! Switching tools, and single actions of them, off and on again.

use std::collections::BTreeSet;

use serde_json::Value;
use silica_core::{
    Core, Error, Result,
    directory::{CURATOR, Directory},
    prompt::{LOAD_TOOLS, READ_RESULT},
    text::{self, same_name},
    tool::Registered,
};
use silica_events::{Batch, Draft, Stream, SwitchScope, ToolSwitched};

/// A checked change to the switches of one scope.
pub(super) struct Switches {
    before: BTreeSet<String>,
    /// The tools and `tool.action`s that are off afterwards.
    pub off: BTreeSet<String>,
}

/// What the `tools` argument asks for.
#[derive(Default)]
struct RequestedSwitches {
    /// Whether all that isn't named goes off.
    only: bool,
    /// Names, and whether each is to be on.
    named: Vec<(String, bool)>,
}

pub(super) fn switched_off(core: &Core, scope: SwitchScope) -> Result<BTreeSet<String>> {
    core.entity::<Directory>(()).read(|directory| directory.switched_off(scope).map(str::to_owned).collect())
}

impl Switches {
    /// `for_curator` says whether the scope covers the curator, as a project's does.
    pub fn plan(core: &Core, scope: SwitchScope, for_curator: bool, tools: Option<&Value>) -> Result<Self> {
        let before = switched_off(core, scope)?;
        let mut switches = Self { off: before.clone(), before };
        let requested = tools.map(RequestedSwitches::read).transpose()?.unwrap_or_default();
        let being = if let SwitchScope::Being(being) = scope { being } else { core.find_being(CURATOR)?.id };
        let all = core.tools().all_for(being);
        if requested.only {
            let usable = all.iter().map(|tool| &tool.spec).filter(|spec| for_curator || !spec.curator_only);
            // These two only show a model what it may already have.
            let chosen = usable.filter(|spec| ![LOAD_TOOLS, READ_RESULT].contains(&spec.name.as_str()));
            switches.off.extend(chosen.map(|spec| spec.name.clone()));
        }
        for (name, on) in &requested.named {
            let (tool, action) =
                name.split_once('.').map_or((name.as_str(), None), |(tool, action)| (tool, Some(action)));
            match core.tools().find_for(being, tool) {
                Some(tool) if *on && tool.spec.curator_only && !for_curator => {
                    return Err(Error::invalid(format!("only the curator can have {}", tool.spec.name)));
                }
                Some(tool) => switches.switch(&tool, action, *on)?,
                // This switch belongs to a tool that has since been removed.
                None if *on && switches.off.remove(name) => {}
                None => {
                    let known = text::list(all.iter().map(|tool| &tool.spec.name));
                    let tool = text::brief(tool);
                    return Err(Error::not_found(format!(
                        "there is no tool `{tool}`; the tools are {known}"
                    )));
                }
            }
        }
        Ok(switches)
    }

    /// Whether any switch goes on again.
    pub fn loosen(&self) -> bool {
        !self.before.is_subset(&self.off)
    }

    pub fn record(&self, batch: &mut Batch<'_>, scope: SwitchScope) {
        for name in self.before.symmetric_difference(&self.off) {
            let switched = ToolSwitched { scope, name: name.clone(), on: !self.off.contains(name) };
            batch.add(Draft::new(Stream::Directory, switched));
        }
    }

    fn switch(&mut self, tool: &Registered, action: Option<&str>, on: bool) -> Result<()> {
        let actions = || tool.shape().actions().iter().map(|action| action.name.as_str());
        let spelled = |given| {
            actions().find(|known| same_name(known, given)).ok_or_else(|| {
                let (tool, given, known) = (&tool.spec.name, text::brief(given), text::list(actions()));
                Error::not_found(format!("{tool} has no action `{given}`; its actions are {known}"))
            })
        };
        let name = tool.qualified(action.map(spelled).transpose()?);
        let each_action = actions().map(|action| tool.qualified(Some(action)));
        if !on {
            self.off.insert(name);
            return Ok(());
        }
        // One action of a tool that is off comes on alone. A whole tool comes back with the actions that it had.
        match (self.off.remove(&tool.spec.name), action) {
            (true, Some(_)) => self.off.extend(each_action),
            (false, Some(_)) | (true, None) => {}
            (false, None) => each_action.for_each(|action| _ = self.off.remove(&action)),
        }
        self.off.remove(&name);
        Ok(())
    }
}

impl RequestedSwitches {
    /// Reads `{"disk": false}`, `{"off": ["disk"], "on": […]}`, `-disk, +chat`, or a plain list of all
    /// the tools that are to be on.
    fn read(tools: &Value) -> Result<Self> {
        if let Some(inner) = tools.as_str().and_then(|text| serde_json::from_str(text).ok()) {
            return Self::read(&inner);
        }
        let Value::Object(fields) = tools else {
            let names = names(tools)?;
            let is_signed = |name: &String| name.starts_with(['+', '-']);
            let switch =
                |name: &String| (name.trim_start_matches(['+', '-']).to_owned(), !name.starts_with('-'));
            let only = !names.is_empty() && !names.iter().any(is_signed);
            return Ok(Self { only, named: names.iter().map(switch).collect() });
        };
        let mut named = Vec::new();
        for (name, value) in fields {
            match (value.as_bool().or_else(|| state(value.as_str()?)), state(name)) {
                (Some(on), _) => named.push((name.clone(), on)),
                (None, Some(on)) => named.extend(names(value)?.into_iter().map(|name| (name, on))),
                (None, None) => return Err(unreadable()),
            }
        }
        Ok(Self { only: false, named })
    }
}

fn state(word: &str) -> Option<bool> {
    match word.to_lowercase().as_str() {
        "on" | "true" | "enable" | "enabled" | "allow" => Some(true),
        "off" | "false" | "disable" | "disabled" | "deny" => Some(false),
        _ => None,
    }
}

fn names(list: &Value) -> Result<Vec<String>> {
    match list {
        Value::String(text) => Ok(text.replace(',', " ").split_whitespace().map(str::to_owned).collect()),
        Value::Array(items) => {
            items.iter().map(|item| item.as_str().map(str::to_owned).ok_or_else(unreadable)).collect()
        }
        _ => Err(unreadable()),
    }
}

fn unreadable() -> Error {
    Error::invalid(
        r#"write `tools` like {"disk.write": false, "chat": true}, or list all the tools that are to be on"#,
    )
}
