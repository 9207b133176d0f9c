#![doc = include_str!("../../docs/embedding.md")]

#[doc = include_str!("../../docs/guides/embedding.md")]
pub mod guide {}
