//! Pictures scaled and turned upright for a language model.
