//! Notifications, to a receiver on loopback.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU16, Ordering::SeqCst},
    },
    time::Duration,
};

use silica::commands::{ListNotices, Ruling, TestNotification};
use silica_core::{inbox, secrets::Stored};
use silica_events::{ErrorCode, LogError, NotificationPartSent, NotificationSent, Seq, Topic};
use silica_tests::{
    site::{Hit, Reply, Site},
    *,
};

use crate::network::is_in_log;

/// A receiver that answers with a status that the test can change. The engine has its URL, with a
/// password, as a secret.
async fn receiver(rig: &Rig, status: u16) -> (Site, Arc<AtomicU16>) {
    let status = Arc::new(AtomicU16::new(status));
    let answer = Arc::clone(&status);
    let site = Site::start(move |_| Reply::new(answer.load(SeqCst), "text/plain", "")).await;
    let value = site.at("/hidden-topic").replace("//", "//me:hidden-word@");
    rig.core().secrets.set("NOTIFY_URL", Some(Stored { value, hosts: Vec::new() })).unwrap();
    (site, status)
}

fn setup() -> Setup {
    Setup::default().setting("notify", "NOTIFY_URL")
}

fn post(rig: &Rig, topic: Topic, texts: &[&str]) {
    let posted = rig.core().log.append(|batch| {
        Ok::<Vec<Seq>, LogError>(
            texts.iter().map(|&text| inbox::post(batch, Seq::START, None, topic, text.into())).collect(),
        )
    });
    posted.unwrap();
}

fn body(hit: &Hit) -> Value {
    serde_json::from_slice(&hit.body).unwrap()
}

#[test]
fn messages_questions_and_limits_reach_a_webhook_once_each_and_a_flood_as_a_digest() {
    setup().run(async |rig| {
        let (site, _) = receiver(rig, 200).await;
        post(rig, Topic::Message, &["Tea <!channel>"]);
        let message = site.hit("/hidden-topic", 1).await;
        assert_eq!(message.header("authorization"), Some("Basic bWU6aGlkZGVuLXdvcmQ="));
        assert_eq!(body(&message)["message"], "Tea <!channel>");
        assert_eq!(body(&message)["text"], "Silica has a message\nTea &lt;!channel&gt;");
        assert_eq!([&body(&message)["unfurl_links"], &body(&message)["flags"]], [&json!(false), &json!(4)]);
        assert!(rig.model.seen().is_empty());

        rig.model.script(steps([call("network", json!({"action": "get", "url": site.at("/page")}))]));
        rig.tell("curator", "Look.").await;
        let (id, question) = (rig.question().await.id, body(&site.hit("/", 2).await));
        assert_eq!((&question["kind"], &question["being"]), (&json!("question"), &json!("curator")));
        assert!(question["message"].as_str().unwrap().contains(&format!("silica approvals allow {id}")));
        rig.answer(Ruling::deny()).await;
        rig.idle().await;

        let unheard = body(&site.hit("/", 3).await);
        assert!(unheard["message"].as_str().unwrap().starts_with("done\n\n(Failed calls in turn"));
        rig.wait_for("notification_sent", 3).await;
        rig.restart().await;
        post(rig, Topic::Limit, &["a", "b", "c", "d", "e", "f"]);
        assert_eq!(body(&site.hit("/", 4).await)["title"], "Silica has 6 things for you");
        assert!(!is_in_log(rig, "hidden"));
    });
}

#[test]
fn ntfy_gets_markdown_in_parts_and_the_test_says_what_went_wrong() {
    setup().setting("notify_format", "ntfy").run(async |rig| {
        let unset = rig.engine().run(TestNotification {}).await.unwrap_err();
        assert!(unset.message.contains("silica secret set NOTIFY_URL"), "{unset}");
        let (site, status) = receiver(rig, 403).await;
        let refused = rig.engine().run(TestNotification {}).await.unwrap_err();
        assert_eq!(
            (refused.code, refused.message.as_str()),
            (ErrorCode::Failed, "127.0.0.1 answered 403 Forbidden")
        );
        status.store(200, SeqCst);
        assert_eq!(rig.engine().run(TestNotification {}).await.unwrap().host, "127.0.0.1");

        rig.crash_after(|record| record.is::<NotificationPartSent>());
        post(rig, Topic::Failure, &[&("日".repeat(3000) + " ![a](https://a.example)")]);
        rig.wait_for("notification_sent", 1).await;
        let parts = site.hits("/").split_off(2);
        assert_eq!(
            ["title", "priority", "markdown"].map(|name| parts[1].header(name).unwrap()),
            ["Silica reports a failure (2/3)", "high", "yes"]
        );
        assert!(parts.iter().all(|part| part.body.len() <= 4096));
        assert_eq!(
            String::from_iter(parts.iter().map(Hit::text)),
            "日".repeat(3000) + " [a](https://a.example)"
        );
    });
}

