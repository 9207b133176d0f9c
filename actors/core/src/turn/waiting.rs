//! Who waits for a reply. A reply that nobody waits for goes to the user's inbox.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use silica_events::{ConversationId, Seq};

use crate::Core;

/// The number of waiters, by the position of the turn or the conversation that they wait for.
#[derive(Default)]
pub(crate) struct Waiters(Arc<Mutex<HashMap<Seq, usize>>>);

/// While this exists, someone is there to receive a reply.
pub struct Waiter {
    counts: Arc<Mutex<HashMap<Seq, usize>>>,
    awaited: Seq,
}

impl Waiter {
    /// Waits for one turn's reply. It takes no lock but its own, so a batch can call it.
    pub fn for_turn(core: &Core, turn: Seq) -> Self {
        let counts = Arc::clone(&core.part::<Waiters>().0);
        *counts.lock().entry(turn).or_default() += 1;
        Self { counts, awaited: turn }
    }

    /// Waits for every reply in a conversation.
    pub fn for_conversation(core: &Core, conversation: ConversationId) -> Self {
        Self::for_turn(core, conversation.0)
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut counts = self.counts.lock();
        if let Some(others @ 1..) = counts.remove(&self.awaited).map(|count| count - 1) {
            counts.insert(self.awaited, others);
        }
    }
}

/// Whether anyone waits for the turn, or for the conversation, at this position.
pub fn is_awaited(core: &Core, awaited: Seq) -> bool {
    core.part::<Waiters>().0.lock().contains_key(&awaited)
}
