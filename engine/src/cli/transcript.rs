//! How a turn looks on the terminal: its text, its calls with their output and diffs, and its cost.

use std::collections::VecDeque;

use silica_core::{model::dollars, text};
use silica_events::Cost;

use super::{
    Outcome, Session, Style, To, markdown, output, plain,
    progress::Bar,
    screen::{self, Screen},
};
use crate::{
    commands::{Asked, ContextSize, ToolResult, Update},
    summary,
};

/// A call or its result is cut to the terminal's width, within these bounds.
const CALL_COLUMNS: (usize, usize) = (60, 160);
/// This many of a command's first lines stay on the screen, and this many of its last.
const FIRST_OUTPUT_LINES: usize = 12;
const LAST_OUTPUT_LINES: usize = 8;
const OUTPUT_LINE_BYTES: usize = 1000;
const DIFF_LINES: usize = 120;

/// The detail says how much of a running turn is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only questions and warnings are shown.
    Questions,
    /// Tool calls are shown too, on stderr.
    Calls,
    /// The reply is also streamed, and all goes to stdout.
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

/// Turns updates into lines. Nothing is written until [`Transcript::draw`].
pub struct Transcript {
    detail: Detail,
    to: To,
    screen: Screen,
    /// These lines are final, and not yet written.
    lasting: Vec<String>,
    /// This much of the current response has come, and this many bytes of it are in final lines.
    response: (String, usize),
    /// This is the last response that was shown completely.
    last_response: String,
    /// Whether that response is the last thing shown, so that an empty line must part it from the next.
    ends_with_response: bool,
    /// This is the unfinished line of the model's reasoning.
    reasoning: String,
    /// This is set once the running call has shown output or a diff.
    output: Option<CallOutput>,
    bar: Option<Bar>,
}

#[derive(Default)]
struct CallOutput {
    lines: usize,
    last_lines: VecDeque<String>,
    unfinished: String,
}

impl Transcript {
    pub fn new(detail: Detail) -> Self {
        let to = if detail == Detail::Text { To::Stdout } else { To::Stderr };
        let (lasting, response, last_response, ends_with_response, reasoning, output, bar) =
            Default::default();
        Self {
            detail,
            to,
            screen: Screen::new(to),
            lasting,
            response,
            last_response,
            ends_with_response,
            reasoning,
            output,
            bar,
        }
    }

    /// Writes what is new. Below it stands the line that the user is typing, or else `idle` if nothing else does.
    pub fn draw(&mut self, typed: &str, idle: &str) -> Outcome {
        if self.bar.is_some() {
            return Ok(());
        }
        let mut provisional = Vec::from_iter((!self.reasoning.is_empty()).then(|| self.dim(&self.reasoning)));
        provisional.extend(self.rendered(self.response.0.len()));
        provisional.extend(self.output.iter().flat_map(|output| self.last_lines(output)));
        if !typed.is_empty() {
            provisional.extend(self.users_lines(typed));
        } else if provisional.is_empty() && !idle.is_empty() {
            provisional.push(self.dim(idle));
        }
        self.screen.draw(std::mem::take(&mut self.lasting), provisional)
    }

    /// Writes the final lines and takes the provisional ones away, so that something else can write.
    pub fn clear(&mut self) -> Outcome {
        self.bar = None;
        self.screen.draw(std::mem::take(&mut self.lasting), Vec::new())
    }

    /// Makes all that has come final, as when the turn has ended.
    pub fn finish(&mut self) -> Outcome {
        self.end_response();
        self.end_output();
        self.clear()
    }

    pub fn line(&mut self, style: Style, text: &str) {
        self.bar = None;
        self.lasting.extend(text.lines().map(|line| self.to.styled(style, line)));
    }

    /// Shows a message of the user's.
    pub fn typed(&mut self, message: &str) {
        self.ends_with_response = false;
        self.lasting.extend(self.users_lines(message));
    }

