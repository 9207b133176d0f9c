//! Documents and pages through the tools: the parsing process, encodings, secrets and paging.

use silica_events::ErrorCode::*;
use silica_formats::write;
use silica_tests::{
    site::{Reply, Site},
    *,
};

use crate::{
    disk::put,
    network::{fails, is_in_log},
};

fn read(path: &str) -> Value {
    json!({"action": "read", "path": path})
}

async fn get(rig: &Rig, site: &Site, path: &str, mut arguments: Value) -> Value {
    (arguments["action"], arguments["url"]) = ("get".into(), site.at(path).to_string().into());
    rig.call("network", arguments).await
}

#[test]
fn a_document_is_read_from_disk_and_the_web_whatever_its_name_and_found_by_its_words() {
    Setup::default().run(async |rig| {
        let markdown = "# Plan\n\n## Tea\n\nAt **five**\n\n## Cake\n\nAt six";
        let file = write::docx(markdown).unwrap();
        put(rig, "download", &file);
        assert_eq!(rig.call("disk", read("download")).await, json!({"content": markdown}));
        let found = rig.call("disk", json!({"action": "search_content", "keyword": "at six"})).await;
        assert_eq!(found["items"], json!([{"path": "download", "line": 9, "text": "At six"}]));
        let imported = rig.call("import_from_url", json!({"url": "download"})).await;
        assert_eq!(imported["first_headings"], json!(["Tea", "Cake"]));
        put(rig, "half.docx", &file[..file.len() / 2]);
        fails(rig.try_call("disk", read("half.docx")).await, Failed, "half.docx is damaged");
        let site = Site::start(move |_| Reply::new(200, "application/octet-stream", file.clone())).await;
        assert_eq!(get(rig, &site, "/", json!({})).await["body"], markdown);
    });
}

#[test]
fn a_long_sheet_is_paged_and_each_page_names_its_columns() {
    Setup::default().setting("limits.shown_result_bytes", 2000).run(async |rig| {
        let rows = (0..1000).map(|row| vec![json!(row), json!("tea")]);
        let rows: Vec<_> = [vec![json!("Id"), json!("Name")]].into_iter().chain(rows).collect();
        put(rig, "a.xlsx", write::xlsx(&[("S", &rows)]).unwrap());
        let mut page = rig.call("disk", read("a.xlsx")).await;
        let mut text = page["content"].as_str().unwrap().to_owned();
        while page["next"].is_object() {
            page = rig.call("disk", page["next"].clone()).await;
            assert_eq!(page["table_header"], "| Id | Name |");
            text += page["content"].as_str().unwrap();
        }
        let lines: Vec<_> = (0..1000).map(|row| format!("| {row} | tea |")).collect();
        assert_eq!(text, format!("## S\n\n| Id | Name |\n| --- | --- |\n{}", lines.join("\n")));
    });
}

#[test]
fn a_secret_is_masked_though_escapes_or_emphasis_break_it_up() {
    Setup::default().env("SILICA_API_KEY", "sk-_0123456789*abcdef_").run(async |rig| {
        put(
            rig,
            "a.docx",
            write::docx("*Key*\n\nsk-\\_0123456789\\*abcdef\\_\n\nsk-\\_0123**456**789\\*abcdef\\_").unwrap(),
        );
        let masked = "{{secret:SILICA_API_KEY}}";
        assert_eq!(
            rig.call("disk", read("a.docx")).await["content"],
            format!("*Key*\n\n{masked}\n\n{masked}")
        );
        let site = Site::start(|_| Reply::html("<p>sk-&#95;0123<span>456789</span>*abcdef_")).await;
        assert_eq!(get(rig, &site, "/", json!({})).await["body"], masked);
        assert!(!is_in_log(rig, "abcdef"));
    });
}

#[test]
fn a_response_is_decoded_as_a_file_is_and_says_when_it_cannot_be() {
    let late_meta =
        [b"<script>'<meta charset=koi8-r>", &[b' '; 5000][..], b"'</script><META charset=gbk>\xd6\xd0"];
    let cases: [(&str, &[u8], &str); 9] = [
        ("text/plain; Charset=\"GBK\"", b"\xd6\xd0", "中"),
        ("text/html", &late_meta.concat(), "中"),
        ("", b"<?xml encoding='koi8-r'?>\xd1", "<?xml encoding='koi8-r'?>я"),
        ("text/plain; charset=utf-8", b"\xff\xfea\0", "a"),
        (
            "text/csv",
            b"\x96\xbc\x91O,\x8fZ\x8f\x8a\n\x93c\x92\x86\x82\xb3\x82\xf1,\x93\x8c\x8b\x9e",
            "名前,住所\n田中さん,東京",
        ),
        ("text/csv", b"Item,Amount (\xa3)\nTea,\xa33\nCaf\xe9,\xa35m", "Item,Amount (£)\nTea,£3\nCafé,£5m"),
        ("text/csv", b"Name\n\xa3ukasz,Bia\xb3ystok", "Name\nŁukasz,Białystok"),
        ("text/html; charset=utf-8", b"K\xe4se", "K\u{fffd}se"),
        ("text/html; charset=utf-7", b"K+AOQ-se", "K+AOQ-se"),
    ];
    Setup::default().run(async |rig| {
        for (index, (kind, bytes, text)) in cases.into_iter().enumerate() {
            let body = bytes.to_vec();
            let site = Site::start(move |_| Reply::new(200, kind, body.clone())).await;
            let page = get(rig, &site, "/", json!({})).await;
            assert_eq!(page["body"], text);
            assert_eq!(
                page["warning"].as_str().is_some_and(|it| it.contains("can't be decoded")),
                index >= 7
            );
            if kind == "text/csv" {
                put(rig, "a.csv", bytes);
                assert_eq!(rig.call("disk", read("a.csv")).await["content"], text);
            }
        }
    });
}

