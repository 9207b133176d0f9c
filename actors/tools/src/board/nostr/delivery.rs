//! One attempt to bring one relay up to date with one board.

use std::{collections::VecDeque, time::Duration};

use nostr::{
    event::{FinalizeEvent, UnsignedEvent},
    key::Keys,
};
use serde_json::json;
use silica_core::{Core, Error, Result, blocking::blocking, inbox};
use silica_events::{BoardRelayed, ProjectId, Timestamp, Topic};
use silica_executors::relay::{Connection, SMALL_EVENT_BYTES, Verdict};
use silica_features::work::board::publication::Relay;
use tokio::sync::Mutex;

use super::{
    draft,
    signing::{self, BoardEvents},
};

/// How many events are sent before their answers are waited for.
const IN_FLIGHT: usize = 20;
/// How long an attempt pauses for a relay that says "later", and how often.
const PAUSE: Duration = Duration::from_secs(3);
const MOST_PAUSES: u32 = 10;

/// Returns whether the relay needs no further attempt. `signing` is held while changes are recorded.
pub(super) async fn attempt(
    core: &Core,
    signing: &Mutex<()>,
    project: ProjectId,
    relay: &str,
) -> Result<bool> {
    let publication = super::status(core, project)?;
    let Some(before) = publication.relays.get(relay).cloned() else { return Ok(true) };
    let mut now = Relay { through: before.through, refused: None, failure: None };
    let sent = async {
        let keys = super::keys(core)?;
        if keys.public_key().to_hex() != publication.author {
            return Err(Error::conflict(
                "the board was signed with another key; set that again, or publish it anew",
            ));
        }
        let board = sign(core, signing, project, &keys).await?;
        let unsent = blocking(move || Ok(board.unsent(before.through))).await?;
        core.log.sync_through_stall().await?;
        if unsent.is_empty() {
            return Ok(());
        }
        let connection = Connection::open(core, relay, &keys, Some((project, publication.published))).await?;
        send(core, connection, &keys, unsent.into(), &mut now).await
    };
    now.failure = sent.await.err().map(|error| core.secrets.mask(&error.message).into_owned());
    // An outage adds one event to the log, however long it lasts.
    if (now.through, &now.failure) != (before.through, &before.failure) {
        let Relay { through, refused, failure } = now.clone();
        let relayed = BoardRelayed { project, relay: relay.to_owned(), through, refused, failure };
        let relayed = draft(core, project, relayed);
        let first_refusal = now.refused.filter(|_| before.refused.is_none());
        core.append_patiently(|batch| {
            let relayed = batch.add(relayed.clone());
            if first_refusal.is_some() {
                let text = format!("{relay} turned down a part of the board of {project}; `silica board publish {project}` offers it again, and says why.");
                inbox::post(batch, relayed, None, Topic::Failure, text);
            }
        })
        .await?;
    }
    Ok(now.failure.is_none())
}

/// Records what has changed as signed. Of two versions with the same second a relay keeps either, so
/// a board is signed at most once a second.
async fn sign(core: &Core, signing: &Mutex<()>, project: ProjectId, keys: &Keys) -> Result<BoardEvents> {
    let (_alone, author) = (signing.lock().await, keys.public_key());
    adopt(core, project).await?;
    let next = super::status(core, project)?.signed_at + 1;
    let due = Timestamp(i64::try_from(next * 1000).unwrap_or(i64::MAX));
    // The clock may have been set back by far more.
    let _ = tokio::time::timeout(Duration::from_secs(1), core.clock().sleep_until(due)).await;
    let (at, reader) = (next.max(u64::try_from(core.clock().now().0 / 1000).unwrap_or(0)), core.clone());
    let (mut board, changes) = blocking(move || {
        let board = BoardEvents::of(&reader, project, author)?;
        let changes = board.changes(project, at);
        Ok((board, changes))
    })
    .await?;
    if let Some(signed) = changes {
        let recorded = draft(core, project, signed.clone());
        core.append_patiently(|batch| batch.add(recorded.clone())).await?;
        board.publication.sign(&signed);
    }
    Ok(board)
}

/// Records what the last merge changed as needing no signing, unless that is done. The caller holds `signing`.
pub(super) async fn adopt(core: &Core, project: ProjectId) -> Result<()> {
    let reader = core.clone();
    if let Some(adopted) = blocking(move || signing::adoption(&reader, project)).await? {
        let adopted = draft(core, project, adopted);
        core.append_patiently(|batch| batch.add(adopted.clone())).await?;
    }
    Ok(())
}

async fn send(
    core: &Core,
    mut connection: Connection,
    keys: &Keys,
    mut unsent: VecDeque<(u64, UnsignedEvent)>,
    state: &mut Relay,
) -> Result<()> {
    let mut pauses = 0;
    while !unsent.is_empty() {
        // Once it has asked for a pause, a relay is given one event at a time.
        let is_small =
            |(_, event): &&(u64, UnsignedEvent)| json!(event).to_string().len() <= SMALL_EVENT_BYTES;
        let small = unsent.iter().take(if pauses == 0 { IN_FLIGHT } else { 1 }).take_while(is_small).count();
        let next = unsent.iter().take(small.max(1));
        let signed: Result<Vec<_>, _> = next.map(|(_, event)| event.clone().finalize(keys)).collect();
        let signed = signed.map_err(|error| Error::failed(format!("an event can't be signed: {error}")))?;
        let verdicts = match signed.as_slice() {
            [large] if small == 0 => vec![connection.offer_large(large).await?],
            all => connection.offer(all).await?,
        };
        for verdict in verdicts {
            match verdict {
                Verdict::Taken => {}
                Verdict::Refused(why) => state.refused = Some(core.secrets.mask(&why).into_owned()),
                Verdict::Later(why) if pauses == MOST_PAUSES => {
                    return Err(Error::failed(format!("it says: {why}")));
                }
                Verdict::Later(_) => {
                    pauses += 1;
                    core.clock().pause_until(core.clock().now() + PAUSE, PAUSE).await;
                    break;
                }
            }
            state.through = unsent.pop_front().map_or(state.through, |(change, _)| change);
        }
    }
    Ok(())
}
