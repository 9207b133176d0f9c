//! The loop that sends a channel's chats what they are owed: replies, questions, their outcomes, and notices.
//!
//! Each message is recorded once the service has taken it. One that a crash cut off is sent again, under the same
//! idempotency key.

use std::{
    collections::{BTreeSet, VecDeque},
    convert::Infallible,
    time::Duration,
};

use silica_core::{
    Error, Result,
    being::{conversation::turn_of, place_of},
    gate::question,
    inbox, when,
};
use silica_events::{
    ApprovalRequested, ChannelResponded, ChannelSent, MessageReceived, NoticePosted, Payload, Record, SentAs,
    Seq, Stream, Topic, TurnFinished,
};
use silica_executors::channels::{self, Address, Channel, Choice, Failure, File, Question, Service, Text};

use super::{
    link::{Backoff, Link},
    wording::{self, Words},
};
use crate::commands::Approval;

/// Older notices stay in the inbox.
const STALE_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);
/// Typing is shown once a turn has taken a moment, renewed at an interval, and only for a while.
const TYPING_DELAY: Duration = Duration::from_secs(1);
const TYPING_INTERVAL: Duration = Duration::from_secs(4);
const TYPING_SPAN: Duration = Duration::from_secs(300);

/// Something to send, and the chat that it goes to.
struct Due {
    subject: Seq,
    chat: String,
    what: SentAs,
}

/// One message of what is sent.
enum Part {
    Text(Text, Option<Question>),
    File(File),
}

/// The notices that were read from the inbox's stream and not sent yet, and how far that stream was read.
#[derive(Default)]
struct Notices {
    waiting: VecDeque<Seq>,
    read_through: Seq,
}

pub(super) async fn run(link: Link) {
    let mut backoff = Backoff::new(true);
    loop {
        let Err(failure) = serve(&link, &mut backoff).await;
        backoff.failed(&link, failure).await;
    }
}

async fn serve(link: &Link, backoff: &mut Backoff) -> Result<Infallible, Failure> {
    let service = channels::connect(&link.core, &link.listing).await?;
    let (mut news, mut notices, mut typing_wait) =
        (link.shared.news.subscribe(), Notices::default(), TYPING_DELAY);
    loop {
        news.mark_unchanged();
        let state = link.state()?;
        if let Some(due) = next_due(link, &state, &mut notices)? {
            send(link, &*service, &state, due, backoff).await?;
            typing_wait = TYPING_DELAY;
            continue;
        }
        backoff.succeeded(link).await?;
        let busy = busy_chats(link, &state)?;
        tokio::select! {
            _ = news.changed() => {}
            () = tokio::time::sleep(typing_wait), if !busy.is_empty() => {
                for chat in &busy {
                    let _ = tokio::time::timeout(TYPING_DELAY, service.show_typing(chat)).await;
                }
                typing_wait = TYPING_INTERVAL;
            }
        }
    }
}

/// The chats whose being is at work on a recent message, and waits for no answer.
fn busy_chats(link: &Link, state: &Channel) -> Result<BTreeSet<String>> {
    let (core, mut busy) = (&link.core, BTreeSet::new());
    for (&turn, chat) in &state.owed {
        let is_asking = state.questions.values().any(|(its, _)| its == chat);
        if !is_asking && core.clock().now().since(core.log.envelope(turn)?.time) < TYPING_SPAN {
            busy.insert(chat.clone());
        }
    }
    Ok(busy)
}

/// What was begun comes first, then outcomes, replies, questions and notices.
fn next_due(link: &Link, state: &Channel, notices: &mut Notices) -> Result<Option<Due>> {
    let (core, mut due) = (&link.core, Vec::<Due>::new());
    let is_closed = |work: Seq| core.log.work(work).is_none();
    let answered = state.questions.iter().find(|(id, _)| is_closed(**id));
    due.extend(answered.map(|(&subject, (chat, _))| Due {
        subject,
        chat: chat.clone(),
        what: SentAs::Outcome,
    }));
    let finished = state.owed.iter().filter(|(id, _)| is_closed(**id));
    due.extend(finished.map(|(&subject, chat)| Due { subject, chat: chat.clone(), what: SentAs::Reply }));
    if state.pairing.is_some() {
        for asked in question::open(core)?.iter().filter(|asked| !state.questions.contains_key(&asked.seq()))
        {
            let chat = chat_for(link, state, asked)?;
            due.extend(chat.map(|chat| Due { subject: asked.seq(), chat, what: SentAs::Question(None) }));
        }
        due.extend(next_notice(link, state, notices)?);
    }
    let begun = due.iter().position(|due| state.partial.is_some_and(|(subject, _)| subject == due.subject));
    Ok(due.into_iter().nth(begun.unwrap_or(0)))
}

