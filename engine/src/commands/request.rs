//! Asking a bare model.

use serde::{Deserialize, Serialize};
use silica_core::{Result, model};

use super::{Command, Context};

/// Asks a model once, with no being, history or tools. It is recorded and counted in the budgets.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Request {
    /// The system prompt.
    #[serde(default)]
    pub system: String,
    /// The message.
    pub message: String,
    /// The profile, if not the default one.
    pub profile: Option<String>,
}

impl Request {
    /// A request to the default profile.
    pub fn new(system: impl Into<String>, message: impl Into<String>) -> Self {
        Self { system: system.into(), message: message.into(), profile: None }
    }
}

/// What a model said to a [`Request`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Requested {
    /// The text.
    pub reply: String,
}

impl Command for Request {
    const METHOD: &'static str = "request";
    type Output = Requested;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Requested> {
        Ok(Requested {
            reply: model::request(core, self.profile.as_deref(), &self.system, &self.message).await?,
        })
    }
}
