//! Running one browser action: it decides on the page's requests, enforces the timeout, and builds the result.

use std::{
    pin::pin,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use serde_json::{Value, json};
use silica_core::{
    Error, Result,
    gate::{PermissionRequest, exposure::Outflow},
    tool::{Call, Output},
};
use silica_events::Verdict;
use tokio::time::{Instant, sleep_until};
use url::Url;

use super::{
    actions::{Action, ActionContext, ActionResult},
    failure::Failure,
    find,
    page::{self, PageState},
    session::Session,
};
use crate::{
    network::{
        OUTSIDE_CONTENT,
        route::{self, Caller},
    },
    proxy::gate::{ActiveCall, SiteGate},
};

/// After its timeout, an action gets the first period to stop by itself, and the second with its connections
/// closed.
const GRACE: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(10));

struct ActionRun<'a> {
    call: &'a Call,
    gate: &'a SiteGate,
    active: ActiveCall<'a>,
    timeout: Duration,
}

pub(super) async fn action(call: &Call, session: &mut Session, action: &Action) -> Result<Output, Failure> {
    let (gate, timeout) = (session.gate.clone(), session.saved.timeout(&call.core().settings()?.web));
    let mut run = ActionRun { call, gate: &gate, active: gate.begin_call(call)?, timeout };
    gate.traffic.hand_to(call, action.changes_things() && !matches!(action, Action::Click { .. }));
    session.is_acting = false;
    let reloaded = run.return_to_page(session, action).await?;
    run.check_exposure(session, action).await?;
    let (done, shown) = run.perform(session, action).await?;
    // A jump to a fragment leaves the page's scripts running.
    if matches!(action, Action::Navigate { url } if !url.contains('#') && !holds_a_url(url)) {
        gate.trust_page();
    }
    let mut result = shown.to_json();
    if reloaded {
        result.insert("reloaded".into(), "The browser had been closed, so the page was loaded again.".into());
    }
    let problems: Vec<Value> =
        gate.take_problems().into_values().map(|problem| problem.message.into()).collect();
    if !problems.is_empty() {
        result.insert("failed_requests".into(), problems.into());
    }
    result.insert("notice".into(), OUTSIDE_CONTENT.into());
    result.extend(done.fields);
    Ok(done.image.into_iter().fold(Value::Object(result).into(), Output::with_image))
}

