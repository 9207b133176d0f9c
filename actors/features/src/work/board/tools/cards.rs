//! `add_card`, `update_card`, `move_card`, `delete_card`, `copy_card` and `archive_card`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_core::{Error, Result, text, tool::Call};
use silica_events::{Card, CardContent, CardLink, DueDate};

use crate::{
    requests,
    work::{
        board::{
            ArchivedCard, Board, BoardEditor, CardPosition, DeletedCard, EditedCard, EditedCardTask,
            LinkView, due, edit, view::version,
        },
        board_state::extras,
    },
};

/// Models use these words for the selected card.
const THIS_CARD: [&str; 5] = ["this", "this card", "selected", "selected card", "diese karte"];
/// This word removes an assignee, an image, a colour or a due date. An empty text can't, because models send one for
/// a field that they mean to leave alone.
const NONE: &str = "none";

/// A card's id or heading, as a call gives it.
pub struct CardName {
    name: String,
    selected: Option<String>,
}

impl CardName {
    /// Combines the name with the card that the user has selected.
    pub fn new(call: &Call, name: String) -> Self {
        Self { name, selected: call.surroundings().card.clone() }
    }

    /// Finds the card on a board, in the column `within` if one is given.
    pub fn find(&self, board: &Board, within: Option<usize>) -> Result<CardPosition> {
        let found = board.find_card(&self.name, within);
        let Some(selected) =
            self.selected.as_deref().filter(|_| found.is_err()).and_then(|id| board.position_of(id))
        else {
            return found;
        };
        // Of several cards with one heading, the selected one is meant.
        let mut names = THIS_CARD.into_iter().chain([board.card(selected).face.heading.as_str()]);
        if names.any(|name| text::same_name(name, self.name.trim())) { Ok(selected) } else { found }
    }

    fn find_archived(&self, board: &Board) -> Result<Arc<Card>> {
        let archive = board.archived();
        self.find(&archive, None).map(|at| Arc::clone(&board.archive[at.position]))
    }
}

/// A link to put on a card. Its title defaults to the one that it had, or to its URL.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
#[expect(missing_docs, reason = "a field's doc comment is sent to models")]
pub struct NewLink {
    pub url: String,
    pub title: Option<String>,
}

