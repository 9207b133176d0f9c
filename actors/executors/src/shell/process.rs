//! A command's processes, with or without a sandbox. They end when their handle is dropped.

use std::{io, os::unix::process::ExitStatusExt, process::Stdio};

use silica_sandbox::{Ending, Network, Plan, Sandbox};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, ChildStderr, ChildStdout, Command},
};

use crate::process_group::ProcessGroup;

const WAIT_THEN_RUN: &str = r#"read -r _ && exec "$@" </dev/null"#;

pub enum Process {
    Confined(Sandbox),
    Unconfined(Child, ProcessGroup),
}

impl Process {
    /// Does all that can fail before the command runs. It then waits for [`start`](Self::start).
    pub async fn prepare(plan: &Plan, is_confined: bool) -> io::Result<Self> {
        if is_confined {
            return Sandbox::prepare(plan).await.map(Self::Confined);
        }
        let (mut command, group) = (Command::new("/bin/sh"), ProcessGroup::start()?);
        command.args(["-c", WAIT_THEN_RUN, "sh"]).args(&plan.command).current_dir(&plan.folder);
        command
            .env_clear()
            .envs(&plan.variables)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        group.adopt(&mut command);
        Ok(Self::Unconfined(command.spawn()?, group))
    }

    pub async fn start(&mut self) -> io::Result<()> {
        match self {
            Self::Confined(sandbox) => sandbox.start(),
            Self::Unconfined(child, _) => {
                child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?.write_all(b"\n").await
            }
        }
    }

    pub fn output(&mut self) -> (Option<ChildStdout>, Option<ChildStderr>) {
        match self {
            Self::Confined(sandbox) => sandbox.output(),
            Self::Unconfined(child, _) => (child.stdout.take(), child.stderr.take()),
        }
    }

    pub fn network(&self) -> Option<Network> {
        if let Self::Confined(sandbox) = self { Some(sandbox.network()) } else { None }
    }

    pub async fn wait(&mut self) -> io::Result<Ending> {
        match self {
            Self::Confined(sandbox) => sandbox.wait().await,
            Self::Unconfined(child, _) => {
                let status = child.wait().await?;
                Ok(Ending::Exited(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(-1)))
            }
        }
    }

    /// Kills whatever is still running.
    pub async fn kill(self) {
        match self {
            Self::Confined(mut sandbox) => sandbox.kill().await,
            Self::Unconfined(_, group) => drop(group),
        }
    }
}
