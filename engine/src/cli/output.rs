//! The only way to stdout and stderr. All text is made [plain] on the way.

use std::{
    io::{self, IsTerminal, Write},
    sync::LazyLock,
};

use chrono::Local;
use serde::Serialize;
use silica_core::Error;
use silica_events::Timestamp;

use super::{
    failure::{Failure, Outcome},
    plain,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    Dim,
    Strong,
    Good,
    Warning,
    Bad,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum To {
    Stdout,
    Stderr,
}

impl To {
    pub fn is_terminal(self) -> bool {
        static TERMINALS: LazyLock<[bool; 2]> =
            LazyLock::new(|| [io::stdout().is_terminal(), io::stderr().is_terminal()]);
        TERMINALS[self as usize]
    }

    /// `text` made plain, and styled if this is a terminal that wants colours.
    pub fn styled(self, style: Style, text: &str) -> String {
        static COLOURS: LazyLock<bool> = LazyLock::new(|| {
            std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
                && std::env::var_os("TERM").is_some_and(|name| name != "dumb")
        });
        let code = match style {
            Style::Dim => 2,
            Style::Strong => 1,
            Style::Good => 32,
            Style::Warning => 33,
            Style::Bad => 31,
            Style::Plain => return plain::prose(text),
        };
        let text = plain::prose(text);
        if *COLOURS && self.is_terminal() { format!("\x1b[{code}m{text}\x1b[0m") } else { text }
    }

    pub fn write(self, style: Style, text: &str) -> Outcome {
        self.write_verbatim(&self.styled(style, text))
    }

    pub fn line(self, style: Style, text: &str) -> Outcome {
        self.write_verbatim(&(self.styled(style, text) + "\n"))
    }

    /// For text that is plain already, or bound for a file.
    pub fn write_verbatim(self, text: &str) -> Outcome {
        let write = |to: &mut dyn Write| to.write_all(text.as_bytes()).and_then(|()| to.flush());
        if self == Self::Stderr {
            // Diagnostics that can't be shown are no reason to stop.
            let _ = write(&mut io::stderr().lock());
            return Ok(());
        }
        write(&mut io::stdout().lock()).map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => Failure::PipeClosed,
            _ => Error::failed(format!("can't write the output: {error}")).into(),
        })
    }
}

/// Writes a line to stderr.
pub fn note(style: Style, text: &str) {
    let _ = To::Stderr.line(style, text);
}

/// Writes a value as one line of JSON.
pub fn json(value: &impl Serialize) -> Outcome {
    let json = serde_json::to_string(value).map_err(|error| Error::failed(error.to_string()))?;
    To::Stdout.write_verbatim(&(plain::json(&json) + "\n"))
}

/// A time on this machine's clock.
pub fn local_time(time: Timestamp) -> String {
    time.to_utc().with_timezone(&Local).format("%Y-%m-%d %H:%M:%S").to_string()
}

/// `1 turn`, `2 turns`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// A command's result, for people or with `--json` for programs.
#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn value<T: Serialize>(self, value: &T, for_people: impl FnOnce(&T) -> String) -> Outcome {
        if self.json { json(value) } else { To::Stdout.line(Style::Plain, for_people(value).trim_end()) }
    }

    /// A list. People are told `none` on stderr if it is empty.
    pub fn list<T: Serialize>(
        self,
        items: &[T],
        none: &str,
        for_people: impl FnOnce(&[T]) -> Outcome,
    ) -> Outcome {
        if self.json {
            return items.iter().try_for_each(json);
        }
        if items.is_empty() { To::Stderr.line(Style::Dim, none) } else { for_people(items) }
    }
}
