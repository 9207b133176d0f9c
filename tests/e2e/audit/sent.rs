//! What left: each record is held against what the other side received.

use std::time::Duration;

use silica::{
    Hash, Seq, Way,
    audit::{PermitKind, SentItem},
    commands::{Forget, ListSent, Ruling, Summarise, TestNotification},
};
use silica_tests::{
    site::{Reply, Site},
    *,
};

use super::{turn_of, write};
use crate::{cli::binary::Binary, shell::confined_being};

pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> Option<Hash> {
    Some(Hash(ring::digest::digest(&ring::digest::SHA256, bytes.as_ref()).as_ref().try_into().unwrap()))
}

/// All that left in this way.
pub(crate) async fn sent(rig: &Rig, way: Way) -> Vec<SentItem> {
    let all = rig.engine().run(ListSent::default()).await.unwrap().items;
    all.into_iter().filter(|item| item.way == way).collect()
}

/// The rows of the report's section with this heading.
pub(crate) async fn rows(rig: &Rig, heading: &str) -> Vec<Vec<String>> {
    let sections = rig.engine().run(Summarise::default()).await.unwrap().sections;
    let tables = sections.into_iter().filter(|it| it.heading == heading).flat_map(|it| it.tables);
    tables.flat_map(|table| table.rows).collect()
}

/// An address that refuses every connection while the socket lives, since that is bound but doesn't listen.
pub(super) fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}

/// How each permission of an item was given, and who gave it.
pub(crate) fn givers(item: &SentItem) -> Vec<(PermitKind, Option<&str>)> {
    item.permissions.iter().map(|permit| (permit.kind, permit.by.as_deref())).collect()
}

pub(crate) const USER: Option<&str> = Some("user-0");

#[test]
fn a_destination_from_the_environment_is_not_credited_to_whoever_wrote_another() {
    Setup::default().run(async |rig| {
        let outranked =
            json!({"action": "write", "key": "AIClients.Default.Url", "value": "http://old.localhost:1/v1"});
        rig.call("config", outranked).await;
        rig.ask("curator", "Hello.").await;
        assert_eq!(givers(&sent(rig, Way::Model).await[0]), [(PermitKind::Setting, None)]);
    });
}

#[test]
fn an_upload_is_known_by_what_was_sent_whatever_becomes_of_the_file() {
    Setup::default().run(async |rig| {
        let (site, file) = (Site::start(|_| Reply::text("ok")).await, rig.files.join("pay.csv"));
        std::fs::write(&file, "ada,9000").unwrap();
        rig.grant("curator", "filesystem", rig.files.display()).await;
        let upload = json!({"action": "upload", "url": site.at("/in"), "path": file});
        rig.model.script(steps([call("network", upload)]));
        rig.tell("curator", "Go.").await;
        rig.question().await;
        std::fs::write(&file, "ada,8000").unwrap();
        rig.answer(Ruling::allow().because("it is our bank")).await;
        rig.idle().await;
        std::fs::write(&file, "ada,1000").unwrap();

        assert!(site.hits("/in")[0].text().contains("ada,8000"));
        let lines = Binary::beside(rig).json(&["audit", "sent", "--host", &site.url]).await;
        let [item] = lines.as_slice() else { panic!("{lines:?}") };
        let told = ["being", "destination", "file", "bytes", "sha256", "status"].map(|name| &item[name]);
        assert_eq!(json!(told), json!(["curator", site.at("/in"), file, 8, sha256("ada,8000"), 200]));
        let (answered, granted) =
            (rig.events("approval_answered").await, rig.events("answer_remembered,grant_added").await);
        let permits = item["permissions"].as_array().unwrap().iter();
        let permits = permits.map(|it| json!([it["kind"], it["by"], it["time"], it["reason"]]));
        let expected = json!([
            ["answer", USER, answered[0].time, "it is our bank"],
            ["grant", USER, granted[0].time, null]
        ]);
        assert_eq!(Value::from_iter(permits), expected);

        let prompts = sent(rig, Way::Model).await;
        assert_eq!(prompts.len(), 2);
        for (item, seen) in prompts.iter().zip(rig.model.seen()) {
            let body = rig
                .engine()
                .run(silica::commands::ShowPrompt { seq: item.cause.unwrap() })
                .await
                .unwrap()
                .body;
            assert_eq!(
                (&item.destination, item.bytes, item.sha256),
                (&rig.model.url, seen.bytes as u64, sha256(body))
            );
            assert_eq!(givers(item), [(PermitKind::Setting, None)]);
        }
    });
}

