//! Finding a path's state before a series of changes, and the content that goes with it.

use std::{
    io::{self, Read, Write},
    path::Path,
};

use silica_core::{Core, secrets::PLACEHOLDER_START, undo::Fate};
use silica_events::{FileContent, Hash, KeptIn, PathState, Seq};

use crate::files::{copies, encoding::TextEncoding, lines, nofollow, trash};

/// Why a path is left as it is.
pub(super) type NotReverted = (Fate, String);

pub(super) const UNWATCHED: &str =
    "undo doesn't keep this: Git's own data, or a large folder that Git ignores";

/// Where the content of an earlier file comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Log(Seq),
    Trash(i64),
    /// The file as it is now, which has only been appended to.
    Present,
}

/// An earlier state of a path.
pub(super) struct Earlier {
    pub state: PathState,
    /// For a file, the source and how much of its start is the content.
    content: Result<Option<(Source, u64)>, NotReverted>,
}

impl Earlier {
    /// The first of the states that a path had `before` each of its changes. `present` is where its file is now.
    pub fn of<'a>(core: &Core, present: &Path, before: impl Iterator<Item = &'a PathState>) -> Self {
        let (mut state, mut length) = (None, u64::MAX);
        for one in before {
            let (one, source) = match one {
                PathState::File(FileContent { kept: KeptIn::Prefix(bytes), .. }) => {
                    (state, length) = (state.or_else(|| Some(one.clone())), length.min(*bytes));
                    continue;
                }
                PathState::Logged { content, mode } => match logged(core, present, *content) {
                    Ok(bytes) => {
                        let file = FileContent {
                            hash: Hash::of(&bytes),
                            mode: Some(*mode),
                            inode: None,
                            kept: KeptIn::Nowhere,
                        };
                        (PathState::File(file), Ok(Some(Source::Log(*content))))
                    }
                    Err(why) => (one.clone(), Err(why)),
                },
                _ => (one.clone(), source(core, one)),
            };
            return Self {
                state: state.unwrap_or(one),
                content: source.map(|it| it.map(|source| (source, length))),
            };
        }
        Self { state: state.unwrap_or(PathState::Unwatched), content: Ok(Some((Source::Present, length))) }
    }

    /// Fails if the state can't be restored.
    pub fn check(&self) -> Result<(), NotReverted> {
        self.content.clone().map(drop)
    }

    /// The length to cut the present file to, if that restores it.
    pub fn cut(&self) -> Option<u64> {
        if let Ok(Some((Source::Present, length))) = self.content { Some(length) } else { None }
    }

    /// Writes out the earlier file's content, and fails if that is not exactly what it was.
    pub fn write(&self, core: &Core, present: &Path, into: &mut impl Write) -> io::Result<()> {
        let (Ok(Some((source, mut left))), PathState::File(file)) = (self.content.clone(), &self.state)
        else {
            return Err(io::Error::other("what was there was not kept"));
        };
        let mut hasher = blake3::Hasher::new();
        let mut take = |bytes: &[u8]| {
            let bytes = bytes.split_at(bytes.len().min(left.try_into().unwrap_or(usize::MAX))).0;
            left -= bytes.len() as u64;
            hasher.update(bytes);
            into.write_all(bytes)
        };
        match source {
            Source::Log(content) => {
                take(&logged(core, present, content).map_err(|(_, why)| io::Error::other(why))?)?
            }
            Source::Trash(copy) => {
                trash::with(core, |store| store.read(copy, take)).map_err(io::Error::other)?
            }
            Source::Present => {
                let (mut reader, mut buffer) = (nofollow::file(present)?.0, vec![0; 1 << 16]);
                while let read @ 1.. = reader.read(&mut buffer)? {
                    take(buffer.split_at(read).0)?;
                }
            }
        }
        if Hash(hasher.finalize().into()) != file.hash {
            return Err(io::Error::other("what was kept is not what was there"));
        }
        Ok(())
    }
}

fn source(core: &Core, state: &PathState) -> Result<Option<Source>, NotReverted> {
    let why = match state {
        PathState::Absent | PathState::Folder(_) | PathState::Link(_) => return Ok(None),
        PathState::File(FileContent { kept: KeptIn::Trash(copy), .. }) if trash::holds(core, *copy) => {
            return Ok(Some(Source::Trash(*copy)));
        }
        PathState::File(FileContent { kept: KeptIn::Trash(_), .. }) => {
            "what was there is no longer in the trash"
        }
        PathState::Unwatched => UNWATCHED,
        _ => "what was there was too large to keep, or could not be read",
    };
    Err((Fate::Irreversible, why.to_owned()))
}

/// Content from the log. A secret in it is masked, and its value goes back only into a file that still holds it.
fn logged(core: &Core, present: &Path, content: Seq) -> Result<Vec<u8>, NotReverted> {
    let kept = copies::read(core, content).map_err(|error| (Fate::Refused, error.message))?;
    let kept = kept.ok_or_else(|| (Fate::Irreversible, "what was there is erased".to_owned()))?.bytes;
    if !silica_formats::encoding::decode(&kept, None).0.contains(PLACEHOLDER_START) {
        return Ok(kept);
    }
    let unmasked = || {
        let ((encoding, masked), limit) =
            (TextEncoding::read(&kept)?, core.settings().ok()?.limits.file_bytes.size());
        let present = nofollow::file(present).and_then(|(file, _)| lines::read_up_to(file, limit));
        let present = present.map(|(bytes, _)| bytes).unwrap_or_default();
        let present = TextEncoding::read(&present).map(|(_, text)| text).unwrap_or_default();
        encoding.encode(&masked).ok().filter(|again| *again == kept)?;
        encoding.encode(&core.secrets.restore(&masked, &present).ok()?).ok()
    };
    unmasked()
        .ok_or_else(|| (Fate::Irreversible, "it held a secret, whose value the log doesn't keep".to_owned()))
}
