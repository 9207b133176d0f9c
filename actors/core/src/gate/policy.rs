//! The ACL and the user's remembered answers.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::OnceLock,
};

use serde::{Deserialize, Serialize};
use silica_events::{
    Access, AnswerRemembered, AnswerRevoked, Batch, DecisionInputs, Draft, Event, GrantAdded, Grantee,
    HomeMoved, Permission, PermissionEvent, PermissionType, Record, Rule, RuleAdded, RuleRemoved, Seq,
    Stream, Terms, Timestamp, Verdict,
};
use silica_snapshots::Entity;

use super::{
    decide::most_specific,
    resource::{EVERYTHING, covers},
};
use crate::{Error, Result, entities::Addressed, text};

/// A decision about anything but a path looks at every rule, so their number is bounded.
const MAX_RULES: usize = 10_000;

/// The ACL's rules and the user's remembered answers.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    rules: Vec<Rule>,
    remembered: BTreeMap<Seq, GrantAdded>,
    /// The `exposure_tracked` event.
    tracked_since: Option<Seq>,
    #[serde(skip)]
    index: LazyIndex,
}

/// An index that is built at the first decision after a change.
#[derive(Debug, Default)]
struct LazyIndex(OnceLock<Index>);

#[derive(Debug, Default)]
struct Index {
    /// The ids of the rules and answers about each path.
    by_path: HashMap<PathBuf, Vec<Seq>>,
    has_project_grants: bool,
}

impl PartialEq for LazyIndex {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The rules and remembered answers that cover a request.
#[derive(Debug, Default)]
pub struct Covering {
    /// The ACL's rules.
    pub rules: Vec<Rule>,
    /// The remembered answers whose terms are met.
    pub remembered: Vec<Rule>,
    /// One of those answers that has `even_exposed`.
    pub even_exposed: Option<Seq>,
}

impl Covering {
    /// Whether an answer denies the request, or the most specific rule denies it or says to ask.
    pub(crate) fn restricts(&self, request: &Permission) -> bool {
        most_specific(&self.rules, request)
            .into_iter()
            .chain(&self.remembered)
            .any(|rule| rule.verdict != Verdict::Allow)
    }

    /// Adds those that a decision's inputs don't have yet.
    pub(super) fn add_to(self, inputs: &mut DecisionInputs) {
        for (known, mut more) in [(&mut inputs.rules, self.rules), (&mut inputs.remembered, self.remembered)]
        {
            more.retain(|rule| !known.contains(rule));
            known.append(&mut more);
        }
    }
}

impl Entity for Policy {
    const VERSION: u32 = 3;

    fn apply(&mut self, record: &Record) {
        self.index = LazyIndex::default();
        record.get::<HomeMoved>().into_iter().for_each(|moved| self.follow(moved));
        let Some(Event::Permission(event)) = &record.event else { return };
        match event {
            PermissionEvent::RuleAdded(RuleAdded { scope, verdict }) => {
                self.rules.retain(|rule| rule.scope != *scope);
                self.rules.push(Rule { id: record.seq(), scope: scope.clone(), verdict: *verdict });
            }
            PermissionEvent::RuleRemoved(removed) => self.rules.retain(|rule| rule.id != removed.rule),
            PermissionEvent::AnswerRemembered(new) => self.keep(record, new.clone().into()),
            PermissionEvent::GrantAdded(new) => self.keep(record, new.clone()),
            PermissionEvent::ExposureTracked(_) => _ = self.tracked_since.get_or_insert(record.seq()),
            PermissionEvent::AnswerRevoked(revoked) => drop(self.remembered.remove(&revoked.answer)),
            _ => {}
        }
    }
}

impl Addressed for Policy {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Policy
    }
}

impl Policy {
    /// Makes what names a path in the home name the same place in the moved home.
    fn follow(&mut self, moved: &HomeMoved) {
        let relocate = |scope: &mut Permission| match scope.permission_type {
            PermissionType::Filesystem => _ = moved.relocate(&mut scope.resource),
            PermissionType::Command => {
                let mut words = shlex::split(&scope.resource).unwrap_or_default();
                if words.iter_mut().fold(false, |any, word| moved.relocate(word) | any) {
                    let joined = shlex::try_join(words.iter().map(String::as_str));
                    joined.into_iter().for_each(|joined| scope.resource = joined);
                }
            }
            _ => {}
        };
        self.rules
            .iter_mut()
            .filter(|rule| rule.id <= moved.through)
            .for_each(|rule| relocate(&mut rule.scope));
        for (_, answer) in self.remembered.range_mut(..=moved.through) {
            relocate(&mut answer.scope);
            answer.terms.dir.iter_mut().for_each(|dir| _ = moved.relocate(dir));
        }
    }

