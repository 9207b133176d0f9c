//! What the user is shown about an edit, and what their answer holds for.

use std::os::unix::fs::symlink;

use silica::commands::Ruling;

use super::*;

/// Has the curator make this one call.
async fn attempt(rig: &Rig, arguments: Value) {
    rig.model.script(steps([call("disk", arguments)]));
    rig.tell("curator", "Go on.").await;
}

async fn outcome(rig: &mut Rig) -> Value {
    rig.idle().await;
    rig.model.last().results().remove(0)
}

#[test]
fn a_question_about_an_edit_shows_a_diff_and_outlives_a_restart() {
    Setup::default().run(async |rig| {
        let file = save(rig.files.join("f"), "a\nb\nc\n");
        attempt(rig, json!({"action": "write", "path": file, "content": "a\nB\nc\n"})).await;
        let question = rig.question().await;
        let diff = format!("\n+++ {}\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n", file.display());
        assert!(question.detail.as_ref().unwrap().ends_with(&diff), "{question:?}");
        rig.restart().await;
        assert_eq!(rig.answer(Ruling::allow()).await.id, question.id);
        assert_eq!(outcome(rig).await["ok"], true);
        assert_eq!(fs::read_to_string(file).unwrap(), "a\nB\nc\n");
    });
}

#[test]
fn an_answer_does_not_hold_for_a_file_that_changed_meanwhile() {
    Setup::default().run(async |rig| {
        let middle = "\n".repeat(20);
        let file = save(rig.files.join("f"), format!("old{middle}end"));
        attempt(rig, replace(&file, "old", "new")).await;
        rig.question().await;
        let changed = format!("old{middle}the user's own line");
        fs::write(&file, &changed).unwrap();
        let first = rig.answer(Ruling::allow()).await;
        assert_ne!(rig.answer(Ruling::deny()).await.detail, first.detail);
        assert_eq!(outcome(rig).await["error"]["code"], "denied");
        assert_eq!(fs::read_to_string(file).unwrap(), changed);
    });
}

#[test]
fn why_an_edit_fails_is_told_only_to_a_being_that_may_read_the_file() {
    Setup::default().run(async |rig| {
        let file = save(rig.files.join("f"), "Private words");
        for (ruling, code) in [(Ruling::deny(), "denied"), (Ruling::allow(), "not_found")] {
            attempt(rig, replace(&file, "private", "x")).await;
            assert_eq!(rig.answer(ruling).await.access, Some(silica_events::Access::Read));
            assert_eq!(outcome(rig).await["error"]["code"], code);
            assert_eq!(rig.model.last().mentions("Private words"), code == "not_found");
        }
    });
}

#[test]
fn a_link_that_appears_while_the_user_is_asked_is_not_followed() {
    for action in ["read", "write", "delete", "list", "create_directory"] {
        for (swapped, target) in [("asked", "other"), ("asked/f", "other/f")] {
            Setup::default().run(async |rig| {
                let [asked, other] = ["asked/f", "other/f"].map(|name| save(rig.files.join(name), name));
                attempt(rig, json!({"action": action, "path": asked, "content": "x"})).await;
                rig.question().await;
                fs::rename(rig.files.join(swapped), rig.files.join("aside")).unwrap();
                symlink(rig.files.join(target), rig.files.join(swapped)).unwrap();
                rig.answer(Ruling::allow()).await;
                let result = outcome(rig).await;
                let is_about_the_link = swapped == "asked/f" && !["read", "write"].contains(&action);
                assert!(is_about_the_link || result["error"]["code"] == "denied", "{action}: {result}");
                assert_eq!(fs::read_to_string(other).unwrap(), "other/f");
            });
        }
    }
}
