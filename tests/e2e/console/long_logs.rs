//! What keeps pages quick in a long log hides nothing, and changes no answer.

use silica::commands::{BoardHistory, CreateBoard, Undo};
use silica_events::{Draft, NoticePosted, ProjectSelected, Stream, Topic};
use silica_tests::*;

use super::{Served, assert_has};

#[test]
fn each_step_of_a_long_history_is_the_board_as_it_was_and_can_be_undone() {
    Setup::default().run(async |rig| {
        let project = rig.engine().run(CreateBoard::new("Plan")).await.unwrap().id;
        let rename = |heading: String| json!({"project_id": "Plan", "cardId": "Card", "content": heading});
        rig.call("add_card", json!({"project_id": "Plan", "columnName": "To Do", "heading": "Card"})).await;
        for step in 3..=280 {
            rig.call("update_card", rename(format!("as of {step}"))).await;
        }
        rig.restart().await;
        let folder = rig.core().home.cache().join("snapshots");
        let stream = Stream::Project(project);
        assert_eq!(std::fs::read_dir(folder.join(format!("{stream}.milestones"))).unwrap().count(), 2);
        assert!(folder.join(format!("{stream}.snapshot")).exists());

        let (site, history) =
            (Served::of(rig).await, rig.engine().run(BoardHistory::new("Plan")).await.unwrap());
        for step in [1, 2, 3, 279, 280].into_iter().chain(120..132) {
            let shown = site.run("board.show", json!({"project": "Plan", "step": step})).await;
            let change = &history.items[step - 1];
            assert_eq!(json!([shown["step"], shown["steps"], shown["change"]]), json!([step, 280, change]));
            assert_eq!(site.run("board.show", json!({"project": "Plan", "at": change.seq})).await, shown);
            if step > 2 {
                assert_eq!(shown["board"]["columns"][0]["cards"][0]["content"], format!("as of {step}"));
            }
        }
        for step in [0, 281] {
            let refused = site.run("board.show", json!({"project": "Plan", "step": step})).await;
            assert_eq!(refused["error"]["message"], format!("the board has steps 1 to 280, not {step}"));
        }
        rig.engine().run(Undo::new(history.items[279].cause.unwrap())).await.unwrap();
        assert_has(&site.page("/boards/Plan").await, &["as of 279"]);
    });
}

#[test]
fn many_boards_are_listed_in_pages() {
    Setup::default().run(async |rig| {
        for number in 0..25 {
            rig.engine().run(CreateBoard::new(format!("Plan {number}"))).await.unwrap();
        }
        let site = Served::of(rig).await;
        assert_has(&site.page("/boards").await, &[">Plan 24<", ">Plan 1<", "?offset=24"]);
        let rest = site.page("/boards?offset=24").await;
        assert_eq!((rest.matches(">Plan ").count(), rest.contains(">Plan 0<")), (1, true));
    });
}

#[test]
fn the_timeline_of_a_quiet_being_leads_past_the_events_of_others() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        let [quiet, busy] =
            ["Ada", "curator"].map(|name| Stream::Being(rig.core().find_being(name).unwrap().id));
        let add = |stream| {
            rig.core().log.append_one(Draft::new(stream, ProjectSelected { project: None })).unwrap()
        };
        let mut wanted = Vec::new();
        for _ in 0..210 {
            wanted.insert(0, json!(add(quiet)));
            (0..60).for_each(|_| _ = add(busy));
        }
        let (site, mut found) = (Served::of(rig).await, Vec::new());
        let mut filter = json!({"being": "Ada", "kind": "project_selected"});
        for _ in 0..3 {
            let page = site.run("events.timeline", filter.clone()).await;
            found.extend(page["items"].as_array().unwrap().iter().map(|event| event["seq"].clone()));
            (filter["before"], filter["heads"]) = (page["next"].clone(), page["heads"].clone());
        }
        assert_eq!((found, &filter["before"]), (wanted, &Value::Null));
        assert_has(&site.page("/audit?being=Ada").await, &["heads="]);
        assert_has(
            &site.page("/audit?being=Ada&before=50&heads=1-1-1-1-1").await,
            &["are not those of a page"],
        );
    });
}

#[test]
fn every_message_of_a_full_inbox_can_be_reached_and_all_marked_at_once() {
    Setup::default().run(async |rig| {
        let post = |number| {
            let notice =
                NoticePosted { being: None, topic: Topic::Message, text: format!("number {number}.") };
            rig.core().log.append_one(Draft::new(Stream::Inbox, notice)).unwrap()
        };
        let (posted, site) = (Vec::from_iter((0..40).map(post)), Served::of(rig).await);
        let listed = async |params| {
            let notices = site.run("inbox.list", params).await;
            Value::from_iter(notices["items"].as_array().unwrap().iter().map(|notice| notice["id"].clone()))
        };
        assert_eq!(listed(json!({})).await, json!(posted));
        assert_eq!(listed(json!({"latest": 2, "before": posted[5]})).await, json!(posted[3..5]));
        site.run("inbox.read_all", json!({"through": posted[37]})).await;
        assert_eq!(listed(json!({})).await, json!(posted[38..]));

        let earlier = format!("?before={}", posted[10]);
        assert_has(&site.page("/inbox").await, &["number 39.", "number 10.", &earlier]);
        let rest = site.page(&format!("/inbox{earlier}")).await;
        assert_eq!((rest.matches("<p>number").count(), rest.contains("number 0.")), (10, true));
    });
}
