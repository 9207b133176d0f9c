//! Searching by meaning, with a stand-in endpoint and with the real model.

use silica::commands::{DisableEmbeddings, EnableEmbeddings, Forget, ShowEmbeddings};
use silica_tests::{site::Hit, site::Reply, site::Site, *};

/// Words of one line mean the same to the stand-in.
const TOPICS: [&str; 4] = ["vacation holiday", "portugal lisbon", "car vehicle", "erase forgetting"];

fn embeddings(hit: &Hit) -> Reply {
    let vector = |text: &Value| {
        let text = text.as_str().unwrap().to_lowercase();
        let mut vector = vec![0.0; 128];
        let words = || text.split(|c: char| !c.is_alphabetic());
        for (axis, topic) in TOPICS.iter().enumerate() {
            vector[axis] = words().filter(|word| topic.split(' ').any(|it| it == *word)).count() as f32;
        }
        vector[8 + text.bytes().map(usize::from).sum::<usize>() % 120] = 0.5;
        json!({"embedding": vector})
    };
    let request: Value = serde_json::from_slice(&hit.body).unwrap();
    let data: Vec<Value> = request["input"].as_array().unwrap().iter().map(vector).collect();
    Reply::new(200, "application/json", json!({"data": data}).to_string())
}

async fn enable(rig: &Rig, site: &Site) -> Result<(), silica::Error> {
    rig.call("config", json!({"action": "write", "key": "AIClients.Near.Url", "value": site.at("/v1")}))
        .await;
    let enable = EnableEmbeddings { profile: Some("Near".into()), model: Some("tiny".into()) };
    rig.engine().run(enable).await.map(drop)
}

async fn keep(rig: &Rig, content: &str) -> Value {
    rig.call("memory", json!({"action": "write", "content": content})).await["id"].take()
}

