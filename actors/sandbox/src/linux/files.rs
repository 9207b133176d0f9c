//! Building the sandbox's file system from mounts.
//!
//! While it is built, the machine's files are at `/old` and the sandbox's at `/new`. Another command may change
//! them meanwhile, so each path is opened once without following links, and mounted by its descriptor.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    os::{
        fd::OwnedFd,
        unix::fs::{FileTypeExt, symlink},
    },
    path::{Path, PathBuf},
};

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY, MS_NODEV, MS_NOEXEC, MS_NOSUID};
use rustix::{
    fs::{self as rfs, AtFlags, FileType, Mode, OFlags, ResolveFlags},
    process::{chdir, pivot_root},
};

use super::{Context, sys};
use crate::{Plan, View};

const WRITABLE: u64 = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
const READ_ONLY: u64 = WRITABLE | MOUNT_ATTR_RDONLY;
const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
/// The address of the name server that the caller provides.
pub const NAME_SERVER: &str = "127.0.0.53";

/// Replaces the root with an empty, read-only folder.
pub fn empty_root() -> io::Result<()> {
    stage()?;
    sys::restrict(&open("/new", "")?, READ_ONLY, false)?;
    enter_new_root()
}

/// Replaces the root with the plan's views. `sockets` are Unix sockets of the machine, to be hidden where a view
/// would show them. `tune` runs while the new `/proc` is still writable.
pub fn build(
    plan: &Plan,
    sockets: Vec<PathBuf>,
    tune: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<()> {
    let mut views = plan.views.clone();
    views.retain(|path, _| !path.starts_with("/proc") && !path.starts_with("/dev"));
    views.extend(sockets.into_iter().map(|socket| (socket, View::Hidden)));
    stage()?;
    let mut tree = Tree { made: BTreeMap::new(), own: vec![open("/new", "")?], pinned: BTreeSet::new() };
    for folder in ["/new/dev", "/new/proc", "/pins"] {
        fs::create_dir(folder)?;
    }
    tmpfs("/pins", "")?;
    rfs::open("/closed", OFlags::CREATE | OFlags::CLOEXEC, Mode::empty())?;
    for (path, view) in &views {
        let has_more_below =
            views.range(path.clone()..).nth(1).is_some_and(|(next, _)| next.starts_with(path));
        tree.add(path, view, has_more_below).context(format_args!("{} can't be mounted", path.display()))?;
    }
    fs::write("/resolv.conf", format!("nameserver {NAME_SERVER}\n"))?;
    // This covers the link itself where the file is one.
    if let Ok(target) = open("/new", "etc/resolv.conf") {
        bind(&open("/resolv.conf", "")?, &target, READ_ONLY)?;
    }
    devices(plan.limits.memory_bytes).context("/dev can't be made")?;
    // The pins must stay mounted somewhere, and below /proc nobody sees them.
    bind(&open("/pins", "")?, &open("/new", "proc")?, READ_ONLY)?;
    sys::mount(c"proc", "/new/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, "")
        .context("a new /proc can't be mounted, as in a container that masks parts of it")?;
    tune(Path::new("/new/proc"))?;
    tree.own.extend([open("/new", "proc")?, open("/new", "dev")?]);
    tree.own.iter().try_for_each(|mount| sys::restrict(mount, MOUNT_ATTR_RDONLY, false))?;
    enter_new_root()
}

/// The paths of the Unix sockets that are bound in this process's network namespace.
pub fn bound_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let named: BTreeSet<&str> = table.lines().filter_map(|line| Some(line.split_once(" /")?.1)).collect();
    let paths = named.into_iter().filter_map(|name| Path::new("/").join(name).canonicalize().ok());
    paths.filter(|path| path.metadata().is_ok_and(|found| found.file_type().is_socket())).collect()
}

struct Tree<'a> {
    /// The views that are mounted so far.
    made: BTreeMap<&'a Path, &'a View>,
    /// The sandbox's own file systems. They become read-only once they have their mount points.
    own: Vec<OwnedFd>,
    pinned: BTreeSet<&'a Path>,
}

