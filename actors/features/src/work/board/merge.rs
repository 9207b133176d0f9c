//! Merging the changes that maintainers made to a published board. The later write wins, and the user is told
//! of the other.
//!
//! They change only the board. No task is started, ended or answered from outside.

use std::collections::HashMap;

use silica_core::{Core, Result, directory::CURATOR, inbox, text};
use silica_events::{
    BoardEvent, BoardInfo, BoardMerged, Card, CardAdded, CardChanged, CardDueSet, CardMoved, CardRemoved,
    Chain, ColumnAdded, ColumnInfo, Comment, CommentAdded, CommentChanged, CommentRemoved, Draft, Event,
    MergedChange, NoticePosted, Owner, ProjectId, Seq, Stream, Topic,
};

use super::{BoardEditor, CardPosition, checks};
use crate::work::{
    board_state::extras,
    project::{Project, ProjectContext, ProjectTransaction},
    task::Author,
};

/// The key under which writes to the board's title, description, tags and label colours are timed.
const ABOUT: &str = "";
/// A maintainer who replaces a card's text this soon after it was written here may not have seen it.
const UNSEEN_MS: u64 = 10 * 60_000;
const MOST_QUOTED_BYTES: usize = 16 << 10;

/// What was last written in this home, by the id of its card or column.
#[derive(Default)]
struct OwnWrites {
    times: HashMap<String, u64>,
    /// The event that wrote a card's present text, and its time. It is `None` if a merge did.
    texts: HashMap<String, Option<(Seq, u64)>>,
}

impl OwnWrites {
    fn precede(&self, id: &str, at_ms: u64) -> bool {
        self.times.get(id).is_none_or(|&own| own < at_ms)
    }
}

/// A maintainer's change.
#[derive(Debug, Clone)]
pub struct Change {
    /// What is recorded of it.
    pub record: MergedChange,
    /// What it does.
    pub edits: Vec<Edit>,
}

/// One edit of a change. Cards and columns are named by their ids.
#[derive(Debug, Clone)]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum Edit {
    /// The board's title, description and tags.
    Describe(BoardInfo),
    /// A column is added or changed. An empty name keeps the one that it has.
    Column(ColumnInfo),
    /// These columns come first, in this order.
    Order(Vec<String>),
    /// A column is removed, unless it still has cards.
    RemoveColumn(String),
    /// A card is added or changed, and put at this rank of a column.
    Card { card: Box<Card>, column: ColumnInfo, rank: usize },
    /// A card is removed.
    RemoveCard(String),
    /// A comment is added to a card, or replaces an earlier version by the same key.
    Comment { card: String, comment: Comment },
    /// A comment is removed, unless another version has replaced this one.
    RemoveComment { card: String, comment: Comment },
    /// A label gets a colour.
    LabelColor { label: String, color: String },
}

/// Applies changes, oldest first, and records them. Returns false if the board changed meanwhile, and nothing was done.
pub async fn merge(core: &Core, project: ProjectId, changes: Vec<Change>) -> Result<bool> {
    let (entity, context) = (core.entity::<Project>(project), ProjectContext::gather(core, project)?);
    let before = entity.read(|project| project.board.version)?;
    let since = changes.iter().map(|change| change.record.at_ms).min().unwrap_or(u64::MAX);
    let reader = core.clone();
    let written = silica_core::blocking::blocking(move || {
        own_writes(&reader, project, since.saturating_sub(UNSEEN_MS))
    })
    .await?;
    let author = Author::engine(core, core.find_being(CURATOR)?.id, Chain { root: Seq::START, hops: 0 })?;
    entity
        .decide_patiently(move |state, batch| {
            if state.board.version != before {
                return Ok(false);
            }
            let merged = BoardMerged {
                project,
                changes: changes.iter().map(|it| it.record.clone()).collect(),
                before,
            };
            let merged = batch.add(Draft::new(Stream::Relays, merged).owned_by(Owner::Project(project)));
            batch.set_cause(merged);
            let author = Author { chain: Chain { root: merged, hops: 0 }, ..author };
            let mut conflicts = Vec::new();
            let (_, refused) = ProjectTransaction::decide(state, batch, author, context, |change| {
                change.check_writable()?;
                BoardEditor::run(change, &state.board, |editor| {
                    let edits = changes
                        .into_iter()
                        .flat_map(|it| it.edits.into_iter().map(move |edit| (it.record.at_ms, edit)));
                    let apply = |(at_ms, edit)| {
                        conflicts.extend(editor.conflict(&edit, at_ms, &written));
                        editor.merge(edit, |id| written.precede(id, at_ms)).err()
                    };
                    Ok(edits.filter_map(apply).map(|error| error.message).collect::<Vec<_>>())
                })
            })?;
            for conflict in conflicts {
                let text = format!("Two changes to the board of {project} crossed. {conflict}");
                let notice = NoticePosted { being: None, topic: Topic::Failure, text };
                batch.add(Draft::new(Stream::Inbox, notice).owned_by(Owner::Project(project)));
            }
            if !refused.is_empty() {
                let text = format!(
                    "Some changes by maintainers of the board of {project} were left out: {}",
                    text::list(refused)
                );
                inbox::post(batch, merged, None, Topic::Failure, text);
            }
            Ok(true)
        })
        .await
}

