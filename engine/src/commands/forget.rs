//! Forgetting a turn, a conversation, a memory or a piece of text.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::Read,
    mem::take,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result,
    being::{self, Being},
    directory::CURATOR,
    forget::Target,
    text,
};
use silica_events::{
    Event, ForgottenSubject, Hash, MemoryId, MemoryWritten, Payload, Seq, Stream, Timestamp,
};
use silica_executors::formats;
use silica_features::{
    conversation::{self, Conversations, Listing},
    forget::{self, Outcome, Plan},
    memory::Memory,
};

use super::{Cancel, Command, Context, SecretValue, blocking};
use crate::audit::Progress;

/// How much of a turn's message or of a memory a dry run shows.
const PREVIEW_BYTES: usize = 200;
/// The most files that are listed.
const MAX_FILES: usize = 1000;
/// Files with these extensions hide their text, so they are parsed.
const DOCUMENTS: [&str; 8] = ["docx", "xlsx", "pptx", "odt", "ods", "odp", "epub", "pdf"];
/// No further document is parsed after this time.
const DOCUMENTS_TIME: Duration = Duration::from_secs(10);
/// These kinds of event still decide what happens, and may no longer do so as they did.
const IN_EFFECT: [(&str, &str); 8] = [
    ("rule_added", "A rule held it and no longer matches; check the ACL."),
    (
        "answer_remembered",
        "A remembered answer held it and no longer matches; check `silica approvals remembered`.",
    ),
    (
        "grant_added",
        "A grant or a remembered answer held it and no longer matches; check `silica approvals remembered`.",
    ),
    ("setting_changed", "A setting held it and is unset; check `silica config list`."),
    ("timer_set", "A timer held it; check its message and its zone."),
    ("project_folder_set", "The path of a project's folder held it; set the folder again."),
    ("soul_written", "A being's soul held it."),
    ("code_installed", "A being's code held it; check that it still works."),
];

/// Erases one thing from the log, the caches and every other store of the home, for good. Give exactly one of
/// `turn`, `conversation`, `memory` and `text`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Forget {
    /// A turn that has ended, or a call that the user made.
    pub turn: Option<Seq>,
    /// A conversation's id or name.
    #[serde(deserialize_with = "id_or_name")]
    pub conversation: Option<String>,
    /// A memory's id or key.
    #[serde(deserialize_with = "id_or_name")]
    pub memory: Option<String>,
    /// A piece of text, in any letter case.
    pub text: Option<SecretValue>,
    /// The being whose conversation has that name, or whose memory has that key; the curator by default.
    pub being: Option<String>,
    /// Whether the memories, notes, cards, tasks and rows that the turns made stay.
    pub keep_work: bool,
    /// Whether only to say what would be erased.
    pub dry_run: bool,
}

impl Forget {
    /// Forgets what a turn was told, read and wrote.
    pub fn turn(turn: Seq) -> Self {
        Self { turn: Some(turn), ..Self::default() }
    }

    /// Forgets all turns of a conversation, and deletes it.
    pub fn conversation(conversation: impl ToString) -> Self {
        Self { conversation: Some(conversation.to_string()), ..Self::default() }
    }

    /// Forgets a memory and its earlier versions.
    pub fn memory(memory: impl ToString) -> Self {
        Self { memory: Some(memory.to_string()), ..Self::default() }
    }

