//! The embedding model that the settings name, whether it runs in this process or at an endpoint.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use silica_core::{Core, Error, Result, model::EmbeddingEndpoint, settings::Embeddings, text};
use silica_events::{Seq, Timestamp};
use silica_models::{EmbeddingModels, Preparation};
use tokio::sync::OnceCell;

use super::vectors::{Meaning, PASSAGE_BYTES, Vector};

/// The model that is used if it is on this machine and the settings name no other.
pub const USUAL_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
/// The value of `embeddings.model` that turns searching by meaning off.
pub const NO_MODEL: &str = "none";
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
const BATCH_TIMEOUT: Duration = Duration::from_secs(120);
/// After a failure, searches go by words alone for this long.
const PAUSE_MS: i64 = 60_000;
/// Models differ in how alike they find unrelated texts. These measure that.
const UNRELATED: [&str; 6] = [
    "The train to the coast leaves at noon.",
    "Add two eggs and stir.",
    "Interest rates rose again",
    "my knee hurts when I run",
    "How do I undo a commit?",
    "Owls hunt in the dark.",
];

enum Source {
    Local(Arc<dyn EmbeddingModels>),
    Remote(Box<EmbeddingEndpoint>),
}

/// A model that makes embeddings.
pub(super) struct Embedder {
    /// What the model is called. Vectors of models with different names can't be compared.
    pub name: String,
    source: Source,
    baseline: OnceCell<f32>,
    /// When it last failed, and why.
    failure: Mutex<Option<(Timestamp, String)>>,
}

impl PartialEq for Embedder {
    fn eq(&self, other: &Self) -> bool {
        match (&self.source, &other.source) {
            (Source::Remote(one), Source::Remote(other)) => one == other,
            _ => self.name == other.name,
        }
    }
}

impl Embedder {
    /// The model that these settings name, if any. It may still have to be fetched.
    pub fn named(core: &Core, Embeddings { model, profile }: &Embeddings) -> Result<Option<Self>> {
        let local = core.registry().all::<dyn EmbeddingModels>().first();
        let (name, source) = match (model.as_deref(), profile, local) {
            (Some(model), ..) if text::same_name(model, NO_MODEL) => return Ok(None),
            (model, Some(profile), _) => {
                let endpoint = EmbeddingEndpoint::new(core, &*core.settings()?, profile, model)?;
                (endpoint.name(), Source::Remote(Box::new(endpoint)))
            }
            (model, None, Some(local)) => {
                (model.unwrap_or(USUAL_MODEL).to_owned(), Source::Local(Arc::clone(local)))
            }
            (None, None, None) => return Ok(None),
            (Some(_), None, None) => {
                return Err(Error::failed("this build runs no model itself; name a profile for embeddings"));
            }
        };
        Ok(Some(Self { name, source, baseline: OnceCell::new(), failure: Mutex::default() }))
    }

    /// Whether it can be used with no download.
    pub fn is_present(&self) -> bool {
        match &self.source {
            Source::Local(models) => models.has(&self.name),
            Source::Remote(_) => true,
        }
    }

    /// Downloads what is missing, and checks that the model works.
    pub async fn fetch(&self, core: &Core, report: &mut (dyn FnMut(Preparation) + Send)) -> Result<()> {
        if let Source::Local(models) = &self.source {
            models.fetch(&self.name, report).await.map_err(|error| Error::failed(error.message))?;
        }
        self.baseline(core).await.map(drop)
    }

    /// How many passages it is given at once. A search may have to wait for a batch.
    pub fn batch(&self) -> usize {
        if matches!(self.source, Source::Local(_)) { 8 } else { 64 }
    }

    /// Why it failed, if its last use did.
    pub fn failure(&self) -> Option<String> {
        self.failure.lock().as_ref().map(|(_, why)| why.clone())
    }

    /// Whether it failed a moment ago.
    pub fn is_paused(&self, now: Timestamp) -> bool {
        self.failure.lock().as_ref().is_some_and(|(time, _)| (0..PAUSE_MS).contains(&(now.0 - time.0)))
    }

    /// The vectors of passages from the events `sources`.
    pub async fn passages(
        &self,
        core: &Core,
        texts: Vec<String>,
        sources: &[Seq],
    ) -> Result<Vec<Option<Vector>>> {
        self.embed(core, texts, sources, BATCH_TIMEOUT).await
    }

    /// What a query means. One with hardly a letter, such as `C#` or a number, is only ever its words.
    pub async fn meaning(&self, core: &Core, query: &str, asked_in: Option<Seq>) -> Result<Option<Meaning>> {
        let query = text::excerpt(&core.secrets.mask(query), PASSAGE_BYTES);
        if query.is_ascii() && query.bytes().filter(u8::is_ascii_alphabetic).count() < 3 {
            return Ok(None);
        }
        let baseline = self.baseline(core).await?;
        let vector = self.embed(core, vec![query], asked_in.as_slice(), QUERY_TIMEOUT).await?.pop().flatten();
        Ok(vector.map(|vector| Meaning { vector, baseline }))
    }

    /// The mean cosine of unrelated texts.
    async fn baseline(&self, core: &Core) -> Result<f32> {
        let measure = || async {
            let vectors = self.embed(core, UNRELATED.map(str::to_owned).into(), &[], QUERY_TIMEOUT).await?;
            let (mut earlier, mut cosines): (Vec<Vector>, Vec<f32>) = Default::default();
            for vector in vectors.into_iter().flatten() {
                cosines.extend(earlier.iter().map(|other| vector.cosine(&other.0)));
                earlier.push(vector);
            }
            Ok::<f32, Error>((cosines.iter().sum::<f32>() / cosines.len().max(1) as f32).clamp(0.0, 0.95))
        };
        self.baseline.get_or_try_init(measure).await.copied()
    }

    async fn embed(
        &self,
        core: &Core,
        texts: Vec<String>,
        sources: &[Seq],
        allowed: Duration,
    ) -> Result<Vec<Option<Vector>>> {
        let vectors = match &self.source {
            Source::Local(models) => {
                models.embed(&self.name, texts).await.map_err(|error| Error::failed(error.message))
            }
            Source::Remote(endpoint) => endpoint.embed(core, &texts, sources, allowed).await,
        };
        *self.failure.lock() =
            vectors.as_ref().err().map(|error| (core.clock().now(), error.message.clone()));
        Ok(vectors?.iter().map(|numbers| Vector::of(numbers)).collect())
    }
}
