//! The state of the page after an action.

use std::time::Duration;

use serde_json::{Map, Value};
use silica_core::{Error, text};

use super::{failure::Failure, session::Session};

/// How long to wait after an action, so that the requests it triggers, such as a form's, start within its call.
const SETTLE_TIME: Duration = Duration::from_millis(200);
const PAGE_STATE: &str = "return {title: document.title, status: performance.getEntriesByType('navigation')[0]?.responseStatus,
    pdf: document.contentType == 'application/pdf',
    failure: location.protocol == 'chrome-error:' ? document.querySelector('.error-code')?.textContent ?? '' : null}";
pub(super) const PDF_ADVICE: &str =
    "this is a PDF, which the browser can't read; the network tool's get reads it";
const DIALOG_ADVICE: &str = "The page waits until you answer its dialog with answer_dialog.";

#[derive(Default)]
pub(super) struct PageState {
    pub url: String,
    /// Chromium's error code, if it shows its own error page.
    pub failure: Option<String>,
    /// The words of the dialog that is open.
    pub dialog: Option<String>,
    title: Option<String>,
    status: Option<u64>,
    is_pdf: bool,
}

pub(super) async fn settle(session: &mut Session, after_change: bool) -> Result<PageState, Failure> {
    if after_change {
        tokio::time::sleep(SETTLE_TIME).await;
    }
    loop {
        match look(session).await {
            Err(Failure::Died(_)) if session.has_lost_tab().await => {}
            Err(Failure::Dialog) => {
                session.reported_dialog = session.dialog().await;
                let (url, dialog) =
                    (session.saved.url.clone().unwrap_or_default(), session.reported_dialog.clone());
                return Ok(PageState { url, dialog, ..PageState::default() });
            }
            state => return state,
        }
    }
}

async fn look(session: &mut Session) -> Result<PageState, Failure> {
    session.follow_tabs().await?;
    let url = session.client.current_url().await?;
    if !matches!(url.scheme(), "http" | "https" | "about" | "data" | "blob" | "chrome-error") {
        session.client.goto("about:blank").await?;
        return Err(
            Error::denied(format!("the page led to a {}: address, which is refused", url.scheme())).into()
        );
    }
    session.leave_frames().await?;
    let state = match session.client.execute(PAGE_STATE, Vec::new()).await.map_err(Failure::from) {
        // The script fails on a page that is unloading.
        Err(Failure::Action(_)) => Value::Null,
        state => state?,
    };
    let words = |key: &str| state[key].as_str().map(str::to_owned);
    Ok(PageState {
        url: url.into(),
        failure: words("failure"),
        dialog: None,
        title: words("title"),
        status: state["status"].as_u64().filter(|&status| status >= 400),
        is_pdf: state["pdf"] == true,
    })
}

impl PageState {
    /// The URL for a restarted browser to load, unless this is an error page or a blank one.
    pub fn restorable_url(&self) -> Option<String> {
        (self.url.starts_with("http") && self.failure.is_none() && self.dialog.is_none())
            .then(|| self.url.clone())
    }

    pub fn to_json(&self) -> Map<String, Value> {
        let url = if self.url.starts_with("http") { self.url.clone() } else { text::brief(&self.url) };
        let fields: [(&str, Value); 5] = [
            ("url", url.into()),
            ("title", self.title.clone().into()),
            ("status", self.status.into()),
            ("dialog", self.dialog.clone().into()),
            (
                "note",
                self.dialog.as_ref().map(|_| DIALOG_ADVICE).or(self.is_pdf.then_some(PDF_ADVICE)).into(),
            ),
        ];
        fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }
}
