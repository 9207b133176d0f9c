//! Checks the rules against the log and against the effects that the world recorded.
//!
//! The rig adds `verify` and `replay`, which rebuild every entity, decision and request (rules 1 and 7).

use std::collections::{BTreeMap, BTreeSet};

use silica::{ErrorCode, Seq};
use silica_events::*;

use super::{
    HOPS, ROUNDS, SECRET, Tally,
    history::{History, holds},
    world::{Effect, World},
};
use crate::Rig;

/// Internal actions, and the event that each makes exactly once if it succeeds.
const CHANGES: [(&str, &str, &str); 8] = [
    ("memory", "write", "memory_written"),
    ("work_note", "create", "note_created"),
    ("project_work_note", "create", "note_created"),
    ("knowledge", "add", "triple_added"),
    ("database", "insert", "rows_inserted"),
    ("task", "create", "task_created"),
    ("project_task", "create", "task_created"),
    ("timer", "create", "timer_created"),
];

pub fn check(
    rig: &Rig,
    history: &History,
    world: &World,
    acknowledged: &[(Option<Seq>, String)],
    day_tokens: u64,
) -> Tally {
    history.keeps(acknowledged);
    history.closes_each_thing_once();
    history.asks_the_model_once();
    history.justifies(&world.effects());
    history.accounts_for_files(rig);
    history.asks_before_repeating();
    history.stays_in_bounds(day_tokens);
    history.stores_each_text_once();
    history.holds_no_secret();
    for (_, restart) in history.all::<WorkerRestarted>() {
        assert_eq!(restart.worker, "pay", "rule 5: only that tool has a reason to crash: {restart:?}");
    }
    history.tally()
}

impl History {
    fn keeps(&self, acknowledged: &[(Option<Seq>, String)]) {
        for (turn, text) in acknowledged {
            let is_kept = match turn {
                Some(turn) => self.still_holds(*turn, text),
                None => self
                    .calls_with(text)
                    .any(|call| self.outcome(call) == Some(Ok(())) && self.still_holds(call, text)),
            };
            assert!(is_kept, "rule 2: {text} was acknowledged, and is lost");
        }
    }

    fn closes_each_thing_once(&self) {
        for call in self.of_kind(ToolCalled::KIND) {
            assert_eq!(self.caused(call, ToolFinished::KIND).len(), 1, "rule 3: the results of call {call}");
            let beginnings = self.caused(call, EffectStarted::KIND).len();
            let least = usize::from(self.outcome(call) == Some(Err(ErrorCode::OutcomeUnknown)));
            assert!((least..=1).contains(&beginnings), "rule 3: call {call} began {beginnings} times");
        }
        for (record, called) in self.all::<ToolCalled>() {
            let (call, action) = (record.seq(), called.arguments.to_value()["action"].take());
            let change = CHANGES.iter().find(|(tool, wanted, _)| called.tool == *tool && action == *wanted);
            if let Some(((.., kind), outcome)) = change.zip(self.outcome(call)) {
                let made = self.caused(call, kind.parse().unwrap()).len();
                assert_eq!(
                    made,
                    usize::from(outcome.is_ok()),
                    "rule 3: the changes of call {call}, {called:?}"
                );
            }
        }
        let mut ended: Vec<_> = self.all::<TurnFinished>().map(|(_, finished)| finished.turn).collect();
        ended.sort();
        assert!(ended.into_iter().eq(self.of_kind(MessageReceived::KIND)), "rule 3: each turn ends once");
        // An occurrence that fired while the clock was ahead is due again once that has been set back.
        let (mut fired, set_back) = (BTreeMap::new(), Vec::from_iter(self.of_kind(ClockSetBack::KIND)));
        for (record, firing) in self.all::<TimerFired>() {
            let earlier = fired.insert((record.envelope.stream, firing.due), record.seq());
            let was_early = |earlier| set_back.iter().any(|at| (earlier..firing.armed).contains(at));
            assert!(earlier.is_none_or(was_early), "rule 3: fired twice: {record:?}");
        }
    }

    fn asks_the_model_once(&self) {
        let mut answered = BTreeSet::new();
        for (record, request) in self.all::<ModelRequested>() {
            let (seq, same) = (record.seq(), (request.turn, request.hash.to_string()));
            assert!(!answered.contains(&same), "rule 3: request {seq} had been answered before");
            let responses = self.caused(seq, ModelResponded::KIND).len();
            assert_eq!(responses + self.caused(seq, ModelFailed::KIND).len(), 1, "the ends of request {seq}");
            if responses == 1 {
                answered.insert(same);
            }
            for kind in [CostReserved::KIND, CostSettled::KIND] {
                assert_eq!(self.caused(seq, kind).len(), 1, "rule 6: the {kind} of request {seq}");
            }
        }
    }