impl ActionRun<'_> {
    /// Loads the page that an earlier browser showed. Returns whether it did.
    async fn return_to_page(&mut self, session: &mut Session, action: &Action) -> Result<bool, Failure> {
        let needs_page = session.is_blank && !matches!(action, Action::Navigate { .. } | Action::Open);
        let Some(url) = session.saved.url.clone().filter(|_| needs_page) else { return Ok(false) };
        self.perform(session, &Action::Navigate { url: url.clone() }).await?;
        // What the being had typed is gone, and it must know that before it sends a form.
        if action.changes_things() && !self.call.by_user() {
            return Err(Error::conflict(format!(
                "the browser had been closed, so {url} was loaded again and nothing else was done; look at \
                 the page, then go on"
            ))
            .into());
        }
        Ok(true)
    }

    /// In an exposed turn, asks the gate about what the model itself sends: the URL that it opens, and what it types
    /// or runs in a page. A site that would be asked about anyway is left to that question.
    async fn check_exposure(&self, session: &Session, action: &Action) -> Result<(), Failure> {
        let sends = matches!(
            action,
            Action::Navigate { .. }
                | Action::Input { .. }
                | Action::Script { .. }
                | Action::Upload { .. }
                | Action::AnswerDialog { text: Some(_), .. }
        );
        if !sends || !self.call.is_exposed().await? {
            return Ok(());
        }
        let pages = match action {
            Action::Navigate { url } => vec![route::parse_url(url)?],
            Action::Input { selector, .. } | Action::Upload { selector, .. } => {
                find::pages_around(session, selector).await?
            }
            // The browser tells nothing while a dialog is open.
            Action::AnswerDialog { .. } => session.saved.url.iter().flat_map(|url| Url::parse(url)).collect(),
            _ => vec![session.client.current_url().await?],
        };
        for url in pages.into_iter().filter(|url| matches!(url.scheme(), "http" | "https")) {
            if Caller::of(self.call).foresee(&url, None).await? == Verdict::Allow {
                let request = route::permission(&url)?.into();
                let outflow = if matches!(action, Action::Navigate { .. }) {
                    Outflow::PlainGet(url.clone())
                } else {
                    Outflow::Usual
                };
                let request = PermissionRequest { outflow, ..request };
                let asks = self.call.foresee(request.clone()).await? == Verdict::Ask;
                self.call.permit(request).await?;
                if asks {
                    self.gate.add_decisions(&url, &self.call.decisions_for_site(&url));
                }
            }
        }
        if matches!(action, Action::Script { .. })
            || matches!(action, Action::Navigate { url } if holds_a_url(url))
        {
            self.gate.distrust_page();
        }
        Ok(())
    }

    async fn perform(
        &mut self,
        session: &mut Session,
        action: &Action,
    ) -> Result<(ActionResult, PageState), Failure> {
        if let Action::Navigate { url } = action {
            self.active.pass_page(&route::parse_url(url)?).await?;
            self.gate.take_problems();
        }
        let files = action.files(self.call).await?;
        let (call, timeout, is_late) =
            (self.call, action.timeout().unwrap_or(self.timeout), AtomicBool::new(false));
        let whole = async {
            let done = match action
                .perform(ActionContext { call, session: &mut *session, timeout, is_late: &is_late, files })
                .await
            {
                Err(Failure::Died(_)) if session.has_lost_tab().await => match session.is_acting {
                    true => Ok(json!({"closed_tab": true}).into()),
                    false => {
                        Err(Error::conflict("the tab closed itself; the one before it is shown now").into())
                    }
                },
                Err(failure @ (Failure::Died(_) | Failure::Hangs(_))) => return Err(failure),
                done => done,
            };
            let shown = page::settle(session, action.changes_things()).await?;
            if shown.dialog.is_none() {
                session.save(shown.restorable_url()).await?;
            }
            let done = match (done, &shown.dialog) {
                // The action opened the dialog itself.
                (Err(Failure::Dialog), _)
                    if session.is_acting || matches!(action, Action::Navigate { .. }) =>
                {
                    Ok(ActionResult::default())
                }
                (Err(Failure::Dialog), Some(words)) => Err(Error::conflict(format!(
                    "nothing was done, since the page shows a dialog; use answer_dialog. {OUTSIDE_CONTENT}\n{words}"
                ))),
                (done, _) => done.map_err(|failure| failure.into_error(false)),
            };
            Ok((done, shown))
        };
        let (done, shown) = match self.run_gated(whole, timeout, &is_late).await {
            Err(Failure::Action(error)) if session.is_acting => {
                return Err(Error { message: format!("the action was made, but {error}"), ..error }.into());
            }
            attended => attended?,
        };
        match shown
            .failure
            .as_deref()
            .filter(|_| matches!(action, Action::Navigate { .. } | Action::Click { .. }))
        {
            Some(code) if done.is_ok() || !action.changes_things() => {
                Err(self.why_not_loaded(action, &shown, code).into())
            }
            _ => Ok((done?, shown)),
        }
    }

    /// Runs `work` while asking the gate about the page's requests. The timeout pauses while the user is asked.
    async fn run_gated<T>(
        &mut self,
        work: impl Future<Output = Result<T, Failure>>,
        timeout: Duration,
        is_late: &AtomicBool,
    ) -> Result<T, Failure> {
        let (mut work, mut deadline) = (pin!(work), Instant::now() + timeout);
        loop {
            tokio::select! {
                biased;
                done = &mut work => return done,
                () = sleep_until(deadline) => match is_late.swap(true, SeqCst) {
                    false => deadline = Instant::now() + GRACE.0,
                    true => break,
                },
                Some(request) = self.active.pending.recv() => {
                    let (began, questions) = (Instant::now(), self.active.questions);
                    self.active.answer(request).await;
                    if self.active.questions > questions {
                        deadline += began.elapsed();
                    }
                }
            }
        }
        let keep_closing = async {
            for _ in 0..GRACE.1.as_millis() / 100 {
                self.gate.close();
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        let late = format!(
            "the page did not finish loading within {timeout:?}; what has arrived can be read, and set_timeout allows longer"
        );
        tokio::select! {
            done = work => match done {
                Ok(_) | Err(Failure::Action(_)) => Err(Error::timeout(late).into()),
                Err(failure) => Err(failure),
            },
            () = keep_closing => Err(Failure::Hangs(timeout)),
        }
    }

    fn why_not_loaded(&self, action: &Action, shown: &PageState, code: &str) -> Error {
        let origin = Url::parse(&shown.url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        let error = self.gate.take_problems().remove(&origin);
        let code = if code.is_empty() { "the browser gives no reason; it may want a password" } else { code };
        let error = error.unwrap_or_else(|| Error::failed(format!("{} did not load: {code}", shown.url)));
        match action.changes_things() {
            true => Error { message: format!("the click was made, but {error}"), ..error },
            false => error,
        }
    }
}

/// Whether a URL has another in it, to which its host may redirect with whatever the model put there.
fn holds_a_url(url: &str) -> bool {
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    after_scheme.to_lowercase().replace("%25", "%").replace("%2f", "/").contains("//")
}
