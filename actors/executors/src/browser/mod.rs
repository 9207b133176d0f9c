//! The browser executor: a headless Chromium for each being, all of whose requests pass the gate.
//!
//! ```text
//! call ── session ── chromedriver ── Chromium ── proxy ── SiteGate ── gate
//!                    └── in a watchdog's process group ──┘
//! ```

mod actions;
mod driver;
mod failure;
mod find;
mod forget;
mod page;
mod pool;
mod profile;
mod programs;
mod run;
mod session;
mod text;

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use silica_core::{
    Error, Lifecycle, Registry, Result,
    tool::{Call, Output},
};

use self::{failure::Failure, profile::Profile, session::Session};

pub use actions::{Action, Scroll};
pub use pool::Browsers;
pub use programs::Programs;

/// The name under which a browser's crashes are counted and recorded, with its being's id after it.
const WORKER: &str = "browser";
/// The longest time that a being can allow an action.
pub const LONGEST_TIMEOUT: Duration = Duration::from_secs(600);

/// Does something in the being's browser, which is started if it isn't running.
pub async fn act(call: &Call, action: Action) -> Result<Output> {
    let (browsers, action) = (call.core().registry().get::<Browsers>()?, action.checked(call)?);
    let slot = browsers.slot(call.being().id);
    let mut held = slot.lock().await;
    call.sync().await?;
    // The session is taken out of its slot while in use, so cancelling the call drops it and ends the browser.
    let mut session = match held.take() {
        Some(mut session) => match session.check().await {
            Ok(()) if matches!(action, Action::Navigate { .. }) && session.is_stuck().await => {
                session.kill().await;
                browsers.launch(call).await?
            }
            Ok(()) => session,
            Err(failure) => {
                discard(call, session, &failure).await;
                browsers.launch(call).await?
            }
        },
        None => browsers.launch(call).await?,
    };
    session.turn = call.turn();
    match run::action(call, &mut session, &action).await {
        Ok(output) => browsers.put_back(call.core(), &slot, &mut held, session).map(|()| output),
        Err(Failure::Action(error)) => {
            browsers.put_back(call.core(), &slot, &mut held, session).and(Err(error))
        }
        Err(failure) => {
            let had_begun = session.is_acting;
            discard(call, session, &failure).await;
            Err(failure.into_error(had_begun))
        }
    }
}

/// Kills a browser that has crashed or hangs. The next call starts another, after a back-off.
async fn discard(call: &Call, session: Session, failure: &Failure) {
    session.kill().await;
    if let Failure::Hangs(_) = failure {
        // The next browser must not load the page that hung this one.
        let _ = Profile::of(call).change(|saved| saved.url = None).await;
    } else if let Failure::Died(reason) = failure {
        call.core().tree().record_crash(&worker(call), reason, Some(call.id()));
    }
}

fn worker(call: &Call) -> String {
    format!("{WORKER} of {}", call.being().id)
}

/// Closes the being's browser and forgets its page. Cookies and storage stay.
pub async fn close(call: &Call) -> Result<Value> {
    let slot = call.core().registry().get::<Browsers>()?.slot(call.being().id);
    let mut held = slot.lock().await;
    call.sync().await?;
    let was_open = held.is_some();
    if let Some(session) = held.take() {
        session.close().await;
    }
    Profile::of(call).change(|saved| saved.url = None).await?;
    Ok(json!({"open": false, "was_open": was_open}))
}

/// Closes the being's browser and deletes its cookies, storage and cache.
pub async fn clear_session(call: &Call) -> Result<Value> {
    let slot = call.core().registry().get::<Browsers>()?.slot(call.being().id);
    let mut held = slot.lock().await;
    call.begin_effect().await?;
    if let Some(session) = held.take() {
        session.kill().await;
    }
    Profile::of(call).delete().await?;
    Ok(json!({"open": false, "cleared": true}))
}

/// Sets how long each of the being's actions may take.
pub async fn set_timeout(call: &Call, seconds: f64) -> Result<Value> {
    let timeout = timeout_of(seconds)?;
    let slot = call.core().registry().get::<Browsers>()?.slot(call.being().id);
    let mut held = slot.lock().await;
    call.sync().await?;
    Profile::of(call).change(move |saved| saved.timeout = Some(timeout)).await?;
    held.iter_mut().for_each(|session| session.saved.timeout = Some(timeout));
    Ok(json!({"timeout_seconds": seconds_of(timeout)}))
}

/// The status of the being's browser. This does not start one.
pub async fn status(call: &Call) -> Result<Value> {
    let slot = call.core().registry().get::<Browsers>()?.slot(call.being().id);
    let mut held = slot.lock().await;
    if let Some(mut session) = held.take() {
        match session.check().await {
            Ok(()) => *held = Some(session),
            Err(failure) => discard(call, session, &failure).await,
        }
    }
    let (saved, settings) = (Profile::of(call).read().await?, call.core().settings()?);
    let timeout = seconds_of(saved.timeout(&settings.web));
    let mut status = json!({"open": held.is_some(), "url": saved.url, "timeout_seconds": timeout});
    match (&*held, Programs::find(&settings.web)) {
        (Some(session), _) => status["process"] = session.process.into(),
        (None, Err(missing)) => status["problem"] = missing.message.into(),
        (None, Ok(_)) => {}
    }
    Ok(status)
}

/// Checks a timeout that a being gave in seconds.
pub fn timeout_of(seconds: f64) -> Result<Duration> {
    let timeout = Duration::try_from_secs_f64(seconds).ok();
    timeout.filter(|timeout| !timeout.is_zero() && *timeout <= LONGEST_TIMEOUT).ok_or_else(|| {
        Error::invalid(format!(
            "a timeout is in seconds, above 0 and at most {}, not {seconds}",
            LONGEST_TIMEOUT.as_secs()
        ))
    })
}

fn seconds_of(time: Duration) -> Value {
    if time.subsec_nanos() == 0 { time.as_secs().into() } else { time.as_secs_f64().into() }
}

/// Adds the beings' browsers.
pub(crate) fn register(registry: &mut Registry) {
    let browsers = Arc::new(Browsers::default());
    registry.add(Arc::clone(&browsers));
    registry.add::<dyn silica_core::forget::Forget>(browsers.clone());
    registry.add::<dyn Lifecycle>(browsers);
}
