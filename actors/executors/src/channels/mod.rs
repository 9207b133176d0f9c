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

use silica_core::{Core, Error, Registry, Result, text};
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
