//! Beings talk to each other and to the user.

use std::sync::Arc;

use silica::ErrorCode;
use silica_events::{BeingStatus, BeingStatusChanged, Draft, Stream};
use silica_tests::{Rig, Say, Seen, Setup, Value, at_every_crash_point, call, http, json, say};
use tokio::sync::Semaphore;

fn send(target: &str, message: &str) -> Value {
    json!({"action": "send_message", "target_id": target, "message": message})
}

fn read(target: &str) -> Value {
    json!({"action": "get_messages", "target_id": target})
}

/// The name of the being whose turn it is.
fn being_name(seen: &Seen) -> &str {
    let name = seen.system().strip_prefix("You are ").and_then(|rest| rest.split_once('.'));
    name.map(|(name, _)| name).filter(|name| !name.contains(' ')).unwrap_or("curator")
}

/// The message that started the turn.
fn received_message(seen: &Seen) -> &str {
    seen.opening().lines().last().unwrap()
}

/// Sends a message, and then replies.
fn asks(seen: &Seen, target: &str, message: &str, reply: &str) -> Say {
    if seen.round() == 0 { call("chat", send(target, message)) } else { say(reply) }
}

/// A chat as a being reads it, oldest first.
async fn transcript(rig: &Rig, being: &str, target: &str) -> Vec<String> {
    lines(&rig.call_as(being, "chat", read(target)).await.unwrap())
}

fn lines(page: &Value) -> Vec<String> {
    let line =
        |item: &Value| format!("{}: {}", item["from"].as_str().unwrap(), item["message"].as_str().unwrap());
    page["items"].as_array().unwrap().iter().rev().map(line).collect()
}

/// The text of every notice so far.
pub async fn notices(rig: &Rig) -> Vec<String> {
    let posted = rig.events("notice_posted").await;
    posted.iter().map(|notice| notice.data["text"].as_str().unwrap().to_owned()).collect()
}

/// Changes a being's status directly, without cancelling its work.
pub fn set_status(rig: &Rig, name: &str, status: BeingStatus) {
    let being = rig.core().find_being(name).unwrap().id;
    rig.core().log.append_one(Draft::new(Stream::Directory, BeingStatusChanged { being, status })).unwrap();
}

async fn beings(rig: &Rig, names: &str) {
    for name in names.split(' ') {
        rig.being(name).await;
    }
}

fn delegation(seen: &Seen) -> Say {
    match (being_name(seen), received_message(seen)) {
        ("curator", "find out") => asks(seen, "ann", "six times seven?", "I have asked."),
        ("ann", "six times seven?") => say("42"),
        ("curator", "42") => say("It is 42."),
        _ => say("Thank you!"),
    }
}

#[test]
fn an_answer_wakes_the_asker_whose_reply_goes_to_the_user_and_not_back() {
    Setup::new(delegation).run(async |rig| {
        rig.being("ann").await;
        assert_eq!(rig.ask("curator", "find out").await, "I have asked.");
        rig.idle().await;
        assert_eq!(transcript(rig, "ann", "curator").await, ["curator: six times seven?", "ann: 42"]);
        assert_eq!(notices(rig).await, ["It is 42."]);
        let seen = rig.model.seen();
        assert_eq!(seen.len(), 4);
        assert!(seen.iter().any(|seen| {
            seen.mentions("curator writes to you in a direct chat. Your reply goes to curator.")
        }));
        assert!(rig.model.last().mentions("ann answers you in a direct chat. Your reply goes to the user."));
    });
}

#[test]
fn a_message_and_its_answer_arrive_once_wherever_the_engine_crashes() {
    let crashes = at_every_crash_point(
        || Setup::new(delegation),
        async |rig| {
            rig.being("ann").await;
            set_status(rig, "curator", BeingStatus::Paused);
            rig.tell("curator", "find out").await;
            rig.stop().await;
            rig.start_quietly().await;
            set_status(rig, "curator", BeingStatus::Active);
            rig.arm();
            rig.core().resume();
            rig.idle().await;
            assert_eq!(
                notices(rig).await[1..],
                ["It is 42."],
                "the first is the reply that nobody waited for"
            );
            assert_eq!(rig.events("message_received").await.len(), 3);
            assert_eq!(rig.events("chat_posted").await.len(), 3);
        },
    );
    assert!(crashes > 20, "{crashes}");
}

