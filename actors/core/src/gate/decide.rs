//! The one function that decides, for live calls, dry runs and audits alike.

use silica_events::{
    Answer, Decision, Demand, Inputs, Permission, PermissionType, Requester, Rule, Step, Verdict,
};

use super::resource::covers;

/// What the permission chain makes of a request. Pure, and frozen: audits decide recorded inputs
/// again and compare. Rules that don't cover the request are ignored, so a whole ACL may be given.
pub fn decide(inputs: &Inputs) -> Decision {
    let decision =
        |verdict, step, rule: Option<&Rule>| Decision { verdict, step, rule: rule.map(|rule| rule.id) };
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

    let is_admin = inputs.request.permission_type == PermissionType::Admin;
    let may_always_ask = inputs.requester == Requester::Curator
        || is_admin
        || matches!(inputs.demand, Some(Demand::Repeats(_)));
    let remembered =
        inputs.remembered.iter().filter(|answer| covers(&answer.scope, &inputs.request).is_some());
    let unasked = match (remembered.max_by_key(|answer| answer.verdict), inputs.callback, rule) {
        (Some(answer), _, _) => decision(answer.verdict, Step::Remembered, Some(answer)),
        (None, Verdict::Allow | Verdict::Deny, _) => decision(inputs.callback, Step::Callback, None),
        (None, Verdict::Ask, _) if may_always_ask => decision(Verdict::Ask, Step::User, None),
        (None, Verdict::Ask, Some(rule)) => decision(rule.verdict, Step::Acl, Some(rule)),
        (None, Verdict::Ask, None) => decision(Verdict::Deny, Step::Acl, None),
    };

    let by_user = |question, verdict| Decision { verdict, step: Step::User, rule: Some(question) };
    match (unasked.verdict, inputs.answer) {
        (Verdict::Deny, _) => unasked,
        (_, Some((question, Answer::Allowed))) => by_user(question, Verdict::Allow),
        (_, Some((question, _))) => by_user(question, Verdict::Deny),
        (Verdict::Allow, None) if is_admin || inputs.demand.is_some() => {
            decision(Verdict::Ask, Step::User, None)
        }
        (_, None) => unasked,
    }
}

/// Among equally specific rules, the strictest.
fn most_specific<'a>(rules: &'a [Rule], request: &Permission) -> Option<&'a Rule> {
    let fits = rules.iter().filter_map(|rule| Some((covers(&rule.scope, request)?, rule)));
    fits.max_by_key(|(specificity, rule)| (*specificity, rule.verdict)).map(|(_, rule)| rule)
}

#[cfg(test)]
mod tests {
    use Verdict::*;
    use silica_events::{Access, Bar, Seq};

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
        change: impl FnOnce(&mut Inputs),
        verdict: Verdict,
        step: Step,
        rule: Option<u64>,
    ) {
        let request = path("/a/b/f", Some(Access::Write));
        let mut inputs = Inputs {
            request,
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
        let allow_all = |i: &mut Inputs| {
            (i.remembered, i.callback, i.answer) =
                (vec![rule(9, "/", Allow)], Allow, Some((Seq(8), Answer::Allowed)))
        };
        check(Requester::User, |i| i.bar = Some(Bar::EngineOwn), Deny, Step::Guard, None);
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
        let demand = Some(Demand::EveryCall);
        check(
            Requester::Being,
            |i| (i.demand, i.remembered) = (demand, vec![rule(1, "/", Allow)]),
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
}
