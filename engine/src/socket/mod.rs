//! The socket: every command as a JSON-RPC 2.0 method, served by whoever holds the home.

mod address;
#[cfg(feature = "cli")]
mod client;
mod connection;
mod lines;
mod message;
mod outbox;
mod server;

pub(crate) use self::server::Server;
#[cfg(feature = "cli")]
pub(crate) use self::{
    client::{Client, NotStarted},
    message::Hello,
};
