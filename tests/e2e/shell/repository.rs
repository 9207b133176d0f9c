//! Commands in a Git repository: what they may do there, and what they must ask for.

use std::path::Path;

use silica::commands::{Ask, Grant, Ruling};
use silica_tests::*;

use super::{command, confined_being, setup, written};
use crate::cli::binary::Binary;

const COMMIT: &str = "git -c user.name=A -c user.email=a@example.com commit -qm change";

fn outside(folder: &Path, line: &str) {
    assert!(
        std::process::Command::new("sh").args(["-c", line]).current_dir(folder).status().unwrap().success(),
        "{line}"
    );
}

/// Makes the repository `main`, with a tracked key and an untracked `.env`, and lets the curator run commands in it
/// and beside it.
async fn repository(rig: &Rig) -> Option<()> {
    confined_being(rig).await?;
    let line = format!(
        "git init -qb trunk main; cd main; echo a > a; echo k > test.key; git add .; {COMMIT}; echo S=1 > .env"
    );
    outside(&rig.files, &line);
    let mut grant = Grant::new("curator", "command", "*");
    grant.dir = Some(rig.files.display().to_string());
    rig.engine().run(grant).await.unwrap();
    Some(())
}

/// Has the curator make a call in a folder, answers that many questions with yes, and returns the call's result.
async fn run(rig: &mut Rig, folder: &str, arguments: Value, questions: usize) -> Value {
    rig.model.script(steps([call("shell", arguments)]));
    let mut ask = Ask::new("curator", "Go.");
    (ask.dir, ask.wait) = (Some(rig.files.join(folder)), Some(false));
    rig.engine().run(ask).await.unwrap();
    for _ in 0..questions {
        rig.answer(Ruling::allow()).await;
    }
    rig.idle().await;
    rig.model.last().results().pop().unwrap()
}

#[test]
fn a_command_commits_but_asks_before_it_plants_code_or_reads_a_key() {
    setup().run(async |rig| {
        let Some(()) = repository(rig).await else { return };
        let committed =
            run(rig, "main", command(&format!("cat test.key; echo b >> a; {COMMIT} -a")), 0).await;
        assert_eq!(committed["result"]["stdout"], "k\n", "{committed}");
        assert!(rig.model.last().opening().contains("Git: branch trunk; files: 1 untracked."));
        std::fs::write(rig.files.join("notes"), "n").unwrap();

        let main = rig.files.join("main");
        for (line, argument, path) in [
            ("echo x > .git/hooks/pre-commit", "write_paths", main.join(".git/hooks")),
            ("git config core.pager less", "write_paths", main.join(".git/config")),
            ("cat .env", "read_paths", main.join(".env")),
            ("cat ../notes", "read_paths", rig.files.join("notes")),
        ] {
            let stopped = run(rig, "main", command(line), 0).await;
            let advice = format!("{argument}: [{path:?}]");
            assert!(
                stopped["error"]["message"].as_str().is_some_and(|text| text.contains(&advice)),
                "{stopped}"
            );
            let asked = run(rig, "main", json!({"command": line, argument: [path]}), 1).await;
            assert_eq!(asked["ok"], true, "{asked}");
        }
        std::fs::create_dir(main.join("sub")).unwrap();
        let stopped = run(rig, "main/sub", command("git status"), 0).await;
        assert!(stopped["error"]["message"].as_str().unwrap().contains(&format!("write_paths: [{main:?}]")));
        assert_eq!(run(rig, "main", command("mv .git old"), 0).await["ok"], false);
    });
}

#[test]
fn what_a_command_creates_for_other_programs_to_obey_is_set_aside() {
    setup().run(async |rig| {
        let Some(()) = repository(rig).await else { return };
        let line = "echo x > AGENTS.md; git init -q c; git -C c config core.fsmonitor x; touch c/.git/hooks/pre-push; \
                    git clone -q . b; touch b/AGENTS.md; echo ../c/.git > .git/commondir";
        let ran = run(rig, "main", command(line), 0).await;
        assert_eq!(ran["result"]["stopped"].as_array().map(Vec::len), Some(4), "{ran}");
        let exists = |path: &str| rig.files.join("main").join(path).exists();
        assert!(!["AGENTS.md", "c/.git/config", "c/.git/hooks/pre-push", ".git/commondir"].into_iter().any(exists));
        assert!(["b/.git/config", "b/AGENTS.md"].into_iter().all(exists));

        let asked = run(rig, "main", json!({"command": "echo x > AGENTS.md", "write_paths": ["AGENTS.md"]}), 1).await;
        assert!(rig.files.join("main/AGENTS.md").exists(), "{asked}");
    });
}