impl<'a> Tree<'a> {
    fn add(&mut self, path: &'a Path, view: &'a View, has_more_below: bool) -> io::Result<()> {
        let above = path.ancestors().find_map(|folder| self.made.get_key_value(folder));
        let (top, outer) = above.map_or((Path::new("/"), &View::Hidden), |(top, outer)| (*top, *outer));
        let is_real = matches!(outer, View::Read | View::Write);
        let source = match view {
            _ if view == outer || matches!(outer, View::Link(_)) => return Ok(()),
            View::Hidden | View::Link(_) if is_real == matches!(view, View::Link(_)) => return Ok(()),
            View::Link(target) => {
                let (folder, name) = self.make_parent(path, top, outer)?;
                let _ = rfs::symlinkat(target, folder, name);
                self.made.insert(path, view);
                return Ok(());
            }
            View::Folder(other) => open("/old", other),
            View::Text(content) => {
                let spare = format!("/text{}", self.made.len());
                fs::write(&spare, content)?;
                open(&spare, "")
            }
            View::Read | View::Write | View::Hidden => open("/old", path),
        };
        let Ok(source) = source else { return Ok(()) };
        let is_folder = FileType::from_raw_mode(rfs::fstat(&source)?.st_mode) == FileType::Directory;
        if !is_real && path != top {
            let (folder, name) = self.make_parent(path, top, outer)?;
            make(&folder, name, is_folder)?;
        }
        let target = open("/new", path)?;
        match view {
            // In a folder that can be searched, Git would take the hidden files for deleted.
            View::Hidden if is_folder => {
                self.cover(&target, if has_more_below { "mode=111" } else { "mode=0" })?
            }
            View::Hidden => bind(&open("/closed", "")?, &target, READ_ONLY)?,
            View::Read | View::Text(_) => bind(&source, &target, READ_ONLY)?,
            _ => bind(&source, &target, WRITABLE)?,
        }
        if *outer == View::Write {
            path.ancestors()
                .skip(1)
                .take_while(|folder| *folder != top)
                .try_for_each(|folder| self.pin(folder))?;
        }
        self.made.insert(path, view);
        Ok(())
    }

    /// Creates the folders from `top` down to a mount point, and returns the last with the mount point's name.
    fn make_parent(&mut self, path: &'a Path, top: &Path, outer: &View) -> io::Result<(OwnedFd, &'a Path)> {
        let steps: Vec<&Path> = path.ancestors().skip(1).take_while(|folder| *folder != top).collect();
        let name = |path: &'a Path| Path::new(path.file_name().unwrap_or_default());
        let mut folder = open("/new", top)?;
        for &step in steps.iter().rev() {
            make(&folder, name(step), true)?;
            // Otherwise a write next to the mount point would seem to work, and be lost.
            if matches!(outer, View::Folder(_)) && step.parent() == Some(top) {
                self.cover(&open("/new", step)?, "mode=755")?;
                self.made.insert(step, &View::Hidden);
            }
            folder = open("/new", step)?;
        }
        Ok((folder, name(path)))
    }

    /// Mounts an empty file system over a folder.
    fn cover(&mut self, target: &OwnedFd, options: &str) -> io::Result<()> {
        let spare = format!("/empty{}", self.own.len());
        fs::create_dir(&spare)?;
        tmpfs(&spare, options)?;
        let empty = sys::clone_tree(&open(&spare, "")?)?;
        sys::attach(&empty, target)?;
        self.own.push(empty);
        Ok(())
    }

