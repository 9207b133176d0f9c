//! Recording the single result of a call, whether it completed or was interrupted.

use serde_json::Value;
use silica_events::{
    Answer, Batch, BeingId, CallOutcome, Draft, ErrorCode, JsonText, Seq, Stream, ToolFinished, Topic,
};

use super::Call;
use crate::{
    Core, Error, Result,
    being::{Being, OpenCall},
    gate::question,
    inbox, seal, secrets,
    settings::Limit,
};

/// A failed command's error holds its output.
const MAX_ERROR_BYTES: usize = 40 << 10;

/// Records the result of a call that ran to its end.
pub(super) struct ResultRecorder {
    call: Call,
    limit: Limit,
    /// The members of the result that are recorded sealed.
    sealed: &'static [&'static str],
    /// The call's current state, and the nested calls that its script left open.
    open: Vec<OpenCall>,
}

impl ResultRecorder {
    pub fn new(call: &Call) -> Result<Self> {
        let open =
            call.core().entity::<Being>(call.being().id).read(|being| being.call_and_children(call.id()))?;
        let tool = open.last().and_then(|own| call.core().tools().find(&own.tool));
        let sealed = tool.map_or(&[][..], |tool| tool.spec.sealed);
        Ok(Self { call: call.clone(), limit: call.core().settings()?.limits.call_bytes, sealed, open })
    }

    /// Prepares a result for the log: masks its secrets and checks its size.
    pub fn outcome(&self, result: Result<Value>) -> Result<CallOutcome> {
        let secrets = &self.call.core().secrets;
        match result {
            Ok(mut value) => {
                if let (Value::Object(fields), ignored @ [_, ..]) =
                    (&mut value, self.call.ignored_arguments())
                {
                    fields.insert("ignored_arguments".to_owned(), ignored.into());
                }
                secrets.mask_json(&mut value);
                seal::seal_members(&self.call.core().home, self.sealed, &mut value)?;
                let json = JsonText::from(value);
                match json.as_str().len() {
                    bytes if bytes > self.limit.size() => Err(Error::limit(format!(
                        "the call ran, but its result has {bytes} bytes and at most {} are kept (limits.call_bytes)",
                        self.limit
                    ))),
                    _ => Ok(CallOutcome::Result(json)),
                }
            }
            Err(Error { code, message }) => {
                Ok(Error { code, message: secrets.mask(&message).head(MAX_ERROR_BYTES).to_owned() }.into())
            }
        }
    }

    pub fn record(&self, batch: &mut Batch<'_>, outcome: CallOutcome, images: Vec<Seq>) {
        let being = self.call.being().id;
        for open in &self.open {
            if open.id == self.call.id() {
                close(batch, being, open, ToolFinished { outcome: outcome.clone(), images: images.clone() });
            } else {
                close_unfinished(batch, being, open, &Error::failed("its script ended"));
            }
        }
    }
}

/// Closes a call that is no longer running, together with its open nested calls.
pub(crate) async fn abandon(core: &Core, being: BeingId, call: Seq, why: Error) -> Result<()> {
    core.entity::<Being>(being)
        .decide_patiently(move |state, batch| {
            state.call_and_children(call).iter().for_each(|open| close_unfinished(batch, being, open, &why));
            Ok(())
        })
        .await
}

/// Closes a call that was interrupted. If it had begun its external effect, the outcome is unknown, and the
/// model and the user are told so.
pub(crate) fn close_unfinished(batch: &mut Batch<'_>, being: BeingId, call: &OpenCall, why: &Error) {
    let error = if call.effect_started {
        Error::outcome_unknown(format!(
            "{why} after the call had begun, so it may or may not have taken effect. It was not run again. \
             Check before going on; the same call again needs the user's approval"
        ))
    } else {
        why.clone()
    };
    close(batch, being, call, ToolFinished { outcome: error.into(), images: Vec::new() });
}

fn close(batch: &mut Batch<'_>, being: BeingId, call: &OpenCall, finished: ToolFinished) {
    let stream = Stream::Being(being);
    for question in call.open_questions() {
        if batch.is_open(question) {
            batch.add(question::closed_unanswered(stream, question, Answer::Withdrawn));
        }
    }
    let unknown = matches!(finished.outcome, CallOutcome::Error { code: ErrorCode::OutcomeUnknown, .. });
    let finished = batch.add(Draft::new(stream, finished).caused_by(call.id).owned_by(call.owner));
    if unknown {
        let text = format!(
            "Call {} of {} was cut off after it had begun. It may or may not have taken effect.",
            call.id, call.tool
        );
        inbox::post(batch, finished, Some(being), Topic::Failure, text);
    }
}

/// Waits for a call's result.
pub async fn result_of(core: &Core, being: BeingId, call: Seq) -> Result<CallOutcome> {
    Ok(end_of(core, being, call).await?.outcome)
}

/// Like [`result_of`], but also returns the positions of the call's pictures.
pub async fn end_of(core: &Core, being: BeingId, call: Seq) -> Result<ToolFinished> {
    core.log.work_closed(call).await?;
    for record in core.log.stream_back(Stream::Being(being)) {
        let record = record?;
        if record.is::<ToolFinished>() && record.envelope.cause == Some(call) {
            let erased = || Error::not_found(format!("the result of call {call} was erased"));
            return secrets::as_shown(&core.home, &core.secrets, record)?
                .get::<ToolFinished>()
                .cloned()
                .ok_or_else(erased);
        }
        if record.seq() <= call {
            break;
        }
    }
    Err(Error::not_found(format!("{call} is no call of this being")))
}
