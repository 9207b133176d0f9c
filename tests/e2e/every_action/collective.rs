//! Beings, their chats, their own tasks and their timers.

use std::time::Duration;

use silica::ErrorCode::{Conflict, Denied, NotFound};
use silica_events::Timestamp;
use silica_tests::{Rig, ScriptedModel, call, json, say, steps};

use super::{heard, inbox, set_going, using};

pub(super) async fn beings(rig: &mut Rig) {
    let (all, class) =
        (using("silicon_manager"), "class A extends SiliconBeingBase { onMessage() { return 'hi' } }");
    let ada = all.with("being_id", "Ada");
    let id = all.run(rig, "create_being", json!({"name": "Ada", "soul": "You are Ada."})).await["id"].take();
    rig.ask("Ada", "Hello.").await;
    assert!(heard(rig, "Ada").contains("Hello."));
    all.refuses(rig, "create_being", json!({"name": "ada", "soul": "Another."}), Conflict).await;
    let listed = json!({"items": [{"id": id, "name": "Ada", "curator": false}, {"name": "curator"}]});
    all.gives(rig, "list_beings", json!({}), listed).await;

    using("memory").by("Ada").run(rig, "write", json!({"content": "kept"})).await;
    using("compile").by("Ada").run(rig, "compile_class", json!({"code": class})).await;
    ada.gives(rig, "get_code", json!({}), json!({"soul": "You are Ada.", "code": class})).await;
    assert_eq!(rig.ask("Ada", "Hello.").await, "hi");
    ada.run(rig, "reset", json!({})).await;
    assert_eq!(rig.ask("Ada", "Hello.").await, "done");
    using("memory").by("Ada").lists(rig, "list", json!({}), "content", &["kept"]).await;

    ada.run(rig, "pause", json!({})).await;
    rig.tell("Ada", "Later.").await;
    rig.ask("curator", "Meanwhile.").await;
    assert!(!heard(rig, "Ada").contains("Later."));
    ada.run(rig, "resume", json!({})).await;
    rig.idle().await;
    assert!(heard(rig, "Ada").contains("Later."));

    let other = ScriptedModel::start(|_| say("from the other")).await;
    let profile = json!({"profile": "Other", "url": other.url, "model": "m", "context_tokens": 100_000});
    using("config").run(rig, "set_ai_config", profile).await;
    let changes = json!({"soul": "You are new.", "model": "Other", "tools": {"disk": false}});
    ada.run(rig, "update_being", changes).await;
    assert_eq!(rig.ask("Ada", "Who are you?").await, "from the other");
    assert!(other.last().system().starts_with("You are new."));
    using("disk").by("Ada").refuses(rig, "list", json!({}), Denied).await;

    ada.run(rig, "retire", json!({})).await;
    assert!(rig.engine().ask("Ada", "Still there?").await.unwrap_err().message.contains("retired"));
}

pub(super) async fn chats(rig: &mut Rig) {
    for name in ["Ada", "Bob", "Cy"] {
        rig.being(name).await;
    }
    let [ada, bob, cy] = ["Ada", "Bob", "Cy"].map(|name| using("chat").by(name));
    ada.run(rig, "send_message", json!({"target_id": "Bob", "message": "How far?"})).await;
    rig.idle().await;
    assert!(heard(rig, "Bob").contains("How far?"));
    let both = json!({"items": [{"from": "Bob", "message": "done"}, {"from": "Ada", "message": "How far?"}]});
    bob.gives(rig, "get_messages", json!({"target_id": "Ada"}), both).await;
    ada.run(rig, "send_message", json!({"target_id": "user-0", "message": "Halfway."})).await;
    assert!(inbox(rig).await.contains("Halfway."));

    let (crew, newcomer) = (json!({"target_id": "Crew"}), json!({"group_id": "Crew", "member_id": "Cy"}));
    let id = ada.run(rig, "create_group", json!({"name": "Crew", "members": ["Bob"]})).await["id"].take();
    let info =
        json!({"id": id, "kind": "group", "members": [{"name": "Ada"}, {"name": "Bob"}], "messages": 0});
    bob.gives(rig, "get_chat_info", crew.clone(), info).await;
    cy.refuses(rig, "get_messages", crew.clone(), Denied).await;
    ada.run(rig, "add_member", newcomer.clone()).await;
    ada.run(rig, "send_message", json!({"target_id": "Crew", "message": "@Cy welcome"})).await;
    rig.idle().await;
    assert!(heard(rig, "Cy").contains("welcome") && !heard(rig, "Bob").contains("welcome"));
    ada.run(rig, "remove_member", newcomer).await;
    cy.refuses(rig, "get_messages", crew, Denied).await;

    rig.model.script(steps([call("chat", json!({"action": "terminate_chat"}))]));
    ada.run(rig, "send_message", json!({"target_id": "Cy", "message": "Bye."})).await;
    rig.idle().await;
    cy.gives(rig, "get_chat_info", json!({"target_id": "Ada"}), json!({"messages": 1, "unread": 0})).await;
    ada.lists(rig, "get_messages", json!({"target_id": "Cy"}), "message", &["Bye."]).await;
}

