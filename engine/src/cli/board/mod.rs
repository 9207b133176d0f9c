//! `silica board` lists, draws, changes, imports and exports boards.

pub mod cards;
mod drawing;
#[cfg(feature = "nostr")]
mod relays;

use std::path::Path;

use serde_json::Value;
use silica_core::Error;
use silica_events::Seq;
use silica_features::work::board::{BoardReading, DueState, ReadBoard, RestoreBoard};

use super::{Outcome, Session, To, output, parse, plain, table::cell};
use crate::commands::{
    BoardFormat, BoardHistory, CardFilter, CreateBoard, ExportBoard, ImportBoard, ListBoards, ListedBoard,
    ShowBoard, UndoBoardChange,
};

const LONGEST_SENT_BYTES: u64 = 4 << 20;

#[derive(Default, clap::Subcommand)]
pub enum Action {
    /// List the boards, newest first
    #[default]
    List,
    /// Make an empty board
    Create {
        name: String,
        /// Its columns, separated by commas [default: To Do, In Progress, Done]
        #[arg(long, value_delimiter = ',', value_name = "NAMES")]
        columns: Vec<String>,
        /// What it is for
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
    },
    /// Draw a board, or print one of its cards
    Show {
        /// The board's name, or its project
        board: String,
        /// Print this card whole
        #[arg(long, value_name = "C", conflicts_with = "at")]
        card: Option<String>,
        /// As it was just after this event
        #[arg(long, value_name = "SEQ", value_parser = parse::seq)]
        at: Option<Seq>,
        /// Only the cards with all these words
        #[arg(long, value_name = "WORDS")]
        find: Option<String>,
        /// Only the cards with this label
        #[arg(long)]
        label: Option<String>,
        /// Only the cards of this being
        #[arg(long, value_name = "B")]
        assignee: Option<String>,
        /// Only the cards that are overdue, due soon, due later or done
        #[arg(long, value_name = "overdue|soon|later|done", value_parser = due_state)]
        due: Option<DueState>,
        /// The archived cards instead
        #[arg(long, conflicts_with_all = ["find", "label", "assignee", "due"])]
        archived: bool,
    },
    /// List the events that changed a board
    History {
        /// The board's name, or its project
        board: String,
    },
    /// Undo your last change to a board
    Undo {
        /// The board's name, or its project
        board: String,
    },
    /// Make a board, or one card, what it was; newer cards go to the archive
    Restore {
        /// The board's name, or its project
        board: String,
        /// As it was just after this event, which `history` lists
        #[arg(long, value_name = "SEQ", value_parser = parse::seq)]
        at: Seq,
        /// Only this card
        #[arg(long, value_name = "C")]
        card: Option<String>,
    },
    #[command(flatten)]
    Card(cards::CardAction),
    /// Write a board to stdout
    Export {
        /// The board's name, or its project
        board: String,
        /// json (the board file), markdown or csv
        #[arg(long, default_value = "json", value_parser = format)]
        format: BoardFormat,
        /// As it was just after this event
        #[arg(long, value_name = "SEQ", value_parser = parse::seq)]
        at: Option<Seq>,
    },
    /// Make a project of a board file, a backup of boards, Trello's JSON or a board on Nostr
    Import {
        /// The file, - for stdin, or an naddr
        file: String,
        /// A name for the board and its project
        #[arg(long)]
        name: Option<String>,
        /// Look for an naddr on this relay, instead of those that it names
        #[cfg(feature = "nostr")]
        #[arg(long = "relay", value_name = "URL")]
        relays: Vec<String>,
    },
    /// Make a board public on Nostr relays and keep it current there; prints its naddr
    #[cfg(feature = "nostr")]
    Publish {
        /// The board's name, or its project
        board: String,
        /// A relay, such as wss://relay.example.org; repeat it for more [default: the earlier ones]
        #[arg(long = "relay", value_name = "URL")]
        relays: Vec<String>,
        /// Someone who may change it from another client; repeat it for more, or give none [default: the earlier ones]
        #[arg(long = "maintainer", value_name = "NPUB")]
        maintainers: Option<Vec<String>>,
    },
    /// Ask a board's relays to delete it
    #[cfg(feature = "nostr")]
    Unpublish {
        /// The board's name, or its project
        board: String,
    },
}

