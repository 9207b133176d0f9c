//! Spreading blocking work on files over the machine's cores.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use tokio::runtime::Handle;

const MAX_THREADS: usize = 8;
/// Fewer items than this don't pay for a thread.
const ITEMS_PER_THREAD: usize = 4;

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// Maps the items, which are begun in order and returned in order. `work` may block on the current runtime.
pub(super) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (next, runtime) = (AtomicUsize::new(0), Handle::current());
    let take = || {
        let _runtime = runtime.enter();
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        taken.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let threads = CORES.min(MAX_THREADS).min(items.len() / ITEMS_PER_THREAD);
        let others =
            Vec::from_iter((1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, take)));
        let mut results = take();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
