//! All writes to stdout and stderr go through this module, which escapes control characters.

use std::{
    io::{self, IsTerminal, Write},
    sync::LazyLock,
};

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
    Heading,
    Emphasis,
    Struck,
    Code,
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

    pub fn has_colours(self) -> bool {
        static COLOURS: LazyLock<bool> = LazyLock::new(|| {
            std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
                && std::env::var_os("TERM").is_some_and(|name| name != "dumb")
        });
        *COLOURS && self.is_terminal()
    }

    /// Escapes control characters in `text`, and styles it if this is a terminal with colours.
    pub fn styled(self, style: Style, text: &str) -> String {
        let code = match style {
            Style::Dim => "2",
            Style::Strong => "1",
            Style::Good => "32",
            Style::Warning => "33",
            Style::Bad => "31",
            Style::Heading => "1;4",
            Style::Emphasis => "3",
            Style::Struck => "9",
            Style::Code => "36",
            Style::Plain => return plain::prose(text),
        };
        let text = plain::prose(text);
        if self.has_colours() { format!("\x1b[{code}m{text}\x1b[0m") } else { text }
    }

    pub fn write(self, style: Style, text: &str) -> Outcome {
        self.write_verbatim(&self.styled(style, text))
    }

    pub fn line(self, style: Style, text: &str) -> Outcome {
        self.write_verbatim(&(self.styled(style, text) + "\n"))
    }

    /// Writes the text of a file: escaped on a terminal, and otherwise exactly as it is.
    pub fn write_file_text(self, text: &str) -> Outcome {
        if self.is_terminal() { self.write(Style::Plain, text) } else { self.write_verbatim(text) }
    }

    /// Writes text that is already escaped, or that goes to a file.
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

pub fn hint(text: &str) {
    note(Style::Dim, text);
}

pub fn warn(text: &str) {
    note(Style::Warning, text);
}

/// Writes a value as one line of JSON.
pub fn json(value: &impl Serialize) -> Outcome {
    let json = serde_json::to_string(value).map_err(|error| Error::failed(error.to_string()))?;
    To::Stdout.write_verbatim(&(plain::json(&json) + "\n"))
}

/// Formats a time in this machine's time zone.
pub fn local_time(time: Timestamp) -> String {
    silica_core::when::machine_zone().local(time.to_utc()).format("%Y-%m-%d %H:%M:%S").to_string()
}

/// Formats a number with its noun, such as `1 turn` or `2 turns`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// Quotes a word for a shell's command line.
pub fn shell_quote(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// This prints a command's result as text, or with `--json` as JSON.
#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn value<T: Serialize>(self, value: &T, as_text: impl FnOnce(&T) -> String) -> Outcome {
        if self.json { json(value) } else { To::Stdout.line(Style::Plain, as_text(value).trim_end()) }
    }

    /// Prints a list. Without `--json`, an empty list prints `none` on stderr.
    pub fn list<T: Serialize>(
        self,
        items: &[T],
        none: &str,
        as_text: impl FnOnce(&[T]) -> Outcome,
    ) -> Outcome {
        if self.json {
            return items.iter().try_for_each(json);
        }
        if items.is_empty() { To::Stderr.line(Style::Dim, none) } else { as_text(items) }
    }
}
