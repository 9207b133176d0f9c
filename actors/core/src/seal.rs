//! Encrypting beings' code with AES-256-GCM, under a key that is kept outside the log.
//!
//! In a call's arguments, a result or a question, code is stored as `{{sealed:BASE64}}`. It is opened for the
//! tool, the model and the user, but not for whoever only reads events.

#![allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "it touches only the home's key")]

use std::{
    borrow::Cow,
    fs,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::Mutex;
use ring::{
    aead::{AES_256_GCM, Aad, LessSafeKey, MAX_TAG_LEN, NONCE_LEN, Nonce, UnboundKey},
    rand::SystemRandom,
};
use serde_json::Value;
use silica_events::{BeingId, CallEvent, CallOutcome, CodeRole, Event, JsonText, ToolCalled, ToolFinished};

use crate::{Error, Home, Result, text};

/// What a sealed text begins with.
pub const SEALED_START: &str = "{{sealed:";
const SEALED_END: &str = "}}";
const TEXT_LABEL: &str = "text";
const NO_KEY: &str = "(code that was sealed with a key that this home doesn't have)";

/// Encrypts code so that it decrypts only for this being and role. The key is made on first use.
pub fn seal(home: &Home, being: BeingId, role: CodeRole, code: &str) -> Result<Vec<u8>> {
    encrypt(home, &label(being, role), code)
}

/// Decrypts code.
pub fn open(home: &Home, being: BeingId, role: CodeRole, sealed: &[u8]) -> Result<String> {
    decrypt(home, &label(being, role), sealed)
}

/// Encrypts code as a text that can stand in any string of an event.
pub fn seal_text(home: &Home, code: &str) -> Result<String> {
    Ok(format!("{SEALED_START}{}{SEALED_END}", STANDARD.encode(encrypt(home, TEXT_LABEL, code)?)))
}

/// Seals the members of an object that have these names, and returns whether there were any.
pub(crate) fn seal_members(home: &Home, names: &[&str], object: &mut Value) -> Result<bool> {
    let mut any = false;
    for (name, value) in object.as_object_mut().into_iter().flatten() {
        if let Value::String(code) = value
            && names.iter().any(|sealed| text::same_name(sealed, name))
        {
            (*code, any) = (seal_text(home, code)?, true);
        }
    }
    Ok(any)
}

/// Gives each sealed text in `text` to `replace`, as its code if that can be opened, and puts the answer in its
/// place, if there is one.
pub fn map_sealed<'a>(
    home: &Home,
    text: &'a str,
    mut replace: impl FnMut(Option<String>) -> Option<String>,
) -> Cow<'a, str> {
    let Some((start, rest)) = text.split_once(SEALED_START) else { return text.into() };
    let mut mapped = start.to_owned();
    for part in rest.split(SEALED_START) {
        let replaced = part.split_once(SEALED_END).and_then(|(encoded, after)| {
            let sealed = STANDARD.decode(encoded).ok().filter(|it| it.len() >= NONCE_LEN + MAX_TAG_LEN)?;
            Some(replace(decrypt(home, TEXT_LABEL, &sealed).ok())? + after)
        });
        mapped += &replaced.unwrap_or_else(|| [SEALED_START, part].concat());
    }
    mapped.into()
}

/// `text` with its sealed code opened.
pub fn open_text<'a>(home: &Home, text: &'a str) -> Cow<'a, str> {
    map_sealed(home, text, |code| Some(code.unwrap_or_else(|| NO_KEY.to_owned())))
}

/// `json` with its sealed code opened.
pub fn open_json(home: &Home, json: &JsonText) -> JsonText {
    let escaped = |code: Option<String>| {
        let quoted = Value::from(code.as_deref().unwrap_or(NO_KEY)).to_string();
        quoted.get(1..quoted.len() - 1).map(str::to_owned)
    };
    match map_sealed(home, json.as_str(), escaped) {
        Cow::Owned(opened) => JsonText::parse(&opened).unwrap_or_else(|_| json.clone()),
        Cow::Borrowed(_) => json.clone(),
    }
}

/// A call or a result with its sealed code opened, or `None` if it has none.
pub(crate) fn open_event(home: &Home, event: &Event) -> Option<Event> {
    let Event::Call(event) = event else { return None };
    let opened = |json: &JsonText| json.as_str().contains(SEALED_START).then(|| open_json(home, json));
    Some(match event {
        CallEvent::ToolCalled(called) => {
            ToolCalled { arguments: opened(&called.arguments)?, ..called.clone() }.into()
        }
        CallEvent::ToolFinished(ToolFinished { outcome: CallOutcome::Result(result), images }) => {
            let outcome = CallOutcome::Result(opened(result)?);
            ToolFinished { outcome, images: images.clone() }.into()
        }
        _ => return None,
    })
}

fn label(being: BeingId, role: CodeRole) -> String {
    format!("{being} {}", if role == CodeRole::Class { "class" } else { "callback" })
}

/// The nonce is a keyed hash of the message, so that a call that runs again asks the same question.
fn encrypt(home: &Home, label: &str, code: &str) -> Result<Vec<u8>> {
    let path = home.code_key();
    create_key(&path).map_err(|error| Error::failed(format!("can't create {}: {error}", path.display())))?;
    let ((key, cipher), mut nonce, mut sealed) = (cipher(&path)?, [0; NONCE_LEN], Vec::from(code));
    let mut hasher = blake3::Hasher::new_keyed(&blake3::derive_key("silica sealed code nonce", &key));
    hasher.update(label.as_bytes()).update(b"\0").update(&sealed).finalize_xof().fill(&mut nonce);
    cipher
        .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(label), &mut sealed)
        .map_err(|_| Error::failed("the code could not be sealed"))?;
    Ok([&nonce[..], &sealed].concat())
}

fn decrypt(home: &Home, label: &str, sealed: &[u8]) -> Result<String> {
    let path = home.code_key();
    let (_, cipher) = cipher(&path)?;
    let opened = sealed.split_first_chunk::<NONCE_LEN>().and_then(|(nonce, sealed)| {
        let (nonce, mut bytes) = (Nonce::assume_unique_for_key(*nonce), sealed.to_vec());
        String::from_utf8(cipher.open_in_place(nonce, Aad::from(label), &mut bytes).ok()?.to_vec()).ok()
    });
    opened
        .ok_or_else(|| Error::failed(format!("the code was sealed with another key than {}", path.display())))
}

fn random<const N: usize>() -> io::Result<[u8; N]> {
    let bytes = ring::rand::generate(&SystemRandom::new());
    Ok(bytes.map_err(|_| io::Error::other("the system gives no random numbers"))?.expose())
}

fn cipher(path: &Path) -> Result<(Vec<u8>, LessSafeKey)> {
    let unusable = |cause: String| {
        Error::failed(format!("the key to beings' code, {}, can't be used: {cause}", path.display()))
    };
    let key = fs::read(path).map_err(|error| unusable(error.to_string()))?;
    let cipher = UnboundKey::new(&AES_256_GCM, &key);
    cipher.map(|it| (key, LessSafeKey::new(it))).map_err(|_| unusable("it doesn't have 32 bytes".to_owned()))
}

/// Creates the key atomically, and syncs it before anything is encrypted with it.
fn create_key(path: &Path) -> io::Result<()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _creating = ONE_AT_A_TIME.lock();
    if path.try_exists()? {
        return Ok(());
    }
    let draft = path.with_extension("new");
    let mut file = fs::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(&random::<32>()?)?;
    file.sync_all()?;
    fs::rename(&draft, path)?;
    path.parent().map_or(Ok(()), |folder| fs::File::open(folder)?.sync_all())
}
