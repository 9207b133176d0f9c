//! One-line summaries of events and of JSON values.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use silica_core::gate;
use silica_events::{
    ApprovalAnswered, ApprovalRequested, CallOutcome, ChatPosted, Cost, CostEstimated, CostReserved,
    CostSettled, DataSent, MessageReceived, ModelFailed, ModelRequested, ModelResponded, NoticePosted,
    Payload, PermissionDecided, SchemaStored, SoulWritten, TextStored, ToolCalled, ToolFinished,
    TurnFinished, TurnOutcome, TurnStarted, Verdict,
};

/// The most important fields of an event's body.
pub fn of_event(kind: &str, data: &Value) -> String {
    if data.is_null() { "(erased)".to_owned() } else { of_known(kind, data).unwrap_or_else(|| fields(data)) }
}

fn of_known(kind: &str, data: &Value) -> Option<String> {
    Some(match kind.parse().ok()? {
        MessageReceived::KIND => {
            let MessageReceived { from, text, .. } = read(data)?;
            format!("from {}: {text}", show(from))
        }
        TurnStarted::KIND => format!("turn {}", read::<TurnStarted>(data)?.turn),
        ModelResponded::KIND => {
            let ModelResponded { text, finish, .. } = read(data)?;
            if text.is_empty() { show(finish) } else { text }
        }
        ModelRequested::KIND => {
            let ModelRequested { parameters, profile, .. } = read(data)?;
            format!("{} ({profile})", parameters.model)
        }
        CostReserved::KIND => cost(read::<CostReserved>(data)?.cost),
        CostEstimated::KIND => cost(read::<CostEstimated>(data)?.cost),
        CostSettled::KIND => cost(read::<CostSettled>(data)?.cost),
        DataSent::KIND => {
            let DataSent { action, destination, content, .. } = read(data)?;
            format!("{} bytes to {destination} ({action})", content.bytes)
        }
        SchemaStored::KIND => read::<SchemaStored>(data)?.schema.name,
        TextStored::KIND => read::<TextStored>(data)?.text,
        SoulWritten::KIND => read::<SoulWritten>(data)?.text,
        NoticePosted::KIND => read::<NoticePosted>(data)?.text,
        ChatPosted::KIND => read::<ChatPosted>(data)?.text,
        ModelFailed::KIND => read::<ModelFailed>(data)?.message,
        ToolCalled::KIND => {
            let ToolCalled { tool, arguments, .. } = read(data)?;
            format!("{tool} {}", show(arguments))
        }
        PermissionDecided::KIND => {
            let PermissionDecided { decision, inputs, .. } = read(data)?;
            let request = gate::describe(&inputs.request);
            match decision.verdict {
                Verdict::Ask => format!("ask the user about {request}"),
                verdict => format!("{} {request} (by {})", show(verdict), show(decision.step)),
            }
        }
        ApprovalRequested::KIND => gate::describe(&read::<ApprovalRequested>(data)?.request),
        ApprovalAnswered::KIND => {
            let ApprovalAnswered { question, answer, by } = read(data)?;
            format!("question {question} {} {}", show(answer), show(by))
        }
        ToolFinished::KIND => match read::<ToolFinished>(data)?.outcome {
            CallOutcome::Result(result) => format!("ok {}", show(result)),
            CallOutcome::Error { code, message } => format!("{code}: {message}"),
        },
        TurnFinished::KIND => match read(data)? {
            TurnFinished { turn, outcome: TurnOutcome::Replied { .. }, .. } => format!("turn {turn} replied"),
            TurnFinished { turn, outcome: TurnOutcome::Failed { message, .. }, .. } => {
                format!("turn {turn} failed: {message}")
            }
            TurnFinished { turn, outcome, .. } => format!("turn {turn} {}", show(outcome)),
        },
        _ => return None,
    })
}

fn cost(Cost { prompt_tokens, completion_tokens, money_nanos }: Cost) -> String {
    let money = (money_nanos > 0).then(|| format!(", ${:.4}", money_nanos as f64 / 1e9));
    format!("{prompt_tokens} tokens in, {completion_tokens} out{}", money.unwrap_or_default())
}

fn read<T: DeserializeOwned>(data: &Value) -> Option<T> {
    T::deserialize(data).ok()
}

/// A value in the words of its JSON form. `null` is empty.
fn show(value: impl Serialize) -> String {
    Some(json!(value)).filter(|value| !value.is_null()).as_ref().map(fields).unwrap_or_default()
}

/// An object as `name=value` words, with its `action` bare and its empty fields left out.
pub fn fields(value: &Value) -> String {
    let Value::Object(fields) = value else {
        return value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    };
    let word = |(name, value): (&String, &Value)| match value {
        Value::Null => None,
        Value::Array(items) if items.is_empty() => None,
        Value::String(action) if name == "action" => Some(action.clone()),
        Value::String(word) if !word.is_empty() && !word.contains(char::is_whitespace) => {
            Some(format!("{name}={word}"))
        }
        other => Some(format!("{name}={other}")),
    };
    fields.iter().filter_map(word).collect::<Vec<_>>().join(" ")
}
