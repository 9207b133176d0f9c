//! What model calls have cost, and how much the budgets leave for another.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::Sum,
    ops::Range,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use silica_calendars::Zone;
use silica_events::{
    BeingId, Cost, CostEvent, CostReserved, DAY_MS, Event, ModelAnnounced, ProjectId, Record, Seq, Stream,
    Timestamp,
};
use silica_snapshots::Entity;

use super::cap::{BudgetRequest, Cap, Unit};
use crate::{entities::Addressed, settings::Budgets};

pub(super) const HOUR_MS: i64 = 3_600_000;
/// Every zone's day begins at a whole quarter of an hour.
const QUARTER_MS: i64 = HOUR_MS / 4;
/// The collective has a month's budget, and a being only a day's. The rest is room for days under a wrong clock.
const QUARTERS_KEPT_MS: i64 = 62 * DAY_MS;
const BEINGS_QUARTERS_KEPT_MS: i64 = 2 * DAY_MS;
const HOURS_KEPT_MS: i64 = 8 * DAY_MS;
const DAYS_KEPT_MS: i64 = 400 * DAY_MS;
/// A chain of causes is forgotten after this long without a model call.
const CHAINS_KEPT_MS: i64 = 31 * DAY_MS;

/// The costs of the whole collective.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    all: Spending,
    beings: BTreeMap<BeingId, Spending>,
    /// What each project has cost since it was created.
    projects: BTreeMap<ProjectId, Spent>,
    /// For the root of each chain of causes: the tokens of the turns that it set off, and when they last grew.
    chains: BTreeMap<Seq, (u64, Timestamp)>,
    /// The requests that have no answer yet.
    reservations: BTreeMap<Seq, Reservation>,
    /// Each being's last request whose usage the provider reported. `None` stands for plain requests.
    reported: BTreeMap<Option<BeingId>, Reported>,
    announced: BTreeSet<ModelAnnounced>,
    tidied_on: Timestamp,
    /// The latest time that the clock has shown.
    latest: Timestamp,
    /// The time that the clock was set back to, while it is still behind `latest`.
    set_back_to: Option<Timestamp>,
    /// The collective's quarters that a clock left in the future, and the time that it was set back to.
    left_behind: Option<(Sums, Timestamp)>,
}

/// Costs by the start of their span in UTC.
type Sums = BTreeMap<Timestamp, Spent>;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Reservation {
    reserved: CostReserved,
    made: Timestamp,
    is_unpriced: bool,
    project: Option<ProjectId>,
}

/// A request, and the usage that its provider reported.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Reported {
    pub request: Seq,
    pub cost: Cost,
    pub time: Timestamp,
}

/// What some calls cost together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    /// The total cost.
    pub cost: Cost,
    /// The part of the cost that is an estimate, because no provider reported it.
    pub estimated: Cost,
    /// The tokens of models whose price is not known.
    pub unpriced_tokens: u64,
}

/// Costs over time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Spending {
    /// The cost of each recent quarter of an hour, from which the budgets add up days and months in any zone.
    quarters: Sums,
    /// The cost of each hour in the last eight days.
    pub hours: Sums,
    /// The cost of each of the last 400 days.
    pub days: Sums,
}

impl Entity for Ledger {
    const VERSION: u32 = 6;

    fn apply(&mut self, record: &Record) {
        let (Some(Event::Cost(event)), Some(request)) = (&record.event, record.envelope.cause) else {
            return;
        };
        let now = record.time();
        match (event, self.reservations.get_mut(&request)) {
            (CostEvent::CostReserved(reserved), _) => {
                let reservation =
                    Reservation { reserved: reserved.clone(), made: now, is_unpriced: false, project: None };
                self.reservations.insert(request, reservation);
            }
            (CostEvent::PriceUnknown(_), Some(reservation)) => reservation.is_unpriced = true,
            (CostEvent::CostAttributed(to), Some(reservation)) => reservation.project = Some(to.project),
            (CostEvent::CostEstimated(estimate), Some(reservation)) => {
                reservation.reserved.cost = estimate.cost
            }
            (CostEvent::CostSettled(settled), _) => self.settle(request, settled.cost, settled.reported, now),
            (CostEvent::ModelAnnounced(model), _) => drop(self.announced.insert(model.clone())),
            (_, None) => {}
        }
        self.follow_clock(now);
        let before = std::mem::replace(&mut self.tidied_on, start_of(now, DAY_MS));
        if before != self.tidied_on {
            // One day with a clock that is far ahead must not drop what is still in use.
            self.prune(before.min(now));
        }
    }
}

