//! Reading from the log what left, each item with its end and its permissions.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result, gate::Policy};
use silica_events::{
    CostSettled, DataSent, Dialect, Hash, Kind, Measure, ModelFailed, ModelFault, ModelRequested,
    ModelResponded, Payload, PermissionDecided, Record, SendEnded, Seq, Stream, Timestamp, Visibility, Way,
};

use super::{
    earlier::{self, Earlier},
    permit::{Permit, Permits},
    scope::{HostFilter, Names, Scope},
};

/// How many of the latest decisions are kept, so that few are read twice.
const RECENT_DECISIONS: usize = 256;
const UNFINISHED: &str = "Its size is unknown: it is still open, or the engine was killed before its end.";
const SMALL_MODEL: &str =
    "This question to a small model was made from the recorded request, and sent in its place.";

/// Something that left.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SentItem {
    /// The position of its record.
    pub seq: Seq,
    /// When it was sent.
    pub time: Timestamp,
    /// The being that it was sent for, unless it was the engine's own.
    pub being: Option<String>,
    /// The project that it was sent for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// How it left.
    pub way: Way,
    /// The HTTP method, the model or the operation.
    pub action: String,
    /// A URL, a host and port, or the name of the program that got it.
    pub destination: String,
    /// The file that was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The size of the file, or else of the body or of all that went through a connection.
    pub bytes: u64,
    /// The SHA-256 of the same, if it was seen and is not forgotten.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<Hash>,
    /// How much of it the engine could tell.
    pub visibility: Visibility,
    /// The HTTP status of the answer, if the engine read one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The call, request or notice that led to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Seq>,
    /// Each permission that let it out.
    pub permissions: Vec<Arc<Permit>>,
    /// What the record can't tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl SentItem {
    /// Whether `bytes` is its size, and not a zero for the lack of one.
    pub(crate) fn is_measured(&self) -> bool {
        self.visibility != Visibility::Nothing && (self.bytes > 0 || self.note.as_deref() != Some(UNFINISHED))
    }

    fn measured(&mut self, content: Measure) {
        (self.bytes, self.sha256) = (content.bytes, content.sha256.filter(|hash| *hash != Hash::default()));
        if self.sha256 != content.sha256 {
            self.note = Some("Its hash was erased along with forgotten text.".to_owned());
        }
    }
}

/// Folds events into the items that are in scope.
pub(crate) struct SentReader<'a> {
    core: &'a Core,
    scope: &'a Scope,
    host: Option<HostFilter>,
    names: Names<'a>,
    pub(super) permits: Permits<'a>,
    decisions: VecDeque<Record>,
    /// The items that wait for their end, by the cause that it will have.
    open: HashMap<Seq, SentItem>,
    /// The last model request that may be an earlier release's, until it is known whether it has a `data_sent`.
    request: Option<Record>,
    /// The events before this one are an earlier release's.
    recorded_since: Seq,
    earlier: Earlier,
    /// How many more items are taken in.
    room: usize,
    /// Whether an item found no room.
    has_more: bool,
    /// The last item that found room.
    last: Seq,
    /// The items that have ended, in that order. The caller takes them out.
    pub ended: Vec<SentItem>,
}

impl<'a> SentReader<'a> {
    /// The kinds whose bodies [`Self::see`] needs.
    pub fn kinds() -> Vec<Kind> {
        let own = [
            DataSent::KIND,
            SendEnded::KIND,
            PermissionDecided::KIND,
            ModelRequested::KIND,
            ModelFailed::KIND,
        ];
        own.into_iter().chain(earlier::KINDS).collect()
    }

    pub fn new(core: &'a Core, scope: &'a Scope, host: Option<&str>, room: usize) -> Result<Self> {
        Ok(Self {
            core,
            scope,
            host: host.map(HostFilter::of),
            names: Names::new(core, scope.zone),
            permits: Permits::new(core)?,
            decisions: VecDeque::new(),
            open: HashMap::new(),
            request: None,
            recorded_since: recorded_since(core)?,
            earlier: Earlier::default(),
            room,
            has_more: false,
            last: Seq::START,
            ended: Vec::new(),
        })
    }

    /// Whether later events would change nothing.
    pub fn is_done(&self) -> bool {
        self.has_more && self.open.is_empty()
    }

    /// The position after which the items that found no room are.
    pub fn rest_after(&self) -> Option<Seq> {
        self.has_more.then_some(self.last)
    }

    pub fn see(&mut self, record: &Record) -> Result<()> {
        let cause = record.envelope.cause.unwrap_or_default();
        if let Some(request) = self.request.take_if(|it| it.seq() != cause || record.is::<CostSettled>()) {
            self.add_earlier_request(&request)?;
        }
        if let Some(sent) = record.get::<DataSent>() {
            (self.request, self.recorded_since) = (None, self.recorded_since.min(record.seq()));
            // A record in the ledger was made along with its request, and ends with that.
            let is_request = record.envelope.stream == Stream::Ledger;
            let note = if sent.way == Way::Model && !is_request { Some(SMALL_MODEL) } else { note_on(sent) };
            let (item, ends_with) =
                (self.item(record, sent, note)?, Some(if is_request { cause } else { record.seq() }));
            self.add(item, ends_with);
        } else if record.is::<SendEnded>() || record.is::<ModelResponded>() || record.is::<ModelFailed>() {
            self.end(cause, record);
        } else if record.is::<ModelRequested>() {
            self.request = (record.seq() < self.recorded_since).then(|| record.clone());
        } else {
            if record.is::<PermissionDecided>() {
                self.decisions.drain(..(self.decisions.len() + 1).saturating_sub(RECENT_DECISIONS));
                self.decisions.push_back(record.clone());
            }
            if record.seq() < self.recorded_since
                && let Some((sent, note)) = self.earlier.sent(self.core, record)?
            {
                let item = self.item(record, &sent, Some(note))?;
                self.add(item, None);
            }
        }
        Ok(())
    }

