//! Proving what happened, and asking what would have. None of these changes anything.

mod checks;
mod report;
mod state;
mod suggest;
mod what_if;
mod why;

pub use self::{checks::*, report::*, state::*, suggest::*, what_if::*, why::*};
