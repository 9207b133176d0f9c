//! Fuzzes what looks for things in a text: a command line's programs, a call's addresses, and a text to forget.

use std::sync::LazyLock;

use serde_json::Map;
use silica_core::gate::exposure::{Reach, ToolUse};
use silica_events::Finder;

// The parser is private to its crate, and depends on nothing.
#[allow(dead_code, reason = "only its splitting is fuzzed")]
#[path = "../../../actors/executors/src/shell/line.rs"]
mod line;

pub fn command_lines() -> Vec<Vec<u8>> {
    [
        "git  commit -m 'a; b' --author=\"Zoë \\\"Z\\\"\"\n",
        "git status && git diff HEAD~1 2>&1 | head -5 # note",
        "ls -- *.py '*.rs' ${HOME}/a ~/b &>/dev/null",
        "(cd src && make \\\n \"$(nproc)\") &",
        "git commit -F - <<'END'\n`a`; b\nEND\nls",
    ]
    .map(Into::into)
    .into()
}

/// No line is run. The parser's own tests hold it against bash.
pub fn check_command_line(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let Some(parts) = line::parts(&text) else { return false };
    for part in &parts {
        assert!((1..=part.words.len()).contains(&part.fixed), "the program is not certain: {part:?}");
    }
    // A command that follows is never hidden by what came before.
    if let Some(more) = line::parts(&format!("{text}\n\nlast one")) {
        assert_eq!(more.last().map(|part| part.words.join(" ")).as_deref(), Some("last one"));
    }
    true
}

pub fn addresses() -> Vec<Vec<u8>> {
    super::each_line(
        "Ann <ann@example.org>, bo+x@münchen.example; #general
        See https://user:pw@[::1]:8080/a?b=(c)#d and www.example.org/ü.Then stop.
        Pay DE02 1203 0000 0000 2020 51, or 4111-1111-1111-1111, or +49 170 1234567
        notes.md docs.rs/x example.com:99 日本語.jp。次",
    )
}

pub fn check_addresses(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let found = ["to", "url", "body"].map(|name| {
        let arguments =
            Map::from_iter([("cc".to_owned(), "me".into()), (name.to_owned(), text.as_ref().into())]);
        ToolUse { name: "mail".to_owned(), reach: Reach::Sends, arguments, fixed: Vec::new() }.recipients()
    });
    found[2].len() > 1
}

static FINDER: LazyLock<Finder> =
    LazyLock::new(|| Finder::to_forget([&"käse/7 \"x\" 🦀".to_owned()]).unwrap());

pub fn spellings() -> Vec<Vec<u8>> {
    super::each_line(
        r#"
        It is KÄSE/7 "X" 🦀, and käse/7 "x" 🦀.
        {"a": "k\u00e4se\/7 \"x\" \ud83e\udd80"}
        "{\"a\": \"k\\u00e4se/7 \\\"x\\\" 🦀\"}"
        ?q=k%C3%A4se%2F7%20%22x%22%20%F0%9F%A6%80&r=%41
        data:a8Okc2UvNyAieCIg8J+mgA== and {{forgotten}}
        "#,
    )
}

pub fn check_spelling(input: &[u8]) -> bool {
    let replaced = FINDER.replace(input);
    assert_eq!(replaced.is_some(), FINDER.is_in(input), "finding and replacing disagree");
    let Some(replaced) = replaced else { return false };
    assert!(!FINDER.is_in(&replaced), "the text is left in {}", replaced.escape_ascii());
    assert!(str::from_utf8(input).is_err() || str::from_utf8(&replaced).is_ok(), "a character was cut");
    true
}