    /// Forgets a piece of text wherever it is.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(SecretValue(text.into())), ..Self::default() }
    }

    /// Leaves the memories, notes, cards, tasks and rows that the turns made.
    #[must_use]
    pub fn keep_work(self) -> Self {
        Self { keep_work: true, ..self }
    }

    /// Only says what would be erased.
    #[must_use]
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }

    /// Returns the plan, and the event whose start a dry run shows.
    fn plan(&self, core: &Core, ended: Option<&EndedTurns>, channel: &str) -> Result<(Plan, Option<Seq>)> {
        let being = || core.find_being(self.being.as_deref().unwrap_or(CURATOR));
        match (self.turn, ended, &self.memory, &self.text) {
            (Some(turn), None, None, None) => {
                let subject = ForgottenSubject::Turn(turn);
                Ok((Plan::turns(core, subject, &[turn].into(), self.keep_work, channel)?, Some(turn)))
            }
            (None, Some(EndedTurns { listing, turns }), None, None) => Ok((
                Plan::conversation(core, listing.id(), turns, self.keep_work, channel)?,
                listing.first_turn,
            )),
            (None, None, Some(name), None) => {
                let id = match memory_at(core, name)? {
                    Some(id) => id,
                    None => core
                        .entity::<Memory>(being()?.id.into())
                        .read(|all| all.find(name).map(|(id, _)| id.0))??,
                };
                Ok((Plan::memory(core, id, channel)?, Some(id)))
            }
            (None, None, None, Some(text)) => Ok((Plan::text(core, &text.0, channel)?, None)),
            _ => Err(not_one()),
        }
    }
}

/// What a forgetting erased, or would erase. It never holds a text that was forgotten.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Forgot {
    /// Whether it was a dry run.
    pub dry_run: bool,
    /// The `forgotten` event, unless it was a dry run.
    pub event: Option<Seq>,
    /// In a dry run, the start of the turn's message or of the memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
    /// How many events lose text.
    pub events: u64,
    /// The same for each kind of event.
    pub kinds: BTreeMap<String, u64>,
    /// The first hundred of those events.
    pub items: Vec<ErasedEvent>,
    /// How many summaries are dropped, to be written again when they are needed.
    pub summaries: u64,
    /// How many more events lose only a hash or a signature.
    pub related: u64,
    /// How many of the changed events were stored without a salt, so that their hash can confirm a guess.
    pub unsalted: u64,
    /// A line about each item that is erased from a store outside the log.
    pub stores: Vec<String>,
    /// How many events of each kind the turns caused whose text stays, because it is in use.
    pub kept: BTreeMap<String, u64>,
    /// The files that hold it and stay as they are: those in the workspaces, the user's own in the home, and
    /// those that the turns changed.
    pub files: Vec<PathBuf>,
    /// What the user should check afterwards.
    pub warnings: Vec<String>,
}

/// An event that loses text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ErasedEvent {
    /// Its position.
    pub seq: Seq,
    /// When it happened.
    pub time: Timestamp,
    /// Its stream.
    pub stream: String,
    /// Its kind.
    pub kind: String,
}

impl Command for Forget {
    const METHOD: &'static str = "forget";
    type Output = Forgot;
    type Item = Progress;

    async fn run(self, Context { core, channel, items }: &Context<Progress>) -> Result<Forgot> {
        let (dry_run, channel, listener) = (self.dry_run, Arc::clone(channel), items.clone());
        let progress: forget::Progress = Arc::new(move |stage, done, total| {
            let _ =
                listener.as_ref().map(|it| it.try_send(Progress { stage: stage.to_owned(), done, total }));
        });
        let is_text = self.text.is_some() || self.memory.is_some();
        progress("reading the log", 0, 0);
        let ended = match &self.conversation {
            Some(_) if self.turn.is_some() || self.memory.is_some() || self.text.is_some() => {
                return Err(not_one());
            }
            Some(name) => Some(EndedTurns::of(core, self.being.as_deref(), name, dry_run).await?),
            None => None,
        };
        let planned = move |core: &Core| Ok((self.plan(core, ended.as_ref(), &channel)?, ended));
        let ((mut plan, shown), ended) = blocking(core, planned).await?;
        let (kept, paths, sought) =
            (take(&mut plan.kept), take(&mut plan.paths), Arc::new(plan.sought_in_files()?));
        let preview = shown.filter(|_| dry_run).map(|seq| core.log.record(seq)).transpose()?;
        let preview = preview.and_then(|record| {
            Some(text::excerpt(
                &core.secrets.mask(record.event.as_ref().and_then(Event::text)?),
                PREVIEW_BYTES,
            ))
        });
        progress("searching the workspaces", 0, 0);
        let own = Arc::clone(&sought);
        let mut found = blocking(core, move |core| files(core, &own, &paths)).await?;
        if is_text {
            found.search_documents(core, &sought).await?;
        }
        let Files { paths: files, hashes, mut warnings, .. } = found;
        // A command may have written such a file, and then only its hash is in the log.
        plan.contents.extend(hashes.into_iter().filter(|_| is_text));
        let Outcome { event, tally, stores } = match dry_run {
            true => forget::preview(core, plan, Arc::clone(&progress)).await?,
            false => {
                let begun = forget::begin(core, plan).await?;
                if let Some(Err(error)) = ended.map(|ended| ended.delete(core)) {
                    return begun.abandon().await.and(Err(error));
                }
                begun.finish(Arc::clone(&progress)).await?
            }
        };
        let in_effect = IN_EFFECT.iter().filter(|(kind, _)| tally.kinds.contains_key(*kind));
        warnings.extend(in_effect.map(|(_, warning)| (*warning).to_owned()));
        let listed = tally.listed.iter().map(|it| ErasedEvent {
            seq: it.seq,
            time: it.time,
            stream: it.stream.to_string(),
            kind: it.kind.name().to_owned(),
        });
        Ok(Forgot {
            dry_run,
            event,
            preview,
            events: tally.kinds.values().sum(),
            items: listed.collect(),
            kinds: tally.kinds,
            summaries: tally.summaries,
            related: tally.related,
            unsalted: tally.unsalted,
            stores,
            kept,
            files,
            warnings,
        })
    }
}

