//! Saying why the exposure rule asks, or why it needn't.

use silica_events::{
    CallOutcome, Clearance, DecisionInputs, Destination, ExposedAct, Exposure, FileAttached, MessageReceived,
    Seq, ToolCalled, ToolFinished, TurnStarted,
};

use super::history;
use crate::{
    Core, Result,
    gate::{decide, resource},
    text,
};

const MAX_SHOWN_BYTES: usize = 200;

/// A line on the turn, one on the act if that is the reason, and one for each destination that matters.
pub(crate) fn explain(core: &Core, inputs: &DecisionInputs, exposure: &Exposure) -> Result<String> {
    let mut lines = vec![format!(
        "This turn may have been steered by outside text, such as {}.",
        place(core, exposure.source)?
    )];
    let asks = decide::requires_approval(inputs);
    lines.extend(match &exposure.act {
        ExposedAct::Instructs => Some("The call changes the instructions of later turns.".to_owned()),
        ExposedAct::Destroys(tool) if asks => {
            Some(format!("{tool} can destroy things, and no answer of yours names it."))
        }
        ExposedAct::Sends(tool) if asks && exposure.destinations.is_empty() => {
            Some(format!("{tool} may send something without saying where, and no answer of yours names it."))
        }
        _ => None,
    });
    let shown: Vec<&Destination> = if asks {
        decide::unvouched(inputs, exposure).collect()
    } else {
        exposure.destinations.iter().collect()
    };
    for to in shown {
        let how = match (to.cleared, to.first_seen) {
            (Some(Clearance::Named(event)), _) => format!("is named by you in event {event}"),
            (Some(Clearance::Setting), _) => "is named by you in a setting".to_owned(),
            (Some(Clearance::Grant(grant)), _) => format!("is covered by grant {grant}"),
            (Some(Clearance::Link(event)), _) => format!("gets only a link from {}", place(core, event)?),
            (None, _) if !asks => "is covered by a rule or an answer".to_owned(),
            (None, Some(event)) => {
                format!("first appeared in {}; it is not in your words", place(core, event)?)
            }
            (None, None) => "is not in your words, nor in anything that the being was shown".to_owned(),
        };
        lines.push(format!("{} {how}.", one_line(&resource::as_recipient(&to.target).resource)));
    }
    Ok(lines.join("\n"))
}

/// Names an event of a prompt, as in `the page example.org/post, read in call 212`.
fn place(core: &Core, event: Seq) -> Result<String> {
    let record = core.log.record(event)?;
    let call = history::call_of(&core.log, &record.envelope)?.filter(|_| record.is::<ToolFinished>());
    if let Some((id, called)) = call.as_ref().and_then(|call| Some((call.seq(), call.get::<ToolCalled>()?))) {
        let result = match record.get::<ToolFinished>().map(|finished| &finished.outcome) {
            Some(CallOutcome::Result(json)) => json.to_value(),
            _ => serde_json::Value::Null,
        };
        let arguments = called.arguments.to_value();
        return Ok(
            match (arguments["url"].as_str().or(result["url"].as_str()), arguments["path"].as_str()) {
                (Some(url), _) => format!("the page {}, read in call {id}", one_line(url)),
                (_, Some(path)) => format!("the file {}, read in call {id}", one_line(path)),
                _ => format!("the result of {} in call {id}", called.tool),
            },
        );
    }
    Ok(match record.get::<FileAttached>() {
        Some(attached) => format!("the attached file {}", one_line(&attached.path)),
        None if record.is::<MessageReceived>() => format!("the message {event}"),
        None if record.is::<TurnStarted>() => format!("what its turn was told at the start (event {event})"),
        None => format!("event {event} ({})", record.envelope.kind),
    })
}

/// A being's text can't add a line of its own to the explanation.
fn one_line(text: &str) -> String {
    text::excerpt(text, MAX_SHOWN_BYTES).replace(['\n', '\r'], " ")
}
