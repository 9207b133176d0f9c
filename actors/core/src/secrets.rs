//! The secrets that the engine knows, by name. The log's masker keeps their values out of all that is recorded.

#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "it touches only the home's file of secrets"
)]

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Write},
    ops::{Deref, Range},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    sync::Arc,
};

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use silica_events::{Event, Masker, ModelEvent, Record, block_in_place};

use crate::{Error, Home, Result, seal, text};

/// Shorter values are not masked: they would turn up in ordinary text.
pub const SHORTEST_MASKED_CHARS: usize = 6;
/// Local servers' manuals tell users to give these as a key. They are no secrets, and turn up in addresses.
const DUMMY_KEYS: [&str; 6] = ["ollama", "lm-studio", "lmstudio", "no-key", "not-needed", "unused"];
/// The prefix of every placeholder.
pub const PLACEHOLDER_START: &str = "{{secret:";
/// The most bytes in a stored value.
pub const LONGEST_VALUE_BYTES: usize = 16 << 10;

/// Returns the placeholder that replaces a secret's value.
pub fn placeholder(name: &str) -> String {
    format!("{PLACEHOLDER_START}{name}}}}}")
}

/// Whether a secret with this value is masked.
pub fn is_masked(value: &str) -> bool {
    value.chars().count() >= SHORTEST_MASKED_CHARS && !DUMMY_KEYS.contains(&value)
}

/// An event as a model or a caller is shown it: with its sealed code opened, and with the secrets masked that
/// became known after it was recorded. An event that has neither is returned as it is.
pub(crate) fn as_shown(home: &Home, masker: &Masker, record: Arc<Record>) -> Result<Arc<Record>> {
    let Some(stored) = &record.event else { return Ok(record) };
    let opened = seal::open_event(home, stored);
    let masked = (!masker.is_empty()).then(|| masker.changed_event(opened.as_ref().unwrap_or(stored)));
    let Some(mut event) = masked.transpose().map_err(Error::other)?.flatten().or(opened) else {
        return Ok(record);
    };
    if let Event::Model(ModelEvent::ModelResponded(response)) = &mut event {
        response.drop_signatures();
    }
    Ok(Arc::new(Record {
        envelope: record.envelope.clone(),
        event: Some(event),
        is_redacted: record.is_redacted,
    }))
}

/// A secret in the home's file.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stored {
    /// The value.
    pub value: String,
    /// The hosts to which a being may have it sent, without seeing it.
    #[serde(default)]
    pub hosts: Vec<String>,
}

/// The secrets that the engine knows: those in its file, and the variables that settings name.
pub struct Secrets {
    file: PathBuf,
    environment: BTreeMap<String, String>,
    known: RwLock<Known>,
    masker: Masker,
}

impl Deref for Secrets {
    type Target = Masker;

    fn deref(&self) -> &Masker {
        &self.masker
    }
}

#[derive(Default)]
struct Known {
    stored: BTreeMap<String, Stored>,
    variables: BTreeSet<String>,
    /// The secrets that were found in the user's other files.
    found: BTreeMap<String, String>,
}

impl Secrets {
    /// Reads the file, if there is one. From now on, `masker` masks every secret that becomes known.
    pub fn load(file: PathBuf, environment: BTreeMap<String, String>, masker: Masker) -> Result<Self> {
        let unreadable = |cause: String| Error::failed(format!("can't read {}: {cause}", file.display()));
        let stored = match fs::read(&file) {
            // serde's own message could quote a value.
            Ok(bytes) => serde_json::from_slice(&bytes)
                .map_err(|error| unreadable(format!("line {} is damaged", error.line())))?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => BTreeMap::new(),
            Err(error) => return Err(unreadable(error.to_string())),
        };
        let secrets =
            Self { file, environment, masker, known: RwLock::new(Known { stored, ..Known::default() }) };
        secrets.know_variables([])?;
        Ok(secrets)
    }

    /// Treats these environment variables as secrets too.
    pub fn know_variables(&self, names: impl IntoIterator<Item = String>) -> Result<()> {
        let mut known = self.known.write();
        known.variables.extend(names);
        self.update_masker(&known)
    }

