//! What must hold at the end of a year. The log is checked against the agenda, the provider's bills and the phone.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use silica_core::{
    being::{self, Being, Conversation, conversation::turn_of},
    inbox::Inbox,
    model::Ledger,
};
use silica_events::{
    ChannelSent, DeferralReason, Event, FileAttached, Log, MessageReceived, NoticePosted, Payload, Record,
    Seq, Stream, TaskCompleted, TaskCreated, TaskId, TimerFired, TimerId, TimerPaused, TimerResumed,
    Timestamp, TurnDeferred, TurnFinished, TurnOutcome, TurnPurpose, codec,
};
use silica_executors::channels::Channel;
use silica_features::{timer::Timer, trigger::Trigger};
use silica_snapshots::{Entity, Replica};

use super::{
    agenda::{DAY, HOUR, MINUTE, Schedule, Year},
    driver::History,
    provider::Bill,
};
use crate::simulation::Tally;

/// The ledger keeps 400 days of totals, and a conversation and a trigger keep a few bytes for each turn.
const MOST_STATE_GROWTH_BYTES: usize = 32 << 10;
/// Ids get longer, and a conversation may be at another point between two summaries.
const MOST_PROMPT_GROWTH_PERCENT: usize = 15;

/// If a rule is broken, this leaves the agenda and the events in a file, since the home is deleted.
struct Evidence<'a>(&'a Year, Vec<Arc<Record>>);

impl Drop for Evidence<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let agenda = self.0.agenda.iter().map(|(time, action)| format!("{time} {action:?}\n"));
            let events = self
                .1
                .iter()
                .map(|it| format!("{} {} {} {:?}\n", it.seq(), it.time(), it.envelope.stream, it.event));
            let file = std::env::temp_dir().join(format!("silica-year-{}.txt", self.0.seed));
            let written = std::fs::write(&file, agenda.chain(events).collect::<String>());
            eprintln!("the agenda and the events are in {}: {written:?}", file.display());
        }
    }
}

pub fn check(log: &Log, year: &Year, mut history: History) -> Tally {
    let records: Vec<Arc<Record>> = log.scan(Seq::START).map(Result::unwrap).collect();
    let _evidence = Evidence(year, records.clone());
    let mut notices = HashMap::<Seq, Vec<Arc<Record>>>::new();
    for notice in records.iter().filter(|record| record.is::<NoticePosted>()) {
        notices.entry(notice.envelope.cause.unwrap_or_default()).or_default().push(Arc::clone(notice));
    }
    let tally = std::mem::take(&mut history.tally);
    let mut rules = Rules { log, year, history: &history, records, notices, tally };
    for (&id, &schedule) in history.timers.iter().zip(&year.schedules) {
        rules.each_occurrence_fired_or_was_reported(id, schedule);
    }
    rules.each_message_and_task_was_taken_once();
    rules.each_turn_was_told_once();
    rules.each_notice_reached_the_phone();
    rules.no_cap_was_passed();
    rules.nothing_has_grown();
    rules.tally.count("events", rules.records.len());
    rules.tally
}

/// Whether a notice says how a chat's turn ended, which the chat is told as the turn's reply.
pub fn repeats_a_reply(log: &Log, notice: &Record) -> bool {
    let cause = notice.envelope.cause.and_then(|cause| log.envelope(cause).ok());
    cause.is_some_and(|cause| cause.kind == TurnFinished::KIND)
        && being::place_of_event(log, notice.seq()).is_ok_and(|place| place.is_some())
}

fn text(record: &Record) -> &str {
    record.event.as_ref().and_then(Event::text).unwrap_or_default()
}

struct Rules<'a> {
    log: &'a Log,
    year: &'a Year,
    history: &'a History,
    records: Vec<Arc<Record>>,
    /// The notices, by their cause.
    notices: HashMap<Seq, Vec<Arc<Record>>>,
    tally: Tally,
}

