//! A being's turn, from message to reply.

use std::{collections::BTreeMap, sync::Arc};

use silica::{
    ErrorCode, Output, Spec, async_trait,
    commands::{Ask, Cancel, NewConversation, Ruling, Status, Update},
};
use silica_core::tool::{Call, CrashKind, Tool};
use silica_features::timer::CreateTimer;
use silica_tests::*;
use tokio::sync::{Semaphore, mpsc};

fn list_beings() -> (&'static str, Value) {
    ("silicon_manager", json!({"action": "list_beings"}))
}

fn roles(seen: &Seen) -> Vec<&str> {
    seen.messages().iter().map(|message| message["role"].as_str().unwrap()).collect()
}

#[test]
fn a_write_leaves_each_step_in_the_log_with_its_cause() {
    Setup::new(steps([call("disk", json!({"action": "write", "path": "a.txt", "content": "hello"}))])).run(async |rig| {
        assert_eq!(rig.ask("curator", "Write hello to the file a.txt.").await, "done");
        assert_eq!(std::fs::read_to_string(rig.workspace("curator").join("a.txt")).unwrap(), "hello");
        let kinds = "message_received,model_requested,model_responded,tool_called,permission_decided,effect_started,tool_finished,turn_finished";
        let events = rig.events(kinds).await;
        let kind_of = |seq| events.iter().find(|event| Some(event.seq) == seq).map(|event| event.kind.as_str());
        let story: Vec<_> = events.iter().map(|event| (event.kind.as_str(), kind_of(event.cause))).collect();
        assert_eq!(
            story,
            [
                ("message_received", None),
                ("model_requested", Some("message_received")),
                ("model_responded", Some("model_requested")),
                ("tool_called", Some("model_responded")),
                ("permission_decided", Some("tool_called")),
                ("effect_started", Some("tool_called")),
                ("tool_finished", Some("tool_called")),
                ("model_requested", Some("message_received")),
                ("model_responded", Some("model_requested")),
                ("turn_finished", Some("message_received")),
            ]
        );
        assert_eq!(events[4].data["decision"], json!({"verdict": "allow", "step": "callback", "rule": null}));
    });
}

#[test]
fn several_calls_in_one_reply_run_in_order_and_their_results_go_back() {
    let create = json!({"action": "create_being", "name": "Ada", "soul": "Kind."});
    Setup::new(steps([calls([("silicon_manager", create), list_beings()])])).run(async |rig| {
        assert_eq!(rig.ask("curator", "Hire Ada.").await, "done");
        let results = rig.model.last().results();
        assert_eq!(results[0]["result"]["name"], "Ada");
        assert_eq!(results[1]["result"]["items"][0]["id"], results[0]["result"]["id"]);
    });
}

#[test]
fn the_soul_comes_first_and_a_provider_gets_its_ids_back_while_they_are_unique() {
    Setup::new(steps([calls([list_beings()]), calls([list_beings()])])).run(async |rig| {
        rig.ask("curator", "Count.").await;
        let seen = rig.model.last();
        assert!(seen.system().starts_with("You are the curator"));
        assert_eq!(roles(&seen), ["system", "user", "assistant", "tool", "assistant", "tool"]);
        assert_eq!(seen.messages()[3]["tool_call_id"], "id_0");
        assert_ne!(seen.messages()[5]["tool_call_id"], "id_0");
    });
}

#[test]
fn the_conversation_outlives_a_restart_until_it_is_started_afresh() {
    Setup::default().run(async |rig| {
        rig.ask("curator", "My name is Grace.").await;
        rig.restart().await;
        rig.ask("curator", "Who am I?").await;
        assert_eq!(roles(&rig.model.last()), ["system", "user", "assistant", "user"]);
        assert!(rig.model.last().mentions("Grace"));
        rig.engine().run(NewConversation::new("curator")).await.unwrap();
        rig.ask("curator", "Hello.").await;
        assert_eq!(roles(&rig.model.last()), ["system", "user"]);
    });
}

#[test]
fn a_turn_ends_when_its_rounds_are_spent_and_the_next_is_answered() {
    Setup::new(|_| calls([list_beings()])).setting("limits.chat_rounds", 3).run(async |rig| {
        let error = rig.engine().ask("curator", "Loop.").await.unwrap_err();
        assert_eq!((error.code, rig.model.seen().len()), (ErrorCode::Limit, 3));
        assert!(error.message.contains("limits.chat_rounds"), "{error}");
        rig.model.script(|_| say("here"));
        assert_eq!(rig.ask("curator", "Still there?").await, "here");
        assert_eq!(roles(&rig.model.last())[7..], ["tool", "assistant", "user"]);
    });
}

