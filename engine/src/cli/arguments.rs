//! These types declare the subcommands. Their doc comments, and those of all arguments, are the help text.

use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand, error::ErrorKind};
use silica_events::Seq;

use super::{
    approvals, ask, audit, being, board, call, completions, config,
    connection::{Access, TurnScope},
    conversations, doctor, embeddings, events, forget, history, inbox, init, mcp, notify, parse, secret,
    serve, service, skill, timer, trigger, usage, work,
};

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
    /// Whom `silica` alone talks to.
    #[command(flatten, next_help_heading = "Without a command, as for chat")]
    pub to: ask::Recipient,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Talk to a being; this is the default
    Chat(ask::Recipient),
    /// Send a being one message, and print its reply
    Ask(ask::Arguments),
    /// List, search, rename, export and delete conversations
    #[command(alias = "conversation")]
    Conversations(conversations::Arguments),
    /// Run the engine until it is stopped
    Serve(serve::Arguments),
    /// Have systemd or launchd keep the engine running
    Service {
        #[command(subcommand)]
        action: service::Action,
    },
    /// Manage the MCP servers that beings use; alone, offer a being's tools to an MCP client on stdio
    Mcp(mcp::Arguments),
    /// Show how the engine is
    Status,
    /// Stop a turn
    Cancel {
        /// The turn's id
        #[arg(value_parser = parse::seq)]
        turn: Seq,
    },
    /// List and answer the questions of beings
    Approvals {
        #[command(subcommand)]
        action: Option<approvals::Action>,
    },
    /// Read what beings have told you outside a conversation
    Inbox(inbox::Arguments),
    /// List, create and change beings
    Being {
        #[command(subcommand)]
        action: Option<being::Action>,
    },
    /// List and create projects
    Project {
        #[command(subcommand)]
        action: Option<work::Projects>,
    },
    /// Create, draw, import, export and publish kanban boards
    Board {
        #[command(subcommand)]
        action: Option<board::Action>,
    },
    /// List the tasks of a being or a project
    Task {
        #[command(subcommand)]
        action: Option<work::Tasks>,
    },
    /// Set, change, pause, delete and rehearse timers
    Timer {
        #[command(subcommand)]
        action: Option<timer::Action>,
    },
    /// Let a webhook or a watched folder wake a being
    #[command(alias = "triggers")]
    Trigger {
        #[command(subcommand)]
        action: Option<trigger::Action>,
    },
    /// Call a tool, and print its result as JSON
    Call(call::Arguments),
    /// List the tools
    Tools(call::Tools),
    /// Read the log
    Events(events::Arguments),
    /// Check the log, and ask it what left, why, and how things stood
    Audit {
        #[command(subcommand)]
        action: audit::Action,
        /// Read this backup instead of the home
        #[arg(long, global = true, value_name = "FILE")]
        backup: Option<PathBuf>,
    },
    #[command(flatten)]
    History(history::Action),
    /// Erase a turn, a conversation, a memory or a piece of text for good
    Forget(forget::Arguments),
    /// Choose a model
    Init(init::Arguments),
    /// Read and change settings
    Config {
        #[command(subcommand)]
        action: Option<config::Action>,
    },
    /// Show the tokens and money that model calls have used
    Usage(usage::Arguments),
    /// Show a model's list price, or download the table of prices anew
    Prices(usage::PriceArguments),
    /// Store keys, which no model or log will see
    Secret {
        #[command(subcommand)]
        action: Option<secret::Action>,
    },
    /// Turn searching by meaning on or off
    Embeddings {
        #[command(subcommand)]
        action: Option<embeddings::Action>,
    },
    /// List, install and remove skills
    #[command(alias = "skills")]
    Skill {
        #[command(subcommand)]
        action: Option<skill::Action>,
    },
    /// Talk to a being through a Telegram or Matrix bot
    #[command(alias = "channel")]
    Channels {
        #[command(subcommand)]
        action: Option<super::channels::Action>,
    },
    /// Try the way to your phone
    Notify {
        #[command(subcommand)]
        action: notify::Action,
    },
    /// Check the home, the log, the settings, the models and the budgets
    Doctor(doctor::Arguments),
    /// Print the script that makes a shell complete these words
    Completions(completions::Arguments),
}

impl Arguments {
    /// Parses the process's arguments, or exits with a usage error.
    pub fn read() -> Self {
        let arguments = Self::parse();
        if arguments.command.is_some() && arguments.to != ask::Recipient::default() {
            let message = "--being, --conversation, --project and --dir go after the command that takes them";
            Self::command().error(ErrorKind::ArgumentConflict, message).exit();
        }
        arguments
    }
}

impl Command {
    pub fn turn_scope(&self) -> TurnScope {
        match self {
            Self::Serve(_) | Self::Chat(_) | Self::Mcp(mcp::Arguments { action: None, .. }) => {
                TurnScope::Everything
            }
            Self::Ask(_) | Self::Call(_) | Self::Timer { .. } => TurnScope::NewWork,
            Self::Board { action: Some(board::Action::Card(board::cards::CardAction::Comment { .. })) } => {
                TurnScope::NewWork
            }
            _ => TurnScope::Messages,
        }
    }

    pub fn access(&self) -> Access {
        match self {
            Self::Audit { backup, .. } | Self::Usage(usage::Arguments { backup, .. }) => {
                backup.clone().map_or(Access::Read, Access::Backup)
            }
            _ => Access::Write,
        }
    }

    /// Returns whether the command waits for the turns that it starts before it exits.
    pub fn waits_for_turns(&self) -> bool {
        self.starts_work() && !matches!(self, Self::Ask(ask::Arguments { no_wait: true, .. }))
    }

    /// Returns whether the command can start turns besides the one that it shows.
    pub fn starts_work(&self) -> bool {
        matches!(
            self,
            Self::Ask(_)
                | Self::Call(_)
                | Self::Chat(_)
                | Self::Mcp(mcp::Arguments { action: None, .. })
                | Self::Board { action: Some(board::Action::Card(board::cards::CardAction::Comment { .. })) }
                | Self::Timer { action: Some(timer::Action::Run { .. }) }
        )
    }

    /// Returns whether a signal is the command's normal end.
    pub fn runs_until_stopped(&self) -> bool {
        matches!(
            self,
            Self::Serve(_)
                | Self::Chat(_)
                | Self::Mcp(mcp::Arguments { action: None, .. })
                | Self::Events(events::Arguments { follow: true, .. })
        )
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
