//! Every page, found by following its links.

use std::collections::{BTreeMap, BTreeSet};

use silica_tests::*;

use super::{Served, assert_has};

/// Breaks out of an attribute, a `textarea` and a `title`, should any of them not be escaped.
const MARKUP: &str = "\"'></textarea></title><img src=x onerror=alert(1)>";

/// Gives every page something to show, with [`MARKUP`] wherever a being's words go.
async fn fill(rig: &mut Rig) {
    rig.being("Ada").await;
    rig.being("Bo").await;
    let project = json!({"action": "create", "name": "Kiln", "description": MARKUP, "workflow_template": "code-review"});
    rig.call("project", project).await;
    let note = json!({"action": "create", "project_id": "Kiln", "summary": MARKUP, "content": MARKUP, "keywords": [MARKUP]});
    let link = json!({"url": "https://example.org/", "title": MARKUP});
    for (tool, arguments) in [
        ("silicon_manager", json!({"action": "update_being", "being_id": "Ada", "soul": MARKUP})),
        ("project", json!({"action": "assign", "project_id": "Kiln", "being_id": "Ada"})),
        ("project_task", json!({"action": "create", "project_id": "Kiln", "description": MARKUP})),
        ("project_work_note", note),
        ("add_column", json!({"project_id": "Kiln", "name": MARKUP})),
        (
            "add_card",
            json!({"project_id": "Kiln", "columnName": MARKUP, "heading": "Card", "content": MARKUP}),
        ),
        ("update_card", json!({"project_id": "Kiln", "cardId": "Card", "labels": [MARKUP], "links": [link]})),
        ("add_comment", json!({"project_id": "Kiln", "cardId": "Card", "text": MARKUP})),
        ("database", json!({"action": "create_table", "table": "t", "columns": ["a"]})),
        ("database", json!({"action": "insert", "table": "t", "data": {"a": MARKUP}})),
        ("work_note", json!({"action": "create", "summary": MARKUP, "content": MARKUP})),
        ("memory", json!({"action": "write", "content": MARKUP.repeat(30), "key": MARKUP})),
        ("task", json!({"action": "create", "description": MARKUP})),
        ("timer", json!({"action": "create", "message": MARKUP, "cron": "0 9 1 1 *", "name": "yearly"})),
        ("timer", json!({"action": "run", "timer_id": "yearly"})),
        ("knowledge", json!({"action": "add", "subject": MARKUP, "predicate": MARKUP, "object": "glass"})),
        ("chat", json!({"action": "create_group", "name": MARKUP, "members": ["Ada"]})),
        ("chat", json!({"action": "send_message", "target_id": MARKUP, "message": format!("@Ada {MARKUP}")})),
    ] {
        rig.call(tool, arguments).await;
    }
    rig.rule("filesystem", format!("/{MARKUP}"), "deny").await;
    rig.grant("Ada", "function", MARKUP).await;
    rig.try_call("probe", json!({"action": "panic"})).await.unwrap_err();
    rig.idle().await;
    let write = |path| call("disk", json!({"action": "write", "path": path, "content": MARKUP}));
    rig.model.script(steps([write("a.txt".into()), call(MARKUP, json!({MARKUP: MARKUP})), say(MARKUP)]));
    rig.ask("curator", MARKUP).await;
    rig.model.script(steps([write(rig.files.join("<img src=x>"))]));
    rig.tell("curator", "Write it.").await;
    rig.question().await;
}

