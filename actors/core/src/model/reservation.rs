//! Reserving a request's cost before it is sent, and estimating it if no usage is reported.

use std::sync::Arc;

use bytes::Bytes;
use silica_events::{
    Batch, Cost, CostAttributed, CostEstimated, CostReserved, Dialect, Draft, Hash, ListChange, Measure,
    ModelRequested, PriceUnknown, PromptMasked, Seq, Stream, Timestamp, Topic, Visibility, Way,
};
use silica_models::{Delta, Preparation, Reply, Request, Usage};

use super::{
    LastBody, Ledger, Refusal, Requester, Resolved,
    cap::{BudgetRequest, Cap},
    questions::Origin,
    tokens::PromptTokens,
};
use crate::{
    Core, Error, Result,
    being::Lists,
    inbox,
    live::Piece,
    outbound::Sending,
    prompt::{self, BYTES_PER_TOKEN},
    settings::Budgets,
    when,
};

/// A request is refused if the budgets leave it less output than this.
const MIN_OUTPUT_TOKENS: u32 = 256;
/// When a budget is nearly used up, a request is compared with those of this many other beings.
const OTHERS_COMPARED: usize = 2;
/// The assumed rate of a model's reasoning while it streams nothing.
const REASONING_TOKENS_PER_SECOND: i64 = 50;
/// How long providers keep a prompt in their cache.
const CACHE_MS: i64 = 5 * 60_000;

/// A recorded request whose cost is reserved. If it is dropped before it is settled, as when its turn is
/// cancelled or the engine stops, the reservation is lowered to an estimate of what was used.
pub(super) struct Reservation<'a> {
    pub request: Seq,
    /// The cap that lowered the request's output limit, if one did.
    pub lowered_by: Option<Cap>,
    /// Whether the request may have reached the provider.
    pub is_sent: bool,
    core: &'a Core,
    profile: &'a Resolved,
    reserved: Cost,
    prompt: PromptTokens,
    /// When the provider accepted the request.
    accepted: Option<Timestamp>,
    /// The bytes that the model has written, and when it last wrote.
    written: Option<(usize, Timestamp)>,
}

/// The result of checking a request against the budgets.
enum BudgetCheck {
    /// The request was recorded at this position.
    Reserved {
        request: Seq,
        lowered_by: Option<Cap>,
        announced: bool,
    },
    /// The request fits if its output limit is changed to this.
    ChangeLimit(u32),
    /// The request fits once the calls in flight have settled. Most settle for far less than they reserved.
    Wait,
    Refuse(Cap),
}

