//! A published board that maintainers also work on, in another client.

use std::time::Duration;

use nostr_relay_builder::prelude::{Keys, RelayBuilderNip42, ToBech32};
use silica::commands::{PublishBoard, Published};

use super::{relay::Relay, *};

const NO_LIMIT: u32 = 1_000_000;

/// The board `B` with the cards a, b and c, as a maintainer's client sees it.
struct Shared {
    relay: Relay,
    keys: Keys,
    address: String,
    board: Value,
}

impl Shared {
    async fn publish(rig: &Rig, relay: Relay) -> Self {
        open(rig, &["a", "b", "c"]).await;
        let (keys, board) = (Keys::generate(), shown(rig, "B").await);
        let mut publish = PublishBoard::new("B", vec![relay.url.clone()]);
        publish.maintainers = Some(vec![keys.public_key().to_bech32().unwrap()]);
        let author = rig.engine().run(publish).await.unwrap().author;
        rig.clock.advance(Duration::from_secs(10));
        Self { address: format!("30301:{author}:{}", board["id"].as_str().unwrap()), relay, keys, board }
    }

    fn column(&self, index: usize) -> &str {
        self.board["columns"][index]["id"].as_str().unwrap()
    }

    fn card(&self, index: usize) -> &str {
        self.board["columns"][0]["cards"][index]["id"].as_str().unwrap()
    }

    /// Sends a version of a card, dated this many seconds from now.
    async fn write(&self, rig: &Rig, keys: &Keys, ahead: i64, (card, column): (&str, usize), title: &str) {
        let at = (now(rig) as i64 + ahead) as u64;
        let (column, ts) = (self.column(column), (at * 1000 + 1).to_string());
        let tags: &[&[&str]] = &[
            &["d", card],
            &["a", &self.address],
            &["s", column],
            &["title", title],
            &["rank", "0"],
            &["ts", &ts],
        ];
        self.relay.put(keys, 30302, at, tags, "").await;
    }
}

fn now(rig: &Rig) -> u64 {
    rig.clock.now().0 as u64 / 1000
}

async fn exchange(rig: &Rig) -> Published {
    rig.clock.advance(Duration::from_secs(2));
    rig.engine().run(PublishBoard::new("B", Vec::new())).await.unwrap()
}

#[test]
fn a_maintainers_changes_arrive_as_they_are_made_and_are_not_echoed() {
    Setup::default().run(async |rig| {
        let shared = Shared::publish(rig, Relay::start(NO_LIMIT).await).await;
        shared.write(rig, &Keys::generate(), 0, (shared.card(1), 0), "forged").await;
        shared.write(rig, &shared.keys, 0, (shared.card(0), 1), "a2").await;
        rig.wait_for("board_adopted", 1).await;
        shared.write(rig, &shared.keys, 0, ("card-new", 0), "new").await;
        rig.wait_for("board_adopted", 2).await;
        let card = format!("30302:{}:card-new", shared.keys.public_key());
        shared.relay.put(&shared.keys, 1, now(rig), &[&["a", &card]], "Mine.").await;
        rig.wait_for("board_adopted", 3).await;
        assert_eq!(layout_of(rig, "B").await, "To Do: new, b, c | In Progress: a2 | Done:");

        rig.restart().await;
        rig.clock.advance(Duration::from_secs(2));
        rig.call("update_card", json!({"cardId": "c", "heading": "c2"})).await;
        let signed = rig.wait_for("board_signed", 2).await;
        assert_eq!(texts(&signed[1].data["changed"], "id"), [format!("30302:{}", shared.card(2))]);
        assert_eq!(shown(rig, "B").await["columns"][0]["cards"][0]["comments"].as_array().unwrap().len(), 1);
    });
}

#[test]
fn the_later_write_wins_and_a_deleted_card_stays_deleted() {
    Setup::default().run(async |rig| {
        let shared = Shared::publish(rig, Relay::start(NO_LIMIT).await).await;
        rig.stop().await;
        rig.start_quietly().await;
        rig.call("update_card", json!({"cardId": "a", "heading": "mine"})).await;
        rig.call("update_card", json!({"cardId": "b", "heading": "mine too"})).await;
        rig.call("delete_card", json!({"cardId": "c"})).await;
        shared.write(rig, &shared.keys, -5, (shared.card(0), 0), "earlier").await;
        shared.write(rig, &shared.keys, 1, (shared.card(1), 0), "later").await;
        shared.write(rig, &shared.keys, 1, (shared.card(2), 0), "undead").await;
        shared.write(rig, &shared.keys, 86_400, ("card-future", 0), "from the future").await;
        exchange(rig).await;
        assert_eq!(layout_of(rig, "B").await, "To Do: later, mine | In Progress: | Done:");
        assert_eq!(shared.relay.events(8571).await.len(), 1, "the maintainer's version of c is removed too");
        let told = crate::chat::notices(rig).await;
        assert!(told.len() == 2 && told[0].ends_with("as the card \"mine\":\n\nearlier"), "{told:?}");
        let own = rig.events("card_changed").await[1].seq;
        assert!(
            told[1].ends_with(&format!("\"mine too\". Its history has your version, at event {own}.")),
            "{told:?}"
        );

        let patch: &[&[&str]] = &[
            &["a", &shared.address],
            &["del-card", shared.card(0)],
            &["col", "column-new", "Ideas", "blue"],
            &["col", shared.column(0), "Next", ""],
            &["del", shared.column(2)],
            &["order", "column-new", shared.column(0)],
        ];
        shared.relay.put(&shared.keys, 8571, now(rig) + 1, patch, "").await;
        for _ in 0..2 {
            exchange(rig).await;
            assert_eq!(layout_of(rig, "B").await, "Ideas: | Next: later | In Progress:");
            shared.write(rig, &shared.keys, 1, (shared.card(0), 0), "undead").await;
        }
    });
}

