//! The tools that look after the collective: `config`, `silicon_manager` and `system`.

mod beings;
mod config;
mod system;