#[test]
fn an_answer_travels_back_through_those_who_asked_further() {
    for (bobs, outcome) in
        [(say("42"), "42"), (call("chat", json!({"action": "terminate_chat"})), "(bob has nothing to add.)")]
    {
        let script = move |seen: &Seen| match (being_name(seen), received_message(seen)) {
            ("curator", "go") => asks(seen, "ann", "how many?", "asked"),
            ("ann", "how many?") => asks(seen, "bob", "count them", "one moment"),
            ("bob", _) => bobs.clone(),
            (name, answer) => say(&format!("{name} heard {answer}")),
        };
        Setup::new(script).run(async |rig| {
            beings(rig, "ann bob").await;
            rig.ask("curator", "go").await;
            rig.idle().await;
            assert_eq!(notices(rig).await, [format!("curator heard ann heard {outcome}")]);
            assert!(rig.model.last().opening().contains("Earlier in this chat:\nann: \"one moment\""));
        });
    }
}

#[test]
fn two_beings_that_address_each_other_at_once_both_get_their_answer() {
    let gate = Arc::new(Semaphore::new(0));
    let held = Arc::clone(&gate);
    let script = move |seen: &Seen| match (being_name(seen), received_message(seen)) {
        (_, other @ ("ann" | "bob")) if seen.round() == 0 => call("chat", send(other, "ping")).after(&held),
        (name, "ping") => say(&format!("pong from {name}")),
        (name, message) => say(&format!("{name} got {message}")),
    };
    Setup::new(script).run(async |rig| {
        beings(rig, "ann bob").await;
        rig.tell("ann", "bob").await;
        rig.tell("bob", "ann").await;
        rig.model.asked(2).await;
        gate.add_permits(2);
        rig.idle().await;
        let mut told = notices(rig).await;
        told.sort();
        assert_eq!(told, ["ann got bob", "ann got pong from bob", "bob got ann", "bob got pong from ann"]);
        assert_eq!(transcript(rig, "ann", "bob").await.len(), 4);
    });
}

#[test]
fn a_ring_of_beings_stops_at_the_hop_limit_across_a_restart_and_the_user_is_told_once() {
    let script = |seen: &Seen| {
        let next = match being_name(seen) {
            "ann" => "bob",
            "bob" => "cy",
            _ => "ann",
        };
        asks(seen, next, "pass it on", "passed")
    };
    Setup::new(script).run(async |rig| {
        beings(rig, "ann bob cy").await;
        rig.crash_after(|record| {
            record.get::<silica_events::MessageReceived>().is_some_and(|m| m.chain.hops == 15)
        });
        rig.tell("ann", "begin").await;
        rig.idle().await;
        let received = rig.events("message_received").await;
        let hops: Vec<_> =
            received.iter().map(|event| event.data["chain"]["hops"].as_u64().unwrap()).collect();
        assert_eq!(hops, (0..=32).collect::<Vec<_>>());
        let told = notices(rig).await;
        assert!(told.len() == 2 && told[0] == "passed" && told[1].contains("limits.hops"), "{told:?}");
    });
}

#[test]
fn a_full_queue_refuses_a_message_but_never_keeps_a_turn_from_ending() {
    Setup::default().setting("limits.queued_messages", 1).run(async |rig| {
        beings(rig, "ann bob").await;
        set_status(rig, "ann", BeingStatus::Paused);
        let sent = rig.call_as("bob", "chat", send("ann", "first")).await.unwrap();
        assert_eq!(sent["note"], "ann is paused, and gets it when resumed.");
        assert_eq!(
            rig.call_as("bob", "chat", send("ann", "second")).await.unwrap_err().code,
            ErrorCode::Limit
        );
        rig.call_as("ann", "chat", send("bob", "question")).await.unwrap();
        rig.wait_for("turn_finished", 1).await;
        assert!(notices(rig).await[0].contains("ann was not woken"));
        assert_eq!(transcript(rig, "bob", "ann").await, ["bob: first", "ann: question", "bob: done"]);
        set_status(rig, "ann", BeingStatus::Active);
        rig.idle().await;
        assert_eq!(transcript(rig, "bob", "ann").await.last().unwrap(), "ann: done");
    });
}

#[test]
fn the_asker_hears_of_a_failure_or_a_retirement() {
    Setup::new(|seen| if being_name(seen) == "bob" { http(400, "no good") } else { say("noted") }).run(
        async |rig| {
            beings(rig, "ann bob cy").await;
            rig.call_as("ann", "chat", send("bob", "hello")).await.unwrap();
            rig.idle().await;
            assert!(rig.model.last().opening().contains("(bob could not answer: "));

            set_status(rig, "cy", BeingStatus::Paused);
            rig.call_as("ann", "chat", send("cy", "hello")).await.unwrap();
            set_status(rig, "cy", BeingStatus::Retired);
            rig.idle().await;
            assert_eq!(received_message(&rig.model.last()), "(cy was retired, and won't answer.)");
            assert_eq!(
                rig.call_as("ann", "chat", send("cy", "again")).await.unwrap_err().code,
                ErrorCode::Conflict
            );
        },
    );
}

