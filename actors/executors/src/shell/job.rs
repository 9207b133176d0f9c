//! A started command. A task of its own runs it, so that it can outlast its call, and is cleaned up after even if
//! that call is cancelled.

use std::{io, pin::pin, sync::Arc, time::Duration};

use futures_util::future::{join, maybe_done};
use parking_lot::Mutex;
use serde::Serialize;
use silica_core::{Core, Error, Result, blocking::blocking, inbox, tool::Call};
use silica_events::{BeingId, ErrorCode, Seq, Topic};
use silica_sandbox::{Ending, Limit, Plan};
use tokio::sync::{Notify, watch};

use super::{
    capture::{self, Capture},
    guard::Guard,
    process::Process,
    stopped, unfinished,
};
use crate::proxy::gate::{ActiveCall, SiteGate};

/// Output that is still in a pipe when the processes have been killed gets this long to arrive.
const DRAIN_TIME: Duration = Duration::from_millis(500);
/// How often the folders of a running command are checked for files that it may not create.
pub const GUARD_INTERVAL: Duration = Duration::from_secs(10);

/// What a call learns of a command that has not failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Report {
    /// The id of a command that is still running in the background.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Seq>,
    /// Whether it is still running.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub running: bool,
    /// Zero once it has ended by itself; any other status is an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// Its output since the last report; of a long one, the head and the tail.
    pub stdout: String,
    /// Its stderr, in the same way.
    pub stderr: String,
    /// Whether it ran in a sandbox.
    pub sandbox: bool,
    /// What the sandbox kept from it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stopped: Vec<String>,
}

impl Report {
    /// The error for a command that failed, with its output.
    pub(super) fn into_error(self, code: ErrorCode, headline: String) -> Error {
        let outputs = [("stdout", self.stdout), ("stderr", self.stderr)]
            .into_iter()
            .filter(|(_, text)| !text.is_empty());
        let outputs = outputs.map(|(name, text)| format!("{name}:\n{}", text.trim_end()));
        let lines: Vec<String> = [headline].into_iter().chain(self.stopped).chain(outputs).collect();
        Error { code, message: lines.join("\n") }
    }
}

#[derive(Clone)]
enum State {
    Running,
    Ended(Result<Ending>),
    Killed,
}

/// What the task shares with the job's handle.
#[derive(Default)]
struct Shared {
    stdout: Mutex<Capture>,
    stderr: Mutex<Capture>,
    notes: Mutex<Vec<String>>,
    /// The call that is shown the output as it comes.
    follower: Mutex<Option<Call>>,
    kill: Notify,
}

/// A handle to a command. Dropping it kills the command.
pub struct Job {
    /// The call that started it.
    pub id: Seq,
    pub plan: Plan,
    pub gate: Arc<SiteGate>,
    is_confined: bool,
    guard: Guard,
    shared: Arc<Shared>,
    state: watch::Receiver<State>,
}

impl Job {
    /// Watches a process that has just started. `alongside` runs for as long as the process does, and is then dropped.
    pub fn watch(
        call: &Call,
        (plan, guard): (Plan, Guard),
        gate: Arc<SiteGate>,
        process: Process,
        alongside: impl Future<Output = io::Result<()>> + Send + 'static,
    ) -> Self {
        let (sender, state) = watch::channel(State::Running);
        let shared = Arc::new(Shared { follower: Some(call.clone()).into(), ..Shared::default() });
        let (id, is_confined) = (call.id(), process.network().is_some());
        let task = Task {
            core: call.core().clone(),
            being: call.being().id,
            id,
            guard: guard.clone(),
            shared: Arc::clone(&shared),
        };
        call.core().tree().spawn(async move {
            sender.send_replace(task.run(process, alongside).await);
        });
        Self { id, plan, gate, is_confined, guard, shared, state }
    }

    pub fn is_running(&self) -> bool {
        matches!(*self.state.borrow(), State::Running)
    }

    async fn ended(&self) {
        let _ = self.state.clone().wait_for(|state| !matches!(state, State::Running)).await;
    }

    /// Waits until the command ends or `time` has passed. Meanwhile the call shows its output, and asks the gate
    /// about its hosts. The time that the user takes to answer doesn't count.
    pub async fn attend(&self, call: &Call, mut active: ActiveCall<'_>, time: Duration) {
        let _following = Following::begin(&self.shared, call);
        let mut asking = None;
        let answer_all = async {
            while let Some(request) = active.pending.recv().await {
                asking = Some(request.scope.clone());
                active.answer(request).await;
                asking = None;
            }
        };
        tokio::select! {
            () = self.ended() => {}
            () = call.run_for(time) => {}
            () = answer_all => {}
        }
        if let Some(site) = asking {
            self.gate.record_problem(
                &site,
                Error::denied(
                    "the command gave up before the user had answered; name it in `hosts` to ask first",
                ),
            );
        }
    }

    /// Kills the command, and waits until it is cleaned up after.
    pub async fn kill(&self) {
        self.shared.kill.notify_one();
        self.ended().await;
    }

