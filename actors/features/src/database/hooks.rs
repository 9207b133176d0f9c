//! Removing the database files of erased beings and projects, and all of them after a forgetting.

#![allow(clippy::disallowed_methods, reason = "it touches only the engine's cache")]

use async_trait::async_trait;
use silica_core::{Core, Error, Lifecycle, Result, blocking::blocking, forget::Forget};
use silica_events::{Owner, OwnerErased, Stream, log::Appended};

use super::{
    DatabaseOwner, file,
    store::{self, folder},
};

/// Removes the files of erased owners in the background.
fn sweep(core: &Core) -> tokio::task::JoinHandle<()> {
    let (folder, log) = (folder(core), core.log.clone());
    core.tree().runtime().spawn_blocking(move || {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let id = name.split('.').next().unwrap_or_default();
            let owner = id.parse().map(Owner::Project).or_else(|_| id.parse().map(Owner::Being));
            if owner.is_ok_and(|owner| log.is_erased(owner)) {
                file::remove(&entry.path());
            }
        }
    })
}

/// A crash can come between an erasure and its sweep, so the engine also sweeps when it resumes work. A
/// single command resumes no work, so the engine sweeps when it stops too.
pub(super) struct DatabaseHooks;

#[async_trait]
impl Lifecycle for DatabaseHooks {
    fn appended(&self, core: &Core, appended: &Appended<'_>) {
        if appended.records.iter().any(|record| record.is::<OwnerErased>()) {
            sweep(core);
        }
    }

    async fn scrub(&self, core: &Core) -> Result<()> {
        sweep(core).await.map_err(|error| Error::failed(format!("removing erased databases: {error}")))
    }

    fn resume(&self, core: &Core) {
        if core.log.erasures() > 0 {
            sweep(core);
        }
    }

    async fn stop(&self, core: &Core) {
        if core.log.erasures() > 0
            && let Err(error) = sweep(core).await
        {
            tracing::warn!(%error, "the databases of destroyed projects were not looked for");
        }
    }
}

#[async_trait]
impl Forget for DatabaseHooks {
    async fn drop_cache(&self, core: &Core) -> Result<()> {
        for stream in core.log.streams()? {
            let owner = match stream {
                Stream::Database(being) => DatabaseOwner::Being(being),
                Stream::ProjectDatabase(project) => DatabaseOwner::Project(project),
                _ => continue,
            };
            let file = store::lock(core, owner).await?;
            blocking(move || file.delete()).await?;
        }
        Ok(())
    }
}
