//! Runs the steps of a simulation. In each, the user acts or a fault is injected, and then some events pass.

use std::time::Duration;

use fastrand::Rng;
use silica::Timestamp;
use silica_events::{
    ChannelReceived, ChannelSent, ConversationDeleted, ConversationUsed, Forgotten, Kind, Payload, Record,
    TriggerFired, WorkKind, log::Fault,
};

use super::{
    Tally,
    channels::Phone,
    conversations::Conversations,
    exposure,
    forgetting::Forgetting,
    history::{History, Originals},
    live_rules, rules,
    triggers::Triggers,
    user::User,
    workload::Workload,
    world::World,
};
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
    user: User,
    conversations: Conversations,
    forgetting: Forgetting,
    /// Only every second seed has one, since it is also sent every notice and question.
    phone: Option<Phone>,
    triggers: Triggers,
    tally: Tally,
}

impl<'a> Driver<'a> {
    pub async fn new(seed: u64, rig: &'a mut Rig, world: World, work: Workload) -> Self {
        let mut rng = Rng::with_seed(seed);
        let phone = if seed.is_multiple_of(2) { Some(Phone::set_up(rig).await) } else { None };
        let (user, triggers) = (User::new(rng.fork(), work), Triggers::set_up(rig).await);
        let (conversations, forgetting, tally) = Default::default();
        Self { rng, rig, world, user, conversations, forgetting, phone, triggers, tally }
    }

    pub async fn step(&mut self) {
        match self.rng.u8(..100) {
            0..8 => self.crash_soon(),
            8..12 => self.cut_power().await,
            12..14 => self.restart_cleanly().await,
            14..19 => self.fill_disk().await,
            19..28 => self.move_clock(),
            _ => self.act().await,
        }
        let events = self.rng.u64(..30);
        self.wait_for_events(events).await;
        self.restart_if_crashed().await;
    }

    async fn act(&mut self) {
        match self.rng.u8(..100) {
            0..14 => {
                self.may_crash_at(&[ConversationUsed::KIND, ConversationDeleted::KIND]);
                self.conversations.act(self.rig, &mut self.user, &mut self.forgetting).await;
            }
            14..23 => {
                self.may_crash_at(&[Forgotten::KIND]);
                self.forgetting.act(self.rig, &mut self.user).await;
            }
            23..35 if let Some(phone) = &mut self.phone => {
                phone.act(&mut self.user);
                self.may_crash_at(&[ChannelReceived::KIND, ChannelSent::KIND]);
            }
            35..43 => {
                self.may_crash_at(&[TriggerFired::KIND]);
                self.triggers.act(self.rig, &mut self.user).await;
            }
            _ => self.user.act(self.rig).await,
        }
    }

    /// Ends the faults, and waits until all work is done, also that which is left to the next start.
    pub async fn finish(&mut self) {
        self.rig.cancel_crash();
        while has_crashed(self.rig.engine()) {
            self.restart_if_crashed().await;
            self.rig.cancel_crash();
        }
        self.user.work.stop_working();
        self.conversations.send_unacknowledged(self.rig, &mut self.user).await;
        self.triggers.post_unacknowledged(self.rig, &self.user).await;
        self.settle().await;
        if let Some(phone) = &self.phone {
            phone.remove(self.rig).await;
        }
        self.rig.stop().await;
        self.rig.start_quietly().await;
        self.world.watch(self.rig.core());
        self.rig.core().resume();
        self.settle().await;
    }

    /// Checks every rule, and returns the counts.
    pub async fn check(self, originals: &Originals, day_tokens: u64) -> Tally {
        let Self { rig, world, user, mut tally, .. } = self;
        live_rules::check(rig).await;
        let history = History::of(rig, originals);
        let stops = ["crashes", "clean restarts"].iter().filter_map(|what| tally.0.get(what)).sum();
        tally += rules::check(rig, &history, &world, &user.acknowledged, day_tokens);
        tally += self.conversations.check(rig, &history);
        tally += self.forgetting.check(rig, &history);
        tally += exposure::check(&history, &world.reached_outside(), &user.approved);
        tally += self.phone.map(|phone| phone.check(&history, stops)).unwrap_or_default();
        tally += self.triggers.check(&history);
        tally
    }

    async fn settle(&mut self) {
        let (mut waited, mut retries) = (Duration::ZERO, 0);
        loop {
            self.user.clear_open_work(self.rig).await;
            let phone = self.phone.as_ref().is_some_and(|phone| phone.is_busy(self.rig));
            let folder = self.triggers.is_busy(self.rig);
            let open = self.rig.core().log.open_work();
            if open.is_empty() && !phone && !folder {
                return;
            }
            if !self.wait_for_events(20).await {
                if let Some(retry) = self.next_retry().filter(|_| retries < MAX_RETRIES) {
                    retries += 1;
                    self.rig.clock.set(retry);
                    continue;
                }
                waited += TICK;
                assert!(
                    waited < MAX_WAIT,
                    "rule 5: this work is stuck: {open:?}, phone: {phone}, folder: {folder}"
                );
                self.rig.clock.advance(TICK);
                if open.is_empty() {
                    // The phone and the folder take real time, and are no open work.
                    let _ = tokio::time::timeout(QUIET, self.rig.core().log.progress().changed()).await;
                }
            }
        }
    }

    /// The earliest retry of a deferred turn that is still to come.
    fn next_retry(&self) -> Option<Timestamp> {
        let core = self.rig.core();
        let retries = core.log.open_work().into_iter().filter_map(|work| crate::retry_of(core, work.id));
        retries.filter(|&until| until > core.clock().now()).min()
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
        self.crash_when(move |record| record.seq().0 >= at);
    }

    /// Few crashes would hit these events by chance.
    fn may_crash_at(&mut self, kinds: &[Kind]) {
        if let (0, Some(&kind)) = (self.rng.u8(..6), self.rng.choice(kinds)) {
            self.crash_when(move |record| record.envelope.kind == kind);
        }
    }

    fn crash_when(&mut self, when: impl FnMut(&Record) -> bool + Send + 'static) {
        match self.rng.bool() {
            true => self.rig.crash_before(when),
            false => self.rig.crash_after(when),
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
        if self.rng.u8(..10) == 0 {
            self.triggers.add_file(&self.user);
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
            self.act().await;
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
