//! Runs the steps of a simulation. In each, the user acts or a fault is injected, and then some events pass.

use std::time::Duration;

use fastrand::Rng;
use silica::{Seq, Timestamp};
use silica_events::{WorkKind, log::Fault};

use super::{Tally, user::User, workload::Workload, world::World};
use crate::{Rig, rig::has_crashed};

/// After this long without an event, the engine is assumed to be waiting for the user or the clock.
const QUIET: Duration = Duration::from_millis(60);
/// Once the faults have ended, nothing may wait longer than this on the engine's clock.
const MAX_WAIT: Duration = Duration::from_secs(1200);
/// The clock is moved to a deferred turn's retry at most this often.
const MAX_RETRIES: u32 = 200;
const TICK: Duration = Duration::from_secs(5);

pub struct Driver<'a> {
    rng: Rng,
    rig: &'a mut Rig,
    world: World,
    work: Workload,
    user: User,
    tally: Tally,
}

impl<'a> Driver<'a> {
    pub fn new(seed: u64, rig: &'a mut Rig, world: World, work: Workload) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self { user: User::new(rng.fork(), work.clone()), rng, rig, world, work, tally: Tally::default() }
    }

    pub async fn step(&mut self) {
        match self.rng.u8(..100) {
            0..8 => self.crash_soon(),
            8..12 => self.cut_power().await,
            12..14 => self.restart_cleanly().await,
            14..19 => self.fill_disk().await,
            19..28 => self.move_clock(),
            _ => self.user.act(self.rig).await,
        }
        let events = self.rng.u64(..30);
        self.wait_for_events(events).await;
        self.restart_if_crashed().await;
    }

    /// Ends the faults, and waits until all work is done.
    pub async fn settle(&mut self) {
        self.rig.cancel_crash();
        self.restart_if_crashed().await;
        self.work.stop_working();
        let (mut waited, mut retries) = (Duration::ZERO, 0);
        loop {
            self.user.clear_open_work(self.rig).await;
            let open = self.rig.core().log.open_work();
            if open.is_empty() {
                return;
            }
            if !self.wait_for_events(20).await {
                if let Some(retry) = self.next_retry().filter(|_| retries < MAX_RETRIES) {
                    retries += 1;
                    self.rig.clock.set(retry);
                    continue;
                }
                waited += TICK;
                assert!(waited < MAX_WAIT, "rule 5: this work is stuck: {open:?}");
                self.rig.clock.advance(TICK);
            }
        }
    }

    /// The earliest retry of a deferred turn that is still to come.
    fn next_retry(&self) -> Option<Timestamp> {
        let core = self.rig.core();
        let retries = core.log.open_work().into_iter().filter_map(|work| crate::retry_of(core, work.id));
        retries.filter(|&until| until > core.clock().now()).min()
    }

    /// Returns what the engine acknowledged, and the counts of the faults.
    pub fn finish(self) -> (Vec<(Option<Seq>, String)>, Tally) {
        (self.user.acknowledged, self.tally)
    }

    /// Waits for this many events. Returns `false` if the engine goes quiet first.
    async fn wait_for_events(&self, events: u64) -> bool {
        let log = &self.rig.core().log;
        let (until, mut progress) = (log.head().0 + events, log.progress());
        while log.head().0 < until {
            let is_idle = log.open_work().iter().all(|work| matches!(work.kind, WorkKind::Due(_)));
            if is_idle || !matches!(tokio::time::timeout(QUIET, progress.changed()).await, Ok(Ok(()))) {
                return false;
            }
        }
        true
    }

    fn crash_soon(&mut self) {
        let at = self.rig.core().log.head().0 + self.rng.u64(1..40);
        match self.rng.bool() {
            true => self.rig.crash_before(move |record| record.seq().0 >= at),
            false => self.rig.crash_after(move |record| record.seq().0 >= at),
        }
    }

    async fn restart_if_crashed(&mut self) {
        if has_crashed(self.rig.engine()) {
            self.tally.count("crashes", 1);
            self.rig.kill().await;
            self.start().await;
        }
    }

    /// Simulates a power cut, which loses whatever was not yet synced.
    async fn cut_power(&mut self) {
        self.tally.count("crashes", 1);
        self.rig.core().log.inject_fault(Some(Fault::Write));
        self.rig.kill().await;
        self.start().await;
    }

    async fn restart_cleanly(&mut self) {
        self.tally.count("clean restarts", 1);
        self.rig.cancel_crash();
        self.rig.stop().await;
        self.start().await;
    }

    async fn start(&mut self) {
        self.rig.cancel_crash();
        if self.rng.u8(..4) == 0 {
            let _ = std::fs::remove_dir_all(self.rig.home.join("cache"));
        }
        self.rig.start_quietly().await;
        self.world.watch(self.rig.core());
        // Some crashes happen during the recovery from an earlier one.
        if self.rng.u8(..4) == 0 {
            self.crash_soon();
        }
        self.rig.core().resume();
    }

    async fn fill_disk(&mut self) {
        self.tally.count("full disks", 1);
        self.rig.core().log.inject_fault(self.rng.choice([Fault::Write, Fault::Sync]));
        for _ in 0..self.rng.u8(1..4) {
            self.user.act(self.rig).await;
        }
        if self.rng.u8(..3) == 0 {
            self.move_clock();
        }
        tokio::time::sleep(Duration::from_millis(self.rng.u64(..60))).await;
        if self.rng.u8(..4) == 0 {
            return self.cut_power().await;
        }
        self.rig.core().log.inject_fault(None);
        let _ = self.rig.core().writable().await;
    }

    fn move_clock(&mut self) {
        self.tally.count("clock jumps", 1);
        let seconds = [5, 5, 700, 700, 4000, 100_000, 3_000_000, -5, -4000, -100_000][self.rng.usize(..10)];
        self.rig.clock.set(Timestamp(self.rig.clock.now().0 + seconds * 1000));
    }
}
