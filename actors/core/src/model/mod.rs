//! Calling models: choosing the profile, checking the budgets, and recording requests and replies.

mod attempt;
mod cap;
mod embeddings;
mod endpoint;
mod fallback;
mod last_body;
mod ledger;
mod plain;
mod prices;
mod profiles;
mod questions;
mod record;
mod refusal;
mod requester;
mod reservation;
mod resolved;
mod tokens;
mod usage;

pub(crate) use attempt::{attempt, resolve_or_record};
pub(crate) use cap::Refusal;
pub use cap::dollars;
pub use embeddings::EmbeddingEndpoint;
pub use endpoint::{endpoint, key_notice};
pub use fallback::{Outage, Outages, outages};
pub(crate) use last_body::LastBody;
pub use ledger::{Ledger, Spent};
pub(crate) use plain::settle_interrupted;
pub use plain::{RequestFailure, request, test_profile};
pub use prices::{downloaded_prices, listing, update_prices};
pub use profiles::{Announce, BuiltIn, Models, ShortFunctions};
pub(crate) use record::UnansweredRequest;
pub(crate) use requester::Requester;
pub use resolved::Resolved;
pub use usage::{Figures, TimeRange, UsageItem, UsageReport, Used, project_usage, usage};

impl crate::Core {
    /// The model profiles, and the calls under way.
    pub fn models(&self) -> &Models {
        self.part()
    }
}