#[test]
fn redirects_searches_and_notifications_are_listed_filtered_and_paged() {
    Setup::default().run(async |rig| {
        let other = Site::start(|_| Reply::new(200, "application/json", r#"{"results": []}"#)).await;
        let onward = other.at("/kept");
        let site = Site::start(move |_| Reply::redirect(307, &onward)).await;
        rig.being("ada").await;
        rig.call("project", json!({"action": "create", "name": "P", "members": ["ada"]})).await;
        rig.idle().await;
        rig.rule("network", &site.url, "allow").await;
        rig.grant("ada", "network", &other.url).await;
        let post = json!({"action": "post", "url": site.at("/old"), "body": "tea"});
        let post = json!({"tool": "network", "arguments": post, "as": "ada", "project": "P"});
        let post: silica::commands::CallTool = serde_json::from_value(post).unwrap();
        rig.engine().run(post).await.unwrap().into_result().unwrap();
        let hops = sent(rig, Way::Network).await;
        let told = Vec::from_iter(hops.iter().map(|hop| (hop.destination.clone(), hop.sha256, givers(hop))));
        let hop = |url, kind| (url, sha256("tea"), vec![(kind, USER)]);
        assert_eq!(told, [hop(site.at("/old"), PermitKind::Rule), hop(other.at("/kept"), PermitKind::Grant)]);

        rig.clock.advance(Duration::from_secs(7200));
        for (key, value) in [("web.search", other.at("/sx")), ("notify", other.at("/private-topic"))] {
            rig.call("config", json!({"action": "write", "key": key, "value": value})).await;
        }
        rig.call("network", json!({"action": "search", "query": "scones"})).await;
        let search = sent(rig, Way::Search).await.remove(0);
        assert_eq!((search.sha256, givers(&search)), (sha256("scones"), vec![(PermitKind::OwnAct, USER)]));
        rig.engine().run(TestNotification::default()).await.unwrap();
        let (notified, body) =
            (sent(rig, Way::Notification).await.remove(0), other.hits("/private")[0].body.clone());
        assert_eq!((&notified.destination, notified.sha256), (&other.url, sha256(body)));
        assert_eq!(givers(&notified), [(PermitKind::Setting, USER)]);

        let (_socket, closed) = closed_port();
        let post = json!({"action": "post", "url": closed, "body": "x"});
        rig.try_call("network", post).await.unwrap_err();

        let silica = Binary::beside(rig);
        let count = async |words: &[&str]| silica.json(&[&["audit", "sent"], words].concat()).await.len();
        assert_eq!(count(&[]).await, 4 + rig.model.seen().len());
        assert_eq!(count(&["--being", "ada", "--project", "P", "--until", "1h"]).await, 2);
        assert_eq!(count(&["--since", "1h", "--host", "127.0.0.1"]).await, 2);
        assert_eq!(count(&["--host", "example.test"]).await, 0);
        let (mut list, mut paged) = (ListSent::default(), Vec::new());
        (list.selection.limit, list.selection.after) = (Some(1), Some(Seq::START));
        while list.selection.after.is_some() {
            let page = rig.engine().run(list.clone()).await.unwrap();
            list.selection.after = page.next;
            paged.extend(page.items);
        }
        assert_eq!(paged, rig.engine().run(ListSent::default()).await.unwrap().items);
    });
}

#[test]
fn a_command_shows_both_its_grants_and_what_can_be_seen_of_its_traffic() {
    Setup::default().env("PATH", "/usr/bin:/bin").run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        let site = Site::start(|_| Reply::text("ok")).await;
        // This server reads a TLS greeting, and hangs up.
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let tls = listener.local_addr().unwrap();
        let greeting = tokio::spawn(async move {
            let (mut connection, _) = listener.accept().await.unwrap();
            tokio::io::AsyncReadExt::read(&mut connection, &mut vec![0; 1 << 16]).await.unwrap() as u64
        });
        rig.grant("Ada", "network", &site.url).await;
        rig.grant("Ada", "network", format!("https://{tls}")).await;
        let (url, chunked) = (&site.url, "-H 'Transfer-Encoding: chunked'");
        let line = format!(
            "curl -s --noproxy '' -d tea {url}/a; curl -s --noproxy '' {chunked} -d milk {url}/b; curl -s https://{tls}/; true"
        );
        rig.call_as("Ada", "shell", json!({"action": "run", "command": line})).await.unwrap();

        let items = sent(rig, Way::Command).await;
        let told = Vec::from_iter(items.iter().map(|item| (item.destination.clone(), item.bytes, item.sha256)));
        let hidden = (tls.to_string(), greeting.await.unwrap(), None);
        assert_eq!(told, [(site.at("/a"), 3, sha256("tea")), (site.at("/b"), 4, sha256("milk")), hidden]);
        assert!(items[2].note.as_ref().unwrap().contains("encrypted"));
        for item in &items {
            assert_eq!(givers(item), [(PermitKind::Rule, USER), (PermitKind::Grant, USER)]);
        }
    });
}

