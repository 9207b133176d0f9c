//! The loop that watches one folder, and wakes the being once for each file.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    time::Duration,
};

use parking_lot::Mutex;
use silica_core::{Core, Error, Lifecycle, Result, gate, inbox};
use silica_events::{
    Access, FilesNoted, Hash, Requester, SeenFile, TriggerAdded, TriggerId, Verdict, log::Appended,
};
use silica_executors::files::arrivals::{Arrivals, Found};
use silica_features::trigger::{self, Arrival, Fired, KnownFile, MAX_FILES, Trigger, Triggers};

use super::effects::Effects;
use crate::commands::attachments::Attachment;

/// A longer text is not copied into the log. The being reads what it needs from the file.
const MAX_ATTACHED_TEXT_BYTES: usize = 1 << 20;

/// Starts a loop for each watched folder, while the engine resumes its work.
#[derive(Default)]
pub struct Watchers(Mutex<HashSet<TriggerId>>);

impl Watchers {
    fn start(&self, core: &Core, id: TriggerId, added: &TriggerAdded) {
        if let Some(dir) = added.dir.as_ref().filter(|_| self.0.lock().insert(id)) {
            let (own, dir) = (core.clone(), core.lineage().relocate(id.0, Path::new(dir), core.home.root()));
            core.tree().supervise("watched folders", move || watch(own.clone(), id, dir.clone()));
        }
    }
}

impl Lifecycle for Watchers {
    fn resume(&self, core: &Core) {
        let all = core.entity::<Triggers>(()).read(|list| list.all().clone()).unwrap_or_default();
        all.iter().for_each(|(id, added)| self.start(core, *id, added));
    }

    fn appended(&self, core: &Core, appended: &Appended<'_>) {
        for record in appended.records.iter() {
            if let Some(added) = record.get::<TriggerAdded>().filter(|_| core.is_resuming()) {
                self.start(core, TriggerId(record.seq()), added);
            }
        }
    }
}

async fn watch(core: Core, id: TriggerId, dir: PathBuf) {
    let mut arrivals = Arrivals::new(dir, MAX_FILES);
    while core.writable().await.is_ok() {
        let Ok(Some(added)) = core.entity::<Triggers>(()).read(|list| list.all().get(&id).cloned()) else {
            return;
        };
        let (watcher, stall) = (Watcher { core: &core, id, added: &added }, core.log.watch_for_stall());
        let quiet = core.settings().map_or(0, |settings| settings.limits.settle_milliseconds.get());
        let quiet = Duration::from_millis(quiet.into());
        let passed =
            if core.is_held(id.0) { Ok(Some(quiet)) } else { watcher.pass(&mut arrivals, quiet).await };
        let fault =
            passed.as_ref().err().map(|error| format!("{error}; its files wait until that is mended"));
        // A full disk is not the folder's fault, and has a notice of its own.
        if !stall.has_stalled()
            && let Err(error) = trigger::set_fault(&core, id, &added, fault).await
        {
            tracing::debug!(%id, %error, "a trigger's fault was not recorded");
        }
        arrivals.wait(passed.unwrap_or(Some(quiet)), quiet).await;
    }
}

struct Watcher<'a> {
    core: &'a Core,
    id: TriggerId,
    added: &'a TriggerAdded,
}

/// What was last recorded under the names of new files.
type Earlier = HashMap<u64, KnownFile>;

