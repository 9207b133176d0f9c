//! Matrix, on a real Synapse, and on a stand-in for the errors that Synapse can't be made to give.

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use silica::{
    Seq,
    commands::{AddChannel, Ruling},
};
use silica_events::{ChannelSent, SentAs};
use silica_tests::{
    site::{Reply, Site},
    *,
};

use super::{
    echo, long_reply, problem, replied, said, site,
    synapse::{self, Account, Port},
    with_every_crash,
};
use crate::chat::notices;

/// A user and a bot that are paired in a room.
struct Pair {
    user: Account,
    bot: Account,
    room: String,
    port: Port,
}

fn on_synapse(setup: Setup, test: impl AsyncFnOnce(&mut Rig, Pair)) {
    if !synapse::is_available() {
        return;
    }
    setup.run(async |rig| {
        let (user, bot, port) = (Account::new("ada").await, Account::new("bot").await, Port::open().await);
        let room = user.room(json!({"invite": [bot.id]})).await;
        user.write(&room, "Old history").await;
        user.write(&room, &format!("/pair {}", add(rig, &bot, &port).await)).await;
        sent(rig, 1).await;
        test(rig, Pair { user, bot, room, port }).await;
    });
}

async fn add(rig: &Rig, bot: &Account, port: &Port) -> String {
    let mut add = AddChannel::new("matrix", bot.token.clone());
    add.url = Some(port.url.clone());
    rig.engine().run(add).await.unwrap().code.unwrap()
}

/// Waits until this many replies, notices, questions and outcomes have been sent in all.
async fn sent(rig: &mut Rig, count: usize) {
    rig.until(|core| {
        let is_whole = |sent: &ChannelSent| !matches!(sent.what, SentAs::Parts(_));
        let whole = core.log.scan(Seq::START).flatten().filter(|record| record.get().is_some_and(is_whole));
        (whole.count() >= count).then_some(())
    })
    .await;
}

impl Pair {
    async fn last(&self) -> Value {
        self.user.events(&self.room, &self.bot, "m.room.message").await.pop().unwrap()
    }

    async fn texts(&self) -> Vec<String> {
        self.user.texts(&self.room, &self.bot).await.split_off(1)
    }
}

#[test]
fn a_message_is_one_turn_with_one_reply_whenever_the_engine_crashes() {
    on_synapse(Setup::new(echo), async |rig, pair| {
        let jobs = with_every_crash(
            rig,
            |_| true,
            async |rig: &mut Rig, job, start| {
                pair.user.write(&pair.room, &format!("m{job}")).await;
                replied(rig, start).await;
            },
        )
        .await;
        assert!(jobs > 12, "{jobs}");
        assert_eq!(pair.texts().await, Vec::from_iter((0..jobs).map(|job| format!("re: m{job}"))));
        assert_eq!(rig.events("message_received").await.len(), jobs);
    });
}

#[test]
fn what_is_sent_while_the_engine_is_down_is_answered_in_order_across_a_gap_and_in_a_new_room() {
    on_synapse(Setup::new(echo), async |rig, pair| {
        let (Pair { user, bot, room, .. }, other) = (&pair, pair.user.room(json!({})).await);
        rig.stop().await;
        user.write(&other, "Before the invitation").await;
        user.call("POST", &format!("rooms/{other}/invite"), json!({"user_id": bot.id})).await;
        user.write(&other, "Before the join").await;
        // A sync brings a room's last 20 events.
        for n in 1..=22 {
            user.write(room, &format!("m{n}")).await;
        }
        rig.start().await;
        sent(rig, 24).await;
        assert_eq!(pair.texts().await, Vec::from_iter((1..=22).map(|n| format!("re: m{n}"))));
        assert_eq!(user.texts(&other, bot).await, ["re: Before the join"]);
    });
}

#[test]
fn long_replies_and_files_arrive_whole() {
    let script = |seen: &Seen| match said(seen) {
        "long" => say(&long_reply().0),
        "longer" => say(&[long_reply().0.as_str(); 6].join("\n\n")),
        _ => say("[list](list.txt) ![chart](chart.png)"),
    };
    on_synapse(Setup::new(script), async |rig, pair| {
        let Pair { user, bot, room, .. } = &pair;
        user.write(room, "long").await;
        sent(rig, 2).await;
        let content = pair.last().await["content"].take();
        assert_eq!(content["body"], long_reply().0);
        let start =
            "<p><strong>Bold</strong>, 2 * 3, snake_case, a &lt; b, &lt;div&gt; and _</p>\n<pre><code";
        assert!(content["formatted_body"].as_str().unwrap().starts_with(start), "{content}");
        user.write(room, "longer").await;
        sent(rig, 3).await;
        let parts = pair.texts().await.split_off(1);
        assert!(parts.len() > 2 && parts.iter().all(|part| part.matches("```").count() % 2 == 0));
        assert_eq!(parts.join("\n").matches("// 😀").count(), 1800);

        fs::create_dir_all(rig.workspace("curator")).unwrap();
        ["list.txt", "chart.png"]
            .into_iter()
            .for_each(|name| fs::write(rig.workspace("curator").join(name), name).unwrap());
        let uploaded: Value =
            serde_json::from_str(&user.raw("POST", "media/v3/upload", "eggs").await).unwrap();
        let file = json!({"msgtype": "m.file", "body": "Read it", "filename": "a.txt", "url": uploaded["content_uri"]});
        user.send(room, "m.room.message", file).await;
        sent(rig, 4).await;
        assert!(rig.model.last().mentions("eggs") && rig.model.last().mentions("Read it"));
        let events = user.events(room, bot, "m.room.message").await;
        let [.., list, chart] = events.as_slice() else { panic!("{events:?}") };
        assert_eq!([&list["content"]["msgtype"], &chart["content"]["msgtype"]], ["m.file", "m.image"]);
        let path = list["content"]["url"].as_str().unwrap().replace("mxc://", "client/v1/media/download/");
        assert_eq!(user.raw("GET", &path, "").await, "list.txt");
    });
}

