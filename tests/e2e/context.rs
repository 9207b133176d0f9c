//! Fitting a conversation into a model's window.

mod results;
mod summaries;
mod tools;

use silica_tests::*;

/// A setup whose model has a window of this many tokens.
fn with_window(tokens: u32, script: impl Fn(&Seen) -> Say + Send + Sync + 'static) -> Setup {
    Setup::new(script).env("SILICA_CONTEXT_TOKENS", tokens)
}

/// Creates the being `Book`, whose soul [`read_book`] returns.
async fn write_book(rig: &Rig, text: &str) {
    rig.call("silicon_manager", json!({"action": "create_being", "name": "Book", "soul": text})).await;
}

fn read_book() -> (&'static str, Value) {
    ("silicon_manager", json!({"action": "get_code", "being_id": "Book"}))
}

fn words(bytes: usize) -> String {
    "lorem ipsum ".repeat(bytes / 12)
}
