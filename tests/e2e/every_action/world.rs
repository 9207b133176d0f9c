//! Files, the web, the machine and the calendar.

use std::fs;

use silica::ErrorCode::{Ambiguous, Timeout};
use silica_events::Timestamp;
use silica_tests::{
    Rig, json,
    site::{Reply, Site},
};

use super::{assert_has, using};

pub(super) async fn files(rig: &mut Rig) {
    rig.being("Ada").await;
    let (disk, folder) = (using("disk").by("Ada"), rig.workspace("Ada").join("poems"));
    let (poem, on_disk) =
        (disk.with("path", "poems/a.txt"), || fs::read_to_string(folder.join("a.txt")).unwrap());
    disk.run(rig, "create_directory", json!({"path": "poems"})).await;
    assert!(folder.is_dir());
    poem.run(rig, "write", json!({"content": "rose\nis a\nrose\n"})).await;
    assert_eq!(on_disk(), "rose\nis a\nrose\n");
    poem.refuses(rig, "replace_text", json!({"old_text": "rose", "new_text": "fern"}), Ambiguous).await;
    poem.run(rig, "replace_text", json!({"old_text": "rose", "new_text": "fern", "all": true})).await;
    assert_eq!(on_disk(), "fern\nis a\nfern\n");

    fs::write(folder.join("b.md"), "one\ntwo\nthree\nfour\n").unwrap();
    let (other, both) = (disk.with("path", "poems/b.md"), disk.with("path", "poems"));
    other.gives(rig, "read", json!({}), json!({"content": "one\ntwo\nthree\nfour\n"})).await;
    other.gives(rig, "count_lines", json!({}), json!({"lines": 4})).await;
    other
        .gives(
            rig,
            "read_lines",
            json!({"start_line": 2, "line_count": 2}),
            json!({"content": "two\nthree\n"}),
        )
        .await;
    both.lists(rig, "list", json!({}), "path", &["poems/a.txt", "poems/b.md"]).await;
    both.lists(rig, "search_files", json!({"pattern": "*.md"}), "path", &["poems/b.md"]).await;
    let hit = json!({"items": [{"path": "poems/b.md", "line": 3, "text": "three"}]});
    both.gives(rig, "search_content", json!({"keyword": "three"}), hit).await;
    poem.run(rig, "delete", json!({})).await;
    assert!(!folder.join("a.txt").exists() && folder.join("b.md").exists());
}