/// When each card and column was last changed in this home, if that was after `since`.
fn own_writes(core: &Core, project: ProjectId, since: u64) -> Result<OwnWrites> {
    let mut written = OwnWrites::default();
    for record in core.log.stream_back(Stream::Project(project)) {
        let record = record?;
        let at_ms = u64::try_from(record.time().0).unwrap_or_default();
        let id = match &record.event {
            _ if at_ms < since => break,
            Some(Event::Board(BoardEvent::BoardDescribed(_) | BoardEvent::LabelColored(_))) => ABOUT,
            Some(Event::Board(BoardEvent::ColumnChanged(it))) => &it.column.id,
            Some(Event::Board(BoardEvent::ColumnMoved(it))) => &it.column,
            Some(Event::Board(BoardEvent::ColumnRemoved(it))) => &it.column,
            Some(Event::Board(BoardEvent::ColumnAdded(it))) => &it.column.id,
            Some(Event::Board(BoardEvent::CardChanged(CardChanged { card, .. })))
            | Some(Event::Board(BoardEvent::CardMoved(CardMoved { card, .. })))
            | Some(Event::Board(BoardEvent::CardDueSet(CardDueSet { card, .. })))
            | Some(Event::Board(BoardEvent::CardRemoved(CardRemoved { card }))) => card,
            _ => continue,
        };
        let cause = record.envelope.cause.map(|cause| core.log.record(cause)).transpose()?;
        let is_own = !cause.is_some_and(|cause| cause.is::<BoardMerged>());
        if is_own {
            written.times.entry(id.to_owned()).or_insert(at_ms);
        }
        if record.is::<CardChanged>() {
            written.texts.entry(id.to_owned()).or_insert(is_own.then_some((record.seq(), at_ms)));
        }
    }
    Ok(written)
}

