//! Reading from the log what each model call cost, for any period, being, project and conversation.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;
use silica_core::{Core, Result, being::conversation, model::Spent};
use silica_events::{
    BeingId, ConversationId, Cost, CostAttributed, CostEstimated, CostReserved, CostSettled, DataSent, Kind,
    ModelRequested, Payload, PriceUnknown, ProjectId, Record, Seq, Timestamp, Way,
};

use super::{
    earlier,
    format::csv_line,
    scope::{Names, Scope},
    sent::recorded_since,
};

const COLUMNS: [&str; 14] = [
    "date",
    "being",
    "project",
    "conversation",
    "model",
    "requests",
    "prompt_tokens",
    "completion_tokens",
    "total_tokens",
    "cost",
    "estimated_cost",
    "unpriced_tokens",
    "unanswered_requests",
    "reserved_cost",
];

/// What the calls that are added up together share.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account {
    pub day: NaiveDate,
    pub being: Option<BeingId>,
    pub project: Option<ProjectId>,
    conversation: Option<ConversationId>,
    pub model: String,
}

/// How many calls were made, and what they cost.
#[derive(Clone, Copy, Default)]
pub struct Total {
    /// The calls that have ended.
    pub requests: u64,
    /// Those of them that failed at no cost.
    pub failed: u64,
    pub spent: Spent,
    /// The calls that the log has no end of. They are not among `requests`.
    pub unanswered: u64,
    /// What those have reserved.
    pub reserved: Cost,
}

impl Total {
    fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.failed += other.failed;
        self.spent = self.spent + other.spent;
        self.unanswered += other.unanswered;
        self.reserved += other.reserved;
    }
}

/// A request that is not settled yet. It belongs to the time when it was made, as it does for the budgets.
#[derive(Default)]
struct Request {
    time: Timestamp,
    turn: Option<Seq>,
    model: String,
    being: Option<BeingId>,
    project: Option<ProjectId>,
    is_unpriced: bool,
    reserved: Cost,
}

/// Folds events into the costs that are in scope.
pub struct Spending<'a> {
    core: &'a Core,
    scope: &'a Scope,
    names: Names<'a>,
    /// Whether conversations are told apart, which takes a second look at each turn.
    pub by_conversation: bool,
    /// The only conversation that counts.
    pub conversation: Option<ConversationId>,
    /// Requests before this event are not attributed to their projects.
    recorded_since: Seq,
    requests: HashMap<Seq, Request>,
    accounts: BTreeMap<Account, Total>,
}

impl<'a> Spending<'a> {
    /// The kinds whose bodies [`Self::see`] needs.
    pub const KINDS: [Kind; 7] = [
        ModelRequested::KIND,
        DataSent::KIND,
        CostReserved::KIND,
        CostAttributed::KIND,
        CostEstimated::KIND,
        PriceUnknown::KIND,
        CostSettled::KIND,
    ];

    pub fn new(core: &'a Core, scope: &'a Scope) -> Result<Self> {
        let (names, recorded_since) = (Names::new(core, scope.zone), recorded_since(core)?);
        let (by_conversation, conversation, requests, accounts) = Default::default();
        Ok(Self { core, scope, names, by_conversation, conversation, recorded_since, requests, accounts })
    }

