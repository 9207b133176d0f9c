//! Publishing a board on Nostr relays, and importing one from there.

use serde::{Deserialize, Serialize};
use silica_core::Result;
use silica_events::ProjectId;
use silica_features::work::board::{self, file::Reader, publication::Publication};
use silica_tools::nostr;

use super::{Command, Context, ListedBoard, blocking, boards};

/// Signs a board, its cards and their comments, and keeps them current on relays, where anyone can read them.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PublishBoard {
    /// Its project's id or name, or its own title.
    pub project: String,
    /// All its relays from now on; by default those that it had.
    #[serde(default)]
    pub relays: Vec<String>,
    /// The public keys of all who may change it from other clients; by default those that it had.
    pub maintainers: Option<Vec<String>>,
}

impl PublishBoard {
    /// Publishes the board on these relays.
    pub fn new(project: impl Into<String>, relays: Vec<String>) -> Self {
        Self { project: project.into(), relays, maintainers: None }
    }
}

/// Asks a board's relays to delete it, and stops sending them its changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct UnpublishBoard {
    /// Its project's id or name, or its own title.
    pub project: String,
}

impl UnpublishBoard {
    /// Withdraws the board from all its relays.
    pub fn new(project: impl Into<String>) -> Self {
        Self { project: project.into() }
    }
}

/// Returns a board's state on its relays without contacting them, or null if it is not published.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ShowPublication {
    /// Its project's id or name, or its own title.
    pub project: String,
}

impl ShowPublication {
    /// Looks at this board.
    pub fn new(project: impl Into<String>) -> Self {
        Self { project: project.into() }
    }
}

impl Command for ShowPublication {
    const METHOD: &'static str = "board.publication";
    type Output = Option<Published>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Option<Published>> {
        let project = board::find_project(core, &self.project)?;
        let state = |it: &Publication| (!it.withdrawn).then(|| Published::of(project, it));
        board::publication::of(core, project, state)?.flatten().transpose()
    }
}

/// A board's state on its relays.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Published {
    /// Its project.
    pub project: ProjectId,
    /// The address under which others find it.
    pub naddr: String,
    /// The public key that signs it, in hex.
    pub author: String,
    /// Its relays.
    pub relays: Vec<RelayState>,
    /// The maintainers' keys in hex, if they were chosen after the board was made or imported.
    pub maintainers: Option<Vec<String>>,
}

/// A board's state on one relay.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RelayState {
    /// The relay.
    pub url: String,
    /// How many events are still to be sent to it. An engine that resumes its work sends them.
    pub waiting: usize,
    /// Why the last attempt to send failed.
    pub failure: Option<String>,
    /// Why the relay rejected an event permanently, if it did.
    pub refused: Option<String>,
}

impl Published {
    fn of(project: ProjectId, publication: &Publication) -> Result<Self> {
        // A board that was just published has no signed event yet, and still waits to be sent.
        let is_unsigned =
            !publication.withdrawn && publication.items.values().all(|item| item.removed_at.is_some());
        let relays = publication.relays.iter().map(|(url, relay)| RelayState {
            url: url.clone(),
            waiting: publication.items.values().filter(|item| item.change > relay.through).count()
                + usize::from(is_unsigned),
            failure: relay.failure.clone(),
            refused: relay.refused.clone(),
        });
        Ok(Self {
            project,
            naddr: nostr::naddr(publication)?,
            author: publication.author.clone(),
            relays: relays.collect(),
            maintainers: publication.maintainers.clone(),
        })
    }
}

impl Command for PublishBoard {
    const METHOD: &'static str = "board.publish";
    type Output = Published;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Published> {
        let project = board::find_project(core, &self.project)?;
        Published::of(
            project,
            &nostr::publish(core, project, &self.relays, self.maintainers.as_deref()).await?,
        )
    }
}

impl Command for UnpublishBoard {
    const METHOD: &'static str = "board.unpublish";
    type Output = Published;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Published> {
        let project = board::find_project(core, &self.project)?;
        Published::of(project, &nostr::unpublish(core, project).await?)
    }
}

/// Makes a project of a copy of a board that is on relays.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct FetchBoard {
    /// The board's address.
    pub naddr: String,
    /// Where to look; by default on the relays that the address names.
    #[serde(default)]
    pub relays: Vec<String>,
    /// A name for the board and its project; by default the board's own.
    pub name: Option<String>,
}

impl FetchBoard {
    /// From the relays that the address names.
    pub fn new(naddr: impl Into<String>) -> Self {
        Self { naddr: naddr.into(), relays: Vec::new(), name: None }
    }
}

/// The copy of a board from relays.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FetchedBoard {
    /// The one board that was made.
    pub items: Vec<ListedBoard>,
    /// Why it may not be whole.
    pub warnings: Vec<String>,
}

impl Command for FetchBoard {
    const METHOD: &'static str = "board.fetch";
    type Output = FetchedBoard;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<FetchedBoard> {
        let nostr::Fetched { board, warnings } = nostr::fetch(core, &self.naddr, &self.relays).await?;
        let read = blocking(core, move |core| Reader::new(core).value(board)).await?;
        Ok(FetchedBoard {
            items: boards::listed(core, board::import(core, read, self.name).await?)?.items,
            warnings,
        })
    }
}
