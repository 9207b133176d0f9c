//! Which model `auto` stands for, getting it into memory, and running it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use silica_events::Finish;
use silica_inference::{Error as RunError, Job, Role, Runner, Turn};
use silica_models::{Message, Preparation, Prompt, Reply, Request, Usage};
use tokio::sync::Mutex;

use crate::{
    blocking, capacity,
    error::{Result, with_path},
    hub::Hub,
    prefix,
    progress::Report,
    source::Source,
};

pub(crate) const AUTO: &str = "auto";
const DEFAULT: &str = "HuggingFaceTB/SmolLM3-3B";
/// For a machine that can't have the default.
const SMALLER: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
/// While the smaller model stands in, the default is tried again after this time.
const RETRY_AFTER: Duration = Duration::from_secs(15 * 60);
/// The most that the KV cache takes.
const CACHE_BYTES: u64 = 1_000_000_000;
/// The memory for the engine and a batch of tokens, beside the weights and the cache.
const OTHER_BYTES: u64 = 300_000_000;

#[derive(Clone)]
pub(crate) struct Loaded {
    pub name: String,
    pub window: u32,
    /// When to try the default again, if this model stands in for it during an outage.
    pub retry_at: Option<Instant>,
    /// Calls run one at a time, in arrival order, since each uses every core.
    runner: Arc<Mutex<Runner>>,
}

impl Loaded {
    pub async fn answer(
        &self,
        request: Request,
        on_text: &mut (dyn FnMut(String) + Send),
    ) -> Result<Result<Reply, RunError>> {
        let mut runner = Arc::clone(&self.runner).lock_owned().await;
        let work =
            move |cancelled: &dyn Fn() -> bool, send: &mut dyn FnMut(String)| -> Result<Reply, RunError> {
                let turns = turns(&request.prompt);
                let job = Job {
                    turns: &turns,
                    grammar: request.grammar.as_deref(),
                    max_tokens: request.parameters.max_output_tokens as usize,
                    temperature: request.parameters.temperature.unwrap_or(0.0) as f32,
                };
                let written = runner.generate(job, cancelled, &mut |text| send(text.to_owned()))?;
                let usage = Usage {
                    prompt_tokens: written.prompt_tokens as u64,
                    cache_read_tokens: written.cached_tokens as u64,
                    completion_tokens: written.tokens as u64,
                    ..Usage::default()
                };
                let finish = if written.complete { Finish::Complete } else { Finish::Length };
                Ok(Reply { text: written.text, finish, usage: Some(usage), ..Reply::default() })
            };
        blocking::run(work, on_text).await
    }
}

/// A prompt's words. Calls and their results reach this model only through the short functions.
fn turns(prompt: &Prompt) -> Vec<Turn> {
    let messages = prompt.messages.iter().filter_map(|message| match message {
        Message::User { text } => Some((Role::User, text.clone())),
        Message::Assistant { text, .. } => Some((Role::Assistant, text.clone())),
        _ => None,
    });
    Some((Role::System, prompt.system.clone()))
        .filter(|(_, text)| !text.is_empty())
        .into_iter()
        .chain(messages)
        .collect()
}

/// The model that would be used, if it is on this machine.
pub(crate) fn downloaded_model<'a>(name: &'a str, hub: &Hub) -> Option<&'a str> {
    Some(if name == AUTO { DEFAULT } else { name }).filter(|name| is_ready(name, hub))
}

pub(crate) fn is_on_hub(name: &str, hub: &Hub) -> bool {
    name == AUTO || matches!(Source::named(name, hub), Ok(Source::HubFile { .. } | Source::Repository(_)))
}

/// No choice is recorded, so every start tries the default first. `stand_in` is the model in use, if there is one.
pub(crate) async fn load(
    name: &str,
    hub: &Hub,
    stand_in: Option<Loaded>,
    report: Report<'_>,
) -> Result<Loaded> {
    if name != AUTO {
        return open(name, hub, report).await.map_err(|why| format!("{name}: {why}").into());
    }
    let why = match open(DEFAULT, hub, report).await {
        Ok(loaded) => return Ok(loaded),
        Err(why) => why,
    };
    let retry_at = (!why.rules_out).then(|| Instant::now() + RETRY_AFTER);
    if let Some(stand_in) = stand_in {
        return Ok(Loaded { retry_at, ..stand_in });
    }
    // An outage is no reason to download gigabytes of a weaker model.
    if !why.rules_out && !is_ready(SMALLER, hub) {
        return Err(format!("{DEFAULT}: {why}").into());
    }
    report(Preparation::Notice(format!(
        "{DEFAULT} can't be used: {why}. Falling back to {SMALLER} for now."
    )));
    match open(SMALLER, hub, report).await {
        Ok(loaded) => Ok(Loaded { retry_at, ..loaded }),
        Err(second) => Err(format!("{DEFAULT}: {why}. {SMALLER}: {second}").into()),
    }
}

fn is_ready(name: &str, hub: &Hub) -> bool {
    Source::named(name, hub).is_ok_and(|source| source.ready(hub).is_some())
}

async fn open(name: &str, hub: &Hub, report: Report<'_>) -> Result<Loaded> {
    let path = Source::named(name, hub)?.obtain(hub, report).await?;
    let spare = capacity::check_memory(path.metadata().map_err(with_path(&path))?.len())?;
    let cache_bytes = CACHE_BYTES.min(spare - OTHER_BYTES) as usize;
    let elsewhere = if path.as_os_str() == name { String::new() } else { format!(" ({})", path.display()) };
    let key = blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex();
    let saved = hub.assets("prefixes").ok().map(|folder| folder.join(format!("{:.16}", key.as_str())));
    let work =
        move |cancelled: &dyn Fn() -> bool, send: &mut dyn FnMut(Preparation)| -> Result<Runner, RunError> {
            let mut runner = Runner::load(&path, cache_bytes)?;
            let mut progress = |done, total| {
                send(Preparation::Progress { what: "Reading its instructions, once".to_owned(), done, total })
            };
            prefix::prepare(
                &mut runner,
                &turns(&silica_small::prefix()),
                (path.as_path(), saved.as_deref()),
                cancelled,
                &mut progress,
            )?;
            Ok(runner)
        };
    let runner = blocking::run(work, report).await?.map_err(|error| format!("{error}{elsewhere}"))?;
    Ok(Loaded {
        name: name.to_owned(),
        window: runner.window() as u32,
        retry_at: None,
        runner: Arc::new(Mutex::new(runner)),
    })
}
