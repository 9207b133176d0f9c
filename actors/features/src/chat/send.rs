//! OutgoingMessage a message: who is woken by it, and what the sender is told.

use std::sync::Arc;

use silica_core::{
    Core, Error, Result,
    settings::Settings,
    tool::{Call, Output, Request},
};
use silica_events::{
    Access, Batch, BeingId, BeingStatus, Chain, ChatId, ChatPosted, ChatReached, Draft, Participant,
    ReplyTarget, Seq, Stream, TurnStarted,
};

use super::{
    Chats, SendMessage, SentMessage, answer, mention,
    resolved::{Chat, Member, WrittenMessage},
};
use crate::conversation::{self, Listing};

/// Posts the caller's message to a chat, wakes whom it addresses, and commits the call with it.
pub async fn post(call: &Call, chat: ChatId, text: String) -> Result<Output<SentMessage>> {
    SendMessage { target_id: chat.to_string(), message: text }.run(call).await
}

impl Request for SendMessage {
    type View = SentMessage;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (target, text) = (&self.target_id, self.message);
        let (chat, settings) = (Chat::find(call, target, Access::Write)?, call.core().settings()?);
        if text.trim().is_empty() {
            return Err(Error::invalid("the message is empty; say what is to be sent"));
        }
        let most = settings.limits.message_bytes;
        if text.len() > most.size() {
            return Err(Error::limit(format!("a message has at most {most} bytes (limits.message_bytes)")));
        }
        // A message that the user's own call sends to `user-0` is recorded as from the curator.
        let as_user = call.by_user()
            && !Member::find(call.core(), target).is_ok_and(|to| to.party == Participant::User);
        let from = if as_user { Participant::User } else { Participant::Being(call.being().id) };
        let readers = readers(&chat, from, &text)?;
        if readers.iter().any(|reader| reader.party != Participant::User) {
            check_hops(call).await?;
        }
        let errand = call.turn().map(|turn| answer::errand_of(call.core(), turn)).transpose()?.flatten();
        let outgoing = OutgoingMessage {
            chat,
            from,
            text,
            readers,
            errand,
            chain: call.chain(),
            origin: conversation::origin(call.core(), call.chain())?,
            turn: call.turn(),
            settings,
        };
        let (by_user, name) = (call.by_user(), call.being().name.clone());
        call.commit::<Chats, _>((), move |chats, batch| {
            if !by_user && !outgoing.chat.still_has(chats, from) {
                return Err(outgoing.chat.not_a_member(&name));
            }
            outgoing.record(chats, batch)
        })
        .await
    }
}

/// Whom a message is addressed to.
fn readers(chat: &Chat, from: Participant, text: &str) -> Result<Vec<Member>> {
    let others = chat.members.iter().filter(|member| member.party != from).cloned();
    if !chat.is_direct() {
        let named = mention::addressed(text, &chat.members);
        let is_reader =
            |member: &Member| named.contains(&member.party) && member.status != BeingStatus::Retired;
        return Ok(others.filter(is_reader).collect());
    }
    let readers: Vec<Member> = others.collect();
    match readers.iter().find(|reader| reader.status == BeingStatus::Retired) {
        Some(retired) => Err(Error::conflict(format!(
            "{} is retired and takes no messages; write to another being",
            retired.name
        ))),
        None => Ok(readers),
    }
}

/// Fails if the call's chain has reached the hop limit. The user is told once for each chain.
pub(crate) async fn check_hops(call: &Call) -> Result<()> {
    let (settings, chain) = (call.core().settings()?, call.chain());
    let (most, being, cause) = (settings.limits.hops, call.being().id, call.id());
    if chain.hops < most.get() {
        return Ok(());
    }
    let report = move |chats: &Chats, batch: &mut Batch<'_>| {
        batch.set_cause(cause);
        chats.report_hop_limit(batch, &settings.limits, being, chain);
        Ok(())
    };
    call.core().entity::<Chats>(()).decide(report).await?;
    Err(Error::limit(format!(
        "this work has been passed on {most} times, which is the most (limits.hops); the user was told, so finish with what you have"
    )))
}

struct OutgoingMessage {
    chat: Chat,
    from: Participant,
    text: String,
    readers: Vec<Member>,
    errand: Option<ReplyTarget>,
    chain: Chain,
    origin: Option<Listing>,
    turn: Option<Seq>,
    settings: Arc<Settings>,
}

impl OutgoingMessage {
    fn record(&self, chats: &Chats, batch: &mut Batch<'_>) -> Result<SentMessage> {
        let Self { chat, from, text, errand, chain, .. } = self;
        let posted = ChatPosted { from: *from, text: text.clone(), answers: None, errand: *errand };
        let (chat_id, message) = chat.write(chats, batch, posted)?;
        let sent = WrittenMessage {
            chat_id,
            message,
            from: *from,
            text,
            chain: *chain,
            origin: self.origin.as_ref(),
        };
        let (mut woken, mut notes, mut reached) = (Vec::new(), Vec::new(), Reached::default());
        for reader in self.readers.iter().filter(|reader| chat.still_has(chats, reader.party)) {
            let Participant::Being(being) = reader.party else {
                chat.notify(batch, &sent);
                reached.user = true;
                continue;
            };
            match chat.wake(batch, &self.settings.limits, being, &sent) {
                Ok(_) if reader.status == BeingStatus::Paused => {
                    notes.push(format!("{} is paused, and gets it when resumed.", reader.name));
                }
                Ok(_) => woken.push(reader.name.clone()),
                Err(error) if chat.is_direct() => return Err(error),
                Err(error) => notes.push(format!("{} was not woken: {error}.", reader.name)),
            }
        }
        reached.being = !woken.is_empty();
        if let (Some(turn), Participant::Being(sender)) = (self.turn, *from) {
            batch.add(Draft::new(
                Stream::Being(sender),
                ChatReached { turn, being: reached.being, user: reached.user },
            ));
            notes.extend(reached.being.then(|| "An answer will wake you, so don't wait for it.".to_owned()));
        }
        notes.extend(reached.user.then(|| "It is in the user's inbox.".to_owned()));
        notes.extend(
            self.readers.is_empty().then(|| "Nobody was woken; @name or @all would do that.".to_owned()),
        );
        Ok(SentMessage { id: message, chat_id, woken, note: (!notes.is_empty()).then(|| notes.join(" ")) })
    }
}

/// Whom the messages of a turn have reached.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Reached {
    pub being: bool,
    pub user: bool,
}

/// Looks through a turn for the messages that it sent.
pub(crate) fn reached(core: &Core, being: BeingId, turn: Seq) -> Result<Reached> {
    let mut all = Reached::default();
    for record in core.log.stream_back(Stream::Being(being)) {
        let record = record?;
        if record.seq() <= turn || record.get::<TurnStarted>().is_some_and(|started| started.turn == turn) {
            break;
        }
        if let Some(one) = record.get::<ChatReached>().filter(|one| one.turn == turn) {
            all = Reached { being: all.being || one.being, user: all.user || one.user };
        }
    }
    Ok(all)
}