/// The values of an attribute, wherever it stands in some HTML.
fn attribute(html: &str, name: &str) -> Vec<String> {
    let start = format!(" {name}=");
    let values = html.split(&start).skip(1).filter_map(|rest| rest.split(rest.chars().next()?).nth(1));
    let entities = [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
    values
        .map(|value| entities.iter().fold(value.to_owned(), |text, (from, to)| text.replace(from, to)))
        .collect()
}

/// Every page that links lead to, by its path.
async fn crawl(site: &Served) -> BTreeMap<String, String> {
    let searches =
        ["/knowledge?q=glass", "/beings/curator?tab=notes&q=img", "/beings/curator?tab=memories&q=img"];
    let mut waiting: Vec<String> = ["/", "/welcome"].into_iter().chain(searches).map(Into::into).collect();
    let mut pages = BTreeMap::new();
    while let Some(path) = waiting.pop() {
        if pages.contains_key(&path) {
            continue;
        }
        let (page, here) = (site.page(&path).await, path.split('?').next().unwrap());
        let links = if page.starts_with("<!doctype html>") { attribute(&page, "href") } else { Vec::new() };
        for link in links.iter().filter_map(|link| link.split('#').next()) {
            // Each event links to a timeline that ends with it, and those are all alike.
            if link.starts_with('/') && !link.starts_with("/audit?before=") {
                waiting.push(link.to_owned());
            } else if link.starts_with('?') {
                waiting.push(format!("{here}{link}"));
            }
        }
        pages.insert(path, page);
    }
    pages
}

#[test]
fn every_field_of_a_form_is_one_that_its_command_or_request_takes() {
    Setup::new(|_| say(MARKUP)).tool(&Probe::default()).run(async |rig| {
        fill(rig).await;
        let mut checked = BTreeSet::new();
        for (path, page) in crawl(&Served::of(rig).await).await {
            let forms = page.split("<form").skip(1).filter_map(|rest| rest.split("</form>").next());
            for form in forms.filter(|form| form.split('>').next().unwrap().contains("data-command")) {
                let json = |params: &String| serde_json::from_str::<Value>(params).unwrap();
                let (method, params) =
                    (&attribute(form, "data-command")[0], json(&attribute(form, "data-params")[0]));
                // A command is written with all its fields, and a request has a schema.
                let (target, known) = match params["tool"].as_str().filter(|_| method == "call") {
                    Some(name) => {
                        let action = params["arguments"]["action"].as_str().unwrap_or_default();
                        let tool = rig.core().tools().find(name).unwrap();
                        let schema = tool.shape().forms().iter().find(|form| form.name == action).unwrap();
                        (format!("{name}.{action}"), schema.properties.clone())
                    }
                    None => (method.clone(), params.as_object().unwrap().clone()),
                };
                let mut fields = attribute(form, "name");
                let buttons =
                    form.split("<button").skip(1).filter(|button| !button.starts_with(" type=\"button\""));
                for replaced in buttons.flat_map(|button| attribute(button, "data-params")) {
                    fields.extend(json(&replaced).as_object().unwrap().keys().cloned());
                }
                for field in fields {
                    assert!(known.contains_key(&field), "{path}: {target} takes no `{field}`");
                    checked.insert(target.clone());
                }
            }
        }
        assert_eq!(checked.len(), 45, "{checked:?}");
    });
}

#[test]
fn every_link_leads_to_a_page_on_which_text_stays_text_and_looking_records_nothing() {
    Setup::new(|_| say(MARKUP)).tool(&Probe::default()).run(async |rig| {
        fill(rig).await;
        let (site, head) = (Served::of(rig).await, rig.core().log.head());
        let pages = crawl(&site).await;
        for (path, page) in
            pages.iter().filter(|(path, _)| !path.contains("/export/") && !path.starts_with("/assets/"))
        {
            assert!(page.starts_with("<!doctype html>"), "{path}:\n{page}");
            assert!(!page.contains("<img src=x") && !page.contains(" style=\""), "{path}:\n{page}");
            assert_eq!(page.matches("<script").count(), 1, "{path}");
        }
        let seen = Vec::from_iter(pages.into_keys()).join("\n");
        assert_has(
            &seen,
            &[
                "/chat/chat-",
                "timer=",
                "page=1",
                "memory=",
                "/prompt",
                "?term=",
                "remove=",
                "card=",
                "at=",
                "/export/csv",
                "/undo",
            ],
        );
        assert_eq!(rig.core().log.head(), head);

        let overview = site.page("/").await;
        assert_has(&overview, &["May curator write this?", "Unread messages", "probe crashed", "1 restart"]);
        assert_has(&site.page("/chat").await, &["&lt;img src=x", "failed: unknown_tool", "Waiting for you"]);
    });
}

#[test]
fn of_two_saves_from_the_same_page_only_one_is_stored() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        rig.call("project", json!({"action": "create", "name": "Kiln"})).await;
        rig.idle().await;
        let site = Served::of(rig).await;
        for (path, form, field, kind) in [
            ("/settings", "setting-budgets.day_tokens", "value", "setting_changed"),
            ("/projects/Kiln", "about", "description", "project_described"),
            ("/beings/Ada", "soul", "soul", "soul_written"),
        ] {
            let (page, before) = (site.page(path).await, rig.events(kind).await.len());
            let form = page.split_once(&format!("<form id=\"{form}\"")).unwrap().1;
            let save = async |text: &str| {
                let mut params: Value = serde_json::from_str(&attribute(form, "data-params")[0]).unwrap();
                params["arguments"][field] = text.into();
                site.run("call", params).await["error"]["code"].take()
            };
            let codes = <[Value; 2]>::from(tokio::join!(save("1000"), save("2000")));
            assert!(codes.contains(&Value::Null) && codes.contains(&json!("conflict")), "{path}: {codes:?}");
            assert_eq!(rig.events(kind).await.len(), before + 1, "{path}");
        }
    });
}

