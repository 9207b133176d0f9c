//! Which beings exist, and how each is set up.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use silica_events::{
    Batch, BeingCreated, BeingEvent, BeingId, BeingStatus, Draft, Event, Place, ProjectId, Record,
    SoulWritten, Stream, SwitchScope, Timestamp, TurnContext,
};
use silica_snapshots::Entity;

use crate::{Core, Error, Result, entities::Addressed, settings::Limits, text};

/// The name of the being that talks to the user.
pub const CURATOR: &str = "curator";
/// The soul that the curator is created with.
pub const CURATOR_SOUL: &str = include_str!("curator.md");
/// The id of the one user.
pub const USER: &str = "user-0";
const MAX_NAME_CHARS: usize = 64;

/// The list of all beings, and the tools that are switched off.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Directory {
    beings: BTreeMap<BeingId, Entry>,
    by_name: BTreeMap<String, BeingId>,
    switched_off: BTreeMap<SwitchScope, BTreeSet<String>>,
}

/// One being's entry in the directory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The being's id.
    pub id: BeingId,
    /// The being's name, which is also the name of its workspace.
    pub name: String,
    /// Whether the being is the curator.
    pub curator: bool,
    /// Whether the being is active, paused or retired.
    pub status: BeingStatus,
    /// The being's own model profile, if it has one.
    pub profile: Option<String>,
    /// When the being was created.
    pub created: Timestamp,
}

impl Entity for Directory {
    const VERSION: u32 = 1;

    fn apply(&mut self, record: &Record) {
        let Some(Event::Being(event)) = &record.event else { return };
        match event {
            BeingEvent::BeingCreated(BeingCreated { name, curator }) => {
                let (id, status, created) = (BeingId(record.seq()), BeingStatus::Active, record.time());
                self.by_name.insert(name.to_lowercase(), id);
                self.beings.insert(
                    id,
                    Entry { id, name: name.clone(), curator: *curator, status, profile: None, created },
                );
            }
            BeingEvent::BeingStatusChanged(changed) => {
                self.beings.entry(changed.being).and_modify(|entry| entry.status = changed.status);
            }
            BeingEvent::BeingModelChosen(chosen) => {
                self.beings.entry(chosen.being).and_modify(|entry| entry.profile.clone_from(&chosen.profile));
            }
            BeingEvent::ToolSwitched(switch) => {
                let off = self.switched_off.entry(switch.scope).or_default();
                if switch.on {
                    off.remove(&switch.name);
                } else {
                    off.insert(switch.name.clone());
                }
            }
            _ => {}
        }
    }
}

impl Addressed for Directory {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Directory
    }
}

impl Directory {
    /// Returns all beings, oldest first.
    pub fn beings(&self) -> impl DoubleEndedIterator<Item = &Entry> + ExactSizeIterator {
        self.beings.values()
    }

    /// The being with this id.
    pub fn get(&self, id: BeingId) -> Result<&Entry> {
        self.beings.get(&id).ok_or_else(|| self.unknown(&id.to_string()))
    }

    /// The being with this id, or this name in any letter case.
    pub fn find(&self, name: &str) -> Result<&Entry> {
        let name = name.trim();
        let id = name.parse().ok().or_else(|| self.by_name.get(&name.to_lowercase()).copied());
        id.and_then(|id| self.beings.get(&id)).ok_or_else(|| self.unknown(name))
    }

    /// The tools and `tool.action`s that are switched off in a scope.
    pub fn switched_off(&self, scope: SwitchScope) -> impl Iterator<Item = &str> {
        self.switched_off.get(&scope).into_iter().flatten().map(String::as_str)
    }

    /// Creates a being with its soul.
    pub fn create(&self, batch: &mut Batch<'_>, limits: &Limits, name: &str, soul: &str) -> Result<BeingId> {
        let name = name.trim();
        check_name(name)?;
        if let Some(taken) = self.by_name.get(&name.to_lowercase()) {
            let name = self.beings.get(taken).map_or(name, |entry| &entry.name);
            return Err(Error::conflict(format!(
                "{taken} is already called `{name}`; names are unique in any letter case, and a retired being keeps its own"
            )));
        }
        if self.beings.len() >= limits.beings.size() {
            return Err(Error::limit(format!("there are already {} beings (limits.beings)", limits.beings)));
        }
        let created = BeingCreated { name: name.to_owned(), curator: self.beings.is_empty() };
        let id = BeingId(batch.add(Draft::new(Stream::Directory, created)));
        write_soul(batch, limits, id, soul)?;
        Ok(id)
    }