    pub fn show(&mut self, update: Update) -> Outcome {
        if !matches!(update, Update::Progress { .. }) {
            self.bar = None;
        }
        match update {
            Update::Text { text } if self.detail == Detail::Text => {
                self.end_reasoning();
                self.response.0.push_str(&text);
                let (response, settled) = &self.response;
                let more = if text.contains('\n') {
                    markdown::settled_bytes(response.split_at(*settled).1)
                } else {
                    0
                };
                self.settle(settled + more);
            }
            Update::Reasoning { text } if self.detail == Detail::Text => {
                self.reasoning.push_str(&text);
                let finished = self.reasoning.rfind('\n').map_or(0, |at| at + 1);
                let finished: String = self.reasoning.drain(..finished).collect();
                self.line(Style::Dim, &finished);
            }
            Update::Said { text } if self.detail == Detail::Text => self.said(text),
            Update::Retrying { message, fallback } => {
                self.end_response();
                let next =
                    fallback.map_or_else(|| "again".to_owned(), |profile| format!("the profile {profile}"));
                self.line(Style::Warning, &format!("{}; trying {next}", plain::line(&message, 300)));
            }
            Update::Notice { text } => self.line(Style::Plain, &text),
            Update::Progress { what, done, total } => {
                let mut bar = self.bar.take().unwrap_or_else(Bar::new);
                self.clear()?;
                bar.show(&what, done, total);
                self.bar = (done < total).then_some(bar);
            }
            _ if self.detail == Detail::Questions => {}
            Update::Summarising => self.line(Style::Dim, "· summarising older turns to make room"),
            Update::ToolCalled { tool, arguments, .. } => self.call(&tool, &summary::fields(&arguments)),
            Update::Output { text, .. } => self.add_output(&text),
            Update::Diff { diff, .. } => {
                self.output.get_or_insert_default();
                let lines = diff.lines().filter(|line| !line.starts_with("\\ No newline")).skip(1);
                self.diff(lines, DIFF_LINES, "  ");
            }
            Update::ToolFinished { tool, result, .. } => self.result(&tool, result),
            _ => {}
        }
        Ok(())
    }

    pub fn call(&mut self, tool: &str, arguments: &str) {
        self.ends_with_response = false;
        self.line(Style::Dim, &format!("→ {}", one_row(&format!("{tool} {arguments}"))));
    }

    /// Shows a whole response, of which some pieces may have been shown and others lost.
    pub fn said(&mut self, text: String) {
        let (streamed, settled) = &self.response;
        let settled = if text.starts_with(streamed.split_at(*settled).0) { *settled } else { 0 };
        text.trim().clone_into(&mut self.last_response);
        self.response = (text, settled);
        self.end_response();
        self.ends_with_response = !self.last_response.is_empty();
    }

