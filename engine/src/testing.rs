//! A fake model and a temporary home, for the unit tests of a program that embeds the engine.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use silica_core::Result;

use crate::{
    Builder, Engine,
    models::{Delta, Description, Model, ModelError, ModelFault, Prompt, Reply, Request, WrittenCall},
    temporary::TemporaryHome,
};

/// A context window in which a model is shown every tool, and no conversation is summarised early.
const CONTEXT_TOKENS: u32 = 1_000_000;

/// A builder for an engine that has only this model, no socket and no environment variables. Its home is a
/// temporary folder, which is deleted when the engine is dropped.
pub fn builder(model: impl Model) -> Result<Builder> {
    let home = TemporaryHome::create()?;
    let builder = Engine::builder(home.path()).environment(BTreeMap::new()).socket(false);
    Ok(builder.model("fake", model).owning(home))
}

/// A model that gives prepared replies in order, and records the prompts that it gets. Once the replies
/// have run out, each request fails. Clones share the replies and the prompts.
#[derive(Clone, Default)]
#[must_use]
pub struct FakeModel(Arc<Mutex<Script>>);

#[derive(Default)]
struct Script {
    replies: VecDeque<Result<Reply, ModelError>>,
    prompts: Vec<Prompt>,
}

impl FakeModel {
    /// A model with no replies yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a reply that is this text, and so ends its turn.
    pub fn says(self, text: impl Into<String>) -> Self {
        self.replies(Ok(Reply { text: text.into(), ..Reply::default() }))
    }

    /// Adds a reply that calls a tool. The model is asked again with the result.
    pub fn calls(self, tool: impl Into<String>, arguments: Value) -> Self {
        let call =
            WrittenCall { tool: tool.into(), arguments: arguments.to_string(), ..WrittenCall::default() };
        self.replies(Ok(Reply { calls: vec![call], ..Reply::default() }))
    }

    /// Adds any reply, such as one with usage or several calls, or a failure.
    pub fn replies(self, reply: Result<Reply, ModelError>) -> Self {
        self.0.lock().replies.push_back(reply);
        self
    }

    /// The prompts that the model has got so far, oldest first.
    pub fn prompts(&self) -> Vec<Prompt> {
        self.0.lock().prompts.clone()
    }
}

#[async_trait]
impl Model for FakeModel {
    async fn describe(&self) -> Result<Description, ModelError> {
        Ok(Description { context_tokens: Some(CONTEXT_TOKENS), ..Description::default() })
    }

    async fn complete(
        &self,
        request: Request,
        on_delta: &mut (dyn for<'a> FnMut(Delta<'a>) + Send),
    ) -> Result<Reply, ModelError> {
        let mut script = self.0.lock();
        script.prompts.push(request.prompt);
        let used_up = || Err(ModelError::new(ModelFault::Rejected, "the fake model has no reply left"));
        let reply = script.replies.pop_front().unwrap_or_else(used_up)?;
        if !reply.text.is_empty() {
            on_delta(Delta::Text(&reply.text));
        }
        Ok(reply)
    }
}
