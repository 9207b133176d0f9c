//! Boards on Nostr relays.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use nostr_relay_builder::prelude::{Coordinate, Keys, Kind, Nip19Coordinate, ToBech32};
use silica::commands::{FetchBoard, Fork, PublishBoard, Published, ResumeCopy, UnpublishBoard};
use silica_features::work::board::publication;

use super::{files::LESSON, relay::Relay, *};

const NO_LIMIT: u32 = 1_000_000;

async fn publish(rig: &Rig, board: &str, relays: &[&Relay]) -> Published {
    let relays = relays.iter().map(|relay| relay.url.clone()).collect();
    rig.engine().run(PublishBoard::new(board, relays)).await.unwrap()
}

/// The board at an naddr, as someone else's engine imports it.
pub(super) async fn fetched(naddr: &str, relay: Option<&Relay>) -> Result<Value, Error> {
    let home = tempfile::tempdir().unwrap();
    let engine =
        silica::Engine::builder(home.path()).environment([].into()).socket(false).open().await.unwrap();
    let mut fetch = FetchBoard::new(format!("nostr:{naddr}"));
    (fetch.name, fetch.relays) =
        (Some("Copy".to_owned()), relay.iter().map(|relay| relay.url.clone()).collect());
    let board = match engine.run(fetch).await {
        Ok(made) => {
            assert_eq!(made.warnings, [""; 0]);
            Ok(json!(engine.run(ShowBoard::new("Copy")).await.unwrap().board))
        }
        Err(error) => Err(error),
    };
    engine.shut_down().await.unwrap();
    board
}

/// Waits until a relay has all of `B` and this many deletions, and advances the clock past retry delays.
async fn caught_up(rig: &mut Rig, relay: &Relay, deletions: usize) {
    let project = rig.core().find_project("B").unwrap();
    let has_all = |it: &publication::Publication| {
        let removed = it.items.values().filter(|item| item.removed_at.is_some()).count();
        it.changes > 0 && it.relays[&relay.url].through == it.changes && removed == deletions
    };
    let clock = rig.clock.clone();
    let hurry = tokio::spawn(async move {
        let mut ticks = tokio::time::interval(Duration::from_millis(20));
        loop {
            ticks.tick().await;
            clock.advance(Duration::from_secs(1));
        }
    });
    rig.until(|core| publication::of(core, project, has_all).unwrap().filter(|&has_all| has_all)).await;
    hurry.abort();
}

fn tag(event: &Value, name: &str) -> Value {
    items(&event["tags"]).find(|tag| tag[0] == name).cloned().unwrap_or_default()
}

#[test]
fn a_days_queries_to_one_relay_are_listed_for_each_board() {
    Setup::default().run(async |rig| {
        let relay = Relay::start(NO_LIMIT).await;
        open(rig, &["Do"]).await;
        import(rig, LESSON).await.unwrap();
        for board in ["B", "Fake News"] {
            publish(rig, board, &[&relay]).await;
        }
        let left = crate::audit::sent::sent(rig, silica::Way::Relay).await;
        let queries = left.iter().filter(|item| item.visibility == silica_events::Visibility::Repeated);
        let boards =
            std::collections::BTreeSet::from_iter(queries.filter_map(|item| item.project.as_deref()));
        assert_eq!(Vec::from_iter(boards), ["B", "Fake News"]);
    });
}

