//! Events that record what left the process, and where it went.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{BeingId, Hash, ProjectId, Seq, WorkChange, WorkKind};

family! {
    /// A record of data that was sent.
    OutboundEvent in Outbound = 39 {
        1 DataSent "data_sent" permanent,
        2 SendEnded "send_ended" permanent,
    }
}

impl Family for OutboundEvent {
    fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        // A request for embeddings has no `model_requested`, so its cost is settled against this event.
        let is_request = matches!(self, Self::DataSent(DataSent { way: Way::Embeddings, .. }));
        Vec::from_iter(is_request.then_some(WorkChange::Open(WorkKind::Request)))
    }
}

/// A way by which data leaves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Way {
    /// A request to a model's provider.
    Model,
    /// Texts for an embeddings endpoint.
    Embeddings,
    /// A request of the `network` tool, or of another that fetches a URL.
    Network,
    /// A query to a search engine.
    Search,
    /// A being's browser.
    Browser,
    /// A command.
    Command,
    /// A call to an MCP server.
    Mcp,
    /// A call to a tool of the program that embeds the engine.
    Tool,
    /// A notification.
    Notification,
    /// A chat service.
    Channel,
    /// A Nostr relay.
    Relay,
    /// A request for a skill or a model to install.
    Download,
}

/// How much the engine can tell of what is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Visibility {
    /// It sees the content.
    Content,
    /// It only counts the bytes of a connection, which is usually encrypted.
    Bytes,
    /// Another program makes the connections, and the engine sees none of them.
    Nothing,
    /// The record stands for all such requests of that day, such as polls for new messages.
    Repeated,
}

/// The size and hashes of some content.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measure {
    /// The size.
    pub bytes: u64,
    /// The SHA-256, unless the content is empty or was not seen.
    pub sha256: Option<Hash>,
    /// The BLAKE3 of what may be a file's content, by which a forgetting recognises it.
    pub blake3: Option<Hash>,
}

/// Data is about to leave. This is on disk before the first byte goes out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DataSent {
    /// How it leaves.
    pub way: Way,
    /// The being that it is sent for.
    pub being: Option<BeingId>,
    /// The project that it is sent for.
    pub project: Option<ProjectId>,
    /// A URL, or the name of the program that gets it.
    pub destination: String,
    /// The HTTP method, or the name of the operation.
    pub action: String,
    /// The file that is sent. `content` is then the file's.
    pub file: Option<String>,
    /// What is sent, as far as that is known beforehand.
    pub content: Measure,
    /// How much of it the engine can tell.
    pub visibility: Visibility,
    /// The events whose text it may hold, besides its cause.
    pub carries: Vec<Seq>,
    /// The `permission_decided` events that let it out, or the event by which the user set this way up.
    pub allowed_by: Vec<Seq>,
    /// The setting that names the destination.
    pub setting: Option<String>,
}

/// A transmission has ended. Its cause is the `data_sent`. That of a model request ends with the request instead.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SendEnded {
    /// Whether a connection was made. If not, nothing left.
    pub connected: bool,
    /// The HTTP status of the answer.
    pub status: Option<u16>,
    /// What was sent, if it was measured on its way.
    pub content: Option<Measure>,
}
