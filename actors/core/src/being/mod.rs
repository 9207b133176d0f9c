//! A being's state, the events that change it, and the messages that give it work. `turn` runs that work.

mod apply;
pub mod conversation;
mod delivery;
mod identity;
mod lists;
mod plan;
mod state;
mod thread;

pub use conversation::{Conversation, place_of, place_of_event};
pub use delivery::{Delivery, cancel, outcome_of};
pub use lists::Lists;
pub(crate) use lists::RecentLists;
pub(crate) use plan::Next;
pub use silica_events::HistoryStep as Step;
pub use state::{Being, Deferral, OpenCall, Turn};
pub use thread::Thread;
