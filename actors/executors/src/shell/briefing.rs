//! Telling a being that works in a folder about the system, the sandbox and the state of Git.

use std::{path::Path, time::Duration};

use async_trait::async_trait;
use silica_core::{
    Core, Result,
    gate::{self, resource},
    text,
    turn::{Opening, TurnHooks},
};
use silica_events::{Access, Requester, Verdict};
use silica_sandbox::{Ending, Sandbox, View};
use tokio::io::AsyncReadExt;

use super::{git, launch, views};

const GIT_TIME: Duration = Duration::from_secs(2);
/// How the paragraph that only the engine writes begins. A branch's name is outside text, and has its own.
pub const START: &str = "Commands run with";
const CONFINED: &str = "A sandbox lets them change this folder and a private /tmp, and read the system. Other paths, \
                        .env files and Git's hooks and config need `read_paths` or `write_paths`. A new host may \
                        need the user's yes.";

pub struct Briefing;

#[async_trait]
impl TurnHooks for Briefing {
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        let Some(dir) = opening.message.surroundings.dir.clone() else { return Ok(()) };
        let offers = core.tools().offers(&opening.being, &opening.message.surroundings)?;
        if !offers.iter().any(|offer| offer.tool.spec.name == "shell") {
            return Ok(());
        }
        let (os, processor, shell) = (std::env::consts::OS, std::env::consts::ARCH, launch::shell());
        let mut text = format!("{START} {shell} on {os} ({processor}). ");
        if launch::missing_sandbox(&*core.settings()?).await.is_some() {
            text += "There is no sandbox, so the user is asked about each.";
        } else {
            text += CONFINED;
            let requester = if opening.being.curator { Requester::Curator } else { Requester::Being };
            let request = resource::path_permission(Path::new(&dir), Some(Access::Read))?;
            let inputs = gate::gather(core, &opening.being, requester, Some(&dir), request).await?;
            if gate::decide(&inputs).verdict == Verdict::Allow
                && let Ok(Some(status)) =
                    tokio::time::timeout(GIT_TIME, git_status(core, Path::new(&dir))).await
            {
                text += &describe(&core.secrets.mask(&status));
            }
        }
        opening.preface.push(text);
        Ok(())
    }
}

/// Runs `git status` where it can change nothing, since a repository's settings can make it run programs.
async fn git_status(core: &Core, folder: &Path) -> Option<String> {
    folder.join(".git").exists().then_some(())?;
    let mut plan =
        launch::plan(core, "git --no-optional-locks status --porcelain --branch", folder, true).ok()?;
    plan.views.extend(
        [folder.to_owned()].into_iter().chain(git::shared_folder(folder)).map(|path| (path, View::Read)),
    );
    views::show_toolchains(core, &mut plan).ok()?;
    let (mut sandbox, mut status) = (Sandbox::prepare(&plan).await.ok()?, String::new());
    sandbox.start().ok()?;
    let (stdout, _stderr) = sandbox.output();
    stdout?.take(16 << 20).read_to_string(&mut status).await.ok()?;
    (sandbox.wait().await.ok()? == Ending::Exited(0)).then_some(status)
}

fn describe(status: &str) -> String {
    let mut lines = status.lines();
    let branch = text::brief(lines.next().unwrap_or_default().trim_start_matches("## "));
    let (mut changed, mut untracked, mut conflicts) = (0, 0, 0);
    for line in lines {
        match text::head(line, 2) {
            "??" => untracked += 1,
            state if state.contains('U') || ["AA", "DD"].contains(&state) => conflicts += 1,
            _ => changed += 1,
        }
    }
    let counts = [(changed, "changed"), (untracked, "untracked"), (conflicts, "in conflict")];
    let counts: Vec<String> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    let files = if counts.is_empty() {
        "nothing to commit".to_owned()
    } else {
        format!("files: {}", counts.join(", "))
    };
    format!("\n\nGit: branch {branch}; {files}.")
}
