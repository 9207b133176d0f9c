//! Following which model requests had certain events in their prompts.

use std::collections::HashMap;

use silica_events::{ListChange, ModelRequested, Seq};

/// A set of positions, with a bit for each.
#[derive(Default)]
pub(super) struct Positions(Vec<u64>);

impl Positions {
    pub fn insert(&mut self, Seq(seq): Seq) {
        let word = (seq / 64) as usize;
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= 1 << (seq % 64);
    }

    pub fn contains(&self, Seq(seq): Seq) -> bool {
        self.0.get((seq / 64) as usize).is_some_and(|word| word & 1 << (seq % 64) != 0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Some events, and the requests that showed any of them. A request is stored as a change from an earlier one,
/// so the place of the first such event in each of its lists is all that later requests need.
#[derive(Default)]
pub(super) struct Shown {
    pub events: Positions,
    first_places: HashMap<Seq, [Option<u32>; 3]>,
}

impl Shown {
    /// Takes in the next request, and returns whether it showed one of the events.
    pub fn by(&mut self, seq: Seq, request: &ModelRequested) -> bool {
        let base = request.base.and_then(|base| self.first_places.get(&base)).copied().unwrap_or_default();
        let places = [
            self.first_place(base[0], &request.system, |event| *event),
            self.first_place(base[1], &request.tools, |event| *event),
            self.first_place(base[2], &request.messages, |part| part.event()),
        ];
        let is_shown = places.iter().any(Option::is_some);
        self.first_places.extend(is_shown.then_some((seq, places)));
        is_shown
    }

    fn first_place<T>(&self, before: Option<u32>, list: &ListChange<T>, event: fn(&T) -> Seq) -> Option<u32> {
        let added = || list.add.iter().position(|item| self.events.contains(event(item)));
        before.filter(|&place| place < list.keep).or_else(|| Some(list.keep.saturating_add(added()? as u32)))
    }
}
