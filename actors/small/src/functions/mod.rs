//! The short functions, and carrying out a plan of them.
//!
//! Each returns what happened, as a sentence in English for the user. `reports.txt` has the usual ones in other
//! languages.

pub(crate) mod added;
mod boards;
mod consent;
mod dates;
mod files;
mod memory;
mod reminders;

use std::{collections::BTreeSet, mem};

use serde_json::{Value, json};
use silica_events::Scenario;

use crate::{
    grammar::Grammar,
    language,
    plan::{self, Step},
    replay::{LOST_TRACK, Result, Stop, Turn, fail, items, text},
    words::excerpt,
};

/// The most of a file, a page or a list that the model reads.
const SHOWN_BYTES: usize = 2500;
const CHAT: &str = "chat";
/// After one of these, the steps that write a text are planned again with what was found.
const READING: [&str; 4] = ["read_file", "search_files", "recall", "read_web_page"];
const WRITING: [&str; 6] =
    ["create_file", "add_to_file", "replace_in_file", "remember", "remind", "add_card"];

pub(crate) struct Function {
    /// Its signature, and what it is for where the name doesn't say.
    pub listing: &'static str,
    /// The tool without which it isn't offered.
    tool: &'static str,
    run: fn(&mut Turn<'_>, &Step) -> Result<String>,
}

const fn function(
    listing: &'static str,
    tool: &'static str,
    run: fn(&mut Turn<'_>, &Step) -> Result<String>,
) -> Function {
    Function { listing, tool, run }
}

pub(crate) static FUNCTIONS: [Function; 29] = [
    function("list_files(folder) - which files there are", "disk", files::list),
    function(
        "read_file(file) - show a file, count its lines, or answer a question about it",
        "disk",
        files::read,
    ),
    function("search_files(word) - find the files that mention something", "disk", memory::search_files),
    function("create_file(file, text)", "disk", files::create),
    function("add_to_file(file, text)", "disk", files::add),
    function("replace_in_file(file, old, new) - change or remove words in a file", "disk", files::replace),
    function("rename_file(file, new_name)", "disk", files::rename),
    function("move_file(file, folder)", "disk", files::move_into),
    function("copy_file(file, new_name)", "disk", files::copy),
    function("delete_file(file)", "disk", files::delete),
    function("create_folder(name)", "disk", files::create_folder),
    function(
        "remind(when, what) - set a reminder, alarm or timer, once or repeating",
        "timer",
        reminders::set,
    ),
    function("list_reminders()", "timer", reminders::list),
    function("cancel_reminder(which)", "timer", reminders::cancel),
    function("remember(fact) - keep a fact that the user tells you", "memory", memory::remember),
    function("recall(topic) - look up something about the user or their life", "memory", memory::recall),
    function("forget(topic)", "memory", memory::forget),
    function(
        "date_info() - the date or time now, a weekday, days until or between dates, the date some days on",
        "calendar",
        dates::info,
    ),
    function("time_in(zone) - the time in another place, such as Asia/Tokyo", "calendar", dates::time_in),
    function(
        "convert_date(calendar) - a date in the hebrew, islamic, chinese_lunar or another calendar",
        "calendar",
        dates::convert,
    ),
    function("create_board(title, columns...)", "populate_board", boards::create),
    function("show_board()", "read_board", boards::show),
    function("add_card(card, column)", "add_card", boards::add_card),
    function("move_card(card, column)", "move_card", boards::move_card),
    function("delete_card(card)", "delete_card", boards::delete_card),
    function("add_column(name)", "add_column", boards::add_column),
    function("read_web_page(url)", "network", read_web_page),
    function("undo() - take back your last change", "undo", undo),
    // It is always offered, and is no step.
    function("chat() - small talk, general knowledge, advice, sums, writing and translating", "", |_, _| {
        Ok(String::new())
    }),
];

/// How a turn ends.
pub(crate) enum Outcome {
    /// With this reply.
    Say(String),
    /// With whatever the model says to the message.
    Chat,
    /// With a report of these facts, and then the notes. A finding is for the model to answer from.
    Report { facts: String, failed: bool, is_finding: bool, notes: BTreeSet<String> },
}

impl Outcome {
    pub fn failure(why: &str) -> Self {
        Self::Report {
            facts: format!("Not done: {why}."),
            failed: true,
            is_finding: false,
            notes: BTreeSet::new(),
        }
    }
}

fn signature(listing: &str) -> &str {
    listing.split_once(" - ").map_or(listing, |(signature, _)| signature)
}

fn name(listing: &str) -> &str {
    listing.split_once('(').map_or(listing, |(name, _)| name)
}

pub(crate) fn find(function: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|known| name(known.listing) == function)
}

/// Asks for a plan and takes its steps in order, up to the first that fails.
pub(crate) fn carry_out(turn: &mut Turn<'_>) -> Result<Outcome> {
    let (conversation, message) = (turn.conversation, turn.message());
    if conversation.is_summarised {
        return fail(LOST_TRACK);
    }
    // A reminder to do something must not be taken for an order to do it.
    if conversation.scenario == Scenario::Timer && message.starts_with(reminders::LABEL) {
        return Ok(Outcome::Say(message.to_owned()));
    }
    let is_offered = |function: &&Function| {
        turn.has_tool(function.tool)
            && (conversation.scenario != Scenario::Timer || name(function.listing) != "remind")
    };
    let own = FUNCTIONS.iter().filter(is_offered).map(|function| function.listing.to_owned());
    let mut offered: Vec<String> = own.chain(conversation.added_tools.iter().map(added::listing)).collect();
    if offered.is_empty() {
        return Ok(Outcome::Chat);
    }
    offered.push(format!("{CHAT}()"));
    let board = conversation.board().map(|board| format!("[Board] {board}\n")).unwrap_or_default();
    let mut steps = ask_for_steps(turn, format!("{board}{message}"), &offered)?;
    if steps.is_empty() {
        return Ok(Outcome::Chat);
    }
    boards::keep_to_named_cards(turn, &mut steps);
    turn.sets_one_reminder = steps.iter().filter(|step| step.function == "remind").count() == 1;
    let (mut facts, mut failed, mut was_replanned) = (Vec::new(), false, false);
    while !steps.is_empty() && !failed {
        let step = steps.remove(0);
        let done = match find(&step.function) {
            Some(function) => (function.run)(turn, &step),
            None => added::call(turn, &step),
        };
        match done {
            Ok(found)
                if !was_replanned
                    && READING.contains(&step.function.as_str())
                    && steps.iter().any(|later| WRITING.contains(&later.function.as_str())) =>
            {
                // What was read can change the arguments, but can't bring in another function.
                offered.retain(|listing| steps.iter().any(|later| later.function == name(listing)));
                steps = ask_for_steps(turn, format!("[Make the remaining calls] {found}"), &offered)?;
                was_replanned = true;
                turn.has_finding = steps.is_empty();
                facts.extend(steps.is_empty().then_some(found));
            }
            Ok(fact) => facts.push(fact),
            Err(Stop::Failed(why)) => {
                let rest = if steps.is_empty() { "" } else { " Nor was the rest." };
                facts.push(format!("Not done: {}.{rest}", why.trim_end_matches('.')));
                failed = true;
            }
            Err(stop) => return Err(stop),
        }
    }
    facts.dedup();
    let (is_finding, notes) = (turn.has_finding, mem::take(&mut turn.notes));
    Ok(Outcome::Report { facts: facts.join("\n"), failed, is_finding, notes })
}

fn ask_for_steps(turn: &mut Turn<'_>, question: String, offered: &[String]) -> Result<Vec<Step>> {
    let mut grammar = Grammar::calls(offered.iter().map(|listing| signature(listing)));
    if language::of(turn.message()) == Some("Chinese") && turn.conversation.added_tools.is_empty() {
        grammar =
            grammar.without_translation(&turn.said().fold(question.clone(), |all, said| all + " " + said));
    }
    let mut steps = plan::read(turn.ask(question, grammar)?);
    steps
        .retain(|step| step.function != CHAT && offered.iter().any(|listing| name(listing) == step.function));
    Ok(steps)
}

/// An argument that the step can't do without.
fn required<'s>(step: &'s Step, index: usize, what: &str) -> Result<&'s str> {
    match step.argument(index) {
        "" | "?" => fail(format!("please say {what}")),
        argument => Ok(argument),
    }
}

fn read_web_page(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let url = required(step, 0, "which page")?;
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    if !turn.was_said(address.trim_start_matches("www.").trim_end_matches('/')) {
        return fail("I can't search the web, so please give a page's address");
    }
    let url = if address == url { format!("https://{url}") } else { url.to_owned() };
    let page = turn.call("network", json!({"action": "get", "url": url}))?;
    let content = page["body"].as_str().map_or_else(|| page.to_string(), str::to_owned);
    turn.has_finding = true;
    Ok(format!("{url} says:\n{}", excerpt(&content, SHOWN_BYTES)))
}

fn undo(turn: &mut Turn<'_>, _: &Step) -> Result<String> {
    consent::to_undo(turn)?;
    let undone = items(turn.call("undo", json!({}))?);
    let line = |item: &Value| format!("{}: {}", consent::file_name(text(item, "id")), text(item, "detail"));
    Ok(format!("Undo: {}.", excerpt(&undone.iter().map(line).collect::<Vec<_>>().join("; "), SHOWN_BYTES)))
}
