//! The faults that chat channels are known for, on Telegram.

use std::{fs, time::Duration};

use silica::{
    Timestamp,
    commands::{Backup, ListChannels, Restore, ResumeCopy, Ruling},
};
use silica_events::{
    ApprovalAnswered, ApprovalRequested, ChannelReceived, ChannelResponded, ChannelSent, Event, Record,
    SentAs,
};
use silica_tests::{
    telegram::{GROUP, Telegram, USER},
    *,
};

use super::{echo, long_reply, problem, replied, said, site, with_every_crash};
use crate::chat::notices;

const STRANGER: i64 = 666;
const MINUTE: Duration = Duration::from_secs(60);

#[test]
fn a_message_is_one_turn_whenever_the_engine_crashes() {
    Setup::new(echo).run(async |rig| {
        let telegram = Telegram::paired(rig).await;
        let jobs = with_every_crash(
            rig,
            |_| true,
            async |rig: &mut Rig, job, start| {
                telegram.write(USER, USER, &format!("m{job}"));
                replied(rig, start).await;
            },
        )
        .await;
        // The one reply that a crash cut off may have arrived twice.
        let mut replies = telegram.texts().split_off(1);
        replies.dedup();
        assert_eq!(replies, Vec::from_iter((0..jobs).map(|job| format!("re: m{job}"))));
        assert!(jobs > 12 && rig.events("message_received").await.len() == jobs, "{jobs}");
    });
}

#[test]
fn a_question_is_shown_and_answered_once_whenever_the_engine_crashes() {
    Setup::new(echo).run(async |rig| {
        let (telegram, site) = (Telegram::paired(rig).await, site().await);
        let is_for_chat = |record: &Record| {
            matches!(record.event, Some(Event::Channel(_)))
                || record.is::<ApprovalRequested>()
                || record.is::<ApprovalAnswered>()
        };
        let jobs = with_every_crash(rig, is_for_chat, async |rig: &mut Rig, job, start| {
            let url = site.at(&format!("/{job}/"));
            telegram.write(USER, USER, &format!("get {url}"));
            let question = telegram.sees(rig, &url).await;
            telegram.press(USER, &question, "Allow");
            replied(rig, start).await;
            assert!(telegram.texts().contains(&format!("re: get {url}")));
            rig.until(|_| {
                telegram.shown()[question.id].text.ends_with("Allowed through telegram.").then_some(())
            })
            .await;
        })
        .await;
        assert!(jobs > 10, "{jobs}");
        for kind in
            ["message_received", "approval_requested", "approval_answered", "tool_finished", "turn_finished"]
        {
            assert_eq!(rig.events(kind).await.len(), jobs, "{kind}");
        }
        assert_eq!(notices(rig).await, Vec::<String>::new());
    });
}

#[test]
fn a_kill_before_the_confirmation_repeats_neither_a_turn_nor_an_undo() {
    let script = |seen: &Seen| match seen.round() {
        0 => call("disk", json!({"action": "write", "path": said(seen), "content": "a"})),
        _ => echo(seen),
    };
    Setup::new(script).run(async |rig| {
        let telegram = Telegram::paired(rig).await;
        for (text, answer) in [("a.txt", "re: a.txt"), ("b.txt", "re: b.txt"), ("/undo", "Undone")] {
            rig.crash_after(|record| record.is::<ChannelReceived>());
            telegram.write(USER, USER, text);
            telegram.sees(rig, answer).await;
        }
        telegram.write(USER, USER, "c.txt");
        telegram.sees(rig, "re: c.txt").await;
        rig.crash_before(|record| record.is::<ChannelResponded>());
        telegram.write(USER, USER, "/undo");
        rig.wait_for("channel_responded", 3).await;
        let left =
            Vec::from_iter(fs::read_dir(rig.workspace("curator")).unwrap().map(|it| it.unwrap().file_name()));
        assert_eq!((left, rig.events("message_received").await.len()), (vec!["a.txt".into()], 3));
    });
}

#[test]
fn twenty_messages_sent_while_the_engine_is_down_are_answered_in_order_also_with_new_ids() {
    Setup::new(echo).run(async |rig| {
        let telegram = Telegram::paired(rig).await;
        telegram.confirmed().await;
        rig.stop().await;
        telegram.renumber(7);
        (1..=20).for_each(|n| telegram.write(USER, USER, &format!("m{n}")));
        rig.start().await;
        telegram.sees(rig, "re: m20").await;
        assert_eq!(telegram.texts().split_off(1), Vec::from_iter((1..=20).map(|n| format!("re: m{n}"))));
    });
}

