//! Where skills are installed from: a folder, or a Git repository.

use std::{
    path::{Component, Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use silica_core::{Core, Error, Result, outbound::Sending, text};
use silica_events::{Visibility, Way};
use tokio::process::Command;

use crate::{
    process_group::ProcessGroup,
    scratch::{self, Scratch},
};

const CLONE_TIME: Duration = Duration::from_secs(600);

/// A folder on this machine that holds skills.
pub(super) struct Source {
    pub folder: PathBuf,
    _clone: Option<Scratch>,
}

/// A repository, and the part of it that an address names.
#[derive(Debug, PartialEq, Eq)]
struct Repository<'a> {
    url: &'a str,
    branch: Option<&'a str>,
    path: &'a str,
}

impl Source {
    /// Takes an absolute path as it is, and clones anything else.
    pub async fn open(core: &Core, written: &str) -> Result<Self> {
        if Path::new(written).is_absolute() {
            let unreadable = |error| Error::not_found(format!("{written} can't be read: {error}"));
            let path = tokio::fs::canonicalize(written).await.map_err(unreadable)?;
            let folder = if path.is_file() { path.parent().unwrap_or(&path).to_owned() } else { path };
            return Ok(Self { folder, _clone: None });
        }
        let repository = Repository::parse(written).ok_or_else(|| {
            Error::invalid(format!("`{}` is neither a folder nor a Git URL", text::brief(written)))
        })?;
        let failed = |error| Error::failed(format!("git can't be run: {error}"));
        let scratch = scratch::create(&core.home, &std::env::temp_dir()).map_err(failed)?;
        // A skill at the top of a repository may have no name but that of its folder.
        let name = repository.url.trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or_default();
        let root = scratch.path().canonicalize().map_err(failed)?.join(name.replace('.', "-"));
        let mut git = Command::new("git");
        git.args(["-c", "core.symlinks=true", "clone", "--quiet", "--depth", "1"]);
        git.args(repository.branch.map(|branch| format!("--branch={branch}")))
            .arg("--")
            .arg(repository.url)
            .arg(&root);
        git.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file")])
            .stdin(Stdio::null());
        let group = ProcessGroup::start().map_err(failed)?;
        group.adopt(&mut git);
        let sending = Sending::new(Way::Download, repository.url).action("git clone");
        let _sent = sending.visibility(Visibility::Nothing).record(core).await?;
        let late = |_| Error::timeout(format!("git did not finish within {CLONE_TIME:?}"));
        let ran = tokio::time::timeout(CLONE_TIME, git.output()).await.map_err(late)?.map_err(failed)?;
        if !ran.status.success() {
            let said = String::from_utf8_lossy(&core.secrets.mask_bytes(ran.stderr)).into_owned();
            return Err(Error::failed(format!("git could not clone it: {}", text::tail(said.trim(), 400))));
        }
        let folder =
            root.join(repository.path).canonicalize().ok().filter(|folder| folder.starts_with(&root));
        let folder =
            folder.ok_or_else(|| Error::not_found(format!("the repository has no {}", repository.path)))?;
        Ok(Self { folder, _clone: Some(scratch) })
    }
}

impl<'a> Repository<'a> {
    /// Also reads the address of a folder's or a file's page on GitHub or GitLab.
    fn parse(written: &'a str) -> Option<Self> {
        let written = written.trim().trim_end_matches('/');
        let is_url =
            written.contains("://") || written.split_once(':').is_some_and(|(host, _)| host.contains('@'));
        let page = ["/-/tree/", "/-/blob/", "/tree/", "/blob/"]
            .into_iter()
            .find_map(|mark| written.split_once(mark));
        let (url, rest) = page.filter(|_| written.starts_with("http")).unwrap_or((written, ""));
        let (branch, path) = rest.split_once('/').unwrap_or((rest, ""));
        let path = path.trim_end_matches(super::SKILL_FILE);
        let stays_inside = Path::new(path).components().all(|step| matches!(step, Component::Normal(_)));
        (is_url && stays_inside).then_some(Self {
            url,
            branch: Some(branch).filter(|it| !it.is_empty()),
            path,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_people_copy_it() {
        let at = |url, branch, path| Some(Repository { url, branch, path });
        for (written, expected) in [
            ("https://git.test/a/b.git", at("https://git.test/a/b.git", None, "")),
            ("git@git.test:a/b", at("git@git.test:a/b", None, "")),
            (
                "https://git.test/a/b/tree/main/skills/pdf/",
                at("https://git.test/a/b", Some("main"), "skills/pdf"),
            ),
            ("https://git.test/a/b/-/blob/v1/pdf/SKILL.md", at("https://git.test/a/b", Some("v1"), "pdf/")),
            ("https://git.test/a/b/tree/main/../..", None),
            ("--upload-pack=x", None),
        ] {
            assert_eq!(Repository::parse(written), expected, "{written}");
        }
    }
}
