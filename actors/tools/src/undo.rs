//! The `undo` tool: taking back an earlier turn of the conversation when the user asks for that.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use silica_core::{
    Result,
    tool::{Call, Output, Scenarios, Spec, Tool},
    undo::Fate,
};
use silica_events::Seq;
use silica_executors::undo;

/// How many items of each fate a result lists.
const MAX_LISTED: usize = 30;

pub(crate) struct Undo;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Arguments {
    /// Leave out for the last change.
    turn: Option<u64>,
}

#[async_trait]
impl Tool for Undo {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::new("undo", "When the user asks, take back what your last turn changed, commands included.")
            .scenarios(Scenarios::CHAT)
            .keywords("undo revert rollback restore rückgängig 撤销 恢复")
    }

    async fn run(&self, call: &Call, Arguments { turn }: Arguments) -> Result<Output> {
        let (turn, outcome) = undo::for_call(call, turn.filter(|&turn| turn > 0).map(Seq)).await?;
        let alike = outcome.items.chunk_by(|one, other| one.fate == other.fate);
        let items = Vec::from_iter(alike.flat_map(|alike| alike.iter().take(MAX_LISTED)));
        let reversed = outcome.items.iter().filter(|item| item.fate == Fate::Reversed).count();
        let mut result = json!({"turn": turn, "reversed": reversed, "items": items});
        if items.len() < outcome.items.len() {
            result["not_listed"] = (outcome.items.len() - items.len()).into();
        }
        if reversed == 0
            && let Some(place) = call.place()?
            && let Some(earlier) =
                undo::last(call.core(), call.being().id, place.conversation, Some(turn)).await?
        {
            result["earlier_turn_with_changes"] = json!(earlier);
        }
        Ok(result.into())
    }
}