#[test]
fn terminate_chat_ends_the_turn_without_an_answer_and_drops_what_waits() {
    Setup::new(|_| call("chat", json!({"action": "terminate_chat"}))).run(async |rig| {
        beings(rig, "ann bob").await;
        rig.call_as("ann", "chat", send("bob", "bye")).await.unwrap();
        rig.idle().await;
        set_status(rig, "bob", BeingStatus::Paused);
        rig.call_as("ann", "chat", send("bob", "bye again")).await.unwrap();
        rig.call_as("bob", "chat", json!({"action": "terminate_chat", "target_id": "ann"})).await.unwrap();
        set_status(rig, "bob", BeingStatus::Active);
        rig.idle().await;
        assert_eq!(rig.model.seen().len(), 1);
        assert_eq!(transcript(rig, "ann", "bob").await, ["ann: bye", "ann: bye again"]);
    });
}

#[test]
fn in_a_group_mentions_decide_who_is_woken_and_the_others_see_it_later() {
    Setup::new(|seen| say(&format!("{} here", being_name(seen)))).run(async |rig| {
        beings(rig, "ann bob cy").await;
        let create = json!({"action": "create_group", "name": "Team", "members": "bob, cy, user-0"});
        rig.call_as("ann", "chat", create).await.unwrap();
        let woken = async |rig: &mut Rig, text| {
            let sent = rig.call_as("ann", "chat", send("team", text)).await.unwrap();
            rig.idle().await;
            sent["woken"].clone()
        };
        assert_eq!(woken(rig, "for the record").await, json!([]));
        assert_eq!(woken(rig, "@Bob, ready?").await, json!(["bob"]));
        assert!(rig.model.seen().iter().all(|seen| being_name(seen) != "cy"));
        rig.ask("cy", "anything new?").await;
        assert!(rig.model.last().opening().contains("Unread chat messages: 3 in the group `Team`."));
        assert_eq!(woken(rig, "@all go").await, json!(["bob", "cy"]));
        let seen = rig.model.seen();
        let opening = seen.iter().rfind(|seen| being_name(seen) == "cy").unwrap().opening();
        assert!(
            opening.contains("ann: \"for the record\"\nann: \"@Bob, ready?\"\nbob: \"bob here\""),
            "{opening}"
        );
        assert_eq!(notices(rig).await, ["In the group `Team`: @all go"]);
    });
}

#[test]
fn only_members_read_write_or_change_a_chat() {
    Setup::default().run(async |rig| {
        beings(rig, "ann bob eve").await;
        let create = json!({"action": "create_group", "name": "team", "members": ["bob"]});
        let group = rig.call_as("ann", "chat", create).await.unwrap()["id"].clone();
        let direct = rig.call_as("ann", "chat", send("bob", "secret")).await.unwrap()["chat_id"].clone();
        let member = |action, name| json!({"action": action, "group_id": group, "member_id": name});
        let info = json!({"action": "get_chat_info", "target_id": "team"});
        let direct = direct.as_str().unwrap();
        for arguments in [
            send("team", "hi"),
            read("team"),
            read(direct),
            send(direct, "hi"),
            info.clone(),
            member("add_member", "eve"),
        ] {
            assert_eq!(rig.call_as("eve", "chat", arguments).await.unwrap_err().code, ErrorCode::Denied);
        }
        rig.call_as("bob", "chat", member("add_member", "eve")).await.unwrap();
        rig.call_as("eve", "chat", send("team", "hi")).await.unwrap();
        rig.call_as("eve", "chat", member("remove_member", "bob")).await.unwrap();
        assert_eq!(rig.call_as("bob", "chat", read("team")).await.unwrap_err().code, ErrorCode::Denied);

        let shown = rig.call_as("ann", "chat", info.clone()).await.unwrap();
        let names: Vec<_> =
            shown["members"].as_array().unwrap().iter().map(|member| &member["name"]).collect();
        assert_eq!(json!([names, shown["messages"], shown["unread"]]), json!([["ann", "eve"], 1, 1]));
        transcript(rig, "ann", "team").await;
        assert_eq!(rig.call_as("ann", "chat", info).await.unwrap()["unread"], 0);
        let listed = rig.call_as("ann", "chat", json!({"action": "get_chat_info"})).await.unwrap();
        assert_eq!(listed["items"].as_array().unwrap().len(), 2);
    });
}

