//! The files executor. It resolves a path, asks the gate about the result, and then uses exactly that path. A
//! link that has appeared in it meanwhile is not followed.
//!
//! Text is masked before it is cut, searched or matched, so no part of a known secret gets out.

mod accents;
mod append;
pub mod arrivals;
mod atomic;
mod attach;
mod change;
pub(crate) mod copies;
mod delete;
mod edit;
mod encoding;
pub(crate) mod forget;
mod gitignore;
pub(crate) mod guide;
mod lines;
pub(crate) mod nofollow;
mod parallel;
mod path;
mod read;
mod receive;
pub mod revert;
mod search;
mod stamp;
mod survey;
mod transfer;
mod trash;
mod tree;
pub(crate) mod upkeep;
mod walk;
mod watch;
mod write;

pub use append::append;
pub use attach::attach;
pub use delete::{Deleted, delete};
pub use nofollow::Kind;
pub(crate) use read::document;
pub use read::{Excerpt, Position, bytes, count_lines, open, read};
pub(crate) use receive::Destination;
pub use search::{Findings, Hit, Listed, Scope, list, search_content, search_files};
pub(crate) use silica_core::blocking::blocking;
pub use transfer::{Transferred, copy, rename};
pub(crate) use watch::{Watch, settle};
pub use write::{Written, create_directory, replace_text, write, write_rows};

/// Opens a regular file by a resolved path, following no link.
pub(crate) fn open_resolved(path: &std::path::Path) -> std::io::Result<std::fs::File> {
    Ok(nofollow::file(path)?.0)
}
