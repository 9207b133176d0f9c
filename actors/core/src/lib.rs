//! The core of the engine: entities, beings, prompts, model calls, tool calls, the gate and the supervisors.
//!
//! [`Core`] is the handle to a running engine. Everything else is a feature, which adds its parts to a
//! [`Registry`] before the engine starts. The core calls those parts through traits and imports no feature.

pub mod being;
pub mod blocking;
pub mod copy;
pub mod directory;
pub mod entities;
mod error;
pub mod forget;
pub mod gate;
mod home;
pub mod inbox;
mod lifecycle;
pub mod lineage;
pub mod live;
pub mod location;
pub mod model;
pub mod outbound;
pub mod prompt;
mod registry;
mod runtime;
pub mod seal;
pub mod secrets;
pub mod settings;
mod startup;
pub mod supervisor;
pub mod text;
pub mod tool;
pub mod turn;
pub mod undo;
pub mod when;

pub use directory::USER;
pub use error::{Error, Result};
pub use home::Home;
pub use lifecycle::Lifecycle;
pub use registry::Registry;
pub use runtime::Core;
pub use startup::Options;
