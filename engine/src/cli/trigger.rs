//! `silica trigger` adds, lists and removes webhooks and watched folders.

use std::path::PathBuf;

use super::{Outcome, Session, output, parse, table::cell};
use crate::commands::{AddTrigger, ListTriggers, RemoveTrigger, TriggerView};

#[derive(Default, clap::Subcommand)]
pub enum Action {
    /// Add a webhook, or with --watch a watched folder
    Add {
        /// Its name
        name: String,
        /// What the being is to do with each request or file
        message: String,
        /// The being to wake [default: the curator]
        #[arg(long, short)]
        being: Option<String>,
        /// Wake the being for each new file in this folder, which it may then read
        #[arg(long, value_name = "DIR", value_parser = parse::absolute)]
        watch: Option<PathBuf>,
        /// Also for the files that are there already
        #[arg(long, requires = "watch")]
        existing: bool,
    },
    /// List the triggers, with their addresses and folders
    #[default]
    List,
    /// Remove a trigger
    #[command(alias = "delete")]
    Remove {
        /// Its name or id
        trigger: String,
    },
}

impl Action {
    pub async fn run(self, Session { engine, out, .. }: &Session) -> Outcome {
        match self {
            Self::Add { name, message, being, watch, existing } => {
                let added = engine.run(AddTrigger { name, message, being, watch, existing }).await?;
                out.value(&added, |added| {
                    let (being, source) = (&added.being, source(added));
                    let old = if existing { "" } else { " Those that are there already are left alone." };
                    match (&added.watch, &added.url) {
                        (Some(_), _) => format!("While `silica serve` runs, each new file in {source} wakes {being}.{old}"),
                        (None, Some(_)) => format!("Each POST to this address wakes {being}, so keep it secret:\n{source}"),
                        (None, None) => format!(
                            "While `silica serve` runs, each POST to this path on the console's address wakes {being}, \
                             so keep it secret:\n{source}"
                        ),
                    }
                })
            }
            Self::List => {
                let all = engine.run(ListTriggers::default()).await?.items;
                let headings = ["NAME", "BEING", "FIRED", "LAST", "SOURCE", "FAULT"];
                out.table(&all, "There is no trigger.", headings, |it| {
                    let last = it.last_fired.map(output::local_time);
                    [
                        cell(&it.name),
                        cell(&it.being),
                        cell(&it.firings),
                        cell(&last),
                        source(it),
                        cell(&it.fault),
                    ]
                })
            }
            Self::Remove { trigger } => {
                let done = engine.run(RemoveTrigger { trigger: trigger.clone() }).await?;
                out.value(&done, |_| format!("Removed {trigger}."))
            }
        }
    }
}

fn source(trigger: &TriggerView) -> String {
    let folder = trigger.watch.as_ref().map(|folder| folder.display().to_string());
    folder
        .or_else(|| trigger.url.clone())
        .or_else(|| trigger.path.clone())
        .unwrap_or_else(|| "a webhook".to_owned())
}
