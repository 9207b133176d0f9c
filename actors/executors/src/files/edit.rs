//! Edits as pure functions of masked text. They keep the line ends that a file has.

use std::{ops::Range, time::Duration};

use silica_core::{Error, Result, secrets::PLACEHOLDER_START, text};
use similar::{DiffOp, TextDiff};

use super::lines::last_of_line_end;

/// After this, a diff is still right but no longer the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_DIFF_BYTES: usize = 256 << 10;

/// A text to find, and its replacement.
pub(super) struct Replacement {
    pub old: String,
    pub new: String,
    pub all: bool,
}

impl Replacement {
    /// Returns the edited text and the number of replacements. A line end matches any line end. If
    /// `has_secrets`, a placeholder matches only as a whole, since a changed one would lose its value.
    pub fn apply(&self, text: &str, has_secrets: bool, most_bytes: usize) -> Result<(String, usize)> {
        let (normalized, old, new) =
            (Normalized::of(text), Normalized::of(&self.old).text, Normalized::of(&self.new).text);
        let placeholders = if has_secrets { placeholders(&normalized.text) } else { Vec::new() };
        let splits_one = |at: usize| {
            let next = placeholders.partition_point(|span| span.end <= at);
            placeholders.get(next).is_some_and(|span| span.start < at)
        };
        let starts = normalized.text.match_indices(&old).map(|(at, _)| at);
        let starts: Vec<usize> =
            starts.filter(|&at| !splits_one(at) && !splits_one(at + old.len())).collect();
        self.check(&normalized.text, &old, &starts)?;
        let (mut edited, mut done, mut line_end) = (String::new(), 0, (0, "\n"));
        for &start in &starts {
            let found = normalized.original(start)..normalized.original(start + old.len());
            if line_end.0 <= found.start {
                line_end = line_end_near(text, found.start, normalized.line_end);
            }
            edited.push_str(text.get(done..found.start).unwrap_or_default());
            edited.push_str(&with_line_ends(
                text.get(found.clone()).unwrap_or_default(),
                &old,
                &new,
                line_end.1,
            ));
            done = found.end;
            if edited.len() > most_bytes {
                return Err(Error::limit(format!(
                    "the file would pass {most_bytes} bytes (limits.file_bytes)"
                )));
            }
        }
        edited.push_str(text.split_at(done).1);
        Ok((edited, starts.len()))
    }

    fn check(&self, text: &str, old: &str, starts: &[usize]) -> Result<()> {
        let line_of = |at: &usize| (text.split_at(*at).0.matches('\n').count() + 1).to_string();
        // `aa` is in `aaa` twice.
        let overlapping = |at: usize| {
            let (from, to) =
                (text.ceil_char_boundary(at + 1), text.floor_char_boundary(at + 2 * old.len() - 1));
            text.get(from..to).is_some_and(|near| near.contains(old))
        };
        match starts {
            [] => Err(Error::not_found(format!("old_text is not in the file{}", near_miss(text, old)))),
            _ if self.all => Ok(()),
            [only] if !overlapping(*only) => Ok(()),
            _ => Err(Error::ambiguous(format!(
                "old_text is in the file {} times (from line {}); give more of the text around one, or set all to true",
                starts.len().max(2),
                text::list(starts.iter().take(10).map(line_of))
            ))),
        }
    }
}

fn near_miss(text: &str, old: &str) -> String {
    let wanted = old.lines().map(str::trim).find(|line| !line.is_empty()).map(str::to_lowercase);
    let near = wanted
        .and_then(|wanted| (1..).zip(text.lines()).find(|(_, line)| line.to_lowercase().contains(&wanted)));
    match near {
        Some((number, line)) => {
            format!(
                "; it must match exactly, spaces and case too. Line {number} is close: {:?}",
                text::brief(line)
            )
        }
        None => "; read the file and copy the text exactly".to_owned(),
    }
}

fn placeholders(text: &str) -> Vec<Range<usize>> {
    let span = |(at, _)| {
        let rest = text.get(at + PLACEHOLDER_START.len()..)?;
        let after = rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_').strip_prefix("}}")?;
        Some(at..text.len() - after.len())
    };
    text.match_indices(PLACEHOLDER_START).filter_map(span).collect()
}

/// A text with LF for every line end, and a map back to the original's offsets.
struct Normalized {
    text: String,
    line_end: char,
    /// The offsets in `text` of the LFs that were CRLF.
    shortened: Vec<usize>,
}

impl Normalized {
    fn of(text: &str) -> Self {
        let line_end = last_of_line_end(text);
        let shortened = text.match_indices("\r\n").enumerate().map(|(before, (at, _))| at - before).collect();
        Self { text: text.replace(if line_end == '\r' { "\r" } else { "\r\n" }, "\n"), line_end, shortened }
    }

    fn original(&self, at: usize) -> usize {
        at + self.shortened.partition_point(|&shortened| shortened < at)
    }
}

fn line_end_of(line: &str) -> Option<&'static str> {
    ["\r\n", "\n", "\r"].into_iter().find(|end| line.ends_with(end))
}

/// The offset and the kind of the line end after `at`. A last line without one takes the kind of the line
/// before.
fn line_end_near(text: &str, at: usize, last: char) -> (usize, &'static str) {
    let ahead = text.split_at(at).1.find(last).map(|distance| at + distance + 1);
    let end = ahead.or_else(|| Some(text.rfind(last)? + 1));
    (ahead.unwrap_or(usize::MAX), end.and_then(|end| line_end_of(text.split_at(end).0)).unwrap_or("\n"))
}

