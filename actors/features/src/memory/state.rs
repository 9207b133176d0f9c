//! Which memories a being has, and the rules for writing and deleting one.

use std::{collections::BTreeMap, ops::RangeInclusive};

use serde::{Deserialize, Serialize};
use silica_core::{Error, Result, entities::Addressed, settings::Limits, text, tool::Call};
use silica_events::{
    Batch, BeingId, Draft, Event, FORGOTTEN, MemoryDeleted, MemoryEvent, MemoryId, MemoryWritten, PersonId,
    Record, Seq, Stream, Timestamp,
};
use silica_snapshots::Entity;

const MOST_MEMORIES: usize = 1_000_000;
const LONGEST_KEY_CHARS: usize = 200;

/// Whose memories these are. All of a being's work shares one memory, but each person has their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemoryOwner {
    /// A being, outside other people's conversations.
    Being(BeingId),
    /// A being in the conversations of this person.
    Person(PersonId),
}

impl From<BeingId> for MemoryOwner {
    fn from(being: BeingId) -> Self {
        Self::Being(being)
    }
}

impl MemoryOwner {
    pub(super) fn new(being: BeingId, person: Option<PersonId>) -> Self {
        person.map_or(Self::Being(being), Self::Person)
    }

    pub(super) fn of_call(call: &Call) -> Result<Self> {
        Ok(Self::new(call.being().id, call.person()?))
    }

    /// The owner of a stream of memories.
    pub fn of_stream(stream: Stream) -> Option<Self> {
        match stream {
            Stream::Memory(being) => Some(Self::Being(being)),
            Stream::PersonalMemory(person) => Some(Self::Person(person)),
            _ => None,
        }
    }
}

/// One being's long-term memory.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    entries: BTreeMap<MemoryId, MemoryInfo>,
    /// The memories with a key, by that key in lower case.
    by_key: BTreeMap<String, MemoryId>,
    summaries: usize,
    bytes: u64,
}

/// A memory without its text, which stays in the log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryInfo {
    /// Whether it was written or is a summary.
    pub source: MemorySource,
    /// Its key, as it was written.
    pub key: Option<String>,
    /// When it was stored.
    pub time: Timestamp,
    /// The length of its text.
    pub bytes: u32,
}

/// Where a memory comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemorySource {
    /// The being, or the user, wrote it.
    Written,
    /// It is a summary of older turns.
    Summary,
}

impl Entity for Memory {
    const VERSION: u32 = 1;
    const MILESTONES: bool = true;

    fn apply(&mut self, record: &Record) {
        let (Some(Event::Memory(event)), time) = (&record.event, record.time()) else { return };
        match event {
            // A forgetting leaves nothing of these.
            MemoryEvent::MemoryWritten(written) if written.content == FORGOTTEN => {
                written.replaces.iter().for_each(|&old| self.remove(MemoryId(old)));
            }
            MemoryEvent::MemoryRestored(restored) if restored.content == FORGOTTEN => {}
            MemoryEvent::SummaryKept(kept) if record.is_redacted && kept.bytes == 0 => {}
            MemoryEvent::MemoryWritten(MemoryWritten { key, content, replaces }) => {
                replaces.iter().for_each(|&old| self.remove(MemoryId(old)));
                let info = MemoryInfo {
                    source: MemorySource::Written,
                    key: key.clone(),
                    time,
                    bytes: content.len() as u32,
                };
                self.insert(MemoryId(record.seq()), info);
            }
            MemoryEvent::SummaryKept(event) => {
                let info = MemoryInfo { source: MemorySource::Summary, key: None, time, bytes: event.bytes };
                self.insert(MemoryId(event.summary), info);
            }
            MemoryEvent::MemoryRestored(restored) => {
                let source = if restored.summary { MemorySource::Summary } else { MemorySource::Written };
                let (key, bytes) = (restored.key.clone(), restored.content.len() as u32);
                self.insert(
                    MemoryId(restored.memory),
                    MemoryInfo { source, key, time: restored.kept, bytes },
                );
            }
            MemoryEvent::MemoryDeleted(deleted) => self.remove(MemoryId(deleted.memory)),
        }
    }
}

impl Addressed for Memory {
    type Id = MemoryOwner;

    fn stream(owner: MemoryOwner) -> Stream {
        match owner {
            MemoryOwner::Being(being) => Stream::Memory(being),
            MemoryOwner::Person(person) => Stream::PersonalMemory(person),
        }
    }
}

