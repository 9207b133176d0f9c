//! Forgetting: when it returns, the text is nowhere in the home, and everything else still works.

mod commands;
mod interruptions;
mod secrets;
mod text;
mod turns;

use std::path::PathBuf;

use silica::commands::{EventFilter, Forget, Forgot};
pub(crate) use silica_tests::files_holding;
use silica_tests::*;

const MARK: &str = "xylo7graph42";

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
