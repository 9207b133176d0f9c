//! Running turns: scheduling a being's turns, and driving each from its message to its reply.

mod driver;
mod ending;
mod hooks;
mod idle;
mod opening;
mod retry;
mod scheduler;
mod summary;
mod waiting;

pub use hooks::{Ending, Opening, TurnHooks};
pub use idle::at_rest;
pub use scheduler::take_up;
pub(crate) use scheduler::{attach, resume_open_work, suspend, wake_for};
pub use summary::request_summary;
pub(crate) use waiting::Waiters;
pub use waiting::{Waiter, is_awaited};
