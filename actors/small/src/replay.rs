//! A turn as plain code that calls tools and asks the model.
//!
//! Each round runs that code from its start. A call or a question that the log has a result for returns it, and
//! the first that has none stops the code, to be made by the engine or put to the model. So nothing is kept
//! between rounds, and a turn goes on after a restart.

use std::{collections::BTreeSet, slice};

use serde_json::Value;

use crate::{
    conversation::{CompletedCall, Conversation},
    grammar::Grammar,
    words::{self, excerpt},
};

pub(crate) const LOST_TRACK: &str = "the steps so far are no longer all known, so no more were taken";
const CHOOSING: &str = "Answer with only the item that fits best, or with none if all are unrelated.";
/// The model chooses among so many things at most.
const MAX_OPTIONS: usize = 24;
const OPTION_BYTES: usize = 120;

pub(crate) type Result<T, E = Stop> = std::result::Result<T, E>;

/// Why the code for a turn can't go on.
pub(crate) enum Stop {
    Call {
        tool: String,
        arguments: Value,
    },
    Ask {
        question: String,
        grammar: Grammar,
        /// Whether it is put without the instructions, the examples and the turn so far.
        is_alone: bool,
    },
    /// The step can't be done, for this reason.
    Failed(String),
}

pub(crate) fn fail<T>(why: impl Into<String>) -> Result<T> {
    Err(Stop::Failed(why.into()))
}

pub(crate) struct Turn<'a> {
    pub conversation: &'a Conversation<'a>,
    calls: slice::Iter<'a, CompletedCall>,
    answers: slice::Iter<'a, String>,
    /// The questions so far, with their answers.
    pub dialogue: Vec<(String, String)>,
    /// Sentences that the user gets after the report, whatever the model writes.
    pub notes: BTreeSet<String>,
    /// Whether a step found something that the model is to answer from.
    pub has_finding: bool,
    /// The files that this turn has made or added to.
    pub written: Vec<String>,
    /// The files that this turn has copied.
    pub copied: Vec<String>,
    pub has_board: bool,
    pub sets_one_reminder: bool,
}

impl<'a> Turn<'a> {
    pub fn new(conversation: &'a Conversation<'a>, answers: &'a [String]) -> Self {
        Self {
            conversation,
            calls: conversation.current.calls.iter(),
            answers: answers.iter(),
            dialogue: Vec::new(),
            notes: BTreeSet::new(),
            has_finding: false,
            written: Vec::new(),
            copied: Vec::new(),
            has_board: conversation.board().is_some(),
            sets_one_reminder: false,
        }
    }

    pub fn message(&self) -> &'a str {
        &self.conversation.current.message
    }

    /// This message, and the exchange before it.
    pub fn said(&self) -> impl Iterator<Item = &'a str> {
        let last = self.conversation.past.last().into_iter();
        let before = last.flat_map(|last| last.reply.iter().chain([&last.message]));
        [self.message()].into_iter().chain(before.map(String::as_str))
    }

    pub fn was_said(&self, text: &str) -> bool {
        let text = words::fold(text);
        self.said().any(|said| words::fold(said).contains(&text))
    }

    pub fn is_question(&self) -> bool {
        self.message().trim_end().ends_with(['?', '？'])
    }

    pub fn has_tool(&self, tool: &str) -> bool {
        self.conversation.tools.iter().any(|own| own == tool)
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<&'a Value> {
        match self.calls.next() {
            Some(made) if made.tool == tool => made.outcome.as_ref().map_err(|why| Stop::Failed(why.clone())),
            Some(_) => fail(LOST_TRACK),
            None => Err(Stop::Call { tool: tool.to_owned(), arguments }),
        }
    }

    pub fn ask(&mut self, question: String, grammar: Grammar) -> Result<&'a str> {
        let answer = self.answer(&question, grammar, false)?;
        self.dialogue.push((question, answer.to_owned()));
        Ok(answer)
    }

    fn answer(&mut self, question: &str, grammar: Grammar, is_alone: bool) -> Result<&'a str> {
        match self.answers.next() {
            Some(answer) => Ok(answer),
            // Calls without the answer that led to them are another model's, or their start was trimmed away.
            None if self.calls.len() > 0 => fail(LOST_TRACK),
            None => Err(Stop::Ask { question: question.to_owned(), grammar, is_alone }),
        }
    }

    /// The position of the option that `wanted` stands for. The model is asked only if the words don't settle it.
    pub fn choose(&mut self, wanted: &str, options: &[&str]) -> Result<Option<usize>> {
        let mut likely = words::matching(wanted, options);
        match likely[..] {
            [only] => return Ok(Some(only)),
            [] if options.is_empty() => return Ok(None),
            [] => likely = words::by_likeness(wanted, options),
            _ => {}
        }
        likely.truncate(MAX_OPTIONS);
        let shown = |&at: &usize| excerpt(options[at], OPTION_BYTES).replace(char::is_control, " ");
        let texts: Vec<String> = likely.iter().map(shown).collect();
        let quoted: Vec<String> = texts.iter().map(|text| format!("\"{text}\"")).collect();
        // Among the examples of plans, the model would choose none. It also chooses worse by numbers.
        let question = format!("{CHOOSING}\nItems: {}\nWanted: {wanted}", quoted.join(", "));
        let allowed = [&texts[..], &quoted[..], &["none".to_owned(), "None".to_owned()]].concat();
        let answer = self.answer(&question, Grammar::one_of(&allowed), true)?;
        let is_answer = |text: &String| text.trim_matches(['"', ' ']) == answer.trim_matches(['"', ' ']);
        Ok(texts.iter().position(is_answer).map(|at| likely[at]))
    }
}

/// The items of a result that is a list.
pub(crate) fn items(result: &Value) -> &[Value] {
    result["items"].as_array().map_or(&[], Vec::as_slice)
}

/// A field's text, or an empty one.
pub(crate) fn text<'v>(value: &'v Value, field: &str) -> &'v str {
    value[field].as_str().unwrap_or_default()
}
