//! Fetching a repository's files into the cache, so that an interruption loses nothing.
//!
//! The crate `hf-hub` would start an interrupted file again, and add 55 crates to the build, `cmake` among them.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    time::Duration,
};

use reqwest::{Method, Response, StatusCode, Url, header};
use silica_models::Preparation;
use tokio::io::AsyncWriteExt;

use super::{Hub, folder_name, lock, make_parent, required};
use crate::{
    blocking,
    capacity::{self, format_size},
    error::{LoadError, Result, with_path},
    progress::Report,
};

const DOWNLOADING: &str = "Downloading";
const MAX_REDIRECTS: usize = 5;
/// A mirror may have to fetch a large file before it answers.
const READ_TIMEOUT: Duration = Duration::from_secs(300);
/// A download is given up after this many attempts in a row without progress.
const MAX_FAILED_ATTEMPTS: u32 = 3;
const FIRST_WAIT: Duration = Duration::from_millis(250);

/// A file as the hub describes it.
pub(crate) struct RemoteFile {
    repository: String,
    name: String,
    commit: String,
    /// For a large file, its SHA-256.
    tag: String,
    pub bytes: u64,
}

impl Hub {
    /// Looks a file up, in the same commit as `beside`. Returns `None` if there is no such file.
    pub async fn find(
        &self,
        repository: &str,
        name: &str,
        beside: Option<&RemoteFile>,
    ) -> Result<Option<RemoteFile>> {
        self.folder(repository)?;
        if self.offline {
            return Err("it is not downloaded, and HF_HUB_OFFLINE is set".into());
        }
        let url = self.url(repository, beside.map_or("main", |beside| &beside.commit), name)?;
        let responses = self.send(Method::HEAD, url, 0).await?;
        let Some(last) = responses.last().filter(|last| last.status() != StatusCode::NOT_FOUND) else {
            return Ok(None);
        };
        if !last.status().is_redirection() {
            check(last)?;
        }
        let header_value = |name: &str| {
            responses.iter().rev().find_map(|response| response.headers().get(name)?.to_str().ok())
        };
        // The commit and the tag become file names, so they must be plain hex.
        let hex = |text: Option<&str>| {
            let text = text?.trim_start_matches("W/").trim_matches('"');
            let is_hex = (1..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
            is_hex.then(|| text.to_lowercase())
        };
        let bytes = header_value("x-linked-size")
            .or(header_value("content-length"))
            .and_then(|bytes| bytes.parse().ok());
        match (
            hex(header_value("x-repo-commit")),
            hex(header_value("x-linked-etag").or(header_value("etag"))),
            bytes,
        ) {
            (Some(commit), Some(tag), Some(bytes)) => Ok(Some(RemoteFile {
                repository: repository.to_owned(),
                name: name.to_owned(),
                commit,
                tag,
                bytes,
            })),
            _ => Err(format!(
                "{} doesn't answer as a model hub does; is a login page in the way?",
                host(last.url())
            )
            .into()),
        }
    }

    /// Announces and downloads the files, whose progress is reported as a whole. Returns the last one's path.
    pub async fn fetch_all(
        &self,
        files: &[RemoteFile],
        extra_bytes: u64,
        report: Report<'_>,
    ) -> Result<PathBuf> {
        self.announce(files, extra_bytes, report)?;
        let (total, mut before) = (files.iter().map(|file| file.bytes).sum(), 0);
        let mut path = PathBuf::new();
        for file in files {
            let mut as_whole = |step| match step {
                Preparation::Progress { what, done, .. } if what == DOWNLOADING => {
                    let done = before + done;
                    let what = format!("{what} {} of {}", format_size(done), format_size(total));
                    report(Preparation::Progress { what, done, total })
                }
                step => report(step),
            };
            path = self.fetch(file, &mut as_whole).await?;
            before += file.bytes;
        }
        Ok(path)
    }

    /// Checks that the files and `extra_bytes` for a quantised copy fit on disk, and announces the download.
    fn announce(&self, files: &[RemoteFile], extra_bytes: u64, report: Report<'_>) -> Result<()> {
        let Some(RemoteFile { repository, .. }) = files.first() else { return Ok(()) };
        let total: u64 = files.iter().map(|file| file.bytes).sum();
        let present =
            files.iter().map(|file| Ok(self.present(file)?.min(file.bytes))).sum::<Result<u64>>()?;
        let root = required(&self.downloads)?;
        capacity::check_disk(root, (total - present).saturating_add(extra_bytes))?;
        let amount = match present > total / 100 {
            true => format!("the remaining {} of {}", format_size(total - present), format_size(total)),
            false => format_size(total),
        };
        let copy = if extra_bytes > 0 {
            format!(" A quantised copy will take {} more.", format_size(extra_bytes))
        } else {
            String::new()
        };
        report(Preparation::Notice(format!(
            "Downloading the model {repository} ({amount}) to {}.{copy} If you stop it, it resumes next time.",
            root.display()
        )));
        Ok(())
    }

    /// Downloads what is missing of a file, and returns its path.
    pub async fn fetch(&self, file: &RemoteFile, report: Report<'_>) -> Result<PathBuf> {
        let (folder, (blob, partial)) = (self.folder(&file.repository)?, self.blob(file)?);
        let locks = required(&self.downloads)?.join(".locks").join(folder_name(&file.repository));
        let _lock = lock(&locks.join(format!("{}.lock", file.tag)), report).await?;
        if !blob.is_file() {
            make_parent(&blob)?;
            self.complete(file, &partial, report).await?;
            if !is_intact(file, partial.clone(), report).await? {
                std::fs::remove_file(&partial).map_err(with_path(&partial))?;
                return Err(format!("{} arrived damaged, and was deleted; try again", file.name).into());
            }
            std::fs::rename(&partial, &blob).map_err(with_path(&blob))?;
        }
        let (link, main) =
            (folder.join("snapshots").join(&file.commit).join(&file.name), folder.join("refs/main"));
        if !link.is_file() {
            make_parent(&link)?;
            let _ = std::fs::remove_file(&link);
            let linked = std::os::unix::fs::symlink(Path::new("../../blobs").join(&file.tag), &link);
            // Some file systems have no links.
            linked.or_else(|_| std::fs::rename(&blob, &link)).map_err(with_path(&link))?;
        }
        make_parent(&main)?;
        std::fs::write(&main, &file.commit).map_err(with_path(&main))?;
        Ok(link)
    }

    async fn complete(&self, file: &RemoteFile, partial: &Path, report: Report<'_>) -> Result<()> {
        let (mut failures, mut most) = (0, length(partial));
        while !partial.exists() || length(partial) < file.bytes {
            let failure = self.download_once(file, partial, report).await?;
            failures = if length(partial) > most { 0 } else { failures + 1 };
            most = most.max(length(partial));
            match failure {
                None => break,
                Some(why) if failures >= MAX_FAILED_ATTEMPTS => {
                    let (done, all) = (format_size(length(partial)), format_size(file.bytes));
                    return Err(format!(
                        "the download broke off at {done} of {all} ({why}); it resumes next time"
                    )
                    .into());
                }
                Some(_) => tokio::time::sleep(FIRST_WAIT * (1 << failures)).await,
            }
        }
        Ok(())
    }

    /// Makes one attempt. Returns why it was interrupted, if a retry may help.
    async fn download_once(
        &self,
        file: &RemoteFile,
        partial: &Path,
        report: Report<'_>,
    ) -> Result<Option<String>> {
        let url = self.url(&file.repository, &file.commit, &file.name)?;
        let mut response = match self.send(Method::GET, url, length(partial)).await.map(|mut all| all.pop()) {
            Ok(Some(response)) if !response.status().is_server_error() => response,
            Ok(response) => {
                return Ok(Some(response.map(|failed| failed.status().to_string()).unwrap_or_default()));
            }
            Err(error) => return Ok(Some(error.to_string())),
        };
        check(&response)?;
        let mut out = tokio::fs::File::options()
            .create(true)
            .append(true)
            .open(partial)
            .await
            .map_err(with_path(partial))?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            out.set_len(0).await.map_err(with_path(partial))?;
        }
        let (mut done, mut reported) = (length(partial), None);
        let failure = loop {
            let chunk = match tokio::time::timeout(READ_TIMEOUT, response.chunk()).await {
                Ok(Ok(Some(chunk))) if done <= file.bytes => chunk,
                Ok(Ok(_)) => break (done < file.bytes).then(|| "the connection was closed".to_owned()),
                Ok(Err(error)) => break Some(cause(&error)),
                Err(_) => break Some("the hub went silent".to_owned()),
            };
            out.write_all(&chunk).await.map_err(with_path(partial))?;
            done += chunk.len() as u64;
            let thousandths = done.saturating_mul(1000) / file.bytes.max(1);
            if reported.replace(thousandths) != Some(thousandths) {
                report(Preparation::Progress { what: DOWNLOADING.to_owned(), done, total: file.bytes });
            }
        };
        out.flush().await.and(out.sync_data().await).map_err(with_path(partial))?;
        Ok(failure)
    }

