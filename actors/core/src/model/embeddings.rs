//! Embeddings from a profile's endpoint. Each request is recorded, and counts in the budgets.

use std::{sync::Arc, time::Duration};

use silica_events::{
    Batch, Cost, CostReserved, CostSettled, Draft, PriceUnknown, SendEnded, Seq, Stream, Way,
};
use silica_models::{Endpoint, ModelError, Price, Provider, Rates, Usage};

use super::{Ledger, cap::BudgetRequest, endpoint};
use crate::{
    Core, Error, Result,
    outbound::{self, Sending},
    prompt::BYTES_PER_TOKEN,
    settings::Settings,
};

/// An endpoint that makes embeddings.
pub struct EmbeddingEndpoint {
    endpoint: Endpoint,
    provider: Arc<Provider>,
    price: Option<Price>,
}

impl PartialEq for EmbeddingEndpoint {
    fn eq(&self, other: &Self) -> bool {
        self.endpoint == other.endpoint && self.price == other.price
    }
}

impl EmbeddingEndpoint {
    /// The endpoint of a profile, with this model or else the profile's own. It does no I/O.
    pub fn new(core: &Core, settings: &Settings, profile: &str, model: Option<&str>) -> Result<Self> {
        let failed = |error: ModelError| Error::failed(error.message);
        let (name, profile) = settings.find_profile(profile)?;
        let own = endpoint(core, settings, name, profile).map_err(failed)?;
        let own_price = profile.input_price.filter(|_| model.is_none_or(|model| model == own.model));
        let endpoint = Endpoint { model: model.map_or_else(|| own.model.clone(), str::to_owned), ..own };
        let provider = Arc::new(Provider::new(endpoint.clone()).map_err(failed)?);
        let price = own_price.map(|input| Price(vec![Rates { input, ..Rates::default() }]));
        Ok(Self { price: price.or_else(|| provider.is_local().then(Price::default)), endpoint, provider })
    }

    /// The model and where it is.
    pub fn name(&self) -> String {
        format!("{} at {}", self.endpoint.model, self.provider.address())
    }

    /// One vector for each text. The texts are from the events `sources`.
    pub async fn embed(
        &self,
        core: &Core,
        texts: &[String],
        sources: &[Seq],
        allowed: Duration,
    ) -> Result<Vec<Vec<f32>>> {
        let (body, settings) = (self.provider.embeddings_body(texts), core.settings()?);
        let claim = BudgetRequest {
            being: None,
            root: None,
            turn_spent: Default::default(),
            prompt_tokens: body.len().div_ceil(BYTES_PER_TOKEN) as u64,
            price: self.price.clone(),
            zone: crate::when::zone(core)?,
        };
        let sending = Sending::new(Way::Embeddings, self.provider.address()).setting("embeddings.profile");
        let sending = sending.action(&self.endpoint.model).carrying(sources.iter().copied());
        // A forgetting can't tell what a text from no known event held, so its hash is not kept.
        let sending = if sources.is_empty() { sending.size(body.len()) } else { sending.body(&body) };
        let (sent, model) = (sending.into_draft(core, Stream::Engine), self.endpoint.model.clone());
        let estimate = claim.cost(0);
        let decide = move |ledger: &Ledger, batch: &mut Batch<'_>| {
            let cap = ledger.tightest_cap(&claim, &settings.budgets, batch.now(), |_| true);
            cap.output_tokens.ok_or_else(|| cap.refusal(0).error)?;
            let request = batch.add(sent);
            batch.set_cause(request);
            batch.add(Draft::new(Stream::Ledger, CostReserved { being: None, root: None, cost: estimate }));
            if claim.price.is_none() {
                batch.add(Draft::new(Stream::Ledger, PriceUnknown { model }));
            }
            Ok(request)
        };
        let (own, provider, price, count) =
            (core.clone(), Arc::clone(&self.provider), self.price.clone(), texts.len());
        let exchange = async move {
            let request = own.entity::<Ledger>(()).decide_patiently(decide).await?;
            let mut open =
                OpenRequest { core: &own, settlement: Settlement::cut_off(request, Cost::default()) };
            // Until its record is on disk, nothing has left.
            open.settlement.ended.connected = false;
            own.log.sync().await?;
            open.settlement = Settlement::cut_off(request, estimate);
            let answer = provider.embed(body, count, allowed).await;
            open.settlement.ended = outbound::ending_with(answer.as_ref().err());
            match &answer {
                Ok((_, Some(tokens))) => open.settlement.charge = reported(price.as_ref(), *tokens),
                Err(error) if !error.maybe_charged => open.settlement.charge.cost = Cost::default(),
                _ => {}
            }
            own.append_patiently(|batch| open.settlement.record(batch)).await?;
            answer.map(|(vectors, _)| vectors).map_err(|error| Error::failed(error.message))
        };
        // It has a task of its own, so that it is settled even if the caller stops waiting.
        let (sender, vectors) = tokio::sync::oneshot::channel::<Result<Vec<Vec<f32>>>>();
        core.tree().spawn(async move { drop(sender.send(exchange.await)) });
        vectors.await.unwrap_or_else(|_| Err(Error::failed("the engine stopped before the embeddings came")))
    }
}

fn reported(price: Option<&Price>, tokens: u32) -> CostSettled {
    let usage = Usage { prompt_tokens: tokens.into(), ..Usage::default() };
    let money_nanos = price.map_or(0, |price| price.nanos(usage));
    CostSettled {
        cost: Cost { prompt_tokens: usage.prompt_tokens, completion_tokens: 0, money_nanos },
        reported: true,
    }
}

/// How a request for embeddings ended, and what it is charged.
pub(super) struct Settlement {
    request: Seq,
    ended: SendEnded,
    charge: CostSettled,
}

impl Settlement {
    /// For a request whose answer never came. It may have arrived, so it is charged its estimate.
    pub fn cut_off(request: Seq, estimate: Cost) -> Self {
        Self {
            request,
            ended: outbound::ending_with(None),
            charge: CostSettled { cost: estimate, reported: false },
        }
    }

    /// Records it, unless the request has been settled.
    pub fn record(&self, batch: &mut Batch<'_>) {
        if batch.is_open(self.request) {
            batch.add(Draft::new(Stream::Engine, self.ended.clone()).caused_by(self.request));
            batch.add(Draft::new(Stream::Ledger, self.charge.clone()).caused_by(self.request));
        }
    }
}

/// Settles a request that is dropped, because the engine stops or the log can't be written.
struct OpenRequest<'a> {
    core: &'a Core,
    settlement: Settlement,
}

impl Drop for OpenRequest<'_> {
    fn drop(&mut self) {
        if self.core.log.work(self.settlement.request).is_some() {
            let settled = self.core.log.append(|batch| {
                self.settlement.record(batch);
                Ok::<_, Error>(())
            });
            if settled.is_err() {
                super::settle_interrupted(self.core, self.settlement.request);
            }
        }
    }
}
