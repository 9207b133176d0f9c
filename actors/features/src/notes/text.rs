//! A note's text: reading it from the log, and its limits.

use silica_core::{Core, Error, Result, settings::Limits};
use silica_events::{NoteCreated, NoteText, NoteUpdated, Seq};

const LONGEST_SUMMARY_BYTES: usize = 2000;
const LONGEST_KEYWORD_BYTES: usize = 200;
const MOST_KEYWORDS: usize = 64;

/// The version of a note that the event at `written` holds.
pub fn text_at(core: &Core, written: Seq) -> Result<NoteText> {
    let record = core.log.record(written)?;
    let created = record.get::<NoteCreated>().map(|created| &created.text);
    let text = created.or_else(|| record.get::<NoteUpdated>().map(|updated| &updated.text));
    text.cloned().ok_or_else(|| Error::not_found("the note was erased"))
}

/// Trims the summary and keywords, removes repeated keywords, and checks the limits.
pub(super) fn normalise(text: NoteText, limits: &Limits) -> Result<NoteText> {
    let summary = text.summary.trim().to_owned();
    if summary.is_empty() {
        return Err(Error::invalid("`summary` is empty; say in a line what the note is about"));
    }
    if summary.len() > LONGEST_SUMMARY_BYTES {
        return Err(Error::limit(format!(
            "a summary has at most {LONGEST_SUMMARY_BYTES} bytes; put the rest in `content`"
        )));
    }
    if text.content.len() > limits.entry_bytes.size() {
        return Err(Error::limit(format!(
            "`content` has {} bytes, and a note has at most {} (limits.entry_bytes); use several pages",
            text.content.len(),
            limits.entry_bytes
        )));
    }
    Ok(NoteText { summary, keywords: normalise_keywords(&text.keywords)?, content: text.content })
}

fn normalise_keywords(given: &[String]) -> Result<Vec<String>> {
    let mut unique: Vec<String> = Vec::new();
    for keyword in given.iter().map(|keyword| keyword.trim()).filter(|keyword| !keyword.is_empty()) {
        let lower = keyword.to_lowercase();
        if unique.iter().any(|other| other.to_lowercase() == lower) {
            continue;
        }
        if unique.len() == MOST_KEYWORDS || keyword.len() > LONGEST_KEYWORD_BYTES {
            return Err(Error::limit(format!(
                "a note has at most {MOST_KEYWORDS} keywords, separated by commas, of {LONGEST_KEYWORD_BYTES} bytes each"
            )));
        }
        unique.push(keyword.to_owned());
    }
    Ok(unique)
}