impl Addressed for Ledger {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Ledger
    }
}

impl Ledger {
    /// What the collective has spent in the present day, and in the present month.
    pub fn day_and_month(&self, now: Timestamp, zone: Zone) -> [Spent; 2] {
        day_and_month(now, zone).map(|span| self.settled(&span, now))
    }

    /// The latest time at which a cost was recorded.
    pub fn latest(&self) -> Timestamp {
        self.latest
    }

    /// What a being, or the whole collective, has spent.
    pub(super) fn spending(&self, being: Option<BeingId>) -> Option<&Spending> {
        being.map_or(Some(&self.all), |being| self.beings.get(&being))
    }

    /// What a project has cost.
    pub(super) fn of_project(&self, project: ProjectId) -> Spent {
        self.projects.get(&project).copied().unwrap_or_default()
    }

    /// What each being has spent. Plain requests belong to none.
    pub(super) fn by_being(&self) -> impl Iterator<Item = (BeingId, &Spending)> {
        self.beings.iter().map(|(being, spending)| (*being, spending))
    }

    /// What is reserved for a being's calls, or for all, that began since this time and have no answer.
    pub(super) fn unsettled(&self, being: Option<BeingId>, since: Timestamp) -> Cost {
        self.reserved(&(since..Timestamp(i64::MAX)), |_, reserved| being.is_none() || reserved.being == being)
            .cost
    }

    /// What is reserved for one request.
    pub(super) fn reserved_for(&self, request: Seq) -> Cost {
        self.reservations.get(&request).map(|reservation| reservation.reserved.cost).unwrap_or_default()
    }

    /// A being's last request with reported usage, then that of up to `others` other beings, newest first.
    pub(super) fn last_reported(&self, being: Option<BeingId>, others: usize) -> Vec<Reported> {
        let mut rest: Vec<&Reported> = Vec::new();
        if others > 0 {
            rest.extend(self.reported.iter().filter(|(owner, _)| **owner != being).map(|(_, last)| last));
            rest.sort_by_key(|last| std::cmp::Reverse(last.request));
        }
        self.reported.get(&being).into_iter().chain(rest.into_iter().take(others)).copied().collect()
    }

    /// Whether the user has been told what this model costs.
    pub(super) fn has_announced(&self, model: &ModelAnnounced) -> bool {
        self.announced.contains(model)
    }

    /// Returns the cap that leaves a request the fewest output tokens. It includes the reservations for which
    /// `counts` is true.
    pub(super) fn tightest_cap(
        &self,
        claim: &BudgetRequest,
        budgets: &Budgets,
        now: Timestamp,
        counts: impl Fn(Seq) -> bool,
    ) -> Cap {
        let [day, month] = &day_and_month(now, claim.zone);
        let of_all = |span| self.settled(span, now) + self.reserved(span, |request, _| counts(request));
        let (today, this_month) = (of_all(day), of_all(month).cost);
        let of_being = claim.being.map(|being| {
            let settled = self.beings.get(&being).map(|spending| spending.within(day)).unwrap_or_default();
            (settled + self.reserved(day, |request, other| other.being == claim.being && counts(request)))
                .cost
        });
        let of_chain = claim.root.map(|root| {
            let reserved = self.reserved(&(Timestamp(i64::MIN)..Timestamp(i64::MAX)), |request, other| {
                other.root == claim.root && counts(request)
            });
            reserved
                .cost
                .total_tokens()
                .saturating_add(self.chains.get(&root).map_or(0, |(tokens, _)| *tokens))
        });
        let tokens = |who, key, used, limit| Cap::new(claim, who, key, Unit::Tokens, used, limit);
        let money = |who, key, used: Cost, dollars: Option<f64>| {
            let limit = (dollars.filter(|_| !claim.is_free())? * 1e9).round() as u64;
            Some(Cap::new(claim, who, key, Unit::Nanos, used.money_nanos, limit))
        };
        let (turn, being, all) = ("this turn", "today this being", "today the collective");
        let of_turn = [
            money(turn, "turn_money", claim.turn_spent, budgets.turn_money),
            of_chain.map(|used| tokens("this chain of turns", "chain_tokens", used, budgets.chain_tokens)),
        ];
        let of_month = [
            Some(tokens(
                "this month the collective",
                "month_tokens",
                this_month.total_tokens(),
                budgets.month_tokens,
            )),
            money("this month the collective", "month_money", this_month, budgets.month_money),
        ];
        let of_day = [
            of_being
                .map(|used| tokens(being, "being_day_tokens", used.total_tokens(), budgets.being_day_tokens)),
            of_being.and_then(|used| money(being, "being_day_money", used, budgets.being_day_money)),
            Some(tokens(all, "day_tokens", today.cost.total_tokens(), budgets.day_tokens)),
            money(all, "day_money", today.cost, budgets.day_money),
            claim.price.is_none().then(|| {
                let who = "today, on models without a known price, the collective";
                tokens(who, "unpriced_day_tokens", today.unpriced_tokens, budgets.unpriced_day_tokens)
            }),
        ];
        let [tomorrow, next_month] = [day, month].map(|span| claim.zone.local(span.end.to_utc()));
        // Of several spent budgets, the one that resets last is named.
        let others = of_turn
            .into_iter()
            .flatten()
            .chain(of_month.into_iter().flatten().map(|cap| cap.until(next_month)))
            .chain(of_day.into_iter().flatten().map(|cap| cap.until(tomorrow)));
        let first = tokens(turn, "turn_tokens", claim.turn_spent.total_tokens(), budgets.turn_tokens);
        others.fold(first, |a, b| std::cmp::min_by_key(a, b, |cap| cap.output_tokens))
    }