requests! {
    /// Adds a card at the end of a column.
    #[serde(rename_all = "camelCase")]
    pub struct AddCard {
        /// The new card's name.
        pub heading: String,
        pub column_name: String,
        pub content: Option<String>,
        pub labels: Option<Vec<String>>,
        #[serde(rename = "project_id")] pub project_id: Option<String>,
    }
    fn write(self, call) -> EditedCard {
        let (content, labels) = (self.content.unwrap_or_default(), self.labels.unwrap_or_default());
        let face = CardContent { heading: self.heading, content, labels, ..CardContent::default() };
        edit(call, self.project_id, move |editor| {
            let at = editor.add_card(editor.board().find_column(&self.column_name)?, face)?;
            Ok(view(editor, at))
        })
        .await
    }

    /// Replaces the given fields of a card. The text `none` removes an image, a colour, a due date or an assignee.
    pub struct UpdateCard {
        /// Id or heading.
        #[serde(rename = "cardId")] pub card_id: String,
        pub heading: Option<String>,
        pub content: Option<String>,
        pub labels: Option<Vec<String>>,
        pub links: Option<Vec<NewLink>>,
        pub image: Option<String>,
        pub color: Option<String>,
        /// A being to do it, or none, which stops its work.
        pub assignee: Option<String>,
        /// A date, perhaps with a time, or none.
        pub due: Option<String>,
        #[serde(rename = "dueComplete")] pub due_complete: Option<bool>,
        /// From read_board: fail if it has changed since.
        pub version: Option<String>,
        pub project_id: Option<String>,
    }
    fn write(self, call) -> EditedCard {
        let texts = [&self.heading, &self.content, &self.image, &self.color, &self.assignee, &self.due];
        let has_lists = self.labels.is_some() || self.links.is_some();
        if texts.iter().all(|text| text.is_none()) && !has_lists && self.due_complete.is_none() {
            return Err(Error::invalid("nothing to change; give at least one of the card's fields"));
        }
        let date = |text| unless_none(text).map(|text| due::read(call.core(), &text)).transpose();
        let date = self.due.clone().map(date).transpose()?;
        let being = |name| unless_none(name).map(|name| call.core().find_being(&name)).transpose();
        let assignee = self.assignee.clone().map(being).transpose()?;
        let card = CardName::new(call, self.card_id.clone());
        edit(call, self.project_id.clone(), move |editor| {
            let at = card.find(editor.board(), None)?;
            let present = editor.board().card(at);
            if self.version.as_ref().is_some_and(|seen| *seen != version(present)) {
                return Err(Error::conflict("the card was changed meanwhile, so nothing was saved; read it again"));
            }
            let (was, was_due) = (present.face.clone(), extras::due_of(present));
            let complete = self.due_complete.unwrap_or(was_due.as_ref().is_some_and(|due| due.complete));
            let date = date.unwrap_or(was_due.map(|due| due.at));
            if date.is_none() && self.due.is_none() && self.due_complete == Some(true) {
                return Err(Error::conflict("the card has no due date to mark as done"));
            }
            editor.set_due(at, date.map(|at| DueDate { at, complete }));
            editor.update_card(at, self.apply_to(was.clone()))?;
            assignee.iter().try_for_each(|assignee| editor.assign(at, assignee.as_ref()))?;
            let now = &editor.board().card(at).face;
            let removed_labels = was.labels.into_iter().filter(|label| !now.labels.contains(label)).collect();
            let links = was.links.iter().filter(|old| now.links.iter().all(|link| link.url != old.url));
            let removed_links = links.map(LinkView::of).collect();
            Ok(EditedCard { removed_labels, removed_links, ..view(editor, at) })
        })
        .await
    }

    /// Moves a card, by default to the end of the column.
    #[serde(rename_all = "camelCase")]
    pub struct MoveCard {
        /// Id or heading.
        pub card_id: String,
        pub to_column: String,
        pub from_column: Option<String>,
        /// 0 is the top.
        pub position: Option<usize>,
        /// Or the card to put it below.
        pub after: Option<String>,
        /// Leave its task's status alone.
        pub keep_task: Option<bool>,
        #[serde(rename = "project_id")] pub project_id: Option<String>,
    }
    fn write(self, call) -> EditedCard {
        let card = CardName::new(call, self.card_id);
        edit(call, self.project_id, move |editor| {
            let board = editor.board();
            let within = self.from_column.map(|name| board.find_column(&name)).transpose()?;
            let (from, to) = (card.find(board, within)?, board.find_column(&self.to_column)?);
            if within.is_some_and(|within| within != from.column) {
                return Err(Error::conflict(format!(
                    "that card is in `{}`; give that as `fromColumn`, or leave it out",
                    text::brief(&board.columns[from.column].head.name)
                )));
            }
            let above = self.after.map(|name| board.find_card(&name, Some(to))).transpose()?;
            if above.is_some_and(|above| above.column != to) {
                return Err(Error::conflict("the card to put it below is in another column"));
            }
            // Taking the card out of its column moves the later ones up.
            let is_earlier = |above: CardPosition| from.column == to && from.position <= above.position;
            let below = above.map(|above| above.position + usize::from(!is_earlier(above)));
            if self.keep_task != Some(true) {
                editor.follow_lane(from, to)?;
            }
            let at = editor.move_card(from, to, below.or(self.position));
            Ok(view(editor, at))
        })
        .await
    }

    /// Deletes a card from the board or its archive, and cancels its unfinished task.
    pub struct DeleteCard {
        /// Id or heading.
        #[serde(rename = "cardId")] pub card_id: String,
        pub project_id: Option<String>,
    }
    fn write(self, call) -> DeletedCard {
        let card = CardName::new(call, self.card_id);
        edit(call, self.project_id, move |editor| {
            let at = match card.find(editor.board(), None) {
                Err(error) if error.code == silica_events::ErrorCode::NotFound => {
                    let card = card.find_archived(editor.board()).map_err(|_| error)?;
                    editor.delete_archived(card.id.clone());
                    return Ok(DeletedCard { id: card.id.clone(), heading: card.face.heading.clone(), deleted: true });
                }
                found => found?,
            };
            let EditedCard { id, heading, .. } = view(editor, at);
            editor.delete_card(at).map(|()| DeletedCard { id, heading, deleted: true })
        })
        .await
    }

    /// Copies a card, without its comments and its task. The copy is just below it, or at the end of `toColumn`.
    #[serde(rename_all = "camelCase")]
    pub struct CopyCard {
        /// Id or heading.
        pub card_id: String,
        /// The copy's.
        pub heading: Option<String>,
        pub to_column: Option<String>,
        #[serde(rename = "project_id")] pub project_id: Option<String>,
    }
    fn write(self, call) -> EditedCard {
        let card = CardName::new(call, self.card_id);
        edit(call, self.project_id, move |editor| {
            let to = self.to_column.map(|name| editor.board().find_column(&name)).transpose()?;
            let at = editor.copy_card(card.find(editor.board(), None)?);
            let face = editor.board().card(at).face.clone();
            editor.update_card(at, CardContent { heading: self.heading.unwrap_or(face.heading), ..face })?;
            let at = to.map_or(at, |column| editor.move_card(at, column, None));
            Ok(view(editor, at))
        })
        .await
    }

    /// Moves a card to the board's archive and cancels its unfinished task, or puts an archived card back.
    pub struct ArchiveCard {
        /// Id or heading.
        #[serde(rename = "cardId")] pub card_id: String,
        /// Put it back on the board.
        pub restore: Option<bool>,
        pub project_id: Option<String>,
    }
    fn write(self, call) -> ArchivedCard {
        let card = CardName::new(call, self.card_id);
        edit(call, self.project_id, move |editor| {
            if self.restore == Some(true) {
                let at = editor.unarchive_card(card.find_archived(editor.board())?)?;
                return Ok(ArchivedCard { card: view(editor, at), archived: false });
            }
            let at = card.find(editor.board(), None)?;
            let card = EditedCard { task: None, ..view(editor, at) };
            editor.archive_card(at).map(|()| ArchivedCard { card, archived: true })
        })
        .await
    }
}

