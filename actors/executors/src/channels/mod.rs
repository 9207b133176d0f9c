//! Channels: bots on chat services. This module speaks to the services and keeps the channels' state.
//!
//! A further service is one file that implements [`Service`], and its line in [`KINDS`].

mod api;
mod attachments;
mod briefing;
mod matrix;
mod service;
mod setup;
mod state;
mod telegram;

use silica_core::{Core, Error, Registry, Result, outbound::Sending, text};
use silica_events::{ChannelAdded, Seq, Stream};

use self::api::Api;
pub use self::{
    api::Failure,
    attachments::linked_files,
    service::{
        Account, Address, Choice, Content, File, Kind, Message, Poll, Press, Question, Received, RemoteFile,
        Service, Text, Update,
    },
    setup::{add, remove},
    state::{Channel, Listing, Pairing, listings, short_hash},
};

/// The services that a channel can be on.
pub const KINDS: &[Kind] = &[telegram::KIND, matrix::KIND];

pub(crate) fn register(registry: &mut Registry) {
    registry.entity::<state::Channels>(|stream| stream == Stream::Channels);
    registry.entity::<Channel>(|stream| matches!(stream, Stream::Channel(_)));
    briefing::register(registry);
}

/// The service with this name.
pub fn kind(name: &str) -> Result<&'static Kind> {
    KINDS.iter().find(|kind| kind.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
        let known = text::list(KINDS.iter().map(|kind| kind.name));
        Error::invalid(format!("that is no kind of channel; the kinds are {known}"))
    })
}

/// A client of a channel's service, with the token as it is stored now.
pub async fn connect(core: &Core, Listing { added, config, .. }: &Listing) -> Result<Box<dyn Service>> {
    let token = core.secrets.value(&config.secret).ok_or_else(|| {
        Error::not_found("its token is not stored in this home; add the channel again, which keeps its user")
    })?;
    open(core, config, token, Some(*added)).await
}

async fn open(
    core: &Core,
    config: &ChannelAdded,
    token: String,
    added: Option<Seq>,
) -> Result<Box<dyn Service>> {
    let open = kind(&config.kind)?.open;
    Ok(open(Api::new(core, config, token, added).await?))
}

/// Sends a short text to each channel's home chat while the log can't be written. Returns the records of what was
/// sent, to be appended when it can.
pub(crate) async fn send_unrecorded(core: &Core, markdown: &str) -> Vec<Sending> {
    let mut records = Vec::new();
    for listing in listings(core).unwrap_or_default() {
        records.extend(send_home(core, &listing, markdown).await);
    }
    records
}

async fn send_home(core: &Core, listing: &Listing, markdown: &str) -> Option<Sending> {
    let chat = listing.state(core).ok()?.home.filter(|_| listing.hold(core) == Ok(None))?;
    let to = Address { chat, key: uuid::Uuid::new_v4().to_string(), carries: Vec::new() };
    let token = core.secrets.value(&listing.config.secret)?;
    let mut api = Api::new(core, &listing.config, token, Some(listing.added)).await.ok()?;
    api.is_recorded = false;
    let record = api.sending("alert", Some(&to)).body(markdown.as_bytes());
    let service = (kind(&listing.config.kind).ok()?.open)(api);
    let text = service.render(markdown).pop()?;
    service.send(&to, &text, None).await.ok().map(|_| record)
}
