//! Choosing the default model, so that the choice lasts without any environment variable.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use silica_core::{
    Core, Error, Result, model,
    settings::{ANY_MODEL, ENVIRONMENT_PROFILE, HEADERS, PROFILES, Profile, Settings, Source, Sources},
    text,
    tool::ToolRequest,
};
use silica_models::Provider;
use silica_tools::config::{SetProfile, UnsetSetting};

use super::{CallTool, Command, Context, Items, SecretValue, SetSecret};

/// The profile for a URL that comes without a name.
const OWN_PROFILE: &str = "Custom";

/// Sets a profile up and makes it the default. An unfit value is refused before anything is changed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Init {
    /// A profile that exists, such as `OpenAI` or `Ollama`, or with a URL a new one; `Custom` by default.
    pub profile: Option<String>,
    /// The endpoint. If it is not the profile's present one, what was written to the profile is dropped.
    pub url: Option<String>,
    /// The model's name.
    pub model: Option<String>,
    /// The key, which is stored as a secret.
    pub key: Option<SecretValue>,
    /// The model's window, where the endpoint doesn't tell.
    pub context_tokens: Option<u32>,
    /// Headers for every request. `{{secret:NAME}}` in a value stands for a secret.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

/// A profile that is now the default.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Initialised {
    /// Its name.
    pub profile: String,
    /// Its endpoint.
    pub url: Option<String>,
    /// Its model.
    pub model: Option<String>,
    /// The secret that it takes its key from.
    pub secret: Option<String>,
    /// Whether the home holds that secret.
    pub key_stored: bool,
    /// Whether this engine has a value for it, from the home or from its environment.
    pub has_key: bool,
    /// Whether this engine goes on with another profile, because its environment or a flag names one.
    pub outranked: bool,
    /// The model that this engine uses with the profile instead, because its environment or a flag names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_instead: Option<String>,
}

impl Command for Init {
    const METHOD: &'static str = "init";
    type Output = Initialised;
    type Item = ();

    async fn run(self, context: &Context<()>) -> Result<Initialised> {
        let (core, settings) = (&context.core, context.core.settings()?);
        let (name, profile) = self.profile(core, &settings)?;
        let (cleared, set) = self.changes(core, &settings, &name, &profile)?;
        // In this order, a crash at any point leaves no key beside another endpoint's URL.
        clear(context, &name, cleared).await?;
        if let Some((value, name)) = self.key.zip(profile.api_key.clone()) {
            SetSecret { name, value, hosts: None }.run(context).await?;
        }
        let (settings, default) = (Some(set), Some(true));
        let change = SetProfile { profile: Some(name.clone()), settings, default, ..SetProfile::default() };
        configure(context, change).await?;
        let Profile { url, model, api_key: secret, .. } = profile;
        let key_stored = secret.as_ref().is_some_and(|secret| core.secrets.stored().contains_key(secret));
        let has_key = secret.as_ref().is_some_and(|secret| core.secrets.value(secret).is_some());
        let outranked = matches!(core.sources().source(core, "profile")?, Source::Environment | Source::Flag);
        let in_use = core.settings()?.find_profile(&name)?.1.model.clone();
        let model_instead = in_use.filter(|in_use| self.model.as_ref().is_some_and(|asked| asked != in_use));
        Ok(Initialised { profile: name, url, model, secret, key_stored, has_key, outranked, model_instead })
    }
}

/// Lists the models of the endpoint that an [`Init`] would set up. It changes nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ListModels(pub Init);

impl Command for ListModels {
    const METHOD: &'static str = "models.list";
    type Output = Items<String>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<String>> {
        let (Self(init), settings) = (self, core.settings()?);
        let (name, profile) = init.profile(core, &settings)?;
        init.changes(core, &settings, &name, &profile)?;
        if profile.url.is_none() {
            return Ok(Items { items: Vec::new() });
        }
        core.secrets.know_variables(profile.secrets().map(|(_, secret)| secret.to_owned()))?;
        let listed = async {
            let mut endpoint = model::endpoint(core, &settings, &name, &profile)?;
            endpoint.api_key = init.key.map(|key| key.0).or(endpoint.api_key);
            Provider::new(endpoint)?.models().await
        };
        let items =
            listed.await.map_err(|error| Error::failed(core.secrets.mask(&error.message).into_owned()))?;
        Ok(Items { items })
    }
}