#[test]
fn messages_to_and_from_the_user_are_kept_and_can_be_read_back() {
    Setup::default().run(async |rig| {
        rig.being("ann").await;
        rig.call("chat", send("user-0", "Grüße aus dem Kollektiv")).await;
        rig.call_as("ann", "chat", send("user", "all is well")).await.unwrap();
        rig.call("chat", send("ann", "and now?")).await;
        rig.idle().await;
        rig.restart().await;
        assert_eq!(notices(rig).await, ["Grüße aus dem Kollektiv", "all is well", "done"]);
        let all = ["curator: Grüße aus dem Kollektiv", "ann: all is well", "user-0: and now?", "ann: done"];
        assert_eq!(lines(&rig.call("chat", read("user-0")).await), all);
        assert_eq!(transcript(rig, "ann", "user-0").await, all[1..]);
        let page = rig
            .call("chat", json!({"action": "get_messages", "target_id": "ann", "limit": 1, "offset": 1}))
            .await;
        assert_eq!((lines(&page), &page["next"]), (vec![all[2].to_owned()], &json!(2)));
    });
}

#[test]
fn mistakes_are_named_with_what_would_be_right() {
    Setup::default().setting("limits.members", 2).run(async |rig| {
        beings(rig, "ann bob").await;
        let group = |name, members| json!({"action": "create_group", "name": name, "members": members});
        let member = |action, group, name| json!({"action": action, "group_id": group, "member_id": name});
        rig.call_as("ann", "chat", group("team", json!(["bob"]))).await.unwrap();
        for (arguments, code, words) in [
            (send("nobody", "hi"), ErrorCode::NotFound, "other beings: curator, bob; your groups: team"),
            (send("chat-9999", "hi"), ErrorCode::NotFound, "get_chat_info"),
            (send("ann", "hi"), ErrorCode::InvalidArguments, "yourself"),
            (send("bob", " "), ErrorCode::InvalidArguments, "empty"),
            (group("TEAM", json!([])), ErrorCode::Conflict, "another name"),
            (group("bob", json!([])), ErrorCode::Conflict, "another name"),
            (group("x", json!(["zed"])), ErrorCode::NotFound, "the beings are"),
            (group("x", json!(7)), ErrorCode::InvalidArguments, "a list of names"),
            (member("add_member", "team", "bob"), ErrorCode::Conflict, "already"),
            (member("add_member", "team", "curator"), ErrorCode::Limit, "limits.members"),
            (member("add_member", "bob", "curator"), ErrorCode::InvalidArguments, "create_group"),
            (member("remove_member", "team", "curator"), ErrorCode::NotFound, "its members are"),
            (json!({"action": "terminate_chat"}), ErrorCode::InvalidArguments, "target_id"),
        ] {
            let error = rig.call_as("ann", "chat", arguments).await.unwrap_err();
            assert!(error.code == code && error.message.contains(words), "{error:?}");
        }
    });
}

#[test]
fn a_projects_chat_is_its_members_and_is_erased_with_it() {
    Setup::new(|seen| say(&format!("{} here", being_name(seen)))).run(async |rig| {
        beings(rig, "ann eve").await;
        let project = |action| json!({"action": action, "project_id": "Apollo"});
        rig.call("project", json!({"action": "create", "name": "Apollo"})).await;
        rig.call("project", json!({"action": "assign", "project_id": "Apollo", "being_id": "ann"})).await;
        assert_eq!(rig.call("chat", send("apollo", "@ann @eve status?")).await["woken"], json!(["ann"]));
        rig.idle().await;
        assert_eq!(transcript(rig, "ann", "Apollo").await, ["user-0: @ann @eve status?", "ann: ann here"]);
        assert_eq!(rig.call_as("eve", "chat", read("Apollo")).await.unwrap_err().code, ErrorCode::Denied);

        set_status(rig, "ann", BeingStatus::Paused);
        rig.call("chat", send("Apollo", "@ann still there?")).await;
        rig.call("project", project("archive")).await;
        assert!(rig.call_as("ann", "chat", send("Apollo", "too late")).await.is_err());
        rig.call("project", project("destroy")).await;
        set_status(rig, "ann", BeingStatus::Active);
        rig.idle().await;
        assert_eq!(rig.model.seen().iter().filter(|seen| being_name(seen) == "ann").count(), 1);
        let posted = rig.events("chat_posted").await;
        assert!(posted.len() == 3 && posted.iter().all(|event| event.data.is_null()), "{posted:?}");
        let notices = rig.events("notice_posted").await;
        assert!(notices.iter().all(|notice| !notice.data.to_string().contains("ann here")));
    });
}

#[test]
fn a_retired_being_leaves_its_groups() {
    Setup::default().run(async |rig| {
        beings(rig, "ann bob").await;
        rig.call("chat", json!({"action": "create_group", "name": "team", "members": ["ann", "bob"]})).await;
        rig.call("silicon_manager", json!({"action": "retire", "being_id": "bob"})).await;
        let info = rig.call("chat", json!({"action": "get_chat_info", "group_id": "team"})).await;
        let names: Vec<_> =
            info["members"].as_array().unwrap().iter().map(|member| &member["name"]).collect();
        assert_eq!(names, ["curator", "ann"]);
    });
}
