//! What the audit says of a browser's traffic.

use silica::{
    Way,
    audit::PermitKind,
    commands::{Revoke, Ruling},
};
use silica_tests::{site::Site, *};
use tokio::io::AsyncReadExt;

use super::{Browsing, club, setup};
use crate::audit::sent::{USER, givers, rows, sent};

#[test]
fn a_record_names_the_permission_that_held_counts_an_upload_once_and_has_the_bytes_of_tls() {
    setup().run(async |rig| {
        let (site, ada) = (Site::start(club).await, Browsing(rig, "ada"));
        rig.being("ada").await;
        rig.grant("ada", "network", &site.url).await;
        ada.go(site.at("/login")).await;
        let grant = rig.events("answer_remembered,grant_added").await[0].seq;
        rig.engine().run(serde_json::from_value::<Revoke>(json!({"id": grant})).unwrap()).await.unwrap();
        rig.rule("network", &site.url, "allow").await;
        ada.go(site.at("/upload")).await;
        rig.call_as("ada", "disk", json!({"action": "write", "path": "cv.txt", "content": "my life"})).await.unwrap();
        ada.run("upload_file", json!({"selector": "input", "file_path": "cv.txt"})).await;
        ada.script("document.forms[0].submit()").await;
        let form = site.hit("/files", 1).await.body.len();

        // This server reads each TLS greeting, and hangs up.
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (tls, mut greetings) = (listener.local_addr().unwrap(), 0);
        rig.rule("network", format!("https://{tls}"), "allow").await;
        let serve = async {
            while let Ok((mut connection, _)) = listener.accept().await {
                let mut head = [0; 5];
                if connection.read_exact(&mut head).await.is_ok() {
                    let mut rest = vec![0; usize::from(u16::from_be_bytes([head[3], head[4]]))];
                    greetings += (head.len() + connection.read_exact(&mut rest).await.unwrap()) as u64;
                }
            }
        };
        tokio::select! {
            page = ada.attempt("navigate", json!({"url": format!("https://{tls}/")})) => assert!(page.is_err()),
            () = serve => panic!("the server has ended"),
        }
        ada.run("close", json!({})).await;

        let items = sent(rig, Way::Browser).await;
        let to = |destination: String| items.iter().find(|item| item.destination == destination).unwrap();
        assert_eq!(givers(to(site.at("/login"))), [(PermitKind::Grant, USER)]);
        assert_eq!(givers(to(site.at("/upload"))), [(PermitKind::Rule, USER)]);
        let hidden = to(tls.to_string());
        assert_eq!((&*hidden.action, hidden.sha256, givers(hidden)), ("TLS", None, vec![(PermitKind::Rule, USER)]));
        assert!(greetings > 0 && hidden.bytes >= greetings && hidden.note.as_ref().unwrap().contains("encrypted"), "{hidden:?}");
        let places = rows(rig, "What was sent where").await;
        let plain = places.iter().find(|row| row[0].starts_with(&format!("{} ", site.url.replace("http://", ""))));
        assert_eq!(plain.unwrap()[4], format!("{form} bytes"));
    });
}

#[test]
fn an_answer_about_what_an_exposed_turn_sends_is_named_beside_the_grant() {
    setup().run(async |rig| {
        let site = Site::start(club).await;
        // A wildcard allows the site without vouching for it.
        rig.grant("curator", "network", "127.0.0.1").await;
        rig.grant("curator", "network", "*.localhost").await;
        let login = site.at("/login").replace("127.0.0.1", "club.localhost");
        let enter = json!({"action": "input", "selector": "[name=user]", "text": "ada", "submit": true});
        let actions =
            [json!({"action": "navigate", "url": login}), json!({"action": "get_page_text"}), enter];
        rig.model.script(steps(actions.map(|action| call("webview_browser", action))));
        rig.tell("curator", "Log in.").await;
        rig.answer(Ruling::allow()).await;
        rig.idle().await;

        let post = sent(rig, Way::Browser).await.into_iter().find(|item| item.action == "POST").unwrap();
        assert!(givers(&post).contains(&(PermitKind::Answer, USER)), "{post:?}");
        let permits = rows(rig, "Who allowed it").await;
        assert!(
            permits.iter().any(|row| row[2].ends_with("at most until the browser was closed")),
            "{permits:?}"
        );
    });
}
