//! A being, project, board or timer as of an event or a time.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use silica_core::{Core, Error, Result, text};
use silica_events::{BeingId, Owner, ProjectId, Seq, TimerId, TimerSet, Timestamp};
use silica_features::{
    roster::Roster,
    timer::{Timer, Timers},
};

use crate::{
    audit::{Difference, Progress, ProgressReporter, diff, past::PastState, scope},
    commands::{Command, Context, with_progress},
};

/// A point in the history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Moment {
    /// Just after this event.
    Event(Seq),
    /// A time, the end of a date, or a span back from now such as `2h`. Digits alone are an event.
    Text(String),
}

/// Rebuilds a being, project, board or timer as of an earlier point.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ShowState {
    /// Its id or name. `being:`, `project:` or `timer:` before it says which is meant, and `board:` before
    /// a project's that it is the board.
    pub name: String,
    /// The point in the history; now by default.
    pub at: Option<Moment>,
    /// Another point, to list what differs from then.
    pub from: Option<Moment>,
}

impl ShowState {
    /// As it is now.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), at: None, from: None }
    }
}

/// A being, project, board or timer as of an earlier point.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShownState {
    /// `being`, `project`, `board` or `timer`.
    pub kind: String,
    /// Its id; for a board, its project's.
    pub id: String,
    /// The last event that counts.
    pub at: Seq,
    /// When that happened.
    pub time: Timestamp,
    /// Its state.
    pub state: Value,
    /// The event that `changes` start from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Seq>,
    /// What differs from then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Difference>>,
}

#[derive(Clone, Copy)]
enum Target {
    Being(BeingId),
    Project(ProjectId),
    Board(ProjectId),
    Timer(TimerId),
}

impl Command for ShowState {
    const METHOD: &'static str = "audit.state";
    type Output = ShownState;
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<ShownState> {
        with_progress(context, move |core, reporter| self.show(core, reporter)).await
    }
}

impl ShowState {
    fn show(self, core: &Core, reporter: &mut ProgressReporter) -> Result<ShownState> {
        let at = self.at.map_or(Ok(core.log.head()), |at| at.event(core))?;
        let past = PastState { core, at };
        reporter.begin(&format!("rebuilding it as of event {at}"), 0);
        let target = Target::find(&past, self.name.trim())?;
        let (kind, id) = target.label();
        let state = target
            .view(&past)?
            .ok_or_else(|| Error::not_found(format!("{id} did not exist yet at event {at}")))?;
        let from = self.from.map(|from| from.event(core)).transpose()?;
        let earlier = from.map(|at| {
            reporter.begin(&format!("rebuilding it as of event {at}"), 0);
            target.view(&PastState { core, at })
        });
        let earlier = earlier.transpose()?;
        let changes = earlier.map(|earlier| diff::between(&earlier.unwrap_or_else(|| json!({})), &state));
        Ok(ShownState {
            kind: kind.to_owned(),
            id,
            at,
            time: core.log.envelope(at)?.time,
            state,
            from,
            changes,
        })
    }
}

impl Moment {
    /// The last event up to it.
    pub(crate) fn event(&self, core: &Core) -> Result<Seq> {
        let seq = match self {
            Self::Event(seq) => *seq,
            Self::Text(text) => match text.trim().trim_start_matches('#').parse() {
                Ok(seq) => Seq(seq),
                Err(_) => {
                    return last_until(core, scope::end_of(core, text, silica_core::when::zone(core)?)?);
                }
            },
        };
        if seq == Seq::START || seq > core.log.head() {
            return Err(Error::not_found(format!(
                "there is no event {seq}; they go from 1 to {}",
                core.log.head()
            )));
        }
        Ok(seq)
    }
}

/// A binary search, which assumes that times rise along the log. Where the clock was set back, a time came twice,
/// and either may be found.
fn last_until(core: &Core, time: Timestamp) -> Result<Seq> {
    let (mut low, mut high) = (0, core.log.head().0);
    while low < high {
        let middle = (low + high).div_ceil(2);
        if core.log.envelope(Seq(middle))?.time <= time { low = middle } else { high = middle - 1 }
    }
    if low == 0 {
        let first = core.log.envelope(Seq(1))?.time;
        return Err(Error::not_found(format!("nothing had happened by {time}; the log begins at {first}")));
    }
    Ok(Seq(low))
}

