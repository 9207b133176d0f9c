//! Timestamps, and a clock that tests can move.

use std::{fmt, ops::Add, sync::Arc, time::Duration};

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use tokio::sync::watch;

/// Twenty-four hours.
pub const DAY: Duration = Duration::from_hours(24);
/// The same in a [`Timestamp`]'s unit.
pub const DAY_MS: i64 = DAY.as_millis() as i64;

/// Milliseconds since 1970-01-01 UTC. In JSON it is RFC 3339 text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// Converts to a chrono time, clamped to chrono's range.
    pub fn to_utc(self) -> DateTime<Utc> {
        let nearest = if self.0 < 0 { DateTime::<Utc>::MIN_UTC } else { DateTime::<Utc>::MAX_UTC };
        DateTime::from_timestamp_millis(self.0).unwrap_or(nearest)
    }

    /// The time since `earlier`, or zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }
}

impl<Zone: chrono::TimeZone> From<DateTime<Zone>> for Timestamp {
    fn from(time: DateTime<Zone>) -> Self {
        Self(time.timestamp_millis())
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(i64::try_from(span.as_millis()).unwrap_or(i64::MAX)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_utc().to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.collect_str(self) } else { self.0.serialize(to) }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            DateTime::parse_from_rfc3339(&String::deserialize(from)?)
                .map(Self::from)
                .map_err(de::Error::custom)
        } else {
            i64::deserialize(from).map(Self)
        }
    }
}

/// Tokio's timer stops while the machine is suspended and ignores changes to the date, so a long sleep checks
/// the wall clock this often.
const MAX_SLEEP: Duration = Duration::from_secs(60);

/// The wall clock, which a test can move. Clones share their time.
#[derive(Debug, Clone, Default)]
pub struct Clock {
    offset_ms: Arc<watch::Sender<i64>>,
}

impl Clock {
    /// A clock that shows the system's time.
    pub fn system() -> Self {
        Self::default()
    }

    /// The current time.
    pub fn now(&self) -> Timestamp {
        Timestamp(Utc::now().timestamp_millis().saturating_add(*self.offset_ms.borrow()))
    }

    /// Moves the clock forwards or back to `time`. It keeps running from there.
    pub fn set(&self, time: Timestamp) {
        self.offset_ms.send_replace(time.0 - Utc::now().timestamp_millis());
    }

    /// Moves the clock forwards.
    pub fn advance(&self, span: Duration) {
        self.set(self.now() + span);
    }

    /// Waits until the clock shows `time` or later, including when the clock is moved there.
    pub async fn sleep_until(&self, time: Timestamp) {
        let mut jumps = self.offset_ms.subscribe();
        loop {
            let left = time.since(self.now());
            if left.is_zero() {
                return;
            }
            tokio::select! {
                () = tokio::time::sleep(left.min(MAX_SLEEP)) => {}
                _ = jumps.changed() => {}
            }
        }
    }

    /// Waits until the clock may have been changed since it showed `seen`. That is a minute at most.
    pub async fn wait_for_change(&self, seen: Timestamp) {
        let mut jumps = self.offset_ms.subscribe();
        if self.now() >= seen {
            let _ = tokio::time::timeout(MAX_SLEEP, jumps.changed()).await;
        }
    }

    /// Waits until `time`, for a delay that was at most `longest` when it began. Setting the clock back
    /// doesn't extend the wait: if more than `longest` appears to be left, this returns at once.
    pub async fn pause_until(&self, time: Timestamp, longest: Duration) {
        let left = time.since(self.now());
        if left <= longest {
            let _ = tokio::time::timeout(left, self.sleep_until(time)).await;
        }
    }
}
