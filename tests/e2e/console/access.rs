//! Who gets into the console, and where it listens.

use silica::{ErrorCode, commands::RemoveSecret};
use silica_tests::{client::fetch, *};

use super::{Served, assert_has};
use crate::cli::binary::{Binary, Process};

#[test]
fn a_foreign_host_is_refused_first_then_a_missing_token_then_a_foreign_origin() {
    Setup::default().run(async |rig| {
        let site = Served::of(rig).await;
        let (bearer, own) = (format!("Bearer {}", site.token), format!("http://{}", site.address));
        let (token, foreign) = (("authorization", bearer.as_str()), ("host", "other.test"));
        for request in ["GET /", "GET /metrics", "GET /assets/1/main.js", "GET /live", "POST /api/status"] {
            for (headers, status) in [
                (vec![foreign], 421),
                (vec![foreign, token], 421),
                (vec![("host", "localhost"), foreign, token], 421),
                (vec![], 401),
                (vec![("origin", "http://other.test")], 401),
                (vec![("authorization", "Bearer wrong")], 401),
                (vec![token, ("origin", "http://other.test")], 403),
                (vec![token, ("origin", "http://127.0.0.1:1")], 403),
                (vec![token, ("origin", "null")], 403),
                (vec![token, ("origin", &own)], 200),
                (vec![token, ("host", "localhost:9000")], 200),
            ] {
                let answer = fetch(site.address, request, &headers, "").await;
                assert_eq!(answer.status, status, "{request} {headers:?}");
                let policy = answer.header("content-security-policy").unwrap();
                assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
            }
        }
        assert_eq!(fetch(site.address, "GET /nothing", &[], "").await.status, 401);
        assert_eq!(fetch(site.address, "GET /?token=", &[], "").await.status, 401);
    });
}

#[test]
fn the_link_sets_a_cookie_that_reads_but_sends_no_command() {
    Setup::default().run(async |rig| {
        let site = Served::of(rig).await;
        let opened = fetch(site.address, &format!("GET /?token={}", site.token), &[], "").await;
        let set = opened.header("set-cookie").unwrap();
        assert_has(set, &["HttpOnly", "SameSite=Strict"]);
        assert!(opened.status == 200 && !set.contains(&site.token) && !opened.body.contains(&site.token));
        let cookies = format!("other=größe; {}", set.split(';').next().unwrap());
        let cookie = [("cookie", cookies.as_str())];
        assert_eq!(fetch(site.address, "GET /beings", &cookie, "").await.status, 200);
        assert_eq!(fetch(site.address, "POST /api/status", &cookie, "").await.status, 401);

        rig.engine().run(RemoveSecret { name: "CONSOLE_TOKEN".into() }).await.unwrap();
        assert_eq!(fetch(site.address, "GET /beings", &cookie, "").await.status, 401);
        assert_ne!(Served::of(rig).await.token, site.token);
    });
}

#[test]
fn public_url_lets_a_proxy_in() {
    Setup::default().setting("public_url", "https://silica.example.org").run(async |rig| {
        let site = Served::of(rig).await;
        assert!(site.console.link().starts_with("https://silica.example.org/?token="));
        let (host, bearer) = (("host", "silica.example.org"), format!("Bearer {}", site.token));
        let opened = fetch(site.address, &format!("GET /?token={}", site.token), &[host], "").await;
        assert_has(opened.header("set-cookie").unwrap(), &["Secure"]);
        for (host, origin, status) in [
            (host, "https://silica.example.org", 200),
            (("host", "127.0.0.1:7450"), "https://silica.example.org", 200),
            (host, "http://silica.example.org", 403),
            (("host", "other.example.org"), "https://silica.example.org", 421),
        ] {
            let headers = [host, ("origin", origin), ("authorization", &bearer)];
            assert_eq!(
                fetch(site.address, "POST /api/status", &headers, "").await.status,
                status,
                "{headers:?}"
            );
        }
    });
}

