//! The files that a being's reply links to, which are sent along with it.

use std::{io::Read, path::PathBuf};

use percent_encoding::percent_decode_str;
use silica_core::{
    Core, Error, Result,
    blocking::blocking,
    directory::Entry,
    gate::{self, resource},
};
use silica_events::{Access, Requester, Verdict};

use super::service::File;
use crate::{files, markdown};

const MOST_FILES: usize = 10;
/// This many links are looked up on the disk.
const MOST_LINKS: usize = 100;
/// Telegram takes no more, and neither does a Matrix server by default.
const MOST_BYTES: u64 = 50_000_000;

/// The files that a text links to, each with its link. A link to anything but a file is left out. The being must
/// be allowed to read a file without a question.
pub async fn linked_files(core: &Core, being: &Entry, text: &str) -> Result<Vec<(String, Result<File>)>> {
    let (workspace, links) = (core.home.workspace(&being.name), markdown::destinations(text));
    let resolve = move |link: String| {
        let written =
            ["file://", "sandbox:"].iter().find_map(|scheme| link.strip_prefix(*scheme)).unwrap_or(&link);
        let decoded = percent_decode_str(written).decode_utf8_lossy().into_owned();
        let path =
            [written, decoded.as_str()].iter().find_map(|it| workspace.join(it).canonicalize().ok())?;
        path.is_file().then_some((link, path))
    };
    let local = links.into_iter().filter(|link| !link.starts_with("http:") && !link.starts_with("https:"));
    let found: Vec<(String, PathBuf)> =
        blocking(move || Ok(local.take(MOST_LINKS).filter_map(resolve).collect())).await?;
    let mut files = Vec::new();
    for (link, path) in found {
        let file = match files.len() {
            ..MOST_FILES => read(core, being, path).await,
            _ => Err(Error::limit(format!("a message has at most {MOST_FILES} files"))),
        };
        files.push((link, file));
    }
    Ok(files)
}

async fn read(core: &Core, being: &Entry, path: PathBuf) -> Result<File> {
    let request = resource::path_permission(&path, Some(Access::Read))?;
    let requester = if being.curator { Requester::Curator } else { Requester::Being };
    if gate::decide(&gate::gather(core, being, requester, None, request).await?).verdict != Verdict::Allow {
        return Err(Error::denied(format!("{} may not read it without asking", being.name)));
    }
    let core = core.clone();
    blocking(move || {
        let mut bytes = Vec::new();
        match files::open_resolved(&path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 {
            0 => return Err(Error::invalid("it is empty")),
            1..=MOST_BYTES => {}
            _ => return Err(Error::limit(format!("it has more than {MOST_BYTES} bytes"))),
        }
        let name = core.secrets.mask(&path.file_name().unwrap_or_default().to_string_lossy()).into_owned();
        Ok(File { path: path.display().to_string(), name, bytes: core.secrets.mask_bytes(bytes) })
    })
    .await
}
