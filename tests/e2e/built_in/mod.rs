//! The built-in model: with a tiny one from a hub on loopback, and once with the real one.

mod answering;
mod fetching;
pub(crate) mod hub;
mod real;
mod runner;
mod short_functions;
mod tiny;

use std::path::{Path, PathBuf};

use silica_tests::*;

/// An engine with no model configured. It has no `HOME` either, so it can download nothing yet.
pub(crate) fn local() -> Setup {
    let unset = ["SILICA_MODEL_URL", "SILICA_MODEL", "SILICA_CONTEXT_TOKENS"];
    unset.into_iter().fold(Setup::default(), |setup, name| setup.env(name, ""))
}

/// Makes `model` the default, and returns its cache. A random model never stops, so replies are kept short.
async fn choose(rig: &mut Rig, model: impl AsRef<Path>) -> PathBuf {
    let cache = rig.files.join("cache");
    rig.environment.insert("HF_HOME".to_owned(), cache.display().to_string());
    rig.restart().await;
    let settings = json!({"Model": model.as_ref(), "MaxOutputTokens": 12});
    let config =
        json!({"action": "set_ai_config", "profile": "Local", "default": true, "settings": settings});
    rig.call("config", config).await;
    cache
}

#[track_caller]
fn assert_has(text: &str, words: &[&str]) {
    words.iter().for_each(|words| assert!(text.contains(words), "no `{words}` in:\n{text}"));
}
