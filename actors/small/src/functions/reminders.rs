//! The functions for reminders. The model only points at the words that say when.

use chrono::DateTime;
use serde_json::{Value, json};

use super::{SHOWN_BYTES, required};
use crate::{
    language,
    plan::Step,
    replay::{Result, Turn, fail, items, text},
    when::When,
    words::{excerpt, fold, has_any},
};

/// How a reminder's message starts. When it is due, the user gets it as it is.
pub(super) const LABEL: &str = "Reminder: ";
const ALL: &str = "all, every, everything, both, alle, alles, todos, todas, todo, 所有, 全部";
const MAX_CANCELLED: usize = 20;

pub(super) fn set(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let (quoted, message) = (step.argument(0), turn.message());
    let what = Some(step.argument(1)).filter(|what| !what.is_empty()).unwrap_or(message);
    let mut when = if turn.was_said(quoted) { When::read(quoted) } else { When::default() };
    if turn.sets_one_reminder {
        when.complete(When::read(message), &When::read(step.argument(1)));
    }
    let Some(at) = when.schedule(turn.conversation.now) else {
        return fail(
            "no reminder was set. Please say when, such as \"tomorrow at 9:00\" or \"in 20 minutes\"",
        );
    };
    let timer =
        turn.call("timer", json!({"action": "create", "message": format!("{LABEL}{what}"), "at": at}))?;
    if let Some(warning) = timer["warning"].as_str() {
        turn.note = Some(format!("Note: {warning}."));
    }
    let time =
        if at.starts_with(char::is_numeric) { format!("for {}", next_firing(timer, message)) } else { at };
    Ok(format!("Set a reminder {time}: {what}"))
}

fn next_firing(timer: &Value, message: &str) -> String {
    let time = DateTime::parse_from_rfc3339(text(timer, "next_firing"));
    time.map_or_else(
        |_| "paused".to_owned(),
        |time| format!("{} at {}", language::date(time.date_naive(), message), time.format("%H:%M")),
    )
}

fn subject(timer: &Value) -> &str {
    text(timer, "message").trim_start_matches(LABEL)
}

/// A line for each reminder.
pub(super) fn lines(turn: &mut Turn<'_>) -> Result<Vec<String>> {
    let message = turn.message();
    let line = |timer: &Value| {
        let repeats = if text(timer, "schedule").starts_with("once") { "" } else { "repeats, next on " };
        format!("\"{}\" ({repeats}{})", excerpt(subject(timer), 200), next_firing(timer, message))
    };
    Ok(items(turn.call("timer", json!({"action": "list"}))?).iter().map(line).collect())
}

pub(super) fn list(turn: &mut Turn<'_>, _: &Step) -> Result<String> {
    Ok(match lines(turn)?.join(", ").as_str() {
        "" => "There are no reminders.".to_owned(),
        all => format!("Your reminders: {}", excerpt(all, SHOWN_BYTES)),
    })
}

pub(super) fn cancel(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let wanted = required(step, 0, "which reminder")?;
    let timers = items(turn.call("timer", json!({"action": "list"}))?);
    let subjects: Vec<&str> = timers.iter().map(subject).collect();
    let is_all = ALL.split(", ").any(|all| fold(wanted).trim_end_matches(" reminders") == all)
        && has_any(&fold(turn.message()), ALL);
    let chosen: Vec<usize> = match is_all {
        true => (0..timers.len().min(MAX_CANCELLED)).collect(),
        false => turn.choose(wanted, &subjects)?.into_iter().collect(),
    };
    if chosen.is_empty() {
        return fail(format!("no reminder is about \"{wanted}\""));
    }
    for &at in &chosen {
        turn.call("timer", json!({"action": "delete", "timer_id": timers[at]["id"]}))?;
    }
    let cancelled: Vec<&str> = chosen.iter().map(|&at| subjects[at]).collect();
    Ok(format!("Cancelled the reminder: {}", excerpt(&cancelled.join("; "), SHOWN_BYTES)))
}
