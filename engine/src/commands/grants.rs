//! The answers that the user gave in advance, or wants remembered.

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Result,
    gate::{Policy, question::Remember, resource, scope},
};
use silica_events::{
    Access, Answerer, GrantAdded, Grantee, NeededBy, Permission, Seq, TaskId, Terms, Timestamp,
};
use silica_features::{timer::Need, work::project::resume_allowed};

use super::{
    Command, Context, Done, Items,
    approvals::{answerer, parse_remember},
};

/// Answers in advance for a being, or for the members of a project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Grant {
    /// The name or id of the being, or else of the project.
    pub being: String,
    /// The kind of resource, such as `filesystem` or `function`.
    pub permission_type: String,
    /// The resource. The grant covers everything below it too.
    pub resource: String,
    /// For a path or a URL, only this access; all by default.
    pub access: Option<Access>,
    /// For a command, the folder that it must start in or below.
    pub dir: Option<String>,
    /// Whether it also holds in an exposed turn, for destinations that the user didn't name.
    #[serde(default)]
    pub even_exposed: bool,
    /// Whether it is revoked once none of the being's timers needs it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub for_timers: bool,
    /// For how long: a time such as `2h`, or `always`, the default.
    pub remember: Option<String>,
    /// The user's reason.
    pub reason: Option<String>,
}

impl Grant {
    /// Allows it until it is revoked.
    pub fn new(
        being: impl Into<String>,
        permission_type: impl Into<String>,
        resource: impl Into<String>,
    ) -> Self {
        Self {
            being: being.into(),
            permission_type: permission_type.into(),
            resource: resource.into(),
            access: None,
            dir: None,
            even_exposed: false,
            for_timers: false,
            remember: None,
            reason: None,
        }
    }

    /// Allows what a timer needs, for as long as one does.
    pub fn for_timer(being: impl Into<String>, Need { permission, .. }: &Need) -> Self {
        let grant = Self::new(being, permission.permission_type.name(), &permission.resource);
        Self { access: permission.access, for_timers: true, ..grant }
    }
}

/// A remembered answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Remembered {
    /// The remembered answer's id.
    pub id: Seq,
    /// The name of the being that it is for, or the id of the project.
    pub being: String,
    /// What it covers.
    #[serde(flatten)]
    pub scope: Permission,
    /// Its further conditions.
    #[serde(flatten)]
    pub terms: Terms,
    /// Its scope and conditions, in words.
    pub covers: String,
    /// The rules that take all or a part of what it allows.
    pub overridden_by: Vec<Seq>,
    /// Whether it allows or denies.
    pub allow: bool,
    /// When it lapses, if ever.
    pub expires: Option<Timestamp>,
    /// For a new grant, the tasks that had stopped for the lack of it, and now go on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resumed: Vec<TaskId>,
    /// Who gave it.
    pub by: Answerer,
}

impl Remembered {
    fn of(core: &Core, id: Seq, answer: GrantAdded) -> Result<Self> {
        let overridden_by = core.entity::<Policy>(()).read(|policy| policy.rules_over(id, &answer))?;
        let GrantAdded { to, scope, allow, terms, expires, by } = answer;
        let being = match to {
            Grantee::Being(being) => core.being_entry(being)?.name,
            Grantee::Project(project) => project.to_string(),
        };
        let covers = scope::words(&scope, &terms);
        Ok(Self { id, being, scope, terms, covers, overridden_by, allow, expires, resumed: Vec::new(), by })
    }
}

impl Command for Grant {
    const METHOD: &'static str = "approvals.grant";
    type Output = Remembered;
    type Item = ();

    async fn run(self, context: &Context<()>) -> Result<Remembered> {
        let core = &context.core;
        let remember = self.remember.as_deref().map_or(Ok(Remember::Always), parse_remember)?;
        let to = match core.find_being(&self.being) {
            Ok(being) => Grantee::Being(being.id),
            Err(error) if self.for_timers => return Err(error),
            Err(error) => Grantee::Project(core.find_project(&self.being).map_err(|_| error)?),
        };
        let permission_type = resource::parse_type(&self.permission_type)?;
        let dir = scope::folder(core, permission_type, self.dir.as_deref()).await?;
        let needed_by = self.for_timers.then_some(NeededBy::Timer);
        let answer = GrantAdded {
            to,
            scope: scope::parse(core, permission_type, &self.resource, self.access).await?,
            allow: true,
            terms: Terms { exact: false, dir, even_exposed: self.even_exposed, needed_by },
            expires: remember.expires(core.clock().now()),
            by: answerer(context, None, self.reason)?,
        };
        let recorded = answer.clone();
        let id = core.entity::<Policy>(()).decide(|policy, batch| policy.remember(batch, recorded)).await?;
        Ok(Remembered { resumed: resume_allowed(core).await?, ..Remembered::of(core, id, answer)? })
    }
}

/// Lists the remembered answers that hold, newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ListRemembered {}

impl Command for ListRemembered {
    const METHOD: &'static str = "approvals.remembered";
    type Output = Items<Remembered>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<Remembered>> {
        let now = core.clock().now();
        let answers: Vec<_> = core
            .entity::<Policy>(())
            .read(|policy| policy.remembered(now).rev().map(|(id, answer)| (id, answer.clone())).collect())?;
        Ok(Items {
            items: answers
                .into_iter()
                .map(|(id, answer)| Remembered::of(core, id, answer))
                .collect::<Result<_>>()?,
        })
    }
}

/// Revokes a remembered answer.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Revoke {
    /// The remembered answer's id.
    pub id: Seq,
}

impl Command for Revoke {
    const METHOD: &'static str = "approvals.revoke";
    type Output = Done;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Done> {
        core.entity::<Policy>(()).decide(move |policy, batch| policy.revoke(batch, self.id)).await?;
        Ok(Done {})
    }
}
