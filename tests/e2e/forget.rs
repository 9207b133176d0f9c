//! Forgetting: when it returns, the text is nowhere in the home, and everything else still works.

mod commands;
mod interruptions;
mod secrets;
mod text;
mod turns;

use std::path::{Path, PathBuf};

use silica::commands::{EventFilter, Forget, Forgot};
use silica_tests::*;

use crate::audit::{files_in, holds};

const MARK: &str = "xylo7graph42";

/// Lists the files that contain a text, plain or inside a zstd frame.
pub(crate) fn files_holding(folder: &Path, text: &str) -> Vec<PathBuf> {
    let has_text = |file: &PathBuf| {
        let bytes = std::fs::read(file).unwrap_or_default();
        let mut frames =
            (0..bytes.len()).filter(|&at| bytes[at] == 0x28 && bytes[at..].starts_with(b"\x28\xb5\x2f\xfd"));
        let unpacked = |at: usize| {
            let mut content = Vec::new();
            let _ =
                std::io::copy(&mut zstd::Decoder::new(&bytes[at..]).unwrap().single_frame(), &mut content);
            content
        };
        holds(&bytes, text) || frames.any(|at| holds(&unpacked(at), text))
    };
    files_in(folder).into_iter().filter(has_text).collect()
}

/// Checks that no event has the text, and no file of the home outside its workspaces.
async fn assert_gone(rig: &Rig, text: &str) {
    let events = rig.filtered(EventFilter::default()).await;
    let holding: Vec<_> =
        events.iter().filter(|event| json!(event).to_string().to_lowercase().contains(text)).collect();
    assert!(holding.is_empty(), "{holding:#?}");
    let mut files = files_holding(&rig.home, text);
    files.retain(|file| !file.starts_with(rig.home.join("workspaces")));
    assert_eq!(files, [] as [PathBuf; 0]);
}

async fn forget(rig: &Rig, what: Forget) -> Forgot {
    rig.engine().run(what).await.unwrap()
}

/// Makes the model answer a message that ends with `words` with these calls, and then with `reply`.
fn on(rig: &Rig, words: &'static str, all: Vec<(&'static str, Value)>, reply: String) {
    rig.model.script(move |seen| match seen.round() {
        _ if !seen.opening().ends_with(words) => say("done"),
        0 if !all.is_empty() => calls(all.clone()),
        _ => say(&reply),
    });
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("disk", json!({"action": "write", "path": path, "content": content}))
}

fn remember(key: &str, content: &str) -> (&'static str, Value) {
    ("memory", json!({"action": "write", "key": key, "content": content}))
}

/// Takes one more turn, and returns its request.
async fn next_prompt(rig: &Rig) -> String {
    rig.ask("curator", "And now?").await;
    rig.model.last().body.to_string()
}
