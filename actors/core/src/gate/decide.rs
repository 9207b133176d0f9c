//! The permission decision, which live calls, dry runs and audits all use.

use std::path::Path;

use silica_events::{
    Access, Answer, ApprovalReason, Decision, DecisionInputs, Destination, ExposedAct, Exposure, Permission,
    PermissionType, Requester, Rule, Step, Verdict,
};

use super::{
    address::{Dialled, names_a_host},
    resource::{as_recipient, covers},
};

/// Runs a request through the permission chain. The function is pure and must never change, because audits
/// run it on recorded inputs and compare. It ignores rules that don't cover the request, so a whole ACL may
/// be given.
pub fn decide(inputs: &DecisionInputs) -> Decision {
    if inputs.bar.is_some() {
        return decision(Verdict::Deny, Step::Guard, None);
    }
    if inputs.requester == Requester::User {
        return decision(Verdict::Allow, Step::OwnAct, None);
    }
    let rule = most_specific(&inputs.rules, &inputs.request);
    if rule.is_some_and(|rule| rule.verdict == Verdict::Deny) {
        return decision(Verdict::Deny, Step::Guard, rule);
    }
    let Some(destination) = Dialled::of(inputs) else {
        return decide_after_guard(
            inputs,
            covering(&inputs.remembered, &inputs.request),
            inputs.callback,
            rule,
        );
    };
    decide_for_address(inputs, &destination, rule)
}

/// Decides a request whose IP address is known. A rule that denies the address applies under every host name.
/// A private address is allowed only by a rule or an answer that names the host or the address, never by a
/// wildcard or a callback.
fn decide_for_address(inputs: &DecisionInputs, destination: &Dialled, rule: Option<&Rule>) -> Decision {
    let by_address = most_specific(without_wildcards(&inputs.rules), &destination.request);
    if by_address.is_some_and(|rule| rule.verdict == Verdict::Deny) {
        return decision(Verdict::Deny, Step::Guard, by_address);
    }
    let for_name = covering(&inputs.remembered, &inputs.request);
    let for_address = covering(without_wildcards(&inputs.remembered), &destination.request);
    let denies = |answer: &&Rule| answer.verdict == Verdict::Deny;
    if !destination.is_private {
        return decide_after_guard(inputs, for_name.chain(for_address.filter(denies)), inputs.callback, rule);
    }
    let rule = most_specific(without_wildcards(&inputs.rules), &inputs.request).or(by_address);
    let for_name = for_name.filter(|answer| denies(answer) || names_a_host(&answer.scope));
    let mut remembered = for_name.chain(for_address).peekable();
    // The user sees only the URL, so an approval counts only if the URL shows the private address.
    if rule.is_none() && remembered.peek().is_none() && !destination.is_literal {
        return decision(Verdict::Deny, Step::Guard, None);
    }
    decide_after_guard(inputs, remembered, inputs.callback.max(Verdict::Ask), rule)
}

/// Runs the steps that follow the guard, with the remembered answers and the rule that apply.
fn decide_after_guard<'a>(
    inputs: &DecisionInputs,
    remembered: impl Iterator<Item = &'a Rule>,
    callback: Verdict,
    rule: Option<&Rule>,
) -> Decision {
    let is_admin = inputs.request.permission_type == PermissionType::Admin;
    let may_always_ask = inputs.requester == Requester::Curator
        || is_admin
        || matches!(inputs.demand, Some(ApprovalReason::Repeats(_)));
    let before_answer = match (remembered.max_by_key(|answer| answer.verdict), callback, rule) {
        (Some(answer), _, _) => decision(answer.verdict, Step::Remembered, Some(answer)),
        (None, Verdict::Allow | Verdict::Deny, _) => decision(callback, Step::Callback, None),
        (None, Verdict::Ask, _) if may_always_ask => decision(Verdict::Ask, Step::User, None),
        (None, Verdict::Ask, Some(rule)) => decision(rule.verdict, Step::Acl, Some(rule)),
        (None, Verdict::Ask, None) => decision(Verdict::Deny, Step::Acl, None),
    };

    let by_user = |question, verdict| Decision { verdict, step: Step::User, rule: Some(question) };
    match (before_answer.verdict, inputs.answer) {
        (Verdict::Deny, _) => before_answer,
        (_, Some((question, Answer::Allowed))) => by_user(question, Verdict::Allow),
        (_, Some((question, _))) => by_user(question, Verdict::Deny),
        (Verdict::Allow, None) if is_admin || requires_approval(inputs) => {
            let is_exposed = matches!(inputs.demand, Some(ApprovalReason::Exposed(_)));
            decision(Verdict::Ask, if is_exposed { Step::Exposure } else { Step::User }, None)
        }
        (_, None) => before_answer,
    }
}

