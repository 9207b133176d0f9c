//! Where the embeddings for searching by meaning come from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The settings under `embeddings.`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Embeddings {
    /// The model for searching by meaning: `OWNER/MODEL`, a folder, the endpoint's name for it, or `none`. Unset, all-MiniLM-L6-v2 if it is on this machine.
    pub model: Option<String>,
    /// The profile whose endpoint makes embeddings. It is sent every memory, note and message. Unset, they are made in this process.
    pub profile: Option<String>,
}