    pub fn see(&mut self, record: &Record) -> Result<()> {
        let (time, cause) = (record.time(), record.envelope.cause.unwrap_or_default());
        let to_model = record.get::<ModelRequested>().map(|it| (it.turn, &it.parameters.model));
        let embeds = record.get::<DataSent>().filter(|it| it.way == Way::Embeddings);
        if let Some((turn, model)) = to_model.or(embeds.map(|it| (None, &it.action))) {
            if self.scope.times.contains(&time) {
                self.requests
                    .insert(record.seq(), Request { time, turn, model: model.clone(), ..Request::default() });
            }
        } else if let Some(settled) = record.get::<CostSettled>() {
            if let Some(request) = self.requests.remove(&cause) {
                let spent = Spent::of(settled.cost, settled.reported, request.is_unpriced);
                let failed = u64::from(!settled.reported && settled.cost == Cost::default());
                self.book(cause, request, Total { requests: 1, failed, spent, ..Total::default() })?;
            }
        } else if let Some(request) = self.requests.get_mut(&cause) {
            request.being = request.being.or(record.get::<CostReserved>().and_then(|it| it.being));
            request.project = request.project.or(record.get::<CostAttributed>().map(|it| it.project));
            request.is_unpriced |= record.is::<PriceUnknown>();
            let estimated = record.get::<CostEstimated>().map(|it| it.cost);
            request.reserved =
                estimated.or(record.get::<CostReserved>().map(|it| it.cost)).unwrap_or(request.reserved);
        }
        Ok(())
    }

    /// Books the requests that were never settled, as when a backup was made or the engine was killed in their course.
    pub fn finish(&mut self) -> Result<()> {
        for (id, request) in std::mem::take(&mut self.requests) {
            let total = Total { unanswered: 1, reserved: request.reserved, ..Total::default() };
            self.book(id, request, total)?;
        }
        Ok(())
    }

    fn book(&mut self, id: Seq, request: Request, total: Total) -> Result<()> {
        let Request { time, turn, model, being, project, .. } = request;
        let project = if id < self.recorded_since { earlier::project_of(self.core, turn)? } else { project };
        if !self.scope.admits(time, being, project) {
            return Ok(());
        }
        let turn = turn.filter(|_| self.by_conversation || self.conversation.is_some());
        let place = turn.map(|turn| conversation::place_of(&self.core.log, turn)).transpose()?.flatten();
        let conversation = place.map(|place| place.conversation);
        if self.conversation.is_none() || self.conversation == conversation {
            let account = Account { day: self.names.day(time), being, project, conversation, model };
            self.accounts.entry(account).or_default().add(total);
        }
        Ok(())
    }

    pub fn total(&self) -> Total {
        self.by(|_| ()).into_values().next().unwrap_or_default()
    }

    /// The totals of the accounts that have the same key.
    pub fn by<K: Ord>(&self, key: impl Fn(&Account) -> K) -> BTreeMap<K, Total> {
        let mut totals = BTreeMap::<K, Total>::new();
        self.accounts.iter().for_each(|(account, total)| totals.entry(key(account)).or_default().add(*total));
        totals
    }

    /// A row for each account. Money is in US dollars, and exact.
    pub fn csv(&mut self) -> String {
        let dollars = |cost: Cost| {
            format!("{}.{:09}", cost.money_nanos / 1_000_000_000, cost.money_nanos % 1_000_000_000)
        };
        let (mut text, mut titles) = (csv_line(&COLUMNS.map(str::to_owned)), HashMap::new());
        for (account, Total { requests, spent, unanswered, reserved, .. }) in &self.accounts {
            let title = |id: ConversationId| {
                let listing = silica_features::conversation::find(self.core, None, &id.to_string());
                listing.ok().and_then(|listing| listing.name).unwrap_or_else(|| id.to_string())
            };
            let conversation =
                account.conversation.map(|id| titles.entry(id).or_insert_with(|| title(id)).clone());
            text += &csv_line(&[
                account.day.to_string(),
                self.names.being(account.being).unwrap_or_default(),
                self.names.project(account.project).unwrap_or_default(),
                conversation.unwrap_or_default(),
                account.model.clone(),
                requests.to_string(),
                spent.cost.prompt_tokens.to_string(),
                spent.cost.completion_tokens.to_string(),
                spent.cost.total_tokens().to_string(),
                dollars(spent.cost),
                dollars(spent.estimated),
                spent.unpriced_tokens.to_string(),
                unanswered.to_string(),
                dollars(*reserved),
            ]);
        }
        text
    }
}
