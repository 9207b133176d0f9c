//! Working out what forgetting a text, a memory, some turns or a project's name means. All of it blocks.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result, being::conversation, directory::Directory, forget::Target,
    secrets::LONGEST_VALUE_BYTES,
};
use silica_events::{
    ChatPosted, ConversationId, ConversationRenamed, Envelope, Event, FORGOTTEN, FileChanging, Finder,
    ForgottenSubject, Hash, MemoryWritten, MessageAdded, MessageReceived, Owner, PathChange, PathState,
    PathsChanged, Payload, ProjectCreated, ProjectDescribed, ProjectFolderSet, ProjectId, ProjectRenamed,
    ProjectSelected, Record, Sender, Seq, SoulWritten, Stream, TableAltered, TableCreated, TableDropped,
    TimerExtended, TimerFired, TimerSet, ToolCalled, TurnPurpose,
};

/// A shorter text is a part of too many others.
pub const SHORTEST_TEXT_CHARS: usize = 4;
/// A line of a longer text is looked for by itself if it is one word of this length, as in a private key.
const KEY_LINE_CHARS: usize = 32;
/// A line of this length is unlikely to be written twice by chance, as is a shorter word with letters and digits.
const DISTINCTIVE_LINE_CHARS: usize = 16;
const DISTINCTIVE_WORD_CHARS: usize = 8;
const MAX_QUOTES: usize = 1024;
const MAX_QUOTE_BYTES: usize = 1024;
/// A shorter name tells nothing about a project.
const SHORTEST_NAME_CHARS: usize = 3;

/// What a forgetting erases.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub(super) subject: ForgottenSubject,
    pub(super) channel: String,
    /// The texts that are replaced in every event.
    pub(super) texts: Vec<String>,
    /// The events that lose all their text.
    pub(super) events: BTreeSet<Seq>,
    /// The texts that are replaced in the turns that saw those events, or that follow from `sources`.
    pub(super) quotes: BTreeSet<String>,
    pub(super) sources: BTreeSet<Seq>,
    /// The hashes of the files that hold the texts or that the events wrote. No event keeps one, or such content.
    pub contents: BTreeSet<Hash>,
    /// The call that destroys the project. It is the only open one whose arguments may change.
    pub(super) destroyed_by: Option<Seq>,
    /// Whether the memories that quote the events stay as they are.
    pub(super) keeps_work: bool,
    /// How many events of each kind the turns caused whose text stays, because it is still in use.
    #[serde(skip)]
    pub kept: BTreeMap<String, u64>,
    /// The paths that the turns changed, each with the event that names it.
    #[serde(skip)]
    pub paths: Vec<(Seq, String)>,
}

impl Plan {
    /// Forgets a text wherever it is.
    pub fn text(core: &Core, text: &str, channel: &str) -> Result<Self> {
        let text = text.trim();
        if text.chars().count() < SHORTEST_TEXT_CHARS || FORGOTTEN.contains(&text.to_lowercase()) {
            return Err(Error::invalid(format!(
                "a text to forget has at least {SHORTEST_TEXT_CHARS} characters, and is no part of {FORGOTTEN}"
            )));
        }
        if text.len() > LONGEST_VALUE_BYTES {
            return Err(Error::limit(format!(
                "a text to forget has at most {LONGEST_VALUE_BYTES} bytes; forget its turn, or a part at a time"
            )));
        }
        let mut plan = Self::empty(ForgottenSubject::Text, channel);
        let is_key =
            |line: &&str| line.chars().count() >= KEY_LINE_CHARS && !line.contains(char::is_whitespace);
        plan.texts = text.lines().map(str::trim).filter(is_key).chain([text]).map(str::to_owned).collect();
        plan.check_names(core)
    }