impl Rules<'_> {
    fn all<P: Payload + 'static>(&self) -> impl Iterator<Item = (Seq, &P)> {
        self.records.iter().filter_map(|record| Some((record.seq(), record.get::<P>()?)))
    }

    fn notices_of(&self, cause: Seq) -> Vec<&str> {
        self.notices.get(&cause).into_iter().flatten().map(|notice| text(notice)).collect()
    }

    /// How far the clock was ahead at an event.
    fn clock_error(&self, event: Seq) -> i64 {
        self.history.clock_errors.iter().rfind(|(before, ..)| *before < event).map_or(0, |(.., error)| *error)
    }

    /// Whether an occurrence was due while the clock was wrong, or a clock that was hours ahead may have fired it early.
    fn is_disturbed(&self, due: Timestamp) -> bool {
        self.history.clock_errors.windows(2).any(|pair| {
            let ((_, from, error), (_, until, _)) = (pair[0], pair[1]);
            let reach = if error.abs() < DAY { error.abs() } else { 0 };
            error.abs() > 2 * MINUTE && (from.0 - reach..=until.0 + reach).contains(&due.0)
        })
    }

    fn each_occurrence_fired_or_was_reported(&mut self, id: TimerId, schedule: Schedule) {
        let all: Vec<_> = schedule
            .occurrences(self.year.start)
            .take_while(|it| it.0.0 < self.history.end.0 + 40 * DAY)
            .collect();
        // How often each occurrence was delivered or reported under a clock that was right, and why else it may be neither.
        let (mut counts, mut excused, mut last) =
            (vec![0; all.len()], vec![false; all.len()], self.year.start);
        let (mut missed, mut skipped) = (0, 0);
        for record in self.records.iter().filter(|record| record.envelope.stream == Stream::Timer(id)) {
            let (error, told) = (self.clock_error(record.seq()), self.notices_of(record.seq()));
            let (time, context) =
                (Timestamp(record.time().0 - error), format!("{id}, {schedule:?}: {record:?}, {told:?}"));
            if let Some(fired) = record.get::<TimerFired>() {
                let reports =
                    told.iter().filter(|it| it.contains(&format!("missed {} of", fired.occurrences - 1)));
                assert_eq!(
                    reports.count(),
                    usize::from(fired.occurrences > 1),
                    "missed ones are told once: {context}"
                );
                if error.abs() > 2 * MINUTE {
                    // It stands for what was due before the clock went wrong, if that had to wait.
                    let covered =
                        all.iter().zip(&mut excused).filter(|((due, _), _)| (fired.due..=time).contains(due));
                    covered.for_each(|(_, excused)| *excused = true);
                    continue;
                }
                // A timer that was armed while the clock was years behind catches up with one firing.
                if fired.due < self.year.start && self.clock_error(fired.armed) < -DAY {
                    let armed =
                        self.log.envelope(fired.armed).unwrap().time.0 - self.clock_error(fired.armed);
                    let since = all
                        .iter()
                        .zip(&mut excused)
                        .filter(|((due, _), _)| (armed..=time.0).contains(&due.0));
                    since.for_each(|(_, excused)| *excused = true);
                    continue;
                }
                let is_it = |&(due, exists): &(Timestamp, bool)| {
                    due == fired.due || (!exists && (due.0 - fired.due.0).abs() <= HOUR)
                };
                let first =
                    all.iter().position(is_it).unwrap_or_else(|| panic!("it is no occurrence: {context}"));
                let (next, now) = (first + fired.occurrences as usize, record.time());
                assert!(
                    all[next].0 > now && (all[next - 1].0 <= now || !all[next - 1].1),
                    "it is miscounted: {context}"
                );
                counts[first..next].iter_mut().for_each(|count| *count += 1);
                (last, missed) = (all[next - 1].0, missed + next - first - 1);
            } else if let Some(paused) = record.get::<TimerPaused>() {
                assert!(
                    paused.reason.as_ref().is_some_and(|why| why.contains("revoked")),
                    "only a key pauses: {context}"
                );
                assert!(
                    told.len() == 1 && told[0].contains("skips its occurrences"),
                    "a pause is told once: {context}"
                );
            } else if record.is::<TimerResumed>() {
                let until = time.max(Timestamp(record.time().0.min(time.0 + 2 * MINUTE)));
                for (_, excused) in
                    all.iter().zip(&mut excused).filter(|((due, _), _)| last < *due && *due <= until)
                {
                    (*excused, skipped) = (true, skipped + 1);
                }
            }
        }
        for (index, &(due, _)) in all.iter().enumerate().filter(|(_, (due, _))| *due <= self.history.end) {
            let least = usize::from(!excused[index] && !self.is_disturbed(due));
            let (count, errors) = (counts[index], &self.history.clock_errors);
            assert!(
                (least..=1).contains(&count),
                "{id}, {schedule:?}: {due} was handled {count} times; clock: {errors:?}"
            );
        }
        let due = all.iter().filter(|(due, _)| *due <= self.history.end).count();
        let disturbed =
            (0..due).filter(|&index| counts[index] == 0 && self.is_disturbed(all[index].0)).count();
        self.tally.count("occurrences", due);
        self.tally.count("occurrences reported as missed", missed);
        self.tally.count("occurrences skipped for a revoked key", skipped);
        self.tally.count("occurrences under a wrong clock", disturbed);
    }

    fn each_message_and_task_was_taken_once(&self) {
        let is_input = |record: &&Arc<Record>| record.is::<MessageReceived>() || record.is::<FileAttached>();
        for sent in &self.history.sent {
            let turns = self.records.iter().filter(is_input).filter(|record| text(record).contains(sent));
            assert_eq!(turns.count(), 1, "`{sent}` is one turn");
        }
        for (task, _) in self.all::<TaskCreated>() {
            let completions = self.all::<TaskCompleted>().filter(|(_, it)| it.task == TaskId(task)).count();
            let name = TaskId(task).to_string();
            let names_it = |notice: &NoticePosted| {
                notice.text.split(|c: char| !c.is_alphanumeric() && c != '-').any(|word| word == name)
            };
            let is_reported =
                self.all::<NoticePosted>().any(|(_, it)| names_it(it) && !it.text.contains("is late"));
            assert!(
                completions == 1 || (completions == 0 && is_reported),
                "{name} was completed {completions} times"
            );
        }
    }

    /// A turn's reply reaches the phone, or else its failure does. An outage is told once.
    fn each_turn_was_told_once(&mut self) {
        let mut endings = HashMap::<Seq, Vec<&str>>::new();
        for (notice, posted) in self.all::<NoticePosted>() {
            let cause =
                self.log.envelope(notice).unwrap().cause.and_then(|cause| self.log.envelope(cause).ok());
            if cause.is_some_and(|cause| {
                ["turn_finished", "timer_ran", "timer_paused"].contains(&cause.kind.name())
            }) {
                endings.entry(turn_of(self.log, notice).unwrap().unwrap()).or_default().push(&posted.text);
            }
        }
        let (mut repeated, mut counts, sends) = (0, Tally::default(), self.sends());
        let all_deferrals: Vec<_> = self.all::<TurnDeferred>().collect();
        for (_, TurnFinished { turn, outcome, .. }) in self.all::<TurnFinished>() {
            let subject = self.log.record(*turn).unwrap().get::<MessageReceived>().unwrap().subject;
            let told = endings.get(turn).cloned().unwrap_or_default();
            let context = format!("turn {turn}, {subject:?}, {outcome:?}, {told:?}");
            let deferrals: Vec<_> =
                all_deferrals.iter().copied().filter(|(_, it)| it.turn == *turn).collect();
            let late: usize = deferrals.iter().map(|(event, _)| self.notices_of(*event).len()).sum();
            let reasons = deferrals.chunk_by(|one, other| one.1.reason == other.1.reason).enumerate();
            let most = reasons
                .filter(|(index, run)| *index == 0 || run[0].1.reason != DeferralReason::Outage)
                .count();
            assert!(
                (most.min(1)..=most).contains(&late),
                "it was told {late} times that it is late: {context}"
            );
            counts.count("turns that were late", most.min(1));
            for reason in [DeferralReason::Outage, DeferralReason::Budget] {
                let what = if reason == DeferralReason::Budget {
                    "waits for a budget"
                } else {
                    "waits for the provider"
                };
                counts.count(what, deferrals.iter().filter(|(_, it)| it.reason == reason).count());
            }
            match subject {
                TurnPurpose::Timer(_) | TurnPurpose::Trigger(_) => {
                    assert_eq!(told.len(), 1, "its end is told once: {context}")
                }
                TurnPurpose::User => {
                    assert_eq!(sends.get(turn), Some(&1), "the chat is answered once: {context}")
                }
                _ => continue,
            }
            let TurnOutcome::Replied { reply } = outcome else {
                counts.count("turns that failed, and were reported", 1);
                continue;
            };
            let reply = self.log.record(*reply).unwrap();
            let arrived = self.history.received.iter().filter(|it| it.contains(text(&reply))).count();
            assert!(arrived > 0, "its reply never reached the phone: {context}");
            repeated += arrived - 1;
            counts.count("replies on the phone", 1);
        }
        // Telegram has no idempotency key, so a send that a crash cuts off is made again.
        let crashes = self.tally.0.get("crashes").copied().unwrap_or(0);
        assert!(repeated <= crashes, "{repeated} replies arrived twice, in {crashes} crashes");
        counts.count("replies sent again after a crash", repeated);
        self.tally += counts;
    }

    /// How often the channel has sent each reply and notice.
    fn sends(&self) -> HashMap<Seq, usize> {
        let mut sends = HashMap::<Seq, usize>::new();
        self.all::<ChannelSent>().for_each(|(_, sent)| *sends.entry(sent.subject).or_default() += 1);
        sends
    }

    fn each_notice_reached_the_phone(&self) {
        let sends = self.sends();
        for notice in self.notices.values().flatten().filter(|notice| !repeats_a_reply(self.log, notice)) {
            assert_eq!(sends.get(&notice.seq()), Some(&1), "a notice is sent once: {notice:?}");
        }
    }

    /// What was billed under a wrong clock belongs to no day that the engine could know.
    fn no_cap_was_passed(&self) {
        let (mut days, mut months, zone) = (BTreeMap::new(), BTreeMap::new(), self.year.zone);
        for bill in self.history.bills.iter().filter(|bill| bill.is_clock_right) {
            let local = zone.local(bill.time.to_utc());
            *days.entry(local.format("%F").to_string()).or_insert(0) += bill.tokens;
            *months.entry(local.format("%Y-%m").to_string()).or_insert(0) += bill.tokens;
        }
        for (spans, cap) in [(days, self.year.day_tokens), (months, self.year.month_tokens)] {
            spans.iter().for_each(|(span, &tokens)| {
                assert!(tokens <= cap, "{span} took {tokens} tokens, under a cap of {cap}")
            });
        }
    }

    fn nothing_has_grown(&mut self) {
        let (january, december) =
            (self.year.start.0..self.year.start.0 + 31 * DAY, self.year.end.0 - 31 * DAY..self.year.end.0);
        let mut prompts = [0, 0];
        for kind in ["timer", "trigger", "task", "chat"] {
            let [first, last] = [&january, &december].map(|month| {
                let is_in = |bill: &&Bill| bill.kind == kind && month.contains(&bill.time.0);
                self.history.bills.iter().filter(is_in).map(|bill| bill.bytes).max().unwrap()
            });
            assert!(
                100 * last <= (100 + MOST_PROMPT_GROWTH_PERCENT) * first,
                "a {kind}'s prompt grew from {first} to {last} bytes"
            );
            prompts = [prompts[0].max(first), prompts[1].max(last)];
        }
        let [first, last] = [0, 1].map(|index| self.history.measured[index]);
        let states = [first.0, last.0].map(|at| self.state_bytes(at));
        assert!(
            states[1] <= states[0] + MOST_STATE_GROWTH_BYTES,
            "the state grew from {} to {} bytes",
            states[0],
            states[1]
        );
        self.tally.count("bytes in January's largest prompt", prompts[0]);
        self.tally.count("bytes in December's largest prompt", prompts[1]);
        self.tally.count("bytes of state after January", states[0]);
        self.tally.count("bytes of state after December", states[1]);
        self.tally.count("KiB resident after January", first.1);
        self.tally.count("KiB resident after December", last.1);
    }

    /// The size of what the engine keeps in memory to run the year's work. The user's tasks and memories are left out.
    fn state_bytes(&self, at: Seq) -> usize {
        fn bytes<E: Entity>(log: &Log, stream: Stream, at: Seq) -> usize {
            codec::encode(Replica::<E>::rebuild(log, stream, at).unwrap().state()).unwrap().len()
        }
        let size = |stream: Stream| match stream {
            Stream::Being(_) => bytes::<Being>(self.log, stream, at),
            Stream::Conversation(_) => bytes::<Conversation>(self.log, stream, at),
            Stream::Channel(_) => bytes::<Channel>(self.log, stream, at),
            Stream::Inbox => bytes::<Inbox>(self.log, stream, at),
            Stream::Ledger => bytes::<Ledger>(self.log, stream, at),
            Stream::Timer(_) => bytes::<Timer>(self.log, stream, at),
            Stream::Trigger(_) => bytes::<Trigger>(self.log, stream, at),
            _ => 0,
        };
        self.log.streams().unwrap().into_iter().map(size).sum()
    }
}
