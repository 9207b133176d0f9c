//! Running work that may block without holding up the async runtime.
//!
//! This is for long work: files, SQLite, long replays and large snapshots. Reading a few events or a small file
//! stays on the worker thread, because each further thread costs an allocator heap.

use crate::{Error, Result};

/// Runs `work` on the thread pool for blocking work. If it panics, so does the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|ended| match ended.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Err(Error::failed("the engine is stopping")),
    })
}

/// The same, but a panic becomes an error that names the work as `what`.
pub async fn blocking_caught<T: Send + 'static>(
    what: &str,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let ended = tokio::task::spawn_blocking(work).await;
    ended.map_err(|error| Error::failed(format!("{what} crashed: {error}")))?
}