    /// Forgets a memory and its earlier versions, also if it was deleted, and their texts wherever they are.
    pub fn memory(core: &Core, id: Seq, channel: &str) -> Result<Self> {
        let (mut plan, mut version) = (Self::empty(ForgottenSubject::Memory(id), channel), Some(id));
        while let Some(record) = version.map(|seq| core.log.record(seq)).transpose()? {
            let written = record.get::<MemoryWritten>();
            version = written.and_then(|written| written.replaces).filter(|&old| old < record.seq());
            plan.events.insert(record.seq());
            let Some(MemoryWritten { content, .. }) = written else { break };
            // The call that wrote it has its key too.
            if let Some(call) = record.envelope.cause
                && core.log.record(call)?.get::<ToolCalled>().is_some_and(|called| called.tool == "memory")
            {
                let later = core.log.scan(record.seq()).take(MAX_QUOTES).collect::<Result<Vec<_>, _>>()?;
                let own = later.iter().filter(|it| it.envelope.cause == Some(call)).map(|it| it.seq());
                plan.events.extend(own.chain([call]));
            }
            let content = content.trim();
            if content.len() <= LONGEST_VALUE_BYTES && is_distinctive(content) {
                plan.texts.push(content.to_owned());
            }
            plan.add_quotes(content);
        }
        plan.check_names(core)
    }

    /// Forgets what these turns, or calls outside a turn, were told, read and wrote. With `keeps_work`, what
    /// they made outside their own conversation stays, such as memories, notes and cards.
    pub fn turns(
        core: &Core,
        subject: ForgottenSubject,
        turns: &BTreeSet<Seq>,
        keeps_work: bool,
        channel: &str,
    ) -> Result<Self> {
        turns.iter().try_for_each(|&turn| check_ended(core, turn))?;
        Self { keeps_work, ..Self::empty(subject, channel) }.with_turns(core, turns)
    }

    fn with_turns(mut self, core: &Core, turns: &BTreeSet<Seq>) -> Result<Self> {
        let (mut causes, first) = (turns.clone(), turns.first().map_or(u64::MAX, |first| first.0));
        for seq in (first..=core.log.head().0).map(Seq) {
            let Envelope { cause, kind, .. } = core.log.envelope(seq)?;
            let is_caused = cause.is_some_and(|cause| causes.contains(&cause)) && kind != TimerFired::KIND;
            if !is_caused && !turns.contains(&seq) {
                continue;
            }
            let record = core.log.record(seq)?;
            match record.get::<MessageReceived>().filter(|_| !turns.contains(&seq)) {
                // Another turn is not erased for being set off by these. The message that it got may be.
                Some(message) if self.keeps_work || !matches!(message.subject, TurnPurpose::Chat(_)) => {
                    continue;
                }
                Some(_) => {}
                None => _ = causes.insert(seq),
            }
            self.add_event(&record)?;
        }
        Ok(self)
    }

    /// The same for a conversation's turns, and for the names that it had.
    pub fn conversation(
        core: &Core,
        id: ConversationId,
        turns: &BTreeSet<Seq>,
        keeps_work: bool,
        channel: &str,
    ) -> Result<Self> {
        Self::turns(core, ForgottenSubject::Conversation(id.0), turns, keeps_work, channel)?
            .with_names(core, id)
    }

    fn with_names(mut self, core: &Core, id: ConversationId) -> Result<Self> {
        for record in core.log.stream(Stream::Conversations, Seq(id.0.0.saturating_sub(1))) {
            let record = record?;
            let is_renaming = record.get::<ConversationRenamed>().is_some_and(|it| it.conversation == id);
            self.events.extend((is_renaming || record.seq() == id.0).then(|| record.seq()));
        }
        Ok(self)
    }

