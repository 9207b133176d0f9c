//! Tests of the log's public interface, with one module for each behaviour.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod appending;
mod compaction;
mod crash_points;
mod damage;
mod erasure;
mod finding;
mod fixture;
mod full_disk;
mod histories;
mod kills;
mod large_bodies;
mod mount;
mod open_work;
mod power_cut;
mod redaction;
