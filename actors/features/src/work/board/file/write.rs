//! A whole board in the form of the board file.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use silica_events::{Card, CardLink, Comment, JsonText, Lane, Sender, Timestamp};

use crate::work::board::{CardTask, Column, DueView, LinkView, LoadedBoard, view::version};

/// The format requires a public key for each comment's author. This one belongs to nobody.
const NO_KEY: &str = "0000000000000000000000000000000000000000000000000000000000000000";

/// A whole board. Its times are text in ISO 8601, since imported ones are kept as they were written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BoardView {
    /// The board's id.
    pub id: String,
    /// The board's title.
    pub name: String,
    /// What the board is for.
    pub description: String,
    /// The board's tags.
    pub tags: Vec<String>,
    /// When the board was created.
    pub created_at: String,
    /// When the board last changed.
    pub updated_at: String,
    /// The fields of the file format that Silica only passes on, such as `ccLicense`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
    /// The columns, from the left.
    pub columns: Vec<BoardColumn>,
    /// The archived cards, in the order in which they were archived.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub archived_cards: Vec<BoardCard>,
}

/// A column of a whole board.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardColumn {
    /// The column's id.
    pub id: String,
    /// The column's name.
    pub name: String,
    /// The column's colour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<String>,
    /// The other fields of an imported column.
    #[serde(flatten)]
    pub other: Map<String, Value>,
    /// The tasks whose cards move to this column. An export leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane: Option<Lane>,
    /// The cards, from the top.
    pub cards: Vec<BoardCard>,
}

