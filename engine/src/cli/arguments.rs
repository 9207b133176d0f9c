//! The words of the command line. Doc comments here, and on each command's own arguments, are its help.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use silica_events::{Scenario, Seq};

use super::{approvals, ask, audit, call, events, serve};

/// A collective of AI agents that survives kill -9 and proves what happened.
#[derive(Parser)]
#[command(name = "silica", bin_name = "silica", version, max_term_width = 110)]
pub struct Arguments {
    /// The data folder [default: $SILICA_HOME, or the platform's data folder]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    pub home: Option<PathBuf>,
    /// Print one JSON value a line
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    /// Change a setting for the engine that this command starts
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = setting, help_heading = "Global options")]
    pub set: Vec<(String, String)>,
    #[command(subcommand)]
    pub job: Option<Job>,
}

#[derive(Subcommand)]
pub enum Job {
    /// Send a being one message, and print its reply
    Ask(ask::Arguments),
    /// Run the engine until it is stopped
    Serve(serve::Arguments),
    /// Show how the engine is
    Status,
    /// Stop a turn
    Cancel {
        /// The turn's id
        #[arg(value_parser = seq)]
        turn: Seq,
    },
    /// List and answer the questions of beings
    Approvals {
        #[command(subcommand)]
        action: Option<approvals::Action>,
    },
    /// Call a tool, and print its result as JSON
    Call(call::Arguments),
    /// List the tools
    Tools(call::Tools),
    /// Read the log
    Events(events::Arguments),
    /// Check the log
    Audit {
        #[command(subcommand)]
        action: audit::Action,
    },
}

impl Job {
    /// Whether a signal is its ordinary end.
    pub fn runs_until_stopped(&self) -> bool {
        matches!(self, Self::Serve(_) | Self::Events(events::Arguments { follow: true, .. }))
    }
}

pub fn seq(text: &str) -> Result<Seq, &'static str> {
    text.trim_start_matches('#').parse().map(Seq).map_err(|_| "it is a number, such as 42")
}

pub fn scenario(text: &str) -> Result<Scenario, String> {
    let found = Scenario::ALL.into_iter().find(|known| silica_core::text::same_name(known.name(), text));
    found.ok_or_else(|| format!("the scenarios are {}", Scenario::ALL.map(Scenario::name).join(", ")))
}

/// A path as the engine needs it, since its working folder may be another.
pub fn absolute(text: &str) -> std::io::Result<PathBuf> {
    match text
        .strip_prefix('~')
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
        .zip(std::env::home_dir())
    {
        Some((rest, home)) => Ok(home.join(rest.trim_start_matches('/'))),
        None => std::path::absolute(text),
    }
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("it is KEY=VALUE, such as limits.chat_rounds=20")?;
    Ok((key.to_owned(), value.to_owned()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_arguments_are_consistent() {
        <super::Arguments as clap::CommandFactory>::command().debug_assert();
    }
}
