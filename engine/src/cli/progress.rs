//! Showing a turn as it happens, and dealing with its questions and with Ctrl-C.

use std::collections::VecDeque;

use futures_util::{
    FutureExt,
    future::{LocalBoxFuture, OptionFuture},
};
use serde_json::Value;
use silica_core::Result;
use silica_events::{Answer, Seq};
use tokio::sync::mpsc;

use super::{
    Session,
    failure::Outcome,
    input,
    output::{Style, To},
    plain, question,
};
use crate::commands::{Approval, Asked, Cancel, Command, Update};

const BUFFERED_UPDATES: usize = 256;
const CALL_COLUMNS: usize = 100;

/// How much of a turn is shown while it runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only what needs the user.
    Questions,
    /// Its calls too, on stderr.
    Steps,
    /// Its words too, on stdout as they are written.
    Words,
}

/// One turn, or one call, on the screen.
pub struct Progress<'a> {
    session: &'a Session,
    detail: Detail,
    turn: Option<Seq>,
    /// Where a line was left unfinished, and in what style.
    open_line: Option<(To, Style)>,
    /// The pieces shown of the response that is being written.
    streamed: String,
    /// The last response that was shown whole.
    said: String,
    waiting: VecDeque<Approval>,
    /// The question that is on the screen.
    asking: Option<Seq>,
}

impl<'a> Progress<'a> {
    pub fn new(session: &'a Session, detail: Detail) -> Self {
        let (streamed, said, waiting) = Default::default();
        Self { session, detail, turn: None, open_line: None, streamed, said, waiting, asking: None }
    }