#[test]
fn a_stranger_and_another_bot_get_nothing_and_only_the_users_reaction_answers_once() {
    on_synapse(Setup::new(echo), async |rig, pair| {
        let (Pair { user, bot, room, port }, site) = (&pair, site().await);
        let (eve, second) = (Account::new("eve").await, Account::new("second").await);
        let eves = eve.room(json!({"invite": [bot.id]})).await;
        user.call("POST", &format!("rooms/{room}/invite"), json!({"user_id": eve.id})).await;
        eve.call("POST", &format!("rooms/{room}/join"), json!({})).await;
        eve.write(room, "/status").await;
        eve.write(room, "Hello").await;
        user.write(room, &format!("get {}", site.at("/first"))).await;
        sent(rig, 2).await;
        let question = pair.last().await;
        assert!(question["content"]["body"].as_str().unwrap().contains("/first"), "{question}");
        assert_eq!(user.events(room, bot, "m.reaction").await.len(), 3);
        eve.react(room, &question, "👍").await;
        user.write(room, "!status").await;
        sent(rig, 3).await;
        assert!(pair.texts().await[1].contains("Open questions: 1"));
        rig.stop().await;
        for key in ["👍️", "✅", "👎"] {
            user.react(room, &question, key).await;
        }
        rig.start().await;
        sent(rig, 5).await;
        let edit = &user.events(room, bot, "m.room.message").await[3]["content"];
        assert_eq!(edit["m.relates_to"]["event_id"], question["event_id"]);
        assert!(edit["m.new_content"]["body"].as_str().unwrap().ends_with("**Allowed through matrix.**"));

        user.write(room, &format!("get {}", site.at("/second"))).await;
        sent(rig, 6).await;
        let question = pair.last().await;
        rig.answer(Ruling::deny()).await;
        user.react(room, &question, "👍").await;
        sent(rig, 8).await;
        assert!(pair.texts().await[5].ends_with("**Denied through api.**"));

        let code = add(rig, &second, port).await;
        user.call("POST", &format!("rooms/{room}/invite"), json!({"user_id": second.id})).await;
        for _ in 0..5 {
            eve.write(room, "/pair WRONG").await;
        }
        eve.write(room, &format!("/pair {code}")).await;
        user.write(room, &format!("/pair {code}")).await;
        user.write(room, "Both").await;
        sent(rig, 11).await;
        user.write(room, "/stop").await;
        sent(rig, 13).await;
        assert_eq!(rig.events("channel_paired").await[1].data["user"], user.id);
        assert_eq!((rig.events("message_received").await.len(), site.hits("/").len()), (4, 1));
        assert!(eve.events(&eves, bot, "m.room.member").await.is_empty());
    });
}

#[test]
fn an_encrypted_room_is_told_once_and_an_outage_or_a_revoked_token_gives_one_notice() {
    on_synapse(Setup::new(echo), async |rig, pair| {
        let Pair { user, bot, room, port } = &pair;
        let encryption =
            json!({"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}});
        let secret = user.room(json!({"invite": [bot.id], "initial_state": [encryption]})).await;
        sent(rig, 2).await;
        user.send(
            &secret,
            "m.room.encrypted",
            json!({"algorithm": "m.megolm.v1.aes-sha2", "ciphertext": "x"}),
        )
        .await;

        port.is_down.send_replace(true);
        user.write(room, "Still there?").await;
        while notices(rig).await.is_empty() {
            rig.clock.advance(Duration::from_secs(600));
        }
        assert!(problem(rig).await.unwrap().contains("can't be reached"));
        port.is_down.send_replace(false);
        while problem(rig).await.is_some() {
            rig.clock.advance(Duration::from_secs(60));
        }
        sent(rig, 3).await;
        assert_eq!(pair.texts().await, ["re: Still there?"]);
        let told = user.texts(&secret, bot).await;
        assert!(told.len() == 1 && told[0].contains("can't read encrypted"), "{told:?}");

        bot.call("POST", "logout", json!({})).await;
        user.write(room, "This ends the poll that is under way").await;
        rig.wait_for("notice_posted", 2).await;
        assert!(problem(rig).await.unwrap().contains("the token is wrong or was revoked"));
    });
}

#[test]
fn a_join_is_tried_again_after_a_servers_error_but_not_after_a_refusal() {
    Setup::new(echo).run(async |rig| {
        let joins = AtomicUsize::new(0);
        let server = Site::start(move |hit| {
            let (status, body) = match hit.path.as_str() {
                path if path.contains("/whoami") => (200, json!({"user_id": "@bot:here"})),
                path if path.contains("since=") => return Reply::Stall(""),
                path if path.contains("/sync") => {
                    (200, json!({"next_batch": "1", "rooms": {"invite": {"closed": {}, "open": {}}}}))
                }
                path if path.contains("/closed/") => (403, json!({"errcode": "M_FORBIDDEN"})),
                _ => (if joins.fetch_add(1, SeqCst) == 0 { 502 } else { 200 }, json!({})),
            };
            Reply::new(status, "application/json", body.to_string())
        })
        .await;
        let mut add = AddChannel::new("matrix", "the-token-of-the-bot");
        add.url = Some(server.url.clone());
        rig.engine().run(add).await.unwrap();
        let joins = |room: &str| server.hits(&format!("/_matrix/client/v3/rooms/{room}/join")).len();
        assert_eq!(["closed", "open"].map(joins), [1, 2]);
    });
}
