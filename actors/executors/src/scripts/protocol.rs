//! The messages between the engine and a script's process, one line of JSON each.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_core::Error;

/// How much of what a script writes to `console` is kept.
pub const OUTPUT_BYTES: usize = 16 << 10;

/// One run, in a runtime of its own.
#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub task: Task,
    pub code: String,
    /// The argument of the function that is called.
    pub input: Value,
    /// Whether `tools.call` works.
    pub can_call: bool,
    pub memory_bytes: usize,
    pub result_bytes: usize,
}

/// What is done with the code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Task {
    /// It is run as the body of a function.
    Body,
    /// It is compiled, as a module or as the body of a function, and not run.
    Check,
    /// It is a function, which is called. With a `null` input it is only loaded.
    Callback,
    /// It is a module with a class, whose hook or tool is called.
    Class(Member),
    /// It is a module that exports tools.
    Plugin(Member),
}

/// The part of a class or a plugin to run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Member {
    /// The list of its hooks and tools.
    Exports,
    /// The result of this method.
    Hook(String),
    /// The result of this tool.
    Tool(String),
}

/// A message from the script's process.
#[derive(Debug, Serialize, Deserialize)]
pub enum ChildMessage {
    /// The process has set its resource limits, and accepts jobs.
    Ready,
    /// The script waits for this call's result.
    Call {
        tool: String,
        arguments: Value,
    },
    Done {
        value: Value,
        output: String,
    },
    Failed(Failure),
}

/// Why a script gave no value.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    /// Line and column, from 1.
    pub position: Option<(u32, u32)>,
    /// Whether it ran into a limit.
    pub at_limit: bool,
    pub output: String,
}

impl From<Failure> for Error {
    fn from(Failure { mut message, position, at_limit, output }: Failure) -> Self {
        if let Some((line, column)) = position {
            message += &format!(" (line {line}, column {column})");
        }
        if !output.is_empty() {
            message += &format!("\nIts output until then:\n{output}");
        }
        if at_limit { Self::limit(message) } else { Self::failed(message) }
    }
}
