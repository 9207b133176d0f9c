//! Logging in to a remote server, against the official SDK's OAuth server.

use silica::commands::{BeginMcpLogin, FinishMcpLogin, ListSecrets, SecretValue};
use silica_tests::*;
use tokio::process::Command;

use super::{list, on_a_port, python, with_long_timeout};
use crate::cli::binary::Binary;

/// Opens an address as a browser would, and returns the page that it ends at.
async fn browse(url: &str) -> String {
    let script = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())";
    let ran = Command::new(python()).env_clear().args(["-c", script, url]).output().await.unwrap();
    String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap()
}

#[test]
fn a_login_outlives_a_restart_is_refreshed_and_its_tokens_stay_secret() {
    with_long_timeout(Setup::default()).run(async |rig| {
        let (_server, port) = on_a_port("e2e/mcp/login.py").await;
        let silica = Binary::instead_of(rig).await;
        let added = silica.stdout(&["mcp", "add", "tea", &format!("http://127.0.0.1:{port}/mcp")]).await;
        assert!(added.contains("silica mcp login tea"), "{added}");
        let mut login = silica.start(&["mcp", "login", "tea"]);
        let url = login.notes("http://").await;
        let page = browse(url.trim()).await;
        assert!(page.contains("logged in to tea"), "{page}");
        assert_eq!(login.finish().await.stdout, "Logged in to tea; it runs, with 2 tools\n");

        rig.start().await;
        for _ in 0..2 {
            rig.restart().await;
            assert_eq!(rig.call("tea_token", json!({})).await["content"], "{{secret:MCP_OAUTH_TEA_ACCESS}}");
            rig.call("tea_revoke", json!({"for_good": false})).await;
            assert_eq!(rig.call("tea_token", json!({})).await["content"], "{{secret:MCP_OAUTH_TEA_ACCESS}}");
        }
        rig.call("tea_revoke", json!({"for_good": true})).await;
        assert!(
            rig.try_call("tea_token", json!({})).await.unwrap_err().message.contains("silica mcp login tea")
        );

        let begun = rig.engine().run(BeginMcpLogin { name: "tea".to_owned() }).await.unwrap();
        let forged = Some(SecretValue("http://127.0.0.1/callback?code=a&state=b".to_owned()));
        rig.engine().run(FinishMcpLogin { name: "tea".to_owned(), redirected_to: forged }).await.unwrap_err();
        browse(&begun.url).await;
        let server =
            rig.engine().run(FinishMcpLogin { name: "tea".to_owned(), redirected_to: None }).await.unwrap();
        assert!(server.running);

        let other = site::Site::start(|_| site::Reply::new(404, "text/plain", "")).await;
        list(rig, json!({"tea": {"url": other.at("/mcp")}}));
        rig.try_call("tea_token", json!({})).await.unwrap_err();
        assert!(other.hit("/", 1).await.header("authorization").is_none());
        Binary::beside(rig).stdout(&["mcp", "remove", "tea"]).await;
        assert!(rig.engine().run(ListSecrets {}).await.unwrap().items.is_empty());
    });
}
