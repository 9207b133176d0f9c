//! Measuring what a command's processes use, from the sandbox's own `/proc`.
//!
//! An ordinary user has no control group to set limits on, so init measures many times a second.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::fs::{statfs, statvfs};

use crate::{Limit, Limits, Plan, View};

pub const THREADS_PER_PROCESS: u64 = 4;
/// A command is stopped before it leaves a disk less than this, so that the engine can still write its log.
const RESERVE_BYTES: u64 = 256 << 20;
/// A free inode counts as this much free space.
const INODE_BYTES: u64 = 4096;

pub struct Usage {
    limits: Limits,
    /// A writable folder on each disk, with the free space there at the start.
    disks: Vec<(PathBuf, u64)>,
}

impl Usage {
    pub fn new(plan: &Plan) -> io::Result<Self> {
        let writable = plan.views.iter().filter(|(_, view)| matches!(view, View::Write | View::Folder(_)));
        let by_disk: BTreeMap<u64, &PathBuf> =
            writable.filter_map(|(path, _)| Some((path.metadata().ok()?.dev(), path))).collect();
        let disks =
            by_disk.into_values().filter_map(|path| Some((path.clone(), free_bytes(path)?))).collect();
        let machine = fs::read_to_string("/proc/meminfo")?;
        let memory_bytes = plan.limits.memory_bytes.min(sum(&machine, &["MemTotal"]) / 4 * 3);
        Ok(Self { limits: Limits { memory_bytes, ..plan.limits }, disks })
    }

    /// The limit that the command is past, if any.
    pub fn exceeded(&self) -> io::Result<Option<Limit>> {
        let is_process =
            |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit);
        let processes: Vec<PathBuf> =
            fs::read_dir("/proc")?.flatten().filter(is_process).map(|entry| entry.path()).collect();
        // Init is one of them.
        if processes.len() as u64 > self.limits.processes + 1 {
            return Ok(Some(Limit::Processes));
        }
        let statuses: String =
            processes.iter().map(|process| memory_file(process, "status", "VmSwap")).collect();
        if sum(&statuses, &["Threads"]) > self.limits.processes * THREADS_PER_PROCESS {
            return Ok(Some(Limit::Processes));
        }
        // The quicker figures can only be too high. They count a page once for each process that shares it, and the
        // first counts all of the machine's shared memory.
        let (mapped, most) = (sum(&statuses, &["RssAnon", "RssShmem", "VmSwap"]), self.limits.memory_bytes);
        if mapped + sum(&read("/proc/meminfo"), &["Shmem"]) > most
            && mapped + held_bytes(&processes) > most
            && memory_bytes(&processes) > most
        {
            return Ok(Some(Limit::Memory(most)));
        }
        Ok(self.disks.iter().find_map(|(path, before)| self.exceeded_on_disk(path, *before, &processes)))
    }

    /// Others fill a disk too, and a command may overwrite its own files. So both the loss of free space and the
    /// command's writes must be past the limit.
    fn exceeded_on_disk(&self, path: &Path, before: u64, processes: &[PathBuf]) -> Option<Limit> {
        let free = free_bytes(path)?;
        let taken = before.saturating_sub(free);
        if free < RESERVE_BYTES.min(before / 2) {
            return Some(Limit::FreeSpace);
        }
        let written = || {
            // A process's figures include those of its children that have ended.
            let figures: String = processes.iter().map(|process| read(process.join("io"))).collect();
            // Writes to a tmpfs show only in the figure that also counts pipes and sockets.
            let is_in_memory = statfs(path).is_ok_and(|disk| disk.f_type as u32 == libc::TMPFS_MAGIC as u32);
            sum(&figures, &[if is_in_memory { "wchar" } else { "write_bytes" }])
        };
        (taken > self.limits.disk_bytes && written() > self.limits.disk_bytes).then_some(Limit::Disk)
    }
}

/// Private memory, and shared memory whether it is mapped or only held in a file or a segment.
fn memory_bytes(processes: &[PathBuf]) -> u64 {
    let maps: String = processes.iter().map(|process| memory_file(process, "smaps_rollup", "Pss")).collect();
    sum(&maps, &["Pss_Anon", "SwapPss"]) + held_bytes(processes).max(sum(&maps, &["Pss_Shmem"]))
}

/// Shared memory that is held in a file or a segment.
fn held_bytes(processes: &[PathBuf]) -> u64 {
    let open =
        processes.iter().flat_map(|process| fs::read_dir(process.join("fd")).into_iter().flatten().flatten());
    let is_memory =
        |fd: &PathBuf| fs::read_link(fd).is_ok_and(|file| file.to_string_lossy().starts_with("/memfd:"));
    let files = open.map(|fd| fd.path()).filter(is_memory).filter_map(|fd| fd.metadata().ok());
    let files: BTreeMap<u64, u64> = files.map(|file| (file.ino(), file.blocks() * 512)).collect();
    let segments = read("/proc/sysvipc/shm");
    let segments = segments.lines().filter_map(|line| line.split_whitespace().nth(14)?.parse::<u64>().ok());
    let named = statvfs("/dev/shm").map_or(0, |shm| (shm.f_blocks - shm.f_bfree) * shm.f_frsize);
    named + files.into_values().chain(segments).sum::<u64>()
}

/// A file about a process's memory. Once the first thread has ended, only another's file has the `field`.
fn memory_file(process: &Path, name: &str, field: &str) -> String {
    let threads = std::iter::once_with(|| fs::read_dir(process.join("task"))).flatten().flatten().flatten();
    let folders = std::iter::once(process.to_owned()).chain(threads.map(|thread| thread.path()));
    let has_field = |text: &String| text.lines().any(|line| line.starts_with(field));
    folders.map(|folder| read(folder.join(name))).find(has_field).unwrap_or_default()
}

fn free_bytes(path: &Path) -> Option<u64> {
    let disk = statvfs(path).ok()?;
    let by_inodes = if disk.f_files == 0 { u64::MAX } else { disk.f_favail.saturating_mul(INODE_BYTES) };
    let bytes = disk.f_bavail.saturating_mul(disk.f_frsize);
    Some(if by_inodes < RESERVE_BYTES { bytes.min(by_inodes) } else { bytes })
}

/// The text of a file, or nothing if its process has ended.
fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// Adds up the lines like `Name: 12 kB` that have one of these names, with kilobytes as bytes.
fn sum(text: &str, names: &[&str]) -> u64 {
    let values =
        text.lines().filter_map(|line| line.split_once(':')).filter(|(name, _)| names.contains(name));
    let number = |value: &str| match value.strip_suffix("kB") {
        Some(kilobytes) => kilobytes.trim().parse().map(|kilobytes: u64| kilobytes << 10),
        None => value.trim().parse(),
    };
    values.filter_map(|(_, value)| number(value).ok()).sum()
}
