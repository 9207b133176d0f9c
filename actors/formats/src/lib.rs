//! Converters between foreign formats and Markdown. They are pure functions from bytes to text and back.
//!
//! The readers recurse, and odd input can make them take much time and memory. The engine therefore runs them
//! in a child process with a large stack and with caps.

pub mod encoding;
mod error;
pub mod feed;
pub mod html;
mod markdown;
pub mod office;
pub mod write;

pub use error::{Error, Result};
pub use markdown::{Page, without_markup};
