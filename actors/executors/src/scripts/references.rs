//! What can be told of JavaScript from its words alone.
//!
//! None of this guards anything: what a script must not use doesn't exist where it runs. It only
//! tells a model so before the code is installed, instead of when that line is first reached.

/// What other runtimes have, and what to do here instead.
const MISSING: &[(&[&str], &str)] = &[
    (&["require", "import"], "there are no modules to load"),
    (&["fetch", "XMLHttpRequest", "WebSocket"], "use tools.call(\"network\", …)"),
    (&["process", "Deno", "Bun", "std", "os", "fs"], "a script's only way out is tools.call"),
    (&["setTimeout", "setInterval"], "use tools.call(\"timer\", …)"),
    (&["eval", "Function"], "code must be readable as it is written"),
];
const DECLARING: [&str; 5] = ["function", "class", "const", "let", "var"];

/// A name or a mark outside strings, comments and regular expressions.
#[derive(Debug, Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    at: usize,
}

/// The first use of something that scripts don't have, as a message with its place.
pub fn forbidden(code: &str) -> Option<String> {
    let tokens = tokens(code);
    let text = |index: usize| tokens.get(index).map_or("", |token| token.text);
    let before = |index: usize| text(index.wrapping_sub(1));
    let is_own = |name: &str| {
        let declares = |index: usize| {
            DECLARING.contains(&before(index)) || (before(index) == "." && before(index - 1) == "this")
        };
        (0..tokens.len()).any(|index| text(index) == name && declares(index))
    };
    let mut own = Vec::new();
    tokens.iter().enumerate().find_map(|(index, &Token { text: name, at })| {
        let (_, instead) = MISSING.iter().find(|(names, _)| names.contains(&name))?;
        let is_used = before(index) != "."
            && (matches!(text(index + 1), "(" | ".") || (name == "import" && text(index + 1) != ":"));
        if !is_used || own.contains(&name) {
            return None;
        }
        if is_own(name) {
            own.push(name);
            return None;
        }
        let earlier = code.get(..at)?;
        let (line, column) = (earlier.split('\n').count(), earlier.rsplit('\n').next()?.chars().count() + 1);
        Some(format!("`{name}` is forbidden: {instead} (line {line}, column {column})"))
    })
}

/// The names of the classes that the code declares or assigns.
pub fn class_names(code: &str) -> impl Iterator<Item = &str> {
    let tokens: Vec<&str> = tokens(code).iter().map(|token| token.text).collect();
    let named = tokens.windows(3).filter_map(|words| match *words {
        ["class", name, "extends"] | [name, "=", "class"] => Some(name),
        _ => None,
    });
    named.filter(|name| name.starts_with(is_name_start)).collect::<Vec<_>>().into_iter()
}

/// The names that the code declares, at any depth.
pub fn declared_names(code: &str) -> impl Iterator<Item = &str> {
    let tokens = tokens(code);
    let named = tokens.windows(3).filter_map(|words| match words {
        [word, name, next] if DECLARING.contains(&word.text) && matches!(next.text, "=" | "(") => {
            Some(name.text)
        }
        _ => None,
    });
    named
        .filter(|name| name.starts_with(is_name_start))
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
}

/// Whether it exports anything.
pub fn is_module(code: &str) -> bool {
    tokens(code).windows(2).any(|words| matches!(words, [first, second] if first.text == "export" && (second.text == "{" || second.text.starts_with(is_name_start))))
}

/// Whether it begins with a function that has no name.
pub fn is_bare_function(code: &str) -> bool {
    let tokens = tokens(code);
    tokens.iter().map(|token| token.text).filter(|&text| text != "async").take(2).eq(["function", "("])
}

fn is_name_start(c: char) -> bool {
    c.is_alphabetic() || matches!(c, '_' | '$')
}

fn tokens(code: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest): (Vec<Token<'_>>, &str) = (Vec::new(), code);
    while let Some(first) = rest.chars().next() {
        let after_value = tokens.last().is_some_and(|last| {
            last.text != "return"
                && last.text.ends_with(|c: char| c.is_alphanumeric() || "_$)]\"".contains(c))
        });
        let (length, text) = match first {
            _ if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), None),
            _ if rest.starts_with("/*") => (rest.find("*/").map_or(rest.len(), |end| end + 2), None),
            '"' | '\'' | '`' => (quoted(rest, first), Some("\"")),
            '/' if !after_value => (quoted(rest, first), Some("\"")),
            _ if first.is_whitespace() => (first.len_utf8(), None),
            _ => {
                let word =
                    rest.find(|c: char| !c.is_alphanumeric() && !is_name_start(c)).unwrap_or(rest.len());
                let length = word.max(first.len_utf8());
                (length, rest.get(..length))
            }
        };
        tokens.extend(text.map(|text| Token { text, at: code.len() - rest.len() }));
        rest = rest.get(length..).unwrap_or_default();
    }
    tokens
}

/// The length of the literal that `text` begins with.
fn quoted(text: &str, quote: char) -> usize {
    let mut escaped = false;
    let mut ends = |c: char| {
        let ends = !escaped && (c == quote || (c == '\n' && quote != '`'));
        escaped = !escaped && c == '\\';
        ends
    };
    text.char_indices().skip(1).find(|&(_, c)| ends(c)).map_or(text.len(), |(end, _)| end + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_uses_are_forbidden() {
        for allowed in [
            "// require('fs')\nreturn 'fetch(x)' + `process.env` + /eval(a)/.source;",
            "const process = (x) => x; process(1); api.fetch(2); return {import: 1};",
            "class A { fetch(x) {} go() { this.fetch(1); } }",
        ] {
            assert_eq!(forbidden(allowed), None, "{allowed}");
        }
        assert_eq!(
            forbidden("let é = 4 / 2;\n  é = require('fs');").unwrap(),
            "`require` is forbidden: there are no modules to load (line 2, column 7)"
        );
        assert!(forbidden("import fs from 'fs'").is_some());
    }

    #[test]
    fn classes_are_found_however_they_are_declared() {
        let code = "/* class No extends X */ class A extends Base {} const B = class extends A {}";
        assert_eq!(class_names(code).collect::<Vec<_>>(), ["A", "B"]);
    }
}
