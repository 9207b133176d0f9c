//! Why something happened, how things stood, and what another ACL would have done.

use std::time::Duration;

use silica::{
    ErrorCode, Seq,
    audit::Progress,
    commands::{Command, Moment, ProposedRule, Ruling, ShowState, Suggest, Undo, WhatIf, Why},
};
use silica_tests::*;

use super::{turn_of, write};
use crate::cli::binary::Binary;

async fn last(rig: &Rig, kind: &str) -> Seq {
    rig.events(kind).await.pop().unwrap().seq
}

#[test]
fn why_follows_a_chain_across_beings_with_each_decision_and_its_cost() {
    Setup::default().run(async |rig| {
        rig.being("ada").await;
        rig.rule("filesystem", rig.files.display(), "ask").await;
        let file = rig.files.join("a.txt");
        rig.model.script(move |seen| match (seen.system().contains("You are ada"), seen.round()) {
            (true, 0) => call("disk", write(&file, "hi")),
            (false, 0) if seen.opening().contains("Delegate") => {
                call("chat", json!({"action": "send_message", "target_id": "ada", "message": "Write it."}))
            }
            _ => say("done"),
        });
        let root = rig.tell("curator", "Delegate.").await;
        rig.answer(Ruling::allow().because("fine")).await;
        rig.idle().await;

        let seq = last(rig, "file_changing").await;
        let why = rig.engine().run(Why { seq }).await.unwrap();
        let told: Vec<String> = why
            .items
            .iter()
            .map(|link| format!("{} {}", link.kind, link.by.as_deref().unwrap_or("-")))
            .collect();
        let answered = format!(
            "permission_decided user-0 (api: fine), on question {}",
            last(rig, "approval_requested").await
        );
        let rule = format!("permission_decided the ACL's rule {}", last(rig, "rule_added").await);
        let expected = [
            "message_received user-0",
            "model_requested -",
            "model_responded curator",
            "tool_called curator",
            "chat_posted curator",
            "message_received curator",
            "tool_finished -",
            "model_requested -",
            "model_responded ada",
            "tool_called ada",
            &rule,
            "approval_requested -",
            "approval_answered user-0",
            &answered,
            "file_changing -",
            "tool_finished -",
        ];
        assert_eq!(told, expected);
        assert_eq!((why.items[0].seq, why.items[0].cost.unwrap().total_tokens()), (root, 220));
        assert_eq!(why.cost.total_tokens(), 440);

        let shown = Binary::beside(rig).stdout(&["audit", "why", &seq.to_string()]).await;
        assert!(
            shown.contains("allowed by user-0 (api: fine)") && shown.ends_with("cost 440 tokens.\n"),
            "{shown}"
        );
        assert_eq!(rig.engine().run(Why { seq: Seq(9999) }).await.unwrap_err().code, ErrorCode::NotFound);
    });
}

#[test]
fn why_begins_at_the_firing_of_a_timer() {
    Setup::default().run(async |rig| {
        rig.call("timer", json!({"action": "create", "interval": 3600, "repeat": true, "message": "tick"}))
            .await;
        for runs in 1..=2 {
            rig.clock.advance(Duration::from_secs(3600));
            rig.wait_for("timer_ran", runs).await;
        }
        let why = rig.engine().run(Why { seq: last(rig, "turn_finished").await }).await.unwrap();
        let kinds: Vec<&str> = why.items.iter().map(|link| link.kind.as_str()).collect();
        assert_eq!(kinds, ["timer_fired", "message_received", "turn_finished"]);
        assert_eq!(why.items[0].seq, last(rig, "timer_fired").await);
    });
}

fn as_of(name: &str, at: Moment) -> ShowState {
    let mut show = ShowState::new(name);
    show.at = Some(at);
    show
}

