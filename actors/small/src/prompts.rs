//! The prompts. That for planning and reporting always starts the same.

use silica_models::{Message, Prompt};

use crate::{
    conversation::{Conversation, Exchange},
    functions::{self, FUNCTIONS},
    words::excerpt,
};

const INSTRUCTIONS: &str = "You turn the user's message into calls of these functions, one call a line. Copy names, \
    texts and times from the message exactly, in the user's language. Make only the calls that the user asks for.\n\
    After [Say in …], translate the text. After [Answer in …], answer briefly from what was found. Keep names and numbers.";
/// A line that starts with `>` is the user's, and one with `<` the model's.
const EXAMPLES: &str = include_str!("examples.txt");
const TALKING: &str =
    "You have used no tool for this message, so don't say that you did or will do anything. Keep it short.";
/// A plan sees this many earlier exchanges. A new process must read them again.
const RECENT_EXCHANGES: usize = 2;
const RECENT_BYTES: usize = 600;

/// How every prompt for a plan starts. Its cache is worth keeping.
pub fn prefix() -> Prompt {
    let functions = FUNCTIONS.iter().map(|function| function.listing);
    let lines: Vec<&str> = [INSTRUCTIONS, ""].into_iter().chain(functions).collect();
    let mut prompt = Prompt { system: lines.join("\n"), ..Prompt::default() };
    for (question, answer) in
        format!("\n{EXAMPLES}").split("\n> ").filter_map(|example| example.split_once("\n< "))
    {
        add(&mut prompt, question, answer.trim_end());
    }
    prompt
}

/// The prompt for the next question of a turn, after the questions and answers in `dialogue`.
pub(crate) fn planning(
    conversation: &Conversation<'_>,
    dialogue: &[(String, String)],
    question: String,
) -> Prompt {
    let mut prompt = prefix();
    if !conversation.added_tools.is_empty() {
        let listings = conversation.added_tools.iter().map(functions::added::listing);
        add(&mut prompt, &format!("[More functions]\n{}", listings.collect::<Vec<_>>().join("\n")), "chat()");
    }
    let recent = &conversation.past[conversation.past.len().saturating_sub(RECENT_EXCHANGES)..];
    for Exchange { message, answers, .. } in recent {
        let plan = answers.first().map_or("chat()", String::as_str);
        add(&mut prompt, &excerpt(message, RECENT_BYTES), &excerpt(plan, RECENT_BYTES));
    }
    if let Some(reply) = recent.last().and_then(|last| last.reply.as_ref()) {
        add(&mut prompt, "[Answer]", &excerpt(reply, RECENT_BYTES));
    }
    dialogue.iter().for_each(|(question, answer)| add(&mut prompt, question, answer));
    prompt.messages.push(Message::User { text: question });
    prompt
}

pub(crate) fn alone(question: String) -> Prompt {
    Prompt { messages: vec![Message::User { text: question }], ..Prompt::default() }
}

/// The prompt for a reply without tools. It has the being's soul, and the whole conversation.
pub(crate) fn chat(conversation: &Conversation<'_>) -> Prompt {
    let today = conversation.now.format("%A, %-d %B %Y");
    let system = format!("{}\n\nToday is {today}. {TALKING}", conversation.system);
    let mut prompt = Prompt { system: system.trim_start().to_owned(), ..Prompt::default() };
    let said =
        |exchange: &Exchange| format!("{}\n\n{}", exchange.context, exchange.message).trim_start().to_owned();
    for exchange in &conversation.past {
        add(&mut prompt, &said(exchange), exchange.reply.as_deref().unwrap_or("…"));
    }
    prompt.messages.push(Message::User { text: said(&conversation.current) });
    prompt
}

fn add(prompt: &mut Prompt, question: &str, answer: &str) {
    prompt.messages.push(Message::User { text: question.to_owned() });
    prompt.messages.push(Message::Assistant { text: answer.to_owned(), reasoning: None, calls: Vec::new() });
}
