//! Events that edit a project's board or publish it to Nostr relays.
//!
//! An edit changes one board, column or card, and holds the complete new value.

use serde::{Deserialize, Serialize};

use crate::{ConversationId, Hash, JsonText, ProjectId, Sender, Seq, TaskId};
use super::Family;


family! {
    /// An edit to a board, or a step in showing or publishing it.
    BoardEvent in Board = 20 {
        1 BoardOpened "board_opened" erasable,
        2 BoardDescribed "board_described" erasable,
        3 ColumnAdded "column_added" erasable,
        4 ColumnChanged "column_changed" erasable,
        5 ColumnMoved "column_moved" erasable,
        6 ColumnRemoved "column_removed" erasable,
        7 CardAdded "card_added" erasable,
        8 CardChanged "card_changed" erasable,
        9 CardMoved "card_moved" erasable,
        10 CardRemoved "card_removed" erasable,
        11 CardLinked "card_linked" erasable,
        12 CommentAdded "comment_added" erasable,
        14 BoardShown "board_shown" erasable,
        15 ResourcesFound "resources_found" erasable,
        16 BoardPublished "board_published" erasable,
        17 BoardWithdrawn "board_withdrawn" erasable,
        18 BoardSigned "board_signed" erasable,
        19 BoardRelayed "board_relayed" erasable,
        24 MaintainersSet "maintainers_set" erasable,
        25 BoardMerged "board_merged" erasable,
        26 BoardAdopted "board_adopted" erasable,
        27 CardArchived "card_archived" erasable,
        28 CardDueSet "card_due_set" erasable,
        29 CommentChanged "comment_changed" erasable,
        30 CommentRemoved "comment_removed" erasable,
        31 LabelColored "label_colored" erasable,
        32 OwnColumnsKept "own_columns_kept" erasable,
        33 BoardConversationOpened "board_conversation_opened" erasable,
    }
}

impl Family for BoardEvent {
    fn text(&self) -> Option<&str> {
        match self {
            Self::BoardShown(shown) => Some(&shown.text),
            _ => None,
        }
    }
}

/// A board's title, description and tags.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BoardInfo {
    /// The board's title, or `None` to use the project's name.
    pub name: Option<String>,
    /// The board's description.
    pub description: String,
    /// The board's tags.
    pub tags: Vec<String>,
}

/// The task status that a column collects cards for, independent of the column's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    /// Pending and failed tasks.
    ToDo,
    /// Running tasks.
    InProgress,
    /// Completed tasks.
    Done,
    /// Cancelled tasks.
    Cancelled,
}

/// A column without its cards.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnInfo {
    /// The column's id.
    pub id: String,
    /// The column's name.
    pub name: String,
    /// The column's colour, if it has one.
    pub color: Option<String>,
    /// The task status that the column collects cards for, if any.
    pub lane: Option<Lane>,
    /// The fields of an imported column that Silica doesn't use, as a JSON object.
    pub rest: Option<JsonText>,
}

/// A link on a card.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CardLink {
    /// The link's target.
    pub url: String,
    /// The link's display text.
    pub title: String,
    /// The fields of an imported link that Silica doesn't use, as a JSON object.
    pub rest: Option<JsonText>,
}

/// The editable fields of a card.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CardContent {
    /// The card's heading.
    pub heading: String,
    /// The card's body, in Markdown.
    pub content: String,
    /// The card's colour, if it has one.
    pub color: Option<String>,
    /// The URL of the card's picture, if it has one.
    pub image: Option<String>,
    /// The card's labels.
    pub labels: Vec<String>,
    /// The card's links.
    pub links: Vec<CardLink>,
}

/// A comment on a card.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    /// The comment's id.
    pub id: String,
    /// The comment's text.
    pub text: String,
    /// The comment's author, or `None` if it was imported.
    pub by: Option<Sender>,
    /// When the comment was written, in ISO 8601.
    pub created: String,
    /// The fields of an imported comment that Silica doesn't use, as a JSON object.
    pub rest: Option<JsonText>,
}

