//! Writing a file from a stream. It appears whole, or not at all.

use std::io::{self, Write};

use bytes::Bytes;
use silica_core::{Error, Result, tool::Call};
use silica_events::{Access, ApprovalReason, Hash};
use tokio::sync::{mpsc, oneshot};

use super::{
    Written,
    atomic::StagedFile,
    change::{self, FileState},
    nofollow::{self, Folder},
    path::ResolvedPath,
    stamp::Stamp,
};

/// A path that the call may write.
pub(crate) struct Destination {
    target: ResolvedPath,
    /// Whether the user has agreed that undo can't bring back what is there.
    may_lose: bool,
}

impl Destination {
    /// Asks the gate, and fails early if no file could be written there.
    pub async fn permitted(call: &Call, path: &str) -> Result<Self> {
        let target = ResolvedPath::find(call, path).await?;
        target.permit(Access::Write, None).await?;
        let loss = target.blocking(|target| {
            let replaced = FileState::before_write(target, 0)?
                .map(|found| (target.path.clone(), Stamp::of(&found.stat)));
            change::loss(target, replaced.as_slice())
        });
        let loss = loss.await?;
        let may_lose = loss.is_some();
        if may_lose {
            target.permit_demanding(Access::Write, loss, Some(ApprovalReason::Irreversible)).await?;
        }
        Ok(Self { target, may_lose })
    }

    /// Like [`Destination::receive`], for content that is already in memory.
    #[cfg(feature = "browser")]
    pub async fn receive_whole(self, content: Bytes) -> Result<Written> {
        let ((into, pieces), (complete, is_complete)) = (mpsc::channel(1), oneshot::channel());
        let _ = (into.try_send(content), complete.send(()));
        drop(into);
        self.receive(pieces, is_complete).await
    }

    /// Writes the pieces to a temporary file, and renames it once they end and `is_complete` confirms that.
    /// Repeating this is harmless, so it is not logged as an effect that must happen once.
    pub async fn receive(
        self,
        pieces: mpsc::Receiver<Bytes>,
        is_complete: oneshot::Receiver<()>,
    ) -> Result<Written> {
        let Self { target, may_lose } = self;
        let runtime = tokio::runtime::Handle::current();
        target
            .blocking(move |target| {
                let explain = |error| target.explain(error);
                let (folder, name) = nofollow::split(&target.path);
                let folder = Folder::create(folder).map_err(explain)?;
                let old = nofollow::if_present(folder.stat(name)).map_err(explain)?;
                let mut staged = StagedFile::begin(&folder, name, old.as_ref()).map_err(explain)?;
                let (bytes, hash) = write_pieces(pieces, &mut staged).map_err(explain)?;
                is_complete.blocking_recv().map_err(|_| Error::failed("the content broke off"))?;
                staged.sync().map_err(explain)?;

                let _lock = runtime.block_on(change::lock(target));
                let was = FileState::before_write(target, 0)?.map(|found| found.stat);
                change::record_write(target, was.as_ref(), hash, may_lose)?;
                runtime.block_on(target.call.sync())?;
                staged.put().and_then(|()| folder.sync()).map_err(explain)?;
                Ok(Written { path: target.to_string(), bytes, created: was.is_none(), replacements: 0 })
            })
            .await
    }
}

fn write_pieces(mut pieces: mpsc::Receiver<Bytes>, into: &mut impl Write) -> io::Result<(usize, Hash)> {
    let (mut bytes, mut hasher) = (0, blake3::Hasher::new());
    while let Some(piece) = pieces.blocking_recv() {
        into.write_all(&piece)?;
        hasher.update(&piece);
        bytes += piece.len();
    }
    Ok((bytes, Hash(hasher.finalize().into())))
}
