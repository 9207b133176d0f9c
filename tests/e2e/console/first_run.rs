//! The first run with nothing configured and no Ollama, in a real Chromium.

use silica_tests::site::{Reply, Site};

use super::{
    Served,
    chromium::{ENTER, Tab},
};
use crate::built_in::{
    hub::{Fault, Hub},
    local,
};

#[test]
fn the_built_in_model_is_offered_and_its_download_is_shown_until_the_turn_ends() {
    local().run(async |rig| {
        let (hub, no_ollama) =
            (Hub::start(rig, None).await, Site::start(|_| Reply::new(404, "text/plain", "")).await);
        *hub.fault.lock() = Fault::Stalls;
        std::fs::write(rig.home.join("config.toml"), format!("AIClients.Ollama.Url = '{}'", no_ollama.url))
            .unwrap();
        rig.environment.insert("HF_HOME".to_owned(), rig.files.join("cache").display().to_string());
        rig.restart().await;
        let site = Served::of(rig).await;
        let tab = Tab::open(&site).await;
        tab.sees("#built-in", "your first message downloads").await;
        assert_eq!(tab.eval("document.querySelector('#provider select').value").await, "Local");

        tab.click("a", "Talk to the curator").await;
        tab.sees("[data-suggest]", "").await;
        // What is provisional goes only to a page that listens, as it does once it has followed the log.
        rig.being("Ada").await;
        tab.sees(".partners", "Ada").await;
        tab.types("#message", &format!("Hello.{ENTER}")).await;
        tab.sees(".preparing p", "Downloading the model").await;
        rig.being("Bo").await;
        tab.sees(".partners", "Bo").await;
        assert_eq!(
            tab.eval("document.querySelector('.preparing').innerText.includes('Falling back')").await,
            true
        );
        tab.click("button", "Stop").await;
        tab.until("!document.querySelector('.preparing')").await;
        tab.close().await;
    });
}
