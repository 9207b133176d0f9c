//! The state of a board.

pub(crate) mod extras;
mod find;
mod tasks;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use silica_events::{
    BoardEvent, BoardInfo, BoardOpened, Card, CardContent, ColumnInfo, ConversationId, Event, Hash, JsonText,
    Lane, ProjectOpened, Record, Seq, Timestamp,
};

use crate::work::task::Tasks;

pub use self::find::CardPosition;
pub(crate) use self::{
    find::same_name,
    tasks::{is_lesson, lane_named},
};

/// An id and a time count as this many bytes.
const ITEM_BYTES: usize = 100;

/// A kanban board. A copy shares its cards with the original.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Board {
    /// The board's id, which is empty until its project is opened.
    pub id: String,
    /// The board's title, description and tags.
    pub about: BoardInfo,
    /// The columns, from the left.
    pub columns: Vec<Column>,
    /// The archived cards, in the order in which they were archived.
    pub archive: Vec<Arc<Card>>,
    /// The board's own conversation, if it ever had one.
    pub(crate) conversation: Option<ConversationId>,
    /// Whether the board has had its `own_columns_kept`. Cards follow their tasks as events are applied, so a
    /// change to how they follow needs such an event to switch it on, or old logs would fold differently.
    pub(crate) keeps_own_columns: bool,
    /// When the board was created, in ISO 8601.
    pub created: String,
    /// When the board last changed, in ISO 8601.
    pub updated: String,
    /// The last event that changed it.
    pub version: Seq,
    /// An imported board's other fields.
    pub rest: Option<JsonText>,
    /// The size of all cards, kept current so that an edit need not measure them.
    pub(crate) card_bytes: usize,
}

/// A column and its cards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// The column's id, name and colour.
    pub head: ColumnInfo,
    /// The cards, from the top.
    pub cards: Vec<Arc<Card>>,
}

impl Board {
    /// Returns every card, column after column.
    pub fn cards(&self) -> impl Iterator<Item = &Card> {
        self.columns.iter().flat_map(|column| &column.cards).map(|card| &**card)
    }

    /// Counts the cards.
    pub fn count(&self) -> usize {
        self.columns.iter().map(|column| column.cards.len()).sum()
    }

    /// Returns the archive as a board with one column, so that its cards can be found and shown like others.
    pub(crate) fn archived(&self) -> Self {
        let head = ColumnInfo { name: "the archive".to_owned(), ..ColumnInfo::default() };
        Self {
            columns: vec![Column { head, cards: self.archive.clone() }],
            archive: Vec::new(),
            ..self.clone()
        }
    }

    /// Finds the archived card with exactly this id.
    pub(crate) fn archived_card(&self, id: &str) -> Option<&Arc<Card>> {
        self.archive.iter().find(|card| card.id == id)
    }

    /// Applies an event of the board's project. The event must already be applied to `tasks`.
    pub(crate) fn apply(&mut self, record: &Record, tasks: &Tasks) {
        let (seq, time) = (record.seq(), record.time());
        match &record.event {
            Some(Event::Board(event)) => self.apply_edit(seq, time, event),
            Some(Event::Task(event)) => self.follow(seq, time, event, tasks),
            Some(_) if record.is::<ProjectOpened>() => {
                self.id = fresh_id("board", &record.envelope.chain.to_string(), seq, time);
                self.created = time.to_string();
                for lane in [Lane::ToDo, Lane::InProgress, Lane::Done] {
                    self.column_for(lane, seq, time);
                }
                self.touch(seq, time);
            }
            _ => {}
        }
    }

    /// Applies an edit. An edit of a missing card or column changes nothing.
    pub(crate) fn apply_edit(&mut self, seq: Seq, time: Timestamp, event: &BoardEvent) {
        match event {
            BoardEvent::BoardOpened(opened) => self.open(seq, opened),
            BoardEvent::OwnColumnsKept(_) => self.keeps_own_columns = true,
            BoardEvent::BoardConversationOpened(opened) => self.conversation = Some(opened.conversation),
            _ => self.edit(time, event).into_iter().for_each(|()| self.touch(seq, time)),
        }
    }

    fn touch(&mut self, seq: Seq, time: Timestamp) {
        (self.version, self.updated) = (seq, time.to_string());
    }

    fn open(&mut self, version: Seq, opened: &BoardOpened) {
        let BoardOpened { id, about, created, updated, rest, columns } = opened.clone();
        let card_bytes = columns.iter().flat_map(|(_, cards)| cards).map(card_bytes).sum();
        let column =
            |(head, cards): (_, Vec<_>)| Column { head, cards: cards.into_iter().map(Arc::new).collect() };
        let mut columns: Vec<Column> = columns.into_iter().map(column).collect();
        let archive = columns.pop_if(|last| last.head.id.is_empty()).map(|it| it.cards).unwrap_or_default();
        *self = Self {
            id,
            about,
            columns,
            archive,
            created,
            updated,
            version,
            rest,
            card_bytes,
            ..Self::default()
        };
    }

