//! Telling a being that its reply goes to a chat, and how to send a file there.

use std::sync::Arc;

use async_trait::async_trait;
use silica_core::{
    Core, Registry, Result,
    gate::exposure::TextOrigins,
    turn::{Opening, TurnHooks},
};
use silica_events::Scenario;

use super::state::{Channel, listings};

const INSTRUCTION: &str = "The user reads your reply in a chat app, and can't open your files. To send them a picture \
    or another file from your workspace, link to it in your reply, as in [report.pdf](report.pdf).";

struct Briefing;

pub(super) fn register(registry: &mut Registry) {
    registry.add::<dyn TurnHooks>(Arc::new(Briefing));
    registry.add(Arc::new(TextOrigins { engine_paragraphs: &[INSTRUCTION], ..TextOrigins::default() }));
}

#[async_trait]
impl TurnHooks for Briefing {
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        let (place, scenario) = (opening.place, opening.message.surroundings.scenario);
        let gets_reply = |channel: &Channel| match place {
            Some(place) => channel.chat_of(place.conversation).is_some(),
            None => scenario == Scenario::Timer && channel.pairing.is_some(),
        };
        for listing in listings(core)? {
            if core.entity::<Channel>(listing.id).read(gets_reply)? {
                opening.instructions.push(INSTRUCTION.to_owned());
                break;
            }
        }
        Ok(())
    }
}
