//! Safe wrappers for the system calls that the standard library and the enabled parts of rustix lack.
#![allow(unsafe_code, reason = "each block is one system call, on memory that outlives it")]

use std::{
    ffi::{CStr, CString},
    io,
    mem::{size_of, zeroed},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
        unix::{ffi::OsStrExt, process::CommandExt},
    },
    path::Path,
    process::Command,
    ptr,
    time::Duration,
};

use libc::{c_int, c_long, c_ulong};
use tokio::io::{Interest, unix::AsyncFd};

fn checked(result: impl Into<c_long>) -> io::Result<c_long> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}

/// Takes ownership of the descriptor that a system call has just returned.
fn owned(result: impl Into<c_long>) -> io::Result<OwnedFd> {
    checked(result).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

pub fn unshare(flags: c_int) -> io::Result<()> {
    checked(unsafe { libc::unshare(flags) }).map(drop)
}

/// Returns whether this is the child. The process must have one thread, which a new user namespace proves.
pub fn fork() -> io::Result<bool> {
    checked(unsafe { libc::fork() }).map(|pid| pid == 0)
}

/// Exits without running the destructors of a program whose constructors have not all run.
pub fn exit(status: i32) -> ! {
    unsafe { libc::_exit(status) }
}

/// Runs `prepare` in the command's process before its program starts. This process must have one thread.
pub fn before_exec(command: &mut Command, prepare: impl FnMut() -> io::Result<()> + Send + Sync + 'static) {
    unsafe { command.pre_exec(prepare) };
}

/// Keeps descriptors that this process inherited from the programs that it starts.
pub fn close_inherited_on_exec() -> io::Result<()> {
    checked(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) }).map(drop)
}

pub fn mount(kind: &CStr, target: impl AsRef<Path>, flags: c_ulong, options: &str) -> io::Result<()> {
    let (target, options) = (c_path(target.as_ref())?, CString::new(options)?);
    checked(unsafe {
        libc::mount(kind.as_ptr(), target.as_ptr(), kind.as_ptr(), flags, options.as_ptr().cast())
    })
    .map(drop)
}

pub fn detach(target: &CStr) -> io::Result<()> {
    checked(unsafe { libc::umount2(target.as_ptr(), libc::MNT_DETACH) }).map(drop)
}

/// Makes a copy of the mounts at and below an opened path, attached nowhere.
pub fn clone_tree(source: &OwnedFd) -> io::Result<OwnedFd> {
    let flags =
        libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | (libc::AT_RECURSIVE | libc::AT_EMPTY_PATH) as u32;
    owned(unsafe { libc::syscall(libc::SYS_open_tree, source.as_raw_fd(), c"".as_ptr(), flags) })
}

/// Sets `MOUNT_ATTR_` flags on a mount, and with `recursive` on those below it.
pub fn restrict(mount: &OwnedFd, attributes: u64, recursive: bool) -> io::Result<()> {
    let change = [attributes, 0, 0, 0];
    let (fd, flags) =
        (mount.as_raw_fd(), libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 });
    let size = size_of_val(&change);
    checked(unsafe { libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, change.as_ptr(), size) })
        .map(drop)
}

pub fn attach(tree: &OwnedFd, target: &OwnedFd) -> io::Result<()> {
    let (from, to, empty) = (tree.as_raw_fd(), target.as_raw_fd(), c"".as_ptr());
    let flags = libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_EMPTY_PATH;
    checked(unsafe { libc::syscall(libc::SYS_move_mount, from, empty, to, empty, flags) }).map(drop)
}

pub fn tcp_socket(is_v6: bool) -> io::Result<OwnedFd> {
    let family = if is_v6 { libc::AF_INET6 } else { libc::AF_INET };
    owned(unsafe { libc::socket(family, libc::SOCK_STREAM | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK, 0) })
}

pub fn raise_loopback() -> io::Result<()> {
    let (socket, mut request) = (tcp_socket(false)?, unsafe { zeroed::<libc::ifreq>() });
    (request.ifr_name[0], request.ifr_name[1]) = (b'l' as _, b'o' as _);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}