#[test]
fn a_published_board_has_the_documented_events_and_comes_back_from_its_naddr() {
    Setup::default().run(async |rig| {
        let relay = Relay::start(NO_LIMIT).await;
        open(rig, &["Private"]).await;
        import(rig, LESSON).await.unwrap();
        let published = publish(rig, "Fake News", &[&relay]).await;
        let (original, key) = (shown(rig, "Fake News").await, &published.author);
        let (boards, cards, comments) =
            (relay.events(30301).await, relay.events(30302).await, relay.events(1).await);
        assert_eq!([boards.len(), cards.len(), comments.len()], [1, 2, 1]);
        let left = crate::audit::sent::sent(rig, silica::Way::Relay).await;
        let offer = left.iter().find(|item| item.action == "EVENT").unwrap();
        assert!(offer.destination == relay.url && offer.bytes > 1000 && offer.sha256.is_some());
        assert_eq!(crate::audit::sent::givers(offer), [(silica::audit::PermitKind::Setup, Some("user-0"))]);
        let (column, quiz) =
            (&original["columns"][0], cards.iter().find(|card| tag(card, "rank")[1] == "0").unwrap());
        assert_eq!(
            json!([
                tag(&boards[0], "col"),
                tag(&boards[0], "t"),
                tag(&boards[0], "p"),
                tag(quiz, "a")[1],
                tag(quiz, "s")[1],
                tag(&comments[0], "e")
            ]),
            json!([
                ["col", column["id"], "Einstieg", "0", "blue"],
                ["t", "Medien", "Ethik"],
                ["p", key],
                format!("30301:{key}:{}", original["id"].as_str().unwrap()),
                column["id"],
                ["e", quiz["id"], "", "reply"],
            ])
        );

        let copy = fetched(&published.naddr, None).await.unwrap();
        assert_eq!(layout(&copy), layout(&original));
        for field in ["/id", "/description", "/tags", "/ccLicense", "/maintainers", "/createdAt"] {
            assert_eq!(copy.pointer(field), original.pointer(field), "{field}");
        }
        for field in [
            "id",
            "content",
            "color",
            "image",
            "labels",
            "attendees",
            "author",
            "authorName",
            "links/0/url",
            "comments/0/id",
            "comments/0/text",
        ] {
            let field = format!("/columns/0/cards/0/{field}");
            assert_eq!(copy.pointer(&field), original.pointer(&field), "{field}");
        }

        import(rig, LESSON).await.unwrap();
        let twin =
            rig.engine().run(PublishBoard::new("Fake News (2)", vec![relay.url.clone()])).await.unwrap_err();
        assert_eq!(twin.code, ErrorCode::Conflict);

        let nsec = rig.core().secrets.value("NOSTR_KEY").unwrap();
        rig.call("add_card", json!({"heading": nsec, "columnName": "Fertig", "project_id": "Fake News"}))
            .await;
        let hex = Keys::parse(&nsec).unwrap().secret_key().to_secret_hex();
        for record in rig.core().log.scan(silica::Seq::START).flatten() {
            let stored = format!("{record:?}");
            assert!(!stored.contains(&nsec) && !stored.contains(&hex), "{stored}");
        }

        rig.engine().run(UnpublishBoard::new("Fake News")).await.unwrap();
        assert_eq!(fetched(&published.naddr, None).await.unwrap_err().code, ErrorCode::NotFound);
        assert!(relay.events(30302).await.is_empty() && relay.events(1).await.is_empty());
    });
}

#[test]
fn relays_stay_current_and_one_that_was_down_catches_up_after_a_restart() {
    Setup::default().run(async |rig| {
        let (up, down) = (Relay::start(NO_LIMIT).await, Relay::start(NO_LIMIT).await);
        open(rig, &["a", "b", "c"]).await;
        let naddr = publish(rig, "B", &[&up, &down]).await.naddr;
        down.is_down.store(true, SeqCst);
        for heading in ["c1", "c2", "c3"] {
            rig.call(
                "update_card",
                json!({"cardId": shown(rig, "B").await["columns"][0]["cards"][2]["id"], "heading": heading}),
            )
            .await;
        }
        rig.call("add_comment", json!({"cardId": "b", "text": "Same."})).await;
        rig.call("add_comment", json!({"cardId": "b", "text": "Same."})).await;
        rig.call("move_card", json!({"cardId": "c3", "toColumn": "To Do", "position": 0})).await;
        rig.call("delete_card", json!({"cardId": "a"})).await;
        caught_up(rig, &up, 1).await;
        let expected = "To Do: c3, b | In Progress: | Done:";
        assert_eq!(layout(&fetched(&naddr, Some(&up)).await.unwrap()), expected);
        assert_eq!(down.events(30302).await.len(), 3);

        rig.restart().await;
        down.is_down.store(false, SeqCst);
        caught_up(rig, &down, 1).await;
        assert_eq!(layout(&fetched(&naddr, Some(&down)).await.unwrap()), expected);
        let ids = async |relay: &Relay| texts(&relay.events(1).await.into(), "id");
        assert_eq!((ids(&down).await.len(), ids(&down).await), (2, ids(&up).await));
    });
}

