//! What an endpoint is found to be, by asking it.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use silica_events::{Dialect::*, ModelFault};
use silica_models::{Description, Endpoint, Model, pick_ollama_model};

use crate::{
    provider, say,
    server::{HELLO, Server, answer, ok},
};

fn compatible(context_tokens: Option<u32>, sees_images: bool) -> Description {
    Description { dialect: Compatible, context_tokens, sees_images, local: true, ..Description::default() }
}

/// Its model is loaded with a window of 256, and every prompt is counted as `prompt_tokens`. Only a
/// prompt of 230 tokens is whole, as its native API tells.
async fn ollama(show: Value, prompt_tokens: u32) -> Server {
    let reply =
        json!({"choices": [{"message": {"content": "Hello"}}], "usage": {"prompt_tokens": prompt_tokens}});
    Server::with([
        ("/api/version", ok(json!({"version": "0.24.0"}))),
        ("/api/tags", ok(json!({"models": [{"name": "m:latest"}]}))),
        ("/api/ps", ok(json!({"models": [{"name": "m:latest", "context_length": 256}]}))),
        ("/api/show", ok(show)),
        ("/v1/chat/completions", ok(reply)),
        (
            "/api/chat",
            answer(
                if prompt_tokens == 230 { 200 } else { 400 },
                "the input length exceeds the context length",
            ),
        ),
    ])
    .await
}

fn show(trained: u32, layers: u32, parameters: &str) -> Value {
    let info = json!({
        "general.architecture": "a", "a.context_length": trained, "a.block_count": layers,
        "a.embedding_length": 4096, "a.attention.head_count": 32, "a.attention.head_count_kv": 8,
    });
    json!({"model_info": info, "parameters": parameters, "capabilities": ["tools", "vision"]})
}

#[tokio::test]
async fn a_server_that_answers_nothing_else_works_and_is_asked_once() {
    let server = Server::with([("/v1/chat/completions", ok(HELLO))]).await;
    for url in [server.v1(), server.url.clone(), server.v1().replace("http://", "") + "/chat/completions/"] {
        let provider = provider(&url);
        assert_eq!(provider.describe().await.unwrap(), compatible(None, false));
        let questions = server.asked().len();
        provider.describe().await.unwrap();
        assert_eq!(say(&provider, Compatible, "Hi").await.unwrap().text, "Hello");
        assert_eq!(server.asked().len(), questions + 1);
    }
}

#[tokio::test]
async fn the_window_is_learnt_where_it_is_told() {
    let props = json!({"default_generation_settings": {"n_ctx": 2048}, "modalities": {"vision": true}});
    let seeing = json!({"id": "m", "context_length": 9000, "architecture": {"input_modalities": ["image"]}});
    for (path, body, expected) in [
        ("/props", props, compatible(Some(2048), true)),
        (
            "/v1/models",
            json!({"data": [{"id": "other", "max_model_len": 4096}]}),
            compatible(Some(4096), false),
        ),
        (
            "/v1/models",
            json!({"data": [{"id": "x", "context_length": 1}, seeing]}),
            compatible(Some(9000), true),
        ),
        ("/v1/models", json!({"data": [{"id": "m", "meta": {"n_ctx_train": 9}}]}), compatible(None, false)),
        ("/api/version", json!({"version": "not Ollama's"}), compatible(None, false)),
    ] {
        let server = Server::with([(path, ok(body))]).await;
        assert_eq!(provider(&server.url).describe().await.unwrap(), expected, "{path}");
    }
}

#[tokio::test]
async fn lm_studio_tells_the_window_that_its_model_was_loaded_with() {
    let instances = json!([{"id": "m", "config": {"context_length": 4096}}]);
    let old = json!({"id": "m", "compatibility_type": "gguf", "max_context_length": 9, "loaded_context_length": 4096});
    for own in [
        (
            "/api/v1/models",
            ok(json!({"models": [{"key": "m", "max_context_length": 9, "loaded_instances": instances}]})),
        ),
        ("/api/v0/models", ok(json!({"data": [old]}))),
    ] {
        let server = Server::with([("/v1/models", ok(json!({"data": [{"id": "m"}]}))), own]).await;
        assert_eq!(provider(&server.v1()).describe().await.unwrap(), compatible(Some(4096), false));
    }
}

#[tokio::test]
async fn every_page_of_anthropics_models_is_read() {
    let server = Server::scripted(|asked| match asked.head.contains("after_id=first") {
        false => ok(json!({"data": [{"id": "first"}], "has_more": true, "last_id": "first"})),
        true => {
            ok(json!({"data": [{"id": "m", "max_input_tokens": 9000, "max_tokens": 700}], "has_more": false}))
        }
    })
    .await;
    let provider = provider(&format!("{}/messages", server.v1()));
    assert_eq!(provider.models().await.unwrap(), ["first", "m"]);
    let described = provider.describe().await.unwrap();
    assert_eq!((described.context_tokens, described.max_output_tokens), (Some(9000), Some(700)));
}

#[tokio::test]
async fn on_loopback_a_model_is_local_unless_it_looks_hosted_and_no_known_server_runs_it() {
    for (model, key, owner, is_local) in [
        ("m", None, "me", true),
        ("m", Some("key"), "me", false),
        ("m", None, "openai", false),
        ("gpt-6-luna", None, "me", false),
        ("gpt-6-luna", Some("key"), "llamacpp", true),
    ] {
        let server =
            Server::with([("/v1/models", ok(json!({"data": [{"id": model, "owned_by": owner}]})))]).await;
        let endpoint = Endpoint { api_key: key.map(str::to_owned), ..Endpoint::new(server.v1(), model) };
        let described = silica_models::Provider::new(endpoint).unwrap().describe().await.unwrap();
        assert_eq!(described.local, is_local, "{model} {key:?} {owner}");
    }
}

