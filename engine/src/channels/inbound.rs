//! The loop that fetches a channel's updates, and turns the user's into turns and answers.

use std::{convert::Infallible, time::Duration};

use silica_core::{
    Error, Result, being::place_of_event, blocking::blocking, gate::question, inbox::Inbox, text,
    turn::Waiter,
};
use silica_events::{Batch, ChannelSynced, ErrorCode, Hash, Place, ReceivedAs, Seq, WorkKind};
use silica_executors::{
    channels::{
        self, Channel, Choice, Content, Failure, Message, Poll, Press, RemoteFile, Service, Update,
        short_hash,
    },
    files,
};

use super::{
    link::{Backoff, Link},
    outbound, pairing, slash, wording,
};
use crate::commands::{AnswerApproval, Ask, Ruling, attachments::Attachment};

const POLL_SECONDS: u64 = 30;
/// A service that answers at once with nothing is polled no faster than this.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(200);
/// How often a message's file is asked for before the chat is told that it can't be had.
const UPDATE_ATTEMPTS: u32 = 5;
const MOST_NAME_BYTES: usize = 200;

pub(super) async fn run(link: Link) {
    let (mut backoff, mut attempts) = (Backoff::new(false), (String::new(), 0));
    loop {
        let Err(failure) = receive(&link, &mut backoff, &mut attempts).await;
        backoff.failed(&link, failure).await;
    }
}

/// `attempts` has the update that last failed, and how often it has. Failed polls are not held against it.
async fn receive(
    link: &Link,
    backoff: &mut Backoff,
    attempts: &mut (String, u32),
) -> Result<Infallible, Failure> {
    let (core, service) = (&link.core, channels::connect(&link.core, &link.listing).await?);
    slash::finish_undo(link).await?;
    let copied_at = link.listing.copied_at(core)?;
    // The first poll doesn't wait, so that the end of an outage shows at once.
    let (mut cursor, mut wait_seconds) = (link.state()?.cursor, 0);
    loop {
        let (state, began) = (link.state()?, tokio::time::Instant::now());
        let received =
            service.receive(Poll { cursor: cursor.as_deref(), user: state.user(), wait_seconds }).await?;
        for update in &received.updates {
            let is_for_original =
                matches!(update.content, Content::Message(_)) && Some(update.time) < copied_at;
            if !is_for_original {
                let failed = if attempts.0 == update.id { attempts.1 } else { 0 };
                let handled = handle(link, &*service, update, failed + 1 >= UPDATE_ATTEMPTS).await;
                handled.inspect_err(|_| *attempts = (update.id.clone(), failed + 1))?;
            }
        }
        if let Some(next) = received.cursor {
            if link.state()?.is_cursor_stale {
                link.record(ChannelSynced { cursor: next.clone() }).await?;
            }
            cursor = Some(next);
        }
        if let Some(receipt) = &received.receipt {
            core.log.sync_through_stall().await.map_err(Error::from)?;
            service.confirm(receipt).await?;
        }
        backoff.succeeded(link).await?;
        if received.updates.is_empty() && received.receipt.is_none() && wait_seconds > 0 {
            tokio::time::sleep_until(began + SHORTEST_EMPTY_POLL).await;
        }
        wait_seconds = POLL_SECONDS;
    }
}

/// Acts on an update. After an error, the service delivers it again.
async fn handle(
    link: &Link,
    service: &dyn Service,
    update: &Update,
    is_last_attempt: bool,
) -> Result<(), Failure> {
    link.core.writable().await?;
    let state = link.state()?;
    if state.has_received(short_hash(&update.id)) || state.user().is_some_and(|user| user != update.sender.id)
    {
        return Ok(());
    }
    match (&update.content, state.user()) {
        (Content::Encrypted, _) => pairing::refuse_encryption(link, &state, update).await?,
        (Content::Message(message), None) => pairing::try_code(link, &state, update, &message.text).await?,
        (Content::Press(_), None) => {}
        (Content::Press(press), Some(_)) => answer(link, service, &state, update, press).await?,
        (Content::Message(message), Some(_)) => {
            if !slash::run(link, &state, update, message).await? {
                take(link, service, &state, (update, message), is_last_attempt).await?;
            }
        }
    }
    Ok(())
}

/// Starts a message's turn, or tells the chat why there is none.
async fn take(
    link: &Link,
    service: &dyn Service,
    state: &Channel,
    (update, message): (&Update, &Message),
    is_last_attempt: bool,
) -> Result<(), Failure> {
    let mut attached =
        Vec::from_iter(message.quoted.clone().map(|text| Attachment::of_text("quotation", text)));
    let mut refusal = None;
    if let Some(file) = &message.file {
        match fetch(link, service, file).await {
            Ok(attachment) => attached.push(attachment),
            Err(failure) if failure.is_refusal || is_last_attempt => {
                refusal = Some(format!("its file can't be fetched: {}", failure.reason));
            }
            Err(failure) => return Err(failure),
        }
    }
    if refusal.is_none() {
        refusal = match deliver(link, state, update, &message.text, attached) {
            Err(error) if error.code == ErrorCode::Failed && !is_last_attempt => return Err(error.into()),
            delivered => delivered.err().map(|error| error.message),
        };
    }
    if let Some(why) = refusal {
        link.respond(update, ReceivedAs::Other, &format!("This message was not passed on: {why}.")).await?;
    }
    Ok(())
}

