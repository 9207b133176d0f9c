//! Dropping the bulk of old events: what tools returned, pictures, and earlier contents of files. What was said,
//! done and decided stays, and the chain still verifies.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use silica_core::{Core, Lifecycle, Registry, Result, blocking::blocking};
use silica_events::{
    BytesStored, CallEvent, CallOutcome, DAY, DifferenceStored, Event, FileEvent, Forgotten,
    ForgottenSubject, Payload, Record, Seq, Stream, Timestamp, ToolFinished, WorkKind,
};

use crate::files::copies;

/// The text that takes the place of a dropped body.
const DROPPED: &str = "{{dropped}}";
/// Dropping a body adds about 130 bytes that don't compress, so a smaller one than this stays.
const MIN_BODY_BYTES: u32 = 1 << 10;
const HOUR: Duration = Duration::from_secs(3600);
/// The whole log is rewritten, so that is done only this many times within the days that are kept.
const RUNS_PER_PERIOD: u32 = 4;

pub(crate) fn register(registry: &mut Registry) {
    registry.add::<dyn Lifecycle>(Arc::new(Retention));
}

struct Retention;

impl Lifecycle for Retention {
    fn resume(&self, core: &Core) {
        let own = core.clone();
        core.tree().supervise("retention", move || drop_regularly(own.clone()));
    }
}

async fn drop_regularly(core: Core) {
    let mut pause = HOUR;
    loop {
        core.clock().pause_until(core.clock().now() + pause, pause).await;
        let own = core.clone();
        let next = blocking(move || {
            let Some(days) = own.settings()?.keep_bodies_days else { return Ok(DAY) };
            let interval = DAY.max(DAY * days.get() / RUNS_PER_PERIOD);
            if last_run(&own).is_some_and(|last| (last..last + interval).contains(&own.clock().now())) {
                return Ok(DAY);
            }
            // A gap between two events counts as a day at most, so that a clock that is far ahead drops little.
            drop_older(&own, "engine", DAY, &mut |_| {}).map(|_| interval)
        });
        pause = next.await.unwrap_or_else(|error| {
            tracing::warn!(%error, "old bodies were not dropped");
            DAY
        });
    }
}

fn last_run(core: &Core) -> Option<Timestamp> {
    let is_run = |record: &Arc<Record>| {
        record.get::<Forgotten>().is_some_and(|it| matches!(it.subject, ForgottenSubject::OlderThanDays(_)))
    };
    core.log.stream_back(Stream::Forgotten).flatten().find(is_run).map(|record| record.time())
}

/// Drops the bodies that are older than `keep_bodies_days`, and returns how many. `progress` is called for each event that is rewritten. It blocks.
pub fn drop_now(core: &Core, channel: &str, progress: &mut dyn FnMut(Seq)) -> Result<u64> {
    drop_older(core, channel, Duration::MAX, progress)
}

fn drop_older(
    core: &Core,
    channel: &str,
    longest_gap: Duration,
    progress: &mut dyn FnMut(Seq),
) -> Result<u64> {
    let Some(days) = core.settings()?.keep_bodies_days else { return Ok(0) };
    copies::start_afresh(core);
    let old = find_old(core, DAY * days.get(), longest_gap)?;
    if old.is_empty() {
        return Ok(0);
    }
    let is_old = |seq: &Seq| old.binary_search(seq).is_ok();
    core.log.redact(ForgottenSubject::OlderThanDays(days.get()), channel, &mut |record, _| {
        progress(record.seq());
        let shows_old = record.get::<ToolFinished>().is_some_and(|it| it.images.iter().any(is_old));
        Ok(record.event.as_ref().filter(|_| shows_old || is_old(&record.seq())).and_then(emptied))
    })?;
    if let Err(error) = core.entities().snapshots().scrub(&core.log) {
        tracing::warn!(%error, "outdated snapshots were not removed");
    }
    Ok(old.len() as u64)
}

/// The events to drop, in order.
fn find_old(core: &Core, kept: Duration, longest_gap: Duration) -> Result<Vec<Seq>> {
    // Open work may yet need all that followed its start.
    let open = core.log.open_work().into_iter().rev().filter(|it| !matches!(it.kind, WorkKind::Due(_)));
    let first_open: BTreeMap<Stream, Seq> = open.map(|work| (work.stream, work.id)).collect();
    let (mut large, mut bases) = (BTreeMap::new(), BTreeMap::new());
    let (mut latest, mut elapsed) = (None::<Timestamp>, Duration::ZERO);
    let mut reach = |time: Timestamp| {
        elapsed += latest.replace(time).map_or(Duration::ZERO, |latest| time.since(latest).min(longest_gap));
        elapsed
    };
    core.log.preview_redaction(&mut |record, _| {
        let (envelope, at) = (&record.envelope, reach(record.time()));
        let is_needed = first_open.get(&envelope.stream).is_some_and(|&first| first <= envelope.seq);
        let is_bulk =
            [ToolFinished::KIND, BytesStored::KIND, DifferenceStored::KIND].contains(&envelope.kind);
        if is_bulk
            && envelope.body_bytes >= MIN_BODY_BYTES
            && record.event.is_some()
            && !record.is_redacted
            && !is_needed
        {
            large.insert(envelope.seq, (at, record.time()));
        }
        bases.extend(record.get::<DifferenceStored>().map(|it| (envelope.seq, (it.base, at, record.time()))));
        Ok(None)
    })?;
    let now = core.clock().now();
    let end = reach(now);
    // A clock that was set back makes the first measure too long, and one that was set ahead the second.
    let is_old = |at: Duration, time: Timestamp| end - at >= kept && now.since(time) >= kept;
    large.retain(|_, (at, time)| is_old(*at, *time));
    // A difference that stays needs the contents that it was made from.
    let recent = bases.iter().filter(|(_, (_, at, time))| !is_old(*at, *time));
    let mut needed: Vec<Seq> = recent.map(|(_, (base, ..))| *base).collect();
    while let Some(base) = needed.pop() {
        large.remove(&base);
        needed.extend(bases.remove(&base).map(|(earlier, ..)| earlier));
    }
    Ok(large.into_keys().collect())
}

/// An event without its bulk. A failed call keeps its code.
fn emptied(event: &Event) -> Option<Event> {
    Some(match event {
        Event::Call(CallEvent::ToolFinished(finished)) => {
            let outcome = match finished.outcome {
                CallOutcome::Result(_) => CallOutcome::Result(serde_json::Value::from(DROPPED).into()),
                CallOutcome::Error { code, .. } => CallOutcome::Error { code, message: DROPPED.to_owned() },
            };
            ToolFinished { outcome, images: Vec::new() }.into()
        }
        Event::Call(CallEvent::BytesStored(stored)) => {
            BytesStored { media_type: stored.media_type.clone(), bytes: DROPPED.into() }.into()
        }
        Event::File(FileEvent::DifferenceStored(stored)) => {
            DifferenceStored { bytes: DROPPED.into(), ..*stored }.into()
        }
        _ => return None,
    })
}
