//! JavaScript, run by QuickJS in a child process that has no files, no network and no secrets.
//!
//! A script can act only through `tools.call`, which the engine runs through the gate. Beings' own
//! classes and callbacks, and plugins, are run the same way by the [`Scripting`] extension.

mod being_code;
mod child;
mod forbidden;
mod heap;
mod plugins;
mod process;
mod protocol;
mod scripted_tool;
pub(crate) mod state;

pub use state::Scripts;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use protocol::{ChildMessage, Job, Task};
use serde_json::{Value, json};
use silica_core::{
    Core, Error, Lifecycle, Registry, Result,
    gate::GateHooks,
    tool::{Call, Registered, ToolSource},
    turn::{Opening, TurnHooks},
};
use silica_events::{BeingId, CallOutcome, Permission, Stream, Verdict};

pub use being_code::{InstalledCode, install, source, validate};

/// The part of the engine that runs beings' code and plugins.
#[derive(Default)]
pub struct Scripting {
    pool: process::Pool,
    classes: being_code::Classes,
    plugins: plugins::Plugins,
}

/// A script's result.
#[derive(Debug, Clone, PartialEq)]
pub struct Returned {
    /// Its return value; `null` for none.
    pub value: Value,
    /// What it wrote to `console`.
    pub output: String,
}

/// Runs `code` as the body of a function, on behalf of a call.
pub async fn run(call: &Call, code: &str, time: Duration) -> Result<Returned> {
    execute(call.core(), Task::Body, code, Value::Null, RunMode::Call(call, time)).await
}

/// Checks that `code` is the body of a function, without calling that function.
pub async fn check_syntax(core: &Core, code: &str) -> Result<()> {
    let declared = format!("async function body() {{ {code}\n}}");
    execute(core, Task::Body, &declared, Value::Null, RunMode::Hook).await.map(drop)
}

/// How long a script may run, and whether it can call tools.
#[derive(Clone, Copy)]
enum RunMode<'a> {
    /// On behalf of this call. Time spent waiting for the user doesn't count.
    Call(&'a Call, Duration),
    /// As a hook, with a short timeout and no tool calls.
    Hook,
}

async fn execute(core: &Core, task: Task, code: &str, input: Value, mode: RunMode<'_>) -> Result<Returned> {
    let limits = &core.settings()?.limits;
    if code.len() > limits.script_bytes.size() {
        return Err(Error::limit(format!(
            "a script has at most {} bytes (limits.script_bytes)",
            limits.script_bytes
        )));
    }
    let (call, time) = match mode {
        RunMode::Call(call, time) => (Some(call), time),
        RunMode::Hook => (None, Duration::from_millis(limits.hook_milliseconds.get().into())),
    };
    let (memory_bytes, result_bytes) = (limits.script_memory_bytes.size(), limits.script_bytes.size());
    let job =
        Job { task, code: code.to_owned(), input, can_call: call.is_some(), memory_bytes, result_bytes };
    let pool = &core.registry().get::<Scripting>()?.pool;
    let mut process = pool.take(result_bytes).await?;
    let exchange = async {
        process.send(&job).await?;
        for _ in 0..=limits.script_calls.get() {
            match (process.receive().await?, call) {
                (ChildMessage::Call { tool, arguments }, Some(call)) => {
                    process.send(&tool_result(call.call_tool(&tool, arguments).await?)).await?
                }
                (ChildMessage::Done { value, output }, _) => return Ok(Ok(Returned { value, output })),
                (ChildMessage::Failed(failure), _) => return Ok(Err(failure.into())),
                (ChildMessage::Call { .. } | ChildMessage::Ready, _) => {
                    return Err(Error::failed("the script's process spoke out of turn"));
                }
            }
        }
        Err(Error::limit(format!(
            "the script was stopped after {} tool calls (limits.script_calls)",
            limits.script_calls
        )))
    };
    let deadline = async {
        match call {
            Some(call) => call.run_for(time).await,
            None => tokio::time::sleep(time).await,
        }
    };
    // On any other exit the process is dropped, which kills it.
    let ended = tokio::select! {
        ended = exchange => ended?,
        () = deadline => return Err(Error::timeout(format!("the script was stopped after {time:?}"))),
    };
    pool.give_back(core, process);
    ended
}

fn tool_result(outcome: CallOutcome) -> Value {
    match outcome {
        CallOutcome::Result(result) => json!({"ok": true, "result": result}),
        CallOutcome::Error { code, message } => {
            json!({"ok": false, "error": {"code": code, "message": message}})
        }
    }
}

#[async_trait]
impl TurnHooks for Scripting {
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        being_code::open_turn(core, opening).await
    }
}

#[async_trait]
impl ToolSource for Scripting {
    async fn refresh(&self, core: &Core) {
        if let Err(error) = self.plugins.refresh(core).await {
            tracing::warn!(%error, "the plugins could not be looked through");
        }
    }

    fn tools(&self, core: &Core, being: BeingId) -> Vec<Arc<Registered>> {
        let own = self
            .classes
            .tools(core, being)
            .inspect_err(|error| tracing::warn!(%being, %error, "its tools can't be read"));
        self.plugins.tools().into_iter().chain(own.unwrap_or_default()).collect()
    }
}

#[async_trait]
impl GateHooks for Scripting {
    async fn callback(
        &self,
        core: &Core,
        being: BeingId,
        request: &Permission,
        default: Verdict,
    ) -> Option<Verdict> {
        being_code::callback(core, being, request, default).await.unwrap_or(Some(Verdict::Ask))
    }
}

#[async_trait]
impl Lifecycle for Scripting {
    async fn stop(&self, _: &Core) {
        self.pool.clear();
    }
}

/// Adds plugins, and beings' classes and callbacks.
pub(crate) fn register(registry: &mut Registry) {
    let scripting = Arc::new(Scripting::default());
    registry.entity::<Scripts>(|stream| stream == Stream::Scripts);
    registry.add::<dyn TurnHooks>(scripting.clone());
    registry.add::<dyn ToolSource>(scripting.clone());
    registry.add::<dyn GateHooks>(scripting.clone());
    registry.add::<dyn Lifecycle>(scripting.clone());
    registry.add(scripting);
}
