//! Commands: each passes the gate, runs in a sandbox where there is one, and ends with the engine at the latest.

mod briefing;
mod capture;
mod git;
mod guard;
mod job;
mod jobs;
mod launch;
mod line;
mod listings;
mod names;
mod network;
mod permission;
mod process;
mod stopped;
mod tool_settings;
mod unfinished;
mod views;

use std::{
    net::Ipv4Addr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde::Serialize;
use silica_core::{
    Error, Lifecycle, Registry, Result,
    blocking::blocking,
    gate::{PermissionRequest, exposure::TextOrigins, resource},
    text,
    tool::Call,
    turn::TurnHooks,
};
use silica_events::{Access, ErrorCode, Seq, Visibility, Way};
use silica_sandbox::{Plan, View};
use tokio::net::TcpListener;

use self::{
    guard::Guard,
    job::Job,
    jobs::{BeingJobs, Jobs},
    process::Process,
};
use crate::{
    files::Watch,
    network::{headers::refuse_secrets, route},
    proxy::gate::{Client, SiteGate},
};

pub use job::Report;
pub use launch::missing_sandbox;
pub(crate) use launch::variables;

const MAX_COMMAND_BYTES: usize = 64 << 10;
/// The most paths, hosts and ports that one call may ask for.
const MAX_WISHES: usize = 32;

pub(crate) fn register(registry: &mut Registry) {
    let jobs = Arc::new(Jobs::default());
    registry.add::<dyn Lifecycle>(jobs.clone());
    registry.add(jobs);
    registry.add::<dyn TurnHooks>(Arc::new(briefing::Briefing));
    registry.add(Arc::new(TextOrigins { engine_paragraphs: &[briefing::START], ..TextOrigins::default() }));
}

/// A command line to run, and what it needs beyond the being's standing rights.
#[derive(Debug, Clone, Default)]
pub struct Run {
    /// The line.
    pub line: String,
    /// The folder that it starts in, from the call's working folder.
    pub cwd: Option<String>,
    /// How long the call waits for it.
    pub time: Duration,
    /// Whether it goes on after that time, in place of being killed.
    pub background: bool,
    /// Further paths to read.
    pub read_paths: Vec<String>,
    /// Further paths to change.
    pub write_paths: Vec<String>,
    /// Hosts that the gate is asked about before it starts.
    pub hosts: Vec<String>,
    /// Ports of its servers that are opened on this machine's loopback too.
    pub ports: Vec<u16>,
}

/// A background command in a list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Listed {
    /// The call that started it.
    pub id: Seq,
    /// Its line.
    pub command: String,
    /// Whether it is still running.
    pub running: bool,
}

/// Runs a command line. A status other than zero is an error, which holds the output.
pub async fn run(call: &Call, run: Run) -> Result<Report> {
    let (core, settings, jobs) = (call.core(), call.core().settings()?, Jobs::of(call)?);
    check(call, &run, &jobs)?;
    let failed = |what: &str, error: std::io::Error| Error::failed(format!("{what}: {error}"));
    let folder = resource::resolve_path(&call.working_folder().join(run.cwd.as_deref().unwrap_or(".")))
        .map_err(|error| failed("`cwd`", error))?;
    let is_confined = missing_sandbox(&settings).await.is_none();
    call.permit(resource::path_permission(&folder, Some(Access::Read))?).await?;
    permission::permit_line(call, &run.line, &folder, is_confined).await?;
    if call.surroundings().dir.is_none() {
        std::fs::create_dir_all(call.working_folder())
            .map_err(|error| failed("can't create the workspace", error))?;
    }
    if !folder.is_dir() {
        return Err(Error::not_found(format!("`cwd` is {}, which is no folder", folder.display())));
    }

    let (mut plan, scratch) = (launch::plan(core, &run.line, &folder, is_confined)?, jobs.scratch(core)?);
    plan.variables.insert("TMPDIR".to_owned(), scratch.path().display().to_string());
    plan.variables.insert("SILICA_IDEMPOTENCY_KEY".to_owned(), call.idempotency_key());
    let gate = Arc::new(SiteGate::new(Client::Command, call));
    let (mut active, mut guard, mut published) = (gate.begin_call(call)?, Guard::default(), Vec::new());
    if is_confined {
        for host in &run.hosts {
            active.pass_page(&route::parse_url(host)?).await?;
        }
        for &port in &run.ports {
            published.push((port, publish(call, port).await?));
        }
        guard = confine(call, &run, &mut plan).await?;
        give_temporary_folders(&mut plan, jobs.tmp.path(), scratch.path());
    }
    let mut process = Process::prepare(&plan, is_confined)
        .await
        .map_err(|error| failed("the command can't be started", error))?;
    let serving = process
        .network()
        .map(|network| network::serve(network, Arc::clone(&gate), Arc::clone(&jobs.servers), published));
    let watch = Watch::begin(call, &folder, run.time).await?;
    if !is_confined {
        let sending = call.sending(Way::Command, "command:unconfined").action(text::brief(&run.line));
        sending.visibility(Visibility::Nothing).append(core).await?;
    }
    call.begin_effect().await?;
    if guard.is_watching() {
        let (core, id, being, guard) = (core.clone(), call.id(), call.being().id, guard.clone());
        if let Err(error) = blocking(move || Ok(unfinished::save(&core, id, being, &guard)?)).await {
            tracing::warn!(%error, "if the engine is killed, what this command creates won't be checked");
        }
    }
    process.start().await.map_err(|error| failed("the shell ended before it began", error))?;
    let network = process.network();
    let alongside = async move {
        let _scratch = scratch;
        futures_util::future::OptionFuture::from(serving).await.transpose()?;
        std::future::pending().await
    };
    let job = Arc::new(Job::watch(call, (plan, guard), Arc::clone(&gate), process, alongside));
    job.attend(call, active, run.time).await;
    let is_late = !run.background && job.is_running();
    if is_late {
        job.kill().await;
    }
    watch.end(job.is_running()).await?;
    let report = job.report(core)?;
    if is_late && report.exit_code.is_none() {
        let headline = format!(
            "the command was killed after {:?}; a longer one needs `timeout` or `background`",
            run.time
        );
        return Err(report.into_error(ErrorCode::Timeout, headline));
    }
    if report.running {
        jobs.servers.0.lock().extend(network.map(|network| (job.id, network)));
        jobs.background.lock().push(job);
    }
    Ok(report)
}