/// Records a request with its reservation, or returns why the budgets don't allow it. The output limit is
/// lowered to what they leave. `before` is the thread's last request.
pub(super) async fn reserve<'a>(
    core: &'a Core,
    requester: &Requester,
    profile: &'a Resolved,
    mut draft: prompt::Draft,
    before: Option<(Seq, Lists)>,
    last_body: &mut LastBody,
) -> Result<Result<(Reservation<'a>, Request), Refusal>> {
    let (ledger, being) = (core.entity::<Ledger>(()), requester.turn.map(|(being, _)| being));
    let encode = |draft: &prompt::Draft| Bytes::from(silica_models::encode(&draft.parameters, &draft.prompt));
    let (wanted, mut body) = (draft.parameters.max_output_tokens, encode(&draft));
    let (mut prompt, mut compared) = (PromptTokens::new(&draft, &body), Vec::new());
    // A free model's request is compared with earlier ones only if it doesn't fit as it is.
    let mut compare_with = (!profile.is_free()).then_some(0);
    let mut progress = core.log.progress();
    loop {
        progress.mark_unchanged();
        if let Some(others) = compare_with {
            for earlier in ledger.read(|ledger| ledger.last_reported(being, others))? {
                if !compared.contains(&earlier.request) {
                    prompt.compare(core, (&draft, &body), earlier, before.as_ref(), last_body);
                    compared.push(earlier.request);
                }
            }
        }
        let (settings, inherited) = (core.settings()?, core.last_inherited());
        let (root, turn_spent, price) = (requester.root, requester.spent, profile.price());
        let claim = BudgetRequest {
            being,
            root,
            turn_spent,
            prompt_tokens: prompt.most,
            price,
            zone: when::zone(core)?,
        };
        let (limit, reserved) =
            (draft.parameters.max_output_tokens, claim.cost(draft.parameters.max_output_tokens));
        let (hash, content) = last_body.replace(&body);
        let requested =
            Draft::new(requester.stream(), requested(requester, profile, &draft, hash, before.as_ref()));
        let (requested, model) = (requested.caused_by(requester.cause), profile.announcement());
        // The notice goes to the inbox, unless the user follows this turn or reads it in a test's findings.
        let is_watched = requester.is_test || (requester.is_from_user && core.live.listeners().is_some());
        let notice = (!is_watched && !claim.is_free()).then(|| profile.cost_notice(&settings.budgets));
        let (masker, version) = (core.log.masker().clone(), draft.reading.version);
        let masked = Some(draft.reading.masked.clone()).filter(|parts| !parts.is_empty());
        let masked = masked.map(|parts| Draft::new(requester.stream(), PromptMasked { parts }));
        let attributed = requester.paying_project.map(|project| CostAttributed { project });
        let sending = sending(requester, profile, &draft, content);
        let (sent, questions) = if profile.records_questions { (None, sending) } else { (sending, None) };
        let sent = sent.map(|sent| sent.into_draft(core, Stream::Ledger));
        let decide = move |ledger: &Ledger, batch: &mut Batch<'_>| {
            let now = (batch.stream_head(Stream::Forgotten)?, masker.version());
            if version.is_some_and(|version| version != now) {
                return Err(Error::conflict(
                    "the prompt may hold text that has since been forgotten or masked",
                ));
            }
            let lowered_by = match check_budgets(
                ledger,
                &claim,
                &settings.budgets,
                (wanted, limit),
                inherited,
                batch.now(),
            ) {
                Ok(lowered_by) => lowered_by,
                Err(check) => return Ok(check),
            };
            let request = batch.add(requested);
            batch.set_cause(request);
            masked.map(|masked| batch.add(masked));
            batch.add(Draft::new(Stream::Ledger, CostReserved { being, root, cost: reserved }));
            sent.map(|sent| batch.add(sent));
            if let Some(attributed) = attributed {
                batch.add(Draft::new(Stream::Ledger, attributed));
            }
            if claim.price.is_none() {
                batch.add(Draft::new(Stream::Ledger, PriceUnknown { model: model.model.clone() }));
            }
            let announced = !claim.is_free() && !ledger.has_announced(&model);
            if announced {
                batch.add(Draft::new(Stream::Ledger, model));
                if let Some(text) = notice {
                    inbox::post(batch, request, None, Topic::Message, text);
                }
            }
            Ok(BudgetCheck::Reserved { request, lowered_by, announced })
        };
        match ledger.decide_patiently(decide).await? {
            BudgetCheck::Reserved { request, lowered_by, announced } => {
                let (is_sent, accepted, written) = Default::default();
                let reservation = Reservation {
                    request,
                    lowered_by,
                    is_sent,
                    core,
                    profile,
                    reserved,
                    prompt,
                    accepted,
                    written,
                };
                if announced {
                    let notice = profile.cost_notice(&core.settings()?.budgets);
                    tracing::info!("{notice}");
                    let turn = requester.turn_id().filter(|_| is_watched);
                    core.live.send(turn, request, || Piece::Preparation(Preparation::Notice(notice)));
                }
                let mut sent = Request::encoded(draft.parameters, draft.prompt, body);
                sent.occasion = draft.occasion;
                if let Some(sending) = questions {
                    sent.origin = Some(Arc::new(Origin(core.clone(), sending.caused_by(request))));
                }
                return Ok(Ok((reservation, sent)));
            }
            _ if compare_with != Some(OTHERS_COMPARED) => compare_with = Some(OTHERS_COMPARED),
            BudgetCheck::ChangeLimit(limit) => {
                draft.parameters.max_output_tokens = limit;
                body = encode(&draft);
            }
            BudgetCheck::Wait => drop(progress.changed().await),
            BudgetCheck::Refuse(cap) => return Ok(Err(cap.refusal(wanted.min(MIN_OUTPUT_TOKENS)))),
        }
    }
}

/// Describes where a request goes, unless that is the built-in model.
fn sending(
    requester: &Requester,
    profile: &Resolved,
    draft: &prompt::Draft,
    content: Measure,
) -> Option<Sending> {
    let sending = match &profile.profile.url {
        _ if draft.parameters.dialect == Dialect::Local => return None,
        // A query may hold a key.
        Some(url) => Sending::new(Way::Model, url.split('?').next().unwrap_or_default()).measured(content),
        None => Sending::new(Way::Model, format!("model:{}", profile.name)).visibility(Visibility::Nothing),
    };
    let sending = sending.action(&draft.parameters.model).setting(format!("AIClients.{}", profile.name));
    Some(sending.by(requester.turn.map(|(being, _)| being)).in_project(requester.paying_project))
}

