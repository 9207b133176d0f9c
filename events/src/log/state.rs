//! All that the log's lock protects: the tables, the latest records and what waits to be written.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use tokio::sync::watch;

use super::{
    Health, LogError,
    batch::Staged,
    tables::{Rows, Tables},
};
use crate::{Record, Seq};

/// The latest records stay in memory up to this weight, and those that aren't durable beyond it.
const RECENT_BYTES: usize = 16 << 20;

/// About how much memory a record takes.
pub(super) fn weight(record: &Record) -> usize {
    const ALLOCATIONS_BYTES: usize = 64;
    size_of::<Record>() + ALLOCATIONS_BYTES + record.envelope.body_bytes as usize
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Phase {
    Writing,
    Stalled(String),
    /// What is pending will be written, and nothing more is taken.
    Closing,
    /// The same, but as after a crash: nobody hears how far the writer got.
    Cut,
}

/// Events that the writer has not taken yet.
#[derive(Default)]
pub(super) struct Pending {
    pub events: Vec<Staged>,
    pub bytes: usize,
    pub since: Option<Instant>,
}

pub(super) struct State {
    pub tables: Tables,
    pub phase: Phase,
    /// How many stalls have ended.
    pub stalls_ended: u64,
    pub pending: Pending,
    pub durable: Seq,
    /// Somebody waits for the events up to here to be durable.
    pub wanted: Seq,
    /// Dropping a sender wakes those who wait for that work.
    pub work_waiters: HashMap<Seq, watch::Sender<()>>,
    /// Consecutive, and ending at the head.
    recent: VecDeque<Arc<Record>>,
    recent_bytes: usize,
}

impl State {
    pub fn new(tables: Tables) -> Self {
        Self {
            durable: tables.head,
            wanted: tables.head,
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

    /// Takes no more events. The first reason to end stands.
    pub fn end(&mut self, phase: Phase) {
        if !self.is_ending() {
            self.phase = phase;
        }
    }

    /// Makes a batch part of the log. Returns its records as readers see them, and its rows.
    pub fn append(&mut self, events: Vec<Staged>) -> (Vec<Arc<Record>>, Rows) {
        let mut rows = Rows::default();
        for event in &events {
            self.tables.apply(&event.record.envelope, event.hash, &event.changes, &mut rows);
            self.recent_bytes += weight(&event.record);
            self.recent.push_back(event.record.clone());
        }
        for work in &rows.closed {
            self.work_waiters.remove(&work.id);
        }
        let records = events.iter().map(|event| self.unless_erased(event.record.clone())).collect();
        self.queue(events);
        (records, rows)
    }

    /// Hands events to the writer.
    pub fn queue(&mut self, events: Vec<Staged>) {
        self.pending.since.get_or_insert_with(Instant::now);
        self.pending.bytes += events.iter().map(|event| weight(&event.record)).sum::<usize>();
        self.pending.events.extend(events);
    }

    /// Notes a commit. Returns the records that leave memory, to be freed outside the lock.
    pub fn committed(&mut self, durable: Seq) -> Vec<Arc<Record>> {
        self.durable = durable;
        let mut evicted = Vec::new();
        while self.recent_bytes > RECENT_BYTES
            && let Some(oldest) = self.recent.pop_front_if(|oldest| oldest.seq() <= durable)
        {
            self.recent_bytes -= weight(&oldest);
            evicted.push(oldest);
        }
        evicted
    }

    /// The record at `seq`, or `None` if it is only on the disk.
    pub fn recent(&self, seq: Seq) -> Result<Option<Arc<Record>>, LogError> {
        if seq == Seq::START || seq > self.tables.head {
            return Err(LogError::NoSuchEvent(seq));
        }
        let index = (self.recent.len() as u64).checked_sub(self.tables.head.0 - seq.0 + 1);
        Ok(index.map(|index| self.unless_erased(self.recent[index as usize].clone())))
    }

    /// Erasure is applied to every record on its way out, so no cache can leak a body.
    pub fn unless_erased(&self, record: Arc<Record>) -> Arc<Record> {
        if record.event.is_some() && self.tables.erased.contains(&record.envelope.owner) {
            return Arc::new(Record { envelope: record.envelope.clone(), event: None });
        }
        record
    }
}
