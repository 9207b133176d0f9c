//! Moves the clock from one thing that is due to the next, and carries out the agenda.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::json;
use silica::{BeingId, ChannelId, Seq, TimerId, Timestamp, commands::AddTrigger, console::Console};
use silica_core::{
    Core,
    being::{Being, Deferral, Turn},
};
use silica_events::{NoticePosted, Stream, WorkKind, log::Fault};
use silica_executors::channels::Channel;
use silica_features::timer::{Timer, TimerStatus};

use super::{
    agenda::{Action, DAY, HOUR, MINUTE, Year},
    provider::{Bill, Provider},
    rules,
};
use crate::{
    Rig,
    client::fetch,
    inspect,
    rig::has_crashed,
    simulation::Tally,
    telegram::{Telegram, USER},
};

/// The engine counts as stuck if it is neither at rest nor appending for this long.
const STUCK_AFTER: Duration = Duration::from_secs(60);
/// Of the retries during a long outage, only one in this span is run.
const RETRIES_APART: i64 = 7 * HOUR;

/// What happened, as seen from outside the engine.
#[derive(Default)]
pub struct History {
    /// The timers, in the order of the year's schedules.
    pub timers: Vec<TimerId>,
    /// The true time at which the run ended.
    pub end: Timestamp,
    /// Each change of the clock's error: the last event before it, the true time, and the new error.
    pub clock_errors: Vec<(Seq, Timestamp, i64)>,
    /// A part of each message and request that was sent, which no other has.
    pub sent: Vec<String>,
    pub received: Vec<String>,
    pub bills: Vec<Bill>,
    /// The last event of January and that of December, each with the process's resident KiB.
    pub measured: Vec<(Seq, usize)>,
    pub tally: Tally,
}

pub struct Driver<'a> {
    rig: &'a mut Rig,
    rng: Rng,
    has_restarts: bool,
    provider: Arc<Mutex<Provider>>,
    phone: Telegram,
    curator: BeingId,
    channel: ChannelId,
    webhook: String,
    history: History,
}

impl<'a> Driver<'a> {
    pub async fn set_up(rig: &'a mut Rig, year: &Year, rng: Rng) -> Self {
        let ((provider, url), phone) = (Provider::start(rig.clock.clone()).await, Telegram::start().await);
        rig.stop().await;
        rig.environment.insert("SILICA_MODEL_URL".to_owned(), url);
        rig.environment.insert("SILICA_API_KEY".to_owned(), "sk-first-of-the-year".to_owned());
        provider.lock().key = rig.environment.get("SILICA_API_KEY").cloned();
        rig.clock.set(year.start);
        rig.start().await;

        let channel = phone.add_to(rig).await;
        phone.write(USER, USER, &format!("/pair {}", channel.code.unwrap()));
        let webhook = rig
            .engine()
            .run(AddTrigger::new("alerts", "Say what the garden's sensor reports."))
            .await
            .unwrap();
        let (curator, webhook) = (rig.core().find_being("curator").unwrap().id, webhook.path.unwrap());
        let mut driver = Self {
            rig,
            rng,
            has_restarts: year.has_restarts,
            provider,
            phone,
            curator,
            channel: channel.id,
            webhook,
            history: History::default(),
        };
        driver.settle().await;
        for schedule in &year.schedules {
            let (at, zone) = (schedule.words(), schedule.zone.to_string());
            let timer =
                json!({"action": "create", "at": at, "timezone": zone, "message": "Report on the garden."});
            driver
                .history
                .timers
                .push(driver.rig.call("timer", timer).await["id"].as_str().unwrap().parse().unwrap());
        }
        driver
    }

    fn clock_error(&self) -> i64 {
        self.provider.lock().clock_error_ms
    }

    /// The true time.
    fn now(&self) -> Timestamp {
        Timestamp(self.rig.clock.now().0 - self.clock_error())
    }

    fn pass(&self, span: i64) {
        self.rig.clock.set(Timestamp(self.rig.clock.now().0 + span));
    }

    /// Lets the engine do all that is due until this true time.
    pub async fn run_until(&mut self, time: Timestamp) {
        loop {
            let (wakes, target) = (self.settle().await, Timestamp(time.0 + self.clock_error()));
            if self.rig.clock.now() >= target {
                return;
            }
            self.rig.clock.set(wakes.min(target).max(self.rig.clock.now()));
        }
    }

