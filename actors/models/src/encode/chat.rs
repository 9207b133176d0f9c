//! Chat completions, with what each provider of them wants differently.

use silica_events::{Dialect, Parameters, TokenLimitField, ToolSchema};

use super::{
    body::{Body, inside},
    generation::generation,
    names::{call_id, tool_name},
    speech::{NOTHING, Returned, Said, Speech, is_blank, speeches},
    temperature,
};
use crate::{Call, Prompt};

/// What Gemini takes in place of a signature on a call that it didn't make.
const FOREIGN_SIGNATURE: &str = r#"{"google":{"thought_signature":"skip_thought_signature_validator"}}"#;

pub fn write(body: &mut Body, parameters: &Parameters, prompt: &Prompt) {
    let dialect = parameters.dialect;
    write_opening(body, prompt);
    let mut after_results = false;
    for speech in &speeches(&prompt.messages, dialect) {
        match speech {
            Speech::User(texts) => {
                // A turn that was cut short ends in results, and some servers refuse a user next.
                if after_results {
                    write_said(body, &Said { texts: vec![NOTHING], reasoning: None, calls: &[] }, dialect);
                }
                body.item(r#"{"role":"user","content":"#).paragraphs(texts).raw("}");
            }
            Speech::Assistant(said) => write_said(body, said, dialect),
            Speech::Results(results) => write_results(body, results, dialect),
        }
        after_results = matches!(speech, Speech::Results(_));
    }
    body.raw(r#"],"stream":true,"stream_options":{"include_usage":true}"#);
    write_settings(body, parameters, thinking(parameters, prompt));
}

/// On this wire, OpenAI's models from 5.6 on refuse tools unless reasoning is switched off.
fn thinking(parameters: &Parameters, prompt: &Prompt) -> Option<bool> {
    let cannot_do_both = parameters.dialect == Dialect::OpenAi
        && generation(&parameters.model, "gpt-").is_some_and(|it| ((5, 6)..(7, 0)).contains(&it));
    parameters.thinking.or((cannot_do_both && !prompt.tools.is_empty()).then_some(false))
}

/// The tools and the system message, which Ollama's native API takes in the same form. The list of
/// messages is left open.
pub fn write_opening(body: &mut Body, prompt: &Prompt) {
    if !prompt.tools.is_empty() {
        body.raw(r#","tools":["#);
        for ToolSchema { name, description, parameters } in &prompt.tools {
            body.item(r#"{"type":"function","function":{"name":"#).string(&tool_name(name));
            body.raw(r#","description":"#).string(description);
            body.raw(r#","parameters":"#).object(parameters).raw("}}");
        }
        body.raw("]");
    }
    body.raw(r#","messages":["#);
    if !is_blank(&prompt.system) {
        body.item(r#"{"role":"system","content":"#).string(&prompt.system).raw("}");
    }
}

fn write_said(body: &mut Body, said: &Said, dialect: Dialect) {
    body.item(r#"{"role":"assistant""#);
    match (said.texts.is_empty(), dialect) {
        (true, Dialect::Gemini) => &mut *body,
        (true, Dialect::OpenAi | Dialect::OpenRouter) => body.raw(r#","content":null"#),
        // Chat templates join the content to other strings, so it must be one.
        _ => body.raw(r#","content":"#).paragraphs(&said.texts),
    };
    write_reasoning(body, said, dialect);
    if !said.calls.is_empty() {
        // Gemini signs only the first of the calls that it makes together.
        let mut needs_signature =
            dialect == Dialect::Gemini && said.calls.iter().all(|call| call.verbatim.is_none());
        body.raw(r#","tool_calls":["#);
        for call in said.calls {
            write_call(body, call, dialect, std::mem::take(&mut needs_signature));
        }
        body.raw("]");
    }
    body.raw("}");
}

/// Reasoning goes back in the fields that it came in. Those are the members of `verbatim`, or
/// without one, `reasoning_content`.
fn write_reasoning(body: &mut Body, said: &Said, dialect: Dialect) {
    const FIELD: &str = r#","reasoning_content":"#;
    match (dialect, said.reasoning) {
        // DeepSeek refuses a history with calls in which any message lacks the field.
        (Dialect::DeepSeek, reasoning) => {
            body.raw(FIELD).string(reasoning.map_or("", |reasoning| &reasoning.text))
        }
        (Dialect::OpenAi, _) | (_, None) => body,
        (_, Some(reasoning)) => match reasoning.verbatim.as_ref().map(|fields| inside(fields, '{', '}')) {
            None => body.raw(FIELD).string(&reasoning.text),
            Some(None | Some("")) => body,
            Some(Some(members)) => body.raw(",").raw(members),
        },
    };
}

fn write_call(body: &mut Body, call: &Call, dialect: Dialect, needs_signature: bool) {
    body.item(r#"{"id":"#).string(&call_id(&call.id, dialect));
    body.raw(r#","type":"function","function":{"name":"#).string(&tool_name(&call.tool));
    body.raw(r#","arguments":"#).string(call.arguments.as_str()).raw("}");
    let signature = match (&call.verbatim, dialect) {
        // A compatible endpoint may be a gateway to Gemini.
        (Some(signature), Dialect::Gemini | Dialect::Compatible) => Some(signature.as_str()),
        _ => needs_signature.then_some(FOREIGN_SIGNATURE),
    };
    if let Some(signature) = signature {
        body.raw(r#","extra_content":"#).raw(signature);
    }
    body.raw("}");
}

fn write_results(body: &mut Body, results: &[Returned], dialect: Dialect) {
    for result in results {
        body.item(r#"{"role":"tool","tool_call_id":"#).string(&call_id(result.call_id, dialect));
        body.raw(r#","content":"#).string(result.content).raw("}");
    }
    // Only a user's message can hold a picture on this wire.
    if results.iter().all(|result| result.images.is_empty()) {
        return;
    }
    body.item(r#"{"role":"user","content":["#);
    for result in results.iter().filter(|result| !result.images.is_empty()) {
        body.item(r#"{"type":"text","text":"Returned by the tool call "#);
        body.escaped(&call_id(result.call_id, dialect)).raw(r#":"}"#);
        for image in result.images {
            body.item(r#"{"type":"image_url","image_url":{"url":"data:"#).escaped(&image.media_type);
            body.raw(";base64,").base64(&image.bytes).raw(r#""}}"#);
        }
    }
    body.raw("]}");
}

fn write_settings(body: &mut Body, parameters: &Parameters, thinking: Option<bool>) {
    let Parameters { dialect, max_output_tokens, .. } = *parameters;
    if max_output_tokens > 0 {
        let field = match parameters.token_limit_field {
            TokenLimitField::MaxTokens => r#","max_tokens":"#,
            TokenLimitField::MaxCompletionTokens => r#","max_completion_tokens":"#,
        };
        body.raw(field).scalar(max_output_tokens);
    }
    let takes_temperature = thinking != Some(true) || !matches!(dialect, Dialect::OpenAi | Dialect::DeepSeek);
    if let Some(temperature) = temperature(parameters).filter(|_| takes_temperature) {
        body.raw(r#","temperature":"#).scalar(temperature);
    }
    let Some(thinking) = thinking else { return };
    match dialect {
        Dialect::OpenAi | Dialect::Gemini => {
            body.raw(r#","reasoning_effort":"#).string(if thinking { "medium" } else { "none" })
        }
        Dialect::OpenRouter => body.raw(r#","reasoning":{"enabled":"#).scalar(thinking).raw("}"),
        Dialect::DeepSeek => {
            body.raw(r#","thinking":{"type":"#).string(if thinking { "enabled" } else { "disabled" }).raw("}")
        }
        Dialect::DashScope => body.raw(r#","enable_thinking":"#).scalar(thinking),
        _ => body.raw(r#","chat_template_kwargs":{"enable_thinking":"#).scalar(thinking).raw("}"),
    };
}
