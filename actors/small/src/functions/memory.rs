//! The functions that keep, find and forget facts. A user seldom says where a fact is, so a search that finds
//! nothing in one place looks in the others.

use serde_json::{Value, json};

use super::{SHOWN_BYTES, consent, files::Listing, reminders, required};
use crate::{
    conversation::is_partial,
    plan::Step,
    replay::{Result, Stop, Turn, fail, items, text},
    words::{self, excerpt},
};

/// A file, or all memories, of at most this size are shown whole, which finds what is in other words too.
const FEW_BYTES: usize = 600;
const MAX_HITS: usize = 6;
const HIT_BYTES: usize = 300;

pub(super) fn remember(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let fact = required(step, 0, "what to remember")?;
    turn.call("memory", json!({"action": "write", "content": fact}))?;
    Ok(format!("I'll remember that: \"{fact}\""))
}

/// All memories if they are few, and otherwise what a search finds, which includes earlier messages.
fn memories<'a>(turn: &mut Turn<'a>, topic: &str) -> Result<Vec<&'a Value>> {
    let all = turn.call("memory", json!({"action": "list"}))?;
    let bytes: usize = items(all).iter().map(|memory| text(memory, "content").len()).sum();
    let is_few = bytes <= FEW_BYTES && !is_partial(all);
    if is_few && items(all).iter().any(|memory| words::shared(topic, text(memory, "content")) > 0) {
        return Ok(items(all).iter().collect());
    }
    let found = items(turn.call("memory", json!({"action": "search", "query": topic}))?);
    let is_other = |hit: &&Value| match text(hit, "kind") {
        "memory" => !is_few,
        "message" | "summary" => text(hit, "content") != turn.message(),
        _ => false,
    };
    Ok(items(all).iter().filter(|_| is_few).chain(found.iter().filter(is_other).take(MAX_HITS)).collect())
}

fn as_told(memory: &Value) -> String {
    format!("The user said: {}", excerpt(text(memory, "content"), HIT_BYTES))
}

/// All that a file says, if that is little.
fn short_file(turn: &mut Turn<'_>, path: &str) -> Result<Option<String>> {
    let content = match turn.call("disk", json!({"action": "read", "path": path})) {
        Err(Stop::Failed(_)) => "",
        read => text(read?, "content").trim_end(),
    };
    Ok((1..=FEW_BYTES).contains(&content.len()).then(|| format!("The file {path} says: {content}")))
}

/// The lines of files that have the topic, or else most of its words, or else the files with such a name.
fn in_files(turn: &mut Turn<'_>, topic: &str) -> Result<Vec<String>> {
    let mut hits = items(turn.call("disk", json!({"action": "search_content", "keyword": topic}))?);
    let any = words::stems(topic).into_iter().collect::<Vec<_>>().join("|");
    if hits.is_empty() && !any.is_empty() {
        hits = items(turn.call("disk", json!({"action": "search_content", "keyword": any, "regex": true}))?);
    }
    let score = |hit: &Value| words::shared(topic, text(hit, "text"));
    let best = hits.iter().map(score).max();
    let line = |hit| {
        let path = text(hit, "path");
        (path, format!("The file {path} says: {}", excerpt(text(hit, "text"), HIT_BYTES)))
    };
    let mut found: Vec<(&str, String)> =
        hits.iter().filter(|hit| Some(score(hit)) == best).map(line).collect();
    if found.is_empty() {
        let named = Listing::of(turn, None)?.files.into_iter().filter(|path| words::shared(topic, path) > 0);
        found.extend(named.map(|path| (path, format!("There is a file {path}."))));
    }
    // The answer may be on the next line.
    if let [(path, _), rest @ ..] = &found[..]
        && rest.iter().all(|(other, _)| other == path)
        && let Some(whole) = short_file(turn, path)?
    {
        return Ok(vec![whole]);
    }
    let more = (found.len() > MAX_HITS).then(|| "There are more of these.".to_owned());
    Ok(found.into_iter().take(MAX_HITS).map(|(_, line)| line).chain(more).collect())
}

fn report(turn: &mut Turn<'_>, found: &[String], topic: &str) -> String {
    turn.has_finding = true;
    match found {
        [] => format!("Nothing was found about \"{topic}\"."),
        _ => excerpt(&found.join("\n"), SHOWN_BYTES),
    }
}

pub(super) fn recall(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    look_up(turn, Some(step.argument(0)).filter(|topic| !topic.is_empty()).unwrap_or(turn.message()))
}

pub(super) fn look_up(turn: &mut Turn<'_>, topic: &str) -> Result<String> {
    let told = if turn.has_tool("memory") { memories(turn, topic)? } else { Vec::new() };
    let mut found: Vec<String> = told.iter().copied().map(as_told).collect();
    // An earlier message with these words may only have asked the same.
    if !told.iter().any(|told| told["kind"] == "memory" && words::mentions(text(told, "content"), topic)) {
        if turn.has_tool("disk") {
            found.extend(in_files(turn, topic)?);
        }
        if turn.has_tool("timer") {
            found.extend(reminders::lines(turn)?.into_iter().filter(|line| words::shared(topic, line) > 0));
        }
    }
    Ok(report(turn, &found, topic))
}

pub(super) fn search_files(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let topic = required(step, 0, "what to look for")?;
    let mut found = in_files(turn, topic)?;
    if found.is_empty() && turn.has_tool("memory") {
        found.extend(
            memories(turn, topic)?.into_iter().map(as_told).filter(|line| words::shared(topic, line) > 0),
        );
    }
    Ok(report(turn, &found, topic))
}

pub(super) fn forget(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let topic = required(step, 0, "what to forget")?;
    let mut memories = memories(turn, topic)?;
    memories.retain(|memory| memory["kind"] == "memory");
    let contents: Vec<&str> = memories.iter().map(|memory| text(memory, "content")).collect();
    // "Forget the dentist" may be about a reminder.
    if contents.iter().all(|content| words::shared(topic, content) == 0)
        && turn.has_tool("timer")
        && reminders::lines(turn)?.iter().any(|line| words::mentions(line, topic))
    {
        return reminders::cancel(turn, step);
    }
    let Some(at) = turn.choose(topic, &contents)? else {
        return fail(format!("no memory is about \"{topic}\""));
    };
    let forgotten = excerpt(contents[at], HIT_BYTES);
    consent::to_remove(turn, &forgotten)?;
    turn.call("memory", json!({"action": "delete", "id": memories[at]["id"]}))?;
    consent::offer_undo(turn);
    Ok(format!("I have forgotten this: \"{forgotten}\""))
}
