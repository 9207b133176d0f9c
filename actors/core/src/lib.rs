//! Silica's actors: beings, their turns, the gate and the supervisors.
//!
//! [`Core`] is the handle to all of it. State is read and changed through [`Core::entity`]; tools
//! see a [`tool::Call`]; parts that a turn doesn't need in order to run plug in as an [`Extension`].

pub mod being;
pub mod board;
pub mod chat;
pub mod database;
pub mod directory;
pub mod entities;
mod error;
mod extension;
pub mod gate;
mod home;
pub mod inbox;
pub mod knowledge;
pub mod lineage;
pub mod memory;
pub mod model;
pub mod notebook;
pub mod project;
pub mod prompt;
mod runtime;
pub mod scripts;
pub mod search;
pub mod secrets;
pub mod settings;
pub mod supervisor;
pub mod task;
pub mod text;
pub mod timer;
pub mod tool;
pub mod undo;
pub mod when;

pub use error::{Error, Result};
pub use extension::Extension;
pub use home::Home;
pub use runtime::{Core, Options};

/// The extensions that every engine has, in the order that they are asked.
pub fn extensions() -> Vec<std::sync::Arc<dyn Extension>> {
    vec![
        project::extension(),
        task::extension(),
        board::extension(),
        chat::extension(),
        timer::extension(),
        memory::extension(),
        notebook::extension(),
        knowledge::extension(),
        database::extension(),
        search::extension(),
    ]
}

/// The id of the one user.
pub const USER: &str = "user-0";