fn next_notice(link: &Link, state: &Channel, notices: &mut Notices) -> Result<Option<Due>> {
    let core = &link.core;
    for record in core.log.stream(Stream::Inbox, notices.read_through.max(state.through)) {
        let record = record?;
        notices.read_through = record.seq();
        notices.waiting.extend(record.is::<NoticePosted>().then(|| record.seq()));
    }
    while let Some(&subject) = notices.waiting.front() {
        let record = core.log.record(subject)?;
        let is_wanted = subject > state.through
            && record.envelope.cause != Some(link.listing.id.0)
            && core.clock().now().since(record.time()) < STALE_AFTER;
        if is_wanted && let Some(chat) = chat_for(link, state, &record)? {
            return Ok(Some(Due { subject, chat, what: SentAs::Notice }));
        }
        notices.waiting.pop_front();
    }
    Ok(None)
}

/// A question or a notice goes to the chat whose turn it is from, and otherwise to the home chat. It goes nowhere if
/// it is from another channel's chat, or repeats how a chat's own turn ended.
fn chat_for(link: &Link, state: &Channel, subject: &Record) -> Result<Option<String>> {
    let core = &link.core;
    let Some(turn) = turn_of(&core.log, subject.seq())? else { return Ok(state.home.clone()) };
    let Some(place) = place_of(&core.log, turn)? else { return Ok(state.home.clone()) };
    let own_chat = |state: &Channel| state.owed.get(&turn).or(state.chat_of(place.conversation)).cloned();
    if let Some(chat) = own_chat(state) {
        let cause = subject.envelope.cause.map(|cause| core.log.envelope(cause)).transpose()?;
        let is_message = subject.get::<NoticePosted>().is_some_and(|notice| notice.topic == Topic::Message);
        return Ok(
            Some(chat).filter(|_| is_message || cause.is_none_or(|cause| cause.kind != TurnFinished::KIND))
        );
    }
    for other in channels::listings(core)?.iter().filter(|other| other.id != link.listing.id) {
        if core.entity::<Channel>(other.id).read(own_chat)?.is_some() {
            return Ok(None);
        }
    }
    Ok(state.home.clone())
}

/// Sends what is due, from the first part that is not recorded. What the service refuses for good is given up.
async fn send(
    link: &Link,
    service: &dyn Service,
    state: &Channel,
    due: Due,
    backoff: &mut Backoff,
) -> Result<(), Failure> {
    let Due { subject, chat, mut what } = due;
    if what == SentAs::Outcome {
        if let Some((_, Some(message))) = state.questions.get(&subject) {
            refusal_of(show_outcome(link, service, subject, &chat, message).await)?;
        }
        link.record(ChannelSent { subject, chat, what, refusal: None }).await?;
        return Ok(backoff.succeeded(link).await?);
    }
    let (words, parts) = compose(link, service, subject).await?;
    let sent = state.partial.filter(|(begun, _)| *begun == subject).map_or(0, |(_, count)| count as usize);
    let mut refusal = None;
    for (index, part) in parts.iter().enumerate().skip(sent) {
        let key = format!("{}-{index}", link.core.idempotency_key(subject));
        let to = Address { chat: chat.clone(), key, carries: with_call(link, words.source)? };
        refusal = refusal_of(match part {
            Part::Text(text, None) => service.send(&to, text, None).await.map(drop),
            Part::Text(text, Some(question)) => {
                service.send(&to, text, Some(question)).await.map(|id| what = SentAs::Question(Some(id)))
            }
            Part::File(file) => send_file(service, &to, file).await,
        })?;
        if refusal.is_some() || index + 1 == parts.len() {
            break;
        }
        let what = SentAs::Parts(index as u32 + 1);
        link.record(ChannelSent { subject, chat: chat.clone(), what, refusal: None }).await?;
        backoff.succeeded(link).await?;
    }
    link.core
        .append_patiently(|batch| {
            link.add(
                batch,
                ChannelSent { subject, chat: chat.clone(), what: what.clone(), refusal: refusal.clone() },
            );
            let Some(why) = refusal.as_ref().filter(|_| state.pairing.is_some()) else { return };
            if state.refusal.is_none() {
                link.report(batch, format!("The {} could not send a message: {why}.", link.title()));
            }
            // A notice and a question can be found elsewhere, and now so can a reply.
            if what == SentAs::Reply && words.author.is_some() {
                inbox::post(batch, link.listing.id.0, words.author, Topic::Reply, words.text.clone());
            }
        })
        .await?;
    link.shared.waiters.lock().remove(&subject);
    Ok(backoff.succeeded(link).await?)
}

