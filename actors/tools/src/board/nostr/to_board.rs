//! Converting events from relays to a board file. Relays aren't trusted, so who signed an event and
//! what it belongs to are checked here.

use std::collections::{BTreeMap, HashMap, HashSet};

use nostr::event::{Event, EventId};
use serde_json::{Map, Value, json};

use super::{
    address::Address,
    events::{BOARD, CARD, COMMENT, DELETION, PATCH, is_key},
};

/// Events with valid signatures.
#[derive(Clone, Default)]
pub(super) struct EventSet(pub BTreeMap<EventId, Event>);

impl EventSet {
    pub fn of_kind(&self, kind: u16) -> impl DoubleEndedIterator<Item = &Event> {
        self.0.values().filter(move |event| event.kind.as_u16() == kind)
    }

    /// Returns who may write cards: the owner, and the maintainers that the board names.
    pub fn editors(&self, address: &Address) -> Vec<String> {
        let named = self.board(address).into_iter().flat_map(|board| values(board, "p"));
        let maintainers = named.filter(|key| is_key(key) && *key != address.author);
        [address.author.as_str()].into_iter().chain(maintainers).map(str::to_owned).collect()
    }

    fn board(&self, address: &Address) -> Option<&Event> {
        let is_it =
            |it: &&Event| it.pubkey.to_hex() == address.author && value(it, "d") == Some(&address.board);
        self.of_kind(BOARD).rev().filter(is_it).max_by_key(|event| event.created_at)
    }
}

/// The latest time at which each signer asked for each address or event to be deleted.
pub(super) struct Deletions<'a>(HashMap<(String, &'a str), u64>);

impl<'a> Deletions<'a> {
    /// The first of the `editors` is the owner. A comment that any of them removed by a patch counts as deleted by the owner.
    pub fn of(fetched: &'a EventSet, editors: &[String]) -> Self {
        let mut latest = HashMap::new();
        for event in fetched.of_kind(DELETION) {
            let addresses = values(event, "a").filter(|_| !deletes_comment(event));
            for target in addresses.chain(values(event, "e")) {
                let at = latest.entry((event.pubkey.to_hex(), target)).or_insert(0);
                *at = event.created_at.as_secs().max(*at);
            }
        }
        let patches = fetched.of_kind(PATCH).filter(|patch| editors.contains(&patch.pubkey.to_hex()));
        for comment in patches.flat_map(|patch| values(patch, "del-comment")) {
            latest.insert((editors[0].clone(), comment), u64::MAX);
        }
        Self(latest)
    }

    /// Whether a comment's signer or the board's owner has deleted it.
    pub fn cover_comment(&self, comment: &Event, owner: &str) -> bool {
        self.cover(comment, &[comment.pubkey.to_hex(), owner.to_owned()])
    }

    fn cover(&self, event: &Event, signers: &[String]) -> bool {
        let names = [Some(event.id.to_hex()), coordinate(event)];
        let asked = |signer: &String| {
            names
                .iter()
                .flatten()
                .filter_map(|name| self.0.get(&(signer.clone(), name.as_str())).copied())
                .max()
        };
        signers.iter().filter_map(asked).any(|at| at >= event.created_at.as_secs())
    }
}

