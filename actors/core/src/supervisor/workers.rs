//! The workers that tool calls run in: one call at a time each, so that a crash fails one call.

use std::{collections::HashMap, panic::AssertUnwindSafe};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef};
use tokio::sync::oneshot;

use crate::{Core, Error, Result, tool::Output};

/// More idle workers than this are let go.
const MOST_IDLE: usize = 128;

type Job = BoxFuture<'static, Result<Output>>;
type Report = Result<Result<Output>, Crash>;

/// A worker panicked, with these words.
pub(crate) struct Crash(pub String);

/// The pool of tool workers.
#[derive(Default)]
pub struct Workers {
    idle: Mutex<Vec<ActorRef<Job>>>,
    /// Who waits for each busy worker. The worker reports its result, or its supervisor its end.
    busy: Mutex<HashMap<ActorId, oneshot::Sender<Report>>>,
}

impl Workers {
    /// How many are running a call.
    pub fn busy(&self) -> usize {
        self.busy.lock().len()
    }

    /// Runs a job in a worker. Dropping the future kills the worker.
    ///
    /// A failure while the engine stops may be the stop's doing, and must not become the call's result. The
    /// caller is about to be dropped, and the next start deals with the call.
    pub(crate) async fn run(&self, core: &Core, job: Job) -> Report {
        let report = self.lend(core, job).await;
        if !matches!(report, Ok(Ok(_))) && core.tree.is_stopped() {
            return std::future::pending().await;
        }
        report
    }

    async fn lend(&self, core: &Core, job: Job) -> Report {
        let idle = self.idle.lock().pop();
        let worker = match idle {
            Some(worker) => worker,
            None => match Actor::spawn_linked(None, Worker, core.clone(), core.tree.tools.get_cell()).await {
                Ok((worker, _)) => worker,
                Err(error) => return Ok(Err(Error::failed(format!("no worker could be started: {error}")))),
            },
        };
        let (reporter, report) = oneshot::channel();
        self.busy.lock().insert(worker.get_id(), reporter);
        let mut lease = Lease { workers: self, worker, sound: false };
        if lease.worker.cast(job).is_err() {
            return Err(Crash("the worker was gone".to_owned()));
        }
        let report = report.await.unwrap_or_else(|_| Err(Crash("the worker vanished".to_owned())));
        lease.sound = report.is_ok();
        report
    }

    pub(super) fn panicked(&self, worker: ActorId, reason: &str) {
        self.report(worker, Err(Crash(reason.to_owned())));
    }

    fn report(&self, worker: ActorId, report: Report) {
        if let Some(reporter) = self.busy.lock().remove(&worker) {
            let _ = reporter.send(report);
        }
    }

    /// Moves a job to a thread of its own. Code that we didn't write may block without ever
    /// yielding, and must not take one of the runtime's few threads with it.
    pub(crate) fn isolate(core: &Core, job: Job) -> Job {
        let runtime = core.tree.runtime().clone();
        Box::pin(async move {
            let (mut sender, receiver) = oneshot::channel();
            let run = move || {
                let until_abandoned = async {
                    tokio::select! {
                        result = job => Some(result),
                        () = sender.closed() => None,
                    }
                };
                let ended = std::panic::catch_unwind(AssertUnwindSafe(|| runtime.block_on(until_abandoned)));
                if let Some(ended) = ended.transpose() {
                    let _ = sender.send(ended);
                }
            };
            let thread = std::thread::Builder::new().name("silica-tool".to_owned()).spawn(run);
            thread.map_err(|error| Error::failed(format!("no thread could be started: {error}")))?;
            let ended = receiver.await.map_err(|_| Error::failed("the tool's thread vanished"))?;
            ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

struct Lease<'a> {
    workers: &'a Workers,
    worker: ActorRef<Job>,
    sound: bool,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.workers.busy.lock().remove(&self.worker.get_id());
        let mut idle = self.workers.idle.lock();
        if self.sound && idle.len() < MOST_IDLE {
            idle.push(self.worker.clone());
        } else {
            self.worker.kill();
        }
    }
}

struct Worker;

impl Actor for Worker {
    type Msg = Job;
    type State = Core;
    type Arguments = Core;

    async fn pre_start(&self, _: ActorRef<Job>, core: Core) -> Result<Core, ActorProcessingErr> {
        Ok(core)
    }

    async fn handle(
        &self,
        myself: ActorRef<Job>,
        job: Job,
        core: &mut Core,
    ) -> Result<(), ActorProcessingErr> {
        let result = job.await;
        core.workers.report(myself.get_id(), Ok(result));
        Ok(())
    }
}
