//! The commands that the user can type in a chat. None calls a model.

use silica_core::{
    Result,
    being::{self, Being},
    undo::Fate,
};
use silica_events::{BeingStatus, ChannelResponded, ConversationId, ErrorCode, ReceivedAs, Seq};
use silica_executors::channels::{Channel, Message, Update};
use silica_features::conversation::Conversations;

use super::{link::Link, wording};
use crate::commands::{LastChange, Status, Undo};

pub(super) const HELP: &str = "/new starts a new conversation\n/stop stops what is running\n\
    /undo takes back the last change\n/status shows how things are\n/here moves notices to this chat";

/// A command's name, the bot that it names, and the rest. Some apps keep `/` for themselves, so `!` does too.
pub(super) fn parse(text: &str) -> Option<(&str, Option<&str>, &str)> {
    let text = text.trim().strip_prefix(['/', '!'])?;
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let (name, bot) = word.split_once('@').map_or((word, None), |(name, bot)| (name, Some(bot)));
    name.chars().all(char::is_alphabetic).then(|| (name, bot, rest.trim()))
}

/// A chat's conversation, unless it has none yet or that was deleted.
pub(super) fn conversation(link: &Link, state: &Channel, chat: &str) -> Result<Option<ConversationId>> {
    let Some(&id) = state.conversations.get(chat) else { return Ok(None) };
    link.core.entity::<Conversations>(()).read(|list| list.get(link.listing.config.being, id).map(|_| id))
}

/// Carries out a message that is a command, and returns whether it is one.
pub(super) async fn run(link: &Link, state: &Channel, update: &Update, message: &Message) -> Result<bool> {
    let Some((name, bot, rest)) = parse(&message.text).filter(|_| message.file.is_none()) else {
        return Ok(false);
    };
    let (name, own) = (name.to_lowercase(), link.listing.config.name.trim_start_matches('@'));
    let current = conversation(link, state, &update.chat)?;
    match (name.as_str(), rest) {
        _ if bot.is_some_and(|bot| !bot.eq_ignore_ascii_case(own)) => {}
        // The code is for another bot in the chat, and must not reach a model.
        ("pair", code) if !code.contains(' ') => {}
        ("start", _) | ("help", "") => link.respond(update, ReceivedAs::Other, HELP).await?,
        ("new", "") => {
            link.respond(update, ReceivedAs::NewConversation, "This is a new conversation.").await?
        }
        ("here", "") => link.respond(update, ReceivedAs::Home, "Notices arrive here from now on.").await?,
        ("status", "") => {
            let text = status(link, open_turns(link, state, &update.chat, current)?.len()).await?;
            link.respond(update, ReceivedAs::Other, &text).await?;
        }
        ("stop", "") => stop(link, update, open_turns(link, state, &update.chat, current)?).await?,
        // The last change would be an earlier message's, and not the one that the user means.
        ("undo", "") if !open_turns(link, state, &update.chat, current)?.is_empty() => {
            let text =
                "Nothing was undone, since a message is still being handled. Wait for it, or /stop it.";
            link.respond(update, ReceivedAs::Other, text).await?;
        }
        ("undo", "") => undo(link, update, current).await?,
        _ => return Ok(false),
    }
    Ok(true)
}

/// The turns that run or wait for a chat, also from before its last `/new`.
fn open_turns(link: &Link, state: &Channel, chat: &str, current: Option<ConversationId>) -> Result<Vec<Seq>> {
    link.core.entity::<Being>(link.listing.config.being).read(|being| {
        let own = being.turns.values().filter(|turn| {
            state.owed.get(&turn.id).is_some_and(|its| its == chat)
                || turn.place.is_some_and(|place| Some(place.conversation) == current)
        });
        own.filter(|turn| !turn.is_summary()).map(|turn| turn.id).collect()
    })
}

async fn stop(link: &Link, update: &Update, turns: Vec<Seq>) -> Result<()> {
    link.core
        .append_patiently(|batch| {
            link.add_received(batch, update, ReceivedAs::Other);
            let open = Vec::from_iter(turns.iter().copied().filter(|&turn| batch.is_open(turn)));
            open.iter().for_each(|&turn| being::cancel(batch, link.listing.config.being, turn));
            link.add_response(
                batch,
                &update.chat,
                if open.is_empty() { "Nothing is running." } else { "Stopped." },
            );
        })
        .await
}

/// The turn is recorded first. Otherwise a crash would have the same command undo the turn before it too.
async fn undo(link: &Link, update: &Update, current: Option<ConversationId>) -> Result<()> {
    let last = match current {
        Some(id) => link.run(LastChange::new(id)).await,
        None => Ok(None),
    };
    let turn = match last {
        Ok(Some(turn)) => turn,
        Ok(None) => {
            return link.respond(update, ReceivedAs::Other, "This conversation has no change to undo.").await;
        }
        Err(error) => {
            return link.respond(update, ReceivedAs::Other, &format!("Nothing was undone: {error}")).await;
        }
    };
    link.core.append_patiently(|batch| link.add_received(batch, update, ReceivedAs::Undo(turn))).await?;
    finish_undo(link).await
}

/// Carries out the `/undo` that is recorded, if any. Repeating an undo does only what is left of it.
pub(super) async fn finish_undo(link: &Link) -> Result<()> {
    let Some((turn, chat)) = link.state()?.undo else { return Ok(()) };
    let text = match link.run(Undo::new(turn)).await {
        Ok(undone) => {
            let lines = undone.items.iter().map(|item| {
                let fate = match item.fate {
                    Fate::Reversed | Fate::Unchanged => "Undone",
                    _ => "Not undone",
                };
                format!("{fate}: {} {}: {}", item.kind, item.id, item.detail)
            });
            wording::verbatim(lines)
        }
        Err(error) if error.code == ErrorCode::Failed => format!("The undo may not be complete: {error}"),
        Err(error) => format!("Nothing was undone: {error}"),
    };
    link.record(ChannelResponded { chat, text }).await
}

async fn status(link: &Link, turns_here: usize) -> Result<String> {
    let (status, being) = (link.run(Status {}).await?, link.core.being_entry(link.listing.config.being)?);
    let doing = match (being.status, turns_here) {
        (BeingStatus::Paused, _) => "is paused".to_owned(),
        (BeingStatus::Retired, _) => "is retired".to_owned(),
        (_, 0) => "is idle in this chat".to_owned(),
        (_, turns) => format!("is working on {turns} of this chat's messages"),
    };
    let model = being.profile.or(status.model.model).unwrap_or(status.model.profile);
    Ok(format!(
        "{} {doing}.\nModel: {model}\nOpen turns in all: {}\nOpen questions: {}\nUnread notices: {}",
        being.name, status.open_turns, status.open_questions, status.unread
    ))
}
