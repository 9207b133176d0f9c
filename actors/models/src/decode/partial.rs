//! A reply while it is being written, whatever the wire.

use silica_events::{Dialect, Finish, JsonText, Reasoning};

use super::{
    OnDelta, Stage,
    think::{ThinkTags, split_unopened},
};
use crate::{Delta, Reply, Usage, WrittenCall};

#[derive(Default)]
pub struct PartialReply {
    pub stage: Stage,
    pub written_bytes: usize,
    pub calls: Vec<WrittenCall>,
    pub usage: Option<Usage>,
    /// Set if the reasoning has to go back, even if none of it can be read.
    pub send_back: Option<SendBack>,
    pub finish: Finish,
    dialect: Dialect,
    tags: ThinkTags,
    texts: Texts,
}

/// How reasoning goes back to its provider.
pub enum SendBack {
    /// As its text, in the wire's usual field.
    AsText,
    /// As this.
    Verbatim(JsonText),
}

#[derive(Default)]
struct Texts {
    text: String,
    reasoning: String,
}

impl Texts {
    fn add(&mut self, delta: Delta, on_delta: &mut OnDelta) {
        match delta {
            Delta::Text("") | Delta::Reasoning("") | Delta::Written(_) | Delta::Begun => return,
            Delta::Text(piece) => self.text.push_str(piece),
            Delta::Reasoning(piece) => self.reasoning.push_str(piece),
        }
        on_delta(delta);
    }
}

impl PartialReply {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, ..Self::default() }
    }

    pub fn reach(&mut self, stage: Stage) {
        self.stage = self.stage.max(stage);
    }

    pub fn text(&mut self, piece: &str, on_delta: &mut OnDelta) {
        self.written_bytes += piece.len();
        self.tags.push(piece, &mut |delta| self.texts.add(delta, on_delta));
    }

    pub fn has_text(&self) -> bool {
        self.tags.has_begun()
    }

    pub fn reasoning(&mut self, piece: &str, on_delta: &mut OnDelta) {
        self.written_bytes += piece.len();
        self.texts.add(Delta::Reasoning(piece), on_delta);
    }

    /// Records any wire's reason for stopping. It never tells whether there are calls, since many
    /// servers say `stop` with them.
    pub fn stop(&mut self, reason: &str) {
        match reason.to_ascii_lowercase().as_str() {
            "" | "null" => return,
            "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => {
                self.finish = Finish::Length;
            }
            "content_filter" | "refusal" | "safety" | "recitation" | "prohibited_content" => {
                self.finish = Finish::Refusal;
            }
            _ => {}
        }
        self.reach(Stage::Stopped);
    }

    pub fn into_reply(self, on_delta: &mut OnDelta) -> Reply {
        let Self { mut tags, mut texts, calls, finish, usage, send_back, dialect, .. } = self;
        tags.finish(&mut |delta| texts.add(delta, on_delta));
        let Texts { mut text, mut reasoning } = texts;
        if reasoning.is_empty()
            && send_back.is_none()
            && let Some((thought, answer)) = split_unopened(&text)
        {
            (reasoning, text) = (thought.to_owned(), answer.to_owned());
        }
        let of = |text, verbatim| Some(Reasoning { text, dialect, verbatim });
        let reasoning = match send_back {
            Some(SendBack::Verbatim(verbatim)) => of(reasoning, Some(verbatim)),
            Some(SendBack::AsText) => of(reasoning, None),
            None if reasoning.trim().is_empty() => None,
            None if matches!(dialect.provider(), Dialect::Ollama | Dialect::Anthropic) => of(reasoning, None),
            // It came in tags, so it goes back in no field: the server may know none.
            None => of(reasoning, Some(JsonText::empty_object())),
        };
        // Servers that don't count send zeros, which must not pass for a free call.
        let usage = usage.filter(|usage| *usage != Usage::default());
        Reply { text, reasoning, calls, finish, usage }
    }
}
