//! Puts the engine's messages in the words of the page. They are written for models and for the command line
//! too, so they name ids, types and shell commands.

use serde_json::Value;
use silica_core::{Core, USER, text};
use silica_events::{
    ChannelAdded, ChannelId, ChatId, ConversationId, ProjectId, TaskCreated, TaskId, TimerId, TimerSet,
    TriggerAdded, TriggerId,
};
use silica_features::{chat::overview, conversation, roster, timer::Timer};

const NAME_BYTES: usize = 80;
/// The fields of a command's answer that a page shows as remarks.
const REMARKS: [&str; 6] = ["message", "advice", "note", "notes", "warning", "warnings"];

/// The start of a shell command, and the place in the console that does the same.
const PLACES: [(&str, &str); 18] = [
    ("timer", "Beings → Timers"),
    ("init --search", "Settings → Search, requests and the browser"),
    ("init", "Settings → Model"),
    ("secret set", "Settings → Secrets"),
    ("config set budgets.", "Settings → Budgets"),
    ("config set limits.", "Settings → Limits"),
    ("config set AIClients.", "Settings → Profiles"),
    ("config get AIClients.", "Settings → Profiles"),
    ("config", "Settings"),
    ("mcp login", "Settings → MCP servers → Log in"),
    ("approvals grant", "Audit → Permissions"),
    ("approvals re", "Audit → Permissions"),
    ("approvals", "Overview"),
    ("usage", "Overview"),
    ("status", "Overview"),
    ("conversations", "Chat → All, and search"),
    ("audit why", "Audit"),
    ("resume", "Let them go on"),
];

const PHRASES: [(&str, &str); 9] = [
    ("expected a boolean", "expected true or false"),
    ("a triple needs", "a fact needs"),
    ("; `restore` it with the `project` tool first", "; restore it on its Team tab first"),
    ("run `silica ", "use `silica "),
    ("with `silica ", "under `silica "),
    ("expected u64", "expected a whole number"),
    ("expected u32", "expected a whole number"),
    ("expected a nonzero u32", "expected a whole number above 0"),
    ("expected f64", "expected a number"),
];

/// The name or title of what has this id.
pub fn name_of(core: &Core, id: &str) -> Option<String> {
    let name = if let Ok(project) = id.parse::<ProjectId>() {
        roster::listing(core, project).ok()??.name
    } else if let Ok(TaskId(task)) = id.parse() {
        core.log.record(task).ok()?.get::<TaskCreated>()?.title.clone()
    } else if let Ok(timer) = id.parse::<TimerId>() {
        let set = core.entity::<Timer>(timer).read(|timer| timer.set).ok()??;
        let set = core.log.record(set).ok()?.get::<TimerSet>()?.clone();
        set.name.unwrap_or(set.message)
    } else if let Ok(TriggerId(trigger)) = id.parse() {
        core.log.record(trigger).ok()?.get::<TriggerAdded>()?.name.clone()
    } else if let Ok(ChannelId(channel)) = id.parse() {
        core.log.record(channel).ok()?.get::<ChannelAdded>()?.name.clone()
    } else if let Ok(chat) = id.parse::<ChatId>() {
        overview::outline(core, chat).ok()?.name
    } else if id.parse::<ConversationId>().is_ok() {
        let listing = conversation::find(core, None, id).ok()?;
        listing.name.or_else(|| core.text_at(listing.first_turn?).ok())?
    } else {
        core.being_entry(id.parse().ok()?).ok()?.name
    };
    Some(text::excerpt(name.trim().lines().next()?, NAME_BYTES))
}

/// The kind of thing that an id stands for, if the word is one.
fn kind_of(word: &str) -> Option<&str> {
    let kinds = [
        "being",
        "project",
        "task",
        "timer",
        "trigger",
        "channel",
        "chat",
        "conversation",
        "memory",
        "note",
        "triple",
    ];
    let (kind, number) = word.split_once('-')?;
    let kind = (kinds.contains(&kind) && number.parse::<u64>().is_ok()).then_some(kind)?;
    Some(if kind == "triple" { "fact" } else { kind })
}

/// A message for people. Without a `core`, an id is replaced by its kind alone.
pub fn plain(core: Option<&Core>, message: &str) -> String {
    let message = PHRASES.iter().fold(reworded(message), |message, (from, to)| message.replace(from, to));
    // Every second part is between backticks: a command, or a value that someone gave.
    let parts = message.split('`').enumerate().map(|(index, part)| match part.strip_prefix("silica ") {
        _ if index % 2 == 0 => named(core, part),
        Some(command) => place_of(command).unwrap_or_else(|| format!("`{part}`")),
        None => format!("`{part}`"),
    });
    parts.collect()
}

/// A being's report, which the engine may have opened with the id of what it is about.
pub fn report(core: &Core, text: &str) -> String {
    match text.split_once(' ') {
        Some((id, rest)) if kind_of(id).is_some() && rest.starts_with('"') => {
            format!("The {} {rest}", kind_of(id).unwrap_or_default())
        }
        Some((id, rest)) if kind_of(id).is_some() => format!("{} {rest}", sentence(&named(Some(core), id))),
        _ => text.to_owned(),
    }
}

