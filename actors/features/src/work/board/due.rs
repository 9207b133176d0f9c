//! Cards' due dates, which are read and shown in the user's time zone.

use std::time::Duration;

use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_calendars::Calendar;
use silica_core::{Core, Result, when};
use silica_events::{Card, CardDueSet, DueDate, Timestamp};

use super::{BoardEditor, CardPosition, LoadedBoard};
use crate::work::board_state::extras;

/// A card is due soon for this long before it is overdue.
const SOON: Duration = Duration::from_secs(7 * 86_400);

/// How near a card's due date is. `soon` is within seven days.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "")]
#[allow(missing_docs, reason = "they would go into the schema, and the names say it all")]
pub enum DueState {
    Overdue,
    Soon,
    Later,
    Done,
}

/// When a card is due.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DueView {
    /// A whole day, as in `2027-03-01`, or an instant in RFC 3339 with the offset of the user's zone.
    pub at: String,
    /// How near that is now.
    pub state: DueState,
}

/// Reads a date as people write it, in the user's zone. Without a time it is a whole day, and without a year the next.
pub(super) fn read(core: &Core, text: &str) -> Result<String> {
    let context = when::context(core)?;
    let start = context.coming(text)?;
    let local = when::zone(core)?.local(start);
    let has_time = context
        .read_text(text, Calendar::Gregorian)
        .map_or(local.time() != NaiveTime::MIN, |it| it.has_time());
    Ok(if has_time { Timestamp::from(start).to_string() } else { local.date_naive().to_string() })
}

impl LoadedBoard {
    /// Returns a card's due date, unless an imported one is no date.
    pub(super) fn due(&self, card: &Card) -> Option<DueView> {
        let DueDate { at, complete } = extras::due_of(card)?;
        let (at, end) = match DateTime::parse_from_rfc3339(&at).map(|at| at.to_utc()) {
            Ok(end) => (self.zone.local(end).to_rfc3339_opts(SecondsFormat::Secs, true), end),
            Err(_) => {
                let day = at.parse::<NaiveDate>().ok().filter(|_| at.len() == "2027-03-01".len())?;
                (at, self.zone.instant(day.succ_opt()?.and_time(NaiveTime::MIN)))
            }
        };
        let state = match Timestamp::from(end) {
            _ if complete => DueState::Done,
            end if end <= self.now => DueState::Overdue,
            end if end <= self.now + SOON => DueState::Soon,
            _ => DueState::Later,
        };
        Some(DueView { at, state })
    }
}

impl BoardEditor<'_, '_, '_> {
    /// Sets or removes a card's due date.
    pub fn set_due(&mut self, at: CardPosition, due: Option<DueDate>) {
        let card = self.board.card(at);
        if due != extras::due_of(card) {
            self.emit(CardDueSet { card: card.id.clone(), due });
        }
    }
}
