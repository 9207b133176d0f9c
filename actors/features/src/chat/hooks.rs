//! How chats take part in turns, in a being's retirement and in undo.

use async_trait::async_trait;
use silica_core::{
    Core, Lifecycle, Result,
    turn::{Ending, Opening, TurnHooks},
    undo::{Effect, Undo},
};
use silica_events::{BeingId, ChatEvent, Event, Seq, Stream, TurnPurpose};

use super::{answer, briefing, groups, notices};

pub(super) struct ChatHooks;

#[async_trait]
impl TurnHooks for ChatHooks {
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        if opening.person().is_some() {
            return Ok(());
        }
        briefing::add(core, opening)?;
        notices::add(core, opening).await
    }

    async fn close_turn(&self, core: &Core, ending: &Ending) -> Result<bool> {
        match ending.message.as_ref().map(|message| (message.subject, message.chain)) {
            Some((TurnPurpose::Chat(chat), chain)) => answer::close(core, ending, chat, chain).await,
            _ => Ok(false),
        }
    }
}

#[async_trait]
impl Lifecycle for ChatHooks {
    async fn retire(&self, core: &Core, being: BeingId, cause: Seq) -> Result<()> {
        groups::leave_all(core, being, cause).await
    }
}

impl Undo for ChatHooks {
    fn classify(&self, stream: Stream, event: &Event) -> Option<Effect> {
        let Event::Chat(event) = event else { return None };
        match event {
            ChatEvent::ChatPosted(_) => {
                Some(Effect::Permanent("message", format!("it was posted in {stream}")))
            }
            ChatEvent::ChatJoined(_) | ChatEvent::ChatLeft(_) => None,
            _ => Some(Effect::Bookkeeping),
        }
    }
}
