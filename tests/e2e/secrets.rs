//! A known secret reaches neither the log, a cache, a prompt nor a result.

use std::{fs, path::Path};

use silica::commands::{Ask, Ruling};
use silica_events::{BytesStored, Draft, ErrorCode, NoticePosted, Seq, Stream, Topic};
use silica_tests::*;

use crate::disk::{put, save, utf16};

const KEY: &str = "sk-zq7Xw2Lm9Pv4Rt8Yb";
const PLACEHOLDER: &str = "{{secret:SILICA_API_KEY}}";

fn setup(script: impl Fn(&Seen) -> Say + Send + Sync + 'static) -> Setup {
    Setup::new(script).env("SILICA_API_KEY", KEY)
}

/// Whether the bytes have either end of the key, in UTF-8 or UTF-16.
fn has_key(bytes: &[u8]) -> bool {
    let narrow: Vec<u8> = bytes.iter().copied().filter(|&byte| byte != 0).collect();
    let text = String::from_utf8_lossy(&narrow);
    text.contains("zq7Xw") || text.contains("Rt8Yb")
}

fn assert_not_below(path: &Path) {
    match fs::read_dir(path) {
        Ok(entries) => entries.for_each(|entry| assert_not_below(&entry.unwrap().path())),
        Err(_) => assert!(!has_key(&fs::read(path).unwrap_or_default()), "{}", path.display()),
    }
}

/// Checks that the key appears nowhere. The log is compressed on disk, so its decoded events are checked.
async fn assert_nowhere(rig: &mut Rig) {
    for record in rig.core().log.scan(Seq::START).map(Result::unwrap) {
        assert!(!has_key(format!("{:?}", record.event).as_bytes()), "{record:?}");
        assert!(!record.get::<BytesStored>().is_some_and(|stored| has_key(&stored.bytes)), "{record:?}");
    }
    assert!(rig.model.seen().iter().all(|seen| !has_key(seen.body.to_string().as_bytes())));
    rig.stop().await;
    assert_not_below(&rig.home.join("cache"));
}

#[test]
fn a_key_in_a_file_that_is_read_edited_and_written_back_stays_in_that_file_alone() {
    let script = |seen: &Seen| match seen.results().as_slice() {
        [] => call("disk", json!({"action": "read", "path": ".env"})),
        [read] => {
            let content = read["result"]["content"].as_str().unwrap().replace("port=1", "port=2");
            call("disk", json!({"action": "write", "path": ".env", "content": content}))
        }
        [_, _] => {
            let edit =
                json!({"action": "replace_text", "path": ".env", "old_text": "KEY", "new_text": "TOKEN"});
            call("disk", edit)
        }
        _ => say("done"),
    };
    let latin1 = |text: &str| text.chars().map(|c| c as u8).collect();
    for spell in [|text| text.into(), utf16, latin1] as [fn(&str) -> Vec<u8>; 3] {
        setup(script).run(async |rig| {
            let file = put(rig, ".env", spell(&format!("# Schlüssel\r\nKEY={KEY}\r\nport=1\r\n")));
            rig.ask("curator", "Change the file.").await;
            assert_eq!(fs::read(file).unwrap(), spell(&format!("# Schlüssel\r\nTOKEN={KEY}\r\nport=2\r\n")));
            rig.call("disk", json!({"action": "delete", "path": ".env"})).await;
            assert!(rig.model.last().mentions(PLACEHOLDER));
            assert!(rig.events("bytes_stored").await.is_empty());
            assert_eq!(rig.events("paths_changed").await.len(), 3);
            assert_nowhere(rig).await;
        });
    }
}

#[test]
fn a_key_is_not_copied_to_another_file_and_cannot_be_guessed_at() {
    setup(|_| say("done")).run(async |rig| {
        let file = put(rig, "f", format!("key={KEY}"));
        let copy =
            rig.try_call("disk", json!({"action": "write", "path": "copy", "content": PLACEHOLDER})).await;
        assert_eq!(copy.unwrap_err().code, ErrorCode::Denied);
        assert!(!file.with_file_name("copy").exists());
        let search = json!({"action": "search_content", "keyword": "key=sk-"});
        assert_eq!(rig.call("disk", search).await, json!({"items": []}));
        let edit = json!({"action": "replace_text", "path": "f", "old_text": "sk-", "new_text": "sk- "});
        assert_eq!(rig.try_call("disk", edit).await.unwrap_err().code, ErrorCode::NotFound);

        // Restoring would put the value where the file has only the placeholder's words.
        put(rig, "f", format!("key={KEY} shown as {PLACEHOLDER}"));
        let edit = json!({"action": "replace_text", "path": "f", "old_text": "shown", "new_text": "seen"});
        assert_eq!(rig.try_call("disk", edit).await.unwrap_err().code, ErrorCode::Conflict);
        assert_nowhere(rig).await;
    });
}

#[test]
fn no_cut_shows_a_part_of_a_key() {
    let setup = setup(|_| say("done")).setting("limits.shown_result_bytes", 400);
    setup.setting("limits.file_bytes", 150).run(async |rig| {
        for lead in (100..150).step_by(7) {
            put(rig, "f", format!("{}{KEY}{}word", "-".repeat(lead), "-".repeat(lead - 20)));
            let first = rig.call("disk", json!({"action": "read", "path": "f"})).await;
            let second = rig.call("disk", first["next"].clone()).await;
            let both = [first, second].map(|part| part["content"].as_str().unwrap().to_owned()).concat();
            assert!(both.contains(PLACEHOLDER), "{both}");
            let found = rig.call("disk", json!({"action": "search_content", "keyword": "word"})).await;
            assert_eq!(found["items"][0]["line"], 1);
        }
        assert_nowhere(rig).await;
    });
}

