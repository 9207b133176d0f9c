//! State rebuilt from a snapshot and the events after it.
