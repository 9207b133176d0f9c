//! The real binary under SIGKILL at random instants. `SILICA_KILLS` says how many; 25 by default.

use std::time::Duration;

use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::TestRunner,
};
use silica::commands::Ruling;
use silica_tests::*;

use crate::{cli::binary::Binary, crashes::assert_each_call_has_one_result};

/// Each turn adds its name to two files, which would show if it were done twice. The second is
/// outside the workspace, so the user is asked.
fn script(outside: String) -> impl Fn(&Seen) -> Say {
    move |seen| {
        let name = seen.opening().lines().last().unwrap();
        let add = |path: &str| {
            (
                "disk",
                json!({"action": "replace_text", "path": path, "old_text": "END", "new_text": format!("{name} END")}),
            )
        };
        let hire = ("silicon_manager", json!({"action": "create_being", "name": name, "soul": "Kind."}));
        match seen.round() {
            0 => calls([
                ("disk", json!({"action": "read", "path": "inside"})),
                add("inside"),
                hire,
                add(&outside),
            ]),
            _ => say("done"),
        }
    }
}

/// Keeps the engine busy until it is gone, and notes the turns that it acknowledged.
async fn use_engine(binary: &Binary, sent: &mut usize, acknowledged: &mut Vec<Value>) -> Option<()> {
    loop {
        if binary.rpc("status", json!({})).await?["result"]["open_turns"] == 0 {
            *sent += 1;
            let mut asked = binary
                .rpc("ask", json!({"being": "curator", "message": format!("n{sent}"), "wait": false}))
                .await?;
            acknowledged.push(asked["result"]["turn"].take());
        }
        for question in binary.rpc("approvals.list", json!({})).await?["result"]["items"].as_array()? {
            binary.rpc("approvals.answer", json!({"id": question["id"], "allow": true})).await?;
        }
    }
}

#[test]
fn turns_with_several_calls_and_a_question_survive_sigkill_at_random_instants() {
    let kills = std::env::var("SILICA_KILLS").map_or(25, |kills| kills.parse().unwrap());
    Setup::default().run(async |rig| {
        let files = [rig.workspace("curator").join("inside"), rig.files.join("outside")];
        rig.call("disk", json!({"action": "write", "path": "inside", "content": "END"})).await;
        std::fs::write(&files[1], "END").unwrap();
        rig.model.script(script(files[1].display().to_string()));
        // Killed this often, a healthy turn would rightly be parked.
        std::fs::write(rig.home.join("config.toml"), "[limits]\nrecoveries = 1000").unwrap();
        let binary = Binary::instead_of(rig).await;

        let (mut random, mut sent, mut acknowledged) = (TestRunner::deterministic(), 0, Vec::new());
        for _ in 0..kills {
            let process = binary.serve().await;
            let life = Duration::from_micros((0..150_000_u64).new_tree(&mut random).unwrap().current());
            let _ = tokio::time::timeout(life, use_engine(&binary, &mut sent, &mut acknowledged)).await;
            process.kill().await;
        }
        rig.start().await;
        while rig.until(|core| Some(core.log.open_work()).filter(|work| work.is_empty() || work.iter().any(is_question))).await.iter().any(is_question) {
            rig.answer(Ruling::allow()).await;
        }

        assert_each_call_has_one_result(rig).await;
        let finished = rig.events("turn_finished").await;
        assert!(finished.iter().all(|event| event.data["outcome"]["replied"].is_object()), "{finished:?}");
        assert!(!acknowledged.is_empty() && acknowledged.iter().all(|turn| finished.iter().any(|event| event.data["turn"] == *turn)));
        assert_eq!(rig.events("being_created").await.len(), 1 + finished.len());
        assert_eq!(rig.events("model_responded").await.len(), 2 * finished.len());
        let results = rig.events("tool_finished").await;
        let mut unknown = 0;
        for edit in rig.events("tool_called").await.iter().filter(|event| event.data["arguments"]["action"] == "replace_text") {
            let text = |argument: &str| edit.data["arguments"][argument].as_str().unwrap();
            let content = std::fs::read_to_string(&files[usize::from(text("path") != "inside")]).unwrap();
            let times = content.split(' ').filter(|word| text("new_text").split(' ').next() == Some(word)).count();
            match results.iter().find(|result| result.cause == Some(edit.seq)).unwrap().data["outcome"]["error"]["code"].as_str() {
                None => assert_eq!(times, 1),
                Some("outcome_unknown") if times <= 1 => unknown += 1,
                other => panic!("{other:?}, and done {times} times"),
            }
        }
        let resumed = rig.events("turn_resumed").await.len();
        println!("{kills} kills: {} turns, {resumed} resumptions, {unknown} unknown outcomes", finished.len());
    });
}

fn is_question(work: &silica_events::Work) -> bool {
    work.kind == silica_events::WorkKind::Question
}
