//! Adding skills to the home, and removing them. A skill appears whole or not at all.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use silica_core::{Core, Error, Result, blocking::blocking, text, tool::Call};
use walkdir::WalkDir;

use super::{
    catalog::{self, BrokenSkill, Catalog, SKILL_FILE, Skill},
    source::Source,
};
use crate::scratch::Scratch;

const MAX_FILES: usize = 5000;
const MAX_BYTES: u64 = 100 << 20;
/// How far below the source's top a skill is looked for.
const MAX_DEPTH: usize = 6;
const MAX_DESCRIPTION_CHARS: usize = 1024;

/// What to install.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Addition {
    /// The absolute path of a folder, or a Git URL. It is one skill, or has several below it.
    pub source: String,
    /// The skills to take, if not all.
    #[serde(default)]
    pub names: Vec<String>,
    /// Whether an installed skill of the same name is replaced.
    #[serde(default)]
    pub replace: bool,
    /// Only say what would be installed.
    #[serde(default)]
    pub dry_run: bool,
    /// The `digest` of an earlier dry run. If the files have changed since, nothing is installed.
    pub digest: Option<String>,
}

/// What was installed, or would be.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The skills.
    pub items: Vec<PlannedSkill>,
    /// The source's skills that can't be used.
    pub broken: Vec<BrokenSkill>,
    /// A hash of all the files.
    pub digest: String,
}

/// One skill of a [`Plan`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedSkill {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// Its files, from its folder.
    pub files: Vec<PathBuf>,
    /// Their size.
    pub bytes: u64,
    /// Links and special files, which are not installed.
    pub left_out: Vec<PathBuf>,
    /// Whether a skill of this name is installed.
    pub replaces: bool,
}

/// Installs the skills of a folder or a repository.
pub async fn add(core: &Core, addition: Addition) -> Result<Plan> {
    let (source, core) = (Source::open(core, &addition.source).await?, core.clone());
    blocking(move || {
        let Catalog { items: skills, broken } = choose(&core, &source, &addition.names)?;
        // What is hashed and shown is the copy, so a change to the source can't come between.
        let (staging, mut digest) = (staging(&core)?, blake3::Hasher::new());
        let stage = |skill: Skill| stage(&core, skill, staging.path(), &mut digest);
        let items = skills.into_iter().map(stage).collect::<Result<Vec<_>>>()?;
        let plan = Plan { items, broken, digest: digest.finalize().to_hex().to_string() };
        let installed: Vec<&str> =
            plan.items.iter().filter(|it| it.replaces).map(|it| it.name.as_str()).collect();
        if addition.dry_run {
            return Ok(plan);
        } else if addition.digest.is_some_and(|shown| shown != plan.digest) {
            return Err(Error::conflict("the source has changed since it was shown; nothing was installed"));
        } else if !installed.is_empty() && !addition.replace {
            let installed = text::list(installed);
            return Err(Error::conflict(format!(
                "already installed: {installed}; choose to replace them, or name others"
            )));
        }
        plan.items.iter().try_for_each(|skill| move_in(&core, staging.path(), &skill.name))?;
        Ok(plan)
    })
    .await
}

fn choose(core: &Core, source: &Source, names: &[String]) -> Result<Catalog> {
    let (mut files, mut walk) = (Vec::new(), walk(&source.folder, MAX_DEPTH));
    while let Some(entry) = walk.next() {
        let Some(folder) = entry.ok().filter(|entry| entry.file_type().is_dir()) else { continue };
        if let Some(file) =
            catalog::file_of(folder.path()).filter(|file| file.parent() == Some(folder.path()))
        {
            files.push(file);
            walk.skip_current_dir();
        }
    }
    let mut found = Catalog::read(core, files);
    for BrokenSkill { folder, .. } in &mut found.broken {
        *folder = Path::new(".").join(folder.strip_prefix(&source.folder).unwrap_or(folder));
    }
    if let Some(unknown) = names.iter().find(|name| found.find(name).is_none()) {
        let known = text::list(found.items.iter().map(|skill| &skill.name));
        return Err(Error::not_found(format!("it has no skill `{}`; it has {known}", text::brief(unknown))));
    }
    found
        .items
        .retain(|skill| names.is_empty() || names.iter().any(|name| text::same_name(name, &skill.name)));
    match (found.items.is_empty(), found.broken.first()) {
        (false, _) => Ok(found),
        (true, Some(BrokenSkill { fault, .. })) => {
            Err(Error::invalid(format!("its {SKILL_FILE} can't be used: {fault}")))
        }
        (true, None) => Err(Error::not_found(format!("it has no {SKILL_FILE}"))),
    }
}

/// Walks a folder without following links, and leaves out what is no part of a skill.
fn walk(
    folder: &Path,
    max_depth: usize,
) -> walkdir::FilterEntry<walkdir::IntoIter, fn(&walkdir::DirEntry) -> bool> {
    let is_part = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || ![".git", "node_modules", "__pycache__"].iter().any(|name| entry.file_name() == *name)
    };
    WalkDir::new(folder).max_depth(max_depth).sort_by_file_name().into_iter().filter_entry(is_part)
}

/// Up to `most` of a skill's files, from its folder.
pub async fn files_of(skill: &Skill, most: usize) -> Result<Vec<PathBuf>> {
    let folder = skill.folder.clone();
    blocking(move || {
        let files = walk(&folder, MAX_DEPTH).flatten().filter(|entry| entry.file_type().is_file());
        Ok(files
            .filter_map(|entry| Some(entry.path().strip_prefix(&folder).ok()?.to_owned()))
            .take(most)
            .collect())
    })
    .await
}

