//! Forgetting from the command line and the socket.

use super::*;
use crate::cli::binary::Binary;

#[test]
fn the_command_shows_what_it_would_erase_and_erases_nothing_unasked() {
    Setup::default().run(async |rig| {
        rig.ask("curator", &format!("It is {MARK}.")).await;
        let silica = Binary::beside(rig);
        let unasked = silica.run_with(&["forget", "--text"], format!("{MARK}\r\n")).await;
        assert!(
            unasked.code == Some(1) && unasked.stderr.contains("Would erase text from 1 event"),
            "{unasked:?}"
        );
        assert!(rig.events("forgotten").await.is_empty());
        assert_eq!(silica.run(&["forget"]).await.code, Some(2));

        let dry = silica.rpc("forget", json!({"text": MARK, "dry_run": true})).await.unwrap();
        assert_eq!(dry["result"]["kinds"], json!({"message_received": 1}));
        let done = silica.run_with(&["forget", "--text", "--yes"], MARK).await;
        assert!(
            done.stdout.starts_with("Erased text from 1 event") && !done.stdout.contains(MARK),
            "{done:?}"
        );
        assert_gone(rig, MARK).await;
        assert!(silica.stdout(&["audit", "replay"]).await.contains("a text, in 3 events"));
    });
}

#[test]
fn setting_a_secret_says_if_it_was_recorded_before() {
    Setup::default().run(async |rig| {
        rig.ask("curator", &format!("It is {MARK}.")).await;
        let silica = Binary::beside(rig);
        let set = silica.run_with(&["secret", "set", "KEY"], MARK).await;
        assert!(set.code == Some(0) && set.stderr.contains("silica forget --text"), "{set:?}");
        assert_eq!(silica.run_with(&["secret", "set", "OTHER"], "never said before").await.stderr, "");
    });
}
