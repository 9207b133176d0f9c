//! Which triggers there are.

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};
use silica_core::{Core, Error, Result, entities::Addressed, gate::Policy, settings::Limits, text};
use silica_events::{
    AnswerRevoked, Batch, Draft, FilesNoted, GrantAdded, Grantee, NeededBy, Record, SeenFile, Seq, Stream,
    TriggerAdded, TriggerId, TriggerRemoved,
};
use silica_snapshots::Entity;

const MAX_NAME_CHARS: usize = 64;
const MAX_MESSAGE_BYTES: usize = 32 << 10;

/// The triggers that were not removed.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Triggers {
    all: BTreeMap<TriggerId, TriggerAdded>,
}

impl Entity for Triggers {
    const VERSION: u32 = 1;

    fn apply(&mut self, record: &Record) {
        self.all.extend(record.get::<TriggerAdded>().map(|added| (TriggerId(record.seq()), added.clone())));
        if let Some(removed) = record.get::<TriggerRemoved>() {
            self.all.remove(&removed.trigger);
        }
    }
}

impl Addressed for Triggers {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Triggers
    }
}

impl Triggers {
    /// Every trigger, oldest first.
    pub fn all(&self) -> &BTreeMap<TriggerId, TriggerAdded> {
        &self.all
    }

    /// The trigger with this id or name.
    pub fn find(&self, name: &str) -> Result<TriggerId> {
        let (name, id) = (name.trim(), name.trim().parse::<TriggerId>().ok());
        let found =
            self.all.iter().find(|(own, added)| Some(**own) == id || text::same_name(&added.name, name));
        found.map(|(id, _)| *id).ok_or_else(|| {
            let known = text::list(self.all.values().map(|added| &added.name));
            Error::not_found(format!("there is no trigger `{}`; the triggers are {known}", text::brief(name)))
        })
    }

    /// Adds a trigger. `present` are the files that are to wake nobody, and `grant` lets the being read the folder.
    pub fn add(
        &self,
        batch: &mut Batch<'_>,
        limits: &Limits,
        added: TriggerAdded,
        (present, grant): (Vec<SeenFile>, Option<GrantAdded>),
    ) -> Result<TriggerId> {
        let TriggerAdded { name, message, .. } = &added;
        if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) || name.contains(char::is_control) {
            return Err(Error::invalid(format!(
                "a trigger's name has 1 to {MAX_NAME_CHARS} characters, on one line"
            )));
        } else if name.parse::<TriggerId>().is_ok() {
            return Err(Error::invalid(format!("`{name}` would be taken for an id; choose another name")));
        } else if self.find(name).is_ok() {
            return Err(Error::conflict(format!("there is already a trigger called `{name}`")));
        } else if message.is_empty() {
            return Err(Error::invalid("the message is empty; say what the being is to do each time"));
        } else if message.len() > MAX_MESSAGE_BYTES {
            return Err(Error::limit(format!("a trigger's message has at most {MAX_MESSAGE_BYTES} bytes")));
        } else if self.all.len() >= limits.triggers.size() {
            return Err(Error::limit(format!(
                "there are already {} triggers (limits.triggers)",
                limits.triggers
            )));
        }
        let id = TriggerId(batch.add(Draft::new(Stream::Triggers, added)));
        if let Some(grant) = grant {
            batch.add(Draft::new(Stream::Policy, grant));
        }
        if !present.is_empty() {
            let noted = FilesNoted { files: present, gone: Vec::new() };
            batch.add(Draft::new(Stream::Trigger(id), noted).caused_by(id.0));
        }
        Ok(id)
    }
}

/// Removes a trigger, and the grant to read its folder unless another of the being's triggers needs that.
pub async fn remove(core: &Core, id: TriggerId, cause: Option<Seq>) -> Result<()> {
    let record = core.log.record(id.0)?;
    let (Some(added), now) = (record.get::<TriggerAdded>().cloned(), core.clock().now()) else {
        return Ok(());
    };
    let dir = added.dir.as_ref().map(|dir| core.lineage().relocate(id.0, Path::new(dir), core.home.root()));
    let grant = core.entity::<Policy>(()).read(|policy| {
        let mut grants =
            policy.remembered(now).filter(|(_, it)| it.terms.needed_by == Some(NeededBy::Trigger));
        let to = Grantee::Being(added.being);
        grants
            .find(|(_, it)| it.to == to && dir.as_deref() == Some(Path::new(&it.scope.resource)))
            .map(|(id, _)| id)
    })?;
    let remove = move |list: &Triggers, batch: &mut Batch<'_>| {
        if list.all.contains_key(&id) {
            batch.add(Draft::new(Stream::Triggers, TriggerRemoved { trigger: id }).caused_by(cause));
            let alike =
                list.all.values().filter(|it| (it.being, &it.dir) == (added.being, &added.dir)).count();
            if let Some(answer) = grant.filter(|_| alike == 1) {
                batch.add(Draft::new(Stream::Policy, AnswerRevoked { answer }).caused_by(cause));
            }
        }
        Ok(())
    };
    core.entity::<Triggers>(()).decide(remove).await
}
