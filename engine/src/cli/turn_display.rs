//! A running turn is displayed here, with its questions and the keys that are pressed meanwhile.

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
    keyboard::{self, Keyboard, Keys},
    pending::{Pending, WatchScope},
    plain, question,
    transcript::{Detail, Transcript},
};
use crate::commands::{AddMessage, Asked, Cancel, Command, Update};

const WHILE_WORKING: &str = "Working. Esc stops it; what you type reaches it at its next step.";
const BUFFERED_UPDATES: usize = 256;
/// A turn that takes longer than this may be blocked by another turn's question.
const WATCH_OTHER_QUESTIONS_AFTER: Duration = Duration::from_secs(1);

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

/// What the user typed during a turn, and the turn did not take.
#[derive(Default)]
pub struct Typed {
    /// These lines were finished with Enter.
    pub lines: VecDeque<String>,
    pub unfinished: String,
}

/// This shows one turn or one call on the terminal.
pub struct TurnDisplay<'a> {
    session: &'a Session,
    transcript: Transcript,
    turn: Option<Seq>,
    cancelled: bool,
    /// These updates wait while a question is on the screen.
    queued: VecDeque<Update>,
    /// This is the question on the screen, and the future that reads its answer.
    asking: Option<(Seq, LocalBoxFuture<'a, ()>)>,
    /// If this is set, keys are read while the turn runs.
    typed: Option<&'a mut Typed>,
    /// A question reads whole lines, so there is no keyboard while one is on the screen.
    keyboard: Option<Keyboard>,
}

impl<'a> TurnDisplay<'a> {
    pub fn new(session: &'a Session, detail: Detail) -> Self {
        let (turn, cancelled, queued, asking, typed, keyboard) = Default::default();
        Self {
            session,
            transcript: Transcript::new(detail),
            turn,
            cancelled,
            queued,
            asking,
            typed,
            keyboard,
        }
    }

    /// On a terminal, lets Esc stop the turn, and adds the lines that are typed to its message.
    pub fn reading_keys(self, typed: &'a mut Typed) -> Self {
        Self { typed: input::is_interactive().then_some(typed), ..self }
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
            let keyboard = self.keyboard.as_ref().filter(|_| self.turn.is_some());
            let mut stops = false;
            tokio::select! {
                biased;
                Some(()) = OptionFuture::from(self.asking.as_mut().map(|(_, dialogue)| dialogue)) => self.asking = None,
                Some(_) = OptionFuture::from(interrupt.as_mut()) => {
                    // The terminal has echoed the key, unless keys are being read.
                    if self.keyboard.is_none() && To::Stderr.is_terminal() {
                        To::Stderr.write_verbatim(if self.asking.is_some() { "\n" } else { "\x08\x08" })?;
                    }
                    (interrupt, stops) = (None, true);
                }
                Some(keys) = OptionFuture::from(keyboard.map(Keyboard::next)) => match keys {
                    Keys::Escape => stops = true,
                    Keys::Text(keys) => self.take_keys(&keys).await,
                    Keys::Closed => (self.typed, self.keyboard) = (None, None),
                },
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
            if stops && !self.cancelled {
                (self.asking, self.cancelled) = (None, true);
                cancelling = self.turn.map(|turn| engine.run(Cancel { turn }).boxed_local());
            }
        };
        while let Ok(update) = updates.try_recv() {
            self.handle(update, pending)?;
        }
        pending.end_turn();
        self.keyboard = None;
        self.stop_asking("stays open")?;
        self.show_queued()?;
        self.transcript.finish().map(|()| output)
    }

    /// Adds each finished line to the turn. A command, a line with files to attach, or one that comes too late is
    /// kept for afterwards.
    async fn take_keys(&mut self, keys: &str) {
        let (Some(typed), Some(turn)) = (&mut self.typed, self.turn) else { return };
        for line in keyboard::edit(&mut typed.unfinished, keys) {
            let has_files =
                line.split_whitespace().any(|word| word.starts_with('@') && word.contains(['.', '/']));
            let waits = self.cancelled || has_files || line.starts_with('/') || !typed.lines.is_empty();
            if !waits && self.session.engine.run(AddMessage { turn, message: line.clone() }).await.is_ok() {
                self.transcript.typed(&line);
            } else {
                self.transcript.line(Style::Dim, &format!("After this turn: {}", plain::line(&line, 60)));
                typed.lines.push_back(line);
            }
        }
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
        if self.asking.is_some() {
            return Ok(());
        }
        for notice in pending.take_notices() {
            self.transcript.clear()?;
            To::Stderr.write_verbatim(&inbox::styled(To::Stderr, &notice))?;
        }
        let engine = &self.session.engine;
        while self.asking.is_none() && !self.cancelled {
            let next =
                if input::is_interactive() { pending.next_to_ask() } else { pending.next_to_mention() };
            let Some(approval) = next else { break };
            self.transcript.clear()?;
            if input::is_interactive() {
                self.keyboard = None;
                let blocks = pending.is_blocked_by(&approval);
                self.asking = Some((approval.id, question::ask(engine, approval, blocks).boxed_local()));
            } else {
                question::explain(engine, &approval);
            }
        }
        let Some(typed) = self.typed.as_ref().filter(|_| self.asking.is_none()) else {
            return if self.asking.is_none() { self.transcript.draw("", "") } else { Ok(()) };
        };
        if self.keyboard.is_none() {
            self.keyboard = Keyboard::listen();
        }
        self.transcript.draw(&typed.unfinished, if self.cancelled { "Stopping." } else { WHILE_WORKING })
    }

    fn stop_asking(&mut self, because_it: &str) -> Outcome {
        let Some((id, _)) = self.asking.take() else { return Ok(()) };
        input::discard_typed();
        // The prompt is overwritten; after the user's own answer, the line is empty anyway.
        To::Stderr.write_verbatim("\r")?;
        self.transcript.line(Style::Dim, &format!("Question {id} {because_it}."));
        self.transcript.clear()
    }

    fn show_queued(&mut self) -> Outcome {
        while let Some(update) = self.queued.pop_front_if(|_| self.asking.is_none()) {
            self.transcript.show(update)?;
        }
        Ok(())
    }

    pub fn reply(&mut self, asked: &Asked) -> Outcome {
        self.transcript.reply(self.session, asked)
    }
}
