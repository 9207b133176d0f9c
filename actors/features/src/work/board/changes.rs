//! Which of a board's changes the user made. All of it blocks.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result};
use silica_events::{
    BoardOpened, CallOrigin, Event, OwnColumnsKept, ProjectId, Record, Seq, Stream, ToolCalled, TurnUndone,
};

/// How many of a project's events are searched for the user's last change.
const MOST_EVENTS_BACK: usize = 500;

/// A call by which the user changed a board.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OwnChange {
    /// The call's id.
    pub call: Seq,
    /// The tool's name.
    pub tool: String,
}

/// Finds the user's last change that has not been undone.
pub fn last_own(core: &Core, project: ProjectId) -> Result<Option<OwnChange>> {
    let mut passed = BTreeSet::new();
    for record in core.log.stream_back(Stream::Project(project)).take(MOST_EVENTS_BACK) {
        let record = record?;
        let is_change =
            matches!(record.event, Some(Event::Board(_) | Event::Task(_))) && !record.is::<OwnColumnsKept>();
        let Some(cause) = record.envelope.cause.filter(|&cause| is_change && passed.insert(cause)) else {
            continue;
        };
        let cause = core.log.record(cause)?;
        passed.extend(cause.get::<TurnUndone>().map(|undone| undone.turn));
        if let Some(called) = own_call(&cause) {
            return Ok(Some(OwnChange { call: cause.seq(), tool: called.tool.clone() }));
        }
    }
    Ok(None)
}

/// Returns those of `texts` that the user typed or imported before anyone else wrote them on the board.
pub fn first_written_by_user(
    core: &Core,
    project: ProjectId,
    mut texts: BTreeSet<String>,
) -> Result<BTreeSet<String>> {
    let mut own = BTreeSet::new();
    for record in core.log.stream(Stream::Project(project), Seq::START) {
        if texts.is_empty() {
            break;
        }
        let record = record?;
        let body =
            record.event.as_ref().and_then(|event| event.to_json().ok()).unwrap_or_default().to_string();
        let found: Vec<String> = texts.extract_if(.., |text| body.contains(text.as_str())).collect();
        let is_own = match record.envelope.cause.filter(|_| !found.is_empty()) {
            Some(cause) => own_call(&*core.log.record(cause)?).is_some(),
            None => record.is::<BoardOpened>(),
        };
        own.extend(found.into_iter().filter(|_| is_own));
    }
    Ok(own)
}

fn own_call(record: &Record) -> Option<&ToolCalled> {
    record.get::<ToolCalled>().filter(|called| matches!(called.origin, CallOrigin::User(_)))
}