#[tokio::test]
async fn an_alias_is_not_local_on_a_server_that_also_offers_closed_models() {
    for (other, owner, is_local) in
        [("claude-sonnet-4-6", "me", false), ("gpt-oss-20b", "me", true), ("gpt-4", "vllm", true)]
    {
        let list = json!({"data": [{"id": "smart", "owned_by": owner}, {"id": other}]});
        let server = Server::with([("/v1/models", ok(list))]).await;
        let provider = silica_models::Provider::new(Endpoint::new(server.v1(), "smart")).unwrap();
        assert_eq!(provider.describe().await.unwrap().local, is_local, "{other} {owner}");
    }
}

#[tokio::test]
async fn a_missing_version_in_the_path_is_found() {
    let list = ok(json!({"data": [{"id": "m"}]}));
    let server = Server::with([("/llm/v1/models", list), ("/llm/v1/chat/completions", ok(HELLO))]).await;
    let provider = provider(&format!("{}/llm", server.url));
    assert_eq!(provider.models().await.unwrap(), ["m"]);
    assert_eq!(say(&provider, Compatible, "Hi").await.unwrap().text, "Hello");
}

#[tokio::test]
async fn a_server_that_is_starting_is_asked_again() {
    static IS_UP: AtomicBool = AtomicBool::new(false);
    let server = Server::scripted(|_| match IS_UP.load(Ordering::SeqCst) {
        true => ok(json!({"default_generation_settings": {"n_ctx": 2048}})),
        false => answer(503, json!({"error": {"message": "Loading model"}})),
    })
    .await;
    let providers = [provider(&server.url), provider(&server.v1())];
    for provider in &providers {
        assert_eq!(provider.describe().await.unwrap_err().fault, ModelFault::Busy);
    }
    IS_UP.store(true, Ordering::SeqCst);
    for provider in &providers {
        assert_eq!(provider.describe().await.unwrap(), compatible(Some(2048), false));
    }
}

#[tokio::test]
async fn ollama_gets_a_window_that_memory_can_hold() {
    for (show, window) in [
        (show(131_072, 32, ""), 16384),
        (show(131_072, 80, ""), 8192),
        (show(131_072, 4, ""), 32768),
        (show(2048, 32, ""), 2048),
        (show(131_072, 32, "stop x\nnum_ctx    65536"), 65536),
    ] {
        let provider = provider(&ollama(show, 0).await.url);
        let expected = Description { dialect: Ollama, ..compatible(Some(window), true) };
        assert_eq!(provider.describe().await.unwrap(), expected);
        assert_eq!(provider.models().await.unwrap(), ["m:latest"]);
    }
    let cloud = ollama(json!({"remote_host": "https://cloud.example"}), 0).await;
    assert!(!provider(&cloud.url).describe().await.unwrap().local);
}

#[tokio::test]
async fn ollama_through_v1_tells_its_real_window_and_cannot_truncate_unnoticed() {
    for (text, counted, is_lost) in [
        ("1".repeat(600), 256, true),
        ("1".repeat(600), 28, true),
        ("word ".repeat(400), 200, true),
        ("word ".repeat(200), 230, false),
        ("word ".repeat(40), 220, true),
        ("Hi".to_owned(), 100, false),
    ] {
        let provider = provider(&ollama(show(131_072, 32, ""), counted).await.v1());
        let expected = Description { dialect: OllamaCompatible, ..compatible(Some(256), true) };
        assert_eq!(provider.describe().await.unwrap(), expected);
        let error = say(&provider, Compatible, &text).await.err();
        let expected = is_lost.then_some((ModelFault::Overflow, Some(256)));
        assert_eq!(error.map(|error| (error.fault, error.context_tokens)), expected, "{counted}");
    }
}

#[tokio::test]
async fn an_installed_model_that_calls_tools_is_picked() {
    let server = Server::scripted(|asked| match (asked.path.as_str(), asked.body["model"].as_str()) {
        ("/api/tags", _) => {
            ok(json!({"models": (["embeds", "damaged", "cloud", "good"].map(|name| json!({"name": name})))}))
        }
        (_, Some("embeds")) => ok(json!({"capabilities": ["embedding"]})),
        (_, Some("cloud")) => ok(json!({"capabilities": ["tools"], "remote_host": "https://cloud.example"})),
        (_, Some("good")) => ok(json!({"capabilities": ["tools"]})),
        _ => answer(500, ""),
    })
    .await;
    assert_eq!(pick_ollama_model(&Endpoint::new(&server.url, "")).await.unwrap().as_deref(), Some("good"));
    assert_eq!(pick_ollama_model(&Endpoint::new(ollama(json!({}), 0).await.url, "")).await.unwrap(), None);
}

#[tokio::test]
async fn ollama_through_v1_keeps_the_modelfiles_temperature() {
    let server = ollama(show(8192, 32, "stop x\ntemperature    0.25"), 0).await;
    assert_eq!(provider(&server.v1()).describe().await.unwrap().temperature, Some(0.25));
}
