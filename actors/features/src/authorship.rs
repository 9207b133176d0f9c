//! Telling the gate which events wrote a timer or a task, so that what the user named in one is vouched for.

use silica_core::{Core, Result, gate::GateHooks};
use silica_events::{BeingId, Seq, TurnPurpose};

use crate::{
    timer::Timer,
    work::{project::Project, task::Tasks},
};

pub(crate) struct Authorship;

impl GateHooks for Authorship {
    fn written_in(&self, core: &Core, being: BeingId, subject: TurnPurpose) -> Result<Vec<Seq>> {
        match subject {
            TurnPurpose::Timer(id) => {
                core.entity::<Timer>(id).read(|timer| timer.set.into_iter().chain([id.0]).collect())
            }
            TurnPurpose::Task { task: id, project } => {
                let written = |tasks: &Tasks| {
                    let texts = tasks
                        .get(id)
                        .into_iter()
                        .flat_map(|task| task.dialogue.iter().chain([&task.description]));
                    texts.copied().chain([id.0]).collect()
                };
                match project {
                    Some(project) => core.entity::<Project>(project).read(|project| written(&project.tasks)),
                    None => core.entity::<Tasks>(being).read(written),
                }
            }
            _ => Ok(Vec::new()),
        }
    }
}
