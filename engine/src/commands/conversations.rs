//! Listing, searching, creating, renaming, summarising, exporting and deleting conversations.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    path::PathBuf,
};

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result, USER,
    being::{self, Being, conversation::turn_of},
    directory::Directory,
    text, turn,
};
use silica_events::{
    BeingId, Chain, ConversationId, Envelope, MessageAdded, MessageReceived, ModelResponded, Payload,
    PersonMet, Seq, Stream, Timestamp, TurnAnswered, TurnPurpose,
};
use silica_features::{
    conversation::{self, Choice, Conversations, Listing},
    page::{Page, Paged},
    search::{self, Collection, EntryView},
};

use super::{Asked, Command, Context, Follow, Forget, Items, Update, ask, history};

const USUAL_LISTED: usize = 500;
const USUAL_HITS: usize = 20;
const TITLE_BYTES: usize = 80;
/// Recent messages come from this many conversations, are at most this many, and are at most this long.
const RECENT_CONVERSATIONS: usize = 50;
const RECENT_MESSAGES: usize = 200;
const RECENT_BYTES: usize = 16 << 10;

/// A conversation, without its turns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ConversationView {
    /// The conversation's id.
    pub id: ConversationId,
    /// Its name, or its id if it was given none.
    pub name: String,
    /// Its name, or else the start of its first message.
    pub title: String,
    /// The being's name.
    pub being: String,
    /// Its folder, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dir: Option<String>,
    /// The person whose conversation it is, unless it is the user's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    /// When it was last written to.
    pub time: Timestamp,
}

impl ConversationView {
    pub(super) fn of(core: &Core, listing: Listing) -> Result<Self> {
        let id = listing.id();
        let Listing { place, being, name, dir, first_turn, used: (_, time) } = listing;
        let title = match (&name, first_turn) {
            (Some(name), _) => name.clone(),
            (None, Some(turn)) => {
                let message = core.text_at(turn)?;
                text::excerpt(message.trim().lines().next().unwrap_or_default(), TITLE_BYTES)
            }
            (None, None) => "New conversation".to_owned(),
        };
        let met = place.person.map(|person| core.log.record(person.0)).transpose()?;
        let person = met.and_then(|met| Some(met.get::<PersonMet>()?.name.clone()));
        let name = name.unwrap_or_else(|| id.to_string());
        Ok(Self { id, name, title, being: core.being_entry(being)?.name, dir, person, time })
    }
}

fn being_id(core: &Core, name: Option<&str>) -> Result<Option<BeingId>> {
    name.map(|name| Ok(core.find_being(name)?.id)).transpose()
}

fn find(core: &Core, being: Option<&str>, name: &str) -> Result<Listing> {
    conversation::find(core, being_id(core, being)?, name)
}

/// Lists conversations, the last used first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ListConversations {
    /// Only this being's.
    pub being: Option<String>,
    /// Only this person's.
    pub person: Option<String>,
    /// The `next` of the page before.
    pub offset: Option<usize>,
    /// At most this many; 500 by default.
    pub limit: Option<usize>,
}

impl Command for ListConversations {
    const METHOD: &'static str = "conversations.list";
    const WHILE_STALLED: bool = true;
    type Output = Paged<ConversationView>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Self::Output> {
        super::blocking(core, move |core| {
            let people: Vec<_> = core.entity::<Conversations>(()).read(|list| {
                let named = list.people().filter(|(_, name, _)| self.person.as_deref() == Some(*name));
                named.map(|(.., person)| Some(person)).collect()
            })?;
            let is_wanted = |it: &Listing| self.person.is_none() || people.contains(&it.place.person);
            let all = conversation::list(core, being_id(core, self.being.as_deref())?, is_wanted)?;
            let (offset, limit) = (self.offset.unwrap_or(0), self.limit.unwrap_or(USUAL_LISTED).max(1));
            let next = Some(offset.saturating_add(limit)).filter(|&next| next < all.len());
            let items = all.into_iter().skip(offset).take(limit).map(|it| ConversationView::of(core, it));
            Ok(Paged { items: items.collect::<Result<_>>()?, next })
        })
        .await
    }
}

