//! The `memory` tool's requests: a being stores memories, and searches them along with its conversation.

#![expect(missing_docs, reason = "a doc comment on an argument is sent to models")]

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result, actions,
    being::{
        Being,
        conversation::{read, turn_of},
    },
    blocking::blocking,
    text,
    tool::{Call, CrashKind, Output, Request, Scenarios, Spec},
    turn, when,
};
use silica_events::{Envelope, Event, EventId, MemoryId, Place, Seq, Stream, Timestamp};

use super::{
    Compression, DeletedMemory, Memory, MemoryInfo, MemoryOwner, MemorySource, MemoryStats, WrittenMemory,
};
use crate::{
    conversation::{self, People},
    defaults::default_of,
    page::{Page, Paged},
    search::{self, Collection, EntryId, EntryKind, EntryView, Hit},
};

/// A list or a search shows this much of a memory.
const SHOWN_BYTES: usize = 1000;
const USUAL_HITS: usize = 10;
/// A search fetches this many extra hits, since those from the current turn are left out.
const SPARE_HITS: usize = 32;

actions! {
    pub(super) enum MemoryAction for "memory" {
        Write(WriteMemory) = "Remember a fact.",
        Read(ReadMemory),
        #[schemars(transform = default_of("limit", USUAL_HITS))]
        Search(SearchMemories) = "Recall something.",
        Delete(DeleteMemory) = "Forget the memory with this `id`, or key.",
        List(ListMemories),
        GetStats(GetMemoryStats),
        Compress(CompressMemory) = "Summarise the conversation.",
    }
}

pub(super) fn spec() -> Spec {
    Spec::new("memory", "Your long-term memory. `search` also finds earlier conversations.")
        .scenarios(Scenarios::ALL)
        .keywords(
            "memor remember recall forget forgot mind earlier told compress merk erinner vergiss vergess \
                 gedächtnis 记住 记得 记忆 回忆 忘",
        )
}

/// A span of time. An end that is left out is open.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
pub struct TimeRange {
    #[serde(alias = "from", alias = "start_time")]
    pub start: Option<String>,
    #[serde(alias = "to", alias = "end_time")]
    pub end: Option<String>,
}

/// Stores a memory.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct WriteMemory {
    pub content: String,
    /// Writing a key again replaces it.
    pub key: Option<String>,
}

impl Request for WriteMemory {
    type View = WrittenMemory;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (owner, settings) = (MemoryOwner::of_call(call)?, call.core().settings()?);
        call.commit::<Memory, _>(owner, move |memory, batch| {
            let (id, replaced) =
                memory.write(batch, &settings.limits, owner, self.key.as_deref(), self.content)?;
            Ok(WrittenMemory { id, replaced })
        })
        .await
    }
}

/// Reads the whole of one memory or entry of the conversation, as a list of one. Without `key` and `id` it lists.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ReadMemory {
    pub key: Option<String>,
    pub id: Option<String>,
    pub time_range: Option<TimeRange>,
    #[serde(flatten)]
    pub page: Page,
}

impl Request for ReadMemory {
    type View = Paged<EntryView>;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let Self { key, id, time_range, page } = self;
        let Some(name) = id.or(key) else { return ListMemories { time_range, page }.run(call).await };
        let (core, times) = (call.core(), times(call, time_range)?);
        if let Some(entry) = conversation_entry(call, &name)? {
            return Output::of(Paged { items: vec![entry], next: None });
        }
        let memory = core.entity::<Memory>(MemoryOwner::of_call(call)?);
        let (id, info) = memory.read(|memory| memory.find(&name).map(|(id, info)| (id, info.clone())))??;
        let item =
            times.contains(&info.time).then(|| view(core, id, info, ("", 0), usize::MAX)).transpose()?;
        Output::of(Paged { items: Vec::from_iter(item), next: None })
    }
}

/// Searches the being's memories and its conversation, best match first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SearchMemories {
    pub query: String,
    pub time_range: Option<TimeRange>,
    #[serde(flatten)]
    pub page: Page,
}

impl Request for SearchMemories {
    type View = Paged<EntryView>;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (times, query, page) =
            (times(call, self.time_range)?, self.query, self.page.or_limit(USUAL_HITS));
        if query.trim().is_empty() {
            return Err(Error::invalid("`query` is empty; give some words, or use `list`"));
        }
        let (core, being) = (call.core().clone(), call.being().id);
        let (owner, spoken) =
            (MemoryOwner::of_call(call)?, Collection::conversations_with(being, call.person()?));
        let within @ [memories, conversation] = [super::collection(owner), spoken];
        let limit = page.needs().saturating_add(call.turn().map_or(0, |_| SPARE_HITS));
        let is_in_range = |envelope: &Envelope| times.contains(&envelope.time);
        let mut hits = search::search_where(&core, &within, &query, limit, is_in_range).await?;
        // The question that led to this search would be its own best answer.
        let is_own =
            |hit: &Hit| turn_of(&core.log, hit.id).is_ok_and(|turn| turn.is_some() && turn == call.turn());
        hits.retain(|hit| hit.collection == memories || !is_own(hit));
        let hits: Vec<(Hit, Option<MemoryInfo>)> = core.entity::<Memory>(owner).read(|memory| {
            let with_info = hits.into_iter().map(|hit| (hit, memory.get(MemoryId(hit.id)).cloned()));
            with_info.filter(|(hit, info)| info.is_some() || hit.collection == conversation).collect()
        })?;
        let item = move |(hit, info): (Hit, _)| match info {
            Some(info) => view(&core, MemoryId(hit.id), info, (&query, hit.passage), SHOWN_BYTES),
            None => EntryView::of_hit(&core, hit, &query),
        };
        Output::of(blocking(move || page.view(hits, item)).await?)
    }
}