fn stage(core: &Core, skill: Skill, staging: &Path, digest: &mut blake3::Hasher) -> Result<PlannedSkill> {
    let Skill { name, description, folder, .. } = skill;
    let replaces = core.home.skills().join(&name).symlink_metadata().is_ok();
    let mut planned =
        PlannedSkill { name, description, files: Vec::new(), bytes: 0, left_out: Vec::new(), replaces };
    for entry in walk(&folder, usize::MAX) {
        let entry = entry.map_err(|error| failed(error.into()))?;
        let path = entry.path().strip_prefix(&folder).unwrap_or(entry.path()).to_owned();
        let (found, copy) = (
            entry.metadata().map_err(|error| failed(error.into()))?,
            staging.join(&planned.name).join(&path),
        );
        if found.is_dir() {
            fs::create_dir(copy).map_err(failed)?;
        } else if !found.is_file() {
            planned.left_out.push(path);
        } else if planned.files.len() == MAX_FILES || planned.bytes + found.len() > MAX_BYTES {
            let (name, most) = (&planned.name, MAX_BYTES >> 20);
            return Err(Error::limit(format!(
                "the skill {name} has more than {MAX_FILES} files or {most} MiB"
            )));
        } else {
            let bytes = fs::read(entry.path()).map_err(failed)?;
            write_synced(&copy, &bytes, found.permissions().mode() & 0o100 != 0).map_err(failed)?;
            digest.update(format!("{} {path:?} {}", planned.name, blake3::hash(&bytes)).as_bytes());
            planned.bytes += bytes.len() as u64;
            planned.files.push(path);
        }
    }
    Ok(planned)
}

/// Saves a being's skill, if the user approves of it.
pub async fn propose(call: &Call, name: &str, description: &str, instructions: &str) -> Result<Skill> {
    let core = call.core().clone();
    let name = catalog::plain_name(name)
        .ok_or_else(|| Error::invalid("a name has 1 to 64 letters, digits and hyphens"))?;
    let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    if !(1..=MAX_DESCRIPTION_CHARS).contains(&description.chars().count()) || instructions.trim().is_empty() {
        return Err(Error::invalid(format!(
            "give instructions, and a description of up to {MAX_DESCRIPTION_CHARS} characters"
        )));
    }
    let folder = core.home.skills().join(&name);
    let taken = Error::conflict(format!("there is already a skill called {name}; choose another name"));
    if folder.exists() || super::find(&core, None, None).await?.find(&name).is_some() {
        return Err(taken);
    }
    call.permit_admin("skill.propose").await?;
    call.begin_effect().await?;
    // A JSON string is valid YAML, whatever it holds.
    let quoted = serde_json::Value::from(description.as_str());
    let content = format!("---\nname: {name}\ndescription: {quoted}\n---\n\n{}\n", instructions.trim());
    blocking(move || {
        let staging = staging(&core)?;
        let draft = staging.path().join(&name);
        fs::create_dir(&draft)
            .and_then(|()| write_synced(&draft.join(SKILL_FILE), content.as_bytes(), false))
            .map_err(failed)?;
        // Unlike `move_in`, this can't replace a skill that has appeared meanwhile.
        fs::rename(draft, &folder).map_err(|_| taken)?;
        Ok(Skill { name, description, folder, on_request: false })
    })
    .await
}

/// Deletes a skill of the home, by its name or its folder's. Of a link, only the link is deleted.
pub async fn remove(core: &Core, name: &str) -> Result<()> {
    let (catalog, place) = (super::find(core, None, None).await?, core.home.skills());
    let (core, folder, name) =
        (core.clone(), catalog.find(name).map(|skill| skill.folder.clone()), name.to_owned());
    blocking(move || {
        let is_meant = |entry: &fs::DirEntry| {
            entry.file_name() == name.as_str()
                || (folder.is_some() && entry.path().canonicalize().ok() == folder)
        };
        let entry = place.read_dir().into_iter().flatten().flatten().find(is_meant).ok_or_else(|| {
            let known = text::list(catalog.items.iter().map(|skill| &skill.name));
            Error::not_found(format!("no skill is called `{}`; the home has {known}", text::brief(&name)))
        })?;
        fs::rename(entry.path(), staging(&core)?.path().join("removed")).map_err(failed)
    })
    .await
}

/// A temporary folder on the same file system as the skills.
fn staging(core: &Core) -> Result<Scratch> {
    fs::create_dir_all(core.home.skills())
        .and_then(|()| crate::scratch::create(&core.home, core.home.root()))
        .map_err(failed)
}

/// Moves a staged skill into the home. The one that it replaces is deleted with the staging folder.
fn move_in(core: &Core, staging: &Path, name: &str) -> Result<()> {
    let (place, replaced) = (core.home.skills(), staging.join(format!(".{name}")));
    let target = place.join(name);
    if target.symlink_metadata().is_ok() {
        fs::rename(&target, replaced).map_err(failed)?;
    }
    fs::rename(staging.join(name), target).and_then(|()| File::open(place)?.sync_all()).map_err(failed)
}

fn write_synced(path: &Path, bytes: &[u8], is_program: bool) -> io::Result<()> {
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(if is_program { 0o755 } else { 0o644 })
        .open(path)?;
    file.write_all(bytes).and_then(|()| file.sync_data())
}

fn failed(error: io::Error) -> Error {
    Error::failed(format!("the skills can't be changed: {error}"))
}
