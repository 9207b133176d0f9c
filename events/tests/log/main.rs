//! The log's behaviour through its public interface, one module for each.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod appending;
mod fixture;
