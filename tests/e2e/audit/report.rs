//! The report links each call's arguments to who allowed it and to its outcome.

use std::time::Duration;

use silica::commands::{Report, Ruling};
use silica_tests::*;

use super::{turn_of, write};
use crate::cli::binary::Binary;

#[test]
fn each_call_has_its_arguments_who_allowed_it_and_its_outcome() {
    Setup::default().run(async |rig| {
        rig.being("ada").await;
        let [ruled, granted, asked, shut] =
            ["ruled", "granted", "asked", "shut"].map(|name| rig.files.join(name));
        rig.rule("filesystem", ruled.display(), "allow").await;
        rig.rule("filesystem", asked.display(), "ask").await;
        rig.grant("ada", "filesystem", granted.display()).await;
        rig.model
            .script(steps([calls([&ruled, &granted, &asked, &shut].map(|path| ("disk", write(path, "x"))))]));
        let turn = rig.tell("ada", "Go.").await;
        rig.answer(Ruling::allow().because("looks right")).await;
        rig.idle().await;

        let lines = Binary::beside(rig).json(&["audit", "report", "--being", "ada"]).await;
        let told = lines.iter().map(|call| {
            let decided = call["decisions"].as_array().unwrap().last().unwrap();
            assert_eq!((&call["turn"], &call["tool"]), (&json!(turn), &json!("disk")));
            json!([
                call["arguments"]["path"],
                decided["step"],
                decided["rule"].is_u64(),
                decided["answered_by"],
                call["outcome"]
            ])
        });
        let user = |reason: Value| json!({"user": "user-0", "channel": "api", "reason": reason});
        let expected = json!([
            [ruled, "acl", true, null, "ok"],
            [granted, "remembered", true, user(json!(null)), "ok"],
            [asked, "user", true, user(json!("looks right")), "ok"],
            [shut, "acl", false, null, "denied"],
        ]);
        assert_eq!(Value::from_iter(told), expected);

        // A page's calls have their results, though those come after the next page's calls.
        let (mut report, mut paged) = (Report::default(), Vec::new());
        (report.filter.being, report.limit, report.after) =
            (Some("ada".into()), Some(1), Some(silica::Seq::START));
        while report.after.is_some() {
            let page = rig.engine().run(report.clone()).await.unwrap();
            paged.extend(page.items.iter().map(|call| json!(call)));
            report.after = page.next;
        }
        assert_eq!(paged, lines);
    });
}

#[test]
fn it_is_for_a_project_or_a_period_and_what_a_model_wrote_stays_text() {
    Setup::default().run(async |rig| {
        rig.call("project", json!({"action": "create", "name": "P"})).await;
        rig.call("project_task", json!({"action": "create", "project_id": "P", "title": "Fly"})).await;
        rig.idle().await;
        rig.clock.advance(Duration::from_secs(7200));
        turn_of(rig, "curator", [("=cmd()", json!({"text": "a|b\n<img src=x>"}))]).await;

        let silica = Binary::beside(rig);
        let tools = async |words: &[&str]| {
            Value::from_iter(
                silica
                    .json(&[&["audit", "report"], words].concat())
                    .await
                    .iter()
                    .map(|call| call["tool"].clone()),
            )
        };
        assert_eq!(tools(&["--project", "P"]).await, json!(["project_task"]));
        assert_eq!(tools(&["--until", "1h"]).await, json!(["project", "project_task"]));
        assert_eq!(tools(&["--since", "1h"]).await, json!(["=cmd()"]));

        let csv = silica.stdout(&["audit", "report", "--since", "1h", "--format", "csv"]).await;
        assert!(csv.starts_with("call,time,being,") && csv.matches("\r\n").count() == 2, "{csv}");
        assert!(
            csv.contains(r#",'=cmd(),"{""text"":""a|b\n<img src=x>""}",none needed,unknown_tool,"#),
            "{csv}"
        );
        let markdown = silica.stdout(&["audit", "report", "--since", "1h"]).await;
        assert!(
            markdown.contains(r#"| {"text":"a\|b\\n\<img src=x\>"} |"#) && markdown.lines().count() == 5,
            "{markdown}"
        );
    });
}
