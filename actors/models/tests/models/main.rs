//! The crate as its callers see it.
#![allow(clippy::unwrap_used)]

mod captures;
mod detection;
mod encoding;
mod real;
mod repair;
mod server;
mod transport;

use proptest::test_runner::{Config, RngSeed};
use silica_events::{Dialect, Parameters};
use silica_models::{Endpoint, Message, Model, ModelError, Prompt, Provider, Reply, Request};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn provider(url: &str) -> Provider {
    Provider::new(Endpoint::new(url, "m")).unwrap()
}

fn user(text: &str) -> Message {
    Message::User { text: text.into() }
}

fn parameters(dialect: Dialect) -> Parameters {
    Parameters {
        dialect,
        model: "m".into(),
        context_tokens: 8192,
        max_output_tokens: 4000,
        ..Parameters::default()
    }
}

async fn say(provider: &Provider, dialect: Dialect, text: &str) -> Result<Reply, ModelError> {
    let prompt = Prompt { messages: vec![user(text)], ..Prompt::default() };
    provider.complete(Request::new(parameters(dialect), prompt), &mut |_| {}).await
}
