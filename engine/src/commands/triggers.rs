//! Adding, listing and removing webhooks and watched folders.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result, USER,
    directory::CURATOR,
    gate::{Policy, resource},
    secrets::Stored,
};
use silica_events::{
    Access, Answerer, Batch, BeingId, BeingStatus, GrantAdded, Grantee, Hash, NeededBy, Seq, Terms,
    Timestamp, TriggerAdded, TriggerId,
};
use silica_executors::files::arrivals::Arrivals;
use silica_features::trigger::{self, MAX_FILES, Trigger, Triggers};

use super::{Command, Context, Done, Items};

/// The address of the console, once this engine serves one.
#[derive(Default)]
pub(crate) struct WebhookOrigin(Mutex<Option<String>>);

impl WebhookOrigin {
    #[cfg(feature = "console")]
    pub fn set(&self, origin: String) {
        *self.0.lock() = Some(origin);
    }
}

/// A webhook's secret is stored under this name, so that it is masked and can be shown again.
pub(crate) fn webhook_secret_name(id: TriggerId) -> String {
    format!("WEBHOOK_{}", id.0)
}

/// Adds a webhook, or with `watch` a watched folder.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct AddTrigger {
    /// A name that no other trigger has.
    pub name: String,
    /// What the being is to do with each request or file.
    pub message: String,
    /// The being's name or id; the curator by default.
    pub being: Option<String>,
    /// The absolute path of a folder, which the being may then read.
    pub watch: Option<PathBuf>,
    /// Whether the files that are in the folder already wake the being too.
    #[serde(default)]
    pub existing: bool,
}

impl AddTrigger {
    /// A webhook that wakes the curator.
    pub fn new(name: impl Into<String>, message: impl Into<String>) -> Self {
        Self { name: name.into(), message: message.into(), ..Self::default() }
    }

    /// Watches this folder instead.
    #[must_use]
    pub fn watching(self, folder: impl Into<PathBuf>) -> Self {
        Self { watch: Some(folder.into()), ..self }
    }
}

/// A webhook or a watched folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TriggerView {
    /// Its id.
    pub id: TriggerId,
    /// Its name.
    pub name: String,
    /// The name of the being that it wakes.
    pub being: String,
    /// What the being is to do each time.
    pub message: String,
    /// The watched folder, unless it is a webhook.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watch: Option<PathBuf>,
    /// The path to POST to on the console's address, which holds the secret. A restored home knows it again after the
    /// first request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The same as a whole URL, if `public_url` is set or the console is served.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// How many turns it has started.
    pub firings: u64,
    /// How many of those have not ended.
    pub open_turns: usize,
    /// The last of them.
    pub last_turn: Option<Seq>,
    /// When it last fired.
    pub last_fired: Option<Timestamp>,
    /// Why it doesn't work now, or why the last request was refused.
    pub fault: Option<String>,
}

impl TriggerView {
    fn of(core: &Core, id: TriggerId, added: TriggerAdded) -> Result<Self> {
        let TriggerAdded { name, being, message, dir, secret } = added;
        let stored = core.secrets.value(&webhook_secret_name(id));
        let path = stored
            .filter(|it| Some(Hash::of(it.as_bytes())) == secret)
            .map(|secret| format!("/hooks/{secret}"));
        let served = core.registry().get::<WebhookOrigin>()?.0.lock().clone();
        let origin = core.settings()?.public_url.clone().or(served);
        let being = core.being_entry(being)?.name;
        core.entity::<Trigger>(id).read(|trigger| Self {
            id,
            name,
            being,
            message,
            watch: dir.map(|dir| core.lineage().relocate(id.0, Path::new(&dir), core.home.root())),
            url: origin
                .zip(path.as_ref())
                .map(|(origin, path)| format!("{}{path}", origin.trim_end_matches('/'))),
            path,
            firings: trigger.firings,
            open_turns: trigger.open_turns(|turn| core.log.work(turn).is_some()),
            last_turn: trigger.recent.back().map(|last| last.turn),
            last_fired: trigger.recent.back().map(|last| last.time),
            fault: trigger.fault.clone(),
        })
    }
}

impl Command for AddTrigger {
    const METHOD: &'static str = "triggers.add";
    type Output = TriggerView;
    type Item = ();

