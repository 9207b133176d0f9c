//! The functions for reminders. The model only points at the words that say when.

use chrono::DateTime;
use serde_json::{Value, json};

use super::{SHOWN_BYTES, consent};
use crate::{
    language,
    plan::Step,
    replay::{Result, Turn, fail, items, text},
    when::When,
    words::{self, excerpt, fold, has_any},
};

/// How a reminder's message starts. When it is due, the user gets it as it is.
pub(super) const LABEL: &str = "Reminder: ";
const ALL: &str = "all, every, everything, both, alle, alles, alle erinnerungen, todos, todas, todos los recordatorios, 所有, \
    全部, 所有提醒, 所有的提醒, 全部提醒";
const MAX_CANCELLED: usize = 20;

pub(super) fn set(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let (quoted, message) = (step.argument(0), turn.message());
    let what = Some(step.argument(1)).filter(|what| !what.is_empty()).unwrap_or(message);
    let follows = !turn.sets_one_reminder;
    let mut when = turn.said().find_map(|said| When::quoted(quoted, said, follows)).unwrap_or_default();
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
        turn.notes.insert(format!("Note: {warning}."));
    }
    let time =
        if at.starts_with("every") { at } else { format!("for {}", next_firing(timer, message, " at")) };
    Ok(format!("Set a reminder {time}: {what}"))
}

fn next_firing(timer: &Value, message: &str, between: &str) -> String {
    let time = DateTime::parse_from_rfc3339(text(timer, "next_firing"));
    time.map_or_else(
        |_| "paused".to_owned(),
        |time| format!("{}{between} {}", language::date(time.date_naive(), message), time.format("%H:%M")),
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
        format!("- {} ({repeats}{})", excerpt(subject(timer), 200), next_firing(timer, message, ","))
    };
    Ok(items(turn.call("timer", json!({"action": "list"}))?).iter().map(line).collect())
}

pub(super) fn list(turn: &mut Turn<'_>, _: &Step) -> Result<String> {
    Ok(match lines(turn)?.join("\n").as_str() {
        "" => "There are no reminders.".to_owned(),
        all => format!("Your reminders:\n{}", excerpt(all, SHOWN_BYTES)),
    })
}

pub(super) fn cancel(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let wanted = Some(step.argument(0)).filter(|wanted| !wanted.is_empty()).unwrap_or(turn.message());
    let timers = items(turn.call("timer", json!({"action": "list"}))?);
    let subjects: Vec<&str> = timers.iter().map(subject).collect();
    let is_all = words::stems(wanted).is_subset(&words::stems(ALL))
        && [wanted, turn.message()].iter().all(|text| has_any(&fold(text), ALL));
    let chosen: Vec<usize> = match is_all {
        true => (0..timers.len().min(MAX_CANCELLED)).collect(),
        false => turn.choose(wanted, &subjects)?.into_iter().collect(),
    };
    if chosen.is_empty() {
        return fail(format!("no reminder is about \"{wanted}\""));
    }
    let cancelled: Vec<&str> = chosen.iter().map(|&at| subjects[at]).collect();
    let cancelled = excerpt(&cancelled.join("; "), SHOWN_BYTES);
    consent::to_remove(turn, &cancelled)?;
    for &at in &chosen {
        turn.call("timer", json!({"action": "delete", "timer_id": timers[at]["id"]}))?;
        consent::offer_undo(turn);
    }
    Ok(format!("Cancelled the reminder: {cancelled}"))
}
