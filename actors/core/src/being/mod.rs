//! A being: its state, the actor that works through its messages, and the turn.

mod apply;
mod conduct;
mod delivery;
mod ending;
mod opening;
mod plan;
mod rest;
mod state;
mod thread;
mod turn;

pub(crate) use conduct::{BeingConduct, suspend, wake, woken_by};
pub use delivery::{Delivery, cancel, outcome_of, request_summary};
pub use ending::Ending;
pub use opening::Opening;
pub use rest::at_rest;
pub use state::{Being, OpenCall, Turn};
pub use thread::{Step, Thread};
