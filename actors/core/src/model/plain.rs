//! Plain requests: model calls outside any turn, which take a system prompt and a message and return text.

use std::sync::Arc;

use serde_json::json;
use silica_events::{
    AfterFailure, DataSent, Draft, Finish, ModelFailed, ModelFault, ModelResponded, Part, SchemaStored, Seq,
    Stream, TextStored, ToolSchema,
};
use silica_models::{ModelError, WrittenCall};

use super::{Ledger, Requester, UnansweredRequest, attempt, embeddings::Settlement, resolve_or_record};
use crate::{
    Core, Error, Result,
    being::Lists,
    prompt::{self, Records, library},
};

const TEST_MESSAGE: &str = "This is a test of the connection. Reply with the word OK.";
const TEST_TOOL_MESSAGE: &str = "Call the tool get_time to find out what time it is in Paris.";
const TEST_TOOL: &str = "get_time";

/// Why a plain request has no reply.
#[derive(Debug, Clone, PartialEq)]
pub struct RequestFailure {
    /// The model's fault, unless the request was not sent.
    pub fault: Option<ModelFault>,
    /// The cause.
    pub error: Error,
}

impl<E: Into<Error>> From<E> for RequestFailure {
    fn from(error: E) -> Self {
        Self { fault: None, error: error.into() }
    }
}

/// A reply to a plain request.
struct Answer {
    record: Arc<silica_events::Record>,
    calls: Vec<WrittenCall>,
}

/// Calls the model of a profile, or of the default one. The request is recorded, retried and counted in the
/// budgets like a turn's, and it runs to its end even if the caller stops waiting.
pub async fn request(core: &Core, profile: Option<&str>, system: &str, message: &str) -> Result<String> {
    let limit = core.settings()?.limits.message_bytes;
    if system.len().max(message.len()) > limit.size() {
        return Err(Error::limit(format!("a message has at most {limit} bytes (limits.message_bytes)")));
    }
    if message.trim().is_empty() {
        return Err(Error::invalid("the message is empty"));
    }
    let (system, message) = (system.to_owned(), message.to_owned());
    let requester = Requester { named: profile.map(str::to_owned), ..Requester::default() };
    let Answer { record, .. } =
        ask(core, requester, system, message, None).await.map_err(|failure| failure.error)?;
    // A truncated reply would be taken as complete, and truncated JSON might even be repaired.
    match record.get::<ModelResponded>() {
        Some(response) if response.finish != Finish::Length => Ok(response.text.clone()),
        _ => Err(Error::limit(format!(
            "the reply was cut off by the output limit; raise the profile's MaxOutputTokens. What there is of it is in event {}",
            record.seq()
        ))),
    }
}

/// Sends a profile's model one short message, with no retry and no fallback. With `tool`, the message
/// asks for a tool call. Returns whether the model made that call.
pub async fn test_profile(core: &Core, profile: &str, tool: bool) -> Result<bool, RequestFailure> {
    let parameters =
        json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let schema = tool.then(|| ToolSchema {
        name: TEST_TOOL.to_owned(),
        description: "The present time in a city.".to_owned(),
        parameters: (&parameters).into(),
    });
    let requester = Requester { named: Some(profile.to_owned()), is_test: true, ..Requester::default() };
    let message = if tool { TEST_TOOL_MESSAGE } else { TEST_MESSAGE };
    let Answer { record, mut calls } =
        ask(core, requester, String::new(), message.to_owned(), schema).await?;
    let text = record.get::<ModelResponded>().map_or("", |response| &response.text);
    calls.extend(silica_models::calls_in_text(text, &|name| name == TEST_TOOL).into_iter().flatten());
    Ok(calls.iter().any(|call| call.tool == TEST_TOOL))
}

/// Settles a request that an earlier run left unanswered. Its caller is gone, so it is not made again.
pub(crate) fn settle_interrupted(core: &Core, request: Seq) {
    let settling = core.clone();
    core.tree().spawn(async move {
        let settled = async {
            if settling.log.record(request)?.is::<DataSent>() {
                let estimate = settling.entity::<Ledger>(()).read(|ledger| ledger.reserved_for(request))?;
                let settlement = Settlement::cut_off(request, estimate);
                return settling.append_patiently(|batch| settlement.record(batch)).await;
            }
            let unanswered = UnansweredRequest::find(&settling, request)?;
            settling.append_patiently(|batch| unanswered.record(batch)).await
        };
        if let Err(error) = settled.await {
            tracing::warn!(%request, %error, "a request that was cut off is not settled");
        }
    });
}

/// Makes the request in a task of its own, so that it is settled even if the caller stops waiting.
async fn ask(
    core: &Core,
    requester: Requester,
    system: String,
    message: String,
    tool: Option<ToolSchema>,
) -> Result<Answer, RequestFailure> {
    let ((sender, answer), asking) = (tokio::sync::oneshot::channel(), core.clone());
    core.tree().spawn(async move {
        drop(sender.send(request_with_retries(&asking, requester, system, message, tool).await))
    });
    answer.await.unwrap_or_else(|_| Err(Error::failed("the engine stopped before the model answered").into()))
}

async fn request_with_retries(
    core: &Core,
    mut requester: Requester,
    system: String,
    message: String,
    tool: Option<ToolSchema>,
) -> Result<Answer, RequestFailure> {
    let bytes = system.len() + message.len();
    let system = library::texts(core, vec![system]).await?;
    let tools = tool.map(|schema| core.log.append_one(Draft::new(Stream::Engine, SchemaStored { schema })));
    let tools = tools.transpose()?.into_iter().collect();
    requester.cause = core.log.append_one(Draft::new(Stream::Engine, TextStored { text: message }))?;
    let lists = Lists { system, tools, messages: vec![Part::User(requester.cause)] };
    let prompt = prompt::join(&lists, &mut Records::new(core.log.clone()))?;
    loop {
        let name = requester.fallbacks.last().or(requester.named.as_ref()).map(String::as_str);
        let (outcome, calls) = match resolve_or_record(core, name, &requester).await? {
            Ok(resolved) => {
                let draft = prompt::Draft {
                    parameters: resolved.parameters(None),
                    lists: lists.clone(),
                    prompt: prompt.clone(),
                    bytes,
                    can_shrink: false,
                    reading: prompt::Reading::default(),
                    occasion: None,
                };
                let attempted =
                    attempt(core, &requester, &resolved, draft, None, &mut super::LastBody::default())
                        .await?;
                attempted.map(|it| (it.outcome, it.calls)).map_err(|refusal| refusal.error)?
            }
            Err(failed) => (failed, Vec::new()),
        };
        let outcome = core.log.record(outcome)?;
        let Some(failed) = outcome.get::<ModelFailed>() else { return Ok(Answer { record: outcome, calls }) };
        requester.spent += failed.cost;
        requester.attempts += 1;
        match &failed.next {
            AfterFailure::Retry(time) => core.clock().pause_until(*time, ModelError::LONGEST_WAIT).await,
            AfterFailure::Fallback(name) => {
                requester.fallbacks.push(name.clone());
                requester.attempts = 0;
            }
            AfterFailure::GiveUp => {
                let error = if failed.fault == ModelFault::Overflow {
                    Error::limit(&failed.message)
                } else {
                    Error::failed(&failed.message)
                };
                return Err(RequestFailure { fault: Some(failed.fault), error });
            }
        }
    }
}
