//! The types and helpers that the audit [commands](crate::commands) use to read the log.

pub(crate) mod cost;
mod decision;
pub(crate) mod describe;
pub(crate) mod diff;
pub(crate) mod format;
pub(crate) mod past;
mod progress;
pub(crate) mod rebuild;
mod replay;

pub use self::{
    decision::Decided,
    diff::Difference,
    format::Format,
    progress::Progress,
    replay::{Forgetting, Replayed},
};
pub(crate) use self::{
    progress::ProgressReporter,
    replay::{replay, request_body},
};
