//! Beings, projects, boards and timers as they were after some event, rebuilt from the log without snapshots.
//!
//! A list is written as an object keyed by id, so that a difference names the item that changed.

use serde_json::{Map, Value, json};
use silica_core::{Core, Result, being::Being, directory::Directory, entities::Addressed, gate::Policy};
use silica_events::{BeingId, Event, Grantee, ProjectId, Seq, SwitchScope, TimerId, Timestamp};
use silica_features::{
    database::{self, Catalog, DatabaseOwner},
    memory::Memory,
    notes::{self, Notebook, NotebookOwner},
    roster::Roster,
    timer::{Timer, TimerView, Timers},
    work::{
        board::{Column, LoadedBoard},
        project::{Project, ProjectDetails},
        task::{TaskDetails, Tasks},
    },
};
use silica_snapshots::Replica;

/// A list has the newest of its items, up to this many or about this much text.
const MAX_ITEMS: usize = 10_000;
const MAX_LIST_BYTES: usize = 4 << 20;

/// The engine as of an event. Each view is `None` if the thing did not exist then.
pub struct PastState<'a> {
    pub core: &'a Core,
    pub at: Seq,
}

impl PastState<'_> {
    pub fn entity<E: Addressed>(&self, id: E::Id) -> Result<Replica<E>> {
        Ok(Replica::rebuild(&self.core.log, E::stream(id), self.at)?)
    }

    pub fn being(&self, id: BeingId) -> Result<Option<Value>> {
        let directory = self.entity::<Directory>(())?;
        let Ok(entry) = directory.state().get(id) else { return Ok(None) };
        let (being, timers) = (self.entity::<Being>(id)?, self.entity::<Timers>(())?);
        let (being, roster) = (being.state(), self.entity::<Roster>(())?);
        Ok(Some(json!({
            "name": entry.name,
            "status": entry.status,
            "profile": entry.profile,
            "soul": being.soul.map(|soul| self.text(soul)).transpose()?,
            "switched_off": Vec::from_iter(directory.state().switched_off(SwitchScope::Being(id))),
            "projects": Vec::from_iter(roster.state().joined_by(id).map(|listing| listing.id)),
            "selected_project": being.project,
            "conversation_steps": being.first.thread.steps.len(),
            "open_turns": Vec::from_iter(being.turns.keys()),
            "open_calls": Vec::from_iter(being.calls.keys()),
            "remembered": self.remembered(id)?,
            "memories": self.memories(id)?,
            "notes": self.notes(NotebookOwner::Being(id))?,
            "tasks": self.tasks(self.entity::<Tasks>(id)?.state())?,
            "timers": by_id(timers.state().of(id), |id| Ok((id, self.timer(id)?.into())))?,
            "tables": self.tables(DatabaseOwner::Being(id))?,
        })))
    }

    pub fn project(&self, id: ProjectId) -> Result<Option<Value>> {
        let roster = self.entity::<Roster>(())?;
        let Some(listing) = roster.state().get(id) else { return Ok(None) };
        let project = self.entity::<Project>(id)?;
        let mut shown = json!(ProjectDetails::of(self.core, listing, project.state())?);
        shown["task_counts"] = shown["tasks"].take();
        shown["tasks"] = self.tasks(&project.state().tasks)?;
        shown["board"] = self.board(id)?.into();
        shown["notes"] = self.notes(NotebookOwner::Project(id))?;
        shown["tables"] = self.tables(DatabaseOwner::Project(id))?;
        Ok(Some(shown))
    }

    pub fn board(&self, id: ProjectId) -> Result<Option<Value>> {
        if self.entity::<Roster>(())?.state().get(id).is_none() {
            return Ok(None);
        }
        let loaded = LoadedBoard::of_state(self.core, id, self.entity::<Project>(id)?.state())?;
        let board = &loaded.board;
        let columns = by_id(board.columns.iter(), |Column { head, cards }| {
            let headings = Vec::from_iter(cards.iter().map(|card| &card.face.heading));
            Ok((&head.id, json!({"name": head.name, "color": head.color, "cards": headings})))
        })?;
        let places = Vec::from_iter(board.positions());
        Ok(Some(json!({
            "title": board.about.name,
            "description": board.about.description,
            "tags": board.about.tags,
            "order": Vec::from_iter(board.columns.iter().map(|column| &column.head.name)),
            "columns": columns,
            "cards": by_id(places.into_iter(), |(place, card)| Ok((&card.id, json!(loaded.card(place)))))?,
        })))
    }

    pub fn timer(&self, id: TimerId) -> Result<Option<Value>> {
        let timer = self.entity::<Timer>(id)?;
        timer.state().set.map(|_| Ok(json!(TimerView::of(self.core, id, timer.state())?))).transpose()
    }

    fn text(&self, event: Seq) -> Result<Option<String>> {
        Ok(self.core.log.record(event)?.event.as_ref().and_then(Event::text).map(str::to_owned))
    }

    fn remembered(&self, being: BeingId) -> Result<Value> {
        let (policy, then) = (self.entity::<Policy>(())?, self.core.log.envelope(self.at)?.time);
        let answers =
            policy.state().remembered(then).filter(|(_, answer)| answer.to == Grantee::Being(being));
        by_id(answers, |(id, answer)| {
            Ok((
                id,
                json!({"scope": answer.scope, "terms": answer.terms, "allow": answer.allow, "expires": answer.expires}),
            ))
        })
    }

    fn memories(&self, being: BeingId) -> Result<Value> {
        let memory = self.entity::<Memory>(being.into())?;
        by_id(memory.state().within(Timestamp(i64::MIN)..=Timestamp(i64::MAX)), |(id, kept)| {
            Ok((id, json!({"key": kept.key, "content": self.text(id.0)?, "time": kept.time})))
        })
    }

    fn notes(&self, book: NotebookOwner) -> Result<Value> {
        by_id(self.entity::<Notebook>(book)?.state().headings(), |heading| {
            let mut shown = json!(notes::text_at(self.core, heading.written)?);
            (shown["page"], shown["version"]) = (heading.number.into(), heading.version.into());
            Ok((heading.id, shown))
        })
    }

    fn tasks(&self, tasks: &Tasks) -> Result<Value> {
        by_id(tasks.iter(), |task| Ok((task.id, json!(TaskDetails::of(self.core, task)?))))
    }

    fn tables(&self, holder: DatabaseOwner) -> Result<Value> {
        let catalog = self.entity::<Catalog>(holder)?;
        by_id(Vec::from_iter(catalog.state().tables()).into_iter(), |table| {
            Ok((&table.name, json!({"columns": database::describe(&table.columns), "rows": table.rows})))
        })
    }
}

/// Items, oldest first, as an object. If the oldest are left out, `omitted` says how many.
fn by_id<T, Id: ToString>(
    mut items: impl DoubleEndedIterator<Item = T>,
    show: impl Fn(T) -> Result<(Id, Value)>,
) -> Result<Value> {
    let (mut shown, mut bytes) = (Vec::new(), 0);
    while shown.len() < MAX_ITEMS
        && bytes < MAX_LIST_BYTES
        && let Some(item) = items.next_back()
    {
        let (id, value) = show(item)?;
        bytes += value.to_string().len();
        shown.push((id.to_string(), value));
    }
    shown
        .extend(Some(items.count()).filter(|&left| left > 0).map(|left| ("omitted".to_owned(), left.into())));
    Ok(Map::from_iter(shown.into_iter().rev()).into())
}
