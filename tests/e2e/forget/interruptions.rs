//! Forgetting beside running turns, and across crashes and failures.

use std::sync::Arc;

use silica::commands::Ruling;
use silica_events::{Forgotten, log::Fault};
use tokio::sync::Semaphore;

use super::{text::spread, *};
use crate::cli::binary::Binary;

#[test]
fn a_crash_or_a_failure_at_any_step_is_finished_at_the_next_start() {
    for step in 0..7 {
        Setup::default().run(async |rig| {
            on(
                rig,
                "Keep it.",
                vec![remember("key", MARK), write("a.txt", &MARK.repeat(2000))],
                MARK.to_owned(),
            );
            let turn = rig.engine().ask("curator", &format!("{MARK}. Keep it.")).await.unwrap().turn;
            rig.call("memory", json!({"action": "search", "query": MARK})).await;
            match step {
                5 => rig.crash_before(|record| record.is::<Forgotten>()),
                6 => rig.crash_after(|record| record.is::<Forgotten>()),
                _ => rig.core().log.inject_fault(Some(Fault::Swap(step))),
            }
            let request = if step % 2 == 0 { Forget::text(MARK) } else { Forget::turn(turn) };
            let error = rig.engine().run(request).await.unwrap_err();
            assert!(error.message.contains("the next start finishes it"), "{error}");
            rig.restart().await;
            if step % 2 == 1 {
                // The user's own search names the text, and is no part of the turn.
                assert_eq!(
                    forget(rig, Forget::text(MARK)).await.kinds,
                    [("tool_called".to_owned(), 1)].into()
                );
            }
            assert_gone(rig, MARK).await;
        });
    }
}

#[test]
fn so_is_one_that_is_killed() {
    for sign in ["forgetting.json", "log/compacting/store/db", "log/compacted"] {
        Setup::default().run(async |rig| {
            spread(rig).await;
            let silica = Binary::instead_of(rig).await;
            let mut forgetting = silica.start(&["forget", "--yes", "--text", MARK]);
            let is_there = || rig.home.join(sign).metadata().is_ok_and(|found| found.len() > 0);
            while !is_there() && forgetting.child.try_wait().unwrap().is_none() {
                std::thread::yield_now();
            }
            let _ = forgetting.child.kill().await;
            rig.start().await;
            assert_gone(rig, MARK).await;
        });
    }
}

#[test]
fn a_reply_that_is_on_its_way_does_not_bring_the_text_back() {
    Setup::default().run(async |rig| {
        let gate = Arc::new(Semaphore::new(0));
        let held = say_and_call(MARK, "memory", remember("key", MARK).1).after(&gate);
        rig.model.script(steps([held]));
        rig.tell("curator", &format!("It is {MARK}.")).await;
        rig.wait_for("model_requested", 1).await;
        forget(rig, Forget::text(MARK)).await;
        gate.add_permits(1);
        rig.idle().await;
        assert_gone(rig, MARK).await;
        assert!(!rig.model.last().body.to_string().contains(MARK));
    });
}

#[test]
fn a_call_that_waits_for_an_answer_is_not_run_with_a_marker_in_it() {
    Setup::default().run(async |rig| {
        let file = rig.files.join("a.txt");
        on(rig, "Write it.", vec![write(file.to_str().unwrap(), MARK)], "done".to_owned());
        rig.tell("curator", "Write it.").await;
        let question = rig.question().await;
        forget(rig, Forget::text(MARK)).await;
        assert_gone(rig, MARK).await;
        rig.restart().await;
        let _ = rig
            .engine()
            .run(silica::commands::AnswerApproval { id: question.id, ruling: Ruling::allow() })
            .await;
        rig.idle().await;
        assert!(!file.exists());
    });
}