impl Target {
    fn find(past: &PastState<'_>, name: &str) -> Result<Self> {
        let (kind, rest) = name.split_once(':').map_or(("", name), |(kind, rest)| (kind, rest.trim()));
        let being = |name| past.core.find_being(name).map(|entry| Self::Being(entry.id));
        match kind {
            "being" => return being(rest),
            "project" => return project(past, rest).map(Self::Project),
            "board" => return project(past, rest).map(Self::Board),
            "timer" => return timer(past, rest).map(Self::Timer),
            _ => {}
        }
        if name.parse::<ProjectId>().is_ok() {
            return project(past, name).map(Self::Project);
        }
        let tried = [being(name), project(past, name).map(Self::Project), timer(past, name).map(Self::Timer)];
        let is_absent = |error: &Error| error.code == silica_events::ErrorCode::NotFound;
        let found = tried.into_iter().filter(|found| !found.as_ref().is_err_and(is_absent));
        match found.collect::<Result<Vec<Self>>>()?.as_slice() {
            [only] => Ok(*only),
            [] => {
                Err(Error::not_found(format!("no being, project or timer is called `{}`", text::brief(name))))
            }
            several => {
                let ids = text::list(several.iter().map(|target| target.label().1));
                Err(Error::ambiguous(format!("`{}` could be {ids}; give the id", text::brief(name))))
            }
        }
    }

    fn label(self) -> (&'static str, String) {
        match self {
            Self::Being(id) => ("being", id.to_string()),
            Self::Project(id) => ("project", id.to_string()),
            Self::Board(id) => ("board", id.to_string()),
            Self::Timer(id) => ("timer", id.to_string()),
        }
    }

    fn view(self, past: &PastState<'_>) -> Result<Option<Value>> {
        match self {
            Self::Being(id) => past.being(id),
            Self::Project(id) => past.project(id),
            Self::Board(id) => past.board(id),
            Self::Timer(id) => past.timer(id),
        }
    }
}

/// By the name that it had then, or else by the one that it has now.
fn project(past: &PastState<'_>, name: &str) -> Result<ProjectId> {
    if let Some(id) = name.parse().ok().filter(|&id| past.core.log.is_erased(Owner::Project(id))) {
        return Err(Error::not_found(format!("{id} was destroyed, and all that it ever held is erased")));
    }
    let then = past.entity::<Roster>(())?.state().find(name, None).map(|listing| listing.id);
    then.or_else(|_| silica_features::work::board::find_project(past.core, name))
}

/// By its id, or by its name if it had not ended then or has not now.
fn timer(past: &PastState<'_>, name: &str) -> Result<TimerId> {
    let core = past.core;
    let set_of = |id| -> Result<Option<TimerSet>> {
        let set = core.entity::<Timer>(id).read(|timer| timer.set)?;
        Ok(set.map(|set| core.log.record(set)).transpose()?.and_then(|record| record.get().cloned()))
    };
    let mut ids = match name.parse() {
        Ok(id) => vec![id],
        Err(_) => {
            let now: Vec<TimerId> = core.entity::<Timers>(()).read(|timers| timers.all().collect())?;
            past.entity::<Timers>(())?.state().all().chain(now).collect()
        }
    };
    ids.sort_unstable();
    ids.dedup();
    let mut found = Vec::new();
    for id in ids {
        let is_called = |set: TimerSet| set.name.is_some_and(|own| own.to_lowercase() == name.to_lowercase());
        found.extend(set_of(id)?.is_some_and(|set| id.to_string() == name || is_called(set)).then_some(id));
    }
    match found.as_slice() {
        [only] => Ok(*only),
        [] => Err(Error::not_found(format!("there is no timer `{}`", text::brief(name)))),
        several => {
            let ids = text::list(several.iter().map(TimerId::to_string));
            Err(Error::ambiguous(format!("`{}` could be {ids}; give the id", text::brief(name))))
        }
    }
}
