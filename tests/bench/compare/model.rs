//! A model that asks for one file after another, and at the end checks that it was sent them all.

use std::{
    net::SocketAddr,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use serde_json::json;
use silica_tests::site::{Reply, Site};
use tempfile::TempDir;

use crate::served::completion;

pub const DONE: &str = "done";
/// What a call's id starts with. The number of the file follows, so the model needs no state.
const CALL: &str = "read_file_";

pub struct Reader {
    pub url: String,
    pub address: SocketAddr,
    pub files: TempDir,
    pub rounds: usize,
    requests: Arc<AtomicUsize>,
}

impl Reader {
    pub async fn start(rounds: usize) -> Self {
        let (files, mut dice) =
            (tempfile::tempdir().expect("a temporary folder"), fastrand::Rng::with_seed(1));
        for file in 0..rounds {
            // Words of hex digits, which compress to about half.
            let words: String = (0..128).map(|_| format!(" {:07x}", dice.u32(..1 << 28))).collect();
            let text: String = mark(file).chars().chain(words.chars()).take(1024).collect();
            std::fs::write(files.path().join(file.to_string()), text).expect("the file is written");
        }
        let (folder, requests) = (files.path().to_owned(), Arc::new(AtomicUsize::new(0)));
        let counted = Arc::clone(&requests);
        let site = Site::unrecorded(move |hit| match str::from_utf8(&hit.body) {
            Ok(request) if hit.method == "POST" && hit.path.ends_with("/chat/completions") => {
                answer(request, &folder, rounds, counted.fetch_add(1, Relaxed))
            }
            _ => Reply::new(404, "text/plain", ""),
        });
        let site = site.await;
        let address = site.url.trim_start_matches("http://").parse().expect("an address");
        Self { url: site.at("/v1"), address, files, rounds, requests }
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Relaxed)
    }
}

fn mark(file: usize) -> String {
    format!("file{file}begins")
}

fn answer(request: &str, folder: &Path, rounds: usize, serial: usize) -> Reply {
    let last = request.rsplit_once(CALL).and_then(|(_, id)| id.split('_').next()?.parse::<usize>().ok());
    let next = last.map_or(0, |file| file + 1);
    if next < rounds {
        let read = json!({"action": "read", "path": folder.join(next.to_string())});
        return completion(request, &[(format!("{CALL}{next}_{serial}"), "disk", read)], "");
    }
    let rest = (0..rounds).try_fold(request, |rest, file| Some(rest.split_once(&mark(file))?.1));
    completion(request, &[], if rest.is_some() { DONE } else { "a file was not sent" })
}
