//! Skills in the Agent Skills format. A prompt holds their names and descriptions, and a being reads the rest
//! when it needs it.

mod catalog;
mod front_matter;
mod install;
mod source;

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use silica_core::{
    Core, Registry, Result,
    blocking::blocking,
    directory::Entry,
    gate::{self, GateHooks, resource},
    inbox, text,
    tool::Call,
    turn::{Opening, TurnHooks},
};
use silica_events::{Access, BeingId, Requester, Verdict};

pub use self::{
    catalog::{BrokenSkill, Catalog, SKILL_FILE, Skill},
    install::{Addition, Plan, PlannedSkill, add, files_of, propose, remove},
};

/// The name of the tool that reads skills.
pub const TOOL: &str = "skill";
/// The shortest that a description is cut to, when there are too many for the prompt.
const LEAST_DESCRIPTION_BYTES: usize = 80;
const INTRODUCTION: &str = "You have skills. When a request fits one of these, first read it with the tool `skill`, \
    and then follow it.";

#[derive(Default)]
struct Skills {
    /// The faults that this process has reported.
    reported: Mutex<HashSet<String>>,
}

pub(crate) fn register(registry: &mut Registry) {
    let skills = Arc::new(Skills::default());
    registry.add::<dyn TurnHooks>(skills.clone());
    registry.add::<dyn GateHooks>(skills);
}

/// The skills that a call can use.
pub async fn list(call: &Call) -> Result<Catalog> {
    let being = (!call.by_user()).then(|| call.being());
    find(call.core(), being, call.surroundings().dir.as_deref()).await
}

/// The skills of the home and of an opened folder. With a being, those that it may not read are left out.
pub async fn find(core: &Core, being: Option<&Entry>, opened: Option<&str>) -> Result<Catalog> {
    let (mut files, home) = (Vec::new(), core.home.skills());
    for place in catalog::places(core, opened) {
        let is_home = place == home;
        for file in blocking(move || Ok(catalog::files_in(&place))).await? {
            let verdict = match being {
                Some(being) => foresee(core, being, opened, &file).await?,
                None => Verdict::Allow,
            };
            // A link in the home is the user's own, but one in an opened folder may be anyone's.
            if verdict == Verdict::Allow || (is_home && verdict == Verdict::Ask) {
                files.push(file);
            }
        }
    }
    if files.is_empty() {
        return Ok(Catalog::default());
    }
    let core = core.clone();
    blocking(move || Ok(Catalog::read(&core, files))).await
}

async fn foresee(core: &Core, being: &Entry, opened: Option<&str>, file: &Path) -> Result<Verdict> {
    let Ok(request) = resource::path_permission(file, Some(Access::Read)) else { return Ok(Verdict::Deny) };
    let requester = if being.curator { Requester::Curator } else { Requester::Being };
    Ok(gate::decide(&gate::gather(core, being, requester, opened, request).await?).verdict)
}

#[async_trait]
impl TurnHooks for Skills {
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        let surroundings = &opening.message.surroundings;
        let is_usable = silica_core::tool::Scenarios::USUAL.contains(surroundings.scenario);
        if !is_usable || opening.person().is_some() || !core.tools().includes(TOOL) {
            return Ok(());
        }
        let Catalog { mut items, broken } =
            find(core, Some(&opening.being), surroundings.dir.as_deref()).await?;
        for BrokenSkill { folder, fault } in broken {
            let notice = format!("The skill in {} is left out: {fault}", folder.display());
            if self.reported.lock().insert(notice.clone()) {
                inbox::report_once(core, &notice);
            }
        }
        items.retain(|skill| !skill.on_request);
        // Like any file, descriptions are outside text, so the log shows by which decision they came in.
        for place in items.iter().filter_map(|skill| skill.folder.parent()).collect::<BTreeSet<_>>() {
            crate::files::guide::may_read(core, opening, place).await?;
        }
        if !items.is_empty() {
            let max_bytes = opening.section_bytes(core).await?;
            opening.instructions.push(outline(&items, max_bytes));
        }
        Ok(())
    }
}

/// Lists the skills for a prompt. Descriptions are cut to fit `max_bytes`, and then the last skills are left out.
fn outline(skills: &[Skill], max_bytes: usize) -> String {
    let fits =
        skills.iter().map(|skill| skill.name.len() + skill.description.len()).sum::<usize>() <= max_bytes;
    let each = if fits { usize::MAX } else { (max_bytes / skills.len()).max(LEAST_DESCRIPTION_BYTES) };
    let mut outline = INTRODUCTION.to_owned();
    for (listed, Skill { name, description, .. }) in skills.iter().enumerate() {
        if !fits && outline.len() > max_bytes {
            return outline + &format!("\nThe action `list` shows {} more.", skills.len() - listed);
        }
        outline +=
            &format!("\n- {name}: {}", text::excerpt(description, each.saturating_sub(name.len() + 8)));
    }
    outline
}

#[async_trait]
impl GateHooks for Skills {
    /// The guard keeps beings from writing there.
    fn folders(&self, core: &Core, _: BeingId) -> Result<Vec<PathBuf>> {
        Ok(vec![core.home.skills()])
    }
}
