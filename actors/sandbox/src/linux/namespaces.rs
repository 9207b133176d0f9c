//! Entering new namespaces.

use std::{fs, io};

use rustix::process::{self, DumpableBehavior, Signal, WaitOptions, WaitStatus};

use super::{Context, files, filters, sys};

const OTHERS: i32 = libc::CLONE_NEWPID | libc::CLONE_NEWNET | libc::CLONE_NEWIPC | libc::CLONE_NEWUTS;
/// From this version, the kernel counts a user's processes for each user namespace.
const OLDEST_KERNEL: (u32, u32) = (5, 14);

/// Confines the calling process, which must have one thread, to the descriptors that it has open. It then sees no
/// file, network or other process.
///
/// Returns `false` if the machine has no sandbox; the process is then only kept from making sockets. After an
/// error, the process must exit.
pub fn isolate() -> io::Result<bool> {
    let is_whole = enter().is_ok() && files::empty_root().is_ok();
    filters::drop_capabilities()?;
    Ok(filters::restrict_calls(false).is_ok() && is_whole)
}

/// Returns in a new process, which is pid 1 of new namespaces and has every capability in them. The calling
/// process waits for it, and exits with its status.
pub fn enter() -> io::Result<()> {
    if kernel() < OLDEST_KERNEL {
        return Err(io::Error::other("it needs Linux 5.14 or later"));
    }
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    sys::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)
        .and_then(|()| fs::write("/proc/self/setgroups", "deny"))
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{user} {user} 1")))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{group} {group} 1")))
        .and_then(|()| sys::mount(c"none", "/", libc::MS_REC | libc::MS_PRIVATE, ""))
        .context("this user may not use user namespaces")?;
    // These come last, since a process with a new pid namespace can't start a thread unless it forks.
    sys::unshare(OTHERS).context("namespaces for processes and the network can't be made")?;
    if !sys::fork()? {
        let ended = rustix::io::retry_on_intr(|| process::wait(WaitOptions::empty()));
        sys::exit(ended.ok().flatten().map_or(1, |(_, status)| shell_status(status)));
    }
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // If the machine runs out of memory, the kernel kills these processes first.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // A new session has no terminal to type into.
    process::setsid()?;
    Ok(())
}

/// The status as a shell gives it.
pub fn shell_status(status: WaitStatus) -> i32 {
    status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(1)
}

/// The kernel's major and minor version.
pub fn kernel() -> (u32, u32) {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}
