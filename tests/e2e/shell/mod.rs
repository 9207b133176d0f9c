//! Commands: the gate, the sandbox, and that no process is left.

mod background;
mod failures;
mod network;
mod repository;

use std::path::Path;

use silica::{
    Error, ErrorCode,
    commands::{AnswerApproval, Ask, Ruling},
};
use silica_tests::*;

use crate::cli::binary::Binary;

fn command(line: &str) -> Value {
    json!({"action": "run", "command": line})
}

fn setup() -> Setup {
    Setup::default().env("PATH", "/usr/bin:/bin")
}

/// Creates Ada, who may run any command. If there is no sandbox to test, it prints a warning and returns
/// `None`.
pub(crate) async fn confined_being(rig: &Rig) -> Option<()> {
    rig.being("Ada").await;
    rig.rule("command", "*", "allow").await;
    let confined = rig.call("shell", command("true")).await["sandbox"] == true;
    if !confined {
        eprintln!("SKIPPED: this system has no sandbox for commands");
    }
    confined.then_some(())
}

async fn as_ada(rig: &Rig, line: &str) -> Result<Value, Error> {
    rig.call_as("Ada", "shell", command(line)).await
}

async fn succeeds(rig: &Rig, line: &str) -> bool {
    match as_ada(rig, line).await {
        Ok(ran) => ran["exit_code"] == 0,
        Err(error) if error.message.starts_with("exit code") => false,
        Err(error) => panic!("{line} didn't run: {error}"),
    }
}

/// Waits until the process with this id has ended.
pub(crate) async fn ended(id: &str) {
    let is_running = || {
        std::process::Command::new("ps")
            .args(["-o", "stat=", "-p", id.trim()])
            .output()
            .unwrap()
            .stdout
            .iter()
            .any(|state| b"RSD".contains(state))
    };
    while is_running() {
        tokio::task::yield_now().await;
    }
}

pub(crate) async fn written(path: &Path) -> String {
    loop {
        match std::fs::read_to_string(path) {
            Ok(text) if text.ends_with('\n') => return text,
            _ => tokio::task::yield_now().await,
        }
    }
}

#[test]
fn a_command_gives_its_status_and_output_and_sees_only_the_listed_variables() {
    setup()
        .env("PRIVATE", "x")
        .env("LANG", "C")
        .env("SILICA_API_KEY", "sk-0123456789abcdef")
        .setting("shell.variables", json!(["PATH", "LANG", "SILICA_API_KEY"]))
        .run(async |rig| {
            let line = "echo \"$LANG,$PRIVATE,$SILICA_API_KEY\" {a,b}; pwd; cat; echo oops >&2";
            let ran = rig.call("shell", command(line)).await;
            let stdout = format!("C,, a b\n{}\n", rig.workspace("curator").display());
            assert_eq!(
                (&ran["exit_code"], &ran["stdout"], &ran["stderr"]),
                (&json!(0), &json!(stdout), &json!("oops\n"))
            );
            let killed = rig.try_call("shell", command("echo a; echo b >&2; kill -9 $$")).await.unwrap_err();
            assert_eq!(killed, Error::failed("exit code 137\nstdout:\na\nstderr:\nb"));
            let bad = [
                json!({"command": " "}),
                json!({"command": "true", "cwd": "missing"}),
                json!({"command": "true", "timeout": -1}),
                json!({"command": "echo {{secret:SILICA_API_KEY}} > .env"}),
            ];
            for (arguments, code) in bad.into_iter().zip([
                ErrorCode::InvalidArguments,
                ErrorCode::NotFound,
                ErrorCode::InvalidArguments,
                ErrorCode::Denied,
            ]) {
                assert_eq!(rig.try_call("shell", arguments).await.unwrap_err().code, code);
            }
            assert_eq!(rig.events("effect_started").await.len(), 2);
        });
}

#[test]
fn long_output_keeps_its_head_and_tail_and_no_piece_of_a_secret() {
    setup().env("SILICA_API_KEY", "sk-0123456789abcdef").run(async |rig| {
        for lines in [900, 100_000] {
            let line = format!("echo first; i=$(printf 'sk-0123%s' 456789abcdef); yes \"日本$i\" | head -n {lines}; echo last");
            let stdout = rig.call("shell", command(&line)).await["stdout"].as_str().unwrap().to_owned();
            assert!(stdout.starts_with("first\n") && stdout.ends_with("last\n") && stdout.contains("left out") && stdout.len() < 17_000);
            assert!(!stdout.contains("sk-") && !stdout.contains("cdef") && !stdout.contains('\u{fffd}'));
        }
    });
}