/// A message with a capital letter, and with quotation marks for its backticks.
pub fn sentence(message: &str) -> String {
    let quote =
        |(index, part): (usize, &str)| if index % 2 == 1 { format!("“{part}”") } else { part.to_owned() };
    let mut text: String = message.split('`').enumerate().map(quote).collect();
    let is_word = text.split(' ').next().is_some_and(|first| first.chars().all(char::is_alphabetic));
    text.get_mut(..1).filter(|_| is_word).into_iter().for_each(str::make_ascii_uppercase);
    text
}

/// Rewords the messages whose whole form is for a model or a program.
fn reworded(message: &str) -> String {
    let is_numbered = |words: &str| words.rsplit(' ').next().is_some_and(|last| last.parse::<u64>().is_ok());
    if let Some((problem, usage)) = message.rsplit_once("; use ")
        && usage.ends_with(')')
        && usage.split_once('(').is_some_and(|(action, _)| !action.contains(' '))
    {
        reworded(problem)
    } else if message.contains("nothing to change") || message.starts_with("give what is to change") {
        "nothing was changed".to_owned()
    } else if message.contains("exactly one of `interval`") {
        "say when it is due, in only one of the fields for that".to_owned()
    } else if let Some((_, problem)) =
        message.strip_prefix("the params of ").and_then(|it| it.split_once(": "))
    {
        reworded(problem)
    } else if let Some((start, rest)) =
        ["invalid type: ", "invalid value: ", "unknown variant "].iter().find_map(|it| message.split_once(it))
        && let Some((_, expected)) = rest.rsplit_once(", expected ")
    {
        format!("{start}expected {expected}")
    } else if let Some((id, rest)) = message.split_once(" is already called ")
        && let Some(kind) = kind_of(id)
    {
        format!("there is already a {kind} called {rest}")
    } else if message.strip_suffix(" is no turn that runs or waits").is_some_and(is_numbered) {
        "that turn has already ended".to_owned()
    } else if message.strip_suffix(" is no longer open").is_some_and(is_numbered) {
        "that question is no longer open".to_owned()
    } else if let Some((turn, rest)) = message.split_once(" of ")
        && turn.starts_with("Turn ")
        && is_numbered(turn)
    {
        format!("A turn of {rest}")
    } else {
        message.to_owned()
    }
}

fn place_of(command: &str) -> Option<String> {
    let (start, place) = PLACES.iter().find(|(start, _)| command.starts_with(start))?;
    let setting =
        command.strip_prefix(start).filter(|_| start.ends_with('.')).and_then(|it| it.split(' ').next());
    Some(
        setting
            .map_or_else(|| format!("“{place}”"), |key| format!("“{place} → {}”", key.replace('.', " → "))),
    )
}

/// The text with a name in place of each id.
fn named(core: Option<&Core>, text: &str) -> String {
    let mut out = String::new();
    let mut pieces = text.split_inclusive([' ', '\n']).peekable();
    while let Some(piece) = pieces.next() {
        let word = piece.trim_start_matches('(').trim_end_matches([' ', '\n', '.', ',', ';', ':', ')']);
        let Some(kind) = kind_of(word) else {
            out.push_str(piece);
            continue;
        };
        let has_kind = out.to_lowercase().ends_with(&format!("{kind} "));
        let words = match core.and_then(|core| name_of(core, word)) {
            // The message gives the title itself.
            _ if pieces.peek().is_some_and(|next| next.starts_with('"')) => format!("the {kind}"),
            Some(name) if kind == "being" => name,
            Some(name) if has_kind => format!("“{name}”"),
            Some(name) => format!("the {kind} “{name}”"),
            None if has_kind => "like that".to_owned(),
            None => format!("that {kind}"),
        };
        out.push_str(&piece.replacen(word, &words, 1));
    }
    out
}

/// An event's summary with a name in place of each id that has one. An id within a path or a word stays.
pub fn in_summary(core: &Core, summary: &str) -> String {
    let is_break = |c: char| c.is_whitespace() || "\"\\=,:;()[]{}".contains(c);
    let (mut out, mut pieces) = (String::new(), summary.split_inclusive(is_break).peekable());
    while let Some(piece) = pieces.next() {
        let word = piece.trim_end_matches(is_break).trim_end_matches('.');
        let name = match kind_of(word) {
            // The summary gives the title itself.
            Some(kind) if piece.ends_with(' ') && matches!(pieces.peek(), Some(&("\"" | "\\"))) => {
                Some(kind.to_owned())
            }
            Some(_) => name_of(core, word),
            None => (word == USER).then(|| "you".to_owned()),
        };
        out.push_str(&piece.replacen(word, name.as_deref().unwrap_or(word), 1));
    }
    out
}

/// Rewords the remarks in a command's answer.
pub fn in_answer(core: &Core, answer: &mut Value, is_remark: bool) {
    match answer {
        Value::String(text) if is_remark => *text = plain(Some(core), text),
        Value::Array(items) => items.iter_mut().for_each(|item| in_answer(core, item, is_remark)),
        Value::Object(fields) => {
            fields
                .iter_mut()
                .for_each(|(name, value)| in_answer(core, value, REMARKS.contains(&name.as_str())));
        }
        _ => {}
    }
}
