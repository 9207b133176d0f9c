//! Cards and columns as the board tools return them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use silica_events::{BeingId, Card, CardLink, Hash, ProjectId, TaskId};

use super::{Board, DueView};
use crate::{
    page::Paged,
    work::{
        board_state::extras,
        task::{Status, TaskView},
    },
};

/// The result of `read_board`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum BoardReading {
    /// The request named this card.
    Card(CardView),
    /// The request named no card.
    List(CardList),
}

/// A page of a board's cards. The first page of an unfiltered list also describes the board.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardList {
    /// The board's title.
    pub title: String,
    /// The board's description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The board's tags.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<String>>,
    /// The board's columns, from the left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<Vec<ColumnCount>>,
    /// The cards.
    #[serde(flatten)]
    pub page: Paged<CardView>,
}

/// A card. In a list it has the start of its content, and none of the fields after that.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CardView {
    /// The card's id.
    pub id: String,
    /// The card's heading.
    pub heading: String,
    /// The name of the card's column.
    pub column: String,
    /// The task that the card shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<CardTask>,
    /// When the card is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<DueView>,
    /// The card's text, in Markdown.
    pub content: String,
    /// A value that changes whenever the card is edited, for `update_card`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The card's labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// The card's links.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<LinkView>,
    /// The card's colour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<String>,
    /// The start of the URL of the card's image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The card's comments, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comments: Vec<CommentView>,
}

/// The task that a card shows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CardTask {
    /// The task's id.
    pub id: TaskId,
    /// The task's status.
    pub status: Status,
    /// The being that does the task.
    pub assignee_id: Option<BeingId>,
    /// That being's name.
    pub assignee: Option<String>,
    /// Whether the task waits for the answer to a question.
    pub waits_for_answer: bool,
    /// Whether its turn waits for the user to allow a call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waits_for_approval: bool,
}

impl CardTask {
    /// Whether it waits for the user in either way.
    pub fn waits(&self) -> bool {
        self.waits_for_answer || self.waits_for_approval
    }
}

/// A link on a card.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinkView {
    /// The link's target.
    pub url: String,
    /// The link's text.
    pub title: String,
    /// The other fields of an imported link. Only a whole board has them.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// A comment on a card.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommentView {
    /// The comment's id, or the start of it.
    pub id: String,
    /// The author's name.
    pub by: Option<String>,
    /// The comment's text.
    pub text: String,
}

/// A card that was added, changed or moved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EditedCard {
    /// The card's id.
    pub id: String,
    /// The card's heading.
    pub heading: String,
    /// The name of the card's column.
    pub column: String,
    /// The card's index in that column.
    pub position: usize,
    /// The task that the card shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<EditedCardTask>,
    /// The labels that the change removed, so that a model that meant to add one can put them back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed_labels: Vec<String>,
    /// The links that the change removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed_links: Vec<LinkView>,
}

/// The task of a card that was edited.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EditedCardTask {
    /// The task's id.
    pub id: TaskId,
    /// The task's status.
    pub status: Status,
    /// The being that does the task.
    pub assignee_id: Option<BeingId>,
}

/// The result of deleting a card.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeletedCard {
    /// The card's id.
    pub id: String,
    /// The card's heading.
    pub heading: String,
    /// This is always true.
    pub deleted: bool,
}

/// The result of adding, editing or deleting a comment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AddedComment {
    /// The comment's id.
    pub id: String,
    /// The card's heading.
    pub card: String,
}

/// The result of archiving a card, or of putting it back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ArchivedCard {
    /// The card, and the column that it has left or returned to.
    #[serde(flatten)]
    pub card: EditedCard,
    /// Whether the card is in the archive now.
    pub archived: bool,
}

/// The result of `restore_board`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RestoredBoard {
    /// The board's columns, from the left.
    pub columns: Vec<ColumnCount>,
    /// Says how many newer cards went to the archive, if any did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// A column that was added or changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnView {
    /// The column's id.
    pub id: String,
    /// The column's name.
    pub name: String,
    /// The column's colour.
    pub color: Option<String>,
    /// The column's index, from the left.
    pub position: usize,
}

/// A column in a summary of its board.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnCount {
    /// The column's name.
    pub name: String,
    /// How many cards the column has.
    pub cards: usize,
}

/// The result of deleting a column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeletedColumn {
    /// The column's name.
    pub deleted: String,
    /// How many cards were moved out of it.
    pub moved_cards: usize,
}

/// The result of a tool that adds many cards, and creates a board if there is none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FilledBoard<T> {
    /// What the tool added.
    #[serde(flatten)]
    pub added: T,
    /// The board's project. `import_from_url` gives it only for a new board.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<ProjectId>,
    /// The project's name, if the board is new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
}

/// What `populate_board` added.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PopulatedBoard {
    /// The board's title.
    pub title: Option<String>,
    /// How many cards were added.
    pub added_cards: usize,
    /// The board's columns, from the left.
    pub columns: Vec<ColumnCount>,
    /// The title that was replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former_title: Option<String>,
    /// The unused columns that were not removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept_because_they_have_cards: Vec<String>,
}

/// The result of `respond` and `ask_clarification`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[expect(missing_docs, reason = "each variant explains its one field")]
pub enum EndedTurn {
    /// The turn's task now waits for the answer.
    Waiting(Box<TaskView>),
    /// The text is the turn's reply, and `delivered` is true.
    Replied { delivered: bool },
    /// The call was part of no turn, so the text comes back as `message`.
    NoTurn { message: String },
}

/// Returns a short hash of a card's editable fields.
pub(super) fn version(card: &Card) -> String {
    let mut hash = Hash::of(json!([card.face, extras::due_of(card)]).to_string().as_bytes()).to_string();
    hash.truncate(12);
    hash
}

impl LinkView {
    pub(super) fn of(link: &CardLink) -> Self {
        Self { url: link.url.clone(), title: link.title.clone(), other: Map::new() }
    }
}

impl Board {
    pub(super) fn column_counts(&self) -> Vec<ColumnCount> {
        self.columns
            .iter()
            .map(|it| ColumnCount { name: it.head.name.clone(), cards: it.cards.len() })
            .collect()
    }
}