    /// Keeps a folder from being renamed, which the kernel refuses for a mount point anywhere in the namespace.
    /// The mount is out of sight, since one at the folder's own path would stop moves into and out of it.
    fn pin(&mut self, folder: &'a Path) -> io::Result<()> {
        if !self.pinned.insert(folder) {
            return Ok(());
        }
        let place = format!("/pins/{}", self.pinned.len());
        fs::create_dir(&place)?;
        bind(&open("/old", folder)?, &open(&place, "")?, READ_ONLY)?;
        tmpfs(&place, "")
    }
}

/// Opens a path below `root`, following no link. A link at its end is itself opened.
fn open(root: &str, path: impl AsRef<Path>) -> io::Result<OwnedFd> {
    let path: PathBuf =
        Path::new(root).components().chain(path.as_ref().components().skip_while(is_root)).collect();
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rfs::openat2(rfs::CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

fn is_root(step: &std::path::Component<'_>) -> bool {
    *step == std::path::Component::RootDir
}

/// Creates a mount point. A file or link that an earlier command left in its place is removed.
fn make(folder: &OwnedFd, name: &Path, is_folder: bool) -> io::Result<()> {
    let wanted = if is_folder { FileType::Directory } else { FileType::RegularFile };
    match rfs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(found) if FileType::from_raw_mode(found.st_mode) == wanted => return Ok(()),
        Ok(_) => rfs::unlinkat(folder, name, AtFlags::empty())?,
        Err(_) => {}
    }
    let made = match is_folder {
        true => rfs::mkdirat(folder, name, Mode::from(0o755)),
        false => rfs::mknodat(folder, name, wanted, Mode::from(0o644), 0),
    };
    made.or_else(|error| if error == rustix::io::Errno::EXIST { Ok(()) } else { Err(error.into()) })
}

fn bind(source: &OwnedFd, target: &OwnedFd, attributes: u64) -> io::Result<()> {
    let tree = sys::clone_tree(source)?;
    sys::restrict(&tree, attributes, true)?;
    sys::attach(&tree, target)
}

fn tmpfs(target: &str, options: &str) -> io::Result<()> {
    sys::mount(c"tmpfs", target, MS_NOSUID | MS_NODEV, options)
}

fn devices(shared_memory_bytes: u64) -> io::Result<()> {
    tmpfs("/new/dev", "mode=755")?;
    let dev = open("/new", "dev")?;
    for name in DEVICES {
        let Ok(device) = open("/old/dev", name) else { continue };
        make(&dev, Path::new(name), false)?;
        // A device on a read-only mount can still be written, but its mode can't be changed.
        bind(&device, &open("/new/dev", name)?, MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY)?;
    }
    let streams = [("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2")];
    for (name, target) in streams.into_iter().chain([("fd", "/proc/self/fd"), ("ptmx", "pts/ptmx")]) {
        symlink(target, Path::new("/new/dev").join(name))?;
    }
    ["pts", "shm"].into_iter().try_for_each(|name| make(&dev, Path::new(name), true))?;
    sys::mount(
        c"devpts",
        "/new/dev/pts",
        MS_NOSUID | MS_NOEXEC,
        "newinstance,ptmxmode=666,mode=620,max=256",
    )?;
    tmpfs("/new/dev/shm", &format!("size={},nr_inodes=65536", shared_memory_bytes.saturating_mul(2)))
}

/// Moves to a temporary root that has `/old` and an empty `/new`.
fn stage() -> io::Result<()> {
    // Any existing folder will do, since `pivot_root` uncovers it again.
    tmpfs("/dev", "mode=755").context("file systems can't be mounted")?;
    ["/dev/old", "/dev/new"].into_iter().try_for_each(fs::create_dir)?;
    tmpfs("/dev/new", "mode=755")?;
    pivot_root("/dev", "/dev/old").context("the root can't be changed")?;
    Ok(chdir("/")?)
}

fn enter_new_root() -> io::Result<()> {
    chdir("/new")?;
    pivot_root(".", ".")?;
    sys::detach(c".")?;
    Ok(chdir("/")?)
}
