//! Writing and editing a file, and making a folder.

use std::{borrow::Cow, io::Write, sync::Arc};

use rustix::{fs::Stat, io::Errno};
use serde_json::Value;
use silica_core::{Error, Result, text, tool::Call};
use silica_events::{Access, ApprovalReason, FileBefore, FileChanging, Hash, Verdict};
use silica_formats::write::is_own;

use super::{
    atomic::StagedFile,
    change::{self, FileState},
    edit::{self, Replacement},
    encoding::TextEncoding,
    nofollow::{self, Folder, Kind},
    path::ResolvedPath,
    stamp::Stamp,
};
use crate::formats::{self, writing};

/// How often the user is asked about a file that changes each time before they answer.
const MAX_QUESTIONS: usize = 3;

/// What a write did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Written {
    /// The file, relative if it is in the working folder.
    pub path: String,
    /// Its size now.
    pub bytes: usize,
    /// Whether it is new.
    pub created: bool,
    /// How many matches were replaced, if that was the edit.
    pub replacements: usize,
}

/// Makes a file, or replaces its content. A text file keeps its encoding and line ends, and a binary one is
/// refused. For a name that ends in `.docx` or `.xlsx`, the content is converted.
pub async fn write(call: &Call, path: &str, content: String) -> Result<Written> {
    let target = file_path(call, path).await?;
    if !writing::names_document(&target.path) || formats::is_pdf(content.as_bytes()) {
        return run_edit(&target, Edit::Whole(content)).await;
    }
    let convert = move |target: &ResolvedPath| {
        writing::from_text(&target.path, &target.call.core().secrets.restore(&content, "")?)
    };
    run_edit(&target, Edit::Document(target.blocking(convert).await?)).await
}

/// Writes an xlsx from rows that are all arrays, the first being the header, or all objects.
pub async fn write_rows(call: &Call, path: &str, rows: Vec<Value>) -> Result<Written> {
    let target = file_path(call, path).await?;
    let convert = move |target: &ResolvedPath| {
        target.call.core().secrets.restore(&serde_json::json!(rows).to_string(), "")?;
        writing::from_rows(&target.path, rows)
    };
    run_edit(&target, Edit::Document(target.blocking(convert).await?)).await
}

pub(super) async fn file_path(call: &Call, path: &str) -> Result<ResolvedPath> {
    if path.is_empty() || path.ends_with('/') {
        return Err(Error::invalid("the path must end in a file's name, such as notes.txt"));
    }
    ResolvedPath::find(call, path).await
}

/// Replaces `old` with `new`. Unless `all` is set, `old` must occur exactly once.
pub async fn replace_text(call: &Call, path: &str, old: String, new: String, all: bool) -> Result<Written> {
    if old.is_empty() {
        return Err(Error::invalid("old_text is empty; give the text to replace, or use write"));
    }
    let target = ResolvedPath::find(call, path).await?;
    // A match reveals what is in the file, so this needs read access. Approving the diff covers that too.
    match (target.foresee(Access::Read).await?, target.foresee(Access::Write).await?) {
        (_, Verdict::Deny) | (Verdict::Allow, _) | (Verdict::Ask, Verdict::Ask) => {}
        _ => target.permit(Access::Read, None).await?,
    }
    run_edit(&target, Edit::Part(Replacement { old, new, all })).await
}

/// Makes a folder and those above it. Returns its path, and whether it is new.
pub async fn create_directory(call: &Call, path: &str) -> Result<(String, bool)> {
    let target = ResolvedPath::find(call, path).await?;
    target.permit(Access::Write, None).await?;
    let look = |target: &ResolvedPath| {
        nofollow::if_present(nofollow::stat(&target.path)).map_err(|error| target.explain(error))
    };
    match target.blocking(look).await?.as_ref().map(Kind::of) {
        Some(Kind::Folder) => return Ok((target.to_string(), false)),
        Some(_) => return Err(Error::conflict(format!("{target} exists, and is not a folder"))),
        None => {
            let path = target.path.to_string_lossy().into_owned();
            call.record(FileChanging { path, before: FileBefore::Absent, after: None }).await?;
        }
    }
    call.begin_effect().await?;
    target.blocking(|target| Folder::create(&target.path).map_err(|error| target.explain(error))).await?;
    Ok((target.to_string(), true))
}

