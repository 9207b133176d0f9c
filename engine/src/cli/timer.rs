//! `silica timer` sets, changes, lists and rehearses timers.

use std::path::PathBuf;

use silica_events::NeededBy;
use silica_features::{
    page::{ListItem, Page},
    timer::{
        CreateTimer, DeleteTimer, ListTimerRuns, ListTimers, PauseTimer, ResumeTimer, RunTimer,
        ScheduledTimer, TimerStatus, UpdateTimer,
    },
};

use super::{Outcome, Session, input, output, table::cell, turn_display};
use crate::commands::{Follow, Grant, Perform, Status};

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the timers, newest first
    List {
        /// Only this being's
        #[arg(long, value_name = "B")]
        being: Option<String>,
    },
    /// Set a timer, and grant what its runs will need
    #[command(alias = "create")]
    Add {
        /// What is to be done then
        message: String,
        /// The being that it wakes [default: the curator]
        #[arg(long, value_name = "B")]
        being: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Change a timer; what is not given stays
    #[command(alias = "update")]
    Edit {
        /// Its id or name
        timer: String,
        /// What is to be done then
        #[arg(long)]
        message: Option<String>,
        /// Remove its script
        #[arg(long, conflicts_with = "script")]
        no_script: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Keep a timer from firing until it is resumed
    Pause {
        /// Its id or name
        timer: String,
    },
    /// Let a paused timer fire again
    Resume {
        /// Its id or name
        #[arg(required_unless_present = "all")]
        timer: Option<String>,
        /// Every timer that Silica paused, as for a refused key
        #[arg(long, conflicts_with = "timer")]
        all: bool,
    },
    /// Delete a timer; its history stays
    #[command(alias = "remove")]
    Delete {
        /// Its id or name
        timer: String,
    },
    /// Rehearse a timer now, so that its questions can be answered in advance
    Run {
        /// Its id or name
        timer: String,
    },
    /// List a timer's latest runs, newest first
    History {
        /// Its id or name
        timer: String,
    },
}

#[derive(clap::Args)]
pub struct Options {
    /// When, such as "tomorrow at 9" or "every day at noon"
    #[arg(long, value_name = "WHEN")]
    at: Option<String>,
    /// When, as a cron line
    #[arg(long, value_name = "LINE", conflicts_with = "at")]
    cron: Option<String>,
    /// Fire this many days before each date
    #[arg(long, value_name = "N")]
    days_before: Option<u32>,
    /// The time zone of its schedule
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// A name to refer to it by
    #[arg(long)]
    name: Option<String>,
    /// Whether replies go to your inbox
    #[arg(long, value_name = "BOOL")]
    notify: Option<bool>,
    /// JavaScript that runs first, or - for stdin; the model is woken only if it returns something
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// What its runs will use: a URL, a path, "write PATH", "run COMMAND" or "tool NAME"
    #[arg(long = "need", value_name = "WHAT")]
    needs: Vec<String>,
    /// Grant what its runs will need, without asking
    #[arg(long)]
    allow: bool,
}

impl Default for Action {
    fn default() -> Self {
        Self::List { being: None }
    }
}

impl Action {
    pub async fn run(self, session: &Session) -> Outcome {
        let Session { engine, out, .. } = session;
        match self {
            Self::List { being } => list(session, being).await,
            Self::Add { message, being, options } => {
                let script = options.read_script().await?;
                let Options { at, cron, days_before, timezone, name, notify, needs, allow, .. } = options;
                let (needs, being_id) = (Some(needs), being);
                let request = CreateTimer {
                    message,
                    at,
                    cron,
                    days_before,
                    timezone,
                    name,
                    notify,
                    script,
                    needs,
                    being_id,
                    ..CreateTimer::default()
                };
                show(session, engine.perform(request).await?, allow).await
            }
            Self::Edit { timer: timer_id, message, no_script, options } => {
                let script = options.read_script().await?.or(no_script.then(String::new));
                let Options { at, cron, days_before, timezone, name, notify, needs, allow, .. } = options;
                let needs = Some(needs);
                let request = UpdateTimer {
                    timer_id,
                    message,
                    at,
                    cron,
                    days_before,
                    timezone,
                    name,
                    notify,
                    script,
                    needs,
                    ..UpdateTimer::default()
                };
                show(session, engine.perform(request).await?, allow).await
            }
            Self::Pause { timer } => {
                let paused = engine.perform(PauseTimer { timer_id: timer }).await?;
                out.value(&paused, |timer| format!("Paused {}.", timer.id))
            }
            Self::Resume { timer: Some(timer_id), .. } => {
                show(session, engine.perform(ResumeTimer { timer_id }).await?, false).await
            }
            Self::Resume { timer: None, .. } => resume_all(session).await,
            Self::Delete { timer } => {
                let deleted = engine.perform(DeleteTimer { timer_id: timer }).await?;
                out.value(&deleted, |timer| format!("Deleted {}.", timer.id))
            }
            Self::Run { timer } => {
                let turn = engine.perform(RunTimer { timer_id: timer }).await?.turn;
                let hint = format!(
                    "Rehearsing as turn {turn}. Answers that you have remembered hold for its real runs."
                );
                output::hint(&hint);
                turn_display::run(session, None, Follow { turn }).await
            }
            Self::History { timer } => {
                let runs =
                    engine.perform(ListTimerRuns { timer_id: timer, page: Page::default() }).await?.items;
                out.table(&runs, "It has not run yet.", ["TURN", "DUE", "FIRED", "STATUS", "RESULT"], |run| {
                    let result = run
                        .error
                        .as_ref()
                        .map(|error| error.message.clone())
                        .or(run.result.clone().flatten());
                    [cell(&run.turn), cell(&run.due), cell(&run.fired), cell(&run.status), cell(&result)]
                })
            }
        }
    }
}

impl Options {
    async fn read_script(&self) -> silica_core::Result<Option<String>> {
        match &self.script {
            Some(file) => input::text(file).await.map(Some),
            None => Ok(None),
        }
    }
}

/// Prints a timer that was set, after offering the permissions that it lacks.
async fn show(session: &Session, mut timer: ScheduledTimer, allow: bool) -> Outcome {
    let being = timer.being.clone();
    for need in &mut timer.needs {
        let question = format!("Its runs need {}. Allow {being} that {}? [y/N] ", need.what, NeededBy::Timer);
        if !need.allowed && (allow || (input::is_interactive() && input::confirms(&question).await)) {
            session.engine.run(Grant::for_timer(&being, need)).await?;
            need.allowed = true;
        }
    }
    session.out.value(&timer, |timer| {
        let next =
            timer.next_firing.map_or("has no next firing".to_owned(), |next| format!("fires at {next}"));
        let schedule = timer.schedule.as_ref().map(|schedule| format!(" ({schedule})")).unwrap_or_default();
        format!("{} {next}{schedule}.", timer.id)
    })?;
    timer.warning.iter().for_each(|warning| output::warn(warning));
    for need in timer.needs.iter().filter(|need| !need.allowed) {
        output::warn(&format!(
            "Its runs need {}. To grant that: silica timer edit {} --allow",
            need.what, timer.id
        ));
    }
    Ok(())
}

async fn resume_all(session: &Session) -> Outcome {
    for timer in session.engine.all_pages(Perform::new(ListTimers::default())).await? {
        if let ListItem::Readable(timer) = timer
            && timer.paused_because.is_some()
        {
            let resumed = session.engine.perform(ResumeTimer { timer_id: timer.id.to_string() }).await?;
            show(session, resumed, false).await?;
        }
    }
    Ok(())
}

async fn list(Session { engine, out, .. }: &Session, being_id: Option<String>) -> Outcome {
    let timers = engine.all_pages(Perform::new(ListTimers { being_id, page: Page::default() })).await?;
    let headings =
        ["ID", "NAME", "BEING", "STATUS", "SCHEDULE", "NEXT", "RUNS", "MESSAGE", "PAUSED BECAUSE", "ERROR"];
    out.table(&timers, "There is no timer.", headings, |timer| match timer {
        ListItem::Readable(timer) => [
            cell(&timer.id),
            cell(&timer.name),
            cell(&timer.being),
            if timer.next_retry.is_some() { "late".to_owned() } else { cell(&timer.status) },
            cell(&timer.schedule),
            cell(&timer.next_firing),
            cell(&timer.runs),
            cell(&timer.message),
            cell(&timer.paused_because),
            String::new(),
        ],
        ListItem::Unreadable { id, error } => {
            let mut row: [String; 10] = Default::default();
            (row[0], row[9]) = (cell(id), error.message.clone());
            row
        }
    })?;
    let any_active =
        timers.iter().any(|it| matches!(it, ListItem::Readable(it) if it.status == TimerStatus::Active));
    if any_active && !engine.run(Status {}).await?.resuming {
        let warning = "No engine is running to fire them; start `silica serve` or `silica chat`.";
        output::warn(warning);
    }
    Ok(())
}
