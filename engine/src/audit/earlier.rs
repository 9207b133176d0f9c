//! What a log of release 0.1.0 tells of what left. That release recorded no `data_sent`, so one is made up from
//! its requests, decisions and calls.

use std::collections::{HashMap, HashSet};

use silica_core::{Core, Result, outbound::Meter};
use silica_events::{
    BeingId, BoardRelayed, DataSent, EffectStarted, Envelope, Kind, Measure, MessageReceived, ModelRequested,
    NotificationSent, Owner, Payload, PermissionDecided, PermissionType, ProjectId, Record, Seq, ToolCalled,
    Verdict, Visibility, Way,
};

use super::{describe, replay};

/// The kinds that [`Earlier::sent`] reads, besides decisions.
pub const KINDS: [Kind; 2] = [NotificationSent::KIND, BoardRelayed::KIND];

/// A call's `data_sent` is looked for this many events after its decision.
const LOOK_AHEAD: usize = 32;
pub const BROWSER: &str = "webview_browser";
const FROM_A_CALL: &str = "An earlier release recorded only that this was allowed, and the call's arguments.";
const FROM_A_PAGE: &str =
    "An earlier release recorded only that this page was acted on, and not what it sent.";
const FROM_A_COMMAND: &str =
    "An earlier release recorded only that a command with this address in it was run.";
const FROM_A_RECEIPT: &str = "An earlier release recorded only that something was delivered.";
const FROM_A_REQUEST: &str =
    "An earlier release recorded the profile, and the address is the one that it has in today's settings.";

