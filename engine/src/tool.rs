//! The tools of an embedding program, and the adapter that runs them as tools of the core.

use std::path::PathBuf;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use silica_core::{
    Error, Result,
    being::Being,
    tool::{self, Output, Spec, ToolRequest},
};
use silica_events::{ConversationId, DataSupplied, ErrorCode, PersonMet, Seq, Visibility, Way};

use crate::commands::{ToolResult, read_view};

/// A tool that the embedding program gives to beings. Add it with [`Builder::tool`](crate::Builder::tool).
#[async_trait]
#[allow(unused_variables, reason = "the defaults show the names that implementations use")]
pub trait Tool: Send + Sync + 'static {
    /// A struct, or an enum with `#[serde(tag = "action")]`. The schema is derived from it, with its
    /// doc comments as descriptions.
    type Arguments: DeserializeOwned + JsonSchema + Send;

    /// The tool's name, and who may use it where.
    fn spec(&self) -> Spec;

    /// What becomes of this call if the engine stops in the middle of [`Tool::run`]. By default it never runs twice.
    fn crash_kind(&self, arguments: &Self::Arguments) -> CrashKind {
        CrashKind::ExternalWrite
    }

    /// Checks a call before it begins. This is the place to look things up and to
    /// [ask the user](Call::require_approval). An error fails the call, and [`Tool::run`] is not called.
    ///
    /// It runs again after a restart, so it must change nothing in the world. To hand `run` what it found,
    /// it can fill in a `#[serde(skip)]` field of the arguments.
    async fn prepare(&self, call: &Call, arguments: &mut Self::Arguments) -> Result<()> {
        Ok(())
    }

    /// Does the work.
    async fn run(&self, call: &Call, arguments: Self::Arguments) -> Result<Output>;

    /// Removes from the arguments what must not be recorded, such as a key given by mistake, and
    /// returns whether it did. The call runs with what is left.
    fn redact(&self, arguments: &mut Value) -> bool {
        false
    }
}

/// What a crash in the middle of [`Tool::run`] means for a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum CrashKind {
    /// The call changes nothing, so it runs again.
    Read,
    /// The call changes the world, so it never runs again, and its outcome is reported as unknown.
    ExternalWrite,
}

/// One call of a [`Tool`]. Clones are the same call.
#[derive(Clone)]
pub struct Call(tool::Call);

impl Call {
    /// The position of the call's `tool_called` event. It is the same if the call runs again after a restart.
    pub fn id(&self) -> Seq {
        self.0.id()
    }

    /// A key that no other call in any home has, for services that take one.
    pub fn idempotency_key(&self) -> String {
        self.0.idempotency_key()
    }

    /// The name of the being that calls, or for which the user calls.
    pub fn being_name(&self) -> &str {
        self.0.being_name()
    }

    /// Whether the user made the call, and not a being.
    pub fn by_user(&self) -> bool {
        self.0.by_user()
    }

    /// The turn that the call is part of, if any.
    pub fn turn(&self) -> Option<Seq> {
        self.0.turn()
    }

    /// The id of the conversation that the call is made in, if any.
    pub fn conversation(&self) -> Result<Option<ConversationId>> {
        Ok(self.0.place()?.map(|place| place.conversation))
    }

    /// The [`person`](crate::commands::Ask::person) whose conversation that is, unless it is the user's.
    pub fn person(&self) -> Result<Option<String>> {
        let met = self.0.person()?.map(|person| self.0.core().log.record(person.0)).transpose()?;
        Ok(met.and_then(|met| Some(met.get::<PersonMet>()?.name.clone())))
    }

    /// The [`data`](crate::commands::Ask::data) that came with the turn's message, or `null`. It is the same after
    /// a restart.
    pub fn data(&self) -> Result<Value> {
        let (core, being) = (self.0.core(), self.0.being().id);
        let supplied = core.entity::<Being>(being).read(|being| being.turns.get(&self.turn()?)?.data)?;
        let supplied = supplied.map(|event| core.log.record(event)).transpose()?;
        Ok(supplied.and_then(|it| Some(it.get::<DataSupplied>()?.data.to_value())).unwrap_or_default())
    }

