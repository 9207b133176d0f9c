//! What a turn was shown: where a destination first appeared, and which links it may follow.

use std::{collections::HashMap, path::Path, sync::Arc};

use percent_encoding::percent_decode_str;
use silica_events::{
    ApprovalReason, CallOutcome, Clearance, Envelope, Event, FileAttached, FileChanging, MessageReceived,
    ModelResponded, PathChange, PathsChanged, Payload, Permission, PermissionDecided, PermissionType, Record,
    Seq, ToolCalled, ToolFinished,
};

use super::{
    TextOrigins,
    addresses::{self, Link},
    history::{self, History},
    source,
};
use crate::{Core, Result, being::conversation, gate::resource};

/// A file counts as outside text if no being has written it within this many events.
const MAX_SEARCHED_EVENTS: u64 = 50_000;

/// The events that a call's author was shown, oldest first.
pub(super) struct Shown<'a> {
    core: &'a Core,
    turn: Seq,
    call: Seq,
    events: Vec<Envelope>,
    /// How many more links the turn may follow, once that has been counted.
    links_left: Option<usize>,
}

impl<'a> Shown<'a> {
    pub fn of(core: &'a Core, turn: Seq, call: Seq) -> Result<Self> {
        let (mut history, mut events) = (History::of(&core.log, call), Vec::new());
        while let Some(event) = history.next()? {
            events.push(event);
        }
        events.sort_by_key(|event| event.seq);
        Ok(Self { core, turn, call, events, links_left: None })
    }

    /// The oldest event that has a destination in it, apart from the model's own words.
    pub fn first_mention(&self, target: &Permission) -> Result<Option<Seq>> {
        let name = resource::as_recipient(target).resource;
        for event in
            self.events.iter().filter(|event| ![ToolCalled::KIND, ModelResponded::KIND].contains(&event.kind))
        {
            let text = text_of(&*self.core.log.record(event.seq)?).to_lowercase();
            let is_linked = || addresses::links(&text).iter().any(|link| link.host() == name);
            if text.contains(&name) && (addresses::names(&text, &name) || is_linked()) {
                return Ok(Some(event.seq));
            }
        }
        Ok(None)
    }

    /// The result in which a URL stands letter for letter, if the turn may follow one more link.
    ///
    /// A result doesn't count if the URL may be the model's own, which a tool has only given back.
    pub fn follow(&mut self, url: &str) -> Result<Option<Seq>> {
        let Some(wanted) = Link::parse(url) else { return Ok(None) };
        let mut found = None;
        for event in self.events.iter().filter(|event| event.seq != self.call) {
            let record = self.core.log.record(event.seq)?;
            let text = text_of(&record);
            if record.is::<ToolCalled>() && may_have_written(&text, &wanted) {
                break;
            }
            let has_link = || {
                text.to_lowercase().contains(wanted.host())
                    && addresses::links(&text).iter().any(|link| link.is(&wanted))
            };
            let is_relayed = event.kind == MessageReceived::KIND && source::is_relayed(self.core, event.seq)?;
            if (is_relayed || [ToolFinished::KIND, FileAttached::KIND].contains(&event.kind))
                && has_link()
                && self.is_from_outside(&record)?
            {
                found = Some(event.seq);
                break;
            }
        }
        if found.is_none() {
            return Ok(None);
        }
        let left = self.links_left.map_or_else(|| self.count_links_left(), Ok)?;
        self.links_left = Some(left.saturating_sub(1));
        Ok(found.filter(|_| left > 0))
    }