impl UpdateCard {
    fn apply_to(self, was: CardContent) -> CardContent {
        let link = |NewLink { url, title }| {
            let url = url.trim().to_owned();
            let known = was.links.iter().find(|link| link.url == url).cloned();
            let known = known.unwrap_or_else(|| CardLink { title: url.clone(), url, rest: None });
            CardLink { title: title.unwrap_or(known.title), ..known }
        };
        let blank_as_empty = |text: String| if text.trim().is_empty() { String::new() } else { text };
        let links = self.links.map(|links| links.into_iter().map(link).collect());
        CardContent {
            heading: self.heading.unwrap_or(was.heading),
            content: self.content.map_or(was.content, blank_as_empty),
            color: self.color.map_or(was.color, unless_none),
            image: self.image.map_or(was.image, unless_none),
            labels: self.labels.unwrap_or(was.labels),
            links: links.unwrap_or(was.links),
        }
    }
}

fn unless_none(text: String) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty() && !text.eq_ignore_ascii_case(NONE))
}

pub(super) fn view(editor: &BoardEditor<'_, '_, '_>, at: CardPosition) -> EditedCard {
    let (board, task) = (editor.board(), editor.task_of(at));
    EditedCard {
        id: board.card(at).id.clone(),
        heading: board.card(at).face.heading.clone(),
        column: board.columns[at.column].head.name.clone(),
        position: at.position,
        task: task.map(|task| EditedCardTask {
            id: task.id,
            status: task.status,
            assignee_id: task.assignee,
        }),
        ..EditedCard::default()
    }
}