    /// Erases an event that belongs to what is forgotten, unless its text is still in use.
    fn add_event(&mut self, record: &Record) -> Result<()> {
        let (Envelope { seq, kind, stream, .. }, Some(event)) = (&record.envelope, &record.event) else {
            return Ok(());
        };
        let is_said = is_said(*stream);
        let is_in_use = [
            SoulWritten::KIND,
            ProjectFolderSet::KIND,
            TimerSet::KIND,
            TimerExtended::KIND,
            TableCreated::KIND,
            TableAltered::KIND,
            TableDropped::KIND,
        ]
        .contains(kind);
        if *stream == Stream::Conversations || *stream == Stream::Ledger {
            return Ok(());
        } else if !is_in_use && (is_said || (kind.is_erasable() && !self.keeps_work)) {
            self.events.insert(*seq);
        } else {
            if !self.keeps_work && event.has_text().map_err(Error::other)? {
                *self.kept.entry(kind.name().to_owned()).or_default() += 1;
            }
            return Ok(());
        }
        for change in path_changes(event).iter() {
            let (PathChange::Set { path, .. } | PathChange::Move { to: path, .. }) = change;
            self.paths.push((*seq, path.clone()));
            if let PathChange::Set { after: PathState::File(written), .. } = change
                && !self.keeps_work
                && written.hash != Hash::of(&[])
            {
                self.contents.insert(written.hash);
            }
        }
        let message = record.get::<MessageReceived>().filter(|message| message.from == Sender::User);
        if let Some(text) = message.map(|it| &it.text).or(record.get::<MessageAdded>().map(|it| &it.text)) {
            self.add_quotes(text);
        }
        let written = record.get::<MemoryWritten>().map(|written| &written.content);
        written
            .or(record.get::<ChatPosted>().map(|post| &post.text))
            .into_iter()
            .for_each(|it| self.add_quotes(it));
        Ok(())
    }

    /// Forgets a project's names and descriptions in the turns and calls that were about it. The plan takes
    /// effect only once the project is erased.
    pub fn project(core: &Core, project: ProjectId, destroyed_by: Seq) -> Result<Self> {
        let mut plan = Self::empty(ForgottenSubject::Project(project), "destroy");
        plan.destroyed_by = Some(destroyed_by);
        for seq in (project.0.0..=core.log.head().0).map(Seq) {
            let Envelope { owner, kind, stream, cause, .. } = core.log.envelope(seq)?;
            let selects = || {
                Ok::<_, Error>(
                    core.log.record(seq)?.get() == Some(&ProjectSelected { project: Some(project) }),
                )
            };
            if owner != Owner::Project(project)
                && seq != destroyed_by
                && !(kind == ProjectSelected::KIND && selects()?)
            {
                continue;
            }
            let names = [ProjectCreated::KIND, ProjectRenamed::KIND, ProjectDescribed::KIND];
            if names.contains(&kind) {
                let record = core.log.record(seq)?;
                let name = (record.get::<ProjectCreated>().map(|created| created.name.as_str()))
                    .or(record.get::<ProjectRenamed>().map(|renamed| renamed.name.as_str()))
                    .or(record.event.as_ref().and_then(Event::text));
                let name = name.map(str::trim).filter(|name| name.chars().count() >= SHORTEST_NAME_CHARS);
                plan.quotes.extend(name.map(str::to_owned));
            }
            if names.contains(&kind) || matches!(stream, Stream::Being(_)) {
                // A call of the user's belongs to no turn, and has no cause.
                let call = cause.filter(|_| names.contains(&kind)).unwrap_or(seq);
                plan.sources.insert(conversation::turn_of(&core.log, seq)?.unwrap_or(call));
            }
        }
        Ok(plan)
    }

    /// Also forgets what was said in a conversation, and keeps what its turns made. One of them may still be open, to
    /// destroy the project; that call must stay whole until it has its result.
    pub fn with_conversation(
        mut self,
        core: &Core,
        id: ConversationId,
        turns: &BTreeSet<Seq>,
    ) -> Result<Self> {
        let said =
            Self { keeps_work: true, ..Self::empty(ForgottenSubject::Conversation(id.0), &self.channel) };
        let events = said.with_turns(core, turns)?.with_names(core, id)?.events;
        self.events.extend(events.into_iter().filter(|&event| Some(event) != self.destroyed_by));
        Ok(self)
    }

    /// What the stores outside the log are to erase.
    pub fn target(&self) -> Result<Target> {
        let mut target = Target::new(&self.texts, self.events.clone())?;
        target.contents.clone_from(&self.contents);
        Ok(target)
    }