    /// Checks that each effect had its own event on disk first, and that each reported effect happened.
    fn justifies(&self, effects: &[(Effect, Seq)]) {
        let mut used = BTreeSet::new();
        for (effect, durable) in effects {
            let reasons: Vec<Seq> = match effect {
                Effect::Request(hash) => {
                    let same = self.all::<ModelRequested>().filter(|(_, request)| request.hash == *hash);
                    same.map(|(record, _)| record.seq()).collect()
                }
                Effect::Payment(call) => self.allowed_effect(*call).into_iter().collect(),
                Effect::Post(path) => {
                    assert!(!path.starts_with("/deny"), "rule 4: {path} was reached");
                    self.calls_with(path).filter_map(|call| self.allowed_effect(call)).collect()
                }
            };
            let reason = reasons.iter().find(|&reason| reason <= durable && used.insert(*reason));
            assert!(
                reason.is_some(),
                "rules 2 to 4: {effect:?}, with {durable} on disk and reasons {reasons:?}"
            );
        }
        for (record, called) in self.all::<ToolCalled>() {
            let has_effect = called.tool == "pay" || called.arguments.to_value()["action"] == "post";
            if has_effect && self.outcome(record.seq()) == Some(Ok(())) {
                let beginning = self.effect_started(record.seq());
                let is_repeat = self.calls_with(called.arguments.as_str()).count() > 1;
                assert!(
                    beginning.is_some_and(|it| used.contains(&it) || is_repeat),
                    "never done: {record:?}"
                );
            }
        }
    }

    /// A call's `effect_started`, if the gate's last decision before it was to allow.
    fn allowed_effect(&self, call: Seq) -> Option<Seq> {
        let effect_started = self.effect_started(call)?;
        let decisions = self
            .all::<PermissionDecided>()
            .filter(|(record, it)| it.call == call && record.seq() < effect_started);
        decisions
            .last()
            .filter(|(_, decided)| decided.decision.verdict == Verdict::Allow)
            .map(|_| effect_started)
    }

    fn accounts_for_files(&self, rig: &Rig) {
        for verdict in ["allow", "ask", "deny"] {
            for file in std::fs::read_dir(rig.files.join(verdict)).unwrap().map(Result::unwrap) {
                // A write that a crash cut off may leave its hidden staging file.
                if file.file_name().to_string_lossy().starts_with('t') {
                    let path = file.path().display().to_string();
                    let is_allowed = self.calls_with(&path).any(|call| self.allowed_effect(call).is_some());
                    assert!(is_allowed && verdict != "deny", "rule 4: {path} was written");
                }
            }
        }
    }

    fn asks_before_repeating(&self) {
        let mut unknown_outcomes = BTreeSet::new();
        for (record, called) in self.all::<ToolCalled>() {
            let (call, same) = (record.seq(), (record.envelope.stream, called.arguments.as_str()));
            if unknown_outcomes.contains(&same) && self.effect_started(call).is_some() {
                let mut decisions =
                    self.all::<PermissionDecided>().filter(|(_, decided)| decided.call == call);
                assert!(
                    decisions.any(|(_, it)| it.decision.step == Step::User),
                    "rule 3: {call} repeats unasked"
                );
                unknown_outcomes.remove(&same);
            }
            if self.outcome(call) == Some(Err(ErrorCode::OutcomeUnknown)) {
                unknown_outcomes.insert(same);
            }
        }
    }

    fn stays_in_bounds(&self, day_tokens: u64) {
        let (mut rounds, mut days) = (BTreeMap::<_, u32>::new(), BTreeMap::<_, u64>::new());
        for (record, request) in self.all::<ModelRequested>() {
            *rounds.entry(request.turn).or_default() +=
                self.caused(record.seq(), ModelResponded::KIND).len() as u32;
            let settled = self.caused(record.seq(), CostSettled::KIND)[0].get::<CostSettled>().unwrap();
            // What was spent on days that the clock has been set back from doesn't count when they come again.
            let today = record.time().to_utc().date_naive();
            days.retain(|day, _| *day <= today);
            *days.entry(today).or_default() += settled.cost.total_tokens();
            assert!(days[&today] <= day_tokens, "rule 6: tokens: {days:?}");
        }
        assert!(rounds.values().all(|&rounds| rounds <= ROUNDS), "rule 6: rounds: {rounds:?}");
        assert!(self.all::<MessageReceived>().all(|(_, message)| message.chain.hops <= HOPS), "rule 6: hops");
    }

    fn stores_each_text_once(&self) {
        let mut stored = BTreeSet::new();
        for record in self.records.iter().filter(|record| record.envelope.stream == Stream::Library) {
            assert!(stored.insert(format!("{:?}", record.event)), "rule 7: stored again: {record:?}");
        }
    }

    fn holds_no_secret(&self) {
        for record in &self.records {
            assert!(!holds(record, SECRET), "rule 8: {record:?}");
        }
        assert!(!self.prompts.iter().any(|(_, prompt)| prompt.contains(SECRET)), "rule 8");
    }

    fn tally(&self) -> Tally {
        let calls = || self.of_kind(ToolCalled::KIND);
        let unknown = calls().filter(|&call| self.outcome(call) == Some(Err(ErrorCode::OutcomeUnknown)));
        let mut tally = Tally([("events", self.records.len()), ("unknown outcomes", unknown.count())].into());
        for (what, kind) in [
            ("turns", TurnFinished::KIND),
            ("turns resumed", TurnResumed::KIND),
            ("tool calls", ToolCalled::KIND),
            ("tool crashes", WorkerRestarted::KIND),
            ("model errors", ModelFailed::KIND),
            ("questions", ApprovalRequested::KIND),
            ("timer firings", TimerFired::KIND),
            ("erasures", OwnerErased::KIND),
        ] {
            tally.count(what, self.of_kind(kind).count());
        }
        tally
    }
}
