//! The functions for dates, which are read from the message and never from the model.

use chrono::NaiveDate;
use serde_json::json;

use super::required;
use crate::{
    language,
    plan::Step,
    replay::{Result, Turn, fail, text},
    when::When,
    words::{fold, has_any},
};

const UNCLEAR: &str = "the date is not clear. Please write it like 4 May 2041";
const UNTIL: &str = "until, till, bis, hasta, falta, faltan, 距离, 还有";

fn dates(turn: &Turn<'_>) -> Result<(When, Vec<NaiveDate>)> {
    let when = When::read(turn.message());
    let dates = when.dates(turn.conversation.now.date());
    dates.map_or_else(|| fail(UNCLEAR), |dates| Ok((when, dates)))
}

pub(super) fn info(turn: &mut Turn<'_>, _: &Step) -> Result<String> {
    let ((when, dates), now) = (dates(turn)?, turn.conversation.now);
    let message = fold(turn.message());
    let days = |from: NaiveDate, to: NaiveDate| {
        let days = (to - from).num_days().abs();
        match has_any(&message, "weeks, wochen, semanas, 几周, 多少周, 几个星期") {
            true => format!("{days} days ({} weeks and {} days)", days / 7, days % 7),
            false => format!("{days} days"),
        }
    };
    let (today, start) = (now.date(), dates.last().copied().unwrap_or(now.date()));
    let written = |date: NaiveDate| language::date(date, turn.message());
    if let Some(date) = when.moved(start) {
        let direction = if date < start { "before" } else { "after" };
        return Ok(format!("The date {} {direction} {start} is {}.", days(start, date), written(date)));
    }
    if dates.is_empty() && has_any(&message, UNTIL) {
        return fail(UNCLEAR);
    }
    // With figures that are no date, as in "is 2028 a leap year?", today's date is no answer yet.
    let is_other = dates.is_empty() && message.contains(|c: char| c.is_ascii_digit());
    let fact = match dates[..] {
        [from, to, ..] if from != to => format!("From {from} to {to} there are {}.", days(from, to)),
        [date, ..] if (date - today).num_days().abs() == 1 => format!("That is {}.", written(date)),
        [date, ..] if date > today => format!("That is {}: {} from today.", written(date), days(today, date)),
        [date, ..] if date < today => format!("That was {}: {} ago.", written(date), days(today, date)),
        _ => format!("Today is {}, and the time is {}.", written(today), now.format("%H:%M")),
    };
    turn.has_finding |= is_other;
    Ok(fact)
}

pub(super) fn time_in(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let zone = step.argument(0).replace(' ', "_");
    if matches!(zone.as_str(), "" | "local" | "here") {
        return info(turn, step);
    }
    let now = turn.call("calendar", json!({"action": "now", "timezone": zone}))?;
    let [year, month, day, hour, minute] =
        ["year", "month", "day", "hour", "minute"].map(|field| now[field].as_u64().unwrap_or(0) as u32);
    let date = NaiveDate::from_ymd_opt(year as i32, month, day);
    let date = date.map_or_else(|| text(now, "text").to_owned(), |date| language::date(date, turn.message()));
    Ok(format!("The time in {zone} is {hour:02}:{minute:02} on {date}."))
}

pub(super) fn convert(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let (calendar, (when, dates)) = (required(step, 0, "which calendar")?, dates(turn)?);
    let date = dates.last().copied().unwrap_or(turn.conversation.now.date());
    let date = when.moved(date).unwrap_or(date);
    let other = turn
        .call("calendar", json!({"action": "convert", "date": date.to_string(), "to_calendar": calendar}))?;
    let (name, own, native) = (text(other, "calendar"), text(other, "text"), text(other, "text_native"));
    // The model can read Chinese characters, but garbles other scripts.
    let native =
        if native.contains(|c: char| c > '\u{2e80}') { format!(" ({native})") } else { String::new() };
    Ok(format!("In the {name} calendar, {date} is {own}{native}."))
}
