//! `silica undo`, `fork`, `backup`, `restore`, `resume` and `compact` work on a home's history.

use std::path::PathBuf;

use silica_events::{Hash, Seq};

use super::{
    Failure, Outcome, Session, Style, To, backup,
    output::{self, count, shell_quote},
    parse, plain, progress,
};
use crate::{
    commands::{
        Compact, Fate, Fork, LastChange, Moment, NewHome, Restore, ResumeCopy, Reversal, ShowDiff, Undo,
    },
    plain::size,
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Take back what a turn did to files, also by commands, and to databases, boards, notes, memories, knowledge, tasks and timers
    Undo {
        /// The turn's id, that of a call of your own, or that of an undo
        #[arg(value_parser = parse::seq, required_unless_present = "conversation")]
        turn: Option<Seq>,
        /// The last turn with a change in this conversation
        #[arg(long, conflicts_with = "turn")]
        conversation: Option<String>,
        /// Only show how the files differ from before the turn
        #[arg(long)]
        diff: bool,
        /// Only say what would be done
        #[arg(long, short = 'n')]
        dry_run: bool,
    },
    /// Make a new home from the history up to an event
    Fork {
        /// The last event, or a time [default: now]
        #[arg(long, value_name = "SEQ|TIME")]
        at: Option<String>,
        /// A folder that is empty or doesn't exist
        #[arg(value_parser = parse::absolute)]
        dir: PathBuf,
    },
    /// Write the log, the settings, the plugins and the workspaces to one file, now or on a schedule
    Backup(backup::Arguments),
    /// Make the home from a backup; its folder must be empty or not exist
    Restore {
        /// The backup
        #[arg(value_parser = parse::absolute)]
        file: PathBuf,
        /// Refuse it unless it has this hash, which `silica backup` printed
        #[arg(long)]
        hash: Option<Hash>,
    },
    /// Let a fork or a restored home take up its open work and fire its timers
    Resume {
        /// Leave the timers paused
        #[arg(long)]
        no_timers: bool,
    },
    /// Rewrite the store, and remove what is left of destroyed projects and any bodies that are set to expire
    Compact,
}

impl Action {
    pub async fn run(self, session: &Session) -> Outcome {
        let Session { engine, out, .. } = session;
        match self {
            Self::Undo { turn, conversation, diff, dry_run } => {
                let turn = match conversation {
                    Some(conversation) => engine.run(LastChange { conversation }).await?,
                    None => turn,
                };
                let turn =
                    turn.ok_or_else(|| silica_core::Error::not_found("no recent turn has a change to undo"))?;
                if diff {
                    return out
                        .value(&engine.run(ShowDiff { turn }).await?, |diff| diff.trim_end().to_owned());
                }
                undo(session, Undo { turn, dry_run }).await
            }
            Self::Fork { at, dir } => {
                new_home(session, &progress::run(session, Fork { dir, at: at.map(Moment::Text) }).await?)
            }
            Self::Backup(backup) => backup.run(session).await,
            Self::Restore { file, hash } => {
                let restore = Restore { hash, ..Restore::new(file, engine.home()) };
                new_home(session, &progress::with_bar(|listener| restore.run_alone(Some(listener))).await?)
            }
            Self::Resume { no_timers } => {
                out.value(&engine.run(ResumeCopy { timers: Some(!no_timers) }).await?, |done| {
                    let when = if done.goes_on { "now" } else { "when `silica serve` or `silica chat` runs" };
                    format!("{} resumed. Open work goes on {when}.", count(done.timers.len(), "timer"))
                })
            }
            Self::Compact => out.value(&progress::run(session, Compact {}).await?, |done| {
                let (events, before, after) =
                    (count(done.events, "event"), size(done.bytes_before), size(done.bytes_after));
                let mut text =
                    format!("Rewrote {events}, and removed the erased bodies of {}.", done.removed);
                text.extend(
                    (done.dropped > 0).then(|| format!(" Dropped the old bodies of {}.", done.dropped)),
                );
                format!("{text} The log took {before}, and takes {after}.")
            }),
        }
    }
}

pub async fn undo(session: &Session, undo: Undo) -> Outcome {
    let undone = progress::run(session, undo).await?;
    session.out.list(&undone.items, "It changed nothing, so there is nothing to take back.", |items| {
        items.chunk_by(|one, other| one.fate == other.fate).try_for_each(|alike| {
            let (style, heading) = match alike[0].fate {
                Fate::Reversed if undone.dry_run => (Style::Good, "Would be taken back:"),
                Fate::Reversed => (Style::Good, "Taken back:"),
                Fate::Refused => (Style::Bad, "Refused:"),
                Fate::Irreversible => (Style::Warning, "Can't be taken back:"),
                _ => (Style::Dim, "Nothing to do:"),
            };
            To::Stdout.line(style, heading)?;
            alike.iter().try_for_each(|Reversal { kind, id, detail, .. }| {
                let name =
                    if id.starts_with(&format!("{kind}-")) { id.clone() } else { format!("{kind} {id}") };
                To::Stdout.line(Style::Plain, &plain::exact(&format!("  {name}: {detail}")))
            })
        })
    })?;
    if undone.items.iter().any(|item| item.fate == Fate::Refused) { Err(Failure::Shown) } else { Ok(()) }
}

fn new_home(session: &Session, new: &NewHome) -> Outcome {
    new.warnings.iter().for_each(|warning| output::warn(warning));
    session.out.value(new, |new| {
        format!(
            "{} has the events up to {}, verified; that one's hash is {}\n{}\
             It is paused, with {} and {} open. To let those go on: silica --home {} resume",
            new.home.display(),
            new.head,
            new.head_hash,
            new.hash
                .map(|hash| format!("Every file is as it was written. The backup's hash is {hash}\n"))
                .unwrap_or_default(),
            count(new.paused_timers.len(), "timer"),
            if new.held == 1 { "1 turn or call".to_owned() } else { format!("{} turns or calls", new.held) },
            shell_quote(&new.home.to_string_lossy()),
        )
    })
}