/// A conversation, and those of its turns that have ended.
struct EndedTurns {
    listing: Listing,
    turns: BTreeSet<Seq>,
}

impl EndedTurns {
    /// Finds a conversation and, unless this is a dry run, cancels its open turns.
    async fn of(core: &Core, being: Option<&str>, name: &str, dry_run: bool) -> Result<Self> {
        let being = being.map(|being| core.find_being(being)).transpose()?.map(|being| being.id);
        let listing = conversation::find(core, being, name)?;
        let turns = || being::conversation::turns(core, listing.being, listing.id());
        let is_open = |turn: &Seq| core.log.work(*turn).is_some();
        // The newest turn is stopped first, so that none starts in place of another.
        while let Some(turn) = turns()?.into_iter().rfind(|turn| !dry_run && is_open(turn)) {
            match (Cancel { turn }).run(&Context::new(core.clone(), "forget".into(), None)).await {
                Err(error) if is_open(&turn) => return Err(error),
                _ => {}
            }
        }
        Ok(Self { turns: turns()?.into_iter().filter(|turn| !is_open(turn)).collect(), listing })
    }

    /// Deletes the conversation, unless it has got another turn.
    fn delete(&self, core: &Core) -> Result<()> {
        let (being, id) = (self.listing.being, self.listing.id());
        let busy =
            || Error::conflict(format!("{id} was just sent a message, and nothing was erased; try again"));
        if !being::conversation::turns(core, being, id)?.iter().eq(&self.turns) {
            return Err(busy());
        }
        core.entity::<Being>(being).decide_now(|being, batch| match being.turns_in(id).next() {
            Some(_) => Err(busy()),
            None => {
                Conversations::delete(batch, &self.listing);
                Ok(())
            }
        })
    }
}

fn not_one() -> Error {
    Error::invalid("give exactly one of `turn`, `conversation`, `memory` and `text`")
}

/// The memory with this id, of any being and also if it was deleted.
fn memory_at(core: &Core, name: &str) -> Result<Option<Seq>> {
    let id = name.trim().parse::<MemoryId>().map(|id| id.0).ok();
    let Some(id) = id.filter(|id| (Seq(1)..=core.log.head()).contains(id)) else { return Ok(None) };
    let envelope = core.log.envelope(id)?;
    let is_memory = match envelope.stream {
        Stream::Being(being) => {
            core.entity::<Memory>(being.into()).read(|all| all.get(MemoryId(id)).is_some())?
        }
        _ => envelope.kind == MemoryWritten::KIND,
    };
    Ok(is_memory.then_some(id))
}

