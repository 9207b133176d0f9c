//! Embedding models that run in this process: finding, fetching and loading them.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use silica_events::ModelFault;
use silica_inference::{ENCODER_FILES, Encoder};
use silica_models::{EmbeddingModels, ModelError};

use crate::{blocking, error::Result, hub::Hub, progress::Report, source::Source};

/// The embedding models of one engine. The last one that was used stays in memory.
pub struct Embeddings {
    hub: Hub,
    loaded: tokio::sync::Mutex<Option<(PathBuf, Arc<Encoder>)>>,
}

impl Embeddings {
    /// `environment` says where the hub and its cache are.
    pub fn new(environment: &BTreeMap<String, String>) -> Self {
        Self { hub: Hub::new(environment), loaded: tokio::sync::Mutex::default() }
    }

    /// The folder that has all of a model's files.
    fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = match Source::named(name, &self.hub)? {
            Source::Folder(folder) => folder,
            Source::Repository(repository) => self.hub.snapshot(&repository).ok_or("it is not downloaded")?,
            _ => return Err("it must be a folder or a repository with safetensors".into()),
        };
        match ENCODER_FILES.iter().find(|file| !folder.join(file).is_file()) {
            Some(file) => Err(format!("{} has no {file}", folder.display()).into()),
            None => Ok(folder),
        }
    }

    async fn download(&self, name: &str, report: Report<'_>) -> Result<()> {
        if self.folder(name).is_err()
            && let Source::Repository(repository) = Source::named(name, &self.hub)?
        {
            let mut files = Vec::new();
            for file in ENCODER_FILES {
                let found = self.hub.find(&repository, file, files.first()).await?;
                files.push(found.ok_or_else(|| format!("the hub has no {file} for it"))?);
            }
            self.hub.fetch_all(&files, 0, report).await?;
        }
        self.encoder(name).await.map(drop)
    }

    async fn encoder(&self, name: &str) -> Result<Arc<Encoder>> {
        let (folder, mut loaded) = (self.folder(name)?, self.loaded.lock().await);
        if let Some((_, encoder)) = loaded.as_ref().filter(|(known, _)| *known == folder) {
            return Ok(Arc::clone(encoder));
        }
        let path = folder.clone();
        let encoder = Arc::new(blocking::run(move |_, _| Encoder::load(&path), &mut |()| ()).await??);
        *loaded = Some((folder, Arc::clone(&encoder)));
        Ok(encoder)
    }

    async fn vectors(&self, name: &str, texts: Vec<String>) -> Result<Vec<Vec<f32>>> {
        let encoder = self.encoder(name).await?;
        let embed = move |cancelled: &dyn Fn() -> bool, _: &mut dyn FnMut(())| -> Result<Vec<Vec<f32>>> {
            texts.iter().take_while(|_| !cancelled()).map(|text| Ok(encoder.embed(text)?)).collect()
        };
        blocking::run(embed, &mut |()| ()).await?
    }
}

#[async_trait]
impl EmbeddingModels for Embeddings {
    fn has(&self, name: &str) -> bool {
        self.folder(name).is_ok()
    }

    async fn fetch(&self, name: &str, report: Report<'_>) -> Result<(), ModelError> {
        self.download(name, report).await.map_err(|why| unusable(name, why))
    }

    async fn embed(&self, name: &str, texts: Vec<String>) -> Result<Vec<Vec<f32>>, ModelError> {
        self.vectors(name, texts).await.map_err(|why| unusable(name, why))
    }
}

fn unusable(name: &str, why: impl std::fmt::Display) -> ModelError {
    ModelError::new(ModelFault::Rejected, format!("the embedding model {name} can't be used: {why}"))
}
