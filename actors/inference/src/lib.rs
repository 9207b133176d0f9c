//! Runs a small language model on the CPU.
//!
//! A [`Runner`] loads a Llama or SmolLM3 GGUF file and continues conversations, freely or within a grammar. It
//! caches prefixes, so a prompt costs only what is new in it. [`quantise`] makes such a file from safetensors.
//! Everything here blocks, and nothing depends on the rest of Silica.

mod attention;
mod cache;
mod dimensions;
mod encoder;
mod q4k;
#[cfg(target_arch = "x86_64")]
mod q8;
mod quantise;
mod runner;
mod sampling;
mod transformer;
mod vocabulary;
mod weights;

pub use encoder::{ENCODER_FILES, Encoder};
pub use quantise::{quantise, quantised_bytes, weight_files};
pub use runner::{Completion, Job, Runner};
pub use vocabulary::{Role, Turn};

/// A check that is polled between small steps of work. If it returns true, the work ends with
/// [`Error::Cancelled`].
pub type Cancelled<'a> = &'a dyn Fn() -> bool;

/// Why a model could not be made, loaded or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The files are damaged, or hold a kind of model that isn't supported.
    #[error("{0}")]
    Unusable(String),
    /// A file can't be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The grammar can't be compiled or followed.
    #[error("the grammar can't be followed: {0}")]
    Grammar(String),
    /// The prompt leaves no room for a reply.
    #[error("the prompt has {prompt_tokens} tokens, and the window {window}")]
    Overflow {
        /// The prompt's length.
        prompt_tokens: usize,
        /// The context window.
        window: usize,
    },
    /// The caller cancelled the work.
    #[error("it was cancelled")]
    Cancelled,
}

type Result<T, E = Error> = std::result::Result<T, E>;

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        match error {
            candle_core::Error::WithBacktrace { inner, .. } => (*inner).into(),
            candle_core::Error::Io(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
                unusable("the file ends too early")
            }
            candle_core::Error::Io(error) => Self::Io(error),
            error => unusable(error),
        }
    }
}

fn unusable(why: impl ToString) -> Error {
    Error::Unusable(why.to_string())
}

fn check_cancelled(cancelled: Cancelled<'_>) -> Result<()> {
    if cancelled() { Err(Error::Cancelled) } else { Ok(()) }
}
