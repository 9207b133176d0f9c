//! The engine's status, and the command that makes it resume open work.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use silica_core::{
    Result, directory::Directory, gate::question, inbox::Inbox, settings::ANY_MODEL, supervisor::Standing,
};
use silica_events::{BeingStatus, Seq, WorkKind, log::Health};
use silica_executors::mcp::McpServers;

use super::{Command, Context, Done, OpenTurn};

pub use silica_core::model::Outage;

const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(2);

/// Returns the engine's status. It calls no model.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Status {}

/// The engine's status.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EngineStatus {
    /// Silica's version.
    pub version: String,
    /// The data folder.
    pub home: PathBuf,
    /// The process that holds it.
    pub process: u32,
    /// Whether it resumes open work and fires timers.
    pub resuming: bool,
    /// Whether it is a fork or a restored backup whose inherited work waits for `silica resume`.
    pub held: bool,
    /// Why it has stopped acting, if the log can't be written.
    pub stalled: Option<String>,
    /// The last event on disk.
    pub events: Seq,
    /// Beings that are not retired.
    pub beings: usize,
    /// Turns that run or wait.
    pub open_turns: usize,
    /// Up to 20 of those that have started.
    #[serde(default)]
    pub turns: Vec<OpenTurn>,
    /// The profiles that gave no answer, and are skipped for their fallbacks.
    #[serde(default)]
    pub outages: Vec<Outage>,
    /// Calls without a result.
    pub open_calls: usize,
    /// Questions that wait for the user.
    pub open_questions: usize,
    /// Notices that the user has not read.
    pub unread: usize,
    /// The model of beings that have none of their own.
    pub model: ModelStatus,
    /// Entities in memory.
    pub awake: usize,
    /// The workers that have crashed since the engine started.
    pub crashed: BTreeMap<String, Standing>,
    /// The MCP servers that are known not to work, each with the reason.
    pub mcp_failures: BTreeMap<String, String>,
    /// The channels that don't work, by their bots' names, each with the reason.
    #[serde(default)]
    pub channel_failures: BTreeMap<String, String>,
}

/// Which model is the default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelStatus {
    /// Its profile.
    pub profile: String,
    /// Its name.
    pub model: Option<String>,
    /// Its endpoint.
    pub url: Option<String>,
    /// Why it was picked, if the user didn't name it.
    pub picked_because: Option<String>,
    /// What to tell the user before they write, if its key merely lies in the environment.
    pub key_notice: Option<String>,
}

impl Command for Status {
    const METHOD: &'static str = "status";
    const WHILE_STALLED: bool = true;
    type Output = EngineStatus;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<EngineStatus> {
        let _ = core.log.sync().await;
        let (progress, work, settings) =
            (core.log.progress().borrow().clone(), core.log.open_work(), core.settings()?);
        let open = |kind| work.iter().filter(|work| work.kind == kind).count();
        let _ = tokio::time::timeout(ENDPOINT_TIMEOUT, core.models().look_for_default(core, &settings)).await;
        let (name, picked_because) = core.models().default_profile(core, &settings);
        let profile = core.models().find(&settings, &name).map(|(_, profile)| profile).unwrap_or_default();
        let key_notice = silica_core::model::key_notice(core, &settings, &name, &profile);
        let living = |directory: &Directory| {
            directory.beings().filter(|being| being.status != BeingStatus::Retired).count()
        };
        Ok(EngineStatus {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            home: core.home.root().to_owned(),
            process: std::process::id(),
            resuming: core.is_resuming(),
            held: core.is_held(Seq(1)),
            stalled: if let Health::Stalled(why) = progress.health { Some(why) } else { None },
            events: progress.durable,
            beings: core.entity::<Directory>(()).read(living)?,
            open_turns: open(WorkKind::Turn),
            turns: OpenTurn::under_way(core, &work).unwrap_or_default(),
            outages: silica_core::model::outages(core).unwrap_or_default(),
            open_calls: open(WorkKind::Call),
            open_questions: question::open(core).map_or(open(WorkKind::Question), |open| open.len()),
            unread: core.entity::<Inbox>(()).read(|inbox| inbox.unread().len()).unwrap_or_default(),
            model: ModelStatus {
                profile: name,
                model: profile.model,
                url: profile.url,
                picked_because,
                key_notice,
            },
            awake: core.entities().awake().len(),
            crashed: core.tree().crashed(),
            channel_failures: super::ChannelView::all(core)
                .into_iter()
                .flatten()
                .filter_map(|it| Some((it.bot, it.problem?)))
                .collect(),
            mcp_failures: McpServers::of(core)?
                .views(core)
                .into_iter()
                .filter_map(|it| Some((it.name, it.failure?)))
                .collect(),
        })
    }
}

/// Asks which model is the default. Unlike [`Status`], it asks the endpoint what `auto` stands for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct DefaultModel {}

impl Command for DefaultModel {
    const METHOD: &'static str = "model";
    type Output = ModelStatus;
    type Item = ();

    async fn run(self, context: &Context<()>) -> Result<ModelStatus> {
        let (core, mut status) = (&context.core, Status {}.run(context).await?.model);
        if status.model.as_deref().is_none_or(|name| name == ANY_MODEL) {
            let settings = core.settings()?;
            let resolving = core.models().resolve(core, &settings, &status.profile);
            // If the endpoint can't be reached, the turn that needs it will say so.
            if let Ok(Ok(resolved)) = tokio::time::timeout(ENDPOINT_TIMEOUT, resolving).await {
                status.model = Some(resolved.parameters(None).model);
            }
        }
        Ok(status)
    }
}

/// Makes an engine that was opened for one job resume open work and fire timers too.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Resume {}

impl Command for Resume {
    const METHOD: &'static str = "resume";
    type Output = Done;
    type Item = ();

    async fn run(self, context: &Context<()>) -> Result<Done> {
        context.core.resume();
        Ok(Done {})
    }
}
