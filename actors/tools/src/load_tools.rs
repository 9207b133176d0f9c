//! The `load_tools` tool: a model asks to be shown more tools.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use silica_core::{
    Error, Result,
    being::Being,
    prompt::{Allowance, LOAD_TOOLS},
    text,
    tool::{Call, CrashKind, Offer, Output, Scenarios, Spec, Tool},
};
use silica_events::{Draft, Stream, ToolsLoaded};

pub(crate) struct LoadTools;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Arguments {
    /// Their names.
    tools: Value,
}

#[async_trait]
impl Tool for LoadTools {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::new(LOAD_TOOLS, "Get more tools.").scenarios(Scenarios::ALL)
    }

    fn crash_kind(&self, _: &Arguments) -> CrashKind {
        CrashKind::Internal
    }

    async fn run(&self, call: &Call, Arguments { tools }: Arguments) -> Result<Output> {
        let (mut offers, person) =
            (call.core().tools().offers(call.being(), call.surroundings())?, call.person()?);
        offers.retain(|offer| !offer.tool.is_kept_from(call.core(), person, call.surroundings()));
        let mut allowance = Allowance::of(call)?;
        let (mut loaded, mut definitions) = (Vec::new(), Vec::new());
        for offer in named(&offers, &tools)? {
            let schema = offer.schema();
            if allowance.admit(offer) {
                loaded.push(schema.name.clone());
            } else {
                // The set of tools is full until the next summary, but a call to any other still runs.
                let parameters = schema.parameters.to_value();
                definitions.push(
                    json!({"name": schema.name, "description": schema.description, "parameters": parameters}),
                );
            }
        }
        let result = match definitions.is_empty() {
            true => json!({"loaded": loaded}),
            false => json!({"loaded": loaded, "also_callable": definitions}),
        };
        let (being, turn) = (call.being().id, call.turn().filter(|_| !loaded.is_empty()));
        call.commit::<Being, _>(being, move |_, batch| {
            if let Some(turn) = turn {
                batch.add(Draft::new(Stream::Being(being), ToolsLoaded { turn, tools: loaded }));
            }
            Ok(result)
        })
        .await
    }
}

/// The tools in a list or a text of names, each once. `tool.action` stands for its tool.
fn named<'a>(offers: &'a [Offer], names: &Value) -> Result<Vec<&'a Offer>> {
    let known = || text::list(offers.iter().map(|offer| &offer.tool.spec.name));
    let texts =
        names.as_array().map_or(std::slice::from_ref(names), Vec::as_slice).iter().filter_map(Value::as_str);
    let words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)));
    let mut named: Vec<&Offer> = Vec::new();
    for name in words.filter_map(|word| word.split('.').next()).filter(|name| !name.is_empty()) {
        let offer =
            offers.iter().find(|offer| text::same_name(&offer.tool.spec.name, name)).ok_or_else(|| {
                Error::not_found(format!(
                    "you have no tool `{}` here; your tools are {}",
                    text::brief(name),
                    known()
                ))
            })?;
        if !named.iter().any(|earlier| std::ptr::eq(*earlier, offer)) {
            named.push(offer);
        }
    }
    if named.is_empty() {
        return Err(Error::invalid(format!("`tools` is a list of names, out of {}", known())));
    }
    Ok(named)
}
