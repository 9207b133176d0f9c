//! The code that runs inside the parsing process. It reads a line with a [`Request`] and then the bytes, writes
//! the result as JSON, and exits.

use std::io::{self, BufRead, Read, Write};

use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::child_process::{self, Role};

/// The readers recurse as deeply as a document is nested.
const STACK_BYTES: usize = 32 << 20;

pub(super) static PARSER: Role = Role::named("silica-parser");

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub job: Job,
    pub input_bytes: usize,
    pub memory_bytes: usize,
}

#[allow(unsafe_code, reason = "it runs before `main`, where it needs nothing that `main` sets up")]
mod constructor {
    ctor::declarative::ctor! {
        #[ctor(unsafe)]
        fn before_main() {
            super::PARSER.take_over(|| drop(super::serve()));
        }
    }
}

fn serve() -> io::Result<()> {
    let (mut input, mut line) = (io::stdin().lock(), String::new());
    input.read_line(&mut line)?;
    let request: Request = serde_json::from_str(&line)?;
    let mut bytes = vec![0; request.input_bytes];
    input.read_exact(&mut bytes)?;
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let is_done = std::panic::catch_unwind(|| answer(request, bytes)).is_ok_and(|done| done.is_ok());
        std::process::exit(i32::from(!is_done));
    })?;
    // This thread waits for the pipe to close, so that the process ends with the engine whatever it is doing.
    input.read(&mut [0]).map(drop)
}

fn answer(Request { job, memory_bytes, .. }: Request, bytes: Vec<u8>) -> io::Result<()> {
    let most = Some((memory_bytes + STACK_BYTES) as u64);
    let capped = setrlimit(Resource::Data, Rlimit { current: most, maximum: most });
    // Only Linux applies this limit to all of the heap, and other systems may refuse it.
    if (capped.is_err() && cfg!(target_os = "linux")) || !child_process::restrict() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let mut output = io::stdout().lock();
    output.write_all(&serde_json::to_vec(&job.run(bytes))?)?;
    output.flush()
}
