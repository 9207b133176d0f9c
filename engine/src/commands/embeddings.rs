//! Turning search by meaning on and off.

use serde::{Deserialize, Serialize};
use silica_core::{
    Result,
    settings::{Embeddings, Source},
};
pub use silica_features::search::EmbeddingStatus;
use silica_features::search::{self, NO_MODEL, USUAL_MODEL};
use silica_models::Preparation;
use silica_tools::config::{UnsetSetting, WriteSetting};

use super::{Command, Context, init::configure};
use crate::audit::Progress;

const MODEL: &str = "embeddings.model";
const PROFILE: &str = "embeddings.profile";

/// Says whether search goes by meaning too, and how much is still to be embedded.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShowEmbeddings {}

impl Command for ShowEmbeddings {
    const METHOD: &'static str = "embeddings.status";
    type Output = EmbeddingStatus;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<EmbeddingStatus> {
        search::embedding_status(core).await
    }
}

/// Turns search by meaning on. It downloads the model if need be, and changes nothing unless the model works.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EnableEmbeddings {
    /// `OWNER/MODEL` on the model hub, a folder's absolute path, or the endpoint's name for a model.
    pub model: Option<String>,
    /// The profile whose endpoint makes the embeddings. Without one, they are made in this process.
    pub profile: Option<String>,
}

impl Command for EnableEmbeddings {
    const METHOD: &'static str = "embeddings.enable";
    type Output = EmbeddingStatus;
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<EmbeddingStatus> {
        let Self { model, profile } = self;
        let model = model.or_else(|| profile.is_none().then(|| USUAL_MODEL.to_owned()));
        let wanted = Embeddings { model, profile };
        let mut report = |step: Preparation| {
            if let (Preparation::Progress { what, done, total }, Some(listener)) = (step, &context.items) {
                let _ = listener.try_send(Progress { stage: what, done, total });
            }
        };
        search::try_embeddings(&context.core, &wanted, &mut report).await?;
        // It is off in between, so that no text goes to the old endpoint under the new model's name.
        set(context, MODEL, Some(NO_MODEL.to_owned())).await?;
        set(context, PROFILE, wanted.profile).await?;
        set(context, MODEL, wanted.model).await?;
        search::embed_all(&context.core)?;
        search::embedding_status(&context.core).await
    }
}

/// Turns search by meaning off.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DisableEmbeddings {}

impl Command for DisableEmbeddings {
    const METHOD: &'static str = "embeddings.disable";
    type Output = EmbeddingStatus;
    type Item = ();

    async fn run(self, context: &Context<()>) -> Result<EmbeddingStatus> {
        set(context, MODEL, Some(NO_MODEL.to_owned())).await?;
        search::embedding_status(&context.core).await
    }
}

async fn set<Item>(context: &Context<Item>, key: &str, value: Option<String>) -> Result<()> {
    let (core, key) = (&context.core, key.to_owned());
    let context = &Context::new(core.clone(), context.channel.clone(), None);
    match value {
        Some(value) => configure(context, WriteSetting::new(key, value)).await.map(drop),
        None if core.sources().source(core, &key)? == Source::Default => Ok(()),
        None => configure(context, UnsetSetting { key }).await.map(drop),
    }
}
