//! Fetching a board's events from relays.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use nostr::{
    event::{Event, EventId},
    key::Keys,
};
use serde_json::{Value, json};
use silica_core::{Core, Error, Result};
use silica_executors::relay::Connection;

use super::{
    address::{self, Address},
    events::{BOARD, CARD, COMMENT, DELETION, PATCH},
    to_board::{self, EventSet},
};

const PAGE_EVENTS: usize = 500;
/// How many cards or events one filter names.
const NAMES_PER_FILTER: usize = 100;
/// How many pages one filter is followed for.
const MOST_PAGES: usize = 500;

/// A board from relays.
#[derive(Debug, Clone)]
pub struct Fetched {
    /// The board, in the board file's form.
    pub board: Value,
    /// The reasons why the board may be incomplete.
    pub warnings: Vec<String>,
}

/// Fetches the board at an naddr, from these relays or else those that the naddr names.
pub async fn fetch(core: &Core, naddr: &str, relays: &[String]) -> Result<Fetched> {
    let address = address::read(naddr)?;
    let relays = address::relays(core, if relays.is_empty() { &address.relays } else { relays })?;
    if relays.is_empty() {
        return Err(Error::invalid("the naddr names no relay; give one with --relay"));
    }
    // Without a key of the home's, a relay that wants a login gets a new one.
    let (keys, address) = (&super::keys(core).unwrap_or_else(|_| Keys::generate()), &address);
    let (mut fetched, mut warnings) = (EventSet::default(), Vec::new());
    for (relay, found) in
        relays.iter().zip(join_all(relays.iter().map(|relay| from_relay(core, relay, keys, address))).await)
    {
        match found {
            Ok(mut found) => fetched.0.append(&mut found.0),
            Err(error) => warnings.push(format!("{relay}: {error}")),
        }
    }
    if warnings.len() == relays.len() {
        return Err(Error::failed(warnings.join("; ")));
    }
    let none = || Error::not_found(format!("no such board is on {}", relays.join(", ")));
    let (board, missing) = to_board::board(&fetched, address).ok_or_else(none)?;
    if missing > 0 {
        warnings.push(format!("{missing} of the board's cards were on none of the relays"));
    }
    Ok(Fetched { board, warnings })
}

async fn from_relay(core: &Core, relay: &str, keys: &Keys, address: &Address) -> Result<EventSet> {
    events(&mut Connection::open(core, relay, keys, None).await?, address, None, Vec::new()).await
}

/// Fetches a board's events. The `editors` are by default those that the relay's version of the board names.
/// Deletions are also looked for of the `known` events.
pub(super) async fn events(
    connection: &mut Connection,
    address: &Address,
    editors: Option<Vec<String>>,
    known: Vec<String>,
) -> Result<EventSet> {
    let mut fetcher = Fetcher { connection, fetched: EventSet::default() };
    fetcher.all(json!({"kinds": [BOARD], "authors": [address.author], "#d": [address.board]})).await?;
    let board = format!("{BOARD}:{}:{}", address.author, address.board);
    let editors = editors.unwrap_or_else(|| fetcher.fetched.editors(address));
    fetcher.all(json!({"kinds": [CARD, PATCH], "authors": editors, "#a": [board]})).await?;
    // A comment may hang under any editor's address of its card, even one that has no version there.
    let cards = fetcher.fetched.of_kind(CARD).filter_map(|card| to_board::value(card, "d"));
    let cards: BTreeSet<String> =
        cards.flat_map(|card| editors.iter().map(move |key| format!("{CARD}:{key}:{card}"))).collect();
    for names in cards.into_iter().chain([board]).collect::<Vec<_>>().chunks(NAMES_PER_FILTER) {
        fetcher.all(json!({"kinds": [COMMENT, DELETION], "#a": names})).await?;
    }
    // Not every relay acts on a deletion itself.
    let found = fetcher.fetched.0.values().filter(|it| it.kind.as_u16() != DELETION);
    let known = known.into_iter().filter(|id| super::events::is_key(id));
    let ids: BTreeSet<String> = found.map(|it| it.id.to_hex()).chain(known).collect();
    for ids in Vec::from_iter(ids).chunks(NAMES_PER_FILTER) {
        fetcher.all(json!({"kinds": [DELETION], "#e": ids})).await?;
    }
    Ok(fetcher.fetched)
}

struct Fetcher<'a> {
    connection: &'a mut Connection,
    fetched: EventSet,
}

impl Fetcher<'_> {
    /// Fetches all pages of a filter. A relay gives only its newest matches, with no sign of more.
    async fn all(&mut self, mut filter: Value) -> Result<()> {
        filter["limit"] = PAGE_EVENTS.into();
        let mut found: BTreeMap<EventId, Event> = BTreeMap::new();
        for _ in 0..MOST_PAGES {
            let (page, before) = (self.connection.query(&filter).await?, found.len());
            let oldest = page.iter().map(|event| event.created_at.as_secs()).min();
            found.extend(page.into_iter().map(|event| (event.id, event)));
            // The oldest second is asked for again until it brings nothing new, since a page may end inside it.
            let until = oldest.and_then(|oldest| oldest.checked_sub(u64::from(found.len() == before)));
            match until.filter(|&until| {
                found.len() > before || filter["until"].as_u64().is_some_and(|last| until < last)
            }) {
                Some(until) => filter["until"] = until.into(),
                None => {
                    self.fetched.0.append(&mut found);
                    return Ok(());
                }
            }
        }
        Err(Error::limit(format!("it has more than {MOST_PAGES} pages of events for this board")))
    }
}
