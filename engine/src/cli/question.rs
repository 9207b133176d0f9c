//! Showing a being's question, and taking the answer on the terminal.

use std::path::Path;

use serde_json::Value;
use silica_events::{Access, ErrorCode, PermissionType};

use super::{
    failure::Outcome,
    input,
    link::Link,
    output::{self, Style, To},
    plain,
};
use crate::commands::{AnswerApproval, Approval, Ruling};

/// What is wanted, in one line.
pub fn headline(approval: &Approval) -> String {
    let verb = match (approval.permission_type, approval.access) {
        (PermissionType::Filesystem, Some(Access::Read)) => "read",
        (PermissionType::Filesystem, _) => "change",
        (PermissionType::Network, _) => "reach",
        (PermissionType::Command, _) => "run",
        (PermissionType::Function, _) => "call",
        (PermissionType::Data, _) => "use the records of",
        (PermissionType::Admin, _) => "administer",
    };
    plain::exact(&format!(
        "Question {}: {} wants to {verb} {}",
        approval.id, approval.being, approval.resource
    ))
}

/// Shows all of a question. Nothing is cut, since the answer binds to it, and each line of the being's
/// text has a margin, so that none can pass for the engine's own.
pub fn show(to: To, approval: &Approval) -> Outcome {
    let inside = |style, text: &str| {
        to.write(Style::Warning, "│ ")?;
        to.line(style, &plain::exact(text))
    };
    to.line(Style::Warning, &format!("┌ {}", headline(approval)))?;
    inside(Style::Plain, &format!("tool: {}", approval.tool))?;
    arguments(&approval.arguments).iter().try_for_each(|line| inside(Style::Plain, line))?;
    for line in approval.detail.iter().flat_map(|detail| detail.split_terminator('\n')) {
        let style = match line.chars().next() {
            Some('+') => Style::Good,
            Some('-') => Style::Bad,
            _ => Style::Dim,
        };
        inside(style, &format!("  {line}"))?;
    }
    if let Some(call) = approval.repeats {
        inside(Style::Bad, &format!("This repeats call {call}, which may or may not have happened."))?;
    }
    to.line(Style::Warning, &format!("└ No answer by {} is a no.", output::local_time(approval.expires)))
}

fn arguments(arguments: &Value) -> Vec<String> {
    let Value::Object(fields) = arguments else { return vec![arguments.to_string()] };
    let lines = |(name, value): (&String, &Value)| match value {
        Value::String(text) if text.contains('\n') => {
            let lines = text.split('\n').map(|line| format!("    ┆{line}"));
            std::iter::once(format!("  {name}:")).chain(lines).collect()
        }
        other => vec![format!("  {name}: {other}")],
    };
    fields.iter().flat_map(lines).collect()
}

/// Shows a question and the commands that answer it, for when there is no terminal to ask on.
pub fn explain(link: &Link, approval: &Approval) {
    let (silica, id) = (link.command_line(), approval.id);
    let _ = show(To::Stderr, approval);
    let commands = format!("  {silica} approvals allow {id}\n  {silica} approvals deny {id} --reason TEXT");
    output::note(Style::Plain, &format!("Answer it with one of:\n{commands}"));
}

/// Puts a question on the terminal until it is answered or passed over. If it `holds_up` the command,
/// there is no prompt to come back to it from, so it stays at hand.
pub async fn put(link: &Link, approval: Approval, holds_up: bool) {
    let _ = show(To::Stderr, &approval);
    input::discard_typed();
    output::note(Style::Dim, &choices(&approval));
    loop {
        let Some(typed) = input::answer("Allow? ").await.filter(|typed| !matches!(&**typed, "l" | "later"))
        else {
            let command = format!("{} approvals allow {}", link.command_line(), approval.id);
            output::note(Style::Dim, &format!("It stays open; `{command}` allows it."));
            if !holds_up || input::answer("Waiting for it. Press Enter to see it again. ").await.is_none() {
                return;
            }
            let _ = show(To::Stderr, &approval);
            output::note(Style::Dim, &choices(&approval));
            continue;
        };
        let Some(ruling) = ruling(&approval, &typed) else {
            output::note(Style::Dim, &choices(&approval));
            continue;
        };
        match link.run(AnswerApproval { id: approval.id, ruling }).await {
            Ok(_) => return,
            Err(error) if error.code == ErrorCode::InvalidArguments => {
                output::note(Style::Bad, &error.message)
            }
            Err(error) => return output::note(Style::Bad, &error.message),
        }
    }
}

fn choices(approval: &Approval) -> String {
    let mut choices = vec![
        "y  yes, this once".to_owned(),
        "n  no; add a reason if you like: n use the other file".to_owned(),
    ];
    if approval.can_remember {
        choices.extend(["t  yes, for an hour; or say how long: t 2d", "a  yes, always"].map(str::to_owned));
        choices.extend(
            wider(approval).map(|wider| format!("f  yes, always, for all of {}", plain::exact(&wider))),
        );
    }
    choices.push("l  later".to_owned());
    format!("  {}", choices.join("\n  "))
}

/// The folder of a path, or the site of a URL.
fn wider(approval: &Approval) -> Option<String> {
    match approval.permission_type {
        PermissionType::Filesystem => {
            let path = Path::new(&approval.resource);
            let folder = if path.is_dir() { path } else { path.parent()? };
            // The whole disk is more than one key should give away.
            folder.parent().and(folder.to_str()).map(str::to_owned)
        }
        PermissionType::Network => {
            let (scheme, rest) = approval.resource.split_once("://")?;
            Some(format!("{scheme}://{}", rest.split(['/', '?', '#']).next()?))
        }
        _ => None,
    }
}

/// `None` if the words are no clear answer. A yes with words after it may have meant "yes, but".
fn ruling(approval: &Approval, typed: &str) -> Option<Ruling> {
    let (word, rest) = typed.split_once([' ', ',', ':']).unwrap_or((typed, ""));
    Some(match (word.to_lowercase().as_str(), rest.trim()) {
        ("y" | "yes", "") => Ruling::allow(),
        ("n" | "no", "") => Ruling::deny(),
        ("n" | "no", reason) => Ruling::deny().because(reason),
        ("t", "") => Ruling::allow().remembered("1h"),
        ("t", how_long) => Ruling::allow().remembered(how_long),
        ("a" | "always", "") => Ruling::allow().remembered("always"),
        ("f", "") => Ruling { prefix: Some(wider(approval)?), ..Ruling::allow().remembered("always") },
        _ => return None,
    })
}
