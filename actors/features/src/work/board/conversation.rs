//! A board's own conversation with the curator. It begins with its first message, and goes with its project.

use silica_core::{Core, Result, directory::CURATOR, text};
use silica_events::{BoardConversationOpened, ConversationId, Draft, ProjectId, Stream};

use crate::{
    conversation::{Choice, Conversations, Listing},
    roster,
    work::project::Project,
};

/// This leaves room in a conversation's name for its prefix and its number.
const LONGEST_STEM_BYTES: usize = 150;

/// Returns a board's conversation, unless it has none yet or that was deleted.
pub fn of(core: &Core, project: ProjectId) -> Result<Option<Listing>> {
    let Some(id) = core.entity::<Project>(project).read(|project| project.board.conversation)? else {
        return Ok(None);
    };
    let curator = core.find_being(CURATOR)?.id;
    core.entity::<Conversations>(()).read(|list| list.get(curator, id))
}

/// Returns a board's conversation, and opens one if there is none.
pub fn open(core: &Core, project: ProjectId) -> Result<ConversationId> {
    let (stream, being, settings) =
        (Stream::Project(project), core.find_being(CURATOR)?.id, core.settings()?);
    loop {
        let head = core.log.stream_head(stream)?;
        if let Some(listing) = of(core, project)? {
            return Ok(listing.id());
        }
        let listing = roster::listing(core, project)?.ok_or_else(|| roster::destroyed(project))?;
        let stem = format!("Board: {}", text::excerpt(&listing.name, LONGEST_STEM_BYTES));
        let choice = Choice { being, name: None, dir: None, person: None };
        let opened = core.entity::<Conversations>(()).decide_now(|list, batch| {
            // Another message may have opened one meanwhile.
            if batch.stream_head(stream)? != head {
                return Ok(None);
            }
            let mut names =
                std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem} ({number})")));
            let name = names.find(|name| {
                !matches!(list.chosen(Choice { name: Some(name.as_str()), ..choice }), Ok(Some(_)))
            });
            let place = list.open(batch, &settings.limits, Choice { name: name.as_deref(), ..choice })?;
            batch.add(Draft::new(stream, BoardConversationOpened { conversation: place.conversation }));
            Ok(Some(place.conversation))
        })?;
        if let Some(id) = opened {
            return Ok(id);
        }
    }
}
