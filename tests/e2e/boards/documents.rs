//! `import_from_url`.

use silica::commands::Ruling;

use silica_tests::site::{Reply, Site};

use super::*;
use crate::disk::pdf::pdf;

const PAGE: &str = "<html><title>Seite</title><h1>Fake News</h1><p>Vorwort.</p><h2>Erkennen</h2><h3>Quelle</h3><p>Wer schreibt?</p>\
    <h3>Bild</h3><p>Rückwärts suchen.</p><h2>Handeln</h2><p>Melden.</p><script>evil()</script>";

async fn import_into(rig: &Rig, mut arguments: Value, url: impl ToString) -> (String, Value) {
    let board = rig.engine().run(CreateBoard::new(format!("B{}", rig.core().log.head()))).await.unwrap().name;
    arguments["url"] = url.to_string().into();
    let result = rig.call("import_from_url", arguments).await;
    (layout_of(rig, &board).await.replace("To Do: | In Progress: | Done: | ", ""), result)
}

#[test]
fn a_page_becomes_cards_by_its_headings_in_each_mode() {
    Setup::default().run(async |rig| {
        let site = Site::start(|_| Reply::html(PAGE)).await;
        rig.call("import_from_url", json!({"url": site.at("/p")})).await;
        assert_eq!(
            layout_of(rig, "Fake News").await,
            "Fake News: Fake News | Erkennen: Quelle, Bild | Handeln: Handeln"
        );
        let picture = card(rig, "Fake News", "Bild").await;
        assert_eq!(
            json!([picture["content"], picture["links"]]),
            json!(["Rückwärts suchen.", [{"url": site.at("/p"), "title": "Fake News"}]])
        );
        for (arguments, expected) in [
            (json!({"structureMode": "single-column"}), "Fake News: Fake News, Quelle, Bild, Handeln"),
            (
                json!({"targetColumn": "done"}),
                "To Do: | In Progress: | Done: Fake News, Quelle, Bild, Handeln",
            ),
            (
                json!({"structureMode": "multi-column", "targetColumn": "T"}),
                "T: Fake News | Erkennen: Quelle, Bild | Handeln: Handeln",
            ),
        ] {
            assert_eq!(import_into(rig, arguments, site.at("/p")).await.0, expected);
        }
    });
}

#[test]
fn a_long_section_of_a_file_as_windows_saves_it_is_split_and_not_cut() {
    Setup::default().run(async |rig| {
        let long: String = (0..60).map(|number| format!("Satz {number} über Größe. ")).collect();
        let text = format!(
            "\u{feff}Eins\r\n====\r\n\r\n```\r\n# no heading\r\n```\r\n\r\n# *Zwei*\r\n\r\n{long}\r\n"
        );
        let path = rig.files.join("Über uns.md");
        std::fs::write(&path, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()).unwrap();
        rig.call("import_from_url", json!({"url": path, "maxCardLength": 500})).await;
        let board = shown(rig, "Über uns.md").await;
        assert_eq!(layout(&board), "Über uns.md: Eins, Zwei (1/3), Zwei (2/3), Zwei (3/3)");
        let contents = texts(&board["columns"][0]["cards"], "content");
        assert_eq!(
            (contents[0].as_str(), contents[1..].join(" ").as_str()),
            ("```\n# no heading\n```", long.trim())
        );
        assert!(contents.iter().all(|content| content.chars().count() <= 500));
        assert!(
            card(rig, "Über uns.md", "Zwei (3/3)").await["links"][0]["url"]
                .as_str()
                .unwrap()
                .starts_with("file:///")
        );
    });
}

#[test]
fn a_pdf_goes_by_its_headings_or_else_its_pages_and_a_scan_is_reported() {
    Setup::default().run(async |rig| {
        let page = |size: u32, heading: &str| {
            format!(
                "BT /F {size} Tf 0 99 Td ({heading})Tj /F 10 Tf 0 -30 Td (Some words of plain text.)Tj ET"
            )
        };
        let put = |pages: &[&str]| {
            std::fs::write(rig.files.join("a.pdf"), pdf(pages, "")).unwrap();
            rig.files.join("a.pdf").display().to_string()
        };
        let headed = put(&[&page(18, "One"), &page(18, "Two")]);
        assert_eq!(import_into(rig, json!({}), headed).await.0, "a.pdf: One, Two");
        let two = rig.call("read_board", json!({"cardId": "Two"})).await;
        assert!(
            two["content"] == "Some words of plain text."
                && two["links"][0]["url"].as_str().unwrap().ends_with("a.pdf#page=2")
        );

        let bytes = pdf(&[&page(10, "One"), "/Scan Do", &page(10, "Two")], "");
        let site = Site::start(move |_| Reply::new(200, "application/pdf", bytes.clone())).await;
        let (layout, result) = import_into(rig, json!({}), site.at("/b.pdf")).await;
        assert_eq!(layout, "b.pdf: Page 1, Page 3");
        assert!(result["warning"].as_str().unwrap().ends_with("may be scans: 2"));

        open(rig, &[]).await;
        refused(
            rig,
            "import_from_url",
            json!({"url": put(&["/Scan Do", ""])}),
            ErrorCode::Failed,
            "it is a scan",
        )
        .await;
    });
}

#[test]
fn a_source_passes_the_gate_and_one_that_is_no_document_changes_nothing() {
    Setup::default().run(async |rig| {
        let site = Site::start(|hit| match hit.path.as_str() {
            "/picture" => Reply::new(200, "image/png", b"\x89PNG\0".to_vec()),
            "/empty" => Reply::html("<html><script>app()</script>"),
            _ => Reply::new(404, "text/html", "<h1>Not found</h1>"),
        })
        .await;
        open(rig, &[]).await;
        for (path, code, words) in [
            ("/picture", ErrorCode::Failed, "neither text nor a document"),
            ("/empty", ErrorCode::Failed, "has no text"),
            ("/gone", ErrorCode::NotFound, "404"),
        ] {
            refused(rig, "import_from_url", json!({"url": site.at(path)}), code, words).await;
        }
        rig.being("ada").await;
        rig.call("project", json!({"action": "assign", "project_id": "B", "being_id": "ada"})).await;
        std::fs::write(rig.files.join("a.md"), "# A\nb").unwrap();
        for url in [site.at("/closed"), rig.files.join("a.md").display().to_string()] {
            let error = rig
                .call_as("ada", "import_from_url", json!({"url": url, "project_id": "B"}))
                .await
                .unwrap_err();
            assert_eq!(error.code, ErrorCode::Denied);
        }
        assert!(site.hits("/closed").is_empty());

        rig.model.script(steps([call("import_from_url", json!({"url": rig.files.join("a.md")}))]));
        rig.tell("curator", "Import it.").await;
        rig.answer(Ruling::allow()).await;
        rig.idle().await;
        assert_eq!(layout_of(rig, "B").await, "To Do: | In Progress: | Done: | A: A");
    });
}
