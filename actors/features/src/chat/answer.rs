//! Where the reply of a chat turn goes.
//!
//! Questions and answers nest like calls and returns. A reply to a question goes to the asker. A reply to
//! an answer never goes back, but on to whoever the question was asked for. So every exchange unwinds.

use std::sync::Arc;

use silica_core::{Core, Result, inbox, settings::Settings, text, turn::Ending};
use silica_events::{
    Batch, BeingStatus, Chain, ChatId, ChatPosted, MessageReceived, Participant, ReplyTarget, Seq, Stream,
    Topic, TurnOutcome, TurnPurpose,
};

use super::{
    Chats, Transcript,
    resolved::{Chat, Member, WrittenMessage},
    send, transcript,
};
use crate::conversation::{self, Listing};

/// A message of a chat.
pub(super) struct Post {
    pub id: Seq,
    pub chat: ChatId,
    pub body: ChatPosted,
}

impl Post {
    /// The message at this position, or `None` if the event is of another kind or was erased.
    pub fn at(core: &Core, id: Seq) -> Result<Option<Self>> {
        let record = core.log.record(id)?;
        let Stream::Chat(chat) = record.envelope.stream else { return Ok(None) };
        Ok(record.get::<ChatPosted>().map(|body| Self { id, chat, body: body.clone() }))
    }

    /// The message that a chat turn was woken by.
    pub fn of_turn(core: &Core, turn: Seq) -> Result<Option<Self>> {
        core.log.envelope(turn)?.cause.map_or(Ok(None), |cause| Self::at(core, cause))
    }

    /// Who waits for the reply of a turn that this message woke.
    pub fn errand(&self, core: &Core) -> Result<Option<ReplyTarget>> {
        Ok(match self.body.answers {
            Some(question) => Self::at(core, question)?.and_then(|question| question.body.errand),
            None => Some(ReplyTarget::Message(self.id)),
        })
    }
}

/// Who waits for the reply of any turn.
pub(super) fn errand_of(core: &Core, turn: Seq) -> Result<Option<ReplyTarget>> {
    match core.log.record(turn)?.get::<MessageReceived>().map(|message| message.subject) {
        Some(TurnPurpose::User) => Ok(Some(ReplyTarget::User)),
        Some(TurnPurpose::Chat(_)) => Post::of_turn(core, turn)?.map_or(Ok(None), |post| post.errand(core)),
        _ => Ok(None),
    }
}

/// Ends a chat turn in one batch with its answer.
pub(super) async fn close(core: &Core, ending: &Ending, chat: ChatId, chain: Chain) -> Result<bool> {
    let Some(woken_by) = Post::of_turn(core, ending.turn)? else { return Ok(false) };
    let (answer, ending) = (Answer::of(core, ending, &woken_by)?, ending.clone());
    let origin = conversation::origin(core, chain)?;
    let close = move |chats: &Chats, batch: &mut Batch<'_>| {
        ending.record(batch);
        if ending.reply.is_some() {
            transcript::mark_read(batch, chat, ending.being.id, woken_by.id, false);
        }
        answer.map_or(Ok(()), |answer| answer.record(chats, batch, &ending, chain, origin.as_ref()))
    };
    core.entity::<Chats>(()).decide(close).await.map(|()| true)
}

/// What is posted when a turn ends.
struct Answer {
    chat: Chat,
    to: Member,
    question: Option<Seq>,
    text: String,
    /// Whether a being is woken by it. Otherwise it sees it with the next message of that chat.
    wakes: bool,
    settings: Arc<Settings>,
}

