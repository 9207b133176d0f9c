//! Lets a small model do everyday jobs through a fixed set of short functions.
//!
//! [`with_short_functions`] wraps a [`Model`]. The model inside never sees a tool's schema or its raw result. It
//! writes a plan such as `add_to_file("list.txt", "eggs")`, code carries that out with calls of the real tools,
//! and says what was done. The model answers from what was read.

mod conversation;
mod functions;
mod grammar;
mod language;
mod plan;
mod prompts;
mod replay;
mod reports;
mod when;
mod words;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use silica_events::{Dialect, Finish, Parameters, Reasoning, Scenario};
use silica_models::{
    Delta, Description, Model, ModelError, Preparation, Prompt, Reply, Request, Usage, WrittenCall,
};

pub use self::prompts::prefix;
use self::{
    conversation::{ANSWER_SEPARATOR, Conversation},
    functions::Outcome,
    grammar::Grammar,
    replay::{Stop, Turn},
    words::excerpt,
};

/// The most tokens for a plan, or for the report of its outcome.
const MAX_TOKENS: u32 = 768;
const TOO_LONG: &str =
    "Nothing more was done: the request needs a longer text than this small model may write.";
const NO_WORDS: &str = "I couldn't work out what to do, so I did nothing. Please say it another way.";

type OnDelta<'d> = &'d mut (dyn for<'a> FnMut(Delta<'a>) + Send);

/// The same model, offered short functions in place of the built-in tools.
pub fn with_short_functions(model: Arc<dyn Model>) -> Arc<dyn Model> {
    Arc::new(ShortFunctions(model))
}

struct ShortFunctions(Arc<dyn Model>);

#[async_trait]
impl Model for ShortFunctions {
    async fn describe(&self) -> Result<Description, ModelError> {
        Ok(Description { short_functions: true, sees_images: false, ..self.0.describe().await? })
    }

    async fn prepare(&self, report: &mut (dyn FnMut(Preparation) + Send)) -> Result<bool, ModelError> {
        self.0.prepare(report).await
    }

    async fn complete(
        &self,
        request: Request,
        on_delta: &mut (dyn for<'a> FnMut(Delta<'a>) + Send),
    ) -> Result<Reply, ModelError> {
        if request.occasion.is_none() && request.prompt.tools.is_empty() {
            return self.0.complete(request, on_delta).await;
        }
        let mut round =
            Round { model: &*self.0, parameters: &request.parameters, usage: Some(Usage::default()) };
        let reply = round.run(&Conversation::of(&request), on_delta).await?;
        Ok(Reply { usage: round.usage, ..reply })
    }
}

/// The work for one request, which asks the model any number of questions, or none.
struct Round<'a> {
    model: &'a dyn Model,
    parameters: &'a Parameters,
    /// The sum over its questions, or `None` if the server didn't count one of them.
    usage: Option<Usage>,
}

