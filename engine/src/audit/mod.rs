//! The types and helpers that the audit [commands](crate::commands) use to read the log.

pub(crate) mod cost;
mod decision;
pub(crate) mod describe;
pub(crate) mod diff;
mod document;
mod earlier;
pub(crate) mod format;
pub(crate) mod past;
mod permit;
mod progress;
mod prompted;
pub(crate) mod rebuild;
mod replay;
pub(crate) mod scope;
mod sent;
pub(crate) mod spending;
mod summary;
mod tally;
mod wording;

pub use self::{
    decision::Decided,
    diff::Difference,
    document::{Section, Table},
    format::Format,
    permit::{Permit, PermitKind},
    progress::Progress,
    replay::{Forgetting, Replayed},
    scope::AuditFilter,
    sent::SentItem,
    summary::Summary,
};
pub(crate) use self::{
    progress::ProgressReporter,
    replay::{replay, request_body},
    sent::SentReader,
};
