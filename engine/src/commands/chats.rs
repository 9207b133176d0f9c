//! Reading the chats of beings and groups, and handing a file to those in one.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use silica_core::{Core, Error, Result, being::conversation};
use silica_events::{
    ChatId, MessageReceived, Payload, ReplyStopped, Seq, Stream, Topic, TurnFinished, TurnOutcome,
};
use silica_executors::undo;
use silica_features::chat::overview;

use super::{Command, Context, Items};

pub use silica_features::chat::overview::{Outline as ChatOutline, Posted};

const MAX_CHATS: usize = 100;
const PAGE_MESSAGES: usize = 50;
const EVENTS_PER_DELIVERY: u64 = 6;
/// How far before the end of a turn its `reply_stopped` is looked for.
const EVENTS_AT_END: usize = 16;
/// As base64, it still fits a line of the socket.
const MAX_FILE_BYTES: usize = 10 << 20;

/// Lists the 100 chats that were last used, the latest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ListChats {}

impl Command for ListChats {
    const METHOD: &'static str = "chats.list";
    const WHILE_STALLED: bool = true;
    type Output = Items<ChatOutline>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<ChatOutline>> {
        Ok(Items { items: overview::latest(core, MAX_CHATS)? })
    }
}

/// Reads a chat's latest 50 messages. It marks nothing as read.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ReadChat {
    /// The chat's id.
    pub chat: ChatId,
    /// The `next` of a later page.
    pub before: Option<Seq>,
}

impl ReadChat {
    /// Reads the chat's latest page.
    pub fn new(chat: ChatId) -> Self {
        Self { chat, before: None }
    }
}

/// A page of a chat.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChatPage {
    /// The chat.
    pub chat: ChatOutline,
    /// The messages, oldest first.
    pub items: Vec<Posted>,
    /// The `before` of the page with earlier messages.
    pub next: Option<Seq>,
    /// Those of the messages that are unread in the user's inbox, each with its notice.
    pub unread: Vec<(Seq, Seq)>,
    /// The turns that these messages woke, and that failed or were cancelled.
    pub unanswered: Vec<Unanswered>,
    /// Those of the messages' turns that were undone.
    pub undone: Vec<Seq>,
}

/// A turn in a chat that ended without a reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unanswered {
    /// The message that woke it.
    pub message: Seq,
    /// The turn's id.
    pub turn: Seq,
    /// The name of its being.
    pub being: String,
    /// Why it failed, unless it was cancelled.
    pub error: Option<Error>,
    /// What it had written when it was cancelled.
    pub text: Option<String>,
}

impl Unanswered {
    fn after(core: &Core, post: &Posted, members: usize) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        // The deliveries follow the message in its batch, with a few events each.
        let end = core.log.head().0.min(post.id.0 + EVENTS_PER_DELIVERY * (members as u64 + 1));
        for seq in (post.id.0 + 1..=end).map(Seq) {
            let envelope = core.log.envelope(seq)?;
            if let Stream::Being(being) = envelope.stream
                && envelope.kind == MessageReceived::KIND
                && envelope.cause == Some(post.id)
                && let Some(place) = conversation::place_of(&core.log, seq)?
            {
                let finished = conversation::read(core, being, place.conversation, |it| {
                    let index = it.turns.binary_search_by_key(&seq, |turn| turn.turn).ok()?;
                    it.turns.get(index).map(|turn| turn.finished)
                })?;
                let Some(finished) = finished else { continue };
                let outcome = core.log.record(finished)?.get::<TurnFinished>().map(|it| it.outcome.clone());
                let Some(error) = outcome.as_ref().and_then(Error::of_turn) else { continue };
                let (error, mut text) = ((outcome != Some(TurnOutcome::Cancelled)).then_some(error), None);
                for earlier in core.log.envelopes_back(envelope.stream, Some(finished))?.take(EVENTS_AT_END) {
                    let record = core.log.record(earlier?.seq)?;
                    let stopped = record.get::<ReplyStopped>().filter(|stopped| stopped.turn == seq);
                    text = text.or_else(|| stopped.map(|stopped| stopped.text.clone()));
                }
                all.push(Self {
                    message: post.id,
                    turn: seq,
                    being: core.being_entry(being)?.name,
                    error,
                    text,
                });
            }
        }
        Ok(all)
    }
}

impl Command for ReadChat {
    const METHOD: &'static str = "chats.read";
    const WHILE_STALLED: bool = true;
    type Output = ChatPage;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<ChatPage> {
        super::blocking(core, move |core| {
            let chat = overview::outline(core, self.chat)?;
            let mut items = overview::posts(core, self.chat, self.before, PAGE_MESSAGES + 1)?;
            let has_more = items.len() > PAGE_MESSAGES;
            items.truncate(PAGE_MESSAGES);
            items.reverse();
            let (next, mut unread) = (items.first().filter(|_| has_more).map(|first| first.id), Vec::new());
            let (mut unanswered, mut undone) = (Vec::new(), Vec::new());
            for post in &items {
                unanswered.extend(Unanswered::after(core, post, chat.members.len())?);
                if let Some(turn) = post.turn
                    && undo::is_undone(core, turn)?
                {
                    undone.push(turn);
                }
                unread.extend(
                    super::inbox::unread_of(core, post.id, Topic::Message)?.map(|notice| (post.id, notice)),
                );
            }
            Ok(ChatPage { chat, items, next, unread, unanswered, undone })
        })
        .await
    }
}

/// Puts a file into the workspace of a being, or of each being in a chat, for a message to point to.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attach {
    /// A being's name or id, or a chat's id.
    pub to: String,
    /// The file's name.
    pub name: String,
    /// Its content, up to 10 MiB, in base64.
    pub base64: String,
}

/// A file that was attached.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attached {
    /// Where it is, relative to each workspace.
    pub path: String,
}

impl Command for Attach {
    const METHOD: &'static str = "attach";
    type Output = Attached;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Attached> {
        super::blocking(core, move |core| {
            let bytes = STANDARD.decode(&self.base64);
            let bytes =
                bytes.map_err(|error| Error::invalid(format!("the content is not base64: {error}")))?;
            if bytes.len() > MAX_FILE_BYTES {
                return Err(Error::limit(format!(
                    "an attached file has at most {} MiB",
                    MAX_FILE_BYTES >> 20
                )));
            }
            let names = match self.to.parse() {
                Ok(chat) => {
                    overview::outline(core, chat)?.members.into_iter().map(|(_, name)| name).collect()
                }
                Err(_) => vec![core.find_being(&self.to)?.name],
            };
            if names.is_empty() {
                return Err(Error::conflict(format!("no being is in {}", self.to)));
            }
            let workspaces: Vec<_> = names.iter().map(|name| core.home.workspace(name)).collect();
            Ok(Attached { path: silica_executors::files::attach(&workspaces, &self.name, &bytes)? })
        })
        .await
    }
}