#[test]
fn an_answer_or_a_rule_covers_only_the_command_that_it_names() {
    let script = |seen: &Seen| {
        if seen.round() == 0 {
            call("shell", command(seen.opening().lines().last().unwrap()))
        } else {
            say("done")
        }
    };
    Setup::new(script).env("PATH", "/usr/bin:/bin").run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        rig.grant("curator", "command", "touch").await;
        rig.tell("curator", "sh -c 'echo a'").await;
        rig.answer(Ruling::allow().remembered("always")).await;
        for allowed in ["sh  -c \"echo a\"", "touch x", "touch x && touch *x 2>&1 | touch x"] {
            assert_eq!(rig.engine().ask("curator", allowed).await.unwrap().failed_calls, []);
        }
        for other in ["sh -c 'echo b'", "env touch x", "touch x; rm x", "touch $(rm x)", "touch y > x"] {
            rig.tell("curator", other).await;
            rig.answer(Ruling::deny()).await;
            rig.idle().await;
        }
        assert!(rig.workspace("curator").join("x").exists());

        // One question covers a line, and says so.
        rig.tell("curator", "touch y; mkdir d && mv x d").await;
        let question = rig.answer(Ruling::allow()).await;
        assert_eq!(
            (&*question.resource, question.detail.unwrap().lines().last()),
            ("mkdir d", Some("mv x d"))
        );
        rig.idle().await;
        assert!(rig.workspace("curator").join("d/x").exists());

        // A rule against a command holds wherever in a line it stands, and however a word is spelled.
        rig.rule("command", "touch secret", "deny").await;
        assert_eq!(rig.engine().ask("curator", "ls; touch 'sec'ret").await.unwrap().failed_calls.len(), 1);
        rig.tell("curator", "touch {secret,}").await;
        rig.answer(Ruling::deny()).await;
    });
}

#[test]
fn without_a_sandbox_only_that_exact_command_in_that_folder_can_be_remembered() {
    let script = |seen: &Seen| match (seen.round(), seen.opening().lines().last().unwrap().split_once('|')) {
        (0, Some((line, cwd))) => call("shell", json!({"command": line, "cwd": cwd})),
        _ => say("done"),
    };
    Setup::new(script).setting("shell.sandbox", false).run(async |rig| {
        rig.being("Ada").await;
        rig.rule("command", "*", "allow").await;
        rig.call_as("Ada", "disk", json!({"action": "create_directory", "path": "sub"})).await.unwrap();
        rig.tell("Ada", "echo a|.").await;
        let question = rig.question().await;
        assert!(question.detail.unwrap().contains("no sandbox"));
        let mut wider = Ruling::allow().remembered("always");
        wider.prefix = Some("echo".into());
        assert!(rig.engine().run(AnswerApproval { id: question.id, ruling: wider }).await.is_err());
        rig.answer(Ruling::allow().remembered("always")).await;
        assert_eq!(rig.engine().ask("Ada", "echo a|.").await.unwrap().failed_calls, []);
        for other in ["echo a|sub", "echo a b|."] {
            rig.tell("Ada", other).await;
            rig.answer(Ruling::deny()).await;
            rig.idle().await;
        }
        assert_eq!(rig.events("effect_started").await.len(), 3);
    });
}

#[test]
fn a_command_has_the_beings_paths_and_no_others() {
    setup().run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        let (files, home) = (rig.files.display().to_string(), rig.home.display().to_string());
        for name in ["open/f", "open/private/f", "closed/f"] {
            rig.call("disk", json!({"action": "write", "path": format!("{files}/{name}"), "content": "x"}))
                .await;
        }
        rig.rule("filesystem", format!("{files}/open"), "allow").await;
        rig.rule("filesystem", format!("{files}/open/private"), "deny").await;
        for allowed in [
            "echo x > own && cat own && mkdir d && mv own d/",
            "echo x > $TMPDIR/f",
            "cat /etc/passwd",
            "echo x > /tmp/kept",
            "cat /tmp/kept",
            &format!("echo y >> {files}/open/f"),
        ] {
            assert!(succeeds(rig, allowed).await, "{allowed}");
        }
        let engine = std::process::id();
        for refused in [
            format!("cat {files}/closed/f"),
            format!("truncate -s 0 {files}/closed/f"),
            format!("cat {files}/open/private/f"),
            format!("ls {files}/open/private"),
            format!("mv {files}/open/private ."),
            format!("ln -s {files}/closed link && cat link/f"),
            format!("ln {files}/closed/f hard"),
            format!("cat /proc/{engine}/environ"),
            "ls ../curator".to_owned(),
            format!("chmod go+rw {home}"),
        ] {
            assert!(!succeeds(rig, &refused).await, "{refused}");
        }

        // Not even a right to everything reaches into the home.
        rig.rule("filesystem", "*", "allow").await;
        assert!(succeeds(rig, &format!("cat {files}/closed/f && echo x > own")).await);
        for refused in [
            format!("ls {home}/log"),
            format!("echo x > {home}/config.toml"),
            format!("mv {home} {home}2"),
            format!("chmod go+rw {home}"),
        ] {
            assert!(!succeeds(rig, &refused).await, "{refused}");
        }
    });
}

