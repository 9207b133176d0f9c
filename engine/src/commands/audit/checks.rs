//! Checking the log against itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use silica_core::{Core, Error, Result};
use silica_events::{Hash, Seq};

use crate::{
    audit::{
        self, Progress, ProgressReporter, Replayed,
        rebuild::{Depth, Rebuilder},
    },
    commands::{Command, Context, blocking, with_progress},
};

/// Checks the hash chain, the bodies, the table of open work and the snapshots. It fails at the first bad event.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Verify {
    /// The `head_hash` of an earlier run. The log must still lead through it.
    pub head: Option<Hash>,
}

/// The result of a verification that found no fault.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verified {
    /// How many events were checked.
    pub checked: u64,
    /// How many of them have a body that was erased, in whole or in part.
    pub erased: u64,
    /// The last of them.
    pub head: Seq,
    /// Its hash, which commits to all before it.
    pub head_hash: Hash,
    /// The event that has the hash that was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_head: Option<Seq>,
    /// How many snapshots match the state rebuilt from their events.
    pub snapshots: u64,
    /// The streams whose snapshot would not be loaded, and why. That costs only time.
    pub ignored_snapshots: BTreeMap<String, String>,
}

impl Command for Verify {
    const METHOD: &'static str = "audit.verify";
    type Output = Verified;
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<Verified> {
        with_progress(context, move |core, reporter| self.check(core, reporter)).await
    }
}

impl Verify {
    pub(crate) fn check(&self, core: &Core, reporter: &mut ProgressReporter) -> Result<Verified> {
        let (mut entities, mut earlier_head) = (Rebuilder::begin(core, Depth::Snapshots)?, None);
        reporter.begin("verifying", core.log.head().0);
        let found = core.log.verify(&mut |record, hash| {
            reporter.reach(record.seq().0);
            entities.see(record);
            if self.head == Some(hash) {
                earlier_head = Some(record.seq());
            }
        })?;
        if let Some(hash) = self.head.filter(|_| earlier_head.is_none()) {
            return Err(Error::failed(format!(
                "none of the log's {} events has the hash {hash}: it was cut short or rewritten since, or is another home's",
                found.checked
            )));
        }
        let rebuilt = entities.finish(reporter)?;
        Ok(Verified {
            checked: found.checked,
            erased: found.erased + found.redacted,
            head: found.head,
            head_hash: found.head_hash,
            earlier_head,
            snapshots: rebuilt.snapshots,
            ignored_snapshots: rebuilt.ignored,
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
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<Replayed> {
        with_progress(context, audit::replay).await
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
        let (body, exact) = blocking(core, move |core| audit::request_body(core, self.seq)).await?;
        Ok(ShownPrompt {
            body: String::from_utf8(body).map_err(|error| Error::failed(error.to_string()))?,
            exact,
        })
    }
}
