//! What beings know: memories, notes, triples, tables, the log and the manual.

use silica::ErrorCode::NotFound;
use silica_tests::{Rig, json, say};

use super::{assert_has, using};

pub(super) async fn memories(rig: &mut Rig) {
    let memory = using("memory");
    let id =
        memory.run(rig, "write", json!({"key": "due", "content": "Reports go out on Friday."})).await["id"]
            .take();
    memory.run(rig, "write", json!({"content": "Tea, no sugar."})).await;
    let due = json!({"items": [{"id": id, "key": "due", "content": "Reports go out on Friday."}]});
    memory.gives(rig, "read", json!({"key": "due"}), due.clone()).await;
    memory.gives(rig, "search", json!({"query": "report"}), due).await;
    let long_ago = json!({"time_range": {"start": "2001-01-01", "end": "2001-12-31"}});
    memory.lists(rig, "read", long_ago, "content", &[]).await;
    memory.lists(rig, "list", json!({}), "content", &["Tea, no sugar.", "Reports go out on Friday."]).await;
    memory.gives(rig, "get_stats", json!({}), json!({"total": 2, "keys": 1, "summaries": 0})).await;
    memory.run(rig, "delete", json!({"key": "due"})).await;
    memory.refuses(rig, "read", json!({"key": "due"}), NotFound).await;

    rig.model.script(|seen| say(if seen.is_summary() { "They spoke of fruit." } else { "done" }));
    rig.ask("curator", "I like quinces.").await;
    memory.run(rig, "compress", json!({})).await;
    rig.idle().await;
    rig.ask("curator", "Hello.").await;
    assert!(rig.model.last().mentions("They spoke of fruit.") && !rig.model.last().mentions("quinces"));
    memory.lists(rig, "search", json!({"query": "quinces"}), "content", &["I like quinces."]).await;
}

pub(super) async fn notes(rig: &mut Rig) {
    using("project").run(rig, "create", json!({"name": "P"})).await;
    for notes in [using("work_note"), using("project_work_note").with("project_id", "P")] {
        let login = json!({"summary": "Login", "content": "Tokens expire.", "keywords": "jwt,auth"});
        let id = notes.run(rig, "create", login).await["id"].take();
        notes.run(rig, "create", json!({"summary": "Billing", "content": "Monthly."})).await;
        let first =
            json!({"id": id, "summary": "Login", "content": "Tokens expire.", "keywords": ["jwt", "auth"]});
        notes.gives(rig, "read", json!({"page_number": 1}), first).await;
        let changed =
            json!({"page_number": 1, "summary": "Sign-in", "content": "Cookies.", "keywords": ["web"]});
        notes.run(rig, "update", changed.clone()).await;
        notes.gives(rig, "read", json!({"note_id": id}), changed).await;
        notes
            .lists(rig, "search", json!({"keyword": "cookie", "max_results": 5}), "summary", &["Sign-in"])
            .await;
        notes.lists(rig, "list", json!({}), "summary", &["Billing", "Sign-in"]).await;

        notes.run(rig, "delete", json!({"page_number": 1})).await;
        notes.refuses(rig, "read", json!({"note_id": id}), NotFound).await;
        let directory = notes.run(rig, "directory", json!({})).await["markdown"].to_string();
        assert!(directory.contains("| 2 | Billing") && !directory.contains("Sign-in"), "{directory}");
    }
}

