//! Matching paths against a glob, or a part of a name.

use glob::{MatchOptions, Pattern};
use silica_core::{Error, Result, secrets::Secrets, text};

use crate::files::{accents::composed, walk::Entry};

const MAX_ALTERNATIVES: usize = 64;

/// Patterns for the path below the searched folder, of which one must fit.
pub(super) struct NamePatterns(Vec<Pattern>);

impl NamePatterns {
    pub fn parse(written: &str) -> Result<Self> {
        let unfit = |why| {
            Error::invalid(format!("`{}` is no pattern ({why}); try one like *.txt", text::brief(written)))
        };
        if written.matches('*').count() > 8 {
            return Err(unfit("it has more than 8 stars"));
        }
        let (mut patterns, mut ahead) = (Vec::new(), vec![fold(written.trim_start_matches("./"))]);
        while let Some(pattern) = ahead.pop() {
            if patterns.len() + ahead.len() >= MAX_ALTERNATIVES {
                return Err(unfit("it has too many alternatives"));
            }
            if let Some((start, (options, end))) =
                pattern.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)))
            {
                ahead.extend(options.split(',').map(|option| format!("{start}{option}{end}")));
                continue;
            }
            let is_glob = pattern.contains(['*', '?']);
            let glob = if is_glob { pattern } else { format!("*{}*", Pattern::escape(&pattern)) };
            let glob = if glob.contains('/') { format!("**/{glob}") } else { glob };
            patterns.push(Pattern::new(&glob).map_err(|error| unfit(error.msg))?);
        }
        Ok(Self(patterns))
    }

    pub fn fit(&self, entry: &Entry, secrets: &Secrets) -> bool {
        let path = entry.path.to_string_lossy();
        let names = if self.0.iter().any(has_folders) { entry.depth.max(1) } else { 1 };
        let start = path.rmatch_indices('/').nth(names - 1).map_or(0, |(at, _)| at + 1);
        // The name is masked, or repeated searches could reveal a secret in it.
        self.fit_path(&secrets.mask(path.split_at(start).1))
    }

    fn fit_path(&self, path: &str) -> bool {
        let (path, options) =
            (fold(path), MatchOptions { require_literal_separator: true, ..MatchOptions::new() });
        let name = path.rsplit('/').next().unwrap_or_default();
        self.0
            .iter()
            .any(|pattern| pattern.matches_with(if has_folders(pattern) { &path } else { name }, options))
    }
}

fn has_folders(pattern: &Pattern) -> bool {
    pattern.as_str().starts_with("**/")
}

/// Composes accents, and converts to lower case.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    composed(text)
        .chars()
        .map(|c| if c == 'ς' { 'σ' } else { c.to_lowercase().next().unwrap_or(c) })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_a_glob_or_a_part_of_the_name() {
        for (pattern, path, fits) in [
            ("*.txt", "a/b/Notes.TXT", true),
            ("*.txt", "a.txt/b", false),
            ("**/*.rs", "main.rs", true),
            ("./src/*.rs", "src/main.rs", true),
            ("src/*.rs", "src/a/main.rs", false),
            ("*.{md,txt}", "a.md", true),
            ("über", "x/Überblick.md", true),
            ("a/b.py", "x/a/b.py", true),
            ("résumé", "Re\u{301}sume\u{301}.pdf", true),
            ("cafe\u{301}*", "Café.txt", true),
            ("[id]", "pages/[id].js", true),
            ("report", "reports/a.txt", false),
        ] {
            assert_eq!(NamePatterns::parse(pattern).unwrap().fit_path(path), fits, "{pattern} {path}");
        }
        for pattern in ["[*", &"{a,b}".repeat(30), &"*a".repeat(30)] {
            assert!(NamePatterns::parse(pattern).is_err(), "{pattern}");
        }
    }
}
