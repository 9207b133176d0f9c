//! Telling a being what the sandbox kept from its command, and how to ask for it.
//!
//! The kernel doesn't report a refusal, so the paths in the command's error messages are held against its views.

use std::{collections::BTreeSet, path::Path};

use silica_core::{Home, gate::resource, text};
use silica_events::Access;
use silica_sandbox::{Limit, Plan, View};

const WRITE_ERRORS: [&str; 3] = ["read-only file system", "resource busy", "erofs"];
const READ_ERRORS: [&str; 5] = ["no such file", "permission denied", "not found", "cannot find", "enoent"];
const SIZE_ERRORS: [&str; 2] = ["file size limit exceeded", "file too large"];
/// The status of a process that `SIGXFSZ` killed.
const FILE_TOO_LARGE: i32 = 153;
const MAX_NOTES: usize = 5;

/// A sentence on each path that the output complains of and that the sandbox withheld.
pub fn paths(plan: &Plan, home: &Home, output: &str) -> BTreeSet<String> {
    let mut notes = BTreeSet::new();
    for line in output.lines() {
        let lower = line.to_lowercase();
        let says = |errors: &[&str]| errors.iter().any(|error| lower.contains(error));
        if says(&["not a git repository"]) {
            // With only `.git`, Git would take the files outside the opened folder for deleted.
            let root = plan.folder.ancestors().skip(1).find(|folder| folder.join(".git").exists());
            notes.extend(root.and_then(|root| note(plan, home, root, true)));
        }
        let is_write = says(&WRITE_ERRORS);
        if !is_write && !says(&READ_ERRORS) {
            continue;
        }
        let quoted = line.split(['\'', '"', '`', '‘', '’', ':']).map(str::trim);
        let words = line.split([' ', '\'', '"', '`', '‘', '’', ':', ',', '(', ')']);
        let names = quoted.chain(words).filter(|name| !name.is_empty());
        let paths = names.filter_map(|name| resource::resolve_path(&plan.folder.join(name)).ok());
        let before = notes.len();
        notes.extend(paths.filter_map(|path| note(plan, home, &path, is_write)));
        if is_write && before == 0 && notes.is_empty() {
            notes.insert(
                "the sandbox kept a path read-only; to ask for it, run the command again with `write_paths`"
                    .into(),
            );
        }
        if notes.len() >= MAX_NOTES {
            break;
        }
    }
    notes
}

fn note(plan: &Plan, home: &Home, path: &Path, is_write: bool) -> Option<String> {
    let (top, view) = plan.view_of(path).unwrap_or((path, &View::Hidden));
    let exists = path.symlink_metadata().is_ok();
    let is_own = ["/dev", "/proc"].iter().any(|own| path.starts_with(own));
    // A program's own name stands at the start of its message.
    let is_program = || exists && path.parent().is_some_and(|folder| folder.ends_with("bin"));
    let (wanted, argument) = match view {
        _ if is_own => return None,
        View::Read if is_write && !is_program() => {
            (if path.starts_with(&plan.folder) { top } else { path }, "write_paths")
        }
        View::Hidden | View::Folder(_) if is_write && path.parent()?.exists() => (path, "write_paths"),
        View::Hidden | View::Folder(_) if exists && !plan.folder.starts_with(path) => (path, "read_paths"),
        _ => return None,
    };
    let wanted = wanted.ancestors().find(|path| path.symlink_metadata().is_ok())?;
    let shown = text::excerpt(&path.to_string_lossy(), 300);
    Some(match home.is_engine_own(wanted, if is_write { Access::Write } else { Access::Read }) {
        true => {
            format!("the sandbox stopped the use of {shown}, where the engine's own data is out of reach")
        }
        false => format!(
            "the sandbox stopped the use of {shown}; to ask for it, run the command again with {argument}: [{wanted:?}]"
        ),
    })
}

/// Whether the command seems to have ended because a file reached its largest size.
pub fn is_file_too_large(status: i32, stderr: &str) -> bool {
    let stderr = stderr.to_lowercase();
    status == FILE_TOO_LARGE || SIZE_ERRORS.iter().any(|error| stderr.contains(error))
}

/// Says which limit a command went past.
pub fn limit(limit: Limit, plan: &Plan) -> String {
    let what = match limit {
        Limit::Memory(bytes) => {
            format!("used more than {} MiB of memory (limits.command_memory_mb)", bytes >> 20)
        }
        Limit::Disk => {
            format!("wrote more than {} MiB to disk (limits.command_disk_mb)", plan.limits.disk_bytes >> 20)
        }
        Limit::FreeSpace => "was about to fill the disk".to_owned(),
        Limit::Processes => format!(
            "had more than {} processes, or four times as many threads (limits.command_processes)",
            plan.limits.processes
        ),
    };
    format!("the sandbox stopped the command, which {what}")
}
