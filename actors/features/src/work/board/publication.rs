//! Which boards are published, what was signed of them, and how much of that each relay has.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result, entities::Addressed};
use silica_events::{
    BoardEvent, BoardPublished, BoardSigned, BoardWithdrawn, Event, Hash, ProjectId, Record, Seq, SignedItem,
    Stream,
};
use silica_snapshots::Entity;

/// Every board that is or was published.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Publications {
    /// The publications, by project.
    pub boards: BTreeMap<ProjectId, Publication>,
}

/// One board on its relays.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Publication {
    /// The board's id.
    pub board: String,
    /// The public key that signs it, in hex.
    pub author: String,
    /// The event that last published it.
    pub published: Seq,
    /// Whether the user has asked to unpublish it.
    pub withdrawn: bool,
    /// The relays, by URL.
    pub relays: BTreeMap<String, Relay>,
    /// The last change to the board, each card and each comment, by id.
    pub items: BTreeMap<String, Item>,
    /// How many changes there have been.
    pub changes: u64,
    /// The Unix time of the last signing.
    pub signed_at: u64,
    /// The maintainers' keys, if they were chosen after the board was made or imported.
    pub maintainers: Option<Vec<String>>,
    /// The time of the latest change that was merged, in Unix milliseconds, by its key.
    pub merged: BTreeMap<String, u64>,
    /// The last `board_merged`, until what it changed has been adopted.
    pub to_adopt: Option<Seq>,
}

/// The progress of one relay.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Relay {
    /// The number of the last change that it has answered.
    pub through: u64,
    /// The relay's reason for its last permanent refusal.
    pub refused: Option<String>,
    /// Why the last attempt failed.
    pub failure: Option<String>,
}

/// The last change to a board, a card or a comment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// The last version that was signed.
    pub signing: SignedItem,
    /// The change's number, from 1. It is 0 for an item that only a maintainer has signed.
    pub change: u64,
    /// The Unix time of its removal, if it is gone.
    pub removed_at: Option<u64>,
    /// Whether the relays have its latest version only from a maintainer.
    pub is_adopted: bool,
}

/// Reads a board's publication, if it ever had one.
pub fn of<T>(core: &Core, project: ProjectId, look: impl FnOnce(&Publication) -> T) -> Result<Option<T>> {
    if core.log.stream_head(Stream::Relays)? == Seq::START {
        return Ok(None);
    }
    core.entity::<Publications>(()).read(|all| all.boards.get(&project).map(look))
}

impl Entity for Publications {
    const VERSION: u32 = 2;

    fn apply(&mut self, record: &Record) {
        let Some(Event::Board(event)) = &record.event else { return };
        match event {
            BoardEvent::BoardPublished(published) => {
                self.boards.entry(published.project).or_default().publish(record.seq(), published)
            }
            BoardEvent::BoardWithdrawn(withdrawn) => {
                self.boards.entry(withdrawn.project).and_modify(|publication| publication.withdrawn = true);
            }
            BoardEvent::BoardSigned(signed) => {
                self.boards.entry(signed.project).and_modify(|publication| publication.sign(signed));
            }
            BoardEvent::BoardRelayed(relayed) => {
                let publication = self.boards.get_mut(&relayed.project);
                if let Some(relay) =
                    publication.and_then(|publication| publication.relays.get_mut(&relayed.relay))
                {
                    (relay.through, relay.failure) = (relayed.through, relayed.failure.clone());
                    relay.refused = relayed.refused.clone().or(relay.refused.take());
                }
            }
            BoardEvent::MaintainersSet(set) => {
                let publication = self.boards.entry(set.project).or_default();
                let was = publication.maintainers.replace(set.keys.clone());
                if was.is_none_or(|was| was.iter().any(|key| !set.keys.contains(key))) {
                    publication.sign_adopted_again();
                }
            }
            BoardEvent::BoardMerged(merged) => {
                self.boards.entry(merged.project).and_modify(|publication| {
                    publication.to_adopt = Some(record.seq());
                    publication.merged.extend(merged.changes.iter().map(|it| (it.key.clone(), it.at_ms)));
                });
            }
            BoardEvent::BoardAdopted(adopted) => {
                self.boards
                    .entry(adopted.project)
                    .and_modify(|publication| publication.adopt(&adopted.items));
            }
            _ => {}
        }
    }
}

