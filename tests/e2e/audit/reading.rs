//! What a reader of the report is told, and what the report says that it leaves out.

use std::time::Duration;

use silica::{
    Timestamp,
    commands::{Ask, Backup, ExportUsage, ListSent, Ruling, ShowUsage, Summarise},
};
use silica_tests::{
    site::{Reply, Site},
    *,
};

use super::{handover::setup, sent::rows, turn_of, write};
use crate::cli::binary::Binary;

async fn report(rig: &Rig, asked: Value) -> String {
    rig.engine().run(serde_json::from_value::<Summarise>(asked).unwrap()).await.unwrap().html()
}

#[track_caller]
fn tells(report: &str, sentences: &[&str]) {
    for sentence in sentences {
        assert!(report.contains(sentence), "no {sentence} in {report}");
    }
}

#[test]
fn a_backup_from_the_middle_of_a_request_says_what_it_does_not_know() {
    setup().run(async |rig| {
        rig.ask("curator", "Hello.").await;
        rig.model.script(|_| http(400, "no"));
        rig.engine().ask("curator", "Fail.").await.unwrap_err();
        let ended = rig.model.seen().len();
        rig.model.script(|_| Say::Stall(Vec::new()));
        rig.tell("curator", "Think long.").await;
        rig.model.asked(ended + 1).await;
        rig.engine().run(Backup::new(rig.files.join("week.backup"))).await.unwrap();

        let reserved =
            rig.events("cost_reserved").await.pop().unwrap().data["cost"]["money_nanos"].as_f64().unwrap()
                / 1e9;
        let words =
            ["audit", "report", "--format", "html", "--until", "2200-01-01", "--backup", "week.backup"];
        tells(
            &Binary::beside(rig).stdout(&words).await,
            &[
                &format!("$0.0100 (US dollars), for {ended} requests"),
                &format!("{} of the requests failed at no cost", ended - 1),
                "before the answer to 1 more request, whose cost is not included",
                &format!("${reserved:.4} were set aside"),
                "the rest of the period is not covered",
            ],
        );
        let all: ShowUsage = serde_json::from_value(json!({"all": true})).unwrap();
        assert_eq!(rig.engine().run(all.clone()).await.unwrap().reserved.unwrap().cost, Some(reserved));
        let csv = rig.engine().run(ExportUsage(all)).await.unwrap().text;
        assert!(csv.ends_with(&format!(",1,{reserved:.9}\r\n")), "{csv}");
    });
}

#[test]
fn files_that_went_into_prompts_are_named_and_no_others() {
    Setup::default().run(async |rig| {
        rig.ask("curator", "Hello.").await;
        tells(&report(rig, json!({})).await, &["No file is known to have been in a prompt."]);
        let folder = rig.files.canonicalize().unwrap();
        for name in ["pay.csv", "letter.txt", "own.txt", "copied.txt", "AGENTS.md"] {
            std::fs::write(folder.join(name), format!("The text of {name}.")).unwrap();
        }
        let disk = |action: &str, name: &str| ("disk", json!({"action": action, "path": folder.join(name)}));
        rig.grant("curator", "filesystem", folder.display()).await;
        rig.call("disk", disk("read", "own.txt").1).await;
        let copy = ("disk", json!({"action": "copy", "path": folder.join("copied.txt"), "to": "copy.txt"}));
        let read = disk("read", "pay.csv");
        turn_of(rig, "curator", [read.clone(), read.clone(), disk("read", "missing.txt"), copy]).await;
        turn_of(rig, "curator", [read]).await;
        let ask = json!({"message": "See.", "attachments": [folder.join("letter.txt")], "dir": folder});
        rig.engine().run(serde_json::from_value::<Ask>(ask).unwrap()).await.unwrap();

        let listed = rows(rig, "Files that went to a model in prompts").await;
        let told = Vec::from_iter(listed.iter().map(|row| json!([row[1], row[3], row[4]])));
        let row = |name: &str, how: &str, times: &str, permits: &str| {
            json!([format!("{}\n{how}", folder.join(name).display()), times, permits])
        };
        assert_eq!(told[0], row("pay.csv", "Read by the being, whole or in part", "2", "P1, P2"));
        assert_eq!(told[2], row("letter.txt", "Attached to a message", "1", "P1"));
        assert!(
            told.len() == 3 && listed[1][1].ends_with("AGENTS.md\nRead for the being's instructions"),
            "{told:?}"
        );
        let was_sent =
            |name: &str| rig.model.seen().iter().any(|it| it.mentions(&format!("The text of {name}.")));
        assert_eq!(
            ["pay.csv", "letter.txt", "AGENTS.md", "own.txt", "copied.txt"].map(was_sent),
            [true, true, true, false, false]
        );
        tells(&report(rig, json!({})).await, &["held content from 3 files: AGENTS.md, letter.txt, pay.csv."]);
    });
}

