//! `silica approvals`.

use silica_core::gate::resource;
use silica_events::{Access, PermissionType, Seq};

use super::{
    Session, arguments,
    failure::Outcome,
    output::{self, Style, To},
    question, table,
};
use crate::commands::{AnswerApproval, Grant, ListApprovals, ListRemembered, Remembered, Revoke, Ruling};

#[derive(Default, clap::Subcommand)]
pub enum Action {
    /// List the open questions
    #[default]
    List,
    /// Say yes to a question
    Allow(Answer),
    /// Say no to a question
    Deny(Answer),
    /// Allow a being something in advance
    Grant(InAdvance),
    /// List the remembered answers
    Remembered,
    /// Take a remembered answer back
    Revoke {
        /// Its id
        #[arg(value_parser = arguments::seq)]
        id: Seq,
    },
}

#[derive(clap::Args)]
pub struct Answer {
    /// The question's id
    #[arg(value_parser = arguments::seq)]
    id: Seq,
    /// Also answer the being's later requests: for a time such as 2h, or always
    #[arg(long, value_name = "DURATION|always")]
    remember: Option<String>,
    /// Remember it for all below this folder, URL or command
    #[arg(long, value_name = "RESOURCE")]
    prefix: Option<String>,
    /// Why; it is recorded, and the being is told it with a denial
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct InAdvance {
    /// Its name or id
    being: String,
    /// filesystem, network, command, function or data
    #[arg(value_name = "TYPE")]
    permission_type: String,
    /// The folder, URL, command or tool, with all that lies below it
    resource: String,
    /// For a folder, allow only reading
    #[arg(long)]
    read_only: bool,
    /// For a folder, allow only writing
    #[arg(long, conflicts_with = "read_only")]
    write_only: bool,
    /// For how long [default: always]
    #[arg(long, value_name = "DURATION|always")]
    remember: Option<String>,
    /// Why; it is recorded
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Action {
    pub async fn run(self, session: &Session) -> Outcome {
        let Session { link, out, .. } = session;
        match self {
            Self::List => {
                out.list(&link.run(ListApprovals {}).await?.items, "No question is open.", |open| {
                    open.iter().try_for_each(|approval| question::show(To::Stdout, approval))?;
                    To::Stderr.line(
                        Style::Dim,
                        "Answer with `silica approvals allow ID` or `silica approvals deny ID`.",
                    )
                })
            }
            Self::Allow(answer) => answer.give(session, true).await,
            Self::Deny(answer) => answer.give(session, false).await,
            Self::Grant(grant) => grant.give(session).await,
            Self::Remembered => {
                out.list(&link.run(ListRemembered {}).await?.items, "No answer is remembered.", remembered)
            }
            Self::Revoke { id } => {
                out.value(&link.run(Revoke { id }).await?, |_| format!("Answer {id} is revoked."))
            }
        }
    }
}

impl Answer {
    async fn give(self, Session { link, out, .. }: &Session, allow: bool) -> Outcome {
        let Self { id, remember, mut prefix, reason } = self;
        if let Some(prefix) = &mut prefix {
            let asked =
                link.run(ListApprovals {}).await?.items.into_iter().find(|approval| approval.id == id);
            *prefix = from_here(asked.map(|approval| approval.permission_type), prefix)?;
        }
        let ruling = Ruling { allow, remember, prefix, reason, user: None };
        let ruled = link.run(AnswerApproval { id, ruling }).await?;
        if !ruled.goes_on {
            output::note(
                Style::Dim,
                "The call that waited goes on when `silica serve` or `silica chat` runs.",
            );
        }
        out.value(&ruled, |ruled| {
            let said = if allow { "Allowed" } else { "Denied" };
            ruled
                .remembered
                .map_or_else(|| format!("{said}."), |id| format!("{said}, and remembered as {id}."))
        })
    }
}

impl InAdvance {
    async fn give(self, Session { link, out, .. }: &Session) -> Outcome {
        let resource = from_here(resource::parse_type(&self.permission_type).ok(), &self.resource)?;
        let grant = Grant {
            access: self.read_only.then_some(Access::Read).or(self.write_only.then_some(Access::Write)),
            remember: self.remember,
            reason: self.reason,
            ..Grant::new(self.being, self.permission_type, resource)
        };
        let granted = link.run(grant).await?;
        if out.json { output::json(&granted) } else { remembered(&[granted]) }
    }
}

/// A resource as the engine needs it: a relative path starts in this command's folder.
fn from_here(permission_type: Option<PermissionType>, resource: &str) -> Outcome<String> {
    Ok(match permission_type {
        Some(PermissionType::Filesystem) if resource.trim() != resource::EVERYTHING => {
            arguments::absolute(resource)?.to_string_lossy().into_owned()
        }
        _ => resource.to_owned(),
    })
}

fn remembered(answers: &[Remembered]) -> Outcome {
    let row = |answer: &Remembered| {
        [
            answer.id.to_string(),
            answer.being.clone(),
            if answer.allow { "allow" } else { "deny" }.to_owned(),
            answer.expires.map_or_else(|| "always".to_owned(), output::local_time),
            answer.scope.permission_type.to_string(),
            answer.scope.access.map(|access| access.to_string()).unwrap_or_default(),
            answer.scope.resource.clone(),
        ]
    };
    table::print(["ID", "BEING", "ANSWER", "UNTIL", "TYPE", "ONLY", "RESOURCE"], answers.iter().map(row))
}
