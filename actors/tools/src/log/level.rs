//! How much an event matters to someone who reads the log.

use std::str::FromStr;

use silica_core::{Core, Error, Result, text};
use silica_events::{
    AfterFailure, CallEvent, CallOutcome, EngineEvent, Envelope, ErrorCode, Event, ModelEvent,
    PermissionEvent, Topic, TurnEvent, TurnOutcome, Verdict,
};

/// The engine's bookkeeping. Any kind that is not named in this file is `info`.
const DEBUG_KINDS: [&str; 10] = [
    "turn_started",
    "text_stored",
    "schema_stored",
    "model_requested",
    "tools_loaded",
    "effect_started",
    "bytes_stored",
    "difference_stored",
    "notices_read",
    "summary_kept",
];
const WARNING_KINDS: [&str; 3] = ["model_corrected", "turn_resumed", "call_resumed"];
/// Kinds whose level depends on their body.
const JUDGED_KINDS: [&str; 5] =
    ["tool_finished", "turn_finished", "model_failed", "permission_decided", "notice_posted"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Debug,
    Info,
    Warning,
    Error,
}

impl Level {
    pub fn of(core: &Core, envelope: &Envelope) -> Result<Self> {
        Ok(match envelope.kind.name() {
            "worker_restarted" => Self::Error,
            kind if DEBUG_KINDS.contains(&kind) || envelope.stream == silica_events::Stream::Ledger => {
                Self::Debug
            }
            kind if WARNING_KINDS.contains(&kind) => Self::Warning,
            kind if JUDGED_KINDS.contains(&kind) => {
                core.log.record(envelope.seq)?.event.as_ref().map_or(Self::Info, Self::judge)
            }
            _ => Self::Info,
        })
    }

    fn judge(event: &Event) -> Self {
        match event {
            Event::Call(CallEvent::ToolFinished(finished)) => match finished.outcome {
                CallOutcome::Result(_) => Self::Info,
                CallOutcome::Error {
                    code: ErrorCode::Failed | ErrorCode::Timeout | ErrorCode::OutcomeUnknown,
                    ..
                } => Self::Error,
                CallOutcome::Error { .. } => Self::Warning,
            },
            Event::Turn(TurnEvent::TurnFinished(finished)) => match finished.outcome {
                TurnOutcome::Failed { .. } | TurnOutcome::Parked => Self::Error,
                TurnOutcome::Replied { .. } | TurnOutcome::Cancelled => Self::Info,
            },
            Event::Model(ModelEvent::ModelFailed(failed)) if failed.next == AfterFailure::GiveUp => {
                Self::Error
            }
            Event::Model(ModelEvent::ModelFailed(_) | ModelEvent::PromptAdjusted(_)) => Self::Warning,
            Event::Permission(PermissionEvent::PermissionDecided(decided)) => {
                match decided.decision.verdict {
                    Verdict::Deny => Self::Warning,
                    Verdict::Allow | Verdict::Ask => Self::Debug,
                }
            }
            Event::Engine(EngineEvent::NoticePosted(notice)) if notice.topic != Topic::Message => {
                Self::Warning
            }
            _ => Self::Info,
        }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl FromStr for Level {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.trim().to_lowercase().as_str() {
            "debug" | "trace" | "all" => Ok(Self::Debug),
            "info" | "information" => Ok(Self::Info),
            "warning" | "warn" => Ok(Self::Warning),
            "error" | "critical" | "fatal" => Ok(Self::Error),
            _ => Err(Error::invalid(format!(
                "`{}` is no level; the levels are debug, info, warning and error",
                text::brief(name)
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_named_here_exists() {
        for name in DEBUG_KINDS.iter().chain(&WARNING_KINDS).chain(&JUDGED_KINDS) {
            assert_eq!(name.parse().map(silica_events::Kind::name), Ok(*name));
        }
    }
}
