//! Downloading the model: the first use, interruptions, fallbacks, and the errors when it is unavailable.

use silica::commands::{Ask, Cancel, Status, Update};
use silica_tests::{site::Reply, site::Site, *};

use super::{
    assert_has, choose,
    hub::{COMMIT, DEFAULT, Fault, Hub, SMOL},
    local,
    tiny::Tiny,
};
use crate::cli::binary::Binary;

const ALTERNATIVES: [&str; 3] = ["silica init", "Ollama", "GGUF file"];

async fn refusal(rig: &Rig) -> String {
    let message = rig.engine().ask("curator", "Hello.").await.unwrap_err().message;
    assert_has(&message, &ALTERNATIVES);
    message
}

#[test]
fn with_nothing_configured_the_first_message_fetches_a_model_and_later_ones_download_nothing() {
    local().env("HF_TOKEN", "hf_0123456789abcdef").run(async |rig| {
        let (hub, cache) = (Hub::start(rig, None).await, rig.files.join("cache"));
        let no_ollama = Site::start(|_| Reply::new(404, "text/plain", "")).await;
        let config =
            format!("AIClients.Ollama.Url = '{}'\nAIClients.Local.MaxOutputTokens = 12", no_ollama.url);
        std::fs::write(rig.home.join("config.toml"), config).unwrap();
        rig.environment.insert("HF_HOME".to_owned(), cache.display().to_string());
        let silica = Binary::instead_of(rig).await;
        assert_has(
            &silica.stdout(&["status"]).await,
            &["profile Local, picked because no model is configured"],
        );
        assert_has(&silica.run(&["doctor"]).await.stdout, &["not on this machine yet"]);
        assert!(hub.front.hits("/").is_empty() && !cache.exists());

        let first = silica.run(&["ask", "Hello."]).await;
        assert_eq!((first.code, first.stdout.trim().len()), (Some(0), 12), "{first:?}");
        let download = format!("Downloading the model {SMOL} (");
        assert_has(
            &first.stderr,
            &[DEFAULT, "403", "Falling back", &download, " kB) to ", "A larger one will do"],
        );
        let snapshot = cache.join("hub/models--HuggingFaceTB--SmolLM2-1.7B-Instruct/snapshots").join(COMMIT);
        assert_eq!(
            std::fs::read(snapshot.join("model.safetensors")).unwrap(),
            Tiny::TALKER.files()["model.safetensors"]
        );
        assert!(hub.front.hits("/").iter().all(|hit| hit.header("authorization").is_some()));
        assert!(hub.store.hits("/").iter().all(|hit| hit.header("authorization").is_none()));

        // The quantised copy is enough.
        std::fs::remove_dir_all(cache.join("hub")).unwrap();
        let asked = hub.store.hits("/").len();
        let second = silica.run(&["ask", "Hello."]).await;
        assert_eq!((second.code, hub.store.hits("/").len()), (Some(0), asked), "{second:?}");
        assert!(second.stderr.contains(SMOL) && !second.stderr.contains("A larger one"), "{second:?}");
        rig.start().await;
        assert!(
            rig.events("model_requested")
                .await
                .iter()
                .all(|event| json!(event.data)["parameters"]["model"] == SMOL)
        );
    });
}

#[test]
fn the_files_of_a_download_share_one_count() {
    local().run(async |rig| {
        let _hub = Hub::start(rig, None).await;
        choose(rig, SMOL).await;
        let (sender, mut updates) = tokio::sync::mpsc::channel(1000);
        rig.engine().run_with(Ask::new("curator", "Hello."), sender).await.unwrap();
        let count = |update| match update {
            Update::Progress { what, done, total, .. } if what.starts_with("Downloading") => {
                Some((done, total))
            }
            _ => None,
        };
        let counts: Vec<_> = std::iter::from_fn(|| updates.try_recv().ok()).filter_map(count).collect();
        let all = Tiny::TALKER.files().values().map(|bytes| bytes.len() as u64).sum();
        assert!(counts.is_sorted() && counts[0].1 == all && counts.last() == Some(&(all, all)), "{counts:?}");
    });
}

#[test]
fn whoever_names_a_model_of_ollama_is_not_given_another() {
    local().env("SILICA_MODEL", "llama3").run(async |rig| {
        assert_eq!(rig.engine().run(Status {}).await.unwrap().model.profile, "Ollama");
    });
}

#[test]
fn an_outage_does_not_change_the_model_for_good() {
    local().run(async |rig| {
        let hub = Hub::start(rig, Some(Tiny { architecture: "smollm3", ..Tiny::TALKER })).await;
        choose(rig, "auto").await;
        for fault in [Fault::Answers(503), Fault::Answers(429), Fault::EndsAt(1000)] {
            *hub.fault.lock() = fault;
            assert_has(&refusal(rig).await, &[DEFAULT]);
        }
        assert!(hub.front.hits(&format!("/{SMOL}")).is_empty());

        // The smaller model stands in if it is here already, and only until the default can be had.
        let model_used = async |rig: &mut Rig, model: &str, fault: Fault| {
            *hub.fault.lock() = fault;
            choose(rig, model).await;
            rig.ask("curator", "Hello.").await;
            json!(rig.events("model_requested").await.pop().unwrap().data)["parameters"]["model"].clone()
        };
        assert_eq!(model_used(rig, SMOL, Fault::None).await, SMOL);
        assert_eq!(model_used(rig, "auto", Fault::Answers(503)).await, SMOL);
        assert_eq!(model_used(rig, "auto", Fault::None).await, DEFAULT);
        assert_eq!(model_used(rig, "auto", Fault::Answers(503)).await, DEFAULT);
    });
}

