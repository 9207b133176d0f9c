//! A WebSocket to a Nostr relay, for publishing, querying and following events.

use std::{collections::HashMap, time::Duration};

use futures_util::{SinkExt, StreamExt};
use nostr::{
    event::{Event, FinalizeEvent, Kind, Tag, UnsignedEvent},
    key::Keys,
    types::Timestamp,
};
use reqwest::{StatusCode, Upgraded, header};
use serde_json::{Value, json};
use silica_core::{Core, Error, Result, outbound::Sending, text};
use silica_events::{ProjectId, Seq, Way};
use tokio::time::{Instant, timeout_at};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        handshake::{client::generate_key, derive_accept_key},
        protocol::{Role, WebSocketConfig},
    },
};
use url::Url;

use crate::network::client;

/// How long connecting, offering or one query may take.
const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// The most that a relay may send over one connection.
const MAX_RECEIVED_BYTES: usize = 128 << 20;

/// After this much silence, a relay that is followed is asked whether it is still there.
const QUIET_TIME: Duration = Duration::from_secs(240);
/// Every relay takes an event of this size. A larger one is offered by itself, since a relay may hang up on it.
pub const SMALL_EVENT_BYTES: usize = 12 << 10;
const MAX_INFORMATION_BYTES: usize = 256 << 10;
/// The action of the one record a day that stands for connecting to a relay and asking it for events.
const QUERIES: &str = "queries";
const LOGIN_KIND: u16 = 22242;
const LOGIN_NEEDED: &str = "auth-required";

/// A relay's response to an event.
#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    /// The relay has it.
    Taken,
    /// The relay asks for a retry later, for this reason.
    Later(String),
    /// The relay will never take it, for this reason.
    Refused(String),
}

/// A WebSocket to one relay.
pub struct Connection {
    core: Core,
    /// What the records of all that is sent share.
    origin: Sending,
    socket: WebSocketStream<Upgraded>,
    received_bytes: usize,
    queries: u32,
    relay: String,
    /// The keys to log in with, if the relay demands that (NIP-42).
    keys: Keys,
    /// The relay's challenge, until it is answered.
    challenge: Option<String>,
}

impl Connection {
    /// Connects through the HTTP client, to use its certificates and proxies. `board` is the project that it is
    /// for, with the event that published its board.
    pub async fn open(
        core: &Core,
        relay: &str,
        keys: &Keys,
        board: Option<(ProjectId, Seq)>,
    ) -> Result<Self> {
        let origin =
            board.into_iter().fold(Sending::new(Way::Relay, relay), |origin, (project, published)| {
                origin.in_project(project).allowed_by(published)
            });
        Self::connect(core, origin, relay, keys).await
    }

