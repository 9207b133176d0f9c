//! One call at a browser: it attends the door while the action runs, keeps the time, and reports.

use std::{
    pin::pin,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use serde_json::Value;
use silica_core::{
    Error, Result,
    tool::{Call, Output},
};
use tokio::time::{Instant, sleep_until};
use url::Url;

use super::{
    actions::{Action, Done, Stage},
    door::{Attendant, Door},
    fault::Fault,
    page::{self, Seen},
    session::Session,
};
use crate::network::{OUTSIDE_CONTENT, route};

/// Past its time, an action has this long to notice, and then this long with its connections cut.
const GRACE: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(10));

struct Visit<'a> {
    call: &'a Call,
    door: &'a Door,
    attendant: Attendant<'a>,
    timeout: Duration,
}

pub(super) async fn run(call: &Call, session: &mut Session, action: &Action) -> Result<Output, Fault> {
    let (door, timeout) = (session.door.clone(), session.kept.timeout(&call.core().settings()?.web));
    let mut visit = Visit { call, door: &door, attendant: door.attend(call)?, timeout };
    session.is_acting = false;
    let reloaded = visit.return_to_page(session, action).await?;
    let (done, seen) = visit.perform(session, action).await?;
    let mut result = seen.to_json();
    if reloaded {
        result.insert("reloaded".into(), "The browser had been closed, so the page was loaded again.".into());
    }
    let problems: Vec<Value> =
        door.take_problems().into_values().map(|problem| problem.message.into()).collect();
    if !problems.is_empty() {
        result.insert("failed_requests".into(), problems.into());
    }
    result.insert("notice".into(), OUTSIDE_CONTENT.into());
    result.extend(done.fields);
    Ok(done.image.into_iter().fold(Value::Object(result).into(), Output::with_image))
}

impl Visit<'_> {
    /// Loads the page that an earlier browser showed. Returns whether it did.
    async fn return_to_page(&mut self, session: &mut Session, action: &Action) -> Result<bool, Fault> {
        let needs_page = session.is_blank && !matches!(action, Action::Navigate { .. } | Action::Open);
        let Some(url) = session.kept.url.clone().filter(|_| needs_page) else { return Ok(false) };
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

    async fn perform(&mut self, session: &mut Session, action: &Action) -> Result<(Done, Seen), Fault> {
        if let Action::Navigate { url } = action {
            self.attendant.pass_page(&route::parse_url(url)?).await?;
            self.door.take_problems();
        }
        let files = action.files(self.call).await?;
        let (call, timeout, is_late) =
            (self.call, action.timeout().unwrap_or(self.timeout), AtomicBool::new(false));
        let whole = async {
            let done = match action
                .perform(Stage { call, session: &mut *session, timeout, is_late: &is_late, files })
                .await
            {
                Ok(done) => Ok(done),
                Err(Fault::Refused(error)) => Err(error),
                Err(fault) => return Err(fault),
            };
            let seen = page::settle(session, action.changes_things()).await?;
            session.save(seen.to_return_to()).await?;
            Ok((done, seen))
        };
        let (done, seen) = match self.attend(whole, timeout, &is_late).await {
            Err(Fault::Refused(error)) if session.is_acting => {
                return Err(Error { message: format!("the action was made, but {error}"), ..error }.into());
            }
            attended => attended?,
        };
        match seen
            .failure
            .as_deref()
            .filter(|_| matches!(action, Action::Navigate { .. } | Action::Click { .. }))
        {
            Some(code) if done.is_ok() || !action.changes_things() => {
                Err(self.why_not_loaded(action, &seen, code).into())
            }
            _ => Ok((done?, seen)),
        }
    }

    /// Runs `work`, taking what the page requests through the gate. The time stands still for questions.
    async fn attend<T>(
        &mut self,
        work: impl Future<Output = Result<T, Fault>>,
        timeout: Duration,
        is_late: &AtomicBool,
    ) -> Result<T, Fault> {
        let (mut work, mut deadline) = (pin!(work), Instant::now() + timeout);
        loop {
            tokio::select! {
                biased;
                done = &mut work => return done,
                () = sleep_until(deadline) => match is_late.swap(true, SeqCst) {
                    false => deadline = Instant::now() + GRACE.0,
                    true => break,
                },
                Some(knock) = self.attendant.knocks.recv() => {
                    let (began, questions) = (Instant::now(), self.attendant.questions);
                    self.attendant.answer(knock).await;
                    if self.attendant.questions > questions {
                        deadline += began.elapsed();
                    }
                }
            }
        }
        let keep_cutting = async {
            for _ in 0..GRACE.1.as_millis() / 100 {
                self.door.slam();
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        let late = format!(
            "the page did not finish loading within {timeout:?}; what has arrived can be read, and set_timeout allows longer"
        );
        tokio::select! {
            done = work => match done {
                Ok(_) | Err(Fault::Refused(_)) => Err(Error::timeout(late).into()),
                Err(fault) => Err(fault),
            },
            () = keep_cutting => Err(Fault::Hangs(timeout)),
        }
    }

    fn why_not_loaded(&self, action: &Action, seen: &Seen, code: &str) -> Error {
        let origin = Url::parse(&seen.url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        let error = self.door.take_problems().remove(&origin);
        let code = if code.is_empty() { "the browser gives no reason; it may want a password" } else { code };
        let error = error.unwrap_or_else(|| Error::failed(format!("{} did not load: {code}", seen.url)));
        match action.changes_things() {
            true => Error { message: format!("the click was made, but {error}"), ..error },
            false => error,
        }
    }
}
