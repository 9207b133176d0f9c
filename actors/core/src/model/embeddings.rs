//! Embeddings from a profile's endpoint. Each request is recorded, and counts in the budgets.

use std::time::Duration;

use silica_events::{Batch, CostReserved, CostSettled, Draft, PriceUnknown, Seq, Stream, Way};
use silica_models::{Endpoint, ModelError, Price, Provider, Rates};

use super::{Ledger, cap::BudgetRequest, endpoint};
use crate::{Core, Error, Result, outbound::Sending, prompt::BYTES_PER_TOKEN, settings::Settings};

/// An endpoint that makes embeddings.
pub struct EmbeddingEndpoint {
    endpoint: Endpoint,
    provider: Provider,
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
        let provider = Provider::new(endpoint.clone()).map_err(failed)?;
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
        // The cost is tiny and has no output, so it is settled at its estimate before the request goes out.
        let decide = move |ledger: &Ledger, batch: &mut Batch<'_>| {
            let (cap, cost) =
                (ledger.tightest_cap(&claim, &settings.budgets, batch.now(), |_| true), claim.cost(0));
            cap.output_tokens.ok_or_else(|| cap.refusal(0).error)?;
            let request = batch.add(sent);
            batch.set_cause(request);
            batch.add(Draft::new(Stream::Ledger, CostReserved { being: None, root: None, cost }));
            if claim.price.is_none() {
                batch.add(Draft::new(Stream::Ledger, PriceUnknown { model }));
            }
            batch.add(Draft::new(Stream::Ledger, CostSettled { cost, reported: false }));
            Ok(())
        };
        core.entity::<Ledger>(()).decide_patiently(decide).await?;
        core.log.sync().await?;
        self.provider.embed(body, texts.len(), allowed).await.map_err(|error| Error::failed(error.message))
    }
}
