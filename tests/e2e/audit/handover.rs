//! What an auditor does with a home or a backup: ask for costs and a report, and change nothing.

use std::{
    collections::BTreeMap,
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    path::Path,
    time::Duration,
};

use silica::{
    Hash, Timestamp,
    commands::{Backup, ExportUsage, ShowUsage, Summarise, Verify},
};
use silica_tests::{
    site::{Reply, Site},
    *,
};

use super::{files_in, sent::sha256, write};
use crate::cli::binary::Binary;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// 2025-03-03, at noon in UTC.
const MONDAY: Timestamp = Timestamp(1_741_003_200_000);

/// Each request costs a cent.
pub(super) fn setup() -> Setup {
    let billed = |_: &Seen| {
        let Say::Chunks(mut chunks) = say("done") else { panic!("not a stream") };
        chunks[0]["usage"] = json!({"prompt_tokens": 900, "completion_tokens": 100});
        Say::Chunks(chunks)
    };
    let prices = Setup::new(billed).setting("AIClients.Default.InputPrice", 10);
    prices.setting("AIClients.Default.OutputPrice", 10).setting("time_zone", "UTC").env("TZ", "UTC")
}

/// The curator makes two requests on Monday, one of them for a new project. On Tuesday there are two in a
/// conversation and one in that project. A file is uploaded.
async fn two_days(rig: &mut Rig) -> Site {
    rig.clock.set(MONDAY);
    let site = Site::start(|_| Reply::text("ok")).await;
    rig.being("ada").await;
    rig.call("project", json!({"action": "create", "name": "=Roof", "members": ["ada"]})).await;
    rig.idle().await;
    rig.ask("curator", "Hello.").await;
    rig.clock.advance(DAY);
    for mut ask in [
        json!({"conversation": "tax"}),
        json!({"conversation": "tax"}),
        json!({"being": "ada", "project": "=Roof"}),
    ] {
        ask["message"] = "Go on.".into();
        rig.engine().run(serde_json::from_value::<silica::commands::Ask>(ask).unwrap()).await.unwrap();
    }
    rig.grant("ada", "network", &site.url).await;
    rig.call_as("ada", "disk", write("<b>pay.csv", "ada,9000")).await.unwrap();
    rig.call_as("ada", "network", json!({"action": "upload", "url": site.at("/in"), "path": "<b>pay.csv"}))
        .await
        .unwrap();
    site
}

#[test]
fn usage_is_for_any_period_project_or_conversation_and_gives_csv() {
    setup().run(async |rig| {
        two_days(rig).await;
        rig.clock.advance(DAY * 500);
        rig.ask("curator", "Much later.").await;
        for (asked, cents) in [
            (json!({}), 1),
            (json!({"all": true}), 6),
            (json!({"until": "2025-03-03"}), 2),
            (json!({"since": "2025-03-04", "until": "2025-03-04"}), 3),
            (json!({"since": "2025-03-01", "being": "ada"}), 1),
            (json!({"project": "=Roof"}), 2),
            (json!({"conversation": "tax"}), 2),
            (json!({"conversation": "tax", "time_range": "week"}), 0),
        ] {
            let used =
                rig.engine().run(serde_json::from_value::<ShowUsage>(asked.clone()).unwrap()).await.unwrap();
            let figures = used.total.figures;
            assert_eq!(
                (figures.total_tokens, figures.cost),
                (cents * 1000, Some(cents as f64 / 100.0)),
                "{asked}"
            );
        }
        let tuesday = serde_json::from_value(json!({"since": "2025-03-04", "until": "2025-03-04"})).unwrap();
        let csv = rig.engine().run(ExportUsage(tuesday)).await.unwrap().text;
        let rows = Vec::from_iter(csv.lines());
        assert!(
            rows.len() == 3 && rows[0].starts_with("date,being,project,conversation,model,requests,"),
            "{csv}"
        );
        assert_eq!(
            rows[1],
            "2025-03-04,curator,,tax,test,2,1800,200,2000,0.020000000,0.000000000,0,0,0.000000000"
        );
        assert!(rows[2].starts_with("2025-03-04,ada,'=Roof,"), "{csv}");
    });
}

/// The content and the time of change of each file.
fn contents(home: &Path) -> BTreeMap<std::path::PathBuf, (Hash, i64)> {
    let of = |path: &Path| (Hash::of(&std::fs::read(path).unwrap()), path.metadata().unwrap().ctime_nsec());
    files_in(home).into_iter().filter(|path| path.is_file()).map(|path| (path.clone(), of(&path))).collect()
}

fn chmod(mode: &str, folder: &Path) {
    assert!(std::process::Command::new("chmod").args(["-R", mode]).arg(folder).status().unwrap().success());
}

