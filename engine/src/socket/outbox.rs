//! The lines that wait to be written to one client, counted in bytes.

use std::{
    io,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::{
    io::AsyncWriteExt,
    net::unix::OwnedWriteHalf,
    sync::{mpsc, watch},
};

use super::server::ServerState;
use crate::write_timeout::{WriteTimeout, is_stalled};

/// While more than this waits for other clients, one that reads nothing for a second is disconnected.
const MAX_BYTES_OF_OTHERS: usize = 16 << 20;

/// The sending side. Whoever produces lines first waits for [`Outbox::room`].
#[derive(Clone)]
pub struct Outbox {
    lines: mpsc::UnboundedSender<Unsent>,
    counts: Counts,
}

/// The bytes that wait for this client, and the server, which counts those of all.
#[derive(Clone)]
struct Counts(watch::Sender<usize>, Arc<ServerState>);

struct Unsent(Vec<u8>, Counts);

impl Drop for Unsent {
    fn drop(&mut self) {
        let Self(line, Counts(own, server)) = self;
        own.send_modify(|bytes| *bytes -= line.len());
        server.unsent_bytes.fetch_sub(line.len(), Relaxed);
    }
}

impl Outbox {
    /// Also returns the future that writes the lines, until all outboxes are dropped or a write fails.
    pub fn new(
        writer: OwnedWriteHalf,
        server: Arc<ServerState>,
    ) -> (Self, impl Future<Output = io::Result<()>>) {
        let ((lines, unsent), counts) = (mpsc::unbounded_channel(), Counts(watch::Sender::new(0), server));
        (Self { lines, counts: counts.clone() }, write(writer, unsent, counts))
    }

    /// Queues a line. Returns whether the client is still there.
    pub fn send(&self, line: Vec<u8>) -> bool {
        let Counts(own, server) = &self.counts;
        own.send_modify(|bytes| *bytes += line.len());
        server.unsent_bytes.fetch_add(line.len(), Relaxed);
        self.lines.send(Unsent(line, self.counts.clone())).is_ok()
    }

    /// Returns once fewer than this many bytes wait, or the client is gone.
    pub async fn room(&self, bytes: usize) {
        let mut unsent = self.counts.0.subscribe();
        let is_full = *unsent.borrow() >= bytes;
        if is_full {
            tokio::select! {
                () = async { drop(unsent.wait_for(|&unsent| unsent < bytes).await) } => {}
                () = self.closed() => {}
            }
        }
    }

    /// Returns once the client is gone.
    pub async fn closed(&self) {
        self.lines.closed().await;
    }
}

async fn write(
    writer: OwnedWriteHalf,
    mut lines: mpsc::UnboundedReceiver<Unsent>,
    Counts(own, server): Counts,
) -> io::Result<()> {
    let mut writer = WriteTimeout::new(writer, move |blocked_for: Duration| {
        let of_others = server.unsent_bytes.load(Relaxed).saturating_sub(*own.borrow());
        of_others > MAX_BYTES_OF_OTHERS || is_stalled(&server.core, blocked_for)
    });
    while let Some(line) = lines.recv().await {
        // Writing nothing fails if the client is gone, and succeeds if it has only half-closed.
        match line.0.is_empty() {
            true => writer.write(&[]).await.map(drop)?,
            false => writer.write_all(&line.0).await?,
        }
    }
    Ok(())
}
