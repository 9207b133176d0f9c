//! Finds out what an endpoint is, by its URL where that tells and otherwise by asking it.

use serde_json::Value;
use silica_events::{Dialect, ModelFault};

use super::{
    Endpoint,
    connection::Connection,
    misconfigured,
    ollama::{self, FixedWindow, Installed},
};
use crate::{
    Description, ModelError, Price, Rates,
    prices::{is_closed_model, is_hosted_model},
    usage::tokens,
};

/// Where lists of models tell the window, the most exact first: llama-server, vLLM, OpenRouter,
/// Anthropic, Groq and Mistral.
const WINDOW_FIELDS: [&str; 6] = [
    "/meta/n_ctx",
    "/max_model_len",
    "/context_length",
    "/max_input_tokens",
    "/context_window",
    "/max_context_length",
];

const MAX_LIST_PAGES: usize = 20;
const SMALL_PARAMETERS: std::ops::Range<u64> = 1..4_000_000_000;

/// What was found out about an endpoint.
pub struct Survey {
    description: Description,
    /// The path that `/chat/completions` follows.
    pub base: String,
    /// Set for an Ollama that is reached through another provider's wire.
    pub fixed_window: Option<FixedWindow>,
}

impl Survey {
    /// It fails only if the endpoint is unreachable, or its dialect can't be told yet.
    pub async fn take(connection: &Connection, endpoint: &Endpoint) -> Result<Self, ModelError> {
        let address = &connection.address;
        let told = endpoint.dialect.or(address.dialect);
        let dialect = told.unwrap_or_default();
        // A gateway to a paid provider is on loopback too. A key or the model's name gives it away.
        let local =
            address.is_loopback() && !connection.has_credentials() && !is_hosted_model(&endpoint.model);
        let description = Description { dialect, local, vendor: address.vendor(), ..Description::default() };
        let mut survey = Self { description, base: address.base.clone(), fixed_window: None };
        if dialect == Dialect::Ollama {
            survey.ask_ollama(connection, &endpoint.model).await?;
        } else if address.is_known_host() {
            survey.ask_provider(connection, &endpoint.model).await?;
        } else {
            survey.ask_server(connection, &endpoint.model, told.is_some()).await?;
        }
        Ok(survey)
    }

    pub fn description(&self) -> Description {
        let fixed = self.fixed_window.as_ref().map(FixedWindow::tokens);
        Description { context_tokens: fixed.or(self.description.context_tokens), ..self.description.clone() }
    }

    pub async fn model_names(&self, connection: &Connection) -> Result<Vec<String>, ModelError> {
        let list = match self.description.dialect {
            Dialect::Ollama => ollama::ask(connection, "tags", None).await?,
            _ => self.ask_models(connection, &self.base).await?,
        };
        let entries = entries(&list).ok_or_else(|| misconfigured("gave no list of models. Check the URL"))?;
        Ok(entries.iter().filter_map(name).map(str::to_owned).collect())
    }

    async fn ask_provider(&mut self, connection: &Connection, model: &str) -> Result<(), ModelError> {
        let dialect = self.description.dialect;
        self.description.sees_images =
            matches!(dialect, Dialect::OpenAi | Dialect::Gemini | Dialect::Anthropic);
        // The others' lists hold nothing but names.
        if matches!(dialect, Dialect::OpenRouter | Dialect::Anthropic | Dialect::Mistral) {
            let list = optional(self.ask_models(connection, &self.base).await)?;
            self.read_list(connection, &list, model);
        }
        Ok(())
    }