#[test]
fn state_shows_a_being_as_of_an_event_or_a_time_and_what_differs() {
    Setup::default().run(async |rig| {
        let before_ada = rig.core().log.head();
        rig.being("ada").await;
        let memory = json!({"action": "write", "key": "drink", "content": "Tea."});
        let memory = rig.call_as("ada", "memory", memory).await.unwrap()["id"].as_str().unwrap().to_owned();
        let (then, time) = (rig.core().log.head(), rig.clock.now());
        rig.clock.advance(Duration::from_secs(7200));
        rig.call_as("ada", "memory", json!({"action": "delete", "key": "drink"})).await.unwrap();
        rig.call("silicon_manager", json!({"action": "update_being", "being_id": "ada", "soul": "New."}))
            .await;

        for at in [Moment::Event(then), Moment::Text(time.to_string()), Moment::Text("1h".into())] {
            let shown = rig.engine().run(as_of("Ada", at)).await.unwrap();
            assert_eq!((shown.at, &shown.state["soul"]), (then, &json!("You are ada.")));
            assert_eq!(shown.state["memories"][&memory]["content"], "Tea.");
        }
        let differs = Binary::beside(rig).json(&["audit", "state", "ada", "--from", &then.to_string()]).await;
        let changes = differs[0]["changes"].as_array().unwrap();
        assert_eq!(changes[0], json!({"path": "/soul", "was": "You are ada.", "now": "New."}));
        assert_eq!((&changes[1]["path"], changes.len()), (&json!(format!("/memories/{memory}")), 2));

        for show in [
            as_of("ada", Moment::Event(before_ada)),
            as_of("ada", Moment::Event(Seq(9999))),
            ShowState::new("x"),
        ] {
            assert_eq!(rig.engine().run(show).await.unwrap_err().code, ErrorCode::NotFound);
        }
    });
}

#[test]
fn state_shows_a_project_by_the_name_that_it_had_and_a_timer_that_is_gone() {
    Setup::default().run(async |rig| {
        rig.call("project", json!({"action": "create", "name": "Moon"})).await;
        let task =
            rig.call("project_task", json!({"action": "create", "project_id": "Moon", "title": "Fly"})).await;
        let timer = json!({"action": "create", "name": "moon", "interval": 3600, "message": "tick"});
        let timer = rig.call("timer", timer).await["id"].as_str().unwrap().to_owned();
        rig.idle().await;
        let then = Moment::Event(rig.core().log.head());
        rig.call("project_task", json!({"action": "cancel", "project_id": "Moon", "task_id": "Fly"})).await;
        rig.call("project", json!({"action": "update", "project_id": "Moon", "name": "Mars"})).await;
        rig.call("timer", json!({"action": "delete", "timer_id": timer})).await;

        assert_eq!(
            rig.engine().run(as_of("Moon", then.clone())).await.unwrap_err().code,
            ErrorCode::Ambiguous
        );
        let project = rig.engine().run(as_of("project:Moon", then.clone())).await.unwrap().state;
        assert_eq!(
            json!([project["name"], project["tasks"][task["id"].as_str().unwrap()]["status"]]),
            json!(["Moon", "pending"])
        );
        assert_eq!(rig.engine().run(as_of("timer:moon", then)).await.unwrap().state["status"], "active");
        assert_eq!(rig.engine().run(ShowState::new(timer)).await.unwrap().state["status"], "deleted");
    });
}

