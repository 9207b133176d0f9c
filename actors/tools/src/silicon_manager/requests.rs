//! The `silicon_manager` tool's requests.

#![expect(missing_docs, reason = "a doc comment on an argument is sent to models")]

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_core::{
    Core, Error, Lifecycle, Result, actions,
    being::Being,
    directory::{self, Directory, Entry},
    tool::{Call, CrashKind, Output, Request, Scenarios, Spec},
};
use silica_events::{
    Batch, BeingModelChosen, BeingStatus, BeingStatusChanged, CodeRole, Draft, Event, Seq, Stream,
    SwitchScope,
};
use silica_executors::scripts::{self, Scripts};
use silica_features::page::{Page, Paged};

use super::{
    BeingDetails, BeingView, CreatedBeing, RemovedScripts, UpdateResult,
    switches::{self, Switches},
};

actions! {
    pub(crate) enum BeingAction for "silicon_manager" {
        ListBeings(ListBeings),
        CreateBeing(CreateBeing),
        GetCode(GetBeing) = "Its soul and script.",
        Reset(ResetBeing) = "Drops its scripts.",
        UpdateBeing(UpdateBeing),
        Pause(PauseBeing),
        Resume(ResumeBeing),
        Retire(RetireBeing) = "For good.",
    }
}

pub(crate) fn spec() -> Spec {
    Spec::new("silicon_manager", "Create and manage beings, the agents of the collective.")
        .scenarios(Scenarios::USUAL | Scenarios::PROJECT)
        .curator_only()
        .sealed(&["code", "callback"])
        .keywords("being agent assistant soul team hire retire wesen assistent seele 助手 智能体")
}

/// Lists the beings, newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListBeings {
    #[serde(flatten)]
    pub page: Page,
}

impl Request for ListBeings {
    type View = Paged<BeingView>;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let list = |directory: &Directory| self.page.view(directory.beings().rev(), |being| Ok(being.into()));
        Output::of(call.core().entity::<Directory>(()).read(list)??)
    }
}

/// Creates a being.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CreateBeing {
    pub name: String,
    /// Who it is and how it works, in Markdown.
    pub soul: String,
}

impl Request for CreateBeing {
    type View = CreatedBeing;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let settings = call.core().settings()?;
        call.commit::<Directory, _>((), move |directory, batch| {
            let id = directory.create(batch, &settings.limits, &self.name, &self.soul)?;
            Ok(CreatedBeing { id, name: self.name.trim().to_owned() })
        })
        .await
    }
}

/// Reads a being's soul, scripts and tool switches.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct GetBeing {
    pub being_id: String,
}

impl Request for GetBeing {
    type View = BeingDetails;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, being) = (call.core(), call.core().find_being(&self.being_id)?);
        let soul_version = core.entity::<Being>(being.id).read(|state| state.soul)?;
        let soul = soul_version.map(|written| core.log.record(written)).transpose()?;
        Output::of(BeingDetails {
            being: (&being).into(),
            soul: soul
                .as_ref()
                .and_then(|record| record.event.as_ref())
                .and_then(Event::text)
                .map(str::to_owned),
            soul_version,
            tools_off: switches::switched_off(core, SwitchScope::Being(being.id))?,
            code: scripts::source(core, being.id, CodeRole::Class)?,
            callback: scripts::source(core, being.id, CodeRole::Callback)?,
        })
    }
}

/// Removes a being's script and its permission callback.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ResetBeing {
    pub being_id: String,
}

impl Request for ResetBeing {
    type View = RemovedScripts;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, id) = (call.core(), call.core().find_being(&self.being_id)?.id);
        // The default callback may allow more than the being's own did.
        let has_callback = core.entity::<Scripts>(()).read(|it| it.code(id, CodeRole::Callback).is_some())?;
        if has_callback {
            call.permit_admin(&format!("callback.{id}")).await?;
        }
        call.commit::<Scripts, _>((), move |scripts, batch| {
            let roles = [CodeRole::Class].into_iter().chain(has_callback.then_some(CodeRole::Callback));
            Ok(RemovedScripts {
                id,
                removed: roles.filter(|&role| scripts.remove(batch, id, role)).collect(),
            })
        })
        .await
    }
}

/// Changes a being's soul, model or tool switches, or a project's tool switches.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UpdateBeing {
    pub being_id: Option<String>,
    pub soul: Option<String>,
    /// Optional: from get_code, so that a newer soul isn't overwritten.
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    pub soul_version: Option<Seq>,
    /// A profile, or none.
    pub model: Option<String>,
    /// Such as {"disk.write": false}.
    pub tools: Option<Value>,
    /// To switch a project's tools instead.
    pub project_id: Option<String>,
    /// Optional: an event, since which the model may not have changed.
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    pub as_of: Option<Seq>,
}

impl Request for UpdateBeing {
    type View = UpdateResult;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        if self.tools.is_some() {
            call.core().tools().refresh().await;
        }
        match (&self.being_id, &self.project_id) {
            _ if self.soul.is_none() && self.model.is_none() && self.tools.is_none() => {
                Err(Error::invalid("there is nothing to change; give soul, model or tools"))
            }
            (Some(name), project) if project.is_none() || self.tools.is_none() => {
                let being = call.core().find_being(name)?;
                self.of_being(call, being).await
            }
            (None, Some(project)) if self.soul.is_none() && self.model.is_none() => {
                self.of_project(call, project).await
            }
            _ => Err(Error::invalid(
                "give being_id to change one being, or project_id and tools to switch tools for everyone in a project",
            )),
        }
    }
}