    pub async fn act(&mut self, action: Action) {
        let what = match action {
            Action::Chat => {
                let text = self.new_text("Chat");
                self.phone.write(
                    USER,
                    USER,
                    &format!("{text} {}", "Note that the garden needs water. ".repeat(16)),
                );
                "chat messages"
            }
            Action::Webhook => {
                let text = self.new_text("Request");
                // The sender tries until it is taken, and sometimes once more.
                for _ in 0..self.rng.u8(1..3) {
                    while !self.post(&text).await {
                        self.settle().await;
                    }
                }
                "requests to the webhook"
            }
            Action::Task => {
                self.rig.cancel_crash();
                self.rig.call("task", json!({"action": "create", "description": "Weed the garden."})).await;
                "tasks"
            }
            Action::Outage(is_down) => {
                self.provider.lock().is_down = is_down;
                if is_down { "outages" } else { return }
            }
            Action::Spree(is_wordy) => {
                self.provider.lock().is_wordy = is_wordy;
                if is_wordy { "spells of long replies" } else { return }
            }
            Action::RevokeKey => {
                self.provider.lock().key = None;
                "revoked keys"
            }
            Action::ReplaceKey => return self.replace_key().await,
            Action::Sleep(span) => {
                self.pass(span);
                "sleeps"
            }
            Action::Stop(span) => {
                self.rig.cancel_crash();
                self.rig.stop().await;
                self.pass(span);
                self.rig.start().await;
                "restarts"
            }
            Action::Crash => return self.crash_soon(),
            Action::FullDisk(span) => {
                self.fill_disk(span).await;
                "full disks"
            }
            Action::Clock(error) => {
                self.set_clock_error(error).await;
                "changes of the clock"
            }
            Action::Measure => {
                return self.history.measured.push((self.rig.core().log.head(), resident_kib()));
            }
        };
        self.history.tally.count(what, 1);
    }

    /// Runs on until no turn is open.
    pub async fn finish(mut self) -> History {
        self.settle().await;
        for day in 0.. {
            if self.rig.core().log.open_work().iter().all(|work| matches!(work.kind, WorkKind::Due(_))) {
                break;
            }
            assert!(day < 3, "work is left {}", inspect::describe_state(&self.rig.core().log));
            self.run_until(Timestamp(self.now().0 + DAY)).await;
        }
        let (end, bills) = (self.now(), std::mem::take(&mut self.provider.lock().bills));
        History { end, bills, received: self.phone.texts(), ..self.history }
    }

    fn new_text(&mut self, kind: &str) -> String {
        let text = format!("{kind} number {}.", self.history.sent.len());
        self.history.sent.push(text.clone());
        text
    }

    async fn post(&self, text: &str) -> bool {
        let Ok(console) = Console::start(self.rig.engine(), Some("127.0.0.1:0")).await else { return false };
        let request = format!("POST {}", self.webhook);
        fetch(console.address(), &request, &[("idempotency-key", text)], text).await.status < 300
    }

    async fn replace_key(&mut self) {
        let key = format!("sk-new-after-{}", self.rig.core().log.head());
        self.rig.cancel_crash();
        self.rig.stop().await;
        self.rig.environment.insert("SILICA_API_KEY".to_owned(), key.clone());
        self.provider.lock().key = Some(key);
        self.rig.start().await;
        for &id in &self.history.timers {
            if self.rig.core().entity::<Timer>(id).read(|timer| timer.status).unwrap() == TimerStatus::Paused
            {
                self.rig.call("timer", json!({"action": "resume", "timer_id": id})).await;
            }
        }
    }

    fn crash_soon(&mut self) {
        let at = self.rig.core().log.head().0 + self.rng.u64(1..40);
        match self.rng.bool() {
            true => self.rig.crash_before(move |record| record.seq().0 >= at),
            false => self.rig.crash_after(move |record| record.seq().0 >= at),
        }
    }

    /// A request stalls the log, and is sent again when there is room. Sometimes the power fails first.
    async fn fill_disk(&mut self, span: i64) {
        self.rig.cancel_crash();
        let (text, log) = (self.new_text("Request"), self.rig.core().log.clone());
        log.sync().await.unwrap();
        log.inject_fault(Some(Fault::Write));
        assert!(!self.post(&text).await, "a request was acknowledged that can't be on disk");
        self.pass(span);
        if self.has_restarts && self.rng.u8(..4) == 0 {
            self.rig.kill().await;
            self.rig.start().await;
        } else {
            log.inject_fault(None);
            self.rig.core().writable().await.unwrap();
        }
        assert!(self.post(&text).await);
    }

