//! Checking that a model fits on disk and in memory, before it is downloaded or loaded.

use std::path::Path;

use crate::error::{LoadError, Result};

/// What the engine and a conversation of usual length need beside the weights.
const WORKING_BYTES: u64 = 800_000_000;

pub(crate) fn format_size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        1_000_000..1_000_000_000 => format!("{} MB", bytes / 1_000_000),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

pub(crate) fn check_disk(folder: &Path, bytes: u64) -> Result<()> {
    let disk = folder.ancestors().find_map(|folder| nix::sys::statvfs::statvfs(folder).ok());
    // Some network file systems report no size at all.
    let disk = disk.filter(|disk| disk.blocks() > 0);
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    match disk.map(|disk| (disk.blocks_available() as u64).saturating_mul(disk.fragment_size() as u64)) {
        Some(free) if free < bytes => Err(LoadError::ruling_out(format!(
            "it needs {} of disk at {}, and {} are free; free some, or set HF_HOME to another disk",
            format_size(bytes),
            folder.display(),
            format_size(free)
        ))),
        _ => Ok(()),
    }
}

/// How much memory is left beside weights of this size.
pub(crate) fn check_memory(weight_bytes: u64) -> Result<u64> {
    let Ok(mut system) = sysinfo::System::new() else { return spare(weight_bytes, None) };
    system.refresh_memory();
    // macOS compresses other programs' memory, and reports little as available.
    let machine = if cfg!(target_os = "linux") { system.available_memory() } else { system.total_memory() };
    let container = system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    spare(weight_bytes, container.into_iter().chain([machine]).filter(|&bytes| bytes > 0).min())
}

fn spare(weight_bytes: u64, available: Option<u64>) -> Result<u64> {
    let (needed, available) = (weight_bytes.saturating_add(WORKING_BYTES), available.unwrap_or(u64::MAX));
    if available < needed {
        let (needed, available) = (format_size(needed), format_size(available));
        return Err(LoadError::ruling_out(format!(
            "it needs {needed} of memory, and {available} are available"
        )));
    }
    Ok(available - weight_bytes)
}

#[test]
fn too_little_memory_is_refused_with_both_figures() {
    let refused = spare(1_800_000_000, Some(2_000_000_000)).unwrap_err();
    assert_eq!(refused.to_string(), "it needs 2.6 GB of memory, and 2.0 GB are available");
    assert_eq!(spare(1_800_000_000, Some(3_000_000_000)).unwrap(), 1_200_000_000);
    assert!(spare(1_800_000_000, None).is_ok());
}

#[test]
fn too_little_disk_is_refused_for_a_folder_that_is_yet_to_be_made() {
    let folder = std::env::temp_dir().join("not/made/yet");
    assert!(check_disk(&folder, 1).is_ok());
    assert!(
        check_disk(&folder, 1 << 60).unwrap_err().to_string().contains("are free; free some, or set HF_HOME")
    );
}
