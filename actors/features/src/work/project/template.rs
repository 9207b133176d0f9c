//! Workflow templates: the shipped ones, and the user's own in `workflows/` of the home.

#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "it touches only the home's workflow templates"
)]

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::Deserialize;
use silica_core::{Core, Error, Result, blocking::blocking, text};
use silica_events::{Workflow, WorkflowRole, WorkflowStage};

use super::BrokenTemplate;

const SHIPPED: [&str; 3] = [
    include_str!("templates/code-review.toml"),
    include_str!("templates/develop-write-review.toml"),
    include_str!("templates/research-write-review.toml"),
];
const LARGEST_FILE_BYTES: u64 = 256 << 10;
const MOST_FILES: usize = 1000;
/// The most roles of a template, and the most stages.
const MOST_PARTS: usize = 64;
const LONGEST_NAME_BYTES: usize = 100;

/// The templates that can be used now.
#[derive(Debug, Default)]
pub(super) struct Catalogue {
    /// The valid templates. One of the user's replaces a shipped one of the same name.
    pub workflows: Vec<Workflow>,
    /// The files that can't be used, each with the reason.
    pub broken: Vec<BrokenTemplate>,
}

/// Reads all templates from disk each time, so that a saved file counts at once.
pub(super) async fn load(core: &Core) -> Result<Catalogue> {
    let core = core.clone();
    blocking(move || Ok(catalogue(&core))).await
}

fn catalogue(core: &Core) -> Catalogue {
    let mut catalogue = Catalogue::default();
    let folder = core.home.root().join("workflows");
    let files = files_in(&folder).unwrap_or_else(|error| {
        catalogue.reject(&folder, error.to_string());
        Vec::new()
    });
    for path in files {
        match read(&path).and_then(|text| parse(&core.secrets.mask(&text), &stem(&path))) {
            Ok(workflow) if catalogue.get(&workflow.name).is_some() => {
                catalogue.reject(&path, format!("another file already has the name `{}`", workflow.name));
            }
            Ok(workflow) => catalogue.workflows.push(workflow),
            Err(problem) => catalogue.reject(&path, problem),
        }
    }
    let shipped = SHIPPED.iter().filter_map(|text| parse(text, "").ok());
    let shipped: Vec<Workflow> = shipped.filter(|workflow| catalogue.get(&workflow.name).is_none()).collect();
    catalogue.workflows.splice(0..0, shipped);
    catalogue
}

impl Catalogue {
    fn reject(&mut self, path: &Path, problem: String) {
        self.broken.push(BrokenTemplate { file: path.to_string_lossy().into_owned(), problem });
    }

    fn get(&self, name: &str) -> Option<&Workflow> {
        self.workflows.iter().find(|workflow| same_name(&workflow.name, name))
    }

    /// Finds the template with this name.
    pub fn find(&self, name: &str) -> Result<Workflow> {
        let name = name.trim_end_matches(".toml");
        if let Some(workflow) = self.get(name) {
            return Ok(workflow.clone());
        }
        if let Some(broken) = self.broken.iter().find(|it| same_name(&stem(Path::new(&it.file)), name)) {
            return Err(Error::invalid(format!("{} can't be used: {}", broken.file, broken.problem)));
        }
        let known = text::list(self.workflows.iter().map(|workflow| &workflow.name));
        Err(Error::not_found(format!(
            "there is no workflow template `{}`; the templates are {known}",
            text::brief(name)
        )))
    }
}

/// Whether two names differ only in letter case, spaces, `_` and `-`.
pub(super) fn same_name(a: &str, b: &str) -> bool {
    text::same_name(&a.replace(' ', ""), &b.replace(' ', ""))
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Lists the template files. It skips hidden files, which are editors' locks or file system metadata.
fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let is_template = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
            && !stem(path).starts_with('.')
    };
    let mut files: Vec<PathBuf> =
        entries.flatten().map(|entry| entry.path()).filter(is_template).take(MOST_FILES + 1).collect();
    if files.len() > MOST_FILES {
        return Err(io::Error::other(format!("it has more than {MOST_FILES} templates")));
    }
    files.sort();
    Ok(files)
}

