//! Working out what has changed on a published board, and which events a relay still lacks.

use std::collections::{HashMap, HashSet};

use nostr::{event::UnsignedEvent, key::PublicKey};
use serde_json::json;
use silica_core::{Core, Result};
use silica_events::{
    BoardAdopted, BoardMerged, BoardSigned, CardAdded, CardChanged, CardDueSet, CardMoved, CommentAdded,
    CommentChanged, CommentRemoved, Hash, ProjectId, Seq, SignedItem, Stream,
};
use silica_features::work::board::{LoadedBoard, publication::Publication};

use super::events::{self, EventContent};

/// A relay pages through events only by their second, so a large board's events are spread over
/// the seconds before its signing.
const EVENTS_PER_SECOND: usize = 20;

/// A board as it is now, and what was last signed of it.
pub(super) struct BoardEvents {
    pub publication: Publication,
    author: PublicKey,
    contents: Vec<EventContent>,
}

impl BoardEvents {
    /// Loads the board. This blocks.
    pub fn of(core: &Core, project: ProjectId, author: PublicKey) -> Result<Self> {
        let publication = super::status(core, project)?;
        if publication.withdrawn {
            return Ok(Self { publication, author, contents: Vec::new() });
        }
        Ok(Self { contents: contents(core, project, &publication, None)?, publication, author })
    }

    /// Returns the changes to sign at the Unix time `at`, if there are any.
    pub fn changes(&self, project: ProjectId, at: u64) -> Option<BoardSigned> {
        let items = &self.publication.items;
        let mut changed: Vec<SignedItem> = Vec::new();
        let mut card: Option<(&EventContent, u64)> = None;
        for content in &self.contents {
            let last = items.get(&content.key);
            let current = last.filter(|item| item.removed_at.is_none()).map(|item| &item.signing);
            let earliest = last.map_or(0, |item| item.removed_at.unwrap_or(item.signing.at) + 1);
            let spread = at.saturating_sub((changed.len() / EVENTS_PER_SECOND) as u64).max(earliest);
            match (content.kind, current) {
                (events::COMMENT, Some(_)) => {}
                (events::COMMENT, None) => {
                    // A restored comment must not be the same event as the one that was deleted.
                    let at =
                        content.written.filter(|&written| last.is_none() && written <= at).unwrap_or(spread);
                    let parent = card.map(|(card, at)| id_of(&card.event(self.author, at, None)));
                    let digest = id_of(&content.event(self.author, at, parent));
                    changed.push(SignedItem { id: content.key.clone(), digest, at, parent });
                }
                _ => {
                    let digest = content.digest();
                    let unchanged = current.filter(|signing| signing.digest == digest);
                    card = Some((content, unchanged.map_or(spread, |signing| signing.at)));
                    if unchanged.is_none() {
                        changed.push(SignedItem {
                            id: content.key.clone(),
                            digest,
                            at: spread,
                            parent: None,
                        });
                    }
                }
            }
        }
        let present: HashSet<&String> = self.contents.iter().map(|content| &content.key).collect();
        let gone = items.iter().filter(|(key, item)| item.removed_at.is_none() && !present.contains(key));
        let removed: Vec<String> = gone.map(|(key, _)| key.clone()).collect();
        (!changed.is_empty() || !removed.is_empty()).then_some(BoardSigned { project, at, changed, removed })
    }

