//! The permission chain, from the outside.

mod answers;
mod exposure;

use std::time::Duration;

use silica::{
    ErrorCode, Scenario, Scenarios,
    commands::{
        AnswerApproval, Approval, CallTool, Grant, ListApprovals, ListRemembered, ListTools, Revoke, Ruling,
    },
};
use silica_core::Core;
use silica_events::WorkKind;
use silica_tests::*;

fn read() -> Value {
    json!({"action": "read"})
}

/// Gives this answer to each question until the engine is idle, and returns the questions.
async fn answer_all(rig: &mut Rig, ruling: Ruling) -> Vec<Approval> {
    let mut asked = Vec::new();
    let is_asking = |core: &Core| {
        let open = core.log.open_work();
        let is_asking = open.iter().any(|work| work.kind == WorkKind::Question);
        (is_asking || open.iter().all(|work| matches!(work.kind, WorkKind::Due(_)))).then_some(is_asking)
    };
    while rig.until(is_asking).await {
        asked.push(rig.answer(ruling.clone()).await);
    }
    asked
}

/// Has the curator's model make these calls in one turn, and returns the questions, which get `ruling`.
async fn play(
    rig: &mut Rig,
    message: &str,
    answers: impl IntoIterator<Item = Say>,
    ruling: Ruling,
) -> Vec<Approval> {
    rig.model.script(steps(answers));
    rig.tell("curator", message).await;
    answer_all(rig, ruling).await
}

async fn last_step(rig: &Rig) -> (Value, Value) {
    let decision = rig.events("permission_decided").await.pop().unwrap().data["decision"].take();
    (decision["verdict"].clone(), decision["step"].clone())
}

#[test]
fn a_being_without_a_rule_is_denied_and_told_the_rule_that_would_let_it() {
    Setup::default().tool(&Probe::default()).run(async |rig| {
        rig.being("Ada").await;
        let error = rig.call_as("Ada", "probe", read()).await.unwrap_err();
        assert_eq!((error.code, last_step(rig).await), (ErrorCode::Denied, (json!("deny"), json!("acl"))));
        rig.call("permission", silica_models::find_json(&error.message).unwrap()).await;
        rig.call_as("Ada", "probe", read()).await.unwrap();
        assert_eq!(
            rig.call_as("Ada", "probe", json!({"action": "write"})).await.unwrap_err().code,
            ErrorCode::Denied
        );
    });
}

#[test]
fn a_question_shows_the_exact_arguments_and_its_answer_says_who_gave_it() {
    let arguments = json!({"action": "write", "note": "to Ada"});
    Setup::new(steps([call("probe", arguments.clone())])).tool(&Probe::default()).run(async |rig| {
        rig.tell("curator", "Go.").await;
        let question = rig.answer(Ruling::deny().because("not today")).await;
        assert_eq!((&*question.being, &*question.tool, &question.arguments), ("curator", "probe", &arguments));
        rig.idle().await;
        let answered = &rig.events("approval_answered").await[0].data;
        assert_eq!(answered["by"], json!({"user": "user-0", "channel": "api", "reason": "not today"}));
        let told = rig.model.last().results()[0]["error"].take();
        assert_eq!(told, json!({"code": "denied", "message": "function probe.write is denied by the user. Their reason: not today"}));
        let again = rig.engine().run(AnswerApproval { id: question.id, ruling: Ruling::allow() }).await;
        assert_eq!(again.unwrap_err().code, ErrorCode::Conflict);
    });
}

#[test]
fn silence_is_a_denial_even_if_the_engine_was_down_when_time_ran_out() {
    let tool = Probe::default();
    Setup::new(steps([call("probe", read())])).tool(&tool).run(async |rig| {
        rig.tell("curator", "Go.").await;
        rig.question().await;
        rig.clock.advance(Duration::from_secs(30 * 60));
        rig.idle().await;

        rig.tell("curator", "Again.").await;
        let id = rig.question().await.id;
        rig.kill().await;
        rig.clock.advance(Duration::from_secs(30 * 60));
        rig.start_quietly().await;
        assert_eq!(rig.engine().run(ListApprovals {}).await.unwrap().items, []);
        assert!(
            rig.engine()
                .run(AnswerApproval { id, ruling: Ruling::allow() })
                .await
                .unwrap_err()
                .message
                .contains("timed out")
        );
        rig.core().resume();
        rig.idle().await;
        assert!(
            rig.model.last().results()[0]["error"]["message"]
                .as_str()
                .unwrap()
                .contains("did not answer in time")
        );
        assert_eq!(tool.runs(), []);
    });
}

