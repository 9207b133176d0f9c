//! Times as people write them, read in the user's time zone.

use std::{ops::RangeInclusive, sync::OnceLock};

use silica_calendars::{Context, Zone};
use silica_events::Timestamp;

use crate::{Core, Error, Result};

/// The user's time zone: the setting, or else the machine's.
pub fn zone(core: &Core) -> Result<Zone> {
    Ok(core.settings()?.time_zone.unwrap_or_else(machine_zone))
}

/// The machine's time zone.
pub fn machine_zone() -> Zone {
    static MACHINE: OnceLock<Zone> = OnceLock::new();
    *MACHINE.get_or_init(Zone::of_machine)
}

/// Returns the current time and the user's time zone, for parsing dates.
pub fn context(core: &Core) -> Result<Context> {
    Ok(Context::new(core.clock().now().to_utc(), zone(core)?))
}

/// Parses a date or time to its first instant, or a span such as `10m` to that long ago.
pub fn since(core: &Core, text: &str) -> Result<Timestamp> {
    since_in(core, text, zone(core)?)
}

/// The same, in another time zone than the user's.
pub fn since_in(core: &Core, text: &str, zone: Zone) -> Result<Timestamp> {
    let context = Context::new(core.clock().now().to_utc(), zone);
    back_from_now(core, text).map_or_else(|| Ok(context.start_of(text)?.into()), Ok)
}

fn back_from_now(core: &Core, text: &str) -> Option<Timestamp> {
    let span = humantime::parse_duration(text.trim().trim_end_matches(" ago")).ok()?;
    Some(Timestamp(core.clock().now().0.saturating_sub(i64::try_from(span.as_millis()).ok()?)))
}

/// Parses a range from `start` to `end`, either of which may be open. An end date includes its whole day.
pub fn range(core: &Core, start: Option<&str>, end: Option<&str>) -> Result<RangeInclusive<Timestamp>> {
    let given = |text: &&str| !text.trim().is_empty();
    let start = start.filter(given).map(|start| since(core, start)).transpose()?;
    let end = match (end.filter(given), start) {
        (None, _) => Timestamp(i64::MAX),
        (Some(end), start) => match (context(core)?.end_of(end), start) {
            (Err(error), _) => back_from_now(core, end).ok_or(error)?,
            (Ok(_), Some(start)) => context(core)?.end_after(start.to_utc(), end)?.into(),
            (Ok(end), None) => end.into(),
        },
    };
    let start = start.unwrap_or(Timestamp(i64::MIN));
    if start > end {
        return Err(Error::invalid(format!("the range starts at {start}, after its end at {end}")));
    }
    Ok(start..=end)
}

impl From<silica_calendars::Error> for Error {
    fn from(error: silica_calendars::Error) -> Self {
        match error {
            silica_calendars::Error::Ambiguous { .. } => Self::ambiguous(error.to_string()),
            _ => Self::invalid(error.to_string()),
        }
    }
}
