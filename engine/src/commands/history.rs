//! A conversation with a being, read backwards from its end.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result,
    being::{self, Being, Turn},
    directory::CURATOR,
    text,
};
use silica_events::{
    CallOutcome, Cost, Envelope, Event, FileAttached, Finish, Kind, MessageAdded, MessageReceived,
    ModelResponded, Payload, ProjectId, ReplyStopped, Seq, Timestamp, ToolCalled, ToolFinished, Topic,
    TurnAnswered, TurnFinished, TurnOutcome, TurnPurpose, log::Walk,
};
use silica_executors::undo;
use silica_features::{
    conversation::{self, Choice, Conversations, Listing},
    roster,
};

use super::{
    Command, Context, ContextSize, ConversationView, Notice,
    inbox::{self, Told},
};

const DEFAULT_TURNS: usize = 20;
const MAX_TURNS: usize = 200;
/// A page ends early after this much [`Walk::read_cost`].
const MAX_PAGE_READ_COST: u64 = 15_000;
/// How much is shown of a call's arguments and result, and of reasoning.
const SHOWN_BYTES: usize = 4000;
const SHOWN_KINDS: [Kind; 8] = [
    ReplyStopped::KIND,
    FileAttached::KIND,
    MessageAdded::KIND,
    ModelResponded::KIND,
    ToolCalled::KIND,
    ToolFinished::KIND,
    TurnAnswered::KIND,
    TurnFinished::KIND,
];

/// Reads the latest turns of a conversation. Its cost doesn't grow with the log.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct History {
    /// The being's name or id; the curator by default.
    pub being: Option<String>,
    /// The conversation's id or name. By default it is the one that a message with `dir` would go to.
    pub conversation: Option<String>,
    /// The absolute path of a folder.
    pub dir: Option<PathBuf>,
    /// The `next` of a later page.
    pub before: Option<Seq>,
    /// About this many turns; 20 by default.
    pub limit: Option<usize>,
    /// Whether a page also ends where its `told` does, so that the pages together have every notice.
    #[serde(default)]
    pub every_notice: bool,
}

/// A page of a conversation. It can be empty and still have a `next`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Conversation {
    /// The conversation, unless the folder has none yet.
    pub conversation: Option<ConversationView>,
    /// The turns, oldest first.
    pub items: Vec<Exchange>,
    /// What the being told the user meanwhile without being asked, oldest first.
    pub told: Vec<Notice>,
    /// The `before` of the page with earlier turns.
    pub next: Option<Seq>,
    /// Where the conversation last started afresh, if that is on this page.
    pub cleared: Option<Seq>,
    /// Where its history was last replaced by a summary, if that is on this page.
    pub summarised: Option<Seq>,
    /// The tokens and the price of all its finished turns.
    pub usage: Cost,
    /// How full the context window was at the last response on this page, unless a summary came after that.
    pub context: Option<ContextSize>,
    /// The id and name of the project that it is about now.
    pub project: Option<(ProjectId, String)>,
}

/// A message from the user, and the being's responses and calls.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exchange {
    /// The turn's id.
    pub turn: Seq,
    /// When the message came.
    pub time: Timestamp,
    /// The message's text.
    pub message: String,
    /// The paths of the files that came with it.
    pub attachments: Vec<String>,
    /// The notice that holds its reply, if that is unread.
    pub unread: Option<Seq>,
    /// The card that "this card" meant.
    pub card: Option<String>,
    /// Whether the turn has yet to end.
    pub open: bool,
    /// Whether the being has started on it.
    pub started: bool,
    /// The model request that is being answered.
    pub request: Option<Seq>,
    /// Why the last attempt failed, while another follows.
    pub retrying: Option<String>,
    /// What was said and called, in order.
    pub rounds: Vec<Round>,
    /// Whether it was cancelled.
    pub cancelled: bool,
    /// Whether its changes were taken back.
    pub undone: bool,
    /// Why it failed, if it did.
    pub error: Option<Error>,
    /// The calls that failed and were not retried with success, whatever the reply claims.
    pub failed_calls: Vec<Seq>,
    /// The tokens of its responses.
    pub tokens: u64,
}

