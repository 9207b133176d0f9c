//! Turning what a server returns into a call's result, in which each text and picture stands once.

use base64::{Engine, engine::general_purpose::STANDARD};
use rmcp::model::{ContentBlock, ResourceContents};
use serde_json::{Value, json};
use silica_core::{
    Result,
    tool::{Call, Output},
};

use crate::formats::{self, pictures::Picture};

/// A string of this size that only repeats the content is taken out of the structured result.
const LONG_BYTES: usize = 200;

/// The content of a result, a resource or a prompt.
#[derive(Default)]
pub struct Content {
    pub texts: Vec<String>,
    /// Each picture's base64.
    pictures: Vec<String>,
    /// Each block, and each block's text or data, as a structured result would repeat it.
    seen: Vec<Value>,
}

impl Content {
    pub fn add(&mut self, block: ContentBlock) {
        self.seen.push(json!(block));
        match block {
            ContentBlock::Text(block) => self.add_text(block.text),
            ContentBlock::Image(image) => self.add_bytes(image.mime_type, image.data),
            ContentBlock::Audio(sound) => self.add_bytes(sound.mime_type, sound.data),
            ContentBlock::Resource(embedded) => self.add_resource(embedded.resource),
            other => self.texts.push(json!(other).to_string()),
        }
    }

    pub fn add_resource(&mut self, resource: ResourceContents) {
        match resource {
            ResourceContents::TextResourceContents { text, .. } => self.add_text(text),
            ResourceContents::BlobResourceContents { mime_type, blob, .. } => {
                self.add_bytes(mime_type.unwrap_or_else(|| "application/octet-stream".to_owned()), blob);
            }
            other => self.texts.push(json!(other).to_string()),
        }
    }

    fn add_text(&mut self, text: String) {
        self.seen.extend(serde_json::from_str(&text).into_iter().chain([text.as_str().into()]));
        self.texts.push(text);
    }

    fn add_bytes(&mut self, media_type: String, base64: String) {
        self.seen.push(base64.as_str().into());
        if media_type.starts_with("image/") && !media_type.ends_with("+xml") {
            return self.pictures.push(base64);
        }
        let text = STANDARD.decode(&base64).ok().filter(|_| {
            media_type.starts_with("text/") || media_type.ends_with("xml") || media_type.ends_with("json")
        });
        let text = text.map(|bytes| silica_formats::encoding::decode(&bytes, None).0.into_owned());
        let note = || format!("[{} bytes of {media_type}, which are not kept]", base64.len() / 4 * 3);
        self.texts.push(text.unwrap_or_else(note));
    }

    /// The result, with `structured` as far as that says more than the content.
    pub async fn into_output(mut self, call: &Call, structured: Option<Value>) -> Result<Output> {
        let structured =
            structured.filter(|structured| !self.is_repeated_by(structured)).map(|it| self.shorten(it));
        let mut images = Vec::new();
        for base64 in &self.pictures {
            // A provider refuses a whole request for one picture that is damaged or too large.
            match formats::show(call.core(), STANDARD.decode(base64).unwrap_or_default(), 1, 1).await {
                Ok(shown) => {
                    for Picture { media_type, bytes } in shown.pictures {
                        images.push(call.store_bytes(&media_type, bytes).await?);
                    }
                }
                Err(error) => self.texts.push(format!("[{}]", formats::about("a picture")(error))),
            }
        }
        let mut value = json!({"content": self.texts.join("\n")});
        if let Some(structured) = structured {
            value["structured"] = structured;
        }
        if !images.is_empty() {
            value["images"] = json!(images);
        }
        Ok(images.into_iter().fold(value.into(), Output::with_image))
    }

    /// SDKs wrap a plain result in an object with one field, and give a list as one block for each item.
    fn is_repeated_by(&self, value: &Value) -> bool {
        match value {
            _ if self.seen.contains(value) => true,
            Value::Object(fields) => {
                fields.len() == 1 && fields.values().all(|field| self.is_repeated_by(field))
            }
            Value::Array(items) => !items.is_empty() && items.iter().all(|item| self.seen.contains(item)),
            _ => false,
        }
    }

    fn shorten(&self, value: Value) -> Value {
        match value {
            Value::String(ref text) if text.len() >= LONG_BYTES && self.seen.contains(&value) => {
                "(as in content)".into()
            }
            Value::Object(fields) => {
                fields.into_iter().map(|(name, field)| (name, self.shorten(field))).collect()
            }
            Value::Array(items) => items.into_iter().map(|item| self.shorten(item)).collect(),
            value => value,
        }
    }
}
