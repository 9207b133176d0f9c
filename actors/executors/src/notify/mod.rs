//! Reaching the user's phone: unread notices and open questions go to the `notify` URL.
//!
//! What is owed follows from the log alone, so nothing is lost in a crash. A notification that was
//! sent just before one may be sent again.

mod message;
mod outbox;
mod receiver;
mod stall;

use std::{
    sync::{Arc, Once},
    time::Duration,
};

use silica_core::{Core, Error, Lifecycle, Registry, Result, inbox};
use silica_events::{
    ApprovalRequested, Draft, NoticePosted, NotificationFailed, NotificationPartSent, NotificationSent,
    Record, Seq, SettingChanged, Stream, Topic, log::Appended,
};
use tokio::sync::Notify;

pub use self::message::Heading;
use self::{
    message::Message,
    outbox::Outbox,
    receiver::{Failure, Receiver},
};

/// These take three days, so that a reminder outlasts a weekend without a network.
const MOST_ATTEMPTS: u32 = 80;
const FIRST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// A receiver that asks for a longer wait is tried again after this one.
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(24 * 3600);

/// Adds the loop that sends notifications while the engine resumes its work.
pub(crate) fn register(registry: &mut Registry) {
    registry.entity::<Outbox>(|stream| stream == Stream::Notifications);
    registry.add::<dyn Lifecycle>(Arc::new(Notifier { bell: Arc::default(), started: Once::new() }));
}

/// Sends a notification that only says that it works, and returns the host that took it.
pub async fn send_test(core: &Core) -> Result<String> {
    let receiver = Receiver::of(core)?.ok_or_else(|| {
        Error::not_found(
            "nowhere to notify is set; put a line like notify = \"https://ntfy.sh/YOUR-TOPIC\" in config.toml",
        )
    })?;
    let message = Message::test();
    receiver
        .send(core, &message, &receiver.parts(&message), 0)
        .await
        .map_err(|failure| Error::failed(failure.reason))?;
    Ok(receiver.host().to_owned())
}

struct Notifier {
    bell: Arc<Notify>,
    started: Once,
}

impl Notifier {
    fn ring(&self, core: &Core) {
        self.started.call_once(|| {
            let (own, bell) = (core.clone(), Arc::clone(&self.bell));
            core.tree().supervise("notifier", move || serve(own.clone(), Arc::clone(&bell)));
        });
        self.bell.notify_one();
    }
}

impl Lifecycle for Notifier {
    fn appended(&self, core: &Core, appended: &Appended<'_>) {
        let matters = |record: &Arc<Record>| {
            record.is::<NoticePosted>() || record.is::<ApprovalRequested>() || record.is::<SettingChanged>()
        };
        if core.is_resuming() && appended.records.iter().any(matters) {
            self.ring(core);
        }
    }

    fn resume(&self, core: &Core) {
        let own = core.clone();
        core.tree().supervise("stall alert", move || stall::watch(own.clone()));
        if core.settings().is_ok_and(|settings| settings.notify.is_some()) {
            self.ring(core);
        }
    }
}

async fn serve(core: Core, bell: Arc<Notify>) {
    loop {
        if let Err(error) = send_all(&core).await {
            tracing::warn!(%error, "notifications wait for the next one");
        }
        bell.notified().await;
    }
}

async fn send_all(core: &Core) -> Result<()> {
    while core.settings()?.notify.is_some() {
        let outbox = core.entity::<Outbox>(()).read(Outbox::clone)?;
        core.clock().pause_until(outbox.retry_at, outbox.wait).await;
        let subjects = outbox.next_subjects(core)?;
        if subjects.is_empty() {
            break;
        }
        core.log.sync_through_stall().await?;
        let (before, mut count) = (outbox.partial.as_ref().map_or(0, |(_, parts)| *parts), 1);
        let sent = match Receiver::of(core) {
            Ok(Some(receiver)) => {
                let message = Message::about(core, &subjects)?;
                let parts = receiver.parts(&message);
                count = parts.len();
                receiver.send(core, &message, &parts, (before as usize).min(count - 1)).await
            }
            Ok(None) => break,
            Err(error) => Err(error.into()),
        };
        let subjects: Vec<Seq> = subjects.iter().map(|subject| subject.seq()).collect();
        if sent.is_ok() && before as usize + 1 < count {
            let part =
                Draft::new(Stream::Notifications, NotificationPartSent { subjects, parts: before + 1 });
            core.append_patiently(|batch| batch.add(part.clone())).await?;
        } else {
            record(core, subjects, outbox.failures + 1, sent).await?;
        }
    }
    Ok(())
}

async fn record(core: &Core, subjects: Vec<Seq>, attempt: u32, sent: Result<(), Failure>) -> Result<()> {
    let cause = subjects.last().copied();
    core.append_patiently(|batch| {
        let subjects = subjects.clone();
        let Err(Failure { reason, is_lasting, wait }) = &sent else {
            batch.add(Draft::new(Stream::Notifications, NotificationSent { subjects }).caused_by(cause));
            return;
        };
        let wait = wait.unwrap_or_default().clamp(wait_after(attempt), LONGEST_ASKED_WAIT);
        let retry_at = (!is_lasting && attempt < MOST_ATTEMPTS).then(|| batch.now() + wait);
        let failed = NotificationFailed { subjects, attempt, reason: reason.clone(), retry_at };
        let failed = batch.add(Draft::new(Stream::Notifications, failed).caused_by(cause));
        if retry_at.is_none() {
            let text = format!("A notification was given up: {reason}. Try `silica notify test`.");
            inbox::post(batch, failed, None, Topic::Failure, text);
        }
    })
    .await?;
    Ok(core.log.sync_through_stall().await?)
}

fn wait_after(attempt: u32) -> Duration {
    FIRST_WAIT.saturating_mul(3_u32.saturating_pow(attempt - 1)).min(LONGEST_WAIT)
}
