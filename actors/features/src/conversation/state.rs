//! The list of conversations, and the rules for choosing, creating, naming and deleting one.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use silica_core::{Error, Result, entities::Addressed, settings::Limits, text};
use silica_events::{
    Batch, BeingId, ConversationDeleted, ConversationEvent, ConversationId, ConversationMoved,
    ConversationOpened, ConversationRenamed, ConversationUsed, Draft, Event, Hash, HomeMoved, Owner,
    PersonId, PersonMet, Place, Record, Seq, Stream, Timestamp,
};
use silica_snapshots::Entity;

/// The most characters in a conversation's name, a person's name or a key.
const LONGEST_NAME_CHARS: usize = 200;
/// The keys of this many messages are remembered.
const MOST_KEYS: usize = 100_000;

/// Names are unique among the conversations that one being has with one person, or with the user.
type Parties = (BeingId, Option<PersonId>);

/// Every being's conversations, without their histories.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conversations {
    /// A being's first conversation is here only once an event of this stream has named it.
    listings: BTreeMap<ConversationId, Listing>,
    /// The conversations with a name, by that name in lower case.
    by_name: BTreeMap<(Parties, String), ConversationId>,
    /// The newest conversation that was opened without a name, for each folder. It may have been deleted.
    defaults: BTreeMap<(Parties, Option<String>), ConversationId>,
    people: BTreeMap<(BeingId, String), PersonId>,
    turns_by_key: BTreeMap<Hash, Seq>,
    /// The keys of `turns_by_key`, oldest first.
    keys: VecDeque<Hash>,
}

/// What is known of a conversation without reading its history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// The conversation's id and person.
    pub place: Place,
    /// The being that takes part in it.
    pub being: BeingId,
    /// Its name, if it was given one.
    pub name: Option<String>,
    /// Its folder, if it has one.
    pub dir: Option<String>,
    /// The user's first message, whose start is the conversation's title.
    pub first_turn: Option<Seq>,
    /// The position and the time of the user's last message, or else of the conversation's creation.
    pub used: (Seq, Timestamp),
}

/// How a message says which conversation it is for.
#[derive(Debug, Clone, Copy)]
pub struct Choice<'a> {
    /// The being that the message is for.
    pub being: BeingId,
    /// The conversation's name or id. Without one, the folder's own conversation is meant.
    pub name: Option<&'a str>,
    /// The resolved path of the folder that the message comes with.
    pub dir: Option<&'a str>,
    /// The person who sends it, unless that is the user.
    pub person: Option<&'a str>,
}

impl Listing {
    pub(super) fn first_of(being: BeingId) -> Self {
        let used = (being.0, Timestamp(0));
        Self { place: Place::first_of(being), being, name: None, dir: None, first_turn: None, used }
    }

    /// The conversation's id.
    pub fn id(&self) -> ConversationId {
        self.place.conversation
    }

    /// Whether this is the conversation that the being has from its creation.
    pub fn is_first(&self) -> bool {
        self.place == Place::first_of(self.being)
    }

    fn parties(&self) -> Parties {
        (self.being, self.place.person)
    }

    fn name_key(&self) -> Option<(Parties, String)> {
        Some((self.parties(), self.name.as_ref()?.to_lowercase()))
    }
}

impl Entity for Conversations {
    const VERSION: u32 = 1;

    fn apply(&mut self, record: &Record) {
        record.get::<HomeMoved>().into_iter().for_each(|moved| self.follow(moved));
        let (Some(Event::Conversation(event)), seq) = (&record.event, record.seq()) else { return };
        // The events that can name a first conversation are owned by its being.
        let mut take = |id| {
            let first = if let Owner::Being(being) = record.envelope.owner { Some(being) } else { None };
            let first = first.filter(|&being| id == ConversationId::first_of(being));
            let listing = self.listings.remove(&id).or(first.map(Listing::first_of))?;
            listing.name_key().and_then(|name| self.by_name.remove(&name));
            Some(listing)
        };
        let changed = match event.clone() {
            ConversationEvent::ConversationOpened(ConversationOpened { being, name, dir, person }) => {
                let place = Place { conversation: ConversationId(seq), person };
                if name.is_none() {
                    self.defaults.insert(((being, person), dir.clone()), place.conversation);
                }
                Some(Listing { place, being, name, dir, first_turn: None, used: (seq, record.time()) })
            }
            ConversationEvent::ConversationRenamed(ConversationRenamed { conversation, name }) => {
                take(conversation).map(|listing| Listing { name: Some(name), ..listing })
            }
            ConversationEvent::ConversationMoved(ConversationMoved { conversation, dir }) => {
                take(conversation).map(|listing| Listing { dir: Some(dir), ..listing })
            }
            ConversationEvent::ConversationDeleted(deleted) => take(deleted.conversation).and(None),
            ConversationEvent::ConversationUsed(ConversationUsed { conversation, turn, key }) => {
                let Some(listing) = take(conversation) else { return };
                key.into_iter().for_each(|key| self.remember(key_hash(listing.parties(), &key), turn));
                let first_turn = listing.first_turn.or(Some(turn));
                Some(Listing { first_turn, used: (turn, record.time()), ..listing })
            }
            ConversationEvent::PersonMet(PersonMet { being, name }) => {
                self.people.insert((being, name), PersonId(seq));
                None
            }
            _ => None,
        };
        if let Some(listing) = changed {
            self.by_name.extend(listing.name_key().map(|name| (name, listing.id())));
            self.listings.insert(listing.id(), listing);
        }
    }
}

