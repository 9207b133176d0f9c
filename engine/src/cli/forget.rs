//! `silica forget` shows what it would erase, asks, and erases it.

use silica_events::Seq;

use super::{
    Failure, Outcome, Session, Style, To, input,
    output::{self, count},
    parse, plain, progress,
};
use crate::commands::{Forget, Forgot, SecretValue};

/// How many of the events are listed by their position.
const LISTED_EVENTS: usize = 12;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct Arguments {
    /// All that a turn, or a call of your own, was told, read and wrote
    #[arg(long, group = "what", value_parser = parse::seq)]
    turn: Option<Seq>,
    /// All turns of a conversation, by its id or name
    #[arg(long, group = "what")]
    conversation: Option<String>,
    /// A memory, by its id or key
    #[arg(long, group = "what")]
    memory: Option<String>,
    /// A piece of text. Without a value it is read from a hidden prompt or from stdin, and stays out of your
    /// shell's history
    #[arg(long, group = "what")]
    text: Option<Option<String>>,
    /// Whose conversation or memory it is [default: curator]
    #[arg(long, short)]
    being: Option<String>,
    /// Leave the memories, notes, cards, tasks and rows that the turns made
    #[arg(long, conflicts_with_all = ["memory", "text"])]
    keep_work: bool,
    /// Only show what would be erased
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Don't ask
    #[arg(long, short, conflicts_with = "dry_run")]
    yes: bool,
}

impl Arguments {
    pub async fn run(self, session: &Session) -> Outcome {
        let Self { turn, conversation, memory, text, being, keep_work, dry_run, yes } = self;
        let text = match text {
            Some(None) => Some(input::secret("The text to forget (not shown): ").await?),
            given => given.flatten().map(SecretValue),
        };
        let forget = Forget { turn, conversation, memory, text, being, keep_work, dry_run };
        if !dry_run && !yes {
            let found = progress::run(session, forget.clone().dry_run()).await?;
            if !agrees(&found, "Erase this for good?").await? {
                return Err(Failure::Failed(silica_core::Error::denied(if input::is_interactive() {
                    "nothing was erased"
                } else {
                    "nothing was erased, since there is no terminal to ask on; add --yes"
                })));
            }
        }
        session.out.value(&progress::run(session, forget).await?, describe)
    }
}

/// Offers to forget a secret that was recorded before it became known.
pub async fn offer(session: &Session, value: SecretValue) -> Outcome {
    let forget = Forget { text: Some(value), ..Forget::default() };
    // A value that is too short to be forgotten is refused, and there is nothing to offer then.
    let found = progress::run(session, forget.clone().dry_run()).await.ok();
    let Some(mut found) = found.filter(|found| found.events > 0 || !found.stores.is_empty()) else {
        return Ok(());
    };
    let not_its_own =
        |found: &mut Forgot| found.files.retain(|file| *file != session.engine.home().join("secrets.json"));
    not_its_own(&mut found);
    output::warn("Its value was recorded before it became known.");
    if agrees(&found, "Forget it there?").await? {
        let mut done = progress::run(session, forget).await?;
        not_its_own(&mut done);
        return To::Stderr.line(Style::Plain, &describe(&done));
    }
    output::hint("It stays in the log until you give it to `silica forget --text`.");
    Ok(())
}

/// Shows what would be erased, and asks if there is a terminal.
async fn agrees(found: &Forgot, question: &str) -> Outcome<bool> {
    To::Stderr.line(Style::Plain, &describe(found))?;
    if !input::is_interactive() {
        return Ok(false);
    }
    input::discard_typed();
    let answer = input::answer(&format!("{question} [y/N] ")).await.unwrap_or_default();
    Ok(["y", "yes"].contains(&answer.to_lowercase().as_str()))
}

fn describe(found: &Forgot) -> String {
    let tally = |kinds: &std::collections::BTreeMap<String, u64>| {
        Vec::from_iter(kinds.iter().map(|(kind, events)| format!("{events} {kind}"))).join(", ")
    };
    let mut lines =
        Vec::from_iter(found.preview.iter().map(|start| format!("\"{}\"", plain::line(start, 200))));
    lines.push(match (found.events, found.dry_run) {
        (0, _) => "No event holds it.".to_owned(),
        (events, true) => {
            format!("Would erase text from {}: {}.", count(events, "event"), tally(&found.kinds))
        }
        (events, false) => format!("Erased text from {}: {}.", count(events, "event"), tally(&found.kinds)),
    });
    if found.dry_run {
        let listed = found.items.iter().take(LISTED_EVENTS);
        lines.extend(
            listed.map(|it| {
                format!("  {}  {}  {}  {}", it.seq, output::local_time(it.time), it.stream, it.kind)
            }),
        );
        lines.extend((found.items.len() > LISTED_EVENTS).then(|| "  …".to_owned()));
    }
    if found.summaries > 0 {
        lines.push(format!("Summaries that the model will have to write again: {}.", found.summaries));
    }
    lines.extend(found.stores.iter().map(|line| format!("Also: {}", plain::exact(line))));
    lines.extend(
        (!found.kept.is_empty()).then(|| format!("Still in use, and left as it is: {}.", tally(&found.kept))),
    );
    if !found.files.is_empty() {
        lines.push("These files may hold it too, and are yours to change:".to_owned());
        lines.extend(found.files.iter().map(|file| format!("  {}", plain::exact(&file.to_string_lossy()))));
    }
    if found.unsalted > 0 {
        lines.push(format!(
            "An earlier version stored {} without a salt. Such an event's hash can confirm a guess of all of it.",
            count(found.unsalted, "event")
        ));
    }
    lines.extend(found.warnings.iter().cloned());
    lines.join("\n")
}
