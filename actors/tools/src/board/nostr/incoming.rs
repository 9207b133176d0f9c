//! Reading maintainers' events as changes to a board. Relays aren't trusted, so who signed an event and what it
//! belongs to are checked here.

use std::collections::{BTreeMap, HashMap, HashSet};

use nostr::event::Event;
use serde_json::{Value, json};
use silica_core::Core;
use silica_events::{BoardInfo, Card, ColumnInfo, Comment, JsonText, MergedChange};
use silica_features::work::board::{
    Board,
    file::Reader,
    merge::{Change, Edit},
    publication::Publication,
};

use super::{
    events::{BOARD, CARD, COMMENT, DELETION, PATCH, comment_key, is_key, is_silicas},
    to_board::{self, Deletions, EventSet, cards_named_by, number, tags, value, values},
};

/// An event that is dated further ahead would win over every later write, so it waits until its time.
const MOST_AHEAD_MS: u64 = 15 * 60 * 1000;

/// What is new on a relay.
#[derive(Default)]
pub(super) struct Incoming {
    /// The changes that have not been merged, in the order in which they are to be applied.
    pub changes: Vec<Change>,
    /// The maintainers, if the owner has named them anew in another client.
    pub maintainers: Option<Vec<String>>,
}

struct Reading<'a> {
    core: &'a Core,
    publication: &'a Publication,
    /// The cards that were once published or deleted. One that is not on the board doesn't come back.
    past: HashSet<&'a str>,
    comments: HashMap<String, SignedComment<'a>>,
    deletions: Deletions<'a>,
}

/// A comment of the board that is on its relays.
pub(super) struct SignedComment<'a> {
    card: &'a str,
    comment: &'a Comment,
    signer: String,
}

/// Returns the board's comments by the ids of their events.
pub(super) fn signed_comments<'a>(
    board: &'a Board,
    publication: &Publication,
) -> HashMap<String, SignedComment<'a>> {
    let mut signed = HashMap::new();
    for card in board.cards() {
        for comment in &card.comments {
            let rest = comment.rest.as_ref().map(JsonText::to_value).unwrap_or_default();
            let key = comment_key(&comment.id, &comment.text, !rest["editedAt"].is_null());
            let own = publication.items.get(&key).filter(|item| !item.is_adopted);
            let text = |name: &str| rest[name].as_str().map(str::to_owned);
            let own = own.map(|item| (item.signing.digest.to_string(), publication.author.clone()));
            if let Some((event, signer)) = own.or_else(|| text("eventId").zip(text("author"))) {
                signed.insert(event, SignedComment { card: &card.id, comment, signer });
            }
        }
    }
    signed
}

/// Finds the changes that `editors` have made.
pub(super) fn read(
    core: &Core,
    publication: &Publication,
    editors: &[String],
    board: &Board,
    events: &EventSet,
) -> Incoming {
    let cards: HashSet<&str> = board.cards().map(|card| card.id.as_str()).collect();
    let (comments, deletions) = (signed_comments(board, publication), Deletions::of(events, editors));
    let board = format!("{BOARD}:{}:{}", publication.author, publication.board);
    let is_owner = |event: &Event| event.pubkey.to_hex() == publication.author;
    let latest = u64::try_from(core.clock().now().0).unwrap_or_default() + MOST_AHEAD_MS;
    let is_theirs = |event: &&Event| {
        editors.contains(&event.pubkey.to_hex())
            && !(is_owner(event) && is_silicas(event))
            && time_ms(event) <= latest
    };
    let belongs = |event: &&Event| match event.kind.as_u16() {
        BOARD => is_owner(event) && value(event, "d") == Some(&publication.board),
        CARD | PATCH => values(event, "a").any(|address| address == board),
        _ => true,
    };
    let mut theirs: Vec<&Event> = events.0.values().filter(is_theirs).filter(belongs).collect();
    // Clients give comments and deletions no milliseconds, so they go after all the cards.
    theirs.sort_by_key(|event| (matches!(event.kind.as_u16(), COMMENT | DELETION), time_ms(event), event.id));
    let of_kind = |kind| theirs.iter().copied().filter(move |event| event.kind.as_u16() == kind);
    let past = publication.items.keys().filter_map(|key| key.strip_prefix(&format!("{CARD}:")));
    let past = past.chain(of_kind(DELETION).flat_map(cards_named_by));
    let past = past.chain(of_kind(PATCH).flat_map(|patch| values(patch, "del-card"))).collect();
    let (reading, mut incoming) =
        (Reading { core, publication, past, comments, deletions }, Incoming::default());
    let known: HashSet<&str> =
        cards.iter().copied().chain(of_kind(CARD).filter_map(|it| value(it, "d"))).collect();
    // Each maintainer's last version is applied in turn, so that the history keeps those that lose.
    let mut newest = BTreeMap::new();
    for (position, event) in theirs.iter().enumerate() {
        // A maintainer's key also signs notes and deletions that have nothing to do with this board.
        if matches!(event.kind.as_u16(), BOARD | CARD | PATCH)
            || cards_named_by(event).any(|card| known.contains(card))
            || (event.kind.as_u16() == DELETION
                && values(event, "e").any(|id| reading.comments.contains_key(id)))
        {
            newest.insert((key(event), event.pubkey.to_hex()), position);
        }
    }
    for (position, event) in theirs.iter().enumerate() {
        let record = MergedChange { key: key(event), at_ms: time_ms(event), signer: event.pubkey.to_hex() };
        if newest.get(&(record.key.clone(), record.signer.clone())) != Some(&position)
            || publication.merged.get(&record.key) >= Some(&record.at_ms)
        {
            continue;
        }
        if event.kind.as_u16() == BOARD {
            let keys = values(event, "p").filter(|key| is_key(key) && *key != publication.author);
            incoming.maintainers = Some(keys.map(str::to_owned).collect());
        }
        incoming.changes.push(Change { edits: reading.edits(event, &cards), record });
    }
    incoming
}