    /// What the collective has spent in a span, with what the next event would take back.
    fn settled(&self, span: &Range<Timestamp>, now: Timestamp) -> Spent {
        self.all.within(span)
            + self.returning(now).map(|quarters| sum_within(quarters, span)).unwrap_or_default()
    }

    fn reserved(&self, span: &Range<Timestamp>, counts: impl Fn(Seq, &CostReserved) -> bool) -> Spent {
        let open = self
            .reservations
            .iter()
            .filter(|(request, it)| span.contains(&it.made) && counts(**request, &it.reserved));
        open.map(|(_, reservation)| Spent::of(reservation.reserved.cost, false, reservation.is_unpriced))
            .sum()
    }

    fn settle(&mut self, request: Seq, cost: Cost, is_reported: bool, now: Timestamp) {
        let Some(Reservation { reserved, made, is_unpriced, project }) = self.reservations.remove(&request)
        else {
            return;
        };
        // A call belongs to the day whose budget allowed it, even if it ends on the next.
        let spent = Spent::of(cost, is_reported, is_unpriced);
        self.all.add(made, spent);
        if let Some(being) = reserved.being {
            self.beings.entry(being).or_default().add(made, spent);
        }
        if let Some(total) = project.map(|project| self.projects.entry(project).or_default()) {
            *total = *total + spent;
        }
        if let Some(root) = reserved.root {
            let (tokens, last_used) = self.chains.entry(root).or_default();
            (*tokens, *last_used) = (tokens.saturating_add(cost.total_tokens()), now);
        }
        // A request for embeddings reserves no output, and tells nothing of a prompt's tokens.
        if is_reported && cost.prompt_tokens > 0 && reserved.cost.completion_tokens > 0 {
            self.reported.insert(reserved.being, Reported { request, cost, time: now });
        }
    }

    /// Once a clock that was set back has run on for a day, it is taken to be right. What was spent at its later
    /// times is then dated to when it was set back, so that it doesn't count again when those times come.
    fn follow_clock(&mut self, now: Timestamp) {
        if now >= self.latest {
            self.take_back_left_behind(now);
            (self.latest, self.set_back_to) = (now, None);
            return;
        }
        let set_back_to = self.set_back_to.map_or(now, |time| time.min(now));
        self.set_back_to = Some(set_back_to);
        if now.0 - set_back_to.0 >= DAY_MS {
            self.left_behind =
                Some((self.all.quarters.clone().split_off(&Timestamp(now.0 + 1)), set_back_to));
            self.beings.values_mut().chain([&mut self.all]).for_each(|it| it.move_later(now, set_back_to));
            (self.latest, self.set_back_to) = (now, None);
        }
    }

    /// If the clock returns to times that it had shown for longer than it was away, those were right after all.
    fn returning(&self, now: Timestamp) -> Option<&Sums> {
        let (quarters, set_back_to) = self.left_behind.as_ref()?;
        let (&first, &last) = quarters.keys().next().zip(quarters.keys().next_back())?;
        (now >= last.max(self.latest) && last.since(first) > self.latest.since(*set_back_to))
            .then_some(quarters)
    }

