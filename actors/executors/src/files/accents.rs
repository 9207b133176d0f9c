//! Treating the two spellings of an accented letter alike: one character, or a letter and a combining mark.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use icu_normalizer::ComposingNormalizerBorrowed;

use super::nofollow::Folder;

const MAX_NAMES: usize = 100_000;

/// The text in Unicode's composed form (NFC). It is borrowed if it already was.
pub(super) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { Cow::Borrowed(text) } else { ComposingNormalizerBorrowed::new_nfc().normalize(text) }
}

/// Replaces each name in a path that doesn't exist with an existing name that differs only in how its accents
/// are spelled. It blocks.
pub(super) fn respell(path: &Path) -> PathBuf {
    path.iter().fold(PathBuf::new(), |folder, name| {
        let missing =
            name.to_str().filter(|name| !name.is_ascii() && folder.join(name).symlink_metadata().is_err());
        let existing = missing.map(composed).and_then(|wanted| {
            let names = Folder::open(&folder.canonicalize().ok()?).ok()?.names(MAX_NAMES).ok()?;
            names.into_iter().find(|other| other.to_str().is_some_and(|other| composed(other) == wanted))
        });
        folder.join(existing.as_deref().unwrap_or(name))
    })
}