impl BoardEditor<'_, '_, '_> {
    /// Says what is lost if an edit is merged now: the edit itself, or a text that its maintainer may not have seen.
    fn conflict(&self, edit: &Edit, at_ms: u64, written: &OwnWrites) -> Option<String> {
        let theirs = match edit {
            Edit::Describe(about) if !written.precede(ABOUT, at_ms) && *about != self.board.about => {
                format!(
                    "the title and description:\n\n{}\n\n{}",
                    about.name.as_deref().unwrap_or_default(),
                    about.description
                )
            }
            Edit::Column(theirs) if !written.precede(&theirs.id, at_ms) && !theirs.name.is_empty() => {
                let own = &self.board.columns[self.board.column_index(&theirs.id)?].head.name;
                (*own != theirs.name).then(|| format!("the name of the column \"{own}\": {}", theirs.name))?
            }
            Edit::Card { card, column, .. } => {
                let at = self.board.position_of(&card.id)?;
                let (own, face) = (&self.board.card(at).face, &card.face);
                let name = text::brief(&own.heading);
                if written.precede(&card.id, at_ms) {
                    let (event, own_ms) = (*written.texts.get(&card.id)?)?;
                    return (own != face && at_ms.saturating_sub(own_ms) < UNSEEN_MS).then(|| {
                        format!("A maintainer replaced the card \"{name}\". Its history has your version, at event {event}.")
                    });
                }
                if own == face && self.board.columns[at.column].head.id == column.id {
                    return None;
                }
                format!("the card \"{name}\":\n\n{}\n\n{}", face.heading, face.content)
            }
            _ => return None,
        };
        Some(format!(
            "Yours was later, and stays. A maintainer had this as {}",
            text::head(theirs.trim_end(), MOST_QUOTED_BYTES)
        ))
    }

    /// `is_later` says whether the edit was made after this home's last write to a card or column.
    fn merge(&mut self, edit: Edit, is_later: impl Fn(&str) -> bool) -> Result<()> {
        match edit {
            Edit::Describe(BoardInfo { name, description, tags }) if is_later(ABOUT) => {
                self.describe(name.as_deref(), Some(description), Some(&tags))?;
            }
            Edit::Column(column) if is_later(&column.id) => match self.board.column_index(&column.id) {
                Some(index) => {
                    let name = Some(column.name.as_str()).filter(|name| !name.trim().is_empty());
                    self.update_column(
                        index,
                        name,
                        column.color.as_deref().filter(|it| checks::color(it).is_ok()),
                        None,
                    )?;
                }
                None => drop(self.add_named_column(column)?),
            },
            Edit::Order(ids) if ids.iter().all(|id| is_later(id)) => {
                let known: Vec<&String> =
                    ids.iter().filter(|id| self.board.column_index(id).is_some()).collect();
                for (position, id) in known.into_iter().enumerate() {
                    self.update_column(
                        self.board.column_index(id).unwrap_or(position),
                        None,
                        None,
                        Some(position),
                    )?;
                }
            }
            Edit::RemoveColumn(id) if is_later(&id) => {
                self.board.column_index(&id).map_or(Ok(()), |index| self.delete_column(index, None))?;
            }
            Edit::Card { card, column, rank } if is_later(&card.id) => self.put_card(*card, column, rank)?,
            Edit::RemoveCard(card) if self.board.position_of(&card).is_some() => {
                self.emit(CardRemoved { card })
            }
            Edit::Comment { card, comment } => self.put_comment(card, comment)?,
            Edit::RemoveComment { card, comment }
                if self
                    .board
                    .position_of(&card)
                    .is_some_and(|at| self.board.card(at).comments.contains(&comment)) =>
            {
                self.emit(CommentRemoved { card, comment: comment.id });
            }
            Edit::LabelColor { label, color } if is_later(ABOUT) => self.color_label(&label, Some(&color))?,
            _ => {}
        }
        Ok(())
    }

    fn put_comment(&mut self, card: String, mut comment: Comment) -> Result<()> {
        checks::size(self.limits(), "a comment", &comment.text)?;
        let Some(comments) = self.board.position_of(&card).map(|at| &self.board.card(at).comments) else {
            return Ok(());
        };
        let signer = |comment: &Comment| extras::field(&comment.rest, "author");
        match comments.iter().find(|known| known.id == comment.id) {
            None => self.emit(CommentAdded { position: comments.len() as u32, card, comment }),
            Some(known)
                if known.by.is_none() && signer(known) == signer(&comment) && known.text != comment.text =>
            {
                let edited = std::mem::replace(&mut comment.created, known.created.clone());
                if extras::field(&comment.rest, extras::EDITED_AT).is_null() {
                    extras::set_field(&mut comment.rest, extras::EDITED_AT, Some(edited.into()));
                }
                self.emit(CommentChanged { card, comment });
            }
            Some(_) => {}
        }
        Ok(())
    }

    fn put_card(&mut self, mut card: Card, column: ColumnInfo, rank: usize) -> Result<()> {
        let was = self.board.position_of(&card.id).map(|at| (at, self.board.card(at).face.clone()));
        card.face = checks::face(self.limits(), card.face, was.as_ref().map(|(_, face)| face))?;
        let known = self.board.column_index(&column.id).or_else(|| self.board.find_column(&column.name).ok());
        let index = known.map_or_else(|| self.add_named_column(column), Ok)?;
        let to = &self.board.columns[index];
        let end = to.cards.len() - usize::from(was.as_ref().is_some_and(|(at, _)| at.column == index));
        let (column, position) = (to.head.id.clone(), rank.min(end));
        match was {
            None => self.emit(CardAdded { card, column, position: position as u32 }),
            Some((at, face)) => {
                // A client that knows no due dates sends none, which must not remove the card's.
                extras::due_of(&card).into_iter().for_each(|due| self.set_due(at, Some(due)));
                if face != card.face {
                    self.emit(CardChanged { card: card.id.clone(), face: card.face });
                }
                if at != (CardPosition { column: index, position }) {
                    self.emit(CardMoved { card: card.id, column, position: position as u32 });
                }
            }
        }
        Ok(())
    }

    /// Adds a column under the id that its maintainer gave it, and returns its index.
    fn add_named_column(&mut self, ColumnInfo { id, name, color, .. }: ColumnInfo) -> Result<usize> {
        let (id, name) = (checks::name("a column's id", &id)?, checks::name("a column's name", &name)?);
        let (color, position) =
            (color.and_then(|color| checks::color(&color).ok()), self.board.columns.len());
        self.emit(ColumnAdded {
            column: ColumnInfo { id, name, color, lane: None, rest: None },
            position: position as u32,
        });
        Ok(position)
    }
}