    fn take_back_left_behind(&mut self, now: Timestamp) {
        for (start, spent) in self.returning(now).cloned().unwrap_or_default() {
            add_to(&mut self.all.quarters, start, spent);
        }
        self.left_behind.take_if(|(quarters, _)| quarters.keys().next_back() <= Some(&now));
    }

    fn prune(&mut self, now: Timestamp) {
        drop_old(&mut self.all.quarters, now, QUARTERS_KEPT_MS);
        for spending in self.beings.values_mut() {
            drop_old(&mut spending.quarters, now, BEINGS_QUARTERS_KEPT_MS);
        }
        self.chains.retain(|_, (_, last_used)| now.0 - last_used.0 < CHAINS_KEPT_MS);
        self.reservations.retain(|_, reservation| now.0 - reservation.made.0 < DAYS_KEPT_MS);
        self.beings.values_mut().chain([&mut self.all]).for_each(|spending| {
            drop_old(&mut spending.hours, now, HOURS_KEPT_MS);
            drop_old(&mut spending.days, now, DAYS_KEPT_MS);
        });
    }
}

impl Spent {
    /// What one call cost.
    pub fn of(cost: Cost, is_reported: bool, is_unpriced: bool) -> Self {
        let estimated = if is_reported { Cost::default() } else { cost };
        Self { cost, estimated, unpriced_tokens: if is_unpriced { cost.total_tokens() } else { 0 } }
    }
}

impl std::ops::Add for Spent {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cost: self.cost + other.cost,
            estimated: self.estimated + other.estimated,
            unpriced_tokens: self.unpriced_tokens.saturating_add(other.unpriced_tokens),
        }
    }
}

impl Sum for Spent {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), std::ops::Add::add)
    }
}

impl Spending {
    fn within(&self, span: &Range<Timestamp>) -> Spent {
        sum_within(&self.quarters, span)
    }

    fn add(&mut self, time: Timestamp, spent: Spent) {
        for (sums, span_ms) in self.sums() {
            add_to(sums, start_of(time, span_ms), spent);
        }
    }

    /// Dates all that is later than `now` to `time`.
    fn move_later(&mut self, now: Timestamp, time: Timestamp) {
        for (sums, span_ms) in self.sums() {
            for spent in sums.split_off(&Timestamp(now.0 + 1)).into_values() {
                add_to(sums, start_of(time, span_ms), spent);
            }
        }
    }

    fn sums(&mut self) -> [(&mut Sums, i64); 3] {
        [(&mut self.quarters, QUARTER_MS), (&mut self.hours, HOUR_MS), (&mut self.days, DAY_MS)]
    }
}

fn sum_within(quarters: &Sums, span: &Range<Timestamp>) -> Spent {
    quarters.range(start_of(span.start, QUARTER_MS)..span.end).map(|(_, spent)| *spent).sum()
}

fn add_to(sums: &mut Sums, start: Timestamp, spent: Spent) {
    let sum = sums.entry(start).or_default();
    *sum = *sum + spent;
}

/// Drops the sums that are older than `kept_ms`. A gap counts as one day at most, so that a clock which is far
/// ahead for some days drops no more than as many days would.
fn drop_old(sums: &mut Sums, now: Timestamp, kept_ms: i64) {
    let (mut age_ms, mut later) = (0, now);
    let is_old = |&start: &Timestamp| {
        age_ms += (std::mem::replace(&mut later, start).0 - start.0).min(DAY_MS);
        age_ms >= kept_ms
    };
    if let Some(newest_old) = sums.range(..=now).rev().map(|(&start, _)| start).find(is_old) {
        *sums = sums.split_off(&Timestamp(newest_old.0 + 1));
    }
}

fn day_and_month(now: Timestamp, zone: Zone) -> [Range<Timestamp>; 2] {
    let times = |span: Range<DateTime<Utc>>| -> Range<Timestamp> { span.start.into()..span.end.into() };
    [zone.day_of(now.to_utc()), zone.month_of(now.to_utc())].map(times)
}

pub(super) fn start_of(time: Timestamp, span_ms: i64) -> Timestamp {
    Timestamp(time.0 - time.0.rem_euclid(span_ms))
}

pub(super) fn start_of_month(time: Timestamp) -> Timestamp {
    Timestamp(start_of(time, DAY_MS).0 - i64::from(chrono::Datelike::day0(&time.to_utc())) * DAY_MS)
}
