//! `silica audit` verifies, replays and reports on the log.

use std::path::PathBuf;

use silica_events::{ForgottenSubject, Hash, Seq};

use super::{
    Outcome, Session, Style, To, audit_queries, audit_reports,
    output::{self, count},
    parse, plain, progress,
};
use crate::{
    audit::{Forgetting, Replayed},
    commands::{Replay, ShowPrompt, Verified, Verify},
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Check the hash chain, every body and the snapshots
    Verify {
        /// A hash that an earlier run printed; fail unless the log still leads through it
        #[arg(long, value_name = "HASH")]
        head: Option<Hash>,
    },
    /// Rebuild all state, decide each permission again and join each model request again
    Replay,
    /// Print the exact body of a model request
    Prompt {
        /// The position of its model_requested event
        #[arg(value_parser = parse::seq)]
        seq: Seq,
    },
    /// Show what led to an event, who decided and what it cost
    Why {
        /// The event's position
        #[arg(value_parser = parse::seq)]
        seq: Seq,
    },
    /// Show a being, project, board or timer as it once was
    State(audit_queries::State),
    /// List the past decisions that another ACL would have made otherwise
    WhatIf {
        /// A JSON array of {"permission_type", "resource_prefix", "acl_result"}, or - for stdin
        rules_file: PathBuf,
    },
    /// Propose narrow rules for the questions that you keep approving
    Suggest {
        /// How often you must have approved something [default: 3]
        #[arg(long, value_name = "N")]
        times: Option<u64>,
    },
    /// List all that left this machine, with its size, its SHA-256 and who allowed it
    Sent(audit_reports::SentArguments),
    /// Write a report to hand over, or list calls with who allowed them and what came of them
    Report(audit_reports::ReportArguments),
}

impl Action {
    pub async fn run(self, session: &Session) -> Outcome {
        let Session { engine, out, .. } = session;
        match self {
            Self::Verify { head } => out.value(&progress::run(session, Verify { head }).await?, verified),
            Self::Replay => out.value(&progress::run(session, Replay::default()).await?, replayed),
            Self::Prompt { seq } => {
                let prompt = engine.run(ShowPrompt { seq }).await?;
                if !prompt.exact {
                    output::warn("A part of this request was erased, so this is not all that was sent.");
                }
                match (out.json, To::Stdout.is_terminal()) {
                    (true, _) => output::json(&prompt),
                    (false, true) => To::Stdout.line(Style::Plain, &plain::json(&prompt.body)),
                    (false, false) => To::Stdout.write_verbatim(&prompt.body),
                }
            }
            Self::Why { seq } => audit_queries::why(session, seq).await,
            Self::State(state) => state.run(session).await,
            Self::WhatIf { rules_file } => audit_queries::what_if(session, &rules_file).await,
            Self::Suggest { times } => audit_queries::suggest(session, times).await,
            Self::Sent(sent) => sent.run(session).await,
            Self::Report(report) => report.run(session).await,
        }
    }
}

fn verified(found: &Verified) -> String {
    let (events, snapshots) = (count(found.checked, "event"), count(found.snapshots, "snapshot"));
    let mut lines =
        vec![format!("The log is whole: {events} checked, {} erased; {snapshots} checked.", found.erased)];
    lines.extend(found.ignored_snapshots.iter().map(|(stream, why)| {
        format!("The snapshot of {stream} is not used, since {why}; it will be made again.")
    }));
    lines.extend(found.earlier_head.map(|seq| format!("The hash that you gave is that of event {seq}.")));
    lines.push(format!("The last event's hash is {}", found.head_hash));
    lines.join("\n")
}

fn replayed(found: &Replayed) -> String {
    let mut text = format!(
        "The replay agrees with the record: {} checked, {} rebuilt, {} made again, {} joined again.",
        count(found.checked, "event"),
        count(found.entities, "stream"),
        count(found.decisions, "decision"),
        count(found.requests, "model request"),
    );
    if found.erased > 0 {
        let (events, requests) =
            (count(found.erased, "event"), count(found.erased_requests, "more model request"));
        text += &format!("\nErased: the bodies of {events}, without which {requests} can't be joined.");
    }
    for Forgetting { event, time, subject, bodies } in &found.forgotten {
        let what = match subject {
            ForgottenSubject::Turn(turn) => format!("turn {turn}"),
            ForgottenSubject::Conversation(id) => format!("conversation-{id}"),
            ForgottenSubject::Memory(id) => format!("memory-{id}"),
            ForgottenSubject::Project(id) => format!("the name of {id}"),
            ForgottenSubject::Inherited => "what the original home forgot".to_owned(),
            ForgottenSubject::OlderThanDays(days) => {
                format!("results and copies older than {}", count(*days, "day"))
            }
            _ => "a text".to_owned(),
        };
        let (time, bodies) = (output::local_time(*time), count(*bodies, "event"));
        text += &format!("\nForgotten at {time}: {what}, in {bodies}. Event {event} lists them.");
    }
    text
}
