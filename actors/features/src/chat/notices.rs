//! Showing a being the notices of its own that the user has read, since their next message may answer one.
//!
//! Tasks, timers and projects run outside the conversation, which would otherwise know nothing of them.

use std::collections::BTreeSet;

use silica_core::{Core, Result, being::Being, inbox::Inbox, text::excerpt, turn::Opening};
use silica_events::{NoticePosted, NoticesRead, Seq, Stream, Topic, TurnPurpose};

use crate::conversation::People;

const MOST_SHOWN: usize = 3;
/// How many events of the inbox, and how many notices, are looked through.
const MOST_SEARCHED: usize = 128;

pub(super) async fn add(core: &Core, opening: &mut Opening) -> Result<()> {
    // Reading the inbox now applies its events while they are in memory. Otherwise the user's first read
    // would replay them all.
    core.entity::<Inbox>(()).read(|_| ())?;
    if opening.message.subject != TurnPurpose::User {
        return Ok(());
    }
    let since = core.entity::<Being>(opening.being.id).read(|being| being.last_addressed)?;
    let mut read = BTreeSet::<Seq>::new();
    for record in core.log.stream_back(Stream::Inbox).take(MOST_SEARCHED) {
        let record = record?;
        if record.seq() <= since {
            break;
        }
        read.extend(record.get::<NoticesRead>().into_iter().flat_map(|read| &read.notices));
    }
    let mut own = Vec::new();
    for notice in read.into_iter().rev().take(MOST_SEARCHED) {
        let record = core.log.record(notice)?;
        // A reply is already part of its own conversation, and belongs in no other.
        let is_own =
            |notice: &NoticePosted| notice.being == Some(opening.being.id) && notice.topic != Topic::Reply;
        if own.len() < MOST_SHOWN
            && record.get().is_some_and(is_own)
            && People::of(core)?.of_event(notice)?.is_none()
        {
            own.push(record);
        }
    }
    if own.is_empty() {
        return Ok(());
    }
    let (max_bytes, before) = (opening.section_bytes(core).await? / (2 * own.len()), opening.recalled.len());
    for record in own.iter().rev() {
        let Some(NoticePosted { text, .. }) = record.get() else { continue };
        if text.len() <= max_bytes {
            opening.recalled.push(record.seq());
        } else if record.envelope.owner == record.envelope.stream.owner() {
            opening.preface.push(format!("[The user has read this from you: {}]", excerpt(text, max_bytes)));
        } else {
            // An excerpt would be a copy that survives when the project is erased.
            opening.preface.push("[The user has read a long report of yours on a project.]".into());
        }
    }
    if let count @ 1.. = opening.recalled.len() - before {
        opening.preface.push(format!(
            "[Just before the user's message: {count} of your notices, which they have read.]"
        ));
    }
    Ok(())
}
