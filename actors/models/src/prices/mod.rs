//! What hosted models cost, and how large their context windows are.

mod litellm;
mod price;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub use self::price::{Price, Rates};

/// Where LiteLLM publishes the file that the table is made from.
pub const PRICES_URL: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";

/// The providers that make the models they sell. A gateway's models are looked up among theirs.
const MAKERS: [&str; 7] = ["openai", "anthropic", "gemini", "deepseek", "xai", "mistral", "dashscope"];

/// Providers by their domain, under the names that the table has for them.
const VENDORS: [(&str, &str); 19] = [
    ("openai.com", "openai"),
    ("anthropic.com", "anthropic"),
    ("generativelanguage.googleapis.com", "gemini"),
    ("deepseek.com", "deepseek"),
    ("x.ai", "xai"),
    ("mistral.ai", "mistral"),
    ("aliyuncs.com", "dashscope"),
    ("azure.com", "azure"),
    ("cerebras.ai", "cerebras"),
    ("deepinfra.com", "deepinfra"),
    ("fireworks.ai", "fireworks_ai"),
    ("groq.com", "groq"),
    ("minimax.io", "minimax"),
    ("moonshot.ai", "moonshot"),
    ("novita.ai", "novita"),
    ("sambanova.ai", "sambanova"),
    ("together.ai", "together_ai"),
    ("together.xyz", "together_ai"),
    ("z.ai", "zai"),
];

/// What the table says of a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Listing {
    /// Its context window.
    pub context_tokens: Option<u32>,
    /// The most that it can write in one reply.
    pub max_output_tokens: Option<u32>,
    /// Whether it can reason before it answers.
    pub reasons: bool,
    /// Whether it takes pictures.
    pub sees_images: bool,
    /// Its list price.
    pub price: Option<Price>,
}

/// A date on the first line, then a line for each model: its provider, its name and a [`Listing`] as a
/// JSON array, with tabs between. Only a line that is asked for is parsed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PriceTable(Cow<'static, str>);

impl PriceTable {
    /// The table that this build has.
    pub const BUNDLED: Self = Self(Cow::Borrowed(include_str!("../../data/prices.tsv")));

    /// The table in `text`, unless that is damaged or older than the bundled one.
    pub fn newer_than_bundled(text: String) -> Option<Self> {
        let table = Self(text.into());
        let is_dated = table.date().parse::<chrono::NaiveDate>().is_ok();
        (is_dated && table.date() >= Self::BUNDLED.date()).then_some(table)
    }

    /// The day on which it was made, such as `2027-01-02`.
    pub fn date(&self) -> &str {
        self.0.lines().next().unwrap_or_default()
    }

    /// Its stored form.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// How many models it has.
    pub fn models(&self) -> usize {
        self.0.lines().skip(1).count()
    }

    /// A model as `vendor` lists it, or without a vendor as its maker does. The name may have a
    /// gateway's prefix, or a date that the table lacks.
    pub fn find(&self, vendor: Option<&str>, model: &str) -> Option<Listing> {
        let vendors = vendor.as_ref().map_or(&MAKERS[..], std::slice::from_ref);
        let (model, bare) = (model.to_lowercase(), bare_name(model));
        let mut names = vec![model.as_str(), &bare, without_date(&bare)];
        names.dedup();
        let (_, listing) = names.into_iter().find_map(|name| {
            let field = format!("\t{name}\t");
            let rows = self.0.match_indices(&field).filter_map(|(at, _)| {
                let (before, rest) = self.0.split_at(at);
                let rank = vendors.iter().position(|vendor| before.rsplit('\n').next() == Some(vendor))?;
                Some((rank, rest.strip_prefix(&field)?.lines().next()?))
            });
            rows.min()
        })?;
        serde_json::from_str(listing).ok()
    }
}

/// The table's name for the provider at this host.
pub(crate) fn vendor_at(host: &str) -> Option<&'static str> {
    VENDORS.iter().find(|(domain, _)| is_within(host, domain)).map(|(_, vendor)| *vendor)
}

pub(crate) fn is_within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'))
}

/// Whether a name is that of a model that is sold by the token.
pub(crate) fn is_hosted_model(model: &str) -> bool {
    is_closed_model(model) || PriceTable::BUNDLED.find(None, model).is_some()
}

/// Whether a name is that of a model whose weights aren't published, so that no local server can run it.
pub(crate) fn is_closed_model(model: &str) -> bool {
    let name = bare_name(model);
    ["claude-", "gemini-", "grok-"].iter().any(|family| name.starts_with(family)) || is_openai_model(model)
}

/// Whether a name is that of a model that only OpenAI runs.
pub fn is_openai_model(model: &str) -> bool {
    let name = bare_name(model);
    let version = name.strip_prefix("gpt-").or_else(|| name.strip_prefix('o'));
    version.is_some_and(|version| version.starts_with(|first: char| first.is_ascii_digit()))
}

/// A name as its maker writes it: gateways add a prefix or a route, and put dots in Claude's versions.
fn bare_name(model: &str) -> String {
    let name = model.rsplit('/').next().and_then(|name| name.split([':', '@']).next());
    let name = name.unwrap_or_default().to_lowercase();
    match name.split_once("claude-") {
        Some((_, version)) => format!("claude-{}", version.trim_end_matches("-v1").replace('.', "-")),
        None => name,
    }
}

fn without_date(name: &str) -> &str {
    let is_date = |rest: &str| rest.replace('-', "").len() == 6 && rest.bytes().all(|byte| byte <= b'9');
    name.split_once("-20").filter(|(_, rest)| is_date(rest)).map_or(name, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_found_under_the_names_that_gateways_give_it() {
        let table = PriceTable::BUNDLED;
        let sonnet = table.find(Some("anthropic"), "claude-sonnet-4-6");
        assert_eq!(sonnet.as_ref().unwrap().price.as_ref().unwrap().rates(0).input, 3.0);
        for name in ["anthropic/claude-sonnet-4.6:nitro", "us.anthropic.claude-sonnet-4-6-20260217-v1:0"] {
            assert_eq!(table.find(None, name), sonnet, "{name}");
        }
        assert_eq!(table.find(Some("groq"), "claude-sonnet-4-6"), None);
        assert!(["gpt-9", "o3", "claude-next", "deepseek-flash"].into_iter().all(is_hosted_model));
        assert!(!["test", "gpt-oss:20b", "qwen3:8b", "olmo2"].into_iter().any(is_hosted_model));
    }

    #[test]
    fn every_line_of_the_bundled_table_parses() {
        for line in PriceTable::BUNDLED.text().lines().skip(1) {
            serde_json::from_str::<Listing>(line.rsplit('\t').next().unwrap()).unwrap();
        }
    }

    #[test]
    fn the_default_model_of_each_provider_with_a_well_known_key_has_a_price() {
        for usual in crate::USUAL_PROVIDERS {
            assert!(PriceTable::BUNDLED.find(None, usual.model).unwrap().price.is_some(), "{}", usual.model);
        }
    }
}
