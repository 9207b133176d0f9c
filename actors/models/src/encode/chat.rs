//! Chat completions, with what each provider of them wants differently.

use silica_events::{Dialect, Parameters, TokenLimitField, ToolSchema};

use super::{
    body::{Body, MARKED_END, inside},
    families::{always_reasons, generation, least_gemini_effort, mistral_effort, upstream},
    groups::{AssistantMessage, Group, PLACEHOLDER, Piece, ToolResult, UserMessage, groups, is_blank},
    names::{call_id, tool_name},
    temperature,
};
use crate::{Call, Image, Prompt};

/// What Gemini takes in place of a signature on a call that it didn't make.
const FOREIGN_SIGNATURE: &str = r#"{"google":{"thought_signature":"skip_thought_signature_validator"}}"#;

#[derive(Clone, Copy)]
struct Rules {
    provider: Dialect,
    /// The provider that checks call ids and the order of roles. It differs behind OpenRouter.
    upstream: Dialect,
}

pub fn write(body: &mut Body, parameters: &Parameters, prompt: &Prompt) {
    let provider = parameters.dialect.provider();
    let upstream = upstream(&parameters.model).filter(|_| parameters.dialect == Dialect::OpenRouter2);
    let rules = Rules { provider, upstream: upstream.unwrap_or(provider) };
    let caches = rules.upstream == Dialect::Anthropic;
    write_tools_and_system(body, prompt, caches);
    let groups = groups(&prompt.messages, provider);
    let mut after_results = false;
    for (position, group) in groups.iter().enumerate() {
        // The markers stand at the end of the prompt and where the request before ended.
        let marked = caches && matches!(groups.len() - position, 1 | 3);
        match group {
            Group::User(user) => {
                // A turn that was cut short ends in results, and some servers refuse a user next.
                if after_results {
                    write_placeholder(body, rules);
                }
                write_user(body, user, marked);
            }
            Group::Assistant(message) => write_assistant(body, message, rules),
            Group::Results(results) => write_results(body, results, rules, marked),
        }
        after_results = matches!(group, Group::Results(_));
    }
    body.raw(r#"],"stream":true"#);
    // Mistral has no such field, and reports usage unasked.
    if provider != Dialect::Mistral {
        body.raw(r#","stream_options":{"include_usage":true}"#);
    }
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
pub fn write_tools_and_system(body: &mut Body, prompt: &Prompt, marked: bool) {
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
        write_content(body.item(r#"{"role":"system""#), &[&prompt.system], marked);
    }
}

/// Ends a message with its content. A cache marker needs the content to be a list of blocks.
fn write_content(body: &mut Body, texts: &[&str], marked: bool) {
    match marked {
        true => body.raw(r#","content":[{"type":"text","text":"#).paragraphs(texts).raw(MARKED_END).raw("]}"),
        false => body.raw(r#","content":"#).paragraphs(texts).raw("}"),
    };
}

fn write_user(body: &mut Body, user: &UserMessage, marked: bool) {
    body.item(r#"{"role":"user""#);
    if user.pictures.is_empty() {
        return write_content(body, &user.texts, marked);
    }
    body.raw(r#","content":["#);
    let pieces = user.pieces();
    for (position, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::Text(texts) => body.item(r#"{"type":"text","text":"#).paragraphs(texts),
            Piece::Picture(image) => begin_image(body, image),
        };
        body.raw(if marked && position + 1 == pieces.len() { MARKED_END } else { "}" });
    }
    body.raw("]}");
}

fn begin_image<'a>(body: &'a mut Body, image: &Image) -> &'a mut Body {
    body.item(r#"{"type":"image_url","image_url":{"url":"#).data_url(image).raw("}")
}

fn write_placeholder(body: &mut Body, rules: Rules) {
    write_assistant(body, &AssistantMessage { texts: vec![PLACEHOLDER], reasoning: None, calls: &[] }, rules);
}

fn write_assistant(body: &mut Body, message: &AssistantMessage, rules: Rules) {
    body.item(r#"{"role":"assistant""#);
    let thought = message.reasoning.map_or("", |reasoning| &reasoning.text);
    match (message.texts.is_empty(), rules.provider) {
        (true, Dialect::Gemini) => &mut *body,
        (true, Dialect::OpenAi | Dialect::OpenRouter) => body.raw(r#","content":null"#),
        (lacks_text, Dialect::Mistral) if !is_blank(thought) => {
            body.raw(r#","content":[{"type":"thinking","thinking":[{"type":"text","text":"#);
            body.string(thought).raw("}]}");
            if !lacks_text {
                body.item(r#"{"type":"text","text":"#).paragraphs(&message.texts).raw("}");
            }
            body.raw("]")
        }
        // Chat templates join the content to other strings, so it must be one.
        _ => body.raw(r#","content":"#).paragraphs(&message.texts),
    };
    write_reasoning(body, message, rules.provider);
    if !message.calls.is_empty() {
        // Gemini signs only the first of the calls that it makes together.
        let mut needs_signature =
            rules.provider == Dialect::Gemini && message.calls.iter().all(|call| call.verbatim.is_none());
        body.raw(r#","tool_calls":["#);
        for call in message.calls {
            write_call(body, call, rules, std::mem::take(&mut needs_signature));
        }
        body.raw("]");
    }
    body.raw("}");
}

/// Reasoning goes back in the fields that it came in. Those are the members of `verbatim`, or
/// without one, `reasoning_content`.
fn write_reasoning(body: &mut Body, message: &AssistantMessage, provider: Dialect) {
    const FIELD: &str = r#","reasoning_content":"#;
    match (provider, message.reasoning) {
        // DeepSeek refuses a history with calls in which any message lacks the field.
        (Dialect::DeepSeek, reasoning) => {
            body.raw(FIELD).string(reasoning.map_or("", |reasoning| &reasoning.text))
        }
        (Dialect::OpenAi | Dialect::Mistral, _) | (_, None) => body,
        (_, Some(reasoning)) => match reasoning.verbatim.as_ref().map(|fields| inside(fields, '{', '}')) {
            None => body.raw(FIELD).string(&reasoning.text),
            Some(None | Some("")) => body,
            Some(Some(members)) => body.raw(",").raw(members),
        },
    };
}

fn write_call(body: &mut Body, call: &Call, rules: Rules, needs_signature: bool) {
    body.item(r#"{"id":"#).string(&call_id(&call.id, rules.upstream));
    body.raw(r#","type":"function","function":{"name":"#).string(&tool_name(&call.tool));
    body.raw(r#","arguments":"#).string(call.arguments.as_str()).raw("}");
    let signature = match (&call.verbatim, rules.provider) {
        // A compatible endpoint may be a gateway to Gemini.
        (Some(signature), Dialect::Gemini | Dialect::Compatible) => Some(signature.as_str()),
        _ => needs_signature.then_some(FOREIGN_SIGNATURE),
    };
    if let Some(signature) = signature {
        body.raw(r#","extra_content":"#).raw(signature);
    }
    body.raw("}");
}

fn write_results(body: &mut Body, results: &[ToolResult], rules: Rules, marked: bool) {
    for (position, result) in results.iter().enumerate() {
        body.item(r#"{"role":"tool","tool_call_id":"#).string(&call_id(result.call_id, rules.upstream));
        write_content(body, &[result.content], marked && position + 1 == results.len());
    }
    // Only a user's message can hold a picture on this wire.
    if results.iter().all(|result| result.images.is_empty()) {
        return;
    }
    if rules.upstream == Dialect::Mistral {
        write_placeholder(body, rules);
    }
    body.item(r#"{"role":"user","content":["#);
    for result in results.iter().filter(|result| !result.images.is_empty()) {
        body.item(r#"{"type":"text","text":"Returned by the tool call "#);
        body.escaped(&call_id(result.call_id, rules.upstream)).raw(r#":"}"#);
        for image in result.images {
            begin_image(body, image).raw("}");
        }
    }
    body.raw("]}");
}

fn write_settings(body: &mut Body, parameters: &Parameters, thinking: Option<bool>) {
    let Parameters { dialect, max_output_tokens, ref model, .. } = *parameters;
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
    let effort = match dialect {
        Dialect::OpenAi | Dialect::Gemini => Some(if thinking { "medium" } else { "none" }),
        Dialect::Gemini2 => Some(if thinking { "medium" } else { least_gemini_effort(model) }),
        Dialect::Mistral => mistral_effort(model, thinking),
        // A model on Ollama that can think does so unasked.
        Dialect::OllamaCompatible => (!thinking).then_some("none"),
        _ => return write_thinking_switch(body, parameters, thinking),
    };
    if let Some(effort) = effort {
        body.raw(r#","reasoning_effort":"#).string(effort);
    }
}

fn write_thinking_switch(body: &mut Body, parameters: &Parameters, thinking: bool) {
    match parameters.dialect {
        Dialect::OpenRouter2 if !thinking && always_reasons(&parameters.model) => {
            body.raw(r#","reasoning":{"effort":"low"}"#)
        }
        Dialect::OpenRouter | Dialect::OpenRouter2 => {
            body.raw(r#","reasoning":{"enabled":"#).scalar(thinking).raw("}")
        }
        Dialect::DeepSeek => {
            body.raw(r#","thinking":{"type":"#).string(if thinking { "enabled" } else { "disabled" }).raw("}")
        }
        Dialect::DashScope => body.raw(r#","enable_thinking":"#).scalar(thinking),
        _ => body.raw(r#","chat_template_kwargs":{"enable_thinking":"#).scalar(thinking).raw("}"),
    };
}
