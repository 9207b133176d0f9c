//! Silica runs a collective of AI agents, called beings. It can be killed at any instant and carry
//! on, and its log proves what happened.
//!
//! This crate is the `silica` command and the API for embedding the engine in a program of your own:
//!
//! ```no_run
//! # async fn example() -> silica::Result<()> {
//! let engine = silica::Engine::builder("my-home").open().await?;
//! println!("{}", engine.ask("curator", "Write hello to the file a.txt.").await?.reply);
//! engine.shut_down().await
//! # }
//! ```
//!
//! Everything that the engine can be told is a [command](commands), run with [`Engine::run`]. Add a
//! [`Tool`], a [`Model`](models::Model) or an [`AskHandler`] with the [`Builder`].

mod ask_handler;
pub mod audit;
mod builder;
pub mod cli;
pub mod commands;
#[cfg(feature = "console")]
pub mod console;
mod copy;
mod engine;
mod gist;
mod plain;
mod socket;

pub use ask_handler::AskHandler;
pub use async_trait::async_trait;
pub use builder::{Builder, OpenError};
pub use engine::Engine;
pub use silica_core::{
    Error, Result,
    tool::{Call, CrashKind, Output, Scenarios, Spec, Tool},
};
pub use silica_events::{Clock, ErrorCode, Scenario, Seq, Timestamp};
pub use silica_models as models;