/// Searches the messages and replies of all conversations, best match first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SearchConversations {
    /// The words to look for.
    pub query: String,
    /// Only this being's.
    pub being: Option<String>,
    /// Only this person's.
    pub person: Option<String>,
    /// The `next` of the page before.
    pub offset: Option<usize>,
    /// At most this many; 20 by default.
    pub limit: Option<usize>,
}

impl SearchConversations {
    /// A search of every conversation.
    pub fn new(query: impl Into<String>) -> Self {
        Self { query: query.into(), ..Self::default() }
    }
}

/// A message or a reply that was found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Found {
    /// The conversation's name, or its id if it was given none.
    pub conversation: String,
    /// The conversation's id.
    pub conversation_id: ConversationId,
    /// The being's name.
    pub being: String,
    /// The turn's id.
    pub turn: Seq,
    /// Who wrote it: a being's name, or `user-0`.
    pub from: String,
    /// When it was written.
    pub time: Timestamp,
    /// The part of the text that matches.
    pub content: String,
}

impl Command for SearchConversations {
    const METHOD: &'static str = "conversations.search";
    type Output = Paged<Found>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Self::Output> {
        if self.query.trim().is_empty() {
            return Err(Error::invalid("`query` is empty; give some words"));
        }
        let page = Page { offset: self.offset, limit: self.limit }.or_limit(USUAL_HITS);
        let is_wanted = |envelope: &Envelope| matches!(spoken_in(core, envelope), Ok(Some(_)));
        let within = self.collections(core)?;
        let hits = search::search_where(core, &within, &self.query, page.needs(), is_wanted).await?;
        page.view(hits, |hit| {
            let envelope = core.log.envelope(hit.id)?;
            let gone = || Error::conflict("a conversation was deleted during the search");
            let (turn, listing) = spoken_in(core, &envelope)?.ok_or_else(gone)?;
            let EntryView { being, from, content, .. } = EntryView::of_hit(core, hit, &self.query)?;
            Ok(Found {
                conversation_id: listing.id(),
                conversation: listing.name.unwrap_or_else(|| listing.place.conversation.to_string()),
                being: being.unwrap_or_default(),
                turn,
                from: from.unwrap_or_else(|| USER.to_owned()),
                time: envelope.time,
                content,
            })
        })
    }
}

impl SearchConversations {
    fn collections(&self, core: &Core) -> Result<Vec<Collection>> {
        let only = being_id(core, self.being.as_deref())?;
        let mut all = Vec::new();
        if self.person.is_none() {
            core.entity::<Directory>(()).read(|list| all.extend(list.beings().map(|it| (it.id, None))))?;
        }
        core.entity::<Conversations>(()).read(|list| {
            let people =
                list.people().filter(|(_, name, _)| self.person.as_deref().is_none_or(|it| it == *name));
            all.extend(people.map(|(being, _, person)| (being, Some(person))));
        })?;
        all.retain(|(being, _)| only.is_none_or(|only| only == *being));
        Ok(all.into_iter().map(|(being, person)| Collection::conversations_with(being, person)).collect())
    }
}

/// The turn and the conversation of a message or a reply. A summary is neither.
fn spoken_in(core: &Core, envelope: &Envelope) -> Result<Option<(Seq, Listing)>> {
    let kinds = [MessageReceived::KIND, MessageAdded::KIND, ModelResponded::KIND, TurnAnswered::KIND];
    let Some(turn) = turn_of(&core.log, envelope.seq)?.filter(|_| kinds.contains(&envelope.kind)) else {
        return Ok(None);
    };
    let subject = core.log.record(turn)?.get::<MessageReceived>().map(|message| message.subject);
    let place =
        being::place_of(&core.log, turn)?.filter(|_| !matches!(subject, Some(TurnPurpose::Summary { .. })));
    let (Some(place), Stream::Being(being)) = (place, envelope.stream) else {
        return Ok(None);
    };
    let listing = core.entity::<Conversations>(()).read(|list| list.get(being, place.conversation))?;
    Ok(listing.map(|listing| (turn, listing)))
}