/// Sends a file, or else says why the service refuses it.
async fn send_file(service: &dyn Service, to: &Address, file: &File) -> Result<(), Failure> {
    let Some(why) = refusal_of(service.send_file(to, file).await)? else { return Ok(()) };
    let text = service.render(&wording::not_sent(&file.name, &why)).pop().unwrap_or_default();
    service.send(to, &text, None).await.map(drop)
}

/// Turns a refusal into its reason. Any other failure is worth another attempt.
fn refusal_of(sent: Result<(), Failure>) -> Result<Option<String>, Failure> {
    match sent {
        Err(failure) if failure.is_refusal => Ok(Some(failure.reason)),
        sent => sent.map(|()| None),
    }
}

async fn compose(link: &Link, service: &dyn Service, subject: Seq) -> Result<(Words, Vec<Part>)> {
    let (core, own) = (&link.core, link.listing.config.being);
    let record = core.log.record(subject)?;
    let words = match (record.envelope.kind, record.envelope.stream) {
        (MessageReceived::KIND, Stream::Being(being)) => wording::reply(core, being, subject).await?,
        (NoticePosted::KIND, _) => wording::notice(core, own, &record)?,
        (_, Stream::Being(_)) => {
            let words = Words { text: String::new(), source: subject, author: None };
            return Ok((words, compose_question(link, service, &record)?));
        }
        _ => {
            let text = record.get::<ChannelResponded>().map(|response| response.text.clone());
            Words { text: text.unwrap_or_default(), source: subject, author: None }
        }
    };
    let texts = |markdown: &str| {
        let rendered = service.render(&core.secrets.mask(markdown));
        Vec::from_iter(rendered.into_iter().map(|text| Part::Text(text, None)))
    };
    let mut parts = texts(&words.text);
    if let Some(author) = words.author {
        for (written, file) in channels::linked_files(core, &core.being_entry(author)?, &words.text).await? {
            match file {
                Ok(file) => parts.push(Part::File(file)),
                Err(error) => parts.extend(texts(&wording::not_sent(&written, &error.message))),
            }
        }
    }
    Ok((words, parts))
}

/// The buttons are under the last part, so that nothing can be allowed before all of it has arrived.
fn compose_question(link: &Link, service: &dyn Service, record: &Record) -> Result<Vec<Part>> {
    let (core, asked) = (&link.core, Approval::of(&link.core, record)?);
    let (text, file) = wording::question(core, record, &asked)?;
    let mut texts = service.render(&text);
    let expires = when::zone(core)?.local(asked.expires.to_utc()).format("%a %H:%M");
    let last = with_line(service, texts.pop(), &format!("No answer by {expires} is a no."));
    let choices: &'static [Choice] = if asked.can_remember {
        &[Choice::Allow, Choice::Deny, Choice::Always]
    } else {
        &[Choice::Allow, Choice::Deny]
    };
    let buttons = Question { tag: core.idempotency_key(asked.id), choices };
    let before = file.map(Part::File).into_iter().chain(texts.into_iter().map(|text| Part::Text(text, None)));
    Ok(before.chain([Part::Text(last, Some(buttons))]).collect())
}

/// Replaces the buttons of a question's message with what was decided.
pub(super) async fn show_outcome(
    link: &Link,
    service: &dyn Service,
    question: Seq,
    chat: &str,
    message: &str,
) -> Result<(), Failure> {
    let (core, record) = (&link.core, link.core.log.record(question).map_err(Error::from)?);
    // The question may have been erased since.
    let asked = Approval::of(core, &record).and_then(|asked| wording::question(core, &record, &asked));
    let last = asked.ok().and_then(|(text, _)| service.render(&text).pop());
    let text = with_line(service, last, &format!("**{}**", wording::outcome(core, question)?));
    let (key, carries) = (core.idempotency_key(question), with_call(link, question)?);
    let to = Address { chat: chat.to_owned(), key, carries };
    service.replace(&to, message, &text).await
}

/// The events whose text a message holds. A question shows its call's arguments too.
fn with_call(link: &Link, source: Seq) -> Result<Vec<Seq>> {
    let call = link.core.log.record(source)?.get::<ApprovalRequested>().map(|asked| asked.call);
    Ok([source].into_iter().chain(call).collect())
}

/// Adds a short line to a message, which has room for that.
fn with_line(service: &dyn Service, text: Option<Text>, line: &str) -> Text {
    let (text, line) = (text.unwrap_or_default(), service.render(line).pop().unwrap_or_default());
    Text {
        markdown: format!("{}\n\n{}", text.markdown, line.markdown),
        html: format!("{}\n{}", text.html, line.html),
    }
}
