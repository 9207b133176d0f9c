//! Which channels there are, and what each has received and still owes its chats.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result, entities::Addressed};
use silica_events::{
    ChannelAdded, ChannelEvent, ChannelFailed, ChannelId, ChannelPaired, ChannelReceived, ChannelRemoved,
    ChannelSent, ConversationId, CopyResumed, Event, Hash, HomeCopied, ReceivedAs, Record, SentAs, Seq,
    Stream, Timestamp,
};
use silica_snapshots::Entity;

const CODE_LIFE: Duration = Duration::from_secs(24 * 3600);
/// No two of these look alike.
const CODE_SIGNS: &[u8; 32] = b"23456789ABCDEFGHJKLMNPQRSTUVWXYZ";
const CODE_LENGTH: usize = 10;
const MOST_GUESSES_EACH: usize = 5;
const MOST_GUESSES: usize = 100;
/// A service delivers again only what it has not had confirmed, which is far less than this.
const MOST_KEYS: usize = 1024;
const MOST_UNREAD: usize = 1000;

/// The list of channels.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Channels(pub BTreeMap<ChannelId, Listing>);

/// How a channel is set up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// The channel's id.
    pub id: ChannelId,
    /// The position of its latest `channel_added`.
    pub added: Seq,
    /// That event's time.
    pub time: Timestamp,
    /// That event.
    pub config: ChannelAdded,
}

impl Entity for Channels {
    const VERSION: u32 = 1;

    fn apply(&mut self, record: &Record) {
        if let Some(config) = record.get::<ChannelAdded>() {
            let (id, added) = (config.replaces.unwrap_or(ChannelId(record.seq())), record.seq());
            self.0.insert(id, Listing { id, added, time: record.time(), config: config.clone() });
        } else if let Some(removed) = record.get::<ChannelRemoved>() {
            self.0.remove(&removed.id);
        }
    }
}

impl Addressed for Channels {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Channels
    }
}

/// Every channel, oldest first.
pub fn listings(core: &Core) -> Result<Vec<Listing>> {
    if core.log.stream_head(Stream::Channels)? == Seq::START {
        return Ok(Vec::new());
    }
    core.entity::<Channels>(()).read(|channels| channels.0.values().cloned().collect())
}

/// The form in which an id on a service is remembered.
pub fn short_hash(id: &str) -> u64 {
    // Six bytes are exact as a number in JSON.
    Hash::of(id.as_bytes()).0.into_iter().take(6).fold(0, |hash, byte| (hash << 8) | u64::from(byte))
}

impl Listing {
    /// The channel's state.
    pub fn state(&self, core: &Core) -> Result<Channel> {
        core.entity::<Channel>(self.id).read(Channel::clone)
    }

    /// The code that pairs the channel, while one does. It is derived from the token, so that the log, which
    /// beings can read, doesn't hold it.
    pub fn code(&self, core: &Core, state: &Channel) -> Option<String> {
        let is_open = state.pairing.is_none()
            && state.guesses(self.added).len() < MOST_GUESSES
            && Duration::from_millis(core.clock().now().0.abs_diff(self.time.0)) < CODE_LIFE;
        let token = core.secrets.value(&self.config.secret).filter(|_| is_open)?;
        let hash = Hash::of(format!("pairing {} {token}", core.idempotency_key(self.added)).as_bytes());
        Some(
            hash.0
                .into_iter()
                .take(CODE_LENGTH)
                .map(|byte| char::from(CODE_SIGNS[usize::from(byte % 32)]))
                .collect(),
        )
    }

    /// When the home last became a copy with this channel in it. What was written before was for the original.
    pub fn copied_at(&self, core: &Core) -> Result<Option<Timestamp>> {
        let records = core.log.stream(Stream::Lineage, self.id.0).collect::<Result<Vec<_>, _>>()?;
        Ok(records.iter().rfind(|record| record.is::<HomeCopied>()).map(|record| record.time()))
    }

    /// Why this home leaves the channel alone, if it does.
    pub fn hold(&self, core: &Core) -> Result<Option<&'static str>> {
        if core.is_before_fork(self.added) {
            return Ok(Some(
                "this home is a fork, and the bot is the original's; add it again to take it over",
            ));
        }
        let records = core.log.stream(Stream::Lineage, self.added).collect::<Result<Vec<_>, _>>()?;
        let last = records.iter().rfind(|record| record.is::<HomeCopied>() || record.is::<CopyResumed>());
        let is_held = last.is_some_and(|record| record.is::<HomeCopied>());
        Ok(is_held.then_some("this home is a restored backup that has not been resumed"))
    }
}

/// The account that counts as the user.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pairing {
    /// The account's id and name.
    pub account: ChannelPaired,
    /// The position of the `channel_paired`.
    pub event: Seq,
}