    /// The folder that relative paths start in. It may not exist yet.
    pub fn working_folder(&self) -> PathBuf {
        self.0.working_folder()
    }

    /// Stores bytes in the log, with known secrets masked. The same bytes are stored only once.
    pub async fn store_bytes(&self, media_type: &str, bytes: Vec<u8>) -> Result<Seq> {
        self.0.store_bytes(media_type, bytes).await
    }

    /// Asks the user to approve this call, and fails with `denied` unless they do. No rule or remembered
    /// answer replaces the question, but the user's own call needs none.
    ///
    /// The question shows `why` beside the call's arguments, and the answer holds for exactly those two.
    /// Both survive a restart. The call's timeout is paused while the question is open.
    ///
    /// Ask in [`Tool::prepare`]. In the `run` of an [`ExternalWrite`](CrashKind::ExternalWrite) this fails,
    /// because a restart during the wait would leave the call's outcome unknown.
    pub async fn require_approval(&self, why: impl Into<String>) -> Result<()> {
        if self.0.has_begun() {
            return Err(Error::failed(
                "the tool must ask for approval in `prepare`, before its call has begun",
            ));
        }
        self.0.require_approval(why.into()).await?;
        self.0.sync().await
    }

    /// Calls another tool with the rights of the being that this call is for, and returns the result. That
    /// call is recorded, and passes the gate, like any other.
    ///
    /// Only the `run` of an [`ExternalWrite`](CrashKind::ExternalWrite) may call an action that does more
    /// than read, because everything else runs again after a restart.
    pub async fn call_tool(&self, tool: &str, arguments: Value) -> Result<Value> {
        let outcome = self.0.call_nested(tool, arguments).await?;
        // The result may leave the process in the caller's next line.
        self.0.sync().await?;
        ToolResult::from(outcome).into_result()
    }

    /// The same as [`Call::call_tool`] for a typed request to a built-in tool.
    pub async fn perform<R: ToolRequest>(&self, request: R) -> Result<R::View> {
        read_view(self.call_tool(R::TOOL, request.into_arguments()?).await?)
    }

    /// The engine's core, for Silica's own tests.
    #[cfg(feature = "internals")]
    pub fn core(&self) -> &silica_core::Core {
        self.0.core()
    }
}

/// Runs a [`Tool`] as a tool of the core.
pub(crate) struct Adapter<T>(pub T);

#[async_trait]
impl<T: Tool> tool::Tool for Adapter<T> {
    type Arguments = T::Arguments;

    fn spec(&self) -> Spec {
        self.0.spec()
    }

    fn crash_kind(&self, arguments: &T::Arguments) -> tool::CrashKind {
        match self.0.crash_kind(arguments) {
            CrashKind::Read => tool::CrashKind::Read,
            CrashKind::ExternalWrite => tool::CrashKind::ExternalWrite,
        }
    }

    fn redact(&self, arguments: &mut Value) -> bool {
        self.0.redact(arguments)
    }

    async fn run(&self, inner: &tool::Call, mut arguments: T::Arguments) -> Result<Output> {
        let (call, crash_kind) = (Call(inner.clone()), self.0.crash_kind(&arguments));
        let name = self.0.spec().name;
        // The engine can't see what the tool's code does, so each part counts as leaving the process at once.
        let steps = async {
            if crash_kind == CrashKind::Read {
                record_unseen(inner, &name).await?;
            }
            inner.sync().await?;
            self.0.prepare(&call, &mut arguments).await?;
            if crash_kind == CrashKind::ExternalWrite {
                record_unseen(inner, &name).await?;
                inner.begin_effect().await?;
            }
            self.0.run(&call, arguments).await
        };
        steps.await.map_err(|error| match error.code {
            // A call that has not begun has changed nothing, whatever became of its requests.
            ErrorCode::OutcomeUnknown if !inner.has_begun() => Error::failed(error.message),
            _ => error,
        })
    }
}

/// Records that a tool may send something. A write is recorded after `prepare`, so with the approval asked for there.
async fn record_unseen(call: &tool::Call, name: &str) -> Result<()> {
    let sending = call.sending(Way::Tool, &format!("tool:{name}")).visibility(Visibility::Nothing);
    sending.append(call.core()).await.map(drop)
}
