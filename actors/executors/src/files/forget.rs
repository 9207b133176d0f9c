//! Forgetting in the trash, and finding the contents of files that hold a forgotten text although no event shows it:
//! documents, contents that are stored as differences, and files that were sent.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::PathBuf,
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use silica_core::{
    Core, Registry, Result,
    forget::{Forget, Target},
};
use silica_events::{BytesStored, DataSent, DifferenceStored, Hash, Payload, Seq};
use tokio::runtime::Handle;

use super::{
    blocking, copies, lines, nofollow,
    trash::{self, Fallible, Store, Trashed},
};
use crate::formats;

/// How many contents are remembered, so that the next difference to one needs no reading back.
const MAX_BASES: usize = 16;

pub(crate) fn register(registry: &mut Registry) {
    registry.add::<dyn Forget>(Arc::new(Contents));
}

struct Contents;

#[async_trait]
impl Forget for Contents {
    async fn hashes(&self, core: &Core, target: &Arc<Target>) -> Result<Vec<Hash>> {
        if target.finder().is_none() {
            return Ok(Vec::new());
        }
        let most_bytes = core.settings()?.limits.file_bytes.size();
        let search =
            Search { core: core.clone(), target: Arc::clone(target), most_bytes, seen: Mutex::default() };
        blocking(move || {
            let mut found = search.in_trash()?;
            search.in_log()?;
            found.extend(
                search.seen.into_inner().into_iter().filter_map(|(hash, holds)| holds.then_some(hash)),
            );
            Ok(found)
        })
        .await
    }

    async fn forget(&self, core: &Core, target: &Arc<Target>, dry_run: bool) -> Result<Vec<String>> {
        let (core, target) = (core.clone(), Arc::clone(target));
        let is_forgotten = move |store: &Store, file: &Trashed| {
            Ok(target.covers(file.call) || forgotten_content(store, file, &target, |_| ())?.is_some())
        };
        let files = blocking(move || trash::erase(&core, dry_run, is_forgotten)).await?;
        Ok(Vec::from_iter((files > 0).then(|| format!("earlier contents of files in the trash: {files}"))))
    }
}

/// The hash of a file in the trash, if it holds a forgotten text or is what a forgotten turn wrote. `see` gets each
/// chunk that is read.
fn forgotten_content(
    store: &Store,
    file: &Trashed,
    target: &Target,
    mut see: impl FnMut(&[u8]),
) -> Fallible<Option<Hash>> {
    if target.finder().is_none() && target.contents.is_empty() {
        return Ok(None);
    }
    let (mut hasher, mut before, mut holds_text) = (blake3::Hasher::new(), Vec::new(), false);
    store.read(file.copy, |chunk| {
        holds_text = holds_text || target.is_in_chunk(&mut before, chunk);
        hasher.update(chunk);
        see(chunk);
        Ok(())
    })?;
    Ok(Some(Hash(hasher.finalize().into())).filter(|hash| holds_text || target.contents.contains(hash)))
}

/// All its methods block.
struct Search {
    core: Core,
    target: Arc<Target>,
    /// No larger document is parsed.
    most_bytes: usize,
    /// Whether each content that was looked at holds the text.
    seen: Mutex<BTreeMap<Hash, bool>>,
}

impl Search {
    fn holds(&self, bytes: &[u8]) -> bool {
        let is_in_document = || {
            let parsed = formats::holds(&self.core, bytes.to_vec(), Arc::clone(&self.target));
            Handle::current().block_on(parsed).unwrap_or(false)
        };
        let search = || self.target.is_in(bytes) || (formats::is_document(bytes) && is_in_document());
        *self.seen.lock().entry(Hash::of(bytes)).or_insert_with(search)
    }

    fn in_trash(&self) -> Result<Vec<Hash>> {
        let found = Mutex::new(Vec::new());
        trash::erase(&self.core, true, |store, file| {
            let mut bytes = Vec::new();
            found.lock().extend(forgotten_content(store, file, &self.target, |chunk| {
                if bytes.len() <= self.most_bytes {
                    bytes.extend_from_slice(chunk);
                }
            })?);
            Ok(bytes.len() <= self.most_bytes && formats::is_document(&bytes) && self.holds(&bytes))
        })?;
        Ok(found.into_inner())
    }

    fn in_log(&self) -> Result<()> {
        let (log, mut bases) = (&self.core.log, HashMap::<Seq, Vec<u8>>::new());
        let mut sent = BTreeMap::<PathBuf, BTreeSet<Hash>>::new();
        for seq in (1..=log.head().0).map(Seq) {
            if ![BytesStored::KIND, DifferenceStored::KIND, DataSent::KIND].contains(&log.envelope(seq)?.kind)
            {
                continue;
            }
            let record = log.record(seq)?;
            if let Some(DataSent { file: Some(path), content, .. }) = record.get::<DataSent>() {
                sent.entry(path.into()).or_default().extend(content.blake3);
            }
            let content = match record.get::<DifferenceStored>().filter(|_| !record.is_redacted) {
                Some(difference) => match bases.remove(&difference.base) {
                    Some(mut bytes) => copies::apply(difference, &mut bytes).map(|()| bytes),
                    None => copies::read(&self.core, seq)?.map(|content| content.bytes),
                },
                None => record
                    .get::<BytesStored>()
                    .filter(|stored| stored.media_type == copies::MEDIA_TYPE && !record.is_redacted)
                    .map(|stored| stored.bytes.clone()),
            };
            let Some(content) = content else { continue };
            self.holds(&content);
            if let Some(oldest) = bases.keys().min().copied().filter(|_| bases.len() >= MAX_BASES) {
                bases.remove(&oldest);
            }
            bases.insert(seq, content);
        }
        // A file that holds the text now may have held it in any version that was sent.
        for (path, hashes) in sent.into_iter().filter(|(path, _)| path.is_absolute()) {
            let holds =
                match nofollow::file(&path).and_then(|(file, _)| lines::read_up_to(file, self.most_bytes)) {
                    Ok((bytes, None)) => self.holds(&bytes),
                    _ => self.target.is_in_file(&path).unwrap_or(false),
                };
            self.seen.lock().extend(hashes.into_iter().filter(|_| holds).map(|hash| (hash, true)));
        }
        Ok(())
    }
}
