//! `status` says what takes the room, and `keep_bodies_days` gives it back.

use std::{fs, time::Duration};

use silica::{
    commands::{Compact, Fate, ShowStorage, Undo},
    console::Console,
};
use silica_tests::{client::fetch, *};

use super::noise;
use crate::{cli::binary::Binary, forget::files_holding};

const DAY: Duration = Duration::from_secs(24 * 3600);

async fn read(rig: &Rig, text: &str) {
    fs::create_dir_all(rig.workspace("curator")).unwrap();
    fs::write(rig.workspace("curator").join("page"), format!("{text} {}", noise(1, 40_000))).unwrap();
    rig.model.script(steps([call("disk", json!({"action": "read", "path": "page"}))]));
    rig.ask("curator", "Read the page.").await;
}

async fn add_to_journal(rig: &Rig, entry: &str) {
    let new_text = format!("{entry}\nEND");
    rig.call(
        "disk",
        json!({"action": "replace_text", "path": "journal", "old_text": "END", "new_text": new_text}),
    )
    .await;
}

#[test]
fn old_results_are_dropped_and_what_is_recent_or_needed_stays() {
    Setup::default().setting("keep_bodies_days", 30).run(async |rig| {
        // Only `compact` is to drop anything.
        rig.stop().await;
        rig.start_quietly().await;
        read(rig, "old-words").await;
        assert_eq!(rig.engine().run(Compact::default()).await.unwrap().dropped, 0);
        let (journal, log) = (rig.workspace("curator").join("journal"), rig.home.join("log"));
        fs::write(&journal, noise(2, 10_000) + "\nEND").unwrap();
        add_to_journal(rig, "Monday").await;
        let storage = rig.engine().run(ShowStorage {}).await.unwrap();
        assert_eq!(storage.kinds[0].kind, "tool_finished", "{storage:?}");
        let status = Binary::beside(rig).stdout(&["status"]).await;
        assert!(
            ["log ", "workspaces ", "tool_finished ", "for 30 days"].iter().all(|it| status.contains(it)),
            "{status}"
        );
        let console = Console::start(rig.engine(), Some("127.0.0.1:0")).await.unwrap();
        let bearer = format!("Bearer {}", console.link().split_once("token=").unwrap().1);
        let page = fetch(console.address(), "GET /storage", &[("authorization", &bearer)], "").await;
        assert!(page.body.contains("dropped after 30 days"), "{}", page.body);

        rig.clock.advance(DAY * 31);
        let before = fs::read(&journal).unwrap();
        add_to_journal(rig, "Tuesday").await;
        let edit = rig.events("tool_called").await.last().unwrap().seq;
        read(rig, "new-words").await;
        let compacted = rig.engine().run(Compact::default()).await.unwrap();
        assert_eq!(compacted.dropped, 1);
        assert!(files_holding(&log, "old-words").is_empty() && !files_holding(&log, "new-words").is_empty());
        assert_eq!(rig.engine().run(Undo::new(edit)).await.unwrap().items[0].fate, Fate::Reversed);
        assert!(fs::read(&journal).unwrap() == before);
        rig.model.script(|_| say("done"));
        rig.ask("curator", "And now?").await;
        assert!(rig.model.last().mentions("{{dropped}}") && rig.model.last().mentions("Read the page."));
    });
}

#[test]
fn a_running_engine_drops_by_days_of_use_so_a_clock_that_jumps_ahead_loses_nothing() {
    Setup::default().setting("keep_bodies_days", 3).run(async |rig| {
        read(rig, "old-words").await;
        rig.model.script(|_| say("done"));
        let mut days = 0;
        while rig.events("forgotten").await.is_empty() {
            rig.clock.advance(if days == 0 { DAY * 365 } else { DAY });
            days += 1;
            rig.ask("curator", "Hello.").await;
        }
        let [read, dropped] = ["tool_finished", "forgotten"].map(|kind| rig.events(kind));
        let (read, dropped) = (read.await.remove(0), dropped.await.remove(0));
        assert!(dropped.time.since(read.time) >= DAY * 367, "after {days} days");
        assert_eq!(read.data["outcome"]["result"], "{{dropped}}");

        // A run under the wrong clock doesn't put off the next.
        rig.clock.set(read.time);
        rig.restart().await;
        self::read(rig, "new-words").await;
        rig.model.script(|_| say("done"));
        while rig.events("forgotten").await.len() < 2 {
            rig.clock.advance(DAY);
            rig.ask("curator", "Hello.").await;
        }
        assert!(rig.clock.now() < dropped.time);
    });
}
