//! Reading single keys while a turn runs.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
};

use nix::{
    poll::{PollFd, PollFlags, poll},
    sys::termios::{self, LocalFlags, SetArg, SpecialCharacterIndices, Termios},
};
use tokio::io::{Interest, unix::AsyncFd};

use super::{input, plain};

const ESCAPE: u8 = 0x1b;
/// An escape that nothing follows for this long is the Esc key, and not the start of another key's sequence.
const SEQUENCE_MILLISECONDS: u8 = 25;
const MOST_BYTES_AT_ONCE: usize = 1 << 20;

/// While this exists, the terminal passes each key on at once and doesn't echo it.
pub struct Keyboard {
    terminal: AsyncFd<OwnedFd>,
    before: Termios,
}

/// What the user has pressed.
pub enum Keys {
    Escape,
    Text(String),
    /// The terminal is gone.
    Closed,
}

impl Keyboard {
    #[allow(deprecated, reason = "`with_interest` is unsound only if its value doesn't own the descriptor")]
    pub fn listen() -> Option<Self> {
        input::save_terminal();
        let terminal = io::stdin().as_fd().try_clone_to_owned().ok()?;
        let (before, terminal) =
            (termios::tcgetattr(&terminal).ok()?, AsyncFd::with_interest(terminal, Interest::READABLE).ok()?);
        let mut modes = before.clone();
        modes.local_flags -= LocalFlags::ECHO | LocalFlags::ICANON;
        modes.control_chars[SpecialCharacterIndices::VMIN as usize] = 1;
        termios::tcsetattr(&terminal, SetArg::TCSANOW, &modes).ok()?;
        Some(Self { terminal, before })
    }

    /// Waits for keys, and returns all that have come. Dropping the future loses none.
    pub async fn next(&self) -> Keys {
        let (mut bytes, mut buffer) = (Vec::new(), [0; 4096]);
        while !self.has_input(0) {
            let Ok(mut ready) = self.terminal.readable().await else { return Keys::Closed };
            ready.clear_ready();
        }
        loop {
            let Ok(count @ 1..) = nix::unistd::read(&self.terminal, &mut buffer) else { return Keys::Closed };
            bytes.extend_from_slice(buffer.split_at(count).0);
            // A long paste comes in several parts.
            let is_unfinished = bytes.ends_with(&[ESCAPE]) || count > 64 || str::from_utf8(&bytes).is_err();
            let wait = if is_unfinished { SEQUENCE_MILLISECONDS } else { 0 };
            if bytes.len() >= MOST_BYTES_AT_ONCE || !self.has_input(wait) {
                break;
            }
        }
        if bytes.ends_with(&[ESCAPE]) {
            return Keys::Escape;
        }
        Keys::Text(plain::without_sequences(&String::from_utf8_lossy(&bytes)))
    }

    fn has_input(&self, within_milliseconds: u8) -> bool {
        poll(&mut [PollFd::new(self.terminal.as_fd(), PollFlags::POLLIN)], within_milliseconds) == Ok(1)
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(&self.terminal, SetArg::TCSANOW, &self.before);
    }
}

/// Edits a line with the keys that came together, and returns the lines that Enter has finished. A line break with
/// more text after it is part of a paste, and finishes only a command.
pub fn edit(line: &mut String, keys: &str) -> Vec<String> {
    let (mut finished, mut keys) = (Vec::new(), keys.chars().peekable());
    while let Some(key) = keys.next() {
        match key {
            '\n' | '\r' if line.ends_with('\\') => line.replace_range(line.len() - 1.., "\n"),
            '\n' | '\r' if keys.peek().is_some() && !line.starts_with('/') => line.push('\n'),
            '\n' | '\r' => finished.push(std::mem::take(line)),
            '\x7f' | '\x08' => _ = line.pop(),
            // These are Ctrl-U, Ctrl-W and Ctrl-D.
            '\x15' => line.clear(),
            '\x17' => line.truncate(line.trim_end().rfind([' ', '\n']).map_or(0, |at| at + 1)),
            '\x04' if line.is_empty() => finished.push("/quit".to_owned()),
            key if key == '\t' || !key.is_control() => line.push(key),
            _ => {}
        }
    }
    finished.retain(|line| !line.trim().is_empty());
    finished
}