/// Starts a conversation. Without a name, it takes over its folder's messages. Earlier ones can be resumed.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NewConversation {
    /// The being's name or id.
    #[serde(default = "ask::curator")]
    pub being: String,
    /// The conversation's name.
    pub name: Option<String>,
    /// The absolute path of its folder.
    pub dir: Option<PathBuf>,
    /// The person whose conversation it is, as in [`Ask`](super::Ask).
    pub person: Option<String>,
}

impl NewConversation {
    /// A conversation without a name or a folder.
    pub fn new(being: impl Into<String>) -> Self {
        Self { being: being.into(), name: None, dir: None, person: None }
    }
}

impl Command for NewConversation {
    const METHOD: &'static str = "new_conversation";
    type Output = ConversationView;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<ConversationView> {
        let (being, settings) = (core.find_being(&self.being)?.id, core.settings()?);
        let dir = self.dir.map(|dir| ask::folder(core, &dir)).transpose()?;
        let (name, person) = (self.name.as_deref(), self.person.as_deref());
        let choice = Choice { being, name, dir: dir.as_deref(), person };
        let list = core.entity::<Conversations>(());
        let place = list.decide_now(|list, batch| list.open(batch, &settings.limits, choice))?;
        ConversationView::of(core, conversation::find(core, None, &place.conversation.to_string())?)
    }
}

/// Gives a conversation a name.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RenameConversation {
    /// The conversation's id or name.
    pub conversation: String,
    /// Its being, if others have a conversation of that name.
    pub being: Option<String>,
    /// The new name.
    pub name: String,
}

impl Command for RenameConversation {
    const METHOD: &'static str = "conversations.rename";
    type Output = ConversationView;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<ConversationView> {
        let listing = find(core, self.being.as_deref(), &self.conversation)?;
        core.entity::<Conversations>(())
            .decide_now(|list, batch| list.rename(batch, &listing, &self.name))?;
        ConversationView::of(core, conversation::find(core, None, &listing.id().to_string())?)
    }
}

/// Replaces a conversation's history in the model's prompt with a summary, which is the reply.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CompactConversation {
    /// The conversation's id or name.
    pub conversation: String,
    /// Its being, if others have a conversation of that name.
    pub being: Option<String>,
}

impl Command for CompactConversation {
    const METHOD: &'static str = "conversations.compact";
    type Output = Asked;
    type Item = Update;

    async fn run(self, context: &Context<Update>) -> Result<Asked> {
        let (core, settings) = (&context.core, context.core.settings()?);
        let Listing { being, place, .. } = find(core, self.being.as_deref(), &self.conversation)?;
        let last = being::conversation::read(core, being, place.conversation, |it| {
            Some(it.thread.steps.last()?.id)
        })?;
        let last = last.ok_or_else(|| Error::conflict("the conversation has nothing new to summarise"))?;
        loop {
            let (turn, is_new) = core.entity::<Being>(being).decide_now(|state, batch| {
                let chain = Chain { root: batch.next_seq(), hops: 0 };
                let turn =
                    turn::request_summary(state, batch, &settings.limits, (being, place), last, chain)?;
                Ok((turn, turn == chain.root))
            })?;
            let summarised = Follow { turn }.run(context).await?;
            // A summary that was already under way may end before the last step.
            let is_left = being::conversation::read(core, being, place.conversation, |it| {
                it.thread.steps.iter().any(|step| step.id == last)
            })?;
            if is_new || !is_left {
                return Ok(summarised);
            }
        }
    }
}

