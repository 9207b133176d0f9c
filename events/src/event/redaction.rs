//! Events that account for a difference between what was recorded and what is read or sent.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{Hash, ProjectId, Seq};

/// The text that takes the place of a forgotten one.
pub const FORGOTTEN: &str = "{{forgotten}}";

family! {
    /// A record of text that was taken out of the log or of a prompt.
    RedactionEvent in Redaction = 26 {
        1 Forgotten "forgotten" permanent,
        2 PromptMasked "prompt_masked" permanent,
    }
}

impl Family for RedactionEvent {}

/// The bodies of earlier events were replaced. Their envelopes, and so the hash chain, stay as they were.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Forgotten {
    /// What was forgotten.
    pub subject: ForgottenSubject,
    /// The channel that the request came through, such as `terminal`.
    pub channel: String,
    /// The position of each replaced body, and the hash of the new one.
    pub bodies: Vec<(Seq, Hash)>,
}

/// What a forgetting was asked to erase.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ForgottenSubject {
    /// A piece of text.
    Text,
    /// A turn, or a call outside a turn.
    Turn(Seq),
    /// The conversation with this id.
    Conversation(Seq),
    /// The memory with this id.
    Memory(Seq),
    /// The name and description of a destroyed project.
    Project(ProjectId),
    /// What the home that this one was forked from forgot after the fork's last event.
    Inherited,
    /// What tools read or returned more than this many days before.
    OlderThanDays(u32),
}

/// The request just before this event was not sent as its parts are stored: they held a secret that became
/// known later, which was masked, or sealed code, which was opened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PromptMasked {
    /// The positions of those parts.
    pub parts: Vec<Seq>,
}