#[test]
fn a_long_reply_arrives_whole_and_a_crash_repeats_no_part_that_is_recorded() {
    Setup::new(|_| say(&long_reply().0)).run(async |rig| {
        let telegram = Telegram::paired(rig).await;
        rig.crash_after(|record: &Record| {
            record.get::<ChannelSent>().is_some_and(|it| it.what == SentAs::Parts(2))
        });
        telegram.write(USER, USER, "Go");
        telegram.sees(rig, "The end.").await;
        let (parts, whole) = (telegram.shown().split_off(1), telegram.texts().split_off(1).join("\n"));
        assert!(
            parts.len() > 2
                && parts.iter().all(|part| part.html.contains("<pre><code class=\"language-rust\">"))
        );
        assert!(parts[0].html.starts_with("<b>Bold</b>, 2 * 3, snake_case, a &lt; b, &lt;div&gt; and _\n"));
        assert_eq!(Vec::from_iter(whole.lines().filter(|line| line.starts_with("let"))), long_reply().1);
    });
}

#[test]
fn a_stranger_gets_nothing_and_guesses_are_limited() {
    Setup::new(echo).run(async |rig| {
        let telegram = Telegram::start().await;
        let pair = format!("/pair {}", telegram.add_to(rig).await.code.unwrap());
        for text in
            ["Hello", "/start", "/status"].into_iter().chain(["/pair WRONG"; 50]).chain([pair.as_str()])
        {
            telegram.write(STRANGER, STRANGER, text);
        }
        telegram.confirmed().await;
        assert_eq!(rig.events("channel_received").await.len(), 5);
        (0..95).for_each(|n| telegram.write(1000 + n, GROUP, "/pair WRONG"));
        telegram.write(USER, USER, &pair);
        telegram.confirmed().await;
        assert!(problem(rig).await.unwrap().contains("no longer valid"));
        // A code from a clock that was ahead has expired too.
        for days in [1, -365] {
            let expired = telegram.add_to(rig).await.code.unwrap();
            rig.clock.set(Timestamp(rig.clock.now().0 + days * 86_400_001));
            telegram.write(USER, USER, &format!("/pair {expired}"));
            telegram.confirmed().await;
            assert_eq!(rig.engine().run(ListChannels {}).await.unwrap().items[0].user, None);
        }

        let pair = format!("/pair {}", telegram.add_to(rig).await.code.unwrap());
        telegram.write(USER, USER, &pair);
        for (chat, text) in
            [(STRANGER, pair.as_str()), (STRANGER, "Hello"), (GROUP, "/status"), (GROUP, "/here")]
        {
            telegram.write(STRANGER, chat, text);
        }
        telegram.write(USER, USER, "Mine");
        telegram.sees(rig, "re: Mine").await;
        assert_eq!(Vec::from_iter(telegram.shown().iter().map(|it| it.chat)), [USER, USER]);
        assert_eq!(rig.model.seen().len(), 1);
    });
}

#[test]
fn only_the_user_answers_and_only_once_and_the_message_shows_the_outcome() {
    Setup::new(echo).run(async |rig| {
        let (telegram, site) = (Telegram::paired(rig).await, site().await);
        telegram.write(USER, GROUP, &format!("get {}", site.at("/first")));
        let question = telegram.sees(rig, "/first").await;
        assert_eq!(question.chat, GROUP);
        telegram.press(STRANGER, &question, "Allow");
        telegram.confirmed().await;
        assert!(rig.events("approval_answered").await.is_empty() && telegram.requests("answerCallback") == 0);
        rig.wait_for("channel_sent", 2).await;
        rig.restart().await;
        for label in ["Allow", "Allow", "Deny"] {
            telegram.press(USER, &question, label);
        }
        telegram.sees(rig, "re: get").await;
        telegram.confirmed().await;
        let shown = &telegram.shown()[question.id];
        assert!(shown.text.ends_with("Allowed through telegram.") && shown.buttons.is_empty(), "{shown:?}");

        telegram.write(USER, USER, &format!("get {}", site.at("/second")));
        let mut question = telegram.sees(rig, "/second").await;
        rig.answer(Ruling::deny()).await;
        assert_eq!(telegram.sees(rig, "Denied through api.").await.id, question.id);
        telegram.press(USER, &question, "Allow");
        telegram.sees(rig, "(Failed calls: network.)").await;

        telegram.write(USER, USER, &format!("get {}", site.at("/third")));
        question.buttons[0].1 = format!("y:another-home-{}", rig.question().await.id);
        telegram.press(USER, &question, "Allow");
        telegram.confirmed().await;
        assert_eq!((site.hits("/").len(), rig.events("approval_answered").await.len()), (1, 2));
    });
}