    /// Returns the responses to a request and its redirects. The token goes only to the hub itself.
    async fn send(&self, method: Method, mut url: Url, from_byte: u64) -> Result<Vec<Response>> {
        let (hub, mut responses) = (url.origin(), Vec::new());
        while responses.len() <= MAX_REDIRECTS {
            let client = silica_models::http_client(&url.origin().ascii_serialization()).await;
            let client = client.map_err(|error| format!("{} {error}", host(&url)))?;
            let mut request =
                client.request(method.clone(), url.clone()).header(header::ACCEPT_ENCODING, "identity");
            if let Some(token) = self.token.as_ref().filter(|_| url.origin() == hub) {
                request = request.bearer_auth(token);
            }
            if from_byte > 0 {
                request = request.header(header::RANGE, format!("bytes={from_byte}-"));
            }
            let response = match tokio::time::timeout(READ_TIMEOUT, request.send()).await {
                Ok(response) => {
                    response.map_err(|error| format!("{} can't be reached: {}", host(&url), cause(&error)))?
                }
                Err(_) => return Err(format!("{} doesn't answer", host(&url)).into()),
            };
            let is_described = method == Method::HEAD && response.headers().contains_key("x-linked-size");
            let next =
                response.headers().get(header::LOCATION).and_then(|next| url.join(next.to_str().ok()?).ok());
            let next = next.filter(|_| response.status().is_redirection() && !is_described);
            responses.push(response);
            let Some(next) = next else { return Ok(responses) };
            url = next;
        }
        Err(format!("{} redirects more than {MAX_REDIRECTS} times", host(&url)).into())
    }

