//! What a model is shown of a picture, or of a PDF's pages. An error's message goes after the file's name.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;
use silica_core::{
    Error, Result,
    tool::{Call, Output},
};
pub use silica_pictures::is_picture;

/// The most pages that one call shows.
pub(crate) const PAGES_A_CALL: usize = 4;
/// In a PDF's text, this follows the number of a page whose text is missing.
pub(super) const UNREAD: &str = ": text is missing, since ";

/// Pictures, and a sentence that says what they are of.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shown {
    /// There are none if the caption says why.
    pub pictures: Vec<Picture>,
    /// What they are of, and how to get more.
    pub caption: String,
    /// The text of the pages that they are of.
    pub text: String,
}

impl Shown {
    /// Stands for pages that can't be drawn, so that the text of the others is still given.
    pub(crate) fn failed(error: Error) -> Self {
        Self { caption: format!("No page is shown as a picture: {error}"), ..Self::default() }
    }
}

/// A picture that is ready for a model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picture {
    /// `image/png` or `image/jpeg`.
    pub media_type: String,
    /// The encoded file.
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub bytes: Vec<u8>,
}

impl From<silica_pictures::Picture> for Picture {
    fn from(picture: silica_pictures::Picture) -> Self {
        Self { media_type: picture.media_type.to_owned(), bytes: picture.bytes }
    }
}

/// A call's result with these pictures. Its member `shown` has their caption.
pub async fn output(call: &Call, mut result: Value, shown: Option<Shown>) -> Result<Output> {
    let Some(Shown { pictures, caption, .. }) = shown else { return Ok(result.into()) };
    result["shown"] = caption.into();
    add(call, result.into(), pictures).await
}

/// Stores pictures in the log, and adds them to a call's output.
pub async fn add<V>(call: &Call, mut output: Output<V>, pictures: Vec<Picture>) -> Result<Output<V>> {
    for Picture { media_type, bytes } in pictures {
        output = output.with_image(call.store_bytes(&media_type, bytes).await?);
    }
    Ok(output)
}

/// The first page whose text is missing from this part of a PDF's text.
pub(crate) fn first_unread(text: &str) -> Option<usize> {
    let names = text.lines().filter_map(|line| Some(line.strip_prefix("[page")?.split_once(UNREAD)?.0));
    names.filter_map(|name| name.split(' ').nth(1)?.parse().ok()).next()
}

/// Scales and turns a picture. It runs in the parsing process.
pub(super) fn fit(bytes: &[u8]) -> Result<Shown> {
    let picture = silica_pictures::fit(bytes).map_err(explain)?;
    let (width, height) = picture.original;
    let more = if picture.has_more_pages {
        " It is the first of several pages; the others can't be shown."
    } else {
        ""
    };
    Ok(Shown {
        caption: format!("A picture of {width} by {height} pixels.{more}"),
        pictures: vec![picture.into()],
        text: String::new(),
    })
}

pub(super) fn explain(error: silica_pictures::Error) -> Error {
    match error {
        silica_pictures::Error::Unsupported(_) => Error::invalid(error.to_string()),
        silica_pictures::Error::TooLarge(..) => Error::limit(error.to_string()),
        silica_pictures::Error::Damaged(_) => Error::failed(error.to_string()),
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    STANDARD.decode(String::deserialize(from)?).map_err(de::Error::custom)
}
