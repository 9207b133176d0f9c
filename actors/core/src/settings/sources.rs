//! Where settings come from, and which source wins.
//!
//! Flags beat the environment, which beats the home's own settings, which beat the defaults. The
//! home's own are `config.toml` and what was written while the engine ran; of those two, the one
//! that was changed last wins.

#![allow(clippy::disallowed_methods, reason = "it touches only the home's config.toml")]

use std::{collections::BTreeMap, io, path::Path, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_events::{Batch, Draft, JsonText, Record, Seq, SettingChanged, Stream};
use silica_models::{Endpoint, HUGGING_FACE, Provider, UsualProvider, is_same_host};
use silica_snapshots::Entity;

use super::{
    API_KEY_VARIABLE, ENVIRONMENT_PROFILE, HEADERS, OLLAMA_PROFILE, PROFILES, Profile, Settings, flatten,
    providers::{self, ProviderVariables},
};
use crate::{Core, Error, Result, entities::Addressed, text::same_name};

/// The source of a setting's value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// No source sets it, so it has its default value.
    Default,
    /// `config.toml`.
    File,
    /// It was written while the engine ran.
    Written,
    /// An environment variable.
    Environment,
    /// A flag, or the embedding program.
    Flag,
}

/// The settings that were written while the engine ran.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Written {
    changes: BTreeMap<String, SettingChanged>,
    position: Seq,
}

impl Written {
    /// The keys that have a written value.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.changes.values().filter(|change| change.value.is_some()).map(|change| change.key.as_str())
    }
}

impl Entity for Written {
    const VERSION: u32 = 1;

    fn apply(&mut self, record: &Record) {
        if let Some(change) = record.get::<SettingChanged>() {
            self.changes.insert(change.key.clone(), change.clone());
        }
        self.position = record.seq();
    }
}

impl Addressed for Written {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Settings
    }
}

/// A checked change to a setting, ready to be recorded.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// The event that records the change.
    pub event: SettingChanged,
    /// The source that overrides the change for as long as this engine runs, if there is one.
    pub outranked_by: Option<Source>,
}

impl Change {
    /// Adds the change to a batch. It applies once the batch is appended.
    pub fn record(&self, batch: &mut Batch<'_>) {
        batch.add(Draft::new(Stream::Settings, self.event.clone()));
    }
}

/// The sources of one engine's settings.
pub struct Sources {
    file: BTreeMap<String, Value>,
    flags: BTreeMap<String, Value>,
    /// The fields of the default profile that environment variables set.
    variables: BTreeMap<&'static str, Value>,
    providers: ProviderVariables,
    /// The names of the embedding program's models, which are profiles too.
    embedded: Vec<String>,
    merged: Mutex<Option<Arc<Merged>>>,
}

struct Merged {
    position: Seq,
    /// The profile that was picked, if none is named. A new secret can change the pick.
    picked: Option<String>,
    /// The key variables that were chosen, which a new secret can change too.
    key_variables: Vec<(&'static str, &'static str)>,
    settings: Arc<Settings>,
    sources: BTreeMap<String, Source>,
}

const VARIABLES: [(&str, &str); 4] = [
    ("SILICA_MODEL_URL", "Url"),
    ("SILICA_MODEL", "Model"),
    ("SILICA_CONTEXT_TOKENS", "ContextTokens"),
    (API_KEY_VARIABLE, "ApiKey"),
];

impl Core {
    /// Returns the current settings.
    pub fn settings(&self) -> Result<Arc<Settings>> {
        self.sources().current(self)
    }

    /// Where the settings come from.
    pub fn sources(&self) -> &Sources {
        self.part()
    }
}

impl Sources {
    pub(crate) fn load(
        file: &Path,
        environment: &BTreeMap<String, String>,
        flags: Vec<(String, Value)>,
        embedded: Vec<String>,
    ) -> Result<Self> {
        let mut scratch = Settings::default();
        let mut check = |source: &str, key: &str, value: &Value| {
            scratch.set(key, value).map_err(|error| Error::invalid(format!("{source}: {error}")))
        };
        let name = file.display().to_string();
        let file = read_toml(file).map_err(|cause| Error::invalid(format!("{name}: {cause}")))?;
        let file =
            flatten("", file).iter().map(|(key, value)| check(&name, key, value)).collect::<Result<_>>()?;
        let flags = flags.iter().map(|(key, value)| check("a flag", key, value)).collect::<Result<_>>()?;
        let mut variables = BTreeMap::new();
        for (variable, field) in VARIABLES {
            if let Some(text) =
                environment.get(variable).map(|text| text.trim()).filter(|text| !text.is_empty())
            {
                let key = format!("{PROFILES}.{ENVIRONMENT_PROFILE}.{field}");
                let text = if variable == API_KEY_VARIABLE { variable } else { text };
                variables.insert(field, check(variable, &key, &text.into())?.1);
            }
        }
        Ok(Self {
            file,
            flags,
            variables,
            providers: ProviderVariables::read(environment),
            embedded,
            merged: Mutex::default(),
        })
    }

    pub(crate) fn current(&self, core: &Core) -> Result<Arc<Settings>> {
        Ok(Arc::clone(&self.merged(core)?.settings))
    }