/// Returns the board, if there is one, and how many of the cards that it counts were not found.
pub(super) fn board(fetched: &EventSet, address: &Address) -> Option<(Value, usize)> {
    let editors = fetched.editors(address);
    let deletions = Deletions::of(fetched, &editors);
    let top = fetched.board(address).filter(|top| !deletions.cover(top, &editors[..1]))?;
    let (own, mut latest) = (coordinate(top)?, BTreeMap::<&str, &Event>::new());
    let belongs =
        |it: &&Event| editors.contains(&it.pubkey.to_hex()) && values(it, "a").any(|board| board == own);
    for event in fetched.of_kind(CARD).filter(belongs) {
        let Some(id) = value(event, "d") else { continue };
        let known = latest.entry(id).or_insert(event);
        if (event.created_at, number(event, "ts")) > (known.created_at, number(known, "ts")) {
            *known = event;
        }
    }
    for patch in fetched.of_kind(PATCH).filter(belongs) {
        for card in values(patch, "del-card") {
            if latest.get(card).is_some_and(|card| card.created_at <= patch.created_at) {
                latest.remove(card);
            }
        }
    }
    let mut cards: Vec<&Event> =
        latest.into_values().filter(|card| !deletions.cover(card, &editors)).collect();
    cards.sort_by_key(|card| (number(card, "rank").unwrap_or(u64::MAX), std::cmp::Reverse(card.created_at)));
    let missing = number(top, "card-count").map_or(0, |count| (count as usize).saturating_sub(cards.len()));
    let colors: Map<String, Value> = tags(top, "label-color")
        .filter_map(|tag| Some((tag[0].clone(), tag.get(1)?.as_str().into())))
        .collect();
    let board = json!({
        "labelColors": Some(colors).filter(|colors| !colors.is_empty()),
        "id": address.board, "eventId": top.id.to_hex(), "name": value(top, "title").unwrap_or("Board"),
        "description": value(top, "description").unwrap_or(&top.content),
        "tags": tags(top, "t").flatten().collect::<Vec<_>>(), "ccLicense": value(top, "license"),
        "publishState": "published", "createdAt": created(top), "updatedAt": top.created_at.as_secs(),
        "author": address.author, "maintainers": editors[1..], "columns": columns(top, &cards, comments(fetched, &deletions, &address.author)),
    });
    Some((without_nulls(board), missing))
}

/// A card whose column the board doesn't have gets one of its own.
fn columns(top: &Event, cards: &[&Event], mut comments: HashMap<&str, Vec<Value>>) -> Vec<Value> {
    let mut heads: Vec<&[String]> = tags(top, "col").filter(|head| head.len() >= 2).collect();
    heads.sort_by_key(|head| head.get(2).and_then(|index| index.parse::<u64>().ok()).unwrap_or(u64::MAX));
    let column = |head: &&[String]| json!({"id": head[0], "name": head[1], "color": head.get(3).filter(|it| !it.is_empty())});
    let mut columns: Vec<(Value, Vec<Value>)> = heads.iter().map(|head| (column(head), Vec::new())).collect();
    for &event in cards {
        let (id, name) =
            (value(event, "s").unwrap_or_default(), value(event, "col_label").unwrap_or("Other"));
        let with = |key: &str, wanted: &str| columns.iter().position(|(head, _)| head[key] == wanted);
        let index = with("id", id)
            .or_else(|| with("name", id))
            .or_else(|| with("name", name))
            .unwrap_or(columns.len());
        if index == columns.len() {
            columns.push((json!({"name": name}), Vec::new()));
        }
        columns[index].1.push(card(event, value(event, "d").and_then(|id| comments.remove(id))));
    }
    let whole = |(mut head, cards): (Value, Vec<Value>)| {
        head["cards"] = cards.into();
        without_nulls(head)
    };
    columns.into_iter().map(whole).collect()
}

pub(super) fn card(event: &Event, comments: Option<Vec<Value>>) -> Value {
    let with_role = |role: &'static str| {
        tags(event, "p").filter(move |it| it.get(2).is_some_and(|it| it == role)).map(|it| &it[0])
    };
    let links =
        tags(event, "r").map(|link| json!({"url": link[0], "title": link.get(1).unwrap_or(&link[0])}));
    let content = Some(event.content.as_str()).filter(|it| !it.is_empty()).or(value(event, "description"));
    without_nulls(json!({
        "id": value(event, "d"), "eventId": event.id.to_hex(), "heading": value(event, "title").unwrap_or("Card"),
        "content": content, "color": value(event, "color"), "image": value(event, "image"),
        "labels": values(event, "label").collect::<Vec<_>>(), "publishState": "published",
        "author": with_role("author").next().cloned().unwrap_or_else(|| event.pubkey.to_hex()),
        "authorName": value(event, "name"), "createdAt": created(event), "updatedAt": event.created_at.as_secs(),
        "comments": comments, "links": links.collect::<Value>(), "attendees": with_role("attendee").collect::<Vec<_>>(),
        "dueAt": value(event, "due"), "dueComplete": tags(event, "due").any(|due| due.len() > 1).then_some(true),
    }))
}