impl Init {
    /// The profile's name, and the profile as it is to be.
    fn profile(&self, core: &Core, settings: &Settings) -> Result<(String, Profile)> {
        let name = self.profile.as_deref().unwrap_or(OWN_PROFILE).trim();
        if text::same_name(name, ENVIRONMENT_PROFILE) {
            return Err(Error::invalid(format!(
                "the profile {name} stands for SILICA_MODEL_URL; choose another name"
            )));
        }
        let url = self.url.as_deref().map(|url| check_url(core, url)).transpose()?;
        let (name, mut profile) = match settings.find_profile(name) {
            Ok((name, present)) if url.is_none() || url == present.url => (name, present.clone()),
            // Another endpoint must never be sent the key of the one before.
            Ok((name, _)) => (name, Profile { url, ..Profile::default() }),
            Err(_) if url.is_some() => (check_name(name)?, Profile { url, ..Profile::default() }),
            Err(_) if self.profile.is_none() => {
                return Err(Error::invalid("give a provider's profile, or a URL"));
            }
            Err(error) => return Err(Error::not_found(format!("{error}; a new one needs a URL"))),
        };
        profile.model = self.model.clone().or(profile.model).or_else(|| Some(ANY_MODEL.to_owned()));
        profile.context_tokens = self.context_tokens.or(profile.context_tokens);
        for (header, value) in &self.headers {
            if Profile::header_holds_key(header, value) {
                let how = "store it with `silica secret set NAME`, and write {{secret:NAME}} in its place";
                return Err(Error::invalid(format!("the header {} holds a key; {how}", text::brief(header))));
            }
            profile.headers.insert(header.clone(), Some(value.clone()));
        }
        if self.key.is_some() {
            profile.api_key.get_or_insert_with(|| format!("{}_KEY", name.to_uppercase().replace('-', "_")));
        }
        Ok((name.to_owned(), profile))
    }

    /// The keys to clear first, and then the fields to set. Fails if one of them is unfit.
    fn changes(
        &self,
        core: &Core,
        settings: &Settings,
        name: &str,
        wanted: &Profile,
    ) -> Result<(Vec<String>, Map<String, Value>)> {
        if self.key.as_ref().is_some_and(|key| key.0.trim().is_empty()) {
            return Err(Error::invalid("the key is empty"));
        }
        let present = settings.find_profile(name).map(|(_, present)| present.clone()).unwrap_or_default();
        let url_key = format!("{PROFILES}.{name}.Url");
        // The profile's secret is the provider's own, and outlasts a variable that points the profile elsewhere.
        let is_redirected =
            present.api_key.is_some() && core.sources().source(core, &url_key)? == Source::Environment;
        if is_redirected && self.key.is_some() {
            return Err(Error::conflict(format!(
                "{} names another host for the profile {name}; store a key for that host with its URL and a name of its own",
                Sources::variable_of(&url_key)
            )));
        }
        let (moves, was, wanted) = (present.url != wanted.url, fields(&present), fields(wanted));
        let (mut trial, mut set) = (settings.clone(), Map::new());
        for (field, value) in &wanted {
            trial.set(&format!("{PROFILES}.{name}.{field}"), value)?;
            // What was asked for is written even if it holds now, since it may hold only by a variable.
            let asked = match field.as_str() {
                "Url" => !is_redirected,
                "Model" => self.model.is_some(),
                "ContextTokens" => self.context_tokens.is_some(),
                _ => false,
            };
            if moves || asked || was.get(field) != Some(value) {
                set.insert(field.clone(), value.clone());
            }
        }
        let cleared =
            was.keys().filter(|field| !wanted.contains_key(*field) || (moves && *field == "ApiKey"));
        Ok((cleared.map(|field| format!("{PROFILES}.{name}.{field}")).collect(), set))
    }
}

/// The settings of a profile that have a value, by their keys within it.
fn fields(profile: &Profile) -> Map<String, Value> {
    let headers = profile.headers.iter().map(|(name, value)| (format!("{HEADERS}.{name}"), json!(value)));
    let others = json!(profile).as_object().cloned().into_iter().flatten();
    others.chain(headers).filter(|(field, value)| field != HEADERS && !value.is_null()).collect()
}

pub(super) async fn configure<R: ToolRequest>(context: &Context<()>, request: R) -> Result<Value> {
    let calling = Context::new(context.core.clone(), context.channel.clone(), None);
    CallTool::new(R::TOOL, request.into_arguments()?).run(&calling).await?.into_result()
}

/// Unsets these settings of a profile. It fails if the profile's key would remain.
async fn clear(context: &Context<()>, name: &str, cleared: Vec<String>) -> Result<()> {
    let core = &context.core;
    let key_setting = format!("AIClients.{name}.ApiKey");
    let drops_key = cleared.contains(&key_setting);
    let keeps_its_key = || {
        Error::conflict(format!(
            "the profile {name} has a key for another endpoint, by default or from config.toml; \
                 give this URL a profile of its own"
        ))
    };
    if drops_key && core.sources().source(core, &key_setting)? != Source::Written {
        return Err(keeps_its_key());
    }
    for key in cleared {
        if core.sources().source(core, &key)? == Source::Written {
            configure(context, UnsetSetting { key }).await?;
        }
    }
    if drops_key && core.settings()?.get(&key_setting).is_ok_and(|(_, below)| !below.is_null()) {
        return Err(keeps_its_key());
    }
    Ok(())
}

fn check_name(name: &str) -> Result<&str> {
    let fits = name.len() <= 48
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    let unfit = || Error::invalid("a profile's name is a letter, then up to 47 letters, digits, `_` and `-`");
    fits.then_some(name).ok_or_else(unfit)
}

fn check_url(core: &Core, text: &str) -> Result<String> {
    match url::Url::parse(text.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(text.trim().to_owned()),
        _ => Err(Error::invalid(format!(
            "`{}` is no URL like http://localhost:8080/v1",
            text::brief(&core.secrets.mask(text))
        ))),
    }
}