/// Deletes a memory.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct DeleteMemory {
    pub key: Option<String>,
    pub id: Option<String>,
}

impl Request for DeleteMemory {
    type View = DeletedMemory;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (owner, name) = (MemoryOwner::of_call(call)?, self.id.or(self.key));
        let name = name.ok_or_else(|| Error::invalid("say which memory to delete, by `key` or `id`"))?;
        call.commit::<Memory, _>(owner, move |memory, batch| {
            Ok(DeletedMemory { id: memory.delete(batch, owner, &name)?, deleted: true })
        })
        .await
    }
}

/// Lists the being's memories, newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListMemories {
    pub time_range: Option<TimeRange>,
    #[serde(flatten)]
    pub page: Page,
}

impl Request for ListMemories {
    type View = Paged<EntryView>;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, times, page) = (call.core().clone(), times(call, self.time_range)?, self.page);
        let newest: Vec<(MemoryId, MemoryInfo)> =
            core.entity::<Memory>(MemoryOwner::of_call(call)?).read(|memory| {
                memory.within(times).rev().take(page.needs()).map(|(id, info)| (id, info.clone())).collect()
            })?;
        Output::of(
            blocking(move || page.view(newest, |(id, info)| view(&core, id, info, ("", 0), SHOWN_BYTES)))
                .await?,
        )
    }
}

/// Counts the being's memories.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct GetMemoryStats {}

impl Request for GetMemoryStats {
    type View = MemoryStats;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, being) = (call.core(), call.being().id);
        let steps = |place: Place| read(core, being, place.conversation, |it| it.thread.steps.len());
        let short_term_steps = conversation::of_call(call)?.map_or(Ok(0), steps)?;
        Output::of(core.entity::<Memory>(MemoryOwner::of_call(call)?).read(|memory| {
            let times =
                || memory.within(Timestamp(i64::MIN)..=Timestamp(i64::MAX)).map(|(_, info)| info.time);
            MemoryStats {
                total: memory.written() + memory.summaries(),
                written: memory.written(),
                keys: memory.keys(),
                summaries: memory.summaries(),
                bytes: memory.bytes(),
                oldest: times().next(),
                newest: times().next_back(),
                short_term_steps,
            }
        })?)
    }
}

/// Asks for a summary of the being's conversation.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CompressMemory {}

impl Request for CompressMemory {
    type View = Compression;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (being, chain, settings) = (call.being().id, call.chain(), call.core().settings()?);
        let place = conversation::of_call(call)?;
        let last_step = |place: Place| {
            read(call.core(), being, place.conversation, |it| Some(it.thread.steps.last()?.id))
        };
        let last = place.map_or(Ok(None), last_step)?;
        call.commit::<Being, _>(being, move |state, batch| {
            let Some((place, last)) = place.zip(last) else { return Ok(Compression::NothingToCompress) };
            let turn = turn::request_summary(state, batch, &settings.limits, (being, place), last, chain)?;
            Ok(Compression::Requested { turn })
        })
        .await
    }
}

fn times(call: &Call, range: Option<TimeRange>) -> Result<RangeInclusive<Timestamp>> {
    let TimeRange { start, end } = range.unwrap_or_default();
    when::range(call.core(), start.as_deref(), end.as_deref())
}

/// The whole of an entry of the caller's own conversation, by the id that a search gave it.
fn conversation_entry(call: &Call, id: &str) -> Result<Option<EntryView>> {
    let (core, Ok(EventId(seq))) = (call.core(), id.trim().parse()) else { return Ok(None) };
    if !(Seq(1)..=core.log.head()).contains(&seq)
        || core.log.envelope(seq)?.stream != Stream::Being(call.being().id)
        || !People::visible_to(call)?(seq)?
    {
        return Ok(None);
    }
    EntryView::of_event(core, &*core.log.record(seq)?, usize::MAX)
}

fn view(
    core: &Core,
    id: MemoryId,
    info: MemoryInfo,
    (query, passage): (&str, usize),
    max_bytes: usize,
) -> Result<EntryView> {
    let record = core.log.record(id.0)?;
    let whole = record.event.as_ref().and_then(Event::text).unwrap_or("(erased)");
    let whole = &*core.secrets.mask(whole);
    Ok(EntryView {
        id: EntryId::Memory(id),
        kind: Some(if info.source == MemorySource::Summary { EntryKind::Summary } else { EntryKind::Memory }),
        time: Some(info.time),
        key: info.key,
        being: None,
        from: None,
        content: match query {
            "" => text::head(whole, max_bytes).to_owned(),
            _ => search::snippet(whole, query, passage, max_bytes),
        },
        cut: whole.len() > max_bytes,
    })
}
