//! Encodes and decodes stored values. No other module uses bincode.

use bincode::{
    config::{self, Configuration, Limit, LittleEndian, Varint},
    enc::write::Writer,
    error::EncodeError,
};
use serde::{Serialize, de::DeserializeOwned};

/// The most memory that decoding one value may claim. Without a limit, nine damaged bytes can ask
/// for an allocation that aborts the process.
pub const MAX_DECODED_BYTES: usize = 512 << 20;

/// The length of the salt that follows a body with text in it.
pub const SALT_BYTES: usize = 16;

/// An envelope and most bodies are shorter, so their buffer needn't grow.
const USUAL_BYTES: usize = 256;

const CONFIG: Configuration<LittleEndian, Varint, Limit<MAX_DECODED_BYTES>> = config::standard().with_limit();

/// A value could not be encoded or decoded.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CodecError(pub(crate) String);

/// Encodes a value as it is stored.
pub fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>, CodecError> {
    let mut bytes = Vec::with_capacity(USUAL_BYTES);
    bincode::serde::encode_into_std_write(value, &mut bytes, CONFIG)
        .map_err(|error| CodecError(error.to_string()))?;
    Ok(bytes)
}

/// Gives a replacement for the content of a string or byte string, or `None` to keep it.
pub(crate) type Replace<'a> = &'a dyn Fn(&[u8]) -> Option<Vec<u8>>;

/// The stored bytes of a value, with some of its strings and byte strings replaced.
pub(crate) fn encode_with<T: Serialize>(value: &T, replace: Replace<'_>) -> Result<Vec<u8>, CodecError> {
    let mut writer = Replacing { bytes: Vec::with_capacity(USUAL_BYTES), replace };
    bincode::serde::encode_into_writer(value, &mut writer, CONFIG)
        .map_err(|error| CodecError(error.to_string()))?;
    Ok(writer.bytes)
}

/// bincode writes a string as its length, and then as its whole content in one call. That is how this
/// writer can replace any string of any type.
struct Replacing<'a> {
    bytes: Vec<u8>,
    replace: Replace<'a>,
}

impl Writer for Replacing<'_> {
    fn write(&mut self, content: &[u8]) -> Result<(), EncodeError> {
        if content.len() > 1 {
            let mut prefix = [0; 9];
            let length = bincode::encode_into_slice(content.len(), &mut prefix, CONFIG)?;
            if self.bytes.ends_with(&prefix[..length])
                && let Some(replacement) = (self.replace)(content)
            {
                self.bytes.truncate(self.bytes.len() - length);
                bincode::encode_into_std_write(replacement.len(), &mut self.bytes, CONFIG)?;
                self.bytes.extend(replacement);
                return Ok(());
            }
        }
        self.bytes.extend_from_slice(content);
        Ok(())
    }
}

/// Decodes a value. Trailing bytes are an error.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, CodecError> {
    decode_before(bytes, 0)
}

/// Decodes an event's body, which may end in a salt.
pub(crate) fn decode_body<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, CodecError> {
    decode_before(bytes, SALT_BYTES)
}

/// Appends a random salt to a body. Once the body is gone, its hash can't confirm a guess of what it said.
pub(crate) fn add_salt(body: &mut Vec<u8>) {
    body.extend(uuid::Uuid::new_v4().into_bytes());
}

fn decode_before<T: DeserializeOwned>(bytes: &[u8], trailer: usize) -> Result<T, CodecError> {
    match bincode::serde::decode_from_slice(bytes, CONFIG) {
        Ok((value, used)) if used == bytes.len() || used + trailer == bytes.len() => Ok(value),
        Ok((_, used)) => Err(CodecError(format!("{} bytes follow the value", bytes.len() - used))),
        Err(error) => Err(CodecError(error.to_string())),
    }
}