    async fn ask_server(
        &mut self,
        connection: &Connection,
        model: &str,
        told: bool,
    ) -> Result<(), ModelError> {
        let props = format!("{}/props", connection.address.root);
        let (version, props, list) = tokio::join!(
            ollama::ask(connection, "version", None),
            connection.ask(&props, Dialect::Compatible, None),
            self.ask_models(connection, &self.base),
        );
        // llama-server answers so while it loads its model, and can tell its window only after that.
        if let (Err(error), Err(_)) = (&props, &list)
            && error.message.to_lowercase().contains("loading model")
        {
            return Err(error.clone());
        }
        let version = match version {
            // To guess now would be to remember a wrong dialect for good.
            Err(error) if !told && error.retryable && list.is_err() => return Err(error),
            other => optional(other)?,
        };
        // Other servers have a version at the same address.
        if version["version"].is_string() && has_ollama_models(connection).await? {
            if !told {
                self.description.dialect = Dialect::Ollama;
            }
            self.base = format!("{}/v1", connection.address.root);
            return self.ask_ollama(connection, model).await;
        }
        let mut list = list.unwrap_or_default();
        if connection.address.dialect.is_none() && entries(&list).is_none() {
            list = self.try_other_base(connection).await;
        }
        self.read_list(connection, &list, model);
        self.read_props(connection, &props.unwrap_or_default());
        if entries(&list).is_some()
            && self.description.context_tokens.is_none()
            && connection.address.is_private()
        {
            self.ask_lm_studio(connection, model).await;
        }
        Ok(())
    }

    /// A URL without a version may or may not need `/v1` after it.
    async fn try_other_base(&mut self, connection: &Connection) -> Value {
        let other = self.base.strip_suffix("/v1").map_or_else(|| format!("{}/v1", self.base), str::to_owned);
        let list = self.ask_models(connection, &other).await.unwrap_or_default();
        if entries(&list).is_some() {
            self.base = other;
        }
        list
    }

    async fn ask_ollama(&mut self, connection: &Connection, model: &str) -> Result<(), ModelError> {
        let installed = match Installed::ask(connection, model).await {
            Ok(installed) => installed,
            Err(error) if error.retryable => return Err(error),
            // A model that isn't there is reported by the call, and may be installed by then.
            Err(_) => Installed::default(),
        };
        self.description.sees_images = installed.can("vision");
        self.description.is_small = SMALL_PARAMETERS.contains(&installed.parameter_count());
        self.description.local = connection.address.is_private() && !installed.is_remote();
        if self.description.dialect == Dialect::Ollama || installed.is_remote() {
            self.description.context_tokens = Some(installed.suitable_window());
        } else {
            // On this wire, Ollama takes a missing temperature as 1, whatever the Modelfile says.
            self.description.temperature = installed.parameter("temperature");
            self.fixed_window = Some(FixedWindow::ask(connection, model, &installed).await);
        }
        Ok(())
    }

    async fn ask_models(&self, connection: &Connection, base: &str) -> Result<Value, ModelError> {
        let (path, dialect) = (format!("{base}/models"), self.description.dialect);
        let mut page = connection.ask(&path, dialect, None).await?;
        let mut earlier = Vec::new();
        // Anthropic lists twenty models at a time.
        for _ in 1..MAX_LIST_PAGES {
            let Some(last) = page["last_id"].as_str().filter(|_| page["has_more"] == true) else { break };
            let last: String = url::form_urlencoded::byte_serialize(last.as_bytes()).collect();
            earlier.extend_from_slice(entries(&page).unwrap_or_default());
            page = connection.ask(&format!("{path}?limit=1000&after_id={last}"), dialect, None).await?;
        }
        if let Some(Value::Array(last)) = page.get_mut("data") {
            last.splice(..0, earlier);
        }
        Ok(page)
    }

    /// LM Studio tells the window that a model was loaded with only in its own API, of which there are two.
    async fn ask_lm_studio(&mut self, connection: &Connection, model: &str) {
        let paths = ["v1", "v0"].map(|version| format!("{}/api/{version}/models", connection.address.root));
        let [new, old] = paths.each_ref().map(|path| connection.ask(path, Dialect::Compatible, None));
        let (new, old) = tokio::join!(new, old);
        let lists = [new, old].map(Result::unwrap_or_default);
        for entry in lists.iter().filter_map(entries).flatten() {
            let instance = &entry["loaded_instances"][0];
            let is_model = [&entry["key"], &entry["id"], &instance["id"]].iter().any(|name| *name == model);
            if is_model && (entry["loaded_instances"].is_array() || entry["compatibility_type"].is_string()) {
                let loaded =
                    tokens(&instance["config"]["context_length"]).or(tokens(&entry["loaded_context_length"]));
                self.description.context_tokens = self.description.context_tokens.or(loaded);
                self.description.sees_images |=
                    entry["capabilities"]["vision"] == true || entry["type"] == "vlm";
                self.description.local = true;
            }
        }
    }

