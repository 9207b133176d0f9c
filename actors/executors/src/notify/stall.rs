//! Telling the user that the log can't be written. This is the one notification that has no event behind it.

use std::time::Duration;

use silica_core::{Core, inbox, outbound::Sending};
use silica_events::{Seq, Topic, log::Health};
use tokio::time::{Instant, timeout};

use super::{message::Message, receiver::Receiver};
use crate::channels;

/// A shorter stall is not worth a word.
const GRACE: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// Reports each stall while it lasts, and posts a notice when it has ended.
pub(super) async fn watch(core: Core) {
    let mut progress = core.log.progress();
    loop {
        let health =
            progress.wait_for(|now| now.health != Health::Writing).await.map(|now| now.health.clone());
        let Ok(Health::Stalled(why)) = health else { return };
        let (began, mut pause, mut told) = (Instant::now(), GRACE, Vec::<Sending>::new());
        while timeout(pause, core.writable()).await.is_err() {
            if told.is_empty() {
                told = tell(&core, &why).await;
            }
            pause = RETRY_AFTER;
        }
        for sending in told {
            let _ = sending.record(&core).await;
        }
        if pause != GRACE {
            let seconds = began.elapsed().as_secs();
            let text = format!(
                "The log could not be written for {seconds} s ({why}). Work goes on, and nothing was lost."
            );
            let _ = core
                .append_patiently(|batch| inbox::post(batch, Seq::START, None, Topic::Failure, text.clone()))
                .await;
        }
    }
}

/// Tells the channels and the `notify` URL, and returns the records of what they took.
async fn tell(core: &Core, why: &str) -> Vec<Sending> {
    let message = Message {
        kind: "failure",
        title: "Silica has stopped acting".to_owned(),
        text: format!("The log can't be written ({why}). Free some disk space, and it goes on by itself."),
        is_urgent: true,
        ..Message::test()
    };
    let mut told =
        channels::send_unrecorded(core, &format!("**{}**\n\n{}", message.title, message.text)).await;
    if let Ok(Some(receiver)) = Receiver::of(core) {
        told.extend(receiver.send_unrecorded(core, &message).await.ok());
    }
    told
}
