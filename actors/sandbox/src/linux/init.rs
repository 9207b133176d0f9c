//! The sandbox's first process. It has one thread, and keeps the capabilities that its command lacks, so the
//! command can neither signal nor inspect it.

use std::{
    fs, io,
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, UdpSocket},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::Path,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use rustix::process::{self, Pid, PidfdFlags, Resource, Rlimit, WaitOptions};

use super::{
    Context,
    channel::{self, OUTER_VARIABLE, Order, Report},
    files, filters, namespaces, sys,
    usage::{THREADS_PER_PROCESS, Usage},
};
use crate::{Ending, Limits, Plan};

/// How often usage is measured, unless measuring would then take more than a tenth of the time.
const INTERVAL: Duration = Duration::from_millis(40);
/// From this version, each pid namespace has its own `pid_max`. Before it, the setting is the machine's.
const OWN_PID_MAX: (u32, u32) = (6, 14);
/// The kernel doesn't reuse pids below this.
const RESERVED_PIDS: u64 = 300;

/// Whether the constructor ran in this process, and so will in its child.
pub static IS_HOOKED: AtomicBool = AtomicBool::new(false);

#[allow(unsafe_code, reason = "it runs before `main`, where it needs nothing that `main` sets up")]
mod constructor {
    ctor::declarative::ctor! {
        #[ctor(unsafe)]
        fn before_main() {
            super::run_if_outer();
        }
    }
}

fn run_if_outer() {
    IS_HOOKED.store(true, Ordering::Relaxed);
    if std::env::var_os(OUTER_VARIABLE).is_some() {
        let stdin = io::stdin();
        let report = run(stdin.as_fd()).map_or_else(|error| Report::Failed(error.to_string()), Report::Ended);
        let _ = channel::send(&stdin, &report, None);
        sys::exit(0);
    }
}

fn run(control: BorrowedFd<'_>) -> io::Result<Ending> {
    let next_order = || sys::poll([control], None).and_then(|_| channel::receive::<Order>(control));
    let file = fs::File::from(next_order()?.1.ok_or(io::ErrorKind::InvalidInput)?);
    let plan: Plan = serde_json::from_str(&io::read_to_string(file)?)?;
    let (sockets, has_own_pid_max) = (files::bound_sockets(), namespaces::kernel() >= OWN_PID_MAX);
    raise_open_files(|| {
        namespaces::enter()?;
        files::build(&plan, sockets, |proc| tune(proc, plan.limits, has_own_pid_max))
    })?;
    sys::close_inherited_on_exec()?;
    sys::raise_loopback().context("the loopback interface can't be raised")?;
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut command = command(&plan, proxy.local_addr()?)?;
    channel::send(control, &Report::Proxy, Some(proxy.as_fd()))?;
    channel::send(control, &Report::Names, Some(UdpSocket::bind((files::NAME_SERVER, 53))?.as_fd()))?;
    drop(proxy);
    filters::restrict_calls(true)?;
    // A process can have only one such filter, and some containers have taken it. The proxy works without it.
    let connections = filters::hold_connections().ok();
    channel::send(control, &Report::Ready, None)?;

    next_order()?;
    let usage = Usage::new(&plan)?;
    let child = command.spawn().context(format_args!("{:?} can't be started", command.get_program()))?;
    supervise(control, Pid::from_child(&child), connections.as_ref(), &usage)
}

/// Runs `work` with as many open files as the system allows, since each hidden folder takes one.
fn raise_open_files(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let usual = process::getrlimit(Resource::Nofile);
    process::setrlimit(Resource::Nofile, Rlimit { current: usual.maximum, ..usual })?;
    work()?;
    Ok(process::setrlimit(Resource::Nofile, usual)?)
}

/// The kernel refuses more threads than this. It is above the limit, so that init sees the command go past that.
fn most_threads(limits: Limits) -> u64 {
    limits.processes * THREADS_PER_PROCESS + 16
}

/// Changes the kernel's settings for the new namespaces.
fn tune(proc: &Path, limits: Limits, has_own_pid_max: bool) -> io::Result<()> {
    // In a user namespace of its own, a command could mount memory that nobody counts.
    fs::write(proc.join("sys/user/max_user_namespaces"), "0")
        .context("nested namespaces can't be forbidden")?;
    // `RLIMIT_NPROC` doesn't hold for root.
    if has_own_pid_max && process::geteuid().is_root() {
        let _ =
            fs::write(proc.join("sys/kernel/pid_max"), (most_threads(limits) + RESERVED_PIDS).to_string());
    }
    Ok(())
}