    async fn connect(core: &Core, origin: Sending, relay: &str, keys: &Keys) -> Result<Self> {
        let url = Url::parse(&relay.replacen("ws", "http", 1)).map_err(failed)?;
        let key = generate_key();
        let request = client::for_upgrade(core, &url)
            .await?
            .get(url)
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, &key);
        let unreachable = |error| Error::failed(format!("it can't be reached: {}", client::cause(error)));
        let sent = origin.clone().action(QUERIES).repeated().send(core, request);
        let response = within(Instant::now() + TIMEOUT, sent).await??.map_err(unreachable)?;
        let accepts = response
            .headers()
            .get(header::SEC_WEBSOCKET_ACCEPT)
            .is_some_and(|it| *it == derive_accept_key(key.as_bytes()));
        if response.status() != StatusCode::SWITCHING_PROTOCOLS || !accepts {
            return Err(Error::failed(format!("it is no relay: it answered {}", response.status())));
        }
        let config = WebSocketConfig::default().max_message_size(Some(MAX_MESSAGE_BYTES));
        let stream = response.upgrade().await.map_err(unreachable)?;
        let socket = WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await;
        Ok(Self {
            core: core.clone(),
            origin,
            socket,
            received_bytes: 0,
            queries: 0,
            relay: relay.to_owned(),
            keys: keys.clone(),
            challenge: None,
        })
    }

    /// Sends events, and returns what the relay says to each.
    pub async fn offer(&mut self, events: &[Event]) -> Result<Vec<Verdict>> {
        let verdicts = self.exchange("EVENT", events).await?;
        let needs_login =
            |verdict: &Verdict| matches!(verdict, Verdict::Refused(why) if why.starts_with(LOGIN_NEEDED));
        if verdicts.iter().any(needs_login) && self.log_in().await? {
            return self.exchange("EVENT", events).await;
        }
        Ok(verdicts)
    }

    /// Sends one event that may be too large. A relay that says so in NIP-11 isn't sent it; others complain
    /// in a notice, or hang up.
    pub async fn offer_large(&mut self, event: &Event) -> Result<Verdict> {
        let (bytes, limits) = (
            json!(["EVENT", event]).to_string().len(),
            limits(&self.core, self.origin.clone(), &self.relay).await.unwrap_or_default(),
        );
        let sizes = [("max_message_length", bytes), ("max_content_length", event.content.chars().count())];
        for (limit, size) in sizes {
            if let Some(most) = limits[limit].as_u64().filter(|&most| most > 0 && most < size as u64) {
                return Ok(Verdict::Refused(format!("its {limit} is {most}, and an event has {size}")));
            }
        }
        let mut failure = String::new();
        for _ in 0..2 {
            match self.offer(std::slice::from_ref(event)).await {
                Ok(mut verdicts) => return verdicts.pop().ok_or_else(|| failed("it gave no answer")),
                Err(error) => {
                    let again =
                        Self::connect(&self.core, self.origin.clone(), &self.relay, &self.keys).await?;
                    (failure, *self) = (error.message, again);
                }
            }
        }
        Ok(Verdict::Refused(format!("an event of {bytes} bytes failed twice: {failure}")))
    }

    /// Answers the relay's challenge, and returns whether it took the answer.
    async fn log_in(&mut self) -> Result<bool> {
        // The challenge may follow the refusal.
        let deadline = Instant::now() + TIMEOUT / 10;
        while self.challenge.is_none() && self.receive(deadline).await.is_ok() {}
        let Some(challenge) = self.challenge.take() else { return Ok(false) };
        let tags = [Tag::custom("relay", [self.relay.clone()]), Tag::custom("challenge", [challenge])];
        let login =
            UnsignedEvent::new(self.keys.public_key(), Timestamp::now(), Kind::from(LOGIN_KIND), tags, "");
        let login = login.finalize(&self.keys).map_err(failed)?;
        Ok(self.exchange("AUTH", &[login]).await? == [Verdict::Taken])
    }

    async fn exchange(&mut self, verb: &str, events: &[Event]) -> Result<Vec<Verdict>> {
        let messages: Vec<Value> = events.iter().map(|event| json!([verb, event])).collect();
        let all: String = messages.iter().map(Value::to_string).collect();
        let _sent = self.origin.clone().action(verb).body(all.as_bytes()).record(&self.core).await?;
        let mut deadline = Instant::now() + TIMEOUT;
        for message in messages {
            self.send(message, deadline).await?;
        }
        let ids: Vec<String> = events.iter().map(|event| event.id.to_hex()).collect();
        let (mut verdicts, mut notice) = (HashMap::new(), None);
        while ids.iter().any(|id| !verdicts.contains_key(id)) {
            let message = self.receive(deadline).await.map_err(|error| notice.take().unwrap_or(error))?;
            // A relay that complains in a notice often sends no verdict.
            if let Some(complaint) = message[1].as_str().filter(|_| message[0] == "NOTICE") {
                (notice, deadline) = (
                    Some(failed(format!("it says: {complaint}"))),
                    deadline.min(Instant::now() + TIMEOUT / 10),
                );
            }
            if let Some(id) = message[1].as_str().filter(|_| message[0] == "OK") {
                verdicts.insert(
                    id.to_owned(),
                    verdict(message[2] == true, message[3].as_str().unwrap_or_default()),
                );
            }
        }
        Ok(ids.iter().filter_map(|id| verdicts.get(id).cloned()).collect())
    }

    /// The stored events that the relay gives for a filter, without those whose signature is wrong.
    pub async fn query(&mut self, filter: &Value) -> Result<Vec<Event>> {
        self.queries += 1;
        let (id, deadline, mut events) = (self.queries.to_string(), Instant::now() + TIMEOUT, Vec::new());
        self.send(json!(["REQ", id, filter]), deadline).await?;
        loop {
            let mut message = self.receive(deadline).await?;
            match message[0].as_str().filter(|_| message[1] == id) {
                Some("EVENT") => events.extend(
                    message.get_mut(2).and_then(|it| serde_json::from_value::<Event>(it.take()).ok()),
                ),
                Some("CLOSED") if self.logs_in_after(&message).await? => {
                    self.send(json!(["REQ", id, filter]), deadline).await?
                }
                Some("CLOSED") => return Err(failed(format!("it refuses to answer: {}", message[2]))),
                Some("EOSE") => break,
                _ => {}
            }
        }
        self.send(json!(["CLOSE", id]), deadline).await?;
        crate::files::blocking(move || {
            Ok(events.into_iter().filter(|event| event.verify().is_ok()).collect())
        })
        .await
    }

    /// Asks for the events that match a filter from now on. [`Self::next_event`] gives them.
    pub async fn follow(&mut self, filter: &Value) -> Result<()> {
        self.send(json!(["REQ", "follow", filter]), Instant::now() + TIMEOUT).await
    }

    /// Waits for an event with a valid signature.
    pub async fn next_event(&mut self) -> Result<Event> {
        let mut deadline = Instant::now() + QUIET_TIME;
        loop {
            let Ok(message) = timeout_at(deadline, self.receive(deadline + TIMEOUT)).await else {
                within(deadline + TIMEOUT, self.socket.send(Message::Ping(Default::default())))
                    .await?
                    .map_err(failed)?;
                match self.receive(deadline + TIMEOUT).await.map(event_in)?? {
                    Some(event) => return Ok(event),
                    None => deadline = Instant::now() + QUIET_TIME,
                }
                continue;
            };
            if let Some(event) = event_in(message?)? {
                return Ok(event);
            }
        }
    }

    async fn logs_in_after(&mut self, closed: &Value) -> Result<bool> {
        Ok(closed[2].as_str().is_some_and(|why| why.starts_with(LOGIN_NEEDED)) && self.log_in().await?)
    }

    async fn send(&mut self, message: Value, deadline: Instant) -> Result<()> {
        within(deadline, self.socket.send(Message::text(message.to_string()))).await?.map_err(failed)
    }

    /// The next message; null if it isn't JSON.
    async fn receive(&mut self, deadline: Instant) -> Result<Value> {
        let message = within(deadline, self.socket.next()).await?.ok_or_else(|| failed("it hung up"))?;
        let bytes = message.map_err(failed)?.into_data();
        self.received_bytes += bytes.len() + 1;
        if self.received_bytes > MAX_RECEIVED_BYTES {
            return Err(Error::limit(format!("it sent more than {MAX_RECEIVED_BYTES} bytes")));
        }
        let message: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if message[0] == "AUTH" {
            self.challenge = message[1].as_str().map(str::to_owned);
        }
        Ok(message)
    }
}