/// A card with its comments and metadata.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Card {
    /// The card's id.
    pub id: String,
    /// The card's editable fields.
    pub face: CardContent,
    /// The card's comments, in order.
    pub comments: Vec<Comment>,
    /// The task that the card is linked to, if any.
    pub task: Option<TaskId>,
    /// Whether all of the card's content came from its task. Such a card is removed when the task is deleted.
    pub only_task: bool,
    /// The card's creator, or `None` if it was imported.
    pub by: Option<Sender>,
    /// When the card was created, in ISO 8601.
    pub created: String,
    /// When the card last changed, in ISO 8601.
    pub updated: String,
    /// The fields of an imported card that Silica doesn't use, as a JSON object.
    pub rest: Option<JsonText>,
}

/// A project was created as a board, with this initial content.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BoardOpened {
    /// The board's id.
    pub id: String,
    /// The board's title, description and tags.
    pub about: BoardInfo,
    /// When the board was created, in ISO 8601.
    pub created: String,
    /// When the board last changed, in ISO 8601.
    pub updated: String,
    /// The fields of an imported board that Silica doesn't use, as a JSON object.
    pub rest: Option<JsonText>,
    /// The columns in order, each with its cards. A column with an empty id holds the archived cards.
    pub columns: Vec<(ColumnInfo, Vec<Card>)>,
}

/// A board's title, description or tags changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardDescribed {
    /// The new title, description and tags, including unchanged ones.
    pub about: BoardInfo,
}

/// An empty column was added.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnAdded {
    /// The new column.
    pub column: ColumnInfo,
    /// The column's index on the board, from 0.
    pub position: u32,
}

/// A column's name, colour or lane changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnChanged {
    /// The column's new fields, including unchanged ones.
    pub column: ColumnInfo,
}

/// A column was moved.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnMoved {
    /// The column's id.
    pub column: String,
    /// The column's new index on the board, from 0.
    pub position: u32,
}

/// A column was removed. The event has no effect on a column that still has cards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnRemoved {
    /// The column's id.
    pub column: String,
}

/// A card was added, or a removed or archived card was restored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardAdded {
    /// The complete card.
    pub card: Card,
    /// The id of the column that holds the card.
    pub column: String,
    /// The card's index in that column, from 0.
    pub position: u32,
}

/// A card was edited.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardChanged {
    /// The card's id.
    pub card: String,
    /// The card's new editable fields, including unchanged ones.
    pub face: CardContent,
}

/// A card was moved.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardMoved {
    /// The card's id.
    pub card: String,
    /// The id of the column that now holds the card.
    pub column: String,
    /// The card's index in that column, from 0.
    pub position: u32,
}

/// A card was removed from the board or its archive, along with its comments.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardRemoved {
    /// The card's id.
    pub card: String,
}

/// A card was linked to a task, or unlinked. A task that is linked before it is created gets no other card.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardLinked {
    /// The card's id.
    pub card: String,
    /// The linked task, or `None` if the card was unlinked.
    pub task: Option<TaskId>,
}

/// A comment was added to a card.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommentAdded {
    /// The card's id.
    pub card: String,
    /// The new comment.
    pub comment: Comment,
    /// The comment's index among the card's comments, from 0.
    pub position: u32,
}

/// A comment was edited.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommentChanged {
    /// The card's id.
    pub card: String,
    /// The comment as it is now. It replaces the one with its id.
    pub comment: Comment,
}

/// A comment was removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommentRemoved {
    /// The card's id.
    pub card: String,
    /// The comment's id.
    pub comment: String,
}

/// A card was moved from its column to the board's archive.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardArchived {
    /// The card's id.
    pub card: String,
}

/// When a card is due.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DueDate {
    /// A whole day, as in `2027-03-01`, or an instant in RFC 3339.
    pub at: String,
    /// Whether the card is marked as done.
    pub complete: bool,
}

/// A card's due date was set, changed or removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardDueSet {
    /// The card's id.
    pub card: String,
    /// The due date, or `None` if the card has none any more.
    pub due: Option<DueDate>,
}

/// A label got a colour, on all cards of its board.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LabelColored {
    /// The label's name.
    pub label: String,
    /// The colour, or `None` for the one that follows from the name.
    pub color: Option<String>,
}

/// From now on, a task leaves its card in a column without a lane, if that column is a lesson or the board
/// lacks a column for running or for completed tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnColumnsKept {}

