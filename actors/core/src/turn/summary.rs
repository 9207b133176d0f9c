//! Asking a being to summarise its oldest steps, which is a turn of its own.

use silica_events::{
    Batch, BeingId, Chain, MessageReceived, Place, Scenario, Sender, Seq, TurnContext, TurnPurpose,
};

use crate::{
    Result,
    being::{Being, Delivery},
    prompt,
    settings::Limits,
};

/// Builds the message that asks for a summary of a thread's oldest steps. `needed_by` is the message of the
/// turn that needs the summary.
pub(super) fn message(needed_by: Option<&MessageReceived>, turn: Option<Seq>, through: Seq) -> Delivery {
    Delivery {
        from: Sender::Engine,
        text: prompt::SUMMARY_REQUEST.to_owned(),
        subject: TurnPurpose::Summary { turn, through },
        surroundings: TurnContext {
            scenario: Scenario::MemoryCompression,
            project: needed_by.and_then(|message| message.surroundings.project),
            ..TurnContext::default()
        },
        after: needed_by.map(|message| message.chain),
        priority: 0,
    }
}

/// Requests a summary of a conversation up to its step `through`, unless one is already under way. Returns the
/// summary's turn.
pub fn request_summary(
    state: &Being,
    batch: &mut Batch<'_>,
    limits: &Limits,
    (being, place): (BeingId, Place),
    through: Seq,
    chain: Chain,
) -> Result<Seq> {
    let mut turns = state.turns_in(place.conversation);
    if let Some(under_way) =
        turns.find(|turn| matches!(turn.subject, TurnPurpose::Summary { turn: None, .. }))
    {
        return Ok(under_way.id);
    }
    Delivery { after: Some(chain), ..message(None, None, through) }.record_in(
        batch,
        limits,
        being,
        Some(place),
    )
}