#[test]
fn what_if_lists_what_another_acl_would_have_decided_otherwise() {
    Setup::default().run(async |rig| {
        rig.being("ada").await;
        let [open, asked, shut] = ["open", "asked", "shut"].map(|name| rig.files.join(name));
        rig.rule("filesystem", open.display(), "allow").await;
        rig.rule("filesystem", asked.display(), "ask").await;
        turn_of(rig, "ada", [("disk", write(open.join("a"), "x")), ("disk", write(shut.join("a"), "x"))])
            .await;
        rig.model.script(steps([call("disk", write(asked.join("a"), "x"))]));
        rig.tell("ada", "Go.").await;
        rig.answer(Ruling::deny()).await;
        rig.idle().await;

        let (silica, file) = (Binary::beside(rig), rig.files.join("rules.json"));
        let differing = async |rules: Value| {
            std::fs::write(&file, format!("\u{feff}{rules:#}\r\n")).unwrap();
            let lines = silica.json(&["audit", "what-if", "rules.json"]).await;
            Value::from_iter(
                lines.iter().map(|line| json!([line["resource"], line["was"], line["would_be"]])),
            )
        };
        let today = rig.call("permission", json!({"action": "manage_acl", "acl_action": "list_rules"})).await;
        let head = rig.core().log.head();
        assert_eq!(differing(today["items"].clone()).await, json!([]));
        let rules = json!([
            {"permission_type": "filesystem", "resource_prefix": rig.files, "acl_result": "allow"},
            {"permission_type": "filesystem", "resource_prefix": open, "acl_result": "Deny"},
        ]);
        let expected = json!([
            [open.join("a"), "allow", "deny"],
            [shut.join("a"), "deny", "allow"],
            [asked.join("a"), "ask", "allow"],
            [asked.join("a"), "deny", "allow"],
        ]);
        assert_eq!(differing(rules.clone()).await, expected);

        let (mut paged, mut seen) = (WhatIf::new(serde_json::from_value(rules).unwrap()), 0);
        (paged.limit, paged.after) = (Some(3), Some(Seq::START));
        while paged.after.is_some() {
            let page = rig.engine().run(paged.clone()).await.unwrap();
            (seen, paged.after) = (seen + page.items.len(), page.next);
        }
        assert_eq!((seen, rig.core().log.head()), (4, head));
        let relative = WhatIf::new(vec![ProposedRule::new("filesystem", "notes", "allow")]);
        assert!(rig.engine().run(relative).await.unwrap_err().message.starts_with("rule 1: `notes`"));
    });
}

#[test]
fn suggest_proposes_the_narrowest_scope_and_nothing_that_was_denied_or_is_allowed() {
    Setup::default().run(async |rig| {
        rig.being("ada").await;
        rig.rule("filesystem", rig.files.display(), "ask").await;
        let asked = [
            ("curator", ["notes/a", "notes/b", "notes/c"].as_slice()),
            ("ada", &["same/a", "same/a", "same/a"]),
            ("ada", &["rare/a", "rare/b"]),
            ("ada", &["mixed/a", "mixed/b", "mixed/c", "mixed/denied"]),
        ];
        for (being, name) in
            asked.iter().flat_map(|(being, names)| names.iter().map(move |name| (being, name)))
        {
            rig.model.script(steps([call("disk", write(rig.files.join(name), "x"))]));
            rig.tell(being, "Go.").await;
            rig.answer(if name.ends_with("denied") { Ruling::deny() } else { Ruling::allow() }).await;
            rig.idle().await;
        }
        let items = rig.engine().run(Suggest::default()).await.unwrap().items;
        let found = Value::from_iter(
            items.iter().map(|item| json!([item.being, item.resource_prefix, item.access, item.approvals])),
        );
        assert_eq!(
            found,
            json!([
                [null, rig.files.join("same/a"), "write", 3],
                ["curator", rig.files.join("notes"), "write", 3]
            ])
        );

        let silica = Binary::beside(rig);
        for line in
            silica.stdout(&["audit", "suggest"]).await.lines().filter(|line| line.starts_with("  silica"))
        {
            silica
                .stdout(&Vec::from_iter(line.split_whitespace().skip(1).map(|word| word.trim_matches('\''))))
                .await;
        }
        assert_eq!(rig.engine().run(Suggest::default()).await.unwrap().items, []);
    });
}

#[test]
fn why_state_and_undo_say_what_they_are_at() {
    async fn stages<C: Command<Item = Progress>>(rig: &Rig, command: C) -> Vec<String> {
        let (listener, mut news) = tokio::sync::mpsc::channel(200);
        rig.engine().run_with(command, listener).await.unwrap();
        let mut stages: Vec<_> = std::iter::from_fn(|| Some(news.try_recv().ok()?.stage)).collect();
        stages.dedup();
        stages
    }
    Setup::default().run(async |rig| {
        let turn = turn_of(rig, "curator", [("disk", write("a.txt", "hi"))]).await;
        let seq = rig.core().log.head();
        assert_eq!(stages(rig, Why { seq }).await, ["following causes"]);
        assert_eq!(
            stages(rig, ShowState::new("curator")).await,
            [format!("rebuilding it as of event {seq}")]
        );
        assert_eq!(stages(rig, Undo::new(turn)).await, ["comparing", "taking back"]);
    });
}
