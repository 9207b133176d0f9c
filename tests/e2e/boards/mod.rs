//! Boards.

mod card_parts;
mod conversation;
mod documents;
mod editing;
mod files;
mod history;
mod maintainers;
mod nostr;
mod oer;
pub(crate) mod relay;
mod tasks;
mod terminal;

use silica::{
    Error, ErrorCode,
    commands::{BoardFormat, CreateBoard, ExportBoard, ImportBoard, ListBoards, ShowBoard},
};
use silica_tests::*;

/// Makes the board `B` with the default columns and these cards in the first, and selects it.
pub(crate) async fn open(rig: &Rig, headings: &[&str]) {
    rig.engine().run(CreateBoard::new("B")).await.unwrap();
    for heading in headings {
        rig.call(
            "add_card",
            json!({"heading": heading, "columnName": "to do", "content": format!("About {heading}.")}),
        )
        .await;
    }
}

pub(crate) async fn shown(rig: &Rig, board: &str) -> Value {
    json!(rig.engine().run(ShowBoard::new(board)).await.unwrap().board)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// Formats the board's columns and cards, as in `To Do: a, b | Done:`.
fn layout(board: &Value) -> String {
    let column = |column: &Value| {
        let headings: Vec<&str> =
            items(&column["cards"]).map(|card| card["heading"].as_str().unwrap()).collect();
        format!("{}: {}", column["name"].as_str().unwrap(), headings.join(", ")).trim_end().to_owned()
    };
    items(&board["columns"]).map(column).collect::<Vec<_>>().join(" | ")
}

pub(crate) async fn layout_of(rig: &Rig, board: &str) -> String {
    layout(&shown(rig, board).await)
}

pub(crate) async fn card(rig: &Rig, board: &str, heading: &str) -> Value {
    let board = shown(rig, board).await;
    let mut cards = items(&board["columns"]).flat_map(|column| items(&column["cards"]));
    cards
        .find(|card| card["heading"] == heading)
        .unwrap_or_else(|| panic!("no {heading} in {}", layout(&board)))
        .clone()
}

fn texts(list: &Value, key: &str) -> Vec<String> {
    items(list).map(|item| item[key].as_str().unwrap().to_owned()).collect()
}

async fn export(rig: &Rig, board: &str, format: BoardFormat) -> String {
    rig.engine().run(ExportBoard::new(board, format)).await.unwrap().text
}

async fn import(rig: &Rig, file: impl ToString) -> Result<Vec<String>, Error> {
    let made = rig.engine().run(ImportBoard::new(file.to_string())).await?;
    Ok(made.items.into_iter().map(|board| board.name).collect())
}

/// Checks that a call is refused with this code and these words, and changes nothing on `B`.
async fn refused(rig: &Rig, tool: &str, arguments: Value, code: ErrorCode, words: &str) {
    let before = shown(rig, "B").await;
    let error = rig.try_call(tool, arguments.clone()).await.expect_err(&arguments.to_string());
    assert!(error.code == code && error.message.contains(words), "{tool} {arguments}: {error:?}");
    assert_eq!(shown(rig, "B").await, before);
}
