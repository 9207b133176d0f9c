//! Making a home from a backup, and opening one only to look at its log.

use std::{fmt::Display, fs::File, path::Path};

use silica_core::{Error, Result, text};
use silica_events::{CopyKind, Hash, Timestamp};

use super::{
    Warnings, at,
    backup::Manifest,
    staging::{NewHome, Source, StagedHome},
    unpack::{Unpacked, unpack},
};
use crate::{audit::ProgressReporter, temporary::TemporaryHome};

/// `expected` is the hash that the user kept, if they did.
pub(crate) fn restore(
    path: &Path,
    dir: &Path,
    expected: Option<Hash>,
    reporter: &mut ProgressReporter,
) -> Result<NewHome> {
    let file = File::open(super::resolve(path)?).map_err(at(path))?;
    let mut staged = StagedHome::claim(&super::resolve(dir)?)?;
    let unusable =
        |cause: &dyn Display| Error::failed(format!("{} can't be restored: {cause}", path.display()));
    let Unpacked { manifest, hash, folders } =
        unpack(file, &staged.root(), |_| true, reporter).map_err(|error| unusable(&error))?;
    if expected.is_some_and(|expected| hash != Some(expected)) {
        return Err(match hash {
            Some(hash) => unusable(&format!("its hash is {hash}, so it is another backup, or was changed")),
            None => {
                unusable(&"it is of format 1, which has no hash, so it is another backup, or was changed")
            }
        });
    }
    staged.folders = folders;
    let mut warnings = Warnings::default();
    if hash.is_none() {
        warnings.add(path, "a backup of format 1 has no hashes of its files, so only its log was verified");
    }
    // The engine makes the console's token anew, and learns a webhook's secret from its next request.
    let is_needed = |name: &&String| *name != "CONSOLE_TOKEN" && !name.starts_with("WEBHOOK_");
    let secrets: Vec<&String> = manifest.secrets.iter().filter(is_needed).collect();
    for name in &manifest.left_out {
        let advice = match name.as_str() {
            "code.key" => {
                "; until you copy it here, beings' classes are passed over and their callbacks deny"
                    .to_owned()
            }
            "secrets.json" if !secrets.is_empty() => {
                format!(
                    "; it held {}, so store your keys again with `silica secret set`",
                    text::list(&secrets)
                )
            }
            _ => String::new(),
        };
        warnings.add(Path::new(name), format_args!("the backup was made without it{advice}"));
    }
    let Manifest { home, head, head_hash, files, .. } = manifest;
    let source = Source { how: CopyKind::Restore, root: &home, head, head_hash, erased: &[], redacted: &[] };
    let restored = staged.finish(&source, files, warnings, reporter);
    Ok(NewHome { hash, ..restored.map_err(|error| Error { code: error.code, ..unusable(&error) })? })
}

/// A backup whose entries were all checked.
pub(crate) struct OpenedBackup {
    /// A private folder with the log as it was, the settings and the key to beings' code.
    pub home: TemporaryHome,
    /// The backup's hash, unless it is of format 1.
    pub hash: Option<Hash>,
    pub created: Timestamp,
}

/// Unpacks a backup's log into a temporary folder, and appends nothing to it.
pub(crate) fn open_backup(path: &Path, reporter: &mut ProgressReporter) -> Result<OpenedBackup> {
    let file = File::open(super::resolve(path)?).map_err(at(path))?;
    let home = TemporaryHome::create()?;
    let wanted =
        |name: &Path| ["config.toml", "code.key", "prices.tsv"].iter().any(|it| name == Path::new(it));
    let Unpacked { manifest, hash, .. } = unpack(file, &home.path().canonicalize()?, wanted, reporter)
        .map_err(|error| Error::failed(format!("{} can't be opened: {error}", path.display())))?;
    Ok(OpenedBackup { home, hash, created: manifest.created })
}
