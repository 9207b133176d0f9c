//! Sending a being a message, and getting its reply.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_core::{
    Core, Error, Result,
    being::{self, Being, Delivery, conversation},
    directory::{CURATOR, Entry},
    gate::resource,
    inbox::Inbox,
    turn::{self, Waiter},
};
use silica_events::{
    Access, Batch, BeingId, BeingStatus, ConversationId, Cost, DataSupplied, Draft, Event, Finish,
    MessageRelayed, ModelRequested, ModelResponded, Place, ProjectId, ProjectSelected, Scenario, Sender, Seq,
    Stream, ToolCalled, Topic, TurnContext, TurnFinished, TurnOutcome, TurnPurpose,
};
use silica_features::conversation::{Choice, Conversations, Listing};

use super::{
    Command, Context, ToolResult, Update,
    attachments::{self, Attachment},
    updates,
};
use crate::audit::cost;

pub(super) fn curator() -> String {
    CURATOR.to_owned()
}

/// Sends a being a message from the user. While it waits, it yields the turn's [`Update`]s.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Ask {
    /// The being's name or id.
    #[serde(default = "curator")]
    pub being: String,
    /// The message's text.
    pub message: String,
    /// The conversation's name or id. A new name starts a conversation. Without one, the message goes to the
    /// conversation that `dir`, or the lack of a folder, has to itself.
    pub conversation: Option<String>,
    /// An idempotency key. A message with the key of an earlier one to this being is not sent, and gets that
    /// one's turn and reply.
    pub key: Option<String>,
    /// The absolute paths of files whose content comes with the message.
    #[serde(default)]
    pub attachments: Vec<PathBuf>,
    /// Who sends the message, if not the user. Each person has their own conversations and memories.
    pub person: Option<String>,
    /// Whether another model or program wrote the message. It is then outside text, and vouches for nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub relayed: bool,
    /// Data for the embedding program's own tools, which get it from [`Call::data`](crate::Call::data).
    pub data: Option<Value>,
    /// The project that the conversation is about from now on.
    pub project: Option<String>,
    /// The board whose own conversation takes the message. That conversation is about the board's project.
    pub board: Option<String>,
    /// The card that "this card" means.
    pub card: Option<String>,
    /// The absolute path of a folder to open the being in. By default it is the conversation's.
    pub dir: Option<PathBuf>,
    /// Whether to wait for the reply, as is the default, or only until the message is on disk.
    pub wait: Option<bool>,
}

impl Ask {
    /// A message whose reply is waited for.
    pub fn new(being: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            being: being.into(),
            message: message.into(),
            conversation: None,
            key: None,
            attachments: Vec::new(),
            person: None,
            relayed: false,
            data: None,
            project: None,
            board: None,
            card: None,
            dir: None,
            wait: None,
        }
    }
}

/// The result of [`Ask`]. Without waiting, it has only the turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Asked {
    /// The turn's id.
    pub turn: Seq,
    /// The turn's conversation. A timer's turn has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationId>,
    /// The being's reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    /// Whether the model's output limit ended the reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
    /// The tokens and the price of the turn's model calls, with its retries and summaries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Cost>,
    /// How full the model's context window was at the end of the turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<ContextSize>,
    /// The calls that failed and were not retried with success, whatever the reply claims.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_calls: Vec<FailedCall>,
}

/// How much of a context window a prompt and its response took.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ContextSize {
    /// The tokens of the prompt and the response.
    pub tokens: u64,
    /// The tokens that the window holds.
    pub window: u32,
}

impl ContextSize {
    /// `None` unless the event is a model's response.
    pub(super) fn of(core: &Core, response: Seq) -> Result<Option<Self>> {
        let record = core.log.record(response)?;
        let Some((response, request)) = record.get::<ModelResponded>().zip(record.envelope.cause) else {
            return Ok(None);
        };
        let window = core.log.record(request)?.get::<ModelRequested>().map(|it| it.parameters.context_tokens);
        // With short functions, one request's tokens are those of several prompts.
        let tokens = response.cost.total_tokens();
        Ok(window.map(|window| Self { tokens: tokens.min(window.into()), window }))
    }
}

/// A turn that ended with a reply.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Answered {
    /// The turn's id.
    pub turn: Seq,
    /// The being's reply.
    pub reply: String,
    /// Whether the model's output limit ended the reply.
    pub cut: bool,
    /// The tokens and the price of the turn's model calls, with its retries and summaries.
    pub usage: Cost,
    /// The calls that failed and were not retried with success, whatever the reply claims.
    pub failed_calls: Vec<FailedCall>,
}

/// A call that failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailedCall {
    /// The call's id.
    pub call: Seq,
    /// The tool's name.
    pub tool: String,
    /// The call's error.
    pub error: Error,
}

impl Asked {
    pub(crate) fn answered(self) -> Option<Answered> {
        let Self { turn, reply, cut, usage, failed_calls, .. } = self;
        Some(Answered { turn, reply: reply?, cut, usage: usage?, failed_calls })
    }
}