pub(super) async fn requests(rig: &mut Rig) {
    let site = Site::start(|hit| match hit.path.as_str() {
        "/page" => Reply::html("<h1>News</h1><p>It <b>rains</b>."),
        _ => Reply::text(format!("{} it is", hit.method)),
    })
    .await;
    rig.being("Ada").await;
    rig.rule("network:http", &site.url, "allow").await;
    let at = |path: &str| using("network").by("Ada").with("url", site.at(path));
    at("/page").gives(rig, "get", json!({}), json!({"status": 200, "body": "# News\n\nIt **rains**."})).await;
    for action in ["post", "put", "delete"] {
        let (path, method) = (format!("/{action}"), action.to_uppercase());
        let request = json!({"headers": {"X-Tag": "blue"}, "body": {"n": 1}});
        at(&path).gives(rig, action, request, json!({"body": format!("{method} it is")})).await;
        let hit = site.hit(&path, 1).await;
        assert_eq!((hit.header("x-tag"), hit.text().as_str()), (Some("blue"), r#"{"n":1}"#));
    }
    at("/file").run(rig, "download", json!({"path": "got.txt"})).await;
    assert_eq!(fs::read_to_string(rig.workspace("Ada").join("got.txt")).unwrap(), "GET it is");
    at("/form").run(rig, "upload", json!({"path": "got.txt"})).await;
    let form = site.hit("/form", 1).await.text();
    assert!(form.contains(r#"name="file"; filename="got.txt""#) && form.contains("GET it is"), "{form}");
}

const FORM: &str = "<title>Form</title><form method=post action=/sent enctype=multipart/form-data>\
    <input name=user class=wide><input type=file name=cv><button>Send</button></form><div style='height: 5000px'></div>";

pub(super) async fn browsing(rig: &mut Rig) {
    let site = Site::start(|hit| match hit.path.as_str() {
        "/form" => Reply::html(FORM),
        "/sent" => Reply::html("<p>Thank you").header("set-cookie", "user=ada"),
        "/me" => Reply::html(format!("<p>{}", hit.header("cookie").unwrap_or("stranger"))),
        "/silent" => Reply::Stall(""),
        _ => Reply::text(""),
    })
    .await;
    rig.being("Ada").await;
    rig.rule("network", &site.url, "allow").await;
    using("disk").by("Ada").run(rig, "write", json!({"path": "cv.txt", "content": "my life"})).await;
    let browser = using("webview_browser").by("Ada");
    let status = async |expected| browser.gives(rig, "get_browser_status", json!({}), expected).await;
    let go = async |path| browser.run(rig, "navigate", json!({"url": site.at(path)})).await;
    let script =
        async |code| browser.run(rig, "execute_script", json!({"script": code})).await["value"].take();

    browser.run(rig, "set_timeout", json!({"timeout": 120})).await;
    status(json!({"open": false, "timeout_seconds": 120})).await;
    browser.run(rig, "open", json!({})).await;
    status(json!({"open": true})).await;
    go("/form").await;
    assert_eq!(script("return document.title").await, "Form");
    let field = json!({"tag": "input", "attributes": {"class": "wide"}});
    browser.gives(rig, "get_element_info", json!({"selector": "[name=user]"}), field).await;
    browser.run(rig, "scroll", json!({"y": 300})).await;
    assert_eq!(script("return scrollY").await, 300);
    browser.run(rig, "get_screenshot", json!({"file_path": "view.png"})).await;
    assert!(fs::read(rig.workspace("Ada").join("view.png")).unwrap().starts_with(b"\x89PNG"));
    script(
        "setTimeout(() => document.body.insertAdjacentHTML('beforeend', '<p id=late>Here'), 300); return 0",
    )
    .await;
    browser.gives(rig, "wait_for_element", json!({"selector": "#late"}), json!({"text": "Here"})).await;

    browser.run(rig, "input", json!({"selector": "[name=user]", "text": "Ada Lovelace"})).await;
    browser.run(rig, "upload_file", json!({"selector": "[name=cv]", "file_path": "cv.txt"})).await;
    browser.run(rig, "click", json!({"selector": "button"})).await;
    let sent = site.hit("/sent", 1).await.text();
    assert!(sent.contains("Ada Lovelace") && sent.contains("my life"), "{sent}");
    browser.gives(rig, "get_page_text", json!({}), json!({"text": "Thank you"})).await;

    go("/me").await;
    browser.run(rig, "clear_session", json!({})).await;
    go("/me").await;
    let cookies = site.hits("/me").iter().map(|hit| json!(hit.header("cookie"))).collect();
    assert_has(&cookies, json!(["user=ada", null]));
    browser.run(rig, "set_timeout", json!({"timeout": 1})).await;
    browser.refuses(rig, "navigate", json!({"url": site.at("/silent")}), Timeout).await;
    browser.run(rig, "close", json!({})).await;
    status(json!({"open": false})).await;
}

pub(super) async fn machine(rig: &mut Rig) {
    rig.being("Ada").await;
    let (system, own) = (using("system").by("Ada"), std::process::id());
    let facts = json!({"os": std::env::consts::OS, "arch": std::env::consts::ARCH, "pid": own});
    system.gives(rig, "info", json!({}), facts).await;
    let usage = system.run(rig, "resource_usage", json!({})).await;
    let (used, all) = (usage["engine"]["memory_bytes"].as_u64(), usage["memory_total_bytes"].as_u64());
    assert!(Some(0) < used && used < all, "{usage}");
    let program = std::env::current_exe().unwrap();
    let pattern = json!({"pattern": program.file_name().unwrap().to_str(), "limit": 1000});
    let found = system.run(rig, "find_process", pattern).await;
    assert!(found["items"].as_array().unwrap().iter().any(|process| process["pid"] == own), "{found}");
    system.lists(rig, "list_beings", json!({}), "name", &["Ada", "curator"]).await;
}

pub(super) async fn dates(rig: &mut Rig) {
    rig.clock.set(serde_json::from_value::<Timestamp>(json!("2024-02-10T12:00:00Z")).unwrap());
    let calendar = using("calendar").with("timezone", "UTC");
    let lunar_new_year = json!({
        "year": 2024, "month": 1, "day": 1, "leap_month": false, "gregorian": "2024-02-10", "approximate": false,
    });
    for (action, arguments, expected) in [
        ("now", json!({}), json!({"gregorian": "2024-02-10", "hour": 12})),
        ("get_now_components", json!({"calendar": "chinese_lunar"}), lunar_new_year.clone()),
        (
            "format",
            json!({"date": "2024-02-10", "pattern": "%A, %d %B"}),
            json!({"text": "Saturday, 10 February"}),
        ),
        ("add_days", json!({"date": "2024-02-10", "days": 20}), json!({"gregorian": "2024-03-01"})),
        ("diff", json!({"date": "2024-01-01", "date2": "2025-01-01"}), json!({"days": 366})),
        (
            "get_components",
            json!({"date": "2024-02-10", "calendar": "julian"}),
            json!({"month": 1, "day": 28}),
        ),
        (
            "convert",
            json!({"date": {"year": 2024, "month": 1, "day": 28}, "from_calendar": "julian", "to_calendar": "chinese_lunar"}),
            lunar_new_year,
        ),
    ] {
        calendar.gives(rig, action, arguments, expected).await;
    }
    let listed = using("calendar").run(rig, "list_calendars", json!({})).await;
    assert_eq!(listed["items"].as_array().unwrap().len(), 33);
    for listed in listed["items"].as_array().unwrap() {
        calendar
            .gives(rig, "now", json!({"calendar": listed["id"]}), json!({"gregorian": "2024-02-10"}))
            .await;
    }
}