#[test]
fn a_remembered_answer_holds_for_its_being_until_it_lapses_or_is_revoked() {
    Setup::new(steps([call("probe", read())])).tool(&Probe::default()).run(async |rig| {
        rig.being("Ada").await;
        rig.tell("curator", "Go.").await;
        let mut ruling = Ruling::allow().remembered("2h");
        ruling.prefix = Some("probe".into());
        rig.answer(ruling).await;
        rig.idle().await;
        rig.call_as("curator", "probe", json!({"action": "write"})).await.unwrap();
        assert_eq!(last_step(rig).await, (json!("allow"), json!("remembered")));
        assert_eq!(rig.call_as("Ada", "probe", read()).await.unwrap_err().code, ErrorCode::Denied);

        rig.clock.advance(Duration::from_secs(2 * 3600));
        assert_eq!(rig.engine().run(ListRemembered {}).await.unwrap().items, []);
        rig.tell("curator", "Again.").await;
        rig.answer(Ruling::deny().remembered("always")).await;
        rig.idle().await;
        let granted = rig.engine().run(Grant::new("curator", "function", "probe")).await.unwrap();
        assert_eq!(rig.call_as("curator", "probe", read()).await.unwrap_err().code, ErrorCode::Denied);

        let remembered = rig.engine().run(ListRemembered {}).await.unwrap().items;
        assert_eq!(remembered[0], granted);
        rig.engine().run(Revoke { id: remembered[1].id }).await.unwrap();
        rig.call_as("curator", "probe", read()).await.unwrap();
    });
}

#[test]
fn a_bad_answer_leaves_the_question_open() {
    Setup::new(steps([call("probe", read())])).tool(&Probe::default()).run(async |rig| {
        rig.tell("curator", "Go.").await;
        let question = rig.question().await;
        let mut elsewhere = Ruling::allow().remembered("always");
        elsewhere.prefix = Some("disk".into());
        for ruling in [Ruling::allow().remembered("a while"), elsewhere] {
            assert_eq!(
                rig.engine().run(AnswerApproval { id: question.id, ruling }).await.unwrap_err().code,
                ErrorCode::InvalidArguments
            );
        }
        let no_question = AnswerApproval { id: question.call, ruling: Ruling::allow() };
        assert_eq!(rig.engine().run(no_question).await.unwrap_err().code, ErrorCode::NotFound);
        assert_eq!(rig.question().await, question);
    });
}

#[test]
fn a_deny_rule_added_while_the_user_is_asked_beats_their_yes() {
    let tool = Probe::default();
    Setup::new(steps([call("probe", read())])).tool(&tool).run(async |rig| {
        rig.being("Ada").await;
        rig.rule("function", "probe", "ask").await;
        rig.tell("Ada", "Go.").await;
        rig.question().await;
        rig.rule("function", "probe.read", "deny").await;
        rig.answer(Ruling::allow()).await;
        rig.idle().await;
        assert_eq!((tool.runs(), last_step(rig).await), (vec![], (json!("deny"), json!("guard"))));
    });
}

#[test]
fn a_model_that_changes_the_acl_is_asked_about_each_time() {
    let add = json!({"action": "manage_acl", "acl_action": "add_rule", "permission_type": "network:http", "resource_prefix": "Example.com", "acl_result": "allow"});
    Setup::new(steps([call("permission", add)])).run(async |rig| {
        assert_eq!(rig.engine().run(Grant::new("curator", "admin", "*")).await.unwrap_err().code, ErrorCode::InvalidArguments);
        rig.tell("curator", "Allow it.").await;
        let question = rig.question().await;
        assert_eq!((question.permission_type.name(), question.can_remember), ("admin", false));
        assert!(rig.engine().run(AnswerApproval { id: question.id, ruling: Ruling::allow().remembered("1h") }).await.is_err());
        rig.answer(Ruling::allow()).await;
        rig.idle().await;

        let acl = |acl_action: &str| json!({"action": "manage_acl", "acl_action": acl_action, "permission_type": "network", "resource_prefix": "example.com"});
        assert_eq!(rig.call("permission", acl("list_rules")).await["items"][0]["resource_prefix"], "example.com");
        rig.call("permission", acl("remove_rule")).await;
        assert_eq!(rig.call("permission", acl("list_rules")).await, json!({"items": []}));
        assert_eq!(rig.try_call("permission", acl("remove_rule")).await.unwrap_err().code, ErrorCode::NotFound);
    });
}