    /// Masks a value that is kept elsewhere, for as long as this process runs.
    pub fn know_value(&self, name: String, value: String) -> Result<()> {
        let mut known = self.known.write();
        known.found.insert(name, value);
        self.update_masker(&known)
    }

    /// A secret's value: from the environment if it is set there, otherwise from the file.
    pub fn value(&self, name: &str) -> Option<String> {
        let known = self.known.read();
        let is_secret = known.variables.contains(name) || known.stored.contains_key(name);
        let variable = self.variable(name).filter(|_| is_secret);
        let kept = known.stored.get(name).map(|stored| &stored.value).or(known.found.get(name));
        variable.map(str::to_owned).or(kept.cloned())
    }

    /// Whether the environment or the file has a value by this name.
    pub fn has(&self, name: &str) -> bool {
        self.variable(name).is_some() || self.known.read().stored.contains_key(name)
    }

    /// One of the engine's environment variables, unless it is a secret or holds one.
    pub fn plain_variable(&self, name: &str) -> Option<&str> {
        let is_secret = self.known.read().variables.contains(name);
        self.variable(name).filter(|value| !is_secret && !self.mask(value).was_changed())
    }

    /// The names in the file, each with its hosts.
    pub fn stored(&self) -> BTreeMap<String, Vec<String>> {
        self.known.read().stored.iter().map(|(name, stored)| (name.clone(), stored.hosts.clone())).collect()
    }

    /// Stores a secret, or with `None` removes it.
    pub fn set(&self, name: &str, secret: Option<Stored>) -> Result<()> {
        check_name(name)?;
        let mut known = self.known.write();
        let mut stored = known.stored.clone();
        match secret {
            Some(secret) if secret.value.is_empty() => {
                return Err(Error::invalid("the secret's value is empty"));
            }
            Some(secret) if secret.value.len() > LONGEST_VALUE_BYTES => {
                return Err(Error::limit(format!("a secret has at most {LONGEST_VALUE_BYTES} bytes")));
            }
            Some(secret) => drop(stored.insert(name.to_owned(), secret)),
            None if stored.remove(name).is_some() => {}
            None => {
                return Err(Error::not_found(format!(
                    "no secret is called {name}; stored: {}",
                    text::list(stored.keys())
                )));
            }
        }
        block_in_place(|| self.save(&stored))
            .map_err(|error| Error::failed(format!("can't write {}: {error}", self.file.display())))?;
        known.stored = stored;
        self.update_masker(&known)
    }

