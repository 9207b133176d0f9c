//! `silica audit`.

use silica_events::Seq;

use super::{
    Session, arguments,
    failure::Outcome,
    output::{self, Style, To, count},
    plain,
};
use crate::commands::{Replay, ShowPrompt, Verify};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Check the hash chain and every body
    Verify,
    /// Rebuild all state, decide each permission again and join each model request again
    Replay,
    /// Print the exact body of a model request
    Prompt {
        /// The position of its model_requested event
        #[arg(value_parser = arguments::seq)]
        seq: Seq,
    },
}

impl Action {
    pub async fn run(self, Session { link, out, .. }: &Session) -> Outcome {
        match self {
            Self::Verify => out.value(&link.run(Verify::default()).await?, |found| {
                let (checked, erased, hash) = (count(found.checked, "event"), found.erased, found.head_hash);
                format!("The log is whole: {checked} checked, {erased} erased.\nThe last event's hash is {hash}")
            }),
            Self::Replay => out.value(&link.run(Replay::default()).await?, |found| {
                format!(
                    "The replay agrees with the record: {} checked, {} rebuilt, {} made again, {} joined again.",
                    count(found.checked, "event"),
                    count(found.entities, "stream"),
                    count(found.decisions, "decision"),
                    count(found.requests, "model request"),
                )
            }),
            Self::Prompt { seq } => {
                let prompt = link.run(ShowPrompt { seq }).await?;
                if !prompt.exact {
                    output::note(Style::Warning, "A part of this request was erased, so this is not all that was sent.");
                }
                match (out.json, To::Stdout.is_terminal()) {
                    (true, _) => output::json(&prompt),
                    (false, true) => To::Stdout.line(Style::Plain, &plain::json(&prompt.body)),
                    (false, false) => To::Stdout.write_verbatim(&prompt.body),
                }
            }
        }
    }
}
