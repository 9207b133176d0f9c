//! A timer's script, which runs first and wakes the model only if it finds something.

use async_trait::async_trait;
use serde_json::{Value, json};
use silica_core::{Core, Error, Result};
use silica_events::{CallOutcome, Seq, TimerId, ToolFinished};

use super::{Timer, TimerStatus};

/// What a script may keep between runs, in characters of JSON.
const LONGEST_STATE: usize = 65_536;

/// The engine that runs scripts, which a feature can't import.
#[async_trait]
pub trait ScriptSyntax: Send + Sync {
    /// Fails with the line and column if `code` is not a function's body. It runs nothing of it.
    async fn check(&self, core: &Core, code: &str) -> Result<()>;
}

/// The call that runs a timer's script in this turn, if it has one.
pub(super) fn call(core: &Core, id: TimerId, turn: Seq) -> Result<Option<(&'static str, Value)>> {
    let (timer, config) = Timer::load(core, id)?;
    let Some(script) = config.extended.script.filter(|_| timer.status != TimerStatus::Deleted) else {
        return Ok(None);
    };
    let kept = timer.script_result.and_then(|result| returned(core, result).ok());
    let state =
        kept.map(|kept| kept["state"].clone()).filter(|state| !state.is_null()).unwrap_or_else(|| json!({}));
    // The script begins on the first line, so that errors name its own lines. With the turn's id, a run never
    // counts as the repeat of one that a restart cut off.
    let code = format!(
        "let state = JSON.parse({}); const found = await (async () => {{ {script}\n}})();\n\
         if (JSON.stringify(state ?? null).length > {LONGEST_STATE}) \
         throw new Error('`state` has more than {LONGEST_STATE} characters');\n\
         return {{ found, state }}; // turn {turn}",
        Value::String(state.to_string())
    );
    Ok(Some(("execute_code", json!({"action": "run_script", "code": code}))))
}

/// What the script with this result has found, as text, or why it failed.
pub(super) fn finding(core: &Core, result: Seq) -> Result<Option<String>> {
    Ok(match &returned(core, result)?["found"] {
        Value::Null | Value::Bool(false) => None,
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        other => Some(other.to_string()).filter(|json| !["0", "[]", "{}"].contains(&json.as_str())),
    })
}

fn returned(core: &Core, result: Seq) -> Result<Value> {
    match core.log.record(result)?.get::<ToolFinished>().map(|finished| &finished.outcome) {
        Some(CallOutcome::Result(json)) => Ok(json.to_value()["value"].clone()),
        Some(CallOutcome::Error { message, .. }) => {
            Err(Error::failed(format!("its script failed: {message}")))
        }
        None => Err(Error::not_found("its script's result was erased")),
    }
}
