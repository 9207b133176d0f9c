//! Silica's event types, and the append-only log that stores them.
//!
//! Every serialisable type here is stored on disk, so its encoding is frozen: fields are never added, removed
//! or reordered, and enums only gain variants at the end.

mod blocking;
mod clock;
pub mod codec;
mod event;
mod find;
mod hash;
mod ids;
mod json;
pub mod log;
mod mask;
mod record;
mod stream;
mod work;

pub use blocking::block_in_place;
pub use clock::{Clock, DAY, DAY_MS, Timestamp};
pub use event::*;
pub use find::Finder;
pub use hash::Hash;
pub use ids::*;
pub use json::JsonText;
pub use log::{Batch, Log, LogError};
pub use mask::{Masked, MaskedText, Masker};
pub use record::{Draft, Envelope, Record};
pub use stream::Stream;
pub use work::{Work, WorkChange, WorkKind};
