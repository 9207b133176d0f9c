//! The engine's side of a script's process: starting it, exchanging messages, and pooling idle ones.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::Serialize;
use silica_core::{Core, Error, Result};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout},
};

use super::{
    child,
    protocol::{ChildMessage, OUTPUT_BYTES},
};

const MAX_IDLE: usize = 4;
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
const START_TIMEOUT: Duration = Duration::from_secs(20);

/// Processes that have finished a script and wait for another. Each run has a fresh runtime.
#[derive(Default)]
pub struct Pool(Arc<Mutex<Idle>>);

#[derive(Default)]
struct Idle {
    processes: Vec<Process>,
    reaping: bool,
}

/// A script's process. Dropping it kills it, and it ends by itself when the engine's end of its
/// input closes, so it doesn't outlive even a `kill -9`.
pub struct Process {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    longest_message: usize,
}

impl Pool {
    pub async fn take(&self, result_bytes: usize) -> Result<Process> {
        let living = std::iter::from_fn(|| self.0.lock().processes.pop())
            .find_map(|mut process| matches!(process.child.try_wait(), Ok(None)).then_some(process));
        let mut process = match living {
            Some(process) => process,
            None => Process::start().await?,
        };
        // Escaping can make text six times as long.
        process.longest_message = 6 * (result_bytes + 2 * OUTPUT_BYTES);
        Ok(process)
    }

    pub fn give_back(&self, core: &Core, process: Process) {
        let mut idle = self.0.lock();
        if idle.processes.len() < MAX_IDLE {
            idle.processes.push(process);
        }
        if !std::mem::replace(&mut idle.reaping, true) {
            let idle = Arc::clone(&self.0);
            core.tree().spawn(async move {
                tokio::time::sleep(IDLE_TIMEOUT).await;
                *idle.lock() = Idle::default();
            });
        }
    }

    pub fn clear(&self) {
        self.0.lock().processes.clear();
    }
}

impl Process {
    /// Starts this same program as a script process; see [`child`].
    async fn start() -> Result<Self> {
        let failed =
            |cause: String| Error::failed(format!("no process could be started for the script: {cause}"));
        let mut child = child::SCRIPT
            .command()
            .and_then(|mut command| command.spawn())
            .map_err(|error| failed(error.to_string()))?;
        let (input, output) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .ok_or_else(|| failed("it has no pipes".to_owned()))?;
        let mut process = Self { child, input, output: BufReader::new(output), longest_message: 1024 };
        match tokio::time::timeout(START_TIMEOUT, process.receive()).await {
            Ok(Ok(ChildMessage::Ready)) => Ok(process),
            _ => Err(failed("it did not report that it was ready".to_owned())),
        }
    }

    pub async fn send(&mut self, message: &(impl Serialize + Sync)) -> Result<()> {
        let mut line = serde_json::to_vec(message).map_err(|error| Error::failed(error.to_string()))?;
        line.push(b'\n');
        self.input.write_all(&line).await.map_err(|_| gone())
    }

    pub async fn receive(&mut self) -> Result<ChildMessage> {
        let mut line = Vec::new();
        (&mut self.output)
            .take(self.longest_message as u64)
            .read_until(b'\n', &mut line)
            .await
            .map_err(|_| gone())?;
        serde_json::from_slice(&line).map_err(|_| gone())
    }
}

fn gone() -> Error {
    Error::failed("the script's process ended without a result")
}