    fn url(&self, repository: &str, revision: &str, name: &str) -> Result<Url> {
        Url::parse(&format!("{}/{repository}/resolve/{revision}/{name}", self.endpoint))
            .map_err(|error| format!("HF_ENDPOINT is not a URL: {error}").into())
    }

    /// The paths of a file's finished download and of its partial one.
    fn blob(&self, file: &RemoteFile) -> Result<(PathBuf, PathBuf)> {
        let blob = self.folder(&file.repository)?.join("blobs").join(&file.tag);
        Ok((blob.clone(), blob.with_extension("incomplete")))
    }

    fn present(&self, file: &RemoteFile) -> Result<u64> {
        self.blob(file).map(|(blob, partial)| length(&blob).max(length(&partial)))
    }
}

fn check(response: &Response) -> Result<()> {
    match response.status() {
        status if status.is_success() => Ok(()),
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::GONE) => {
            Err(LoadError::ruling_out(format!("{} refused it ({status})", host(response.url()))))
        }
        status => Err(format!("{} refused it ({status})", host(response.url())).into()),
    }
}

async fn is_intact(file: &RemoteFile, path: PathBuf, report: Report<'_>) -> Result<bool> {
    const SHA256_DIGITS: usize = 64;
    if length(&path) != file.bytes || file.tag.len() != SHA256_DIGITS {
        return Ok(length(&path) == file.bytes);
    }
    let hash = move |cancelled: &dyn Fn() -> bool, progress: &mut dyn FnMut(u64)| -> Result<String> {
        let (mut hash, mut buffer) = (ring::digest::Context::new(&ring::digest::SHA256), vec![0; 1 << 20]);
        let (mut file, mut done) = (File::open(&path).map_err(with_path(&path))?, 0_u64);
        while let read @ 1.. = file.read(&mut buffer).map_err(with_path(&path))?
            && !cancelled()
        {
            hash.update(&buffer[..read]);
            done += read as u64;
            if done.is_multiple_of(64 << 20) {
                progress(done);
            }
        }
        Ok(hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
    };
    let mut progress = |done| {
        report(Preparation::Progress {
            what: "Checking what has arrived".to_owned(),
            done,
            total: file.bytes,
        })
    };
    Ok(blocking::run(hash, &mut progress).await?? == file.tag)
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

fn host(url: &Url) -> &str {
    url.host_str().unwrap_or("the hub")
}

/// The innermost error, which says the most and holds no signed URL.
fn cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    causes.last().map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}
