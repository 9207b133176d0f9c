//! Recording what leaves the process. Every way out describes what it sends as a [`Sending`].

use std::{collections::BTreeSet, io};

use parking_lot::Mutex;
use reqwest::{RequestBuilder, Response};
use ring::digest;
use silica_events::{
    BeingId, DAY_MS, DataSent, Draft, Hash, Measure, ModelFault, ProjectId, SendEnded, Seq, Stream,
    Visibility, Way,
};
use silica_models::ModelError;
use url::Url;

use crate::{Core, Result, text};

/// A longer destination is cut. The call that led to it has all of it.
const MAX_DESTINATION_BYTES: usize = 4096;

/// The day, and the destinations, actions and projects of the repeated requests that have been recorded on it.
#[derive(Default)]
pub(crate) struct Repeats(Mutex<(i64, BTreeSet<Repeat>)>);

type Repeat = (String, String, Option<ProjectId>);

/// Measures content as it is written.
#[derive(Clone)]
pub struct Meter {
    bytes: u64,
    sha256: digest::Context,
    blake3: Box<blake3::Hasher>,
}

impl Default for Meter {
    fn default() -> Self {
        Self { bytes: 0, sha256: digest::Context::new(&digest::SHA256), blake3: Box::default() }
    }
}

impl Meter {
    /// Takes in the next piece.
    pub fn update(&mut self, piece: &[u8]) {
        self.bytes += piece.len() as u64;
        self.sha256.update(piece);
        self.blake3.update(piece);
    }

    /// The size and hashes of all pieces so far.
    pub fn measure(&self) -> Measure {
        let blake3 = (self.bytes > 0).then(|| Hash(self.blake3.finalize().into()));
        Measure { blake3, ..measure(self.bytes, self.sha256.clone().finish()) }
    }
}

impl io::Write for Meter {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        self.update(piece);
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn measure(bytes: u64, sha256: digest::Digest) -> Measure {
    Measure { bytes, sha256: sha256.as_ref().try_into().ok().filter(|_| bytes > 0).map(Hash), blake3: None }
}

/// Something that is about to be sent.
#[derive(Debug, Clone)]
#[must_use]
pub struct Sending {
    event: DataSent,
    cause: Option<Seq>,
}

impl Sending {
    /// Data for a destination. Auditors read that, so it must not hold a token or a secret path.
    pub fn new(way: Way, destination: impl Into<String>) -> Self {
        let event = DataSent {
            way,
            being: None,
            project: None,
            destination: destination.into(),
            action: String::new(),
            file: None,
            content: Measure::default(),
            visibility: Visibility::Content,
            carries: Vec::new(),
            allowed_by: Vec::new(),
            setting: None,
        };
        Self { event, cause: None }
    }

    /// Changes the destination.
    pub fn to(mut self, destination: impl Into<String>) -> Self {
        self.event.destination = destination.into();
        self
    }

    /// Names the operation. For an HTTP request, the default is its method.
    pub fn action(mut self, action: impl Into<String>) -> Self {
        self.event.action = action.into();
        self
    }

    /// Names the being that it is sent for.
    pub fn by(mut self, being: impl Into<Option<BeingId>>) -> Self {
        self.event.being = being.into();
        self
    }

    /// Names the project that it is sent for.
    pub fn in_project(mut self, project: impl Into<Option<ProjectId>>) -> Self {
        self.event.project = project.into();
        self
    }

    /// Names the event that led to it.
    pub fn caused_by(mut self, cause: impl Into<Option<Seq>>) -> Self {
        self.cause = cause.into();
        self
    }

    /// Adds events whose text it holds. If any of that is forgotten, so is the hash.
    pub fn carrying(mut self, events: impl IntoIterator<Item = Seq>) -> Self {
        self.event.carries.extend(events);
        self
    }

    /// Adds a decision that lets it out, or the event by which the user set this way up.
    pub fn allowed_by(mut self, event: Seq) -> Self {
        if !self.event.allowed_by.contains(&event) {
            self.event.allowed_by.push(event);
        }
        self
    }

    /// Names the setting by which the user chose the destination.
    pub fn setting(mut self, key: impl Into<String>) -> Self {
        self.event.setting = Some(key.into());
        self
    }

    /// Gives the content.
    pub fn body(mut self, body: &[u8]) -> Self {
        self.event.content = measure(body.len() as u64, digest::digest(&digest::SHA256, body));
        self
    }

    /// Gives the content's size and hashes.
    pub fn measured(mut self, content: Measure) -> Self {
        self.event.content = content;
        self
    }

    /// Gives only the content's size.
    pub fn size(mut self, bytes: usize) -> Self {
        self.event.content = Measure { bytes: bytes as u64, ..Measure::default() };
        self
    }

    /// Gives a file as the content, whatever it is wrapped in on its way.
    pub fn file(self, path: impl Into<String>, content: &[u8]) -> Self {
        let mut meter = Meter::default();
        meter.update(content);
        self.measured_file(path, meter.measure())
    }

    /// Like [`Sending::file`], for a file that has been measured.
    pub fn measured_file(mut self, path: impl Into<String>, content: Measure) -> Self {
        (self.event.file, self.event.content) = (Some(path.into()), content);
        self
    }

