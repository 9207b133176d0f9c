//! The converters, on small documents that are written out here.

mod feeds;
mod office;
mod pages;
mod writing;