#[test]
fn no_tool_of_a_being_reaches_the_console_or_its_token() {
    Setup::default().env("PATH", "/usr/bin:/bin").run(async |rig| {
        let (served, other) = (Served::of(rig).await, site::Site::start(|_| site::Reply::text("open")).await);
        let port = served.address.port();
        rig.being("Ada").await;
        for (kind, scope) in [("network", "127.0.0.1"), ("network", "localhost"), ("command", "*")] {
            rig.rule(kind, scope, "allow").await;
        }
        rig.rule("filesystem", rig.home.parent().unwrap().display(), "allow").await;
        let ada = async |tool, arguments| rig.call_as("Ada", tool, arguments).await;

        let detour = format!("http://127.0.0.1:{port}/");
        let detour = site::Site::start(move |_| site::Reply::redirect(302, &detour)).await;
        for url in [format!("http://127.0.0.1:{port}/"), format!("http://localhost:{port}/"), detour.at("/")]
        {
            for (tool, action) in [("network", "get"), ("webview_browser", "navigate")] {
                let refused = ada(tool, json!({"action": action, "url": url})).await.unwrap_err();
                assert_has(&refused.message, &["belongs to the engine itself"]);
            }
        }
        ada("webview_browser", json!({"action": "close"})).await.unwrap();

        let secrets = rig.home.join("secrets.json");
        let refused = ada("disk", json!({"action": "read", "path": secrets})).await.unwrap_err();
        assert_eq!(refused.code, ErrorCode::Denied);
        std::fs::write(rig.files.join("serve.log"), served.console.link()).unwrap();
        let read = ada("disk", json!({"action": "read", "path": rig.files.join("serve.log")})).await.unwrap();
        assert_has(&read.to_string(), &["token={{secret:CONSOLE_TOKEN}}"]);

        if rig.call("shell", json!({"action": "run", "command": "true"})).await["sandbox"] != true {
            return eprintln!("SKIPPED: this system has no sandbox for commands");
        }
        let connect = |port| {
            format!(
                "exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'GET / HTTP/1.1\\r\\n\\r\\n' >&3; read -r _ <&3"
            )
        };
        let open_port: u16 = other.url.rsplit(':').next().unwrap().parse().unwrap();
        for (command, succeeds) in [
            (connect(open_port), true),
            (connect(port), false),
            (format!("cat {}", secrets.display()), false),
            ("mkdir a b && touch a/f && ln a/f b/f".to_owned(), true),
        ] {
            let ran = ada("shell", json!({"action": "run", "command": command})).await;
            assert_eq!(ran.is_ok(), succeeds, "{command}: {ran:?}");
        }
    });
}

/// Starts `silica serve`, and returns its link once the console answers to it.
async fn serve(silica: &Binary, more: &[&str]) -> (Process, String) {
    let mut process = silica.start(&[&["serve", "--json"], more].concat());
    let said: Value = serde_json::from_str(&process.says("console").await).unwrap();
    let (address, link) = (said["address"].as_str().unwrap(), said["console"].as_str().unwrap());
    let request = format!("GET {}", link.split_once(address).unwrap().1);
    assert_eq!(fetch(address.parse().unwrap(), &request, &[], "").await.status, 200);
    (process, link.to_owned())
}

#[test]
fn two_homes_are_served_side_by_side_and_each_keeps_its_link() {
    Setup::default().run(async |rig| {
        let one = Binary::instead_of(rig).await;
        let other = Binary { home: rig.files.join("other"), ..one.clone() };
        let ((first, first_link), (second, second_link)) = (serve(&one, &[]).await, serve(&other, &[]).await);
        let address = |link: &str| link.split('/').nth(2).unwrap().to_owned();
        assert!(first_link.starts_with("http://127.0.0.1:") && address(&first_link) != address(&second_link));
        second.kill().await;

        let taken = other.run(&["serve", "--web", &address(&first_link)]).await;
        assert_eq!(taken.code, Some(1));
        assert_has(&taken.stderr, &["can't listen on"]);
        assert_eq!(first.terminate().await.code, Some(0));
        let (again, link) = serve(&other, &[]).await;
        assert_eq!(link, second_link);
        again.kill().await;
    });
}
