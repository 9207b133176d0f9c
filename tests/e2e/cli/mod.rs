//! These tests run the `silica` command as people and scripts do.

pub(crate) mod binary;
mod collective;
mod conversation;
mod full_disk;
mod output;
mod reading;
mod service;
mod setting_up;
mod sharing;
mod started_turns;
mod terminal;

use silica_tests::{Rig, call, json, steps};

/// Makes each turn write `a.txt` outside the workspace, which raises a question.
fn script_a_write(rig: &Rig, content: &str) {
    let write = json!({"action": "write", "path": rig.files.join("a.txt"), "content": content});
    rig.model.script(steps([call("disk", write)]));
}

#[track_caller]
fn assert_has(text: &str, words: &[&str]) {
    words.iter().for_each(|words| assert!(text.contains(words), "no `{words}` in:\n{text}"));
}