impl Action {
    pub async fn run(self, session: &Session) -> Outcome {
        let Session { engine, out, .. } = session;
        match self {
            Self::List => {
                let none = "There is no board; `silica board create NAME` makes one, or ask for one in `silica chat`.";
                let boards = engine.run(ListBoards::default()).await?.items;
                out.table(&boards, none, ["ID", "NAME", "TITLE", "CARDS", "STATUS", "PUBLISHED"], row)
            }
            Self::Create { name, columns, description } => {
                let made = engine.run(CreateBoard { columns, description, ..CreateBoard::new(name) }).await?;
                announce(session, "Created", &[made])
            }
            Self::Show { board, card: card_id @ Some(_), archived, .. } => {
                let read = ReadBoard {
                    project_id: Some(board),
                    card_id,
                    archived: Some(archived),
                    ..ReadBoard::default()
                };
                let BoardReading::Card(card) = engine.perform(read).await? else {
                    return Err(Error::invalid("--card is empty; give a card's heading or id").into());
                };
                out.value(&card, drawing::card)
            }
            Self::Show { board, at, find, label, assignee, due, archived, .. } => {
                let filter = CardFilter { query: find, label, assignee, due };
                let mut shown = engine.run(ShowBoard { at, filter, ..ShowBoard::new(board) }).await?;
                for column in &mut shown.board.columns {
                    column
                        .cards
                        .retain(|card| shown.matches.as_ref().is_none_or(|ids| ids.contains(&card.id)));
                }
                let draw = if archived { drawing::archive } else { drawing::board };
                out.value(&shown, |shown| draw(&shown.board, drawing::width()))
            }
            Self::History { board } => {
                let steps = engine.run(BoardHistory::new(board)).await?.items;
                out.table(&steps, "Nothing has happened.", ["SEQ", "TIME", "KIND"], |step| {
                    [step.seq.to_string(), output::local_time(step.time), step.kind.clone()]
                })
            }
            Self::Undo { board } => {
                let undone = engine.run(UndoBoardChange::new(board)).await?;
                undone.warning.iter().for_each(|warning| output::warn(warning));
                out.value(&undone, |_| "Undid your last change.".to_owned())
            }
            Self::Restore { board, at, card } => {
                let restore = RestoreBoard { project_id: Some(board), at: at.0, card_id: card };
                let restored = engine.perform(restore).await?;
                out.value(&restored, |it| {
                    format!("Restored. {}", it.note.as_deref().unwrap_or_default()).trim_end().to_owned()
                })
            }
            Self::Card(action) => action.run(session).await,
            Self::Export { board, format, at } => {
                let file = engine.run(ExportBoard { at, ..ExportBoard::new(board, format) }).await?;
                match format {
                    BoardFormat::Json if out.json => {
                        output::json(&serde_json::from_str::<Value>(&file.text).unwrap_or_default())
                    }
                    _ if out.json => output::json(&file),
                    BoardFormat::Json => To::Stdout.write_verbatim(&plain::json(&file.text)),
                    _ => To::Stdout.write_file_text(&file.text),
                }
            }
            #[cfg(feature = "nostr")]
            Self::Publish { board, relays, maintainers } => {
                relays::publish(session, board, relays, maintainers).await
            }
            #[cfg(feature = "nostr")]
            Self::Unpublish { board } => relays::unpublish(session, board).await,
            #[cfg(feature = "nostr")]
            Self::Import { file, name, relays }
                if !relays.is_empty()
                    || (file.contains("naddr1") && tokio::fs::metadata(&file).await.is_err()) =>
            {
                relays::import(session, file, relays, name).await
            }
            Self::Import { file, name, .. } => {
                let about_file = |error: Error| Error { message: format!("{file}: {error}"), ..error };
                // A large file wouldn't fit into one command, so the engine reads it itself.
                let found = tokio::fs::metadata(&file).await;
                let import =
                    match found.is_ok_and(|found| found.is_file() && found.len() > LONGEST_SENT_BYTES) {
                        true => ImportBoard {
                            path: Some(tokio::fs::canonicalize(&file).await?),
                            ..ImportBoard::new("")
                        },
                        false => ImportBoard::new(super::input::text(Path::new(&file)).await?),
                    };
                let made = engine.run(ImportBoard { name, ..import }).await.map_err(about_file)?;
                announce(session, "Imported", &made.items)
            }
        }
    }
}

fn row(board: &ListedBoard) -> [String; 6] {
    let title = if board.title == board.name { "" } else { &board.title }.to_owned();
    let published = if board.published { "yes" } else { "" }.to_owned();
    [cell(&board.id), cell(&board.name), title, cell(&board.cards), cell(&board.status), published]
}

fn announce(Session { out, .. }: &Session, done: &str, boards: &[ListedBoard]) -> Outcome {
    boards.iter().try_for_each(|board| {
        let (columns, cards) = (output::count(board.columns, "column"), output::count(board.cards, "card"));
        out.value(board, |board| {
            format!("{done} \"{}\" ({}) with {columns} and {cards}.", board.name, board.id)
        })
    })
}

fn due_state(text: &str) -> Result<DueState, &'static str> {
    serde_json::from_value(text.to_lowercase().into()).map_err(|_| "give overdue, soon, later or done")
}

fn format(text: &str) -> Result<BoardFormat, &'static str> {
    serde_json::from_value(text.to_lowercase().into()).map_err(|_| "the formats are json, markdown and csv")
}
