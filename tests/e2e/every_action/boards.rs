//! The board tools. Effects are read back from the board as the terminal and the console get it.

use silica_tests::{
    Rig, call, json,
    site::{Reply, Site},
    steps,
};

use super::{assert_has, heard, using};
use crate::boards::{card, layout_of, open, shown};

pub(super) async fn columns(rig: &mut Rig) {
    let columns =
        json!([{"name": "Start", "cards": [{"heading": "Quiz", "content": "Ask."}]}, {"name": "Spare"}]);
    rig.call("populate_board", json!({"title": "B", "columns": columns, "description": "A lesson."})).await;
    assert_eq!(layout_of(rig, "B").await, "Start: Quiz | Spare:");
    assert_eq!(card(rig, "B", "Quiz").await["content"], "Ask.");
    assert_eq!(shown(rig, "B").await["description"], "A lesson.");
    let more = json!([{"name": "Main", "cards": [{"heading": "Film"}]}]);
    for (tool, arguments, layout) in [
        (
            "populate_board",
            json!({"title": "B", "columns": more, "removeUnusedColumns": true}),
            "Start: Quiz | Main: Film",
        ),
        ("add_column", json!({"name": "End", "color": "red"}), "Start: Quiz | Main: Film | End:"),
        (
            "update_column",
            json!({"columnName": "end", "newName": "Close"}),
            "Start: Quiz | Main: Film | Close:",
        ),
        ("delete_column", json!({"columnName": "Main", "moveCardsTo": "Close"}), "Start: Quiz | Close: Film"),
    ] {
        rig.call(tool, arguments).await;
        assert_eq!(layout_of(rig, "B").await, layout, "after {tool}");
    }
    let about = json!({"name": "Media", "description": "Year 8.", "tags": ["news"]});
    rig.call("update_board", about.clone()).await;
    let board = shown(rig, "Media").await;
    assert_has(&board, about);
    assert_eq!(board["columns"][1]["color"], "red");
}

pub(super) async fn cards(rig: &mut Rig) {
    open(rig, &["Film"]).await;
    let quiz = json!({"heading": "Quiz", "columnName": "Done", "content": "Ask.", "labels": ["short"]});
    let id = rig.call("add_card", quiz).await["id"].take();
    assert_has(&card(rig, "B", "Quiz").await, json!({"content": "Ask.", "labels": ["short"]}));
    rig.call(
        "move_card",
        json!({"cardId": "film", "toColumn": "Done", "fromColumn": "To Do", "position": 0}),
    )
    .await;
    assert_eq!(layout_of(rig, "B").await, "To Do: | In Progress: | Done: Film, Quiz");

    let face = json!({
        "heading": "Test", "content": "Ten questions.", "labels": ["long"],
        "links": [{"url": "https://example.org/", "title": "Source"}], "image": "https://example.org/i.png",
    });
    let mut update = face.clone();
    update["cardId"] = id.clone();
    rig.call("update_card", update).await;
    rig.call("add_comment", json!({"cardId": id, "text": "Too long."})).await;
    for whole in [card(rig, "B", "Test").await, rig.call("read_board", json!({"cardId": id})).await] {
        assert_has(&whole, face.clone());
        assert_has(&whole, json!({"comments": [{"text": "Too long."}]}));
    }
    rig.call("delete_card", json!({"cardId": "Test"})).await;
    assert_eq!(layout_of(rig, "B").await, "To Do: | In Progress: | Done: Film");

    rig.being("Ada").await;
    using("project").run(rig, "assign", json!({"project_id": "B", "being_id": "Ada"})).await;
    rig.call("update_card", json!({"cardId": "Film", "assignee": "Ada"})).await;
    rig.idle().await;
    assert!(heard(rig, "Ada").contains("About Film."));
}

pub(super) async fn replies(rig: &mut Rig) {
    let question = json!({"question": "Which year?", "options": ["Seven", "Eight"]});
    for (turn, (tool, arguments, reply)) in (1..).zip([
        ("respond", json!({"message": "Here you are."}), "Here you are."),
        ("ask_clarification", question, "Which year?\n1. Seven\n2. Eight"),
    ]) {
        rig.model.script(steps([call(tool, arguments)]));
        assert_eq!(rig.ask("curator", "Make a lesson.").await, reply);
        assert_eq!(rig.model.seen().len(), turn, "{tool} ends the turn");
    }
}

pub(super) async fn sources(rig: &mut Rig) {
    let site = Site::start(|hit| {
        let Some((_, query)) = hit.path.split_once("/api/v1/oer?") else {
            return Reply::html(
                "<title>Rain</title><h2>Clouds</h2><p>They gather.<h2>Drops</h2><p>They fall.",
            );
        };
        let asked: std::collections::BTreeMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).collect();
        let name = format!("{} at {}", asked["searchTerm"], asked["source"]);
        let item = json!({"amb": {"id": format!("https://example.org/{}", asked["source"]), "name": name}});
        let page = json!({"data": [item], "meta": {"total": 1, "page": 1, "pageSize": 20, "totalPages": 1}});
        Reply::new(200, "application/json", page.to_string())
    })
    .await;
    open(rig, &[]).await;
    let import = json!({"url": site.at("/rain"), "structureMode": "single-column", "targetColumn": "To Do", "maxCardLength": 500});
    rig.call("import_from_url", import).await;
    assert_eq!(layout_of(rig, "B").await, "To Do: Clouds, Drops | In Progress: | Done:");
    assert_eq!(card(rig, "B", "Drops").await["content"], "They fall.");

    using("config").run(rig, "write", json!({"key": "oer_url", "value": site.url})).await;
    let sources = rig.call("list_oer_sources", json!({})).await["items"].take();
    let sources: Vec<&str> =
        sources.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()).collect();
    let search =
        json!({"query": "Snow", "sources": ["openverse"], "educational_level": "primary", "limit": 3});
    assert_has(
        &rig.call("search_oer", search).await["items"],
        json!([{"number": 1, "title": "Snow at openverse"}]),
    );
    assert!(site.hit("/api", 1).await.path.contains("level_1"));
    rig.call("add_cards_from_oer", json!({"resultNumbers": [1], "targetColumnName": "Done"})).await;
    assert_eq!(layout_of(rig, "B").await, "To Do: Clouds, Drops | In Progress: | Done: Snow at openverse");

    let found = rig.call("search_oer_for_card", json!({"cardId": "Drops", "additionalTerms": "video"})).await;
    let one_of_each = sources.iter().map(|source| json!({"title": format!("Drops video at {source}")}));
    assert!(sources.contains(&"openverse"));
    assert_has(&found["items"], one_of_each.collect());
}