    /// Shows up to `most` lines of a unified diff.
    pub fn diff<'a>(&mut self, mut lines: impl Iterator<Item = &'a str>, most: usize, margin: &str) {
        for line in lines.by_ref().take(most) {
            let style = match line.chars().next() {
                _ if line.starts_with("+++ ") || line.starts_with("--- ") => Style::Strong,
                Some('+') => Style::Good,
                Some('-') => Style::Bad,
                Some('@') => Style::Code,
                _ => Style::Dim,
            };
            self.line(style, &format!("{margin}{}", text::excerpt(line, OUTPUT_LINE_BYTES)));
        }
        if let more @ 1.. = lines.count() {
            self.line(Style::Dim, &format!("{margin}… and {}", output::count(more, "more line")));
        }
    }

    /// Shows the reply unless it was streamed, warns of a cut reply and of failed calls, and gives the cost.
    pub fn reply(&mut self, session: &Session, asked: &Asked) -> Outcome {
        let reply = asked.reply.as_deref().unwrap_or_default().trim();
        if session.out.json {
            output::json(asked)?;
        } else if self.detail != Detail::Text {
            To::Stdout.line(Style::Plain, reply)?;
        } else if reply != self.last_response {
            self.said(reply.to_owned());
        }
        if asked.cut {
            self.line(Style::Warning, "The reply was cut off at the model's output limit.");
        }
        for failed in &asked.failed_calls {
            let (call, tool, error) = (failed.call, &failed.tool, &failed.error);
            let what = format!("Call {call} to {tool} failed ({}): {error}", error.code);
            self.line(Style::Warning, &plain::line(&what, 600));
        }
        if let Some(usage) = asked.usage.filter(|_| self.detail != Detail::Questions) {
            self.line(Style::Dim, &format!("turn {} · {}", asked.turn, figures(usage, asked.context)));
        }
        self.clear()
    }

    fn dim(&self, text: &str) -> String {
        self.to.styled(Style::Dim, &text.replace('\t', "    "))
    }

    fn users_lines(&self, text: &str) -> Vec<String> {
        let line = |(index, line): (usize, &str)| {
            let line = format!("{} {}", if index == 0 { '>' } else { '…' }, line.replace('\t', "    "));
            self.to.styled(Style::Plain, &line)
        };
        text.split('\n').enumerate().map(line).collect()
    }

    /// The response from its first line that is not final up to `end`.
    fn rendered(&self, end: usize) -> Vec<String> {
        let (response, settled) = &self.response;
        let lines =
            markdown::render(self.to, response.get(*settled..end).unwrap_or_default(), screen::size().0);
        let follows = !lines.is_empty()
            && (self.ends_with_response || !response.split_at(*settled).0.trim().is_empty());
        follows.then(String::new).into_iter().chain(lines).collect()
    }

    fn settle(&mut self, end: usize) {
        self.lasting.extend(self.rendered(end));
        self.response.1 = end;
    }

    fn end_reasoning(&mut self) {
        let reasoning = std::mem::take(&mut self.reasoning);
        self.line(Style::Dim, &reasoning);
    }

    fn end_response(&mut self) {
        self.end_reasoning();
        self.settle(self.response.0.len());
        self.response = Default::default();
    }

    fn add_output(&mut self, text: &str) {
        let mut output = self.output.take().unwrap_or_default();
        for part in text.split_inclusive('\n') {
            output.unfinished.push_str(part);
            // A progress bar starts its line again with a carriage return.
            let start = output.unfinished.trim_end_matches(['\r', '\n']).rfind('\r').map_or(0, |at| at + 1);
            output.unfinished = text::head(output.unfinished.split_at(start).1, OUTPUT_LINE_BYTES).to_owned();
            if part.ends_with('\n') {
                let line = self.output_line(&std::mem::take(&mut output.unfinished));
                output.lines += 1;
                match output.lines {
                    ..=FIRST_OUTPUT_LINES => self.lasting.push(line),
                    _ => output.last_lines.push_back(line),
                }
                output.last_lines.drain(..output.last_lines.len().saturating_sub(LAST_OUTPUT_LINES));
            }
        }
        self.output = Some(output);
    }

    fn output_line(&self, line: &str) -> String {
        self.dim(&format!("  │ {}", plain::without_sequences(line).trim_end()))
    }

    fn last_lines(&self, output: &CallOutput) -> Vec<String> {
        let skipped = output.lines.saturating_sub(FIRST_OUTPUT_LINES + LAST_OUTPUT_LINES);
        let skipped =
            (skipped > 0).then(|| self.dim(&format!("  ⋮ {}", output::count(skipped, "more line"))));
        let unfinished = (!output.unfinished.is_empty()).then(|| self.output_line(&output.unfinished));
        skipped.into_iter().chain(output.last_lines.iter().cloned()).chain(unfinished).collect()
    }

    /// Returns whether the call had shown anything.
    fn end_output(&mut self) -> bool {
        let Some(output) = self.output.take() else { return false };
        self.lasting.extend(self.last_lines(&output));
        true
    }

    fn result(&mut self, tool: &str, result: ToolResult) {
        // What was shown as it came is not repeated.
        match (self.end_output(), result.into_result()) {
            (true, Ok(_)) => self.line(Style::Dim, "  ✓"),
            (false, Ok(result)) => {
                self.line(Style::Dim, &format!("  ✓ {}", one_row(&summary::fields(&result))));
            }
            (was_shown, Err(error)) => {
                let message = error.message.lines().next().filter(|_| was_shown).unwrap_or(&error.message);
                self.line(Style::Bad, &format!("  ✗ {}", plain::line(&format!("{tool}: {message}"), 300)));
            }
        }
    }
}

fn one_row(text: &str) -> String {
    plain::line(text, screen::size().0.saturating_sub(4).clamp(CALL_COLUMNS.0, CALL_COLUMNS.1))
}

/// Words for what model calls have used, and for how full the context window is.
pub fn figures(usage: Cost, context: Option<ContextSize>) -> String {
    let tokens = format!("{} tokens in, {} out", usage.prompt_tokens, usage.completion_tokens);
    let money = (usage.money_nanos > 0).then(|| dollars(usage.money_nanos as f64 / 1e9));
    let context = context.map(|ContextSize { tokens, window, .. }| {
        format!("context {tokens} of {window} ({}%)", tokens.saturating_mul(100) / u64::from(window.max(1)))
    });
    Vec::from_iter([Some(tokens), money, context].into_iter().flatten()).join(" · ")
}