    /// Returns the source of the setting with this canonical key.
    pub fn source(&self, core: &Core, key: &str) -> Result<Source> {
        Ok(self.merged(core)?.source(key))
    }

    /// Checks writes that are to be recorded together. `None` returns a setting to the file's value or the default.
    pub fn changes(&self, core: &Core, writes: &[(String, Option<Value>)]) -> Result<Vec<Change>> {
        let mut settings = Settings::clone(&*self.current(core)?);
        let mut events = Vec::new();
        for (key, value) in writes {
            let given = value.clone().map_or_else(|| settings.get(key).map(|(_, value)| value), Ok)?;
            let (key, understood) = settings.set(key, &given)?;
            let file_value = self.in_file(&key).map(JsonText::from);
            events.push(SettingChanged { key, value: value.as_ref().map(|_| understood.into()), file_value });
        }
        let mut written = core.entity::<Written>(()).read(Written::clone)?;
        for event in &events {
            check_target(&self.embedded, &settings, event)?;
            written.changes.insert(event.key.clone(), event.clone());
        }
        // The changes are checked on the merged result, because the variables apply to the default profile,
        // which may be changing too.
        let after = self.merge(&written, &|name| core.secrets.has(name));
        self.merged(core)?.check_host_changes(core, &after, &events)?;
        let outranks = |source: &Source| matches!(source, Source::Environment | Source::Flag);
        let change = |event: SettingChanged| Change {
            outranked_by: Some(after.source(&event.key)).filter(outranks),
            event,
        };
        Ok(events.into_iter().map(change).collect())
    }

    /// The variable that sets a setting whose source is the environment.
    pub fn variable_of(key: &str) -> &'static str {
        let profile = key.strip_suffix(".Url").and_then(|key| key.rsplit('.').next());
        let found = VARIABLES.iter().find(|(_, field)| key.rsplit('.').next() == Some(field));
        profile.and_then(ProviderVariables::url_variable).unwrap_or(found.unwrap_or(&VARIABLES[0]).0)
    }

    /// Fails if the providers' variables show that one of a profile's keys is meant for another host. The
    /// error continues the words "the profile NAME".
    pub(crate) fn check_key_hosts(&self, core: &Core, name: &str, profile: &Profile) -> Result<(), String> {
        let source = self.source(core, &format!("{PROFILES}.{name}.Url")).map_err(|error| error.message)?;
        let has_key = profile.api_key.as_ref().is_some_and(|key| core.secrets.has(key));
        self.providers.check(name, profile, source == Source::Environment, has_key)
    }

    fn in_file(&self, key: &str) -> Option<&Value> {
        self.file.iter().find(|(known, _)| same_name(known, key)).map(|(_, value)| value)
    }

    fn merged(&self, core: &Core) -> Result<Arc<Merged>> {
        let (head, has_secret) =
            (core.log.stream_head(Stream::Settings)?, |name: &str| core.secrets.has(name));
        let is_current = |merged: &Arc<Merged>| {
            let is_pick = |picked: &String| *picked == merged.settings.default_profile(&has_secret).0;
            merged.position == head
                && merged.picked.as_ref().is_none_or(is_pick)
                && merged.key_variables == providers::key_variables(&has_secret)
        };
        let cached = self.merged.lock().clone();
        if let Some(merged) = cached.filter(is_current) {
            return Ok(merged);
        }
        let written = core.entity::<Written>(()).read(Written::clone)?;
        let merged = Arc::new(self.merge(&written, &has_secret));
        let keys =
            merged.settings.profiles.values().flat_map(Profile::secrets).map(|(_, key)| key.to_owned());
        // The providers' own variables stay secret when their profile is given another key.
        let usual = UsualProvider::all().flat_map(UsualProvider::key_variables);
        core.secrets.know_variables(keys.chain(usual.chain([API_KEY_VARIABLE]).map(str::to_owned)))?;
        core.secrets.know_variables(merged.settings.notify_secret().map(str::to_owned))?;
        let search = merged.settings.web.search_service()?;
        core.secrets.know_variables(search.and_then(|service| service.secret()).map(str::to_owned))?;
        if let Some(token) = &self.providers.hugging_face_token {
            core.secrets.know_value(HUGGING_FACE.key_variable.to_owned(), token.clone())?;
        }
        // A key that config.toml or a flag writes into a header is masked like any other.
        for (name, profile) in &merged.settings.profiles {
            for (header, value) in profile.keys_in_headers() {
                let key = value.rsplit(' ').next().unwrap_or(value).to_owned();
                core.secrets.know_value(format!("{name}_{header}").to_uppercase().replace('-', "_"), key)?;
            }
        }
        *self.merged.lock() = Some(Arc::clone(&merged));
        Ok(merged)
    }

    fn merge(&self, written: &Written, has_secret: &dyn Fn(&str) -> bool) -> Merged {
        let (mut settings, mut sources) = (Settings::default(), BTreeMap::new());
        let key_variables = providers::key_variables(has_secret);
        for (name, key) in &key_variables {
            settings.profiles.entry((*name).to_owned()).or_default().api_key = Some((*key).to_owned());
        }
        let set =
            |settings: &mut Settings, sources: &mut BTreeMap<_, _>, source, key: &str, value: &Value| {
                match settings.set(key, value) {
                    Ok((key, _)) => drop(sources.insert(key, source)),
                    Err(error) => tracing::warn!(%error, "a stored setting is ignored"),
                }
            };
        self.file.iter().for_each(|(key, value)| set(&mut settings, &mut sources, Source::File, key, value));
        for (key, change) in &written.changes {
            let file_unchanged =
                change.file_value.as_ref().map(JsonText::to_value).as_ref() == self.in_file(key);
            if let Some(value) = change.value.as_ref().filter(|_| file_unchanged) {
                set(&mut settings, &mut sources, Source::Written, key, &value.to_value());
            }
        }
        self.flags.iter().for_each(|(key, value)| set(&mut settings, &mut sources, Source::Flag, key, value));

        let mut from_environment = self.providers.urls(&settings, |key| sources.contains_key(key));
        let (mut default, mut picked) = settings.default_profile(has_secret);
        // A URL from the environment gets its own profile, so that it is never sent another profile's key.
        if self.variables.contains_key("Url") {
            (default, picked) = (ENVIRONMENT_PROFILE.to_owned(), None);
            from_environment.push(("profile".to_owned(), ENVIRONMENT_PROFILE.into()));
        }
        // A provider that was picked because its own key is set keeps that key.
        let keeps_key = picked.is_some() && default != OLLAMA_PROFILE;
        for (field, value) in self.variables.iter().filter(|(field, _)| **field != "ApiKey" || !keeps_key) {
            from_environment.push((format!("{PROFILES}.{default}.{field}"), value.clone()));
        }
        for (key, value) in &from_environment {
            if !self.flags.keys().any(|flag| same_name(flag, key)) {
                set(&mut settings, &mut sources, Source::Environment, key, value);
            }
        }
        let picked = picked.map(|_| default);
        Merged { position: written.position, picked, key_variables, settings: Arc::new(settings), sources }
    }
}

