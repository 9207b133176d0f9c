//! `silica init` sets up the default model, and web search.

use silica_core::{
    Error,
    settings::{ANY_MODEL, API_KEY_VARIABLE, LOCAL_PROFILE, OLLAMA_PROFILE, SearchService},
    text::{self, same_name},
};
use silica_models::{USUAL_PROVIDERS, UsualProvider};

use super::{
    Failure, Outcome, Session, Style, To, doctor, embeddings, init_search,
    input::{self, variable},
    output,
};
use crate::commands::{Condition, Doctor, Init, Initialised, ListModels, SecretValue};

/// At most this many models are listed at a time.
const MOST_LISTED: usize = 40;

/// Without flags, it asks. What the flags leave out is taken from SILICA_MODEL_URL, SILICA_MODEL,
/// SILICA_CONTEXT_TOKENS, SILICA_API_KEY and the provider's own variables, such as OPENAI_BASE_URL.
#[derive(clap::Args)]
pub struct Arguments {
    /// Ollama, OpenAI, Anthropic, OpenRouter, DeepSeek, DashScope, Gemini, HuggingFace or Local; with --url, any name
    #[arg(long, visible_alias = "profile", value_name = "NAME")]
    provider: Option<String>,
    /// The endpoint; one that ends in /v1 is taken as OpenAI-compatible
    #[arg(long, alias = "model-url")]
    url: Option<String>,
    /// The model's name
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Read the key from stdin
    #[arg(long, alias = "api-key-stdin")]
    key_stdin: bool,
    /// Take the key from this environment variable
    #[arg(long, alias = "api-key-env", value_name = "VARIABLE", conflicts_with = "key_stdin")]
    key_env: Option<String>,
    /// The model's window, where the endpoint doesn't tell
    #[arg(long, value_name = "N")]
    context_tokens: Option<u32>,
    /// A header for every request; {{secret:NAME}} in its value stands for a secret
    #[arg(long, value_name = "NAME=VALUE")]
    header: Vec<String>,
    /// Set up web search with brave, tavily or a SearXNG's URL; alone, it leaves the model as it is
    #[arg(long, value_name = "SERVICE")]
    search: Option<String>,
    /// Don't list the endpoint's models, and don't test the model with a tool call
    #[arg(long)]
    no_check: bool,
}

impl Arguments {
    pub async fn run(mut self, session: &Session) -> Outcome {
        let names_model = self.provider.is_some() || self.url.is_some() || self.model.is_some();
        let (search, is_guided) = (self.search.take(), !names_model && input::is_interactive());
        if let Some(service) = &search {
            SearchService::parse(service)?;
        }
        let reads_key = self.key_stdin && !names_model;
        if names_model || search.is_none() {
            self.set_up_model(session).await?;
        }
        match search {
            Some(service) => init_search::set_up(session, service, reads_key).await,
            None if is_guided => {
                init_search::offer(session).await?;
                embeddings::offer(session).await
            }
            None => Ok(()),
        }
    }

    async fn set_up_model(self, session: &Session) -> Outcome {
        let (Session { engine, out, .. }, check) = (session, !self.no_check);
        let (init, is_listed) = self.gather(session).await?;
        let done = engine.run(init).await?;
        out.value(&done, describe)?;
        if let Some(secret) = done.secret.as_ref().filter(|_| !done.key_stored) {
            output::warn(&format!("No key is stored yet; `silica secret set {secret}` stores it."));
        }
        if done.outranked {
            output::warn("While SILICA_MODEL_URL or --set names a model, that one is used instead.");
        }
        if !check || (done.secret.is_some() && !done.has_key) {
            return Ok(());
        }
        let saved = ListModels(Init { profile: Some(done.profile.clone()), ..Init::default() });
        // An endpoint needn't list its models, and the test below says why one can't be reached.
        if !is_listed
            && let Ok(models) = engine.run(saved).await
            && !models.items.is_empty()
        {
            output::note(Style::Plain, &format!("Its endpoint offers {}.", text::list(models.items)));
        }
        let findings = engine.run(Doctor { profile: Some(done.profile), tool_call: true }).await?.items;
        findings.iter().try_for_each(|finding| doctor::print(To::Stderr, finding))?;
        if findings.iter().any(|finding| finding.condition == Condition::Problem) {
            output::note(Style::Plain, "The settings are saved all the same; `silica doctor` tries again.");
            return Err(Failure::Shown);
        }
        Ok(())
    }

