//! Commands: each passes the gate, runs in a sandbox where there is one, and leaves no process behind.

mod capture;
mod rules;
#[cfg_attr(not(target_os = "linux"), path = "no_sandbox.rs")]
mod sandbox;
mod words;

use std::{os::unix::process::ExitStatusExt, path::Path, process::Stdio, time::Duration};

use capture::Capture;
use rules::SandboxRules;
use silica_core::{
    Core, Error, Result,
    gate::{PermissionRequest, resource},
    text,
    tool::Call,
};
use silica_events::{Access, ApprovalReason, CodeRole, PermissionType, Verdict};
use tokio::{io::AsyncWriteExt, process::Command};

use crate::{
    network::headers::refuse_secrets, process_group::ProcessGroup, scratch, scripts::state::Scripts,
};

const MAX_COMMAND_BYTES: usize = 64 << 10;
/// Output that is still in a pipe when its group has been killed gets this long to arrive.
const DRAIN_TIME: Duration = Duration::from_millis(500);
/// The shell waits for a line before it runs anything; see [`sandbox::spawn`].
const WAIT_THEN_RUN: &str = r#"read -r _ && exec /bin/sh -c "$1" </dev/null"#;

/// A command that finished before its timeout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ended {
    /// Its status; 128 plus the signal's number if one killed it, as shells say.
    pub exit_code: i32,
    /// Its output; of a long one, the head and the tail.
    pub stdout: String,
    /// Its stderr, shortened in the same way.
    pub stderr: String,
    /// Whether it ran in a sandbox.
    pub confined: bool,
}

/// Runs a command line with `/bin/sh`, in `cwd` or else the call's working folder.
pub async fn run(call: &Call, line: &str, cwd: Option<&str>, time: Duration) -> Result<Ended> {
    if line.trim().is_empty() || line.contains('\0') || line.len() > MAX_COMMAND_BYTES {
        return Err(Error::invalid(format!("a command has from 1 to {MAX_COMMAND_BYTES} bytes, and no NUL")));
    }
    let (core, settings) = (call.core(), call.core().settings()?);
    refuse_secrets(core, line, "a command")?;
    let failed = |what: &str, error: std::io::Error| Error::failed(format!("{what}: {error}"));
    let folder = resource::resolve_path(&call.working_folder().join(cwd.unwrap_or(".")))
        .map_err(|error| failed("`cwd`", error))?;
    let confined = settings.shell.sandbox && sandbox::is_available();
    call.permit(resource::path_permission(&folder, Some(Access::Read))?).await?;
    call.permit(petition(call, line, &folder, confined)?).await?;
    if call.surroundings().dir.is_none() {
        std::fs::create_dir_all(call.working_folder())
            .map_err(|error| failed("can't create the workspace", error))?;
    }
    if !folder.is_dir() {
        return Err(Error::not_found(format!("`cwd` is {}, which is no folder", folder.display())));
    }

    let scratch = std::env::temp_dir()
        .canonicalize()
        .and_then(|parent| scratch::create(&core.home, &parent))
        .map_err(|error| failed("no temporary folder", error))?;
    let rules = if confined { Some(SandboxRules::of(call, &folder, scratch.path()).await?) } else { None };
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WAIT_THEN_RUN, "sh", line]).current_dir(&folder);
    give_variables(core, &mut command)?;
    command.env("TMPDIR", scratch.path()).env("SILICA_IDEMPOTENCY_KEY", call.idempotency_key());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

    let watch = crate::files::Watch::begin(call, &folder, time).await?;
    let group = ProcessGroup::start().map_err(|error| failed("can't start a process", error))?;
    group.adopt(&mut command);
    let mut child = match rules {
        Some(rules) => sandbox::spawn(command, rules, group.id()).await,
        None => command.spawn(),
    }
    .map_err(|error| failed("can't start /bin/sh", error))?;
    call.begin_effect().await?;
    if let Some(mut go) = child.stdin.take() {
        go.write_all(b"\n").await.map_err(|error| failed("the shell ended before it began", error))?;
    }

    let (mut stdout, mut stderr) = (Capture::default(), Capture::default());
    let pipes = (child.stdout.take(), child.stderr.take());
    let status = {
        let mut reading = std::pin::pin!(async { tokio::join!(stdout.read(pipes.0), stderr.read(pipes.1)) });
        let mut ending = std::pin::pin!(async {
            let status = tokio::time::timeout(time, child.wait()).await;
            // Whatever it left running in the background ends with it.
            drop(group);
            status
        });
        tokio::select! {
            _ = &mut reading => ending.await,
            status = &mut ending => {
                let _ = tokio::time::timeout(DRAIN_TIME, reading).await;
                status
            }
        }
    };
    watch.end().await?;
    let [stdout, stderr] = [stdout, stderr].map(|capture| capture.into_text(&core.secrets));
    match status {
        Ok(status) => {
            let status = status.map_err(|error| failed("lost track of the command", error))?;
            let exit_code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(-1);
            Ok(Ended { exit_code, stdout, stderr, confined })
        }
        Err(_) => {
            let [stdout, stderr] = [&stdout, &stderr].map(|output| text::tail(output, 3000));
            Err(Error::timeout(
                format!("the command was killed after {time:?}. Its output ended:\n{stdout}\n{stderr}")
                    .trim_end(),
            ))
        }
    }
}

/// Gives a child only the engine's variables that the settings list.
pub(crate) fn give_variables(core: &Core, command: &mut Command) -> Result<()> {
    let names = &core.settings()?.shell.variables;
    command
        .env_clear()
        .envs(names.iter().filter_map(|name| Some((name, core.secrets.plain_variable(name)?))));
    Ok(())
}

/// The permission request for a command. Without a full sandbox, the resource also names the folder.
fn petition(call: &Call, line: &str, folder: &Path, confined: bool) -> Result<PermissionRequest> {
    let scripts = call.core().entity::<Scripts>(());
    let has_callback = scripts.read(|scripts| scripts.code(call.being().id, CodeRole::Callback).is_some())?;
    let detail = match (confined, has_callback) {
        (false, _) => {
            Some("There is no sandbox here, so the command can do all that you can, also to the engine.")
        }
        (true, true) => {
            Some("The sandbox can't ask the being's own callback about each file that the command uses.")
        }
        (true, false) => None,
    };
    let location = format!("(unconfined in {})", folder.display());
    let words = words::of(line);
    let resource = shlex::try_join(words.iter().map(String::as_str).chain(detail.map(|_| location.as_str())));
    let resource = resource.map_err(|_| Error::invalid("a command has no NUL"))?;
    let request =
        silica_events::Permission { permission_type: PermissionType::Command, resource, access: None };
    Ok(PermissionRequest {
        detail: detail.map(str::to_owned),
        demand: detail.map(|_| ApprovalReason::Unconfined),
        dir: Some(folder.to_string_lossy().into_owned()),
        ..request.into()
    })
}

async fn allows(call: &Call, permission: silica_events::Permission) -> Result<bool> {
    Ok(call.foresee(permission).await? == Verdict::Allow)
}
