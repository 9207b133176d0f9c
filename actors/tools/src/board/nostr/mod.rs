//! Boards on Nostr relays. Only the user's own commands publish, withdraw or fetch one; no tool does.
//!
//! The log alone says what each relay still lacks. A change is first recorded as signed, with the
//! time that its event will have, so sending it again after a crash or an outage sends the same event.

mod address;
mod delivery;
mod events;
mod fetch;
mod follower;
mod incoming;
mod publisher;
mod signing;
mod to_board;

use std::{collections::BTreeSet, sync::Arc};

use nostr::{key::Keys, nips::nip19::ToBech32};
use silica_core::{Core, Error, Lifecycle, Registry, Result, blocking::blocking, secrets::Stored};
use silica_events::{BoardPublished, BoardWithdrawn, Draft, Event, MaintainersSet, Owner, ProjectId, Stream};
use silica_features::work::board::{
    LoadedBoard,
    publication::{self, Publication, Publications},
};

use self::publisher::Publisher;

pub use fetch::{Fetched, fetch};

pub use self::address::naddr;

/// The secret that holds the signing key.
const KEY: &str = "NOSTR_KEY";

/// Adds the background work that keeps published boards current.
pub(crate) fn register(registry: &mut Registry) {
    let publisher = Arc::new(Publisher::default());
    registry.add(Arc::clone(&publisher));
    registry.add::<dyn silica_core::forget::Forget>(publisher.clone());
    registry.add::<dyn Lifecycle>(publisher);
}

/// Publishes a board on these relays and with these maintainers, by default those that it had, and tries each
/// relay once.
pub async fn publish(
    core: &Core,
    project: ProjectId,
    relays: &[String],
    maintainers: Option<&[String]>,
) -> Result<Publication> {
    let maintainers = maintainers.map(address::keys).transpose()?;
    let mut relays: BTreeSet<String> = address::relays(core, relays)?.into_iter().collect();
    if relays.is_empty() {
        relays =
            publication::of(core, project, |it| it.relays.keys().cloned().collect())?.unwrap_or_default();
    }
    if relays.is_empty() {
        return Err(Error::invalid("name a relay to publish on, such as wss://relay.example.org"));
    }
    let (board, own) = (LoadedBoard::of(core, project, None)?.board.id, core.clone());
    let author = blocking(move || keys_or_new(&own)).await?.public_key().to_hex();
    let published = BoardPublished { project, board, author, relays: relays.into_iter().collect() };
    let recorded = draft(core, project, published.clone());
    let maintainers = maintainers.map(|keys| draft(core, project, MaintainersSet { project, keys }));
    let decide = move |all: &Publications, batch: &mut silica_events::Batch<'_>| {
        let is_copy =
            |it: &Publication| it.board == published.board && it.author == published.author && !it.withdrawn;
        if all.boards.iter().any(|(other, it)| *other != project && is_copy(it)) {
            return Err(Error::conflict(
                "a copy of this board is already published; each would overwrite the other, so unpublish that one first",
            ));
        }
        maintainers.map(|set| batch.add(set));
        Ok(batch.add(recorded))
    };
    core.entity::<Publications>(()).decide_patiently(decide).await?;
    core.registry().get::<Publisher>()?.deliver_now(core, project).await
}

/// Asks a board's relays to delete it, and stops sending them its changes.
pub async fn unpublish(core: &Core, project: ProjectId) -> Result<Publication> {
    let publication = status(core, project)?;
    if !publication.is_ours(core) {
        return Err(Error::conflict(format!(
            "this home is a copy, and the board of {project} is published by the original; unpublish it there, \
             or take it over with `silica board publish` first"
        )));
    }
    if !publication.withdrawn {
        let withdrawn = draft(core, project, BoardWithdrawn { project });
        core.append_patiently(|batch| batch.add(withdrawn.clone())).await?;
    }
    core.registry().get::<Publisher>()?.deliver_now(core, project).await
}

fn status(core: &Core, project: ProjectId) -> Result<Publication> {
    publication::of(core, project, Publication::clone)?
        .ok_or_else(|| Error::not_found(format!("{project} was never published")))
}

/// An event of a publication. Those of a destroyed project's takedown belong to the engine.
fn draft(core: &Core, project: ProjectId, event: impl Into<Event>) -> Draft {
    let owner = Some(Owner::Project(project)).filter(|owner| !core.log.is_erased(*owner));
    Draft::new(Stream::Relays, event).owned_by(owner.unwrap_or(Owner::Engine))
}

fn keys(core: &Core) -> Result<Keys> {
    let value = core
        .secrets
        .value(KEY)
        .ok_or_else(|| Error::failed(format!("the secret {KEY} is gone; set it again")))?;
    // The library's own message could quote the value.
    Keys::parse(value.trim())
        .map_err(|_| Error::failed(format!("the secret {KEY} is neither an nsec nor 64 hex digits")))
}

fn keys_or_new(core: &Core) -> Result<Keys> {
    static ONE_AT_A_TIME: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _creating = ONE_AT_A_TIME.lock();
    if core.secrets.value(KEY).is_none() {
        let value =
            Keys::generate().secret_key().to_bech32().map_err(|_| Error::failed("no key could be made"))?;
        core.secrets.set(KEY, Some(Stored { value, hosts: Vec::new() }))?;
    }
    keys(core)
}