fn decision(verdict: Verdict, step: Step, rule: Option<&Rule>) -> Decision {
    Decision { verdict, step, rule: rule.map(|rule| rule.id) }
}

fn covering<'a>(
    rules: impl IntoIterator<Item = &'a Rule>,
    request: &Permission,
) -> impl Iterator<Item = &'a Rule> {
    rules.into_iter().filter(move |rule| covers(&rule.scope, request).is_some())
}

fn without_wildcards(rules: &[Rule]) -> impl Iterator<Item = &Rule> {
    rules.iter().filter(|rule| names_a_host(&rule.scope))
}

/// Whether the request's demand calls for a question, because no rule or answer meets it.
pub(super) fn requires_approval(inputs: &DecisionInputs) -> bool {
    let mut allowing =
        covering(inputs.rules.iter().chain(&inputs.remembered), &inputs.request).filter(is_allow);
    match &inputs.demand {
        None => false,
        Some(ApprovalReason::EveryCall | ApprovalReason::Repeats(_) | ApprovalReason::AskRule(_)) => true,
        Some(ApprovalReason::Unconfined) => {
            !inputs.remembered.iter().any(|answer| answer.scope == inputs.request)
        }
        Some(ApprovalReason::Obeyed(path) | ApprovalReason::Sensitive(path)) => {
            !allowing.any(|rule| Path::new(&rule.scope.resource).starts_with(path))
        }
        Some(ApprovalReason::Irreversible) => {
            !allowing.any(|rule| rule.scope == inputs.request || rule.scope.access == Some(Access::Delete))
        }
        Some(ApprovalReason::Exposed(exposure)) => {
            // A scope names a tool if it is that tool or one of its actions, and not its server or `*`.
            let mut is_named = |tool: &String| {
                let tool = Permission { resource: tool.clone(), ..inputs.request.clone() };
                allowing.any(|rule| covers(&tool, &rule.scope).is_some())
            };
            let all_vouched = unvouched(inputs, exposure).next().is_none();
            !match &exposure.act {
                ExposedAct::Instructs => false,
                _ if exposure.waived_by.is_some() => true,
                ExposedAct::Requests => all_vouched,
                ExposedAct::Sends(tool) => {
                    is_named(tool) || (all_vouched && !exposure.destinations.is_empty())
                }
                ExposedAct::Destroys(tool) => is_named(tool),
            }
        }
    }
}

fn is_allow(rule: &&Rule) -> bool {
    rule.verdict == Verdict::Allow
}

/// The destinations that the user has not vouched for.
pub(super) fn unvouched<'a>(
    inputs: &'a DecisionInputs,
    exposure: &'a Exposure,
) -> impl Iterator<Item = &'a Destination> {
    exposure
        .destinations
        .iter()
        .filter(|to| to.cleared.is_none() && !is_vouched_by_policy(inputs, &to.target))
}

/// Whether a rule or an answer allows a destination, or its host as a recipient, without a wildcard.
pub(super) fn is_vouched_by_policy(inputs: &DecisionInputs, target: &Permission) -> bool {
    [target, &as_recipient(target)].into_iter().any(|target| {
        let answers = covering(&inputs.remembered, target);
        let applying: Vec<&Rule> = most_specific(&inputs.rules, target).into_iter().chain(answers).collect();
        applying.iter().all(|rule| rule.verdict != Verdict::Deny)
            && applying.iter().any(|rule| is_allow(rule) && names_a_host(&rule.scope))
    })
}

