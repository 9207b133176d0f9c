//! A running turn is displayed here, with its questions and its handling of Ctrl-C.

use std::{collections::VecDeque, time::Duration};

use futures_util::{
    FutureExt,
    future::{LocalBoxFuture, OptionFuture},
};
use silica_core::Result;
use silica_events::{Answer, Seq};
use tokio::sync::{mpsc, watch};

use super::{
    Outcome, Session, Style, To, inbox, input,
    pending::{Pending, WatchScope},
    plain,
    progress::Bar,
    question,
};
use crate::{
    commands::{Asked, Cancel, Command, Update},
    summary,
};

/// A call or its result is cut to this width.
const CALL_COLUMNS: usize = 100;
const BUFFERED_UPDATES: usize = 256;
/// A turn that takes longer than this may be blocked by another turn's question.
const WATCH_OTHER_QUESTIONS_AFTER: Duration = Duration::from_secs(1);

/// The detail says how much of a running turn is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only questions and warnings are shown.
    Questions,
    /// Tool calls are shown too, on stderr.
    Calls,
    /// The reply is also streamed to stdout.
    Text,
}

impl Detail {
    /// A pipe gets only the final reply, because a retry discards streamed text.
    pub fn for_output(session: &Session) -> Self {
        match (To::Stdout.is_terminal() && !session.out.json, To::Stderr.is_terminal()) {
            (true, true) => Self::Text,
            (false, true) => Self::Calls,
            (_, false) => Self::Questions,
        }
    }
}

/// Runs a command that is one turn and shows it to its end. The questions of `being` that block it are asked too.
pub async fn run(
    session: &Session,
    being: Option<&str>,
    command: impl Command<Item = Update, Output = Asked>,
) -> Outcome {
    let (sender, snapshots) = watch::channel(Default::default());
    let mut display = TurnDisplay::new(session, Detail::for_output(session));
    let mut pending = Pending::watching(snapshots).only_blocking();
    let watch_other_questions = async {
        let Some(being) = being else { return std::future::pending().await };
        tokio::time::sleep(WATCH_OTHER_QUESTIONS_AFTER).await;
        WatchScope::QuestionsOf(being).watch(&session.engine, sender).await
    };
    let asked = tokio::select! {
        asked = display.follow(command, &mut pending) => asked??,
        never = watch_other_questions => match never {},
    };
    display.reply(&asked)
}

/// This shows one turn or one call on the terminal.
pub struct TurnDisplay<'a> {
    session: &'a Session,
    detail: Detail,
    turn: Option<Seq>,
    cancelled: bool,
    /// The last line is unfinished on this stream and in this style.
    open_line: Option<(To, Style)>,
    /// This much of the current response has been shown.
    streamed: String,
    /// This is the last response that was shown completely.
    last_response: String,
    /// These updates wait while a question is on the screen.
    queued: VecDeque<Update>,
    bar: Option<Bar>,
    /// This is the question on the screen, and the future that reads its answer.
    asking: Option<(Seq, LocalBoxFuture<'a, ()>)>,
}

impl<'a> TurnDisplay<'a> {
    pub fn new(session: &'a Session, detail: Detail) -> Self {
        let (turn, cancelled, open_line, streamed, last_response, queued, bar, asking) = Default::default();
        Self { session, detail, turn, cancelled, open_line, streamed, last_response, queued, bar, asking }
    }

    /// Runs a command that yields updates. The first Ctrl-C cancels its turn; a second stops the program.
    pub async fn follow<C: Command<Item = Update>>(
        &mut self,
        command: C,
        pending: &mut Pending,
    ) -> Outcome<Result<C::Output>> {
        let Session { engine, signals, .. } = self.session;
        let (sender, mut updates) = mpsc::channel(BUFFERED_UPDATES);
        let mut running = std::pin::pin!(engine.run_with(command, Some(sender)));
        let (mut interrupt, mut cancelling) = (None, None);
        let output = loop {
            // Queued updates are handled first, so that a question that is already closed is not asked.
            if updates.is_empty() {
                self.show_waiting(pending)?;
            }
            tokio::select! {
                biased;
                Some(()) = OptionFuture::from(self.asking.as_mut().map(|(_, dialogue)| dialogue)) => self.asking = None,
                Some(_) = OptionFuture::from(interrupt.as_mut()) => {
                    (interrupt, self.asking, self.cancelled) = (None, None, true);
                    self.open_line = To::Stderr.is_terminal().then_some((To::Stderr, Style::Plain));
                    cancelling = self.turn.map(|turn| engine.run(Cancel { turn }).boxed_local());
                }
                Some(update) = updates.recv() => {
                    if let Update::Accepted { turn, .. } = update {
                        (self.turn, interrupt) = (Some(turn), Some(signals.catch_interrupt()));
                    }
                    self.handle(update, pending)?;
                }
                output = &mut running => break output,
                () = pending.refresh() => {}
                Some(_) = OptionFuture::from(cancelling.as_mut()) => cancelling = None,
            }
        };
        while let Ok(update) = updates.try_recv() {
            self.handle(update, pending)?;
        }
        pending.end_turn();
        self.stop_asking("stays open")?;
        self.show_queued()?;
        self.end_line().map(|()| output)
    }

    /// Between turns, shows the notices and asks the open questions. Ctrl-C skips a question.
    pub async fn show_pending(&mut self, pending: &mut Pending) -> Outcome {
        loop {
            self.show_waiting(pending)?;
            let Some((_, dialogue)) = &mut self.asking else { return Ok(()) };
            tokio::select! {
                biased;
                () = dialogue => self.asking = None,
                _ = self.session.signals.catch_interrupt() => self.stop_asking("stays open")?,
                () = pending.refresh() => {}
            }
        }
    }

