//! The built-in model: fetching, loading and running it.
//!
//! [`BuiltIn::model`] gives a [`Model`] for a name. Nothing is read, fetched or started until that is
//! first asked to get ready.

mod blocking;
mod capacity;
mod embeddings;
mod error;
mod hub;
mod loading;
mod prefix;
mod progress;
mod source;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Instant,
};

use async_trait::async_trait;
use silica_events::{Dialect, ModelFault};
use silica_inference::Error as RunError;
use silica_models::{Delta, Description, Model, ModelError, Preparation, Reply, Request};

use self::{error::Result, hub::Hub, loading::Loaded, progress::Report};

pub use self::embeddings::Embeddings;

/// Some models allow more, but a CPU takes too long to read it.
const MAX_WINDOW: u32 = 8192;
const ADVICE: &str = "This is the small built-in model, which manages simple requests, one or two steps at a time. \
    A larger one will do much better: `silica init` sets one up, with a provider's key or with Ollama.";
const ALTERNATIVES: &str = "Instead, `silica init` sets up a provider's key or a model server such as Ollama, \
    and `silica init --provider local --model PATH` takes a GGUF file or a model's folder.";

/// The models in use in this process. Its engines share them, since each takes gigabytes.
static SLOTS: parking_lot::Mutex<Vec<Weak<Slot>>> = parking_lot::Mutex::new(Vec::new());

/// The `local` provider of one engine.
pub struct BuiltIn {
    hub: Hub,
    advised: PathBuf,
}

impl BuiltIn {
    /// `environment` says where the hub and its cache are. The folder `notes` records which advice the user has
    /// seen.
    pub fn new(environment: &BTreeMap<String, String>, notes: &Path) -> Self {
        Self { hub: Hub::new(environment), advised: notes.join("built-in-model-advised") }
    }

    /// `name` is `auto`, the absolute path of a GGUF file or a folder, `OWNER/MODEL` or `OWNER/MODEL/FILE.gguf`.
    pub fn model(&self, name: &str) -> Arc<dyn Model> {
        let (mut slots, name) = (SLOTS.lock(), name.trim());
        slots.retain(|slot| slot.strong_count() > 0);
        let shared =
            slots.iter().filter_map(Weak::upgrade).find(|slot| slot.name == name && slot.hub == self.hub);
        let slot = shared.unwrap_or_else(|| {
            let slot = Arc::new(Slot {
                name: name.to_owned(),
                hub: self.hub.clone(),
                loaded: Default::default(),
                loading: Default::default(),
            });
            slots.push(Arc::downgrade(&slot));
            slot
        });
        Arc::new(Local { slot, advised: self.advised.clone() })
    }
}

struct Slot {
    name: String,
    hub: Hub,
    loaded: parking_lot::Mutex<Option<Loaded>>,
    /// Held while the model is fetched and loaded.
    loading: tokio::sync::Mutex<()>,
}

impl Slot {
    fn loaded(&self) -> Option<Loaded> {
        self.loaded.lock().clone()
    }

    async fn load(&self, report: Report<'_>) -> Result<Loaded, ModelError> {
        let (_loading, present) = (self.loading.lock().await, self.loaded());
        if let Some(loaded) =
            present.as_ref().filter(|loaded| loaded.retry_at.is_none_or(|time| time > Instant::now()))
        {
            return Ok(loaded.clone());
        }
        let loaded = loading::load(&self.name, &self.hub, present, report).await.map_err(|why| {
            ModelError::new(
                ModelFault::Account,
                format!("the built-in model can't be used. {why}. {ALTERNATIVES}"),
            )
        })?;
        *self.loaded.lock() = Some(loaded.clone());
        Ok(loaded)
    }
}

struct Local {
    slot: Arc<Slot>,
    advised: PathBuf,
}

#[async_trait]
impl Model for Local {
    async fn describe(&self) -> Result<Description, ModelError> {
        let (Slot { name, hub, .. }, loaded) = (&*self.slot, self.slot.loaded());
        let loaded = loaded.as_ref();
        let model = loaded
            .map(|loaded| loaded.name.clone())
            .or_else(|| loading::downloaded_model(name, hub).map(str::to_owned));
        Ok(Description {
            dialect: Dialect::Local,
            context_tokens: Some(loaded.map_or(MAX_WINDOW, |loaded| loaded.window.min(MAX_WINDOW))),
            local: true,
            needs_download: model.is_none() && loading::is_on_hub(name, hub),
            model,
            ..Description::default()
        })
    }

    async fn prepare(&self, report: Report<'_>) -> Result<bool, ModelError> {
        let before = self.slot.loaded().map(|loaded| loaded.name);
        let loaded = self.slot.load(report).await?;
        if self.slot.name == loading::AUTO
            && hub::make_parent(&self.advised).is_ok()
            && std::fs::File::create_new(&self.advised).is_ok()
        {
            report(Preparation::Notice(ADVICE.to_owned()));
        }
        Ok(before != Some(loaded.name))
    }

    async fn complete(
        &self,
        request: Request,
        on_delta: &mut (dyn for<'a> FnMut(Delta<'a>) + Send),
    ) -> Result<Reply, ModelError> {
        let loaded = match self.slot.loaded() {
            Some(loaded) => loaded,
            None => self.slot.load(&mut |_| ()).await?,
        };
        on_delta(Delta::Written(0));
        let failed = |why: String| format!("the built-in model {} failed: {why}", loaded.name);
        match loaded.answer(request, &mut |text| on_delta(Delta::Text(&text))).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(error @ RunError::Overflow { .. })) => {
                let mut overflow = ModelError::new(ModelFault::Overflow, failed(error.to_string()));
                overflow.context_tokens = Some(loaded.window);
                Err(overflow)
            }
            Ok(Err(error)) => Err(ModelError::new(ModelFault::Rejected, failed(error.to_string()))),
            Err(crash) => Err(ModelError::new(ModelFault::Rejected, failed(crash.to_string()))),
        }
    }
}
