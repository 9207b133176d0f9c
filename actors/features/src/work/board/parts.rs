//! The parts of a board that are undone one by one: its cards, its columns, their order, and its title.

use std::{collections::HashSet, fmt, sync::Arc};

use silica_core::undo::Aspect;
use silica_events::{BoardEvent, BoardInfo, Card, ColumnInfo, Event, Record};

use super::Board;
use crate::work::{board_state::extras::due_of, project::Project, task};

/// A part stores the ids of this many parts before it, to find its position if some of them are gone.
const MOST_NEIGHBOURS: usize = 16;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    About,
    Column(String),
    Card(String),
    /// The colour that was chosen for a label.
    Label(String),
    /// The order of a column's cards, or with `None` that of the columns.
    Order(Option<String>),
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::About => f.write_str("title, description and tags"),
            Self::Column(id) | Self::Card(id) => f.write_str(id),
            Self::Label(label) => write!(f, "colour of the label {label}"),
            Self::Order(Some(column)) => write!(f, "order in {column}"),
            Self::Order(None) => f.write_str("order of columns"),
        }
    }
}

#[derive(Clone)]
pub(crate) enum State {
    About(BoardInfo),
    Column { head: ColumnInfo, among: ListPosition },
    Card { card: Arc<Card>, column: String, among: ListPosition },
    Archived(Arc<Card>),
    Label(Option<String>),
    Order(Vec<String>),
}

/// A position in a list, which can be found again after the list has changed.
#[derive(Clone)]
pub(crate) struct ListPosition {
    index: usize,
    /// The ids that came before it, nearest first.
    after: Vec<String>,
}

impl ListPosition {
    fn new<'a>(before: impl DoubleEndedIterator<Item = &'a String> + ExactSizeIterator) -> Self {
        Self { index: before.len(), after: before.rev().take(MOST_NEIGHBOURS).cloned().collect() }
    }

    /// Returns the matching index in the list with these ids.
    pub fn index_in<'a>(&self, ids: impl Iterator<Item = &'a String> + Clone) -> u32 {
        let neighbour = self.after.iter().find_map(|wanted| ids.clone().position(|id| id == wanted));
        neighbour.map_or(self.index - self.after.len(), |index| index + 1) as u32
    }
}

pub(crate) struct Parts;

impl Aspect for Parts {
    const KIND: &str = "board";
    type Entity = Project;
    type Key = Part;
    type Value = State;

    fn touched(Project { board, .. }: &Project, record: &Record) -> Vec<Part> {
        use BoardEvent as Is;
        let (card, column) = (|id: &String| Part::Card(id.clone()), |id: &String| Part::Column(id.clone()));
        match &record.event {
            Some(Event::Task(event)) => {
                let (id, columns) =
                    board.touched_by(task::subject(record.seq(), event), record.seq(), record.time());
                columns.into_iter().map(Part::Column).chain([Part::Card(id)]).collect()
            }
            Some(Event::Board(event)) => match event {
                Is::BoardOpened(opened) => (opened.columns.iter())
                    .flat_map(|(head, cards)| cards.iter().map(|one| card(&one.id)).chain([column(&head.id)]))
                    .collect(),
                Is::BoardDescribed(_) => vec![Part::About],
                Is::ColumnAdded(event) => vec![column(&event.column.id)],
                Is::ColumnChanged(event) => vec![column(&event.column.id)],
                Is::ColumnRemoved(event) => vec![column(&event.column)],
                Is::ColumnMoved(_) => vec![Part::Order(None)],
                Is::CardAdded(event) => vec![card(&event.card.id)],
                Is::CardChanged(event) => vec![card(&event.card)],
                Is::CardMoved(event) => vec![card(&event.card), Part::Order(Some(event.column.clone()))],
                Is::CardRemoved(event) => vec![card(&event.card)],
                Is::CardLinked(event) => vec![card(&event.card)],
                Is::CardArchived(event) => vec![card(&event.card)],
                Is::CardDueSet(event) => vec![card(&event.card)],
                Is::CommentAdded(event) => vec![card(&event.card)],
                Is::CommentChanged(event) => vec![card(&event.card)],
                Is::CommentRemoved(event) => vec![card(&event.card)],
                Is::LabelColored(event) => vec![Part::Label(event.label.clone())],
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    fn value(Project { board, .. }: &Project, part: &Part) -> Option<State> {
        Some(match part {
            Part::About => State::About(board.about.clone()),
            Part::Column(id) => {
                let (before, rest) = board.columns.split_at(board.column_index(id)?);
                State::Column {
                    head: rest.first()?.head.clone(),
                    among: ListPosition::new(before.iter().map(|column| &column.head.id)),
                }
            }
            Part::Card(id) => {
                let Some(at) = board.position_of(id) else {
                    return board.archived_card(id).cloned().map(State::Archived);
                };
                let column = &board.columns[at.column];
                let (before, rest) = column.cards.split_at(at.position);
                let among = ListPosition::new(before.iter().map(|card| &card.id));
                State::Card { card: Arc::clone(rest.first()?), column: column.head.id.clone(), among }
            }
            Part::Label(label) => State::Label(board.label_color(label)),
            Part::Order(column) => State::Order(board.order(column.as_deref()).unwrap_or_default()),
        })
    }

    fn same(one: &State, other: &State) -> bool {
        match (one, other) {
            (State::About(one), State::About(other)) => one == other,
            (State::Column { head: one, .. }, State::Column { head: other, .. }) => one == other,
            (State::Card { card: one, column: here, .. }, State::Card { card: other, column: there, .. }) => {
                here == there && same_card(one, other)
            }
            (State::Archived(one), State::Archived(other)) => same_card(one, other),
            (State::Label(one), State::Label(other)) => one == other,
            (State::Order(one), State::Order(other)) => {
                let (in_one, in_other): (HashSet<_>, HashSet<_>) =
                    (one.iter().collect(), other.iter().collect());
                one.iter()
                    .filter(|id| in_other.contains(id))
                    .eq(other.iter().filter(|id| in_one.contains(id)))
            }
            _ => false,
        }
    }
}

/// Whether two versions of a card are equal, apart from their times.
pub(super) fn same_card(one: &Card, other: &Card) -> bool {
    (&one.face, &one.comments, one.task, due_of(one))
        == (&other.face, &other.comments, other.task, due_of(other))
}

impl Board {
    /// Returns the ids of a column's cards, or with `None` those of the columns.
    pub(super) fn order(&self, column: Option<&str>) -> Option<Vec<String>> {
        Some(match column {
            Some(id) => {
                self.columns[self.column_index(id)?].cards.iter().map(|card| card.id.clone()).collect()
            }
            None => self.columns.iter().map(|column| column.head.id.clone()).collect(),
        })
    }
}
