//! `silica init`.

use silica_core::{
    Error,
    settings::{API_KEY_VARIABLE, LOCAL_PROFILE, OLLAMA_PROFILE},
    text::same_name,
};
use silica_models::{USUAL_PROVIDERS, UsualProvider};

use super::{
    Session, doctor,
    failure::{Failure, Outcome},
    input,
    output::{self, Style, To},
    secret,
};
use crate::commands::{Condition, Doctor, Init, Initialised, SecretValue};

/// Without flags, it asks. What the flags leave out is taken from SILICA_MODEL_URL, SILICA_MODEL,
/// SILICA_CONTEXT_TOKENS, SILICA_API_KEY and the provider's usual key variable.
#[derive(clap::Args)]
pub struct Arguments {
    /// Ollama, OpenAI, Anthropic, OpenRouter, DeepSeek, DashScope, Gemini or Local; with --url, any name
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
    /// Don't send the model a test message
    #[arg(long)]
    no_check: bool,
}

impl Arguments {
    pub async fn run(self, session: &Session) -> Outcome {
        let (Session { link, out, .. }, check) = (session, !self.no_check);
        let done = link.run(self.gather().await?).await?;
        out.value(&done, describe)?;
        if let Some(secret) = done.secret.as_ref().filter(|_| !done.key_stored) {
            output::note(
                Style::Warning,
                &format!("No key is stored yet; `silica secret set {secret}` stores it."),
            );
            return Ok(());
        }
        if done.outranked {
            output::note(
                Style::Warning,
                "While SILICA_MODEL_URL or --set names a model, that one is used instead.",
            );
        }
        if check {
            let findings = link.run(Doctor { profile: Some(done.profile) }).await?.items;
            findings.iter().try_for_each(|finding| doctor::print(To::Stderr, finding))?;
            if findings.iter().any(|finding| finding.condition == Condition::Problem) {
                output::note(
                    Style::Plain,
                    "The settings are saved all the same; `silica doctor` tries again.",
                );
            }
        }
        Ok(())
    }

    async fn gather(self) -> Outcome<Init> {
        let Self { provider, url, model, key_stdin, key_env, context_tokens, .. } = self;
        let mut init = Init { profile: provider, url, model, key: None, context_tokens };
        let guided = init.profile.is_none() && init.url.is_none() && input::is_interactive();
        if guided {
            ask_endpoint(&mut init).await?;
        }
        from_environment(&mut init)?;
        if let Some(name) = key_env {
            let value = variable(&name)
                .ok_or_else(|| Error::not_found("the variable that --key-env names is not set"))?;
            init.key = Some(SecretValue(value));
        } else if key_stdin {
            init.key = Some(secret::read("Key (not shown): ").await?);
        }
        if guided {
            ask_rest(&mut init).await?;
        }
        Ok(init)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn usual(init: &Init) -> Option<&'static UsualProvider> {
    let name = init.profile.as_deref().filter(|_| init.url.is_none())?;
    USUAL_PROVIDERS.iter().find(|usual| same_name(usual.name, name))
}

/// Fills in what the variables say, as far as they are about the same endpoint.
fn from_environment(init: &mut Init) -> Outcome {
    let url = variable("SILICA_MODEL_URL");
    if init.profile.is_none() && init.url.is_none() {
        init.url.clone_from(&url);
        let with_key = USUAL_PROVIDERS.iter().find(|usual| variable(usual.key_variable).is_some());
        init.profile = with_key.filter(|_| url.is_none()).map(|usual| usual.name.to_owned());
    }
    if init.profile.is_none() && init.url.is_none() {
        return Err(Failure::Usage(
            "give --provider NAME or --url URL, or run it on a terminal to be asked".to_owned(),
        ));
    }
    init.key = usual(init).and_then(|usual| variable(usual.key_variable)).map(SecretValue);
    if url.is_none() || url == init.url {
        init.model = init.model.take().or_else(|| variable("SILICA_MODEL"));
        init.context_tokens = init.context_tokens.or_else(|| variable("SILICA_CONTEXT_TOKENS")?.parse().ok());
        init.key = variable(API_KEY_VARIABLE).map(SecretValue).or(init.key.take());
    }
    Ok(())
}

async fn ask(question: &str, default: Option<&str>) -> Outcome<Option<String>> {
    let prompt =
        default.map_or_else(|| format!("{question}: "), |default| format!("{question} [{default}]: "));
    let answer = input::answer(&prompt).await.ok_or_else(|| Error::failed("nothing was changed"))?;
    Ok(if answer.is_empty() { default.map(str::to_owned) } else { Some(answer) })
}

async fn ask_endpoint(init: &mut Init) -> Outcome {
    const OTHER: &str = "Other";
    let hosted = USUAL_PROVIDERS.iter().map(|usual| {
        (usual.name, variable(usual.key_variable).map(|_| format!("{} is set", usual.key_variable)))
    });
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
        output::note(Style::Plain, format!("  {number}  {name:<12}{remark}").trim_end());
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

async fn ask_rest(init: &mut Init) -> Outcome {
    let usual = usual(init);
    let default = init.model.as_deref().or(usual.map(|usual| usual.model));
    init.model = ask("Model", default.or(Some(silica_core::settings::ANY_MODEL))).await?;
    if init.key.is_some() {
        output::note(Style::Dim, "The key from the environment will be stored in the home.");
    } else if usual.is_some() || init.url.is_some() {
        init.key =
            Some(secret::read("Key (not shown; Enter for none): ").await?).filter(|key| !key.0.is_empty());
    }
    Ok(())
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
