//! One turn with a real model, the smallest that can plan a call. It is downloaded to the user's own cache.

use std::io::Write;

use silica::Engine;

const MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "downloads 700 MB; .ci/run runs it"]
async fn the_real_model_writes_a_file() {
    let home = tempfile::tempdir().unwrap();
    let is_for_the_hub = |name: &str| name.starts_with("HF_") || ["HOME", "XDG_CACHE_HOME"].contains(&name);
    let environment = std::env::vars().filter(|(name, _)| is_for_the_hub(name)).collect();
    let builder = Engine::builder(home.path()).environment(environment).setting("profile", "Local");
    let engine = builder.setting("AIClients.Local.Model", MODEL).open().await.unwrap();
    match engine.ask("curator", "create a file called greeting.txt with hello world in it").await {
        Ok(answered) => {
            let written = std::fs::read_to_string(home.path().join("workspaces/curator/greeting.txt"));
            assert_eq!(written.ok().as_deref().map(str::trim), Some("hello world"), "{answered:?}");
            assert!(!answered.reply.trim().is_empty() && answered.failed_calls.is_empty(), "{answered:?}");
        }
        Err(error) => {
            let refusals = ["refused it (401", "refused it (403", "refused it (429", "the hub has no"];
            assert!(refusals.iter().any(|refusal| error.message.contains(refusal)), "{error}");
            // Written directly, since the harness hides what a passing test prints.
            writeln!(
                std::io::stderr(),
                "\n*** SKIPPED: NO REAL MODEL WAS RUN. THE DOWNLOAD WAS REFUSED. ***\n{error}\n"
            )
            .unwrap();
        }
    }
    engine.shut_down().await.unwrap();
}
