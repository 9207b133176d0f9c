//! What both loops of a channel work with, and how they back off while its service fails.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use silica_core::{
    Core, Result,
    inbox::{self, Inbox},
    turn::Waiter,
};
use silica_events::{
    Batch, ChannelFailed, ChannelId, ChannelReceived, ChannelRecovered, ChannelResponded, Draft, Event,
    ReceivedAs, Seq, Stream, Topic,
};
use silica_executors::channels::{self, Channel, Failure, Listing, Update, short_hash};
use tokio::sync::watch;

use crate::commands::{self, Command};

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// A service that asks for a longer wait is tried again after this one.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
/// After this many failures in a row, a service counts as down.
const FAILURES_TO_REPORT: u32 = 5;

/// What all channels share.
#[derive(Default)]
pub(super) struct Shared {
    /// It changes whenever there may be something to send.
    pub news: watch::Sender<()>,
    /// The turns whose replies go to a chat. Their waiters keep those replies out of the inbox.
    pub waiters: Mutex<BTreeMap<Seq, (ChannelId, Waiter)>>,
}

#[derive(Clone)]
pub(super) struct Link {
    pub core: Core,
    pub listing: Listing,
    pub shared: Arc<Shared>,
}

impl Link {
    pub fn state(&self) -> Result<Channel> {
        self.listing.state(&self.core)
    }

    /// The channel's name for the user.
    pub fn title(&self) -> String {
        let service = channels::kind(&self.listing.config.kind).map_or("chat", |kind| kind.title);
        format!("{service} bot {}", self.listing.config.name)
    }

    /// Runs a command as the user.
    pub async fn run<C: Command>(&self, command: C) -> Result<C::Output> {
        commands::execute(&self.core, &self.listing.config.kind, command, None).await
    }

    pub fn add(&self, batch: &mut Batch<'_>, event: impl Into<Event>) -> Seq {
        batch.add(Draft::new(Stream::Channel(self.listing.id), event).caused_by(self.listing.id.0))
    }

    pub async fn record(&self, event: impl Into<Event>) -> Result<()> {
        let event: Event = event.into();
        self.core.append_patiently(|batch| _ = self.add(batch, event.clone())).await
    }

    pub fn add_received(&self, batch: &mut Batch<'_>, update: &Update, effect: ReceivedAs) {
        self.add(batch, ChannelReceived { key: short_hash(&update.id), chat: update.chat.clone(), effect });
    }

    pub fn add_response(&self, batch: &mut Batch<'_>, chat: &str, text: &str) {
        self.add(batch, ChannelResponded { chat: chat.to_owned(), text: text.to_owned() });
    }

    /// Records what an update did, and a text for its chat.
    pub async fn respond(&self, update: &Update, effect: ReceivedAs, text: &str) -> Result<()> {
        self.core
            .append_patiently(|batch| {
                self.add_received(batch, update, effect);
                self.add_response(batch, &update.chat, text);
            })
            .await
    }

    /// Tells the user of a fault. This channel doesn't send that notice.
    pub fn report(&self, batch: &mut Batch<'_>, text: String) -> Seq {
        inbox::post(batch, self.listing.id.0, None, Topic::Failure, text)
    }
}

/// The failures in a row of one loop.
pub(super) struct Backoff {
    sending: bool,
    failures: u32,
}

impl Backoff {
    pub fn new(sending: bool) -> Self {
        Self { sending, failures: 0 }
    }

    /// Whether the service would count as down after one more failure.
    fn is_last_attempt(&self) -> bool {
        self.failures + 1 >= FAILURES_TO_REPORT
    }

    pub async fn succeeded(&mut self, link: &Link) -> Result<()> {
        self.failures = 0;
        match link.state()?.failures[usize::from(self.sending)] {
            Some(_) => link.record(ChannelRecovered { sending: self.sending }).await,
            None => Ok(()),
        }
    }

    /// Waits 1, 2, 4, … seconds on the engine's clock, or as long as the service asked.
    pub async fn failed(&mut self, link: &Link, failure: Failure) {
        let usual = Duration::from_secs(2_u64.saturating_pow(self.failures)).min(LONGEST_BACKOFF);
        let wait = failure.wait.map_or(usual, |asked| asked.clamp(usual, LONGEST_WAIT));
        let retry_at = link.core.clock().now() + wait;
        // Being asked to slow down is no fault, unless the wait is long.
        let is_fault = !failure.is_rate_limit() || wait >= LONGEST_BACKOFF;
        let is_down = self.is_last_attempt() || failure.is_unauthorized();
        self.failures = self.failures.saturating_add(1);
        if is_fault {
            let failed =
                ChannelFailed { sending: self.sending, reason: failure.reason, retry_at, notice: None };
            if let Err(error) = record_failure(link, failed, is_down).await {
                tracing::debug!(%error, "a channel's failure was not recorded");
            }
        }
        link.core.clock().pause_until(retry_at, wait).await;
    }
}

/// An outage has one notice, and none if the same one is still unread.
async fn record_failure(link: &Link, mut failed: ChannelFailed, is_down: bool) -> Result<()> {
    link.core.secrets.mask_string(&mut failed.reason);
    let state = link.state()?;
    let earlier = state.last_report.filter(|(_, reason)| *reason == failed.reason).map(|(notice, _)| notice);
    let is_unread =
        link.core.entity::<Inbox>(()).read(|inbox| earlier.is_some_and(|it| inbox.unread().contains(&it)))?;
    link.core.entity::<Channel>(link.listing.id).decide_now(|state, batch| {
        if is_down && !state.is_reported && !is_unread {
            let text = format!("The {} doesn't work: {}. Silica keeps trying.", link.title(), failed.reason);
            failed.notice = Some(link.report(batch, text));
        }
        if failed.notice.is_some()
            || state.failures[usize::from(failed.sending)].as_ref() != Some(&failed.reason)
        {
            link.add(batch, failed);
        }
        Ok(())
    })
}
