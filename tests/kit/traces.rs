//! Searches a home's files for a text that should be gone.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use memchr::memmem;

const ZSTD_FRAME: &[u8] = b"\x28\xb5\x2f\xfd";

/// Lists the files that contain a text, plain or inside a zstd frame. An engine may be changing the folder.
pub fn files_holding(path: &Path, text: &str) -> Vec<PathBuf> {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.flatten().flat_map(|entry| files_holding(&entry.path(), text)).collect();
    }
    let (bytes, finder) = (fs::read(path).unwrap_or_default(), memmem::Finder::new(text));
    let is_in_frame = |at: usize| {
        let mut content = Vec::new();
        let _ = io::copy(&mut zstd::Decoder::with_buffer(&bytes[at..]).unwrap().single_frame(), &mut content);
        finder.find(&content).is_some()
    };
    let has_text = finder.find(&bytes).is_some() || memmem::find_iter(&bytes, ZSTD_FRAME).any(is_in_frame);
    Vec::from_iter(has_text.then(|| path.to_owned()))
}