    /// Renames what the command may not have created, when the engine has stopped its task.
    pub async fn clean_up(&self, core: &Core) {
        let guard = self.guard.clone();
        let _ = blocking(move || Ok(guard.set_aside(None))).await;
        unfinished::remove(core, self.id);
    }

    /// Takes what is new since the last report. It is an error if the command has failed.
    pub fn report(&self, core: &Core) -> Result<Report> {
        let state = self.state.borrow().clone();
        let [stdout, stderr] =
            [&self.shared.stdout, &self.shared.stderr].map(|it| std::mem::take(&mut *it.lock()).into_text());
        let mut notes = std::mem::take(&mut *self.shared.notes.lock());
        notes.extend(self.gate.take_problems().into_iter().map(|(site, problem)| match problem.code {
            ErrorCode::Denied => format!("the sandbox stopped a connection to {site}: {problem}"),
            _ => problem.message,
        }));
        let has_failed = matches!(state, State::Ended(Ok(Ending::Exited(1..))));
        if self.is_confined {
            // A command that succeeds may well print a text that reads like an error.
            let complaints = if has_failed { format!("{stderr}\n{stdout}") } else { stderr.clone() };
            notes.extend(stopped::paths(&self.plan, &core.home, &complaints));
        }
        let running = matches!(state, State::Running);
        let (id, sandbox) = (running.then_some(self.id), self.is_confined);
        let report = Report { id, running, exit_code: None, stdout, stderr, sandbox, stopped: notes };
        let exceeded =
            |report: Report, limit| report.into_error(ErrorCode::Limit, stopped::limit(limit, &self.plan));
        match state {
            State::Running | State::Killed => Ok(report),
            State::Ended(ending) => match ending? {
                Ending::Exited(0) => Ok(Report { exit_code: Some(0), ..report }),
                Ending::Exited(status) if sandbox && stopped::is_file_too_large(status, &report.stderr) => {
                    Err(exceeded(report, Limit::Disk))
                }
                Ending::Exited(status) => {
                    Err(report.into_error(ErrorCode::Failed, format!("exit code {status}")))
                }
                Ending::Exceeded(limit) => Err(exceeded(report, limit)),
            },
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.shared.kill.notify_one();
    }
}

/// A guard that lets go of the following call, which would otherwise delay a shutdown.
struct Following<'a>(&'a Shared);

impl<'a> Following<'a> {
    fn begin(shared: &'a Shared, call: &Call) -> Self {
        *shared.follower.lock() = Some(call.clone());
        Self(shared)
    }
}

impl Drop for Following<'_> {
    fn drop(&mut self) {
        self.0.follower.lock().take();
    }
}

struct Task {
    core: Core,
    being: BeingId,
    id: Seq,
    guard: Guard,
    shared: Arc<Shared>,
}

impl Task {
    async fn run(
        self,
        mut process: Process,
        alongside: impl Future<Output = io::Result<()>> + Send + 'static,
    ) -> State {
        let lost = |error| Error::failed(format!("lost track of the command: {error}"));
        let ((stdout, stderr), secrets) = (process.output(), &self.core.secrets);
        let mut reading = pin!(maybe_done(join(
            capture::read_masked(stdout, secrets, |piece| self.take(&self.shared.stdout, piece)),
            capture::read_masked(stderr, secrets, |piece| self.take(&self.shared.stderr, piece)),
        )));
        let mut alongside = Box::pin(alongside);
        let guarding = async {
            loop {
                tokio::time::sleep(GUARD_INTERVAL).await;
                unfinished::touch(&self.core, self.id);
                self.set_aside().await;
                unfinished::touch(&self.core, self.id);
            }
        };
        let state = tokio::select! {
            ending = process.wait() => State::Ended(ending.map_err(lost)),
            () = self.shared.kill.notified() => State::Killed,
            Err(error) = &mut alongside => State::Ended(Err(lost(error))),
            _ = join(reading.as_mut(), guarding) => State::Killed,
        };
        process.kill().await;
        // It may hold a folder with many files.
        let _ = blocking(move || {
            drop(alongside);
            Ok(())
        })
        .await;
        let _ = tokio::time::timeout(DRAIN_TIME, reading).await;
        self.set_aside().await;
        unfinished::remove(&self.core, self.id);
        state
    }

    fn take(&self, capture: &Mutex<Capture>, piece: &str) {
        capture.lock().push(piece);
        if let Some(call) = self.shared.follower.lock().as_ref().filter(|_| !piece.is_empty()) {
            call.show_output(silica_core::text::tail(piece, 4 << 10));
        }
    }

    /// Renames the files that the command may not create, and tells the being and the user.
    async fn set_aside(&self) {
        let guard = self.guard.clone();
        for note in blocking(move || Ok(guard.set_aside(None))).await.unwrap_or_default() {
            self.shared.notes.lock().push(format!("{note}. To ask for it, name it in `write_paths`"));
            let post = |batch: &mut silica_events::Batch<'_>| {
                inbox::post(batch, self.id, Some(self.being), Topic::Failure, format!("{note}."));
            };
            let _ = self.core.append_patiently(post).await;
        }
    }
}
