//! Settings: their shape, and reading and writing them by dotted key.
//!
//! A setting is a field of [`Settings`], and its doc comment is its description. Keys, checks and
//! the reference all follow from that.

mod backup;
mod budgets;
mod embeddings;
mod limits;
mod profile;
mod providers;
mod reference;
mod shell;
mod sources;
mod web;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_models::{USUAL_PROVIDERS, UsualProvider};

pub use backup::Backups;
pub use budgets::Budgets;
pub use embeddings::Embeddings;
pub use limits::{Limit, Limits};
pub use profile::{ANY_MODEL, API_KEY_VARIABLE, ENVIRONMENT_PROFILE, LOCAL_PROFILE, OLLAMA_PROFILE, Profile};
pub use reference::{Documented, describe, reference};
pub use shell::Shell;
pub use sources::{Change, Source, Sources, Written};
pub use web::{NotifyFormat, SearchService, Web};

use crate::{
    Error, Result,
    text::{self, same_name},
};

/// The group that holds the profiles.
pub const PROFILES: &str = "AIClients";
/// The group in a profile that holds its headers.
pub const HEADERS: &str = "Headers";
const MAX_PROFILES: usize = 100;
const MAX_VALUE_BYTES: usize = 2048;

/// Every setting.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    /// The profile of beings that have none of their own. Unset, one is picked.
    pub profile: Option<String>,
    /// The user's time zone, such as `Europe/Berlin`. Unset, the machine's.
    #[schemars(with = "Option<String>")]
    pub time_zone: Option<silica_calendars::Zone>,
    /// The profiles, by name.
    #[serde(rename = "AIClients")]
    pub profiles: BTreeMap<String, Profile>,
    /// Bounds.
    pub limits: Limits,
    /// Caps on cost.
    pub budgets: Budgets,
    /// Requests and the browser.
    pub web: Web,
    /// Where unread messages, questions and failures are sent: an ntfy topic's or a webhook's URL, or
    /// the name of a secret that holds one.
    pub notify: Option<String>,
    /// How notifications are sent: `ntfy` or `json`. Unset, `ntfy` if the host has that in its name.
    pub notify_format: Option<NotifyFormat>,
    /// The address of the oer-finder service that `search_oer` asks.
    pub oer_url: Option<String>,
    /// The address at which a reverse proxy serves the console, such as `https://silica.example.org`.
    pub public_url: Option<String>,
    /// Days after which the log drops what tools returned, pictures, and earlier contents of files. Unset, never.
    pub keep_bodies_days: Option<Limit>,
    /// How commands are run.
    pub shell: Shell,
    /// Searching by meaning.
    pub embeddings: Embeddings,
    /// Scheduled backups.
    pub backup: Backups,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            profile: None,
            time_zone: None,
            profiles: Profile::defaults(),
            limits: Limits::default(),
            budgets: Budgets::default(),
            web: Web::default(),
            notify: None,
            notify_format: None,
            oer_url: None,
            public_url: None,
            keep_bodies_days: None,
            shell: Shell::default(),
            embeddings: Embeddings::default(),
            backup: Backups::default(),
        }
    }
}

impl Settings {
    /// Finds a profile by its name in any letter case, and returns its canonical name too.
    pub fn find_profile(&self, name: &str) -> Result<(&str, &Profile)> {
        let found = self.profiles.iter().find(|(known, _)| same_name(known, name));
        found.map(|(name, profile)| (name.as_str(), profile)).ok_or_else(|| {
            let known = text::list(self.profiles.keys());
            Error::not_found(format!("there is no profile `{}`; the profiles are {known}", text::brief(name)))
        })
    }

    /// The name of the profile for beings that have none of their own, and, if the user didn't name
    /// it, why it was picked.
    pub fn default_profile(&self, has_secret: &dyn Fn(&str) -> bool) -> (String, Option<String>) {
        if let Some(named) = &self.profile {
            return (named.clone(), None);
        }
        if self.profiles.get(ENVIRONMENT_PROFILE).is_some_and(|profile| profile.url.is_some()) {
            return (ENVIRONMENT_PROFILE.to_owned(), None);
        }
        let with_key =
            |usual: &UsualProvider| Some((usual.name, usual.key_variables().find(|key| has_secret(key))?));
        match USUAL_PROVIDERS.iter().find_map(with_key) {
            Some((name, key)) => (name.to_owned(), Some(format!("{key} is set"))),
            None => (
                OLLAMA_PROFILE.to_owned(),
                Some("no model is configured and no provider's key is set".to_owned()),
            ),
        }
    }

