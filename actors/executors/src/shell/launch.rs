//! What every command is started with: a shell, variables and limits.

use std::{collections::BTreeMap, path::Path};

use silica_core::{Core, Result, settings::Settings};
use silica_sandbox::{Limits, Plan};
use tokio::sync::OnceCell;

use crate::network::company;

/// Why commands are not confined, if they aren't.
pub async fn missing_sandbox(settings: &Settings) -> Option<String> {
    static WORKS: OnceCell<()> = OnceCell::const_new();
    if !settings.shell.sandbox {
        return Some("`shell.sandbox` is off".to_owned());
    }
    // A failure is not kept, since its cause may pass.
    WORKS.get_or_try_init(silica_sandbox::check).await.err().map(|missing| missing.to_string())
}

/// The path of bash, or of `sh` where there is none.
pub fn shell() -> &'static str {
    ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"]
        .into_iter()
        .find(|path| Path::new(path).exists())
        .unwrap_or("/bin/sh")
}

/// The engine's variables that child processes get. A confined one reaches a company's proxy through the gate's.
pub fn variables(core: &Core, is_confined: bool) -> Result<BTreeMap<String, String>> {
    let mut given = if is_confined { BTreeMap::new() } else { company::proxy_variables(core)? };
    let settings = core.settings()?;
    let named = settings
        .shell
        .variables
        .iter()
        .filter_map(|name| Some((&**name, core.secrets.plain_variable(name)?)));
    given.extend(named.map(|(name, value)| (name.to_owned(), value.to_owned())));
    given.extend(company::certificate_variables(core).map(|(name, path)| (name.to_owned(), path.to_owned())));
    Ok(given)
}

/// The plan for a command line, as yet without any files.
pub fn plan(core: &Core, line: &str, folder: &Path, is_confined: bool) -> Result<Plan> {
    let limits = &core.settings()?.limits;
    let mut plan = Plan::new([shell(), "-c", "--", line], folder);
    plan.limits = Limits {
        memory_bytes: u64::from(limits.command_memory_mb.get()) << 20,
        disk_bytes: u64::from(limits.command_disk_mb.get()) << 20,
        processes: limits.command_processes.get().into(),
    };
    // Nobody can type into an editor or a prompt, and output is read as it comes.
    let defaults = [("GIT_EDITOR", "true"), ("GIT_TERMINAL_PROMPT", "0"), ("PYTHONUNBUFFERED", "1")];
    plan.variables.extend(defaults.map(|(name, value)| (name.to_owned(), value.to_owned())));
    plan.variables.extend(variables(core, is_confined)?);
    Ok(plan)
}
