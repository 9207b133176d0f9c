//! Which conversations there are, and which one a message is for. Their histories are the core's.

mod state;

use silica_core::{
    Core, Error, Registry, Result,
    being::{self, Being},
    directory::Directory,
    text,
    tool::Call,
};
use silica_events::{BeingId, Chain, ConversationId, PersonId, Place, Seq, Stream};

pub use state::{Choice, Conversations, Listing};

/// Adds the list of conversations.
pub(crate) fn register(registry: &mut Registry) {
    registry.entity::<Conversations>(|stream| stream == Stream::Conversations);
}

/// Finds the conversation with this id or name. A name must be unique among those of `being`, or of all beings.
pub fn find(core: &Core, being: Option<BeingId>, name: &str) -> Result<Listing> {
    let (list, name) = (core.entity::<Conversations>(()), name.trim());
    let mut found: Vec<Listing> = match name.parse::<ConversationId>() {
        Ok(id) => {
            let first = core.being_entry(BeingId(id.0)).ok().map(|being| Listing::first_of(being.id));
            list.read(|list| list.listed(id).cloned())?.or(first).into_iter().collect()
        }
        Err(_) => {
            let wanted = name.to_lowercase();
            let is_named = |it: &&Listing| it.name.as_ref().is_some_and(|name| name.to_lowercase() == wanted);
            list.read(|list| list.listings().filter(is_named).cloned().collect())?
        }
    };
    found.retain(|listing| being.is_none_or(|being| listing.being == being));
    let ids = text::list(found.iter().map(|listing| listing.id().to_string()));
    match (found.pop(), text::brief(name)) {
        (Some(listing), _) if found.is_empty() => with_use(core, listing),
        (Some(_), name) => Err(Error::ambiguous(format!("several conversations are called `{name}`: {ids}"))),
        (None, name) => Err(Error::not_found(format!(
            "there is no conversation `{name}`; `silica conversations` lists them"
        ))),
    }
}

/// The conversations that pass a test, the last used first. A first conversation counts once it has a turn.
pub fn list(
    core: &Core,
    being: Option<BeingId>,
    is_wanted: impl Fn(&Listing) -> bool,
) -> Result<Vec<Listing>> {
    let beings: Vec<BeingId> = match being {
        Some(being) => vec![being],
        None => core.entity::<Directory>(()).read(|all| all.beings().map(|being| being.id).collect())?,
    };
    let is_listed = |it: &&Listing| being.is_none_or(|being| it.being == being) && is_wanted(it);
    let (mut all, firsts): (Vec<_>, Vec<_>) = core.entity::<Conversations>(()).read(|list| {
        let firsts = beings.iter().filter_map(|&being| list.get(being, ConversationId::first_of(being)));
        let others = list.listings().filter(|it| !it.is_first()).filter(is_listed);
        (others.cloned().collect(), firsts.filter(&is_wanted).collect())
    })?;
    for first in firsts {
        all.extend(Some(with_use(core, first)?).filter(|first| first.first_turn.is_some()));
    }
    all.sort_unstable_by_key(|listing| std::cmp::Reverse(listing.used.0));
    Ok(all)
}

/// Completes the listing of a first conversation, whose turns only its being's state knows.
pub fn with_use(core: &Core, listing: Listing) -> Result<Listing> {
    if !listing.is_first() {
        return Ok(listing);
    }
    let (first_turn, last) = core.entity::<Being>(listing.being).read(|being| {
        let open = || being.turns_in(listing.id()).map(|turn| turn.id);
        let finished = || being.first.turns.iter().map(|finished| finished.turn);
        (finished().chain(open()).next(), finished().next_back().max(open().next_back()))
    })?;
    let last = last.unwrap_or(listing.being.0);
    Ok(Listing { first_turn, used: (last, core.log.envelope(last)?.time), ..listing })
}

/// The conversation that a call is made in. Outside of any, it is the one that the call's folder has, if any.
pub fn of_call(call: &Call) -> Result<Option<Place>> {
    if let Some(place) = call.place()? {
        return Ok(Some(place));
    }
    let (being, dir) = (call.being().id, call.surroundings().dir.as_deref());
    let choice = Choice { being, name: None, dir, person: None };
    Ok(call.core().entity::<Conversations>(()).read(|list| list.chosen(choice))??.map(|it| it.place))
}

/// The conversation in which a chain of turns began, unless it was deleted. Messages that come back to its being
/// along the chain belong there.
pub(crate) fn origin(core: &Core, chain: Chain) -> Result<Option<Listing>> {
    let Some(place) = being::place_of(&core.log, chain.root)? else { return Ok(None) };
    core.entity::<Conversations>(()).read(|list| list.listed(place.conversation).cloned())
}

/// Tells whose conversation an event is in. It reads the log only if anyone but the user has a conversation.
#[derive(Clone)]
pub struct People(Option<Core>);

impl People {
    /// Covers the events that were appended before this call.
    pub fn of(core: &Core) -> Result<Self> {
        let any = core.entity::<Conversations>(()).read(|list| list.people().next().is_some())?;
        Ok(Self(any.then(|| core.clone())))
    }

    /// The person in whose conversation an event happened, if any.
    pub fn of_event(&self, event: Seq) -> Result<Option<PersonId>> {
        let Some(core) = &self.0 else { return Ok(None) };
        Ok(being::place_of_event(&core.log, event)?.and_then(|place| place.person))
    }

    /// Whether a call may be shown an event. The user's own call sees all. A being sees only the events of the
    /// person whom it is talking to, and otherwise those of no person.
    pub fn visible_to(call: &Call) -> Result<impl Fn(Seq) -> Result<bool> + Send + use<>> {
        let (people, person, by_user) = (Self::of(call.core())?, call.person()?, call.by_user());
        Ok(move |event| Ok(by_user || people.of_event(event)? == person))
    }
}
