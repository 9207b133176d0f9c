//! The kit for end-to-end tests: a scripted model, and an engine with a movable clock that can be
//! crashed after any event.

pub mod client;
pub mod fuzz;
mod inspect;
mod instant_model;
mod loops;
mod model;
mod probe;
mod providers;
mod rig;
mod script;
pub mod simulation;
pub mod site;
pub mod socket;
pub mod telegram;
mod traces;
pub mod year;

pub use instant_model::InstantModel;
pub use loops::kill_loop;
pub use model::ScriptedModel;
pub use probe::Probe;
pub use rig::{Rig, Setup, at_every_crash_point, retry_of};
pub use script::{Say, Seen, call, calls, http, say, say_and_call, steps};
pub use serde_json::{Value, json};
pub use traces::files_holding;