#[test]
fn a_page_is_trimmed_unless_asked_and_a_feed_takes_limit_and_since() {
    Setup::default().run(async |rig| {
        let item =
            |year| format!("<item><title>{year}</title><pubDate>01 Jan {year} 00:00:00 GMT</pubDate></item>");
        let feed =
            format!("<rss version='2.0'><channel>{}</channel></rss>", [2001, 2003, 2002].map(item).concat());
        let site = Site::start(move |hit| match hit.path.as_str() {
            "/feed" => Reply::text(feed.clone()),
            _ => Reply::html("<nav>Home</nav><p>Text"),
        })
        .await;
        let page = get(rig, &site, "/", json!({"limit": 1})).await;
        assert_eq!(page["body"], "Text");
        assert!(
            page["left_out"].to_string().contains("full")
                && page["warning"].to_string().contains("not applied")
        );
        assert_eq!(get(rig, &site, "/", json!({"full": true})).await["body"], "Home\n\nText");
        for (arguments, years) in
            [(json!({"limit": 1}), "2003"), (json!({"since": "2001-06-01"}), "2003 2002")]
        {
            let feed = get(rig, &site, "/feed", arguments).await;
            let titles = feed["body"].as_str().unwrap().lines().filter_map(|line| line.strip_prefix("## "));
            assert_eq!(titles.collect::<Vec<_>>().join(" "), years);
        }
    });
}

#[test]
fn parsing_stops_at_its_cap_on_memory() {
    Setup::default().setting("limits.parse_memory_bytes", 100 << 20).run(async |rig| {
        put(rig, "small.html", "<h1>A</h1><p>Tea");
        put(rig, "large.html", "<br>".repeat(1 << 20));
        let import = |name| json!({"url": name});
        fails(
            rig.try_call("import_from_url", import("large.html")).await,
            Limit,
            "limits.parse_memory_bytes",
        );
        assert_eq!(rig.call("import_from_url", import("small.html")).await["added_cards"], 1);
    });
}

#[test]
fn office_files_are_written_but_one_from_another_program_is_never_replaced() {
    Setup::default().env("SILICA_API_KEY", "sk-0123456789abcdef").run(async |rig| {
        let write =
            |path: &str, field: &str, value: Value| json!({"action": "write", "path": path, field: value});
        let table = "## Sheet1\n\n| Item | Price |\n| --- | --- |\n| =1+1 | 3.5 |";
        for (path, field, value, text) in [
            ("a.docx", "content", json!("# Old"), "# Old"),
            ("a.docx", "content", json!("# New"), "# New"),
            ("a.xlsx", "rows", json!([["Item", "Price"], ["=1+1", 3.5]]), table),
            ("b.XLSX", "rows", json!([{"Item": "=1+1", "Price": 3.5}]), table),
            ("c.xlsx", "content", json!(table), table),
        ] {
            rig.call("disk", write(path, field, value)).await;
            assert!(std::fs::read(rig.workspace("curator").join(path)).unwrap().starts_with(b"PK"));
            assert_eq!(rig.call("disk", read(path)).await["content"], text);
        }
        let mut foreign = write::docx("With pictures").unwrap();
        *foreign.last_mut().unwrap() = b'!';
        let kept = put(rig, "theirs.docx", &foreign);
        for (arguments, code, cause) in [
            (write("theirs.docx", "content", json!("Text")), InvalidArguments, "would destroy it"),
            (write("a.pptx", "content", json!("Text")), InvalidArguments, "can't be written"),
            (write("d.xlsx", "content", json!("a,b")), InvalidArguments, "takes `rows`"),
            (write("d.xlsx", "rows", json!([["a"], 1])), InvalidArguments, "row 2"),
            (write("d.txt", "rows", json!([["a"]])), InvalidArguments, ".xlsx"),
            (write("d.docx", "content", json!("{{secret:SILICA_API_KEY}}")), Denied, "secret"),
        ] {
            fails(rig.try_call("disk", arguments).await, code, cause);
        }
        assert_eq!(std::fs::read(kept).unwrap(), foreign);
    });
}