#[test]
fn a_relay_that_demands_a_login_gets_one() {
    Setup::default().run(async |rig| {
        let relay = Relay::with(NO_LIMIT, |builder| builder.nip42(RelayBuilderNip42::default())).await;
        let shared = Shared::publish(rig, relay).await;
        assert_eq!(shared.relay.events(30302).await.len(), 3);
        shared.write(rig, &shared.keys, 0, (shared.card(0), 2), "a2").await;
        rig.wait_for("card_moved", 1).await;
    });
}

#[test]
fn a_card_that_is_too_large_for_a_relay_holds_up_no_other() {
    Setup::default().run(async |rig| {
        let relay = Relay::start(NO_LIMIT).await;
        relay.most_bytes.store(32 << 10, std::sync::atomic::Ordering::SeqCst);
        let cards =
            json!([{"heading": "a"}, {"heading": "long", "content": "x".repeat(40_000)}, {"heading": "c"}]);
        import(rig, json!({"name": "B", "columns": [{"name": "A", "cards": cards}]})).await.unwrap();
        let state =
            rig.engine().run(PublishBoard::new("B", vec![relay.url.clone()])).await.unwrap().relays.remove(0);
        assert!(state.failure.is_none() && state.refused.unwrap().contains("bytes failed twice"));
        assert_eq!(relay.events(30302).await.len(), 2);
    });
}

#[test]
fn edited_and_deleted_comments_merge_both_ways() {
    Setup::default().run(async |rig| {
        let shared = Shared::publish(rig, Relay::start(NO_LIMIT).await).await;
        let (relay, keys) = (&shared.relay, &shared.keys);
        let address = format!("30302:{}:{}", keys.public_key(), shared.card(0));
        let event_of = async |text: &str| {
            let event = relay.events(1).await.into_iter().find(|event| event["content"] == text).unwrap();
            event["id"].as_str().unwrap().to_owned()
        };
        let both_have = async |expected: &[&str]| {
            let published = exchange(rig).await;
            assert_eq!((&published.relays[0].refused, published.relays[0].waiting), (&None, 0));
            assert_eq!(texts(&card(rig, "B", "a").await["comments"], "text"), expected);
            let copy = super::nostr::fetched(&published.naddr, None).await.unwrap();
            let mut theirs = texts(&copy["columns"][0]["cards"][0]["comments"], "text");
            theirs.sort();
            assert_eq!(theirs, expected);
            copy
        };
        let mine = rig.call("add_comment", json!({"cardId": "a", "text": "1 mien"})).await["id"].take();
        for (ahead, text) in (1..).zip(["2 deleted", "3 edited", "4 removed"]) {
            relay.put(keys, 1, now(rig) + ahead, &[&["a", &address], &["comment-id", text]], text).await;
        }
        rig.clock.advance(Duration::from_secs(5));
        both_have(&["1 mien", "2 deleted", "3 edited", "4 removed"]).await;

        // The maintainer deletes one comment, edits another, and asks to delete the user's.
        let (deleted, edited, own) =
            (event_of("2 deleted").await, event_of("3 edited").await, event_of("1 mien").await);
        relay.put(keys, 5, now(rig), &[&["e", &deleted]], "").await;
        relay.put(keys, 1, now(rig), &[&["a", &address], &["comment-id", "3 edited"]], "3 better").await;
        relay.put(keys, 5, now(rig), &[&["e", &edited], &["a", &address], &["k", "1"]], "").await;
        relay.put(keys, 5, now(rig), &[&["e", &own]], "").await;
        both_have(&["1 mien", "3 better", "4 removed"]).await;

        rig.call("update_comment", json!({"cardId": "a", "commentId": mine, "text": "1 mine"})).await;
        rig.call("delete_comment", json!({"cardId": "a", "commentId": "4 removed"})).await;
        rig.call("update_card", json!({"cardId": "a", "due": "2031-03-01", "dueComplete": true})).await;
        rig.call("set_label", json!({"cardId": "a", "label": "x", "color": "red"})).await;
        let copy = both_have(&["1 mine", "3 better"]).await;
        assert_eq!(
            json!([copy["columns"][0]["cards"][0]["due"], copy["labelColors"]]),
            json!([{"at": "2031-03-01", "state": "done"}, {"x": "red"}])
        );
        assert!(relay.events(1).await.iter().all(|event| event["content"] != "1 mien"));
        rig.call("delete_comment", json!({"cardId": "a", "commentId": mine})).await;
        both_have(&["3 better"]).await;
    });
}