/// One response, with its calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Round {
    /// The position of the response's event.
    pub id: Seq,
    /// The `model_requested` that it answers, unless a tool or a script gave it.
    pub request: Option<Seq>,
    /// Whether this is no response, but a message that the user added.
    pub by_user: bool,
    /// What was said.
    pub text: String,
    /// The start of what the model thought.
    pub reasoning: Option<String>,
    /// Whether the model's output limit ended it.
    pub cut: bool,
    /// Its calls.
    pub calls: Vec<CallMade>,
}

/// A call, with the start of its arguments and result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallMade {
    /// The call's id.
    pub id: Seq,
    /// The tool's name.
    pub tool: String,
    /// The call in a few words.
    pub gist: String,
    /// The arguments, as indented JSON.
    pub arguments: String,
    /// Whether it did what was asked; `None` while it runs.
    pub ok: Option<bool>,
    /// The result as indented JSON, or the error's message.
    pub result: Option<String>,
}

impl Command for History {
    const METHOD: &'static str = "history";
    const WHILE_STALLED: bool = true;
    type Output = Conversation;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Conversation> {
        super::blocking(core, move |core| self.read(core)).await
    }
}

impl History {
    fn listing(&self, core: &Core) -> Result<Option<Listing>> {
        let being = self.being.as_deref().map(|name| core.find_being(name)).transpose()?.map(|it| it.id);
        if let Some(name) = &self.conversation {
            return conversation::find(core, being, name).map(Some);
        }
        let being = being.map_or_else(|| core.find_being(CURATOR).map(|it| it.id), Ok)?;
        let dir = self.dir.as_ref().map(|dir| super::ask::folder(core, dir)).transpose()?;
        let choice = Choice { being, name: None, dir: dir.as_deref(), person: None };
        let chosen = core.entity::<Conversations>(()).read(|list| list.chosen(choice))??;
        chosen.map(|listing| conversation::with_use(core, listing)).transpose()
    }

    fn read(&self, core: &Core) -> Result<Conversation> {
        let Some(listing) = self.listing(core)? else { return Ok(Conversation::default()) };
        let (being, id) = (listing.being, listing.id());
        let wanted = self.limit.unwrap_or(DEFAULT_TURNS).clamp(1, MAX_TURNS);
        let (mut items, mut next) = exchanges(core, &listing, self.before, wanted)?;
        let mut told = Told::default();
        if listing.place.person.is_none() {
            told = inbox::told(core, being, next.unwrap_or(id.0), self.before)?;
        }
        if let Some(end) = told.next.filter(|_| self.every_notice) {
            // The notices of other beings must not push the latest turns off the first page.
            if told.is_full || self.before.is_some() {
                items.retain(|it| it.turn > end || it.open);
            }
            next = Some(end);
        }
        let page = next.unwrap_or(id.0)..self.before.unwrap_or(Seq(u64::MAX));
        let (selected, cleared, usage, summary) = being::conversation::read(core, being, id, |it| {
            (it.project, it.cleared, it.spent, it.thread.summary)
        })?;
        let last =
            items.iter().flat_map(|it| &it.rounds).rfind(|it| it.request.is_some() && summary < Some(it.id));
        let context = last.map_or(Ok(None), |round| ContextSize::of(core, round.id))?;
        let project = selected.map(|id| roster::listing(core, id)).transpose()?.flatten();
        Ok(Conversation {
            told: told.items,
            conversation: Some(ConversationView::of(core, listing)?),
            items,
            usage,
            context,
            next,
            cleared: cleared.filter(|cleared| page.contains(cleared)),
            summarised: summary.filter(|summary| page.contains(summary)),
            project: project.map(|listing| (listing.id, listing.name)),
        })
    }
}

