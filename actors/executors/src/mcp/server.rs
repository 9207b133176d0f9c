//! The supervision of one MCP server: connect, offer its tools, and after a failure back off.

use std::{
    convert::Infallible,
    path::PathBuf,
    sync::{Arc, Weak},
    time::Duration,
};

use rmcp::{
    Peer, RoleClient,
    model::{ClientRequest, PingRequest, ProtocolVersion, SubscriptionFilter},
};
use silica_core::{Core, Error, Result, inbox, tool::Registered};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, error::Elapsed},
};

use super::{
    ServerView,
    connection::{Failure, ServerProcess, Target, ToolListListener},
    library::{self, MAX_PAGES},
    listing::Entry,
    remote_tool,
};

/// A first start may have a package to download.
const HANDSHAKE_TIME: Duration = Duration::from_secs(120);
/// How long a server has to answer a ping after one of its calls timed out.
const PROBE_TIME: Duration = Duration::from_secs(5);
/// The time between two listings of a server's tools, which grows while it keeps announcing changes.
const LEAST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A listed server. Dropping it stops it.
pub struct Server {
    pub shared: Arc<SharedServer>,
    /// Its supervising task runs while this has a receiver, and ends when this is dropped.
    running: watch::Sender<()>,
    /// The time until which a turn waits for this server's tools.
    awaited_until: Option<Instant>,
}

/// The state that a server's tools share with its supervisor.
pub struct SharedServer {
    pub name: String,
    pub entry: Entry,
    /// What `${workspaceFolder}` stands for.
    pub folder: PathBuf,
    /// The name that the supervisor knows it by.
    worker: String,
    status: watch::Sender<Status>,
    probe_requested: Notify,
}

#[derive(Default)]
struct Status {
    /// The tools stay listed while the server is down, so that prompts don't change and a call reports the
    /// failure.
    tools: Vec<Arc<Registered>>,
    peer: Option<Peer<RoleClient>>,
    failure: Option<String>,
}

impl Server {
    /// A copy runs beside the listed server, for another folder.
    pub fn new(name: &str, entry: Entry, folder: PathBuf, is_copy: bool) -> Self {
        let shared = SharedServer {
            name: name.to_owned(),
            worker: if is_copy {
                format!("mcp:{name} in {}", folder.display())
            } else {
                format!("mcp:{name}")
            },
            entry,
            folder,
            status: watch::Sender::default(),
            probe_requested: Notify::new(),
        };
        Self { shared: Arc::new(shared), running: watch::Sender::new(()), awaited_until: None }
    }

    pub fn view(&self, core: &Core) -> ServerView {
        let (SharedServer { name, entry, .. }, status) = (&*self.shared, self.shared.status.borrow());
        ServerView {
            name: name.clone(),
            target: core.secrets.mask(&entry.target()).into_owned(),
            remote: entry.url.is_some(),
            running: status.peer.is_some(),
            tools: status.tools.iter().map(|tool| tool.spec.name.clone()).collect(),
            failure: status.failure.clone(),
            login_url: None,
        }
    }

    pub fn tools(&self) -> Vec<Arc<Registered>> {
        self.shared.status.borrow().tools.clone()
    }

    /// Starts the server, unless it is running or its breaker is open. The future ends after the first
    /// connection attempt, or when a turn has waited long enough.
    pub fn start(&mut self, core: &Core) -> impl Future<Output = ()> + Send + use<> {
        // A server that is new in the file gets a try, whatever an earlier one of its name did.
        if self.running.is_closed() && (self.awaited_until.is_none() || !self.shared.is_breaker_open(core)) {
            let (own, shared, wanted) = (core.clone(), Arc::clone(&self.shared), self.running.subscribe());
            core.tree().supervise(&self.shared.worker, move || {
                let (core, shared, mut wanted) = (own.clone(), Arc::clone(&shared), wanted.clone());
                async move {
                    tokio::select! {
                        () = supervise(&core, &shared) => {}
                        _ = wanted.changed() => {}
                    }
                }
            });
        }
        let until = *self.awaited_until.get_or_insert_with(|| Instant::now() + wait_limit(core));
        let mut status = self.shared.status.subscribe();
        async move {
            drop(
                tokio::time::timeout_at(
                    until,
                    status.wait_for(|now| now.peer.is_some() || now.failure.is_some()),
                )
                .await,
            )
        }
    }
}

fn wait_limit(core: &Core) -> Duration {
    core.settings().map(|settings| settings.limits.mcp_wait_seconds.seconds()).unwrap_or_default()
}

impl SharedServer {
    /// Returns the connection, waiting for it while the server restarts.
    pub async fn peer(shared: &Weak<Self>, core: &Core) -> Result<Peer<RoleClient>> {
        let shared = shared.upgrade().ok_or_else(|| Error::failed("its MCP server is no longer listed"))?;
        let is_up = |status: &Status| status.peer.as_ref().is_some_and(|peer| !peer.is_transport_closed());
        let wait = if shared.is_breaker_open(core) { Duration::ZERO } else { wait_limit(core) };
        drop(tokio::time::timeout(wait, shared.status.subscribe().wait_for(is_up)).await);
        let status = shared.status.borrow();
        let why = status.failure.as_deref().unwrap_or("it has yet to answer");
        status
            .peer
            .clone()
            .filter(|_| is_up(&status))
            .ok_or_else(|| Error::failed(format!("the MCP server {} is down: {why}", shared.name)))
    }