#[test]
fn a_group_shows_a_question_only_if_it_waits_for_the_one_who_asks() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        let group =
            rig.call("chat", json!({"action": "create_group", "name": "Lab", "members": ["Ada"]})).await;
        let write = json!({"action": "write", "path": rig.files.join("a.txt"), "content": "text"});
        rig.model.script(steps([call("disk", write)]));
        rig.tell("curator", "Write it.").await;
        rig.question().await;
        let (site, path) = (Served::of(rig).await, format!("/chat/{}", group["id"].as_str().unwrap()));
        assert!(!site.page(&path).await.contains("May curator write this?"));
        rig.call("chat", json!({"action": "send_message", "target_id": "Lab", "message": "@curator hello"}))
            .await;
        assert_has(&site.page(&path).await, &["May curator write this?"]);
    });
}

#[test]
fn what_a_task_or_a_timer_came_to_is_shown_as_markdown() {
    Setup::new(|_| say("**Both** agree.")).run(async |rig| {
        rig.call("task", json!({"action": "create", "description": "Compare"})).await;
        let timer =
            rig.call("timer", json!({"action": "create", "message": "Look", "cron": "0 9 1 1 *"})).await;
        rig.call("timer", json!({"action": "run", "timer_id": timer["id"]})).await;
        rig.idle().await;
        let site = Served::of(rig).await;
        for tab in ["tasks".to_owned(), format!("timers&timer={}", timer["id"].as_str().unwrap())] {
            assert_has(&site.page(&format!("/beings/curator?tab={tab}")).await, &["<strong>Both</strong>"]);
        }
    });
}

#[test]
fn metrics_are_in_the_text_format_of_prometheus() {
    Setup::default().tool(&Probe::default()).run(async |rig| {
        rig.ask("curator", "Hello").await;
        rig.try_call("probe", json!({"action": "panic"})).await.unwrap_err();
        let site = Served::of(rig).await;
        let metrics = site.page("/metrics").await;
        let events = format!("\nsilica_events_total {}\n", rig.core().log.head());
        assert_has(
            &metrics,
            &[
                &events,
                "# TYPE silica_open_turns gauge\nsilica_open_turns 0\n",
                "\nsilica_tokens{period=\"month\",kind=\"prompt\"} 100\n",
                "\nsilica_budget_tokens{period=\"day\"} 30000000\n",
                "\nsilica_recent_crashes{worker=\"probe\"} 1\n",
            ],
        );
        for sample in metrics.lines().filter(|line| !line.starts_with('#')) {
            assert!(sample.rsplit(' ').next().unwrap().parse::<f64>().is_ok(), "{sample}");
        }

        rig.core().log.inject_fault(Some(silica_events::log::Fault::Write));
        site.run("new_conversation", json!({})).await;
        assert_has(&site.page("/metrics").await, &["\nsilica_log_stalled 1\n"]);
        rig.core().log.inject_fault(None);
    });
}
