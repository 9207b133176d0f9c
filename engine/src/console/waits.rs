//! Which work waits for the user's answer to a question.

use std::sync::Arc;

use silica_events::{Seq, TaskId, TimerId};

use crate::commands::Approval;

/// The open questions, oldest first.
#[derive(Clone, Default)]
pub struct Waits(pub Arc<Vec<Approval>>);

impl Waits {
    pub fn turn(&self, turn: &Seq) -> bool {
        self.0.iter().any(|asked| asked.turn == Some(*turn))
    }

    pub fn task(&self, task: &TaskId) -> bool {
        self.work(&task.to_string())
    }

    pub fn timer(&self, timer: &TimerId) -> bool {
        self.work(&timer.to_string())
    }

    pub fn being(&self, name: &str) -> bool {
        self.0.iter().any(|asked| asked.being == name)
    }

    /// Takes the id of any kind of work.
    pub fn work(&self, id: &str) -> bool {
        self.0.iter().any(|asked| asked.work.as_deref() == Some(id))
    }
}