/// Lists the user's latest messages to beings, oldest first, for a line editor's history.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RecentMessages {}

impl Command for RecentMessages {
    const METHOD: &'static str = "recent_messages";
    const WHILE_STALLED: bool = true;
    type Output = Items<String>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<String>> {
        super::blocking(core, |core| {
            let mut turns = BTreeSet::new();
            for listing in conversation::list(core, None, |it| it.place.person.is_none())?
                .iter()
                .take(RECENT_CONVERSATIONS)
            {
                being::conversation::read(core, listing.being, listing.id(), |it| {
                    turns.extend(it.turns.iter().rev().take(RECENT_MESSAGES).map(|it| it.turn));
                })?;
            }
            let mut items = Vec::new();
            for &turn in turns.iter().rev().take(RECENT_MESSAGES).rev() {
                let record = core.log.record(turn)?;
                let is_wanted =
                    |it: &&MessageReceived| it.subject == TurnPurpose::User && it.text.len() <= RECENT_BYTES;
                items.extend(record.get().filter(is_wanted).map(|message| message.text.clone()));
            }
            Ok(Items { items })
        })
        .await
    }
}

/// Writes a whole conversation as Markdown.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExportConversation {
    /// The conversation's id or name.
    pub conversation: String,
    /// Its being, if others have a conversation of that name.
    pub being: Option<String>,
}

/// A conversation as Markdown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExportedConversation {
    /// The conversation's id.
    pub id: ConversationId,
    /// The document.
    pub markdown: String,
}

impl Command for ExportConversation {
    const METHOD: &'static str = "conversations.export";
    const WHILE_STALLED: bool = true;
    type Output = ExportedConversation;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<ExportedConversation> {
        super::blocking(core, move |core| {
            let listing = find(core, self.being.as_deref(), &self.conversation)?;
            let (view, zone) = (ConversationView::of(core, listing.clone())?, silica_core::when::zone(core)?);
            let (mut turns, mut before) = (BTreeMap::new(), None);
            loop {
                let (items, next) = history::exchanges(core, &listing, before, usize::MAX)?;
                turns.extend(items.into_iter().map(|exchange| (exchange.turn, exchange)));
                let Some(next) = next else { break };
                before = Some(next);
            }
            let user = view.person.as_deref().unwrap_or("You");
            let folder = view.dir.as_ref().map(|dir| format!(", in {dir}")).unwrap_or_default();
            let mut markdown = format!("# {}\n\n{}, with {}{folder}\n", view.title, view.id, view.being);
            for exchange in turns.values() {
                let time = zone.local(exchange.time.to_utc()).format("%Y-%m-%d %H:%M");
                let _never_fails =
                    write!(markdown, "\n## {user}, {time}\n{}", exchange.markdown(user, &view.being));
            }
            Ok(ExportedConversation { id: view.id, markdown })
        })
        .await
    }
}

/// Stops a conversation's turns, forgets what was said in it, and takes it off the list. The memories, notes and
/// cards that it made stay.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeleteConversation {
    /// The conversation's id or name.
    pub conversation: String,
    /// Its being, if others have a conversation of that name.
    pub being: Option<String>,
}

/// A conversation that was deleted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeletedConversation {
    /// The conversation's id.
    pub id: ConversationId,
}

impl Command for DeleteConversation {
    const METHOD: &'static str = "conversations.delete";
    type Output = DeletedConversation;
    type Item = ();

    async fn run(self, context: &Context<()>) -> Result<DeletedConversation> {
        let core = &context.core;
        let listing = find(core, self.being.as_deref(), &self.conversation)?;
        let (id, context) = (listing.id(), Context::new(core.clone(), context.channel.clone(), None));
        Forget::conversation(id).keep_work().run(&context).await.map(|_| DeletedConversation { id })
    }
}