    fn read_list(&mut self, connection: &Connection, list: &Value, model: &str) {
        let entries = entries(list).unwrap_or_default();
        // A server that also offers such a model is a gateway, so any of its names may stand for a paid one.
        self.description.local &= !entries.iter().filter_map(name).any(is_closed_model);
        let named = |wanted: &str| entries.iter().find(|entry| name(entry) == Some(wanted));
        // OpenRouter takes a way of routing after a colon, and a server of one model takes any name.
        let entry = named(model).or_else(|| named(model.split_once(':')?.0));
        let Some(entry) = entry.or(entries.first().filter(|_| entries.len() == 1)) else { return };
        self.description.context_tokens =
            WINDOW_FIELDS.iter().find_map(|field| tokens(entry.pointer(field)?));
        self.description.is_small =
            SMALL_PARAMETERS.contains(&entry["meta"]["n_params"].as_u64().unwrap_or(0));
        let inputs = entry["architecture"]["input_modalities"].as_array();
        self.description.sees_images |=
            inputs.is_some_and(|inputs| inputs.iter().any(|input| input == "image"));
        let parameters = entry["supported_parameters"].as_array();
        self.description.reasons = parameters.is_some_and(|all| all.iter().any(|name| name == "reasoning"));
        self.description.max_output_tokens = match self.description.dialect {
            Dialect::Anthropic => tokens(&entry["max_tokens"]),
            _ => tokens(&entry["top_provider"]["max_completion_tokens"]),
        };
        self.description.price = listed_price(&entry["pricing"]);
        match entry["owned_by"].as_str() {
            Some("vllm" | "llamacpp" | "sglang") => self.description.local = connection.address.is_private(),
            Some("openai" | "anthropic") => self.description.local = false,
            _ => self.description.local &= self.description.price.is_none(),
        }
    }

    /// llama-server's properties hold the window of one slot, which is what a request gets.
    fn read_props(&mut self, connection: &Connection, props: &Value) {
        let window = tokens(&props["default_generation_settings"]["n_ctx"]);
        self.description.local |= window.is_some() && connection.address.is_private();
        self.description.context_tokens = window.or(self.description.context_tokens);
        self.description.sees_images |= props["modalities"]["vision"] == true;
    }
}

/// OpenRouter's prices, which are strings of dollars for one token.
fn listed_price(pricing: &Value) -> Option<Price> {
    let fields = ["prompt", "completion", "input_cache_read", "input_cache_write"];
    let rates = |tier: &Value, above_tokens| {
        let rate = |field| tier[field].as_str().or(pricing[field].as_str())?.parse().ok();
        Rates::per_token(above_tokens, fields.map(rate))
    };
    let long = pricing["overrides"].as_array().into_iter().flatten();
    let long = long.filter_map(|tier| rates(tier, tier["min_prompt_tokens"].as_u64()?));
    let mut tiers: Vec<_> = long.chain([rates(pricing, 0)?]).collect();
    tiers.sort_by_key(|rates| rates.above_tokens);
    Some(Price(tiers))
}

async fn has_ollama_models(connection: &Connection) -> Result<bool, ModelError> {
    match ollama::ask(connection, "tags", None).await {
        Err(error) if error.retryable => Err(error),
        other => Ok(other.is_ok_and(|list| list.get("models").is_some())),
    }
}

/// Null for a question that the server doesn't answer; an error only if there is no server.
fn optional(answer: Result<Value, ModelError>) -> Result<Value, ModelError> {
    match answer {
        Err(error) if error.fault == ModelFault::Unreachable => Err(error),
        other => Ok(other.unwrap_or_default()),
    }
}

/// The models in any server's list of them.
pub fn entries(list: &Value) -> Option<&[Value]> {
    [&list["data"], &list["models"], list].into_iter().find_map(Value::as_array).map(Vec::as_slice)
}

pub fn name(entry: &Value) -> Option<&str> {
    entry["id"].as_str().or(entry["name"].as_str())
}