/// Something that left, and what is uncertain about it.
pub type Derived = (DataSent, &'static str);

#[derive(Default)]
pub struct Earlier {
    /// The last site that each being's browser was let to, with the decision.
    pages: HashMap<BeingId, (String, Seq)>,
    /// The latest call that something was derived from, and its destinations.
    listed: (Seq, HashSet<String>),
}

impl Earlier {
    /// What an event says has left.
    pub fn sent(&mut self, core: &Core, record: &Record) -> Result<Option<Derived>> {
        if record.is::<NotificationSent>() {
            let sent = unseen(Way::Notification, "notify:address", "POST");
            return Ok(Some((DataSent { setting: Some("notify".to_owned()), ..sent }, FROM_A_RECEIPT)));
        } else if let Some(relayed) = record.get::<BoardRelayed>().filter(|it| it.failure.is_none()) {
            let sent = unseen(Way::Relay, &relayed.relay, "EVENT");
            return Ok(Some((DataSent { project: Some(relayed.project), ..sent }, FROM_A_RECEIPT)));
        }
        let allowed = record.get::<PermissionDecided>().filter(|it| it.decision.verdict == Verdict::Allow);
        let allowed = allowed.filter(|it| it.inputs.request.permission_type != PermissionType::Filesystem);
        let effect_of = record.envelope.cause.filter(|_| record.is::<EffectStarted>());
        let (Some(id), Owner::Being(being)) =
            (allowed.map(|it| it.call).or(effect_of), record.envelope.stream.owner())
        else {
            return Ok(None);
        };
        let call = core.log.record(id)?;
        let called = call.get::<ToolCalled>();
        let arguments = called.map(|it| it.arguments.to_value()).unwrap_or_default();
        let (tool, action) =
            (called.map_or("", |it| &it.tool), arguments["action"].as_str().unwrap_or_default());
        let own = |way, to: &str| DataSent { allowed_by: vec![record.seq()], ..unseen(way, to, action) };
        let derived = match allowed.map(|it| (it.inputs.request.permission_type, &it.inputs.request.resource))
        {
            Some((PermissionType::Network, url)) if tool == BROWSER => {
                if action == "navigate" && self.listed.0 != id {
                    self.pages.insert(being, (url.clone(), record.seq()));
                }
                Some((own(Way::Browser, url), FROM_A_CALL))
            }
            Some((PermissionType::Network, url)) => {
                let (mut sent, body) = (own(Way::Network, url), &arguments["body"]);
                sent.file = arguments["path"].as_str().filter(|_| action == "upload").map(str::to_owned);
                if sent.file.is_none() && !call.is_redacted && self.listed.0 != id {
                    let json = if body.is_null() { String::new() } else { body.to_string() };
                    (sent.content, sent.visibility) =
                        (measure(body.as_str().unwrap_or(&json).as_bytes()), Visibility::Content);
                }
                Some((sent, FROM_A_CALL))
            }
            Some((PermissionType::Command, line)) => {
                let mut words = line.split(|c: char| c.is_whitespace() || "'\"".contains(c));
                words.find(|word| word.contains("://")).map(|url| (own(Way::Command, url), FROM_A_COMMAND))
            }
            Some((PermissionType::Function, name)) => {
                Some((own(Way::Tool, &format!("tool:{name}")), FROM_A_CALL))
            }
            None if tool == BROWSER => self.pages.get(&being).map(|(site, decision)| {
                let file = arguments["path"].as_str().filter(|_| action == "upload_file").map(str::to_owned);
                (
                    DataSent { file, allowed_by: vec![*decision], ..unseen(Way::Browser, site, action) },
                    FROM_A_PAGE,
                )
            }),
            _ => None,
        };
        let Some((sent, note)) = derived else { return Ok(None) };
        // An older home is not marked before its next turn, so the call may be this release's.
        for later in (record.seq().0 + 1..=core.log.head().0).take(LOOK_AHEAD).map(Seq) {
            let Envelope { kind, cause, .. } = core.log.envelope(later)?;
            if (kind, cause) == (DataSent::KIND, Some(id)) {
                return Ok(None);
            }
        }
        if self.listed.0 != id {
            self.listed = (id, HashSet::new());
        }
        let project = describe::turn_and_project(core, id)?.1;
        let is_new = self.listed.1.insert(sent.destination.clone());
        Ok(is_new.then_some((DataSent { being: Some(being), project, ..sent }, note)))
    }
}

/// Where a model request went. Its content is left to [`content_of`], which takes longer.
pub fn model_request(core: &Core, record: &Record, request: &ModelRequested) -> Result<Derived> {
    let url = core.settings()?.profiles.get(&request.profile).and_then(|profile| profile.url.clone());
    let url = url.unwrap_or_else(|| format!("model:{}", request.profile));
    let being = if let Owner::Being(being) = record.envelope.stream.owner() { Some(being) } else { None };
    let (project, setting) =
        (project_of(core, request.turn)?, Some(format!("AIClients.{}", request.profile)));
    let sent = unseen(Way::Model, url.split('?').next().unwrap_or_default(), &request.parameters.model);
    Ok((DataSent { being, project, setting, visibility: Visibility::Content, ..sent }, FROM_A_REQUEST))
}

/// Joins a model request again, and measures it. It has no hash if a part of it is gone.
pub fn content_of(core: &Core, request: Seq) -> Measure {
    let (body, is_exact) = replay::request_body(core, request).unwrap_or_default();
    let content = measure(&body);
    Measure { sha256: content.sha256.filter(|_| is_exact), ..content }
}

/// The project that a turn was in.
pub fn project_of(core: &Core, turn: Option<Seq>) -> Result<Option<ProjectId>> {
    let message = turn.map(|turn| core.log.record(turn)).transpose()?;
    Ok(message.and_then(|message| message.get::<MessageReceived>()?.surroundings.project))
}

fn measure(body: &[u8]) -> Measure {
    let mut meter = Meter::default();
    meter.update(body);
    meter.measure()
}

fn unseen(way: Way, destination: &str, action: &str) -> DataSent {
    DataSent {
        way,
        being: None,
        project: None,
        destination: destination.to_owned(),
        action: action.to_owned(),
        file: None,
        content: Measure::default(),
        visibility: Visibility::Nothing,
        carries: Vec::new(),
        allowed_by: Vec::new(),
        setting: None,
    }
}
