//! Looking after the trash and the checkpoints: at start and shutdown, as time passes, and when a project is destroyed.

use std::sync::Arc;

use async_trait::async_trait;
use silica_core::{Core, Lifecycle, Registry, Result};
use silica_events::{DAY, Owner};

use super::{
    blocking,
    trash::{self, Trash},
    watch::{self, Watches},
};

pub(crate) fn register(registry: &mut Registry) {
    registry.add(Arc::new(Trash::default()));
    registry.add(Arc::new(Watches::default()));
    registry.add::<dyn Lifecycle>(Arc::new(Upkeep));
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