#[test]
fn looking_changes_nothing_and_works_on_a_read_only_home_and_on_a_backup() {
    setup().run(async |rig| {
        let (site, backup) = (two_days(rig).await, rig.files.join("week.backup"));
        rig.engine().run(Backup::new(&backup)).await.unwrap();
        let request = rig.events("model_requested").await[1].seq.to_string();
        std::fs::write(rig.files.join("rules.json"), "[]").unwrap();
        let head = rig.engine().run(Verify::default()).await.unwrap().head_hash.to_string();
        let mut silica = Binary::instead_of(rig).await;
        let scratch = rig.files.join("scratch");
        std::fs::create_dir(&scratch).unwrap();
        silica.environment.insert("TMPDIR".to_owned(), scratch.display().to_string());

        let before = contents(&rig.home);
        let report = silica.stdout(&["audit", "report", "--format", "html"]).await;
        assert_eq!(contents(&rig.home), before);
        let hash = sha256("ada,9000").unwrap().to_string();
        for told in
            [&head, "The log is whole", "$0.0500", &hash, &site.at("/in"), "&lt;b&gt;pay.csv", "user-0 (api)"]
        {
            assert!(report.contains(told), "no {told} in {report}");
        }
        assert!(
            ["<script", "href=", "src=", "<b>pay"].iter().all(|markup| !report.contains(markup)),
            "{report}"
        );

        // Root may write to any file, so the commands then run as another user, who may not reach the program's path.
        let root = rig.files.parent().unwrap().to_owned();
        let built = Path::new(silica.command(&[]).as_std().get_program()).to_owned();
        let opened = std::fs::File::open(&built).unwrap();
        let is_root = cfg!(target_os = "linux") && root.metadata().unwrap().uid() == 0;
        let program =
            if is_root { Path::new("/proc/self/fd").join(opened.as_raw_fd().to_string()) } else { built };
        chmod("a+rX", &root);
        chmod("a+w", &scratch);
        chmod("a-w", &rig.home);
        let look = async |words: &[&str]| {
            let mut command = tokio::process::Command::new(&program);
            command.args(words).env_clear().envs(&silica.environment).env("SILICA_HOME", &silica.home);
            if is_root {
                command.uid(65534).gid(65534);
            }
            let ran = command.current_dir(&silica.folder).output().await.unwrap();
            assert!(ran.status.success(), "{words:?}: {}", String::from_utf8_lossy(&ran.stderr));
            String::from_utf8(ran.stdout).unwrap()
        };
        let questions: [(&[&str], &str); 10] = [
            (&["audit", "verify"], &head),
            (&["audit", "replay"], "agrees"),
            (&["audit", "sent"], &hash),
            (&["audit", "report", "--format", "csv"], "upload"),
            (&["audit", "why", &request], "Hello."),
            (&["audit", "prompt", &request], "Hello."),
            (&["audit", "state", "ada"], "You are ada."),
            (&["audit", "what-if", "rules.json"], ""),
            (&["audit", "suggest"], ""),
            (&["usage", "--since", "2025-03-04", "--csv"], "0.020000000"),
        ];
        for (words, told) in questions {
            let in_backup = [words, &["--backup", "week.backup"]].concat();
            let (of_home, of_backup) = tokio::join!(look(words), look(&in_backup));
            assert!(of_home.contains(told) && of_backup.contains(told), "{words:?}: {of_home}\n{of_backup}");
        }
        assert!(look(&["usage", "week", "--backup", "week.backup"]).await.contains("$0.0500"));
        chmod("u+w", &rig.home);
        assert_eq!(std::fs::read_dir(scratch).unwrap().count(), 0);
    });
}

#[test]
fn a_report_keeps_to_its_period_and_says_when_the_log_is_not_whole() {
    setup().run(async |rig| {
        two_days(rig).await;
        let monday: Summarise = serde_json::from_value(json!({"until": "2025-03-03"})).unwrap();
        let report = rig.engine().run(monday).await.unwrap().html();
        for told in
            ["to 2025-03-03 23:59:59", "$0.0200 (US dollars), for 2 requests", "No file was uploaded."]
        {
            assert!(report.contains(told), "no {told} in {report}");
        }

        rig.ask("curator", &"A long message. ".repeat(2000)).await;
        let body = files_in(&rig.home.join("log/bodies")).remove(0);
        let honest = std::fs::read(&body).unwrap();
        std::fs::write(&body, "forged").unwrap();
        let ran = Binary::beside(rig).run(&["audit", "report", "--format", "html"]).await;
        std::fs::write(&body, honest).unwrap();
        assert!(ran.code == Some(1) && ran.stdout.contains("FAILED: the log is damaged at event"), "{ran:?}");
        assert!(!ran.stdout.contains("Head hash"));
    });
}
