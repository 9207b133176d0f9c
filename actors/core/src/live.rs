//! What a turn shows while it runs, before it is on disk: a model's words, and a call's output.

use std::{collections::BTreeMap, sync::OnceLock};

use parking_lot::Mutex;
use silica_events::Seq;
use silica_models::Preparation;
use tokio::sync::broadcast;

/// How much is kept of a reply that is being written.
const MAX_WRITTEN_BYTES: usize = 1 << 20;

/// A piece of a reply that is still being written. It is provisional: the attempt may yet fail.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Streamed {
    /// The turn that the reply belongs to.
    pub turn: Seq,
    /// The event that the piece follows. For text and reasoning, that is the `model_requested`.
    pub after: Seq,
    /// The content of the piece.
    pub piece: Piece,
}

/// What a model streams before its reply is complete, or a call before its result.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Piece {
    /// A piece of the reply's text.
    Text(String),
    /// A piece of the model's reasoning.
    Reasoning(String),
    /// A unified diff of what the call that it follows has written to a file.
    Diff(String),
    /// A progress report or a notice from before the reply begins.
    Preparation(Preparation),
    /// A piece of the output of the call that it follows.
    Output(String),
}

/// The channel that carries the pieces of all turns.
#[derive(Default)]
pub struct Live {
    channel: OnceLock<broadcast::Sender<Streamed>>,
    /// For each open turn, its last model request and the text of the reply so far.
    written: Mutex<BTreeMap<Seq, (Seq, String)>>,
}

impl Live {
    /// Subscribes to the pieces. A receiver that falls behind misses some.
    pub fn subscribe(&self) -> broadcast::Receiver<Streamed> {
        self.channel.get_or_init(|| broadcast::channel(4096).0).subscribe()
    }

    /// Subscribes, and also returns each turn's latest reply so far as one piece, passed through `mask`.
    pub fn catch_up(&self, mask: impl Fn(&str) -> String) -> (Vec<Streamed>, broadcast::Receiver<Streamed>) {
        let written = self.written.lock();
        let so_far = written.iter().map(|(&turn, (request, text))| Streamed {
            turn,
            after: *request,
            piece: Piece::Text(mask(text)),
        });
        (so_far.collect(), self.subscribe())
    }

    /// Adds to the text of a turn's reply, and sends that piece.
    pub(crate) fn write(&self, turn: Option<Seq>, request: Seq, text: &str, piece: impl FnOnce() -> Piece) {
        let Some(id) = turn else { return };
        // The lock is held while sending, so that a listener who catches up gets each piece once.
        let mut written = self.written.lock();
        let reply = written.entry(id).or_default();
        if reply.0 != request {
            *reply = (request, String::new());
        }
        if reply.1.len() < MAX_WRITTEN_BYTES {
            reply.1.push_str(text);
        }
        self.send(turn, request, piece);
    }

    /// Removes what was kept for a turn that ends, and returns it.
    pub(crate) fn take_written(&self, turn: Seq) -> Option<(Seq, String)> {
        self.written.lock().remove(&turn)
    }

    pub(crate) fn listeners(&self) -> Option<&broadcast::Sender<Streamed>> {
        self.channel.get().filter(|sender| sender.receiver_count() > 0)
    }

    /// Sends a piece of a turn, if anyone listens.
    pub(crate) fn send(&self, turn: Option<Seq>, after: Seq, piece: impl FnOnce() -> Piece) {
        if let Some((listeners, turn)) = self.listeners().zip(turn) {
            let _ = listeners.send(Streamed { turn, after, piece: piece() });
        }
    }
}
