//! Listing a folder, and finding files by name or content. What the gate denies is left out.

mod content;
mod names;

use std::sync::atomic::{AtomicUsize, Ordering};

use silica_core::{Error, Result, tool::Call};
use silica_events::{Access, ErrorCode, Timestamp};

use self::{content::Query, names::NamePatterns};
use super::{
    nofollow::{self, Kind},
    parallel,
    path::ResolvedPath,
    stamp::Stamp,
    walk::{self, Entry, EntryAccess, Reach, Walk},
};

const MAX_QUERY_BYTES: usize = 1000;
const MAX_HITS: usize = 100_000;

/// Where to search, and for how many results.
#[derive(Debug, Clone, Copy)]
pub struct Scope<'a> {
    /// A folder or a file.
    pub path: &'a str,
    /// Whether what Git ignores is searched too.
    pub with_ignored: bool,
    /// The search stops at this many results.
    pub wanted: usize,
}

/// The results of a listing or a search, the least deeply nested first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Findings<T> {
    /// At most the number that was asked for.
    pub items: Vec<T>,
    /// What was skipped, and why.
    pub gaps: Vec<String>,
    /// Whether anything was skipped because Git ignores it.
    pub skipped_ignored: bool,
}

/// An entry of a folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    /// Relative, if it is in the working folder.
    pub path: String,
    /// Whether it is a file, a folder, a link or something else.
    pub kind: Kind,
    /// Its size.
    pub bytes: u64,
    /// When its content last changed.
    pub modified: Timestamp,
}

/// A line that has the keyword.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hit {
    /// Relative, if it is in the working folder.
    pub path: String,
    /// From 1.
    pub line: u64,
    /// The line, or of a long one the part around the match.
    pub text: String,
}

/// The first entries of a folder. A folder that Git ignores is listed, but not entered.
pub async fn list(call: &Call, scope: Scope<'_>, recursive: bool) -> Result<Findings<Listed>> {
    let reach = if recursive { scope.reach() } else { Reach::Top };
    find(call, scope, Access::List, reach, |entry, walk, _| listed(entry, walk)).await
}

/// The first entries below a folder whose name fits a glob, or has a plain pattern in it.
pub async fn search_files(call: &Call, scope: Scope<'_>, pattern: &str) -> Result<Findings<Listed>> {
    let names = NamePatterns::parse(checked("pattern", pattern)?)?;
    find(call, scope, Access::List, scope.reach(), move |entry, walk, _| {
        let is_meant = !entry.is_ignored && names.fit(entry, &walk.coverage.root.call.core().secrets);
        if is_meant { listed(entry, walk) } else { Ok(Vec::new()) }
    })
    .await
}

/// The first lines that match the keyword, in any case, in the files that fit `pattern`.
pub async fn search_content(
    call: &Call,
    scope: Scope<'_>,
    keyword: &str,
    is_regex: bool,
    pattern: Option<&str>,
) -> Result<Findings<Hit>> {
    if scope.wanted > MAX_HITS {
        return Err(Error::limit(format!("a search goes no further than {MAX_HITS} lines; narrow it")));
    }
    let query = Query::new(checked("keyword", keyword)?, is_regex, &call.core().secrets)?;
    let names = pattern.map(|pattern| NamePatterns::parse(checked("pattern", pattern)?)).transpose()?;
    find(call, scope, Access::Read, scope.reach(), move |entry, walk, wanted| {
        let root = walk.coverage.root;
        let fits = || names.as_ref().is_none_or(|names| names.fit(entry, &root.call.core().secrets));
        if entry.depth > 0 && (entry.kind != Kind::File || entry.is_ignored || !fits()) {
            return Ok(Vec::new());
        }
        let target = root.at(entry.path.clone());
        let lines = match walk.coverage.of_file(&entry.path)? {
            EntryAccess::Allowed => content::search(&target, entry.depth > 0, &query, wanted, walk.deadline)?,
            EntryAccess::Denied => Vec::new(),
            _ => return Err(Error::denied(walk::needs_asking(&target))),
        };
        Ok(lines.into_iter().map(|(line, text)| Hit { path: target.to_string(), line, text }).collect())
    })
    .await
}

impl Scope<'_> {
    fn reach(self) -> Reach {
        if self.with_ignored { Reach::AllButGit } else { Reach::Unignored }
    }
}

/// Walks a folder and collects what `look` finds in each entry, which is told how many items are still wanted.
/// An error from `look` is reported as a gap, unless the root is a single file.
async fn find<T: Send + 'static>(
    call: &Call,
    Scope { path, wanted, .. }: Scope<'_>,
    access: Access,
    reach: Reach,
    look: impl Fn(&Entry, &Walk<'_>, usize) -> Result<Vec<T>> + Send + Sync + 'static,
) -> Result<Findings<T>> {
    let root = ResolvedPath::find(call, path).await?;
    root.permit(access, None).await?;
    root.blocking(move |root| {
        let (mut walk, mut items, mut skipped_ignored) = (Walk::new(root, access, reach)?, Vec::new(), false);
        'walk: while let Some(entries) = walk.next()? {
            skipped_ignored |= entries.iter().any(|entry| entry.is_ignored);
            // Entries are begun in order, so the results are complete up to the first one that is skipped.
            let (left, found) = (wanted - items.len(), AtomicUsize::new(0));
            let results = parallel::map(&entries, |entry| {
                let is_needed =
                    found.load(Ordering::Relaxed) < left && std::time::Instant::now() <= walk.deadline;
                is_needed.then(|| {
                    look(entry, &walk, left).inspect(|new| _ = found.fetch_add(new.len(), Ordering::Relaxed))
                })
            });
            for (entry, result) in entries.iter().zip(results) {
                let result = match result {
                    Some(result) => result,
                    None if walk.is_over_limit() => break 'walk,
                    None => look(entry, &walk, left),
                };
                match result {
                    Ok(new) => items.extend(new),
                    Err(error) if entry.depth == 0 => return Err(error),
                    // Binary files are to be expected in a folder.
                    Err(error) if error.code == ErrorCode::InvalidArguments => {}
                    Err(error) => walk.gap(error.message),
                }
                if items.len() >= wanted {
                    items.truncate(wanted);
                    break 'walk;
                }
            }
        }
        Ok(Findings { items, gaps: walk.into_gaps(), skipped_ignored })
    })
    .await
}

fn listed(entry: &Entry, walk: &Walk<'_>) -> Result<Vec<Listed>> {
    if walk.coverage.of(&entry.path)? == EntryAccess::Denied {
        return Ok(Vec::new());
    }
    let target = walk.coverage.root.at(entry.path.clone());
    let stat = nofollow::if_present(nofollow::stat(&entry.path)).map_err(|error| target.explain(error))?;
    Ok(Vec::from_iter(stat.as_ref().map(Stamp::of).map(|stamp| Listed {
        path: target.to_string(),
        kind: stamp.kind(),
        bytes: stamp.bytes,
        modified: Timestamp(stamp.modified.div_euclid(1_000_000)),
    })))
}

fn checked<'a>(what: &str, query: &'a str) -> Result<&'a str> {
    match query.len() {
        0 => Err(Error::invalid(format!("the {what} is empty"))),
        1..=MAX_QUERY_BYTES => Ok(query),
        _ => Err(Error::limit(format!("a {what} has at most {MAX_QUERY_BYTES} bytes"))),
    }
}