    /// Returns whether the user stopped the turn.
    pub fn was_cancelled(&self) -> bool {
        self.cancelled
    }

    fn handle(&mut self, update: Update, pending: &mut Pending) -> Outcome {
        match update {
            Update::Question { approval } => pending.open(approval),
            Update::Answered { id, answer } => {
                pending.close(id);
                if self.asking.as_ref().is_some_and(|(asking, _)| *asking == id) {
                    self.stop_asking(match answer {
                        Answer::Allowed => "was allowed",
                        Answer::Denied => "was denied",
                        Answer::TimedOut => "timed out",
                        Answer::Withdrawn => "was withdrawn",
                    })?;
                }
            }
            Update::Accepted { conversation: Some(conversation), .. } => {
                pending.wait_for_turn_in(conversation)
            }
            update => self.queued.push_back(update),
        }
        self.show_queued()
    }

    /// Shows all that can be shown, up to the next question.
    fn show_waiting(&mut self, pending: &mut Pending) -> Outcome {
        if self.asking.as_ref().is_some_and(|(id, _)| !pending.is_open(*id)) {
            self.stop_asking("is closed")?;
        }
        self.show_queued()?;
        if self.asking.is_none() && self.open_line.is_none() && self.bar.is_none() {
            for notice in pending.take_notices() {
                To::Stderr.write_verbatim(&inbox::styled(To::Stderr, &notice))?;
            }
        }
        let engine = &self.session.engine;
        while self.asking.is_none() && !self.cancelled {
            let next =
                if input::is_interactive() { pending.next_to_ask() } else { pending.next_to_mention() };
            let Some(approval) = next else { break };
            self.end_line()?;
            if input::is_interactive() {
                let blocks = pending.is_blocked_by(&approval);
                self.asking = Some((approval.id, question::ask(engine, approval, blocks).boxed_local()));
            } else {
                question::explain(engine, &approval);
            }
        }
        Ok(())
    }

    fn stop_asking(&mut self, because_it: &str) -> Outcome {
        let Some((id, _)) = self.asking.take() else { return Ok(()) };
        input::discard_typed();
        // The prompt is overwritten; after the user's own answer, the line is empty anyway.
        To::Stderr.write_verbatim("\r")?;
        self.line(Style::Dim, &format!("Question {id} {because_it}."))
    }

    fn show_queued(&mut self) -> Outcome {
        while let Some(update) = self.queued.pop_front_if(|_| self.asking.is_none()) {
            self.show(update)?;
        }
        Ok(())
    }

    fn show(&mut self, update: Update) -> Outcome {
        match update {
            Update::Text { text } if self.detail == Detail::Text => {
                let text = if self.streamed.is_empty() { text.trim_start() } else { &text };
                self.streamed.push_str(text);
                self.write_part(To::Stdout, Style::Plain, text)?;
            }
            Update::Reasoning { text } if self.detail == Detail::Text => {
                self.write_part(To::Stderr, Style::Dim, &text)?
            }
            Update::Said { text } if self.detail == Detail::Text => self.finish_response(text.trim())?,
            Update::Retrying { message, fallback } => {
                self.streamed.clear();
                let next =
                    fallback.map_or_else(|| "again".to_owned(), |profile| format!("the profile {profile}"));
                self.line(Style::Warning, &format!("{}; trying {next}", plain::line(&message, 300)))?;
            }
            Update::Notice { text } => self.line(Style::Plain, &text)?,
            Update::Progress { what, done, total } => {
                let mut bar = self.bar.take().unwrap_or_else(Bar::new);
                self.end_line()?;
                bar.show(&what, done, total);
                self.bar = (done < total).then_some(bar);
            }
            _ if self.detail == Detail::Questions => {}
            Update::Summarising => self.line(Style::Dim, "· summarising older turns to make room")?,
            Update::ToolCalled { tool, arguments, .. } => {
                let call = plain::line(&format!("{tool} {}", summary::fields(&arguments)), CALL_COLUMNS);
                self.line(Style::Dim, &format!("→ {call}"))?;
            }
            Update::ToolFinished { tool, result, .. } => match result.into_result() {
                Ok(result) => self.line(
                    Style::Dim,
                    &format!("  ✓ {}", plain::line(&summary::fields(&result), CALL_COLUMNS)),
                )?,
                Err(error) => {
                    self.line(Style::Bad, &format!("  ✗ {}", plain::line(&format!("{tool}: {error}"), 300)))?
                }
            },
            _ => {}
        }
        Ok(())
    }

    /// Completes a response of which pieces may be missing.
    fn finish_response(&mut self, text: &str) -> Outcome {
        let streamed = std::mem::take(&mut self.streamed);
        if streamed.trim() != text {
            let rest = text.strip_prefix(&streamed);
            if rest.is_none() {
                self.end_line()?;
            }
            self.write_part(To::Stdout, Style::Plain, rest.unwrap_or(text))?;
        }
        text.clone_into(&mut self.last_response);
        self.end_line()
    }

    fn write_part(&mut self, to: To, style: Style, text: &str) -> Outcome {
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
        self.bar = None;
        self.open_line.take().map_or(Ok(()), |(to, _)| to.line(Style::Plain, ""))
    }

    fn line(&mut self, style: Style, text: &str) -> Outcome {
        self.end_line()?;
        To::Stderr.line(style, text)
    }

    /// Shows the reply unless it was streamed, and warns of a cut reply and of failed calls.
    pub fn reply(&mut self, asked: &Asked) -> Outcome {
        let reply = asked.reply.as_deref().unwrap_or_default().trim();
        if self.session.out.json {
            super::output::json(asked)?;
        } else if reply != self.last_response {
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