/// The limits that a relay states (NIP-11).
async fn limits(core: &Core, origin: Sending, relay: &str) -> Option<Value> {
    let url = Url::parse(&relay.replacen("ws", "http", 1)).ok()?;
    let request = client::for_upgrade(core, &url).await.ok()?.get(url).timeout(TIMEOUT);
    let request = request.header(header::ACCEPT, "application/nostr+json");
    let sent = origin.action(QUERIES).repeated().send(core, request);
    let (mut response, mut bytes) = (sent.await.ok()?.ok()?, Vec::new());
    while bytes.len() < MAX_INFORMATION_BYTES
        && let Some(piece) = response.chunk().await.ok()?
    {
        bytes.extend(piece);
    }
    Some(serde_json::from_slice::<Value>(&bytes).ok()?.get_mut("limitation")?.take())
}

/// The event in a message for the subscription that is followed, if its signature is valid.
fn event_in(message: Value) -> Result<Option<Event>> {
    match message[0].as_str().filter(|_| message[1] == "follow") {
        Some("CLOSED") => Err(failed(format!("it ended the subscription: {}", message[2]))),
        Some("EVENT") => {
            Ok(serde_json::from_value::<Event>(message[2].clone()).ok().filter(|it| it.verify().is_ok()))
        }
        _ => Ok(None),
    }
}

fn verdict(is_taken: bool, reason: &str) -> Verdict {
    match reason.split(':').next() {
        _ if is_taken => Verdict::Taken,
        Some("duplicate") => Verdict::Taken,
        Some("rate-limited" | "error") => Verdict::Later(text::brief(reason)),
        _ => Verdict::Refused(text::brief(reason)),
    }
}

async fn within<T>(deadline: Instant, work: impl Future<Output = T>) -> Result<T> {
    timeout_at(deadline, work)
        .await
        .map_err(|_| Error::timeout(format!("it did not answer within {TIMEOUT:?}")))
}

fn failed(cause: impl ToString) -> Error {
    Error::failed(text::brief(&cause.to_string()))
}