/// The files that hold what is forgotten.
struct Files {
    paths: Vec<PathBuf>,
    hashes: Vec<Hash>,
    warnings: Vec<String>,
    /// The documents whose bytes don't show it.
    documents: Vec<PathBuf>,
}

impl Files {
    /// Adds the documents that hold it once they are parsed.
    async fn search_documents(&mut self, core: &Core, sought: &Arc<Target>) -> Result<()> {
        let (most, started) = (u64::from(core.settings()?.limits.file_bytes.get()), Instant::now());
        let documents = take(&mut self.documents);
        let mut unsearched = documents.len();
        for path in documents {
            if started.elapsed() > DOCUMENTS_TIME {
                break;
            }
            let own = path.clone();
            let read = blocking(core, move |_| {
                let mut bytes = Vec::new();
                File::open(own)?.take(most).read_to_end(&mut bytes)?;
                Ok((Hash::of(&bytes), bytes))
            });
            let Ok((hash, bytes)) = read.await else { continue };
            let Ok(holds) = formats::holds(core, bytes, Arc::clone(sought)).await else { continue };
            unsearched -= 1;
            if holds {
                self.paths.push(path);
                self.hashes.push(hash);
            }
        }
        if unsearched > 0 {
            self.warnings.push(format!(
                "Documents in the workspaces that were not searched, and may hold it: {unsearched}."
            ));
        }
        Ok(())
    }
}

fn files(core: &Core, sought: &Target, changed: &[(Seq, String)]) -> Result<Files> {
    let (root, lineage) = (core.home.root(), core.lineage());
    let changed = changed.iter().map(|(event, path)| lineage.relocate(*event, Path::new(path), root));
    let (mut files, mut unreadable): (BTreeSet<_>, _) = (changed.filter(|path| path.is_file()).collect(), 0);
    let theirs = ["workspaces", "plugins", "skills", "workflows", "config.toml", "mcp.json", "secrets.json"];
    let present =
        theirs.iter().map(|name| root.join(name)).filter(|top| sought.finder().is_some() && top.exists());
    let mut documents = Vec::new();
    let is_document = |entry: &walkdir::DirEntry| {
        let extension = entry.path().extension().unwrap_or_default();
        entry.file_type().is_file() && DOCUMENTS.iter().any(|known| extension.eq_ignore_ascii_case(known))
    };
    for entry in present.flat_map(walkdir::WalkDir::new) {
        let holds = |entry: &walkdir::DirEntry| {
            let is_named = entry.depth() > 0 && sought.is_in(entry.file_name().as_encoded_bytes());
            if is_named { Ok(true) } else { sought.is_in_file(entry.path()) }
        };
        match entry.as_ref().map(|entry| (entry, holds(entry))) {
            Ok((entry, Ok(true))) => _ = files.insert(entry.path().to_owned()),
            Ok((entry, Ok(false))) => documents.extend(is_document(entry).then(|| entry.path().to_owned())),
            _ => unreadable += 1,
        }
    }
    let more = files.len().checked_sub(MAX_FILES).filter(|&more| more > 0);
    let warnings = [
        more.map(|more| format!("{more} more files hold it, and are not listed.")),
        (unreadable > 0).then(|| {
            format!("{unreadable} files or folders in the workspaces can't be read, and may hold it.")
        }),
    ];
    let hash = |path: &PathBuf| {
        let file = path
            .symlink_metadata()
            .ok()
            .filter(|it| it.is_file() && it.len() > 0)
            .and_then(|_| File::open(path).ok())?;
        Hash::of_reader(file).ok()
    };
    let (hashes, warnings) =
        (files.iter().filter_map(hash).collect(), warnings.into_iter().flatten().collect());
    Ok(Files { paths: files.into_iter().take(MAX_FILES).collect(), hashes, warnings, documents })
}

/// Reads a name, or an id that may be written as its bare number.
fn id_or_name<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(match Option::<serde_json::Value>::deserialize(from)? {
        Some(serde_json::Value::String(name)) => Some(name),
        other => other.map(|id| id.to_string()),
    })
}
