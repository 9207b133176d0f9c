//! Timers, and the scheduler that fires them.
//!
//! A timer's next occurrence is a row of open work in the log. A firing closes that row in the same batch
//! as the delivery and the next row, so each occurrence fires once, and a waiting timer costs only its row.

mod clock;
mod copy;
mod cron;
mod edit;
mod firing;
mod grants;
mod hooks;
mod index;
mod lookup;
mod name;
mod needs;
mod parse;
mod phrase;
mod requests;
mod run;
mod schedule;
mod scheduler;
mod script;
mod state;
mod undo;
mod views;
mod words;

use std::sync::Arc;

use silica_core::{Lifecycle, Registry, copy::CopyHooks, turn::TurnHooks, undo::Undo};
use silica_events::Stream;

pub use edit::{CreateTimer, UpdateTimer};
pub use index::Timers;
pub use needs::Need;
pub use parse::read_time;
pub use requests::{DeleteTimer, ListTimerRuns, ListTimers, PauseTimer, ResumeTimer, RunTimer};
pub(crate) use run::{NOTHING, is_news};
pub use script::ScriptSyntax;
pub use state::{Timer, TimerStatus};
pub use views::{ChangedTimer, LocalTime, RunStatus, RunView, ScheduledTimer, StartedRun, TimerView};

/// Adds timers.
pub(crate) fn register(registry: &mut Registry) {
    registry.actions::<requests::TimerAction>(requests::spec());
    registry.entity::<Timers>(|stream| stream == Stream::Timers);
    registry.entity::<Timer>(|stream| matches!(stream, Stream::Timer(_)));
    let hooks = Arc::new(hooks::TimerHooks::default());
    registry.add::<dyn TurnHooks>(hooks.clone());
    registry.add::<dyn Lifecycle>(hooks);
    registry.add::<dyn silica_core::inbox::OriginNames>(Arc::new(name::TimerNames));
    registry.add::<dyn CopyHooks>(Arc::new(copy::PauseInCopies));
    registry.add::<dyn Undo>(Arc::new(undo::TimerUndo));
}
