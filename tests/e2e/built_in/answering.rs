//! Turns with a tiny model, whose choices are random and whose calls must be well formed all the same.

use silica::commands::{Ask, Cancel, NewConversation, Update};
use silica_tests::*;
use tokio::sync::mpsc;

use super::{choose, local, tiny::Tiny};

async fn allow_tokens(rig: &Rig, tokens: u32) {
    rig.call("config", json!({"action": "write", "key": "AIClients.Local.MaxOutputTokens", "value": tokens}))
        .await;
}

#[test]
fn a_folder_and_its_gguf_file_stream_the_same_reply() {
    local().run(async |rig| {
        let (folder, mut replies) = (rig.files.join("my model"), Vec::new());
        for model in [Tiny::TALKER.write_gguf(&folder), folder] {
            choose(rig, model).await;
            rig.engine().run(NewConversation::new("curator")).await.unwrap();
            let (sender, mut updates) = mpsc::channel(1000);
            let reply =
                rig.engine().run_with(Ask::new("curator", "Hello."), sender).await.unwrap().reply.unwrap();
            let text = |update| if let Update::Text { text, .. } = update { Some(text) } else { None };
            let pieces: Vec<String> =
                std::iter::from_fn(|| updates.try_recv().ok()).filter_map(text).collect();
            assert!(pieces.len() > 1 && pieces.concat() == reply, "{pieces:?} {reply}");
            replies.push(reply);
        }
        assert_eq!(replies[0], replies[1]);
    });
}

#[test]
fn the_engine_works_while_the_model_writes_and_the_turn_can_be_cancelled() {
    local().run(async |rig| {
        choose(rig, Tiny::TALKER.write_gguf(&rig.files.join("model"))).await;
        allow_tokens(rig, 4000).await;
        let (sender, mut updates) = mpsc::channel(1);
        let interrupt = async {
            let Some(Update::Accepted { turn, .. }) = updates.recv().await else { panic!("no turn") };
            while !matches!(updates.recv().await.unwrap(), Update::Text { .. }) {}
            rig.call("calendar", json!({"action": "now"})).await;
            rig.engine().run(Cancel { turn }).await.unwrap();
            while updates.recv().await.is_some() {}
        };
        let (asked, ()) =
            tokio::join!(rig.engine().run_with(Ask::new("curator", "Hello."), sender), interrupt);
        assert!(asked.is_err() && rig.events("model_responded").await.is_empty(), "{asked:?}");
        allow_tokens(rig, 12).await;
        assert_eq!(rig.ask("curator", "Hello.").await.len(), 12);
    });
}

#[test]
fn the_grammar_makes_a_real_call_of_a_random_plan_and_the_prefix_is_read_once() {
    local().run(async |rig| {
        let model =
            Tiny { architecture: "smollm3", calls: true, seed: 2 }.write_gguf(&rig.files.join("model"));
        let saved = choose(rig, model).await.join("assets/silica/prefixes");
        allow_tokens(rig, 300).await;
        let mut reads_prefix = async || {
            rig.restart().await;
            rig.engine().run(NewConversation::new("curator")).await.unwrap();
            let (sender, mut updates) = mpsc::channel(1000);
            rig.engine().run_with(Ask::new("curator", "请处理一下文件 a.txt"), sender).await.unwrap();
            std::iter::from_fn(|| updates.try_recv().ok())
                .any(|update| matches!(update, Update::Progress { .. }))
        };
        assert!(reads_prefix().await && !reads_prefix().await);
        let file = saved.read_dir().unwrap().next().unwrap().unwrap().path();
        let mut bytes = std::fs::read(&file).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        std::fs::write(&file, bytes).unwrap();
        assert!(reads_prefix().await);

        let calls = rig.events("tool_called").await;
        let calls: Vec<Value> =
            calls.iter().map(|call| json!(call.data)).filter(|call| call["tool"] != "config").collect();
        assert!(!calls.is_empty());
        for call in calls {
            let tool =
                rig.core().tools().all().into_iter().find(|tool| call["tool"] == tool.spec.name).unwrap();
            let arguments = call["arguments"].as_object().unwrap();
            assert!(tool.shape().check(arguments.clone()).is_ok(), "{call}");
        }
    });
}
