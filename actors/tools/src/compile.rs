//! The `compile` tool: how a being changes itself.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use silica_core::{
    Result,
    tool::{Call, CrashKind, Output, Spec, Tool},
};
use silica_events::{CodeRole, ErrorCode};
use silica_executors::scripts;

pub(crate) struct Compile;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(crate) enum Arguments {
    ValidateCode {
        code: String,
    },
    /// A class that extends SiliconBeingBase, with onMessage(message), addToPrompt(message) or tools().
    CompileClass {
        code: String,
    },
    /// A function from a request to "allowed", "denied" or "ask".
    CompileCallback {
        code: String,
    },
}

#[async_trait]
impl Tool for Compile {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::new("compile", "Change your own behaviour with JavaScript. The help page `scripts` says how.")
            .keywords("class callback hook evolve yourself behavio klasse")
            .sealed(&["code"])
    }

    fn crash_kind(&self, arguments: &Arguments) -> CrashKind {
        match arguments {
            Arguments::ValidateCode { .. } => CrashKind::Read,
            Arguments::CompileClass { .. } | Arguments::CompileCallback { .. } => CrashKind::Internal,
        }
    }

    async fn run(&self, call: &Call, arguments: Arguments) -> Result<Output> {
        match arguments {
            Arguments::ValidateCode { code } => match scripts::validate(call.core(), &code).await {
                Ok(()) => Ok(json!({"valid": true}).into()),
                Err(error) if error.code == ErrorCode::InvalidArguments => {
                    Ok(json!({"valid": false, "problem": error.message}).into())
                }
                Err(error) => Err(error),
            },
            Arguments::CompileClass { code } => {
                scripts::install(call, call.being(), CodeRole::Class, &code).await.map(Output::untyped)
            }
            Arguments::CompileCallback { code } => {
                scripts::install(call, call.being(), CodeRole::Callback, &code).await.map(Output::untyped)
            }
        }
    }
}
