//! What an engine keeps for each being's commands: its `/tmp`, and those that run in the background.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use silica_core::{Core, Error, Lifecycle, Result, blocking::blocking, inbox, text, tool::Call};
use silica_events::{BeingId, Seq, Topic};

use super::{job::Job, listings::Listings, network::Servers, unfinished};
use crate::scratch::{self, Scratch};

#[derive(Default)]
pub struct Jobs {
    beings: Mutex<HashMap<BeingId, Arc<BeingJobs>>>,
    pub listings: Arc<Listings>,
    /// What the start set aside. No event may be appended that early, so the user is told later.
    untold: Mutex<Vec<unfinished::Note>>,
}

pub struct BeingJobs {
    /// The folder that its commands see as `/tmp`.
    pub tmp: Scratch,
    pub servers: Arc<Servers>,
    /// The background commands whose end has not been read.
    pub background: Mutex<Vec<Arc<Job>>>,
}

/// Creates a private temporary folder.
fn create_folder(core: &Core) -> Result<Scratch> {
    let made = std::env::temp_dir().canonicalize().and_then(|parent| scratch::create(&core.home, &parent));
    made.map_err(|error: io::Error| Error::failed(format!("no temporary folder: {error}")))
}

impl Jobs {
    pub fn of(call: &Call) -> Result<Arc<BeingJobs>> {
        let mut all = call.core().registry().get::<Self>()?.beings.lock();
        if let Some(jobs) = all.get(&call.being().id) {
            // The system may have cleared its temporary files meanwhile.
            if jobs.tmp.path().exists() || !jobs.background.lock().is_empty() {
                return Ok(Arc::clone(jobs));
            }
        }
        let jobs = Arc::new(BeingJobs {
            tmp: create_folder(call.core())?,
            servers: Arc::default(),
            background: Mutex::default(),
        });
        all.insert(call.being().id, Arc::clone(&jobs));
        Ok(jobs)
    }

    fn tell(&self, core: &Core) {
        for (call, being, note) in std::mem::take(&mut *self.untold.lock()) {
            let _ = core.log.append(|batch| {
                Ok::<_, Error>(inbox::post(batch, call, Some(being), Topic::Failure, format!("{note}.")))
            });
        }
    }
}

/// One command's `TMPDIR`.
pub struct CommandScratch {
    folder: Scratch,
    /// The empty folder in the being's `/tmp` that the sandbox mounts it on.
    mount_point: PathBuf,
}

impl CommandScratch {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for CommandScratch {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.mount_point);
    }
}

impl BeingJobs {
    pub fn scratch(&self, core: &Core) -> Result<CommandScratch> {
        let folder = create_folder(core)?;
        Ok(CommandScratch {
            mount_point: self.tmp.path().join(folder.path().file_name().unwrap_or_default()),
            folder,
        })
    }

    /// The background command with this id.
    pub fn find(&self, id: Seq) -> Result<Arc<Job>> {
        let jobs = self.background.lock();
        jobs.iter().find(|job| job.id == id).cloned().ok_or_else(|| {
            let known = text::list(jobs.iter().map(|job| job.id.to_string()));
            Error::not_found(format!(
                "no background command has the id {id}, and none outlives the engine; the ids are: {known}"
            ))
        })
    }

    pub fn remove(&self, id: Seq) {
        self.background.lock().retain(|job| job.id != id);
        self.servers.0.lock().retain(|(job, _)| *job != id);
    }
}

#[async_trait]
impl Lifecycle for Jobs {
    async fn start(&self, core: &Core) -> Result<()> {
        let core = core.clone();
        let notes = blocking(move || Ok(unfinished::set_aside(&core))).await?;
        notes.iter().for_each(|(_, _, note)| tracing::warn!("{note}"));
        *self.untold.lock() = notes;
        Ok(())
    }

    fn resume(&self, core: &Core) {
        self.tell(core);
    }

    async fn retire(&self, _: &Core, being: BeingId, _: Seq) -> Result<()> {
        self.beings.lock().remove(&being);
        Ok(())
    }

    async fn scrub(&self, _: &Core) -> Result<()> {
        self.beings
            .lock()
            .retain(|_, jobs| Arc::strong_count(jobs) > 1 || !jobs.background.lock().is_empty());
        Ok(())
    }

    async fn stop(&self, core: &Core) {
        self.tell(core);
        let all = std::mem::take(&mut *self.beings.lock());
        for job in
            all.values().flat_map(|jobs| std::mem::take(&mut *jobs.background.lock())).collect::<Vec<_>>()
        {
            job.clean_up(core).await;
        }
    }
}
