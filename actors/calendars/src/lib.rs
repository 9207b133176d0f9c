//! Date arithmetic in thirty-two calendars, with no clock of its own. It reads nothing but time zone data.
//!
//! A [`Context`] holds the present instant and a [`Zone`], and reads text or components as a [`Moment`].
//! A moment can be moved, compared, formatted, or shown as a [`Date`] of any [`Calendar`].
//! A [`Recurrence`] finds the next instant that meets conditions on a calendar.
//!
//! Every calendar is a list of months for each year (`rules`). One search over those lists (`layout`)
//! converts in both directions, so the directions cannot disagree.

mod calendar;
mod context;
mod date;
mod day;
mod eras;
mod error;
mod fields;
mod fold;
mod format;
mod layout;
mod locale;
mod moment;
mod names;
mod period;
mod recurrence;
mod resolve;
mod rules;
mod text;
mod wording;
mod zone;
mod zone_data;

pub use calendar::{Calendar, CalendarInfo};
pub use context::Context;
pub use date::Date;
pub use error::{Error, Result};
pub use moment::{Difference, Moment};
pub use recurrence::Recurrence;
pub use zone::{Zone, ZoneOffset};
