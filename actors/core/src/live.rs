//! What a turn shows while it runs, before it is on disk: a model's words, and a call's output.

use std::sync::OnceLock;

use silica_events::Seq;
use silica_models::Preparation;
use tokio::sync::broadcast;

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
pub struct Live(OnceLock<broadcast::Sender<Streamed>>);

impl Live {
    /// Subscribes to the pieces. A receiver that falls behind misses some.
    pub fn subscribe(&self) -> broadcast::Receiver<Streamed> {
        self.0.get_or_init(|| broadcast::channel(4096).0).subscribe()
    }

    pub(crate) fn listeners(&self) -> Option<&broadcast::Sender<Streamed>> {
        self.0.get().filter(|sender| sender.receiver_count() > 0)
    }

    /// Sends a piece of a turn, if anyone listens.
    pub(crate) fn send(&self, turn: Option<Seq>, after: Seq, piece: impl FnOnce() -> Piece) {
        if let Some((listeners, turn)) = self.listeners().zip(turn) {
            let _ = listeners.send(Streamed { turn, after, piece: piece() });
        }
    }
}
