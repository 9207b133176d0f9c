//! Importing and exporting.

use super::*;

pub const LESSON: &str = include_str!("lesson.json");

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn a_board_file_is_whole_after_a_round_trip_in_each_of_its_wrappings() {
    Setup::default().run(async |rig| {
        let file = parsed(LESSON);
        let board = &file["board"];
        let mut names = import(rig, format!("\u{feff}{}", LESSON.replace('\n', "\r\n"))).await.unwrap();
        names.extend(import(rig, board).await.unwrap());
        names.extend(import(rig, json!({"boards": [board, file]})).await.unwrap());
        assert_eq!(names, ["Fake News", "Fake News (2)", "Fake News (3)", "Fake News (4)"]);
        rig.restart().await;
        for name in names {
            let mut exported = parsed(&export(rig, &name, BoardFormat::Json).await);
            exported["exportedAt"] = file["exportedAt"].clone();
            assert_eq!(exported, file);
        }
        rig.idle().await;
        assert!(rig.model.seen().is_empty());
    });
}

#[test]
fn a_board_made_here_has_the_files_ids_and_survives_a_round_trip() {
    Setup::default().run(async |rig| {
        open(rig, &["a"]).await;
        rig.call("add_comment", json!({"cardId": "a", "text": "hm"})).await;
        let file = parsed(&export(rig, "B", BoardFormat::Json).await);
        let (board, card) = (&file["board"], &file["board"]["columns"][0]["cards"][0]);
        for (kind, it) in [
            ("board-", board),
            ("column-", &board["columns"][0]),
            ("card-", card),
            ("comment-", &card["comments"][0]),
        ] {
            let digits = it["id"].as_str().unwrap().strip_prefix(kind).unwrap();
            assert!(digits.len() == 64 && digits.chars().all(|c| c.is_ascii_hexdigit()), "{it}");
        }
        import(rig, &file).await.unwrap();
        assert_eq!(&parsed(&export(rig, "B (2)", BoardFormat::Json).await)["board"], board);
    });
}

#[test]
fn what_a_sparse_file_lacks_is_filled_in() {
    Setup::default().run(async |rig| {
        let cards = json!([
            {"id": "x", "heading": 2026, "createdAt": 1767600000}, {"id": "x", "heading": "ms", "createdAt": 1767600000500_i64},
        ]);
        import(rig, json!({"name": "B", "columns": [{"name": "A", "cards": cards}, {"name": "E"}]})).await.unwrap();
        let (first, copy) = (card(rig, "B", "2026").await, card(rig, "B", "ms").await);
        assert_eq!([&first["createdAt"], &copy["createdAt"]], ["2026-01-05T08:00:00.000Z", "2026-01-05T08:00:00.500Z"]);
        assert!(first["id"] == "x" && copy["id"] != "x");
    });
}

#[test]
fn a_bad_file_names_its_fault_and_changes_nothing() {
    Setup::default().setting("limits.cards", 2).run(async |rig| {
        let with_cards = |cards: Value| json!({"name": "B", "columns": [{"name": "A", "cards": cards}]});
        let head = rig.core().log.head();
        for (file, words) in [
            (" \n".to_owned(), "is empty"),
            (LESSON.get(..500).unwrap().to_owned(), "ends too early"),
            ("heading;column\n".to_owned(), "line 1 column 1"),
            ("[".repeat(100_000), "recursion limit"),
            (json!({"title": "x"}).to_string(), "is no board"),
            (json!({"boards": []}).to_string(), "has no boards"),
            (json!({"version": "2.0", "board": {}}).to_string(), "version 2.0"),
            (json!({"name": "B", "columns": {}}).to_string(), "`columns` must be a list"),
            (
                json!({"boards": [parsed(LESSON), with_cards(json!([{"title": "x"}]))]}).to_string(),
                "`boards[1].columns[0].cards[0].heading` is missing",
            ),
            (
                with_cards(json!([{"heading": "x", "createdAt": "01/02/2026"}])).to_string(),
                "createdAt` must be a time",
            ),
            (
                with_cards(json!([{"heading": "1"}, {"heading": "2"}, {"heading": "3"}])).to_string(),
                "limits.cards",
            ),
        ] {
            let error = import(rig, file).await.unwrap_err();
            assert!(error.message.contains(words), "{words}: {error}");
        }
        assert_eq!(rig.core().log.head(), head);
    });
}

