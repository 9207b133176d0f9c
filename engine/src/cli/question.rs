//! These functions show a being's question, and read the answer from the terminal.

use silica_events::ErrorCode;

use super::{
    connection::Connection,
    failure::Outcome,
    input,
    output::{self, Style, To},
    plain,
};
use crate::commands::{AnswerApproval, Approval, Ruling, WiderScope};

/// Describes the question in one line.
pub fn headline(approval: &Approval) -> String {
    let verb = if approval.verb == "write" { "change" } else { &approval.verb };
    plain::exact(&format!(
        "Question {}: {} wants to {} {}",
        approval.id, approval.being, verb, approval.resource
    ))
}

/// Shows a question. Nothing is cut, because the answer covers all of it. Each line of the being's text has a
/// margin, so that it can't imitate the engine's own.
pub fn show(to: To, approval: &Approval) -> Outcome {
    let inside = |style, text: &str| {
        to.write(Style::Warning, "│ ")?;
        to.line(style, &plain::exact(text))
    };
    to.line(Style::Warning, &format!("┌ {}", headline(approval)))?;
    inside(Style::Plain, &format!("tool: {}", approval.tool))?;
    plain::arguments(&approval.arguments).iter().try_for_each(|line| inside(Style::Plain, line))?;
    for line in approval.detail.iter().flat_map(|detail| detail.split_terminator('\n')) {
        let style = match line.chars().next() {
            Some('+') => Style::Good,
            Some('-') => Style::Bad,
            _ => Style::Dim,
        };
        inside(style, &format!("  {line}"))?;
    }
    approval.why.iter().flat_map(|why| why.lines()).try_for_each(|line| inside(Style::Warning, line))?;
    if let Some(call) = approval.repeats {
        inside(Style::Bad, &format!("This repeats call {call}, which may or may not have happened."))?;
    }
    to.line(Style::Warning, &format!("└ No answer by {} is a no.", output::local_time(approval.expires)))
}

/// Shows a question and the commands that answer it, for when there is no terminal to ask on.
pub fn explain(engine: &Connection, approval: &Approval) {
    let (silica, id) = (engine.command_line(), approval.id);
    let _ = show(To::Stderr, approval);
    let mut commands =
        format!("  {silica} approvals allow {id}\n  {silica} approvals deny {id} --reason TEXT");
    if let Some(covers) = &approval.covers {
        commands +=
            &format!("\n  {silica} approvals allow {id} --remember always    # for {}", plain::exact(covers));
    }
    output::note(Style::Plain, &format!("Answer it with one of:\n{commands}"));
}

/// Asks a question until it is answered or skipped. If it `blocks` the command, there is no prompt to return
/// to, so the user can bring it back with Enter.
pub async fn ask(engine: &Connection, approval: Approval, blocks: bool) {
    let choices = choices(&approval);
    let _ = show(To::Stderr, &approval);
    input::discard_typed();
    output::hint(&choices);
    loop {
        let Some(typed) = input::answer("Allow? ").await.filter(|typed| !matches!(&**typed, "l" | "later"))
        else {
            let command = format!("{} approvals allow {}", engine.command_line(), approval.id);
            output::hint(&format!("It stays open; `{command}` allows it."));
            if !blocks || input::answer("Waiting for it. Press Enter to see it again. ").await.is_none() {
                return;
            }
            let _ = show(To::Stderr, &approval);
            output::hint(&choices);
            continue;
        };
        let Some(ruling) = ruling(&typed, &approval.wider) else {
            output::hint(&choices);
            continue;
        };
        match engine.run(AnswerApproval { id: approval.id, ruling }).await {
            Ok(ruled) => return ruled.note.iter().for_each(|note| output::hint(&plain::exact(note))),
            Err(error) if error.code == ErrorCode::InvalidArguments => {
                output::note(Style::Bad, &error.message)
            }
            Err(error) => return output::note(Style::Bad, &error.message),
        }
    }
}

/// The keys that choose a question's wider scopes.
const WIDER_KEYS: [&str; 2] = ["f", "e"];

fn choices(approval: &Approval) -> String {
    let mut choices = vec![
        "y  yes, this once".to_owned(),
        "n  no; add a reason if you like: n use the other file".to_owned(),
    ];
    if let Some(covers) = &approval.covers {
        choices.push(format!("a  yes, always, for {}", plain::exact(covers)));
        choices.push("t  the same, for an hour; or say how long: t 2d".to_owned());
    }
    for (key, wider) in WIDER_KEYS.iter().zip(&approval.wider) {
        choices.push(format!("{key}  yes, always, for {}", plain::exact(&wider.covers)));
    }
    choices.push("l  later".to_owned());
    format!("  {}", choices.join("\n  "))
}

/// Parses an answer, or returns `None` if it is unclear. A yes with words after it may have meant "yes, but".
fn ruling(typed: &str, wider: &[WiderScope]) -> Option<Ruling> {
    let (word, rest) = typed.split_once([' ', ',', ':']).unwrap_or((typed, ""));
    Some(match (word.to_lowercase().as_str(), rest.trim()) {
        ("y" | "yes", "") => Ruling::allow(),
        ("n" | "no", "") => Ruling::deny(),
        ("n" | "no", reason) => Ruling::deny().because(reason),
        ("t", "") => Ruling::allow().remembered("1h"),
        ("t", how_long) => Ruling::allow().remembered(how_long),
        ("a" | "always", "") => Ruling::allow().remembered("always"),
        (typed, "") => {
            let (_, wider) = WIDER_KEYS.iter().zip(wider).find(|(key, _)| **key == typed)?;
            Ruling { prefix: Some(wider.prefix.clone()), ..Ruling::allow().remembered("always") }
        }
        _ => return None,
    })
}
