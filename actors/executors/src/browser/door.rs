//! What a browser's requests are judged by.
//!
//! A site passes the gate once, within a call, and that is recorded. Later requests to it only check
//! that the gate would still agree. What has not passed is refused while no call is running.

use std::{
    collections::{BTreeMap, HashMap},
    net::SocketAddr,
};

use parking_lot::Mutex;
use silica_core::{Error, Result, gate::Policy, tool::Call};
use silica_events::{PermissionType, Seq, Stream, Verdict};
use tokio::sync::{Notify, mpsc, oneshot};
use url::Url;

use crate::{
    OwnPort,
    network::route::{self, Rights},
};

/// Where the browser's own services are pointed. No such name can exist.
pub(super) const NOWHERE: &str = "nowhere.invalid";
/// Hosts that only the browser itself calls, and that no switch keeps it from.
const BACKGROUND: [&str; 8] = [
    NOWHERE,
    "update.googleapis.com",
    "clients2.google.com",
    "android.clients.google.com",
    "mtalk.google.com",
    "redirector.gvt1.com",
    "content-autofill.googleapis.com",
    "optimizationguide-pa.googleapis.com",
];
const MOST_SITES: usize = 2000;
const MOST_PROBLEMS: usize = 20;
const MOST_DECISIONS_IN_A_CALL: usize = 200;
const MOST_QUESTIONS_IN_A_CALL: usize = 5;
const WHAT_A_YES_MEANS: &str =
    "The browser wants this site. A yes holds for all its pages until the browser is closed.";

pub(super) struct Door {
    state: Mutex<State>,
    slam: Notify,
}

struct State {
    /// Those of the call that runs, or that ran last.
    rights: Rights,
    policy: Seq,
    /// The way to the call that runs.
    knocks: Option<mpsc::Sender<Knock>>,
    passed: HashMap<Url, Pass>,
    /// What the user said no to.
    declined: HashMap<Url, Error>,
    /// Why requests failed since the last report, by origin.
    problems: BTreeMap<String, Error>,
}

#[derive(Clone)]
struct Pass {
    addresses: Vec<SocketAddr>,
    /// Whether the user said yes to it.
    was_asked: bool,
}

/// A request that only a call can take through the gate.
pub(super) struct Knock {
    scope: Url,
    answer: oneshot::Sender<Result<Vec<SocketAddr>>>,
}

/// A call that stands at the door. Dropping it leaves the door unattended.
pub(super) struct Attendant<'a> {
    door: &'a Door,
    call: &'a Call,
    pub knocks: mpsc::Receiver<Knock>,
    refused: HashMap<Url, Error>,
    decisions: usize,
    pub questions: usize,
}

impl Door {
    pub fn new(rights: Rights) -> Self {
        let (passed, declined, problems) = Default::default();
        let state = State { rights, policy: Seq::START, knocks: None, passed, declined, problems };
        Self { state: Mutex::new(state), slam: Notify::new() }
    }

    pub fn attend<'a>(&'a self, call: &'a Call) -> Result<Attendant<'a>> {
        let (rights, policy) = (Rights::of(call), call.core().log.stream_head(Stream::Policy)?);
        let (sender, knocks) = mpsc::channel(1);
        let mut state = self.state.lock();
        // An open connection is never judged again, so it must not outlast the rights that opened it.
        if state.policy != policy || state.rights.requester != rights.requester {
            self.slam();
        }
        (state.rights, state.policy, state.knocks) = (rights, policy, Some(sender));
        Ok(Attendant { door: self, call, knocks, refused: HashMap::new(), decisions: 0, questions: 0 })
    }

    /// Cuts every open connection.
    pub fn slam(&self) {
        self.slam.notify_waiters();
    }

    pub async fn slammed(&self) {
        self.slam.notified().await;
    }

    /// The addresses that a request may go to. `is_sealed` says that its path can't be seen.
    pub async fn admit(&self, url: &Url, is_sealed: bool) -> Option<Vec<SocketAddr>> {
        if url.host_str().is_some_and(|host| BACKGROUND.contains(&host)) {
            return None;
        }
        self.judge(url, is_sealed).await.map_err(|error| self.note(url, error)).ok()
    }

    /// Keeps why a request failed, for the call's result.
    pub fn note(&self, url: &Url, problem: Error) {
        let problems = &mut self.state.lock().problems;
        if problems.len() < MOST_PROBLEMS {
            problems.insert(url.origin().ascii_serialization(), problem);
        }
    }

    pub fn take_problems(&self) -> BTreeMap<String, Error> {
        std::mem::take(&mut self.state.lock().problems)
    }

