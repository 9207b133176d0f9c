//! Checking that an engine can do its work, and saying what to do where it can't.

use std::{collections::BTreeSet, os::unix::fs::PermissionsExt, path::Path, time::Duration};

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Result,
    directory::Directory,
    model::{self, Ledger, RequestFailure},
    settings::{API_KEY_VARIABLE, Settings, Source},
    text,
};
use silica_events::{BeingStatus, Dialect, ModelFault, Parameters};

use super::{Command, Context, Items, ListMcpServers, ListSkills, McpServer, Status, Verify};
use crate::audit::ProgressReporter;

/// A local model may first have to be loaded.
const MODEL_TIMEOUT: Duration = Duration::from_secs(120);
/// From this share of a budget on, the user is warned.
const NEARLY_SPENT: f64 = 0.9;

/// Checks the home, the log, the settings, the models and the budgets. Each profile in use is sent one
/// short request, which is recorded and counted. It yields each finding as it is made.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Doctor {
    /// Check only this profile, and nothing else.
    pub profile: Option<String>,
    /// Whether the test message asks for a tool call.
    #[serde(default)]
    pub tool_call: bool,
}

/// How a check came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Condition {
    /// All is well.
    Ok,
    /// It works, but maybe not as the user expects.
    Warning,
    /// It doesn't work.
    Problem,
}

/// What a check found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// What was checked: `home`, `log`, `engine`, `settings`, `budgets`, `sandbox`, `browser`, `mcp`, `skills`,
    /// `backups`, `model` or `cost`.
    pub check: String,
    /// How it came out.
    pub condition: Condition,
    /// What was seen.
    pub message: String,
    /// What to do about it.
    pub advice: Option<String>,
}

impl Finding {
    fn ok(check: &str, message: impl Into<String>) -> Self {
        Self { check: check.to_owned(), condition: Condition::Ok, message: message.into(), advice: None }
    }

    fn warning(check: &str, message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { condition: Condition::Warning, advice: Some(advice.into()), ..Self::ok(check, message) }
    }

    pub(crate) fn problem(check: &str, message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { condition: Condition::Problem, ..Self::warning(check, message, advice) }
    }
}

impl Command for Doctor {
    const METHOD: &'static str = "doctor";
    const WHILE_STALLED: bool = true;
    type Output = Items<Finding>;
    type Item = Finding;

    async fn run(self, context: &Context<Finding>) -> Result<Items<Finding>> {
        let (core, settings, mut items) = (&context.core, context.core.settings()?, Vec::new());
        let profiles = match self.profile {
            Some(profile) => vec![profile],
            None => {
                core.models().look_for_default(core, &settings).await;
                items.push(home(core));
                items.extend(
                    log_and_engine(&Context::new(core.clone(), context.channel.clone(), None)).await?,
                );
                items.extend([
                    sources(core, &settings)?,
                    budgets(core, &settings)?,
                    sandbox(&settings).await,
                ]);
                items.extend(backups(core).await);
                #[cfg(feature = "browser")]
                items.push(browser(&settings));
                items.extend(additions(&Context::new(core.clone(), context.channel.clone(), None)).await?);
                profiles_in_use(core, &settings)?
            }
        };
        for finding in items.clone() {
            context.send(finding).await;
        }
        for profile in profiles {
            for finding in
                reach(core, &settings, &profile, self.tool_call).await.unwrap_or_else(|one| vec![one])
            {
                items.push(finding.clone());
                context.send(finding).await;
            }
        }
        Ok(Items { items })
    }
}

async fn backups(core: &Core) -> Option<Finding> {
    let advice = "They are written while `silica serve` runs; `silica inbox` tells of one that failed.";
    let schedule = match super::blocking(core, crate::copy::schedule::read).await {
        Ok(schedule) => schedule,
        Err(error) => return Some(Finding::problem("backups", error.message, "Mend backup.folder.")),
    };
    let is_overdue = core.clock().now().since(schedule.next?) > Duration::from_secs(3600);
    Some(match schedule.items.first() {
        Some(last) if is_overdue => {
            Finding::warning("backups", format!("the last is of {}", last.time), advice)
        }
        Some(last) => Finding::ok("backups", format!("the last is {}", last.file.display())),
        None => Finding::warning("backups", "they are scheduled, but there is none yet", advice),
    })
}

fn home(core: &Core) -> Finding {
    let is_open = |path: &Path| path.metadata().is_ok_and(|file| file.permissions().mode() & 0o077 != 0);
    let (root, secrets, socket) = (core.home.root(), core.home.secrets(), core.home.socket());
    if is_open(&secrets) {
        Finding::problem(
            "home",
            format!("others can read {}", secrets.display()),
            "Give it mode 600 with chmod.",
        )
    } else if is_open(root) {
        Finding::warning(
            "home",
            format!("others can look into {}", root.display()),
            "Give it mode 700 with chmod.",
        )
    } else if !socket.exists() {
        let advice = "Other commands can't reach this engine; keep the home on a local disk.";
        Finding::warning("home", format!("there is no socket at {}", socket.display()), advice)
    } else {
        Finding::ok("home", format!("{} is private", root.display()))
    }
}

