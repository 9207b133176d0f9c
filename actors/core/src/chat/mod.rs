//! The chat part.

struct Part;

impl crate::Extension for Part {}

pub(crate) fn extension() -> std::sync::Arc<dyn crate::Extension> {
    std::sync::Arc::new(Part)
}

use crate::{
    Error, Result,
    tool::{Call, Output},
};
use silica_events::{Batch, ChatId, ProjectId};

/// Creates a project's group chat, whose members are the project's and whose bodies the project owns.
pub fn create_for_project(batch: &mut Batch<'_>, _project: ProjectId) -> ChatId {
    ChatId(batch.next_seq())
}

/// Posts the caller's message to a chat, wakes whom it addresses, and commits the call with it.
pub async fn post(_call: &Call, chat: ChatId, _text: String) -> Result<Output> {
    Err(Error::not_found(format!("there is no chat {chat}")))
}
