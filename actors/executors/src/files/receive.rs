//! A file whose content arrives piece by piece. It appears whole, or not at all.

use std::io::{self, Write};

use bytes::Bytes;
use rustix::{
    fs::{self, AtFlags, Stat},
    io::Errno,
};
use silica_core::{Error, Result, tool::Call};
use silica_events::{Access, FileBefore, Hash};
use tokio::sync::{mpsc, oneshot};

use super::{
    Written,
    atomic::Staged,
    change::{self, Earlier, Found},
    nofollow::{self, Folder},
    place::Place,
};

/// A path that the call may write.
pub(crate) struct Target(Place);

impl Target {
    /// Passes the gate, and fails now if no file could be put there.
    pub async fn permitted(call: &Call, path: &str) -> Result<Self> {
        let place = Place::find(call, path).await?;
        place.permit(Access::Write, None).await?;
        place.blocking(|place| look(place, 0).map(drop)).await?;
        Ok(Self(place))
    }

    /// The same as [`Target::receive`], for content that is all there.
    #[cfg(feature = "browser")]
    pub async fn receive_whole(self, content: Bytes) -> Result<Written> {
        let ((into, pieces), (complete, is_complete)) = (mpsc::channel(1), oneshot::channel());
        let _ = (into.try_send(content), complete.send(()));
        drop(into);
        self.receive(pieces, is_complete).await
    }

    /// Writes the pieces to a file without a name, and gives it the name once they have ended and
    /// `is_complete` says so. Doing it again does no harm, so it is no effect that must happen once.
    pub async fn receive(
        self,
        pieces: mpsc::Receiver<Bytes>,
        is_complete: oneshot::Receiver<()>,
    ) -> Result<Written> {
        let Self(place) = self;
        let runtime = tokio::runtime::Handle::current();
        place
            .blocking(move |place| {
                let explain = |error| place.explain(error);
                let (folder, name) = nofollow::split(&place.path);
                let folder = Folder::create(folder).map_err(explain)?;
                let old = nofollow::if_present(folder.stat(name)).map_err(explain)?;
                // A run of this call that a crash cut short may have left a file under its own key.
                let key = uuid::Uuid::new_v4().to_string();
                let mut staged = Staged::begin(&folder, &key, old.as_ref()).map_err(explain)?;
                let (bytes, hash) = pour(pieces, &mut staged).map_err(explain)?;
                is_complete.blocking_recv().map_err(|_| Error::failed("the content broke off"))?;
                staged.seal().map_err(explain)?;

                let _lock = runtime.block_on(change::lock(place));
                let (earlier, was) = earlier(place)?;
                runtime.block_on(async {
                    change::announce(place, earlier, Some(hash)).await?;
                    place.call.sync().await
                })?;
                staged.put(name).and_then(|()| folder.sync()).map_err(explain)?;
                Ok(Written { path: place.to_string(), bytes, created: was.is_none(), replacements: 0 })
            })
            .await
    }
}

fn pour(mut pieces: mpsc::Receiver<Bytes>, into: &mut impl Write) -> io::Result<(usize, Hash)> {
    let (mut bytes, mut hasher) = (0, blake3::Hasher::new());
    while let Some(piece) = pieces.blocking_recv() {
        into.write_all(&piece)?;
        hasher.update(&piece);
        bytes += piece.len();
    }
    Ok((bytes, Hash(hasher.finalize().into())))
}

fn earlier(place: &Place) -> Result<(Earlier, Option<Stat>)> {
    match look(place, place.call.core().settings()?.limits.kept_file_bytes.size())? {
        Some(found @ Found { stat, .. }) => Ok((found.into_earlier(place)?, Some(stat))),
        None => Ok((Earlier::Other(FileBefore::Absent), None)),
    }
}

fn look(place: &Place, most_bytes: usize) -> Result<Option<Found>> {
    let look = || -> io::Result<_> {
        if place.is_workspace() {
            return Err(Errno::ISDIR.into());
        }
        let found = nofollow::if_present(Found::at(place, most_bytes))?;
        if found.is_some() {
            // A rename would replace even a file that is protected from writing.
            fs::accessat(fs::CWD, &place.path, fs::Access::WRITE_OK, AtFlags::empty())?;
        }
        Ok(found)
    };
    look().map_err(|error| place.explain(error))
}
