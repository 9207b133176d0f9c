//! Forgetting a turn, a conversation and a memory.

use silica::{
    Seq,
    commands::{Ask, CreateBoard, DeleteConversation, ListConversations, Ruling, Undo},
};

use super::*;

async fn ask_in(rig: &Rig, conversation: Option<&str>, message: &str) -> Seq {
    let mut ask = Ask::new("curator", message);
    ask.conversation = conversation.map(str::to_owned);
    rig.engine().run(ask).await.unwrap().turn
}

#[test]
fn a_turn_goes_with_what_it_wrote_and_what_repeats_it_and_the_conversation_goes_on() {
    Setup::default().run(async |rig| {
        rig.ask("curator", "First, the harvest.").await;
        let note = ("work_note", json!({"action": "create", "summary": "Keys", "content": MARK}));
        let timer = ("timer", json!({"action": "create", "message": "Tea.", "interval": 3600}));
        on(
            rig,
            "Keep it.",
            vec![write("a.txt", MARK), remember("key", MARK), note, timer],
            format!("Kept {MARK}."),
        );
        let turn = rig.engine().ask("curator", &format!("My key is {MARK}. Keep it.")).await.unwrap().turn;
        let search = ("memory", json!({"action": "search", "query": "key"}));
        on(rig, "my key?", vec![search, write("a.txt", "Nothing.")], format!("It is {MARK}, as you said."));
        rig.ask("curator", "What is my key?").await;

        assert!(forget(rig, Forget::turn(turn).dry_run()).await.preview.unwrap().starts_with("My key is"));
        let done = forget(rig, Forget::turn(turn)).await;
        assert_gone(rig, MARK).await;
        assert_eq!((done.preview, done.files), (None, vec![rig.workspace("curator").join("a.txt")]));
        assert_eq!(rig.call("memory", json!({"action": "list"})).await["items"], json!([]));
        let prompt = next_prompt(rig).await;
        for kept in ["First, the harvest.", "What is my key?", "It is {{forgotten}}, as you said."] {
            assert!(prompt.contains(kept), "{kept} is not in {prompt}");
        }
        assert!(!prompt.contains("Keep it.") && !prompt.contains(MARK));
    });
}

#[test]
fn a_summary_that_saw_a_turn_is_written_again_without_it() {
    for conversation in [None, Some("tax")] {
        let gist =
            |seen: &Seen| match (seen.is_summary(), seen.mentions("poppies") || seen.mentions("FLOWERS")) {
                (false, _) => say("done"),
                (true, flowers) => say(if flowers { "FLOWERS and wheat" } else { "Only wheat" }),
            };
        Setup::new(gist).setting("limits.history_tokens", 1000).run(async |rig| {
            let turn = ask_in(rig, conversation, "I grow poppies.").await;
            for _ in 0..12 {
                ask_in(rig, conversation, &"I grow wheat. ".repeat(40)).await;
            }
            assert!(rig.model.last().mentions("FLOWERS"));
            assert!(forget(rig, Forget::turn(turn)).await.summaries > 1);
            assert_gone(rig, "flowers").await;
            assert_eq!(rig.call("memory", json!({"action": "list"})).await["items"], json!([]));
            ask_in(rig, conversation, "And now?").await;
            assert!(rig.model.last().mentions("Only wheat") && !rig.model.last().mentions("FLOWERS"));
        });
    }
}

#[test]
fn a_conversation_goes_as_a_whole_and_deleting_it_keeps_what_it_made() {
    for is_deleted in [false, true] {
        Setup::default().run(async |rig| {
            on(rig, "Note it.", vec![remember("tea", "Tea is at five o'clock.")], MARK.to_owned());
            let name = format!("About {MARK}");
            ask_in(rig, Some(&name), &format!("{MARK}. Note it.")).await;
            ask_in(rig, Some(&name), "The same words, twice.").await;
            ask_in(rig, None, "The same words, twice.").await;
            match is_deleted {
                true => drop(
                    rig.engine()
                        .run(
                            serde_json::from_value::<DeleteConversation>(json!({"conversation": name}))
                                .unwrap(),
                        )
                        .await
                        .unwrap(),
                ),
                false => drop(forget(rig, Forget::conversation(&name)).await),
            }
            assert_gone(rig, MARK).await;
            let memories = rig.call("memory", json!({"action": "list"})).await;
            assert_eq!(memories["items"].as_array().unwrap().len(), usize::from(is_deleted));
            assert!(next_prompt(rig).await.contains("The same words, twice."));
            assert!(rig.engine().run(Forget::conversation(&name)).await.is_err());
        });
    }
}