/// Returns the most specific rule that covers a request, and the strictest one if several are equally
/// specific.
pub(super) fn most_specific<'a>(
    rules: impl IntoIterator<Item = &'a Rule>,
    request: &Permission,
) -> Option<&'a Rule> {
    let matching = rules.into_iter().filter_map(|rule| Some((covers(&rule.scope, request)?, rule)));
    matching.max_by_key(|(specificity, rule)| (*specificity, rule.verdict)).map(|(_, rule)| rule)
}

#[cfg(test)]
mod tests {
    use Verdict::*;
    use silica_events::{GuardDenial, Seq};

    use super::*;

    fn path(resource: &str, access: Option<Access>) -> Permission {
        Permission { permission_type: PermissionType::Filesystem, resource: resource.into(), access }
    }

    fn rule(id: u64, scope: &str, verdict: Verdict) -> Rule {
        Rule { id: Seq(id), scope: path(scope, None), verdict }
    }

    #[track_caller]
    fn check(
        requester: Requester,
        change: impl FnOnce(&mut DecisionInputs),
        verdict: Verdict,
        step: Step,
        rule: Option<u64>,
    ) {
        let request = path("/a/b/f", Some(Access::Write));
        let mut inputs = DecisionInputs {
            request,
            address: None,
            requester,
            bar: None,
            rules: vec![],
            remembered: vec![],
            callback: Ask,
            demand: None,
            answer: None,
        };
        change(&mut inputs);
        assert_eq!(decide(&inputs), Decision { verdict, step, rule: rule.map(Seq) });
    }

    #[test]
    fn nothing_overrides_the_guard() {
        let allow_all = |i: &mut DecisionInputs| {
            (i.remembered, i.callback, i.answer) =
                (vec![rule(9, "/", Allow)], Allow, Some((Seq(8), Answer::Allowed)))
        };
        check(Requester::User, |i| i.bar = Some(GuardDenial::EngineOwn), Deny, Step::Guard, None);
        check(
            Requester::Curator,
            |i| {
                allow_all(i);
                i.rules = vec![rule(1, "/a", Deny)]
            },
            Deny,
            Step::Guard,
            Some(1),
        );
    }

    #[test]
    fn the_most_specific_rule_wins_and_the_strictest_among_equals() {
        check(
            Requester::Being,
            |i| i.rules = vec![rule(1, "/a", Deny), rule(2, "/a/b", Allow)],
            Allow,
            Step::Acl,
            Some(2),
        );
        check(
            Requester::Being,
            |i| i.rules = vec![rule(1, "/a", Ask), rule(2, "/a", Allow)],
            Ask,
            Step::Acl,
            Some(1),
        );
        let reads = Rule { scope: path("/a", Some(Access::Read)), ..rule(1, "", Allow) };
        check(Requester::Being, |i| i.rules = vec![reads], Deny, Step::Acl, None);
    }

    #[test]
    fn a_remembered_denial_beats_an_allowance_and_the_callback() {
        let both = vec![rule(1, "/a/b/f", Allow), rule(2, "/a", Deny)];
        check(
            Requester::Being,
            |i| (i.remembered, i.callback) = (both, Allow),
            Deny,
            Step::Remembered,
            Some(2),
        );
    }

    #[test]
    fn the_curator_asks_even_where_the_acl_allows() {
        check(Requester::Curator, |i| i.rules = vec![rule(1, "/a", Allow)], Ask, Step::User, None);
        check(Requester::Curator, |i| i.callback = Allow, Allow, Step::Callback, None);
        check(Requester::Curator, |i| i.answer = Some((Seq(5), Answer::TimedOut)), Deny, Step::User, Some(5));
    }