    /// Turns the placeholders in `text` back into their values, for writing over a file whose content is
    /// `before`. It refuses a known secret that the file didn't hold.
    pub fn restore(&self, text: &str, before: &str) -> Result<String> {
        let mut restored = text.to_owned();
        if !text.contains(PLACEHOLDER_START) {
            return Ok(restored);
        }
        let line_start = |text: &str| text.rsplit('\n').next().unwrap_or_default().to_owned();
        for (placeholder, places) in self.places_in(before).iter().filter(|(it, _)| text.contains(*it)) {
            if places.is_empty() && before.contains(placeholder) {
                continue;
            }
            let spelled = |place: &Range<usize>| {
                Some((line_start(before.get(..place.start)?), before.get(place.clone())?))
            };
            let spellings: Vec<_> = places.iter().filter_map(spelled).collect();
            let only = |lead: Option<String>| {
                let alike = spellings.iter().filter(|(own, _)| lead.as_ref().is_none_or(|lead| lead == own));
                let mut values: BTreeSet<&str> = alike.map(|(_, value)| *value).collect();
                values.pop_first().filter(|_| values.is_empty())
            };
            let whole = std::mem::take(&mut restored);
            for (index, part) in whole.split(placeholder.as_str()).enumerate() {
                // A file may spell a value in several ways, and then the start of the line tells which is meant.
                if index > 0 {
                    let value = only(None).or_else(|| only(Some(line_start(&restored))));
                    restored += value.ok_or_else(|| cannot_restore(placeholder, places.is_empty()))?;
                }
                restored += part;
            }
        }
        Ok(restored)
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.environment.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn update_masker(&self, known: &Known) -> Result<()> {
        let variables = known.variables.iter().chain(known.stored.keys());
        let variables = variables.filter_map(|name| Some((name, self.variable(name)?)));
        let stored = known.stored.iter().map(|(name, stored)| (name, stored.value.as_str()));
        let stored = stored.chain(known.found.iter().map(|(name, value)| (name, value.as_str())));
        let mut patterns = BTreeMap::new();
        for (name, value) in variables.chain(stored).filter(|(_, value)| is_masked(value)) {
            patterns.entry(value.to_owned()).or_insert_with(|| placeholder(name));
        }
        self.masker.set(patterns).map_err(|error| Error::failed(format!("can't index the secrets: {error}")))
    }

    fn save(&self, stored: &BTreeMap<String, Stored>) -> io::Result<()> {
        let draft = self.file.with_extension("new");
        let mut file =
            fs::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(&serde_json::to_vec_pretty(stored)?)?;
        file.sync_all()?;
        fs::rename(&draft, &self.file)?;
        self.file.parent().map_or(Ok(()), |folder| fs::File::open(folder)?.sync_all())
    }
}

fn cannot_restore(placeholder: &str, is_absent: bool) -> Error {
    if is_absent {
        return Error::denied(format!(
            "{placeholder} stands for a secret that this file doesn't hold, and a secret can't be copied to a new place"
        ));
    }
    Error::conflict(format!(
        "in this file, {placeholder} stands for different texts; leave what precedes it on its line as it is"
    ))
}

/// Refuses a name that isn't like `OPENAI_API_KEY`. The error doesn't quote it, because it may be a secret's
/// value.
pub fn check_name(name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    if name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_uppercase()) && name.chars().all(allowed) {
        return Ok(());
    }
    Err(Error::invalid(
        "a secret's name is up to 64 capitals, digits and underscores, such as OPENAI_API_KEY; \
         store its value with `silica secret set NAME`",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(pairs: &[(&str, &str)]) -> Secrets {
        let environment = pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let secrets =
            Secrets::load("/nonexistent/secrets.json".into(), environment, Masker::default()).unwrap();
        secrets.know_variables(pairs.iter().map(|(name, _)| name.to_string())).unwrap();
        secrets
    }

    #[test]
    fn long_values_are_masked_in_each_spelling_and_short_ones_are_not() {
        let secrets = secrets(&[("KEY", "abc\"def-0123456"), ("PIN", "12345")]);
        assert_eq!(
            &*secrets.mask(r#"abc"def-0123456 "abc\"def-0123456" 12345"#),
            r#"{{secret:KEY}} "{{secret:KEY}}" 12345"#
        );
    }

    #[test]
    fn the_longer_of_two_overlapping_values_wins() {
        let secrets = secrets(&[("A", "0123456789ab"), ("B", "0123456789abcdef")]);
        assert_eq!(&*secrets.mask("0123456789abcdef"), "{{secret:B}}");
    }

    #[test]
    fn a_placeholder_is_restored_only_where_the_value_was() {
        let secrets = secrets(&[("KEY", "sk-0123456789abcdef")]);
        assert_eq!(
            secrets.restore("key={{secret:KEY}}!", "k=sk-0123456789abcdef").unwrap(),
            "key=sk-0123456789abcdef!"
        );
        assert_eq!(
            secrets.restore("{{secret:KEY}}", "nothing").unwrap_err().code,
            silica_events::ErrorCode::Denied
        );
        assert_eq!(secrets.restore("{{secret:OTHER}}", "").unwrap(), "{{secret:OTHER}}");
        let both = "url=sk%2D0123456789abcdef\nkey=sk-0123456789abcdef";
        assert_eq!(secrets.restore(&secrets.mask(both), both).unwrap(), both);
        assert!(secrets.restore("other={{secret:KEY}}", both).is_err());
    }
}