/// Groups the comments by card id, oldest first. Anyone may comment. Of an edited comment, the last version counts.
fn comments<'a>(
    fetched: &'a EventSet,
    deletions: &Deletions<'_>,
    owner: &str,
) -> HashMap<&'a str, Vec<Value>> {
    let mut events: Vec<&Event> =
        fetched.of_kind(COMMENT).filter(|it| !deletions.cover_comment(it, owner)).collect();
    events.sort_by_key(|event| std::cmp::Reverse((value(event, "edited"), event.created_at)));
    let mut seen = HashSet::new();
    events
        .retain(|event| value(event, "comment-id").is_none_or(|id| seen.insert((event.pubkey.to_hex(), id))));
    events.sort_by_key(|event| (event.created_at, value(event, "created")));
    let mut by_card: HashMap<&str, Vec<Value>> = HashMap::new();
    for event in events {
        cards_named_by(event).take(1).for_each(|card| by_card.entry(card).or_default().push(comment(event)));
    }
    by_card
}

/// Whether an event deletes only a comment. Such a one may have the address of the comment's card.
fn deletes_comment(event: &Event) -> bool {
    let is_about_comments =
        value(event, "k").is_some() && values(event, "k").all(|kind| kind.parse::<u16>() == Ok(COMMENT));
    event.kind.as_u16() == DELETION && is_about_comments
}

/// The ids of the cards that a comment is on, or that a deletion is for.
pub(super) fn cards_named_by(event: &Event) -> impl Iterator<Item = &str> {
    let addresses = values(event, "a").filter(move |_| !deletes_comment(event));
    addresses.filter_map(|name| Some(name.strip_prefix(&format!("{CARD}:"))?.split_once(':')?.1))
}

pub(super) fn comment(event: &Event) -> Value {
    let id = value(event, "comment-id").filter(|id| id.len() < 100 && !id.contains(char::is_control));
    without_nulls(json!({
        "id": id.map_or_else(|| format!("comment-{}", event.id.to_hex()), str::to_owned), "text": event.content,
        "author": event.pubkey.to_hex(), "authorName": value(event, "name"), "createdAt": created(event),
        "eventId": event.id.to_hex(), "syncStatus": "synced", "editedAt": value(event, "edited"),
    }))
}

/// Returns a board's or a card's address.
fn coordinate(event: &Event) -> Option<String> {
    Some(format!("{}:{}:{}", event.kind.as_u16(), event.pubkey.to_hex(), value(event, "d")?))
}

/// A stranger's comment with an absurd time must not make the whole board unreadable.
fn created(event: &Event) -> Value {
    let stated = value(event, "created").filter(|time| chrono::DateTime::parse_from_rfc3339(time).is_ok());
    stated.map_or_else(|| event.created_at.as_secs().min(u32::MAX.into()).into(), Value::from)
}

/// Returns the values of each tag that has this name and a value.
pub(super) fn tags<'a>(event: &'a Event, name: &'a str) -> impl Iterator<Item = &'a [String]> {
    let all = event.tags.iter().filter_map(|tag| tag.as_slice().split_first());
    all.filter(move |(first, rest)| *first == name && !rest.is_empty()).map(|(_, rest)| rest)
}

pub(super) fn values<'a>(event: &'a Event, name: &'a str) -> impl Iterator<Item = &'a str> {
    tags(event, name).map(|rest| rest[0].as_str())
}

pub(super) fn value<'a>(event: &'a Event, name: &'a str) -> Option<&'a str> {
    values(event, name).next()
}

pub(super) fn number(event: &Event, name: &str) -> Option<u64> {
    value(event, name)?.parse().ok()
}

fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}