    /// Returns the canonical key and the value of a setting, or of a group of settings.
    pub fn get(&self, key: &str) -> Result<(String, Value)> {
        let mut tree = self.tree();
        let (key, value) = find_by_key(&mut tree, key, false)?;
        Ok((key, value.take()))
    }

    /// Every setting's key and value.
    pub fn entries(&self) -> Vec<(String, Value)> {
        flatten("", self.tree())
    }

    /// Changes one setting, and returns its canonical key and the parsed value.
    pub fn set(&mut self, key: &str, value: &Value) -> Result<(String, Value)> {
        // People and models write `"8"` for 8, and 3 for a model called "3".
        let converted = match value {
            Value::String(text) => serde_json::from_str(text)
                .ok()
                .or_else(|| short_number(text))
                .unwrap_or_else(|| text.to_lowercase().into()),
            Value::Array(_) | Value::Object(_) => value.clone(),
            other => Value::String(other.to_string()),
        };
        let try_converted = |error| {
            if value.is_null() { Err(error) } else { self.with(key, &converted).map_err(|_| error) }
        };
        let (changed, key, value) = self.with(key, value).or_else(try_converted)?;
        *self = changed;
        Ok((key, value))
    }

    fn with(&self, key: &str, value: &Value) -> Result<(Self, String, Value)> {
        let mut tree = self.tree();
        let (key, place) = find_by_key(&mut tree, key, true)?;
        if let Value::Object(group) = place {
            return Err(Error::invalid(format!(
                "{key} is a group; its settings are {}",
                text::list(group.keys())
            )));
        }
        *place = value.clone();
        let invalid = |cause: String| Error::invalid(format!("that is no value for {key}: {cause}"));
        if value.as_str().is_some_and(|text| text.len() > MAX_VALUE_BYTES) {
            return Err(invalid(format!("it has more than {MAX_VALUE_BYTES} bytes")));
        }
        let changed: Self = serde_json::from_value(tree).map_err(|error| invalid(error.to_string()))?;
        changed.check().map_err(|error| invalid(error.message))?;
        Ok((changed, key, value.clone()))
    }

    fn check(&self) -> Result<()> {
        if self.profiles.len() > MAX_PROFILES {
            return Err(Error::limit(format!("there can be at most {MAX_PROFILES} profiles")));
        }
        self.notify.as_deref().map_or(Ok(()), web::check_notify)?;
        self.oer_url.as_deref().map_or(Ok(()), web::check_service)?;
        self.web.search_service()?;
        self.backup.check()?;
        self.web.search_url.as_deref().map_or(Ok(()), web::check_service)?;
        self.public_url.as_deref().map_or(Ok(()), web::check_public_url)?;
        self.profiles.values().try_for_each(Profile::check)
    }

    fn tree(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

fn find_by_key<'a>(tree: &'a mut Value, key: &str, create: bool) -> Result<(String, &'a mut Value)> {
    let (mut path, mut place) = (String::new(), tree);
    for step in key.trim().split('.') {
        let Value::Object(group) = place else {
            return Err(Error::not_found(format!(
                "{path} is one setting, with no `{}` below it",
                text::brief(step)
            )));
        };
        let is_profile = path == PROFILES;
        let takes_any_name =
            is_profile || matches!(path.split('.').collect::<Vec<_>>()[..], [PROFILES, _, HEADERS]);
        let name = match group.keys().find(|name| same_name(name, step)) {
            Some(name) => name.clone(),
            None if create && takes_any_name && !step.is_empty() && step.len() <= 64 => step.to_owned(),
            None => {
                let within = if path.is_empty() { "at the top".to_owned() } else { format!("in {path}") };
                let (key, known) = (text::brief(key), text::list(group.keys()));
                return Err(Error::not_found(format!(
                    "there is no setting `{key}`; {within} there are {known}"
                )));
            }
        };
        path = join(&path, &name);
        let new = || serde_json::to_value(is_profile.then(Profile::default)).unwrap_or_default();
        place = group.entry(name).or_insert_with(new);
    }
    Ok((path, place))
}

fn flatten(path: &str, value: Value) -> Vec<(String, Value)> {
    match value {
        Value::Object(group) => {
            group.into_iter().flat_map(|(name, value)| flatten(&join(path, &name), value)).collect()
        }
        leaf => vec![(path.to_owned(), leaf)],
    }
}

fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") }
}