#[test]
fn only_a_rule_against_reading_takes_a_toolchain_away() {
    let kit = Path::new(env!("CARGO_MANIFEST_DIR")).join("kit").display().to_string();
    setup().env("VIRTUAL_ENV", &kit).run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        rig.grant("curator", "command", "*").await;
        // The curator would be asked about the first, and nobody may write the second.
        rig.rule("filesystem", "/usr", "allow").await;
        let read_only = json!({"action": "manage_acl", "acl_action": "add_rule", "permission_type": "filesystem",
            "resource_prefix": kit, "access": "write", "acl_result": "deny"});
        rig.call("permission", read_only).await;
        rig.rule("filesystem", format!("{kit}/site.rs"), "deny").await;
        for (file, is_readable) in [("lib.rs", true), ("site.rs", false)] {
            let ran = rig.call_as("curator", "shell", command(&format!("cat $VIRTUAL_ENV/{file}"))).await;
            assert_eq!(ran.is_ok(), is_readable, "{file}");
        }
    });
}

#[test]
fn a_command_cannot_reach_the_engines_socket() {
    setup().run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        let program = Path::new(env!("CARGO_BIN_EXE_silica-under-test"));
        rig.rule("filesystem", program.parent().unwrap().display(), "allow").await;
        assert!(succeeds(rig, &format!("{} --version", program.display())).await);
        let grant =
            format!("{} --home {} approvals grant Ada function x", program.display(), rig.home.display());
        assert!(!succeeds(rig, &grant).await);
        assert_eq!(rig.events("answer_remembered").await, []);
    });
}

#[test]
fn the_whole_tree_ends_with_the_command_or_at_its_time_out() {
    setup().run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        assert_eq!(as_ada(rig, "timeout 0.1 sleep 1000; echo $?").await.unwrap()["stdout"], "124\n");
        let (escape, lock) =
            ("exec 9>lock; flock 9; setsid sleep 1000 & echo left", rig.workspace("Ada").join("lock"));
        as_ada(rig, escape).await.unwrap();
        std::fs::File::open(&lock).unwrap().try_lock().unwrap();
        let waits = json!({"command": format!("{escape}; wait"), "timeout": 2});
        let error = rig.call_as("Ada", "shell", waits).await.unwrap_err();
        assert!(error.code == ErrorCode::Timeout && error.message.ends_with("left"), "{error}");
        std::fs::File::open(&lock).unwrap().try_lock().unwrap();
        assert_eq!(rig.events("worker_restarted").await, []);
    });
}

#[test]
fn neither_a_command_nor_a_script_outlives_a_killed_engine() {
    setup().run(async |rig| {
        let binary = Binary::instead_of(rig).await;
        let engine = binary.serve().await;
        let _command = binary.start(&[
            "call",
            "shell",
            &command("echo $TMPDIR > scratch; exec 9>lock; flock 9; sleep 1000 & echo > started; wait")
                .to_string(),
        ]);
        let code = "tools.call('disk', {action: 'write', path: 'began', content: '\\n'}); for (;;);";
        let _script =
            binary.start(&["call", "execute_code", &json!({"code": code, "timeout": 300}).to_string()]);
        written(&rig.workspace("curator").join("started")).await;
        // The file appears before its call's result is on disk, and a kill in between leaves that in doubt too.
        let mut results = binary.start(&["events", "--follow", "--kind", "tool_finished"]);
        results.says("began").await;
        results.kill().await;
        let children = std::process::Command::new("pgrep")
            .args(["-P", &engine.id().to_string()])
            .output()
            .unwrap()
            .stdout;
        let children = String::from_utf8(children).unwrap();
        assert!(children.lines().count() >= 2, "the script and the command");
        let confined = binary
            .stdout(&["call", "shell", &command("true").to_string()])
            .await
            .contains("\"sandbox\":true");
        for process in children.lines().filter(|_| confined) {
            let network = |process| std::fs::read_link(format!("/proc/{process}/ns/net")).ok();
            assert_ne!(network(process), network("self"), "a script is confined as a command is");
        }
        engine.kill().await;
        for process in children.lines() {
            ended(process).await;
        }
        std::fs::File::open(rig.workspace("curator").join("lock")).unwrap().lock().unwrap();

        rig.start().await;
        rig.idle().await;
        let finished = rig.events("tool_finished").await;
        assert_eq!(
            finished
                .iter()
                .filter(|event| event.data["outcome"]["error"]["code"] == "outcome_unknown")
                .count(),
            2
        );
        let scratch = written(&rig.workspace("curator").join("scratch")).await;
        assert!(Path::new(scratch.trim()).exists());
        rig.stop().await;
        binary.stdout(&["call", "shell", &command("true").to_string()]).await;
        assert!(!Path::new(scratch.trim()).exists(), "the next engine removes what was left");
    });
}