enum Edit {
    Whole(String),
    Part(Replacement),
    /// The bytes of an Office file.
    Document(Vec<u8>),
}

/// The result of an edit on the file's current content, before it is written.
struct Plan {
    found: Option<FileState>,
    bytes: Vec<u8>,
    replacements: usize,
    /// The masked text before and after, if the file was text or is new.
    texts: Option<(String, String)>,
}

async fn run_edit(target: &ResolvedPath, edit: Edit) -> Result<Written> {
    let (edit, mut may_lose) = (Arc::new(edit), false);
    for _ in 0..MAX_QUESTIONS {
        let approved = pass_gate(target, &edit).await?;
        let lock = change::lock(target).await;
        let edit = Arc::clone(&edit);
        let (plan, loss, is_outdated) = target
            .blocking(move |target| {
                let found = current_state(target)?;
                let is_outdated =
                    matches!(approved, Approved::File(was) if was != found.as_ref().map(FileState::fingerprint));
                let replaced = Vec::from_iter(found.as_ref().map(|found| (target.path.clone(), Stamp::of(&found.stat))));
                Ok((edit.plan(target, found), change::loss(target, &replaced)?, is_outdated))
            })
            .await?;
        if is_outdated {
            continue;
        }
        let plan = plan?;
        if loss.is_none() || may_lose {
            return apply(target, plan, may_lose, lock).await;
        }
        drop(lock);
        target.permit_demanding(Access::Write, loss, Some(ApprovalReason::Irreversible)).await?;
        may_lose = true;
    }
    Err(Error::conflict(format!(
        "{target} changed each time that the user was asked, so nothing was written"
    )))
}

/// The state of the file that the gate's decision applies to.
enum Approved {
    /// The user was not asked, so the decision holds for any state.
    AnyState,
    /// The user saw the file with this fingerprint, or saw that there was none.
    File(Option<Hash>),
}

async fn pass_gate(target: &ResolvedPath, edit: &Arc<Edit>) -> Result<Approved> {
    if target.foresee(Access::Write).await? != Verdict::Ask {
        return target.permit(Access::Write, None).await.map(|()| Approved::AnyState);
    }
    let (edit, may_read) = (Arc::clone(edit), target.foresee(Access::Read).await? != Verdict::Deny);
    let preview = target.blocking(move |target| {
        let plan = edit.plan(target, current_state(target)?)?;
        Ok((plan.found.as_ref().map(FileState::fingerprint), plan.describe(target, may_read)))
    });
    match preview.await {
        Ok((fingerprint, detail)) => {
            target.permit(Access::Write, detail).await.map(|()| Approved::File(fingerprint))
        }
        Err(error) => {
            // The error itself reveals something about the file.
            target.permit(if may_read { Access::Read } else { Access::Write }, None).await?;
            Err(error)
        }
    }
}

pub(super) fn current_state(target: &ResolvedPath) -> Result<Option<FileState>> {
    FileState::before_write(target, target.call.core().settings()?.limits.file_bytes.size())
}

impl Edit {
    fn plan(&self, target: &ResolvedPath, found: Option<FileState>) -> Result<Plan> {
        let core = target.call.core();
        let (secrets, limit) = (&core.secrets, core.settings()?.limits.file_bytes.size());
        let old_bytes = found.as_ref().and_then(|found| found.bytes.as_deref());
        // An Office file that was written here has nothing but its text, so another may replace it.
        let is_replaceable = matches!(self, Self::Document(_)) && old_bytes.is_some_and(is_own);
        let text = found.as_ref().filter(|_| !is_replaceable).map(|found| found.text(target));
        let text = text.transpose()?.filter(|_| old_bytes.is_some());
        let is_text = text.is_some();
        let (encoding, old) = text.unwrap_or((TextEncoding::UTF8, Cow::Borrowed("")));
        let masked = secrets.mask(&old);
        let (edited, replacements) = match self {
            Self::Document(bytes) => {
                return Ok(Plan { bytes: bytes.clone(), replacements: 0, texts: None, found });
            }
            Self::Whole(content) => (edit::rewrite(&masked, content), 0),
            Self::Part(_) if found.is_none() => return Err(target.explain(Errno::NOENT.into())),
            Self::Part(_) if !is_text => {
                return Err(Error::limit(format!(
                    "{target} has more than the {limit} bytes that can be edited (limits.file_bytes)"
                )));
            }
            Self::Part(_) if encoding.encode(&old).ok().as_deref() != old_bytes => {
                return Err(Error::conflict(format!(
                    "{target} has bytes that are not regular {}, and an edit would change them; write it anew",
                    encoding.name()
                )));
            }
            Self::Part(replacement) => replacement.apply(&masked, masked.was_changed(), limit)?,
        };
        let restored = secrets.restore(&edited, &old)?;
        if restored != edited && secrets.restore(&masked, &old)? != old {
            return Err(Error::conflict(format!(
                "in {target}, one placeholder stands for different texts, which an edit would mix up"
            )));
        }
        let bytes = encode(target, encoding, &restored)?;
        if bytes.len() > limit {
            return Err(Error::limit(format!("the file would pass {limit} bytes (limits.file_bytes)")));
        }
        let texts = (is_text || found.is_none()).then(|| (masked.into_owned(), edited));
        Ok(Plan { found, bytes, replacements, texts })
    }
}

