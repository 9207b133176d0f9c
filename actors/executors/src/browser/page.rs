//! Where the browser stands after an action.

use std::time::Duration;

use serde_json::{Map, Value};
use silica_core::{Error, text};

use super::{fault::Fault, session::Session};

/// What an action sets off at once, such as a form's request, gets this long to begin within its call.
const SETTLING: Duration = Duration::from_millis(200);
const LOOK: &str = "return {title: document.title, status: performance.getEntriesByType('navigation')[0]?.responseStatus,
    failure: location.protocol == 'chrome-error:' ? document.querySelector('.error-code')?.textContent ?? '' : null}";

pub(super) struct Seen {
    pub url: String,
    /// The browser's code, if it shows its own error page.
    pub failure: Option<String>,
    title: String,
    status: Option<u64>,
    /// The words of an alert or a confirmation that was accepted.
    dialog: Option<String>,
}

pub(super) async fn settle(session: &mut Session, after_change: bool) -> Result<Seen, Fault> {
    let mut dialog = None;
    if after_change {
        tokio::time::sleep(SETTLING).await;
        // The next command accepts it.
        dialog = session.client.get_alert_text().await.ok();
    }
    session.follow_tabs().await?;
    let url = session.client.current_url().await?;
    if !matches!(url.scheme(), "http" | "https" | "about" | "data" | "blob" | "chrome-error") {
        session.client.goto("about:blank").await?;
        return Err(
            Error::denied(format!("the page led to a {}: address, which is refused", url.scheme())).into()
        );
    }
    let looked = match session.client.execute(LOOK, Vec::new()).await.map_err(Fault::from) {
        // A page that is just being left has nothing to say.
        Err(Fault::Refused(_)) => Value::Null,
        looked => looked?,
    };
    let words = |key: &str| looked[key].as_str().map(str::to_owned);
    Ok(Seen {
        url: url.into(),
        failure: words("failure"),
        title: words("title").unwrap_or_default(),
        status: looked["status"].as_u64().filter(|&status| status >= 400),
        dialog,
    })
}

impl Seen {
    /// The page that a new browser should load, if this is one.
    pub fn to_return_to(&self) -> Option<String> {
        (self.url.starts_with("http") && self.failure.is_none()).then(|| self.url.clone())
    }

    pub fn to_json(&self) -> Map<String, Value> {
        let url = if self.url.starts_with("http") { self.url.clone() } else { text::brief(&self.url) };
        let fields: [(&str, Value); 4] = [
            ("url", url.into()),
            ("title", self.title.clone().into()),
            ("status", self.status.into()),
            ("accepted_dialog", self.dialog.clone().into()),
        ];
        fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }
}
