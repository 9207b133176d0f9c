//! The `read_result` tool: reading on in a result that was too long to be shown whole.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use silica_core::{
    Error, Result,
    prompt::{Allowance, READ_RESULT},
    tool::{self, Call, CrashKind, Output, Scenarios, Spec, Tool},
};
use silica_events::{CallOrigin, CallOutcome, FileAttached, Seq, Stream, ToolCalled};
use silica_features::conversation::People;

/// The size of a result without its text.
const FRAME_BYTES: usize = r#"{"text":"","bytes":4294967295,"next":4294967295}"#.len();

pub(crate) struct ReadResult;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Arguments {
    call: u64,
    offset: Option<usize>,
}

#[async_trait]
impl Tool for ReadResult {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::new(READ_RESULT, "Read on in a result that was cut. Its `next` is the offset after that.")
            .scenarios(Scenarios::ALL)
    }

    fn crash_kind(&self, _: &Arguments) -> CrashKind {
        CrashKind::Read
    }

    async fn run(&self, call: &Call, arguments: Arguments) -> Result<Output> {
        let whole = own_text(call, Seq(arguments.call)).await?;
        let (offset, bytes) = (arguments.offset.unwrap_or(0), whole.len());
        if offset > bytes {
            return Err(Error::invalid(format!("the offset is past the end: the result has {bytes} bytes")));
        }
        let (before, rest) = whole.split_at(whole.floor_char_boundary(offset));
        let text = piece(rest, Allowance::of(call)?.result_bytes.saturating_sub(FRAME_BYTES));
        Ok(match before.len() + text.len() {
            next if next < bytes => json!({"text": text, "bytes": bytes, "next": next}),
            _ => json!({"text": text, "bytes": bytes}),
        }
        .into())
    }
}

/// The result of one of the caller's earlier calls, or a file that was attached to one of its messages.
async fn own_text(call: &Call, earlier: Seq) -> Result<String> {
    let (core, being) = (call.core(), call.being().id);
    // The user's own calls are in the curator's stream, but passed no gate.
    let is_own = earlier > Seq::START && earlier < call.id() && {
        let record = core.log.record(earlier)?;
        let is_users = |called: &ToolCalled| matches!(called.origin, CallOrigin::User(_));
        record.envelope.stream == Stream::Being(being)
            && (record.is::<ToolCalled>() || record.is::<FileAttached>())
            && People::visible_to(call)?(earlier)?
            && (call.by_user() || !record.get().is_some_and(is_users))
    };
    if !is_own {
        return Err(Error::not_found(format!(
            "{earlier} is no earlier call of yours; use the number that the cut result names"
        )));
    }
    if core.log.work(earlier).is_some() {
        return Err(Error::conflict(format!("call {earlier} has no result yet")));
    }
    if let Some(attached) = core.log.record(earlier)?.get::<FileAttached>() {
        return Ok(attached.text.clone());
    }
    Ok(match tool::result_of(core, being, earlier).await? {
        CallOutcome::Result(json) => json.as_str().to_owned(),
        CallOutcome::Error { message, .. } => message,
    })
}

/// The longest start of `text` that takes at most `max_bytes` bytes as a JSON string, and at least a character.
fn piece(text: &str, max_bytes: usize) -> &str {
    let mut taken = 0;
    let end = text.char_indices().find(|&(index, c)| {
        taken += match c {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            ..' ' => 6,
            _ => c.len_utf8(),
        };
        taken > max_bytes && index > 0
    });
    end.map_or(text, |(end, _)| text.split_at(end).0)
}
