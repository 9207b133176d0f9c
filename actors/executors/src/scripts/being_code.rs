//! A being's own code: installing its class or callback, and running their hooks.
//!
//! What a hook returned becomes part of `turn_started`, `turn_answered` or `permission_decided`, so
//! a replay needs no script.

use std::{collections::HashMap, path::Path, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};
use silica_core::{
    Core, Error, Result,
    directory::Entry,
    gate::PermissionRequest,
    inbox, seal, text,
    tool::{Call, Output, Registered},
    turn::Opening,
};
use silica_events::{
    BeingId, CodeInstalled, CodeRole, Draft, ErrorCode, Permission, PermissionType, Scenario, ScriptExports,
    Sender, Seq, Stream, Verdict,
};

use super::{
    RunMode, execute,
    protocol::{Member, Task},
    scripted_tool::{self, Source},
};
use crate::scripts::state::{Code, Scripts};

/// The most that a class may add to a prompt.
const MAX_ADDITION_BYTES: usize = 8 << 10;

/// Checks code's syntax and references without running it.
pub async fn validate(core: &Core, code: &str) -> Result<()> {
    execute(core, Task::Check, code, Value::Null, RunMode::Hook).await.map(drop).map_err(as_invalid)
}

/// Gives a being new code, and commits the call with that. Code that doesn't load changes nothing.
pub async fn install(
    call: &Call,
    being: &Entry,
    role: CodeRole,
    code: &str,
) -> Result<Output<InstalledCode>> {
    let core = call.core();
    validate(core, code).await?;
    let exports = match role {
        CodeRole::Class => {
            let exports =
                scripted_tool::examine(core, Task::Class(Member::Exports), code).await.map_err(as_invalid)?;
            call.permit_instructions("compile.compile_class", false).await?;
            exports
        }
        CodeRole::Callback => {
            execute(core, Task::Callback, code, Value::Null, RunMode::Hook).await.map_err(as_invalid)?;
            let request = Permission {
                permission_type: PermissionType::Admin,
                resource: format!("callback.{}", being.id),
                access: None,
            };
            let sealed = seal::seal_text(&core.home, code)?;
            let detail =
                format!("This code would decide what {} may do without asking:\n\n{sealed}", being.name);
            call.permit(PermissionRequest { detail: Some(detail), ..request.into() }).await?;
            ScriptExports::default()
        }
    };
    let hooks: Vec<String> = [("onMessage", exports.on_message), ("addToPrompt", exports.add_to_prompt)]
        .iter()
        .filter(|(_, has)| *has)
        .map(|(hook, _)| hook.to_string())
        .collect();
    let tools: Vec<String> = exports.tools.iter().map(|tool| tool.schema.name.clone()).collect();
    let installed = CodeInstalled {
        being: being.id,
        role,
        sealed: seal::seal(&core.home, being.id, role, code)?,
        exports,
    };
    call.commit::<Scripts, _>((), move |_, batch| {
        let id = batch.add(Draft::new(Stream::Scripts, installed));
        let names = |names: Vec<String>| (role == CodeRole::Class).then_some(names);
        Ok(InstalledCode { id, hooks: names(hooks), tools: names(tools) })
    })
    .await
}

/// Code that was installed.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct InstalledCode {
    /// The event that holds the code.
    pub id: silica_events::Seq,
    /// The hooks that a class has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hooks: Option<Vec<String>>,
    /// The tools that a class adds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
}

/// A being's code in a role, if it has any.
pub fn source(core: &Core, being: BeingId, role: CodeRole) -> Result<Option<String>> {
    code(core, being, role)?.map(|code| open(core, code.installed)).transpose()
}

/// While code is validated, its errors count as invalid arguments.
fn as_invalid(error: Error) -> Error {
    if error.code == ErrorCode::Failed { Error::invalid(error.message) } else { error }
}

fn code(core: &Core, being: BeingId, role: CodeRole) -> Result<Option<Code>> {
    core.entity::<Scripts>(()).read(|scripts| scripts.code(being, role).cloned())
}

fn installed<T>(core: &Core, event: Seq, look: impl FnOnce(&CodeInstalled) -> Result<T>) -> Result<T> {
    look(core.log.record(event)?.get().ok_or_else(|| Error::failed(format!("event {event} holds no code")))?)
}

pub(super) fn open(core: &Core, event: Seq) -> Result<String> {
    installed(core, event, |code| seal::open(&core.home, code.being, code.role, &code.sealed))
}

/// A cache of the tools that beings' classes define.
#[derive(Default)]
pub(super) struct Classes(Mutex<HashMap<BeingId, ClassTools>>);

type ClassTools = (Seq, Vec<Arc<Registered>>);

impl Classes {
    pub fn tools(&self, core: &Core, being: BeingId) -> Result<Vec<Arc<Registered>>> {
        let Some(Code { installed: event, .. }) = code(core, being, CodeRole::Class)? else {
            return Ok(Vec::new());
        };
        if let Some((_, tools)) = self.0.lock().get(&being).filter(|(made_from, _)| *made_from == event) {
            return Ok(tools.clone());
        }
        let tools = installed(core, event, |code| {
            scripted_tool::register(&code.exports.tools, &Source::Class(event))
        })?;
        self.0.lock().insert(being, (event, tools.clone()));
        Ok(tools)
    }
}

