//! What can happen in Silica, and the log that keeps it.