impl Memory {
    fn insert(&mut self, id: MemoryId, info: MemoryInfo) {
        self.by_key.extend(info.key.as_ref().map(|key| (key.to_lowercase(), id)));
        self.summaries += usize::from(info.source == MemorySource::Summary);
        self.bytes += u64::from(info.bytes);
        self.entries.insert(id, info);
    }

    fn remove(&mut self, id: MemoryId) {
        let Some(info) = self.entries.remove(&id) else { return };
        if let Some(key) = info.key {
            self.by_key.remove(&key.to_lowercase());
        }
        self.summaries -= usize::from(info.source == MemorySource::Summary);
        self.bytes -= u64::from(info.bytes);
    }

    /// The memories from a span of time, oldest first.
    pub fn within(
        &self,
        times: RangeInclusive<Timestamp>,
    ) -> impl DoubleEndedIterator<Item = (MemoryId, &MemoryInfo)> {
        self.entries.iter().filter(move |(_, info)| times.contains(&info.time)).map(|(id, info)| (*id, info))
    }

    /// The memory with this id.
    pub fn get(&self, id: MemoryId) -> Option<&MemoryInfo> {
        self.entries.get(&id)
    }

    pub(super) fn with_key(&self, lower_case: &str) -> Option<MemoryId> {
        self.by_key.get(lower_case).copied()
    }

    /// The memory with this key in any letter case, or else with this id.
    pub fn find(&self, name: &str) -> Result<(MemoryId, &MemoryInfo)> {
        let name = name.trim();
        let by_id =
            || name.strip_prefix("memory-").unwrap_or(name).parse().ok().map(|seq| MemoryId(Seq(seq)));
        let id = self.by_key.get(&name.to_lowercase()).copied().or_else(by_id);
        id.and_then(|id| Some((id, self.get(id)?))).ok_or_else(|| {
            let (name, keys) = (text::brief(name), text::list(self.by_key.keys()));
            Error::not_found(format!("there is no memory `{name}`; try `search`. The keys are {keys}"))
        })
    }

    /// How many memories were written and are still there.
    pub fn written(&self) -> usize {
        self.entries.len() - self.summaries
    }

    /// How many of those have a key.
    pub fn keys(&self) -> usize {
        self.by_key.len()
    }

    /// How many summaries there are.
    pub fn summaries(&self) -> usize {
        self.summaries
    }

    /// The length of all texts.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Stores a memory. Returns its id, and the id of the memory that had its key before.
    pub fn write(
        &self,
        batch: &mut Batch<'_>,
        limits: &Limits,
        owner: MemoryOwner,
        key: Option<&str>,
        content: String,
    ) -> Result<(MemoryId, Option<MemoryId>)> {
        let key = key.map(str::trim).filter(|key| !key.is_empty());
        check(limits, key, &content)?;
        let replaced = key.and_then(|key| self.by_key.get(&key.to_lowercase()).copied());
        if replaced.is_none() && self.written() >= MOST_MEMORIES {
            return Err(Error::limit(format!("a being has at most {MOST_MEMORIES} memories; delete some")));
        }
        let written =
            MemoryWritten { key: key.map(str::to_owned), content, replaces: replaced.map(|id| id.0) };
        Ok((MemoryId(batch.add(Draft::new(Self::stream(owner), written))), replaced))
    }

    /// Deletes the memory with this key or id.
    pub fn delete(&self, batch: &mut Batch<'_>, owner: MemoryOwner, name: &str) -> Result<MemoryId> {
        let (id, _) = self.find(name)?;
        batch.add(Draft::new(Self::stream(owner), MemoryDeleted { memory: id.0 }));
        Ok(id)
    }
}

fn check(limits: &Limits, key: Option<&str>, content: &str) -> Result<()> {
    if content.trim().is_empty() {
        return Err(Error::invalid("`content` is empty; say what is to be remembered"));
    }
    if content.len() > limits.entry_bytes.size() {
        return Err(Error::limit(format!(
            "a memory has at most {} bytes (limits.entry_bytes), and this has {}; split it",
            limits.entry_bytes,
            content.len()
        )));
    }
    if key.is_some_and(|key| key.chars().count() > LONGEST_KEY_CHARS || key.contains(char::is_control)) {
        return Err(Error::invalid(format!(
            "a key is one line of at most {LONGEST_KEY_CHARS} characters; put the rest in `content`"
        )));
    }
    Ok(())
}
