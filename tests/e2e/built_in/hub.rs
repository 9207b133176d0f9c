//! A model hub on loopback. Like the real one, it sends requests for files on to another server.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use silica_tests::{
    Rig,
    site::{Hit, Reply, Site},
};

use super::tiny::Tiny;

pub const DEFAULT: &str = "HuggingFaceTB/SmolLM3-3B";
pub const SMOL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// A fault that the file server has for large files.
#[derive(Clone, Copy, Default)]
pub enum Fault {
    #[default]
    None,
    /// The server has no data past this byte.
    EndsAt(usize),
    /// The server begins to answer and then stalls.
    Stalls,
    IgnoresRanges,
    FlipsAByte,
    /// The hub reports this size for the files.
    Claims(u64),
    /// The hub answers with this status to all that is asked of it.
    Answers(u16),
}

pub struct Hub {
    pub front: Site,
    pub store: Site,
    pub fault: Arc<Mutex<Fault>>,
}

impl Hub {
    /// Starts a hub with a tiny model under SmolLM2's name, and the given one under the default's. It refuses any
    /// other repository.
    pub async fn start(rig: &mut Rig, default: Option<Tiny>) -> Self {
        let smol = Tiny::TALKER.files().into_iter().map(|(name, bytes)| (format!("/{SMOL}/{name}"), bytes));
        let default = default
            .into_iter()
            .flat_map(Tiny::files)
            .map(|(name, bytes)| (format!("/{DEFAULT}/{name}"), bytes));
        let (files, fault) =
            (Arc::new(smol.chain(default).collect::<BTreeMap<_, _>>()), Arc::<Mutex<Fault>>::default());
        let (stored, present) = (Arc::clone(&files), Arc::clone(&fault));
        let store = Site::start(move |hit| send(hit, &stored[&hit.path], *present.lock())).await;
        let (elsewhere, present) = (store.url.clone(), Arc::clone(&fault));
        let front = Site::start(move |hit| {
            let path = hit.path.replace("/resolve/main", "").replace(&format!("/resolve/{COMMIT}"), "");
            if let Fault::Answers(status) = *present.lock() {
                return Reply::new(status, "text/plain", "");
            }
            let Some(bytes) = files.get(&path) else {
                return Reply::new(if path.contains(SMOL) { 404 } else { 403 }, "text/plain", "");
            };
            let size = if let (Fault::Claims(size), false) = (*present.lock(), path.ends_with(".json")) {
                size
            } else {
                bytes.len() as u64
            };
            let hash = ring::digest::digest(&ring::digest::SHA256, bytes);
            let tag: String = hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
            Reply::redirect(302, &format!("{elsewhere}{path}"))
                .header("x-repo-commit", COMMIT)
                .header("x-linked-etag", &format!("\"{tag}\""))
                .header("x-linked-size", &size.to_string())
        });
        let front = front.await;
        rig.environment.insert("HF_ENDPOINT".to_owned(), front.url.clone());
        Self { front, store, fault }
    }

    /// The requests for SmolLM2's weights.
    pub fn downloads(&self) -> Vec<Hit> {
        self.store.hits(&format!("/{SMOL}/model.safetensors"))
    }
}

fn send(hit: &Hit, bytes: &[u8], fault: Fault) -> Reply {
    let from =
        hit.header("range").and_then(|range| range.strip_prefix("bytes=")?.strip_suffix('-')?.parse().ok());
    let (status, from) = from.map_or((200, 0), |from| (206, from));
    let reply = |status, bytes: &[u8]| Reply::new(status, "application/octet-stream", bytes);
    match if hit.path.ends_with(".json") { Fault::None } else { fault } {
        Fault::EndsAt(end) => reply(status, &bytes[from..end]),
        Fault::Stalls => Reply::Stall("HTTP/1.1 200 OK\r\ncontent-length: 100000\r\n\r\n"),
        Fault::IgnoresRanges => reply(200, bytes),
        Fault::FlipsAByte => reply(200, &[&[!bytes[0]], &bytes[1..]].concat()),
        Fault::None | Fault::Claims(_) | Fault::Answers(_) => reply(status, &bytes[from..]),
    }
}
