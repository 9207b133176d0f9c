//! The Hugging Face hub and its cache on this machine, laid out as the hub's own clients do.

mod download;

use std::{
    collections::BTreeMap,
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    time::Duration,
};

use silica_models::Preparation;

use crate::{
    error::{Result, with_path},
    progress::Report,
};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const LOCK_POLL: Duration = Duration::from_millis(250);

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Hub {
    endpoint: String,
    token: Option<String>,
    offline: bool,
    /// The user's home folder.
    pub user: Option<PathBuf>,
    downloads: Option<PathBuf>,
    assets: Option<PathBuf>,
}

impl Hub {
    pub fn new(environment: &BTreeMap<String, String>) -> Self {
        let variable =
            |name: &str| environment.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
        let user = variable("HOME").map(PathBuf::from);
        let path = |name| variable(name).map(|path| expand(path, user.as_deref()));
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(user.as_ref()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(caches?.join("huggingface")));
        let (downloads, assets) = (path("HF_HUB_CACHE"), path("HF_ASSETS_CACHE"));
        // A user who moved only the downloads needed disk space, so the quantised copy goes there too.
        let assets = assets.or_else(|| Some(downloads.as_ref().or(home.as_ref())?.join("assets")));
        let is_on = |value: &str| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str());
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or(DEFAULT_ENDPOINT).trim_end_matches('/').to_owned(),
            token: variable("HF_TOKEN")
                .map(str::to_owned)
                .or_else(|| silica_models::hugging_face_token(environment)),
            offline: variable("HF_HUB_OFFLINE").is_some_and(is_on),
            downloads: downloads.or_else(|| Some(home?.join("hub"))),
            assets,
            user,
        }
    }

    /// The folder for something that Silica derives, such as a model's quantised copy.
    pub fn assets(&self, name: &str) -> Result<PathBuf> {
        Ok(required(&self.assets)?.join("silica").join(name.replace('/', "--")))
    }

    fn folder(&self, repository: &str) -> Result<PathBuf> {
        Ok(required(&self.downloads)?.join(folder_name(repository)))
    }

    /// The folder of the files that have been downloaded, by whichever program.
    pub fn snapshot(&self, repository: &str) -> Option<PathBuf> {
        let folder = self.folder(repository).ok()?;
        let commit = std::fs::read_to_string(folder.join("refs/main")).ok()?;
        Some(folder.join("snapshots").join(commit.trim()))
    }
}

fn folder_name(repository: &str) -> String {
    format!("models--{}", repository.replace('/', "--"))
}

fn required(folder: &Option<PathBuf>) -> Result<&Path> {
    folder.as_deref().ok_or_else(|| "there is no folder to keep it in; set HOME or HF_HOME".into())
}

/// A path that may start with `~/`.
pub(crate) fn expand(path: &str, user: Option<&Path>) -> PathBuf {
    path.strip_prefix("~/").zip(user).map_or_else(|| path.into(), |(rest, user)| user.join(rest))
}

/// Waits until no other process holds this lock file. The lock is released when the file is closed or the
/// process dies.
pub(crate) async fn lock(path: &Path, report: Report<'_>) -> Result<File> {
    make_parent(path)?;
    let (file, mut told) = (File::create(path).map_err(with_path(path))?, false);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(with_path(path)(error)),
            Err(TryLockError::WouldBlock) if std::mem::replace(&mut told, true) => {}
            Err(TryLockError::WouldBlock) => {
                report(Preparation::Notice(
                    "Waiting for another program that is fetching the same model.".to_owned(),
                ));
            }
        }
        tokio::time::sleep(LOCK_POLL).await;
    }
}

pub(crate) fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |parent| std::fs::create_dir_all(parent).map_err(with_path(parent)))
}

#[test]
fn the_cache_is_where_the_hubs_own_clients_look() {
    let user = ("HOME", "/u");
    for (variables, expected) in [
        (&[user][..], Some("/u/.cache/huggingface/hub")),
        (&[user, ("XDG_CACHE_HOME", "/x"), ("HF_HOME", " ")], Some("/x/huggingface/hub")),
        (&[user, ("XDG_CACHE_HOME", "/x"), ("HF_HOME", "~/h")], Some("/u/h/hub")),
        (&[("HF_HOME", "/h"), ("HF_HUB_CACHE", "/c")], Some("/c")),
        (&[], None),
    ] {
        let hub = Hub::new(&variables.iter().map(|&(name, value)| (name.into(), value.into())).collect());
        assert_eq!(hub.folder("a/b").ok(), expected.map(|root| Path::new(root).join("models--a--b")));
    }
}
