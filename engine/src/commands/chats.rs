//! Reading the chats of beings and groups, and handing a file to those in one.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use silica_core::{Error, Result};
use silica_events::{ChatId, Seq, Topic};
use silica_features::chat::overview;

use super::{Command, Context, Items};

pub use silica_features::chat::overview::{Outline as ChatOutline, Posted};

const MAX_CHATS: usize = 100;
const PAGE_MESSAGES: usize = 50;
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
            for post in &items {
                unread.extend(
                    super::inbox::unread_of(core, post.id, Topic::Message)?.map(|notice| (post.id, notice)),
                );
            }
            Ok(ChatPage { chat, items, next, unread })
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
