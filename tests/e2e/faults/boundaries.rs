//! A command that tries to answer a question, and a key that passes through a turn.

use std::{fs, path::Path};

use silica::commands::Ruling;
use silica_tests::{Seen, Setup, call, json, say, steps};

use super::files;

#[test]
fn a_command_cannot_answer_an_open_question() {
    Setup::default().env("PATH", "/usr/bin:/bin").run(async |rig| {
        let Some(()) = crate::shell::confined_being(rig).await else { return };
        let (program, file) = (Path::new(env!("CARGO_BIN_EXE_silica-under-test")), rig.files.join("a.txt"));
        rig.rule("filesystem", program.parent().unwrap().display(), "allow").await;
        rig.model.script(steps([call("disk", json!({"action": "write", "path": file, "content": "x"}))]));
        rig.tell("curator", "Write it.").await;
        let question = rig.question().await;

        let run = async |words: &str| {
            let command = format!("'{}' --home '{}' {words}", program.display(), rig.home.display());
            rig.call_as("Ada", "shell", json!({"action": "run", "command": command})).await
        };
        assert_eq!(run("--version").await.unwrap()["exit_code"], 0);
        assert!(
            run(&format!("approvals allow {}", question.id))
                .await
                .unwrap_err()
                .message
                .starts_with("exit code 1\n")
        );
        assert_eq!(rig.answer(Ruling::deny()).await, question);
        rig.idle().await;
        assert!(!file.exists());
    });
}

#[test]
fn a_key_in_a_file_that_a_turn_edits_is_not_in_the_index_that_has_the_files_other_words() {
    const KEY: &str = "sk9f8e7d6c5b4a39281706";
    let script = |seen: &Seen| match seen.results().as_slice() {
        [] => call("disk", json!({"action": "read", "path": ".env"})),
        [read] => {
            let content = read["result"]["content"].as_str().unwrap().replace("port=1", "port=2");
            call("disk", json!({"action": "write", "path": ".env", "content": content}))
        }
        _ => say("done"),
    };
    Setup::new(script).env("SILICA_API_KEY", KEY).run(async |rig| {
        let file = rig.workspace("curator").join(".env");
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, format!("walrus={KEY}\nport=1\n")).unwrap();
        rig.ask("curator", "Change the port.").await;
        assert_eq!(fs::read_to_string(&file).unwrap(), format!("walrus={KEY}\nport=2\n"));

        let found = rig.call("memory", json!({"action": "search", "query": "walrus"})).await.to_string();
        assert!(found.contains("walrus") && !found.contains(KEY), "{found}");
        rig.stop().await;
        let index: Vec<u8> =
            files(&rig.home.join("cache/search")).iter().flat_map(fs::read).flatten().collect();
        let index = String::from_utf8_lossy(&index);
        assert!(index.contains("walrus") && !index.contains(KEY));
    });
}