    /// Says that the engine can't see all that is sent.
    pub fn visibility(mut self, visibility: Visibility) -> Self {
        self.event.visibility = visibility;
        self
    }

    /// Makes one record a day stand for all requests with this destination and action, as for a poll.
    pub fn repeated(self) -> Self {
        self.visibility(Visibility::Repeated)
    }

    /// Records an HTTP request, waits until the record is on disk, and sends the request. The outer error is the log's.
    pub async fn send(mut self, core: &Core, request: RequestBuilder) -> Result<reqwest::Result<Response>> {
        let (client, request) = match request.build_split() {
            (client, Ok(request)) => (client, request),
            (_, Err(error)) => return Ok(Err(error)),
        };
        if self.event.action.is_empty() {
            self.event.action = request.method().to_string();
        }
        if self.event.file.is_none()
            && let Some(body) = request.body().and_then(reqwest::Body::as_bytes)
        {
            self = self.body(body);
        }
        let mut sent = self.record(core).await?;
        let response = client.execute(request).await;
        sent.answered(&response);
        Ok(response)
    }

    /// Records it, and waits until the record is on disk. Keep the result until the transmission has ended.
    pub async fn record(self, core: &Core) -> Result<Sent> {
        let sent = self.append(core).await?;
        if sent.event.is_some() {
            core.log.sync_through_stall().await?;
        }
        Ok(sent)
    }

    /// Like [`Sending::record`], for a caller that syncs the log itself before it sends.
    pub async fn append(self, core: &Core) -> Result<Sent> {
        let stream = self.event.being.map_or(Stream::Engine, Stream::Being);
        let ending = SendEnded { connected: true, status: None, content: None };
        let mut sent = Sent { core: core.clone(), stream, event: None, is_repeated: false, ending };
        if self.event.visibility == Visibility::Repeated {
            let (key, today) = (
                (self.event.destination.clone(), self.event.action.clone(), self.event.project),
                core.clock().now().0 / DAY_MS,
            );
            let mut repeats = core.part::<Repeats>().0.lock();
            if repeats.0 != today {
                *repeats = (today, BTreeSet::new());
            }
            if !repeats.1.insert(key) {
                return Ok(sent);
            }
            sent.is_repeated = true;
        }
        let draft = self.into_draft(core, stream);
        sent.event = Some(core.append_patiently(|batch| batch.add(draft.clone())).await?);
        Ok(sent)
    }

    /// The record, for a caller that appends it in a batch of its own. A URL loses its login.
    pub(crate) fn into_draft(mut self, core: &Core, stream: Stream) -> Draft {
        if self.event.destination.contains('@')
            && let Ok(mut url) = Url::parse(&self.event.destination)
            && url.set_username("").and(url.set_password(None)).is_ok()
        {
            self.event.destination = url.into();
        }
        core.secrets.mask_string(&mut self.event.destination);
        let kept = text::head(&self.event.destination, MAX_DESTINATION_BYTES).len();
        self.event.destination.truncate(kept);
        Draft::new(stream, self.event).caused_by(self.cause)
    }
}

/// A transmission that has been recorded. Dropping this records its end.
pub struct Sent {
    core: Core,
    stream: Stream,
    /// The `data_sent`, unless an earlier one stands for this request.
    event: Option<Seq>,
    is_repeated: bool,
    ending: SendEnded,
}

impl Sent {
    /// Notes how an HTTP request ended.
    pub fn answered(&mut self, response: &reqwest::Result<Response>) {
        match response {
            Ok(response) => self.ending.status = Some(response.status().as_u16()),
            Err(error) if error.is_connect() => self.never_connected(),
            Err(_) => {}
        }
    }

    /// Notes how a request to a model's provider, or for its prices, failed.
    pub(crate) fn failed(&mut self, error: &ModelError) {
        self.ending = ending_with(Some(error));
    }

    /// Notes that no connection was made, so nothing left.
    pub fn never_connected(&mut self) {
        // The day's later requests may get through, and have no record but this one.
        self.ending.connected = self.is_repeated;
    }

    /// Notes what was sent, if that is known only now.
    pub fn measured(&mut self, content: Measure) {
        self.ending.content = Some(content);
    }

    /// Measures what is sent from now on.
    pub fn metered(self) -> Metered {
        Metered(self, Meter::default())
    }
}

/// The end of a request to a provider, with its error if it had one.
pub(crate) fn ending_with(error: Option<&ModelError>) -> SendEnded {
    let connected = error.is_none_or(|error| error.fault != ModelFault::Unreachable);
    SendEnded { connected, status: error.and_then(|error| error.status), content: None }
}

/// A transmission that is measured on its way. Dropping this records its end, with what it has seen.
pub struct Metered(Sent, Meter);

impl Metered {
    /// Takes in the next piece.
    pub fn update(&mut self, piece: &[u8]) {
        self.1.update(piece);
    }
}

impl Drop for Metered {
    fn drop(&mut self) {
        self.0.measured(self.1.measure());
    }
}

impl Drop for Sent {
    fn drop(&mut self) {
        let Some(sent) = self.event else { return };
        let ended = Draft::new(self.stream, self.ending.clone()).caused_by(sent);
        if let Err(error) = self.core.log.append_one(ended) {
            tracing::debug!(%error, "the end of a transmission was not recorded");
        }
    }
}
