//! What a sandbox is asked to run, and what it reports.

use std::{
    collections::BTreeMap,
    net::{SocketAddr, TcpListener, UdpSocket},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

/// A command, and all that it may use.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The folder that it starts in.
    pub folder: PathBuf,
    /// Its whole environment, but for the variables that name the proxy.
    pub variables: BTreeMap<String, String>,
    /// The file system. A view holds for all below its path, down to the next view. Paths must have no link in
    /// them, and those that don't exist are skipped. `/dev` and `/proc` are always the sandbox's own.
    pub views: BTreeMap<PathBuf, View>,
    /// The bounds on its resources.
    pub limits: Limits,
}

impl Plan {
    /// A plan with an empty file system, no variables and modest limits.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>, folder: impl Into<PathBuf>) -> Self {
        Self {
            command: command.into_iter().map(Into::into).collect(),
            folder: folder.into(),
            variables: BTreeMap::new(),
            views: BTreeMap::new(),
            limits: Limits { memory_bytes: 1 << 30, disk_bytes: 1 << 30, processes: 256 },
        }
    }

    /// The view that holds for a path, with the path that it was given for.
    pub fn view_of<'a>(&self, path: &'a Path) -> Option<(&'a Path, &View)> {
        path.ancestors().find_map(|top| Some((top, self.views.get(top)?)))
    }

    /// Makes a path readable, also if it is or passes a link. A view that the plan already has stays.
    pub fn show(&mut self, path: &Path) {
        let Ok(resolved) = path.canonicalize() else { return };
        if resolved != path {
            self.views.entry(path.to_owned()).or_insert(View::Link(resolved.clone()));
        }
        self.views.entry(resolved).or_insert(View::Read);
    }
}

/// How a path appears in the sandbox.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum View {
    /// The real thing, with its content, mode and times fixed. Inside a writable folder, neither it nor a folder
    /// above it can be renamed or removed.
    Read,
    /// The real thing, writable.
    Write,
    /// A stand-in that can't be opened. It is held in place as `Read` is.
    Hidden,
    /// Another folder in its place, writable.
    Folder(PathBuf),
    /// A file with this content in its place, read-only.
    Text(String),
    /// A link to this target, unless a view above shows the real path.
    Link(PathBuf),
}

/// Bounds on all of a command's processes together.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    /// Memory in use, shared memory included. It is never more than three quarters of the machine's.
    pub memory_bytes: u64,
    /// The size of one file, and the disk space that the command takes in all.
    pub disk_bytes: u64,
    /// Processes at once. There may be four times as many threads.
    pub processes: u64,
}

/// A bound that a command went past.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    /// This many bytes of memory.
    Memory(u64),
    /// [`Limits::disk_bytes`].
    Disk,
    /// It was about to fill a disk.
    FreeSpace,
    /// [`Limits::processes`].
    Processes,
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// By itself, with this status. If a signal killed it, the status is 128 plus the signal's number.
    Exited(i32),
    /// The sandbox killed it.
    Exceeded(Limit),
}

/// A socket inside the sandbox that the caller serves. These are the command's only ways out.
#[derive(Debug)]
pub enum Entrance {
    /// The HTTP proxy that the command's variables name.
    Proxy(TcpListener),
    /// The name server in the command's `/etc/resolv.conf`.
    Names(UdpSocket),
    /// A loopback address that the command connects to, and that the caller chose to serve.
    Address(SocketAddr, TcpListener),
}
