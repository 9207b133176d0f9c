//! `silica approvals` lists and answers the questions of beings.

use silica_core::gate::resource;
use silica_events::{Access, PermissionType, Seq};

use super::{
    Outcome, Session, Style, To, output, parse, plain, question,
    table::{self, cell},
};
use crate::commands::{
    AnswerApproval, Grant, ListApprovals, ListRemembered, Remembered, Revoke, Ruling, Status,
};

#[derive(Default, clap::Subcommand)]
pub enum Action {
    /// List the open questions
    #[default]
    List,
    /// Say yes to a question
    Allow(AnswerArguments),
    /// Say no to a question
    Deny(AnswerArguments),
    /// Allow a being, or a project's members, something in advance
    Grant(GrantArguments),
    /// List the remembered answers
    Remembered,
    /// Take a remembered answer back
    Revoke {
        /// Its id
        #[arg(value_parser = parse::seq)]
        id: Seq,
    },
}

#[derive(clap::Args)]
pub struct AnswerArguments {
    /// The question's id
    #[arg(value_parser = parse::seq)]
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
pub struct GrantArguments {
    /// The name or id of the being or the project
    being: String,
    /// filesystem, network, command, function, data or recipient
    #[arg(value_name = "TYPE")]
    permission_type: String,
    /// The folder, URL, command or tool, with all that lies below it; or one recipient
    resource: String,
    /// For a folder, allow only reading; for a site, only GET
    #[arg(long)]
    read_only: bool,
    /// For a folder, allow only writing
    #[arg(long, conflicts_with = "read_only")]
    write_only: bool,
    /// For a command, allow it only in this folder or below it
    #[arg(long, value_name = "FOLDER")]
    dir: Option<String>,
    /// Allow it even where outside text, such as a page or a file, chose the destination
    #[arg(long)]
    even_exposed: bool,
    /// For how long [default: always]
    #[arg(long, value_name = "DURATION|always")]
    remember: Option<String>,
    /// Why; it is recorded
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Action {
    pub async fn run(self, session: &Session) -> Outcome {
        let Session { engine, out, .. } = session;
        match self {
            Self::List => {
                out.list(&engine.run(ListApprovals {}).await?.items, "No question is open.", |open| {
                    for approval in open {
                        question::show(To::Stdout, approval)?;
                        let narrowest =
                            approval.covers.iter().map(|covers| ("--remember".to_owned(), covers));
                        let wider =
                            approval.wider.iter().map(|it| (format!("--prefix '{}'", it.prefix), &it.covers));
                        for (flag, covers) in narrowest.chain(wider) {
                            To::Stdout
                                .line(Style::Dim, &plain::exact(&format!("  {flag} allows {covers}")))?;
                        }
                    }
                    To::Stderr.line(
                        Style::Dim,
                        "Answer with `silica approvals allow ID` or `silica approvals deny ID`.",
                    )
                })
            }
            Self::Allow(answer) => answer.run(session, true).await,
            Self::Deny(answer) => answer.run(session, false).await,
            Self::Grant(grant) => grant.run(session).await,
            Self::Remembered => {
                out.list(&engine.run(ListRemembered {}).await?.items, "No answer is remembered.", remembered)
            }
            Self::Revoke { id } => {
                out.value(&engine.run(Revoke { id }).await?, |_| format!("Answer {id} is revoked."))
            }
        }
    }
}

impl AnswerArguments {
    async fn run(self, Session { engine, out, .. }: &Session, allow: bool) -> Outcome {
        let Self { id, remember, mut prefix, reason } = self;
        if let Some(prefix) = &mut prefix {
            let asked =
                engine.run(ListApprovals {}).await?.items.into_iter().find(|approval| approval.id == id);
            *prefix = absolute_resource(asked.map(|approval| approval.permission_type), prefix)?;
        }
        let ruling = Ruling { allow, remember, prefix, reason, user: None };
        let ruled = engine.run(AnswerApproval { id, ruling }).await?;
        if !ruled.goes_on {
            output::hint("The call that waited goes on when `silica serve` or `silica chat` runs.");
        }
        out.value(&ruled, |ruled| {
            let verb = if allow { "Allowed" } else { "Denied" };
            match ruled.remembered.zip(ruled.note.as_deref()) {
                Some((id, note)) => format!("{verb}, and remembered as {id}.\n{}", plain::exact(note)),
                None => format!("{verb}."),
            }
        })
    }
}

impl GrantArguments {
    async fn run(self, Session { engine, out, .. }: &Session) -> Outcome {
        let resource = absolute_resource(resource::parse_type(&self.permission_type).ok(), &self.resource)?;
        let grant = Grant {
            access: self.read_only.then_some(Access::Read).or(self.write_only.then_some(Access::Write)),
            dir: self.dir.map(|dir| absolute_resource(Some(PermissionType::Filesystem), &dir)).transpose()?,
            even_exposed: self.even_exposed,
            remember: self.remember,
            reason: self.reason,
            ..Grant::new(self.being, self.permission_type, resource)
        };
        let granted = engine.run(grant).await?;
        if !granted.resumed.is_empty() {
            let when = if engine.run(Status {}).await?.resuming {
                "now"
            } else {
                "when `silica serve` or `silica chat` runs"
            };
            output::hint(&format!("Work on {} goes on {when}.", cell(&granted.resumed)));
        }
        if out.json {
            return output::json(&granted);
        }
        let revoke = format!(
            "It allows {}. `{} approvals revoke {}` takes it back.",
            plain::exact(&granted.covers),
            engine.command_line(),
            granted.id
        );
        remembered(&[granted])?;
        output::hint(&revoke);
        Ok(())
    }
}

/// Makes a path absolute, starting from this command's folder. Other resources stay as they are.
fn absolute_resource(permission_type: Option<PermissionType>, resource: &str) -> Outcome<String> {
    Ok(match permission_type {
        Some(PermissionType::Filesystem) if resource.trim() != resource::EVERYTHING => {
            parse::absolute(resource)?.to_string_lossy().into_owned()
        }
        _ => resource.to_owned(),
    })
}

fn remembered(answers: &[Remembered]) -> Outcome {
    let row = |Remembered { id, being, allow, expires, scope, terms, overridden_by, .. }: &Remembered| {
        let answer = if *allow { "allow" } else { "deny" }.to_owned();
        let until = expires.map_or_else(|| "always".to_owned(), output::local_time);
        let (kind, only) = (cell(&scope.permission_type), cell(&scope.access));
        let flags = [(terms.exact, "exactly this"), (terms.even_exposed, "even exposed")];
        let flags = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag.to_string());
        let flags = flags.chain(terms.needed_by.map(|needed_by| needed_by.to_string()));
        let terms = Vec::from_iter(flags.chain(terms.dir.iter().map(|dir| format!("in {dir}")))).join(", ");
        let rules = Vec::from_iter(overridden_by.iter().map(|rule| format!("rule {rule}"))).join(", ");
        [id.to_string(), cell(being), answer, until, kind, only, cell(&scope.resource), terms, rules]
    };
    let headings = ["ID", "BEING", "ANSWER", "UNTIL", "TYPE", "ONLY", "RESOURCE", "TERMS", "OVERRIDDEN BY"];
    table::print(headings, answers.iter().map(row))
}