fn read(path: &Path) -> Result<String, String> {
    if !path.is_file() {
        return Err("it is not a regular file".to_owned());
    }
    let mut bytes = Vec::new();
    let file =
        fs::File::open(path).and_then(|file| file.take(LARGEST_FILE_BYTES + 1).read_to_end(&mut bytes));
    if file.map_err(|error| error.to_string())? as u64 > LARGEST_FILE_BYTES {
        return Err(format!("it has more than {LARGEST_FILE_BYTES} bytes"));
    }
    Ok(silica_formats::encoding::decode(&bytes, None).0.replace("\r\n", "\n"))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: Option<String>,
    #[serde(default)]
    description: String,
    #[serde(alias = "role")]
    roles: Vec<Role>,
    #[serde(alias = "stage")]
    stages: Vec<Stage>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Role {
    name: String,
    #[serde(default)]
    description: String,
    #[serde(alias = "least", alias = "min_members")]
    min: Option<u32>,
    #[serde(alias = "most", alias = "max_members")]
    max: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stage {
    name: String,
    role: String,
    #[serde(alias = "description")]
    instructions: Option<String>,
    #[serde(alias = "rework_to")]
    rework: Option<String>,
}

fn parse(text: &str, default_name: &str) -> Result<Workflow, String> {
    let file: File = toml::from_str(text).map_err(|error| {
        let line = error.span().map_or(1, |span| text::head(text, span.start).matches('\n').count() + 1);
        format!("line {line}: {}", error.message())
    })?;
    let name = file.name.as_deref().unwrap_or(default_name).trim().to_owned();
    check_names("template", &[&name])?;
    check_names("role", &file.roles.iter().map(|role| &role.name).collect::<Vec<_>>())?;
    check_names("stage", &file.stages.iter().map(|stage| &stage.name).collect::<Vec<_>>())?;
    let roles = file.roles.iter().map(Role::check).collect::<Result<Vec<_>, _>>()?;
    let stages = file
        .stages
        .iter()
        .enumerate()
        .map(|(index, stage)| stage.check(&roles, file.stages.split_at(index).0));
    let stages = stages.collect::<Result<Vec<_>, _>>()?;
    if !stages.iter().any(|stage| roles.iter().any(|role| role.name == stage.role && role.min > 0)) {
        return Err("every stage could be skipped; give a stage's role a `min` of at least 1".to_owned());
    }
    Ok(Workflow { name, description: file.description, roles, stages })
}

fn check_names(kind: &str, names: &[&String]) -> Result<(), String> {
    if !(1..=MOST_PARTS).contains(&names.len()) {
        return Err(format!("a template has 1 to {MOST_PARTS} {kind}s, not {}", names.len()));
    }
    for (index, name) in names.iter().enumerate() {
        if name.trim().is_empty() || name.len() > LONGEST_NAME_BYTES || name.contains(char::is_control) {
            return Err(format!("a {kind}'s name is one line of 1 to {LONGEST_NAME_BYTES} bytes"));
        }
        if names.iter().take(index).any(|earlier| same_name(earlier, name)) {
            return Err(format!("two {kind}s are called `{name}`"));
        }
    }
    Ok(())
}

impl Role {
    fn check(&self) -> Result<WorkflowRole, String> {
        let min = self.min.unwrap_or(1);
        let max = self.max.unwrap_or(min.max(1));
        if max < min.max(1) {
            return Err(format!(
                "the role `{}` has a `max` of {max}, but needs at least {}",
                self.name,
                min.max(1)
            ));
        }
        Ok(WorkflowRole { name: self.name.clone(), description: self.description.clone(), min, max })
    }
}

impl Stage {
    fn check(&self, roles: &[WorkflowRole], earlier: &[Self]) -> Result<WorkflowStage, String> {
        let name = &self.name;
        let role = roles.iter().find(|role| same_name(&role.name, &self.role)).ok_or_else(|| {
            let known = text::list(roles.iter().map(|role| &role.name));
            format!(
                "the stage `{name}` has the role `{}`, but the roles are {known}",
                text::brief(&self.role)
            )
        })?;
        let find = |target: &String| {
            earlier
                .iter()
                .position(|stage| same_name(&stage.name, target))
                .map(|index| index as u32)
                .ok_or_else(|| {
                    let known = text::list(earlier.iter().map(|stage| &stage.name));
                    format!(
                        "the stage `{name}` sends work back to `{}`, but the earlier stages are {known}",
                        text::brief(target)
                    )
                })
        };
        Ok(WorkflowStage {
            name: name.clone(),
            role: role.name.clone(),
            instructions: self.instructions.as_ref().unwrap_or(name).trim().to_owned(),
            rework: self.rework.as_ref().map(find).transpose()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shipped_template_is_sound_and_ends_in_a_review() {
        for text in SHIPPED {
            assert!(parse(text, "").unwrap().stages.last().unwrap().rework.is_some());
        }
    }

    #[test]
    fn a_mistake_is_named_with_what_would_be_right() {
        let role = "[[roles]]\nname = 'a'\n";
        let stage = "[[stages]]\nname = 's'\nrole = 'a'\n";
        for (text, problem) in [
            (format!("{role}mni = 1\n{stage}"), "line 3: unknown field `mni`"),
            (format!("{role}{role}{stage}"), "two roles are called `a`"),
            (format!("{role}min = 3\nmax = 2\n{stage}"), "has a `max` of 2, but needs at least 3"),
            (format!("{role}min = 0\n{stage}"), "every stage could be skipped"),
            (format!("{role}{stage}rework = 's'"), "but the earlier stages are none"),
            (format!("{role}[[stages]]\nname = 's'\nrole = 'b'"), "but the roles are a"),
            (format!("stages = []\n{role}"), "1 to 64 stages, not 0"),
        ] {
            let found = parse(&text, "own").unwrap_err();
            assert!(found.contains(problem), "{found}");
        }
    }
}