#[test]
fn a_dry_run_names_the_deciding_step_and_records_no_decision() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        let files = rig.files.display().to_string();
        rig.rule("filesystem", format!("{files}/a/"), "allow").await;
        rig.rule("filesystem", format!("{files}/a/private"), "deny").await;
        let before = rig.events("permission_decided").await.len();
        for (being, resource, result, step) in [
            ("Ada", "notes.txt".to_owned(), "allow", "callback"),
            ("Ada", "../curator/notes.txt".to_owned(), "deny", "acl"),
            ("Ada", "../../config.toml".to_owned(), "deny", "guard"),
            ("Ada", format!("{files}/a/f"), "allow", "acl"),
            ("Ada", format!("{files}/a-b/f"), "deny", "acl"),
            ("Ada", format!("{files}/a/../b/f"), "deny", "acl"),
            ("curator", format!("{files}/a/f"), "ask", "user"),
            ("curator", format!("{files}/a/private/f"), "deny", "guard"),
        ] {
            let query = json!({"action": "query_permission", "being_id": being, "permission_type": "filesystem", "resource": resource});
            let answer = rig.call("permission", query).await;
            assert_eq!((&answer["result"], &answer["step"]), (&json!(result), &json!(step)), "{being} {resource}");
        }
        assert_eq!(rig.events("permission_decided").await.len(), before);
    });
}

#[test]
fn a_tool_that_is_not_available_is_denied_when_called_anyway() {
    let tool = Probe::default().with_spec(|spec| spec.scenarios(Scenarios::TIMER));
    let hire = json!({"action": "create_being", "name": "Eve", "soul": "x"});
    Setup::new(steps([calls([("silicon_manager", hire), ("probe", read())])])).tool(&tool).run(async |rig| {
        rig.being("Ada").await;
        rig.rule("function", "*", "allow").await;
        let failed = rig.engine().ask("Ada", "Go.").await.unwrap().failed_calls;
        let messages: Vec<_> =
            failed.iter().map(|failed| (failed.error.code, failed.error.message.as_str())).collect();
        assert_eq!(
            messages,
            [
                (ErrorCode::Denied, "silicon_manager.create_being is not available: only the curator has it"),
                (
                    ErrorCode::Denied,
                    "probe.read is not available: this is the chat scenario, and it is for timer"
                ),
            ]
        );
        assert!(!rig.model.last().tools().iter().any(|name| ["silicon_manager", "probe"].contains(name)));

        let mut in_timer = CallTool::new("probe", read()).as_being("Ada");
        in_timer.scenario = Some(Scenario::Timer);
        assert!(rig.engine().run(in_timer).await.unwrap().ok);
        // The user's own act needs no scenario and no permission, and is logged as theirs.
        rig.call("probe", read()).await;
        assert_eq!(last_step(rig).await, (json!("allow"), json!("own_act")));
    });
}

#[test]
fn a_switch_takes_one_action_from_one_being() {
    use silica_events::{Draft, Stream, SwitchScope, ToolSwitched};
    Setup::default().tool(&Probe::default()).run(async |rig| {
        let ada = rig.being("Ada").await.parse().unwrap();
        rig.being("Bob").await;
        rig.rule("function", "probe", "allow").await;
        let switch = ToolSwitched { scope: SwitchScope::Being(ada), name: "probe.write".into(), on: false };
        rig.core().log.append_one(Draft::new(Stream::Directory, switch)).unwrap();

        let write = json!({"action": "write"});
        assert_eq!(
            rig.call_as("Ada", "probe", write.clone()).await.unwrap_err().message,
            "probe.write is not available: it is switched off"
        );
        rig.call_as("Ada", "probe", read()).await.unwrap();
        rig.call_as("Bob", "probe", write).await.unwrap();
        let mut list = ListTools::default();
        list.as_being = Some("Ada".into());
        let listed = rig.engine().run(list).await.unwrap().items.pop().unwrap();
        assert_eq!(
            listed["function"]["parameters"]["properties"]["action"]["enum"].as_array().unwrap()[..2],
            ["read", "fail"]
        );
    });
}

#[test]
fn a_rule_that_was_meant_for_one_being_is_refused_and_not_made_for_all() {
    Setup::default().run(async |rig| {
        let rule = json!({
            "action": "manage_acl", "acl_action": "add_rule", "being_id": rig.being("Ada").await,
            "permission_type": "filesystem", "resource_prefix": "/data", "acl_result": "allow",
        });
        let error = rig.try_call("permission", rule).await.unwrap_err();
        assert!(error.message.contains("silica approvals grant"), "{error}");
        assert!(rig.events("rule_added").await.is_empty());
    });
}
