//! A sandbox for commands and scripts, made of Linux namespaces. It knows nothing of beings or the gate.
//!
//! ```text
//! caller ── outer process ── init (pid 1) ── command
//!    └──────── control socket ──┘
//! ```
//!
//! The outer process is the caller's own program, started again. It creates the namespaces. Init builds the file
//! system, watches the limits and reports connections. When the control socket closes, init exits, and the kernel
//! then kills every process in the sandbox.

#[cfg(target_os = "linux")]
mod linux;
mod plan;
#[cfg(not(target_os = "linux"))]
mod unsupported;

#[cfg(target_os = "linux")]
pub use linux::{Network, Sandbox, isolate, listens_on};
pub use plan::{Ending, Entrance, Limit, Limits, Plan, View};
#[cfg(not(target_os = "linux"))]
pub use unsupported::{Network, Sandbox, isolate, listens_on};

/// Checks that this machine can give a whole sandbox, by running a command in one. The error says what is missing.
pub async fn check() -> std::io::Result<()> {
    let system = ["/bin", "/lib", "/lib64", "/nix", "/usr"].map(std::path::Path::new);
    let mut plan = Plan::new(["/bin/sh", "-c", ":"], "/");
    system.into_iter().for_each(|path| plan.show(path));
    let mut sandbox = Sandbox::prepare(&plan).await?;
    sandbox.start()?;
    match sandbox.wait().await? {
        Ending::Exited(0) => Ok(()),
        other => Err(std::io::Error::other(format!("a trial command ended with {other:?}"))),
    }
}