/// Up to `wanted` of the user's turns before `before`, oldest first, and the `before` of the earlier ones.
pub(super) fn exchanges(
    core: &Core,
    listing: &Listing,
    before: Option<Seq>,
    wanted: usize,
) -> Result<(Vec<Exchange>, Option<Seq>)> {
    // The open turns are read first, so that a turn which ends in between is seen to have ended.
    let open: BTreeMap<Seq, (Turn, Seq)> = core.entity::<Being>(listing.being).read(|being| {
        being
            .turns_in(listing.id())
            .map(|turn| (turn.id, (turn.clone(), being.last_event_of(turn))))
            .collect()
    })?;
    let (mut items, mut spent, mut before) = (Vec::new(), 0, before.unwrap_or(Seq(u64::MAX)));
    let next = loop {
        let finished = being::conversation::read(core, listing.being, listing.id(), |it| {
            let earlier = it.turns.split_at(it.turns.partition_point(|it| it.turn < before)).0;
            earlier.last().map(|it| (it.turn, it.finished))
        })?;
        let running = open.range(..before).next_back().map(|(&turn, &(_, last))| (turn, last));
        let Some((turn, last)) = finished.max(running) else { break None };
        if items.len() >= wanted || spent >= MAX_PAGE_READ_COST {
            break Some(before);
        }
        (before, spent) = (turn, spent + 1);
        let record = core.log.record(turn)?;
        let Some(message) = record.get::<MessageReceived>().filter(|it| it.subject == TurnPurpose::User)
        else {
            continue;
        };
        let mut exchange = Exchange::of(turn, record.time(), message);
        if let Some((Turn { opening, progress, .. }, _)) = open.get(&turn) {
            (exchange.open, exchange.started, exchange.request) = (true, opening.is_some(), progress.request);
            exchange.retrying = progress.failure.as_ref().map(|failure| failure.message.clone());
        }
        spent += exchange.fill(core, last)?;
        exchange.unread = inbox::unread_of(core, last, Topic::Reply)?;
        exchange.undone = undo::is_undone(core, turn)?;
        items.push(exchange);
    };
    items.reverse();
    Ok((items, next))
}

impl Exchange {
    fn of(turn: Seq, time: Timestamp, message: &MessageReceived) -> Self {
        Self {
            turn,
            time,
            message: message.text.clone(),
            attachments: Vec::new(),
            unread: None,
            card: message.surroundings.card.clone(),
            open: false,
            started: true,
            request: None,
            retrying: None,
            rounds: Vec::new(),
            cancelled: false,
            undone: false,
            error: None,
            failed_calls: Vec::new(),
            tokens: 0,
        }
    }

    /// Adds what the turn said and called up to its event `last`, and returns what that cost to read.
    fn fill(&mut self, core: &Core, last: Seq) -> Result<u64> {
        let mut later = vec![core.log.envelope(last)?];
        for envelope in core.log.envelopes_back(later[0].stream, Some(last))? {
            match envelope? {
                envelope if envelope.seq > self.turn => later.push(envelope),
                _ => break,
            }
        }
        // Other turns run meanwhile, so the turn's own events are told by their causes.
        let mut own = HashSet::from([self.turn]);
        for &Envelope { seq, kind, cause, .. } in later.iter().rev() {
            if kind != MessageReceived::KIND && cause.is_some_and(|cause| own.contains(&cause)) {
                own.insert(seq);
                if SHOWN_KINDS.contains(&kind) {
                    core.log.record(seq)?.event.iter().for_each(|event| self.add(seq, cause, event));
                }
            }
        }
        Ok(later.iter().map(Walk::read_cost).sum())
    }