#[test]
fn a_key_is_kept_out_of_a_diff_and_of_what_is_kept_of_a_binary_file() {
    setup(|_| say("done")).run(async |rig| {
        let file = save(rig.files.join("f"), utf16(&format!("{KEY}\nold\n")));
        let edit = json!({"action": "replace_text", "path": file, "old_text": "old", "new_text": "new"});
        rig.model.script(steps([call("disk", edit)]));
        rig.tell("curator", "Edit it.").await;
        assert!(rig.answer(Ruling::allow()).await.detail.unwrap().contains(PLACEHOLDER));
        rig.idle().await;
        for inside in [KEY.into(), utf16(KEY)] {
            put(rig, "binary", [b"\0\x01\x02", inside.as_slice()].concat());
            rig.call("disk", json!({"action": "delete", "path": "binary"})).await;
        }
        assert_nowhere(rig).await;
    });
}

#[test]
fn a_key_in_a_message_in_arguments_or_in_a_reply_is_masked() {
    let (start, end) = KEY.split_at(9);
    let parts = [start, end].map(|part| json!({"choices": [{"index": 0, "delta": {"content": part}}]}));
    let Say::Chunks(last) = say(".") else { unreachable!() };
    let answers = [
        call("disk", json!({"action": "read", "path": KEY})),
        call("disk", format!("not JSON {KEY}").into()),
        call(KEY, json!({})),
        Say::Chunks([parts.into(), last].concat()),
    ];
    setup(steps(answers)).run(async |rig| {
        assert_eq!(rig.ask("curator", &format!("My key is {KEY}")).await, format!("{PLACEHOLDER}."));
        assert!(rig.model.last().opening().contains(PLACEHOLDER));
        let missing = rig.try_call("disk", json!({"action": "read", "path": KEY})).await.unwrap_err();
        assert!(missing.message.starts_with(PLACEHOLDER), "{missing}");
        rig.call("silicon_manager", json!({"action": "create_being", "name": "Ada", "soul": KEY})).await;
        rig.model.script(|_| http(401, &format!("{KEY} is wrong")));
        assert!(!has_key(rig.engine().ask("Ada", "Hello.").await.unwrap_err().message.as_bytes()));
        assert_nowhere(rig).await;
    });
}

#[test]
fn a_key_spelled_with_json_escapes_is_masked() {
    let escaped = format!(r#"{{"action": "read", "path": "{}"}}"#, KEY.replace('-', r"\u002d"));
    setup(steps([call("disk", escaped.into())])).run(async |rig| {
        rig.ask("curator", "Read it.").await;
        assert_nowhere(rig).await;
    });
}

#[test]
fn the_log_masks_what_its_caller_did_not() {
    setup(|_| say("done")).run(async |rig| {
        let notice = NoticePosted { being: None, topic: Topic::Message, text: format!("It is {KEY}.") };
        rig.core().log.append_one(Draft::new(Stream::Inbox, notice)).unwrap();
        assert_eq!(rig.events("notice_posted").await[0].data["text"], format!("It is {PLACEHOLDER}."));
        assert_nowhere(rig).await;
    });
}

#[test]
fn keys_in_the_list_of_mcp_servers_are_masked_from_the_first_event_of_a_start() {
    let entries = [
        json!({"command": "false", "disabled": true, "env": {"API_KEY": KEY}}),
        json!({"type": "sse", "url": "http://127.0.0.1:1/", "headers": {"Authorization": format!("Bearer {KEY}")}}),
        json!({"command": "false", "disabled": true, "args": ["${UNSET}:${MY_TOKEN}"]}),
    ];
    for entry in entries {
        Setup::default().env("MY_TOKEN", KEY).run(async |rig| {
            rig.stop().await;
            fs::write(rig.home.join("mcp.json"), json!({"mcpServers": {"it": entry}}).to_string()).unwrap();
            rig.start().await;
            rig.ask("curator", &format!("Is {KEY} right?")).await;
            assert!(rig.model.last().mentions("Is {{secret:M"));
            assert_nowhere(rig).await;
        });
    }
}

#[test]
fn a_folders_guide_is_read_through_the_gate() {
    Setup::default().run(async |rig| {
        fs::write(rig.files.join(".env"), format!("PASSWORD={KEY}")).unwrap();
        std::os::unix::fs::symlink(".env", rig.files.join("AGENTS.md")).unwrap();
        rig.rule("filesystem", rig.files.join(".env").display(), "deny").await;
        let mut ask = Ask::new("curator", "Hello.");
        ask.dir = Some(rig.files.clone());
        rig.engine().run(ask).await.unwrap();
        assert!(rig.model.last().system().ends_with("Relative paths start there."));
        let decided = rig.events("permission_decided").await.pop().unwrap().data;
        assert_eq!(decided["inputs"]["request"]["resource"], json!(rig.files.join(".env")));
        assert_eq!(decided["decision"]["verdict"], "deny");
        assert_nowhere(rig).await;
    });
}