fn command(plan: &Plan, proxy: SocketAddr) -> io::Result<Command> {
    let (program, arguments) = plan.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    process::chdir(&plan.folder).context(plan.folder.display())?;
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(&plan.variables).stdin(Stdio::null());
    let proxy = format!("http://{proxy}");
    for (name, value) in
        [("http_proxy", &*proxy), ("https_proxy", &proxy), ("no_proxy", "localhost,127.0.0.1,0.0.0.0,::1")]
    {
        command.env(name, value).env(name.to_uppercase(), value);
    }
    let limits = plan.limits;
    sys::before_exec(&mut command, move || {
        process::setsid()?;
        let bounds = [
            (Resource::Fsize, limits.disk_bytes),
            (Resource::Nproc, most_threads(limits)),
            (Resource::Core, 0),
        ];
        for (resource, most) in bounds {
            let most = Some(most.min(process::getrlimit(resource).maximum.unwrap_or(u64::MAX)));
            process::setrlimit(resource, Rlimit { current: most, maximum: most })?;
        }
        filters::refuse_outside_sockets()?;
        filters::drop_capabilities()
    });
    Ok(command)
}

/// Serves the caller and watches the command, until that ends or goes past a limit.
fn supervise(
    control: BorrowedFd<'_>,
    child: Pid,
    connections: Option<&OwnedFd>,
    usage: &Usage,
) -> io::Result<Ending> {
    let exited = process::pidfd_open(child, PidfdFlags::empty())?;
    let mut next_measure = Instant::now() + INTERVAL;
    loop {
        let watched = [control, connections.unwrap_or(&exited).as_fd(), exited.as_fd()];
        let [has_order, is_connecting, _] =
            sys::poll(watched, Some(next_measure.saturating_duration_since(Instant::now())))?;
        while let Ok(Some((ended, status))) = process::wait(WaitOptions::NOHANG) {
            if ended == child {
                return Ok(Ending::Exited(namespaces::shell_status(status)));
            }
        }
        if has_order {
            obey(control, connections)?;
        }
        if let Some(connections) = connections.filter(|_| is_connecting)
            && let Ok(call) = sys::held_call(connections)
        {
            match loopback_address(&call) {
                Some(address) => {
                    channel::send(control, &Report::Connecting { call: call.id, address }, None)?
                }
                None => sys::release_call(connections, call.id),
            }
        }
        let now = Instant::now();
        if now >= next_measure {
            if let Some(limit) = usage.exceeded()? {
                return Ok(Ending::Exceeded(limit));
            }
            next_measure = now + (now.elapsed() * 10).clamp(INTERVAL, INTERVAL * 10);
        }
    }
}

fn obey(control: BorrowedFd<'_>, connections: Option<&OwnedFd>) -> io::Result<()> {
    match channel::receive(control)?.0 {
        Order::Release { call, serve } => {
            // Binding fails if the command's own server has the address, or the caller has it already.
            if let Some((address, Ok(listener))) = serve.map(|address| (address, TcpListener::bind(address)))
            {
                channel::send(control, &Report::Address(address), Some(listener.as_fd()))?;
            }
            connections.into_iter().for_each(|connections| sys::release_call(connections, call));
            Ok(())
        }
        Order::Socket { is_v6 } => {
            channel::send(control, &Report::Socket, sys::tcp_socket(is_v6).ok().as_ref().map(AsFd::as_fd))
        }
        Order::Prepare | Order::Start => Ok(()),
    }
}

/// The address of a held `connect`, if it is for TCP on loopback. The process may change it once it is read, which gains
/// nothing: the network namespace is what confines it.
fn loopback_address(call: &libc::seccomp_notif) -> Option<SocketAddr> {
    let mut bytes = [0; 24];
    let length = usize::try_from(call.data.args[2]).ok()?.min(bytes.len());
    sys::read_memory(call.pid, call.data.args[1], &mut bytes[..length]).ok()?;
    let address = match u16::from_ne_bytes([bytes[0], bytes[1]]).into() {
        libc::AF_INET => IpAddr::from(<[u8; 4]>::try_from(&bytes[4..8]).ok()?),
        libc::AF_INET6 => IpAddr::from(<[u8; 16]>::try_from(&bytes[8..]).ok()?).to_canonical(),
        _ => return None,
    };
    let address = if address.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { address };
    let port = u16::from_be_bytes([bytes[2], bytes[3]]);
    // `getaddrinfo` connects a UDP socket even to the address that a server is about to bind.
    let is_tcp = || {
        let (socket, mut protocol) = (format!("/proc/{}/fd/{}", call.pid, call.data.args[0] as i32), [0; 16]);
        rustix::fs::getxattr(socket, "system.sockprotoname", &mut protocol).is_ok()
            && protocol.starts_with(b"TCP")
    };
    (address.is_loopback() && is_tcp()).then_some(SocketAddr::new(address, port))
}
