//! replay_property