    fn edit(&mut self, time: Timestamp, event: &BoardEvent) -> Option<()> {
        match event {
            BoardEvent::BoardDescribed(described) => self.about = described.about.clone(),
            BoardEvent::ColumnAdded(added) => {
                let column = Column { head: added.column.clone(), cards: Vec::new() };
                insert(&mut self.columns, added.position, column);
            }
            BoardEvent::ColumnChanged(changed) => {
                let index = self.column_index(&changed.column.id)?;
                self.columns[index].head = changed.column.clone();
            }
            BoardEvent::ColumnMoved(moved) => {
                let column = self.columns.remove(self.column_index(&moved.column)?);
                insert(&mut self.columns, moved.position, column);
            }
            BoardEvent::ColumnRemoved(removed) => {
                let index = self.column_index(&removed.column)?;
                self.columns[index].cards.is_empty().then(|| self.columns.remove(index))?;
            }
            BoardEvent::CardAdded(added) => {
                self.insert_card(self.column_index(&added.column)?, added.position, added.card.clone());
                self.remove_archived(&added.card.id);
            }
            BoardEvent::CardMoved(moved) => {
                self.move_card(
                    self.position_of(&moved.card)?,
                    self.column_index(&moved.column)?,
                    moved.position,
                );
            }
            BoardEvent::CardRemoved(removed) => match self.position_of(&removed.card) {
                Some(at) => self.remove_card(at),
                None => self.remove_archived(&removed.card)?,
            },
            BoardEvent::CardArchived(archived) => {
                let at = self.position_of(&archived.card)?;
                let from = Some(self.columns[at.column].head.id.as_str().into());
                self.edit_card(at, |card| extras::set_field(&mut card.rest, extras::ARCHIVED_FROM, from));
                self.archive.push(self.columns[at.column].cards.remove(at.position));
            }
            BoardEvent::CardDueSet(it) => {
                self.rewrite(&it.card, time, |card| extras::set_due(card, it.due.as_ref()))?
            }
            BoardEvent::LabelColored(it) => self.set_label_color(&it.label, it.color.as_deref()),
            BoardEvent::CommentChanged(it) => self.rewrite(&it.card, time, |card| {
                let known = card.comments.iter_mut().filter(|known| known.id == it.comment.id);
                known.for_each(|known| known.clone_from(&it.comment));
            })?,
            BoardEvent::CommentRemoved(it) => {
                self.rewrite(&it.card, time, |card| card.comments.retain(|known| known.id != it.comment))?
            }
            BoardEvent::CardChanged(it) => {
                self.rewrite(&it.card, time, |card| card.face = it.face.clone())?
            }
            BoardEvent::CardLinked(it) => self.rewrite(&it.card, time, |card| card.task = it.task)?,
            BoardEvent::CommentAdded(it) => {
                self.rewrite(&it.card, time, |card| {
                    insert(&mut card.comments, it.position, it.comment.clone())
                })?;
            }
            _ => return None,
        }
        Some(())
    }

    fn rewrite(&mut self, id: &str, time: Timestamp, edit: impl FnOnce(&mut Card)) -> Option<()> {
        self.edit_card(self.position_of(id)?, |card| {
            (card.updated, card.only_task) = (time.to_string(), false);
            edit(card);
        });
        Some(())
    }

    fn insert_card(&mut self, column: usize, position: u32, card: Card) {
        self.card_bytes += card_bytes(&card);
        insert(&mut self.columns[column].cards, position, Arc::new(card));
    }

    fn edit_card(&mut self, at: CardPosition, edit: impl FnOnce(&mut Card)) {
        let card = Arc::make_mut(&mut self.columns[at.column].cards[at.position]);
        self.card_bytes -= card_bytes(card);
        edit(card);
        self.card_bytes += card_bytes(card);
    }

    fn move_card(&mut self, from: CardPosition, column: usize, position: u32) {
        let card = self.columns[from.column].cards.remove(from.position);
        insert(&mut self.columns[column].cards, position, card);
    }

    fn remove_archived(&mut self, id: &str) -> Option<()> {
        let card = self.archive.remove(self.archive.iter().position(|card| card.id == id)?);
        self.card_bytes -= card_bytes(&card);
        Some(())
    }

    fn remove_card(&mut self, at: CardPosition) {
        self.card_bytes -= card_bytes(&self.columns[at.column].cards.remove(at.position));
    }
}

fn insert<T>(list: &mut Vec<T>, position: u32, item: T) {
    list.insert(list.len().min(position as usize), item);
}

/// Returns the size that a card counts as for `limits.board_bytes`.
pub(crate) fn card_bytes(card: &Card) -> usize {
    let CardContent { heading, content, image, labels, links, .. } = &card.face;
    let comments =
        card.comments.iter().map(|comment| ITEM_BYTES + comment.text.len() + rest_bytes(&comment.rest));
    let links = links.iter().map(|link| link.url.len() + link.title.len() + rest_bytes(&link.rest));
    let texts = [heading, content].into_iter().chain(image).chain(labels).map(String::len);
    ITEM_BYTES + rest_bytes(&card.rest) + texts.chain(comments).chain(links).sum::<usize>()
}

pub(crate) fn rest_bytes(rest: &Option<JsonText>) -> usize {
    rest.as_ref().map_or(0, |rest| rest.as_str().len())
}

/// Generates an id in the board file's form. It is a hash, since deciding and applying have no randomness.
pub(crate) fn fresh_id(kind: &str, within: &str, seq: Seq, time: Timestamp) -> String {
    format!("{kind}-{}", Hash::of(format!("{kind} {within} {seq} {}", time.0).as_bytes()))
}
