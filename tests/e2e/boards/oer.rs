//! Searching for open educational resources.

use std::collections::BTreeMap;

use silica::commands::{NewConversation, Ruling};

use silica_tests::site::{Hit, Reply, Site};

use super::*;

const LICENSE: &str = "https://creativecommons.org/licenses/by/4.0/";

fn parameters(hit: &Hit) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(hit.path.split_once('?').unwrap().1.as_bytes()).into_owned().collect()
}

/// An oer-finder whose sources have 25 results each, the first the same in all. `arasaac` is down.
fn finder(hit: &Hit) -> Reply {
    let answer = |status, body: Value| Reply::new(status, "application/json", body.to_string());
    let asked = parameters(hit);
    let (source, page, size): (_, usize, usize) =
        (&asked["source"], asked["page"].parse().unwrap(), asked["pageSize"].parse().unwrap());
    if !hit.path.starts_with("/api/v1/oer?")
        || !(1..=20).contains(&size)
        || page == 0
        || asked["searchTerm"].chars().count() > 200
    {
        return answer(400, json!({"message": ["bad request"]}));
    } else if source == "arasaac" {
        return answer(502, json!({"message": "upstream"}));
    }
    let item = |number: usize| {
        let name = if number == 1 { "shared".to_owned() } else { format!("{source}{number}") };
        let amb = json!({
            "id": format!("https://example.org/{name}"), "name": name, "description": "Ein Arbeitsblatt.",
            "creator": [{"type": "Person", "name": "A. Müller"}], "license": {"id": LICENSE},
        });
        json!({"amb": amb, "extensions": {"system": {"source": source}}})
    };
    let data: Value = (1..=25).skip((page - 1) * size).take(size).map(item).collect();
    answer(
        200,
        json!({"data": data, "meta": {"total": 25, "page": page, "pageSize": size, "totalPages": 25_usize.div_ceil(size)}}),
    )
}

async fn start(rig: &Rig) -> (Site, std::sync::Arc<parking_lot::Mutex<Vec<BTreeMap<String, String>>>>) {
    let asked = std::sync::Arc::new(parking_lot::Mutex::new(Vec::new()));
    let noted = asked.clone();
    let site = Site::start(move |hit| {
        noted.lock().push(parameters(hit));
        finder(hit)
    })
    .await;
    rig.call("config", json!({"action": "write", "key": "oer_url", "value": site.url})).await;
    (site, asked)
}

#[test]
fn results_belong_to_the_conversation_outlive_a_restart_and_become_credited_cards() {
    Setup::new(steps([call("search_oer", json!({"query": "Fake News & Größe", "limit": 3}))])).run(
        async |rig| {
            open(rig, &[]).await;
            refused(rig, "search_oer", json!({"query": "x"}), ErrorCode::Failed, "oer_url").await;
            let (_site, asked) = start(rig).await;
            rig.tell("curator", "Such Material.").await;
            rig.answer(Ruling::allow()).await;
            rig.idle().await;
            assert_eq!(asked.lock().iter().filter(|it| it["searchTerm"] == "Fake News & Größe").count(), 5);
            let found = rig.model.last().results()[0]["result"].clone();
            assert_eq!(texts(&found["items"], "title"), ["shared", "nostr-amb-relay2", "rpi-virtuell2"]);
            assert!(found["failed_sources"]["arasaac"].as_str().unwrap().contains("502"));

            rig.restart().await;
            refused(
                rig,
                "add_cards_from_oer",
                json!({"resultNumbers": [1, 4]}),
                ErrorCode::InvalidArguments,
                "had 3 results",
            )
            .await;
            rig.model.script(steps([call(
                "add_cards_from_oer",
                json!({"resultNumbers": [3, 1], "targetColumnName": "done"}),
            )]));
            rig.ask("curator", "Nimm 3 und 1.").await;
            assert_eq!(layout_of(rig, "B").await, "To Do: | In Progress: | Done: rpi-virtuell2, shared");
            let made = card(rig, "B", "shared").await;
            assert_eq!(made["content"], format!("Ein Arbeitsblatt.\n\n© A. Müller · {LICENSE}"));
            assert_eq!(texts(&made["links"], "url"), ["https://example.org/shared", LICENSE]);

            let pick = json!({"resultNumbers": [1], "project_id": "B"});
            rig.being("ada").await;
            assert!(
                rig.call_as("ada", "add_cards_from_oer", pick.clone())
                    .await
                    .unwrap_err()
                    .message
                    .contains("`search_oer` first")
            );
            rig.engine().run(NewConversation::new("curator")).await.unwrap();
            rig.model.script(steps([call("add_cards_from_oer", pick)]));
            rig.ask("curator", "Nimm 1.").await;
            assert_eq!(rig.model.last().results()[0]["error"]["code"], "not_found");
        },
    );
}

#[test]
fn each_argument_of_a_search_reaches_the_service() {
    Setup::default().run(async |rig| {
        open(rig, &["Quiz"]).await;
        let (_site, asked) = start(rig).await;
        assert_eq!(items(&rig.call("list_oer_sources", json!({})).await["items"]).count(), 5);
        let search =
            json!({"query": "q", "sources": ["Openverse"], "educational_level": "Grundschule", "limit": 23});
        assert_eq!(rig.call("search_oer", search).await["items"][22]["title"], "openverse23");
        let pages: Vec<String> =
            asked.lock().drain(..).map(|it| format!("{} {}", it["page"], it["educational_level"])).collect();
        assert_eq!(pages, [1, 2].map(|page| format!("{page} https://w3id.org/kim/educationalLevel/level_1")));

        rig.call("move_card", json!({"cardId": "Quiz", "toColumn": "Done"})).await;
        rig.call("search_oer_for_card", json!({"cardId": "quiz", "additionalTerms": ["Klasse 8"]})).await;
        assert_eq!(asked.lock()[0]["searchTerm"], "Quiz Klasse 8");
        assert_eq!(rig.call("add_cards_from_oer", json!({"resultNumbers": [2]})).await["column"], "Done");

        refused(
            rig,
            "search_oer",
            json!({"query": "q", "sources": ["bing"]}),
            ErrorCode::InvalidArguments,
            "openverse",
        )
        .await;
        refused(rig, "search_oer", json!({"query": "ä".repeat(201)}), ErrorCode::InvalidArguments, "200")
            .await;
        refused(
            rig,
            "search_oer",
            json!({"query": "q", "sources": ["arasaac"]}),
            ErrorCode::Failed,
            "no source answered",
        )
        .await;
    });
}