#[test]
fn nothing_reaches_a_relay_before_it_is_on_disk_and_a_crash_doubles_nothing() {
    for (kind, before_restart) in [("board_signed", 0), ("board_relayed", 1)] {
        Setup::default().run(async |rig| {
            let relay = Relay::start(NO_LIMIT).await;
            open(rig, &["a"]).await;
            rig.call("add_comment", json!({"cardId": "a", "text": "Once."})).await;
            rig.crash_before(move |record| record.envelope.kind.name() == kind);
            rig.engine().run(PublishBoard::new("B", vec![relay.url.clone()])).await.unwrap_err();
            assert_eq!(relay.events(1).await.len(), before_restart);
            rig.restart().await;
            publish(rig, "B", &[&relay]).await;
            assert_eq!([relay.events(30302).await.len(), relay.events(1).await.len()], [1, 1]);
        });
    }
}

#[test]
fn a_board_larger_than_a_relays_page_comes_back_whole_and_a_refusal_is_reported() {
    Setup::default().run(async |rig| {
        let relay = Relay::start(NO_LIMIT).await;
        let cards: Value = (0..70).map(|number| json!({"heading": format!("c{number}")})).collect();
        import(rig, json!({"name": "B", "columns": [{"name": "A", "cards": cards}]})).await.unwrap();
        relay.refuses_cards.store(true, SeqCst);
        assert!(
            publish(rig, "B", &[&relay]).await.relays[0].refused.as_ref().unwrap().contains("no cards here")
        );
        assert_eq!(rig.events("notice_posted").await.len(), 1);
        relay.refuses_cards.store(false, SeqCst);
        let published = publish(rig, "B", &[]).await;
        assert_eq!((&published.relays[0].refused, published.relays[0].waiting), (&None, 0));
        assert_eq!(layout(&fetched(&published.naddr, None).await.unwrap()), layout_of(rig, "B").await);
    });
}

#[test]
fn a_relay_that_limits_its_rate_gets_everything_in_the_end() {
    Setup::default().run(async |rig| {
        let relay = Relay::start(10).await;
        open(rig, &[]).await;
        publish(rig, "B", &[&relay]).await;
        let cards: Value = (0..25).map(|number| json!({"heading": format!("c{number}")})).collect();
        rig.call("populate_board", json!({"title": "B", "columns": [{"name": "Done", "cards": cards}]}))
            .await;
        rig.wait_for("board_signed", 2).await;
        caught_up(rig, &relay, 0).await;
        assert_eq!(relay.events(30302).await.len(), 25);
    });
}