/// Reads a count as it is often shown, such as `100k` or `1.5M`.
fn short_number(text: &str) -> Option<Value> {
    let units = [('k', 3), ('K', 3), ('M', 6), ('G', 9)];
    let (number, zeros) = units
        .into_iter()
        .find_map(|(unit, zeros)| Some((text.trim().strip_suffix(unit)?.trim_end(), zeros)))?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let fits = !number.is_empty() && fraction.len() <= zeros;
    format!("{whole}{fraction:0<zeros$}").parse::<u64>().ok().filter(|_| fits).map(Value::from)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_ignore_case_and_values_are_read_as_their_setting_needs() {
        let mut settings = Settings::default();
        assert_eq!(
            settings.set("LIMITS.ChatRounds", &json!("7")).unwrap(),
            ("limits.chat_rounds".into(), json!(7))
        );
        assert_eq!(
            settings.set("aiclients.Mine.model", &json!(3)).unwrap(),
            ("AIClients.Mine.Model".into(), json!("3"))
        );
        settings.set("AIClients.mine.provider", &json!("OpenAI")).unwrap();
        assert_eq!(settings.limits.chat_rounds.get(), 7);
        assert_eq!(settings.find_profile("MINE").unwrap().1.provider, Some(silica_events::Dialect::OpenAi));
    }

    #[test]
    fn a_cap_on_money_is_read_as_people_write_it() {
        for (written, cap) in
            [("$20", Some(20.0)), ("0.50", Some(0.5)), ("20 USD", Some(20.0)), ("None", None)]
        {
            let mut settings = Settings::default();
            settings.set("budgets.day_money", &json!(written)).unwrap();
            assert_eq!(settings.budgets.day_money, cap, "{written}");
        }
    }

    #[test]
    fn a_bad_write_names_its_cause_and_changes_nothing() {
        for (key, value, cause) in [
            ("limits.chat_rounds", json!(0), "nonzero"),
            ("limits.rounds", json!(1), "in limits there are chat_rounds"),
            ("limits", json!(1), "is a group"),
            ("budgets.day_money", json!(-1), "negative"),
            ("public_url", json!("https://example.org/silica"), "no path"),
            ("budgets.day_money", json!("€20"), "US dollars"),
            ("budgets.day_money", json!("NaN"), "US dollars"),
            ("AIClients.New.Headers.X-Team", json!("a\r\nHost: b"), "line break"),
            ("AIClients.New.Headers.X Team", json!("a"), "a header's name"),
            ("AIClients.New.Headers.host", json!("other.example"), "set by Silica"),
            ("AIClients.New.Headers.X-Team", json!("{{secret:lower}}"), "a secret's name"),
            ("public_url", json!("example.org"), "no path"),
            ("AIClients.New.ApiKey", json!("sk-live-123"), "silica secret set"),
            ("AIClients.New.ApiKey", json!("9F3A77C01B5E4D28A6C3F0E1"), "silica secret set"),
            ("AIClients.New.Url", json!("https://me:word@llm.example/v1"), "name a secret in ApiKey"),
            ("AIClients.New.Url", json!("llm.example/v1?api-key=123"), "name a secret in ApiKey"),
            ("AIClients.New.Model", json!(["a"]), "expected a string"),
            ("AIClients.New.Model", json!("m".repeat(3000)), "more than 2048 bytes"),
        ] {
            let mut settings = Settings::default();
            let error = settings.set(key, &value).unwrap_err().message;
            assert!(error.contains(cause), "{key}: {error}");
            assert_eq!(settings, Settings::default());
        }
    }
}