pub(super) async fn tasks(rig: &mut Rig) {
    let all = using("task");
    let [read, write, spare] = ["Read", "Write", "Spare"].map(|title| all.with("task_id", title));
    set_going(rig, "pause", "curator").await;
    let first = json!({"description": "Read the draft.", "title": "Read", "priority": 5});
    let first = all.run(rig, "create", first).await["id"].take();
    all.run(rig, "create", json!({"description": "Write", "dependencies": [first]})).await;
    all.run(rig, "create", json!({"description": "Spare", "priority": 200})).await;
    all.lists(rig, "list", json!({}), "title", &["Read", "Write", "Spare"]).await;
    read.gives(rig, "get", json!({}), json!({"description": "Read the draft.", "priority": 5})).await;
    write
        .gives(rig, "get_dependencies", json!({}), json!({"items": [{"id": first}], "unmet": [first]}))
        .await;
    spare.run(rig, "update", json!({"priority": 1, "description": "Not needed."})).await;
    all.lists(rig, "list", json!({}), "description", &["Not needed.", "Read the draft.", "Write"]).await;

    spare.run(rig, "cancel", json!({})).await;
    all.lists(rig, "list", json!({"status": "cancelled"}), "title", &["Spare"]).await;
    spare.run(rig, "delete", json!({})).await;
    spare.refuses(rig, "get", json!({}), NotFound).await;
    read.run(rig, "fail", json!({"reason": "No draft."})).await;
    read.gives(rig, "get", json!({}), json!({"status": "failed", "reason": "No draft."})).await;
    read.run(rig, "start", json!({})).await;
    all.lists(rig, "list", json!({"status": "failed"}), "title", &[]).await;
    read.run(rig, "complete", json!({"result": "It is sound."})).await;
    read.gives(rig, "get", json!({}), json!({"status": "completed", "result": "It is sound."})).await;

    rig.model.script(|seen| match seen.mentions("In French.") {
        true => say("Écrit."),
        false => call("ask_clarification", json!({"question": "Which language?"})),
    });
    set_going(rig, "resume", "curator").await;
    rig.idle().await;
    assert!(rig.model.last().mentions("It is sound."));
    write.gives(rig, "get", json!({}), json!({"question": "Which language?"})).await;
    write.run(rig, "answer", json!({"answer": "In French."})).await;
    rig.idle().await;
    write.gives(rig, "get", json!({}), json!({"status": "completed", "result": "Écrit."})).await;
}

pub(super) async fn timers(rig: &mut Rig) {
    const HOUR: Duration = Duration::from_secs(3600);
    rig.clock.set(serde_json::from_value::<Timestamp>(json!("2030-05-01T06:00:00Z")).unwrap());
    let all = using("timer");
    let new_year = json!({"month": 1, "day": 1, "hour": 9});
    for (schedule, first) in [
        (json!({"at": "2030-06-01 09:00"}), "2030-06-01T09:00:00+02:00"),
        (json!({"cron": "30 9 * * *"}), "2030-05-01T09:30:00+02:00"),
        (json!({"calendar": "persian", "conditions": new_year}), "2031-03-21T09:00:00+01:00"),
    ] {
        let zoned = all.with("message", "Once").with("timezone", "Europe/Berlin");
        let id = zoned.run(rig, "create", schedule).await["id"].take();
        all.gives(rig, "list", json!({}), json!({"items": [{"id": id, "next_firing": first}]})).await;
        all.run(rig, "delete", json!({"timer_id": id})).await;
        assert_eq!(rig.core().log.open_work(), []);
    }

    let hourly = json!({"message": "Water the plants.", "interval": 3600, "repeat": true});
    let timer = all.with("timer_id", all.run(rig, "create", hourly).await["id"].take());
    rig.clock.advance(HOUR);
    rig.wait_for("timer_ran", 1).await;
    assert!(rig.model.last().opening().contains("Water the plants."));
    timer.run(rig, "pause", json!({})).await;
    all.gives(rig, "list", json!({}), json!({"items": [{"status": "paused", "next_firing": null}]})).await;
    rig.clock.advance(HOUR * 5 / 2);
    timer.run(rig, "resume", json!({})).await;
    rig.clock.advance(HOUR);
    rig.wait_for("timer_ran", 2).await;
    timer.run(rig, "run", json!({})).await;
    rig.wait_for("timer_ran", 3).await;
    let run = json!({"status": "completed", "result": "done", "occurrences": 1});
    timer
        .gives(rig, "get_execution_history", json!({}), json!({"items": [{"rehearsal": true}, run, run]}))
        .await;
    assert_eq!(rig.model.seen().len(), 3);
}
