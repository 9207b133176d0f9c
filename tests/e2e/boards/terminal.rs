//! `silica board`.

use super::{files::LESSON, relay::Relay, *};
use crate::cli::binary::Binary;

#[test]
fn a_board_is_made_drawn_exported_and_published_from_the_terminal() {
    let add = call("add_card", json!({"heading": "Quiz", "columnName": "Ideen"}));
    Setup::new(steps([add])).run(async |rig| {
        let (relay, silica) = (Relay::start(1000).await, Binary::instead_of(rig).await);
        silica.stdout(&["board", "create", "Stunde", "--columns", "Ideen, Fertig"]).await;
        let naddr = silica.stdout(&["board", "publish", "stunde", "--relay", &relay.url]).await;
        silica.stdout(&["ask", "Eine Karte für ein Quiz, bitte."]).await;
        let drawn = silica.stdout(&["board", "show", "Stunde"]).await;
        assert!(
            drawn.contains("Ideen (1)") && drawn.contains("│ Fertig (0)") && drawn.contains("• Quiz"),
            "{drawn}"
        );
        let copied = silica.stdout(&["board", "import", naddr.trim(), "--name", "Kopie"]).await;
        assert!(
            copied.contains("2 columns and 1 card"),
            "a one-shot command sends what it changed: {copied}"
        );

        for (words, printed) in [
            ("label Stunde Quiz Gruppe --color red", "Put on"),
            ("tick Stunde Quiz Drucken --add", "checklist"),
            ("tick Stunde Quiz Drucken", "checklist"),
            ("due Stunde Quiz 2020-03-01", "is due"),
            ("show Stunde --card Quiz", "- [x] Drucken"),
            ("show Stunde --due overdue --label gruppe", "overdue since 2020-03-01"),
            ("show Stunde --find nothing", "Ideen (0)"),
            ("copy Stunde Quiz --to Fertig", "in Fertig"),
            ("undo Stunde", "Undid"),
            ("archive Stunde Quiz", "in the archive"),
            ("show Stunde --archived", "• Quiz"),
        ] {
            let output = silica.stdout(&Vec::from_iter(["board"].into_iter().chain(words.split(' ')))).await;
            assert!(output.contains(printed), "{words}: {output}");
        }

        let utf16: Vec<u8> = format!("\u{feff}{LESSON}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        std::fs::write(rig.files.join("lesson.json"), utf16).unwrap();
        silica.stdout(&["board", "import", "lesson.json"]).await;
        let exported: Value =
            serde_json::from_str(&silica.stdout(&["board", "export", "Fake News"]).await).unwrap();
        assert_eq!(exported["board"], serde_json::from_str::<Value>(LESSON).unwrap()["board"]);
        assert!(silica.run_with(&["board", "import", "-"], "{").await.stderr.contains("ends too early"));
        assert_eq!(
            texts(&silica.json(&["board", "list"]).await.into(), "name"),
            ["Fake News", "Kopie", "Stunde"]
        );
    });
}

#[test]
fn a_new_board_is_selected_in_the_present_conversation_until_another_begins() {
    Setup::default().run(async |rig| {
        rig.model.script(|_| say("Yes."));
        let silica = Binary::beside(rig);
        silica.stdout(&["ask", "--new", "Hello"]).await;
        silica.stdout(&["ask", "-c", "other", "Hello"]).await;
        open(rig, &["Quiz"]).await;
        let about_card = async |more: &[&str]| {
            let asked = silica.run(&[&["ask", "--card", "Quiz", "Is it good?"], more].concat()).await;
            asked
                .stderr
                .contains("a card needs a board")
                .then_some("no board")
                .or(Some("failed").filter(|_| asked.code != Some(0)))
        };
        assert_eq!(about_card(&["-c", "other"]).await, Some("no board"));
        assert_eq!([about_card(&[]).await, about_card(&[]).await], [None, None]);
        assert_eq!(about_card(&["--new"]).await, Some("no board"));
    });
}

#[test]
fn a_card_whose_being_waits_for_permission_is_not_shown_as_running() {
    Setup::default().run(async |rig| {
        let write = json!({"action": "write", "path": rig.files.join("a.txt"), "content": "text"});
        rig.model.script(steps([call("disk", write)]));
        open(rig, &["Quiz"]).await;
        rig.call("update_card", json!({"cardId": "Quiz", "assignee": "curator"})).await;
        rig.question().await;
        assert_eq!(card(rig, "B", "Quiz").await["task"]["waits_for_approval"], true);
        let silica = Binary::beside(rig);
        for words in [&["board", "show", "B"][..], &["board", "show", "B", "--card", "Quiz"]] {
            let drawn = silica.stdout(words).await;
            assert!(drawn.contains("@curator waits for an") && !drawn.contains("running"), "{drawn}");
        }
    });
}
