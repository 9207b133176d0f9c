//! Chats between beings, and between a being and the user.
//!
//! The roster, [`Chats`], decides every change, so a message is checked against the members that its
//! chat has at that instant. A message and the deliveries that wake its readers are one batch.

mod answer;
mod briefing;
mod groups;
mod mention;
mod notices;
pub mod overview;
mod reading;
mod room;
mod roster;
mod send;
mod transcript;

use std::sync::Arc;

use async_trait::async_trait;
use silica_events::{BeingId, Seq, Stream, Subject};

pub use groups::{add_member, create_group, remove_member};
pub use reading::{describe, joined, messages, terminate};
pub use roster::{Chats, create_for_project};
pub(crate) use send::{check_hops, reached};
pub use send::{post, send};
pub use transcript::Transcript;

use crate::{
    Core, Extension, Result,
    being::{Ending, Opening},
    entities::Rebuild,
};

pub(crate) fn extension() -> Arc<dyn Extension> {
    Arc::new(Chatting)
}

struct Chatting;

#[async_trait]
impl Extension for Chatting {
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        briefing::add(core, opening)?;
        notices::add(core, opening).await
    }

    async fn close_turn(&self, core: &Core, ending: &Ending) -> Result<bool> {
        match ending.message.as_ref().map(|message| (message.subject, message.chain)) {
            Some((Subject::Chat(chat), chain)) => answer::close(core, ending, chat, chain).await,
            _ => Ok(false),
        }
    }

    async fn retire(&self, core: &Core, being: BeingId, cause: Seq) -> Result<()> {
        groups::leave_all(core, being, cause).await
    }

    fn rebuild(&self, stream: Stream) -> Option<Rebuild> {
        match stream {
            Stream::Chats => Some(Rebuild::of::<Chats>()),
            Stream::Chat(_) => Some(Rebuild::of::<Transcript>()),
            _ => None,
        }
    }
}