/// A board got a conversation of its own with the curator.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardConversationOpened {
    /// The conversation's id.
    pub conversation: ConversationId,
}

/// A board was added to the prompt of the turn that is this event's cause. Later turns don't see this copy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardShown {
    /// The board as the text that the model receives.
    pub text: String,
}

/// An open educational resource (OER) that a search found.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    /// The resource's URL.
    pub url: String,
    /// The resource's title.
    pub title: String,
    /// The resource's description.
    pub description: String,
    /// The search source that returned the resource.
    pub source: String,
    /// The URL of the page that presents the resource.
    pub landing_url: Option<String>,
    /// The URL of a preview picture.
    pub image: Option<String>,
    /// The resource's author.
    pub creator: Option<String>,
    /// The resource's publisher.
    pub publisher: Option<String>,
    /// The URI of the resource's licence.
    pub license: Option<String>,
    /// The credit line that the source asks for.
    pub attribution: Option<String>,
}

/// A search for open educational resources finished. Later calls can pick its results by number.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ResourcesFound {
    /// The results, numbered from 1.
    pub resources: Vec<Resource>,
    /// The id of the column of the card that the search was for, if it was for a card.
    pub column: Option<String>,
}

/// The user published a board. The engine keeps it up to date on the given relays.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardPublished {
    /// The project that owns the board.
    pub project: ProjectId,
    /// The board's id.
    pub board: String,
    /// The public key that the board is signed with, in hex.
    pub author: String,
    /// The URLs of all the relays that the board is published to.
    pub relays: Vec<String>,
}

/// The user asked to remove a board from its relays.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardWithdrawn {
    /// The project that owns the board.
    pub project: ProjectId,
}

/// The values needed to rebuild the same signed Nostr event for a board, card or comment on every send.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignedItem {
    /// The Nostr kind and the id of the board, card or comment, as in `30302:card-1`.
    pub id: String,
    /// The hash of the content. For a comment, this is the id of its Nostr event.
    pub digest: Hash,
    /// The Nostr event's time, in Unix seconds.
    pub at: u64,
    /// For a comment, the id of the Nostr event of the card that it replies to, or if it was adopted its signer's key.
    pub parent: Option<Hash>,
}

/// The changes to a published board since its last `board_signed`. The event is durable before they are sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardSigned {
    /// The project that owns the board.
    pub project: ProjectId,
    /// The time in Unix seconds. It always increases, because a relay keeps the version with the latest time.
    pub at: u64,
    /// The board, cards and comments that are new or changed.
    pub changed: Vec<SignedItem>,
    /// The ids of the removed items, in the same form as those in `changed`.
    pub removed: Vec<String>,
}

/// An attempt to update a relay ended with a different result from the previous attempt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardRelayed {
    /// The project that owns the board.
    pub project: ProjectId,
    /// The relay's URL.
    pub relay: String,
    /// How many of the board's changes the relay has answered, counted from the first publication.
    pub through: u64,
    /// What the relay rejected permanently in this attempt, with its reason.
    pub refused: Option<String>,
    /// The error that kept the remaining changes from reaching the relay, if any.
    pub failure: Option<String>,
}

/// The keys that may change a published board were chosen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MaintainersSet {
    /// The project that owns the board.
    pub project: ProjectId,
    /// All the maintainers' public keys, in hex.
    pub keys: Vec<String>,
}

/// Maintainers' changes were taken from a relay. The edits that they led to have this event as their cause.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardMerged {
    /// The project that owns the board.
    pub project: ProjectId,
    /// The changes, whether they won or not.
    pub changes: Vec<MergedChange>,
    /// The board's version before these edits.
    pub before: Seq,
}

/// One change that a maintainer made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MergedChange {
    /// What was changed, as in `30302:card-1`. Of the changes with one key, only later ones are taken.
    pub key: String,
    /// When it was made, in Unix milliseconds.
    pub at_ms: u64,
    /// The public key that signed it, in hex.
    pub signer: String,
}

/// These items changed only through a merge. The relays have them from their maintainers, so they are not sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardAdopted {
    /// The project that owns the board.
    pub project: ProjectId,
    /// The items as they are after the merge.
    pub items: Vec<SignedItem>,
}