#[test]
fn a_download_that_broke_off_resumes_where_it_was() {
    local().run(async |rig| {
        let hub = Hub::start(rig, None).await;
        choose(rig, SMOL).await;
        *hub.fault.lock() = Fault::EndsAt(300_000);
        assert_has(&refusal(rig).await, &["broke off at 300 kB", "resumes next time"]);

        *hub.fault.lock() = Fault::EndsAt(400_000);
        refusal(rig).await;
        *hub.fault.lock() = Fault::None;
        let ran = Binary::instead_of(rig).await.run(&["ask", "Hello."]).await;
        assert_eq!(ran.code, Some(0), "{ran:?}");
        assert_has(&ran.stderr, &["the remaining"]);
        assert_eq!(hub.downloads().last().unwrap().header("range"), Some("bytes=400000-"));
    });
}

#[test]
fn a_turn_can_be_cancelled_in_the_middle_of_a_download() {
    local().run(async |rig| {
        let hub = Hub::start(rig, None).await;
        choose(rig, SMOL).await;
        *hub.fault.lock() = Fault::Stalls;
        let turn = rig.tell("curator", "Hello.").await;
        hub.store.hit(&format!("/{SMOL}/model.safetensors"), 1).await;
        rig.engine().run(Cancel { turn }).await.unwrap();
        rig.wait_for("turn_finished", 1).await;
        *hub.fault.lock() = Fault::None;
        assert_eq!(rig.ask("curator", "Hello.").await.len(), 12);
    });
}

#[test]
fn a_damaged_download_is_deleted_and_a_server_without_ranges_starts_over() {
    local().run(async |rig| {
        let hub = Hub::start(rig, None).await;
        choose(rig, SMOL).await;
        *hub.fault.lock() = Fault::FlipsAByte;
        assert_has(&refusal(rig).await, &["model.safetensors arrived damaged"]);
        *hub.fault.lock() = Fault::EndsAt(1000);
        refusal(rig).await;
        *hub.fault.lock() = Fault::IgnoresRanges;
        assert_eq!(rig.ask("curator", "Hello.").await.len(), 12);
    });
}

#[test]
fn what_is_lacking_is_named_before_anything_is_downloaded() {
    local().run(async |rig| {
        let hub = Hub::start(rig, None).await;
        choose(rig, "auto").await;
        *hub.fault.lock() = Fault::Claims(1 << 50);
        assert_has(&refusal(rig).await, &["GB of memory, and"]);

        let login = Site::start(|_| Reply::html("")).await;
        let closed = tokio::net::TcpSocket::new_v4().unwrap();
        closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
        for (variable, value, words) in [
            ("HF_ENDPOINT", login.url, "a login page"),
            ("HF_ENDPOINT", format!("http://{}", closed.local_addr().unwrap()), "127.0.0.1 can't be reached"),
            ("HF_HUB_OFFLINE", "1".to_owned(), "HF_HUB_OFFLINE is set"),
            ("HF_HOME", String::new(), "set HOME or HF_HOME"),
        ] {
            rig.environment.insert(variable.to_owned(), value);
            rig.restart().await;
            assert_has(&refusal(rig).await, &[DEFAULT, words]);
        }
        assert!(hub.store.hits("/").iter().all(|hit| hit.path.ends_with("config.json")));
    });
}

#[test]
fn a_named_model_that_is_unusable_says_why() {
    local().run(async |rig| {
        let gguf = std::fs::read(Tiny::TALKER.write_gguf(&rig.files.join("good"))).unwrap();
        let files = rig.files.clone();
        std::fs::write(files.join("cut.gguf"), &gguf[..gguf.len() - 999]).unwrap();
        std::fs::write(files.join("page.gguf"), "<html>").unwrap();
        Tiny { architecture: "mamba", ..Tiny::TALKER }.write(&files.join("other"));
        Tiny::TALKER.write(&files.join("cut"));
        std::fs::write(
            files.join("cut/model.safetensors"),
            &Tiny::TALKER.files()["model.safetensors"][..9999],
        )
        .unwrap();
        for (model, words) in [
            (files.join("missing.gguf"), "No such file"),
            (files.join("cut.gguf"), "ends too early"),
            (files.join("page.gguf"), "not a GGUF file"),
            (files.join("other"), "its architecture is mamba"),
            (files.join("cut"), "cut short"),
            (files.clone(), "config.json"),
            ("../model.gguf".into(), "an absolute path"),
        ] {
            choose(rig, model).await;
            assert_has(&refusal(rig).await, &[words]);
        }
    });
}
