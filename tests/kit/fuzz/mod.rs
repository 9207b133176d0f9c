//! Fuzz targets for Silica's own parsers. Each takes any bytes, and panics if an invariant is broken.
//!
//! The tests give them mutations of their seeds; `tests/fuzz/run` lets libFuzzer steer by coverage.

mod boards;
mod dates;
mod documents;
mod engine;
mod events;
mod markdown;
mod mutate;
mod plans;
mod repair;
mod skills;
mod socket;
mod stored;
mod streams;
mod tables;
mod texts;
mod times;

pub use mutate::mutations;

/// Tries one input, and says whether the parser accepted it.
pub type Check = Box<dyn FnMut(&[u8]) -> bool>;

/// A parser under test.
pub struct Target {
    pub name: &'static str,
    /// Inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    pub start: fn() -> Check,
}

pub const TARGETS: [Target; 21] = [
    Target { name: "repair", seeds: repair::seeds, start: || Box::new(repair::check) },
    Target { name: "streams", seeds: streams::seeds, start: || Box::new(streams::check) },
    Target { name: "dates", seeds: dates::seeds, start: || Box::new(dates::check) },
    Target { name: "events", seeds: events::seeds, start: || Box::new(events::check) },
    Target { name: "boards", seeds: boards::seeds, start: || engine::on_engine(boards::check) },
    Target { name: "socket", seeds: socket::lines, start: || engine::on_engine(socket::check_lines) },
    Target { name: "calls", seeds: socket::calls, start: || engine::on_engine(socket::check_call) },
    Target { name: "times", seeds: times::seeds, start: || Box::new(times::check) },
    Target { name: "plans", seeds: plans::seeds, start: plans::start },
    Target { name: "skills", seeds: skills::seeds, start: || engine::on_engine(skills::check) },
    Target { name: "splitting", seeds: markdown::seeds, start: markdown::start_splitting },
    Target { name: "writing", seeds: markdown::seeds, start: || Box::new(markdown::check_writing) },
    Target { name: "office", seeds: documents::packages, start: || Box::new(documents::check_package) },
    Target { name: "pdf", seeds: documents::pdfs, start: || Box::new(documents::check_pdf) },
    Target { name: "pages", seeds: documents::pages, start: || Box::new(documents::check_page) },
    Target { name: "csv", seeds: tables::seeds, start: || engine::on_engine(tables::check) },
    Target { name: "shell", seeds: texts::command_lines, start: || Box::new(texts::check_command_line) },
    Target { name: "addresses", seeds: texts::addresses, start: || Box::new(texts::check_addresses) },
    Target { name: "forgetting", seeds: texts::spellings, start: || Box::new(texts::check_spelling) },
    Target { name: "archive", seeds: stored::flips, start: stored::start_archive },
    Target { name: "backups", seeds: stored::entries, start: stored::start_backup },
];

/// Each line of a text, as an input.
fn each_line(text: &str) -> Vec<Vec<u8>> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(Into::into).collect()
}