impl Command for Ask {
    const METHOD: &'static str = "ask";
    type Output = Asked;
    type Item = Update;

    async fn run(mut self, context: &Context<Update>) -> Result<Asked> {
        let (core, wait) = (&context.core, self.wait.unwrap_or(true));
        self = super::boards::address(core, self)?;
        let streamed = context.items.as_ref().filter(|_| wait).map(|_| core.live.subscribe());
        let (being, turn, _waiter) = if self.attachments.is_empty() {
            self.deliver(core, Vec::new(), |_, _, _| {})?
        } else {
            // The message is sent even if its sender leaves while the files are read.
            let sent = tokio::spawn(self.deliver_with_files(core.clone())).await;
            sent.map_err(|error| Error::failed(format!("the command crashed: {error}")))??
        };
        if !wait {
            let (conversation, failed_calls) = (None, Vec::new());
            return Ok(Asked {
                turn,
                conversation,
                reply: None,
                cut: false,
                usage: None,
                context: None,
                failed_calls,
            });
        }
        check_runs(core, being, turn)?;
        if let Some(streamed) = streamed {
            core.log.sync().await?;
            updates::follow(context, being, turn, streamed).await?;
        }
        report(core, being, turn).await
    }
}

/// A message's being and turn, and its sender if they wait for the reply.
type Delivered = (BeingId, Seq, Option<Waiter>);

impl Ask {
    async fn deliver_with_files(mut self, core: Core) -> Result<Delivered> {
        let is_repeated = self.earlier_turn(&core, core.find_being(&self.being)?.id)?.is_some();
        let paths = if is_repeated { Vec::new() } else { std::mem::take(&mut self.attachments) };
        let files = attachments::read(&core, paths).await?;
        self.deliver(&core, files, |_, _, _| {})
    }

    fn choice<'a>(&'a self, being: BeingId, dir: Option<&'a str>) -> Choice<'a> {
        Choice { being, name: self.conversation.as_deref(), dir, person: self.person.as_deref() }
    }

    fn earlier_turn(&self, core: &Core, being: BeingId) -> Result<Option<Seq>> {
        let Some(key) = &self.key else { return Ok(None) };
        core.entity::<Conversations>(()).read(|list| list.turn_with_key(self.choice(being, None), key))
    }

    fn check(&self, core: &Core, being: &Entry) -> Result<()> {
        let most = core.settings()?.limits.message_bytes;
        Err(match being.status {
            BeingStatus::Retired => Error::conflict(format!("{} is retired", being.name)),
            BeingStatus::Paused if self.wait != Some(false) => Error::conflict(format!(
                "{} is paused; resume it, or send the message without waiting",
                being.name
            )),
            _ if self.message.trim().is_empty() => Error::invalid("the message is empty"),
            _ if self.person.is_some() && self.project.is_some() => {
                Error::invalid("a person's conversation can't be about a project, which others see")
            }
            _ if self.data.as_ref().is_some_and(|data| data.to_string().len() > most.size()) => {
                Error::limit(format!("`data` has at most {most} bytes (limits.message_bytes)"))
            }
            _ => return Ok(()),
        })
    }

    /// The project that the user has selected by a call of their own since their last message. A conversation
    /// that is named keeps its own.
    fn selected_since(
        &self,
        core: &Core,
        being: BeingId,
        listing: Option<&Listing>,
    ) -> Result<Option<ProjectId>> {
        let is_named = self.conversation.is_some() || self.person.is_some();
        core.entity::<Being>(being).read(|being| {
            let last_used = listing.map_or(being.last_addressed, |listing| listing.used.0);
            being.project.filter(|_| !is_named && being.selected_outside > Some(last_used))
        })
    }