#[test]
fn trellos_export_keeps_its_order_checklists_comments_and_archive() {
    Setup::default().run(async |rig| {
        import(rig, include_str!("trello.json")).await.unwrap();
        assert_eq!(layout_of(rig, "Klassenfahrt").await, "Planen: Brief, Bus | Done: | Archived: Zelt, Rad");
        let bus = card(rig, "Klassenfahrt", "Bus").await;
        let content = "Für 28\n\n**Schritte**\n\n- [x] fragen\n- [ ] buchen\n\nMembers: Ada L.";
        assert_eq!(bus["dueAt"], "2026-04-01T10:00:00.000Z");
        assert_eq!(
            json!([bus["content"], bus["labels"], bus["links"], texts(&bus["comments"], "text"), bus["comments"][1]["authorName"]]),
            json!([content, ["green"], [{"url": "https://example.org/bus.pdf", "title": "Angebot"}], ["Erster", "Zweiter"], "Ada L."])
        );
    });
}

#[test]
fn text_stays_text_in_a_spreadsheet_and_in_markdown() {
    Setup::default().run(async |rig| {
        import(rig, LESSON).await.unwrap();
        rig.call("add_card", json!({"heading": "<b>[x]", "columnName": "Fertig", "content": " @SUM(A1), \"q\"", "labels": ["-2"]})).await;
        let csv = export(rig, "Fake News", BoardFormat::Csv).await;
        assert!(csv.starts_with("\u{feff}\"Column\",\"Heading\""));
        assert!(csv.contains("\r\n\"Einstieg\",\"'=1+1\",") && csv.contains(r#""' @SUM(A1), ""q""","'-2""#), "{csv}");
        let markdown = export(rig, "Fake News", BoardFormat::Markdown).await;
        for part in [
            "# Fake News\n\nEine Stunde für Klasse 8\n\nTags: Medien, Ethik\n\n## Einstieg\n\n### Quiz",
            "#### Lösung\n\n```\n# offen\n```\n\n- [Quelle](<https://example.org/a>)\n\n> **Ömer:** Läuft gut 👍",
            r"### \<b\>\[x\]",
        ] {
            assert!(markdown.contains(part), "{part}\n{markdown}");
        }
        rig.call("update_board", json!({"description": "## Plan\n```\nleft open"})).await;
        let markdown = export(rig, "Fake News", BoardFormat::Markdown).await;
        assert!(markdown.starts_with("# Fake News\n\n##### Plan\n```\nleft open\n```\n\nTags"), "{markdown}");
    });
}

#[test]
fn a_large_trello_export_keeps_what_is_done_and_its_custom_fields() {
    Setup::default().run(async |rig| {
        let option = json!({"id": "o", "value": {"text": "High"}});
        let fields = json!([{"id": "a", "name": "Priority", "pos": 1, "options": [option]}, {"id": "b", "name": "Paid", "pos": 2}, {"id": "c", "name": "Cost", "pos": 3}]);
        let items = json!([
            {"idCustomField": "c", "value": {"number": "12.5"}}, {"idCustomField": "a", "idValue": "o", "value": null},
            {"idCustomField": "b", "value": {"checked": "true"}},
        ]);
        let card_in_file = json!({"name": "Bus", "idList": "l", "due": "2026-04-01", "dueComplete": true, "customFieldItems": items});
        let moves = vec![json!({"type": "updateCard", "data": {"old": {"desc": "x".repeat(20_000)}}}); 1000];
        let board = json!({"name": "Trip", "lists": [{"id": "l", "name": "Plan"}], "cards": [card_in_file], "customFields": fields, "actions": moves});
        let mut import = silica::commands::ImportBoard::new("");
        std::fs::write(import.path.insert(rig.files.join("trello.json")), board.to_string()).unwrap();
        rig.engine().run(import).await.unwrap();
        let bus = card(rig, "Trip", "Bus").await;
        assert_eq!(bus["due"], json!({"at": "2026-04-01", "state": "done"}));
        let content = "Done\n\nPriority: High\n\nPaid: yes\n\nCost: 12.5";
        assert_eq!([&bus["content"], &bus["labels"]], [&json!(content), &json!(["Done"])]);
    });
}
