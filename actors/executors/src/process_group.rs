//! A process group that doesn't outlive its handle, nor the engine.

use std::{io, process::Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// The watchdog ignores the signals that a command may send its own group, and waits until the engine is gone.
const WATCHDOG: &str = "trap '' HUP INT QUIT TERM USR1 USR2; read -r _; kill -9 0";
/// Like `WATCHDOG`, but the group first gets SIGTERM and a second to exit.
#[cfg(feature = "browser")]
const GRACEFUL_WATCHDOG: &str =
    "trap '' HUP INT QUIT TERM USR1 USR2; read -r _; kill -s TERM 0; sleep 1; kill -9 0";

/// A group whose leader is a watchdog on a pipe from the engine. However the engine ends, the pipe
/// closes, and the watchdog kills the group.
pub struct ProcessGroup {
    /// The watchdog is not reaped until the group is killed, so that its id can't be reused.
    _watchdog: Child,
    id: Pid,
    /// Whether the watchdog ends the group when this is dropped, in place of an immediate kill.
    has_grace: bool,
}

impl ProcessGroup {
    /// Starts an empty group.
    pub fn start() -> io::Result<Self> {
        Self::with_watchdog(WATCHDOG, false)
    }

    /// Starts a group whose processes get a second to save their work, unless it is [killed](Self::kill).
    #[cfg(feature = "browser")]
    pub fn with_grace() -> io::Result<Self> {
        Self::with_watchdog(GRACEFUL_WATCHDOG, true)
    }

    fn with_watchdog(watchdog: &str, has_grace: bool) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", watchdog]).env_clear().current_dir("/").process_group(0);
        let watchdog = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let id = watchdog.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok(Self {
            id: id.ok_or_else(|| io::Error::other("the watchdog ended at once"))?,
            _watchdog: watchdog,
            has_grace,
        })
    }

    /// Makes the process that `command` starts join the group.
    pub fn adopt(&self, command: &mut Command) {
        command.process_group(self.id.as_raw_nonzero().get()).kill_on_drop(!self.has_grace);
    }

    /// Ends the group at once.
    pub fn kill(&self) {
        let _ = kill_process_group(self.id, Signal::KILL);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if !self.has_grace {
            self.kill();
        }
    }
}
