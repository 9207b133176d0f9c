//! Permission checks for the requests that a browser or a command makes.
//!
//! A site goes through the engine's gate once, during a call, and that decision is logged. Later requests to it
//! only check that the gate would still allow them. Between calls, requests to other sites are refused.

use std::{
    collections::{BTreeMap, HashMap},
    net::{IpAddr, SocketAddr},
};

use parking_lot::Mutex;
use silica_core::{
    Core, Error, Result,
    gate::{PermissionRequest, Policy, exposure::Outflow},
    tool::Call,
};
use silica_events::{PermissionType, Seq, Stream, Verdict, Way};
use tokio::sync::{Notify, mpsc, oneshot};
use url::Url;

use super::traffic::Traffic;
use crate::{
    OwnPort,
    network::route::{self, Caller},
};

/// The host that Chromium's background services are pointed at. It can't exist.
pub(crate) const INVALID_HOST: &str = "nowhere.invalid";
/// Hosts that Chromium contacts by itself, and for which it has no off switch.
const BACKGROUND: [&str; 8] = [
    INVALID_HOST,
    "update.googleapis.com",
    "clients2.google.com",
    "android.clients.google.com",
    "mtalk.google.com",
    "redirector.gvt1.com",
    "content-autofill.googleapis.com",
    "optimizationguide-pa.googleapis.com",
];
const MAX_SITES: usize = 2000;
const MAX_PROBLEMS: usize = 20;
const MAX_DECISIONS_IN_A_CALL: usize = 200;
const MAX_QUESTIONS_IN_A_CALL: usize = 5;

/// The program whose requests are checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Client {
    Browser,
    Command,
}

impl Client {
    fn question_detail(self) -> &'static str {
        match self {
            Self::Browser => {
                "The browser wants this site. A yes holds for all its pages until the browser is closed."
            }
            Self::Command => {
                "The command wants this host. A yes lets it send and fetch anything there until it ends."
            }
        }
    }
}

pub(crate) struct SiteGate {
    client: Client,
    state: Mutex<State>,
    closing: Notify,
    pub traffic: Traffic,
}

struct State {
    /// The caller of the current call, or of the last one.
    caller: Caller,
    policy: Seq,
    /// The queue of requests that wait for the current call.
    pending: Option<mpsc::Sender<PendingRequest>>,
    passed: HashMap<Url, AllowedSite>,
    /// The sites that the user denied.
    declined: HashMap<Url, Error>,
    /// Why requests failed since the last report, by origin.
    problems: BTreeMap<String, Error>,
    /// Whether a model may have chosen the requests: a command's, or those of a page that it has run a script in.
    is_steered: bool,
}

#[derive(Clone)]
pub(crate) struct AllowedSite {
    pub addresses: Vec<SocketAddr>,
    /// The decisions that let it pass.
    pub decisions: Vec<Seq>,
    /// Whether the user said yes to it.
    was_asked: bool,
}

/// A request that waits for the current call to ask the gate about it.
pub(crate) struct PendingRequest {
    pub scope: Url,
    answer: oneshot::Sender<Result<AllowedSite>>,
}

/// The call that decides on pending requests. Once it is dropped, new sites are refused.
pub(crate) struct ActiveCall<'a> {
    gate: &'a SiteGate,
    call: &'a Call,
    pub pending: mpsc::Receiver<PendingRequest>,
    refused: HashMap<Url, Error>,
    decisions: usize,
    pub questions: usize,
}

impl SiteGate {
    pub fn new(client: Client, call: &Call) -> Self {
        let (passed, declined, problems) = Default::default();
        let state = State {
            caller: Caller::of(call),
            policy: Seq::START,
            pending: None,
            passed,
            declined,
            problems,
            is_steered: client == Client::Command,
        };
        let traffic = Traffic::new(call, if client == Client::Command { Way::Command } else { Way::Browser });
        Self { client, state: Mutex::new(state), closing: Notify::new(), traffic }
    }

    pub fn core(&self) -> Core {
        self.state.lock().caller.core.clone()
    }

    pub fn begin_call<'a>(&'a self, call: &'a Call) -> Result<ActiveCall<'a>> {
        let (caller, policy) = (Caller::of(call), call.core().log.stream_head(Stream::Policy)?);
        let (sender, pending) = mpsc::channel(1);
        self.traffic.set_in_call(true);
        let mut state = self.state.lock();
        // An open connection is not checked again, so it is closed when the policy or the caller changes.
        if state.policy != policy || state.caller.requester != caller.requester {
            self.close();
            // A site that passed unasked is decided anew, so that its records name the permission that holds now.
            state.passed.retain(|_, site| site.was_asked);
        }
        (state.caller, state.policy, state.pending) = (caller, policy, Some(sender));
        Ok(ActiveCall { gate: self, call, pending, refused: HashMap::new(), decisions: 0, questions: 0 })
    }