    /// Returns what to set up, and whether the user has already seen the endpoint's models.
    async fn gather(self, session: &Session) -> Outcome<(Init, bool)> {
        let Self { provider, url, model, key_stdin, key_env, context_tokens, header, no_check, .. } = self;
        let headers = header.iter().map(|header| {
            let (name, value) = header
                .split_once(['=', ':'])
                .ok_or_else(|| Failure::Usage("--header takes NAME=VALUE".to_owned()))?;
            Ok((name.trim().to_owned(), value.trim().to_owned()))
        });
        let headers = headers.collect::<Outcome<_>>()?;
        let mut init = Init { profile: provider, url, model, key: None, context_tokens, headers };
        let guided = init.profile.is_none() && init.url.is_none() && input::is_interactive();
        if guided {
            ask_endpoint(&mut init).await?;
        }
        let usual = from_environment(&mut init)?;
        if let Some(name) = key_env {
            let value = variable(&name)
                .ok_or_else(|| Error::not_found("the variable that --key-env names is not set"))?;
            init.key = Some(SecretValue(value));
        } else if key_stdin {
            init.key = Some(input::secret("Key (not shown): ").await?);
        }
        if guided {
            ask_key(&mut init, usual).await?;
            let models = if no_check { Vec::new() } else { list_models(session, &init).await };
            let default = init.model.as_deref().or(usual.map(|usual| usual.model)).unwrap_or(ANY_MODEL);
            init.model = Some(ask_model(&models, default).await?);
        }
        Ok((init, guided))
    }
}

/// Returns the variable that holds a provider's key, and that key.
fn usual_key(usual: &UsualProvider) -> Option<(&'static str, String)> {
    usual.key_variables().find_map(|name| Some((name, variable(name)?)))
}

/// Fills in the values of the environment variables, as far as they are about the same endpoint.
fn from_environment(init: &mut Init) -> Outcome<Option<&'static UsualProvider>> {
    let url = variable("SILICA_MODEL_URL");
    if init.profile.is_none() && init.url.is_none() {
        init.url.clone_from(&url);
        let with_key = USUAL_PROVIDERS.iter().find(|usual| usual_key(usual).is_some());
        init.profile = with_key.filter(|_| url.is_none()).map(|usual| usual.name.to_owned());
    }
    if init.profile.is_none() && init.url.is_none() {
        return Err(Failure::Usage(
            "give --provider NAME or --url URL, or run it on a terminal to be asked".to_owned(),
        ));
    }
    let name = init.profile.clone().filter(|_| init.url.is_none()).unwrap_or_default();
    let usual = UsualProvider::all().find(|usual| same_name(usual.name, &name));
    init.key = usual.and_then(usual_key).map(|(_, key)| SecretValue(key));
    if url.is_none() || url == init.url {
        init.model = init.model.take().or_else(|| variable("SILICA_MODEL"));
        init.context_tokens = init.context_tokens.or_else(|| variable("SILICA_CONTEXT_TOKENS")?.parse().ok());
        init.key = variable(API_KEY_VARIABLE).map(SecretValue).or(init.key.take());
    }
    if let Some((usual, gateway)) = usual.and_then(|usual| Some((usual, usual.gateway(variable)?))) {
        // A gateway gets a profile and a secret of its own, so that its key and the provider's never mix.
        (init.profile, init.url) = (Some(format!("{}Gateway", usual.name)), Some(gateway));
        init.model.get_or_insert_with(|| usual.model.to_owned());
    } else if same_name(&name, OLLAMA_PROFILE) {
        init.url = variable("OLLAMA_HOST").map(|host| silica_models::ollama_url(&host));
    }
    Ok(usual)
}

async fn ask(question: &str, default: Option<&str>) -> Outcome<Option<String>> {
    let prompt =
        default.map_or_else(|| format!("{question}: "), |default| format!("{question} [{default}]: "));
    let answer = input::answer(&prompt).await.ok_or_else(|| Error::failed("nothing was changed"))?;
    Ok(if answer.is_empty() { default.map(str::to_owned) } else { Some(answer) })
}

