//! Starting a turn: choosing, once, what its prompt says besides the soul and the history.

use silica_events::{
    BeingId, CallOrigin, Draft, MessageReceived, Place, ProjectSelected, Seq, Stream, TurnAnswered,
    TurnOutcome, TurnPurpose, TurnStarted,
};

use super::{Opening, TurnHooks};
use crate::{
    Core, Error, Result,
    being::{Being, conversation},
    gate::exposure,
    prompt, tool,
};

/// Starts a turn or makes its first call, or returns the outcome of one that is not to start.
pub(super) async fn open(core: &Core, being: BeingId, turn: Seq) -> Result<Option<TurnOutcome>> {
    let message = core.log.record(turn)?.get::<MessageReceived>().cloned();
    let mut message = message.ok_or_else(|| Error::not_found("the turn's message was erased"))?;
    message.surroundings = core.relocated(turn, &message.surroundings);
    let place = conversation::place_of(&core.log, turn)?;
    if !matches!(message.subject, TurnPurpose::Summary { .. }) {
        message.surroundings = core.in_project_folder(being, place, &message.surroundings)?;
    }
    let first_result = core.entity::<Being>(being).read(|it| it.turns.get(&turn)?.progress.first_result)?;
    for hooks in core.registry().all::<dyn TurnHooks>() {
        if first_result.is_none()
            && let Some((name, arguments)) = hooks.first_call(core, turn, message.subject)?
        {
            exposure::track(core).await?;
            let (arguments, origin) = (arguments.to_string(), CallOrigin::Engine);
            let call = tool::draft(core, being, name, &arguments, false, origin, &message.surroundings)?;
            core.append_patiently(|batch| batch.add(call.clone().caused_by(turn))).await?;
            return Ok(None);
        }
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
        first_result,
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