#[test]
fn of_another_clients_board_only_its_editors_cards_count_and_the_later_write_wins() {
    Setup::default().run(async |_| {
        let relay = Relay::start(NO_LIMIT).await;
        let [owner, editor, stranger] = [(); 3].map(|()| Keys::generate());
        let (owner_key, editor_key) = (owner.public_key().to_hex(), editor.public_key().to_hex());
        let board: &[&[&str]] = &[
            &["d", "b"],
            &["title", "T"],
            &["col", "y", "Later", "1", ""],
            &["col", "x", "First", "0", ""],
            &["p", &owner_key],
            &["p", &editor_key],
        ];
        relay.put(&owner, 30301, 100, board, "").await;
        let address = format!("30301:{owner_key}:b");
        for (keys, at, id, column, title) in [
            (&owner, 100, "1", "x", "old"),
            (&editor, 200, "1", "y", "new"),
            (&stranger, 300, "1", "x", "forged"),
            (&stranger, 300, "2", "x", "spam"),
            (&owner, 100, "3", "gone", "stray"),
        ] {
            relay
                .put(keys, 30302, at, &[&["d", id], &["a", &address], &["s", column], &["title", title]], "")
                .await;
        }
        relay.put(&stranger, 1, 400, &[&["a", &format!("30302:{editor_key}:1")]], "Nice.").await;
        let naddr =
            Nip19Coordinate::new(Coordinate::new(Kind::from(30301), owner.public_key()).identifier("b"), [])
                .to_bech32()
                .unwrap();
        let copy = fetched(&naddr, Some(&relay)).await.unwrap();
        assert_eq!(layout(&copy), "First: | Later: new | Other: stray");
        assert_eq!(copy["columns"][1]["cards"][0]["comments"][0]["text"], "Nice.");
        assert!(fetched(&naddr, None).await.unwrap_err().message.contains("--relay"));
        assert!(fetched("naddr1qq", None).await.unwrap_err().message.contains("no naddr"));
    });
}

#[test]
fn a_fork_leaves_the_originals_public_board_alone_until_it_is_published_again() {
    Setup::default().run(async |rig| {
        let relay = Relay::start(NO_LIMIT).await;
        open(rig, &["a"]).await;
        publish(rig, "B", &[&relay]).await;
        let fork = rig.engine().run(Fork::new(rig.files.join("fork"), rig.core().log.head())).await.unwrap();
        rig.stop().await;
        rig.home = fork.home;
        // Such an engine publishes its pending changes before it stops.
        rig.start_quietly().await;
        rig.engine().run(ResumeCopy::default()).await.unwrap();
        rig.call("add_comment", json!({"cardId": "a", "text": "Only a trial."})).await;
        let refused = rig.engine().run(UnpublishBoard::new("B")).await.unwrap_err();
        assert!(refused.message.contains("published by the original"), "{refused}");
        rig.stop().await;
        assert_eq!(relay.events(1).await.len(), 0);

        rig.start().await;
        publish(rig, "B", &[]).await;
        assert_eq!(relay.events(1).await.len(), 1);
    });
}

#[test]
fn changes_reach_the_relay_after_the_dispatcher_or_the_relays_worker_is_killed() {
    Setup::default().run(async |rig| {
        let relay = Relay::start(NO_LIMIT).await;
        open(rig, &["One", "Two", "Three"]).await;
        publish(rig, "B", &[&relay]).await;
        rig.call("delete_card", json!({"cardId": "One"})).await;
        for (deletions, card, name) in [(2, "Two", "nostr dispatcher"), (3, "Three", "nostr project-")] {
            kill_loop(rig.core(), name).await;
            rig.call("delete_card", json!({"cardId": card})).await;
            caught_up(rig, &relay, deletions).await;
        }
        assert_eq!(relay.events(30302).await.len(), 0);
    });
}

#[test]
fn destroying_a_project_takes_its_board_off_the_relays() {
    Setup::default().run(async |rig| {
        let relay = Relay::start(NO_LIMIT).await;
        import(rig, LESSON).await.unwrap();
        let naddr = publish(rig, "Fake News", &[&relay]).await.naddr;
        let project = rig.core().find_project("Fake News").unwrap();
        rig.crash_after(|record| record.is::<silica_events::OwnerErased>());
        let _ = rig.engine().call("project", json!({"action": "destroy", "project_id": project})).await;
        let is_deleted =
            |it: &publication::Publication| it.changes == 8 && it.relays[&relay.url].through == 8;
        rig.until(|core| publication::of(core, project, is_deleted).unwrap().filter(|&it| it)).await;
        assert!(fetched(&naddr, None).await.is_err());
        assert_eq!((relay.events(30302).await, relay.events(1).await), (vec![], vec![]));
    });
}
