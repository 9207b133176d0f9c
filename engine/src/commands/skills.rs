//! Listing, installing and removing skills.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use silica_core::Result;
use silica_executors::skills;
pub use silica_executors::skills::{
    Addition as AddSkills, BrokenSkill, Catalog as Skills, Plan as AddedSkills, PlannedSkill, Skill,
};

use super::{Command, Context, Done};

/// Lists the home's skills, and those that can't be used.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListSkills {
    /// The absolute path of a folder whose skills are listed too.
    pub dir: Option<PathBuf>,
}

impl Command for ListSkills {
    const METHOD: &'static str = "skills.list";
    type Output = Skills;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Skills> {
        skills::find(core, None, self.dir.as_deref().and_then(|dir| dir.to_str())).await
    }
}

impl Command for AddSkills {
    const METHOD: &'static str = "skills.add";
    type Output = AddedSkills;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<AddedSkills> {
        skills::add(core, self).await
    }
}

/// Deletes a skill from the home.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoveSkill {
    /// Its name, or its folder's.
    pub name: String,
}

impl Command for RemoveSkill {
    const METHOD: &'static str = "skills.remove";
    type Output = Done;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Done> {
        skills::remove(core, &self.name).await.map(|()| Done {})
    }
}
