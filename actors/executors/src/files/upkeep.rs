//! Looking after the trash and the checkpoints: at start and shutdown, as time passes, and when data is erased.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use silica_core::{
    Core, Lifecycle, Registry, Result,
    forget::{Forget, Target},
};
use silica_events::{Hash, Owner};

use super::{
    blocking,
    trash::{self, DAY, Fallible, Store, Trash, Trashed},
    watch::{self, Watches},
};

pub(crate) fn register(registry: &mut Registry) {
    registry.add(Arc::new(Trash::default()));
    registry.add(Arc::new(Watches::default()));
    registry.add::<dyn Lifecycle>(Arc::new(Upkeep));
    registry.add::<dyn Forget>(Arc::new(Upkeep));
}

struct Upkeep;

#[async_trait]
impl Lifecycle for Upkeep {
    fn resume(&self, core: &Core) {
        let own = core.clone();
        core.tree().supervise("trash", move || trim_daily(own.clone()));
    }

    async fn scrub(&self, core: &Core) -> Result<()> {
        let core = core.clone();
        blocking(move || {
            let is_erased = |project| core.log.is_erased(Owner::Project(project));
            trash::erase(&core, false, |_, file| Ok(file.project.is_some_and(is_erased))).map(drop)
        })
        .await
    }

    async fn stop(&self, core: &Core) {
        let core = core.clone();
        let _ = blocking(move || {
            watch::settle_all(&core);
            trash::close(&core);
            Ok(())
        })
        .await;
    }
}

#[async_trait]
impl Forget for Upkeep {
    async fn hashes(&self, core: &Core, target: &Arc<Target>) -> Result<Vec<Hash>> {
        let (core, target) = (core.clone(), Arc::clone(target));
        blocking(move || {
            let found = Mutex::new(Vec::new());
            trash::erase(&core, true, |store, file| {
                found.lock().extend(forgotten_content(store, file, &target)?);
                Ok(false)
            })?;
            Ok(found.into_inner())
        })
        .await
    }

    async fn forget(&self, core: &Core, target: &Arc<Target>, dry_run: bool) -> Result<Vec<String>> {
        let (core, target) = (core.clone(), Arc::clone(target));
        let is_forgotten = move |store: &Store, file: &Trashed| {
            Ok(target.covers(file.call) || forgotten_content(store, file, &target)?.is_some())
        };
        let files = blocking(move || trash::erase(&core, dry_run, is_forgotten)).await?;
        Ok(Vec::from_iter((files > 0).then(|| format!("earlier contents of files in the trash: {files}"))))
    }
}

/// The hash of a file in the trash, if it holds a forgotten text or is what a forgotten turn wrote.
fn forgotten_content(store: &Store, file: &Trashed, target: &Target) -> Fallible<Option<Hash>> {
    if target.finder().is_none() && target.contents.is_empty() {
        return Ok(None);
    }
    let (mut hasher, mut before, mut holds_text) = (blake3::Hasher::new(), Vec::new(), false);
    store.read(file.copy, |chunk| {
        holds_text = holds_text || target.is_in_chunk(&mut before, chunk);
        hasher.update(chunk);
        Ok(())
    })?;
    Ok(Some(Hash(hasher.finalize().into())).filter(|hash| holds_text || target.contents.contains(hash)))
}

async fn trim_daily(core: Core) {
    loop {
        let (own, next) = (core.clone(), core.clock().now() + DAY);
        let trimmed = blocking(move || {
            watch::settle(&own);
            trash::if_any(&own, |store| trash::trim(&own, store))
        });
        trimmed.await.unwrap_or_else(|error| tracing::warn!(%error, "the trash was not trimmed"));
        core.clock().pause_until(next, DAY).await;
    }
}
