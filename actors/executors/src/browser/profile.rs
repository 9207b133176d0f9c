//! A being's browser profile, in `browsers/<id>/` in the home.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_core::{Error, Home, Result, forget::Target, outbound::Meter, settings::Web, tool::Call};
use silica_events::{BeingId, Measure};

use crate::files::blocking;

const STATE_FILE: &str = "kept.json";
const UPLOADS: &str = "uploads";

#[derive(Clone)]
pub(super) struct Profile(PathBuf);

/// The state that the engine saves after each action. Chromium writes cookies late, and drops session cookies
/// when it exits.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SavedState {
    pub cookies: Option<Vec<Value>>,
    pub url: Option<String>,
    pub timeout: Option<Duration>,
}

impl SavedState {
    pub fn timeout(&self, web: &Web) -> Duration {
        self.timeout.unwrap_or(web.browser_seconds.seconds()).min(super::LONGEST_TIMEOUT)
    }
}

impl Profile {
    pub fn of(call: &Call) -> Self {
        Self::of_being(&call.core().home, call.being().id)
    }

    pub fn of_being(home: &Home, being: BeingId) -> Self {
        Self(home.root().join("browsers").join(being.to_string()))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Chromium's own data.
    pub fn data(&self) -> PathBuf {
        self.0.join("chromium")
    }

    /// Makes the folder ready for a browser to start in.
    pub async fn prepare(&self) -> Result<SavedState> {
        self.drop_uploads().await?;
        self.with(|folder| create(folder).and_then(|()| read(folder))).await
    }

    pub async fn read(&self) -> Result<SavedState> {
        self.with(read).await
    }

    pub async fn change(&self, change: impl FnOnce(&mut SavedState) + Send + 'static) -> Result<()> {
        self.with(|folder| {
            let before = read(folder)?;
            let mut after = before.clone();
            change(&mut after);
            if after == before { Ok(()) } else { write(folder, &after) }
        })
        .await
    }

    /// Copies a file for a page to upload. The browser reads it later and by its path, which by then
    /// might lead to another file than the one that the gate saw.
    pub async fn copy_for_upload(
        &self,
        call: &Call,
        mut file: File,
        name: &str,
    ) -> Result<(PathBuf, Measure)> {
        let copy = self.0.join(UPLOADS).join(call.id().to_string()).join(name);
        self.with(move |_| {
            copy.parent().map_or(Ok(()), create)?;
            io::copy(&mut file, &mut File::create(&copy)?)?;
            let mut meter = Meter::default();
            io::copy(&mut File::open(&copy)?, &mut meter).map(|_| (copy, meter.measure()))
        })
        .await
    }

    pub async fn drop_uploads(&self) -> Result<()> {
        self.with(|folder| remove(&folder.join(UPLOADS))).await
    }

    /// Removes the lock that a browser on a machine of another name left, as happens in containers.
    pub async fn unlock(&self) -> Result<()> {
        let lock = self.data().join("SingletonLock");
        self.with(move |_| or_default_if_missing(fs::remove_file(lock))).await
    }

    /// Deletes the profile, but keeps the being's timeout setting.
    pub async fn delete(&self) -> Result<()> {
        self.with(|folder| {
            let timeout = read(folder)?.timeout;
            // A process that was just killed may still finish making a file.
            remove(folder).or_else(|_| remove(folder))?;
            timeout.map_or(Ok(()), |_| write(folder, &SavedState { timeout, ..SavedState::default() }))
        })
        .await
    }

    /// Deletes the cached pages. They may be compressed, and so can't be searched.
    pub async fn drop_cache(&self) -> Result<()> {
        let data = self.data().join("Default");
        self.with(move |_| {
            ["Cache", "Code Cache", "Service Worker"].iter().try_for_each(|it| remove(&data.join(it)))
        })
        .await
    }

    /// Whether any file of the profile holds a forgotten text.
    pub async fn holds(&self, target: Arc<Target>) -> Result<bool> {
        self.with(move |folder| Ok(target.finder().is_some() && holds(folder, &target)?)).await
    }

    /// Deletes everything but the cookies that hold no forgotten text, so that the being stays logged in.
    pub async fn keep_only_cookies(&self, target: Arc<Target>) -> Result<()> {
        self.with(move |folder| {
            let mut saved = SavedState { url: None, ..read(folder)? };
            saved
                .cookies
                .iter_mut()
                .for_each(|all| all.retain(|it| !target.is_in(it.to_string().as_bytes())));
            remove(folder).or_else(|_| remove(folder))?;
            write(folder, &saved)
        })
        .await
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let folder = self.0.clone();
        blocking(move || {
            work(&folder).map_err(|error| {
                Error::failed(format!("the browser's profile in {}: {error}", folder.display()))
            })
        })
        .await
    }
}

fn holds(path: &Path, target: &Target) -> io::Result<bool> {
    if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return or_default_if_missing(target.is_in_file(path));
    }
    fs::read_dir(path)?.try_fold(false, |found, entry| Ok(found || holds(&entry?.path(), target)?))
}

fn create(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn remove(folder: &Path) -> io::Result<()> {
    or_default_if_missing(fs::remove_dir_all(folder))
}

fn or_default_if_missing<T: Default>(result: io::Result<T>) -> io::Result<T> {
    result
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}

/// If the file is missing or damaged, Chromium's own cookies are used.
fn read(folder: &Path) -> io::Result<SavedState> {
    Ok(serde_json::from_slice(&or_default_if_missing(fs::read(folder.join(STATE_FILE)))?).unwrap_or_default())
}

fn write(folder: &Path, saved: &SavedState) -> io::Result<()> {
    create(folder)?;
    let draft = folder.join(STATE_FILE).with_extension("new");
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(&serde_json::to_vec(saved)?)?;
    file.sync_data()?;
    fs::rename(draft, folder.join(STATE_FILE))
}