impl Addressed for Conversations {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Conversations
    }
}

impl Conversations {
    /// A conversation whose folder is in the home keeps that folder when the home moves.
    fn follow(&mut self, moved: &HomeMoved) {
        self.listings
            .values_mut()
            .flat_map(|listing| &mut listing.dir)
            .for_each(|dir| _ = moved.relocate(dir));
        for ((parties, mut dir), id) in std::mem::take(&mut self.defaults) {
            dir.iter_mut().for_each(|dir| _ = moved.relocate(dir));
            self.defaults.insert((parties, dir), id);
        }
    }

    fn remember(&mut self, key: Hash, turn: Seq) {
        self.turns_by_key.insert(key, turn);
        self.keys.push_back(key);
        if self.keys.len() > MOST_KEYS {
            self.keys.pop_front().and_then(|oldest| self.turns_by_key.remove(&oldest));
        }
    }

    /// The conversations that any event has named, oldest first.
    pub fn listings(&self) -> impl Iterator<Item = &Listing> {
        self.listings.values()
    }

    /// One of a being's conversations, unless it was deleted.
    pub fn get(&self, being: BeingId, id: ConversationId) -> Option<Listing> {
        let first = || (id == ConversationId::first_of(being)).then(|| Listing::first_of(being));
        self.listed(id).filter(|listing| listing.being == being).cloned().or_else(first)
    }

    pub(super) fn listed(&self, id: ConversationId) -> Option<&Listing> {
        self.listings.get(&id)
    }

    /// The people who have talked to a being: the being, the person's name and the person's id.
    pub fn people(&self) -> impl Iterator<Item = (BeingId, &str, PersonId)> {
        self.people.iter().map(|((being, name), id)| (*being, name.as_str(), *id))
    }

    /// `None` if the person is new to the being.
    fn parties(&self, choice: Choice<'_>) -> Option<Parties> {
        let Some(name) = choice.person else { return Some((choice.being, None)) };
        Some((choice.being, Some(*self.people.get(&(choice.being, name.to_owned()))?)))
    }

    /// The turn of the earlier message with this key, if there is one.
    pub fn turn_with_key(&self, choice: Choice<'_>, key: &str) -> Option<Seq> {
        self.turns_by_key.get(&key_hash(self.parties(choice)?, key)).copied()
    }

    /// The conversation that is meant, or `None` if a message would create it.
    pub fn chosen(&self, choice: Choice<'_>) -> Result<Option<Listing>> {
        let (being, name, parties) = (choice.being, choice.name.map(str::trim), self.parties(choice));
        if let Some(id) = name.and_then(|name| name.parse().ok()) {
            // The user may continue anyone's conversation, and a person only their own.
            let is_open_to = |it: &Listing| choice.person.is_none() || Some(it.parties()) == parties;
            let unknown = || Error::not_found(format!("{being} has no {id}"));
            return self.get(being, id).filter(is_open_to).map(Some).ok_or_else(unknown);
        }
        let id = parties.and_then(|parties| match name {
            Some(name) => self.by_name.get(&(parties, name.to_lowercase())).copied(),
            None => {
                let is_plain = choice.dir.is_none() && choice.person.is_none();
                let newest = self.defaults.get(&(parties, choice.dir.map(str::to_owned))).copied();
                newest.or(is_plain.then(|| ConversationId::first_of(being)))
            }
        });
        Ok(id.and_then(|id| self.get(being, id)))
    }