    /// Appends the message. `also` adds to its batch, and is given its conversation and its turn.
    pub(crate) fn deliver(
        self,
        core: &Core,
        files: Vec<Attachment>,
        also: impl FnOnce(&mut Batch<'_>, Place, Seq),
    ) -> Result<Delivered> {
        let (entry, list) = (core.find_being(&self.being)?, core.entity::<Conversations>(()));
        let being = entry.id;
        let delivered =
            |turn| (being, turn, (self.wait != Some(false)).then(|| Waiter::for_turn(core, turn)));
        if let Some(turn) = self.earlier_turn(core, being)? {
            let repeated = delivered(turn);
            turn::take_up(core, being, turn);
            return Ok(repeated);
        }
        self.check(core, &entry)?;
        let mut surroundings = surroundings(core, Scenario::Chat, self.project.as_deref(), self.dir.clone())?;
        let (given_dir, project) = (surroundings.dir.clone(), surroundings.project);
        let (choice, mut selected) = (self.choice(being, given_dir.as_deref()), None);
        let listing = list.read(|list| list.chosen(choice))??;
        let selection = project.or(self.selected_since(core, being, listing.as_ref())?);
        if let Some(listing) = listing {
            selected = conversation::read(core, being, listing.id(), |it| it.project)?;
            if let (None, Some(dir)) = (&given_dir, listing.dir) {
                surroundings.dir = Some(folder(core, Path::new(&dir))?);
            }
        }
        let find_card = |card: &str| super::boards::selected_card(core, selection.or(selected), card);
        surroundings.card = self.card.as_deref().map(find_card).transpose()?;
        let delivery = Delivery {
            from: Sender::User,
            text: self.message.clone(),
            subject: TurnPurpose::User,
            surroundings,
            after: None,
            priority: Delivery::USUAL_PRIORITY,
        };
        let (settings, key, stream) = (core.settings()?, self.key.as_deref(), Stream::Being(being));
        list.decide_now(|list, batch| {
            if let Some(turn) = key.and_then(|key| list.turn_with_key(choice, key)) {
                return Ok(delivered(turn));
            }
            let place = list.enter(batch, &settings.limits, choice)?;
            let turn = delivery.record_in(batch, &settings.limits, being, Some(place))?;
            batch.set_cause(turn);
            if self.relayed {
                batch.add(Draft::new(stream, MessageRelayed { turn }));
            }
            Conversations::used(batch, being, place, turn, key)?;
            if selection.is_some() && selection != selected {
                batch.add(Draft::new(stream, ProjectSelected { project: selection }));
            }
            if let Some(data) = self.data.clone() {
                batch.add(Draft::new(stream, DataSupplied { turn, data: data.into() }));
            }
            files.into_iter().for_each(|file| file.record(batch, being, turn));
            also(batch, place, turn);
            Ok(delivered(turn))
        })
    }
}

/// Checks that a being can be opened in a folder, and returns the folder's resolved path.
pub(super) fn folder(core: &Core, dir: &Path) -> Result<String> {
    let unusable = |why: &str| Error::invalid(format!("can't open a being in {}: {why}", dir.display()));
    if !dir.is_absolute() {
        return Err(unusable("give an absolute path"));
    }
    match dir.canonicalize().map_err(|error| unusable(&error.to_string()))? {
        file if !file.is_dir() => Err(unusable("it is not a folder")),
        own if core.home.is_engine_own(&own, Access::Read) => {
            Err(unusable("it belongs to the engine itself"))
        }
        folder => Ok(resource::path_permission(&folder, None)?.resource),
    }
}

pub(super) fn surroundings(
    core: &Core,
    scenario: Scenario,
    project: Option<&str>,
    dir: Option<PathBuf>,
) -> Result<TurnContext> {
    let project = project.map(|name| silica_features::work::board::find_project(core, name)).transpose()?;
    Ok(TurnContext { scenario, project, card: None, dir: dir.map(|dir| folder(core, &dir)).transpose()? })
}

/// Fails if a turn is open and this engine doesn't run it.
pub(super) fn check_runs(core: &Core, being: BeingId, turn: Seq) -> Result<()> {
    let is_left =
        |state: &being::Being| state.turns.get(&turn).is_some_and(|open| !core.takes(turn, open.scenario));
    if core.entity(being).read(is_left)? {
        let command = if core.is_held(turn) { "`silica resume`" } else { "`silica serve` or `silica chat`" };
        return Err(Error::conflict(format!("turn {turn} waits for {command}")));
    }
    Ok(())
}

async fn end_of(core: &Core, turn: Seq) -> Result<(Seq, TurnFinished)> {
    super::unless_stalled(core, &format!("turn {turn}"), being::outcome_of(core, turn)).await
}

pub(super) async fn report(core: &Core, being: BeingId, turn: Seq) -> Result<Asked> {
    let (ended, finished) = end_of(core, turn).await?;
    // The reply is in the inbox if nobody was waiting when the turn ended.
    if let Some(notice) = super::inbox::unread_of(core, ended, Topic::Reply)? {
        core.entity::<Inbox>(()).decide(move |inbox, batch| Ok(inbox.mark_read(batch, vec![notice]))).await?;
    }
    let TurnOutcome::Replied { reply } = finished.outcome else {
        return Err(
            Error::of_turn(&finished.outcome).unwrap_or_else(|| Error::failed("the turn has no reply"))
        );
    };
    let mut failed_calls = Vec::new();
    for call in finished.failed_calls {
        let tool = core.log.record(call)?.get::<ToolCalled>().map(|called| called.tool.clone());
        if let (Some(tool), Ok(result)) = (tool, silica_core::tool::result_of(core, being, call).await) {
            failed_calls.extend(ToolResult::from(result).error.map(|error| FailedCall { call, tool, error }));
        }
    }
    let reply = core.log.record(reply)?;
    let cut = reply.get::<ModelResponded>().is_some_and(|response| response.finish == Finish::Length);
    let cost = cost::of_turn(turn, core.log.stream(Stream::Being(being), turn).map(|record| Ok(record?)))?;
    Ok(Asked {
        turn,
        conversation: being::place_of(&core.log, turn)?.map(|place| place.conversation),
        context: ContextSize::of(core, reply.seq())?,
        usage: Some(cost.own + cost.summaries),
        reply: Some(reply.event.as_ref().and_then(Event::text).unwrap_or_default().to_owned()),
        cut,
        failed_calls,
    })
}
