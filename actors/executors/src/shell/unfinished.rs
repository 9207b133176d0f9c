//! A file for each running command, by which the next start sets aside what the command created if the engine is killed.

use std::{
    fs::{self, File},
    io::{self, Write},
    time::SystemTime,
};

use silica_core::Core;
use silica_events::{BeingId, Seq};

use super::{guard::Guard, job::GUARD_INTERVAL};

/// What was set aside after a command, with its call and its being.
pub type Note = (Seq, BeingId, String);

/// Saves a command's guard before it starts. It blocks.
pub fn save(core: &Core, call: Seq, being: BeingId, guard: &Guard) -> io::Result<()> {
    fs::create_dir_all(core.home.running())?;
    let mut file = File::create(core.home.running().join(call.to_string()))?;
    file.write_all(&serde_json::to_vec(&(call, being, guard))?).and_then(|()| file.sync_all())
}

/// Notes that the command is still running.
pub fn touch(core: &Core, call: Seq) {
    let _ = File::open(core.home.running().join(call.to_string()))
        .and_then(|file| file.set_modified(SystemTime::now()));
}

pub fn remove(core: &Core, call: Seq) {
    let _ = fs::remove_file(core.home.running().join(call.to_string()));
}

/// Cleans up after the commands of earlier runs. It blocks.
pub fn set_aside(core: &Core) -> Vec<Note> {
    let mut notes = Vec::new();
    for entry in fs::read_dir(core.home.running()).into_iter().flatten().flatten() {
        let saved = fs::read(entry.path())
            .ok()
            .and_then(|bytes| serde_json::from_slice::<(Seq, BeingId, Guard)>(&bytes).ok());
        if let Some(((call, being, guard), touched)) =
            saved.zip(entry.metadata().and_then(|it| it.modified()).ok())
        {
            let renamed = guard.set_aside(Some(touched + 2 * GUARD_INTERVAL));
            notes.extend(renamed.into_iter().map(|note| (call, being, note)));
        }
        let _ = fs::remove_file(entry.path());
    }
    notes
}
