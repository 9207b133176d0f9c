//! What namespaces leave open: capabilities, risky system calls, and Unix sockets in shared folders.

use std::{collections::BTreeMap, error::Error, io, os::fd::OwnedFd};

use landlock::{AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::{Context, sys};

/// On x86-64, each system call has a second number with this bit set.
const X32: i64 = 0x4000_0000;
/// Calls that reach the whole kernel or the user's keys, or that would get past the other filters.
const MISSING: [i64; 8] = [
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_io_uring_setup,
    libc::SYS_keyctl,
    libc::SYS_perf_event_open,
    libc::SYS_request_key,
    libc::SYS_syslog,
    libc::SYS_userfaultfd,
];

type Outcome<T> = Result<T, Box<dyn Error>>;

pub fn drop_capabilities() -> io::Result<()> {
    let none = CapabilitySet::empty();
    rustix::thread::set_no_new_privs(true)?;
    Ok(rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?)
}

/// Filters the system calls of this process and its children. Only a command may make sockets and processes.
pub fn restrict_calls(is_command: bool) -> io::Result<()> {
    let install = || -> Outcome<()> {
        let refuse = |calls: Vec<(i64, Vec<SeccompRule>)>, errno: i32| -> Outcome<()> {
            Ok(seccompiler::apply_filter(&compile(calls, SeccompAction::Errno(errno.cast_unsigned()))?)?)
        };
        refuse(MISSING.map(|call| (call, Vec::new())).into(), libc::ENOSYS)?;
        if !is_command {
            let calls = [libc::SYS_socket, libc::SYS_socketpair, libc::SYS_execve, libc::SYS_execveat];
            return refuse(calls.map(|call| (call, Vec::new())).into(), libc::EPERM);
        }
        // It would take disk space faster than that is watched. The C library then writes the blocks instead.
        refuse(vec![(libc::SYS_fallocate, Vec::new())], libc::EOPNOTSUPP)?;
        // Other families, such as vsock, are not kept to the network namespace.
        let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
        let other_family = first_argument(SeccompCmpOp::Ne, &families)?;
        // Lower limits would keep init from watching the command.
        let of_init = first_argument(SeccompCmpOp::Eq, &[1])?;
        refuse(vec![(libc::SYS_socket, other_family), (libc::SYS_prlimit64, of_init)], libc::EPERM)
    };
    install().context("seccomp filters can't be installed")
}

/// Holds each `connect` of this process's children until it is released through the returned descriptor.
pub fn hold_connections() -> io::Result<OwnedFd> {
    let mut program =
        compile(vec![(libc::SYS_connect, Vec::new())], SeccompAction::Trace(0)).context("seccomp")?;
    // The compiler has no action for notifications, so another stands in for it.
    for instruction in program.iter_mut().filter(|instruction| instruction.k == libc::SECCOMP_RET_TRACE) {
        instruction.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    sys::install_notifying_filter(&program)
}

/// Keeps this process from every Unix socket that was made outside, where the kernel's Landlock can.
pub fn refuse_outside_sockets() -> io::Result<()> {
    let restrict = || -> Outcome<()> {
        // Any rule on files forbids moves between folders, unless they are allowed.
        let moves = PathBeneath::new(PathFd::new("/")?, AccessFs::Refer);
        let ruleset = Ruleset::default().handle_access(AccessFs::ResolveUnix | AccessFs::Refer)?;
        Ok(ruleset.create()?.add_rule(moves)?.restrict_self().map(drop)?)
    };
    restrict().context("Landlock")
}

/// A rule that holds if the call's first argument compares like this with each value.
fn first_argument(comparison: SeccompCmpOp, values: &[i32]) -> Outcome<Vec<SeccompRule>> {
    let condition = |&value: &i32| {
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, comparison.clone(), value.cast_unsigned().into())
    };
    Ok(vec![SeccompRule::new(values.iter().map(condition).collect::<Result<_, _>>()?)?])
}

/// A filter that takes `action` on these calls: always, or when one of their rules holds.
fn compile(calls: Vec<(i64, Vec<SeccompRule>)>, action: SeccompAction) -> Outcome<BpfProgram> {
    let mut rules = BTreeMap::from_iter(calls);
    if cfg!(target_arch = "x86_64") {
        rules.extend(rules.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    }
    Ok(SeccompFilter::new(rules, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?
        .try_into()?)
}