/// Waits up to `time` for a background command to end, and gives its output since the last call.
pub async fn read(call: &Call, id: Seq, time: Duration) -> Result<Report> {
    let jobs = Jobs::of(call)?;
    let job = jobs.find(id)?;
    job.attend(call, job.gate.begin_call(call)?, time).await;
    let report = job.report(call.core());
    if !report.as_ref().is_ok_and(|report| report.running) {
        jobs.remove(id);
    }
    report
}

/// Kills a background command, and gives the rest of its output.
pub async fn stop(call: &Call, id: Seq) -> Result<Report> {
    let jobs = Jobs::of(call)?;
    let job = jobs.find(id)?;
    job.kill().await;
    jobs.remove(id);
    job.report(call.core())
}

/// The being's background commands, newest first.
pub fn list(call: &Call) -> Result<Vec<Listed>> {
    let listed = |job: &Arc<Job>| Listed {
        id: job.id,
        command: job.plan.command.last().cloned().unwrap_or_default(),
        running: job.is_running(),
    };
    Ok(Jobs::of(call)?.background.lock().iter().rev().map(listed).collect())
}

fn check(call: &Call, run: &Run, jobs: &BeingJobs) -> Result<()> {
    if run.line.trim().is_empty() || run.line.contains('\0') || run.line.len() > MAX_COMMAND_BYTES {
        return Err(Error::invalid(format!("a command has from 1 to {MAX_COMMAND_BYTES} bytes, and no NUL")));
    }
    if run.read_paths.len() + run.write_paths.len() + run.hosts.len() + run.ports.len() > MAX_WISHES {
        return Err(Error::limit(format!(
            "a command may ask for {MAX_WISHES} paths, hosts and ports in all"
        )));
    }
    let most = call.core().settings()?.limits.background_commands;
    if run.background && jobs.background.lock().len() >= most.size() {
        return Err(Error::limit(format!(
            "there are {most} background commands (limits.background_commands); `list` them, and `stop` one"
        )));
    }
    refuse_secrets(call.core(), &run.line, "a command")
}

/// Asks the gate for the paths that the call names, and gives the plan its views.
async fn confine(call: &Call, run: &Run, plan: &mut Plan) -> Result<Guard> {
    let mut granted: Vec<(PathBuf, View)> = vec![(plan.folder.clone(), View::Read)];
    for (paths, view) in [(&run.read_paths, View::Read), (&run.write_paths, View::Write)] {
        for path in paths {
            granted.push((
                permission::permit_path(call, &plan.folder, path, view == View::Write).await?,
                view.clone(),
            ));
        }
    }
    let guard = views::fill(call, plan, &granted).await?;
    let can_be_created =
        |path: &Path| matches!(path.parent().and_then(|folder| plan.view_of(folder)), Some((_, View::Write)));
    match granted.iter().find(|(path, _)| !path.exists() && !can_be_created(path)) {
        Some((path, _)) => Err(Error::not_found(format!(
            "there is no {}; ask for the folder that is to hold it",
            path.display()
        ))),
        None => Ok(guard),
    }
}

/// Gives a command its own `TMPDIR`, and the being's `/tmp`, where the caches of package managers go too.
fn give_temporary_folders(plan: &mut Plan, tmp: &Path, scratch: &Path) {
    if !matches!(plan.view_of(Path::new("/tmp")), Some((_, View::Read | View::Write))) {
        plan.views.insert("/tmp".into(), View::Folder(tmp.to_owned()));
    }
    plan.views.extend([tmp, scratch].map(|folder| (folder.to_owned(), View::Write)));
    for (name, folder) in [("XDG_CACHE_HOME", ".cache"), ("npm_config_cache", ".cache/npm")] {
        plan.variables.entry(name.to_owned()).or_insert_with(|| tmp.join(folder).display().to_string());
    }
}

/// Asks the gate to open a port on this machine's loopback, and listens on it.
async fn publish(call: &Call, port: u16) -> Result<TcpListener> {
    let request = route::permission(&route::parse_url(&format!("http://localhost:{port}"))?)?;
    let detail = Some(
        "The command's server would be reachable at this address by every program on this machine."
            .to_owned(),
    );
    call.permit(PermissionRequest { detail, ..request.into() }).await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    listener.map_err(|error| Error::conflict(format!("port {port} can't be opened: {error}")))
}