/// What a channel has received, and what it owes its chats. A chat is named by the service's id for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Channel {
    /// The user, once the code was sent.
    pub pairing: Option<Pairing>,
    /// The chat for what belongs to no other.
    pub home: Option<String>,
    /// The last `channel_added` whose code was guessed at, and the sender of each guess.
    guesses: (Seq, Vec<u64>),
    /// The latest updates that were acted on.
    keys: VecDeque<u64>,
    /// The service's position after the updates that were acted on.
    pub cursor: Option<String>,
    /// Whether anything was received or sent since the cursor was stored.
    pub is_cursor_stale: bool,
    /// Each chat's conversation.
    pub conversations: BTreeMap<String, ConversationId>,
    /// The chats that were told that they are encrypted.
    pub encrypted: BTreeSet<String>,
    /// The turn that `/undo` has yet to undo, and the chat that asked.
    pub undo: Option<(Seq, String)>,
    /// The turns and responses whose text has yet to reach a chat.
    pub owed: BTreeMap<Seq, String>,
    /// Notices are sent in order, and this is the last one.
    pub through: Seq,
    /// The notices that reached the home chat since the user last wrote there.
    pub unread: VecDeque<Seq>,
    /// What was sent only in part, and how many of its parts.
    pub partial: Option<(Seq, u32)>,
    /// The questions that were sent and don't show their outcome yet, each with its chat and its message.
    pub questions: BTreeMap<Seq, (String, Option<String>)>,
    /// Why receiving fails, and why sending does.
    pub failures: [Option<String>; 2],
    /// Why the service refused the last thing that was sent.
    pub refusal: Option<String>,
    /// Whether the user was told of the present failures.
    pub is_reported: bool,
    /// The last notice of a failure, and its reason.
    pub last_report: Option<(Seq, String)>,
}

impl Entity for Channel {
    const VERSION: u32 = 1;

    fn apply(&mut self, record: &Record) {
        let (Some(Event::Channel(event)), seq) = (&record.event, record.seq()) else { return };
        match event.clone() {
            ChannelEvent::ChannelPaired(account) => {
                (self.pairing, self.through) = (Some(Pairing { account, event: seq }), seq);
            }
            ChannelEvent::ChannelReceived(received) => self.receive(received),
            ChannelEvent::ChannelResponded(response) => {
                self.owed.insert(seq, response.chat);
                self.undo = None;
            }
            ChannelEvent::ChannelSynced(synced) => {
                (self.cursor, self.is_cursor_stale) = (Some(synced.cursor), false)
            }
            ChannelEvent::ChannelSent(sent) => self.send(sent),
            ChannelEvent::ChannelFailed(ChannelFailed { sending, reason, notice, .. }) => {
                if let Some(notice) = notice {
                    (self.is_reported, self.last_report) = (true, Some((notice, reason.clone())));
                }
                self.failures[usize::from(sending)] = Some(reason);
            }
            ChannelEvent::ChannelRecovered(recovered) => {
                self.failures[usize::from(recovered.sending)] = None;
                self.is_reported &= self.failures.iter().any(Option::is_some);
            }
            ChannelEvent::ChannelAdded(_) | ChannelEvent::ChannelRemoved(_) => {}
        }
    }
}

impl Addressed for Channel {
    type Id = ChannelId;

    fn stream(id: ChannelId) -> Stream {
        Stream::Channel(id)
    }
}

impl Channel {
    fn receive(&mut self, ChannelReceived { key, chat, effect }: ChannelReceived) {
        push_bounded(&mut self.keys, key, MOST_KEYS);
        self.is_cursor_stale = true;
        match effect {
            ReceivedAs::Message { turn, conversation } => {
                if self.home.as_ref() == Some(&chat) {
                    self.unread.clear();
                }
                self.owed.insert(turn, chat.clone());
                self.conversations.insert(chat, conversation);
            }
            ReceivedAs::NewConversation => _ = self.conversations.remove(&chat),
            ReceivedAs::Undo(turn) => self.undo = Some((turn, chat)),
            ReceivedAs::Home => self.home = Some(chat),
            ReceivedAs::Encrypted => _ = self.encrypted.insert(chat),
            ReceivedAs::WrongCode { offer, sender } if offer == self.guesses.0 => self.guesses.1.push(sender),
            ReceivedAs::WrongCode { offer, sender } => self.guesses = (offer, vec![sender]),
            ReceivedAs::Other => {}
        }
    }

    fn send(&mut self, ChannelSent { subject, chat, what, refusal }: ChannelSent) {
        (self.partial, self.is_cursor_stale) = (None, true);
        match what {
            SentAs::Parts(count) => self.partial = Some((subject, count)),
            SentAs::Reply => _ = self.owed.remove(&subject),
            SentAs::Notice => {
                self.through = subject;
                if refusal.is_none() && self.home == Some(chat) {
                    push_bounded(&mut self.unread, subject, MOST_UNREAD);
                }
            }
            SentAs::Question(message) => _ = self.questions.insert(subject, (chat, message)),
            SentAs::Outcome => {
                // A question that can't be edited, as when the user has deleted it, is no fault of the channel's.
                self.questions.remove(&subject);
                return;
            }
        }
        self.refusal = refusal;
    }

    fn guesses(&self, offer: Seq) -> &[u64] {
        if self.guesses.0 == offer { &self.guesses.1 } else { &[] }
    }

    /// Whether a sender may still try the code of this `channel_added`.
    pub fn may_guess(&self, offer: Seq, sender: u64) -> bool {
        self.guesses(offer).iter().filter(|&&earlier| earlier == sender).count() < MOST_GUESSES_EACH
    }

    /// Whether the update with this key was acted on.
    pub fn has_received(&self, key: u64) -> bool {
        self.keys.contains(&key)
    }

    /// The service's id of the user.
    pub fn user(&self) -> Option<&str> {
        self.pairing.as_ref().map(|pairing| pairing.account.user.as_str())
    }

    /// The chat that has this conversation.
    pub fn chat_of(&self, conversation: ConversationId) -> Option<&String> {
        self.conversations.iter().find(|(_, its)| **its == conversation).map(|(chat, _)| chat)
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, most: usize) {
    queue.push_back(item);
    if queue.len() > most {
        queue.pop_front();
    }
}
