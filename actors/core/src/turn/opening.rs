//! Starting a turn: choosing, once, what its prompt says besides the soul and the history.

use silica_events::{
    BeingId, Draft, MessageReceived, Place, ProjectSelected, Seq, Stream, TurnAnswered, TurnOutcome,
    TurnPurpose, TurnStarted,
};

use super::{Opening, TurnHooks};
use crate::{Core, Error, Result, being::conversation, gate::exposure, prompt};

/// Starts a turn, or returns the outcome of one that is not to start.
pub(super) async fn open(core: &Core, being: BeingId, turn: Seq) -> Result<Option<TurnOutcome>> {
    let message = core.log.record(turn)?.get::<MessageReceived>().cloned();
    let mut message = message.ok_or_else(|| Error::not_found("the turn's message was erased"))?;
    message.surroundings = core.relocated(turn, &message.surroundings);
    let place = conversation::place_of(&core.log, turn)?;
    if !matches!(message.subject, TurnPurpose::Summary { .. }) {
        message.surroundings = core.in_project_folder(being, place, &message.surroundings)?;
    }
    let selected = conversation::selected_project(core, being, Some(turn))?;
    let selected = selected.filter(|_| message.subject == TurnPurpose::User);
    // The being's state knows only the first conversation's project.
    let carried_over = selected
        .filter(|_| message.surroundings.project.is_none() && place != Some(Place::first_of(being)))
        .map(|project| Draft::new(Stream::Being(being), ProjectSelected { project: Some(project) }));
    let now = crate::when::zone(core)?.local(core.clock().now().to_utc());
    let mut opening = Opening {
        being: core.being_entry(being)?,
        turn,
        place,
        project: message.surroundings.project.or(selected),
        instructions: vec![prompt::instructions(message.surroundings.scenario).to_owned()],
        preface: vec![now.format("[%A %Y-%m-%d %H:%M %:z]").to_string()],
        recalled: Vec::new(),
        answer: None,
        withdrawn: false,
        message,
    };
    exposure::track(core).await?;
    for hooks in core.registry().all::<dyn TurnHooks>() {
        hooks.open_turn(core, &mut opening).await?;
    }
    if opening.withdrawn {
        return Ok(Some(TurnOutcome::Cancelled));
    }
    let instructions = prompt::library::texts(core, opening.instructions).await?;
    let started =
        TurnStarted { turn, instructions, preface: opening.preface.join("\n\n"), recalled: opening.recalled };
    let answered = opening.answer.map(|text| TurnAnswered { turn, text });
    core.append_patiently(|batch| {
        batch.set_cause(turn);
        carried_over.clone().map(|selected| batch.add(selected));
        batch.add(Draft::new(Stream::Being(being), started.clone()));
        answered.clone().map(|answered| batch.add(Draft::new(Stream::Being(being), answered)));
    })
    .await?;
    Ok(None)
}
