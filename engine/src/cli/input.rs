//! These functions read answers from the terminal, and text from files and pipes.

use std::{
    io::{self, IsTerminal, Read},
    os::fd::AsFd,
    path::Path,
};

use nix::{
    poll::{PollFd, PollFlags, poll},
    sys::termios::{self, FlushArg, LocalFlags, SetArg, Termios},
};
use parking_lot::Mutex;
use silica_core::{Error, Result};
use tokio::sync::oneshot;

use super::output::{Style, To};
use crate::commands::SecretValue;

const LONGEST_TEXT_BYTES: u64 = 16 << 20;
/// The thread that waits for an answer checks this often whether it was cancelled.
const POLL_MILLISECONDS: u8 = 50;

/// These were the terminal's modes before this process changed them.
static ORIGINAL_MODES: Mutex<Option<Termios>> = Mutex::new(None);

/// Returns whether the user can be asked on a terminal.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && To::Stderr.is_terminal()
}

/// Saves the terminal's modes before something changes them.
pub fn save_terminal() {
    let mut original = ORIGINAL_MODES.lock();
    *original = original.take().or_else(|| termios::tcgetattr(io::stdin()).ok());
}

/// Puts the terminal's modes back, which matters if a signal came in the middle of a prompt.
pub fn restore_terminal() {
    if let Some(modes) = ORIGINAL_MODES.lock().take() {
        let _ = termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &modes);
    }
}

/// Forgets what was typed so far, so that it can't answer a question that the user has not seen.
pub fn discard_typed() {
    let _ = termios::tcflush(io::stdin(), FlushArg::TCIFLUSH);
}

/// Reads a trimmed line from the terminal, or `None` at the end of input. Dropping the future cancels the
/// read.
pub async fn answer(prompt: &str) -> Option<String> {
    let _ = To::Stderr.write(Style::Strong, prompt);
    let (sender, line) = oneshot::channel();
    std::thread::spawn(move || {
        if let Some(line) = read_line(|| !sender.is_closed()) {
            let _ = sender.send(line);
        }
    });
    let line = line.await.ok();
    if line.is_none() {
        let _ = To::Stderr.line(Style::Plain, "");
    }
    line
}

/// Asks a question whose answer is no unless the user types yes.
pub async fn confirms(question: &str) -> bool {
    discard_typed();
    answer(question).await.is_some_and(|answer| matches!(answer.to_lowercase().as_str(), "y" | "yes"))
}

/// Reads a line from the terminal without echoing it.
pub async fn hidden_answer(prompt: &str) -> Option<String> {
    save_terminal();
    let mut modes = termios::tcgetattr(io::stdin()).ok()?;
    modes.local_flags = (modes.local_flags - LocalFlags::ECHO) | LocalFlags::ECHONL;
    termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &modes).ok()?;
    let line = answer(prompt).await;
    restore_terminal();
    line
}

fn read_line(is_wanted: impl Fn() -> bool) -> Option<String> {
    let (stdin, mut line, mut byte) = (io::stdin(), Vec::new(), [0]);
    while !line.ends_with(b"\n") {
        let ready = poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], POLL_MILLISECONDS);
        if !is_wanted() {
            return None;
        }
        // The read is unbuffered, so that what follows the line is left for the next reader.
        if ready == Ok(1) {
            nix::unistd::read(&stdin, &mut byte).ok().filter(|&bytes| bytes == 1)?;
            line.extend(byte);
        }
    }
    Some(String::from_utf8_lossy(&line).trim().to_owned())
}

/// Reads the text of a file, or of stdin if the path is `-`.
pub async fn text(path: &Path) -> Result<String> {
    let (path, is_stdin) = (path.to_owned(), path == Path::new("-"));
    let name = if is_stdin { "the input".to_owned() } else { path.display().to_string() };
    let read = move || {
        let source: Box<dyn Read> =
            if is_stdin { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(LONGEST_TEXT_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let read = silica_core::blocking::blocking(move || Ok(read())).await?;
    let bytes = read.map_err(|error| Error::failed(format!("can't read {name}: {error}")))?;
    if bytes.len() as u64 > LONGEST_TEXT_BYTES {
        return Err(Error::limit(format!("{name} has more than {} MiB", LONGEST_TEXT_BYTES >> 20)));
    }
    decode(&bytes).ok_or_else(|| Error::invalid(format!("{name} is not text; save it as UTF-8")))
}

/// Decodes text and turns every line end into LF. It returns `None` for binary or damaged bytes.
fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, is_damaged) = silica_formats::encoding::decode(bytes, None);
    (!is_damaged && !text.contains('\0')).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Returns an environment variable, trimmed, unless it is blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub async fn is_dir(path: &Path) -> bool {
    tokio::fs::metadata(path).await.is_ok_and(|found| found.is_dir())
}

/// Reads a value from a hidden prompt, or all of stdin if that is not a terminal.
pub async fn secret(prompt: &str) -> Result<SecretValue> {
    Ok(SecretValue(if io::stdin().is_terminal() {
        hidden_answer(prompt).await.unwrap_or_default()
    } else {
        text(Path::new("-")).await?
    }))
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn text_is_read_as_editors_save_it() {
        let units = || "\u{feff}ä\r\n日😀".encode_utf16();
        for saved in [
            "ä\n日😀".into(),
            "ä\r日😀".into(),
            "\u{feff}ä\r\n日😀".into(),
            units().flat_map(u16::to_le_bytes).collect(),
            units().flat_map(u16::to_be_bytes).collect::<Vec<u8>>(),
        ] {
            assert_eq!(decode(&saved).as_deref(), Some("ä\n日😀"), "{saved:?}");
        }
        assert_eq!(decode(b"K\xe4se in Latin-1").as_deref(), Some("Käse in Latin-1"));
        for not_text in [&b"\xff\xfea"[..], b"a\0b\0"] {
            assert_eq!(decode(not_text), None);
        }
    }
}
