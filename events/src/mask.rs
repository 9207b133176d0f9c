//! Replacing the values of known secrets with placeholders.
//!
//! The log masks every event that it is given, and prompts are joined from the log, so no caller can
//! forget to. A caller masks by itself only before it cuts or converts a text, because half a key, or a
//! key in another spelling, would no longer be found.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fmt,
    ops::{Deref, Range},
    sync::{Arc, Weak},
};

use aho_corasick::BuildError;
use parking_lot::RwLock;
use serde_json::Value;

use crate::{Event, Finder, Payload, ToolFinished, codec::CodecError};

/// A value that holds no known secret. Only a [`Masker`] makes one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Masked<T> {
    value: T,
    changed: bool,
}

/// A text that holds no known secret, and is therefore safe to cut or convert.
pub type MaskedText<'a> = Masked<Cow<'a, str>>;

impl<T> Masked<T> {
    /// Whether a secret was replaced.
    pub fn was_changed(&self) -> bool {
        self.changed
    }
}

impl MaskedText<'_> {
    /// The text.
    pub fn into_owned(self) -> String {
        self.value.into_owned()
    }

    /// The longest start of the text that has at most `max_bytes`.
    pub fn head(&self, max_bytes: usize) -> &str {
        self.split_at(self.floor_char_boundary(max_bytes)).0
    }
}

impl Deref for MaskedText<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.value
    }
}

impl fmt::Display for MaskedText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// The values to mask. Clones share them.
#[derive(Clone, Default)]
pub struct Masker(Arc<RwLock<Known>>);

#[derive(Default)]
struct Known {
    values: BTreeMap<String, String>,
    secrets: Option<Finder>,
    /// The texts that are being forgotten.
    temporary: Vec<Weak<Finder>>,
    version: u64,
}

impl Masker {
    /// Sets the secrets to mask, each with its placeholder.
    pub fn set(&self, placeholders: BTreeMap<String, String>) -> Result<(), BuildError> {
        if self.0.read().values != placeholders {
            let secrets = (!placeholders.is_empty()).then(|| Finder::exact(&placeholders)).transpose()?;
            let mut known = self.0.write();
            (known.values, known.secrets, known.version) = (placeholders, secrets, known.version + 1);
        }
        Ok(())
    }

    /// Also masks what `finder` finds, until it is dropped.
    pub fn add_temporary(&self, finder: &Arc<Finder>) {
        let mut known = self.0.write();
        known.temporary.retain(|other| other.strong_count() > 0);
        known.temporary.push(Arc::downgrade(finder));
        known.version += 1;
    }

    /// A number that changes whenever a value is added.
    pub fn version(&self) -> u64 {
        self.0.read().version
    }

    /// Whether there is nothing to mask.
    pub fn is_empty(&self) -> bool {
        let known = self.0.read();
        known.secrets.is_none() && known.temporary.iter().all(|finder| finder.strong_count() == 0)
    }

