//! A profile whose model is known: its limits, and what its calls cost.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
};

use silica_events::{Cost, Dialect, ModelAnnounced, Overflow, Parameters};
use silica_models::{Description, Listing, Model, ModelError, Price, Rates, Usage};

use super::dollars;
use crate::{
    prompt::BYTES_PER_TOKEN,
    settings::{Budgets, Profile},
};

/// The context window of a model that neither the profile, the endpoint nor the price table knows.
const ASSUMED_CONTEXT_TOKENS: u32 = 32_768;
const SMALLEST_GUESSED_TOKENS: u32 = 4096;
const DEFAULT_OUTPUT_TOKENS: u32 = 8192;
/// Reasoning counts towards the output limit, so a model that reasons gets a higher one.
const DEFAULT_REASONING_OUTPUT_TOKENS: u32 = 32_768;
/// What Anthropic charges for writing to its cache, as a multiple of the input price.
const CACHE_WRITE_FACTOR: f64 = 1.25;

/// A profile whose model is known.
pub struct Resolved {
    /// The profile's name.
    pub name: String,
    /// The profile's settings.
    pub profile: Profile,
    /// Whether the model is shown pictures.
    pub sees_images: bool,
    /// Whether its first call begins with a download.
    pub needs_download: bool,
    pub(crate) short_functions: bool,
    /// Whether each question that is made from a request is recorded as sent, in place of the request.
    pub(super) records_questions: bool,
    /// Whether the model may reason before it answers.
    pub(super) reasons: bool,
    pub(super) model: Arc<dyn Model>,
    parameters: Parameters,
    /// The most that the model can write in one reply, if that is known.
    most_output_tokens: Option<u32>,
    price: Option<Price>,
    window_is_assumed: bool,
    /// The context window as learned from overflow errors, so that later turns stay within it.
    learned_window: AtomicU32,
    /// Whether the endpoint has reported a cost, which shows that the model is not free.
    has_charged: AtomicBool,
    /// Whether a gateway that was taken to have OpenAI's own API has turned out to lack it.
    is_only_compatible: AtomicBool,
}

impl Resolved {
    /// The profile's settings override what the endpoint reports, which overrides the price table's
    /// `listing`.
    pub(super) fn new(
        name: String,
        profile: &Profile,
        (model, model_name): (Arc<dyn Model>, String),
        described: Description,
        listing: Listing,
    ) -> Self {
        let stated = profile.context_tokens.or(described.context_tokens).or(listing.context_tokens);
        let stated = stated.or(silica_models::usual_context_tokens(described.dialect));
        let parameters = Parameters {
            dialect: described.dialect,
            model: described.model.unwrap_or(model_name),
            context_tokens: stated.unwrap_or(ASSUMED_CONTEXT_TOKENS),
            max_output_tokens: 0,
            token_limit_field: profile
                .token_limit_field
                .unwrap_or_else(|| silica_models::default_token_limit_field(described.dialect)),
            temperature: profile.temperature.or(described.temperature),
            thinking: profile.thinking,
        };
        let is_free = described.local && profile.prices().next().is_none();
        let listed = if is_free { Some(Price::default()) } else { described.price.or(listing.price) };
        Self {
            name,
            sees_images: profile.sees_images.unwrap_or(described.sees_images || listing.sees_images),
            needs_download: described.needs_download,
            short_functions: described.short_functions,
            records_questions: false,
            reasons: profile.thinking.unwrap_or(described.reasons || listing.reasons),
            profile: profile.clone(),
            model,
            parameters,
            most_output_tokens: described.max_output_tokens.or(listing.max_output_tokens),
            price: if is_free { listed } else { own_price(profile, described.dialect, listed) },
            window_is_assumed: stated.is_none(),
            learned_window: AtomicU32::new(u32::MAX),
            has_charged: AtomicBool::new(false),
            is_only_compatible: AtomicBool::new(false),
        }
    }

    /// Returns the parameters of a request. `reported_window` is the context window that an overflow error
    /// gave.
    pub fn parameters(&self, reported_window: Option<u32>) -> Parameters {
        let reported_window = reported_window.unwrap_or_else(|| self.learned_window.load(Relaxed));
        let context_tokens = reported_window.min(self.parameters.context_tokens).max(4);
        let default = if self.reasons { DEFAULT_REASONING_OUTPUT_TOKENS } else { DEFAULT_OUTPUT_TOKENS };
        let max_output_tokens = match self.profile.max_output_tokens {
            Some(tokens) => tokens.min(context_tokens / 2),
            None => default.min(context_tokens / 4).min(self.most_output_tokens.unwrap_or(u32::MAX)),
        };
        let dialect =
            if self.is_only_compatible.load(Relaxed) { Dialect::Compatible } else { self.parameters.dialect };
        let dialect = silica_models::request_dialect(dialect, &self.parameters.model);
        Parameters { dialect, context_tokens, max_output_tokens, ..self.parameters.clone() }
    }

