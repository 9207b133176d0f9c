//! Running work that may block without holding up the async runtime.
//!
//! This is for long work: files, SQLite, long replays and large snapshots. Reading a few events or a small file
//! stays on the worker thread, because each further thread costs an allocator heap.

use std::any::Any;

use tokio::task::{JoinError, JoinHandle};

use crate::{Error, Result};

/// The output of a task, whatever its type. Tokio compiles much code for each type of task, so tasks that are
/// started from generic code share this one.
pub type AnyOutput = Box<dyn Any + Send>;

/// Gives a task's output its type back.
pub fn typed<T: 'static>(output: AnyOutput) -> T {
    *output.downcast().expect("a task's output has the type that it was started with")
}

/// Runs `work` on the thread pool for blocking work. If it panics, so does the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    typed(spawn(Box::new(|| Box::new(work()))).await.map_err(pass_panic_on)?)
}

/// The same, but a panic becomes an error that names the work as `what`.
pub async fn blocking_caught<T: Send + 'static>(
    what: &str,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let ended = spawn(Box::new(|| Box::new(work()))).await;
    typed(ended.map_err(|error| Error::failed(format!("{what} crashed: {error}")))?)
}

fn spawn(work: Box<dyn FnOnce() -> AnyOutput + Send>) -> JoinHandle<AnyOutput> {
    tokio::task::spawn_blocking(work)
}

/// Resumes a task's panic, or returns the error for a task that was cancelled.
fn pass_panic_on(ended: JoinError) -> Error {
    match ended.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Error::failed("the engine is stopping"),
    }
}
