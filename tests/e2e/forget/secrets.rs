//! Secrets that become known late or are encoded, and code that is stored only sealed.

use silica::commands::{RemoveSecret, Replay, Ruling, SetSecret};

use super::*;

#[test]
fn a_secret_that_becomes_known_late_is_in_no_later_prompt_and_the_log_still_replays() {
    Setup::default().run(async |rig| {
        on(rig, "Keep it.", vec![remember("key", &format!("The key is {MARK}."))], MARK.to_owned());
        rig.ask("curator", &format!("The key is {MARK}. Keep it.")).await;
        rig.engine().run(SetSecret::new("KEY", MARK)).await.unwrap();
        rig.ask("curator", "What is the key?").await;
        let prompt = rig.model.last().body.to_string();
        assert!(!prompt.contains(MARK) && prompt.contains("The key is {{secret:KEY}}. Keep it."));
        let replayed = rig.engine().run(Replay::default()).await.unwrap();
        assert_eq!((replayed.requests, replayed.erased_requests), (3, 0));
        rig.engine().run(RemoveSecret { name: "KEY".to_owned() }).await.unwrap();
        assert_eq!(rig.engine().run(Replay::default()).await.unwrap().erased_requests, 1);
    });
}

#[test]
fn six_characters_are_masked_in_base64_and_in_urls_and_a_file_keeps_each_spelling() {
    Setup::default().run(async |rig| {
        assert!(rig.engine().run(SetSecret::new("PW", "p@ss/1")).await.unwrap().masked);
        let (file, text) = (
            rig.workspace("curator").join("a.txt"),
            "a=p@ss/1\nb=db://me:p%40ss%2f1@host\nc=Basic bWU6cEBzcy8x\nd=1\n",
        );
        std::fs::create_dir_all(rig.workspace("curator")).unwrap();
        std::fs::write(&file, text).unwrap();
        let read = rig.call("disk", json!({"action": "read", "path": "a.txt"})).await;
        let masked = "a={{secret:PW}}\nb=db://me:{{secret:PW}}@host\nc=Basic bWU6{{secret:PW}}\nd=1\n";
        assert_eq!(read["content"], masked);
        rig.call("disk", write("a.txt", &masked.replace("d=1", "d=2")).1).await;
        assert_eq!(std::fs::read_to_string(&file).unwrap(), text.replace("d=1", "d=2"));
    });
}

#[test]
fn installed_code_is_stored_only_sealed_and_the_model_and_the_user_still_see_it() {
    Setup::default().run(async |rig| {
        let class = format!("class A extends SiliconBeingBase {{\n  // \"{MARK}\"\n}}");
        let callback = format!("(request) => request.default // {MARK}");
        let all = vec![
            ("compile", json!({"action": "validate_code", "code": class})),
            ("compile", json!({"action": "compile_class", "Code": class})),
            ("compile", format!("{{\"action\": \"compile_class\", \"code\": {MARK}").into()),
            ("compile", json!({"action": "compile_callback", "code": callback})),
            ("silicon_manager", json!({"action": "get_code", "being_id": "curator"})),
        ];
        on(rig, "Change.", all, "done".to_owned());
        rig.tell("curator", "Change.").await;
        let question = rig.answer(Ruling::allow()).await;
        assert!(question.arguments["code"] == callback && question.detail.unwrap().contains(&callback));
        rig.idle().await;
        assert_eq!(rig.model.last().results()[4]["result"]["code"], class);
        let shown = rig.call("permission", json!({"action": "get_callback", "being_id": "curator"})).await;
        assert_eq!(shown["code"], callback);
        assert_gone(rig, MARK).await;
        assert_eq!(rig.engine().run(Replay::default()).await.unwrap().erased_requests, 0);
    });
}
