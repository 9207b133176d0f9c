//! Where the index's documents come from: the features' events, conversations, and the manual.

use silica_core::{Core, Result};
use silica_events::{Record, Seq, Stream};

use super::{Change, Collection, ConversationEntry, EntryKind, Searchable};
use crate::conversation::People;

/// The id of the manual's first page, which is above any event's.
const FIRST_PAGE: u64 = 1 << 54;

/// The manual's pages, which are searched like the log's documents. The function gives the text of one.
pub struct Manual(pub fn(usize) -> Option<String>);

impl Manual {
    /// The collection of the pages.
    pub const COLLECTION: Collection = Collection { family: 0, scope: Seq::START };

    /// The index among the pages of the document with this id, if it is one of them.
    pub fn page(id: Seq) -> Option<usize> {
        id.0.checked_sub(FIRST_PAGE).map(|index| index as usize)
    }

    pub(super) fn texts(core: &Core) -> Vec<String> {
        (0..).map_while(|page| Self::text(core, page)).collect()
    }

    fn text(core: &Core, page: usize) -> Option<String> {
        core.registry().all::<Self>().first()?.0(page)
    }

    pub(super) fn id(page: usize) -> Seq {
        Seq(FIRST_PAGE + page as u64)
    }
}

/// What an event changes in the index, and whether that is prose. Calls and their results are not, and are
/// found by their words alone.
pub(super) fn changes(core: &Core, people: &People, record: &Record) -> Result<(Vec<Change>, bool)> {
    let features = core.registry().all::<dyn Searchable>().iter();
    let mut changes: Vec<Change> = features.flat_map(|part| part.documents(record)).collect();
    let (Stream::Being(being), Some(entry)) =
        (record.envelope.stream, ConversationEntry::of(&core.log, record)?)
    else {
        return Ok((changes, true));
    };
    let collection = Collection::conversations_with(being, people.of_event(record.seq())?);
    changes.push(Change::Put { collection, id: record.seq(), text: entry.text.into_owned() });
    Ok((changes, matches!(entry.kind, EntryKind::Message | EntryKind::Reply)))
}

/// The text of the document `id`, as the event `source` gave it. It is empty if that has been erased.
pub(super) fn text(core: &Core, id: Seq, source: Seq) -> Result<String> {
    if let Some(page) = Manual::page(id) {
        return Ok(Manual::text(core, page).unwrap_or_default());
    }
    let (changes, _) = changes(core, &People::of(core)?, &*core.log.record(source)?)?;
    let text = changes.into_iter().find_map(|change| match change {
        Change::Put { id: put, text, .. } if put == id => Some(text),
        _ => None,
    });
    Ok(text.unwrap_or_default())
}
