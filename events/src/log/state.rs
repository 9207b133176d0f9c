//! The state behind the log's lock: the tables, the latest records and the events waiting to be written.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use tokio::sync::watch;

use super::{
    Health, LogError,
    batch::StagedEvent,
    tables::{Tables, WorkDelta},
};
use crate::{Record, Seq, Stream};

/// The latest records stay in memory up to this size. Records that aren't durable yet stay regardless.
const RECENT_BYTES: usize = 8 << 20;

/// A record's approximate size in memory.
pub(super) fn memory_size(record: &Record) -> usize {
    const ALLOCATIONS_BYTES: usize = 64;
    size_of::<Record>() + ALLOCATIONS_BYTES + record.envelope.body_bytes as usize
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Phase {
    Writing,
    Stalled(String),
    /// The pending events will be written, and no more are accepted.
    Closing,
    /// Like `Closing`, but simulates a crash: the writer's progress is not reported.
    Cut,
}

/// Events that the writer has not taken yet.
#[derive(Default)]
pub(super) struct Pending {
    pub events: Vec<StagedEvent>,
    pub bytes: usize,
    pub since: Option<Instant>,
}

pub(super) struct State {
    pub tables: Tables,
    pub phase: Phase,
    /// The number of stalls that have ended.
    pub stalls_ended: u64,
    pub pending: Pending,
    pub durable: Seq,
    /// A caller is waiting for the events up to this position to be durable.
    pub wanted: Seq,
    /// Dropping a sender wakes the callers that wait for that work.
    pub work_waiters: HashMap<Seq, watch::Sender<()>>,
    /// Whether appends wait for a redaction to end.
    pub is_paused: bool,
    /// The last `forgotten` event that readers see the effect of.
    pub last_redaction: Seq,
    /// The latest records, in order and ending at the head.
    recent: VecDeque<Arc<Record>>,
    recent_bytes: usize,
}

impl State {
    pub fn new(tables: Tables) -> Self {
        Self {
            durable: tables.head,
            wanted: tables.head,
            last_redaction: tables.stream_head(Stream::Forgotten),
            is_paused: false,
            tables,
            phase: Phase::Writing,
            stalls_ended: 0,
            pending: Pending::default(),
            work_waiters: HashMap::new(),
            recent: VecDeque::new(),
            recent_bytes: 0,
        }
    }

    pub fn health(&self) -> Health {
        match &self.phase {
            Phase::Writing => Health::Writing,
            Phase::Stalled(reason) => Health::Stalled(reason.clone()),
            Phase::Closing | Phase::Cut => Health::Closed,
        }
    }

    pub fn check_writing(&self) -> Result<(), LogError> {
        self.health().check()
    }

    pub fn is_ending(&self) -> bool {
        matches!(self.phase, Phase::Closing | Phase::Cut)
    }

    /// Stops accepting events. Only the first call has an effect.
    pub fn end(&mut self, phase: Phase) {
        if !self.is_ending() {
            self.phase = phase;
        }
    }

    /// Appends a batch. Returns its records as readers see them, and the work that it opened and closed.
    pub fn append(&mut self, events: Vec<StagedEvent>) -> (Vec<Arc<Record>>, WorkDelta) {
        let mut rows = WorkDelta::default();
        for event in &events {
            self.tables.apply(&event.record.envelope, event.hash, &event.changes, &mut rows);
            self.recent_bytes += memory_size(&event.record);
            self.recent.push_back(event.record.clone());
        }
        for work in &rows.closed {
            self.work_waiters.remove(&work.id);
        }
        let records = events.iter().map(|event| self.unless_erased(event.record.clone())).collect();
        self.queue(events);
        (records, rows)
    }

    /// Queues events for the writer.
    pub fn queue(&mut self, events: Vec<StagedEvent>) {
        self.pending.since.get_or_insert_with(Instant::now);
        self.pending.bytes += events.iter().map(|event| memory_size(&event.record)).sum::<usize>();
        self.pending.events.extend(events);
    }

    /// Records a commit. Returns the evicted records, so that the caller frees them outside the lock.
    pub fn committed(&mut self, durable: Seq) -> Vec<Arc<Record>> {
        self.durable = durable;
        let mut evicted = Vec::new();
        while self.recent_bytes > RECENT_BYTES
            && let Some(oldest) = self.recent.pop_front_if(|oldest| oldest.seq() <= durable)
        {
            self.recent_bytes -= memory_size(&oldest);
            evicted.push(oldest);
        }
        evicted
    }

    /// Drops the records that a redaction may have replaced on the disk.
    pub fn redacted(&mut self) {
        while let Some(oldest) = self.recent.pop_front_if(|oldest| oldest.seq() <= self.durable) {
            self.recent_bytes -= memory_size(&oldest);
        }
        self.last_redaction = self.tables.stream_head(Stream::Forgotten);
    }

    /// The record at `seq`, or `None` if it is only on the disk.
    pub fn recent(&self, seq: Seq) -> Result<Option<Arc<Record>>, LogError> {
        if seq == Seq::START || seq > self.tables.head {
            return Err(LogError::NoSuchEvent(seq));
        }
        let index = (self.recent.len() as u64).checked_sub(self.tables.head.0 - seq.0 + 1);
        Ok(index.map(|index| self.unless_erased(self.recent[index as usize].clone())))
    }

    /// Removes the body if its owner was erased. Every read calls this, so no cache can leak a body.
    pub fn unless_erased(&self, record: Arc<Record>) -> Arc<Record> {
        if record.event.is_some() && self.tables.erased.contains(&record.envelope.owner) {
            return Arc::new(Record { envelope: record.envelope.clone(), event: None, is_redacted: false });
        }
        record
    }
}
