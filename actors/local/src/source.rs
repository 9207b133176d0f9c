//! From a model's name to a GGUF file on this machine.

use std::{
    fs::File,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use silica_inference::{quantised_bytes, weight_files};
use silica_models::Preparation;

use crate::{
    blocking, capacity,
    error::{LoadError, Result, with_path},
    hub::{self, Hub},
    progress::Report,
};

const INDEX: &str = "model.safetensors.index.json";
const SMALL_FILES: [&str; 2] = ["config.json", "tokenizer.json"];
const QUANTISED: &str = "quantised.gguf";

pub(crate) enum Source {
    File(PathBuf),
    /// With safetensors.
    Folder(PathBuf),
    HubFile {
        repository: String,
        file: String,
    },
    /// With safetensors.
    Repository(String),
}

impl Source {
    pub fn named(name: &str, hub: &Hub) -> Result<Self> {
        let path = hub::expand(name, hub.user.as_deref());
        if path.is_absolute() {
            return Ok(match path.metadata().map_err(with_path(&path))?.is_dir() {
                true => only_gguf(&path).map_or(Self::Folder(path), Self::File),
                false => Self::File(path),
            });
        }
        let is_word = |word: &&str| {
            word.starts_with(|first: char| first.is_ascii_alphanumeric())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let words: Vec<&str> = name.split('/').collect();
        match (words.iter().all(is_word), &words[..], name.to_lowercase().ends_with(".gguf")) {
            (true, [_, _], false) => Ok(Self::Repository(name.to_owned())),
            (true, [owner, model, file], true) => {
                Ok(Self::HubFile { repository: format!("{owner}/{model}"), file: (*file).to_owned() })
            }
            _ => Err("that is not `auto`, an absolute path, OWNER/MODEL or OWNER/MODEL/FILE.gguf".into()),
        }
    }

    /// Its file, if nothing is left to download or quantise.
    pub fn ready(&self, hub: &Hub) -> Option<PathBuf> {
        let path = match self {
            Self::File(path) => path.clone(),
            Self::HubFile { repository, file } => hub.snapshot(repository)?.join(file),
            Self::Folder(folder) => only_gguf(copy_of_folder(folder, hub).ok()?.parent()?)?,
            Self::Repository(repository) => only_gguf(&hub.assets(repository).ok()?)?,
        };
        path.is_file().then_some(path)
    }

    pub async fn obtain(&self, hub: &Hub, report: Report<'_>) -> Result<PathBuf> {
        if let Some(path) = self.ready(hub) {
            return Ok(path);
        }
        match self {
            Self::File(_) => Err("it is not a regular file".into()),
            Self::Folder(folder) => quantise(folder.clone(), copy_of_folder(folder, hub)?, report).await,
            Self::HubFile { repository, file } => {
                let remote = [hub.find(repository, file, None).await?.ok_or("the hub has no such file")?];
                capacity::check_memory(remote[0].bytes)?;
                hub.fetch_all(&remote, 0, report).await
            }
            Self::Repository(repository) => {
                let folder = match hub.snapshot(repository).filter(|folder| weights(folder).is_ok()) {
                    Some(folder) => folder,
                    None => download(repository, hub, report).await?,
                };
                quantise(folder, hub.assets(repository)?.join(QUANTISED), report).await
            }
        }
    }
}

fn only_gguf(folder: &Path) -> Option<PathBuf> {
    let paths = folder.read_dir().ok()?.flatten().map(|entry| entry.path());
    let mut files: Vec<PathBuf> =
        paths.filter(|path| path.extension().is_some_and(|kind| kind == "gguf")).collect();
    files.pop().filter(|_| files.is_empty() && weights(folder).is_err())
}

/// The metadata of each file of a folder's model. Fails if one is missing.
fn weights(folder: &Path) -> Result<Vec<std::fs::Metadata>> {
    let names = weight_files(std::fs::read(folder.join(INDEX)).ok().as_deref())?;
    let paths = SMALL_FILES.into_iter().chain(names.iter().map(String::as_str)).map(|name| folder.join(name));
    paths.map(|path| path.metadata().map_err(with_path(&path))).collect()
}

/// The path of a folder's quantised copy. It depends on the files' sizes and times, so that changed weights get
/// a new copy.
fn copy_of_folder(folder: &Path, hub: &Hub) -> Result<PathBuf> {
    let state: Vec<_> =
        weights(folder)?.iter().map(|file| (file.len(), file.mtime(), file.mtime_nsec())).collect();
    let hash = blake3::hash(format!("{folder:?} {state:?}").as_bytes());
    Ok(hub.assets(&format!("folder/{:.16}", hash.to_hex().as_str()))?.join(QUANTISED))
}

async fn download(repository: &str, hub: &Hub, report: Report<'_>) -> Result<PathBuf> {
    let missing = |name: &str| LoadError::ruling_out(format!("the hub has no {name} for it"));
    let config = hub.find(repository, SMALL_FILES[0], None).await?.ok_or_else(|| missing(SMALL_FILES[0]))?;
    let index = match hub.find(repository, INDEX, Some(&config)).await {
        Ok(Some(index)) => {
            let path = hub.fetch(&index, &mut |_| ()).await?;
            Some(std::fs::read(&path).map_err(with_path(&path))?)
        }
        Err(error) if !error.rules_out => return Err(error),
        // A mirror may refuse a file that it doesn't have.
        Ok(None) | Err(_) => None,
    };
    let mut files = Vec::new();
    for name in [SMALL_FILES[1].to_owned()].into_iter().chain(weight_files(index.as_deref())?) {
        files.push(hub.find(repository, &name, Some(&config)).await?.ok_or_else(|| missing(&name))?);
    }
    let path = hub.fetch(&config, &mut |_| ()).await?;
    let settings = std::fs::read(&path).map_err(with_path(&path))?;
    files.insert(0, config);
    let copy =
        quantised_bytes(&settings, files.iter().fold(0, |bytes, file| file.bytes.saturating_add(bytes)));
    capacity::check_memory(copy)?;
    let mut path = hub.fetch_all(&files, copy, report).await?;
    path.pop();
    Ok(path)
}

async fn quantise(folder: PathBuf, target: PathBuf, report: Report<'_>) -> Result<PathBuf> {
    let lock = hub::lock(&target.with_extension("lock"), report).await?;
    if target.is_file() {
        return Ok(target);
    }
    let config = std::fs::read(folder.join(SMALL_FILES[0])).unwrap_or_default();
    let bytes = quantised_bytes(&config, weights(&folder)?.iter().map(|file| file.len()).sum());
    capacity::check_memory(bytes)?;
    capacity::check_disk(&target, bytes)?;
    let work = move |cancelled: &dyn Fn() -> bool, send: &mut dyn FnMut(Preparation)| {
        let (_lock, partial) = (lock, target.with_extension("incomplete"));
        let mut file = File::create(&partial).map_err(with_path(&partial))?;
        let mut progress =
            |done, total| send(Preparation::Progress { what: "Quantising, once".to_owned(), done, total });
        let completion = match silica_inference::quantise(&folder, &mut file, cancelled, &mut progress) {
            Err(silica_inference::Error::Io(error)) => Err(with_path(&partial)(error)),
            Err(error) => Err(error.into()),
            Ok(()) => {
                file.sync_data().and_then(|()| std::fs::rename(&partial, &target)).map_err(with_path(&target))
            }
        };
        completion.map(|()| target).inspect_err(|_| drop(std::fs::remove_file(&partial)))
    };
    blocking::run(work, report).await?
}
