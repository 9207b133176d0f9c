//! Erasing what is forgotten from the browsers' profiles: their history, form data, storage and cache.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use silica_core::{
    Core, Error, Result,
    directory::Directory,
    forget::{Forget, Target},
};
use silica_events::{BeingId, Payload, Stream, ToolCalled};

use super::{Browsers, profile::Profile};

const TOOL: &str = "webview_browser";
/// How long a forgetting waits for a browser's call to end.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

#[async_trait]
impl Forget for Browsers {
    async fn forget(&self, core: &Core, target: &Arc<Target>, dry_run: bool) -> Result<Vec<String>> {
        let beings: Vec<BeingId> =
            core.entity::<Directory>(()).read(|all| all.beings().map(|it| it.id).collect())?;
        let mut lines = Vec::new();
        for being in beings {
            let profile = Profile::of_being(&core.home, being);
            if !profile.folder().exists() {
                continue;
            }
            // A running browser writes what it has in memory later, so it is closed before the search.
            let slot = self.slot(being);
            let mut held = None;
            if !dry_run && (target.finder().is_some() || was_used(core, target, being)?) {
                let busy =
                    |_| Error::timeout(format!("the browser of {being} is busy; answer or cancel its call"));
                let held = held.insert(tokio::time::timeout(BUSY_TIMEOUT, slot.lock()).await.map_err(busy)?);
                if let Some(session) = held.take() {
                    session.close().await;
                }
                profile.drop_cache().await?;
            }
            if was_used(core, target, being)? || profile.holds(Arc::clone(target)).await? {
                lines.push(format!("the history, form data and storage of the browser of {being}"));
                if held.is_some() {
                    profile.keep_only_cookies(Arc::clone(target)).await?;
                }
            }
        }
        Ok(lines)
    }
}

/// Whether a forgotten turn used a being's browser.
fn was_used(core: &Core, target: &Target, being: BeingId) -> Result<bool> {
    for &event in target.events() {
        let envelope = core.log.envelope(event)?;
        if (envelope.kind, envelope.stream) == (ToolCalled::KIND, Stream::Being(being))
            && core.log.record(event)?.get::<ToolCalled>().is_some_and(|called| called.tool == TOOL)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
