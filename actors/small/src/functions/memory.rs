//! The functions that keep, find and forget facts. A user seldom says where a fact is, so a search that finds
//! nothing in one place looks in the others.

use serde_json::{Value, json};

use super::{SHOWN_BYTES, files::Listing, reminders, required};
use crate::{
    conversation::is_partial,
    plan::Step,
    replay::{Result, Turn, fail, items, text},
    words::{self, excerpt},
};

/// Memories that take no more than this together are all shown, which finds those in other words too.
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
    let is_other =
        |hit: &&Value| text(hit, "content") != turn.message() && !(is_few && hit["kind"] == "memory");
    Ok(items(all).iter().filter(|_| is_few).chain(found.iter().filter(is_other).take(MAX_HITS)).collect())
}

fn told(turn: &mut Turn<'_>, topic: &str) -> Result<Vec<String>> {
    let line = |memory: &Value| format!("The user said: {}", excerpt(text(memory, "content"), HIT_BYTES));
    Ok(memories(turn, topic)?.into_iter().map(line).collect())
}

/// The lines of files that have the words, or else the longest of them, or else the files with such a name.
fn in_files(turn: &mut Turn<'_>, topic: &str) -> Result<Vec<String>> {
    let longest = topic.split(|c: char| !c.is_alphanumeric()).rev().max_by_key(|word| word.len());
    let longest =
        longest.map(|word| word.trim_end_matches('s')).filter(|word| word.len() > 3 && *word != topic);
    for keyword in [topic].into_iter().chain(longest) {
        let hits = items(turn.call("disk", json!({"action": "search_content", "keyword": keyword}))?);
        let line = |hit: &Value| {
            format!("The file {} says: {}", text(hit, "path"), excerpt(text(hit, "text"), HIT_BYTES))
        };
        if !hits.is_empty() {
            let more = (hits.len() > MAX_HITS).then(|| "There are more such lines.".to_owned());
            return Ok(hits.iter().take(MAX_HITS).map(line).chain(more).collect());
        }
    }
    let named = Listing::of(turn, None)?.files.into_iter().filter(|path| words::shared(topic, path) > 0);
    Ok(named.take(MAX_HITS).map(|path| format!("There is a file {path}.")).collect())
}

fn report(found: &[String], topic: &str) -> String {
    match found {
        [] => format!("Nothing was found about \"{topic}\"."),
        _ => excerpt(&found.join("\n"), SHOWN_BYTES),
    }
}

pub(super) fn recall(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let topic = Some(step.argument(0)).filter(|topic| !topic.is_empty()).unwrap_or(turn.message());
    let mut found = told(turn, topic)?;
    if !found.iter().any(|line| words::shared(topic, line) > 0) {
        if turn.has_tool("disk") {
            found.extend(in_files(turn, topic)?);
        }
        if turn.has_tool("timer") {
            found.extend(reminders::lines(turn)?.into_iter().filter(|line| words::shared(topic, line) > 0));
        }
    }
    Ok(report(&found, topic))
}

pub(super) fn search_files(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let topic = required(step, 0, "what to look for")?;
    let mut found = in_files(turn, topic)?;
    if found.is_empty() && turn.has_tool("memory") {
        found.extend(told(turn, topic)?.into_iter().filter(|line| words::shared(topic, line) > 0));
    }
    Ok(report(&found, topic))
}

pub(super) fn forget(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let topic = required(step, 0, "what to forget")?;
    let mut memories = memories(turn, topic)?;
    memories.retain(|memory| memory["kind"] == "memory");
    let contents: Vec<&str> = memories.iter().map(|memory| text(memory, "content")).collect();
    let Some(at) = turn.choose(topic, &contents)? else {
        return fail(format!("no memory is about \"{topic}\""));
    };
    turn.call("memory", json!({"action": "delete", "id": memories[at]["id"]}))?;
    Ok(format!("I have forgotten this: \"{}\"", excerpt(contents[at], HIT_BYTES)))
}