    /// The turn as Markdown, without a heading for its message.
    pub(super) fn markdown(&self, user: &str, being: &str) -> String {
        let mut blocks = vec![self.message.trim().to_owned()];
        blocks.extend(self.attachments.iter().map(|path| format!("*Attached:* {}", code(path))));
        let mut by_user = true;
        for round in &self.rounds {
            if std::mem::replace(&mut by_user, round.by_user) != round.by_user {
                blocks.push(format!("## {}", if by_user { user } else { being }));
            }
            let call = |call: &CallMade| {
                let failed = if call.ok == Some(false) { " (failed)" } else { "" };
                format!("- {}{failed}", code(&format!("{} {}", call.tool, call.gist)))
            };
            blocks.extend([
                round.text.trim().to_owned(),
                Vec::from_iter(round.calls.iter().map(call)).join("\n"),
            ]);
        }
        blocks.extend(self.cancelled.then(|| "*Stopped.*".to_owned()));
        blocks.extend(self.error.as_ref().map(|error| format!("*Failed:* {}", code(&error.message))));
        blocks.iter().filter(|block| !block.is_empty()).flat_map(|block| ["\n", block, "\n"]).collect()
    }

    fn add(&mut self, id: Seq, cause: Option<Seq>, event: &Event) {
        let calls = self.rounds.iter_mut().rfind(|round| !round.by_user).map(|round| &mut round.calls);
        if let Some(response) = ModelResponded::of(event) {
            self.tokens = self.tokens.saturating_add(response.cost.total_tokens());
            self.request = self.request.filter(|&request| Some(request) != cause);
            let reasoning = response.reasoning.as_ref().map(|reasoning| start_of(&reasoning.text));
            let (text, cut) = (response.text.clone(), response.finish == Finish::Length);
            self.rounds.push(Round { id, request: cause, text, reasoning, cut, ..Round::default() });
        } else if let Some(added) = MessageAdded::of(event) {
            self.rounds.push(Round { id, by_user: true, text: added.text.clone(), ..Round::default() });
        } else if let Some(attached) = FileAttached::of(event) {
            self.attachments.push(attached.path.clone());
        } else if let Some(answered) = TurnAnswered::of(event) {
            self.rounds.push(Round { id, text: answered.text.clone(), ..Round::default() });
        } else if let Some(stopped) = ReplyStopped::of(event) {
            self.rounds.push(Round { id, text: stopped.text.clone(), ..Round::default() });
        } else if let Some(finished) = TurnFinished::of(event) {
            (self.open, self.cancelled) = (false, finished.outcome == TurnOutcome::Cancelled);
            self.error = Error::of_turn(&finished.outcome).filter(|_| !self.cancelled);
            self.failed_calls.clone_from(&finished.failed_calls);
        } else if let Some((called, calls)) = ToolCalled::of(event).zip(calls) {
            let (tool, arguments) = (called.tool.clone(), called.arguments.to_value());
            let gist = text::head(&crate::summary::fields(&arguments), 200).to_owned();
            let arguments = start_of(&format!("{arguments:#}"));
            calls.push(CallMade { id, tool, gist, arguments, ok: None, result: None });
        } else if let Some(finished) = ToolFinished::of(event) {
            let mut calls = self.rounds.iter_mut().rev().flat_map(|round| &mut round.calls);
            let Some(call) = calls.find(|call| Some(call.id) == cause) else { return };
            let (ok, result) = match &finished.outcome {
                CallOutcome::Result(long) if long.as_str().len() > SHOWN_BYTES => {
                    (true, start_of(long.as_str()))
                }
                CallOutcome::Result(result) => (true, format!("{:#}", result.to_value())),
                CallOutcome::Error { code, message } => (false, format!("{code}: {}", start_of(message))),
            };
            (call.ok, call.result) = (Some(ok), Some(result));
        }
    }
}

fn start_of(whole: &str) -> String {
    text::excerpt(whole, SHOWN_BYTES)
}

/// A Markdown code span that shows this text on one line.
fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", text.trim().replace(['\r', '\n'], " "))
}
