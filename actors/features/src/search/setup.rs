//! Setting up search by meaning, and saying how it stands.

use serde::{Deserialize, Serialize};
use silica_core::{Core, Error, Result, settings::Embeddings};
use silica_models::Preparation;

use super::{embedder::Embedder, indexer::Indexer};

/// How searching by meaning stands.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EmbeddingStatus {
    /// The model in use. Without one, search goes by words alone.
    pub model: Option<String>,
    /// The number of memories, notes, facts, messages and pages of the manual that it embeds.
    pub documents: u32,
    /// The number of those that it has still to embed.
    pub waiting: u32,
    /// Why the model that the settings name doesn't work.
    pub problem: Option<String>,
}

/// How searching by meaning stands.
pub async fn embedding_status(core: &Core) -> Result<EmbeddingStatus> {
    let indexer = core.registry().get::<Indexer>()?;
    let problem = match indexer.embedder(core) {
        Ok(Some(embedder)) => {
            let (documents, waiting) = indexer.totals(core, embedder.name.clone()).await?;
            let (model, problem) = (Some(embedder.name.clone()), embedder.failure());
            return Ok(EmbeddingStatus { model, documents, waiting, problem });
        }
        Ok(None) => {
            let settings = core.settings()?;
            let missing = Embedder::named(core, &settings.embeddings)?;
            let missing = missing.filter(|_| settings.embeddings.model.is_some());
            missing.map(|embedder| format!("{} is not on this machine", embedder.name))
        }
        Err(error) => Some(error.message),
    };
    Ok(EmbeddingStatus { problem, ..EmbeddingStatus::default() })
}

/// Downloads the model that these settings name, if it is missing, and checks that it works.
pub async fn try_embeddings(
    core: &Core,
    settings: &Embeddings,
    report: &mut (dyn FnMut(Preparation) + Send),
) -> Result<()> {
    let missing =
        || Error::invalid("name an embedding model, and in a build that runs none itself, a profile");
    Embedder::named(core, settings)?.ok_or_else(missing)?.fetch(core, report).await
}

/// Has the background embed all that lacks an embedding.
pub fn embed_all(core: &Core) -> Result<()> {
    core.registry().get::<Indexer>().map(|indexer| indexer.start_using(core))
}
