//! A board as Nostr events, before they have a time and a signature.

use chrono::DateTime;
use nostr::{
    event::{Event, Kind, Tag, UnsignedEvent},
    key::PublicKey,
    types::Timestamp,
};
use serde_json::{Value, json};
use silica_events::{Hash, SignedItem};

pub(super) const BOARD: u16 = 30301;
pub(super) const CARD: u16 = 30302;
pub(super) const COMMENT: u16 = 1;
pub(super) const DELETION: u16 = 5;
/// A change to the columns, or the removal of a card or a comment, by someone who can't sign it.
pub(super) const PATCH: u16 = 8571;

const DELETED: &str = "deleted";
const CLIENT: (&str, &str) = ("client", "silica");

/// The kind, tags and text of one event.
pub(super) struct EventContent {
    /// The kind and the id, as in `30302:card-…`. For a comment, see [`comment_key`].
    pub key: String,
    pub kind: u16,
    tags: Vec<Vec<String>>,
    content: String,
    /// When a comment was written, in Unix seconds.
    pub written: Option<u64>,
    /// The id of the event that a comment came from, and that event's signer.
    pub source: Option<(Hash, Hash)>,
}

/// Converts the board, each card, and after each card its comments. `board` is in the board file's form.
pub(super) fn contents(board: &Value, author: &str) -> Vec<EventContent> {
    let columns = items(&board["columns"]);
    let mut top = EventContent::new(BOARD, board, "description");
    top.tag(["d", text(&board["id"])]);
    top.optional("title", &board["name"]);
    top.optional("description", &board["description"]);
    top.tag(["state", "published"]);
    for (index, column) in columns.iter().enumerate() {
        top.tag([
            "col",
            text(&column["id"]),
            text(&column["name"]),
            &index.to_string(),
            text(&column["color"]),
        ]);
    }
    top.tag(["p", author]);
    keys(&board["maintainers"]).filter(|key| *key != author).for_each(|key| top.tag(["p", key]));
    if !items(&board["tags"]).is_empty() {
        top.tag(["t"].into_iter().chain(items(&board["tags"]).iter().map(text)));
    }
    for (label, color) in board["labelColors"].as_object().into_iter().flatten() {
        top.tag(["label-color", label.as_str(), text(color)]);
    }
    top.optional("license", &board["ccLicense"]);
    top.optional("created", &board["createdAt"]);
    top.tag([
        "card-count",
        &columns.iter().map(|column| items(&column["cards"]).len()).sum::<usize>().to_string(),
    ]);
    let (address, mut all) = (format!("{BOARD}:{author}:{}", text(&board["id"])), vec![top]);
    for column in columns {
        for (rank, card) in items(&column["cards"]).iter().enumerate() {
            all.push(of_card(card, column, rank, &address, author));
            all.extend(
                items(&card["comments"]).iter().map(|comment| of_comment(comment, text(&card["id"]), author)),
            );
        }
    }
    all
}

fn of_card(card: &Value, column: &Value, rank: usize, board: &str, author: &str) -> EventContent {
    let mut it = EventContent::new(CARD, card, "content");
    it.tag(["d", text(&card["id"])]);
    it.tag(["a", board]);
    it.tag(["s", text(&column["id"])]);
    it.tag(["col_label", text(&column["name"])]);
    it.tag(["title", text(&card["heading"])]);
    it.tag(["rank", &rank.to_string()]);
    it.optional("description", &card["content"]);
    it.tag(["state", "published"]);
    it.optional("color", &card["color"]);
    it.optional("image", &card["image"]);
    it.tag(["p", Some(text(&card["author"])).filter(|key| is_key(key)).unwrap_or(author), "", "author"]);
    keys(&card["attendees"]).for_each(|key| it.tag(["p", key, "", "attendee"]));
    it.optional("name", &card["authorName"]);
    items(&card["labels"]).iter().for_each(|label| it.optional("label", label));
    items(&card["links"]).iter().for_each(|link| it.tag(["r", text(&link["url"]), text(&link["title"])]));
    if !text(&card["dueAt"]).is_empty() {
        it.tag(
            ["due", text(&card["dueAt"])]
                .into_iter()
                .chain((card["dueComplete"] == true).then_some("complete")),
        );
    }
    it.tag(["comment-count", &items(&card["comments"]).len().to_string()]);
    it.optional("created", &card["createdAt"]);
    it
}

