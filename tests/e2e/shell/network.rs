//! A command's traffic, which goes through the gate host by host.

use silica::commands::Ruling;
use silica_tests::{
    site::{Reply, Site},
    *,
};

use super::{as_ada, command, confined_being, setup};

#[test]
fn a_host_is_asked_for_once_with_or_without_the_proxy() {
    setup().run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        rig.grant("curator", "command", "*").await;
        let site = Site::start(|_| Reply::text("page")).await;
        let url = &site.url;
        let line =
            format!("curl -s {url}/a && curl -s --noproxy '' {url}/b && curl -sp --noproxy '' {url}/c");
        rig.model.script(steps([call("shell", command(&line))]));
        rig.tell("curator", "Go.").await;
        assert_eq!(rig.answer(Ruling::allow()).await.resource, *url);
        rig.idle().await;
        assert_eq!(rig.model.last().results()[0]["result"]["stdout"], "pagepagepage");

        rig.tell("curator", "Again.").await;
        rig.answer(Ruling::deny()).await;
        rig.idle().await;
        let refusal = rig.model.last().results()[0]["error"]["message"].to_string();
        assert!(refusal.contains(&format!("the sandbox stopped a connection to {url}")), "{refusal}");
        assert_eq!(site.hits("/").len(), 3);
    });
}

#[test]
fn a_wildcard_opens_no_private_address_and_a_name_goes_to_the_gate_before_any_resolver() {
    setup().run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        // Both are denied by name, so nothing is looked up.
        for line in [
            "curl -sf http://a.invalid/",
            "getent hosts a.invalid && curl -s --noproxy '*' http://a.invalid/",
        ] {
            let error = as_ada(rig, line).await.unwrap_err();
            assert!(error.message.contains("network http://a.invalid is denied"), "{error}");
        }
        let site = Site::start(|_| Reply::text("page")).await;
        rig.rule("network", "*", "allow").await;
        assert!(as_ada(rig, &format!("curl -s {}", site.url)).await.is_err());
        assert!(site.hits("/").is_empty());
        rig.rule("network", site.url.replace("127.0.0.1", "localhost"), "allow").await;
        assert_eq!(as_ada(rig, &format!("curl -s {}", site.url)).await.unwrap()["stdout"], "page");
    });
}

#[test]
fn a_command_reaches_its_own_server_unasked_even_on_a_port_that_is_taken_outside() {
    setup().run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        let site = Site::start(|_| Reply::text("outside")).await;
        let port = site.url.rsplit(':').next().unwrap();
        let line = format!(
            "echo own > page; python3 -m http.server {port} > log & until [ -s log ]; do sleep 0.01; done; curl -s {}",
            site.at("/page")
        );
        assert_eq!(as_ada(rig, &line).await.unwrap()["stdout"], "own\n");
    });
}
