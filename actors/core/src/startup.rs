//! Starting the core, resuming its open work, and shutting it down.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::Value;
use silica_events::{
    Log, Seq, Stream,
    log::{self, Appended, Health},
};
use silica_models::Model;
use silica_snapshots::Snapshots;

use crate::{
    Core, Home, Lifecycle, Registry, Result,
    being::{Being, Conversation, RecentLists},
    blocking::blocking,
    directory::{self, Directory},
    entities::Entities,
    gate::{Policy, exposure, scope::ToolNames},
    inbox::Inbox,
    lineage::Lineage,
    location,
    model::{Announce, BuiltIn, Ledger, Models},
    outbound::Repeats,
    prompt::Library,
    secrets::Secrets,
    settings::{Sources, Written},
    supervisor::Tree,
    tool::{self, ToolRunner},
    turn,
};

/// How long a shutdown waits for calls that have begun an external effect.
const EFFECT_GRACE: Duration = Duration::from_secs(5);

/// What a core is started with.
#[derive(Default)]
pub struct Options {
    /// The clock, and a test's crash point.
    pub log: log::Options,
    /// The environment variables that settings and secrets are read from.
    pub environment: BTreeMap<String, String>,
    /// Settings that override all others, by dotted key.
    pub flags: Vec<(String, Value)>,
    /// The tools and hooks of all features.
    pub registry: Registry,
    /// Models that are not behind HTTP, by profile name.
    pub models: Vec<(String, Arc<dyn Model>)>,
    /// The `local` provider, if this build has it.
    pub built_in: Option<BuiltIn>,
    /// Tells the user where their messages are sent, before a key from the environment is used.
    pub announce: Option<Announce>,
    /// Whether new turns on tasks and projects wait for [`Core::resume`] too.
    pub defers_tasks: bool,
}

impl Core {
    /// Starts the supervisors over an open log, and creates the curator if there is none. Work that
    /// begins from now on runs; earlier work waits for [`Core::resume`]. Over a read-only log, no feature starts.
    pub async fn start(home: Home, log: Log, options: Options) -> Result<Self> {
        let Options { environment, flags, mut registry, models, built_in, announce, defers_tasks, .. } =
            options;
        tool::check_names(&registry)?;
        let secrets = Arc::new(Secrets::load(home.secrets(), environment.clone(), log.masker().clone())?);
        let embedded = models.iter().map(|(name, _)| name.clone()).collect();
        registry.add(Arc::new(Sources::load(&home.config(), &environment, flags, embedded)?));
        registry.add(Arc::new(Models::new(models, built_in, announce)));
        registry.add(Arc::new(RecentLists::default()));
        registry.add(Arc::new(turn::Waiters::default()));
        registry.add(Arc::new(Repeats::default()));
        register_entities(&mut registry);
        exposure::register(&mut registry);
        if !log.is_read_only() {
            location::follow(&log, home.root())?;
        }

        // Branches stop in this order. A turn that outlived its tool's worker would record the call as failed.
        let tree = Tree::start(log.clone(), Arc::clone(&secrets)).await?;
        let entities = Entities::start(&tree, &log, Snapshots::new(home.cache().join("snapshots"))).await?;
        let runner = Arc::new(ToolRunner::start(&tree).await?);
        registry.add::<dyn ToolNames>(runner.clone());
        registry.add(runner);
        let core = Self::new((home, log, secrets), (tree, entities), registry, defers_tasks)?;
        turn::attach(&core);

        // The settings and the features name secrets, and all must be known before the first event.
        core.settings()?;
        if core.log.is_read_only() {
            return Ok(core);
        }
        for hooks in core.registry().all::<dyn Lifecycle>() {
            hooks.start(&core).await?;
        }
        // The log drops its observer when it closes, which ends this cycle of references.
        let observer = core.clone();
        core.log.observe(move |appended| observer.appended(appended));
        directory::ensure_curator(&core).await?;
        // An older home gets this event with its next turn, so that looking at it changes nothing.
        if core.last_inherited() <= Seq(1) {
            exposure::track(&core).await?;
        }
        Ok(core)
    }

    /// Resumes the work that earlier runs left open, and lets timers fire.
    pub fn resume(&self) {
        if self.begin_resuming() {
            turn::resume_open_work(self);
            self.registry().all::<dyn Lifecycle>().iter().for_each(|hooks| hooks.resume(self));
        }
    }

    /// Stops all actors and closes the log. Turns that were running go on at the next resume.
    pub async fn shut_down(&self) -> Result<()> {
        if self.log.is_read_only() {
            self.tree().stop().await;
            return Ok(self.log.close()?);
        }
        let writing = self.log.progress().borrow().health == Health::Writing;
        let grace = if writing { EFFECT_GRACE } else { Duration::ZERO };
        let _no_new_effects = tokio::time::timeout(grace, self.tools().block_effects()).await;
        let in_use = self.entities().in_use();
        self.tree().stop().await;
        self.models().calls_ended().await;
        for stream in in_use {
            if let Stream::Being(being) = stream
                && let Err(error) = turn::suspend(self, being)
            {
                tracing::debug!(%being, %error, "could not mark the turn as suspended");
            }
        }
        for hooks in self.registry().all::<dyn Lifecycle>() {
            hooks.stop(self).await;
        }
        let core = self.clone();
        blocking(move || {
            core.entities().close();
            Ok(core.log.close()?)
        })
        .await
    }

    fn appended(&self, appended: &Appended<'_>) {
        turn::wake_for(self, appended);
        self.registry().all::<dyn Lifecycle>().iter().for_each(|hooks| hooks.appended(self, appended));
    }
}

fn register_entities(registry: &mut Registry) {
    registry.entity::<Being>(|stream| matches!(stream, Stream::Being(_)));
    registry.entity::<Conversation>(|stream| matches!(stream, Stream::Conversation(_)));
    registry.entity::<Directory>(|stream| stream == Stream::Directory);
    registry.entity::<Inbox>(|stream| stream == Stream::Inbox);
    registry.entity::<Ledger>(|stream| stream == Stream::Ledger);
    registry.entity::<Library>(|stream| stream == Stream::Library);
    registry.entity::<Lineage>(|stream| stream == Stream::Lineage);
    registry.entity::<crate::model::Outages>(|stream| stream == Stream::Outages);
    registry.entity::<Policy>(|stream| stream == Stream::Policy);
    registry.entity::<Written>(|stream| stream == Stream::Settings);
}
