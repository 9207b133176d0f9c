//! Every exchange recorded from llama-server and Ollama, played back over HTTP.

use std::{fmt::Write, fs, path::Path};

use silica_events::Dialect;
use silica_models::{ModelError, Reply};

use crate::{
    provider, say,
    server::{Server, answer},
};

#[tokio::test]
async fn each_capture_is_read_as_expected() {
    let wire = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/wire");
    let mut outcomes = String::new();
    for (folder, dialect) in [
        ("llama-anthropic", Dialect::Anthropic),
        ("llama-openai", Dialect::Compatible),
        ("ollama-anthropic", Dialect::Anthropic),
        ("ollama-native", Dialect::Ollama),
        ("ollama-openai", Dialect::Compatible),
    ] {
        let folder_path = wire.join(folder);
        let files = fs::read_dir(&folder_path).unwrap().map(|file| file.unwrap().file_name());
        let mut files: Vec<_> = files.map(|file| file.into_string().unwrap()).collect();
        files.sort();
        for file in &files {
            let Some((name, _)) = file.split_once(".response.") else { continue };
            let read = |file: &str| fs::read_to_string(folder_path.join(file)).unwrap();
            let outcome = play(&read(&format!("{name}.head")), read(file), dialect).await;
            writeln!(outcomes, "{folder}/{name}: {outcome}").unwrap();
        }
    }
    assert_eq!(outcomes, fs::read_to_string(wire.join("expected.txt")).unwrap());
}

async fn play(head: &str, body: String, dialect: Dialect) -> String {
    let words: Vec<_> = head.split_whitespace().collect();
    let status = words[3].parse().unwrap();
    let server = Server::scripted(move |_| answer(status, &body)).await;
    let outcome = say(&provider(&server.url), dialect, "Hi").await;
    assert_eq!(server.asked()[0].path, words[1]);
    match outcome {
        Ok(reply) => summary(reply),
        Err(ModelError { fault, context_tokens, message, .. }) => {
            format!("{fault:?} window {context_tokens:?}{}", message.replace(&server.url, ""))
        }
    }
}

fn summary(Reply { text, reasoning, calls, finish, usage }: Reply) -> String {
    let mut line = format!("{finish:?} {text:?}");
    if let Some(reasoning) = reasoning {
        write!(line, " thought {:?}", reasoning.text).unwrap();
    }
    for call in calls {
        write!(line, " call {} {} {}", call.id, call.tool, call.arguments).unwrap();
    }
    if let Some(usage) = usage {
        write!(
            line,
            " in {} cached {} out {}",
            usage.prompt_tokens, usage.cache_read_tokens, usage.completion_tokens
        )
        .unwrap();
    }
    line
}
