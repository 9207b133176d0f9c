//! The `execute_code` tool: the curator runs JavaScript.

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use silica_core::{
    Core, Result,
    tool::{Call, Output, Spec, Tool},
};
use silica_executors::scripts;
use silica_features::timer::ScriptSyntax;

const USUAL_SECONDS: f64 = 30.0;

pub(crate) struct ExecuteCode;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(crate) enum Arguments {
    RunScript {
        /// A function's body: `return` gives the result. tools.call(name, arguments) returns {ok, result, error}.
        code: String,
        /// In seconds.
        #[schemars(extend("default" = USUAL_SECONDS, "exclusiveMinimum" = 0))]
        timeout: Option<f64>,
    },
}

#[async_trait]
impl Tool for ExecuteCode {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        // The executor stops a script at its own timeout, so the call needs none.
        Spec::new("execute_code", "Run JavaScript, to compute or to chain tool calls.")
            .curator_only()
            .timeout(Duration::MAX)
            .keywords("script javascript js code calculat comput sum multipl divid rechne berechne 计算 脚本")
    }

    async fn run(&self, call: &Call, Arguments::RunScript { code, timeout }: Arguments) -> Result<Output> {
        let time = crate::time_limit::chosen(
            timeout,
            USUAL_SECONDS,
            call.core().settings()?.limits.script_seconds,
            "script_seconds",
        )?;
        let returned = scripts::run(call, &code, time).await?;
        let mut result = json!({"value": returned.value});
        if !returned.output.is_empty() {
            result["output"] = returned.output.into();
        }
        Ok(result.into())
    }
}

#[async_trait]
impl ScriptSyntax for ExecuteCode {
    async fn check(&self, core: &Core, code: &str) -> Result<()> {
        scripts::check_syntax(core, code).await
    }
}