    /// Takes the page's further requests for the model's own, so each site that passed unasked is judged again.
    pub fn distrust_page(&self) {
        let mut state = self.state.lock();
        state.is_steered = true;
        state.passed.retain(|_, site| site.was_asked);
        self.close();
    }

    /// Takes a new page's requests for its own doing.
    pub fn trust_page(&self) {
        self.state.lock().is_steered = false;
    }

    /// Closes every open connection.
    pub fn close(&self) {
        self.closing.notify_waiters();
    }

    pub async fn closed(&self) {
        self.closing.notified().await;
    }

    /// The addresses that a request may connect to. In a tunnel, the request's path is not visible.
    pub async fn admit(&self, url: &Url, is_tunnel: bool) -> Option<AllowedSite> {
        if self.client == Client::Browser && url.host_str().is_some_and(|host| BACKGROUND.contains(&host)) {
            return None;
        }
        self.judge(url, is_tunnel).await.map_err(|error| self.record_problem(url, error)).ok()
    }

    /// Adds decisions to those that have let a URL's site pass.
    pub fn add_decisions(&self, url: &Url, decisions: &[Seq]) {
        let mut state = self.state.lock();
        for (_, site) in state.passed.iter_mut().filter(|(scope, _)| scope.origin() == url.origin()) {
            site.decisions.extend(decisions);
        }
    }

    /// The decisions that have let a URL's site pass.
    pub fn decisions_for(&self, url: &Url) -> Vec<Seq> {
        let state = self.state.lock();
        let passed = state.passed.iter().filter(|(scope, _)| scope.origin() == url.origin());
        passed.flat_map(|(_, site)| site.decisions.iter().copied()).collect()
    }

    /// Whether a site has passed, or would without a question.
    pub async fn is_open(&self, site: &Url, address: IpAddr) -> bool {
        let (caller, has_passed) = {
            let state = self.state.lock();
            (state.caller.clone(), state.passed.contains_key(site))
        };
        has_passed || caller.foresee(site, Some(address)).await == Ok(Verdict::Allow)
    }

    /// Records why a request failed, for the call's result.
    pub fn record_problem(&self, url: &Url, problem: Error) {
        let problems = &mut self.state.lock().problems;
        if problems.len() < MAX_PROBLEMS {
            problems.insert(url.origin().ascii_serialization(), problem);
        }
    }

    pub fn take_problems(&self) -> BTreeMap<String, Error> {
        std::mem::take(&mut self.state.lock().problems)
    }

    async fn judge(&self, url: &Url, is_tunnel: bool) -> Result<AllowedSite> {
        let caller = self.state.lock().caller.clone();
        if is_tunnel {
            check_paths(&caller, url).await?;
        }
        let scope = scope_of(&caller, url).await?;
        if let Some(site) = self.still_passes(&caller, &scope).await? {
            return Ok(site);
        }
        let no_call = || {
            let advice =
                if self.client == Client::Command { "; start the command with it in `hosts`" } else { "" };
            Error::denied(format!(
                "{scope} was requested between calls, when only sites that have passed are let through{advice}"
            ))
        };
        let (pending, (answer, answered)) = (self.state.lock().pending.clone(), oneshot::channel());
        let request = PendingRequest { scope: scope.clone(), answer };
        pending.ok_or_else(no_call)?.send(request).await.map_err(|_| no_call())?;
        answered.await.map_err(|_| no_call())?
    }

    async fn still_passes(&self, caller: &Caller, scope: &Url) -> Result<Option<AllowedSite>> {
        let Some(pass) = self.state.lock().passed.get(scope).cloned() else { return Ok(None) };
        let strictest = if pass.was_asked { Verdict::Ask } else { Verdict::Allow };
        // A name that is left to a company's proxy has no addresses.
        if pass.addresses.is_empty() && caller.foresee(scope, None).await? > strictest {
            return Ok(None);
        }
        for address in &pass.addresses {
            if OwnPort::is_at(*address) || caller.foresee(scope, Some(address.ip())).await? > strictest {
                return Ok(None);
            }
        }
        Ok(Some(pass))
    }
}