    /// Returns the events after the change numbered `through`, in order, each with its number. All changes
    /// must have been signed.
    pub fn unsent(&self, through: u64) -> Vec<(u64, UnsignedEvent)> {
        let contents: HashMap<&String, &EventContent> =
            self.contents.iter().map(|it| (&it.key, it)).collect();
        let mut unsent = Vec::new();
        for (key, item) in self.publication.items.iter().filter(|(_, item)| item.change > through) {
            let event = match item.removed_at {
                Some(at) if self.publication.is_others_comment(item) => {
                    let event = item.signing.digest.to_string();
                    Some(events::removal(&self.publication.board, ("del-comment", &event), self.author, at))
                }
                Some(at) => Some(events::deletion(&item.signing, self.author, at)),
                None => {
                    contents.get(key).map(|it| it.event(self.author, item.signing.at, item.signing.parent))
                }
            };
            let card = key
                .strip_prefix(&format!("{}:", events::CARD))
                .filter(|_| self.publication.merged.contains_key(key));
            if let Some((card, at)) = card.zip(item.removed_at) {
                unsent.push((
                    item.change - 1,
                    events::removal(&self.publication.board, ("del-card", card), self.author, at),
                ));
            }
            unsent.extend(event.map(|event| (item.change, event)));
        }
        // A card's patch has the number before its deletion's, and follows the event that has that number.
        let removes_card = |event: &UnsignedEvent| {
            event.tags.iter().any(|tag| tag.as_slice().first().is_some_and(|name| name == "del-card"))
        };
        unsent.sort_by_key(|(change, event)| (*change, removes_card(event)));
        unsent
    }
}

fn id_of(event: &UnsignedEvent) -> Hash {
    Hash(event.compute_id().to_bytes())
}

/// The board's events as of a version of it, by default the latest. This blocks.
fn contents(
    core: &Core,
    project: ProjectId,
    publication: &Publication,
    at: Option<Seq>,
) -> Result<Vec<EventContent>> {
    let mut board = json!(LoadedBoard::of(core, project, at)?.view());
    if let Some(keys) = &publication.maintainers {
        board["maintainers"] = json!(keys);
    }
    // A secret may have become known after it was written on a card.
    core.secrets.mask_json(&mut board);
    Ok(events::contents(&board, &publication.author))
}

/// The items that the last merge changed and that need no signing, so that no change is echoed. This blocks.
pub(super) fn adoption(core: &Core, project: ProjectId) -> Result<Option<BoardAdopted>> {
    let publication = super::status(core, project)?;
    let Some(record) = publication.to_adopt.map(|merged| core.log.record(merged)).transpose()? else {
        return Ok(None);
    };
    let Some(BoardMerged { changes, before, .. }) = record.get() else { return Ok(None) };
    let (mut after, mut keeps_columns) = (*before, true);
    for edit in core.log.stream(Stream::Project(project), *before) {
        let edit = edit?;
        if edit.envelope.cause == Some(record.seq()) {
            after = edit.seq();
            keeps_columns &= edit.is::<CardAdded>()
                || edit.is::<CardChanged>()
                || edit.is::<CardMoved>()
                || edit.is::<CardDueSet>()
                || edit.is::<CommentAdded>()
                || edit.is::<CommentChanged>()
                || edit.is::<CommentRemoved>();
        }
    }
    let was = contents(core, project, &publication, Some(*before))?;
    let was: HashMap<&String, Hash> = was.iter().map(|it| (&it.key, it.digest())).collect();
    let mut items = Vec::new();
    for content in contents(core, project, &publication, Some(after))? {
        let (digest, EventContent { key: id, kind, source, .. }) = (content.digest(), content);
        let signed =
            publication.items.get(&id).filter(|item| item.removed_at.is_none()).map(|item| &item.signing);
        let (was, own_at) = (was.get(&id).copied(), signed.map_or(0, |signed| signed.at));
        let theirs = changes.iter().filter(|change| change.key == id).map(|change| change.at_ms).max();
        // What this home has yet to sign, or signed later than the maintainer did, must still reach the relays.
        let is_settled = match kind {
            events::COMMENT => was.is_none(),
            events::BOARD if !keeps_columns => false,
            _ => {
                signed.map(|signed| signed.digest) == was
                    && theirs.is_none_or(|theirs| theirs > own_at * 1000)
            }
        };
        if is_settled && was != Some(digest) {
            let (digest, signer) = source.unwrap_or((digest, digest));
            let (at, parent) =
                (own_at.max(theirs.unwrap_or(0) / 1000), (kind == events::COMMENT).then_some(signer));
            items.push(SignedItem { id, digest, at, parent });
        }
    }
    Ok(Some(BoardAdopted { project, items }))
}