    /// What a file is listed for: the texts, and the distinctive lines and words of what is erased.
    pub fn sought_in_files(&self) -> Result<Target> {
        let lines = self.quotes.iter().take(MAX_QUOTES / 16);
        Target::new(&Vec::from_iter(self.texts.iter().chain(lines).cloned()), BTreeSet::new())
    }

    /// A crash may have come between saving a project's plan and erasing the project.
    pub(super) fn is_due(&self, core: &Core) -> bool {
        self.project_id().is_none_or(|project| core.log.is_erased(Owner::Project(project)))
    }

    pub(super) fn project_id(&self) -> Option<ProjectId> {
        if let ForgottenSubject::Project(project) = self.subject { Some(project) } else { None }
    }

    fn empty(subject: ForgottenSubject, channel: &str) -> Self {
        let (texts, events, quotes, sources, contents, kept, paths) = Default::default();
        let channel = channel.to_owned();
        Self {
            subject,
            channel,
            texts,
            events,
            quotes,
            sources,
            contents,
            destroyed_by: None,
            keeps_work: false,
            kept,
            paths,
        }
    }

    /// Adds the lines and words of a text by which a repetition of it can be told.
    fn add_quotes(&mut self, text: &str) {
        let words = text.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let quotes = text.lines().map(str::trim).chain(words.filter(|word| word.contains(char::is_numeric)));
        let quotes = quotes.filter(|quote| quote.len() <= MAX_QUOTE_BYTES && is_distinctive(quote));
        self.quotes.extend(quotes.take(MAX_QUOTES - self.quotes.len()).map(str::to_owned));
    }

    /// Refuses a text that is a part of a being's name, which is also that of its workspace.
    fn check_names(self, core: &Core) -> Result<Self> {
        let finder = Finder::to_forget(&self.texts).map_err(Error::other)?;
        let named =
            |all: &Directory| all.beings().find(|it| finder.is_in(it.name.as_bytes())).map(|it| it.id);
        match core.entity::<Directory>(()).read(named)? {
            Some(being) => Err(Error::conflict(format!(
                "that text is in the name of {being}, which can't change; nothing was forgotten. Give a longer text"
            ))),
            None => Ok(self),
        }
    }
}

/// The changes to paths that an event records.
pub(super) fn path_changes(event: &Event) -> Cow<'_, [PathChange]> {
    match PathsChanged::of(event) {
        Some(changed) => changed.changes.as_slice().into(),
        None => Vec::from_iter(FileChanging::of(event).map(PathChange::from)).into(),
    }
}

/// Whether a stream holds what was said in turns, as opposed to what they made.
pub(super) fn is_said(stream: Stream) -> bool {
    matches!(
        stream,
        Stream::Being(_) | Stream::Conversation(_) | Stream::Inbox | Stream::Engine | Stream::Undos
    )
}

fn is_distinctive(text: &str) -> bool {
    let (length, has_letter) = (text.chars().count(), text.contains(char::is_alphabetic));
    let is_code = has_letter && text.contains(char::is_numeric) && length >= DISTINCTIVE_WORD_CHARS;
    // A character of Chinese or Japanese says as much as three of English, and takes three bytes.
    (is_code || text.len() >= DISTINCTIVE_LINE_CHARS) && !text.contains(FORGOTTEN)
}

fn check_ended(core: &Core, turn: Seq) -> Result<()> {
    let Envelope { kind, cause, .. } = core.log.envelope(turn)?;
    if kind != MessageReceived::KIND && (kind != ToolCalled::KIND || cause.is_some()) {
        return Err(Error::invalid(format!(
            "event {turn} is a {kind}; give a turn, which is the position of its message_received, or a call of \
             your own. `silica audit why {turn}` shows which it belongs to"
        )));
    }
    match core.log.work(turn) {
        Some(_) => Err(Error::conflict(format!("{turn} has not ended; wait for it, or cancel it"))),
        None => Ok(()),
    }
}