/// A card of a whole board.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BoardCard {
    /// The card's id.
    pub id: String,
    /// The card's heading.
    pub heading: String,
    /// The card's text, in Markdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// The card's colour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<String>,
    /// The URL of the card's image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The card's labels.
    pub labels: Vec<String>,
    /// The name of the card's author.
    #[serde(default, deserialize_with = "text_or_none", skip_serializing_if = "Option::is_none")]
    pub author_name: Option<String>,
    /// When the card was created.
    pub created_at: String,
    /// When the card last changed.
    pub updated_at: String,
    /// The card's comments, oldest first.
    pub comments: Vec<BoardComment>,
    /// The card's links.
    pub links: Vec<LinkView>,
    /// The fields of the file format that Silica only passes on, such as `attendees`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
    /// The task that the card shows. An export leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<CardTask>,
    /// When the card is due. An export has only `dueAt` and `dueComplete`, among the other fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<DueView>,
    /// A value that changes whenever the card is edited, for `update_card`. An export leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// A comment on a card of a whole board.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BoardComment {
    /// The comment's id.
    pub id: String,
    /// The comment's text.
    pub text: String,
    /// The name of the comment's author.
    #[serde(default, deserialize_with = "text_or_none", skip_serializing_if = "Option::is_none")]
    pub author_name: Option<String>,
    /// Whether the user wrote the comment in this home, and so may edit it. An export leaves it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_user: bool,
    /// When the comment was written.
    pub created_at: String,
    /// The fields of the file format that Silica only passes on, such as the `author` key.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl LoadedBoard {
    /// Returns the whole board, with its cards' tasks and its columns' lanes.
    pub fn view(&self) -> BoardView {
        self.write(true)
    }

    pub(super) fn file(&self, now: Timestamp) -> Value {
        json!({
            "version": "1.0", "exportedAt": now, "exportedBy": "kanban-editor",
            "boardId": self.board.id, "boardName": self.title(), "board": self.write(false),
        })
    }

    fn write(&self, is_view: bool) -> BoardView {
        let (board, about) = (&self.board, self.board.about.clone());
        let column = |Column { head, cards }: &Column| BoardColumn {
            id: head.id.clone(),
            name: head.name.clone(),
            color: head.color.clone(),
            other: other(&head.rest, &[("color", head.color.is_some()), ("lane", is_view)], Value::Null),
            lane: head.lane.filter(|_| is_view),
            cards: cards.iter().map(|card| self.write_card(card, is_view)).collect(),
        };
        let defaults = json!({
            "ccLicense": "cc-by-4.0", "publishState": "private", "hasUnseenChanges": false,
            "maintainers": [], "followers": [],
        });
        BoardView {
            id: board.id.clone(),
            name: self.title().to_owned(),
            description: about.description,
            tags: about.tags,
            created_at: board.created.clone(),
            updated_at: board.updated.clone(),
            other: self.mark_published(other(
                &board.rest,
                &[("description", true), ("archivedCards", true)],
                defaults,
            )),
            columns: board.columns.iter().map(column).collect(),
            archived_cards: board.archive.iter().map(|card| self.write_card(card, is_view)).collect(),
        }
    }

    fn write_card(&self, card: &Card, is_view: bool) -> BoardCard {
        // An export writes an imported author's name among the other fields, where it came from.
        let author = |by, rest: &Option<JsonText>| self.author(by, rest.as_ref().filter(|_| is_view));
        let comment = |Comment { id, text, by, created, rest }| {
            let (author_name, key) = (author(by, &rest), self.publisher.as_deref().unwrap_or(NO_KEY));
            let other = other(
                &rest,
                &[("authorName", author_name.is_some()), ("byUser", is_view)],
                json!({"author": key}),
            );
            BoardComment {
                id,
                text,
                author_name,
                by_user: is_view && by == Some(Sender::User),
                created_at: created,
                other,
            }
        };
        let link = |CardLink { url, title, rest }| {
            let other = rest.and_then(|rest| serde_json::from_str::<Map<_, _>>(rest.as_str()).ok());
            LinkView {
                url,
                title,
                other: other.into_iter().flatten().filter(|(key, _)| key != "title").collect(),
            }
        };
        let Card { id, face, comments, by, created, updated, rest, .. } = card.clone();
        let (content, author_name) = (Some(face.content).filter(|text| !text.is_empty()), author(by, &rest));
        let texts = [
            ("content", &content),
            ("color", &face.color),
            ("image", &face.image),
            ("authorName", &author_name),
        ];
        let written = [
            &texts.map(|(key, text)| (key, text.is_some()))[..],
            &[("task", is_view), ("due", is_view), ("version", is_view)],
        ]
        .concat();
        BoardCard {
            id,
            heading: face.heading,
            content,
            color: face.color,
            image: face.image,
            labels: face.labels,
            author_name,
            created_at: created,
            updated_at: updated,
            comments: comments.into_iter().map(comment).collect(),
            links: face.links.into_iter().map(link).collect(),
            other: self.mark_published(other(
                &rest,
                &written,
                json!({"publishState": "private", "attendees": []}),
            )),
            task: self.task(card).filter(|_| is_view),
            due: self.due(card).filter(|_| is_view),
            version: is_view.then(|| version(card)),
        }
    }

    fn mark_published(&self, mut fields: Map<String, Value>) -> Map<String, Value> {
        if let Some(publisher) = &self.publisher {
            fields.insert("publishState".to_owned(), "published".into());
            fields.entry("author").or_insert_with(|| publisher.as_str().into());
        }
        fields
    }
}

/// Returns an imported object's other fields, then the `defaults` that it lacks. It leaves out `id`, and
/// each key that is marked as written from a typed field.
fn other(rest: &Option<JsonText>, written: &[(&str, bool)], defaults: Value) -> Map<String, Value> {
    let mut fields = Map::new();
    for object in rest.iter().map(JsonText::to_value).chain([defaults]) {
        let Value::Object(object) = object else { continue };
        for (key, value) in object {
            if key != "id" && !written.contains(&(&key, true)) {
                fields.entry(key).or_insert(value);
            }
        }
    }
    fields
}

/// An imported `authorName` may be any JSON.
fn text_or_none<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Value::deserialize(from)?.as_str().map(str::to_owned))
}
