//! The `shell` tool: running a command, and reading or stopping one that runs in the background.

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use silica_core::{
    Result,
    tool::{Call, CrashKind, Output, Spec, Tool},
};
use silica_events::Seq;
use silica_executors::shell::{self, Run};

const USUAL_SECONDS: f64 = 120.0;
/// How long a call waits for a background command, which is enough to see most fail.
const BACKGROUND_SECONDS: f64 = 1.0;

pub(crate) struct Shell;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(crate) enum Arguments {
    Run {
        command: String,
        cwd: Option<String>,
        /// Seconds to wait: 120, or 1 for a background command.
        #[schemars(extend("exclusiveMinimum" = 0))]
        timeout: Option<f64>,
        /// Keep it running, and return its id.
        #[serde(default)]
        background: bool,
        /// Ask for paths that the sandbox withheld.
        #[serde(default)]
        read_paths: Vec<String>,
        #[serde(default)]
        write_paths: Vec<String>,
        /// Ask for hosts in advance, as a background command must.
        #[serde(default)]
        hosts: Vec<String>,
        /// Open its server's ports to the user and the browser.
        #[serde(default)]
        ports: Vec<u16>,
    },
    /// New output of a background command.
    Read {
        id: u64,
        #[schemars(extend("exclusiveMinimum" = 0))]
        timeout: Option<f64>,
    },
    Stop {
        id: u64,
    },
    List {},
}

#[async_trait]
impl Tool for Shell {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        // The executor kills a command at its own timeout, so the call needs none.
        Spec::new("shell", "Run a command with bash.").timeout(Duration::MAX).keywords(
            "command run test build git terminal bash install cargo npm python make befehl 命令 运行",
        )
    }

    fn crash_kind(&self, arguments: &Arguments) -> CrashKind {
        match arguments {
            Arguments::Read { .. } | Arguments::List {} => CrashKind::Read,
            Arguments::Run { .. } | Arguments::Stop { .. } => CrashKind::ExternalWrite,
        }
    }

    async fn run(&self, call: &Call, arguments: Arguments) -> Result<Output> {
        let most = call.core().settings()?.limits.command_seconds;
        let time = |asked, usual| crate::time_limit::chosen(asked, usual, most, "command_seconds");
        let report = match arguments {
            Arguments::Run { command, cwd, timeout, background, read_paths, write_paths, hosts, ports } => {
                let time = time(timeout, if background { BACKGROUND_SECONDS } else { USUAL_SECONDS })?;
                shell::run(
                    call,
                    Run { line: command, cwd, time, background, read_paths, write_paths, hosts, ports },
                )
                .await?
            }
            Arguments::Read { id, timeout } => {
                shell::read(call, Seq(id), time(timeout, BACKGROUND_SECONDS)?).await?
            }
            Arguments::Stop { id } => shell::stop(call, Seq(id)).await?,
            Arguments::List {} => return Ok(json!({"items": shell::list(call)?}).into()),
        };
        Ok(Output::of(report)?.untyped())
    }
}