/// One finding for each MCP server, and for each skill that can't be used.
async fn additions(context: &Context<()>) -> Result<Vec<Finding>> {
    let servers = ListMcpServers::default().run(context).await?.items.into_iter().map(|server| {
        let McpServer { name, running, tools, failure, .. } = server;
        match failure {
            Some(why) => Finding::problem(
                "mcp",
                format!("{name} can't be used: {why}"),
                "Mend it, or take it out of mcp.json.",
            ),
            None if running => Finding::ok("mcp", format!("{name} runs; tools: {}", tools.len())),
            None => Finding::warning(
                "mcp",
                format!("{name} has yet to answer"),
                "A first start may have to download it.",
            ),
        }
    });
    let skills = ListSkills::default().run(context).await?.broken.into_iter().map(|skill| {
        Finding::warning(
            "skills",
            format!("{} is left out: {}", skill.folder.display(), skill.fault),
            "Mend its SKILL.md.",
        )
    });
    Ok(servers.chain(skills).collect())
}

async fn log_and_engine(context: &Context<()>) -> Result<[Finding; 2]> {
    let status = Status {}.run(context).await?;
    let log = match status.stalled {
        Some(why) => {
            let advice = "Make room on the disk; the engine then goes on by itself.";
            Finding::problem("log", format!("it can't be written: {why}"), advice)
        }
        None => {
            match super::blocking(&context.core, |core| {
                Verify::default().check(core, &mut ProgressReporter::new(None))
            })
            .await
            {
                Ok(verified) => Finding::ok("log", format!("all {} events verify", verified.checked)),
                Err(error) => Finding::problem(
                    "log",
                    error.message,
                    "Stop the engine, and restore a backup into a new home.",
                ),
            }
        }
    };
    let engine = if !status.crashed.is_empty() {
        let message = format!("these have crashed since it started: {}", text::list(status.crashed.keys()));
        Finding::warning("engine", message, "`silica status --json` says how they stand.")
    } else if status.open_questions > 0 {
        Finding::warning("engine", "a being waits for an answer", "`silica approvals` lists the questions.")
    } else if status.resuming {
        Finding::ok("engine", format!("it runs as process {}", status.process))
    } else if status.open_turns > 0 {
        Finding::warning("engine", "it isn't running, and turns are open", "`silica serve` takes them up.")
    } else {
        Finding::ok("engine", "it isn't running; timers fire only under `silica serve` or `silica chat`")
    };
    Ok([log, engine])
}

fn sources(core: &Core, settings: &Settings) -> Result<Finding> {
    let (name, picked_because) = core.models().default_profile(core, settings);
    if let Some(why) = picked_because {
        let message = format!("the profile {name} was picked because {why}");
        return Ok(Finding::warning("settings", message, "`silica init` makes the choice last."));
    }
    let mut passing = Vec::new();
    for (key, _) in settings.entries() {
        if core.sources().source(core, &key)? == Source::Environment {
            passing.push(key);
        }
    }
    let secret = core.models().find(settings, &name).ok().and_then(|(_, profile)| profile.api_key);
    let secrets: BTreeSet<_> = secret.into_iter().chain([API_KEY_VARIABLE.to_owned()]).collect();
    let stored = core.secrets.stored();
    passing.extend(
        secrets.into_iter().filter(|secret| core.secrets.has(secret) && !stored.contains_key(secret)),
    );
    Ok(if passing.is_empty() {
        Finding::ok("settings", format!("the default profile is {name}"))
    } else {
        let message =
            format!("these come from the environment, which a service won't have: {}", text::list(passing));
        Finding::warning("settings", message, "`silica init` stores the model and its key in the home.")
    })
}

fn budgets(core: &Core, settings: &Settings) -> Result<Finding> {
    let (now, caps) = (core.clock().now(), &settings.budgets);
    let zone = silica_core::when::zone(core)?;
    let [today, month] = core.entity::<Ledger>(()).read(|ledger| ledger.day_and_month(now, zone))?;
    let (day, month) = (today.cost, month.cost);
    let money = |nanos: u64| (nanos as f64 / 1e5).round() / 1e4;
    let uses = [
        ("day_tokens", day.total_tokens() as f64, Some(caps.day_tokens as f64)),
        ("month_tokens", month.total_tokens() as f64, Some(caps.month_tokens as f64)),
        ("unpriced_day_tokens", today.unpriced_tokens as f64, Some(caps.unpriced_day_tokens as f64)),
        ("day_money", money(day.money_nanos), caps.day_money),
        ("month_money", money(month.money_nanos), caps.month_money),
    ];
    let uses: Vec<_> = uses.into_iter().filter_map(|(key, used, cap)| Some((key, used, cap?))).collect();
    let message = text::list(uses.iter().map(|(key, used, cap)| format!("{key} {used} of {cap}")));
    let past = |share: f64| {
        let found = uses.iter().find(|(_, used, cap)| *used >= cap * share);
        found.map(|(key, ..)| {
            format!("Wait for the next day or month, or `silica config set budgets.{key} N`.")
        })
    };
    Ok(match (past(1.0), past(NEARLY_SPENT)) {
        (Some(advice), _) => Finding::problem("budgets", message, advice),
        (None, Some(advice)) => Finding::warning("budgets", message, advice),
        (None, None) => Finding::ok("budgets", message),
    })
}

