//! Which turns have been undone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use silica_core::{Core, Registry, Result, entities::Addressed};
use silica_events::{Record, Seq, Stream, TurnUndone};
use silica_snapshots::Entity;

pub(super) fn register(registry: &mut Registry) {
    registry.entity::<Marks>(|stream| stream == Stream::Engine);
}

/// The last `turn_undone` of each turn, call or undo that has one.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Marks(BTreeMap<Seq, Seq>);

impl Entity for Marks {
    const VERSION: u32 = 1;

    fn apply(&mut self, record: &Record) {
        self.0.extend(record.get::<TurnUndone>().map(|undone| (undone.turn, record.seq())));
    }
}

impl Addressed for Marks {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Engine
    }
}

/// Whether a turn was undone, by an undo that was not itself undone.
pub fn is_undone(core: &Core, turn: Seq) -> Result<bool> {
    core.entity::<Marks>(()).read(|marks| {
        let undos = std::iter::successors(marks.0.get(&turn), |&undo| marks.0.get(undo));
        undos.count() % 2 == 1
    })
}
