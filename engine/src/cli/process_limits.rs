//! The system's limits on the process.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Commands inherit the limit, and some programs start slowly under a much higher one. macOS may take only the second.
const OPEN_FILES: [u64; 2] = [65_536, 10_240];

/// Raises the soft limit on open files, and makes a write past the limit on file size fail like one to a full disk.
pub fn prepare() -> io::Result<()> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let mut higher = OPEN_FILES
        .into_iter()
        .map(|files| files.min(maximum.unwrap_or(files)))
        .filter(|&files| current.is_some_and(|current| current < files));
    higher.any(|files| setrlimit(Resource::Nofile, Rlimit { current: Some(files), maximum }).is_ok());
    // The handler stays for the life of the process. Unlike ignoring the signal, it is not passed on to commands.
    signal(SignalKind::from_raw(nix::libc::SIGXFSZ)).map(drop)
}