/// Checks a request against the budgets, given the output limit that it wants and the one that it is encoded
/// with. If it may be sent, this returns the cap that lowered the limit, if any. Calls in flight never lower
/// the limit; the request waits for them instead.
fn check_budgets(
    ledger: &Ledger,
    claim: &BudgetRequest,
    budgets: &Budgets,
    (wanted, encoded): (u32, u32),
    inherited: Seq,
    now: Timestamp,
) -> Result<Option<Cap>, BudgetCheck> {
    let with_all = ledger.tightest_cap(claim, budgets, now, |_| true).output_tokens;
    if with_all >= Some(wanted) && encoded == wanted {
        return Ok(None);
    }
    // What an earlier run of the engine reserved may never be settled by this one.
    let cap = ledger.tightest_cap(claim, budgets, now, |request| request <= inherited);
    match cap.output_tokens.map(|tokens| tokens.min(wanted)) {
        limit if limit < Some(wanted.min(MIN_OUTPUT_TOKENS)) => Err(BudgetCheck::Refuse(cap)),
        limit if with_all < limit => Err(BudgetCheck::Wait),
        Some(limit) if limit != encoded => Err(BudgetCheck::ChangeLimit(limit)),
        _ => Ok(Some(cap)),
    }
}

fn requested(
    requester: &Requester,
    profile: &Resolved,
    prompt::Draft { parameters, lists, .. }: &prompt::Draft,
    hash: Hash,
    before: Option<&(Seq, Lists)>,
) -> ModelRequested {
    // A request that shares no message with the last is recorded whole, which keeps chains of changes short.
    let (before, empty) =
        (before.filter(|(_, it)| it.messages.first() == lists.messages.first()), Lists::default());
    let (base, before) = before.map_or((None, &empty), |(base, before)| (Some(*base), before));
    ModelRequested {
        turn: requester.turn_id(),
        profile: profile.name.clone(),
        parameters: parameters.clone(),
        base,
        system: ListChange::between(&before.system, &lists.system),
        tools: ListChange::between(&before.tools, &lists.tools),
        messages: ListChange::between(&before.messages, &lists.messages),
        hash,
    }
}

impl Reservation<'_> {
    /// Counts a piece of the reply.
    pub fn count(&mut self, delta: Delta<'_>) {
        let (now, before) = (self.core.clock().now(), self.written.map_or(0, |(bytes, _)| bytes));
        self.accepted.get_or_insert(now);
        let bytes = match delta {
            Delta::Text(piece) | Delta::Reasoning(piece) => before + piece.len(),
            Delta::Written(bytes) => bytes,
            _ => before,
        };
        if bytes > before {
            self.written = Some((bytes, now));
        }
    }

    /// Counts a whole reply, whose pieces may not have been streamed.
    pub fn count_reply(&mut self, reply: &Reply) {
        let arguments: usize = reply.calls.iter().map(|call| call.arguments.len()).sum();
        let reasoning = reply.reasoning.as_ref().map_or(0, |reasoning| reasoning.text.len());
        self.count(Delta::Written(reply.text.len() + arguments + reasoning));
    }

    /// What the call has probably cost so far. It is never more than was reserved.
    pub fn estimate(&self) -> Cost {
        if !self.is_sent {
            return Cost::default();
        }
        let now = self.core.clock().now();
        let (bytes, last_written) = self.written.unwrap_or((0, now));
        // Most providers stream none of a model's reasoning, or only a summary, and charge for all of it.
        let reasoning_ms =
            self.accepted.filter(|_| self.profile.reasons).map_or(0, |at| last_written.0 - at.0);
        let reasoning = (reasoning_ms.max(0).saturating_mul(REASONING_TOKENS_PER_SECOND) / 1000) as u64;
        // An earlier call that cost more or less than its tokens do has written to a cache or read from one.
        let is_cached = |Cost { prompt_tokens, completion_tokens, money_nanos }| {
            let uncached = self.profile.cost(Usage { prompt_tokens, completion_tokens, ..Usage::default() });
            uncached.money_nanos.abs_diff(money_nanos) > money_nanos / 20
        };
        let cached = self
            .prompt
            .similar
            .filter(|(similar, _)| now.0 - similar.time.0 < CACHE_MS && is_cached(similar.cost));
        let cost = self.profile.cost(Usage {
            prompt_tokens: self.prompt.likely,
            cache_read_tokens: cached.map_or(0, |(_, repeated)| repeated),
            completion_tokens: reasoning
                .max(bytes.div_ceil(BYTES_PER_TOKEN) as u64)
                .min(self.reserved.completion_tokens),
            ..Usage::default()
        });
        Cost { money_nanos: cost.money_nanos.min(self.reserved.money_nanos), ..cost }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if self.core.log.work(self.request).is_some() {
            let estimated = Draft::new(Stream::Ledger, CostEstimated { cost: self.estimate() });
            // If the log can't be written, the whole reservation stands.
            let _ = self.core.log.append_one(estimated.caused_by(self.request));
        }
    }
}
