//! Timers, and the scheduler that fires them.
//!
//! A timer's next occurrence is a row of open work. Its firing closes that row in the same batch as
//! the delivery and the next row, so each occurrence fires once, and a timer that sleeps is only its row.

mod actions;
mod firing;
mod phrase;
mod request;
mod roster;
mod run;
mod schedule;
mod scheduler;
mod state;
mod undo;
mod view;

use std::sync::Arc;

use async_trait::async_trait;
use silica_events::{BeingId, Seq, Stream, Subject, log::Appended};

pub(crate) use actions::resume_paused_by_engine;
pub use actions::{create, delete, find, pause, rehearse, resume, visible};
pub use request::Request;
pub use roster::Timers;
pub(crate) use roster::active;
use scheduler::Agenda;
pub use state::{Status, Timer};
pub(crate) use undo::undo;
pub use view::{describe, describe_as, history};

use crate::{
    Core, Extension, Result,
    being::{Ending, Opening},
    entities::Rebuild,
};

pub(crate) fn extension() -> Arc<dyn Extension> {
    Arc::new(Timing::default())
}

#[derive(Default)]
struct Timing {
    agenda: Arc<Agenda>,
}

#[async_trait]
impl Extension for Timing {
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        let Subject::Timer(timer) = opening.message.subject else { return Ok(()) };
        run::open(core, timer, opening)
    }

    async fn close_turn(&self, core: &Core, ending: &Ending) -> Result<bool> {
        let subject = ending.message.as_ref().map(|message| message.subject);
        let Some(Subject::Timer(timer)) = subject else { return Ok(false) };
        run::close(core, timer, ending).await.map(|()| true)
    }

    async fn retire(&self, core: &Core, being: BeingId, cause: Seq) -> Result<()> {
        for timer in core.entity::<Timers>(()).read(|timers| timers.of(being).collect::<Vec<_>>())? {
            actions::cancel(core, timer, cause).await?;
        }
        Ok(())
    }

    fn rebuild(&self, stream: Stream) -> Option<Rebuild> {
        match stream {
            Stream::Timers => Some(Rebuild::of::<Timers>()),
            Stream::Timer(_) => Some(Rebuild::of::<Timer>()),
            _ => None,
        }
    }

    fn appended(&self, _core: &Core, appended: &Appended<'_>) {
        self.agenda.note(appended);
    }

    fn resume(&self, core: &Core) {
        core.tree.spawn(Arc::clone(&self.agenda).run(core.clone()));
    }
}