impl UpdateBeing {
    async fn of_being(self, call: &Call, mut being: Entry) -> Result<Output<UpdateResult>> {
        let (core, scope) = (call.core(), SwitchScope::Being(being.id));
        check_not_retired(&being)?;
        let profile = self.model.map(|name| find_profile(core, &name)).transpose()?;
        let profile = profile.filter(|profile| *profile != being.profile);
        let switches = Switches::plan(core, scope, being.curator, self.tools.as_ref())?;
        let loosens = switches.loosen() || profile.is_some();
        if self.soul.is_some() {
            call.permit_instructions("silicon_manager.update_being", loosens || being.curator).await?;
        } else if loosens {
            call.permit_admin("silicon_manager.update_being").await?;
        }
        let (settings, id) = (core.settings()?, being.id);
        let version = self.soul_version.filter(|_| self.soul.is_some());
        let record = move |batch: &mut Batch<'_>| -> Result<UpdateResult> {
            let changed = batch.stream_head(Stream::Directory)?;
            if self.as_of.is_some_and(|seen| changed > seen) {
                return Err(Error::conflict("a being was changed meanwhile; look at it again"));
            }
            if let Some(soul) = &self.soul {
                directory::write_soul(batch, &settings.limits, id, soul)?;
            }
            if let Some(profile) = profile {
                being.profile.clone_from(&profile);
                batch.add(Draft::new(Stream::Directory, BeingModelChosen { being: id, profile }));
            }
            switches.record(batch, scope);
            Ok(UpdateResult::Being { being: (&being).into(), tools_off: switches.off })
        };
        if version.is_none() {
            let decide = move |directory: &Directory, batch: &mut Batch<'_>| {
                check_not_retired(directory.get(id)?)?;
                record(batch)
            };
            return call.commit::<Directory, _>((), decide).await;
        }
        // The soul is in the being's state and its status in the directory, and a decision sees only one of them.
        let listed = core.log.stream_head(Stream::Directory)?;
        check_not_retired(&core.being_entry(id)?)?;
        call.commit::<Being, _>(id, move |state, batch| {
            if state.soul != version {
                return Err(Error::conflict(
                    "the soul has been changed since that version; read it again first",
                ));
            }
            if batch.stream_head(Stream::Directory)? != listed {
                return Err(Error::conflict("a being was changed at the same moment; try again"));
            }
            record(batch)
        })
        .await
    }

    async fn of_project(&self, call: &Call, name: &str) -> Result<Output<UpdateResult>> {
        let project = call.core().find_project(name)?;
        let scope = SwitchScope::Project(project);
        let switches = Switches::plan(call.core(), scope, true, self.tools.as_ref())?;
        if switches.loosen() {
            call.permit_admin("silicon_manager.update_being").await?;
        }
        call.commit::<Directory, _>((), move |_, batch| {
            switches.record(batch, scope);
            Ok(UpdateResult::Project { project_id: project, tools_off: switches.off })
        })
        .await
    }
}

/// Keeps a being from starting turns until it is resumed.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct PauseBeing {
    pub being_id: String,
}

impl Request for PauseBeing {
    type View = BeingView;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        set_status(call, &self.being_id, BeingStatus::Paused).await
    }
}

/// Lets a paused being work again.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ResumeBeing {
    pub being_id: String,
}

impl Request for ResumeBeing {
    type View = BeingView;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        set_status(call, &self.being_id, BeingStatus::Active).await
    }
}

/// Retires a being. This can't be reversed.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RetireBeing {
    pub being_id: String,
}

impl Request for RetireBeing {
    type View = BeingView;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        set_status(call, &self.being_id, BeingStatus::Retired).await
    }
}

/// The profile as it is spelled, or `None` for the words that ask for the default one.
fn find_profile(core: &Core, name: &str) -> Result<Option<String>> {
    // In capitals, `Default` is the name of a profile.
    if ["none", "default"].contains(&name.trim()) {
        return Ok(None);
    }
    core.models().find(&*core.settings()?, name.trim()).map(|(spelled, _)| Some(spelled))
}

async fn set_status(call: &Call, name: &str, status: BeingStatus) -> Result<Output<BeingView>> {
    let (core, by_user) = (call.core(), call.by_user());
    let being = core.find_being(name)?;
    check_status(&being, status, by_user)?;
    if status == BeingStatus::Retired {
        for hooks in core.registry().all::<dyn Lifecycle>() {
            hooks.retire(core, being.id, call.id()).await?;
        }
    }
    call.commit::<Directory, _>((), move |directory, batch| {
        let being = directory.get(being.id)?;
        check_status(being, status, by_user)?;
        batch.add(Draft::new(Stream::Directory, BeingStatusChanged { being: being.id, status }));
        Ok(BeingView { status, ..being.into() })
    })
    .await
}

fn check_status(being: &Entry, wanted: BeingStatus, by_user: bool) -> Result<()> {
    check_not_retired(being)?;
    let name = &being.name;
    Err(Error::conflict(match wanted {
        BeingStatus::Retired if being.curator => {
            "the curator can't be retired; give it another soul instead".to_owned()
        }
        BeingStatus::Paused if being.curator && !by_user => "only the user can pause the curator".to_owned(),
        BeingStatus::Paused if being.status == wanted => {
            format!("{name} is already paused; resume lets it go on")
        }
        BeingStatus::Active if being.status == wanted => format!("{name} is not paused"),
        _ => return Ok(()),
    }))
}

fn check_not_retired(being: &Entry) -> Result<()> {
    match being.status {
        BeingStatus::Retired => {
            Err(Error::conflict(format!("{} is retired for good; create a new being instead", being.name)))
        }
        _ => Ok(()),
    }
}
