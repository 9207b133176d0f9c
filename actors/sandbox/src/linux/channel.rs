//! The messages between the caller and init. Each is JSON, with at most one file descriptor.

use std::{
    io,
    net::SocketAddr,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::sys;
use crate::Ending;

/// The variable that tells this program that it was started as a sandbox's outer process.
pub const OUTER_VARIABLE: &str = "SILICA_SANDBOX_PROCESS";

/// From the caller to init.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The descriptor is a file with the plan.
    Prepare,
    Start,
    /// The answer to [`Report::Connecting`].
    Release {
        call: u64,
        serve: Option<SocketAddr>,
    },
    /// Asks for [`Report::Socket`].
    Socket {
        is_v6: bool,
    },
}

/// From init to the caller.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Failed(String),
    Ready,
    Proxy,
    Names,
    Address(SocketAddr),
    /// A process is about to connect to a loopback address, and waits.
    Connecting {
        call: u64,
        address: SocketAddr,
    },
    /// A new socket of the sandbox's network, if one could be made.
    Socket,
    Ended(Ending),
}

pub fn send(socket: impl AsFd, message: &impl Serialize, fd: Option<BorrowedFd<'_>>) -> io::Result<()> {
    sys::send(socket.as_fd(), &serde_json::to_vec(message)?, fd)
}

/// Takes a message that has arrived. It fails with `UnexpectedEof` once the other side has closed the socket.
pub fn receive<T: DeserializeOwned>(socket: impl AsFd) -> io::Result<(T, Option<OwnedFd>)> {
    let mut buffer = [0; 16 << 10];
    match sys::receive(socket.as_fd(), &mut buffer)? {
        (0, _) => Err(io::ErrorKind::UnexpectedEof.into()),
        (length, fd) => Ok((serde_json::from_slice(&buffer[..length])?, fd)),
    }
}
