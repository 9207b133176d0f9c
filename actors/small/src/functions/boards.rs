//! The functions for boards. They work on the board that is open, or else on the one that the message names.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{SHOWN_BYTES, consent, files, required};
use crate::{
    conversation::is_partial,
    plan::Step,
    replay::{Result, Stop, Turn, fail, items, text},
    words::{excerpt, fold, shared},
};

struct Board<'a> {
    /// The project's id, unless it is the selected one.
    project: Option<&'a str>,
    content: &'a Value,
}

impl<'a> Board<'a> {
    fn find(turn: &mut Turn<'a>) -> Result<Self> {
        let mut project = None;
        if !turn.has_board && turn.has_tool("project") {
            let projects = items(turn.call("project", json!({"action": "list"}))?);
            let names: Vec<&str> = projects.iter().map(|project| text(project, "name")).collect();
            let named = (0..names.len()).filter(|&at| names.len() == 1 || turn.was_said(names[at]));
            let Some(at) = named.max_by_key(|&at| names[at].len()) else {
                return fail(match names[..] {
                    [] => "there is no board yet".to_owned(),
                    _ => format!("please say which board: {}", names.join(", ")),
                });
            };
            project = Some(text(&projects[at], "id"));
        }
        let content = turn.call("read_board", within(project, json!({"limit": 50})))?;
        Ok(Self { project, content })
    }

    fn columns(&self) -> Vec<&'a str> {
        self.content["columns"].as_array().into_iter().flatten().map(|column| text(column, "name")).collect()
    }

    fn column(&self, turn: &mut Turn<'_>, wanted: &str) -> Result<Option<&'a str>> {
        let columns = self.columns();
        Ok(turn.choose(wanted, &columns)?.map(|at| columns[at]))
    }

    fn no_column<T>(&self, wanted: &str) -> Result<T> {
        fail(format!("there is no column {wanted}, only {}", self.columns().join(", ")))
    }

    fn card(&self, turn: &mut Turn<'a>, step: &Step) -> Result<&'a Value> {
        let wanted = required(step, 0, "which card")?;
        let cards = items(match is_partial(self.content) {
            true => turn.call("read_board", within(self.project, json!({"query": wanted})))?,
            false => self.content,
        });
        let headings: Vec<&str> = cards.iter().map(|card| text(card, "heading")).collect();
        turn.choose(wanted, &headings)?
            .map_or_else(|| fail(format!("there is no card \"{wanted}\"")), |at| Ok(&cards[at]))
    }
}

fn within(project: Option<&str>, mut arguments: Value) -> Value {
    if let Some(project) = project {
        arguments["project_id"] = project.into();
    }
    arguments
}

pub(super) fn create(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let title = required(step, 0, "the board's name")?;
    let names = step.arguments.iter().skip(1).flat_map(|names| names.split([',', '，', '、'])).map(str::trim);
    let mut names: Vec<&str> = names.filter(|name| !name.is_empty()).collect();
    if names.is_empty() {
        names = vec!["To Do", "Doing", "Done"];
    }
    let columns: Vec<Value> = names.iter().map(|name| json!({"name": name})).collect();
    turn.call("populate_board", json!({"title": title, "columns": columns, "newBoard": true}))?;
    turn.has_board = true;
    Ok(format!("Created the board {title} with the columns {}.", names.join(", ")))
}

pub(super) fn show(turn: &mut Turn<'_>, _: &Step) -> Result<String> {
    let board = match Board::find(turn) {
        Err(Stop::Failed(why)) => return files::instead(turn, why, files::read, ""),
        board => board?,
    };
    let column = |name: &str| {
        let cards = items(board.content).iter().filter(|card| card["column"] == name);
        let headings: Vec<&str> = cards.map(|card| text(card, "heading")).collect();
        format!("- {name}: {}", if headings.is_empty() { "–".to_owned() } else { headings.join(", ") })
    };
    let columns: Vec<String> = board.columns().into_iter().map(column).collect();
    let more = if is_partial(board.content) { "\n- …" } else { "" };
    Ok(format!(
        "The board {} has:\n{}{more}",
        text(board.content, "title"),
        excerpt(&columns.join("\n"), SHOWN_BYTES)
    ))
}

pub(super) fn add_card(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let (heading, wanted) = (required(step, 0, "what the card is")?, step.argument(1));
    let board = match Board::find(turn) {
        Err(Stop::Failed(why)) => return files::instead(turn, why, files::add, heading),
        board => board?,
    };
    let is_named =
        !wanted.is_empty() && fold(wanted) != fold(text(board.content, "title")) && is_named(turn, wanted);
    let is_elsewhere =
        |card: &Value| fold(text(card, "heading")) == fold(heading) && card["column"] != wanted;
    if !is_named && board.columns().contains(&wanted) && items(board.content).iter().any(is_elsewhere) {
        return move_card(turn, step);
    }
    // Where the user named no column, the card goes to the first.
    let column = if is_named { board.column(turn, wanted)? } else { board.columns().first().copied() };
    let Some(column) = column else { return board.no_column(wanted) };
    turn.call("add_card", within(board.project, json!({"heading": heading, "columnName": column})))?;
    Ok(format!("Added the card \"{heading}\" to {column}."))
}

fn is_named(turn: &Turn<'_>, name: &str) -> bool {
    turn.was_said(name) || shared(turn.message(), name) > 0
}

/// Shown a board, the model may go on to rearrange it. If the message names cards, each gets one step, and the
/// others get none.
pub(super) fn keep_to_named_cards(turn: &Turn<'_>, steps: &mut Vec<Step>) {
    let is_of_card = |step: &Step| ["add_card", "move_card", "delete_card"].contains(&step.function.as_str());
    if steps.iter().any(|step| is_of_card(step) && is_named(turn, step.argument(0))) {
        let mut seen = BTreeSet::new();
        steps.retain(|step| {
            !is_of_card(step) || (is_named(turn, step.argument(0)) && seen.insert(fold(step.argument(0))))
        });
    }
}

/// Whether the message is a question that doesn't name the step's card. The model took that from the board.
fn only_asks(turn: &Turn<'_>, step: &Step) -> bool {
    turn.is_question() && !is_named(turn, step.argument(0))
}

pub(super) fn move_card(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    if only_asks(turn, step) {
        return show(turn, step);
    }
    let (wanted, board) = (required(step, 1, "which column")?, Board::find(turn)?);
    let card = board.card(turn, step)?;
    let Some(column) = board.column(turn, wanted)? else { return board.no_column(wanted) };
    turn.call("move_card", within(board.project, json!({"cardId": card["id"], "toColumn": column})))?;
    Ok(format!("Moved the card \"{}\" to {column}.", text(card, "heading")))
}

pub(super) fn delete_card(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    if only_asks(turn, step) {
        return show(turn, step);
    }
    let board = Board::find(turn)?;
    let card = board.card(turn, step)?;
    consent::to_remove(turn, text(card, "heading"))?;
    turn.call("delete_card", within(board.project, json!({"cardId": card["id"]})))?;
    consent::offer_undo(turn);
    Ok(format!("Deleted the card \"{}\".", text(card, "heading")))
}

pub(super) fn add_column(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let (name, board) = (required(step, 0, "the column's name")?, Board::find(turn)?);
    turn.call("add_column", within(board.project, json!({"name": name})))?;
    Ok(format!("Added the column {name}."))
}