#[test]
fn an_hours_outage_or_a_revoked_token_gives_back_off_one_notice_and_a_reason() {
    Setup::new(echo).run(async |rig| {
        let telegram = Telegram::paired(rig).await;
        telegram.confirmed().await;
        telegram.fail("", json!({"error_code": 502, "description": "Bad Gateway"}));
        let failed = rig.wait_for("channel_failed", 1).await;
        let retry_at: Timestamp = serde_json::from_value(failed[0].data["retry_at"].clone()).unwrap();
        assert!(retry_at.since(failed[0].time) <= Duration::from_secs(1));
        telegram.write(USER, USER, "Still there?");
        let (before, end) = (telegram.requests("getUpdates"), rig.clock.now() + 60 * MINUTE);
        while rig.clock.now() < end {
            let next = telegram.requests("getUpdates") + 1;
            rig.clock.advance(MINUTE);
            // The clock may have moved before the engine read it, and then the next minute ends its wait.
            let _ =
                tokio::time::timeout(Duration::from_millis(50), telegram.requested("getUpdates", next)).await;
        }
        rig.wait_for("notice_posted", 1).await;
        assert!(
            telegram.requests("getUpdates") - before <= 65 && rig.events("channel_failed").await.len() == 2
        );
        assert!(problem(rig).await.unwrap().contains("502 Bad Gateway"));
        rig.restart().await;
        telegram.recover();
        rig.clock.advance(MINUTE);
        telegram.sees(rig, "re: Still there?").await;
        rig.wait_for("channel_recovered", 1).await;
        assert_eq!((notices(rig).await.len(), problem(rig).await), (1, None));

        telegram.fail("", json!({"error_code": 401, "description": "Unauthorized"}));
        rig.wait_for("notice_posted", 2).await;
        assert!(problem(rig).await.unwrap().contains("the token is wrong or was revoked"));
        telegram.fail("", json!({"error_code": 409, "description": "Conflict: a webhook is active"}));
        rig.clock.advance(MINUTE);
        rig.wait_for("channel_failed", 4).await;
        assert!(problem(rig).await.unwrap().contains("another program polls this bot"));
        assert_eq!((notices(rig).await.len(), telegram.shown().len()), (2, 2));
    });
}

#[test]
fn a_rate_limit_is_waited_out_and_a_refused_reply_goes_to_the_inbox() {
    Setup::new(echo).run(async |rig| {
        let telegram = Telegram::paired(rig).await;
        let slow_down = json!({"error_code": 429, "description": "Too Many Requests", "parameters": {"retry_after": 600}});
        telegram.fail("sendMessage", slow_down);
        telegram.write(USER, USER, "One");
        let failed = rig.wait_for("channel_failed", 1).await;
        let retry_at: Timestamp = serde_json::from_value(failed[0].data["retry_at"].clone()).unwrap();
        assert!(retry_at.since(failed[0].time) > 9 * MINUTE);
        telegram.recover();
        rig.clock.set(retry_at);
        telegram.sees(rig, "re: One").await;
        assert_eq!(telegram.requests("sendMessage"), 3);

        telegram.fail("sendMessage", json!({"error_code": 403, "description": "Forbidden: bot was blocked by the user"}));
        telegram.write(USER, USER, "Two");
        rig.wait_for("notice_posted", 2).await;
        assert!(problem(rig).await.unwrap().contains("blocked by the user"));
        assert_eq!(notices(rig).await[1], "re: Two");
        telegram.recover();
        for name in ["receiver", "sender"] {
            let id = rig.engine().run(ListChannels {}).await.unwrap().items[0].id;
            kill_loop(rig.core(), &format!("{id} {name}")).await;
        }
        telegram.write(USER, USER, "Three");
        telegram.sees(rig, "re: Three").await;
    });
}

