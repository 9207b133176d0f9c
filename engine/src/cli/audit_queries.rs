//! `silica audit why`, `state`, `what-if` and `suggest` answer questions about the log.

use std::path::Path;

use serde_json::{Map, Value};
use silica_core::{Error, gate, tool::ToolRequest};
use silica_events::{Access, Cost, Permission, Seq, Verdict};
use silica_tools::permission::{AclAction, ManageAcl};

use super::{
    Outcome, Session, Style, To, input,
    output::{self, count, shell_quote},
    plain, progress,
    table::{self, cell},
};
use crate::commands::{Moment, ShowState, Suggest, Suggestion, WhatIf, Why};

const SUMMARY_COLUMNS: usize = 200;

pub async fn why(session: &Session, seq: Seq) -> Outcome {
    let explained = progress::run(session, Why { seq }).await?;
    if explained.cut {
        output::warn("The chain is too long to show whole.");
    }
    session.out.list(&explained.items, "", |events| {
        for event in events {
            let place = format!("{:>6}  {}", event.seq.0, output::local_time(event.time));
            let mut what =
                format!("{:<10}  {:<18}  ", event.being.as_ref().unwrap_or(&event.stream), event.kind);
            // A decision's summary says by whom.
            let by =
                event.by.as_ref().filter(|_| event.decision.is_none() && event.kind != "approval_answered");
            what.extend(by.filter(|&by| Some(by) != event.being.as_ref()).map(|by| format!("{by}: ")));
            what += &plain::line(&event.summary, SUMMARY_COLUMNS);
            let whole = if event.kind == "message_received" { "the turn: " } else { "" };
            what.extend(event.cost.map(|spent| format!("  [{whole}{}]", cost(spent))));
            let style = if event.seq == seq { Style::Strong } else { Style::Plain };
            To::Stdout.write(Style::Dim, &format!("{place}  "))?;
            To::Stdout.line(style, &what)?;
        }
        To::Stdout.line(Style::Plain, &format!("The turns on this chain cost {}.", cost(explained.cost)))
    })
}

fn cost(cost: Cost) -> String {
    let tokens = count(cost.total_tokens(), "token");
    if cost.money_nanos == 0 { tokens } else { format!("{tokens}, {:.4}", cost.money_nanos as f64 / 1e9) }
}

#[derive(clap::Args)]
pub struct State {
    /// The id or name of a being, project or timer; board:PROJECT for a board
    name: String,
    /// As of this event, or this time: a date, RFC 3339, or a span back from now such as 2h [default: now]
    #[arg(long, value_name = "SEQ|TIME")]
    at: Option<String>,
    /// Show only what differs from this other event or time
    #[arg(long, value_name = "SEQ|TIME", alias = "diff")]
    from: Option<String>,
}

impl State {
    pub async fn run(self, session: &Session) -> Outcome {
        let (at, from) = (self.at.map(Moment::Text), self.from.map(Moment::Text));
        session.out.value(&progress::run(session, ShowState { name: self.name, at, from }).await?, |shown| {
            let (kind, id, at, time) = (&shown.kind, &shown.id, shown.at, output::local_time(shown.time));
            let Some((from, changes)) = shown.from.zip(shown.changes.as_ref()) else {
                return format!("The {kind} {id} after event {at}, {time}:\n{}", outline(&shown.state, 1));
            };
            let mut text =
                format!("{} to the {kind} {id} from event {from} to {at}.\n", count(changes.len(), "change"));
            for change in changes {
                text += &format!("{}\n", plain::exact(&change.path));
                for (sign, value) in
                    [('-', &change.was), ('+', &change.now)].iter().filter(|(_, value)| !value.is_null())
                {
                    text += &format!("  {sign} {value}\n");
                }
            }
            text
        })
    }
}

/// Formats an object as indented lines, and leaves out empty fields.
fn outline(value: &Value, depth: usize) -> String {
    let (indent, fields) = ("  ".repeat(depth), value.as_object().into_iter().flatten());
    let line = |(name, value): (&String, &Value)| match value {
        _ if [Value::Null, Value::Array(Vec::new()), Value::Object(Map::new())].contains(value) => {
            String::new()
        }
        Value::Object(_) => format!("{indent}{}:\n{}", plain::exact(name), outline(value, depth + 1)),
        _ => {
            format!("{indent}{name}: {}\n", cell(value).trim_end().replace('\n', &format!("\n{indent}  | ")))
        }
    };
    fields.map(line).collect()
}

pub async fn what_if(session: &Session, file: &Path) -> Outcome {
    let rules = serde_json::from_str(&input::text(file).await?).map_err(|error| {
        Error::invalid(format!(
            r#"{} must be a JSON array of {{"permission_type", "resource_prefix", "acl_result"}}: {error}"#,
            file.display()
        ))
    })?;
    let (mut command, mut checked, mut differing) = (WhatIf::new(rules), 0, 0);
    loop {
        let page = progress::run(session, command.clone()).await?;
        (checked, differing) = (checked + page.checked, differing + page.items.len());
        if session.out.json {
            page.items.iter().try_for_each(output::json)?;
        } else if !page.items.is_empty() {
            let rows = page.items.iter().map(|item| {
                let by = item.rule.map_or_else(|| cell(&item.step), |rule| format!("rule {rule}"));
                let request = gate::describe(&item.request);
                [item.seq.to_string(), cell(&item.being), cell(&item.was), cell(&item.would_be), by, request]
            });
            table::print(["SEQ", "BEING", "WAS", "WOULD BE", "BY", "REQUEST"], rows)?;
        }
        command.after = page.next;
        if page.next.is_none() {
            output::hint(&format!("{differing} of {} would differ.", count(checked, "decision")));
            return Ok(());
        }
    }
}

pub async fn suggest(session: &Session, times: Option<u64>) -> Outcome {
    let items = progress::run(session, Suggest { times }).await?.items;
    session.out.list(&items, "There is nothing that you keep approving and would still be asked.", |items| {
        items.iter().try_for_each(|item| {
            let Suggestion { permission_type, resource_prefix, access, .. } = item.clone();
            let scope = gate::describe(&Permission { permission_type, resource: resource_prefix, access });
            let whom = item.being.as_deref().unwrap_or("every being but the curator");
            let heading = format!("{scope}, for {whom}: approved {}", count(item.approvals, "time"));
            To::Stdout.line(Style::Strong, &plain::exact(&heading))?;
            let command = format!("  {} {}", session.engine.command_line(), adoption_command(item)?);
            To::Stdout.line(Style::Plain, &plain::exact(&command))
        })
    })
}

/// Returns the arguments of the command that adopts a suggestion.
fn adoption_command(
    Suggestion { being, permission_type, resource_prefix, access, .. }: &Suggestion,
) -> Outcome<String> {
    let Some(being) = being else {
        let rule = ManageAcl {
            acl_action: AclAction::AddRule,
            permission_type: Some(permission_type.to_string()),
            resource_prefix: Some(resource_prefix.clone()),
            acl_result: Some(Verdict::Allow),
            access: *access,
            ..ManageAcl::default()
        };
        return Ok(format!("call {} {}", ManageAcl::TOOL, shell_quote(&rule.into_arguments()?.to_string())));
    };
    let only = match access.map(Access::basic) {
        Some(Access::Read) => " --read-only",
        Some(_) => " --write-only",
        None => "",
    };
    Ok(format!(
        "approvals grant {} {permission_type} {}{only}",
        shell_quote(being),
        shell_quote(resource_prefix)
    ))
}
