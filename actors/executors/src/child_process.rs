//! Starting the engine's own program as a confined child, for scripts and for parsing.
//!
//! The engine may be embedded in any program, and can't rely on a second binary. So it starts its own program
//! again, and a constructor takes over that process before `main`.

use std::{
    io,
    path::PathBuf,
    process::Stdio,
    sync::atomic::{AtomicBool, Ordering},
};

use rustix::process::{Resource, Rlimit, setrlimit};
use tokio::process::Command;

/// The environment variable that marks a child. Its value is the name of the child's role.
const ROLE_VARIABLE: &str = "SILICA_SCRIPT_PROCESS";

/// One kind of child.
pub struct Role {
    name: &'static str,
    /// Whether the role's constructor ran in this process, and so will in its child.
    is_hooked: AtomicBool,
}

impl Role {
    pub const fn named(name: &'static str) -> Self {
        Self { name, is_hooked: AtomicBool::new(false) }
    }

    /// A constructor calls this. If the process was started for the role, it is isolated, runs `main` and exits.
    pub fn take_over(&self, main: fn()) {
        self.is_hooked.store(true, Ordering::Relaxed);
        if std::env::var_os(ROLE_VARIABLE).is_some_and(|role| role == self.name) {
            std::process::exit(silica_sandbox::isolate().map_or(1, |_| {
                main();
                0
            }));
        }
    }

    /// The command that starts a child, with pipes for its input and output. Dropping the child kills it.
    pub fn command(&self) -> io::Result<Command> {
        if !self.is_hooked.load(Ordering::Relaxed) {
            return Err(io::Error::other("this program doesn't run the code that comes before `main`"));
        }
        // This path still leads to the running program after an upgrade has replaced its file.
        let linux = PathBuf::from("/proc/self/exe");
        let mut command = Command::new(if linux.exists() { linux } else { std::env::current_exe()? });
        command.arg0(self.name).env_clear().env(ROLE_VARIABLE, self.name).current_dir("/");
        // Ctrl-C at the terminal is for the engine, which decides what becomes of the child.
        command.process_group(0).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        Ok(command)
    }
}

/// Keeps the calling child from opening files and starting threads or processes. Returns whether that worked.
pub fn restrict() -> bool {
    let none = Rlimit { current: Some(0), maximum: Some(0) };
    [Resource::Nofile, Resource::Nproc, Resource::Core].into_iter().all(|it| setrlimit(it, none).is_ok())
}