#[test]
fn a_memory_goes_with_its_earlier_versions_also_after_it_was_deleted() {
    for is_deleted in [false, true] {
        Setup::default().run(async |rig| {
            rig.call("memory", remember("door", "blue").1).await;
            rig.call("memory", remember("sky", "blue").1).await;
            let id = rig.call("memory", remember("door", &format!("The door code is {MARK}.")).1).await["id"]
                .clone();
            rig.ask("curator", "What is the door code?").await;
            assert!(rig.model.last().mentions(MARK));
            if is_deleted {
                rig.call("memory", json!({"action": "delete", "id": id})).await;
            }
            let done =
                forget(rig, Forget::memory(if is_deleted { id.as_str().unwrap() } else { "Door" })).await;
            assert_gone(rig, MARK).await;
            assert_eq!(done.kinds["memory_written"], 2);
            let left = rig.call("memory", json!({"action": "list"})).await["items"].clone();
            assert_eq!(
                (&left[0]["key"], &left[0]["content"], &left[1]),
                (&json!("sky"), &json!("blue"), &Value::Null)
            );
            assert!(!next_prompt(rig).await.contains(MARK));
        });
    }
}

#[test]
fn destroying_a_project_takes_its_name_out_of_the_turns_about_it_and_not_out_of_other_work() {
    Setup::default().run(async |rig| {
        let create = json!({"action": "create", "name": "Falcon", "description": format!("Buy {MARK}.")});
        on(rig, "Falcon.", vec![("project", create)], "I have made Falcon.".to_owned());
        rig.ask("curator", "Make the project Falcon.").await;
        rig.idle().await;
        rig.call("memory", remember("birds", "A falcon is a bird.").1).await;
        rig.call("project", json!({"action": "destroy", "project_id": "Falcon"})).await;
        assert_gone(rig, MARK).await;
        assert!(!next_prompt(rig).await.contains("Falcon"));
        let left = rig.call("memory", json!({"action": "list"})).await;
        assert_eq!(left["items"][0]["content"], "A falcon is a bird.");
    });
}

#[test]
fn a_board_has_its_own_conversation_which_goes_with_its_project() {
    Setup::default().run(async |rig| {
        let beside = |board: &str, message: &str| {
            let mut ask = Ask::new("curator", message);
            ask.board = Some(board.to_owned());
            ask
        };
        for name in ["Falcon", "Heron", "Other"] {
            rig.engine().run(CreateBoard::new(name)).await.unwrap();
            rig.engine().run(beside(name, &format!("A pupil's code is {name}{MARK}."))).await.unwrap();
        }
        rig.engine().run(beside("Falcon", "Go on.")).await.unwrap();
        let seen = rig.model.last();
        assert!(seen.mentions(&format!("Falcon{MARK}")) && !seen.mentions(&format!("Heron{MARK}")));
        assert!(!next_prompt(rig).await.contains(MARK));

        rig.call("project", json!({"action": "destroy", "project_id": "Falcon"})).await;
        assert_gone(rig, &format!("falcon{MARK}")).await;
        // The other is destroyed from within its own conversation.
        let search = call("memory", json!({"action": "search", "query": format!("egret{MARK}")}));
        rig.model
            .script(steps([search, call("project", json!({"action": "destroy", "project_id": "Heron"}))]));
        let mut ask = beside("Heron", &format!("Destroy it, with Heron{MARK}."));
        ask.wait = Some(false);
        rig.engine().run(ask).await.unwrap();
        rig.answer(Ruling::allow()).await;
        rig.idle().await;
        assert_gone(rig, &format!("heron{MARK}")).await;
        assert_gone(rig, &format!("egret{MARK}")).await;
        let left = rig.engine().run(ListConversations::default()).await.unwrap().items;
        assert_eq!(
            Vec::from_iter(left.iter().map(|it| &it.name).filter(|it| it.starts_with("Board"))),
            ["Board: Other"]
        );
    });
}

#[test]
fn a_turn_also_goes_from_the_note_about_its_undo_whether_or_not_that_was_told() {
    for is_told in [false, true] {
        Setup::default().run(async |rig| {
            on(rig, "Keep it.", vec![remember("pear key", "a")], "done".to_owned());
            let turn = ask_in(rig, None, &format!("I hid the pears. {} Keep it.", "Well. ".repeat(50))).await;
            rig.engine().run(Undo::new(turn)).await.unwrap();
            if is_told {
                assert!(next_prompt(rig).await.contains("which began \\\"I hid the pears"));
            }
            forget(rig, Forget::turn(turn)).await;
            next_prompt(rig).await;
            assert_gone(rig, "hid the pears").await;
            assert_gone(rig, "pear key").await;
        });
    }
}