pub(super) async fn triples(rig: &mut Rig) {
    let ada = rig.being("Ada").await;
    let (graph, mut ids) = (using("knowledge"), Vec::new());
    for (subject, object) in [("Ulm", "Germany"), ("Germany", "Europe"), ("Ulm", "France")] {
        let triple = json!({"subject": subject, "predicate": "is_in", "object": object, "confidence": 0.5});
        ids.push(graph.run(rig, "add", triple).await["id"].take());
    }
    let found =
        json!({"items": [{"id": ids[1], "subject": "Germany", "confidence": 0.5, "author": "user-0"}]});
    graph.by("Ada").gives(rig, "query", json!({"object": "Europe"}), found).await;
    graph.lists(rig, "search", json!({"query": "france"}), "subject", &["Ulm"]).await;
    let path = json!({"items": [{"triples": [{"id": ids[0]}, {"id": ids[1]}]}]});
    graph.gives(rig, "get_path", json!({"from": "Ulm", "to": "Europe"}), path).await;
    graph.lists(rig, "get_path", json!({"from": "Ulm", "to": "Europe", "max_depth": 1}), "length", &[]).await;

    graph
        .by("Ada")
        .gives(rig, "validate", json!({"id": ids[0]}), json!({"conflicts": [{"id": ids[2]}]}))
        .await;
    graph.gives(rig, "query", json!({"object": "Germany"}), json!({"items": [{"endorsed_by": [ada]}]})).await;
    graph.run(rig, "update", json!({"id": ids[2], "subject": "Lyon"})).await;
    graph.lists(rig, "query", json!({"subject": "Lyon", "predicate": "is_in"}), "object", &["France"]).await;
    graph.run(rig, "delete", json!({"id": ids[1]})).await;
    graph.lists(rig, "query", json!({"object": "Europe"}), "id", &[]).await;
    graph
        .gives(rig, "stats", json!({}), json!({"triples": 2, "entities": 4, "predicates": 1, "endorsed": 1}))
        .await;
}

pub(super) async fn tables(rig: &mut Rig) {
    using("project").run(rig, "create", json!({"name": "P"})).await;
    // The second would find the first one's table if they were one database.
    for database in [using("database"), using("database").with("project_id", "P")] {
        let pets = database.with("table", "pets");
        pets.run(rig, "create_table", json!({"columns": {"name": "text", "age": "integer"}})).await;
        pets.run(rig, "insert", json!({"data": [{"name": "Rex", "age": 3}, {"name": "Tom", "age": 5}]}))
            .await;
        database.gives(rig, "list_tables", json!({}), json!({"items": [{"name": "pets", "rows": 2}]})).await;
        pets.lists(rig, "query", json!({"conditions": {"age": 5}, "limit": 10}), "name", &["Tom"]).await;
        pets.run(rig, "update", json!({"data": {"age": 4}, "conditions": {"name": "Rex"}})).await;
        let sum = json!({"sql": "select sum(age) as years from pets"});
        database.gives(rig, "query", sum, json!({"items": [{"years": 9}]})).await;
        pets.run(rig, "delete", json!({"conditions": {"name": "Tom"}})).await;
        pets.lists(rig, "query", json!({}), "name", &["Rex"]).await;
    }
    using("database").run(rig, "drop_table", json!({"table": "pets"})).await;
    using("database").lists(rig, "list_tables", json!({}), "name", &[]).await;
}

pub(super) async fn looking_up(rig: &mut Rig) {
    rig.being("Ada").await;
    rig.ask("Ada", "Where is the lighthouse?").await;
    rig.ask("curator", "Another lighthouse.").await;
    using("disk").by("Ada").refuses(rig, "read", json!({"path": "absent"}), NotFound).await;
    let (log, failure) =
        (using("log").with("being_id", "Ada"), rig.events("tool_finished").await.pop().unwrap());
    let wanted =
        json!({"level": "warning", "start_time": "2001-01-01T00:00:00Z", "end_time": "2999-01-01T00:00:00Z"});
    log.gives(rig, "query_logs", wanted, json!({"items": [{"seq": failure.seq, "level": "warning"}]})).await;
    log.gives(rig, "get_stats", json!({}), json!({"turns": 1, "calls": 1})).await;
    let own = using("log").by("Ada");
    own.lists(
        rig,
        "query_conversations",
        json!({"keyword": "lighthouse"}),
        "content",
        &["Where is the lighthouse?"],
    )
    .await;

    let help = using("help");
    let page = json!({"id": "timers", "content": include_str!("../../../docs/timers.md")});
    help.gives(rig, "get", json!({"id": "timers"}), page).await;
    let listed = help.run(rig, "list", json!({"limit": 1000})).await;
    assert!(listed["items"].as_array().unwrap().iter().any(|page| page["id"] == "tools"), "{listed}");
    assert_has(
        &help.run(rig, "search", json!({"keyword": "nostr relays"})).await["items"][0],
        json!({"id": "nostr"}),
    );
}