    /// Returns the conversation that a message is for, and creates it if need be. A folder that comes with the
    /// message becomes the conversation's, unless that already serves another folder or the lack of one.
    pub fn enter(&self, batch: &mut Batch<'_>, limits: &Limits, choice: Choice<'_>) -> Result<Place> {
        let Some(listing) = self.chosen(choice)? else { return self.open(batch, limits, choice) };
        let default = self.defaults.get(&(listing.parties(), listing.dir.clone()));
        let may_move = !listing.is_first() && default != Some(&listing.id());
        if let Some(dir) = choice.dir.filter(|&dir| may_move && listing.dir.as_deref() != Some(dir)) {
            add(batch, choice.being, ConversationMoved { conversation: listing.id(), dir: dir.to_owned() });
        }
        Ok(listing.place)
    }

    /// Creates a conversation. Without a name, it becomes its folder's own.
    pub fn open(&self, batch: &mut Batch<'_>, limits: &Limits, choice: Choice<'_>) -> Result<Place> {
        let (being, most) = (choice.being, limits.conversations);
        if self.listings.len() >= most.size() {
            return Err(Error::limit(format!(
                "there are already {most} conversations (limits.conversations); delete some"
            )));
        }
        let person = match (self.parties(choice), choice.person) {
            (None, Some(name)) => {
                Some(PersonId(add(batch, being, PersonMet { being, name: checked("a person", name)? })))
            }
            (known, _) => known.and_then(|(_, person)| person),
        };
        let name = choice.name.map(|name| self.free_name((being, person), name, None)).transpose()?;
        let opened = ConversationOpened { being, name, dir: choice.dir.map(str::to_owned), person };
        Ok(Place { conversation: ConversationId(add(batch, being, opened)), person })
    }

    /// Records that the user's message `turn` went to a conversation.
    pub fn used(
        batch: &mut Batch<'_>,
        being: BeingId,
        place: Place,
        turn: Seq,
        key: Option<&str>,
    ) -> Result<()> {
        let key = key.map(|key| checked("a key", key)).transpose()?;
        if key.is_some() || place != Place::first_of(being) {
            let used = ConversationUsed { conversation: place.conversation, turn, key };
            batch.add(Draft::new(Stream::Conversations, used).owned_by(Owner::Being(being)).caused_by(turn));
        }
        Ok(())
    }

    /// Gives a conversation a name.
    pub fn rename(&self, batch: &mut Batch<'_>, listing: &Listing, name: &str) -> Result<()> {
        let name = self.free_name(listing.parties(), name, Some(listing.id()))?;
        add(batch, listing.being, ConversationRenamed { conversation: listing.id(), name });
        Ok(())
    }

    /// Takes a conversation off the list and empties its history. A first conversation stays, with no turns.
    pub fn delete(batch: &mut Batch<'_>, listing: &Listing) {
        let conversation = listing.id();
        let history = if listing.is_first() {
            Stream::Being(listing.being)
        } else {
            Stream::Conversation(conversation)
        };
        for stream in [Stream::Conversations, history] {
            batch.add(Draft::new(stream, ConversationDeleted { conversation }));
        }
    }

    fn free_name(&self, parties: Parties, name: &str, own: Option<ConversationId>) -> Result<String> {
        let name = checked("a conversation's name", name.trim())?;
        if name.parse::<ConversationId>().is_ok() {
            return Err(Error::invalid(format!("`{name}` looks like an id, so it can't be a name")));
        }
        match self.by_name.get(&(parties, name.to_lowercase())).filter(|&&id| Some(id) != own) {
            Some(other) => Err(Error::conflict(format!("{other} is already called `{name}`"))),
            None => Ok(name),
        }
    }
}

fn add(batch: &mut Batch<'_>, being: BeingId, event: impl Into<Event>) -> Seq {
    batch.add(Draft::new(Stream::Conversations, event).owned_by(Owner::Being(being)))
}

fn checked(what: &str, name: &str) -> Result<String> {
    if name.trim().is_empty() || name.chars().count() > LONGEST_NAME_CHARS || name.contains(char::is_control)
    {
        return Err(Error::invalid(format!(
            "{what} is one line of 1 to {LONGEST_NAME_CHARS} characters, and `{}` is not",
            text::brief(name).escape_debug()
        )));
    }
    Ok(name.to_owned())
}

fn key_hash((being, person): Parties, key: &str) -> Hash {
    Hash::of(format!("{} {key}", person.map_or(being.0, |person| person.0)).as_bytes())
}
