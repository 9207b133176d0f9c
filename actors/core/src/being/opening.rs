//! Starting a turn: choosing, once, what its prompt says besides the soul and the history.

use std::{io::Read, path::Path};

use silica_events::{
    BeingId, Draft, MessageReceived, ProjectId, Seq, Stream, Subject, TurnAnswered, TurnOutcome, TurnStarted,
};

use super::Being;
use crate::{Core, Error, Result, directory::Entry, prompt, text};

/// How much of a folder's `AGENTS.md` joins the prompt.
const LONGEST_GUIDE_BYTES: usize = 32 << 10;

/// A turn that is about to start. Extensions add to it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Opening {
    /// Whose turn.
    pub being: Entry,
    /// Which.
    pub turn: Seq,
    /// Its message.
    pub message: MessageReceived,
    /// The project that it is about: the message's, or the conversation's.
    pub project: Option<ProjectId>,
    /// Texts for the system prompt, after the soul. They should rarely change, or providers' caches
    /// miss; and they are shared between beings and never erased.
    pub instructions: Vec<String>,
    /// Paragraphs that hold only now, for the start of the turn's first message.
    pub preface: Vec<String>,
    /// Events whose text follows the preface.
    pub recalled: Vec<Seq>,
    /// A reply that makes asking the model needless.
    pub answer: Option<String>,
    /// Whether the turn is no longer wanted, such as one for a task that was cancelled meanwhile.
    pub withdrawn: bool,
}

/// Starts a turn, or returns the outcome of one that is not to start.
pub(super) async fn open(core: &Core, being: BeingId, turn: Seq) -> Result<Option<TurnOutcome>> {
    let message = core.log.record(turn)?.get::<MessageReceived>().cloned();
    let message = message.ok_or_else(|| Error::not_found("the turn's message was erased"))?;
    let selected =
        core.entity::<Being>(being).read(|being| being.project)?.filter(|_| message.subject == Subject::User);
    let now = crate::when::zone(core)?.local(core.clock().now().to_utc());
    let mut opening = Opening {
        being: core.being_entry(being)?,
        turn,
        project: message.surroundings.project.or(selected),
        instructions: vec![prompt::instructions(message.surroundings.scenario).to_owned()],
        preface: vec![now.format("[%A %Y-%m-%d %H:%M %:z]").to_string()],
        recalled: Vec::new(),
        answer: None,
        withdrawn: false,
        message,
    };
    opening
        .instructions
        .extend(opening.message.surroundings.dir.as_deref().map(|dir| folder_guide(core, Path::new(dir))));
    for extension in &core.extensions {
        extension.open_turn(core, &mut opening).await?;
    }
    if opening.withdrawn {
        return Ok(Some(TurnOutcome::Cancelled));
    }
    let mask = |text: &str| core.secrets.mask(text).into_owned();
    let instructions =
        prompt::library::texts(core, opening.instructions.iter().map(|text| mask(text)).collect()).await?;
    let started = TurnStarted {
        turn,
        instructions,
        preface: mask(&opening.preface.join("\n\n")),
        recalled: opening.recalled,
    };
    let answered = opening.answer.map(|text| TurnAnswered { turn, text: mask(&text) });
    core.append_patiently(|batch| {
        batch.set_cause(turn);
        batch.add(Draft::new(Stream::Being(being), started.clone()));
        answered.clone().map(|answered| batch.add(Draft::new(Stream::Being(being), answered)));
    })
    .await?;
    Ok(None)
}

/// What a being is told of the folder that the user opened it in.
fn folder_guide(core: &Core, dir: &Path) -> String {
    let opened = format!("You work in the folder {}. Relative paths start there.", dir.display());
    match read_guide(dir) {
        // Masked before it is cut, so that the cut can't leave half a secret.
        Some(guide) => format!(
            "{opened} Its AGENTS.md says:\n\n{}",
            text::head(&core.secrets.mask(&guide), LONGEST_GUIDE_BYTES)
        ),
        None => opened,
    }
}

fn read_guide(dir: &Path) -> Option<String> {
    // The user opened this folder, not whatever a link in it points to.
    let path =
        dir.join("AGENTS.md").canonicalize().ok().filter(|path| path.starts_with(dir) && path.is_file())?;
    let mut bytes = Vec::new();
    std::fs::File::open(path).ok()?.take(4 * LONGEST_GUIDE_BYTES as u64).read_to_end(&mut bytes).ok()?;
    let (guide, ..) = encoding_rs::UTF_8.decode(&bytes);
    Some(guide.trim().to_owned()).filter(|guide| !guide.is_empty())
}
