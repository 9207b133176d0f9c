//! Webhooks and watched folders.

mod folders;
mod webhooks;

use silica_tests::*;

/// The text of each event of a kind.
async fn texts(rig: &Rig, kind: &str) -> Vec<String> {
    rig.events(kind).await.iter().map(|event| event.data["text"].as_str().unwrap().to_owned()).collect()
}