/// A pair of connected sockets that keep the bounds of messages.
pub fn socket_pair() -> io::Result<[OwnedFd; 2]> {
    let (mut pair, kind) = ([0; 2], libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC);
    checked(unsafe { libc::socketpair(libc::AF_UNIX, kind, 0, pair.as_mut_ptr()) })?;
    Ok([owned(pair[0])?, owned(pair[1])?])
}

/// Lets the async runtime wait until a descriptor can be read.
pub fn register(fd: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    Ok(unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }?)
}

/// Ends the sending direction, also for other holders of the socket.
pub fn shut_down(socket: impl AsFd) {
    unsafe { libc::shutdown(socket.as_fd().as_raw_fd(), libc::SHUT_WR) };
}

/// A control message with one descriptor.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    fd: RawFd,
}

fn message(bytes: &mut libc::iovec, rights: Option<&mut Rights>) -> libc::msghdr {
    let mut message: libc::msghdr = unsafe { zeroed() };
    (message.msg_iov, message.msg_iovlen) = (bytes, 1);
    if let Some(rights) = rights {
        (message.msg_control, message.msg_controllen) =
            (ptr::from_mut(rights).cast(), size_of::<Rights>() as _);
    }
    message
}

pub fn send(socket: BorrowedFd<'_>, bytes: &[u8], fd: Option<BorrowedFd<'_>>) -> io::Result<()> {
    let mut rights = fd.map(|fd| {
        let mut header: libc::cmsghdr = unsafe { zeroed() };
        (header.cmsg_level, header.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
        header.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<RawFd>()) as _;
        Rights { header, fd: fd.as_raw_fd() }
    });
    let mut bytes = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    let message = message(&mut bytes, rights.as_mut());
    checked(unsafe { libc::sendmsg(socket.as_raw_fd(), &message, libc::MSG_NOSIGNAL) } as c_long).map(drop)
}

/// Receives a message, and returns its length and its descriptor. It never waits.
pub fn receive(socket: BorrowedFd<'_>, buffer: &mut [u8]) -> io::Result<(usize, Option<OwnedFd>)> {
    let mut rights: Rights = unsafe { zeroed() };
    let mut bytes = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let (mut message, flags) =
        (message(&mut bytes, Some(&mut rights)), libc::MSG_CMSG_CLOEXEC | libc::MSG_DONTWAIT);
    let length = checked(unsafe { libc::recvmsg(socket.as_raw_fd(), &mut message, flags) } as c_long)?;
    let has_fd = rights.header.cmsg_type == libc::SCM_RIGHTS;
    Ok((length as usize, has_fd.then(|| owned(rights.fd)).transpose()?))
}

/// Waits until a descriptor can be read or is closed, and says which ones.
pub fn poll<const N: usize>(fds: [BorrowedFd<'_>; N], timeout: Option<Duration>) -> io::Result<[bool; N]> {
    let mut polled = fds.map(|fd| libc::pollfd { fd: fd.as_raw_fd(), events: libc::POLLIN, revents: 0 });
    let milliseconds = timeout.map_or(-1, |timeout| timeout.as_millis() as c_int + 1);
    match checked(unsafe { libc::poll(polled.as_mut_ptr(), N as _, milliseconds) }) {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(polled.map(|fd| fd.revents != 0)),
    }
}

/// Installs a seccomp filter, and returns the descriptor on which it reports the calls that it holds.
pub fn install_notifying_filter(program: &[seccompiler::sock_filter]) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut().cast() };
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    owned(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) })
}

/// The next system call that the filter holds.
pub fn held_call(filter: &OwnedFd) -> io::Result<libc::seccomp_notif> {
    let mut call: libc::seccomp_notif = unsafe { zeroed() };
    checked(unsafe { libc::ioctl(filter.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) })
        .map(|_| call)
}

/// Lets a held call go on. Its process may be gone by now, which is no error.
pub fn release_call(filter: &OwnedFd, id: u64) {
    let answer =
        libc::seccomp_notif_resp { id, val: 0, error: 0, flags: libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as _ };
    unsafe { libc::ioctl(filter.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
}

/// Reads another process's memory.
pub fn read_memory(pid: u32, address: u64, buffer: &mut [u8]) -> io::Result<()> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as _, iov_len: buffer.len() };
    checked(unsafe { libc::process_vm_readv(pid as _, &local, 1, &remote, 1, 0) } as c_long).map(drop)
}
