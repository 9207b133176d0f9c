//! The socket: every command as a JSON-RPC 2.0 method, served by whoever holds the home.

mod address;
mod client;
mod connection;
mod lines;
mod message;
mod server;

pub(crate) use client::{Client, NotStarted};
pub(crate) use message::Hello;
pub(crate) use server::Server;