async fn ask_endpoint(init: &mut Init) -> Outcome {
    const OTHER: &str = "Other";
    let hosted = USUAL_PROVIDERS
        .iter()
        .map(|usual| (usual.name, usual_key(usual).map(|(name, _)| format!("{name} is set"))));
    let hosted = hosted.chain([(silica_models::HUGGING_FACE.name, None)]);
    let url = variable("SILICA_MODEL_URL");
    let other = (OTHER, url.as_ref().map(|_| "SILICA_MODEL_URL is set".to_owned()));
    let local = cfg!(feature = "local").then_some((LOCAL_PROFILE, None));
    let choices: Vec<_> =
        [(OLLAMA_PROFILE, None)].into_iter().chain(hosted).chain([other]).chain(local).collect();
    output::note(Style::Plain, "Where does your model run?");
    for (number, (name, found)) in (1..).zip(&choices) {
        let remark = found.as_deref().unwrap_or(match *name {
            OLLAMA_PROFILE => "on this machine",
            LOCAL_PROFILE => "the small built-in model",
            OTHER => "any URL: llama-server, vLLM, an Ollama elsewhere",
            _ => "",
        });
        output::note(Style::Plain, format!("  {number}  {name:<13}{remark}").trim_end());
    }
    let found = choices.iter().find(|(name, found)| found.is_some() && (url.is_none() || *name == OTHER));
    let chosen = loop {
        let answer = ask("Number or name", Some(found.map_or(OLLAMA_PROFILE, |(name, _)| name))).await?;
        let is_meant = |(number, (name, _)): &(u8, &(&str, _))| {
            answer.as_deref().is_some_and(|answer| answer == number.to_string() || same_name(name, answer))
        };
        if let Some((_, (name, _))) = (1..).zip(&choices).find(is_meant) {
            break *name;
        }
    };
    init.profile = (chosen != OTHER).then(|| chosen.to_owned());
    while chosen == OTHER && init.url.is_none() {
        init.url = ask("URL, such as http://localhost:8080/v1", url.as_deref()).await?;
    }
    Ok(())
}

async fn ask_key(init: &mut Init, usual: Option<&UsualProvider>) -> Outcome {
    let is_ollama = init.profile.as_deref() == Some(OLLAMA_PROFILE);
    let Some(url) = init.url.as_deref().or(usual.map(|usual| usual.url)).filter(|_| !is_ollama) else {
        return Ok(());
    };
    output::note(Style::Plain, &format!("Your messages, and what beings read for you, will go to {url}."));
    if init.key.is_some() {
        output::hint("The key from the environment will be stored in the home.");
    } else {
        init.key =
            Some(input::secret("Key (not shown; Enter for none): ").await?).filter(|key| !key.0.is_empty());
    }
    Ok(())
}

async fn list_models(session: &Session, init: &Init) -> Vec<String> {
    let listed = session.engine.run(ListModels(init.clone())).await;
    let listed = listed.inspect_err(|error| output::warn(&format!("No list of models: {error}")));
    listed.map(|models| models.items).unwrap_or_default()
}

/// Takes a model's number or name. A part of several names lists those, and is taken as a name if it is repeated.
async fn ask_model(models: &[String], default: &str) -> Outcome<String> {
    let mut part = String::new();
    loop {
        let matching: Vec<_> = models.iter().filter(|name| name.contains(&part)).collect();
        for (number, name) in (1..).zip(&matching).take(MOST_LISTED) {
            output::note(Style::Plain, &format!("{number:>3}  {name}"));
        }
        if let Some(more @ 1..) = matching.len().checked_sub(MOST_LISTED) {
            output::hint(&format!("and {more} more; a part of a name lists those that have it."));
        }
        let answer = ask("Model", Some(default)).await?.unwrap_or_default();
        if let Some(name) =
            answer.parse::<usize>().ok().and_then(|number| matching.get(number.checked_sub(1)?))
        {
            return Ok((*name).clone());
        }
        let is_name = answer == default || answer == part || models.contains(&answer);
        if is_name || !models.iter().any(|name| name.contains(&answer)) {
            return Ok(answer);
        }
        part = answer;
    }
}

fn describe(done: &Initialised) -> String {
    let model = done.model.as_deref().unwrap_or_default();
    let place = done.url.as_ref().map(|url| format!(" at {url}")).unwrap_or_default();
    let key = done
        .secret
        .as_ref()
        .filter(|_| done.key_stored)
        .map(|secret| format!("\nIts key is the secret {secret}."));
    format!("The default profile is now {}: {model}{place}{}", done.profile, key.unwrap_or_default())
}