    /// Whether a result came from a site, from a tool that isn't built in, or from files that no being wrote. What a
    /// command or a script prints may be whatever the model made it print.
    fn is_from_outside(&self, result: &Record) -> Result<bool> {
        let log = &self.core.log;
        let Some(finished) = result.get::<ToolFinished>() else { return Ok(true) };
        let Some(call) = history::call_of(log, &result.envelope)? else { return Ok(false) };
        let (mut is_outside, mut paths) = (false, Vec::new());
        for record in self.decisions(&result.envelope, call.seq())? {
            let Some(PermissionDecided { call: of, inputs, .. }) = record.get() else { continue };
            match inputs.request.permission_type {
                _ if *of != call.seq() => {}
                PermissionType::Command => return Ok(false),
                PermissionType::Network | PermissionType::Function => is_outside = true,
                PermissionType::Filesystem => paths.push(inputs.request.resource.clone()),
                _ => {}
            }
        }
        let called = call.get::<ToolCalled>().map(|called| called.tool.as_str());
        let engine = self.core.registry().all::<TextOrigins>();
        is_outside |= engine.iter().flat_map(|it| it.page_tools).any(|name| Some(*name) == called);
        Ok(match &finished.outcome {
            CallOutcome::Error { .. } => false,
            CallOutcome::Result(_) if paths.is_empty() => is_outside,
            CallOutcome::Result(_) => !self.was_written(&paths, result.seq())?,
        })
    }

    /// Whether a call has changed one of these paths, or something in one.
    fn was_written(&self, paths: &[String], before: Seq) -> Result<bool> {
        let touches = |change: &PathChange| {
            let (PathChange::Set { path: changed, .. } | PathChange::Move { to: changed, .. }) = change;
            paths
                .iter()
                .any(|path| Path::new(changed).starts_with(path) || Path::new(path).starts_with(changed))
        };
        for seq in (before.0.saturating_sub(MAX_SEARCHED_EVENTS).max(1)..before.0).rev().map(Seq) {
            if [FileChanging::KIND, PathsChanged::KIND].contains(&self.core.log.envelope(seq)?.kind) {
                let record = self.core.log.record(seq)?;
                if record.get::<FileChanging>().is_some_and(|changing| touches(&changing.into()))
                    || record.get::<PathsChanged>().is_some_and(|changed| changed.changes.iter().any(touches))
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The decisions in an event's stream between `after` and that event.
    fn decisions(&self, until: &Envelope, after: Seq) -> Result<Vec<Arc<Record>>> {
        let mut decisions = Vec::new();
        for event in self.core.log.envelopes_back(until.stream, Some(until.seq))? {
            match event? {
                Envelope { seq, .. } if seq <= after => break,
                Envelope { seq, kind: PermissionDecided::KIND, .. } => {
                    decisions.push(self.core.log.record(seq)?)
                }
                _ => {}
            }
        }
        Ok(decisions)
    }

    fn count_links_left(&self) -> Result<usize> {
        // A call is decided again for each address and redirect, and its links count once.
        let mut followed = HashMap::new();
        for record in self.decisions(&self.core.log.envelope(self.call)?, self.turn)? {
            if let Some(PermissionDecided { call, inputs, .. }) = record.get()
                && let Some(ApprovalReason::Exposed(exposure)) = &inputs.demand
                && conversation::turn_of(&self.core.log, *call)? == Some(self.turn)
            {
                let links =
                    exposure.destinations.iter().filter(|to| matches!(to.cleared, Some(Clearance::Link(_))));
                let most = followed.entry(*call).or_insert(0);
                *most = links.count().max(*most);
            }
        }
        Ok(self.core.settings()?.limits.followed_links.size().saturating_sub(followed.values().sum()))
    }
}

/// Whether a call's arguments have a link's host, other than in the URL of another page there.
fn may_have_written(arguments: &str, wanted: &Link) -> bool {
    let host = wanted.host();
    arguments.lines().any(|line| {
        let mentions = percent_decode_str(line).decode_utf8_lossy().to_lowercase().matches(host).count();
        let is_other_page = |link: Link| link.host() == host && !link.is(wanted);
        mentions > usize::from(!line.contains(' ') && Link::parse(line).is_some_and(is_other_page))
    })
}

fn text_of(record: &Record) -> String {
    match (record.get::<ToolFinished>().map(|finished| &finished.outcome), record.get::<ToolCalled>()) {
        (Some(CallOutcome::Result(json)), _) => addresses::texts(&json.to_value()),
        (Some(CallOutcome::Error { message, .. }), _) => message.clone(),
        (_, Some(called)) => addresses::texts(&called.arguments.to_value()),
        _ => record.event.as_ref().and_then(Event::text).unwrap_or_default().to_owned(),
    }
}
