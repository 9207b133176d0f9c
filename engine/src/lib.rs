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
//! | To | Use |
//! |---|---|
//! | Add beings, a [`Tool`], a [`Model`](models::Model) or an [`AskHandler`] | [`Builder`] |
//! | Manage beings, projects, tasks, timers and settings | [`Engine::perform`] with one of the [`requests`] |
//! | Do whatever the socket and the command line can | [`Engine::run`] with one of the [`commands`] |
//! | Follow what happens | [`Engine::subscribe`] and the types in [`events`] |
//! | Test your program without a model | [`testing`] |
//!
//! What is documented here only grows. The crates named `silica-…` are its inside, and may change.

#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, reason = "only the command line uses some private helpers")
)]

mod ask_handler;
pub mod audit;
mod builder;
mod channels;
#[cfg(feature = "cli")]
pub mod cli;
pub mod commands;
#[cfg(feature = "console")]
pub mod console;
mod copy;
mod declared;
mod engine;
pub mod events;
pub mod models;
mod plain;
#[cfg(feature = "cli")]
mod reading;
pub mod requests;
mod socket;
mod summary;
mod task;
mod temporary;
pub mod testing;
mod tool;
mod triggers;
mod wiring;
mod write_timeout;

pub use ask_handler::AskHandler;
pub use async_trait::async_trait;
pub use builder::{Builder, OpenError};
pub use engine::Engine;
pub use schemars;
pub use serde;
pub use serde_json;
pub use silica_core::{
    Error, Result,
    gate::exposure::Reach,
    supervisor::Standing,
    tool::{Output, Scenarios, Spec},
};
pub use silica_events::{
    Access, Answer, Answerer, BeingId, ChannelId, ChatId, Clock, ConversationId, Cost, ErrorCode, Hash,
    NoteText, Permission, PermissionType, ProjectId, ProjectStatus, Scenario, Seq, Step, TaskId, TimerId,
    Timestamp, Topic, TriggerId, Verdict, Visibility, Way,
};
pub use tool::{Call, CrashKind, Tool};
