//! The one ranked search: what it finds, who finds it, and what becomes of its cache.

use std::path::{Path, PathBuf};

use silica::Seq;
use silica_events::{BeingId, Draft, MemoryWritten, Owner, OwnerErased, ProjectId, Stream};
use silica_features::{memory, search::search};
use silica_tests::{Rig, Setup, call, json, steps};

fn curator(rig: &Rig) -> BeingId {
    rig.core().find_being("curator").unwrap().id
}

fn memory(being: BeingId, content: &str) -> Draft {
    Draft::new(
        Stream::Memory(being),
        MemoryWritten { key: None, content: content.to_owned(), replaces: None },
    )
}

fn keep(rig: &Rig, content: &str) -> Seq {
    rig.core().log.append_one(memory(curator(rig), content)).unwrap()
}

async fn found(rig: &Rig, query: &str) -> Vec<Seq> {
    let hits = search(rig.core(), &[memory::collection(curator(rig))], query, 10).await.unwrap();
    hits.into_iter().map(|hit| hit.id).collect()
}

fn index_file(rig: &Rig) -> PathBuf {
    rig.home.join("cache/search/index.sqlite")
}

fn index_holds(rig: &Rig, text: &str) -> bool {
    let files = std::fs::read_dir(rig.home.join("cache/search")).unwrap();
    let mut contents = files.map(|file| std::fs::read(file.unwrap().path()).unwrap_or_default());
    contents.any(|bytes| bytes.windows(text.len()).any(|window| window == text.as_bytes()))
}

fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.file_type().unwrap().is_dir() {
            true => copy_folder(&entry.path(), &to.join(entry.file_name())),
            false => drop(std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

#[test]
fn each_query_finds_its_text_first() {
    let cases: &[(&str, &[&str])] = &[
        ("It's raining again", &["it's", "IT’S", "rained"]),
        ("The bug is in a/b.py, line 3", &["a/b.py", "b.py", "where are the bugs?"]),
        ("The Wi-Fi-Passwort is on the fridge", &["wifi", "wi-fi"]),
        ("Send it by email", &["e-mail", "E‑Mails"]),
        ("Nobody knows why", &["why?"]),
        ("Die Straße ist freitags gesperrt, für Müller auch", &["STRASSE", "muller", "Freitag"]),
        ("İzmir'de ılık bir gün", &["izmir", "ILIK"]),
        ("Ticket ＡＢＣ１２３", &["abc123"]),
        ("我们下周去北京开会", &["北京", "京", "什么时候去北京？"]),
        ("我有一只猫", &["猫", "我的猫在哪"]),
        ("東京タワーでねこを見た", &["東京", "ﾀﾜｰ", "ねこ"]),
        ("서울에서 친구를 만났다", &["서울", "친구가"]),
        ("ฉันชอบกินข้าวผัดมาก", &["ข้าวผัด"]),
        (
            "Stay NEAR the \"exit\"",
            &["NEAR", "NEAR(", "\"exit", "exit*", "-exit", "tokens:exit", "exit AND NOT"],
        ),
        ("The deployment of the billing service is on Tuesday", &["When do we deploy billing?"]),
    ];
    Setup::default().run(async |rig| {
        let ids: Vec<Seq> = cases.iter().map(|(text, _)| keep(rig, text)).collect();
        for ((_, queries), id) in cases.iter().zip(ids) {
            for query in *queries {
                assert_eq!(found(rig, query).await.first(), Some(&id), "{query}");
            }
        }
        for query in ["\"", "*", "(", "^", "\0", "", "南京", "what is the zebra?", &"é日 ".repeat(100_000)]
        {
            assert_eq!(found(rig, query).await, []);
        }
    });
}

#[test]
fn words_match_as_people_expect_and_no_further() {
    let long = format!("{} narwhal", "Nothing to see here. ".repeat(20_000));
    let cases = [
        ("Ada is allergic to nuts", "allergy"),
        ("A moth ate it", "moths"),
        ("Her mother rang", "mother"),
        ("Written in C++17", "c++"),
        ("Written in C#.", "C#"),
        ("Vitamin C", "c"),
        ("قرأت الكتاب", "كتاب"),
        ("ذهبت إلى مدرسة", "المدرسة"),
        ("הבית גדול", "בית"),
        ("יש הודעה", "ההודעה"),
        (&long, "narwhal"),
    ];
    Setup::default().run(async |rig| {
        let ids: Vec<Seq> = cases.iter().map(|(text, _)| keep(rig, text)).collect();
        for ((_, query), id) in cases.iter().zip(ids) {
            assert_eq!(found(rig, query).await, [id], "{query}");
        }
    });
}

#[test]
fn a_hit_lends_to_a_match_that_was_written_just_after_it() {
    Setup::default().run(async |rig| {
        let question = keep(rig, "Bo: which instrument do you play?");
        let answer = keep(rig, "Ada: the oboe, ever since my first year at school");
        rig.clock.advance(std::time::Duration::from_secs(3600));
        let later = keep(rig, "Ada: hello");
        assert_eq!(found(rig, "Which instrument does Ada play?").await, [question, answer, later]);
    });
}

#[test]
fn an_old_document_is_found_by_words_that_thousands_of_newer_ones_have() {
    Setup::default().run(async |rig| {
        let (being, both, rare) = (curator(rig), keep(rig, "project deadline"), keep(rig, "project zebra"));
        let alone = keep(rig, "deadline");
        for number in 0..9000 {
            rig.core()
                .log
                .append_one(memory(being, ["project plan", "deadline missed"][number % 2]))
                .unwrap();
        }
        assert_eq!([found(rig, "deadline").await[0], found(rig, "deadline unicorn").await[0]], [alone; 2]);
        assert_eq!(found(rig, "the project's deadline").await[0], both);
        assert_eq!(found(rig, "zebra project deadline").await[0], rare);
    });
}

#[test]
fn one_beings_documents_neither_show_nor_count_in_anothers_search() {
    Setup::default().run(async |rig| {
        let ada: BeingId = rig.being("ada").await.parse().unwrap();
        let own = rig.core().log.append_one(memory(ada, "the merger is in May")).unwrap();
        let ask = async || search(rig.core(), &[memory::collection(ada)], "merger", 10).await.unwrap();
        let before = ask().await;
        for _ in 0..50 {
            keep(rig, "merger merger");
        }
        assert_eq!((before.len(), before[0].id), (1, own));
        assert_eq!(ask().await, before);
    });
}

#[test]
fn a_missing_or_damaged_index_is_rebuilt() {
    let harms: [fn(&Path); 5] = [
        |file| std::fs::remove_dir_all(file.parent().unwrap().parent().unwrap()).unwrap(),
        |file| std::fs::write(file, "not a database, but long enough to be taken for one").unwrap(),
        |file| std::fs::write(file, &std::fs::read(file).unwrap()[..5000]).unwrap(),
        |file| {
            // The header and the position stay sound, so only the search itself meets this.
            let mut bytes = std::fs::read(file).unwrap();
            bytes[2 * 4096..].fill(0xAA);
            std::fs::write(file, bytes).unwrap();
        },
        |file| {
            // This byte is part of the version in the SQLite header.
            let mut bytes = std::fs::read(file).unwrap();
            bytes[62] += 1;
            std::fs::write(file, bytes).unwrap();
        },
    ];
    Setup::default().run(async |rig| {
        let id = keep(rig, "the key is under the mat");
        for harm in harms {
            assert_eq!(found(rig, "mat").await, [id]);
            rig.stop().await;
            harm(&index_file(rig));
            rig.start().await;
        }
        assert_eq!(found(rig, "mat").await, [id]);
    });
}

#[test]
fn an_index_that_is_behind_the_log_catches_up() {
    Setup::default().run(async |rig| {
        let first = keep(rig, "first apple");
        assert_eq!(found(rig, "apple").await, [first]);
        let second = keep(rig, "second apple");
        rig.restart().await;
        assert_eq!(found(rig, "apple").await, [second, first]);
    });
}

#[test]
fn an_index_of_events_that_the_log_has_lost_is_rebuilt() {
    for later_events in [0, 5] {
        Setup::default().run(async |rig| {
            rig.stop().await;
            copy_folder(&rig.home.join("log"), &rig.files);
            rig.start().await;
            let lost = keep(rig, "lost apple");
            assert_eq!(found(rig, "apple").await, [lost]);
            rig.stop().await;
            std::fs::remove_dir_all(rig.home.join("log")).unwrap();
            copy_folder(&rig.files, &rig.home.join("log"));
            rig.start().await;
            for _ in 0..later_events {
                keep(rig, "pear");
            }
            assert_eq!(found(rig, "apple").await, []);
            assert_eq!(found(rig, "pear").await.len(), later_events);
        });
    }
}

#[test]
fn erasing_an_owner_removes_the_bytes_of_its_documents() {
    Setup::default().run(async |rig| {
        let owner = Owner::Project(ProjectId(Seq(1)));
        let kept = keep(rig, "walrus 5150");
        rig.core().log.append_one(memory(curator(rig), "walrus qx7731994z").owned_by(owner)).unwrap();
        assert_eq!(found(rig, "walrus").await.len(), 2);
        assert!(index_holds(rig, "qx7731994z"));
        rig.core().log.append_one(Draft::new(Stream::Engine, OwnerErased { owner })).unwrap();
        rig.stop().await;
        assert!(index_holds(rig, "5150") && !index_holds(rig, "7731994z"));
        rig.start().await;
        assert_eq!(found(rig, "walrus qx7731994z").await, [kept]);
    });
}

#[test]
fn the_index_is_built_in_the_background_once_enough_has_piled_up() {
    Setup::default().run(async |rig| {
        while rig.core().log.head() < Seq(2048) {
            keep(rig, "walrus");
        }
        while !(index_file(rig).exists() && index_holds(rig, "walrus")) {
            tokio::task::yield_now().await;
        }
    });
}

#[test]
fn a_known_secret_is_nowhere_in_the_index() {
    const KEY: &str = "sk9f8e7d6c5b4a39281706";
    let write = call("memory", json!({"action": "write", "content": format!("walrus {KEY}")}));
    Setup::new(steps([write])).env("SILICA_API_KEY", KEY).run(async |rig| {
        rig.ask("curator", &format!("keep {KEY}")).await;
        assert_eq!(found(rig, "walrus").await.len(), 1);
        assert!(index_holds(rig, "walrus") && !index_holds(rig, KEY));
    });
}

#[test]
fn turns_with_nothing_to_recall_never_open_the_index() {
    Setup::new(steps([call("memory", json!({"action": "list"}))])).run(async |rig| {
        rig.ask("curator", "what about the walrus?").await;
        rig.restart().await;
        rig.ask("curator", "and the carpenter?").await;
        assert!(!index_file(rig).exists());
    });
}
