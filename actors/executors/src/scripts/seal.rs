//! Beings' code under AES-256-GCM, with a key that is kept outside the log.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use aes_gcm::{
    Aes256Gcm, Nonce,
    aead::{Aead, Generate, Key, KeyInit, Payload},
};
use parking_lot::Mutex;
use silica_core::{Error, Home, Result};
use silica_events::{BeingId, CodeRole};

const NONCE_BYTES: usize = 12;

/// Seals code for one being and role; it opens for no other. The key is made on first use.
pub fn seal(home: &Home, being: BeingId, role: CodeRole, code: &str) -> Result<Vec<u8>> {
    let path = home.code_key();
    create_key(&path).map_err(|error| Error::failed(format!("can't create {}: {error}", path.display())))?;
    let nonce = Nonce::generate();
    let sealed = cipher(&path)?.encrypt(&nonce, Payload { msg: code.as_bytes(), aad: &label(being, role) });
    Ok([nonce.as_slice(), &sealed.map_err(|_| Error::failed("the code could not be sealed"))?].concat())
}

/// The code that was sealed.
pub fn open(home: &Home, being: BeingId, role: CodeRole, sealed: &[u8]) -> Result<String> {
    let path = home.code_key();
    let cipher = cipher(&path)?;
    let opened = sealed.split_first_chunk::<NONCE_BYTES>().and_then(|(nonce, msg)| {
        String::from_utf8(
            cipher.decrypt(&Nonce::from(*nonce), Payload { msg, aad: &label(being, role) }).ok()?,
        )
        .ok()
    });
    opened
        .ok_or_else(|| Error::failed(format!("the code was sealed with another key than {}", path.display())))
}

fn label(being: BeingId, role: CodeRole) -> Vec<u8> {
    format!("{being} {}", if role == CodeRole::Class { "class" } else { "callback" }).into_bytes()
}

fn cipher(path: &Path) -> Result<Aes256Gcm> {
    let unusable = |cause: String| {
        Error::failed(format!("the key to beings' code, {}, can't be used: {cause}", path.display()))
    };
    let key = fs::read(path).map_err(|error| unusable(error.to_string()))?;
    Aes256Gcm::new_from_slice(&key).map_err(|_| unusable("it doesn't have 32 bytes".to_owned()))
}

/// The key is whole and on disk before anything that is sealed with it.
fn create_key(path: &Path) -> io::Result<()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _creating = ONE_AT_A_TIME.lock();
    if path.try_exists()? {
        return Ok(());
    }
    let draft = path.with_extension("new");
    let mut file = fs::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(&Key::<Aes256Gcm>::generate())?;
    file.sync_all()?;
    fs::rename(&draft, path)?;
    path.parent().map_or(Ok(()), |folder| fs::File::open(folder)?.sync_all())
}
