//! The record of what a browser or a command sends through the proxy.
//!
//! A plain HTTP request gets a record of its own. The bytes of tunnels are counted together for each site and call,
//! so a form that is sent on a connection from an earlier call still belongs to the click that sent it.

use std::collections::{HashMap, VecDeque};

use parking_lot::Mutex;
use silica_core::{
    Core, Result,
    outbound::{Sending, Sent},
    tool::Call,
};
use silica_events::{Measure, Seq, Visibility, Way};
use url::Url;

/// How many of a browser's earlier calls a record names as those whose text it may hold.
const MAX_CARRIED: usize = 32;

pub(crate) struct Traffic {
    core: Core,
    state: Mutex<State>,
    /// It is held while a site's record is made, so that two tunnels don't make one each.
    recording: tokio::sync::Mutex<()>,
}

struct State {
    /// What all records share: the call that they belong to, and the permissions that it has.
    origin: Sending,
    /// The calls that have typed into the browser's pages, or run scripts in them.
    carried: VecDeque<Seq>,
    is_in_call: bool,
    /// The open records of tunnels, with the bytes so far.
    counts: HashMap<Url, (Sent, u64)>,
}

impl Traffic {
    /// The traffic of a program that this call starts.
    pub fn new(call: &Call, way: Way) -> Self {
        let (origin, carried, counts) = (call.sending(way, ""), VecDeque::new(), HashMap::new());
        let state = Mutex::new(State { origin, carried, is_in_call: false, counts });
        Self { core: call.core().clone(), state, recording: tokio::sync::Mutex::default() }
    }

    /// Makes what follows a browser's call's. With `adds_text`, later requests may hold that call's text.
    pub fn hand_to(&self, call: &Call, adds_text: bool) {
        let mut state = self.state.lock();
        state.origin = call.sending(Way::Browser, "").carrying(state.carried.iter().copied());
        state.carried.extend(adds_text.then(|| call.id()));
        if state.carried.len() > MAX_CARRIED {
            state.carried.pop_front();
        }
    }

    /// Ends the open records, as a call begins or ends.
    pub fn set_in_call(&self, is_in_call: bool) {
        let mut state = self.state.lock();
        state.is_in_call = is_in_call;
        let ended = std::mem::take(&mut state.counts);
        // Ending a record appends an event, which may block.
        drop(state);
        drop(ended);
    }

    /// Describes something for a destination that these decisions have allowed.
    pub fn sending(&self, destination: impl Into<String>, decisions: &[Seq]) -> Sending {
        decisions.iter().copied().fold(self.state.lock().origin.clone().to(destination), Sending::allowed_by)
    }

    /// Counts bytes that are about to go through a tunnel. The first of a call wait for their record.
    pub async fn count(&self, site: &Url, decisions: &[Seq], bytes: usize) -> Result<()> {
        let add = |(sent, total): &mut (Sent, u64)| {
            *total += bytes as u64;
            sent.measured(Measure { bytes: *total, ..Measure::default() });
        };
        let is_counted = || self.state.lock().counts.get_mut(site).map(add).is_some();
        if is_counted() {
            return Ok(());
        }
        let _alone = self.recording.lock().await;
        if is_counted() {
            return Ok(());
        }
        let (host, port) = (site.host_str().unwrap_or_default(), site.port_or_known_default().unwrap_or(0));
        let sending = self.sending(format!("{host}:{port}"), decisions).visibility(Visibility::Bytes);
        let sent = sending.action(if site.scheme() == "https" { "TLS" } else { "TCP" }).record(&self.core);
        let mut count = (sent.await?, 0);
        add(&mut count);
        self.state.lock().counts.insert(site.clone(), count);
        Ok(())
    }

    /// Ends a site's record as a tunnel closes, unless a call will do that.
    pub fn tunnel_closed(&self, site: &Url) {
        let mut state = self.state.lock();
        let ended = if state.is_in_call { None } else { state.counts.remove(site) };
        drop(state);
        drop(ended);
    }
}
