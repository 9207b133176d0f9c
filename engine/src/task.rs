//! Moving the engine's work out of the embedding program's own task, which it must not block.

use futures_util::{FutureExt, future::BoxFuture};
use silica_core::{
    Error,
    blocking::{AnyOutput, typed},
};
use tokio::{runtime::Handle, task::JoinSet};

/// Runs `work` as a task of `runtime`. Dropping the future cancels the task, and a panic in it is the caller's.
pub async fn run<T: Send + 'static, E: From<Error> + Send + 'static>(
    runtime: &Handle,
    work: BoxFuture<'static, Result<T, E>>,
) -> Result<T, E> {
    typed(run_any(runtime, work.map(|result| Box::new(result) as AnyOutput).boxed()).await?)
}

async fn run_any(runtime: &Handle, work: BoxFuture<'static, AnyOutput>) -> Result<AnyOutput, Error> {
    let mut task = JoinSet::new();
    task.spawn_on(work, runtime);
    match task.join_next().await {
        Some(Ok(output)) => Ok(output),
        Some(Err(error)) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        _ => Err(Error::failed("the engine's runtime has shut down")),
    }
}