    /// Blocks new calls until the server has answered a ping or has been restarted.
    pub fn request_probe(shared: &Weak<Self>) {
        let Some(shared) = shared.upgrade() else { return };
        if shared.status.send_if_modified(|status| status.peer.take().is_some()) {
            shared.probe_requested.notify_one();
        }
    }

    pub fn needs_login(&self) -> String {
        format!("it needs a login; run `silica mcp login {}`", self.name)
    }

    fn is_breaker_open(&self, core: &Core) -> bool {
        let standing = core.tree().standing(&self.worker);
        standing.is_some_and(|standing| standing.refuses(core.clock()))
    }
}

/// Ends when the breaker opens or a login is needed, so that such a server costs nothing while nobody needs tools.
async fn supervise(core: &Core, shared: &Arc<SharedServer>) {
    let fail =
        |failure| shared.status.send_modify(|status| (status.peer, status.failure) = (None, Some(failure)));
    loop {
        let mut process = ServerProcess::default();
        let Err(Failure::Other(failure)) = serve(core, shared, &mut process).await else {
            inbox::report_once(
                core,
                &format!("The MCP server {} can't be used: {}", shared.name, shared.needs_login()),
            );
            return fail(shared.needs_login());
        };
        let failure = core.secrets.mask(&failure).into_owned() + &process.stderr_tail(core).await;
        drop(process);
        let standing = core.tree().record_crash(&shared.worker, &failure, None);
        if standing.breaker_open() {
            inbox::report_once(core, &format!("The MCP server {} keeps failing: {failure}", shared.name));
            return fail(failure);
        }
        fail(failure);
        standing.ready(core.clock()).await;
    }
}

async fn serve(
    core: &Core,
    shared: &Arc<SharedServer>,
    process: &mut ServerProcess,
) -> Result<Infallible, Failure> {
    let listener = ToolListListener::default();
    let target = Target { name: &shared.name, entry: &shared.entry, folder: &shared.folder };
    let session = tokio::time::timeout(HANDSHAKE_TIME, process.connect(core, target, &listener))
        .await
        .map_err(silent)??;
    let peer = session.peer().clone();
    let probe = async {
        loop {
            shared.probe_requested.notified().await;
            // Even an error response shows that the server is alive.
            let ping = peer.send_request(ClientRequest::PingRequest(PingRequest::default()));
            if tokio::time::timeout(PROBE_TIME, ping).await.is_err() {
                return "it answers nothing since a call ran out of time".to_owned();
            }
            shared.status.send_modify(|status| status.peer = Some(peer.clone()));
        }
    };
    Err(Failure::Other(tokio::select! {
        Err(failure) = follow(core, shared, &peer, &listener) => failure,
        failure = probe => failure,
        never = subscribe(&peer, &listener) => match never {},
        _ = session.waiting() => "it closed the connection".to_owned(),
    }))
}

fn silent(_: Elapsed) -> String {
    format!("it did not answer within {HANDSHAKE_TIME:?}")
}

/// Lists the server's tools, and again whenever it announces a change.
async fn follow(
    core: &Core,
    shared: &Arc<SharedServer>,
    peer: &Peer<RoleClient>,
    listener: &ToolListListener,
) -> Result<Infallible, String> {
    let (mut pause, abilities) =
        (LEAST_PAUSE, peer.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default());
    loop {
        let listed = tokio::time::timeout(HANDSHAKE_TIME, peer.list_all_tools_with_max_pages(MAX_PAGES))
            .await
            .map_err(silent)?;
        let listed = match listed {
            Ok(listed) => listed.items,
            Err(_) if abilities.tools.is_none() => Vec::new(),
            Err(error) => return Err(format!("it did not list its tools ({error})")),
        };
        let kinds =
            tokio::time::timeout(PROBE_TIME, library::kinds(peer, &abilities)).await.unwrap_or_default();
        let tools = remote_tool::register(core, shared, listed, &kinds);
        shared.status.send_replace(Status { tools, peer: Some(peer.clone()), failure: None });
        let next = Instant::now() + pause;
        listener.0.notified().await;
        // Some servers announce a change after every listing.
        pause = if Instant::now() < next { LONGEST_PAUSE.min(pause * 2) } else { LEAST_PAUSE };
        tokio::time::sleep_until(next).await;
    }
}

/// Since the revision of July 2026, a server announces changes only to a client that has asked for them.
async fn subscribe(peer: &Peer<RoleClient>, listener: &ToolListListener) -> Infallible {
    let announces = peer.peer_info().is_some_and(|info| {
        let changes = info.capabilities.tools.as_ref().and_then(|tools| tools.list_changed);
        info.protocol_version == ProtocolVersion::V_2026_07_28 && changes == Some(true)
    });
    while announces
        && let Ok(mut changes) = peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await
    {
        while let Ok(Some(_)) = changes.next().await {
            listener.0.notify_one();
        }
        tokio::time::sleep(LONGEST_PAUSE).await;
    }
    std::future::pending().await
}
