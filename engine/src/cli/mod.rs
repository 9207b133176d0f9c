//! The command line parses its arguments into typed [commands](crate::commands), runs them on the engine,
//! and prints the views that they return.

mod approvals;
mod arguments;
mod ask;
mod audit;
mod audit_queries;
mod audit_reports;
mod backup;
mod being;
mod board;
mod call;
mod channels;
mod chat;
mod completions;
mod config;
mod connection;
mod conversations;
mod diagnostics;
mod doctor;
mod embeddings;
mod events;
mod failure;
mod forget;
mod history;
mod inbox;
mod init;
mod init_search;
mod input;
mod keyboard;
mod markdown;
mod mcp;
mod mcp_servers;
mod mentions;
mod model;
mod notify;
mod output;
mod parse;
mod pending;
mod process_limits;
mod progress;
mod prompt;
mod question;
mod repository;
mod resume;
mod screen;
mod secret;
mod serve;
mod service;
mod signals;
mod skill;
mod status;
mod table;
mod timer;
mod transcript;
mod trigger;
mod turn_display;
mod usage;
mod work;

use std::process::ExitCode;

use clap::CommandFactory;

use self::{
    arguments::{Arguments, Command},
    connection::Connection,
    failure::{Failure, Outcome},
    output::{Output, Style, To},
    signals::Signals,
};
use crate::{commands::Cancel, plain};

/// Every subcommand runs with a session.
struct Session {
    engine: Connection,
    out: Output,
    signals: Signals,
}

/// Runs the `silica` command.
pub fn main() -> ExitCode {
    let arguments = Arguments::read();
    diagnostics::start(matches!(arguments.command, Some(Command::Serve(_))));
    let outcome = tokio::runtime::Runtime::new().map_err(Failure::from).and_then(|runtime| {
        let outcome = runtime.block_on(run(arguments));
        // A thread may still be waiting for a line of input.
        runtime.shutdown_background();
        outcome
    });
    outcome.map_or_else(report, |()| ExitCode::SUCCESS)
}

/// Prints the failure, and returns its exit code.
fn report(failure: Failure) -> ExitCode {
    let (message, code) = match failure {
        Failure::Failed(error) => (error.message, 1),
        Failure::Usage(message) => (message, 2),
        Failure::Stopped => ("stopped by a signal".to_owned(), 1),
        Failure::Shown => return ExitCode::FAILURE,
        Failure::PipeClosed => return ExitCode::SUCCESS,
    };
    output::note(Style::Bad, &format!("error: {message}"));
    ExitCode::from(code)
}

async fn run(arguments: Arguments) -> Outcome {
    let command = arguments.command.unwrap_or(Command::Chat(arguments.to));
    // Packagers generate completions on machines that have no home folder.
    if let Command::Completions(completions) = command {
        return completions.run(Arguments::command());
    }
    process_limits::prepare()?;
    let session = Session {
        engine: Connection::new(arguments.home, arguments.set, command.turn_scope())?
            .with_access(command.access()),
        out: Output { json: arguments.json },
        signals: Signals::listen()?,
    };
    let (runs_until_stopped, starts_work) = (command.runs_until_stopped(), command.starts_work());
    let waits_for_turns = command.waits_for_turns();
    let mut outcome = tokio::select! {
        outcome = dispatch(&session, command) => outcome,
        () = session.signals.stop() => if runs_until_stopped { Ok(()) } else { Err(Failure::Stopped) },
    };
    input::restore_terminal();
    if waits_for_turns && outcome.is_ok() {
        outcome = session.engine.finish_turns(session.signals.stop()).await.map_err(Failure::from);
    }
    let closed = session.engine.close(session.signals.stop()).await;
    if let Ok(open_turns @ 1..) = closed
        && starts_work
    {
        let turns = output::count(open_turns, "open turn");
        output::hint(&format!("{turns} will go on when `silica serve` or `silica chat` runs."));
    }
    outcome.and(closed.map(drop).map_err(Failure::from))
}

async fn dispatch(session: &Session, command: Command) -> Outcome {
    match command {
        Command::Chat(to) => chat::run(session, to).await,
        Command::Init(init) => init.run(session).await,
        Command::Doctor(doctor) => doctor.run(session).await,
        Command::Completions(completions) => completions.run(Arguments::command()),
        Command::Secret { action } => action.unwrap_or_default().run(session).await,
        Command::Embeddings { action } => action.unwrap_or_default().run(session).await,
        Command::Skill { action } => action.unwrap_or_default().run(session).await,
        Command::Inbox(inbox) => inbox.run(session).await,
        Command::Being { action } => action.unwrap_or_default().run(session).await,
        Command::Project { action } => action.unwrap_or_default().run(session).await,
        Command::Board { action } => action.unwrap_or_default().run(session).await,
        Command::Task { action } => action.unwrap_or_default().run(session).await,
        Command::Timer { action } => action.unwrap_or_default().run(session).await,
        Command::Trigger { action } => action.unwrap_or_default().run(session).await,
        Command::Config { action } => action.unwrap_or_default().run(session).await,
        Command::Usage(usage) => usage.run(session).await,
        Command::Prices(prices) => prices.run(session).await,
        Command::Ask(ask) => ask.run(session).await,
        Command::Conversations(conversations) => conversations.run(session).await,
        Command::Serve(serve) => serve.run(session).await,
        Command::Service { action } => action.run(session).await,
        Command::Call(call) => call.run(session).await,
        Command::Tools(tools) => tools.run(session).await,
        Command::Mcp(mcp) => mcp.run(session).await,
        Command::Channels { action } => action.unwrap_or_default().run(session).await,
        Command::Notify { action } => action.run(session).await,
        Command::Status => status::run(session).await,
        Command::Cancel { turn } => {
            let done = session.engine.run(Cancel { turn }).await?;
            session.out.value(&done, |_| format!("Turn {turn} has ended."))
        }
        Command::Approvals { action } => action.unwrap_or_default().run(session).await,
        Command::Events(events) => events.run(session).await,
        Command::Audit { action, .. } => action.run(session).await,
        Command::Forget(forget) => forget.run(session).await,
        Command::History(action) => action.run(session).await,
    }
}