/// Saves a file in the being's workspace, and reads it if it is a text, a document or a picture.
async fn fetch(link: &Link, service: &dyn Service, file: &RemoteFile) -> Result<Attachment, Failure> {
    let core = &link.core;
    let most_bytes = core.settings()?.limits.file_bytes.size();
    let bytes = service.download(file, most_bytes).await?;
    let name = file.name.replace(|c: char| c.is_control() || matches!(c, '/' | '\\'), "_");
    let name =
        Some(text::tail(&name, MOST_NAME_BYTES).trim_start_matches('.')).filter(|name| !name.is_empty());
    let name = name.unwrap_or("file").to_owned();
    let workspace = core.home.workspace(&core.being_entry(link.listing.config.being)?.name);
    let save = move || Ok(workspace.join(files::attach(std::slice::from_ref(&workspace), &name, &bytes)?));
    Ok(Attachment::of_any_file(core, blocking(save).await?).await)
}

fn deliver(
    link: &Link,
    state: &Channel,
    update: &Update,
    words: &str,
    attached: Vec<Attachment>,
) -> Result<()> {
    let core = &link.core;
    // Whoever writes in the chat has seen what it shows, and the being is told which notices those are.
    if state.home.as_ref() == Some(&update.chat) && !state.unread.is_empty() {
        let seen = Vec::from(state.unread.clone());
        core.entity::<Inbox>(()).decide_now(|inbox, batch| Ok(inbox.mark_read(batch, seen)))?;
    }
    let (current, mut is_behind_question) = (slash::conversation(link, state, &update.chat)?, false);
    for question in question::open(core)? {
        let place = place_of_event(&core.log, question.seq())?;
        is_behind_question |= place.is_some_and(|place| Some(place.conversation) == current);
    }
    let words =
        if words.trim().is_empty() && !attached.is_empty() { "(Sent without a comment.)" } else { words };
    let new = || format!("{} {}", link.title(), core.log.head());
    let mut ask = Ask::new(link.listing.config.being.to_string(), words);
    ask.conversation = Some(current.map_or_else(new, |id| id.to_string()));
    (ask.key, ask.wait) =
        (Some(format!("{} {}", link.listing.id, Hash::of(update.id.as_bytes()))), Some(false));
    let record = |batch: &mut Batch<'_>, Place { conversation, .. }: Place, turn: Seq| {
        link.add_received(batch, update, ReceivedAs::Message { turn, conversation });
        if is_behind_question {
            link.add_response(
                batch,
                &update.chat,
                "This waits until you answer the question above. /stop cancels both.",
            );
        }
        link.shared.waiters.lock().insert(turn, (link.listing.id, Waiter::for_turn(core, turn)));
    };
    ask.deliver(core, attached, record).map(drop)
}

/// A question is answered only once, so a press needs no record of its own.
async fn answer(
    link: &Link,
    service: &dyn Service,
    state: &Channel,
    update: &Update,
    press: &Press,
) -> Result<()> {
    let core = &link.core;
    // The bot may have served another home, whose questions had the same numbers.
    let id = press.tag.rsplit_once('-').and_then(|(_, number)| number.parse().ok()).map(Seq);
    let Some(id) = id.filter(|&id| id <= core.log.head() && core.idempotency_key(id) == press.tag) else {
        let _ = service.acknowledge(press, "This question is from another home.").await;
        return Ok(());
    };
    let ruling = match press.choice {
        Choice::Allow => Ruling::allow(),
        Choice::Deny => Ruling::deny(),
        Choice::Always => Ruling::allow().remembered("always"),
    };
    let words = match link.run(AnswerApproval { id, ruling }).await {
        Err(error) if error.code == ErrorCode::Failed => return Err(error),
        Err(_) if core.log.work(id).is_some_and(|work| work.kind == WorkKind::Question) => {
            let _ = service.acknowledge(press, "This answer was not taken.").await;
            return Ok(());
        }
        _ => wording::outcome(core, id)?,
    };
    core.log.sync_through_stall().await?;
    let _ = service.acknowledge(press, &words).await;
    // A crash can leave a second copy of a question in the chat, which the sender doesn't know.
    if state.questions.get(&id).is_none_or(|(_, message)| message.as_ref() != Some(&press.message)) {
        let _ = outbound::show_outcome(link, service, id, &update.chat, &press.message).await;
    }
    Ok(())
}
