//! Following a published board on one relay, and merging its maintainers' changes.

use std::sync::Arc;

use serde_json::json;
use silica_core::{Core, Result, blocking::blocking};
use silica_events::{MaintainersSet, ProjectId};
use silica_executors::relay::Connection;
use silica_features::work::board::{LoadedBoard, merge::merge};
use tokio::sync::{Mutex, Notify};

use super::{
    address::Address,
    delivery, draft,
    events::{self, BOARD, CARD, COMMENT, DELETION, PATCH},
    fetch, incoming,
    to_board::EventSet,
};

/// A subscription also asks for events that are this much older than it, since clients' clocks differ.
const OVERLAP_SECONDS: i64 = 3600;

/// One board on one relay.
pub(super) struct Follower<'a> {
    pub core: &'a Core,
    /// It is held while changes are merged or signed.
    pub signing: &'a Mutex<()>,
    pub project: ProjectId,
    pub relay: &'a str,
}

impl Follower<'_> {
    /// Merges what the relay has, and then each change as it comes. It ends when the board is to be followed with
    /// other editors or not at all, which is checked whenever `changed` is notified.
    pub async fn follow(&self, changed: &Notify) -> Result<()> {
        let Some(editors) = self.editors().await? else { return Ok(()) };
        let since = self.core.clock().now().0 / 1000 - OVERLAP_SECONDS;
        let (mut connection, mut events) = self.fetch(&editors).await?;
        let kinds = [BOARD, CARD, COMMENT, DELETION, PATCH];
        connection.follow(&json!({"kinds": kinds, "authors": editors, "since": since})).await?;
        let mut has_news = true;
        loop {
            if has_news {
                self.merge(&editors, &events).await?;
            }
            if self.editors().await?.as_ref() != Some(&editors) {
                return Ok(());
            }
            has_news = tokio::select! {
                event = connection.next_event() => {
                    let event = event?;
                    let is_echo = events::is_silicas(&event) && editors.first() == Some(&event.pubkey.to_hex());
                    !is_echo && Arc::make_mut(&mut events).0.insert(event.id, event).is_none()
                }
                () = changed.notified() => false,
            };
        }
    }

    /// Merges what the relay has now.
    pub async fn catch_up(&self) -> Result<()> {
        let Some(editors) = self.editors().await? else { return Ok(()) };
        self.merge(&editors, &self.fetch(&editors).await?.1).await
    }

    /// The owner and the maintainers, if the board is to be followed on this relay.
    pub async fn editors(&self) -> Result<Option<Vec<String>>> {
        let (core, project) = (self.core.clone(), self.project);
        let publication = super::status(&core, project)?;
        if publication.withdrawn
            || !publication.relays.contains_key(self.relay)
            || !publication.is_ours(&core)
        {
            return Ok(None);
        }
        let of_file = move || {
            let rest = LoadedBoard::of(&core, project, None)?
                .board
                .rest
                .map(|rest| rest.to_value())
                .unwrap_or_default();
            Ok(events::keys(&rest["maintainers"]).map(str::to_owned).collect())
        };
        let maintainers: Vec<String> = match publication.maintainers {
            Some(keys) => keys,
            None => blocking(of_file).await?,
        };
        Ok(Some([publication.author].into_iter().chain(maintainers).collect()))
    }

    async fn fetch(&self, editors: &[String]) -> Result<(Connection, Arc<EventSet>)> {
        let (core, project) = (self.core.clone(), self.project);
        let publication = super::status(&core, project)?;
        let board = Some((project, publication.published));
        let address = Address {
            author: publication.author.clone(),
            board: publication.board.clone(),
            relays: Vec::new(),
        };
        // A relay that has deleted a comment no longer lists it, so its deletion is asked for by the known id.
        let comments: Vec<String> = blocking(move || {
            let board = LoadedBoard::of(&core, project, None)?.board;
            Ok(incoming::signed_comments(&board, &publication).into_keys().collect())
        })
        .await?;
        self.core.log.sync_through_stall().await?;
        let mut connection = Connection::open(self.core, self.relay, &super::keys(self.core)?, board).await?;
        let events = fetch::events(&mut connection, &address, Some(editors.to_vec()), comments).await?;
        Ok((connection, Arc::new(events)))
    }

    async fn merge(&self, editors: &[String], events: &Arc<EventSet>) -> Result<()> {
        let (core, project, _alone) = (self.core, self.project, self.signing.lock().await);
        loop {
            delivery::adopt(core, project).await?;
            let (reader, editors, events) = (core.clone(), editors.to_vec(), Arc::clone(events));
            let incoming = blocking(move || {
                let board = LoadedBoard::of(&reader, project, None)?.board;
                Ok(incoming::read(&reader, &super::status(&reader, project)?, &editors, &board, &events))
            })
            .await?;
            if incoming.changes.is_empty() {
                return Ok(());
            }
            if let Some(keys) = incoming.maintainers {
                let set = draft(core, project, MaintainersSet { project, keys });
                core.append_patiently(|batch| batch.add(set.clone())).await?;
            }
            if merge(core, project, incoming.changes).await? {
                return delivery::adopt(core, project).await;
            }
        }
    }
}