#[test]
fn messages_that_arrive_during_a_turn_wait_in_the_log_and_are_taken_in_order() {
    let gate = Arc::new(Semaphore::new(0));
    let held = Arc::clone(&gate);
    Setup::new(move |_| say("ok").after(&held)).run(async |rig| {
        for message in ["one", "two", "three"] {
            rig.tell("curator", message).await;
        }
        rig.model.asked(1).await;
        rig.restart().await;
        gate.add_permits(10);
        rig.idle().await;
        let taken: Vec<String> = rig
            .model
            .seen()
            .iter()
            .map(|seen| seen.opening().rsplit('\n').next().unwrap().to_owned())
            .collect();
        assert_eq!(taken, ["one", "one", "two", "three"]);
    });
}

#[test]
fn a_being_that_waits_for_a_model_or_the_user_holds_up_no_other() {
    let script = |seen: &Seen| match seen.system() {
        soul if soul.starts_with("You are slow") => Say::Stall(vec![]),
        soul if soul.starts_with("You are the curator") => call("probe", json!({"action": "read"})),
        _ => say("at once"),
    };
    Setup::new(script).tool(&Probe::default()).run(async |rig| {
        for name in ["slow", "quick"] {
            rig.being(name).await;
        }
        rig.tell("slow", "Think.").await;
        rig.tell("curator", "Probe.").await;
        rig.question().await;
        rig.model.asked(2).await;
        assert_eq!(rig.ask("quick", "Hello.").await, "at once");
        assert_eq!(rig.engine().run(Status {}).await.unwrap().open_turns, 2);
    });
}

#[test]
fn cancelling_ends_a_turn_wherever_it_stands() {
    let probe = Probe::default();
    Setup::new(|_| Say::Stall(vec![])).tool(&probe).run(async |rig| {
        let (running, waiting) = (rig.tell("curator", "Think.").await, rig.tell("curator", "Later.").await);
        rig.model.asked(1).await;
        for turn in [waiting, running] {
            rig.engine().run(Cancel { turn }).await.unwrap();
        }

        rig.model
            .script(|_| calls([("probe", json!({"action": "hang"})), ("probe", json!({"action": "write"}))]));
        let asking = rig.tell("curator", "Ask me.").await;
        rig.question().await;
        rig.engine().run(Cancel { turn: asking }).await.unwrap();
        assert_eq!(rig.events("approval_answered").await[0].data["answer"], "withdrawn");

        let acting = rig.tell("curator", "Do it.").await;
        rig.answer(Ruling::allow()).await;
        rig.wait_for("effect_started", 1).await;
        rig.engine().run(Cancel { turn: acting }).await.unwrap();

        let codes: Vec<_> = rig
            .events("tool_finished")
            .await
            .iter()
            .map(|event| event.data["outcome"]["error"]["code"].clone())
            .collect();
        assert_eq!(codes, ["failed", "failed", "outcome_unknown", "failed"]);
        assert!(rig.events("turn_finished").await.iter().all(|event| event.data["outcome"] == "cancelled"));
        assert_eq!((probe.count("Write"), rig.core().log.open_work()), (0, vec![]));
        assert_eq!(rig.engine().run(Cancel { turn: acting }).await.unwrap_err().code, ErrorCode::NotFound);
        rig.model.script(|_| say("back"));
        assert_eq!(rig.ask("curator", "Hello.").await, "back");
    });
}

/// A tool that sends its call to the test and never returns, like a worker that has not noticed that it was
/// stopped.
struct NeverReturns(mpsc::UnboundedSender<Call>);

#[async_trait]
impl Tool for NeverReturns {
    type Arguments = BTreeMap<String, Value>;

    fn spec(&self) -> Spec {
        Spec::new("straggler", "For tests.")
    }

    fn crash_kind(&self, _: &Self::Arguments) -> CrashKind {
        CrashKind::Internal
    }

    async fn run(&self, call: &Call, _: Self::Arguments) -> silica::Result<Output> {
        self.0.send(call.clone()).unwrap();
        std::future::pending().await
    }
}

#[test]
fn a_call_that_was_cancelled_can_change_nothing_afterwards() {
    let (sender, mut running) = mpsc::unbounded_channel();
    let setup = Setup::new(steps([calls([("straggler", json!({}))])]));
    setup.with(move |builder| builder.core_tool(NeverReturns(sender.clone()))).run(async |rig| {
        let turn = rig.tell("curator", "Go.").await;
        let call = running.recv().await.unwrap();
        rig.engine().run(Cancel { turn }).await.unwrap();
        rig.wait_for("turn_finished", 1).await;

        let late = CreateTimer { message: "Late.".into(), interval: Some(600.0), ..Default::default() };
        let refusal = silica_core::tool::Request::run(late, &call).await.err().map(|error| error.code);
        assert_eq!((refusal, rig.events("timer_created").await.len()), (Some(ErrorCode::Conflict), 0));
    });
}