impl Addressed for Publications {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Relays
    }
}

impl Publication {
    /// A relay that refused something is offered the whole board again.
    fn publish(&mut self, seq: Seq, published: &BoardPublished) {
        self.published = seq;
        if self.author != published.author {
            (self.items, self.relays) = Default::default();
        }
        if published.relays.iter().any(|relay| !self.relays.contains_key(relay)) {
            self.sign_adopted_again();
        }
        let mut before = std::mem::take(&mut self.relays);
        let relay = |url: &String| {
            (url.clone(), before.remove(url).filter(|relay| relay.refused.is_none()).unwrap_or_default())
        };
        self.relays = published.relays.iter().map(relay).collect();
        (self.board, self.author, self.withdrawn) =
            (published.board.clone(), published.author.clone(), false);
    }

    /// Whether this home speaks for the board. A copy of a home has the original's key, and must not overwrite
    /// its public board unasked.
    pub fn is_ours(&self, core: &Core) -> bool {
        !core.is_held(self.published) && !core.is_before_fork(self.published)
    }

    /// Whether an item is a comment that another key signed, which a relay therefore won't delete for this one.
    pub fn is_others_comment(&self, item: &Item) -> bool {
        item.is_adopted && item.signing.parent.is_some_and(|signer| signer.to_string() != self.author)
    }

    /// The events that get a destroyed project's board deleted from its relays. The project's own are erased, so
    /// these name again what was signed, without the hashes of the cards.
    pub(crate) fn takedown(&self, core: &Core, project: ProjectId) -> Vec<Event> {
        let is_sent = |item: &Item| self.relays.values().all(|relay| relay.through >= item.change);
        let own = self.items.values().filter(|item| !self.is_others_comment(item));
        let public = own.filter(|item| item.removed_at.is_none() || !is_sent(item));
        let bare = |item: &Item| match item.signing.parent {
            Some(_) => SignedItem { parent: Some(Hash::default()), ..item.signing.clone() },
            None => SignedItem { digest: Hash::default(), ..item.signing.clone() },
        };
        let changed: Vec<SignedItem> = public.map(bare).collect();
        if changed.is_empty() || !self.is_ours(core) {
            return Vec::new();
        }
        let (board, author, relays) =
            (self.board.clone(), self.author.clone(), self.relays.keys().cloned().collect());
        vec![
            BoardPublished { project, board, author, relays }.into(),
            BoardSigned { project, at: self.signed_at, changed, removed: Vec::new() }.into(),
            BoardWithdrawn { project }.into(),
        ]
    }

    /// A new relay lacks the maintainers' versions, and a former maintainer's no longer count.
    fn sign_adopted_again(&mut self) {
        let adopted = self.items.values_mut().filter(|item| item.is_adopted && item.signing.parent.is_none());
        adopted.for_each(|item| item.signing.digest = Hash::default());
    }

    fn adopt(&mut self, items: &[SignedItem]) {
        self.to_adopt = None;
        for signing in items {
            let change = self
                .items
                .get(&signing.id)
                .filter(|_| signing.parent.is_none())
                .map_or(0, |item| item.change);
            self.items.insert(
                signing.id.clone(),
                Item { signing: signing.clone(), change, removed_at: None, is_adopted: true },
            );
        }
    }

    /// Applies a signing, and numbers its changes.
    pub fn sign(&mut self, signed: &BoardSigned) {
        self.signed_at = signed.at;
        for signing in &signed.changed {
            self.changes += 1;
            let item =
                Item { signing: signing.clone(), change: self.changes, removed_at: None, is_adopted: false };
            self.items.insert(signing.id.clone(), item);
        }
        for id in &signed.removed {
            if let Some(item) = self.items.get_mut(id) {
                self.changes += 1;
                (item.change, item.removed_at) = (self.changes, Some(signed.at));
            }
        }
    }
}