impl Answer {
    fn of(core: &Core, ending: &Ending, woken_by: &Post) -> Result<Option<Self>> {
        let (being, me) = (ending.being.id, Participant::Being(ending.being.id));
        let question = match woken_by.errand(core)? {
            Some(ReplyTarget::User) => None,
            Some(ReplyTarget::Message(question)) => match Post::at(core, question)? {
                None => return Ok(None),
                question => question,
            },
            None => return Ok(None),
        };
        let (chat, to) = match &question {
            Some(question) => (Chat::load(core, question.chat)?, question.body.from),
            None => (Chat::between(core, me, Participant::User)?, Participant::User),
        };
        let declined =
            core.entity::<Transcript>(woken_by.chat).read(|chat| chat.is_declined(being, woken_by.id))?;
        let reply = ending.reply.as_deref().filter(|reply| !declined && !reply.trim().is_empty());
        let answer = match (reply, &question) {
            (Some(reply), _) => {
                let reached = send::reached(core, being, ending.turn)?;
                // A turn that asked further has only an interim reply. If that woke the asker too, the
                // turns of beings that keep asking each other would double with every hop.
                (question.is_some() || !reached.user).then(|| (reply.to_owned(), !reached.being))
            }
            (None, Some(question)) => Self::without_reply(core, ending, woken_by, question)?,
            (None, None) => None,
        };
        let Some((text, wakes)) = answer else { return Ok(None) };
        let question = question.map(|question| question.id);
        Ok(Some(Self { chat, to: Member::of(core, to)?, question, text, wakes, settings: core.settings()? }))
    }

    /// What the asker is told when a turn gives no reply, if anything, and whether that wakes them.
    fn without_reply(
        core: &Core,
        ending: &Ending,
        woken_by: &Post,
        question: &Post,
    ) -> Result<Option<(String, bool)>> {
        let name = &ending.being.name;
        // The user has been told of a failure by the turn's own end.
        let Participant::Being(asker) = question.body.from else { return Ok(None) };
        if ending.being.status == BeingStatus::Retired {
            return Ok(Some((format!("({name} was retired, and won't answer.)"), true)));
        }
        if let Some(error) = ending.error().filter(|_| ending.outcome != TurnOutcome::Cancelled) {
            let asker_would_fail_too = matches!(ending.outcome, TurnOutcome::Failed { needs_user: true, .. });
            return Ok(Some((format!("({name} could not answer: {error})"), !asker_would_fail_too)));
        }
        // Without this notice, an interim reply would never be read, in this chat or by an earlier asker.
        let has_interim = woken_by.id != question.id
            && core.entity::<Transcript>(question.chat).read(|chat| chat.unread(asker).next().is_some())?;
        let is_awaited = has_interim || matches!(question.body.errand, Some(ReplyTarget::Message(_)));
        Ok(is_awaited.then(|| (format!("({name} has nothing to add.)"), true)))
    }

    /// A limit can keep the answer from waking its reader, but never the turn from ending.
    fn record(
        self,
        chats: &Chats,
        batch: &mut Batch<'_>,
        ending: &Ending,
        chain: Chain,
        origin: Option<&Listing>,
    ) -> Result<()> {
        let Self { chat, to, question, text, wakes, settings } = self;
        let (being, from, limits) = (ending.being.id, Participant::Being(ending.being.id), &settings.limits);
        if !chat.still_has(chats, from) {
            return Ok(());
        }
        let posted = ChatPosted { from, text: text.clone(), answers: question, errand: None };
        let (chat_id, message) = chat.write(chats, batch, posted)?;
        let sent = WrittenMessage {
            chat_id,
            message,
            from,
            text: text::head(&text, limits.message_bytes.size()),
            chain,
            origin,
        };
        let Participant::Being(asker) = to.party else {
            chat.notify(batch, &sent);
            return Ok(());
        };
        if !wakes || to.status == BeingStatus::Retired || !chat.still_has(chats, to.party) {
            return Ok(());
        }
        if chain.hops >= limits.hops.get() {
            chats.report_hop_limit(batch, limits, being, chain);
        } else if let Err(error) = chat.wake(batch, limits, asker, &sent) {
            let text = format!("An answer waits in {chat_id}, but {} was not woken for it: {error}", to.name);
            inbox::post(batch, message, Some(being), Topic::Limit, text);
        }
        Ok(())
    }
}
