//! Setting a timer asks for its permissions, and it can be changed afterwards.

use silica::commands::{ListRemembered, Ruling, Undo};
use silica_tests::site::{Reply, Site};

use super::*;
use crate::cli::binary::Binary;

#[test]
fn setting_a_timer_asks_now_so_that_its_run_need_not() {
    Setup::default().run(async |rig| {
        let site = Site::start(|_| Reply::text("news")).await;
        rig.being("Ada").await;
        for (being, path, ruling) in [
            ("curator", "/a", Ruling::allow()),
            ("Ada", "/b", Ruling::allow()),
            ("Ada", "/c", Ruling::deny()),
        ] {
            let (url, is_allowed) = (site.at(path), path != "/c");
            let timer =
                json!({"at": "every day at 7", "message": format!("Sum up {url}."), "being_id": being});
            rig.model.script(steps([call("timer", creation(timer))]));
            rig.tell("curator", &format!("A digest of {url} each morning, please.")).await;
            assert_eq!(rig.answer(ruling).await.resource, url);
            rig.idle().await;
            let created = rig.model.last().results()[0]["result"].clone();
            assert_eq!(created["needs"][0]["allowed"], is_allowed, "{created}");

            let id = created["id"].as_str().unwrap().parse().unwrap();
            rig.model.script(steps([call("network", json!({"action": "get", "url": url}))]));
            next_run(rig, id).await;
            assert_eq!(site.hits(path).len(), usize::from(is_allowed));
            act(rig, "delete", id).await;
        }
        assert_eq!(rig.events("approval_requested").await.len(), 3);
    });
}

#[test]
fn an_edit_keeps_the_rest_and_can_be_undone() {
    Setup::default().setting("time_zone", "UTC").run(async |rig| {
        rig.clock.set(time("2027-05-01T08:00:00Z"));
        let id = create(rig, json!({"at": "every day at 9", "name": "pills", "script": "return 1"})).await;
        next_run(rig, id).await;
        let before = list(rig).await;
        let edit = |mut change: Value| {
            (change["action"], change["timer_id"]) = ("update".into(), "pills".into());
            change
        };
        let mut calls = Vec::new();
        for (change, next) in [
            (json!({"message": "Two pills."}), "2027-05-02T09:00:00Z"),
            (json!({"timezone": "Asia/Tokyo"}), "2027-05-02T09:00:00+09:00"),
            (json!({"at": "every day at 20:00", "script": ""}), "2027-05-01T20:00:00+09:00"),
        ] {
            assert_eq!(rig.call("timer", edit(change)).await["next_firing"], next);
            calls.extend(rig.events("timer_set").await.pop().unwrap().cause);
        }
        assert!(rig.try_call("timer", edit(json!({"message": "No.", "at": "whenever"}))).await.is_err());
        assert_eq!(
            (&list(rig).await[0]["message"], &list(rig).await[0]["script"]),
            (&json!("Two pills."), &Value::Null)
        );
        for call in calls.into_iter().rev() {
            rig.engine().run(Undo::new(call)).await.unwrap();
        }
        assert_eq!(list(rig).await, before);

        act(rig, "pause", id).await;
        assert_eq!(
            rig.call("timer", edit(json!({"cron": "0 10 * * *", "message": "New."}))).await["status"],
            "paused"
        );
        assert_eq!(act(rig, "resume", id).await["next_firing"], "2027-05-01T10:00:00Z");
        assert_eq!(next_run(rig, id).await.firings, 2);
        assert!(rig.model.last().opening().ends_with("New."));
    });
}

#[test]
fn the_command_sets_grants_edits_pauses_and_deletes() {
    Setup::default().run(async |rig| {
        let message = format!("Append the date to {}.", rig.files.join("log.md").display());
        let silica = Binary::beside(rig);
        let added =
            silica.run(&["timer", "add", &message, "--at", "every day at noon", "--name", "log"]).await;
        assert!(
            added.stdout.contains("T12:00:00") && added.stderr.contains("need writing"),
            "{}",
            added.stderr
        );
        let edited = silica.json(&["timer", "edit", "log", "--cron", "0 22-2 * * *", "--allow"]).await;
        assert_eq!(edited[0]["schedule"], "cron 0 22-2 * * *");
        assert_eq!(list(rig).await[0]["needs"][0]["allowed"], true);
        for (action, status) in [("pause", "paused"), ("resume", "active"), ("delete", "deleted")] {
            assert_eq!(silica.json(&["timer", action, "log"]).await[0]["status"], status);
        }
        assert_eq!(silica.run(&["timer", "pause", "log"]).await.code, Some(1));
        rig.wait_for("answer_revoked", 1).await;
    });
}

#[test]
fn an_edit_asks_again_for_what_was_denied_or_would_have_lapsed() {
    Setup::default().run(async |rig| {
        let edit = |at: &str| json!({"action": "update", "timer_id": "news", "at": at});
        let timer = json!({"at": "in 1 day", "name": "news", "message": "Read https://news.example/feed"});
        for (arguments, ruling, is_allowed) in [
            (creation(timer), Ruling::deny(), false),
            (edit("in 2 days"), Ruling::allow().remembered("7d"), true),
            (edit("in 1 month"), Ruling::deny(), false),
            (edit("every day at 7"), Ruling::allow(), true),
        ] {
            rig.model.script(steps([call("timer", arguments)]));
            rig.tell("curator", "See to https://news.example/feed").await;
            rig.answer(ruling).await;
            rig.idle().await;
            assert_eq!(list(rig).await[0]["needs"][0]["allowed"], is_allowed);
        }
        assert_eq!(rig.events("grant_added").await.pop().unwrap().data["expires"], Value::Null);
    });
}

#[test]
fn a_grant_lasts_as_long_as_some_timer_needs_it() {
    Setup::default().run(async |rig| {
        let url = |name: &str| format!("https://news.example/{name}");
        let granted = async |rig: &Rig| {
            let all = rig.engine().run(ListRemembered {}).await.unwrap().items;
            Vec::from_iter(all.into_iter().rev().map(|it| it.scope.resource))
        };
        let other = create(rig, hourly()).await;
        let timer = json!({"at": "in 30 days", "name": "news", "needs": [url("a"), url("b"), url("c")]});
        rig.model.script(steps([call("timer", creation(timer))]));
        rig.tell("curator", &format!("See to {}, {} and {}", url("a"), url("b"), url("c"))).await;
        rig.answer(Ruling::allow()).await;
        rig.question().await;
        // The first grant has no timer yet, and stays all the same.
        act(rig, "delete", other).await;
        rig.restart().await;
        rig.answer(Ruling::allow()).await;
        // What the user gives as a reason doesn't decide how long a grant lasts.
        rig.answer(Ruling::allow().remembered("always").because("while a timer needs it")).await;
        rig.idle().await;
        rig.model.script(|_| say("done"));
        assert_eq!(granted(rig).await, ["a", "b", "c"].map(url));

        let second = create(rig, json!({"at": "in 1 day", "needs": [url("b")]})).await;
        rig.call("timer", json!({"action": "update", "timer_id": "news", "needs": [url("c")]})).await;
        rig.wait_for("answer_revoked", 1).await;
        assert_eq!(granted(rig).await, ["b", "c"].map(url));
        next_run(rig, second).await;
        rig.call("timer", json!({"action": "delete", "timer_id": "news"})).await;
        rig.restart().await;
        assert_eq!(granted(rig).await, [url("c")]);
    });
}
