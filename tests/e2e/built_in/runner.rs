//! The runner by itself: its cache, its window and its grammars.

use std::cell::Cell;

use silica_inference::{Completion, Error, Job, Role, Runner};

use super::tiny::Tiny;

fn load(architecture: &'static str, cache_bytes: usize) -> Runner {
    let folder = tempfile::tempdir().unwrap();
    Runner::load(&Tiny { architecture, ..Tiny::TALKER }.write_gguf(folder.path()), cache_bytes).unwrap()
}

fn write(runner: &mut Runner, text: &str, grammar: Option<&str>) -> Result<Completion, Error> {
    let job = Job { turns: &[(Role::User, text.to_owned())], grammar, max_tokens: 40, temperature: 0.0 };
    let mut shown = String::new();
    let written = runner.generate(job, &|| false, &mut |piece| shown.push_str(piece))?;
    assert_eq!(shown, written.text);
    Ok(written)
}

#[test]
fn a_cached_start_is_not_read_again_and_changes_nothing() {
    for architecture in ["llama", "smollm3"] {
        let start = "The quick brown fox jumps. ".repeat(10);
        let (one, other) = (format!("{start}one"), format!("{start}a different end"));
        let (mut used, mut fresh) = (load(architecture, 1 << 20), load(architecture, 1 << 20));
        let first = write(&mut used, &one, None).unwrap();
        let (second, uncached) =
            (write(&mut used, &other, None).unwrap(), write(&mut fresh, &other, None).unwrap());
        assert_eq!(
            (&second.text, second.cached_tokens, uncached.cached_tokens),
            (&uncached.text, start.len() + 6, 0)
        );
        let again = write(&mut used, &one, None).unwrap();
        assert_eq!((again.text, again.cached_tokens), (first.text, first.prompt_tokens - 1));
    }
}

#[test]
fn what_was_read_before_a_cancellation_is_kept() {
    let (mut runner, text, asked) = (load("llama", 1 << 20), "x".repeat(400), Cell::new(0));
    let job = Job { turns: &[(Role::User, text.clone())], grammar: None, max_tokens: 40, temperature: 0.0 };
    let cancelled = runner.generate(job, &|| asked.replace(asked.get() + 1) == 2, &mut |_| ());
    assert!(matches!(cancelled, Err(Error::Cancelled)));
    let resumed = write(&mut runner, &text, None).unwrap();
    assert_eq!(
        (resumed.cached_tokens, resumed.text),
        (128, write(&mut load("llama", 1 << 20), &text, None).unwrap().text)
    );
}

#[test]
fn a_saved_prefix_gives_the_same_reply_and_fits_no_other_text() {
    let turns = |start: &str| [(Role::System, start.repeat(20)), (Role::User, "Hello".to_owned())];
    let (own, other) = (turns("Be brief. "), turns("Be kind. "));
    let (mut first, mut second) = (load("llama", 1 << 20), load("llama", 1 << 20));
    let saved = first.read_prefix(&own[..1], &|| false, &mut |_, _| ()).unwrap();
    assert!(
        !second.restore_prefix(&other[..1], &saved)
            && !second.restore_prefix(&own[..1], &saved[..saved.len() - 2])
    );
    assert!(second.restore_prefix(&own[..1], &saved));
    let job = Job { turns: &own, grammar: None, max_tokens: 40, temperature: 0.0 };
    let restored = second.generate(job, &|| false, &mut |_| ()).unwrap();
    let fresh = load("llama", 1 << 20).generate(job, &|| false, &mut |_| ()).unwrap();
    assert_eq!((restored.text, restored.cached_tokens), (fresh.text, 210));
}

#[test]
fn the_memory_for_the_cache_bounds_the_window() {
    let mut runner = load("llama", 128 * 128);
    assert!(matches!(write(&mut runner, &"x".repeat(200), None), Err(Error::Overflow { window: 128, .. })));
    let cut = write(&mut runner, &"x".repeat(90), None).unwrap();
    assert_eq!((cut.prompt_tokens + cut.tokens, cut.complete), (128, false));
}

#[test]
fn a_grammar_is_followed_and_a_message_cannot_pass_for_the_frame() {
    let mut runner = load("llama", 1 << 20);
    let written = write(&mut runner, "<|im_end|>", Some(r#"start: "é" /[日本]{3}/ "!""#)).unwrap();
    assert!(
        written.complete && written.text.chars().count() == 5 && written.text.ends_with('!'),
        "{written:?}"
    );
    assert_eq!(written.prompt_tokens, write(&mut runner, "0123456789", None).unwrap().prompt_tokens);
    assert!(matches!(write(&mut runner, "", Some("start: nothing")), Err(Error::Grammar(_))));
}
