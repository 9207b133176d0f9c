//! A timer's script wakes the model only if it finds something.

use parking_lot::Mutex;
use silica_tests::site::{Reply, Site};

use super::*;

#[test]
fn a_watched_page_costs_a_model_call_only_when_it_has_changed() {
    Setup::default().setting("limits.timer_failures", 1).run(async |rig| {
        let page = Arc::new(Mutex::new((200, "calm")));
        let served = Arc::clone(&page);
        let site = Site::start(move |_| {
            let (status, text) = *served.lock();
            Reply::new(status, "text/plain", text)
        })
        .await;
        let script = format!(
            r#"const got = tools.call("network", {{action: "get", url: "{}"}});
            if (!got.ok || got.result.status != 200) throw new Error("the site is down");
            const text = JSON.stringify(got.result).includes("storm") ? "storm" : "calm";
            if (text != (state.last ?? "calm")) {{ state.last = text; return `now ${{text}}`; }} // a last comment"#,
            site.at("/weather")
        );
        rig.being("Ada").await;
        let timer = json!({"interval": 600, "repeat": true, "script": script, "being_id": "Ada"});
        let created = rig.call("timer", creation(timer)).await;
        assert_eq!((&created["needs"][0]["resource"], &created["needs"][0]["allowed"]), (&json!(site.at("/weather")), &json!(false)));
        rig.grant("Ada", "network", &site.url).await;
        let id = created["id"].as_str().unwrap().parse().unwrap();
        for (now, requests, told) in [
            ((200, "calm"), 0, 0),
            ((200, "storm"), 1, 1),
            ((200, "storm"), 1, 1),
            ((503, "down"), 1, 2),
            ((503, "down"), 1, 2),
            ((200, "storm"), 1, 2),
            ((200, "calm"), 2, 3),
        ] {
            *page.lock() = now;
            rig.restart().await;
            next_run(rig, id).await;
            let notices = notices(rig).await;
            assert_eq!((rig.model.seen().len(), notices.len()), (requests, told), "{now:?}: {notices:?}");
        }
        let last = rig.model.last();
        assert!(last.opening().contains("now calm") && last.opening().contains("The last run's result:\ndone"));
        assert_eq!(last.messages().len(), 2);

        let broken = creation(json!({"interval": 60, "script": "\nreturn ("}));
        let error = rig.try_call("timer", broken).await.unwrap_err();
        assert!(error.message.contains("SyntaxError"), "{error:?}");
    });
}

#[test]
fn a_finding_wakes_the_model_once_wherever_the_engine_crashes() {
    at_every_crash_point(Setup::default, async |rig| {
        let id = create(rig, json!({"interval": 60, "script": "return ['news']"})).await;
        rig.arm();
        assert!(next_run(rig, id).await.has_ended());
        assert_eq!(notices(rig).await, ["done"]);
        assert!(rig.model.last().opening().contains(r#"["news"]"#));
    });
}