    #[test]
    fn a_demand_turns_an_allowance_into_a_question_but_opens_no_door() {
        let demand = Some(ApprovalReason::EveryCall);
        check(
            Requester::Being,
            |i| (i.demand, i.remembered) = (demand.clone(), vec![rule(1, "/", Allow)]),
            Ask,
            Step::User,
            None,
        );
        check(Requester::Being, |i| i.demand = demand, Deny, Step::Acl, None);
        check(
            Requester::Being,
            |i| (i.request.permission_type, i.callback) = (PermissionType::Admin, Allow),
            Ask,
            Step::User,
            None,
        );
    }

    fn site(id: u64, scope: &str, verdict: Verdict) -> Rule {
        let scope =
            Permission { permission_type: PermissionType::Network, resource: scope.into(), access: None };
        Rule { id: Seq(id), scope, verdict }
    }

    fn request_url(inputs: &mut DecisionInputs, url: &str, address: Option<&str>) {
        inputs.request = site(0, url, Allow).scope;
        inputs.address = address.map(|address| address.parse().unwrap());
    }

    #[test]
    fn only_a_rule_that_names_the_host_or_the_address_opens_a_private_one() {
        let (nas, private) = ("http://nas.home.test/x", Some("192.168.1.5"));
        for (url, address, scope, verdict, step, rule) in [
            (nas, Some("93.184.215.14"), "*.home.test", Allow, Step::Acl, Some(2)),
            (nas, private, "*.home.test", Deny, Step::Guard, None),
            (nas, Some("::ffff:192.168.1.5"), "other.test", Deny, Step::Guard, None),
            (nas, private, "192.168.1.6", Deny, Step::Guard, None),
            (nas, private, "192.168.1.5:8080", Deny, Step::Guard, None),
            (nas, private, "nas.home.test", Allow, Step::Acl, Some(2)),
            (nas, private, "192.168.1.5", Allow, Step::Acl, Some(2)),
            ("http://127.0.0.1/", None, "other.test", Deny, Step::Acl, None),
            ("http://0x7f.1/", None, "other.test", Deny, Step::Acl, None),
            ("http://localhost./", None, "other.test", Deny, Step::Acl, None),
            ("http://[::ffff:7f00:1]/", None, "other.test", Deny, Step::Acl, None),
            ("http://127.0.0.1/", None, "127.0.0.1", Allow, Step::Acl, Some(2)),
        ] {
            println!("{url} at {address:?} under {scope}");
            let change = |i: &mut DecisionInputs| {
                request_url(i, url, address);
                i.rules = vec![site(1, "*", Allow), site(2, scope, Allow)];
            };
            check(Requester::Being, change, verdict, step, rule);
        }
    }

    #[test]
    fn a_denied_address_is_denied_under_every_name_and_spelling() {
        for (url, address) in
            [("http://a.test/", Some("93.184.215.14")), ("http://[::ffff:5db8:d70e]/", None)]
        {
            let change = |i: &mut DecisionInputs| {
                request_url(i, url, address);
                i.rules = vec![site(1, "*", Allow), site(2, "a.test", Allow), site(3, "93.184.215.14", Deny)];
            };
            check(Requester::Being, change, Deny, Step::Guard, Some(3));
        }
    }

    #[test]
    fn a_yes_opens_a_private_address_only_if_the_question_showed_it() {
        let everything = |i: &mut DecisionInputs, url, answer| {
            request_url(i, url, Some("10.0.0.7"));
            (i.remembered, i.callback, i.answer) = (vec![site(1, "*", Allow)], Allow, answer);
        };
        let yes = Some((Seq(5), Answer::Allowed));
        check(Requester::Curator, |i| everything(i, "http://a.test/", yes), Deny, Step::Guard, None);
        check(Requester::Curator, |i| everything(i, "http://10.0.0.7/", None), Ask, Step::User, None);
        check(Requester::Curator, |i| everything(i, "http://10.0.0.7/", yes), Allow, Step::User, Some(5));
        let named = |i: &mut DecisionInputs| {
            everything(i, "http://a.test/", None);
            i.remembered.push(site(2, "a.test", Allow));
        };
        check(Requester::Curator, named, Allow, Step::Remembered, Some(2));
    }
}
