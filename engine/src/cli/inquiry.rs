//! `silica audit why`, `state`, `what-if` and `suggest`.

use std::path::Path;

use serde_json::{Value, json};
use silica_core::{Error, gate};
use silica_events::{Access, Cost, Permission, Seq};

use super::{
    Session,
    failure::Outcome,
    input,
    link::quote,
    meter,
    output::{self, Style, To, count},
    plain, table,
};
use crate::commands::{Moment, ShowState, Suggest, Suggestion, WhatIf, Why};

const SUMMARY_COLUMNS: usize = 200;

pub async fn why(session: &Session, seq: Seq) -> Outcome {
    let explained = meter::run(session, Why { seq }).await?;
    if explained.cut {
        output::note(Style::Warning, "The chain is too long to show whole.");
    }
    session.out.list(&explained.items, "", |links| {
        for link in links {
            let place = format!("{:>6}  {}", link.seq.0, output::local_time(link.time));
            let mut what =
                format!("{:<10}  {:<18}  ", link.being.as_ref().unwrap_or(&link.stream), link.kind);
            // A decision's summary says by whom.
            let by = link.by.as_ref().filter(|_| link.decision.is_none() && link.kind != "approval_answered");
            what.extend(by.filter(|&by| Some(by) != link.being.as_ref()).map(|by| format!("{by}: ")));
            what += &plain::line(&link.summary, SUMMARY_COLUMNS);
            let whole = if link.kind == "message_received" { "the turn: " } else { "" };
            what.extend(link.cost.map(|spent| format!("  [{whole}{}]", cost(spent))));
            let style = if link.seq == seq { Style::Strong } else { Style::Plain };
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
        session.out.value(&meter::run(session, ShowState { name: self.name, at, from }).await?, |shown| {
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

/// An object as indented lines, without what is empty.
fn outline(value: &Value, depth: usize) -> String {
    let (indent, fields) = ("  ".repeat(depth), value.as_object().into_iter().flatten());
    let line = |(name, value): (&String, &Value)| match value {
        _ if [json!(null), json!([]), json!({})].contains(value) => String::new(),
        Value::Object(_) => format!("{indent}{}:\n{}", plain::exact(name), outline(value, depth + 1)),
        _ => format!(
            "{indent}{name}: {}\n",
            table::cell(value).trim_end().replace('\n', &format!("\n{indent}  | "))
        ),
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
        let page = meter::run(session, command.clone()).await?;
        (checked, differing) = (checked + page.checked, differing + page.items.len());
        if session.out.json {
            page.items.iter().try_for_each(output::json)?;
        } else if !page.items.is_empty() {
            let rows = page.items.iter().map(|item| {
                let [was, would_be, step] =
                    [json!(item.was), json!(item.would_be), json!(item.step)].map(|word| table::cell(&word));
                let by = item.rule.map_or(step, |rule| format!("rule {rule}"));
                [
                    item.seq.to_string(),
                    item.being.clone().unwrap_or_default(),
                    was,
                    would_be,
                    by,
                    gate::describe(&item.request),
                ]
            });
            table::print(["SEQ", "BEING", "WAS", "WOULD BE", "BY", "REQUEST"], rows)?;
        }
        command.after = page.next;
        if page.next.is_none() {
            output::note(Style::Dim, &format!("{differing} of {} would differ.", count(checked, "decision")));
            return Ok(());
        }
    }
}

pub async fn suggest(session: &Session, times: Option<u64>) -> Outcome {
    let items = meter::run(session, Suggest { times }).await?.items;
    session.out.list(&items, "There is nothing that you keep approving and would still be asked.", |items| {
        items.iter().try_for_each(|item| {
            let Suggestion { permission_type, resource_prefix, access, .. } = item.clone();
            let scope = gate::describe(&Permission { permission_type, resource: resource_prefix, access });
            let whom = item.being.as_deref().unwrap_or("every being but the curator");
            let heading = format!("{scope}, for {whom}: approved {}", count(item.approvals, "time"));
            To::Stdout.line(Style::Strong, &plain::exact(&heading))?;
            To::Stdout.line(
                Style::Plain,
                &plain::exact(&format!("  {} {}", session.link.command_line(), adopting(item))),
            )
        })
    })
}

/// The words of the command that adopts a suggestion.
fn adopting(Suggestion { being, permission_type, resource_prefix, access, .. }: &Suggestion) -> String {
    let Some(being) = being else {
        let mut rule = json!({
            "action": "manage_acl", "acl_action": "add_rule", "permission_type": permission_type,
            "resource_prefix": resource_prefix, "acl_result": "allow",
        });
        access.iter().for_each(|access| rule["access"] = json!(access));
        return format!("call permission {}", quote(&rule.to_string()));
    };
    let only = match access {
        Some(Access::Read) => " --read-only",
        Some(Access::Write) => " --write-only",
        None => "",
    };
    format!("approvals grant {} {permission_type} {}{only}", quote(being), quote(resource_prefix))
}
