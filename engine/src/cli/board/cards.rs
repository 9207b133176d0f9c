//! The commands of `silica board` that act on one card.

use silica_features::work::board::{
    AddComment, ArchiveCard, CheckItem, CopyCard, DeleteComment, SetLabel, UpdateCard, UpdateComment,
};

use crate::cli::{Outcome, Session};

#[derive(clap::Args)]
pub struct Target {
    /// The board's name, or its project
    board: String,
    /// The card's heading or id, or its task's id
    card: String,
}

#[derive(clap::Subcommand)]
pub enum CardAction {
    /// Comment on a card, which also answers its task's question; or edit or delete a comment
    Comment {
        #[command(flatten)]
        on: Target,
        /// Replace the text of your comment with this id, which `show --card` prints
        #[arg(long, value_name = "ID")]
        edit: Option<String>,
        /// Delete the comment with this id
        #[arg(long, value_name = "ID", conflicts_with_all = ["edit", "text"])]
        delete: Option<String>,
        #[arg(required_unless_present = "delete")]
        text: Vec<String>,
    },
    /// Put a label on a card
    Label {
        #[command(flatten)]
        on: Target,
        label: String,
        /// The label's colour on all cards, such as red or blue
        #[arg(long)]
        color: Option<String>,
        /// Take the label off instead
        #[arg(long)]
        remove: bool,
    },
    /// Tick an item of a card's checklist
    Tick {
        #[command(flatten)]
        on: Target,
        /// The item's text
        item: String,
        /// Untick it instead
        #[arg(long)]
        undo: bool,
        /// Add it as a new item, which is not ticked
        #[arg(long)]
        add: bool,
    },
    /// Set when a card is due
    Due {
        #[command(flatten)]
        on: Target,
        /// A date, perhaps with a time, in your time zone; none removes it
        #[arg(required_unless_present = "done")]
        when: Option<String>,
        /// Mark it as done
        #[arg(long)]
        done: bool,
    },
    /// Copy a card, without its comments and its task
    Copy {
        #[command(flatten)]
        on: Target,
        /// The column for the copy [default: the card's own]
        #[arg(long, value_name = "COLUMN")]
        to: Option<String>,
    },
    /// Move a card to the board's archive
    Archive {
        #[command(flatten)]
        on: Target,
        /// Put an archived card back instead
        #[arg(long)]
        restore: bool,
    },
    /// Stop the work on a card, and take it from its being
    Stop {
        #[command(flatten)]
        on: Target,
    },
}

impl CardAction {
    pub async fn run(self, Session { engine, out, .. }: &Session) -> Outcome {
        match self {
            Self::Comment { on, edit, delete, text } => {
                let (project_id, card_id, text) = (Some(on.board), on.card, text.join(" "));
                let (done, comment) = match (edit, delete) {
                    (Some(comment_id), _) => {
                        let edit = UpdateComment { project_id, card_id, comment_id, text, as_of: None };
                        ("Edited the comment", engine.perform(edit).await?)
                    }
                    (_, Some(comment_id)) => (
                        "Deleted the comment",
                        engine.perform(DeleteComment { project_id, card_id, comment_id }).await?,
                    ),
                    _ => ("Commented", engine.perform(AddComment { project_id, card_id, text }).await?),
                };
                out.value(&comment, |comment| format!("{done} on \"{}\".", comment.card))
            }
            Self::Label { on, label, color, remove } => {
                let done = format!("{} the label \"{label}\".", if remove { "Took off" } else { "Put on" });
                let (project_id, card_id) = (Some(on.board), Some(on.card));
                let set = SetLabel { project_id, card_id, label, color, remove: Some(remove) };
                out.value(&engine.perform(set).await?, |_| done.clone())
            }
            Self::Tick { on, item, undo, add } => {
                let (project_id, card_id, checked) = (Some(on.board), on.card, Some(!undo && !add));
                let check = CheckItem { project_id, card_id, item, checked, number: None, add: Some(add) };
                out.value(&engine.perform(check).await?, |card| {
                    format!("Changed the checklist of \"{}\".", card.heading)
                })
            }
            Self::Due { on, when, done } => {
                let set = UpdateCard { due: when, due_complete: Some(done), ..on.update() };
                out.value(&engine.perform(set).await?, |card| {
                    format!("Changed when \"{}\" is due.", card.heading)
                })
            }
            Self::Copy { on, to } => {
                let copy =
                    CopyCard { project_id: Some(on.board), card_id: on.card, heading: None, to_column: to };
                out.value(&engine.perform(copy).await?, |copy| {
                    format!("The copy is {}, in {}.", copy.id, copy.column)
                })
            }
            Self::Archive { on, restore } => {
                let archive =
                    ArchiveCard { project_id: Some(on.board), card_id: on.card, restore: Some(restore) };
                out.value(&engine.perform(archive).await?, |it| {
                    let place = if it.archived { "the archive" } else { &it.card.column };
                    format!("\"{}\" is in {place}.", it.card.heading)
                })
            }
            Self::Stop { on } => {
                let stop = UpdateCard { assignee: Some("none".to_owned()), ..on.update() };
                out.value(&engine.perform(stop).await?, |card| {
                    format!("Nobody works on \"{}\" now.", card.heading)
                })
            }
        }
    }
}

impl Target {
    fn update(self) -> UpdateCard {
        UpdateCard { project_id: Some(self.board), card_id: self.card, ..UpdateCard::default() }
    }
}
