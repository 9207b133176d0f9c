//! The channels: connecting a bot, its pairing code, and how it is.

use askama::Template;
use silica_executors::channels::KINDS;
use silica_tools::silicon_manager::BeingView;

use crate::{
    commands::{AddChannel, ChannelView, ListChannels, RemoveChannel},
    console::{
        context::{PageContext, PageResult},
        send,
    },
};

#[derive(Template)]
#[template(path = "channels.html")]
struct ChannelsPage {
    page: PageContext,
    channels: Vec<ChannelView>,
    beings: Vec<BeingView>,
}

pub async fn page(page: PageContext) -> PageResult {
    let (channels, beings) = (page.engine.run(ListChannels {}).await?.items, page.beings().await?);
    page.frame("settings", "Channels").show(ChannelsPage { page, channels, beings }).await
}