#[test]
fn forgetting_takes_the_text_and_every_hash_that_could_confirm_it() {
    Setup::default().run(async |rig| {
        let (site, word) = (Site::start(|_| Reply::text("ok")).await, "heron-4711-pond");
        rig.grant("curator", "network", &site.url).await;
        let upload = |path: &str| json!({"action": "upload", "url": site.at("/file"), "path": path});
        rig.call("disk", write("plain.txt", "nothing much")).await;
        rig.call("network", upload("plain.txt")).await;
        rig.call("disk", write("key.txt", word)).await;
        rig.call("network", upload("key.txt")).await;
        rig.call("disk", write("key.txt", "changed since")).await;
        rig.call("network", json!({"action": "get", "url": site.at(&format!("/find?q={word}"))})).await;
        turn_of(
            rig,
            "curator",
            [("network", json!({"action": "post", "url": site.at("/say"), "body": word}))],
        )
        .await;
        let hashes =
            async |rig: &Rig, way| Vec::from_iter(sent(rig, way).await.iter().map(|item| item.sha256));
        assert_eq!(
            hashes(rig, Way::Network).await,
            [sha256("nothing much"), sha256(word), None, sha256(word)]
        );

        rig.engine().run(Forget::text(word)).await.unwrap();
        assert_eq!(hashes(rig, Way::Network).await, [sha256("nothing much"), None, None, None]);
        assert_eq!(Vec::from_iter(hashes(rig, Way::Model).await.iter().map(Option::is_some)), [true, false]);
        assert_eq!(sent(rig, Way::Network).await[2].destination, site.at("/find?q={{forgotten}}"));
        let stored = json!(rig.events("data_sent,send_ended").await).to_string();
        for gone in
            [word.to_owned(), sha256(word).unwrap().to_string(), Hash::of(word.as_bytes()).to_string()]
        {
            assert!(!stored.contains(&gone), "{gone}");
        }

        let post = json!({"action": "post", "url": site.at("/diagnosis"), "body": "unwell"});
        let turn = turn_of(rig, "curator", [("network", post)]).await;
        rig.engine().run(Forget::turn(turn)).await.unwrap();
        let last = sent(rig, Way::Network).await.pop().unwrap();
        assert_eq!((last.destination.as_str(), last.bytes, last.sha256), ("{{forgotten}}", 6, None));
    });
}
