//! The converters, on small documents that are written out here.
#![allow(clippy::unwrap_used)]

mod feeds;
mod office;
mod pages;
mod writing;