impl ActiveCall<'_> {
    pub async fn answer(&mut self, PendingRequest { scope, answer }: PendingRequest) {
        let _ = answer.send(self.pass(&scope).await);
    }

    /// Asks the gate about a page that the being navigates to. The user is asked again even after an earlier
    /// denial.
    pub async fn pass_page(&mut self, url: &Url) -> Result<()> {
        let caller = Caller::of(self.call);
        let scope = scope_of(&caller, url).await?;
        self.gate.state.lock().declined.remove(&scope);
        self.pass(&scope).await?;
        if url.scheme() == "https" {
            check_paths(&caller, url).await?;
            let whole = |error: Error| Error {
                message: format!("all of an https site is needed, and {error}"),
                ..error
            };
            self.pass(&site_of(url)).await.map_err(whole)?;
        }
        Ok(())
    }

    async fn pass(&mut self, scope: &Url) -> Result<AllowedSite> {
        let caller = Caller::of(self.call);
        if let Some(site) = self.gate.still_passes(&caller, scope).await? {
            return Ok(site);
        }
        let needed = PermissionRequest {
            detail: Some(self.gate.client.question_detail().to_owned()),
            outflow: if self.gate.state.lock().is_steered { Outflow::Usual } else { Outflow::ByPage },
            ..route::permission(scope)?.into()
        };
        let asks = self.call.foresee(needed.clone()).await? == Verdict::Ask;
        let declined = self.gate.state.lock().declined.get(scope).filter(|_| asks).cloned();
        if let Some(refusal) = declined.or_else(|| self.refused.get(scope).cloned()) {
            return Err(refusal);
        }
        if self.decisions >= MAX_DECISIONS_IN_A_CALL || (asks && self.questions >= MAX_QUESTIONS_IN_A_CALL) {
            return Err(Error::limit(format!(
                "too many sites are wanted in one call, so {scope} was left out"
            )));
        }
        (self.decisions, self.questions) = (self.decisions + 1, self.questions + usize::from(asks));
        let cleared = route::authorize_request(self.call, scope, needed).await;
        // A name that is allowed may still have needed a question, if it leads to a private address.
        let mut was_asked = asks;
        for address in cleared.iter().flatten() {
            was_asked |= caller.foresee(scope, Some(address.ip())).await? == Verdict::Ask;
        }
        let decisions = self.call.decisions_for_site(scope);
        let cleared = cleared.map(|addresses| AllowedSite { addresses, decisions, was_asked });
        let mut state = self.gate.state.lock();
        if state.passed.len() + state.declined.len() >= MAX_SITES {
            (state.passed, state.declined) = Default::default();
        }
        match &cleared {
            Ok(site) => drop(state.passed.insert(scope.clone(), site.clone())),
            Err(refusal) if asks => drop(state.declined.insert(scope.clone(), refusal.clone())),
            Err(refusal) => drop(self.refused.insert(scope.clone(), refusal.clone())),
        }
        cleared
    }
}

impl Drop for ActiveCall<'_> {
    fn drop(&mut self) {
        self.gate.state.lock().pending = None;
        self.gate.traffic.set_in_call(false);
    }
}

fn site_of(url: &Url) -> Url {
    Url::parse(&url.origin().ascii_serialization()).unwrap_or_else(|_| url.clone())
}

/// The URL that the gate is asked about: the whole site, unless a rule treats this path differently.
async fn scope_of(caller: &Caller, url: &Url) -> Result<Url> {
    let site = site_of(url);
    if caller.foresee(url, None).await? == caller.foresee(&site, None).await? {
        return Ok(site);
    }
    let mut page = site;
    page.set_path(url.path());
    Ok(page)
}

/// Refuses a site on which a rule restricts some path, since that rule can't be enforced inside a tunnel.
async fn check_paths(caller: &Caller, url: &Url) -> Result<()> {
    let now = caller.core.clock().now();
    let paths: Vec<String> = caller.core.entity::<Policy>(()).read(|policy| {
        let rules =
            policy.rules().iter().filter(|rule| rule.verdict != Verdict::Allow).map(|rule| &rule.scope);
        let answers =
            policy.remembered(now).filter(|(_, answer)| !answer.allow).map(|(_, answer)| &answer.scope);
        let scopes = rules.chain(answers).filter(|scope| scope.permission_type == PermissionType::Network);
        scopes
            .filter_map(|scope| Some(scope.resource.replacen("://", "", 1).split_once('/')?.1.to_owned()))
            .collect()
    })?;
    let (site, mut page) = (site_of(url), site_of(url));
    for path in paths {
        page.set_path(&path);
        if caller.foresee(&page, None).await? > caller.foresee(&site, None).await? {
            return Err(Error::denied(format!(
                "a rule restricts {page}, and a path can't be kept to inside a tunnel or an encrypted connection; \
                 use the network tool for this site"
            )));
        }
    }
    Ok(())
}
