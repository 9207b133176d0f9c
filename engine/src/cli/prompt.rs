//! `chat` reads its messages from a line editor, a plain terminal or a pipe.

use std::{
    io::{self, BufRead, Read},
    sync::{Arc, mpsc as blocking},
};

use parking_lot::Mutex;
use rustyline::{
    CompletionType, Config, Editor, ExternalPrinter, error::ReadlineError, history::DefaultHistory,
};
use silica_core::{Error, Result};
use tokio::sync::{Mutex as AsyncMutex, mpsc};

use super::{
    input,
    mentions::Completion,
    output::{Style, To},
};

const PROMPT: &str = "> ";
const LONGEST_LINE_BYTES: u64 = 16 << 20;
const REMEMBERED_LINES: usize = 1000;
/// This sequence ends the mode in which a terminal marks pasted text.
const BRACKETED_PASTE_OFF: &str = "\x1b[?2004l";

type LineEditor = Editor<Completion, DefaultHistory>;

pub enum Prompt {
    /// The editor writes no history file. Earlier runs' messages come from the log, which masks and forgets them.
    Editor {
        editor: Arc<Mutex<LineEditor>>,
        above: Option<blocking::Sender<String>>,
    },
    /// The input is a terminal, but stdout is redirected.
    Terminal,
    Pipe(AsyncMutex<mpsc::Receiver<Result<String>>>),
}

impl Prompt {
    pub fn new() -> Self {
        if !input::is_interactive() {
            return Self::pipe();
        }
        To::Stdout.is_terminal().then(Self::editor).flatten().unwrap_or(Self::Terminal)
    }

    fn editor() -> Option<Self> {
        let config = Config::builder()
            .max_history_size(REMEMBERED_LINES)
            .ok()?
            .completion_type(CompletionType::List)
            .build();
        let mut editor = LineEditor::with_config(config).ok()?;
        // Printing can block until the editor next reads, so it gets a thread of its own.
        let above = editor.create_external_printer().ok().map(|mut printer| {
            let (above, texts) = blocking::channel();
            std::thread::spawn(move || texts.into_iter().try_for_each(|text| printer.print(text)));
            above
        });
        Some(Self::Editor { editor: Arc::new(Mutex::new(editor)), above })
    }

    fn pipe() -> Self {
        let (sender, lines) = mpsc::channel(1);
        std::thread::spawn(move || {
            while let Some(line) = piped_line().transpose() {
                let failed = line.is_err();
                if sender.blocking_send(line).is_err() || failed {
                    break;
                }
            }
        });
        Self::Pipe(AsyncMutex::new(lines))
    }

    /// Sets the messages that the Up key brings back, oldest first.
    pub fn remember(&self, messages: impl IntoIterator<Item = String>) {
        if let Self::Editor { editor, .. } = self {
            messages.into_iter().for_each(|message| _ = editor.lock().add_history_entry(message));
        }
    }

    /// Returns the next message, or `None` at the end of input. The editor starts with `typed` on its line.
    pub async fn next(&self, typed: String, completion: Completion) -> Result<Option<String>> {
        match self {
            Self::Pipe(lines) => lines.lock().await.recv().await.transpose(),
            Self::Terminal => Ok(input::answer(PROMPT).await),
            Self::Editor { editor, .. } => {
                let editor = Arc::clone(editor);
                editor.lock().set_helper(Some(completion));
                input::save_terminal();
                let edited = tokio::task::spawn_blocking(move || edit(&mut editor.lock(), typed)).await;
                edited.map_err(|error| Error::failed(format!("the line editor crashed: {error}")))?
            }
        }
    }

    /// Shows text that is styled already, without disturbing the line that is being typed.
    pub fn show_above(&self, styled: String) {
        match self {
            Self::Editor { above: Some(above), .. } => drop(above.send(styled)),
            _ => drop(To::Stderr.write_verbatim(&styled)),
        }
    }
}

impl Drop for Prompt {
    fn drop(&mut self) {
        if matches!(self, Self::Editor { editor, .. } if editor.is_locked()) {
            let _ = To::Stdout.write_verbatim(BRACKETED_PASTE_OFF).and(To::Stdout.line(Style::Plain, ""));
        }
    }
}

/// Reads one message. A line that ends in a backslash continues on the next.
fn edit(editor: &mut LineEditor, mut typed: String) -> Result<Option<String>> {
    let mut message = String::new();
    loop {
        match editor.readline_with_initial(
            if message.is_empty() { PROMPT } else { "… " },
            (&std::mem::take(&mut typed), ""),
        ) {
            Ok(line) => match line.strip_suffix('\\') {
                Some(start) => message.extend([start, "\n"]),
                None => return Ok(Some(message + &line)),
            },
            Err(ReadlineError::Interrupted) => {
                message.clear();
                let _ = To::Stderr.line(Style::Dim, "Ctrl-D or /quit leaves.");
            }
            Err(ReadlineError::Eof) => return Ok(None),
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                let _ = To::Stderr.line(Style::Bad, "That was not UTF-8; set the terminal to it.");
            }
            Err(error) => return Err(Error::failed(format!("can't read from the terminal: {error}"))),
        }
    }
}

fn piped_line() -> Result<Option<String>> {
    let mut line = String::new();
    match io::stdin().lock().take(LONGEST_LINE_BYTES).read_line(&mut line) {
        Ok(0) => Ok(None),
        Ok(bytes) if bytes as u64 == LONGEST_LINE_BYTES => {
            Err(Error::limit(format!("a line of the input has more than {} MiB", LONGEST_LINE_BYTES >> 20)))
        }
        Ok(_) => Ok(Some(line.trim_start_matches('\u{feff}').trim_end().to_owned())),
        Err(error) => Err(Error::invalid(format!("can't read the input: {error}"))),
    }
}
