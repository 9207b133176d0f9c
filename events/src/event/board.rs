//! What happens on a project's board, and to the copies of it that are published.
//!
//! Each event that edits a board changes one thing and leaves out nothing of its new version.

use serde::{Deserialize, Serialize};

use crate::{Hash, JsonText, ProjectId, Sender, TaskId, WorkChange};

family! {
    /// Something that happened on a board, or with one.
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
    }
}

impl BoardEvent {
    pub(super) fn work(&self, _cause: Option<crate::Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::BoardShown(shown) => Some(&shown.text),
            _ => None,
        }
    }
}

/// What a board says of itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BoardAbout {
    /// Its title; without one it goes by its project's name.
    pub name: Option<String>,
    /// What it is for.
    pub description: String,
    /// Words to find it by.
    pub tags: Vec<String>,
}

/// The part that a column plays for the cards of tasks, whatever it is called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    /// Pending and failed tasks.
    ToDo,
    /// Running ones.
    InProgress,
    /// Completed ones.
    Done,
    /// Cancelled ones.
    Cancelled,
}

/// A column without its cards.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnHead {
    /// Its id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its colour.
    pub color: Option<String>,
    /// The part that it plays for tasks.
    pub lane: Option<Lane>,
    /// An imported column's other fields, as an object.
    pub rest: Option<JsonText>,
}

/// A link on a card.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CardLink {
    /// Where it leads.
    pub url: String,
    /// What it is called.
    pub title: String,
    /// An imported link's other fields, as an object.
    pub rest: Option<JsonText>,
}

/// All of a card that can be edited.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CardFace {
    /// Its heading.
    pub heading: String,
    /// Markdown.
    pub content: String,
    /// Its colour.
    pub color: Option<String>,
    /// The URL of its picture.
    pub image: Option<String>,
    /// Its labels.
    pub labels: Vec<String>,
    /// Its links.
    pub links: Vec<CardLink>,
}

/// A comment on a card.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    /// Its id.
    pub id: String,
    /// The words.
    pub text: String,
    /// Who wrote it, unless it was imported.
    pub by: Option<Sender>,
    /// When, in ISO 8601.
    pub created: String,
    /// An imported comment's other fields, as an object.
    pub rest: Option<JsonText>,
}

/// A whole card.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Card {
    /// Its id.
    pub id: String,
    /// What it says.
    pub face: CardFace,
    /// Its comments, in order.
    pub comments: Vec<Comment>,
    /// The task that it shows.
    pub task: Option<TaskId>,
    /// Whether all that it says came from that task, so that it goes when the task is deleted.
    pub only_task: bool,
    /// Who made it, unless it was imported.
    pub by: Option<Sender>,
    /// When, in ISO 8601.
    pub created: String,
    /// When it last changed, in ISO 8601.
    pub updated: String,
    /// An imported card's other fields, as an object.
    pub rest: Option<JsonText>,
}

/// A project was made for the sake of its board, which starts as this.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BoardOpened {
    /// Its id.
    pub id: String,
    /// What it says of itself.
    pub about: BoardAbout,
    /// When it was made, in ISO 8601.
    pub created: String,
    /// When it last changed, in ISO 8601.
    pub updated: String,
    /// An imported board's other fields, as an object.
    pub rest: Option<JsonText>,
    /// Its columns, each with its cards.
    pub columns: Vec<(ColumnHead, Vec<Card>)>,
}

/// A board says something else of itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardDescribed {
    /// The whole new version.
    pub about: BoardAbout,
}

/// There is a new, empty column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnAdded {
    /// The column.
    pub column: ColumnHead,
    /// Its place, from 0.
    pub position: u32,
}

/// A column has a new name, colour or part.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnChanged {
    /// The whole new version.
    pub column: ColumnHead,
}

/// A column has another place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnMoved {
    /// Its id.
    pub column: String,
    /// Its place afterwards, from 0.
    pub position: u32,
}

/// An empty column is gone. One that has cards stays.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnRemoved {
    /// Its id.
    pub column: String,
}

/// There is a new card, or a removed one is back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardAdded {
    /// The card.
    pub card: Card,
    /// Its column's id.
    pub column: String,
    /// Its place there, from 0.
    pub position: u32,
}

/// A card says something else.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardChanged {
    /// Its id.
    pub card: String,
    /// The whole new version.
    pub face: CardFace,
}

/// A card has another place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardMoved {
    /// Its id.
    pub card: String,
    /// Its column's id afterwards.
    pub column: String,
    /// Its place there, from 0.
    pub position: u32,
}

/// A card is gone, with its comments.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardRemoved {
    /// Its id.
    pub card: String,
}

/// A card shows another task, or none. A task that is linked before it is created gets no card of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardLinked {
    /// Its id.
    pub card: String,
    /// The task.
    pub task: Option<TaskId>,
}

/// A card has a new comment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommentAdded {
    /// The card's id.
    pub card: String,
    /// The comment.
    pub comment: Comment,
    /// Its place among the others, from 0.
    pub position: u32,
}

/// The turn that is this event's cause is shown a board. Later turns don't see this copy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardShown {
    /// What the model reads.
    pub text: String,
}

/// An open educational resource.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    /// Its address.
    pub url: String,
    /// Its name.
    pub title: String,
    /// What it is.
    pub description: String,
    /// The source that had it.
    pub source: String,
    /// The page that presents it.
    pub landing_url: Option<String>,
    /// The URL of a picture of it.
    pub image: Option<String>,
    /// Who made it.
    pub creator: Option<String>,
    /// Who published it.
    pub publisher: Option<String>,
    /// The URI of its licence.
    pub license: Option<String>,
    /// How its source asks for it to be credited.
    pub attribution: Option<String>,
}

/// A search for open educational resources, whose results can from now on be picked by number.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ResourcesFound {
    /// The results; the first is number 1.
    pub resources: Vec<Resource>,
    /// The id of the column of the card that they were sought for.
    pub column: Option<String>,
}

/// The user has a board kept current on these relays.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardPublished {
    /// Whose board.
    pub project: ProjectId,
    /// The board's id.
    pub board: String,
    /// The public key that signs it, in hex.
    pub author: String,
    /// All its relays.
    pub relays: Vec<String>,
}

/// The user wants a board taken off its relays.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardWithdrawn {
    /// Whose board.
    pub project: ProjectId,
}

/// What makes the signed event of a board, a card or a comment the same each time that it is sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signing {
    /// The Nostr kind and the id of the board, card or comment, as in `30302:card-1`.
    pub id: String,
    /// The hash of what it says; a comment's is its event's id.
    pub digest: Hash,
    /// The event's time, in Unix seconds.
    pub at: u64,
    /// For a comment, the id of the card's event that it answers.
    pub parent: Option<Hash>,
}

/// What has changed on a published board since the last of these. It is on disk before a relay hears of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardSigned {
    /// Whose board.
    pub project: ProjectId,
    /// Unix seconds, later than those of the one before: on a relay, the later write wins.
    pub at: u64,
    /// What is new or different.
    pub changed: Vec<Signing>,
    /// The ids of what is gone.
    pub removed: Vec<String>,
}

/// How an attempt to bring a relay up to date ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardRelayed {
    /// Whose board.
    pub project: ProjectId,
    /// The relay.
    pub relay: String,
    /// How many of the board's changes, counted from its first publication, the relay has answered.
    pub through: u64,
    /// What the relay turned down for good in this attempt, and why.
    pub refused: Option<String>,
    /// Why it doesn't have the rest yet.
    pub failure: Option<String>,
}
