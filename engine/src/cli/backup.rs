//! `silica backup` writes a backup, or schedules them.

use std::{path::PathBuf, time::Duration};

use serde_json::Value;
use silica_core::Error;
use silica_tools::config::{UnsetSetting, WriteSetting};

use super::{
    Outcome, Session,
    output::{self, count},
    parse, progress,
};
use crate::{
    commands::{Backup, ListBackups},
    plain::size,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The file, which is a tar archive compressed with zstd; with --every, a folder
    #[arg(value_parser = parse::absolute, required_unless_present_any = ["list", "stop"])]
    file: Option<PathBuf>,
    /// Also the stored secrets and the list of MCP servers, unencrypted
    #[arg(long, alias = "with-secrets")]
    secrets: bool,
    /// Leave the workspaces out
    #[arg(long)]
    no_workspaces: bool,
    /// Replace the file if it exists
    #[arg(long, conflicts_with = "every")]
    force: bool,
    /// Have the running engine write one to the folder this often, such as day, week or 6h
    #[arg(long, value_name = "SPAN", value_parser = hours)]
    every: Option<u64>,
    /// Delete all but this many of the scheduled backups [default: 7]
    #[arg(long, value_name = "N", requires = "every", value_parser = clap::value_parser!(u32).range(1..))]
    keep: Option<u32>,
    /// List the scheduled backups
    #[arg(long, conflicts_with_all = ["file", "every", "stop"])]
    list: bool,
    /// Schedule no more; those that were written stay
    #[arg(long, conflicts_with_all = ["file", "every"])]
    stop: bool,
}

impl Arguments {
    pub async fn run(self, session: &Session) -> Outcome {
        let Self { file, secrets, no_workspaces, force, every, keep, stop, .. } = self;
        let Session { engine, out, .. } = session;
        let (folder, hours) = match (file, every) {
            (Some(folder), Some(hours)) => (folder, hours),
            (Some(file), None) => {
                return write(session, Backup { file, secrets, workspaces: Some(!no_workspaces), force })
                    .await;
            }
            (None, _) if stop => {
                let unset = engine.perform(UnsetSetting { key: "backup.folder".to_owned() }).await?;
                return out.value(&unset, |_| "No more backups are scheduled.".to_owned());
            }
            (None, _) => return list(session).await,
        };
        if folder.is_file() || folder.starts_with(engine.home()) {
            return Err(Error::invalid("with --every, name a folder outside the home").into());
        }
        // The folder comes last, since it starts the first backup.
        let settings = keep.map(|keep| ("keep", Value::from(keep))).into_iter().chain([
            ("every_hours", Value::from(hours)),
            ("secrets", Value::from(secrets)),
            ("workspaces", Value::from(!no_workspaces)),
            ("folder", Value::from(folder.to_string_lossy())),
        ]);
        for (key, value) in settings {
            engine.perform(WriteSetting { key: format!("backup.{key}"), value, as_of: None }).await?;
        }
        out.value(&engine.run(ListBackups {}).await?, |_| {
            format!(
                "While `silica serve` runs, it writes a backup to {} every {}.",
                folder.display(),
                count(hours, "hour")
            )
        })
    }
}

async fn write(session: &Session, backup: Backup) -> Outcome {
    let done = progress::run(session, backup).await?;
    done.warnings.iter().for_each(|warning| output::warn(warning));
    session.out.value(&done, |done| {
        let (events, files) = (count(done.head.0, "event"), count(done.files, "file"));
        let left_out =
            (!done.left_out.is_empty()).then(|| format!("Left out: {}\n", done.left_out.join(", ")));
        format!(
            "Wrote {events} and {files} to {} ({}).\nIt holds: {}\n{}\
             Keep this hash elsewhere, for `restore --hash`. It covers every event and file:\n{}",
            done.file.display(),
            size(done.bytes),
            done.holds.join(", "),
            left_out.unwrap_or_default(),
            done.hash,
        )
    })
}

async fn list(Session { engine, out, .. }: &Session) -> Outcome {
    let schedule = engine.run(ListBackups {}).await?;
    out.table(&schedule.items, "There is no scheduled backup.", ["TIME", "SIZE", "FILE"], |kept| {
        [output::local_time(kept.time), size(kept.bytes), kept.file.display().to_string()]
    })?;
    schedule
        .next
        .into_iter()
        .for_each(|next| output::hint(&format!("The next is due at {}.", output::local_time(next))));
    Ok(())
}

fn hours(text: &str) -> Result<u64, &'static str> {
    let span = humantime::parse_duration(text).or_else(|_| humantime::parse_duration(&format!("1{text}")));
    let seconds = span
        .as_ref()
        .map(Duration::as_secs)
        .ok()
        .filter(|&seconds| seconds > 0 && seconds.is_multiple_of(3600));
    seconds.map(|seconds| seconds / 3600).ok_or("it is a whole number of hours, such as 6h, day, 2d or week")
}
