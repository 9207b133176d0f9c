//! Tasks: one model for a being's own and for a project's.
//!
//! [`Tasks`] is the state. Every change goes through a [`Desk`], which afterwards gives each ready task
//! its turn and fails those that could only wait for ever, all in the same batch.

mod actions;
mod brief;
mod desk;
mod list;
mod own;
mod questions;
mod undo;
mod view;

pub use actions::{Changes, NewTask};
pub(crate) use actions::{headline, opens_with};
pub(crate) use brief::{Briefing, hand_over, share, text_at, window_bytes};
pub use desk::Desk;
pub(crate) use desk::Hand;
pub(crate) use list::subject;
pub use list::{Status, Task, Tasks};
pub use own::commit;
pub(crate) use own::extension;
pub use questions::end_turn;
pub(crate) use undo::{HasTasks, TasksOf, release_from, undo};
pub use view::{Detail, dependencies, show};
