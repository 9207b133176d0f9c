//! Cost follows the work: the log's archive, edits, undo, rules and clients that don't read.

mod archive;
mod clients;
mod edits;
mod limits;
mod retention;
mod undo;

use silica_core::Core;
use silica_events::{Draft, Hash, LogError, Stream, TextStored};

/// Lines of about this many bytes in all, which compress to half.
fn noise(seed: u64, bytes: u64) -> String {
    (0..bytes / 64).map(|part| Hash::of(&(seed << 32 | part).to_le_bytes()).to_string() + "\n").collect()
}

/// Appends events that nothing depends on.
fn pad(core: &Core, events: u64, text: &str) {
    let event = || Draft::new(Stream::Engine, TextStored { text: text.to_owned() });
    let appended = core.log.append(|batch| Ok::<_, LogError>((0..events).map(|_| batch.add(event())).max()));
    appended.unwrap();
}
