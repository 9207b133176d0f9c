//! The `skill` tool: listing and reading skills, and proposing a new one.

use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_core::{
    Error, Result, actions, text,
    tool::{Call, CrashKind, Output, Request, Spec},
};
use silica_executors::{
    files::{self, Position},
    formats::pictures,
    skills::{self, Catalog, Skill},
};

/// The most files that are listed with a skill's instructions.
const MOST_LISTED: usize = 100;

actions! {
    pub(crate) enum SkillAction for "skill" {
        List(ListSkills),
        Read(ReadSkill),
        Propose(ProposeSkill) = "Save a way of working that you learned, if the user approves.",
    }
}

pub(crate) fn spec() -> Spec {
    Spec::new(skills::TOOL, "Instructions for kinds of work.").keywords("skill")
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct ListSkills {}

impl Request for ListSkills {
    type View = Catalog;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Catalog>> {
        Output::of(skills::list(call).await?)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct ReadSkill {
    name: String,
    /// Another of its files.
    path: Option<String>,
    #[schemars(range(min = 1))]
    start_line: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SkillText {
    /// The folder that the skill's relative paths start in, and in which its scripts can be run.
    folder: PathBuf,
    content: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_line: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<PathBuf>,
}

impl Request for ReadSkill {
    type View = SkillText;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<SkillText>> {
        let catalog = skills::list(call).await?;
        let skill = catalog.find(&self.name).ok_or_else(|| {
            let known = text::list(catalog.items.iter().map(|skill| &skill.name));
            Error::not_found(format!(
                "there is no skill `{}`; the skills are {known}",
                text::brief(&self.name)
            ))
        })?;
        let is_start = self.path.is_none() && self.start_line.is_none();
        let mut listed = skills::files_of(skill, MOST_LISTED).await?;
        let main = listed.iter().position(|file| file.as_os_str().eq_ignore_ascii_case(skills::SKILL_FILE));
        let main = main.map_or_else(|| skills::SKILL_FILE.into(), |main| listed.remove(main));
        let path = skill.folder.join(self.path.as_deref().map_or(main.as_path(), Path::new));
        if !path.starts_with(&skill.folder) || path.components().any(|step| step == Component::ParentDir) {
            return Err(Error::invalid("`path` must lie in the skill's folder"));
        }
        let from = Position { line: self.start_line.unwrap_or(1), column: 1 };
        let excerpt = files::read(call, &path.to_string_lossy(), from, None, None).await?;
        let shown = excerpt.shown.unwrap_or_default();
        let output = Output::of(SkillText {
            folder: skill.folder.clone(),
            content: excerpt.content + &shown.caption,
            next_line: excerpt.next.map(|next| next.line.max(from.line + 1)),
            files: if is_start { listed } else { Vec::new() },
        })?;
        pictures::add(call, output, shown.pictures).await
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct ProposeSkill {
    name: String,
    /// When to use it.
    description: String,
    instructions: String,
}

impl Request for ProposeSkill {
    type View = Skill;
    const CRASH_KIND: CrashKind = CrashKind::ExternalWrite;

    async fn run(self, call: &Call) -> Result<Output<Skill>> {
        Output::of(skills::propose(call, &self.name, &self.description, &self.instructions).await?)
    }
}
