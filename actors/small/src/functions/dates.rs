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

fn dates(turn: &Turn<'_>) -> Result<(When, Vec<NaiveDate>)> {
    let when = When::read(turn.message());
    let dates = when.dates(turn.conversation.now.date());
    dates.map_or_else(|| fail(UNCLEAR), |dates| Ok((when, dates)))
}

pub(super) fn info(turn: &mut Turn<'_>, _: &Step) -> Result<String> {
    let ((when, dates), now) = (dates(turn)?, turn.conversation.now);
    let days = |from: NaiveDate, to: NaiveDate| {
        let days = (to - from).num_days().abs();
        match has_any(&fold(turn.message()), "weeks, wochen, semanas, 几周, 多少周, 几个星期") {
            true => format!("{days} days ({} weeks and {} days)", days / 7, days % 7),
            false => format!("{days} days"),
        }
    };
    let (today, start) = (now.date(), dates.last().copied().unwrap_or(now.date()));
    let written = |date: NaiveDate| language::date(date, turn.message());
    if let Some(date) = when.moved(start) {
        let direction = if date < start { "before" } else { "after" };
        let from = if start == today { "today".to_owned() } else { start.to_string() };
        return Ok(format!("{} {direction} {from} is {}.", days(start, date), written(date)));
    }
    Ok(match dates[..] {
        [from, to, ..] if from != to => format!("From {from} to {to} there are {}.", days(from, to)),
        [date, ..] if date > today => format!("That is {}, {} from today.", written(date), days(today, date)),
        [date, ..] if date < today => format!("That was {}, {} ago.", written(date), days(today, date)),
        _ => format!("Today is {}, and the time is {}.", written(today), now.format("%H:%M")),
    })
}

pub(super) fn time_in(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let zone = step.argument(0).replace(' ', "_");
    if matches!(zone.as_str(), "" | "local" | "here") {
        return info(turn, step);
    }
    let now = turn.call("calendar", json!({"action": "now", "timezone": zone}))?;
    let (hour, minute) = (now["hour"].as_u64().unwrap_or(0), now["minute"].as_u64().unwrap_or(0));
    Ok(format!(
        "In {zone} it is {hour:02}:{minute:02} on {}, {}.",
        text(now, "weekday_name"),
        text(now, "text")
    ))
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