    async fn run(self, context: &Context<()>) -> Result<TriggerView> {
        let (core, settings) = (&context.core, context.core.settings()?);
        let being = core.find_being(self.being.as_deref().unwrap_or(CURATOR))?;
        if being.status == BeingStatus::Retired {
            return Err(Error::conflict(format!("{} is retired", being.name)));
        } else if self.existing && self.watch.is_none() {
            return Err(Error::invalid("`existing` is for a watched folder"));
        }
        let dir = self.watch.as_deref().map(|dir| folder(core, dir)).transpose()?;
        let (mut present, mut grant) = (Vec::new(), None);
        if let Some(dir) = &dir {
            let found = Arrivals::new(dir.into(), MAX_FILES).list(core).await?;
            present.extend(found.iter().filter(|_| !self.existing).map(|file| file.seen));
            grant = grant_to_read(context, being.id, dir)?;
        }
        let secret = dir.is_none().then(|| uuid::Uuid::new_v4().simple().to_string());
        let added = TriggerAdded {
            name: self.name.trim().to_owned(),
            being: being.id,
            message: self.message.trim().to_owned(),
            dir,
            secret: secret.as_ref().map(|secret| Hash::of(secret.as_bytes())),
        };
        let recorded = added.clone();
        let add = move |list: &Triggers, batch: &mut Batch<'_>| {
            list.add(batch, &settings.limits, recorded, (present, grant))
        };
        let id = core.entity::<Triggers>(()).decide(add).await?;
        if let Some(value) = secret {
            core.log.sync().await?;
            core.secrets.set(&webhook_secret_name(id), Some(Stored { value, hosts: Vec::new() }))?;
        }
        TriggerView::of(core, id, added)
    }
}

/// A folder's resolved path, if it can be watched.
fn folder(core: &Core, dir: &Path) -> Result<String> {
    let reworded = |error: Error| Error::invalid(error.message.replacen("open a being in", "watch", 1));
    super::ask::folder(core, dir).map_err(reworded)
}

/// The grant that lets a being read a watched folder, unless the user has already answered for just that.
fn grant_to_read(context: &Context<()>, being: BeingId, dir: &str) -> Result<Option<GrantAdded>> {
    let (scope, now) =
        (resource::path_permission(Path::new(dir), Some(Access::Read))?, context.core.clock().now());
    let is_answered = context.core.entity::<Policy>(()).read(|policy| {
        policy
            .remembered(now)
            .any(|(_, it)| it.to == Grantee::Being(being) && it.scope == scope && it.expires.is_none())
    })?;
    let by = Answerer { user: USER.to_owned(), channel: context.channel.to_string(), reason: None };
    let (to, terms) =
        (Grantee::Being(being), Terms { needed_by: Some(NeededBy::Trigger), ..Terms::default() });
    Ok((!is_answered).then_some(GrantAdded { to, scope, allow: true, terms, expires: None, by }))
}

/// Lists the triggers, newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ListTriggers {
    /// Only those of this being.
    pub being: Option<String>,
}

impl Command for ListTriggers {
    const METHOD: &'static str = "triggers.list";
    const WHILE_STALLED: bool = true;
    type Output = Items<TriggerView>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<TriggerView>> {
        let being =
            self.being.as_deref().map(|name| core.find_being(name)).transpose()?.map(|being| being.id);
        let all = core.entity::<Triggers>(()).read(|list| list.all().clone())?;
        let wanted =
            all.into_iter().rev().filter(|(_, added)| being.is_none_or(|being| added.being == being));
        Ok(Items {
            items: wanted.map(|(id, added)| TriggerView::of(core, id, added)).collect::<Result<_>>()?,
        })
    }
}

/// Removes a trigger, with its secret or its grant. Its turns that have not begun are cancelled.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoveTrigger {
    /// Its id or name.
    #[serde(alias = "id", alias = "name")]
    pub trigger: String,
}

impl Command for RemoveTrigger {
    const METHOD: &'static str = "triggers.remove";
    type Output = Done;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Done> {
        let id = core.entity::<Triggers>(()).read(|list| list.find(&self.trigger))??;
        trigger::remove(core, id, None).await?;
        let secret = webhook_secret_name(id);
        if core.secrets.stored().contains_key(&secret) {
            core.secrets.set(&secret, None)?;
        }
        Ok(Done {})
    }
}
