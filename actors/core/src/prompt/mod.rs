//! Prompts: which stored parts a request gets, and how they are joined.
//!
//! [`fit`] chooses and may change with any release. [`join`] turns the choice into a prompt and never
//! changes, so a recorded request can be rebuilt without the code that chose it.

mod adjust;
mod binding;
mod budget;
mod fit;
mod join;
pub(crate) mod library;
mod records;
mod shown;
mod size;

use silica_events::Scenario;

pub use budget::Allowance;
pub use fit::{BYTES_PER_TOKEN, BriefingKind};
pub(crate) use fit::{Draft, Fitted, Target, TurnInputs, fit};
pub use join::join;
pub use library::Library;
pub(crate) use records::Reading;
pub use records::Records;

/// The tool that shows a model more tools.
pub const LOAD_TOOLS: &str = "load_tools";
/// The tool that reads the rest of a truncated result.
pub const READ_RESULT: &str = "read_result";

pub(crate) const SUMMARY_REQUEST: &str = include_str!("texts/summary_request.md");

/// Returns the instructions that follow the soul in a scenario's system prompt.
pub(crate) fn instructions(scenario: Scenario) -> &'static str {
    match scenario {
        Scenario::Chat => include_str!("texts/chat.md"),
        Scenario::Task => include_str!("texts/task.md"),
        Scenario::Timer => include_str!("texts/timer.md"),
        Scenario::MemoryCompression => include_str!("texts/memory_compression.md"),
        Scenario::Project => include_str!("texts/project.md"),
    }
    .trim_end()
}