    /// Changes the clock, while the engine runs or between two starts.
    async fn set_clock_error(&mut self, error: i64) {
        self.rig.cancel_crash();
        // The engine knows of a time only if it has recorded an event then.
        self.rig.call("calendar", json!({"action": "now"})).await;
        self.settle().await;
        let (log, step) = (self.rig.core().log.clone(), error - self.clock_error());
        let (timers, is_stopped) =
            (log.stream_head(Stream::Timers).unwrap(), self.has_restarts && self.rng.bool());
        self.history.clock_errors.push((log.head(), self.now(), error));
        if is_stopped {
            self.rig.stop().await;
        }
        self.provider.lock().clock_error_ms = error;
        self.pass(step);
        if is_stopped {
            self.rig.start().await;
        }
        if step < -2 * MINUTE {
            self.rig.until(|core| (core.log.stream_head(Stream::Timers).ok()? > timers).then_some(())).await;
        }
    }

    /// Waits until the engine has nothing to do at this time, and returns when it next has. It restarts after a crash.
    async fn settle(&mut self) -> Timestamp {
        let mut last_event = (Seq::START, Instant::now());
        loop {
            if has_crashed(self.rig.engine()) {
                self.history.tally.count("crashes", 1);
                self.rig.restart().await;
            }
            let log = &self.rig.core().log;
            let (head, mut progress) = (log.head(), log.progress());
            let is_unconfirmed = self.phone.unconfirmed() > 0;
            let wakes = self.next_wake(self.rig.core()).filter(|_| !is_unconfirmed);
            if let Some(wakes) = wakes.filter(|_| log.head() == head && !has_crashed(self.rig.engine())) {
                return wakes;
            }
            if head != last_event.0 {
                last_event = (head, Instant::now());
            }
            assert!(
                last_event.1.elapsed() < STUCK_AFTER,
                "stuck at {} {}",
                self.rig.clock.now(),
                inspect::describe_state(log)
            );
            // Neither the phone's confirmation nor the passing of real time is an event.
            tokio::select! {
                _ = progress.changed() => {}
                () = self.phone.confirmed(), if is_unconfirmed => {}
                () = tokio::time::sleep(Duration::from_millis(100)) => {}
            }
        }
    }

    /// When the engine next has work, unless it has some now.
    fn next_wake(&self, core: &Core) -> Option<Timestamp> {
        let (now, mut wakes) = (core.clock().now(), Vec::new());
        let deferral =
            |turn: &Turn| turn.progress.deferred().filter(|it: &Deferral| (it.at..it.until).contains(&now));
        let waiting = |being: &Being| {
            let is_behind = |turn: &Turn| {
                turn.opening.is_none()
                    && being.turns.values().any(|it| it.subject == turn.subject && deferral(it).is_some())
            };
            let others = being.turns.values().filter(|turn| !is_behind(turn));
            others.map(|turn| Some(deferral(turn)?.until)).collect::<Option<Vec<_>>>()
        };
        for until in core.entity::<Being>(self.curator).read(waiting).ok()?? {
            wakes.push(if until.0 - now.0 < 2 * MINUTE {
                until
            } else {
                until.max(Timestamp(now.0 + RETRIES_APART))
            });
        }
        for &id in &self.history.timers {
            match core.entity::<Timer>(id).read(|timer| (timer.armed, timer.running.is_some())).ok()? {
                (Some((_, due)), false) if due <= now => return None,
                (Some((_, due)), _) if due > now => wakes.push(due),
                _ => {}
            }
        }
        let sent = |it: &Channel| (it.through, it.owed.keys().copied().collect::<Vec<_>>());
        let (through, owed) = core.entity::<Channel>(self.channel).read(sent).ok()?;
        let mut unsent =
            core.log.stream_back(Stream::Inbox).flatten().take_while(|notice| notice.seq() > through);
        let is_sent = owed.iter().all(|&turn| core.log.work(turn).is_some())
            && unsent
                .all(|notice| !notice.is::<NoticePosted>() || rules::repeats_a_reply(&core.log, &notice));
        is_sent.then(|| wakes.into_iter().min().unwrap_or(Timestamp(i64::MAX)))
    }
}

/// Zero where the system doesn't tell.
fn resident_kib() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    line.and_then(|line| line.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}
