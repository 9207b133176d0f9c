//! Bringing a folder's checkpoint up to date: comparing metadata, and copying the files that are new or changed.

use std::{
    borrow::Cow,
    collections::{HashSet, VecDeque},
    ffi::OsStr,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use silica_core::settings::Limits;

use super::{
    activity::Activity,
    checkpoint::{Checkpoint, Content, Item, Listing, find},
};
use crate::files::{
    gitignore::{GIT, GITIGNORE, IgnoreRules},
    nofollow::{self, Folder, Kind},
    parallel,
    stamp::{self, NANOS_PER_SECOND, Stamp},
    trash::{self, Fallible, Store},
};

const MAX_ENTRIES: usize = 500_000;
/// Copying stops after this long, and goes on before the next command.
const MAX_COPYING: Duration = Duration::from_secs(30);
/// An ignored folder with more entries counts as build output.
const MAX_IGNORED_ENTRIES: usize = 200;

/// One pass over a folder.
pub(super) struct Scan<'a> {
    pub root: &'a Path,
    pub old: &'a Checkpoint,
    pub limits: &'a Limits,
    /// The paths that are never read: the home, and what a rule denies.
    pub excluded: &'a [PathBuf],
    pub moment: Moment<'a>,
}

pub(super) enum Moment<'a> {
    /// A command is about to run, so each folder is watched from now on.
    Before(&'a Activity),
    /// A command has run, and has changed nothing in these folders.
    After(&'a HashSet<PathBuf>),
}

/// A folder that is to be listed.
#[derive(Clone)]
struct Visit {
    path: PathBuf,
    rules: IgnoreRules,
    is_ignored: bool,
    /// Whether what Git ignores here may have changed since the old checkpoint.
    has_new_rules: bool,
}

impl Scan<'_> {
    /// Lists all folders. New and changed files have no copy yet.
    pub fn list(&self) -> Result<Checkpoint, String> {
        let (path, rules) = (self.root.to_owned(), IgnoreRules::above(self.root, self.root));
        let mut queue = vec![Visit { path, rules, is_ignored: false, has_new_rules: false }];
        let (mut checkpoint, mut entries) = (Checkpoint::default(), 0);
        while !queue.is_empty() {
            let visits = queue.split_off(queue.len().saturating_sub(4096));
            for (visited, visit) in parallel::map(&visits, |visit| self.visit(visit)).into_iter().zip(visits)
            {
                let (listing, below) = match visited {
                    Ok(visited) => visited,
                    Err(_) if visit.path != self.root => continue,
                    Err(error) if error.kind() == io::ErrorKind::NotFound => Default::default(),
                    Err(error) => return Err(error.to_string()),
                };
                entries += listing.items.len();
                checkpoint.0.insert(visit.path, listing);
                queue.extend(below);
            }
            if entries > MAX_ENTRIES {
                return Err(format!("it has more than {MAX_ENTRIES} entries"));
            }
        }
        Ok(checkpoint)
    }

    fn visit(&self, visit: &Visit) -> io::Result<(Arc<Listing>, Vec<Visit>)> {
        let old = self.old.0.get(&visit.path);
        let mut listing = match (&self.moment, old) {
            (Moment::After(quiet), Some(old)) if quiet.contains(&visit.path) => Cow::Borrowed(&**old),
            (Moment::After(_), _) => read(&visit.path, old)?,
            (Moment::Before(activity), _) => {
                activity.watch(&visit.path);
                read(&visit.path, old)?
            }
        };
        let old_items = old.map_or(&[][..], |old| &old.items);
        let rules = visit.rules.within(&visit.path, |name| find(&listing.items, name).is_some());
        let rules_stamp = |items| find(items, GITIGNORE).map(|item| item.stamp);
        let has_new_rules = visit.has_new_rules || rules_stamp(old_items) != rules_stamp(&listing.items);
        let (is_changed, mut below) = (matches!(listing, Cow::Owned(_)), Vec::new());
        for index in 0..listing.items.len() {
            let item = &listing.items[index];
            let is_folder = item.stamp.kind() == Kind::Folder && !has_unusable_name(item);
            if !is_folder && item.stamp.bytes <= self.limits.kept_file_bytes.get().into() {
                continue;
            }
            let path = visit.path.join(&item.name);
            let is_new =
                || is_changed && find(old_items, &item.name).is_none_or(|old| old.stamp != item.stamp);
            let is_ignored = visit.is_ignored
                || if has_new_rules || is_new() { rules.ignores(&path, is_folder) } else { item.is_ignored };
            let content = match is_folder {
                false => item.content.clone(),
                true if item.name == GIT || self.excluded.contains(&path) => Content::Unwatched(0),
                true if is_ignored && !visit.is_ignored => self.probe(&path),
                true => Content::Folder,
            };
            if content == Content::Folder {
                below.push(Visit { path, rules: rules.clone(), is_ignored, has_new_rules });
            }
            if (is_ignored, &content) != (item.is_ignored, &item.content) {
                let item = &mut listing.to_mut().items[index];
                (item.is_ignored, item.content) = (is_ignored, content);
            }
        }
        match (listing, old) {
            (Cow::Borrowed(_), Some(old)) => Ok((Arc::clone(old), below)),
            (listing, _) => Ok((Arc::new(listing.into_owned()), below)),
        }
    }

    /// Decides whether an ignored folder is small enough to be watched.
    fn probe(&self, top: &Path) -> Content {
        let (mut queue, mut hasher) = (VecDeque::from([top.to_owned()]), DefaultHasher::new());
        let (mut entries, mut bytes) = (0, 0);
        while let Some(path) = queue.pop_front().filter(|_| entries <= MAX_IGNORED_ENTRIES) {
            let Ok(folder) = Folder::open(&path) else { continue };
            folder.stat(".".as_ref()).ok().map(|stat| Stamp::of(&stat)).hash(&mut hasher);
            for name in folder.names(MAX_IGNORED_ENTRIES + 1 - entries).unwrap_or_default() {
                let stamp = folder.stat(&name).map(|stat| Stamp::of(&stat)).unwrap_or_default();
                stamp.hash(&mut hasher);
                entries += 1;
                match stamp.kind() {
                    Kind::Folder => queue.push_back(path.join(name)),
                    _ => bytes += stamp.bytes,
                }
            }
        }
        let is_small = entries <= MAX_IGNORED_ENTRIES && bytes <= self.limits.kept_file_bytes.get().into();
        if is_small { Content::Folder } else { Content::Unwatched(hasher.finish()) }
    }

    /// Copies the files that have no copy, smallest first. The checkpoints of other folders make room, the
    /// least recently used first.
    pub fn copy(&self, store: &mut Store, folder: i64, checkpoint: &mut Checkpoint) -> Fallible<()> {
        let mut wanted = Vec::new();
        for (path, listing) in &checkpoint.0 {
            for (index, item) in
                listing.items.iter().enumerate().filter(|(_, it)| it.content == Content::File(None))
            {
                let most = if item.is_ignored { self.limits.kept_file_bytes } else { self.limits.file_bytes };
                let (file, bytes) = (path.join(&item.name), item.stamp.bytes);
                if bytes <= most.get().into() && !self.excluded.contains(&file) {
                    wanted.push((bytes, file, index));
                }
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }
        wanted.sort_unstable_by_key(|(bytes, ..)| *bytes);
        let mut room =
            self.make_room(store, folder, checkpoint, wanted.iter().map(|(bytes, ..)| bytes).sum())?;
        let deadline = Instant::now() + MAX_COPYING;
        for (bytes, path, index) in wanted {
            if bytes > room || Instant::now() > deadline {
                break;
            }
            let Ok((file, _)) = nofollow::listed_file(&path) else { continue };
            let copy = store.add(Some(folder), file, bytes)?;
            room -= bytes;
            if let Some(listing) = checkpoint.0.get_mut(nofollow::split(&path).0) {
                Arc::make_mut(listing).items[index].content = Content::File(copy);
            }
        }
        Ok(())
    }

    fn make_room(
        &self,
        store: &mut Store,
        folder: i64,
        checkpoint: &Checkpoint,
        needed: u64,
    ) -> Fallible<u64> {
        let others =
            "SELECT id, bytes, id IN (SELECT folder FROM running) FROM folders WHERE id != ? ORDER BY used";
        let (others, capacity) =
            (store.rows(others, [folder])?, trash::megabytes(self.limits.checkpoint_megabytes));
        let mut used =
            checkpoint.copied_bytes() + others.iter().map(|[_, bytes, _]| bytes.unsigned_abs()).sum::<u64>();
        for [other, bytes, is_running] in others {
            if used + needed > capacity && is_running == 0 {
                store.drop_checkpoint(other)?;
                used -= bytes.unsigned_abs();
            }
        }
        Ok(capacity.saturating_sub(used))
    }
}

fn has_unusable_name(item: &Item) -> bool {
    item.name.contains(char::REPLACEMENT_CHARACTER)
}

/// Lists a folder, and returns the `old` listing itself if nothing has changed.
fn read<'a>(path: &Path, old: Option<&'a Arc<Listing>>) -> io::Result<Cow<'a, Listing>> {
    let (folder, now) = (Folder::open(path)?, stamp::now());
    let own = settled(Stamp::of(&rustix::fs::fstat(&folder.0)?), now);
    let stamp_of = |name: &OsStr| {
        let stamp = nofollow::if_present(folder.stat(name))?.map(|stat| Stamp::of(&stat));
        io::Result::Ok(stamp.map(|stamp| match stamp.kind() {
            // A change inside a folder is no change of the listing that names it.
            Kind::Folder => Stamp { inode: stamp.inode, mode: stamp.mode, ..Stamp::default() },
            _ => settled(stamp, now),
        }))
    };
    let is_same = |item: &Item, stamp: Stamp| item.stamp == stamp && stamp.changed != UNSETTLED;
    let is_unchanged =
        |item: &Item| stamp_of(item.name.as_ref()).is_ok_and(|it| it.is_some_and(|it| is_same(item, it)));
    // A folder whose own metadata is the same has the same names, which saves reading them.
    if let Some(old) = old.filter(|old| old.stamp == own && own.changed != UNSETTLED)
        && old.items.iter().all(is_unchanged)
    {
        return Ok(Cow::Borrowed(old));
    }
    let mut items = Vec::new();
    for name in folder.names(MAX_ENTRIES + 1)? {
        let Some(stamp) = stamp_of(&name)? else { continue };
        let shown = name.to_string_lossy().into_owned();
        if let Some(item) = old.and_then(|old| find(&old.items, &shown)).filter(|item| is_same(item, stamp)) {
            items.push(item.clone());
            continue;
        }
        let mut item = Item { name: shown, stamp, content: Content::Unwatched(0), is_ignored: false };
        item.content = match stamp.kind() {
            Kind::Special => continue,
            _ if has_unusable_name(&item) => Content::Unwatched(stamp.modified as u64),
            Kind::File => Content::File(None),
            Kind::Folder => Content::Folder,
            Kind::Link => {
                folder.link(&name)?.into_string().map_or(Content::Unwatched(stamp.inode), Content::Link)
            }
        };
        items.push(item);
    }
    items.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(Cow::Owned(Listing { stamp: own, items }))
}

/// The change time of something that must be read again next time.
const UNSETTLED: i64 = -1;

/// File systems round their times, so a second change that soon follows the first may leave the same stamp.
fn settled(stamp: Stamp, now: i64) -> Stamp {
    let tick =
        if stamp.changed % NANOS_PER_SECOND == 0 { 2 * NANOS_PER_SECOND } else { NANOS_PER_SECOND / 40 };
    if now.abs_diff(stamp.changed) < tick.unsigned_abs() {
        Stamp { changed: UNSETTLED, ..stamp }
    } else {
        stamp
    }
}