#[test]
fn another_bot_gets_no_turn_and_neither_do_commands_for_it() {
    Setup::new(echo).run(async |rig| {
        let telegram = Telegram::start().await;
        let pair = format!("/pair {}", telegram.add_to(rig).await.code.unwrap());
        telegram.post(8000, GROUP, json!({"text": pair, "from": {"is_bot": true}}));
        telegram.write(USER, GROUP, &pair);
        telegram.post(8000, GROUP, json!({"text": "re: Paired", "from": {"is_bot": true}}));
        for text in ["/new@other_bot", "/pair OTHERSCODE", "Last"] {
            telegram.write(USER, GROUP, text);
        }
        telegram.sees(rig, "re: Last").await;
        assert_eq!((telegram.shown().len(), rig.model.seen().len()), (2, 1));
    });
}

#[test]
fn a_full_disk_is_told_in_the_chat_and_no_message_is_confirmed_until_it_is_on_disk() {
    Setup::new(echo).run(async |rig| {
        let telegram = Telegram::paired(rig).await;
        telegram.confirmed().await;
        rig.core().log.inject_fault(Some(silica_events::log::Fault::Write));
        telegram.write(USER, USER, "Hello");
        telegram.requested("sendMessage", 2).await;
        assert!(telegram.texts()[1].starts_with("Silica has stopped acting") && telegram.unconfirmed() == 1);
        rig.core().log.inject_fault(None);
        telegram.sees(rig, "re: Hello").await;
    });
}

#[test]
fn a_restored_home_waits_until_it_is_resumed_and_ignores_what_was_sent_to_the_original() {
    Setup::new(echo).run(async |rig| {
        let (telegram, file) = (Telegram::paired(rig).await, rig.files.join("backup"));
        let mut backup = Backup::new(&file);
        backup.secrets = true;
        rig.engine().run(backup).await.unwrap();
        let restored = rig.engine().run(Restore::new(&file, rig.files.join("restored"))).await.unwrap();
        rig.stop().await;
        rig.home = restored.home;
        rig.start().await;
        assert!(problem(rig).await.unwrap().contains("not been resumed"));
        let now = rig.clock.now().0 / 1000;
        telegram.post(USER, USER, json!({"text": "Old", "date": now - 600}));
        telegram.post(USER, USER, json!({"text": "New", "date": now + 1}));
        rig.engine().run(ResumeCopy::default()).await.unwrap();
        telegram.sees(rig, "re: New").await;
        assert_eq!(rig.model.seen().len(), 1);
    });
}

#[test]
fn a_file_is_asked_for_five_times_however_many_polls_have_failed() {
    Setup::new(echo).run(async |rig| {
        let (telegram, down) =
            (Telegram::paired(rig).await, json!({"error_code": 502, "description": "Down"}));
        let (clock, watched) = (rig.clock.clone(), &telegram);
        let pass_time_until = async |methods: &str, count: usize| {
            let tick = Duration::from_millis(20);
            while tokio::time::timeout(tick, watched.requested(methods, count)).await.is_err() {
                clock.advance(MINUTE);
            }
        };
        let document =
            |text: &str| json!({"document": {"file_id": telegram.store(text), "file_name": "a.txt"}});
        telegram.confirmed().await;
        telegram.fail("getUpdates", down.clone());
        pass_time_until("getUpdates", telegram.requests("getUpdates") + 6).await;
        telegram.fail("getFile", down.clone());
        telegram.post(USER, USER, document("eggs"));
        pass_time_until("getFile", 2).await;
        telegram.recover();
        while tokio::time::timeout(Duration::from_millis(20), rig.model.asked(1)).await.is_err() {
            clock.advance(MINUTE);
        }
        assert!(rig.model.last().mentions("eggs"));

        let before = telegram.requests("getFile");
        telegram.fail("getFile", down);
        telegram.post(USER, USER, document("milk"));
        pass_time_until("getFile", before + 5).await;
        telegram.sees(rig, "its file can't be fetched").await;
        assert_eq!((telegram.requests("getFile") - before, rig.model.seen().len()), (5, 1));
    });
}
