//! The bounds on everything but cost.

use std::{num::NonZeroU32, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident = $default:expr,)*) => {
        /// Bounds, under `limits.`. None can be zero.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        pub struct Limits {
            $($(#[$doc])* pub $name: Limit,)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: const { Limit::of($default) },)* }
            }
        }
    };
}

limits! {
    /// Rounds in a chat turn.
    chat_rounds = 128,
    /// Rounds in a task, timer or project turn.
    work_rounds = 64,
    /// Tool calls in one reply; the rest are refused.
    calls_per_reply = 64,
    /// Times that one call may fail in a turn, with nothing changed in between, before the turn is stopped.
    repeated_failures = 5,
    /// Restarts that a call may be caught in, without progress, before its turn is parked.
    recoveries = 3,
    /// Conversations that one being takes turns in at once; more wait.
    conversations_at_once = 256,
    /// Task and project turns that one being takes at once, and likewise runs of timers and triggers; more wait.
    work_at_once = 8,
    /// Messages waiting for one being.
    queued_messages = 1000,
    /// Bytes in a message or a soul.
    message_bytes = 1 << 20,
    /// Bytes in a call's arguments, and in its result.
    call_bytes = 16 << 20,
    /// Bytes of one result that a model is shown at a time.
    shown_result_bytes = 64 << 10,
    /// Tokens of earlier turns in a prompt, beyond which the older ones are summarised.
    history_tokens = 64_000,
    /// Deliveries between beings along one chain of causes.
    hops = 32,
    /// Links in outside text that a turn may follow unasked, to hosts that you didn't name.
    followed_links = 20,
    /// Beings, retired ones included.
    beings = 100_000,
    /// Conversations of all beings, besides the first of each.
    conversations = 100_000,
    /// Projects, archived ones included.
    projects = 10_000,
    /// Tasks of one being or one project.
    tasks = 10_000,
    /// Cards on one board.
    cards = 10_000,
    /// Bytes of text on one board.
    board_bytes = 8 << 20,
    /// Tokens of a board in a turn's opening; less in a small window.
    board_tokens = 3000,
    /// Times that a project's workflow may go back for rework.
    reworks = 5,
    /// Members of a group or a project.
    members = 256,
    /// Timers of one being.
    timers = 1000,
    /// Seconds that a repeating timer's interval has at least.
    shortest_interval_seconds = 1,
    /// Runs of a timer that may fail in a row before it is paused. Outages don't count.
    timer_failures = 5,
    /// Webhooks and watched folders.
    triggers = 100,
    /// Turns of one trigger that may be open at once. Further files wait, and further requests are refused.
    trigger_turns = 100,
    /// Bytes in the body of a request to a webhook.
    webhook_bytes = 1 << 20,
    /// Requests that one webhook takes in a minute.
    webhook_requests = 60,
    /// Milliseconds that a file in a watched folder must stay unchanged before it wakes a being.
    settle_milliseconds = 3000,
    /// Bytes in a memory, a note, a task's text, or a value in a database.
    entry_bytes = 256 << 10,
    /// Tokens of recalled memories in a turn's opening; less in a small window.
    recall_tokens = 600,
    /// Seconds that a database query may take.
    query_seconds = 5,
    /// Bytes in a file that is read or edited whole.
    file_bytes = 64 << 20,
    /// Seconds that parsing a page, a feed or a document may take.
    parse_seconds = 50,
    /// Bytes of memory for parsing a page, a feed or a document.
    parse_memory_bytes = 512 << 20,
    /// Bytes of a file that are kept in the log before it is changed; a larger one goes to the trash.
    kept_file_bytes = 4 << 20,
    /// Megabytes of deleted and overwritten files that the trash holds for undo.
    trash_megabytes = 4000,
    /// Days that the trash holds a file.
    trash_days = 30,
    /// Megabytes of copies of the folders that commands run in, for undo.
    checkpoint_megabytes = 2000,
    /// Seconds that a script may be given, and that a being's or a plugin's tool gets.
    script_seconds = 300,
    /// Milliseconds that a being's hook or callback may take.
    hook_milliseconds = 1000,
    /// Bytes of memory for one run of a script.
    script_memory_bytes = 64 << 20,
    /// Bytes in a script, in what it returns, and in the arguments of a call that it makes.
    script_bytes = 1 << 20,
    /// Tool calls in one run of a script.
    script_calls = 1000,
    /// Seconds that a command may be given.
    command_seconds = 3600,
    /// Mebibytes of memory that a confined command may use, up to three quarters of the machine's.
    command_memory_mb = 8192,
    /// Mebibytes that a confined command may add to a disk, and that one of its files may have.
    command_disk_mb = 8192,
    /// Processes that a confined command may have at once, with four times as many threads.
    command_processes = 1024,
    /// Commands that one being may have in the background.
    background_commands = 8,
    /// Seconds that a turn or a call waits for an MCP server to start.
    mcp_wait_seconds = 10,
    /// Seconds that a client of the socket or the console may leave its answers unread before it is disconnected.
    stalled_client_seconds = 60,
    /// Model calls under way at once; more wait.
    model_calls_at_once = 256,
    /// Attempts at one model request, for each profile.
    model_attempts = 4,
    /// Seconds until a model's first output.
    model_first_output_seconds = 600,
    /// Seconds without an answer after which a profile that has a `Fallback` is given up for it.
    model_fallback_seconds = 45,
    /// Seconds for which requests then go straight to the fallback.
    model_outage_seconds = 300,
    /// Seconds without an answer after which you are told that a timer's run or an unattended message is late.
    model_late_seconds = 120,
    /// Seconds of silence in the middle of a model's output.
    model_idle_seconds = 120,
    /// Seconds that one model call may take in all.
    model_seconds = 3600,
    /// Seconds that a tool call may take, unless its tool says otherwise. Waiting for the user doesn't count.
    tool_seconds = 120,
    /// Seconds until an unanswered question counts as denied.
    question_seconds = 1800,
    /// The same, for a question from a timer, a task or a trigger.
    unattended_question_seconds = 86_400,
    /// Hours that work which nobody waits for is retried while its model is down.
    retry_hours = 12,
}

/// A bound.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Limit(NonZeroU32);

impl Limit {
    /// Creates a default limit, which must not be zero.
    pub(super) const fn of(bound: u32) -> Self {
        Self(NonZeroU32::new(bound).expect("a limit is not zero"))
    }

    /// Returns the limit as a count.
    pub const fn get(self) -> u32 {
        self.0.get()
    }

    /// Returns the limit as a length.
    pub const fn size(self) -> usize {
        self.0.get() as usize
    }

    /// Returns a limit in seconds as a duration.
    pub const fn seconds(self) -> Duration {
        Duration::from_secs(self.0.get() as u64)
    }
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
