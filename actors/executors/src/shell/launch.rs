//! What every command is started with: a shell, variables and limits.

use std::{collections::BTreeMap, path::Path};

use silica_core::{Core, Result, settings::Settings};
use silica_sandbox::{Limits, Plan};
use tokio::sync::OnceCell;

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

/// The engine's variables that the settings give to child processes.
pub fn variables(core: &Core) -> Result<BTreeMap<String, String>> {
    let names = &core.settings()?.shell.variables;
    Ok(names
        .iter()
        .filter_map(|name| Some((name.clone(), core.secrets.plain_variable(name)?.to_owned())))
        .collect())
}

/// The plan for a command line, as yet without any files.
pub fn plan(core: &Core, line: &str, folder: &Path) -> Result<Plan> {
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
    plan.variables.extend(variables(core)?);
    Ok(plan)
}