#[test]
fn a_worktree_reaches_its_own_repository_and_no_other() {
    setup().run(async |rig| {
        let Some(()) = repository(rig).await else { return };
        outside(&rig.files, "cd main; git worktree add -q ../one; git worktree add -q ../two; mkdir ../forged; cp ../one/.git ../forged");
        let line = format!("echo b >> a; {COMMIT} -a && {{ git worktree prune; git log --oneline | wc -l; }}");
        let committed = run(rig, "one", command(&line), 0).await;
        assert_eq!(committed["result"]["stdout"], "2\n", "{committed}");
        outside(&rig.files, "git -C two status -s");
        for line in ["touch ../main/.git/hooks/pre-commit", "cat ../main/a", "echo gitdir: x > .git"] {
            assert_eq!(run(rig, "one", command(line), 0).await["ok"], false, "{line}");
        }
        assert_eq!(run(rig, "forged", command("git log"), 0).await["ok"], false);
    });
}

#[test]
fn git_does_not_take_a_denied_folder_for_deleted() {
    setup().run(async |rig| {
        let Some(()) = repository(rig).await else { return };
        outside(
            &rig.files,
            &format!("cd main; mkdir private; echo p > private/f; git add private; {COMMIT}"),
        );
        rig.rule("filesystem", rig.files.join("main/private").display(), "deny").await;
        let ran = run(rig, "main", command(&format!("echo b >> a; {COMMIT} -a; git ls-files")), 0).await;
        assert_eq!(ran["result"]["stdout"], "a\nprivate/f\ntest.key\n", "{ran}");
    });
}

#[test]
fn a_command_gets_the_settings_of_git_and_cargo_without_their_tokens() {
    let home = tempfile::tempdir().unwrap();
    let git = "# old: SECRET\n[user]\n name = \"Ada; L\" # SECRET\n[include] path = ~/.work\n[github]\n user = SECRET\n\
               [url \"https://a:SECRET@example.com/\"]\n insteadOf = ex:\n[http]\n extraHeader = Basic \\\nSECRET\n\
               [credential]\n helper = store\n helper = \"!f() { echo password=SECRET; }; f\"\n";
    let cargo = "registry = { token = 'SECRET' }\n[env]\nA = 'SECRET'\n[build]\nrustflags = [\n'-g',\n]\n\
                 [registries.own]\nindex = 'sparse+https://SECRET@example.com/'\n";
    let work = "[user]\nemail = ada@example.com\n[sendemail]\nsmtpPass = SECRET\n";
    std::fs::create_dir(home.path().join(".cargo")).unwrap();
    for (name, content) in [(".gitconfig", git), (".work", work), (".cargo/config.toml", cargo)] {
        std::fs::write(home.path().join(name), content).unwrap();
    }
    setup().env("HOME", home.path().to_str().unwrap()).run(async |rig| {
        let Some(()) = repository(rig).await else { return };
        let line = "echo b >> a; git commit -qam change && git log -1 --format='%an <%ae>' && git config credential.helper \
                    && cat ~/.cargo/config.toml && ! grep SECRET ~/.gitconfig ~/.work";
        let ran = run(rig, "main", command(line), 0).await;
        let mut lines: Vec<&str> = ran["result"]["stdout"].as_str().unwrap_or_default().lines().collect();
        lines.sort_unstable();
        let expected = [
            r#""build"."rustflags" = ["-g"]"#,
            r#""registries"."own"."index" = "sparse+https://example.com/""#,
            "Ada; L <ada@example.com>",
            "store",
        ];
        assert_eq!(lines, expected, "{ran}");
        let whole = json!({"command": "cat ~/.gitconfig", "read_paths": [home.path().join(".gitconfig")]});
        assert_eq!(run(rig, "main", whole, 1).await["result"]["stdout"], git);
    });
}

#[test]
fn what_a_command_created_before_the_engine_was_killed_is_set_aside_at_the_next_start() {
    setup().run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        let (binary, folder) = (Binary::instead_of(rig).await, rig.workspace("Ada"));
        let engine = binary.serve().await;
        let line = command("echo x > AGENTS.md; sleep 1000").to_string();
        let _call = binary.start(&["call", "--as", "Ada", "shell", &line]);
        written(&folder.join("AGENTS.md")).await;
        engine.kill().await;
        assert!(folder.join("AGENTS.md").exists());
        std::fs::create_dir_all(rig.home.join("cache")).unwrap();
        std::fs::remove_dir_all(rig.home.join("cache")).unwrap();

        rig.start().await;
        assert!(!folder.join("AGENTS.md").exists());
        std::fs::write(folder.join("AGENTS.md"), "The user's own.").unwrap();
        rig.restart().await;
        assert!(folder.join("AGENTS.md").exists());
        assert_eq!(json!(rig.events("notice_posted").await).to_string().matches("/held-").count(), 1);
    });
}
