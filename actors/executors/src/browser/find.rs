//! Finding an element by a selector, which may lead into shadow roots and frames.

use fantoccini::{Client, elements::Element};
use serde_json::Value;
use silica_core::Error;
use url::Url;

use super::{failure::Failure, session::Session};

/// Separates the steps of a selector. Each further step is looked for in the shadow root or the frame before it.
pub(super) const INTO: &str = ">>>";
const FIND: &str = include_str!("scripts/find.js");
/// The key under which WebDriver gives an element's id.
const ELEMENT_KEY: &str = "element-6066-11e4-a52e-4f735466cecf";

/// The first visible match, or else the first match, and whether it is visible. Commands then go to its frame.
pub(super) async fn find(session: &Session, selector: &str) -> Result<Option<(Element, bool)>, Failure> {
    session.leave_frames().await?;
    let (mut steps, mut host) = (selector.split(INTO).map(str::trim).peekable(), Value::Null);
    while let Some(step) = steps.next() {
        let mut found = session.client.execute(FIND, vec![step.into(), host]).await?;
        if found.is_string() {
            return Err(
                Error::invalid("the selector is neither CSS nor XPath; get_page_text lists some").into()
            );
        }
        let Some(element) = element(&session.client, &found["element"]) else { break };
        host = match steps.peek() {
            None => return Ok(Some((element, found["shown"] == true))),
            Some(_) if found["frame"] == true => element.enter_frame().await.map(|()| Value::Null)?,
            Some(_) => found["element"].take(),
        };
    }
    Ok(None)
}

/// The addresses of the page, and of each frame that a selector leads into.
pub(super) async fn pages_around(session: &Session, selector: &str) -> Result<Vec<Url>, Failure> {
    let mut pages = vec![session.client.current_url().await?];
    for (start, _) in selector.match_indices(INTO) {
        find(session, &format!("{} {INTO} *", selector.split_at(start).0)).await?;
        // Unlike most of what a script sees, a page can't redefine its `location`.
        let address = session.client.execute("return location.href", Vec::new()).await?;
        let page = address.as_str().and_then(|address| Url::parse(address.trim_start_matches("blob:")).ok());
        pages.extend(page.filter(|page| !pages.contains(page)));
    }
    Ok(pages)
}

/// The element that a script returned.
pub(super) fn element(client: &Client, returned: &Value) -> Option<Element> {
    Some(Element::from_element_id(client.clone(), returned[ELEMENT_KEY].as_str()?.to_owned().into()))
}

/// An element as a script's argument.
pub(super) fn reference(element: &Element) -> Value {
    serde_json::to_value(element).unwrap_or_default()
}