#[test]
fn a_timers_question_has_a_link_and_its_message_arrives_whole_under_its_name() {
    setup().setting("public_url", "https://silica.example.org").run(async |rig| {
        let ((site, _), digest) = (receiver(rig, 200).await, "- **A story**\n".repeat(700) + "End");
        rig.model.script(steps([
            call("network", json!({"action": "get", "url": site.at("/page")})),
            say(&digest),
        ]));
        rig.call("timer", json!({"action": "create", "name": "Digest", "message": "Go", "interval": 3600}))
            .await;
        rig.clock.advance(Duration::from_secs(3600));
        let (id, question) = (rig.question().await.id, body(&site.hit("/hidden", 1).await));
        let link = format!("https://silica.example.org/overview#question-{id}");
        assert_eq!(
            [&question["title"], &question["link"]],
            ["Digest: curator has a question", link.as_str()]
        );
        assert!(question["message"].as_str().unwrap().contains(&link));
        rig.answer(Ruling::allow()).await;
        let message = body(&site.hit("/hidden", 2).await);
        assert_eq!([&message["title"], &message["message"]], ["Digest", digest.as_str()]);
        let sent = rig.events("data_sent").await;
        assert!(sent.iter().any(|it| it.data["way"] == "notification" && it.data["destination"] == site.url));
    });
}

#[test]
fn a_retry_waits_as_long_as_the_receiver_asks() {
    setup().run(async |rig| {
        let site = Site::start(|_| Reply::new(429, "text/plain", "").header("retry-after", "7200")).await;
        rig.core()
            .secrets
            .set("NOTIFY_URL", Some(Stored { value: site.at("/"), hosts: Vec::new() }))
            .unwrap();
        post(rig, Topic::Message, &["Tea"]);
        let failed = rig.wait_for("notification_failed", 1).await.remove(0);
        assert_eq!(failed.data["retry_at"], json!(failed.time + Duration::from_secs(7200)));
        rig.clock.advance(Duration::from_secs(7000));
        rig.restart().await;
        rig.ask("curator", "Hello").await;
        assert_eq!(site.hits("/").len(), 1);
        rig.clock.advance(Duration::from_secs(200));
        site.hit("/", 2).await;
    });
}

#[test]
fn retries_back_off_outlive_a_restart_and_end() {
    setup().run(async |rig| {
        let (site, status) = receiver(rig, 503).await;
        post(rig, Topic::Message, &["first"]);
        for attempt in 1..80 {
            rig.wait_for("notification_failed", attempt).await;
            if attempt == 4 {
                rig.restart().await;
            }
            rig.clock.advance(Duration::from_secs(3600));
        }
        let failures = rig.wait_for("notification_failed", 80).await;
        let wait = |n: usize| {
            serde_json::from_value::<Option<silica_events::Timestamp>>(failures[n].data["retry_at"].clone())
                .unwrap()
                .map(|at| at.since(failures[n].time).as_secs())
        };
        assert_eq!([0, 1, 2, 78, 79].map(wait), [Some(2), Some(6), Some(18), Some(3600), None]);
        let notices = rig.engine().run(ListNotices::default()).await.unwrap().items;
        assert!(notices[1].text.contains("given up: 127.0.0.1 answered 503"), "{notices:?}");

        status.store(200, SeqCst);
        post(rig, Topic::Message, &["second"]);
        assert_eq!(rig.wait_for("notification_sent", 1).await.len(), 1);
        assert_eq!(body(site.hits("/").last().unwrap())["message"], "second");
        assert!(!is_in_log(rig, "hidden"));
    });
}

#[test]
fn what_a_crash_cuts_off_is_sent_again_with_the_same_key() {
    setup().run(async |rig| {
        let (site, _) = receiver(rig, 200).await;
        rig.crash_before(|record| record.is::<NotificationSent>());
        post(rig, Topic::Message, &["once"]);
        rig.wait_for("notification_sent", 1).await;
        let keys: Vec<_> =
            site.hits("/").iter().map(|hit| hit.header("idempotency-key").unwrap().to_owned()).collect();
        assert!(keys.len() == 2 && keys[0] == keys[1], "{keys:?}");
    });
}

#[test]
fn a_password_in_the_setting_is_refused_without_being_repeated() {
    let refused =
        silica_core::settings::Settings::default().set("notify", &json!("http://me:hidden@localhost/t"));
    let message = refused.unwrap_err().message;
    assert!(message.contains("silica secret set") && !message.contains("hidden"), "{message}");
}

#[test]
fn a_notice_is_sent_after_the_notifier_is_killed() {
    setup().run(async |rig| {
        let (site, _) = receiver(rig, 200).await;
        kill_loop(rig.core(), "notifier").await;
        post(rig, Topic::Message, &["Tea"]);
        assert_eq!(body(&site.hit("/hidden-topic", 1).await)["message"], "Tea");
    });
}

#[test]
fn a_full_disk_is_notified_while_it_lasts_and_when_it_has_ended() {
    setup().run(async |rig| {
        let (site, _) = receiver(rig, 200).await;
        rig.core().log.inject_fault(Some(silica_events::log::Fault::Write));
        rig.engine().ask("curator", "Hello.").await.unwrap_err();
        let message = body(&site.hit("/hidden-topic", 1).await);
        assert_eq!(message["title"], "Silica has stopped acting");
        rig.core().log.inject_fault(None);
        for hit in 2.. {
            if site.hit("/hidden-topic", hit).await.text().contains("nothing was lost") {
                break;
            }
        }
    });
}