    /// Lowers the context window after a prompt overflowed. If the provider gave no size, only an assumed
    /// window is lowered, because the prompt may just have had many tokens for its bytes.
    pub(super) fn learn_from(&self, overflow: Overflow) {
        let guess = (overflow.prompt_bytes / BYTES_PER_TOKEN as u32).max(SMALLEST_GUESSED_TOKENS);
        if let Some(tokens) = overflow.context_tokens.or(self.window_is_assumed.then_some(guess)) {
            self.learned_window.fetch_min(tokens, Relaxed);
        }
    }

    /// Changes to chat completions if the dialect was a guess and the error says that its route doesn't
    /// exist. Returns whether a request in `dialect` is worth sending again.
    pub(super) fn changes_dialect_after(&self, dialect: Dialect, error: &ModelError) -> bool {
        let lacks_route =
            matches!(error.status, Some(404 | 405 | 501)) && dialect == Dialect::OpenAiResponses;
        let changes = lacks_route && super::endpoint::tries_openai_api(&self.name, &self.profile);
        self.is_only_compatible.fetch_or(changes, Relaxed);
        changes
    }

    /// The model's price, if it is known.
    pub fn price(&self) -> Option<Price> {
        self.price.clone().filter(|price| !(price.is_free() && self.has_charged.load(Relaxed)))
    }

    /// Whether its calls are known to cost nothing.
    pub fn is_free(&self) -> bool {
        self.price().is_some_and(|price| price.is_free())
    }

    /// What a call costs: what the provider says it charged, or else its tokens at the model's price.
    pub(super) fn cost(&self, usage: Usage) -> Cost {
        // Some gateways report zero for a price that they don't know.
        let reported =
            usage.cost_nanos.filter(|&nanos| nanos > 0 || self.parameters.dialect == Dialect::OpenRouter);
        self.has_charged.fetch_or(reported > Some(0) && self.profile.prices().next().is_none(), Relaxed);
        let money_nanos = reported.or_else(|| Some(self.price.as_ref()?.nanos(usage))).unwrap_or(0);
        Cost { prompt_tokens: usage.prompt_tokens, completion_tokens: usage.completion_tokens, money_nanos }
    }

    /// The event which records that the user has had [`Self::cost_notice`].
    pub(super) fn announcement(&self) -> ModelAnnounced {
        ModelAnnounced { model: self.parameters.model.clone(), url: self.profile.url.clone() }
    }

    /// Sentences that say what the model costs, which cap applies, and how to change that.
    pub fn cost_notice(&self, budgets: &Budgets) -> String {
        let place = self.profile.url.as_ref().map(|url| format!(" at {url}")).unwrap_or_default();
        let (name, model) = (&self.name, format!("{}{place}", self.parameters.model));
        let Some(price) = self.price() else {
            return format!(
                "The price of {model} is not known, so its use is capped at {} tokens a day. `silica config set \
                 budgets.unpriced_day_tokens N` changes that. To count it in dollars, set AIClients.{name}.InputPrice \
                 and OutputPrice, to 0 if it is free.",
                budgets.unpriced_day_tokens
            );
        };
        if price.is_free() {
            return format!("{model} costs nothing.");
        }
        let Rates { input, output, .. } = price.rates(0);
        let cap = budgets
            .day_money
            .map_or("has no daily cap".to_owned(), |cap| format!("is capped at {} a day", dollars(cap)));
        format!(
            "{model} costs {} for a million tokens of prompt, and {} for a million of output. Spending {cap}; \
             `silica config set budgets.day_money N` changes that.",
            dollars(input),
            dollars(output)
        )
    }
}

/// Overrides the listed price with the profile's own. Cache prices and long-context tiers that the profile
/// leaves unset keep their listed proportions.
fn own_price(profile: &Profile, dialect: Dialect, listed: Option<Price>) -> Option<Price> {
    let has_own = profile.prices().next().is_some();
    let Price(tiers) = listed.filter(|price| !(has_own && price.is_free())).or_else(|| {
        let (input, output) = profile.input_price.zip(profile.output_price)?;
        let bills_writes = matches!(dialect, Dialect::Anthropic | Dialect::OpenRouter);
        let cache_write = bills_writes.then_some(input * CACHE_WRITE_FACTOR);
        Some(Price(vec![Rates { input, output, cache_write, ..Rates::default() }]))
    })?;
    let base = *tiers.first()?;
    // `rate` is a tier's, and `base` the same kind of rate in the lowest tier.
    let scale = |own: Option<f64>, rate: f64, base: f64| {
        own.map_or(rate, |own| if base > 0.0 { own * (rate / base) } else { own })
    };
    let tiers = tiers.iter().map(|tier| {
        let cached = |own: Option<f64>, listed: Option<f64>| match own {
            Some(_) => Some(scale(own, tier.input, base.input)),
            None => listed.map(|listed| scale(profile.input_price, listed, base.input)),
        };
        Rates {
            above_tokens: tier.above_tokens,
            input: scale(profile.input_price, tier.input, base.input),
            output: scale(profile.output_price, tier.output, base.output),
            cache_read: cached(profile.cache_read_price, tier.cache_read),
            cache_write: cached(profile.cache_write_price, tier.cache_write),
        }
    });
    Some(Price(tiers.collect()))
}
