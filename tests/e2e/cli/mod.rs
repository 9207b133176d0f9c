//! The `silica` command, run as people and scripts run it.

pub(crate) mod binary;