#[test]
fn a_being_opened_in_a_repository_runs_a_failing_test_mends_the_code_and_runs_it_again() {
    let mend =
        json!({"action": "replace_text", "path": "add.sh", "old_text": "$1 - $2", "new_text": "$1 + $2"});
    let test = || call("shell", command("sh test.sh"));
    Setup::new(steps([test(), call("disk", mend), test()])).env("PATH", "/usr/bin:/bin").run(async |rig| {
        std::fs::write(rig.files.join("add.sh"), "add() { echo $(($1 - $2)); }\n").unwrap();
        std::fs::write(
            rig.files.join("test.sh"),
            ". ./add.sh\n[ $(add 2 3) = 5 ] && echo passed | tee report || { echo failed; exit 1; }\n",
        )
        .unwrap();
        let mut ask = Ask::new("curator", "Make the test pass.");
        (ask.dir, ask.wait) = (Some(rig.files.clone()), Some(false));
        rig.engine().run(ask).await.unwrap();
        rig.answer(Ruling::allow().remembered("1h")).await;
        rig.idle().await;
        let results = rig.model.last().results();
        assert_eq!(results[0]["error"]["message"], "exit code 1\nstdout:\nfailed");
        assert_eq!(results[2]["result"]["stdout"], "passed\n");
        assert!(rig.files.join("report").exists());
    });
}

#[test]
fn a_command_past_a_limit_ends_with_an_error_that_names_it() {
    let limited = setup().setting("limits.command_processes", 8).setting("limits.command_memory_mb", 32);
    limited.setting("limits.command_disk_mb", 1).run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        for (line, limit) in [
            ("for i in {1..20}; do sleep 20 & done; wait", "command_processes"),
            ("{ head -c 64M /dev/zero; sleep 20; } | tail", "command_memory_mb"),
            ("head -c 8M /dev/zero > big", "command_disk_mb"),
        ] {
            let error = as_ada(rig, line).await.unwrap_err();
            assert!(error.code == ErrorCode::Limit && error.message.contains(limit), "{line}: {error}");
        }
        let ran = as_ada(rig, "cd $TMPDIR; mkdir -p a/b; touch a/b/f; chmod 500 a/b; chmod 0 a; pwd")
            .await
            .unwrap();
        assert!(!Path::new(ran["stdout"].as_str().unwrap().trim()).exists());
    });
}

#[test]
fn output_is_shown_as_it_comes_and_a_secret_in_two_pieces_stays_masked() {
    let line = "printf 'key: sk-0123'; until [ -e seen ]; do sleep 0.01; done; echo 456789abcdef";
    let setup = Setup::new(steps([call("shell", command(line))])).env("PATH", "/usr/bin:/bin");
    setup.env("SILICA_API_KEY", "sk-0123456789abcdef").run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        let ((sender, mut updates), mut pieces) = (tokio::sync::mpsc::channel(64), Vec::new());
        let watch = async {
            while let Some(update) = updates.recv().await {
                if let silica::commands::Update::Output { text, .. } = update {
                    std::fs::write(rig.workspace("Ada").join("seen"), "").unwrap();
                    pieces.push(text);
                }
            }
        };
        tokio::join!(rig.engine().run_with(Ask::new("Ada", "Go."), sender), watch).0.unwrap();
        assert_eq!(pieces, ["key: ", "{{secret:SILICA_API_KEY}}\n"]);
    });
}