impl Merged {
    fn source(&self, key: &str) -> Source {
        self.sources.get(key).copied().unwrap_or(Source::Default)
    }

    /// Refuses changes that point a profile at another host while it keeps a key, unless they name that key.
    fn check_host_changes(&self, core: &Core, after: &Self, changes: &[SettingChanged]) -> Result<()> {
        for (name, profile) in &after.settings.profiles {
            let before = self.settings.profiles.get(name).and_then(|before| before.url.as_deref());
            let Some((old, _)) =
                before.zip(profile.url.as_deref()).filter(|(old, new)| !is_same_host(old, new))
            else {
                continue;
            };
            for (field, secret) in
                profile.secrets().filter(|(_, secret)| core.secrets.value(secret).is_some())
            {
                let key = format!("{PROFILES}.{name}.{field}");
                let is_named = changes.iter().any(|change| change.key == key);
                if !is_named && !matches!(after.source(&key), Source::Environment | Source::Flag) {
                    let remove =
                        if field == "ApiKey" { format!("set {key} null") } else { format!("unset {key}") };
                    return Err(Error::conflict(format!(
                        "the profile {name} would send {secret}, its key for {old}, to another host; give that host a \
                         profile of its own with `silica init --url URL`, or first `silica config {remove}`"
                    )));
                }
            }
        }
        Ok(())
    }
}

/// Refuses a write that names a profile that doesn't exist, a URL that can't be one, or a key in a header.
fn check_target(embedded: &[String], settings: &Settings, change: &SettingChanged) -> Result<()> {
    let Some(Value::String(text)) = change.value.as_ref().map(JsonText::to_value) else { return Ok(()) };
    if let Some((_, header)) = change.key.split_once(&format!(".{HEADERS}.")) {
        let how = "a key is never a setting: store it with `silica secret set NAME`, and write {{secret:NAME}} here";
        return if Profile::header_holds_key(header, &text) { Err(Error::invalid(how)) } else { Ok(()) };
    }
    match change.key.rsplit('.').next() {
        Some("profile" | "Fallback") if !embedded.iter().any(|name| same_name(name, &text)) => {
            settings.find_profile(&text).map(drop)
        }
        Some("Url") => {
            Provider::new(Endpoint::new(text, "")).map(drop).map_err(|error| Error::invalid(error.message))
        }
        _ => Ok(()),
    }
}

fn read_toml(file: &Path) -> Result<Value, String> {
    match std::fs::read(file) {
        Ok(bytes) => {
            // A byte order mark, as Windows editors write, overrides the encoding.
            let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
            if damaged {
                return Err("it is neither UTF-8 nor UTF-16; save it as UTF-8".to_owned());
            }
            // The parser's full message quotes the line, which may hold a key.
            toml::from_str(&text).map_err(|error| {
                let line = error
                    .span()
                    .map_or(1, |span| crate::text::head(&text, span.start).matches('\n').count() + 1);
                format!("line {line}: {}", error.message())
            })
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Value::Object(serde_json::Map::new())),
        Err(error) => Err(error.to_string()),
    }
}