    /// `text` with each known value replaced by its placeholder.
    pub fn mask<'a>(&self, text: &'a str) -> MaskedText<'a> {
        match self.replace(text.as_bytes()) {
            Some(masked) => {
                Masked { value: String::from_utf8_lossy(&masked).into_owned().into(), changed: true }
            }
            None => Masked { value: text.into(), changed: false },
        }
    }

    /// The same for a text that the caller no longer needs.
    pub fn mask_owned(&self, text: String) -> MaskedText<'static> {
        match self.mask(&text) {
            Masked { value: Cow::Owned(masked), changed } => Masked { value: masked.into(), changed },
            _ => Masked { value: text.into(), changed: false },
        }
    }

    /// The same for bytes that may not be text.
    pub fn mask_bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.replace(&bytes).unwrap_or(bytes)
    }

    /// Takes from a stream's `pending` bytes those that can be masked already, and masks them. What stays may be
    /// the start of a secret, in any of its usual spellings.
    pub fn mask_settled(&self, pending: &mut Vec<u8>) -> Vec<u8> {
        let mut cut = pending.len();
        let known = self.0.read();
        // The first place before `cut` from which a secret could reach past it.
        let crossing = |secret: &String, cut: usize| {
            let fits = |&at: &usize| pending[at..].iter().zip(secret.as_bytes()).all(|(a, b)| a == b);
            (cut.saturating_sub(secret.len().saturating_sub(1))..cut).find(fits)
        };
        while let Some(earlier) =
            known.secrets.iter().flat_map(Finder::spellings).filter_map(|secret| crossing(secret, cut)).min()
        {
            cut = earlier;
        }
        drop(known);
        // Output that repeats a secret's start without end must not be held for ever.
        let cut = cut.max(pending.len().saturating_sub(1 << 20));
        self.mask_bytes(pending.drain(..cut).collect())
    }

    /// Masks `text` in place.
    pub fn mask_string(&self, text: &mut String) {
        if let Masked { value: Cow::Owned(masked), .. } = self.mask(text) {
            *text = masked;
        }
    }

    /// Masks every string, key and number in `value`.
    pub fn mask_json(&self, value: &mut Value) {
        if self.is_empty() {
            return;
        }
        match value {
            Value::String(text) => self.mask_string(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.mask_json(field));
                if fields.keys().any(|key| self.mask(key).changed) {
                    let masked = |(key, field): (String, Value)| (self.mask(&key).into_owned(), field);
                    *fields = std::mem::take(fields).into_iter().map(masked).collect();
                }
            }
            Value::Number(number) => {
                if let Masked { value: Cow::Owned(masked), .. } = self.mask(&number.to_string()) {
                    *value = Value::String(masked);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// The placeholder of every secret, with the places in `text` that it would take.
    pub fn places_in(&self, text: &str) -> BTreeMap<String, Vec<Range<usize>>> {
        let known = self.0.read();
        let Some(secrets) = &known.secrets else { return BTreeMap::new() };
        let mut places: BTreeMap<_, _> =
            secrets.replacements().map(|it| (it.to_owned(), Vec::new())).collect();
        for (place, placeholder) in secrets.find(text.as_bytes()) {
            places.entry(placeholder.to_owned()).or_default().push(place);
        }
        places
    }

    /// An event with every text and byte string in it masked, its encoding, and whether it has any text.
    pub(crate) fn mask_event(&self, event: Event) -> Result<(Event, Vec<u8>, bool), CodecError> {
        let (body, has_text) = event.encode_noting_text()?;
        let is_found = has_text && self.replace(&body).is_some();
        Ok(match is_found.then(|| self.changed_event(&event)).transpose()?.flatten() {
            Some(masked) => (masked.clone(), masked.encode()?, true),
            None => (event, body, has_text),
        })
    }

    /// An event as the log would store it.
    pub fn masked_event(&self, event: Event) -> Result<Event, CodecError> {
        Ok(self.changed_event(&event)?.unwrap_or(event))
    }

    /// The same, or `None` if the event holds no known value.
    pub fn changed_event(&self, event: &Event) -> Result<Option<Event>, CodecError> {
        event.map_texts(|field| {
            let masked = self.replace(field)?;
            // A field that is JSON must stay JSON, also where the secret was a number in it.
            match (serde_json::from_slice::<Value>(field), serde_json::from_slice::<Value>(&masked)) {
                (Ok(mut json), Err(_)) if !json.is_number() || event.kind() == ToolFinished::KIND => {
                    self.mask_json(&mut json);
                    Some(json.to_string().into_bytes())
                }
                _ => Some(masked),
            }
        })
    }

    fn replace(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let known = self.0.read();
        let masked = known.secrets.as_ref().and_then(|secrets| secrets.replace(bytes));
        let more = |masked: Option<Vec<u8>>, finder: Arc<Finder>| {
            finder.replace(masked.as_deref().unwrap_or(bytes)).or(masked)
        };
        known.temporary.iter().filter_map(Weak::upgrade).fold(masked, more)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BytesStored, CallOutcome, JsonText, SoulWritten};

    fn masked(event: impl Into<Event>) -> Event {
        let masker = Masker::default();
        masker.set([("123456789012".to_owned(), "{{secret:A_LONG_NAME}}".to_owned())].into()).unwrap();
        let (event, body, _) = masker.mask_event(event.into()).unwrap();
        assert_eq!(event.encode().unwrap(), body);
        event
    }

    #[test]
    fn a_field_is_masked_whatever_the_size_of_its_length_prefix() {
        for padding in [0, 230, 238, 239, 251, 65_515, 65_530, 70_000].map(|bytes| "x".repeat(bytes)) {
            let soul = |key: &str| SoulWritten { text: format!("{padding}{key}") };
            assert_eq!(masked(soul("123456789012")), soul("{{secret:A_LONG_NAME}}").into());
        }
    }

    #[test]
    fn an_encoded_secret_is_masked_wherever_a_stream_splits_it() {
        let masker = Masker::default();
        masker.set([("p@ss/word+1".to_owned(), "{{secret:X}}".to_owned())].into()).unwrap();
        for spelling in ["p@ss/word+1", "p%40ss%2Fword%2B1", "cEBzcy93b3JkKzE="] {
            for cut in 0..spelling.len() {
                let (start, end) = spelling.split_at(cut);
                let mut pending = format!("<{start}").into_bytes();
                let mut shown = masker.mask_settled(&mut pending);
                pending.extend(format!("{end}>").bytes());
                shown.extend(masker.mask_settled(&mut pending));
                assert_eq!(String::from_utf8(shown).unwrap(), "<{{secret:X}}>", "{start} {end}");
            }
        }
    }

    #[test]
    fn bytes_are_masked_and_json_stays_json() {
        let stored =
            |key: &str| BytesStored { media_type: key.to_owned(), bytes: [b"\xff", key.as_bytes()].concat() };
        assert_eq!(masked(stored("123456789012")), stored("{{secret:A_LONG_NAME}}").into());
        let result = |json| ToolFinished {
            outcome: CallOutcome::Result(JsonText::parse(json).unwrap()),
            images: Vec::new(),
        };
        assert_eq!(
            masked(result(r#"{"pin":123456789012}"#)),
            result(r#"{"pin":"{{secret:A_LONG_NAME}}"}"#).into()
        );
    }
}
