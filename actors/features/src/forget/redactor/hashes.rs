//! Taking out of an event what was made of the forgotten text: hashes, signatures and summaries.

use silica_core::{Error, Result};
use silica_events::{
    BoardEvent, CallEvent, CallOrigin, ConversationEvent, DataSent, ErrorCode, Event, FileEvent, Hash,
    MemoryEvent, ModelEvent, OutboundEvent, Owner, PathChange, PathState, Record, Seq, SummaryKept,
    TurnEvent, TurnFinished, TurnKept, TurnOutcome, Way,
};

use super::Redactor;
use crate::forget::{fields, plan};

impl Redactor<'_> {
    /// The event without the hashes and signatures that were made of forgotten text, and without a dropped
    /// summary's effect.
    pub(super) fn adjust(
        &mut self,
        record: &Record,
        event: &Event,
        is_reworded: bool,
    ) -> Result<Option<Event>> {
        let (seq, cause) = (record.seq(), record.envelope.cause.unwrap_or_default());
        let is_changed = |event: Seq| self.changed.events.contains(event);
        let has_stale_hash = match event {
            Event::Model(ModelEvent::ModelRequested(_)) => self.tainted.contains(seq),
            Event::Model(ModelEvent::ModelResponded(response)) => {
                if !is_reworded && !self.tainted.contains(cause) {
                    return Ok(None);
                }
                let mut response = response.clone();
                response.drop_signatures();
                // The calls of a response are signed with it.
                self.tainted.insert(seq);
                return Ok(Some(response.into()));
            }
            Event::Call(CallEvent::ToolCalled(called)) if self.tainted.contains(cause) || is_reworded => {
                self.tainted.insert(seq);
                let mut called = called.clone();
                if let CallOrigin::Model { verbatim, .. } = &mut called.origin {
                    *verbatim = None;
                }
                return Ok(Some(called.into()));
            }
            Event::Turn(TurnEvent::TurnFinished(finished))
                if self.summaries.remove(&finished.turn).is_some() =>
            {
                // A summary that failed replaces nothing, so the steps come back and are summarised again.
                let is_dropped = matches!(finished.outcome, TurnOutcome::Replied { reply } if self.blanked.events.contains(reply));
                let (code, message) = (ErrorCode::Failed, "the summary was forgotten".to_owned());
                let outcome = TurnOutcome::Failed { code, message, needs_user: false };
                return Ok(is_dropped.then(|| TurnFinished { outcome, ..finished.clone() }.into()));
            }
            Event::Conversation(ConversationEvent::TurnKept(kept)) => {
                let summary = kept.summary.filter(|&(_, summary)| !self.blanked.events.contains(summary));
                return Ok((summary != kept.summary).then(|| TurnKept { summary, ..kept.clone() }.into()));
            }
            Event::Memory(MemoryEvent::SummaryKept(kept)) if self.blanked.events.contains(kept.summary) => {
                return Ok(Some(SummaryKept { bytes: 0, ..kept.clone() }.into()));
            }
            // A card whose hash is unknown is signed again. A comment's hash is its id on the relays.
            Event::Board(BoardEvent::BoardSigned(signed)) if self.boards.contains(&record.envelope.owner) => {
                let mut signed = signed.clone();
                signed
                    .changed
                    .iter_mut()
                    .filter(|it| it.parent.is_none())
                    .for_each(|it| it.digest = Hash::default());
                return Ok(Some(signed.into()));
            }
            Event::Outbound(OutboundEvent::DataSent(sent)) => {
                let is_stale = is_reworded || self.may_hold_forgotten(sent, cause);
                if is_stale {
                    self.sends.insert(seq);
                }
                is_stale
            }
            Event::Outbound(OutboundEvent::SendEnded(ended)) => {
                let hash = ended.content.and_then(|content| content.blake3);
                self.sends.contains(cause) || hash.is_some_and(|hash| self.contents.contains(&hash))
            }
            _ => {
                let is_forgotten = |state: &PathState| match state {
                    PathState::File(file) => self.plan.contents.contains(&file.hash),
                    PathState::Logged { content, .. } => is_changed(*content),
                    _ => false,
                };
                let is_about_one = |change: &PathChange| matches!(change, PathChange::Set { before, after, .. } if is_forgotten(before) || is_forgotten(after));
                let has_forgotten_file = plan::path_changes(event).iter().any(is_about_one);
                let is_all_stale = is_reworded || is_changed(cause);
                for change in plan::path_changes(event).iter() {
                    if let PathChange::Set { after: PathState::File(file), .. } = change
                        && (is_all_stale || is_about_one(change))
                    {
                        self.contents.insert(file.hash);
                    }
                }
                // The other files of the event keep their hashes, so that they can still be undone.
                if let Event::File(FileEvent::PathsChanged(changed)) = event
                    && has_forgotten_file
                    && !is_all_stale
                {
                    let mut changed = changed.clone();
                    for change in changed.changes.iter_mut().filter(|change| is_about_one(change)) {
                        let PathChange::Set { before, after, .. } = change else { continue };
                        for state in [before, after] {
                            if let PathState::File(file) = state {
                                file.hash = Hash::default();
                            }
                        }
                    }
                    return Ok(Some(changed.into()));
                }
                is_all_stale || has_forgotten_file
            }
        };
        if has_stale_hash { fields::without_hashes(event).map_err(Error::other) } else { Ok(None) }
    }

    /// Whether what was sent may have held forgotten text. A command or a page composes what it sends out of sight,
    /// so it is enough that the model had seen the text.
    fn may_hold_forgotten(&self, sent: &DataSent, cause: Seq) -> bool {
        let is_composed = matches!(sent.way, Way::Model | Way::Command | Way::Browser) && sent.file.is_none();
        let board = sent.project.filter(|_| sent.way == Way::Relay).map(Owner::Project);
        sent.carries.iter().chain([&cause]).any(|&event| self.changed.events.contains(event))
            || (is_composed && self.tainted.contains(cause))
            // A search's query names no event that it came from.
            || (sent.way == Way::Embeddings && sent.carries.is_empty() && !self.changed.events.is_empty())
            || sent.content.blake3.is_some_and(|hash| self.contents.contains(&hash))
            || board.is_some_and(|board| self.boards.contains(&board) || self.core.log.is_erased(board))
    }
}