fn of_comment(comment: &Value, card: &str, author: &str) -> EventContent {
    let mut it = EventContent::new(COMMENT, comment, "text");
    it.tag(["a", &format!("{CARD}:{author}:{card}")]);
    it.tag(["p", author]);
    // Without this tag, two comments with the same text in one second would be one event.
    it.tag(["comment-id", text(&comment["id"])]);
    it.optional("name", &comment["authorName"]);
    it.optional("created", &comment["createdAt"]);
    it.optional("edited", &comment["editedAt"]);
    it.key = comment_key(text(&comment["id"]), text(&comment["text"]), !comment["editedAt"].is_null());
    it.source = text(&comment["eventId"]).parse().ok().zip(text(&comment["author"]).parse().ok());
    let written = DateTime::parse_from_rfc3339(text(&comment["createdAt"])).ok();
    it.written = written.and_then(|time| time.timestamp().try_into().ok());
    it
}

/// A relay can't replace a comment, so each edited text is an item of its own, and the one before is deleted.
pub(super) fn comment_key(id: &str, text: &str, is_edited: bool) -> String {
    if is_edited {
        format!("{COMMENT}:{id}@{}", Hash::of(text.as_bytes()))
    } else {
        format!("{COMMENT}:{id}")
    }
}

/// Returns the request to delete the event of a signing.
pub(super) fn deletion(signing: &SignedItem, author: PublicKey, at: u64) -> UnsignedEvent {
    let (kind, id) = signing.id.split_once(':').unwrap_or_default();
    let target = match signing.parent {
        Some(_) => Tag::custom("e", [signing.digest.to_string()]),
        None => Tag::custom("a", [format!("{kind}:{}:{id}", author.to_hex())]),
    };
    UnsignedEvent::new(
        author,
        Timestamp::from(at),
        Kind::from(DELETION),
        [target, Tag::custom("k", [kind])],
        DELETED,
    )
}

/// Returns the patch that removes what others have signed, since a deletion covers only its signer's events.
/// `target` is `del-card` with a card's id, or `del-comment` with the id of a comment's event.
pub(super) fn removal(board: &str, target: (&str, &str), author: PublicKey, at: u64) -> UnsignedEvent {
    let address = format!("{BOARD}:{}:{board}", author.to_hex());
    let tags = [("d", board), ("a", &address), ("updated_at_ms", &(at * 1000).to_string()), target, CLIENT];
    let tags = tags.map(|(name, value)| Tag::custom(name, [value]));
    UnsignedEvent::new(author, Timestamp::from(at), Kind::from(PATCH), tags, "")
}

/// Whether Silica wrote an event. The user may also sign with the same key in another client.
pub(super) fn is_silicas(event: &Event) -> bool {
    let marks = ["card-count", "created", "comment-id"];
    let is_mark = |tag: &[String]| {
        tag == [CLIENT.0, CLIENT.1] || tag.first().is_some_and(|name| marks.contains(&name.as_str()))
    };
    event.tags.iter().any(|tag| is_mark(tag.as_slice()))
        || (event.kind.as_u16() == DELETION && event.content == DELETED)
}

impl EventContent {
    fn new(kind: u16, of: &Value, content: &str) -> Self {
        let (key, content) = (format!("{kind}:{}", text(&of["id"])), text(&of[content]).to_owned());
        Self { key, kind, tags: Vec::new(), content, written: None, source: None }
    }

    /// Returns a hash that is equal for events with equal tags and text.
    pub fn digest(&self) -> Hash {
        Hash::of(json!([self.tags, self.content]).to_string().as_bytes())
    }

    /// Builds the event for the Unix time `at`. A comment's `parent` is the id of its card's event.
    pub fn event(&self, author: PublicKey, at: u64, parent: Option<Hash>) -> UnsignedEvent {
        let more = match parent {
            Some(parent) => Some(Tag::custom("e", [parent.to_string(), String::new(), "reply".to_owned()])),
            None => (self.kind == CARD).then(|| Tag::custom("ts", [at.saturating_mul(1000).to_string()])),
        };
        let tags = self.tags.iter().filter_map(|tag| Tag::parse(tag.iter().cloned()).ok()).chain(more);
        UnsignedEvent::new(author, Timestamp::from(at), Kind::from(self.kind), tags, self.content.clone())
    }

    fn tag<'a>(&mut self, parts: impl IntoIterator<Item = &'a str>) {
        self.tags.push(parts.into_iter().map(str::to_owned).collect());
    }

    fn optional(&mut self, name: &str, value: &Value) {
        if !text(value).is_empty() {
            self.tag([name, text(value)]);
        }
    }
}

/// Whether a text has the form of a public key. Relays refuse a `p` tag with anything else.
pub(super) fn is_key(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub(super) fn keys(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().map(text).filter(|key| is_key(key))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
