//! Checking the log against itself.

use serde::{Deserialize, Serialize};
use silica_core::{Error, Result};
use silica_events::{Hash, Seq};

use super::{Command, Context};
use crate::audit::{self, Replayed};

/// Checks the hash chain, the bodies and the table of open work. It fails at the first bad event.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verify {}

/// A log that is whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verified {
    /// How many events were checked.
    pub checked: u64,
    /// How many of them have an erased body.
    pub erased: u64,
    /// The last of them.
    pub head: Seq,
    /// Its hash, which commits to all before it.
    pub head_hash: Hash,
}

impl Command for Verify {
    const METHOD: &'static str = "audit.verify";
    type Output = Verified;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Verified> {
        core.log.sync().await?;
        let found = super::blocking(core, |core| Ok(core.log.verify(&mut |_| {})?)).await?;
        Ok(Verified {
            checked: found.checked,
            erased: found.erased,
            head: found.head,
            head_hash: found.head_hash,
        })
    }
}

/// Rebuilds all state, decides each permission again and joins each model request again. It fails at
/// the first that differs from the record.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replay {}

impl Command for Replay {
    const METHOD: &'static str = "audit.replay";
    type Output = Replayed;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Replayed> {
        core.log.sync().await?;
        super::blocking(core, audit::replay).await
    }
}

/// Rebuilds the exact body of a model request.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShowPrompt {
    /// The position of its `model_requested`.
    pub seq: Seq,
}

/// What a model was sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShownPrompt {
    /// The request's body.
    pub body: String,
    /// Whether it has the recorded hash. It can't once a part was erased.
    pub exact: bool,
}

impl Command for ShowPrompt {
    const METHOD: &'static str = "audit.prompt";
    type Output = ShownPrompt;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<ShownPrompt> {
        let (body, exact) =
            super::blocking(core, move |core| audit::request_body(&core.log, self.seq)).await?;
        Ok(ShownPrompt {
            body: String::from_utf8(body).map_err(|error| Error::failed(error.to_string()))?,
            exact,
        })
    }
}