async fn found(rig: &Rig, query: &str) -> Vec<String> {
    let found = rig.call("memory", json!({"action": "search", "query": query})).await;
    found["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["content"].as_str().unwrap().to_owned())
        .collect()
}

async fn embedded(rig: &Rig) {
    while rig.engine().run(ShowEmbeddings {}).await.unwrap().waiting > 0 {
        tokio::task::yield_now().await;
    }
}

#[test]
fn memories_notes_facts_conversations_and_help_are_found_by_meaning_once_that_is_turned_on() {
    Setup::default().run(async |rig| {
        let site = Site::start(embeddings).await;
        keep(rig, "Holiday in Lisbon").await;
        keep(rig, "The report is due on Fridays").await;
        assert_eq!(found(rig, "vacation Portugal").await, [""; 0]);
        enable(rig, &site).await.unwrap();
        embedded(rig).await;
        assert_eq!(found(rig, "vacation Portugal").await, ["Holiday in Lisbon"]);

        rig.ask("curator", "Where was my vacation?").await;
        assert!(rig.model.last().body.to_string().contains("Holiday in Lisbon"), "it is recalled");
        rig.ask("curator", "I sold the vehicle.").await;
        let long = format!("{}The vehicle is blue.", "Nothing to see here. ".repeat(500));
        rig.call("work_note", json!({"action": "create", "summary": "Diary", "content": long})).await;
        let fact = json!({"action": "add", "subject": "Ada", "predicate": "owns", "object": "a vehicle"});
        rig.call("knowledge", fact).await;
        rig.call("help", json!({"action": "search", "keyword": "manual"})).await;
        embedded(rig).await;
        assert_eq!(found(rig, "car").await, ["I sold the vehicle."]);
        let notes = rig.call("work_note", json!({"action": "search", "keyword": "car"})).await;
        assert!(notes["items"][0]["excerpt"].as_str().unwrap().contains("Nothing to see"), "{notes}");
        let facts = rig.call("knowledge", json!({"action": "search", "query": "car"})).await;
        assert_eq!(facts["items"][0]["object"], "a vehicle");
        let pages = rig.call("help", json!({"action": "search", "keyword": "erase"})).await;
        assert!(pages["items"].as_array().unwrap().iter().any(|page| page["id"] == "undo"), "{pages}");

        let requests = site.hits("/v1/embeddings").len();
        assert_eq!(
            rig.events("data_sent").await.iter().filter(|it| it.data["action"] == "tiny").count(),
            requests
        );
        rig.restart().await;
        assert_eq!(rig.engine().run(ShowEmbeddings {}).await.unwrap().waiting, 0, "the vectors are kept");
        rig.engine().run(DisableEmbeddings {}).await.unwrap();
        assert_eq!(found(rig, "car").await, [""; 0]);
        assert_eq!(site.hits("/").len(), requests);
    });
}

#[test]
fn a_vector_goes_with_its_text_and_no_secret_is_sent() {
    const KEY: &str = "sk9f8e7d6c5b4a39281706";
    Setup::default().env("SILICA_API_KEY", KEY).run(async |rig| {
        let site = Site::start(embeddings).await;
        enable(rig, &site).await.unwrap();
        let (deleted, forgotten) = (keep(rig, "A holiday").await, keep(rig, "Lisbon").await);
        keep(rig, &format!("The vehicle's key is {KEY}")).await;
        embedded(rig).await;
        assert_eq!(found(rig, &format!("vacation Portugal {KEY}")).await.len(), 3);
        rig.call("memory", json!({"action": "delete", "id": deleted})).await;
        assert_eq!(found(rig, "vacation Portugal").await, ["Lisbon"]);
        let mut forget = Forget::default();
        forget.memory = forgotten.as_str().map(str::to_owned);
        rig.engine().run(forget).await.unwrap();
        embedded(rig).await;
        assert_eq!(found(rig, "vacation Portugal").await, [""; 0]);
        assert_eq!(rig.engine().run(ShowEmbeddings {}).await.unwrap().documents, 1);
        assert!(site.hits("/").iter().all(|hit| !hit.text().contains(KEY)));
    });
}

#[test]
fn search_goes_by_words_while_the_endpoint_fails_or_the_budget_is_spent() {
    Setup::default().run(async |rig| {
        let down = Site::start(|_| Reply::new(503, "text/plain", "overloaded")).await;
        assert!(enable(rig, &down).await.unwrap_err().message.contains("overloaded"));
        assert_eq!(rig.engine().run(ShowEmbeddings {}).await.unwrap().model, None);

        let site = Site::start(embeddings).await;
        enable(rig, &site).await.unwrap();
        rig.call("config", json!({"action": "write", "key": "budgets.day_tokens", "value": 10})).await;
        keep(rig, "Holiday in Lisbon").await;
        assert_eq!(found(rig, "holiday").await, ["Holiday in Lisbon"]);
        let problem = rig.engine().run(ShowEmbeddings {}).await.unwrap().problem.unwrap();
        assert!(problem.contains("budgets.day_tokens") && site.hits("/").len() == 1, "{problem}");

        rig.call("config", json!({"action": "unset", "key": "budgets.day_tokens"})).await;
        rig.clock.advance(std::time::Duration::from_secs(61));
        found(rig, "vacation").await;
        embedded(rig).await;
        assert_eq!(found(rig, "vacation").await, ["Holiday in Lisbon"]);
    });
}

#[test]
#[ignore = "downloads 90 MB; .ci/run runs it"]
fn the_real_model_finds_by_meaning_and_only_that() {
    let cache = format!("{}/../target/test-embeddings", env!("CARGO_MANIFEST_DIR"));
    let hub = std::env::vars().filter(|(name, _)| name == "HF_ENDPOINT");
    hub.fold(Setup::default().env("HF_HOME", cache), |setup, (name, value)| setup.env(&name, value)).run(
        async |rig| {
            let cases = [
                ("Holiday in Lisbon", "vacation Portugal"),
                ("My vehicle is a red Skoda", "car"),
                ("The dog is called Rex", "pet name"),
                ("A moth ate my sweater", "moth"),
                ("My mother lives in Leeds", "mother"),
                ("I write C# at work", "C#"),
                ("The engine is in C++", "C++"),
                ("我们下周去北京开会", "北京"),
                ("הבית גדול", "בית"),
            ];
            for (text, _) in cases {
                keep(rig, text).await;
            }
            rig.engine().run(EnableEmbeddings::default()).await.unwrap();
            embedded(rig).await;
            for (text, query) in cases {
                assert_eq!(found(rig, query).await, [text], "{query}");
            }
            for query in ["zebra", "南京", "כלב"] {
                assert_eq!(found(rig, query).await, [""; 0], "{query}");
            }
        },
    );
}