pub(super) fn encode(target: &ResolvedPath, encoding: TextEncoding, text: &str) -> Result<Vec<u8>> {
    encoding.encode(text).map_err(|lacking| {
        Error::invalid(format!(
            "{target} is in {}, which has no {lacking:?}; leave that out, or write a new file, which is UTF-8",
            encoding.name()
        ))
    })
}

impl Plan {
    /// The diff for the user's question. It includes the file's fingerprint, so an answer about another state
    /// doesn't apply.
    fn describe(&self, target: &ResolvedPath, may_read: bool) -> Option<String> {
        let (found, path) = (self.found.as_ref()?, target.path.to_string_lossy());
        let old_name = format!("{path}\t{}", text::head(&found.fingerprint().to_string(), 16));
        // The being can read its own questions, so the diff is left out if it may not read the file.
        Some(match self.texts.as_ref().filter(|_| may_read) {
            Some((old, new)) => edit::diff(&old_name, old, &path, new),
            None => format!("--- {old_name}\n+++ {path}\nAll {} bytes are replaced.\n", found.stat.st_size),
        })
    }
}

async fn apply(
    target: &ResolvedPath,
    plan: Plan,
    may_lose: bool,
    lock: impl Send + 'static,
) -> Result<Written> {
    let Plan { found, bytes, replacements, texts } = plan;
    let old = found.map(|found| found.stat);
    let written =
        Written { path: target.to_string(), bytes: bytes.len(), created: old.is_none(), replacements };
    let record = move |target: &ResolvedPath| {
        change::record_write(target, old.as_ref(), Hash::of(&bytes), may_lose).map(|()| bytes)
    };
    let bytes = target.blocking(record).await?;
    target.call.begin_effect().await?;
    // The thread takes the lock, since it keeps running even if the call is cancelled.
    let finish = move |target: &ResolvedPath| {
        let _lock = lock;
        put(target, &bytes, old.as_ref())?;
        let name = target.to_string();
        texts.inspect(|(old, new)| target.call.show_diff(|| edit::diff(&name, old, &name, new)));
        Ok(())
    };
    target.blocking(finish).await.map(|()| written)
}

pub(super) fn put(target: &ResolvedPath, bytes: &[u8], old: Option<&Stat>) -> Result<()> {
    let explain = |error| target.explain(error);
    let (folder, name) = nofollow::split(&target.path);
    let folder = Folder::create(folder).map_err(explain)?;
    let mut staged = StagedFile::begin(&folder, name, old).map_err(explain)?;
    staged.write_all(bytes).and_then(|()| staged.sync()).map_err(explain)?;
    let (now, version) =
        (nofollow::if_present(folder.stat(name)).map_err(explain)?, |it| Stamp::of(it).version());
    if now.as_ref().map(version) != old.map(version) {
        return Err(Error::conflict(format!(
            "another program has just changed {target}, so nothing was written"
        )));
    }
    staged.put().map_err(explain)?;
    folder.sync().map_err(|error| {
        Error::outcome_unknown(format!("{target} is written but may not be on disk: {error}"))
    })
}
