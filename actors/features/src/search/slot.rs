//! The one open index, which is used in bounded steps on a thread that may block.
//!
//! The lock is fair and is released after each step, so a long catch-up doesn't hold up other searches.

#![allow(clippy::disallowed_methods, reason = "it touches only the engine's cache")]

use std::{io, path::PathBuf, sync::Arc};

use silica_core::{Core, Error, Result, blocking::blocking};
use tokio::sync::Mutex;

use super::index::{Index, IndexError};

/// The place of the index.
#[derive(Default)]
pub(super) struct Slot(Arc<Mutex<Held>>);

#[derive(Default)]
struct Held {
    index: Option<Index>,
    stopped: bool,
}

impl Slot {
    /// Runs `act` on the index. A damaged index is deleted, and the step returns `None`. That happens only
    /// once for each caller, who would otherwise rebuild for ever on a bad disk.
    pub async fn step<T: Send + 'static>(
        &self,
        core: &Core,
        rebuilt: &mut bool,
        act: impl FnOnce(&Core, &mut Index) -> Result<Option<T>, IndexError> + Send + 'static,
    ) -> Result<Option<T>> {
        let (mut held, core) = (Arc::clone(&self.0).lock_owned().await, core.clone());
        let done = tokio::task::spawn_blocking(move || held.with_index(&core, act)).await;
        match done.map_err(|error| Error::failed(format!("the search stopped: {error}")))? {
            Ok(value) => Ok(value),
            Err(IndexError::Engine(error)) => Err(error),
            Err(error) if error.is_damage() && !std::mem::replace(rebuilt, true) => Ok(None),
            Err(error) => {
                Err(Error::failed(format!("the search index in cache/search can't be used: {error}")))
            }
        }
    }

    /// Deletes the index, and returns whether there was one.
    pub async fn delete(&self, core: &Core) -> Result<bool> {
        let (mut held, folder) = (Arc::clone(&self.0).lock_owned().await, folder(core));
        blocking(move || {
            held.index = None;
            Ok(folder.exists() && std::fs::remove_dir_all(folder).map(|()| true)?)
        })
        .await
    }

    /// Closes the index for good.
    pub async fn close(&self) {
        let mut held = Arc::clone(&self.0).lock_owned().await;
        let _closed = tokio::task::spawn_blocking(move || *held = Held { index: None, stopped: true }).await;
    }
}

impl Held {
    fn with_index<T>(
        &mut self,
        core: &Core,
        act: impl FnOnce(&Core, &mut Index) -> Result<T, IndexError>,
    ) -> Result<T, IndexError> {
        if self.stopped {
            return Err(Error::failed("the engine is shutting down").into());
        }
        // The index is taken out while in use, so that an error or panic closes it and rolls it back.
        let opened = self.index.take().map_or_else(|| Index::open(&folder(core), &core.log), Ok);
        let result = opened.and_then(|mut index| {
            let value = act(core, &mut index)?;
            self.index = Some(index);
            Ok(value)
        });
        if let Some(error) = result.as_ref().err().filter(|error| error.is_damage()) {
            tracing::info!(%error, "rebuilding the search index");
            match std::fs::remove_dir_all(folder(core)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        result
    }
}

pub(super) async fn index_exists(core: &Core) -> Result<bool> {
    let file = Index::file(&folder(core));
    blocking(move || Ok(file.exists())).await
}

fn folder(core: &Core) -> PathBuf {
    core.home.cache().join("search")
}
