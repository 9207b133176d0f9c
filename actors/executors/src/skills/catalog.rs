//! Finding the skills of the home and of an opened folder.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use silica_core::{Core, text};
use silica_formats::encoding;

use super::front_matter::FrontMatter;

/// The file that makes a folder a skill.
pub const SKILL_FILE: &str = "SKILL.md";
/// Where an opened folder keeps its skills. Of two with one name, the earlier wins.
const PLACES: [&str; 5] =
    [".agents/skills", ".claude/skills", ".codex/skills", ".cursor/skills", ".github/skills"];
/// The most skills that are read from one place.
const MAX_SKILLS: usize = 500;
/// The front matter must lie within this much of the file.
const HEAD_BYTES: u64 = 64 << 10;
/// The format allows 1,024 characters.
const MAX_DESCRIPTION_BYTES: usize = 3 << 10;

/// A skill that can be used.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skill {
    /// Its name.
    pub name: String,
    /// What it is for, and when to use it.
    pub description: String,
    /// The folder that holds its files.
    pub folder: PathBuf,
    /// Whether it is left out of prompts, and used only when the user names it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub on_request: bool,
}

/// A skill that can't be used.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrokenSkill {
    /// The folder that holds its files.
    pub folder: PathBuf,
    /// What is wrong with it.
    pub fault: String,
}

/// The skills that were found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Catalog {
    /// Those that can be used, the opened folder's first.
    pub items: Vec<Skill>,
    /// The others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub broken: Vec<BrokenSkill>,
}

/// The folders in which there may be skills.
pub(super) fn places(core: &Core, opened: Option<&str>) -> Vec<PathBuf> {
    let of_folder = opened.into_iter().flat_map(|dir| PLACES.map(|place| Path::new(dir).join(place)));
    of_folder.chain([core.home.skills()]).filter(|place| place.is_dir()).collect()
}

/// The resolved `SKILL.md` of each folder in a place.
pub(super) fn files_in(place: &Path) -> Vec<PathBuf> {
    let entries = place.read_dir().into_iter().flatten().flatten();
    let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut files: Vec<PathBuf> = visible.filter_map(|entry| file_of(&entry.path())).collect();
    files.sort();
    files.truncate(MAX_SKILLS);
    files
}

/// The resolved `SKILL.md` of a folder, if it has one.
pub(super) fn file_of(folder: &Path) -> Option<PathBuf> {
    let resolved =
        [SKILL_FILE, "skill.md"].into_iter().filter_map(|name| folder.join(name).canonicalize().ok());
    resolved.into_iter().find(|file| file.is_file())
}

impl Catalog {
    /// Reads these `SKILL.md` files. This blocks.
    pub(super) fn read(core: &Core, files: Vec<PathBuf>) -> Self {
        let mut catalog = Self::default();
        for file in files {
            match Skill::read(core, &file) {
                Ok(skill) if catalog.find(&skill.name).is_some() => {}
                Ok(skill) => catalog.items.push(skill),
                Err(fault) => catalog.broken.push(BrokenSkill { folder: folder_of(&file), fault }),
            }
        }
        catalog
    }

    /// The skill with this name, whatever its letter case, `_` and `-`.
    pub fn find(&self, name: &str) -> Option<&Skill> {
        self.items.iter().find(|skill| text::same_name(&skill.name, name.trim()))
    }
}

impl Skill {
    fn read(core: &Core, file: &Path) -> Result<Self, String> {
        let mut bytes = Vec::new();
        let read =
            crate::files::open_resolved(file).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut bytes));
        read.map_err(|error| format!("it can't be read: {error}"))?;
        // A cut in the middle of a character would make UTF-8 look like another encoding.
        if bytes.len() as u64 == HEAD_BYTES
            && let Some(end) = bytes.iter().rposition(|&byte| byte == b'\n')
        {
            bytes.truncate(end);
        }
        let front = FrontMatter::parse(&core.secrets.mask(&encoding::decode(&bytes, None).0))?;
        let folder = folder_of(file);
        let written =
            front.name.unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into());
        let name = plain_name(&written).ok_or("its name must have 1 to 64 letters, digits and hyphens")?;
        let description = text::excerpt(&front.description, MAX_DESCRIPTION_BYTES);
        Ok(Self { name, description, folder, on_request: front.is_on_request })
    }
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().unwrap_or(file).to_owned()
}

/// A name as the format wants it, such as `pdf-forms` for `PDF Forms`. It is safe as a folder's name.
pub(super) fn plain_name(written: &str) -> Option<String> {
    let words = written.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("-").to_lowercase();
    (1..=64).contains(&name.chars().count()).then_some(name)
}