pub(super) async fn open_turn(core: &Core, opening: &mut Opening) -> Result<()> {
    let Opening { being, message, .. } = &*opening;
    let wanted = !opening.withdrawn && message.surroundings.scenario != Scenario::MemoryCompression;
    let Some(class) = code(core, being.id, CodeRole::Class)?.filter(|_| wanted) else { return Ok(()) };
    let (on_message, add_to_prompt) =
        installed(core, class.installed, |code| Ok((code.exports.on_message, code.exports.add_to_prompt)))?;
    let from = match message.from {
        Sender::User => silica_core::USER.to_owned(),
        Sender::Being(sender) => core.being_entry(sender)?.name,
        Sender::Engine => "engine".to_owned(),
    };
    let input = json!({"text": message.text, "from": from, "scenario": message.surroundings.scenario, "project": opening.project, "being": being.name});
    let text = |most_bytes: usize| {
        move |value: Value| match value {
            Value::Null | Value::Bool(false) => Ok(None),
            Value::String(text) if text.len() <= most_bytes => {
                Ok(Some(text).filter(|text| !text.trim().is_empty()))
            }
            _ => Err(format!("it must return nothing, or text of at most {most_bytes} bytes")),
        }
    };
    let hook = |name: &'static str| Hook { being, role: CodeRole::Class, code: &class, name };
    let answer = if on_message {
        hook("onMessage")
            .run(core, input.clone(), text(core.settings()?.limits.message_bytes.size()))
            .await?
            .flatten()
    } else {
        None
    };
    let addition = if add_to_prompt && answer.is_none() {
        hook("addToPrompt").run(core, input, text(MAX_ADDITION_BYTES)).await?.flatten()
    } else {
        None
    };
    opening.answer = answer.or(opening.answer.take());
    opening.preface.extend(addition);
    Ok(())
}

pub(super) async fn callback(
    core: &Core,
    being: BeingId,
    request: &Permission,
    default: Verdict,
) -> Result<Option<Verdict>> {
    const WORDS: [(&str, Verdict); 3] =
        [("allowed", Verdict::Allow), ("denied", Verdict::Deny), ("ask", Verdict::Ask)];
    let Some(code) = code(core, being, CodeRole::Callback)? else { return Ok(None) };
    let (being, Permission { permission_type, resource, access }) = (core.being_entry(being)?, request);
    // Code that names the home's old path is shown paths as they were when it was installed.
    let source = open(core, code.installed);
    let old_home = core.lineage().path_at(code.installed).filter(|old| {
        Path::new(old) != core.home.root() && source.as_ref().is_ok_and(|source| source.contains(old))
    });
    let is_of_original = old_home.is_some_and(|old| Path::new(resource).starts_with(old));
    let inside = Path::new(resource).strip_prefix(core.home.root()).ok();
    let as_it_was =
        old_home.zip(inside).map(|(old, inside)| Path::new(old).join(inside).display().to_string());
    let (resource, usual) = (as_it_was.as_ref().unwrap_or(resource), default);
    let default = WORDS.iter().find(|(_, verdict)| *verdict == default).map(|(word, _)| word);
    let input = json!({"being": being.name, "type": permission_type, "permission_type": permission_type, "resource": resource, "access": access, "default": default});
    let verdict = |value: Value| {
        let said =
            WORDS.iter().find(|(word, _)| value.as_str().is_some_and(|said| said.eq_ignore_ascii_case(word)));
        said.map(|(_, verdict)| *verdict).ok_or_else(|| {
            format!(r#"it returned {}, not "allowed", "denied" or "ask""#, text::brief(&value.to_string()))
        })
    };
    let hook = Hook { being: &being, role: CodeRole::Callback, code: &code, name: "the callback" };
    Ok(Some(match hook.run(core, input, verdict).await {
        // Nobody can tell what it would have forbidden.
        _ if source.is_err() => Verdict::Deny,
        Ok(Some(Verdict::Allow)) if is_of_original && as_it_was.is_none() => usual,
        said => said?.unwrap_or(Verdict::Ask),
    }))
}

struct Hook<'a> {
    being: &'a Entry,
    role: CodeRole,
    code: &'a Code,
    name: &'static str,
}

impl Hook<'_> {
    /// Runs the hook and converts its result with `read`. Returns `None` if it failed, which is logged.
    async fn run<T>(
        self,
        core: &Core,
        input: Value,
        read: impl FnOnce(Value) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let task = if self.role == CodeRole::Class {
            Task::Class(Member::Hook(self.name.to_owned()))
        } else {
            Task::Callback
        };
        let source = open(core, self.code.installed);
        // A missing key is not the class's failure, so the class is kept for when the key is back.
        if let Some(error) = source.as_ref().err().filter(|_| self.role == CodeRole::Class) {
            inbox::report_once(core, &format!("The class of {} is passed over: {error}", self.being.name));
            return Ok(None);
        }
        let returned = async { execute(core, task, &source?, input, RunMode::Hook).await };
        let result = returned.await.map_err(|error| error.message).and_then(|returned| read(returned.value));
        let failure =
            result.as_ref().err().map(|message| text::head(&core.secrets.mask(message), 1024).to_owned());
        if failure.is_some() || self.code.failures.contains_key(self.name) {
            let (being, code, name) =
                (self.being.clone(), (self.role, self.code.installed), self.name.to_owned());
            let scripts = core.entity::<Scripts>(());
            scripts
                .decide(move |scripts, batch| {
                    scripts.ran(batch, &being, code, name, failure);
                    Ok(())
                })
                .await?;
        }
        Ok(result.ok())
    }
}
