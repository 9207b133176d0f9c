//! Reading a page's text, fields and links, with those of its frames.

use fantoccini::Client;
use serde_json::Value;
use silica_core::Error;

use super::{
    failure::Failure,
    find::{self, INTO},
    page::PDF_ADVICE,
};

const PAGE_TEXT: &str = include_str!("scripts/page_text.js");
/// The most frames that are read with one page, however they are nested.
const MAX_FRAMES: usize = 20;

/// Reads `root`, or the whole document if that is null, in the frame that commands go to. `prefix` is the
/// selector that leads into that frame.
pub(super) async fn read(client: &Client, root: Value, prefix: String) -> Result<Value, Failure> {
    let mut urls = Vec::new();
    let mut page = with_frames(client, root, prefix, &mut urls).await?;
    urls.retain(|url| url != "");
    if !urls.is_empty() {
        page["frames"] = urls.into();
    }
    Ok(page)
}

async fn with_frames(
    client: &Client,
    root: Value,
    prefix: String,
    urls: &mut Vec<Value>,
) -> Result<Value, Failure> {
    let mut page = client.execute(PAGE_TEXT, vec![root, prefix.into()]).await?;
    let mut take = |name| page.as_object_mut().and_then(|page| page.shift_remove(name)).unwrap_or_default();
    let (frames, is_pdf) = (take("frames"), take("pdf"));
    if is_pdf == true {
        return Err(Error::failed(PDF_ADVICE).into());
    }
    for frame in frames.as_array().into_iter().flatten() {
        if urls.len() == MAX_FRAMES {
            page["truncated"] = "Some frames are left out; give a frame's selector to read it.".into();
            break;
        }
        urls.push(frame["url"].clone());
        let selector = frame["selector"].as_str().unwrap_or_default();
        // A frame may have gone since it was listed.
        let Some(element) = find::element(client, &frame["element"]) else { continue };
        if element.enter_frame().await.is_err() {
            continue;
        }
        let inner = Box::pin(with_frames(client, Value::Null, format!("{selector} {INTO} "), urls)).await;
        client.enter_parent_frame().await?;
        let mut inner = match inner {
            Err(Failure::Action(error)) => {
                serde_json::json!({"text": format!("(It can't be read: {error})")})
            }
            inner => inner?,
        };
        let [outer, framed] = [&page, &inner].map(|part| part["text"].as_str().unwrap_or_default());
        page["text"] = format!("{outer}\n\n[In the frame {selector}]\n{framed}").into();
        for list in ["fields", "links"] {
            if let (Value::Array(all), Value::Array(more)) = (&mut page[list], inner[list].take()) {
                all.extend(more);
            }
        }
    }
    Ok(page)
}