impl Watcher<'_> {
    /// Looks at the folder once, and returns how soon it must be looked at again even if nothing changes.
    async fn pass(&self, arrivals: &mut Arrivals, quiet: Duration) -> Result<Option<Duration>> {
        let (core, id) = (self.core, self.id);
        let found = arrivals.list(core).await?;
        let (new, earlier, noted) = core.entity::<Trigger>(id).read(|trigger| compare(trigger, found))?;
        trigger::note(core, id, noted)?;
        let (settled, soonest) = arrivals.settled(new, quiet).await?;
        let mut effects = None;
        for file in &settled {
            if trigger::check(core, id, self.added, None).await?.is_some() {
                return Ok(Some(quiet));
            }
            let effects = match &mut effects {
                Some(effects) => effects,
                empty => empty.insert(Effects::since(core, id, file).await?),
            };
            if !self.handle(file, earlier.get(&file.seen.path).copied(), effects).await? {
                return Ok(Some(quiet));
            }
        }
        Ok(soonest)
    }

    /// Wakes the being for a file, or notes why not. Returns false if the file has to wait.
    async fn handle(&self, file: &Found, earlier: Option<KnownFile>, effects: &Effects) -> Result<bool> {
        let Self { core, id, added } = *self;
        // A file that has changed again is found by the next listing.
        let Some(bytes) = self.read(file).await.transpose() else { return Ok(true) };
        let seen = SeenFile { content: bytes.as_deref().ok().map(Hash::of), ..file.seen };
        let pass_over =
            || trigger::note(core, id, FilesNoted { files: vec![seen], gone: Vec::new() }).map(|()| true);
        let is_unchanged =
            earlier.is_some_and(|KnownFile { seen: old, is_gone }| match old.content.zip(seen.content) {
                Some((before, now)) => before == now && (!is_gone || old.stamp == seen.stamp),
                None => old.stamp == seen.stamp,
            });
        if is_unchanged || effects.wrote(file) {
            return pass_over();
        }
        let (path, after) = (file.path.display().to_string(), effects.chain_during(file));
        let most_hops = core.settings()?.limits.hops.get();
        if after.is_some_and(|chain| chain.hops >= most_hops) {
            let why = "each of its turns seems to write a file that starts the next (limits.hops)";
            inbox::report_once(
                core,
                &format!("The trigger {} passed over {path:?}, because {why}.", added.name),
            );
            return pass_over();
        }
        let attached = match bytes {
            Ok(bytes) => Attachment::of_bytes(core, path.clone(), bytes, MAX_ATTACHED_TEXT_BYTES).await,
            Err(error) => Err(error),
        };
        let not_shown = |error: Error| {
            Attachment::of_text(&path, format!("(Its {} bytes are not shown here: {error}.)", file.bytes))
        };
        let (attachment, being) = (attached.unwrap_or_else(not_shown), added.being);
        let arrival = Arrival { key: None, file: Some(seen), after };
        let fired =
            trigger::fire(core, id, added, arrival, move |batch, turn| attachment.record(batch, being, turn));
        Ok(matches!(fired.await?, Fired::Turn(_)))
    }

    /// Reads a file only if the being could do so unasked.
    async fn read(&self, file: &Found) -> Result<Option<Vec<u8>>> {
        let (being, most) =
            (self.core.being_entry(self.added.being)?, self.core.settings()?.limits.file_bytes);
        let requester = if being.curator { Requester::Curator } else { Requester::Being };
        let request = gate::resource::path_permission(&file.path, Some(Access::Read))?;
        let inputs = gate::gather(self.core, &being, requester, None, request).await?;
        if gate::decide(&inputs).verdict != Verdict::Allow {
            return Err(Error::denied("reading it needs the user's permission"));
        } else if file.bytes > u64::from(most.get()) {
            return Err(Error::limit("it is too large"));
        }
        file.read().await
    }
}

/// Sorts a listing into the files that are new or changed, what was known under their names, and what wakes nobody.
fn compare(trigger: &Trigger, found: Vec<Found>) -> (Vec<Found>, Earlier, FilesNoted) {
    let paths: HashSet<u64> = found.iter().map(|file| file.seen.path).collect();
    let gone = trigger.files.values().filter(|known| !known.is_gone && !paths.contains(&known.seen.path));
    let mut noted = FilesNoted { files: Vec::new(), gone: gone.map(|known| known.seen.path).collect() };
    let identity = |seen: &SeenFile| (seen.inode, seen.stamp);
    let contents: HashMap<_, _> =
        trigger.files.values().map(|it| (identity(&it.seen), it.seen.content)).collect();
    let (mut new, mut earlier) = (Vec::new(), Earlier::new());
    for file in found {
        let known = trigger.files.get(&file.seen.path);
        match contents.get(&identity(&file.seen)) {
            Some(_) if known.is_some_and(|it| !it.is_gone && identity(&it.seen) == identity(&file.seen)) => {}
            // It was renamed, or has come back.
            Some(&content) => noted.files.push(SeenFile { content, ..file.seen }),
            None => {
                earlier.extend(known.map(|known| (file.seen.path, *known)));
                new.push(file);
            }
        }
    }
    (new, earlier, noted)
}
