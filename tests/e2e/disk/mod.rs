//! The `disk` tool.

mod boundaries;
mod finding;
pub mod pdf;
mod questions;
mod reading;
mod tidying;
mod writing;

use std::{
    fs,
    path::{Path, PathBuf},
};

use silica_events::ErrorCode;
use silica_tests::*;

/// The user's own call, which must succeed.
async fn disk(rig: &Rig, arguments: Value) -> Value {
    rig.call("disk", arguments).await
}

/// The message of the user's own call, which must fail with this code.
async fn refusal(rig: &Rig, code: ErrorCode, arguments: Value) -> String {
    let error = rig.try_call("disk", arguments.clone()).await.expect_err(&arguments.to_string());
    assert_eq!(error.code, code, "{arguments}: {error}");
    error.message
}

/// Saves a file, with the folders above it.
pub fn save(path: PathBuf, bytes: impl AsRef<[u8]>) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, bytes).unwrap();
    path
}

/// Saves a file where the user's relative paths lead.
pub fn put(rig: &Rig, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    save(rig.workspace("curator").join(name), bytes)
}

/// Encodes text as UTF-16, as Windows does for "Unicode" files.
pub fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn paths(result: &Value) -> Vec<&str> {
    result["items"].as_array().unwrap().iter().map(|item| item["path"].as_str().unwrap()).collect()
}

fn replace(path: impl AsRef<Path>, old: &str, new: &str) -> Value {
    json!({"action": "replace_text", "path": path.as_ref(), "old_text": old, "new_text": new})
}

#[test]
fn the_schema_is_small_enough_for_small_models() {
    Setup::default().run(async |rig| {
        let bytes = rig.core().tools().find("disk").unwrap().parameters().to_string().len();
        assert!(bytes <= 1400, "{bytes}");
    });
}