#[test]
fn an_answer_says_what_it_covered_and_a_file_how_often_it_was_uploaded() {
    Setup::default().run(async |rig| {
        let site = Site::start(|_| Reply::text("ok")).await;
        rig.call("disk", write("pay.csv", "ada,9000")).await;
        rig.model.script(steps([call(
            "network",
            json!({"action": "upload", "url": site.url, "path": "pay.csv"}),
        )]));
        for ruling in [Ruling::allow(), Ruling::allow().remembered("always")] {
            rig.tell("curator", "Go.").await;
            rig.answer(ruling).await;
            rig.idle().await;
        }
        let report = report(rig, json!({})).await;
        let call = rig.events("tool_called").await[1].seq;
        let permits = rows(rig, "Who allowed it").await;
        let answers = permits.iter().map(|row| row[2].as_str()).filter(|how| how.starts_with("approved"));
        let once = format!("approved once, when asked, for one call of the tool network, in event {call}");
        assert_eq!(
            Vec::from_iter(answers),
            [once.as_str(), "approved when asked, and remembered as a standing grant"]
        );
        tells(
            &report,
            &[&format!("2 file uploads: pay.csv to {} (2 times).", site.url.replace("http://", ""))],
        );
    });
}

#[test]
fn dates_are_read_and_written_in_the_zone_that_is_asked_for() {
    setup().run(async |rig| {
        // 2025-03-03, at 20:00 in UTC, which is the next morning in Tokyo.
        rig.clock.set(Timestamp(1_741_032_000_000));
        rig.ask("curator", "Hello.").await;
        rig.clock.advance(Duration::from_secs(3 * 24 * 3600));
        let day = |zone: &str| json!({"since": "2025-03-04", "until": "2025-03-04", "zone": zone});
        let period = "From 2025-03-04 00:00:00 to 2025-03-04 23:59:59, in the time zone Asia/Tokyo";
        tells(&report(rig, day("Asia/Tokyo")).await, &[period, "$0.0100", ">2025-03-04</td>"]);
        for (zone, count) in [("Asia/Tokyo", 1), ("UTC", 0)] {
            let listed =
                rig.engine().run(serde_json::from_value::<ListSent>(day(zone)).unwrap()).await.unwrap();
            let used =
                rig.engine().run(serde_json::from_value::<ShowUsage>(day(zone)).unwrap()).await.unwrap();
            assert_eq!((listed.items.len() as u64, used.total.figures.total_tokens), (count, count * 1000));
        }
        let on_mars: Summarise = serde_json::from_value(day("Mars/Olympus")).unwrap();
        assert!(rig.engine().run(on_mars).await.unwrap_err().message.contains("Mars/Olympus"));
        let mistyped = || json!({"sinse": "7d"});
        for refusal in [
            serde_json::from_value::<ListSent>(mistyped()).unwrap_err(),
            serde_json::from_value::<ShowUsage>(mistyped()).unwrap_err(),
            serde_json::from_value::<Summarise>(mistyped()).unwrap_err(),
        ] {
            assert!(refusal.to_string().contains("sinse"));
        }
    });
}