impl Round<'_> {
    async fn run(
        &mut self,
        conversation: &Conversation<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<Reply, ModelError> {
        let mut answers = conversation.current.answers.clone();
        let recorded = answers.len();
        let (outcome, dialogue) = loop {
            let mut turn = Turn::new(conversation, &answers);
            let (outcome, dialogue) = (functions::carry_out(&mut turn), turn.dialogue);
            match outcome {
                Ok(outcome) => break (outcome, dialogue),
                Err(Stop::Failed(why)) => break (Outcome::failure(&why), dialogue),
                Err(Stop::Call { tool, arguments }) => {
                    return Ok(Reply {
                        reasoning: as_reasoning(&answers[recorded..]),
                        calls: vec![WrittenCall {
                            tool,
                            arguments: arguments.to_string(),
                            ..WrittenCall::default()
                        }],
                        ..Reply::default()
                    });
                }
                Err(Stop::Ask { question, grammar, is_alone }) => {
                    let prompt = match is_alone {
                        true => prompts::alone(question),
                        false => prompts::planning(conversation, &dialogue, question),
                    };
                    // A plan isn't shown, but the engine must learn that the model is at work.
                    let mut on_written = |delta: Delta<'_>| {
                        if matches!(delta, Delta::Written(_)) {
                            on_delta(delta);
                        }
                    };
                    let reply = self.ask(prompt, Some(&grammar), MAX_TOKENS, &mut on_written).await?;
                    // A server without grammars may talk on and on, which is no plan.
                    if reply.finish == Finish::Length && plan::is_cut(&reply.text) {
                        break (Outcome::Say(TOO_LONG.to_owned()), dialogue);
                    }
                    answers.push(conversation::as_answer(&reply.text));
                }
            }
        };
        // Later plans are shown this one, also if it needed no tool.
        let reasoning =
            as_reasoning(&answers[recorded..]).filter(|_| matches!(outcome, Outcome::Report { .. }));
        let (text, finish) = match outcome {
            Outcome::Say(text) => {
                on_delta(Delta::Text(&text));
                (text, Finish::Complete)
            }
            Outcome::Chat => {
                let Reply { text, finish, .. } =
                    self.ask(prompts::chat(conversation), None, u32::MAX, on_delta).await?;
                (if is_prose(&text) { text } else { NO_WORDS.to_owned() }, finish)
            }
            Outcome::Report { facts, failed, is_finding, notes } => {
                let start = match (conversation.scenario, failed) {
                    (Scenario::Task, false) => "DONE: ",
                    (Scenario::Task, true) => "FAILED: ",
                    _ => "",
                };
                let message = &conversation.current.message;
                let (language, mut shown) = (language::of(message), false);
                let exact = reports::translate(&facts, language).filter(|_| !is_finding);
                let (mut text, mut finish) = (exact.clone().unwrap_or(facts), Finish::Complete);
                if exact.is_none() {
                    let language = language.map_or_else(
                        || format!("the language of \"{}\"", excerpt(message, 80)),
                        str::to_owned,
                    );
                    let question = match is_finding {
                        true => format!("[Found] {text}\n[Answer in {language}] {}", excerpt(message, 300)),
                        false => format!("[Say in {language}] {text}"),
                    };
                    let prompt = prompts::planning(conversation, &dialogue, question);
                    let reply = self.ask(prompt, None, MAX_TOKENS, on_delta).await?;
                    if is_prose(&reply.text) {
                        (text, finish, shown) = (reply.text, reply.finish, true);
                    }
                }
                let note =
                    |note: String| format!("\n\n{}", reports::translate(&note, language).unwrap_or(note));
                let note: String = notes.into_iter().map(note).collect();
                for piece in [if shown { "" } else { text.as_str() }, note.as_str()]
                    .into_iter()
                    .filter(|piece| !piece.is_empty())
                {
                    on_delta(Delta::Text(piece));
                }
                (format!("{start}{text}{note}"), finish)
            }
        };
        Ok(Reply { text, finish, reasoning, ..Reply::default() })
    }

    async fn ask(
        &mut self,
        prompt: Prompt,
        grammar: Option<&Grammar>,
        most_tokens: u32,
        on_delta: OnDelta<'_>,
    ) -> Result<Reply, ModelError> {
        let parameters = Parameters {
            max_output_tokens: self.parameters.max_output_tokens.min(most_tokens),
            temperature: self.parameters.temperature.filter(|_| grammar.is_none()).or(Some(0.0)),
            thinking: self.parameters.thinking.or(Some(false)),
            ..self.parameters.clone()
        };
        let mut request = Request::new(parameters, prompt);
        request.grammar = grammar.map(Grammar::lark);
        // llama-server takes a grammar as one more field, which other servers ignore.
        if let Some(grammar) = grammar.filter(|_| self.parameters.dialect == Dialect::Compatible)
            && let Some(fields) = request.body.strip_suffix(b"}")
        {
            let last = format!(r#","grammar":{}}}"#, Value::from(grammar.gbnf()));
            request.body = [fields, last.as_bytes()].concat().into();
        }
        let reply = self.model.complete(request, on_delta).await?;
        self.usage = self.usage.zip(reply.usage).map(|(sum, one)| Usage {
            prompt_tokens: sum.prompt_tokens.saturating_add(one.prompt_tokens),
            cache_read_tokens: sum.cache_read_tokens.saturating_add(one.cache_read_tokens),
            cache_write_tokens: sum.cache_write_tokens.saturating_add(one.cache_write_tokens),
            completion_tokens: sum.completion_tokens.saturating_add(one.completion_tokens),
            cost_nanos: sum.cost_nanos.into_iter().chain(one.cost_nanos).reduce(u64::saturating_add),
        });
        Ok(reply)
    }
}

fn as_reasoning(answers: &[String]) -> Option<Reasoning> {
    let text = answers.join(ANSWER_SEPARATOR);
    (!text.is_empty()).then_some(Reasoning { text, dialect: Dialect::Local, verbatim: None })
}

/// Whether a text is fit to be a reply. The engine would run one that is a tool call, past every guard here.
fn is_prose(text: &str) -> bool {
    !text.trim().is_empty()
        && silica_models::calls_in_text(text, &|_| true).is_none()
        && plan::read(text).first().is_none_or(|step| functions::find(&step.function).is_none())
}