    /// Ends the items that the log has no end of.
    pub fn finish(&mut self) -> Result<()> {
        if let Some(request) = self.request.take() {
            self.add_earlier_request(&request)?;
        }
        for (_, mut item) in self.open.drain() {
            if matches!(item.way, Way::Browser | Way::Command) && item.visibility != Visibility::Nothing {
                item.note = Some(UNFINISHED.to_owned());
            }
            self.ended.push(item);
        }
        Ok(())
    }

    fn add(&mut self, item: Option<SentItem>, ends_with: Option<Seq>) {
        match (item, ends_with) {
            (Some(item), Some(cause)) => _ = self.open.insert(cause, item),
            (item, _) => self.ended.extend(item),
        }
    }

    /// Ends an item. One that found no connection is dropped, since nothing left.
    fn end(&mut self, cause: Seq, record: &Record) {
        let Some(mut item) = self.open.remove(&cause) else { return };
        let ended = record.get::<SendEnded>();
        item.status = ended.and_then(|ended| ended.status);
        ended.and_then(|ended| ended.content).into_iter().for_each(|content| item.measured(content));
        let is_unreached = ended.is_some_and(|ended| !ended.connected)
            || record.get::<ModelFailed>().is_some_and(|failed| failed.fault == ModelFault::Unreachable);
        self.ended.extend((!is_unreached).then_some(item));
    }

    fn add_earlier_request(&mut self, record: &Record) -> Result<()> {
        let request = record.get::<ModelRequested>().filter(|it| it.parameters.dialect != Dialect::Local);
        let Some(request) = request.filter(|_| self.scope.times.contains(&record.time())) else {
            return Ok(());
        };
        let (sent, note) = earlier::model_request(self.core, record, request)?;
        let mut item = self.item(record, &sent, Some(note))?;
        item.iter_mut().for_each(|item| item.measured(earlier::content_of(self.core, record.seq())));
        self.add(item, Some(record.seq()));
        Ok(())
    }

    /// The item for a record, if it is in scope and finds room.
    fn item(&mut self, record: &Record, sent: &DataSent, note: Option<&str>) -> Result<Option<SentItem>> {
        let is_elsewhere = self.host.as_ref().is_some_and(|host| !host.admits(&sent.destination));
        if is_elsewhere || !self.scope.admits(record.time(), sent.being, sent.project) {
            return Ok(None);
        }
        let Some(room) = self.room.checked_sub(1) else {
            self.has_more = true;
            return Ok(None);
        };
        (self.room, self.last) = (room, record.seq());
        let mut item = SentItem {
            seq: record.seq(),
            time: record.time(),
            being: self.names.being(sent.being),
            project: self.names.project(sent.project),
            way: sent.way,
            action: sent.action.clone(),
            destination: sent.destination.clone(),
            file: sent.file.clone(),
            bytes: 0,
            sha256: None,
            visibility: sent.visibility,
            status: None,
            cause: record.envelope.cause,
            permissions: self.permissions(record, sent)?,
            note: note.map(str::to_owned),
        };
        item.measured(sent.content);
        Ok(Some(item))
    }

    fn permissions(&mut self, record: &Record, sent: &DataSent) -> Result<Vec<Arc<Permit>>> {
        let mut all: Vec<Arc<Permit>> = Vec::new();
        for &event in &sent.allowed_by {
            let permit = match self.decisions.binary_search_by_key(&event, Record::seq) {
                Ok(at) => self.permits.of_event(&self.decisions[at])?,
                Err(_) => self.permits.of_event(&*self.core.log.record(event)?)?,
            };
            // A private address is decided on twice, by its name and by its number.
            if !all
                .iter()
                .any(|it| (it.kind, it.id, &it.resource) == (permit.kind, permit.id, &permit.resource))
            {
                all.push(permit);
            }
        }
        all.extend(
            sent.setting
                .as_ref()
                .map(|key| self.permits.of_setting(key, &sent.destination, record.seq()))
                .transpose()?,
        );
        all.extend((sent.way == Way::Download).then(|| Arc::new(Permit::of_download(record.time()))));
        Ok(all)
    }
}

/// The first event that a release after 0.1.0 is known to have written.
pub(super) fn recorded_since(core: &Core) -> Result<Seq> {
    Ok(core.entity::<Policy>(()).read(Policy::tracked_since)?.unwrap_or(Seq(u64::MAX)))
}

fn note_on(sent: &DataSent) -> Option<&'static str> {
    Some(match sent.visibility {
        Visibility::Bytes if sent.action == "TLS" => {
            "The content is encrypted and was not seen. The size is that of all bytes sent on the connection."
        }
        Visibility::Bytes => {
            "The content was not seen. The size is that of all bytes sent on the connection."
        }
        Visibility::Nothing if sent.way == Way::Download => {
            "Git made the request, and was given only this address."
        }
        Visibility::Nothing if sent.way == Way::Tool => {
            "This tool is code of the program that embeds Silica. Whether it sent anything, and where, was not seen."
        }
        Visibility::Nothing => {
            "Another program made the connections, so what it sent, and where, was not seen."
        }
        Visibility::Repeated => "This stands for all such requests of that day.",
        _ if sent.destination.starts_with("mcp:") => {
            "These are the arguments given to a local MCP server. What that sent on was not seen."
        }
        _ if sent.way == Way::Browser && sent.file.is_some() => {
            "The file was handed to this page, which could read and send it from then on."
        }
        _ => return None,
    })
}
