//! Silica's ways out. Each asks the gate before it acts.

pub mod files;