    fn unknown(&self, name: &str) -> Error {
        let not_retired = self.beings().filter(|entry| entry.status != BeingStatus::Retired);
        let known = text::list(not_retired.map(|entry| &entry.name));
        Error::not_found(format!("there is no being `{}`; the beings are {known}", text::brief(name)))
    }
}

/// Gives a being a new soul.
pub fn write_soul(batch: &mut Batch<'_>, limits: &Limits, being: BeingId, soul: &str) -> Result<()> {
    if soul.trim().is_empty() {
        return Err(Error::invalid("the soul is empty; say who the being is and what it is for"));
    }
    if soul.len() > limits.message_bytes.size() {
        return Err(Error::limit(format!(
            "a soul has at most {} bytes (limits.message_bytes)",
            limits.message_bytes
        )));
    }
    batch.add(Draft::new(Stream::Being(being), SoulWritten { text: soul.to_owned() }));
    Ok(())
}

/// Finds projects by name. The core knows a project only by its id.
pub trait ProjectNames: Send + Sync {
    /// The project with this id or name.
    fn find(&self, core: &Core, name: &str) -> Result<ProjectId>;

    /// The project's folder, if it has one and the being may work in it now.
    fn folder(&self, core: &Core, project: ProjectId, being: BeingId) -> Result<Option<String>>;
}

impl Core {
    /// The project with this id or name.
    pub fn find_project(&self, name: &str) -> Result<ProjectId> {
        self.registry().get::<dyn ProjectNames>()?.find(self, name)
    }

    /// The context with its project's folder as the working folder, unless the user opened another, or the
    /// turn is in another person's conversation.
    pub fn in_project_folder(
        &self,
        being: BeingId,
        place: Option<Place>,
        context: &TurnContext,
    ) -> Result<TurnContext> {
        let is_personal = place.is_some_and(|place| place.person.is_some());
        let Some(project) = context.project.filter(|_| context.dir.is_none() && !is_personal) else {
            return Ok(context.clone());
        };
        let dir = self.registry().get::<dyn ProjectNames>()?.folder(self, project, being)?;
        Ok(TurnContext { dir, ..context.clone() })
    }

    /// The being with this id or name.
    pub fn find_being(&self, name: &str) -> Result<Entry> {
        self.entity::<Directory>(()).read(|directory| directory.find(name).cloned())?
    }

    /// The being with this id.
    pub fn being_entry(&self, id: BeingId) -> Result<Entry> {
        self.entity::<Directory>(()).read(|directory| directory.get(id).cloned())?
    }
}

pub(crate) async fn ensure_curator(core: &Core) -> Result<()> {
    let directory = core.entity::<Directory>(());
    if directory.read(|directory| directory.beings.is_empty())? {
        directory
            .decide(|directory, batch| directory.create(batch, &Limits::default(), CURATOR, CURATOR_SOUL))
            .await?;
    }
    Ok(())
}

/// Checks a being's name. It is used as a folder name and accepted in place of an id, so it must be safe as
/// both.
fn check_name(name: &str) -> Result<()> {
    let allowed = |c: char| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_' | '.');
    let well_formed = name.starts_with(char::is_alphanumeric) && name.chars().all(allowed);
    if !well_formed || name.chars().count() > MAX_NAME_CHARS || name.len() > 200 {
        return Err(Error::invalid(format!(
            "`{}` can't be a name: use up to {MAX_NAME_CHARS} letters, digits, spaces, `-`, `_` and `.`, and begin with a letter or digit",
            text::brief(name)
        )));
    }
    let lower = name.to_lowercase();
    let looks_like_id = lower.split_once('-').is_some_and(|(kind, number)| {
        ["user", "being", "project", "timer", "chat", "task"].contains(&kind) && number.parse::<u64>().is_ok()
    });
    if looks_like_id || ["all", "user"].contains(&lower.as_str()) {
        return Err(Error::invalid(format!(
            "`{name}` can't be a name, because it would be taken for an id; choose another"
        )));
    }
    Ok(())
}
