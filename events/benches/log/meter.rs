//! Measures time, CPU time, memory and disk.

use std::{fmt, fs, os::unix::fs::MetadataExt, path::Path, time::Instant};

use rustix::time::{ClockId, clock_gettime};

/// What something took.
pub struct Cost {
    pub seconds: f64,
    /// Of all threads. On a busy machine it is the steadier figure.
    pub cpu_seconds: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3} s, {:.3} s CPU, peak ", self.seconds, self.cpu_seconds)?;
        match peak_kib() {
            Some(kib) => write!(f, "{} MB", kib * 1024 / 1_000_000),
            None => f.write_str("unknown"),
        }
    }
}

pub fn measure<T>(action: impl FnOnce() -> T) -> (T, Cost) {
    let (start, cpu_start) = (Instant::now(), cpu_seconds());
    let value = action();
    (value, Cost { seconds: start.elapsed().as_secs_f64(), cpu_seconds: cpu_seconds() - cpu_start })
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// The most resident memory that this process has had. Only Linux tells.
fn peak_kib() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok())
}

/// The blocks that a folder's files take, in bytes.
pub fn disk_bytes(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| disk_bytes(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.blocks() * 512),
    }
}