async fn sandbox(settings: &Settings) -> Finding {
    let Some(missing) = silica_executors::shell::missing_sandbox(settings).await else {
        return Finding::ok(
            "sandbox",
            "commands are confined: their files, processes, network and resources",
        );
    };
    let advice = match settings.shell.sandbox {
        true => {
            "It needs Linux 5.14 with user namespaces. On Ubuntu, give the program an AppArmor profile with `userns`; \
             a container must allow them too. The manual's page on the shell says how."
        }
        false => "`silica config set shell.sandbox true` turns it on.",
    };
    Finding::warning(
        "sandbox",
        format!("there is none, so you are asked about each command: {missing}"),
        advice,
    )
}

#[cfg(feature = "browser")]
fn browser(settings: &Settings) -> Finding {
    match silica_executors::browser::Programs::find(&settings.web) {
        Ok(found) => Finding::ok("browser", format!("it is {}", found.chromium.display())),
        Err(error) => Finding::warning("browser", "beings can't use one", error.message),
    }
}

/// The default profile, those of beings, and their fallbacks.
fn profiles_in_use(core: &Core, settings: &Settings) -> Result<Vec<String>> {
    let own: BTreeSet<String> = core.entity::<Directory>(()).read(|directory| {
        let living = directory.beings().filter(|being| being.status != BeingStatus::Retired);
        living.filter_map(|being| being.profile.clone()).collect()
    })?;
    let mut in_use: Vec<String> = Vec::new();
    for first in [core.models().default_profile(core, settings).0].into_iter().chain(own) {
        let mut next = Some(first);
        while let Some(name) =
            next.take().filter(|name| !in_use.iter().any(|seen| text::same_name(seen, name)))
        {
            next = core.models().find(settings, &name).ok().and_then(|(_, profile)| profile.fallback);
            in_use.push(name);
        }
    }
    Ok(in_use)
}

/// What a test of the profile shows, or why its model didn't answer.
async fn reach(
    core: &Core,
    settings: &Settings,
    name: &str,
    tool_call: bool,
) -> Result<Vec<Finding>, Finding> {
    let problem = |message: &str, advice: String| {
        Finding::problem("model", format!("profile {name}: {}", core.secrets.mask(message)), advice)
    };
    let profile = match core.models().find(settings, name) {
        Ok((_, profile)) => profile,
        Err(error) => return Err(problem(&error.message, "`silica init` sets a profile up.".to_owned())),
    };
    let advice = |fault| match (fault, &profile.api_key) {
        (ModelFault::Unreachable, _) => {
            format!("Start its server, or `silica config set AIClients.{name}.Url URL`.")
        }
        (ModelFault::Account, Some(secret)) => {
            format!("Check the key (`silica secret set {secret}`), the credit, and AIClients.{name}.Model.")
        }
        (ModelFault::Busy, _) => "The provider is in trouble or limits the rate; try again later.".to_owned(),
        _ => format!("Check `silica config get AIClients.{name}`, or run `silica init`."),
    };
    if profile.provider == Some(Dialect::Local)
        && let Ok(resolved) = core.models().resolve(core, settings, name).await
        && resolved.needs_download
    {
        let message = format!("profile {name}: the built-in model is not on this machine yet");
        return Err(Finding::warning(
            "model",
            message,
            "The first message fetches it; `silica init` chooses another.",
        ));
    }
    let test = async {
        let resolved = core.models().resolve(core, settings, name).await;
        let resolved = resolved.map_err(|error| problem(&error.message, advice(error.fault)))?;
        let called =
            model::test_profile(core, name, tool_call).await.map_err(|RequestFailure { fault, error }| {
                problem(&error.message, fault.map_or_else(|| "See `silica usage`.".to_owned(), advice))
            })?;
        let Parameters { model, context_tokens, .. } = resolved.parameters(None);
        let answers = format!("profile {name}: {model} answers, with a window of {context_tokens} tokens");
        let finding = match (tool_call, called) {
            (false, _) => Finding::ok("model", answers),
            (true, true) => Finding::ok("model", format!("{answers}, and calls tools")),
            (true, false) => Finding::warning(
                "model",
                format!("{answers}, but didn't call the tool that it was asked to"),
                "Beings work through tools; choose a model that can call them.",
            ),
        };
        let cost =
            (!resolved.is_free()).then(|| Finding::ok("cost", resolved.cost_notice(&settings.budgets)));
        Ok([finding].into_iter().chain(cost).collect())
    };
    let late =
        || problem(&format!("no answer in {} s", MODEL_TIMEOUT.as_secs()), advice(ModelFault::Unreachable));
    tokio::time::timeout(MODEL_TIMEOUT, test).await.map_err(|_| late())?
}
