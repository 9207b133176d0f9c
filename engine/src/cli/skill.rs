//! `silica skill` lists, installs and removes skills.

use std::path::{Path, PathBuf};

use silica_core::{Error, text};

use super::{Outcome, Session, Style, input, output, parse};
use crate::commands::{AddSkills, AddedSkills, BrokenSkill, ListSkills, PlannedSkill, RemoveSkill};

/// At most this many of a skill's files are shown.
const MOST_SHOWN: usize = 40;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the skills
    List {
        /// Also those of this folder
        #[arg(long, value_name = "D", value_parser = parse::absolute)]
        dir: Option<PathBuf>,
    },
    /// Install the skills of a folder or a Git repository
    Add {
        /// A folder, a Git URL, or the address of a folder's page on GitHub or GitLab
        source: String,
        /// The skills to take [default: all]
        names: Vec<String>,
        /// Replace installed skills of the same names
        #[arg(long)]
        replace: bool,
        /// Only show what would be installed
        #[arg(long)]
        dry_run: bool,
        /// Don't ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Delete a skill from the home
    Remove {
        /// Its name
        name: String,
    },
}

impl Default for Action {
    fn default() -> Self {
        Self::List { dir: None }
    }
}

impl Action {
    pub async fn run(self, session: &Session) -> Outcome {
        let Session { engine, out, .. } = session;
        match self {
            Self::List { dir } => {
                let skills = engine.run(ListSkills { dir }).await?;
                warn_of(&skills.broken);
                let none = "There are no skills; `silica skill add` installs some.";
                out.table(&skills.items, none, ["NAME", "DESCRIPTION"], |skill| {
                    [skill.name.clone(), skill.description.clone()]
                })
            }
            Self::Add { mut source, names, replace, dry_run, yes } => {
                if let Ok(path) = tokio::fs::canonicalize(&source).await {
                    source = path.display().to_string();
                }
                add(session, AddSkills { source, names, replace, dry_run, digest: None }, yes).await
            }
            Self::Remove { name } => out
                .value(&engine.run(RemoveSkill { name: name.clone() }).await?, |_| {
                    format!("Removed {name}.")
                }),
        }
    }
}

async fn add(Session { engine, out, .. }: &Session, mut addition: AddSkills, yes: bool) -> Outcome {
    let asks = !yes && !addition.dry_run && input::is_interactive();
    if asks {
        let shown = engine.run(AddSkills { dry_run: true, ..addition.clone() }).await?;
        output::note(Style::Plain, &describe(&shown));
        if !input::confirms("Beings will follow these instructions. Install? [y/N] ").await {
            return Err(Error::denied("nothing was installed").into());
        }
        (addition.digest, addition.replace) = (Some(shown.digest), true);
    }
    let verb = if addition.dry_run { "Would install" } else { "Installed" };
    let added = engine.run(addition).await?;
    warn_of(&added.broken);
    out.value(&added, |added| {
        let listed = if asks { String::new() } else { describe(added) + "\n" };
        format!("{listed}{verb} {}.", output::count(added.items.len(), "skill"))
    })
}

fn describe(added: &AddedSkills) -> String {
    let one = |PlannedSkill { name, description, files, bytes, left_out, replaces }: &PlannedSkill| {
        let replaces = if *replaces { ", in place of the installed one" } else { "" };
        let (count, description) = (output::count(files.len(), "file"), text::excerpt(description, 300));
        let mut lines =
            format!("{name} ({count}, {} KiB{replaces})\n  {description}\n", bytes.div_ceil(1024));
        lines.extend(files.iter().take(MOST_SHOWN).map(|file| format!("    {}\n", file.display())));
        lines.extend(
            files.len().checked_sub(MOST_SHOWN + 1).map(|more| format!("    and {} more\n", more + 1)),
        );
        lines.extend(
            left_out.iter().map(|it| format!("    {} is left out: it is no plain file\n", Path::display(it))),
        );
        lines
    };
    added.items.iter().map(one).collect::<Vec<_>>().join("\n")
}

fn warn_of(broken: &[BrokenSkill]) {
    for BrokenSkill { folder, fault } in broken {
        output::warn(&format!("The skill in {} is left out: {fault}", folder.display()));
    }
}