/// Gives `new` the line ends of `original`, whose normalized form is `old`. An unchanged line keeps its own;
/// another gets that of the line that it replaces or follows, or else `usual`.
fn with_line_ends(original: &str, old: &str, new: &str, usual: &'static str) -> String {
    let lines = original.split_inclusive(last_of_line_end(original));
    let ends: Vec<&str> = lines.map(|line| line_end_of(line).unwrap_or(usual)).collect();
    if ends.iter().all(|end| *end == usual) {
        return new.replace('\n', usual);
    }
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut ended = String::new();
    for change in TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new).ops() {
        let (was, is) = (change.old_range(), change.new_range());
        for (offset, line) in new.get(is).unwrap_or_default().iter().enumerate() {
            let model = match change {
                DiffOp::Insert { .. } => was.start.saturating_sub(1),
                _ => (was.start + offset).min(was.end - 1),
            };
            ended.push_str(&line.replace('\n', ends.get(model).unwrap_or(&usual)));
        }
    }
    ended
}

/// Gives `content` the line ends of the `text` that it replaces, unless it has CRs of its own.
pub(super) fn rewrite(text: &str, content: &str) -> String {
    if content.contains('\r') || !text.contains('\r') {
        return content.to_owned();
    }
    let normalized = Normalized::of(text);
    with_line_ends(text, &normalized.text, content, line_end_near(text, text.len(), normalized.line_end).1)
}

/// A unified diff, for the user to judge.
pub(super) fn diff(old_name: &str, old: &str, new_name: &str, new: &str) -> String {
    let changes = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
    let diff = format!("--- {old_name}\n+++ {new_name}\n{}", changes.unified_diff());
    match text::head(&diff, MAX_DIFF_BYTES) {
        start if start.len() < diff.len() => {
            format!("{start}\n[{} more bytes of this diff are not shown]\n", diff.len() - start.len())
        }
        _ => diff,
    }
}

/// What to append to a file so that `content` follows its `tail`, with the file's line ends. Whole lines begin
/// on a line of their own. `start` decides if the tail has no line end.
pub(super) fn continuation(start: &str, tail: &str, content: &str) -> String {
    let sample = if tail.contains(['\n', '\r']) { tail } else { start };
    let content = content.trim_start_matches('\u{feff}');
    let line_end = line_end_near(sample, sample.len(), last_of_line_end(sample)).1;
    let lines = if sample.contains(['\n', '\r']) { Normalized::of(content).text } else { content.to_owned() };
    let is_open = !tail.is_empty() && line_end_of(tail).is_none();
    let needs_break = is_open && lines.ends_with('\n') && !lines.starts_with(['\n', '\r']);
    format!("{}{}", if needs_break { line_end } else { "" }, lines.replace('\n', line_end))
}

#[cfg(test)]
mod tests {
    use silica_events::ErrorCode;

    use super::*;

    fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<String, ErrorCode> {
        let replacement = Replacement { old: old.into(), new: new.into(), all };
        replacement.apply(text, true, 100).map(|(edited, _)| edited).map_err(|error| error.code)
    }

    #[test]
    fn a_replacement_takes_on_the_line_ends_around_it() {
        for (text, old, new, edited) in [
            ("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"),
            ("a\r\nb\r\n", "\nb\n", "\n", "a\r\n"),
            ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
            ("a\nb\n", "a\r\n", "x\r\ny\r\n", "x\ny\nb\n"),
            ("a\rb\r", "a\nb", "b\na", "b\ra\r"),
            ("a\r\nb\nc\r\nd\n", "a\nb\nc\n", "a\nnew\nb\nC\n", "a\r\nnew\r\nb\nC\r\nd\n"),
            ("x\nx\r\n", "x", "1\n2", "1\n2\n1\r\n2\r\n"),
            ("日\r\n本\r\n", "本", "語", "日\r\n語\r\n"),
        ] {
            assert_eq!(replace(text, old, new, true).as_deref(), Ok(edited), "{text:?}");
        }
    }

    #[test]
    fn a_rewrite_keeps_the_ends_of_the_lines_that_stay() {
        assert_eq!(rewrite("a\r\nb\nc\r\n", "b\nc\nd\n"), "b\nc\r\nd\r\n");
        assert_eq!(rewrite("a\r\n", "x\ny\n"), "x\r\ny\r\n");
        assert_eq!(rewrite("a\n", "x\r\ny\n"), "x\r\ny\n");
    }

    #[test]
    fn a_match_must_be_there_once_and_the_result_is_bounded() {
        assert_eq!(replace("a a", "a", "b", false), Err(ErrorCode::Ambiguous));
        assert_eq!(replace("日日日", "日日", "b", false), Err(ErrorCode::Ambiguous));
        assert_eq!(replace("a", "b", "c", true), Err(ErrorCode::NotFound));
        assert_eq!(replace("aaa", "a", &"b".repeat(50), true), Err(ErrorCode::Limit));
    }

    #[test]
    fn a_placeholder_matches_only_as_a_whole() {
        let text = "KEY={{secret:KEY}}";
        assert_eq!(replace(text, "KEY", "TOKEN", true).as_deref(), Ok("TOKEN={{secret:KEY}}"));
        assert_eq!(replace(text, "{{secret:KEY}}", "none", false).as_deref(), Ok("KEY=none"));
        assert_eq!(replace(text, "={{", "", false), Err(ErrorCode::NotFound));
    }
}