#[test]
fn bad_calls_get_errors_that_say_what_is_right_and_the_user_sees_them_beside_the_reply() {
    let bad = [
        ("teleport", json!({})),
        ("silicon_manager", json!({"action": "create_being"})),
        ("permission", json!("{\"action\": \"qu")),
    ];
    Setup::new(steps([calls(bad)])).run(async |rig| {
        let answered = rig.engine().ask("curator", "Go.").await.unwrap();
        let errors: Vec<_> =
            answered.failed_calls.iter().map(|failed| (failed.tool.as_str(), failed.error.code)).collect();
        let invalid = ErrorCode::InvalidArguments;
        assert_eq!(
            errors,
            [("teleport", ErrorCode::UnknownTool), ("silicon_manager", invalid), ("permission", invalid)]
        );
        assert!(answered.failed_calls[0].error.message.contains("silicon_manager"));
        assert_eq!(
            rig.model.last().results()[1]["error"]["message"],
            "`name` is missing; use create_being(name, soul)"
        );
    });
}

#[test]
fn a_miswritten_call_that_the_model_mends_is_not_reported() {
    Setup::new(steps([call("silicon_manager", json!({"action": "list"})), calls([list_beings()])])).run(
        async |rig| {
            assert_eq!(rig.engine().ask("curator", "Go.").await.unwrap().failed_calls, []);
            assert_eq!(
                rig.events("tool_finished").await[0].data["outcome"]["error"]["code"],
                "invalid_arguments"
            );
        },
    );
}

#[test]
fn bad_messages_are_refused_and_leave_no_trace() {
    Setup::new(|_| Say::Stall(vec![]))
        .setting("limits.message_bytes", 10)
        .setting("limits.queued_messages", 1)
        .run(async |rig| {
            rig.tell("curator", "first").await;
            for (being, message, code) in [
                ("nobody", "hi", ErrorCode::NotFound),
                ("curator", " \n", ErrorCode::InvalidArguments),
                ("curator", "more than ten bytes", ErrorCode::Limit),
                ("curator", "second", ErrorCode::Limit),
            ] {
                assert_eq!(rig.engine().ask(being, message).await.unwrap_err().code, code, "{message}");
            }
            assert_eq!(rig.events("message_received").await.len(), 1);
        });
}

#[test]
fn updates_come_in_the_order_that_things_happened() {
    let piece = |text: &str| json!({"choices": [{"delta": {"content": text}}]});
    let streamed = Say::Chunks(vec![
        piece("Hel"),
        piece("lo"),
        json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}),
    ]);
    Setup::new(steps([calls([list_beings()]), streamed])).run(async |rig| {
        let (sender, mut updates) = mpsc::channel(64);
        rig.engine().run_with(Ask::new("curator", "Go."), sender).await.unwrap();
        let mut story = String::new();
        while let Some(update) = updates.recv().await {
            match update {
                Update::Text { text, .. } => story += &text,
                other => {
                    story +=
                        &format!("<{}>", serde_json::to_value(other).unwrap()["update"].as_str().unwrap())
                }
            }
        }
        assert_eq!(story, "<accepted><started><said><tool_called><tool_finished>Hello<said>");
    });
}

#[test]
fn a_being_opened_in_a_folder_works_there_and_reads_its_guide() {
    Setup::new(steps([call("disk", json!({"action": "write", "path": "here.txt", "content": "x"}))])).run(
        async |rig| {
            std::fs::write(rig.files.join("AGENTS.md"), "\u{feff}Always use tabs.\r\n").unwrap();
            let mut ask = Ask::new("curator", "Write.");
            ask.dir = Some(rig.files.clone());
            assert_eq!(rig.engine().run(ask.clone()).await.unwrap().failed_calls, []);
            assert!(rig.files.join("here.txt").exists());
            assert!(rig.model.last().system().ends_with("says:\n\nAlways use tabs."));
            ask.dir = Some(rig.home.join("log"));
            assert_eq!(rig.engine().run(ask).await.unwrap_err().code, ErrorCode::InvalidArguments);
        },
    );
}

#[test]
fn idle_beings_sleep_and_wake_as_they_were() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        rig.ask("Ada", "Remember the plum.").await;
        let is_awake = |rig: &Rig| {
            rig.core()
                .entities()
                .awake()
                .iter()
                .any(|stream| matches!(stream, silica_events::Stream::Being(_)))
        };
        assert!(is_awake(rig));
        kill_loop(rig.core(), "idle entities").await;
        while is_awake(rig) {
            rig.clock.advance(std::time::Duration::from_secs(61));
            tokio::task::yield_now().await;
        }
        rig.ask("Ada", "What was it?").await;
        assert!(rig.model.last().mentions("plum"));
    });
}
