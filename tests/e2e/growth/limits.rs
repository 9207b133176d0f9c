//! The system's limits on the process, and thousands of rules.

use std::process::Stdio;

use silica_core::gate::{Policy, resource};
use silica_events::{Access, Verdict};
use silica_tests::*;

use super::noise;
use crate::{cli::binary::Binary, shell::confined_being};

/// Runs the program after a shell's `ulimit` with these arguments, and returns its code and its output.
async fn under(silica: &Binary, ulimit: &str, words: &[&str]) -> (Option<i32>, String) {
    let (plain, mut shell) = (silica.command(&[]), tokio::process::Command::new("/bin/sh"));
    shell
        .arg("-c")
        .arg(format!("ulimit {ulimit}; exec \"$0\" \"$@\" 2>&1"))
        .arg(plain.as_std().get_program());
    shell.args(words).env_clear().envs(&silica.environment).env("SILICA_HOME", &silica.home);
    let ran = shell.stdin(Stdio::null()).output().await.unwrap();
    (ran.status.code(), String::from_utf8_lossy(&ran.stdout).into_owned())
}

#[test]
fn the_limit_on_open_files_is_raised_and_one_on_file_size_fails_only_the_write() {
    Setup::default().env("PATH", "/usr/bin:/bin").run(async |rig| {
        std::fs::write(rig.files.join("large"), noise(1, 1 << 20).repeat(20)).unwrap();
        let silica = Binary::instead_of(rig).await;
        let command = json!({"action": "run", "command": "test $(ulimit -n) -gt 256"}).to_string();
        let (code, said) = under(&silica, "-S -n 256", &["call", "shell", &command]).await;
        assert_eq!(code, Some(0), "{said}");

        let copy = json!({"action": "copy", "path": rig.files.join("large"), "to": rig.files.join("copy")});
        // A shell counts in blocks of 512 or 1,024 bytes.
        let (code, said) = under(&silica, "-f 16000", &["call", "disk", &copy.to_string()]).await;
        assert!(code == Some(1) && said.contains("too large"), "{code:?}: {said}");
    });
}

#[test]
fn rules_for_paths_that_exist_or_not_hold_among_a_thousand() {
    Setup::default().env("PATH", "/usr/bin:/bin").run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        for folder in ["open/inner", "open/closed/again"] {
            std::fs::create_dir_all(rig.files.join(folder)).unwrap();
        }
        let named = ["open", "open/inner", "open/closed/again"].map(|path| (path.to_owned(), Verdict::Allow));
        let denied = ["open/closed", "open/later"].map(|path| (path.to_owned(), Verdict::Deny));
        let others = (0..1000).map(|at| (format!("absent/{at}"), [Verdict::Allow, Verdict::Deny][at % 2]));
        let added = rig.core().entity::<Policy>(()).decide_now(|policy, batch| {
            named.into_iter().chain(denied).chain(others).try_for_each(|(path, verdict)| {
                let scope = resource::path_permission(&rig.files.join(path), None::<Access>)?;
                policy.add_rule(batch, scope, verdict).map(drop)
            })
        });
        added.unwrap();
        let line =
            format!("cd {}/open; touch inner/a closed/again/b closed/c later; true", rig.files.display());
        rig.call_as("Ada", "shell", json!({"action": "run", "command": line})).await.unwrap();
        let made = ["inner/a", "closed/again/b", "closed/c", "later"];
        assert_eq!(made.map(|path| rig.files.join("open").join(path).exists()), [true, true, false, false]);
    });
}