    /// Runs a command that yields updates. The first Ctrl-C cancels its turn; a second stops the program.
    pub async fn follow<C: Command<Item = Update>>(&mut self, command: C) -> Outcome<Result<C::Output>> {
        let Session { link, signals, .. } = self.session;
        let (sender, mut updates) = mpsc::channel(BUFFERED_UPDATES);
        let mut running = std::pin::pin!(link.run_with(command, Some(sender)));
        let (mut interrupt, mut dialogue) = (None, None::<LocalBoxFuture<'_, ()>>);
        let mut cancelling = None;
        let output = loop {
            if self.asking.is_none() {
                dialogue = self.next_question()?.map(|approval| question::put(link, approval).boxed_local());
            }
            tokio::select! {
                biased;
                Some(()) = OptionFuture::from(dialogue.as_mut()) => self.asking = None,
                Some(update) = updates.recv() => {
                    if let Update::Accepted { .. } = update {
                        interrupt = Some(signals.catch_interrupt());
                    }
                    self.show(update)?;
                }
                output = &mut running => break output,
                Some(_) = OptionFuture::from(interrupt.as_mut()) => {
                    (interrupt, self.asking, self.open_line) = (None, None, Some((To::Stderr, Style::Plain)));
                    self.waiting.clear();
                    cancelling = self.turn.map(|turn| link.run(Cancel { turn }).boxed_local());
                }
                Some(_) = OptionFuture::from(cancelling.as_mut()) => cancelling = None,
            }
        };
        while let Ok(update) = updates.try_recv() {
            self.show(update)?;
        }
        self.end_line()?;
        Ok(output)
    }

    fn next_question(&mut self) -> Outcome<Option<Approval>> {
        while let Some(approval) = self.waiting.pop_front() {
            self.end_line()?;
            if input::is_interactive() {
                self.asking = Some(approval.id);
                return Ok(Some(approval));
            }
            question::explain(&self.session.link, &approval);
        }
        Ok(None)
    }

    fn show(&mut self, update: Update) -> Outcome {
        match update {
            Update::Accepted { turn } => self.turn = Some(turn),
            Update::Question { approval } => self.waiting.push_back(approval),
            Update::Answered { id, answer } => self.closed(id, answer)?,
            Update::Text { text } if self.detail == Detail::Words => {
                let text = if self.streamed.is_empty() { text.trim_start() } else { &text };
                self.streamed.push_str(text);
                self.piece(To::Stdout, Style::Plain, text)?;
            }
            Update::Reasoning { text } if self.detail == Detail::Words => {
                self.piece(To::Stderr, Style::Dim, &text)?
            }
            Update::Said { text } if self.detail == Detail::Words => self.said(text.trim())?,
            Update::Retrying { message, fallback } => {
                self.streamed.clear();
                let next =
                    fallback.map_or_else(|| "again".to_owned(), |profile| format!("the profile {profile}"));
                self.line(Style::Warning, &format!("{}; trying {next}", plain::line(&message, 300)))?;
            }
            _ if self.detail == Detail::Questions => {}
            Update::Summarising => self.line(Style::Dim, "· summarising older turns to make room")?,
            Update::ToolCalled { tool, arguments, .. } => {
                self.line(Style::Dim, &format!("→ {}", call(&tool, &arguments)))?;
            }
            Update::ToolFinished { tool, result, .. } => match result.into_result() {
                Ok(result) => {
                    self.line(Style::Dim, &format!("  ✓ {}", plain::line(&fields(&result), CALL_COLUMNS)))?
                }
                Err(error) => {
                    self.line(Style::Bad, &format!("  ✗ {}", plain::line(&format!("{tool}: {error}"), 300)))?
                }
            },
            _ => {}
        }
        Ok(())
    }

    fn closed(&mut self, id: Seq, answer: Answer) -> Outcome {
        self.waiting.retain(|approval| approval.id != id);
        if self.asking.take_if(|asking| *asking == id).is_some() || !input::is_interactive() {
            let how = match answer {
                Answer::Allowed => "was allowed",
                Answer::Denied => "was denied",
                Answer::TimedOut => "timed out",
                Answer::Withdrawn => "was withdrawn",
            };
            self.line(Style::Dim, &format!("Question {id} {how}."))?;
        }
        Ok(())
    }

    /// Completes a response of which pieces may be missing.
    fn said(&mut self, text: &str) -> Outcome {
        let streamed = std::mem::take(&mut self.streamed);
        if streamed.trim() != text {
            let rest = text.strip_prefix(&streamed);
            if rest.is_none() {
                self.end_line()?;
            }
            self.piece(To::Stdout, Style::Plain, rest.unwrap_or(text))?;
        }
        text.clone_into(&mut self.said);
        self.end_line()
    }

    fn piece(&mut self, to: To, style: Style, text: &str) -> Outcome {
        if text.is_empty() {
            return Ok(());
        }
        if self.open_line != Some((to, style)) {
            self.end_line()?;
        }
        self.open_line = (!text.ends_with('\n')).then_some((to, style));
        to.write(style, text)
    }

    fn end_line(&mut self) -> Outcome {
        self.open_line.take().map_or(Ok(()), |(to, _)| to.line(Style::Plain, ""))
    }

    fn line(&mut self, style: Style, text: &str) -> Outcome {
        self.end_line()?;
        To::Stderr.line(style, text)
    }

    /// Shows the reply, unless it was streamed, and beside it what the reply may keep quiet about.
    pub fn reply(&mut self, asked: &Asked) -> Outcome {
        let reply = asked.reply.as_deref().unwrap_or_default().trim();
        if self.session.out.json {
            super::output::json(asked)?;
        } else if reply != self.said {
            To::Stdout.line(Style::Plain, reply)?;
        }
        if asked.cut {
            self.line(Style::Warning, "The reply was cut off at the model's output limit.")?;
        }
        asked.failed_calls.iter().try_for_each(|failed| {
            let what = format!(
                "Call {} to {} failed ({}): {}",
                failed.call, failed.tool, failed.error.code, failed.error
            );
            self.line(Style::Warning, &plain::line(&what, 600))
        })
    }
}

/// A call in one line.
pub fn call(tool: &str, arguments: &Value) -> String {
    plain::line(&format!("{tool} {}", fields(arguments)), CALL_COLUMNS)
}

/// An object as `name=value` words, with its `action` bare and its empty fields left out.
pub fn fields(value: &Value) -> String {
    let Value::Object(fields) = value else {
        return value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    };
    let word = |(name, value): (&String, &Value)| match value {
        Value::Null => None,
        Value::Array(items) if items.is_empty() => None,
        Value::String(action) if name == "action" => Some(action.clone()),
        Value::String(word) if !word.is_empty() && !word.contains(char::is_whitespace) => {
            Some(format!("{name}={word}"))
        }
        other => Some(format!("{name}={other}")),
    };
    fields.iter().filter_map(word).collect::<Vec<_>>().join(" ")
}