/// Versions of one board or card share a key, and every other event has its own.
fn key(event: &Event) -> String {
    match (event.kind.as_u16(), value(event, "d")) {
        (kind @ (BOARD | CARD), Some(id)) => format!("{kind}:{id}"),
        (kind, _) => format!("{kind}:{}", event.id.to_hex()),
    }
}

fn time_ms(event: &Event) -> u64 {
    number(event, "ts")
        .or(number(event, "updated_at_ms"))
        .unwrap_or(event.created_at.as_secs().saturating_mul(1000))
}

impl Reading<'_> {
    fn edits(&self, event: &Event, cards: &HashSet<&str>) -> Vec<Edit> {
        let owned = |name| values(event, name).map(str::to_owned);
        let columns =
            |color: usize| tags(event, "col").map(move |tag| column(&tag[0], tag.get(1), tag.get(color)));
        let mut edits = Vec::new();
        match event.kind.as_u16() {
            BOARD => {
                let description = value(event, "description").unwrap_or(&event.content).to_owned();
                let tags_of_board = tags(event, "t").flatten().cloned().collect();
                edits.push(Edit::Describe(BoardInfo {
                    name: owned("title").next(),
                    description,
                    tags: tags_of_board,
                }));
                let color = |tag: &[String]| {
                    Some(Edit::LabelColor { label: tag[0].clone(), color: tag.get(1)?.clone() })
                };
                edits.extend(tags(event, "label-color").filter_map(color));
                edits.extend(columns(3).map(Edit::Column));
                let mut heads: Vec<&[String]> = tags(event, "col").collect();
                heads.sort_by_key(|head| head.get(2).and_then(|index| index.parse::<u64>().ok()));
                edits.push(Edit::Order(heads.iter().map(|head| head[0].clone()).collect()));
            }
            PATCH => {
                edits.extend(owned("del-card").map(Edit::RemoveCard));
                edits
                    .extend(values(event, "del-comment").filter_map(|id| self.comments.get(id)).map(removal));
                edits.extend(columns(2).map(Edit::Column).chain(owned("del").map(Edit::RemoveColumn)));
                edits.extend(tags(event, "order").map(|ids| Edit::Order(ids.to_vec())));
            }
            CARD => {
                let is_alive =
                    |card: &Card| cards.contains(card.id.as_str()) || !self.past.contains(card.id.as_str());
                let name = value(event, "col_label").unwrap_or("Other").to_owned();
                edits.extend(self.card(to_board::card(event, None)).filter(is_alive).map(|card| {
                    Edit::Card {
                        card: Box::new(card),
                        column: column(value(event, "s").unwrap_or(&name), Some(&name), None),
                        rank: number(event, "rank").map_or(usize::MAX, |rank| rank as usize),
                    }
                }));
            }
            DELETION => {
                let (by, owner) = (event.pubkey.to_hex(), &self.publication.author);
                let comments = Vec::from_iter(values(event, "e").filter_map(|id| self.comments.get(id)));
                // A deletion that names a comment and has no kind may still have the address of that comment's card.
                if comments.is_empty() || value(event, "k").is_some() {
                    edits.extend(cards_named_by(event).map(|card| Edit::RemoveCard(card.to_owned())));
                }
                edits.extend(comments.into_iter().filter(|it| by == it.signer || by == *owner).map(removal));
            }
            _ if self.deletions.cover_comment(event, &self.publication.author) => {}
            _ => {
                let holder = self.card(json!({"heading": "-", "comments": [to_board::comment(event)]}));
                let comment =
                    holder.and_then(|mut card| card.comments.pop()).zip(cards_named_by(event).next());
                // This home's own comments come back when another client signs them again.
                let comment = comment.filter(|(comment, _)| !self.is_own(&comment.id));
                edits.extend(comment.map(|(comment, card)| Edit::Comment { card: card.to_owned(), comment }));
            }
        }
        edits
    }

    /// Whether this home has signed any version of the comment with this id.
    fn is_own(&self, comment: &str) -> bool {
        let (items, key) = (&self.publication.items, comment_key(comment, "", false));
        let edited = items.range(format!("{key}@")..format!("{key}A")).map(|(_, item)| item);
        edited.chain(items.get(&key)).any(|item| !item.is_adopted)
    }

    /// Reads a card in the board file's form, as an import would.
    fn card(&self, card: Value) -> Option<Card> {
        let board = json!({"name": "-", "columns": [{"name": "-", "cards": [card]}]});
        Reader::new(self.core).value(board).ok()?.pop()?.columns.pop()?.1.pop()
    }
}

fn removal(signed: &SignedComment<'_>) -> Edit {
    Edit::RemoveComment { card: signed.card.to_owned(), comment: signed.comment.clone() }
}

fn column(id: &str, name: Option<&String>, color: Option<&String>) -> ColumnInfo {
    let color = color.filter(|color| !color.is_empty()).cloned();
    ColumnInfo { id: id.to_owned(), name: name.cloned().unwrap_or_default(), color, ..ColumnInfo::default() }
}
