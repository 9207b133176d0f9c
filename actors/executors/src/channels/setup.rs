//! Adding and removing a channel.

use silica_core::{Core, Error, Result, blocking::blocking, secrets::Stored, text};
use silica_events::{BeingId, ChannelAdded, ChannelId, ChannelRemoved, ChannelSynced, Draft, Stream};
use url::Url;

use super::{
    Failure,
    state::{Channels, Listing, listings, short_hash},
};

const MOST_CHANNELS: usize = 32;

/// Checks a bot's token with its service, stores it as a secret, and records the channel. A bot that already has
/// a channel keeps it, with its user, its chats and by default its being.
pub async fn add(
    core: &Core,
    (kind, url, token): (&str, Option<&str>, &str),
    being: Option<BeingId>,
    front_end: &str,
) -> Result<Listing> {
    let (kind, token) = (super::kind(kind)?, token.trim());
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::invalid("a bot's token is one word of ASCII letters, digits and signs"));
    }
    let url = url.map(str::trim).filter(|url| !url.is_empty()).or(kind.url).ok_or_else(|| {
        Error::invalid(format!(
            "{} needs the URL of its server, such as https://matrix.example.org",
            kind.title
        ))
    })?;
    if Some(url) == kind.url && !(kind.is_token)(token) {
        return Err(Error::invalid(format!(
            "that is not the token of a {} bot, so it was not sent",
            kind.title
        )));
    }
    let mut config = ChannelAdded {
        replaces: None,
        kind: kind.name.to_owned(),
        url: base_url(url)?,
        bot: String::new(),
        name: String::new(),
        secret: String::new(),
        being: core.find_being(silica_core::directory::CURATOR)?.id,
        channel: front_end.to_owned(),
    };
    let failed = |failure: Failure| Error::failed(format!("the bot can't be used: {}", failure.reason));
    let bot = super::open(core, &config, token.to_owned(), None).await?.identify().await.map_err(failed)?;
    config.secret = format!("{}_BOT_{:012X}", kind.name.to_uppercase(), short_hash(&bot.id));
    (config.bot, config.name) = (bot.id, bot.name);
    let all = listings(core)?;
    let earlier = all.iter().find(|listing| listing.config.secret == config.secret);
    config.being = being.or(earlier.map(|earlier| earlier.config.being)).unwrap_or(config.being);
    let cursor = match earlier {
        Some(_) => None,
        None if all.len() >= MOST_CHANNELS => {
            return Err(Error::limit(format!("there are at most {MOST_CHANNELS} channels; remove one")));
        }
        None => {
            super::open(core, &config, token.to_owned(), None).await?.first_cursor().await.map_err(failed)?
        }
    };
    store(core, &config.secret, Some(Stored { value: token.to_owned(), hosts: Vec::new() })).await?;
    let id = core.entity::<Channels>(()).decide_now(|channels, batch| {
        let replaces = channels.0.values().find(|it| it.config.secret == config.secret).map(|it| it.id);
        let added = batch.add(Draft::new(Stream::Channels, ChannelAdded { replaces, ..config }));
        if let Some(cursor) = cursor.filter(|_| replaces.is_none()) {
            batch.add(
                Draft::new(Stream::Channel(ChannelId(added)), ChannelSynced { cursor }).caused_by(added),
            );
        }
        Ok(replaces.unwrap_or(ChannelId(added)))
    })?;
    find(core, &id.to_string())
}

/// Removes a channel and its token. Its conversations stay.
pub async fn remove(core: &Core, channel: &str) -> Result<Listing> {
    let listing = find(core, channel)?;
    if core.secrets.stored().contains_key(&listing.config.secret) {
        store(core, &listing.config.secret, None).await?;
    }
    core.log.append_one(Draft::new(Stream::Channels, ChannelRemoved { id: listing.id }))?;
    Ok(listing)
}

async fn store(core: &Core, name: &str, secret: Option<Stored>) -> Result<()> {
    let (core, name) = (core.clone(), name.to_owned());
    blocking(move || core.secrets.set(&name, secret)).await
}

/// Finds a channel by its id, its bot's name or its kind.
fn find(core: &Core, name: &str) -> Result<Listing> {
    let (mut all, name) = (listings(core)?, name.trim());
    let known = text::list(all.iter().map(|it| format!("{} ({})", it.id, it.config.name)));
    all.retain(|it| {
        [&it.id.to_string(), &it.config.name, &it.config.kind].iter().any(|it| it.eq_ignore_ascii_case(name))
    });
    match (all.pop(), text::brief(name)) {
        (Some(listing), _) if all.is_empty() => Ok(listing),
        (Some(_), name) => {
            Err(Error::ambiguous(format!("several channels are `{name}`; give an id: {known}")))
        }
        (None, name) => {
            Err(Error::not_found(format!("there is no channel `{name}`; the channels are: {known}")))
        }
    }
}

/// The error doesn't quote the URL, which may hold a token.
fn base_url(written: &str) -> Result<String> {
    let whole = if written.contains("://") { written.to_owned() } else { format!("https://{written}") };
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().or(url.query()).or(url.fragment()).is_none()
    };
    let url = Url::parse(&whole).ok().filter(is_plain).map(String::from);
    url.ok_or_else(|| Error::invalid("the URL is an http or https one, without a login or a query"))
}
