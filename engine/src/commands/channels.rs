//! Adding, listing and removing channels: the bots on chat services through which the user talks to a being.

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result};
use silica_events::ChannelId;
use silica_executors::channels::{self, Listing};

use super::{Command, Context, Items, SecretValue};

/// A channel, without its token.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChannelView {
    /// The channel's id.
    pub id: ChannelId,
    /// Its service: `telegram` or `matrix`.
    pub kind: String,
    /// The name by which the bot is found there.
    pub bot: String,
    /// The name of the being that gets the messages.
    pub being: String,
    /// The name of the account that is paired, if any.
    pub user: Option<String>,
    /// What the user sends the bot as `/pair CODE`. It holds for a day, until it is used or guessed at too often.
    pub code: Option<String>,
    /// A link that sends the bot that code, if the service has such links.
    pub pairing_link: Option<String>,
    /// Whether this engine fetches messages. Only one that resumes its work does.
    pub listening: bool,
    /// Why the channel doesn't work, if it doesn't.
    pub problem: Option<String>,
}

impl ChannelView {
    fn of(core: &Core, listing: Listing) -> Result<Self> {
        let (state, hold) = (listing.state(core)?, listing.hold(core)?);
        let (code, Listing { id, config, .. }) = (listing.code(core, &state), listing);
        let link = channels::kind(&config.kind)?.pairing_link;
        let is_stuck = state.pairing.is_none() && code.is_none();
        let [receiving, sending] = state.failures;
        let problem = hold.map(str::to_owned).or(receiving).or(sending).or(state.refusal);
        Ok(Self {
            id,
            pairing_link: code.as_deref().and_then(|code| link(&config.name, code)),
            kind: config.kind,
            bot: config.name,
            being: core.being_entry(config.being)?.name,
            user: state.pairing.map(|pairing| pairing.account.name),
            code,
            listening: core.is_resuming() && hold.is_none(),
            problem: problem
                .or(is_stuck.then(|| "its pairing code is no longer valid; add it again".to_owned())),
        })
    }

    pub(super) fn all(core: &Core) -> Result<Vec<Self>> {
        channels::listings(core)?.into_iter().map(|listing| Self::of(core, listing)).collect()
    }
}

/// Connects a bot, once its service has accepted the token. For a bot that already has a channel, it replaces the
/// token and keeps the paired user, or gives a new code if there is none.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct AddChannel {
    /// `telegram` or `matrix`.
    pub kind: String,
    /// The bot's token. It is stored as a secret.
    pub token: SecretValue,
    /// The base URL of the API. Matrix needs its homeserver's.
    pub url: Option<String>,
    /// The name or id of the being that gets the messages; the curator by default.
    pub being: Option<String>,
}

impl AddChannel {
    /// For the curator, at the service's usual URL.
    pub fn new(kind: impl Into<String>, token: impl Into<String>) -> Self {
        Self { kind: kind.into(), token: SecretValue(token.into()), url: None, being: None }
    }
}

impl Command for AddChannel {
    const METHOD: &'static str = "channels.add";
    type Output = ChannelView;
    type Item = ();

    async fn run(self, Context { core, channel, .. }: &Context<()>) -> Result<ChannelView> {
        let being =
            self.being.as_deref().map(|name| core.find_being(name)).transpose()?.map(|being| being.id);
        let bot = (self.kind.as_str(), self.url.as_deref(), self.token.0.as_str());
        ChannelView::of(core, channels::add(core, bot, being, channel).await?)
    }
}

/// Lists the channels, oldest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ListChannels {}

impl Command for ListChannels {
    const METHOD: &'static str = "channels.list";
    const WHILE_STALLED: bool = true;
    type Output = Items<ChannelView>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<ChannelView>> {
        Ok(Items { items: ChannelView::all(core)? })
    }
}

/// Removes a channel and its token. Its conversations stay.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoveChannel {
    /// The channel's id, its bot's name, or its kind.
    pub id: String,
}

impl Command for RemoveChannel {
    const METHOD: &'static str = "channels.remove";
    type Output = super::Done;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<super::Done> {
        channels::remove(core, &self.id).await?;
        Ok(super::Done {})
    }
}
