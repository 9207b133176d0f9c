//! A company's network, whose only way out is a proxy and whose site has a certificate of its own.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use silica::ErrorCode;
use silica_tests::*;

use crate::{mcp::python, shell::confined_being};

const SITE: &str = "https://shop.localhost:8443";

struct Company(Child);

impl Drop for Company {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn requests_commands_and_the_browser_go_through_the_proxy_once_the_gate_allows_the_host() {
    let folder = tempfile::tempdir().unwrap();
    let authority = folder.path().join("authority.pem");
    let mut start = Command::new(python());
    start.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("e2e/company.py")).arg(&authority);
    let mut company = Company(start.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let mut said = BufReader::new(company.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let proxy = format!("http://ada:proxy-password@127.0.0.1:{}", said.next().unwrap());
    let setup = Setup::default()
        .env("PATH", "/usr/bin:/bin")
        .env("HTTPS_PROXY", &proxy)
        .env("http_proxy", &proxy)
        .env("SSL_CERT_FILE", authority.display())
        .setting("web.browser_seconds", 120);
    setup.run(async |rig| {
        let is_confined = confined_being(rig).await.is_some();
        let get = |url: &str| rig.call_as("Ada", "network", json!({"action": "get", "url": url}));
        assert_eq!(get("https://other.localhost:8443").await.unwrap_err().code, ErrorCode::Denied);
        let mut channel = silica::commands::AddChannel::new("matrix", "a-token");
        channel.url = Some(SITE.to_owned());
        let reached = rig.engine().run(channel).await.unwrap_err();
        assert!(reached.message.contains("shop.localhost answered with no JSON"), "{reached}");
        for site in [SITE, "http://shop.localhost:8080"] {
            rig.rule("network", site, "allow").await;
            assert_eq!(get(site).await.unwrap()["body"], "intranet");
            let browse = |arguments| rig.call_as("Ada", "webview_browser", arguments);
            browse(json!({"action": "navigate", "url": site})).await.unwrap();
            assert!(
                browse(json!({"action": "get_page_text"})).await.unwrap().to_string().contains("intranet")
            );
            if is_confined {
                // The sandbox's own `no_proxy` would keep the name from the gate's proxy.
                let line = format!("curl -sS --noproxy '' {site}; env | grep -c proxy-password || true");
                let ran = rig.call_as("Ada", "shell", json!({"action": "run", "command": line})).await;
                assert_eq!(ran.unwrap()["stdout"], "intranet0\n");
            }
        }
    });
    drop(company);
    let requests: Vec<String> = said.collect();
    assert!(requests.contains(&"CONNECT shop.localhost:8443".to_owned()), "{requests:?}");
    assert!(requests.iter().all(|request| request.contains("shop.localhost")), "{requests:?}");
}