    async fn judge(&self, url: &Url, is_sealed: bool) -> Result<Vec<SocketAddr>> {
        let rights = self.state.lock().rights.clone();
        if is_sealed {
            check_paths(&rights, url).await?;
        }
        let scope = scope_of(&rights, url).await?;
        if let Some(addresses) = self.still_passes(&rights, &scope).await? {
            return Ok(addresses);
        }
        let unattended = || {
            Error::denied(format!(
                "{scope} was requested between calls, when only sites that have passed are let through"
            ))
        };
        let (knocks, (answer, answered)) = (self.state.lock().knocks.clone(), oneshot::channel());
        let knock = Knock { scope: scope.clone(), answer };
        knocks.ok_or_else(unattended)?.send(knock).await.map_err(|_| unattended())?;
        answered.await.map_err(|_| unattended())?
    }

    async fn still_passes(&self, rights: &Rights, scope: &Url) -> Result<Option<Vec<SocketAddr>>> {
        let Some(pass) = self.state.lock().passed.get(scope).cloned() else { return Ok(None) };
        let strictest = if pass.was_asked { Verdict::Ask } else { Verdict::Allow };
        for address in &pass.addresses {
            if OwnPort::is_at(*address) || rights.foresee(scope, Some(address.ip())).await? > strictest {
                return Ok(None);
            }
        }
        Ok(Some(pass.addresses))
    }
}

impl Attendant<'_> {
    pub async fn answer(&mut self, Knock { scope, answer }: Knock) {
        let _ = answer.send(self.pass(&scope).await);
    }

    /// Passes the gate for a page that the being itself names. That asks again after an earlier no.
    pub async fn pass_page(&mut self, url: &Url) -> Result<()> {
        let rights = Rights::of(self.call);
        let scope = scope_of(&rights, url).await?;
        self.door.state.lock().declined.remove(&scope);
        self.pass(&scope).await?;
        if url.scheme() == "https" {
            check_paths(&rights, url).await?;
            let whole = |error: Error| Error {
                message: format!("the browser needs all of an https site, and {error}"),
                ..error
            };
            self.pass(&site_of(url)).await.map_err(whole)?;
        }
        Ok(())
    }

    async fn pass(&mut self, scope: &Url) -> Result<Vec<SocketAddr>> {
        let rights = Rights::of(self.call);
        if let Some(addresses) = self.door.still_passes(&rights, scope).await? {
            return Ok(addresses);
        }
        let asks = rights.foresee(scope, None).await? == Verdict::Ask;
        let declined = self.door.state.lock().declined.get(scope).filter(|_| asks).cloned();
        if let Some(refusal) = declined.or_else(|| self.refused.get(scope).cloned()) {
            return Err(refusal);
        }
        if self.decisions >= MOST_DECISIONS_IN_A_CALL || (asks && self.questions >= MOST_QUESTIONS_IN_A_CALL)
        {
            return Err(Error::limit(format!(
                "the page wants too many sites for one call, so {scope} was left out"
            )));
        }
        (self.decisions, self.questions) = (self.decisions + 1, self.questions + usize::from(asks));
        let cleared = route::clear(self.call, scope, Some(WHAT_A_YES_MEANS.to_owned())).await;
        // A name that is allowed may still have needed a question, if it leads to a private address.
        let mut was_asked = asks;
        for address in cleared.iter().flatten() {
            was_asked |= rights.foresee(scope, Some(address.ip())).await? == Verdict::Ask;
        }
        let mut state = self.door.state.lock();
        if state.passed.len() + state.declined.len() >= MOST_SITES {
            (state.passed, state.declined) = Default::default();
        }
        match &cleared {
            Ok(addresses) => {
                drop(state.passed.insert(scope.clone(), Pass { addresses: addresses.clone(), was_asked }))
            }
            Err(refusal) if asks => drop(state.declined.insert(scope.clone(), refusal.clone())),
            Err(refusal) => drop(self.refused.insert(scope.clone(), refusal.clone())),
        }
        cleared
    }
}

impl Drop for Attendant<'_> {
    fn drop(&mut self) {
        self.door.state.lock().knocks = None;
    }
}

fn site_of(url: &Url) -> Url {
    Url::parse(&url.origin().ascii_serialization()).unwrap_or_else(|_| url.clone())
}

/// What a decision is about: the whole site, unless a rule treats this path differently.
async fn scope_of(rights: &Rights, url: &Url) -> Result<Url> {
    let site = site_of(url);
    if rights.foresee(url, None).await? == rights.foresee(&site, None).await? {
        return Ok(site);
    }
    let mut page = site;
    page.set_path(url.path());
    Ok(page)
}

/// Refuses a site of which some path is less allowed than the whole: inside a tunnel, that rule could
/// not be kept.
async fn check_paths(rights: &Rights, url: &Url) -> Result<()> {
    let now = rights.core.clock().now();
    let paths: Vec<String> = rights.core.entity::<Policy>(()).read(|policy| {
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
        if rights.foresee(&page, None).await? > rights.foresee(&site, None).await? {
            return Err(Error::denied(format!(
                "a rule restricts {page}, and the browser can't keep to a path inside an encrypted connection; \
                 use the network tool for this site"
            )));
        }
    }
    Ok(())
}
