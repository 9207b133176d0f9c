//! The board tools. Each has one action, since a small model does better with many plain tools than
//! with one that has many actions.

mod card_parts;
mod cards;
mod columns;
mod reading;
mod replies;
mod whole;

use serde_json::Value;
use silica_core::{
    Core, Registry,
    tool::{Actions, Scenarios, Spec},
};
use silica_events::{ProjectId, TurnContext};

pub use self::{card_parts::*, cards::*, columns::*, reading::*, replies::*, whole::*};

/// Makes a board tool of each request, given the tool's name, description and keywords, and declares
/// `register_tools`, which adds them.
#[macro_export]
macro_rules! board_tools {
    ($($request:ty = $name:literal, $description:literal, $keywords:expr;)*) => {
        pub(super) fn register_tools(registry: &mut silica_core::Registry) {
            $($crate::work::board::add_tool::<$request>(registry, $name, $description, $keywords);)*
        }

        $(impl silica_core::tool::ToolRequest for $request {
            const TOOL: &'static str = $name;

            fn into_arguments(self) -> silica_core::Result<serde_json::Value> {
                silica_core::tool::arguments(&self)
            }
        }

        impl silica_core::tool::Actions for $request {
            fn crash_kind(&self) -> silica_core::tool::CrashKind {
                <Self as silica_core::tool::Request>::CRASH_KIND
            }

            async fn run(self, call: &silica_core::tool::Call)
                -> silica_core::Result<silica_core::tool::Output> {
                Ok(silica_core::tool::Request::run(self, call).await?.untyped())
            }
        })*
    };
}

const CARD: &str = "card karte carte tarjeta 卡片";
/// A small window has no room for these names until the model works on a board.
const RARE_TOOLS: [&str; 7] = [
    "restore_board",
    "copy_card",
    "archive_card",
    "set_label",
    "check_item",
    "update_comment",
    "delete_comment",
];
const COLUMN: &str = "column spalte colonne columna";

board_tools! {
    PopulateBoard = "populate_board",
        "Make a kanban board, or add many cards to it. Write in the user's language.",
        "board kanban lesson stunde tafel pinnwand unterricht tableau tablero 看板";
    UpdateBoard = "update_board", "Change the board's name, description or tags.",
        "tags boardbeschreibung schlagw";
    RestoreBoard = "restore_board", "Make the board, or one card, what it was after an earlier event.",
        "restore wiederherstell";
    ReadBoard = "read_board", "Read one card whole, or list and search the board's cards.", "board kanban 看板";
    AddColumn = "add_column", "Add a column to the board.", COLUMN;
    UpdateColumn = "update_column", "Rename, colour or move a column.", &format!("{COLUMN} umbenenn");
    DeleteColumn = "delete_column", "Delete a column.", COLUMN;
    AddCard = "add_card", "Add a card to the board.", CARD;
    UpdateCard = "update_card", "Change a card. Each given field is replaced whole.", CARD;
    MoveCard = "move_card", "Move a card to a column.", &format!("{CARD} verschieb");
    DeleteCard = "delete_card", "Delete a card.", CARD;
    CopyCard = "copy_card", "Copy a card.", "duplicate duplizier kopier";
    ArchiveCard = "archive_card", "Archive a card, or put it back.", "archiv 归档";
    SetLabel = "set_label", "Put a label on a card, take it off, or colour it.", "label etikett étiquette 标签";
    CheckItem = "check_item", "Tick, untick or add an item of a card's checklist.", "checklist untick abhak 清单";
    AddComment = "add_comment", "Comment on a card. This also answers its task's question.",
        "comment kommentar kommentier 评论";
    UpdateComment = "update_comment", "Edit one of your comments.", "comment kommentar";
    DeleteComment = "delete_comment", "Delete a comment.", "comment kommentar";
    // A plain reply does the same, so no usual word suggests this tool.
    Respond = "respond", "End your turn with this reply.", "respond";
    AskClarification = "ask_clarification",
        "End your turn with a question to the user. A task waits for the answer.",
        "clarif unclear unklar rückfrage nachfrag";
}

/// Registers a board tool for [`board_tools!`](crate::board_tools).
pub fn add_tool<A: Actions>(registry: &mut Registry, name: &str, description: &str, keywords: &str) {
    let mut spec = Spec::new(name, description).scenarios(Scenarios::USUAL | Scenarios::PROJECT);
    spec.named_after = RARE_TOOLS.contains(&name).then_some("read_board");
    registry.project_actions::<A>(spec.keywords(keywords), owner);
}

fn owner(core: &Core, arguments: &Value, surroundings: &TurnContext) -> Option<ProjectId> {
    let current = surroundings.project.map(|project| project.to_string());
    let name = arguments["project_id"].as_str().or(current.as_deref());
    super::find_project(core, name.filter(|_| arguments["newBoard"] != true)?).ok()
}