    fn keep(&mut self, record: &Record, new: GrantAdded) {
        let replaced = |old: &GrantAdded| {
            (old.to, &old.scope, old.terms.exact, &old.terms.dir)
                == (new.to, &new.scope, new.terms.exact, &new.terms.dir)
        };
        self.remembered.retain(|_, old| is_unexpired(old, record.time()) && !replaced(old));
        self.remembered.insert(record.seq(), new);
    }

    /// The position from which the exposure rule has held, if it has begun to.
    pub fn tracked_since(&self) -> Option<Seq> {
        self.tracked_since
    }

    /// Whether any rule or answer denies a recipient, or says to ask about one.
    pub(crate) fn restricts_recipients(&self, now: Timestamp) -> bool {
        let rules = self.rules.iter().filter(|rule| rule.verdict != Verdict::Allow).map(|rule| &rule.scope);
        let answers =
            self.remembered(now).filter(|(_, answer)| !answer.allow).map(|(_, answer)| &answer.scope);
        rules.chain(answers).any(|scope| scope.permission_type == PermissionType::Recipient)
    }

    /// The ACL, oldest rule first.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The remembered answers that have not expired, oldest first.
    pub fn remembered(&self, now: Timestamp) -> impl DoubleEndedIterator<Item = (Seq, &GrantAdded)> {
        self.remembered
            .iter()
            .filter(move |(_, answer)| is_unexpired(answer, now))
            .map(|(id, answer)| (*id, answer))
    }

    /// What covers a request of one of `grantees`. `dir` is the folder that a command would start in.
    pub fn covering(
        &self,
        grantees: &[Grantee],
        request: &Permission,
        dir: Option<&str>,
        now: Timestamp,
    ) -> Covering {
        let (mut rules, answers) = self.candidates(request);
        rules.retain(|rule| covers(&rule.scope, request).is_some());
        let mut covering = Covering { rules: rules.into_iter().cloned().collect(), ..Covering::default() };
        for (&id, answer) in answers {
            if is_unexpired(answer, now) && grantees.contains(&answer.to) && applies(answer, request, dir) {
                let verdict = if answer.allow { Verdict::Allow } else { Verdict::Deny };
                covering.remembered.push(Rule { id, scope: answer.scope.clone(), verdict });
                covering.even_exposed = covering.even_exposed.or(answer.terms.even_exposed.then_some(id));
            }
        }
        covering
    }

    /// Whether a remembered answer may be for a project.
    pub(super) fn has_project_grants(&self) -> bool {
        self.index().has_project_grants
    }

    /// The rules and answers that may cover a request, oldest first.
    fn candidates(&self, request: &Permission) -> (Vec<&Rule>, Vec<(&Seq, &GrantAdded)>) {
        if request.permission_type != PermissionType::Filesystem {
            return (self.rules.iter().collect(), self.remembered.iter().collect());
        }
        let (index, scopes) = (self.index(), Path::new(&request.resource).ancestors());
        let ids = scopes.chain([Path::new(EVERYTHING)]).filter_map(|scope| index.by_path.get(scope));
        let ids: BTreeSet<Seq> = ids.flatten().copied().collect();
        let rule = |id: &Seq| self.rules.get(self.rules.binary_search_by_key(id, |rule| rule.id).ok()?);
        let answers = ids.iter().filter_map(|id| self.remembered.get_key_value(id));
        (ids.iter().filter_map(rule).collect(), answers.collect())
    }

    fn index(&self) -> &Index {
        self.index.0.get_or_init(|| {
            let has_project_grants = self.remembered.values().any(|it| matches!(it.to, Grantee::Project(_)));
            let mut index = Index { has_project_grants, ..Index::default() };
            let answers = self.remembered.iter().map(|(id, answer)| (*id, &answer.scope));
            for (id, scope) in self.rules.iter().map(|rule| (rule.id, &rule.scope)).chain(answers) {
                if scope.permission_type == PermissionType::Filesystem {
                    index.by_path.entry(PathBuf::from(&scope.resource)).or_default().push(id);
                }
            }
            index
        })
    }

    /// The rules that take all or a part of what a remembered answer allows.
    pub fn rules_over(&self, id: Seq, answer: &GrantAdded) -> Vec<Seq> {
        let whole = most_specific(&self.rules, &answer.scope).filter(|rule| rule.verdict == Verdict::Deny);
        let parts = self.rules.iter().filter(|rule| {
            let is_within = overlaps(&answer.scope, &rule.scope)
                && (!answer.terms.exact || rule.scope.resource == answer.scope.resource);
            match rule.verdict {
                Verdict::Allow => false,
                Verdict::Ask => is_within && (rule.scope != answer.scope || rule.id > id),
                Verdict::Deny => is_within && whole != Some(*rule),
            }
        });
        whole.into_iter().chain(parts).filter(|_| answer.allow).map(|rule| rule.id).collect()
    }

