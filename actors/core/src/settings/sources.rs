//! Where settings come from, and which source wins.
//!
//! Flags beat the environment, which beats the home's own settings, which beat the defaults. The
//! home's own are `config.toml` and what was written while the engine ran; of those two, the one
//! that was changed last wins.

use std::{collections::BTreeMap, io, path::Path, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_events::{Batch, Draft, JsonText, Record, Seq, SettingChanged, Stream};
use silica_snapshots::Entity;

use super::{ENVIRONMENT_PROFILE, Settings, flatten};
use crate::{Core, Error, Result, entities::Addressed};

/// Which source a setting has its value from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// None gives it.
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
    /// The event.
    pub event: SettingChanged,
    /// The source that outranks it for as long as this engine runs, if one does.
    pub outranked_by: Option<Source>,
}

impl Change {
    /// Adds it to a batch, after which it applies.
    pub fn record(&self, batch: &mut Batch<'_>) {
        batch.add(Draft::new(Stream::Settings, self.event.clone()));
    }
}

/// The sources of one engine's settings.
pub struct Sources {
    file: BTreeMap<String, Value>,
    flags: BTreeMap<String, Value>,
    /// `SILICA_MODEL_URL`, `SILICA_MODEL` and `SILICA_CONTEXT_TOKENS`, by the field that they set.
    variables: BTreeMap<&'static str, Value>,
    merged: Mutex<Option<Arc<Merged>>>,
}

struct Merged {
    position: Seq,
    settings: Arc<Settings>,
    sources: BTreeMap<String, Source>,
}

const VARIABLES: [(&str, &str); 3] =
    [("SILICA_MODEL_URL", "Url"), ("SILICA_MODEL", "Model"), ("SILICA_CONTEXT_TOKENS", "ContextTokens")];

impl Sources {
    pub(crate) fn load(
        file: &Path,
        environment: &BTreeMap<String, String>,
        flags: Vec<(String, Value)>,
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
                let key = format!("AIClients.{ENVIRONMENT_PROFILE}.{field}");
                variables.insert(field, check(variable, &key, &text.into())?.1);
            }
        }
        Ok(Self { file, flags, variables, merged: Mutex::default() })
    }

    pub(crate) fn current(&self, core: &Core) -> Result<Arc<Settings>> {
        Ok(Arc::clone(&self.merged(core)?.settings))
    }

    /// Where the setting with this key, as it is spelled, has its value from.
    pub fn source(&self, core: &Core, key: &str) -> Result<Source> {
        Ok(self.merged(core)?.sources.get(key).copied().unwrap_or(Source::Default))
    }

    /// Checks a write. `None` returns the setting to the file's value or the default.
    pub fn change(&self, core: &Core, key: &str, value: Option<&Value>) -> Result<Change> {
        let mut settings = Settings::clone(&*self.current(core)?);
        let (key, value) = match value {
            Some(value) => settings.set(key, value).map(|(key, value)| (key, Some(value.into())))?,
            None => settings
                .get(key)
                .and_then(|(key, value)| settings.set(&key, &value))
                .map(|(key, _)| (key, None))?,
        };
        let outranked_by = Some(self.source(core, &key)?)
            .filter(|source| matches!(source, Source::Environment | Source::Flag));
        let file_value = self.file.get(&key).map(JsonText::from);
        Ok(Change { event: SettingChanged { key, value, file_value }, outranked_by })
    }

    fn merged(&self, core: &Core) -> Result<Arc<Merged>> {
        let head = core.log.stream_head(Stream::Settings)?;
        if let Some(merged) = self.merged.lock().as_ref().filter(|merged| merged.position == head) {
            return Ok(Arc::clone(merged));
        }
        let written = core.entity::<Written>(()).read(Written::clone)?;
        let merged = Arc::new(self.merge(&written, |name| core.secrets.has(name)));
        core.secrets.know_variables(
            merged.settings.profiles.values().filter_map(|profile| profile.api_key.clone()),
        )?;
        *self.merged.lock() = Some(Arc::clone(&merged));
        Ok(merged)
    }

    fn merge(&self, written: &Written, has_secret: impl Fn(&str) -> bool) -> Merged {
        let (mut settings, mut sources) = (Settings::default(), BTreeMap::new());
        let mut set =
            |settings: &mut Settings, source, key: &str, value: &Value| match settings.set(key, value) {
                Ok((key, _)) => drop(sources.insert(key, source)),
                Err(error) => tracing::warn!(%error, "a stored setting is ignored"),
            };
        self.file.iter().for_each(|(key, value)| set(&mut settings, Source::File, key, value));
        for (key, change) in &written.changes {
            let file_unchanged =
                change.file_value.as_ref().map(JsonText::to_value).as_ref() == self.file.get(key);
            if let Some(value) = change.value.as_ref().filter(|_| file_unchanged) {
                set(&mut settings, Source::Written, key, &value.to_value());
            }
        }
        // A URL from the environment gets a profile to itself, so that it is never sent another's key.
        if self.variables.contains_key("Url") {
            set(&mut settings, Source::Environment, "profile", &ENVIRONMENT_PROFILE.into());
        }
        let flagged =
            self.flags.get("profile").and_then(Value::as_str).filter(|_| !self.variables.contains_key("Url"));
        let default = flagged.map_or_else(|| settings.default_profile(&has_secret).0, str::to_owned);
        for (field, value) in &self.variables {
            set(&mut settings, Source::Environment, &format!("AIClients.{default}.{field}"), value);
        }
        self.flags.iter().for_each(|(key, value)| set(&mut settings, Source::Flag, key, value));
        Merged { position: written.position, settings: Arc::new(settings), sources }
    }
}

fn read_toml(file: &Path) -> Result<Value, String> {
    match std::fs::read(file) {
        Ok(bytes) => {
            let text = String::from_utf8(bytes)
                .map_err(|_| "it is not UTF-8; save it in that encoding".to_owned())?;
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
