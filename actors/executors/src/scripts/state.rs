//! The stored state of scripts: each being's code, its recent failures, and the known plugins.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use silica_core::{directory::Entry, entities::Addressed, inbox};
use silica_events::{
    Batch, BeingId, CodeRemoved, CodeRole, Draft, Event, HookFailed, HookRecovered, PluginExamined, Record,
    ScriptEvent, Seq, Stream, Topic,
};
use silica_snapshots::Entity;

/// Failures in a row of one function, after which a class is dropped and the user is told.
pub const MOST_FAILURES: u32 = 3;

/// The code of all beings, and the plugins.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scripts {
    code: BTreeMap<(BeingId, CodeRole), Code>,
    /// By file: its latest `plugin_examined`.
    plugins: BTreeMap<String, Seq>,
}

/// One piece of a being's code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Code {
    /// Its `code_installed` event.
    pub installed: Seq,
    /// How often in a row each of its functions has failed.
    pub failures: BTreeMap<String, u32>,
}

impl Entity for Scripts {
    const VERSION: u32 = 1;

    fn apply(&mut self, record: &Record) {
        let Some(Event::Script(event)) = &record.event else { return };
        match event {
            ScriptEvent::CodeInstalled(new) => {
                self.code.insert(
                    (new.being, new.role),
                    Code { installed: record.seq(), failures: BTreeMap::new() },
                );
            }
            ScriptEvent::CodeRemoved(removed) => drop(self.code.remove(&(removed.being, removed.role))),
            ScriptEvent::HookFailed(HookFailed { being, role, hook, .. }) => {
                self.code
                    .entry((*being, *role))
                    .and_modify(|code| *code.failures.entry(hook.clone()).or_default() += 1);
            }
            ScriptEvent::HookRecovered(HookRecovered { being, role, hook }) => {
                self.code
                    .entry((*being, *role))
                    .and_modify(|code| code.failures.retain(|failed, _| failed != hook));
            }
            ScriptEvent::PluginExamined(PluginExamined { file, .. }) => {
                self.plugins.insert(file.clone(), record.seq());
            }
        }
    }
}

impl Addressed for Scripts {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Scripts
    }
}

impl Scripts {
    /// A being's code in a role, if it has any.
    pub fn code(&self, being: BeingId, role: CodeRole) -> Option<&Code> {
        self.code.get(&(being, role))
    }

    /// The latest `plugin_examined` of a file.
    pub fn plugin(&self, file: &str) -> Option<Seq> {
        self.plugins.get(file).copied()
    }

    /// Removes a being's code in a role. Returns whether it had any.
    pub fn remove(&self, batch: &mut Batch<'_>, being: BeingId, role: CodeRole) -> bool {
        let had_code = self.code(being, role).is_some();
        if had_code {
            batch.add(Draft::new(Stream::Scripts, CodeRemoved { being, role, kept_failing: false }));
        }
        had_code
    }

    /// Records a failure of a function of the code `installed`, or its first success after one.
    ///
    /// A class that keeps failing is dropped. A callback is not: the default may allow more than it
    /// did, and a being could make it fail on purpose.
    pub fn ran(
        &self,
        batch: &mut Batch<'_>,
        entry: &Entry,
        (role, installed): (CodeRole, Seq),
        hook: String,
        failure: Option<String>,
    ) {
        let being = entry.id;
        let Some(code) = self.code(being, role).filter(|code| code.installed == installed) else { return };
        let before = code.failures.get(&hook).copied().unwrap_or(0);
        let Some(message) = failure else {
            if before > 0 {
                batch.add(
                    Draft::new(Stream::Scripts, HookRecovered { being, role, hook }).caused_by(installed),
                );
            }
            return;
        };
        if before >= MOST_FAILURES {
            return;
        }
        let failure = HookFailed { being, role, hook: hook.clone(), message: message.clone() };
        let failed = batch.add(Draft::new(Stream::Scripts, failure).caused_by(installed));
        if before + 1 == MOST_FAILURES {
            let result = match role {
                CodeRole::Class => {
                    batch.add(
                        Draft::new(Stream::Scripts, CodeRemoved { being, role, kept_failing: true })
                            .caused_by(failed),
                    );
                    "so it is back to its default behaviour"
                }
                CodeRole::Callback => {
                    "and each failure counts as \"ask\", or as \"denied\" while its code can't be opened"
                }
            };
            let text = format!(
                "{hook} of {} failed {MOST_FAILURES} times in a row, {result}. The last time: {message}",
                entry.name
            );
            inbox::post(batch, failed, Some(being), Topic::Failure, text);
        }
    }
}
