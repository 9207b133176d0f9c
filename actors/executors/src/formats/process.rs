//! The engine's side of the parsing process. Each job gets a process of its own, so its memory is given back.

use std::{io, process::Stdio};

use serde::de::DeserializeOwned;
use silica_core::{Core, Error, Result, blocking::blocking, text};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    sync::Semaphore,
};

use super::{
    child::{PARSER, Request},
    job::Job,
};

const MAX_PROCESSES: usize = 4;
const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_STDERR_BYTES: usize = 64 << 10;

/// The limit is global, since it is the machine's memory that it protects.
static SLOTS: Semaphore = Semaphore::const_new(MAX_PROCESSES);

/// Runs a job within `limits.parse_seconds` and `limits.parse_memory_bytes`. Dropping the future kills the
/// process. An error's message goes after the name of what was read.
pub(crate) async fn run<T: DeserializeOwned + Send + 'static>(
    core: &Core,
    job: Job,
    bytes: Vec<u8>,
) -> Result<T> {
    let limits = &core.settings()?.limits;
    let (seconds, memory) = (limits.parse_seconds, limits.parse_memory_bytes);
    let request = Request { job, input_bytes: bytes.len(), memory_bytes: memory.size() };
    let _slot = SLOTS.acquire().await;
    let (reply, stderr) = tokio::time::timeout(seconds.seconds(), exchange(request, bytes))
        .await
        .map_err(|_| Error::timeout(format!("takes more than {seconds} s to read (limits.parse_seconds)")))?
        .map_err(|error| Error::failed(format!("can't be read, since no process starts: {error}")))?;
    if reply.len() > MAX_REPLY_BYTES {
        return Err(Error::limit(format!("has more than {} MiB of text", MAX_REPLY_BYTES >> 20)));
    }
    let out_of_memory = || {
        Error::limit(format!("takes more than {memory} bytes of memory to read (limits.parse_memory_bytes)"))
    };
    match blocking(move || Ok(serde_json::from_slice::<Result<T>>(&reply).ok())).await? {
        Some(Ok(value)) => Ok(value),
        Some(Err(error)) if error.message.ends_with("out of memory") => Err(out_of_memory()),
        Some(Err(error)) => {
            let message = text::head(&core.secrets.mask(&error.message), 1000).to_owned();
            Err(Error { message, ..error })
        }
        None if String::from_utf8_lossy(&stderr).contains("memory allocation") => Err(out_of_memory()),
        None => Err(Error::failed("is damaged, or nested too deeply to be read")),
    }
}

/// Returns what the process wrote to its output and to stderr.
async fn exchange(request: Request, bytes: Vec<u8>) -> io::Result<(Vec<u8>, Vec<u8>)> {
    // mimalloc would otherwise map a gigabyte at its start, which the limit on memory counts.
    let mut child =
        PARSER.command()?.env("MIMALLOC_ARENA_RESERVE", "32MiB").stderr(Stdio::piped()).spawn()?;
    let (Some(input), Some(output), Some(stderr)) =
        (&mut child.stdin, child.stdout.take(), child.stderr.take())
    else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let line = serde_json::to_string(&request)? + "\n";
    // A process that has died takes no more input, and its stderr tells why.
    let _ = async move { input.write_all(line.as_bytes()).await.and(input.write_all(&bytes).await) }.await;
    let stderr = tokio::spawn(read_past(stderr, MAX_STDERR_BYTES));
    let reply = read_past(output, MAX_REPLY_BYTES).await?;
    child.kill().await?;
    Ok((reply, stderr.await??))
}

/// Reads to the end, or one byte more than `most`.
async fn read_past(pipe: impl AsyncRead + Unpin, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.take(most as u64 + 1).read_to_end(&mut bytes).await.map(|_| bytes)
}