    /// The remembered answers that replace all or a part of a rule, for the beings that they apply to.
    pub fn answers_over(&self, rule: &Rule, now: Timestamp) -> Vec<Seq> {
        let overrides = |(id, answer): &(Seq, &GrantAdded)| match (rule.verdict, answer.allow) {
            (Verdict::Deny, _) | (Verdict::Allow, true) => false,
            (_, false) => overlaps(&rule.scope, &answer.scope) || overlaps(&answer.scope, &rule.scope),
            (Verdict::Ask, true) => {
                overlaps(&rule.scope, &answer.scope) && (rule.scope != answer.scope || *id > rule.id)
            }
        };
        self.remembered(now).filter(overrides).map(|(id, _)| id).collect()
    }

    /// Adds a rule, in place of any with the same scope.
    pub fn add_rule(&self, batch: &mut Batch<'_>, scope: Permission, verdict: Verdict) -> Result<Seq> {
        if scope.permission_type == PermissionType::Admin && verdict == Verdict::Allow {
            return Err(Error::invalid("no rule can allow admin: the user is asked each time"));
        }
        if verdict == Verdict::Allow {
            refuse_any_recipient(&scope)?;
        }
        if self.rules.iter().filter(|rule| rule.scope != scope).count() >= MAX_RULES {
            return Err(Error::limit(format!("the ACL has {MAX_RULES} rules; remove some first")));
        }
        Ok(batch.add(Draft::new(Stream::Policy, RuleAdded { scope, verdict })))
    }

    /// Removes the rule with this scope, and returns it.
    pub fn remove_rule(&self, batch: &mut Batch<'_>, scope: &Permission) -> Result<Rule> {
        let Some(rule) = self.rules.iter().find(|rule| rule.scope == *scope) else {
            let same_type =
                self.rules.iter().filter(|rule| rule.scope.permission_type == scope.permission_type);
            let known = text::list(same_type.map(|rule| super::describe(&rule.scope)));
            return Err(Error::not_found(format!(
                "no rule is for {}; of that type there are: {known}",
                super::describe(scope)
            )));
        };
        batch.add(Draft::new(Stream::Policy, RuleRemoved { rule: rule.id }));
        Ok(rule.clone())
    }

    /// Remembers an answer, in place of any for the same grantee, scope and folder.
    pub fn remember(&self, batch: &mut Batch<'_>, answer: GrantAdded) -> Result<Seq> {
        if answer.scope.permission_type == PermissionType::Admin {
            return Err(Error::invalid(
                "an answer about admin can't be remembered: the user is asked each time",
            ));
        }
        if answer.allow && !answer.terms.even_exposed {
            refuse_any_recipient(&answer.scope)?;
        }
        if self.remembered(batch.now()).count() >= MAX_RULES {
            return Err(Error::limit(format!("{MAX_RULES} answers are remembered; revoke some first")));
        }
        let event: Event = match answer {
            GrantAdded { to: Grantee::Being(being), scope, allow, terms, expires, by }
                if terms == Terms::default() =>
            {
                AnswerRemembered { being, scope, allow, expires, by }.into()
            }
            answer => answer.into(),
        };
        Ok(batch.add(Draft::new(Stream::Policy, event)))
    }

    /// Revokes a remembered answer.
    pub fn revoke(&self, batch: &mut Batch<'_>, answer: Seq) -> Result<()> {
        if !self.remembered.contains_key(&answer) {
            let known = text::list(self.remembered(batch.now()).map(|(id, _)| id.to_string()));
            return Err(Error::not_found(format!("{answer} is no remembered answer; those are: {known}")));
        }
        batch.add(Draft::new(Stream::Policy, AnswerRevoked { answer }));
        Ok(())
    }
}

/// Whether an answer covers a request, and its terms are met. Allowing a write doesn't allow a delete.
fn applies(
    GrantAdded { scope, terms, allow, .. }: &GrantAdded,
    request: &Permission,
    dir: Option<&str>,
) -> bool {
    let is_in = |limit: &String| {
        dir.is_some_and(|dir| if terms.exact { dir == limit } else { Path::new(dir).starts_with(limit) })
    };
    covers(scope, request).is_some()
        && (!terms.exact || scope.resource == request.resource)
        && terms.dir.as_ref().is_none_or(is_in)
        && !(*allow && (scope.access, request.access) == (Some(Access::Write), Some(Access::Delete)))
}

/// Whether `inner`'s resource lies within `outer`, for an access that both cover.
fn overlaps(outer: &Permission, inner: &Permission) -> bool {
    covers(outer, &Permission { access: inner.access.or(outer.access), ..inner.clone() }).is_some()
}

fn refuse_any_recipient(scope: &Permission) -> Result<()> {
    if scope.permission_type == PermissionType::Recipient && scope.resource == EVERYTHING {
        return Err(Error::invalid(
            "`*` vouches for no recipient; name one, or give one being a grant with `even_exposed`",
        ));
    }
    Ok(())
}

fn is_unexpired(answer: &GrantAdded, now: Timestamp) -> bool {
    answer.expires.is_none_or(|expires| now < expires)
}
