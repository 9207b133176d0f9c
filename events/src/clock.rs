//! Time as the log records it, and the clock that tells it.

use std::{fmt, ops::Add, sync::Arc, time::Duration};

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use tokio::sync::watch;

/// Milliseconds since 1970-01-01 UTC. In JSON it is RFC 3339 text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The same instant for chrono, or the nearest that it can hold.
    pub fn to_utc(self) -> DateTime<Utc> {
        let nearest = if self.0 < 0 { DateTime::<Utc>::MIN_UTC } else { DateTime::<Utc>::MAX_UTC };
        DateTime::from_timestamp_millis(self.0).unwrap_or(nearest)
    }

    /// How long after `earlier` this is; zero if it isn't.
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

/// Sleeps are measured on a clock that stands still while the machine is suspended and ignores
/// corrections to the date, so a long one looks at the wall clock this often.
const LONGEST_NAP: Duration = Duration::from_secs(60);

/// The wall clock, which a test can move. Clones share their time.
#[derive(Debug, Clone, Default)]
pub struct Clock {
    offset_ms: Arc<watch::Sender<i64>>,
}

impl Clock {
    /// The system's time.
    pub fn system() -> Self {
        Self::default()
    }

    /// The present.
    pub fn now(&self) -> Timestamp {
        Timestamp(Utc::now().timestamp_millis().saturating_add(*self.offset_ms.borrow()))
    }

    /// Jumps to `time`, forwards or back, and runs on from there.
    pub fn set(&self, time: Timestamp) {
        self.offset_ms.send_replace(time.0 - Utc::now().timestamp_millis());
    }

    /// Jumps forwards.
    pub fn advance(&self, span: Duration) {
        self.set(self.now() + span);
    }

    /// Returns once it is `time` or later, however the clock got there.
    pub async fn sleep_until(&self, time: Timestamp) {
        let mut jumps = self.offset_ms.subscribe();
        loop {
            let left = time.since(self.now());
            if left.is_zero() {
                return;
            }
            tokio::select! {
                () = tokio::time::sleep(left.min(LONGEST_NAP)) => {}
                _ = jumps.changed() => {}
            }
        }
    }

    /// Sits out a pause that ends at `time` and was at most `longest` when it began. Setting the clock back
    /// doesn't stretch it: if more than `longest` seems to be left, it is over.
    pub async fn pause_until(&self, time: Timestamp, longest: Duration) {
        let left = time.since(self.now());
        if left <= longest {
            let _ = tokio::time::timeout(left, self.sleep_until(time)).await;
        }
    }
}
