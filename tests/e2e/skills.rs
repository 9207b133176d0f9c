//! Skills: what a prompt holds of them, how they are read and run, and how they are installed.

use std::{fs, os::unix::fs::symlink, path::Path};

use silica::{
    ErrorCode,
    commands::{AddSkills, Ask, ListSkills, Ruling},
};
use silica_tests::*;

use crate::cli::binary::Binary;

fn put(folder: &Path, file: &str, content: impl AsRef<[u8]>) {
    let path = folder.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn skill(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\nSteep for three minutes.\n")
}

#[test]
fn a_prompt_has_only_descriptions_and_a_broken_skill_harms_nothing() {
    Setup::new(steps([call("skill", json!({"action": "read", "name": "Tea"}))])).run(async |rig| {
        let (home, repository) = (rig.home.join("skills"), rig.files.join("repository"));
        put(
            &home,
            "tea/SKILL.md",
            format!("\u{feff}{}", skill("tea", "Use when: thirsty")).replace('\n', "\r\n"),
        );
        put(&home, "tea/kinds/green.md", "80 degrees");
        put(&home, "toast/SKILL.md", skill("toast", "The home's"));
        put(&home, "broken/SKILL.md", "No front matter.");
        put(&repository, ".claude/skills/toast/SKILL.md", skill("toast", "The folder's"));
        put(&rig.files, "outside/SKILL.md", skill("outside", "Not in the folder"));
        symlink(rig.files.join("outside"), repository.join(".claude/skills/link")).unwrap();
        rig.being("Ada").await;
        for _ in 0..2 {
            let mut ask = Ask::new("Ada", "Make tea.");
            ask.dir = Some(repository.clone());
            rig.engine().run(ask).await.unwrap();
        }
        let seen = rig.model.last();
        assert!(
            seen.system().contains("- toast: The folder's\n- tea: Use when: thirsty"),
            "{}",
            seen.system()
        );
        assert!(["Steep", "The home's", "outside"].iter().all(|text| !seen.system().contains(text)));
        assert!(seen.tools().contains(&"skill"));
        let read = &seen.results()[0]["result"];
        assert!(
            read["content"].as_str().unwrap().contains("Steep") && read["files"] == json!(["kinds/green.md"])
        );
        let notices = rig.events("notice_posted").await;
        assert!(
            notices.len() == 1 && notices[0].data["text"].as_str().unwrap().contains("broken is left out")
        );

        let read = |path: &str| json!({"action": "read", "name": "tea", "path": path});
        assert_eq!(
            rig.call_as("Ada", "skill", read("kinds/green.md")).await.unwrap()["content"],
            "80 degrees"
        );
        for path in ["../../secrets.json", "/etc/hostname"] {
            assert_eq!(
                rig.call_as("Ada", "skill", read(path)).await.unwrap_err().code,
                ErrorCode::InvalidArguments
            );
        }
    });
}

#[test]
fn a_skills_script_runs_as_a_command_and_no_being_can_change_a_skill() {
    Setup::default().run(async |rig| {
        let folder = rig.home.join("skills/tea");
        put(&folder, "SKILL.md", skill("tea", "Tea"));
        put(&folder, "brew.sh", "echo brewed; echo more >> \"$0\" || true");
        rig.being("Ada").await;
        let run = json!({"action": "run", "command": format!("sh {}/brew.sh", folder.display())});
        assert_eq!(rig.call_as("Ada", "shell", run.clone()).await.unwrap_err().code, ErrorCode::Denied);
        rig.grant("Ada", "command", "sh").await;
        assert_eq!(rig.call_as("Ada", "shell", run).await.unwrap()["stdout"], "brewed\n");
        assert!(fs::read_to_string(folder.join("brew.sh")).unwrap().ends_with("true"));
        let write = json!({"action": "write", "path": folder.join("SKILL.md"), "content": ""});
        assert_eq!(rig.call_as("Ada", "disk", write).await.unwrap_err().code, ErrorCode::Denied);
    });
}

#[test]
fn a_proposed_skill_is_saved_only_if_the_user_approves() {
    let description = "Use for: \"tea\"\n---";
    let propose = json!({"action": "propose", "name": "../Good Tea", "description": description, "instructions": "Steep."});
    Setup::new(steps([call("skill", propose.clone())])).run(async |rig| {
        for (ruling, saved) in [(Ruling::deny(), 0), (Ruling::allow(), 1)] {
            rig.tell("curator", "Keep that.").await;
            assert_eq!(rig.answer(ruling).await.arguments, propose);
            rig.idle().await;
            assert_eq!(rig.engine().run(ListSkills::default()).await.unwrap().items.len(), saved);
        }
        let expected = json!([{"name": "good-tea", "description": "Use for: \"tea\" ---", "folder": rig.home.join("skills/good-tea")}]);
        assert_eq!(rig.call("skill", json!({"action": "list"})).await["items"], expected);
        assert_eq!(rig.try_call("skill", propose.clone()).await.unwrap_err().code, ErrorCode::Conflict);
    });
}

#[test]
fn skills_are_installed_from_a_repository_as_they_were_shown_and_without_links() {
    Setup::default().run(async |rig| {
        let source = rig.files.join("source");
        put(&source, "skills/a/SKILL.md", skill("tea", "Tea"));
        put(&source, "skills/b/SKILL.md", skill("toast", "Toast"));
        put(&source, "skills/c/SKILL.md", "---\nname: c\n---");
        symlink("/etc/hostname", source.join("skills/a/host")).unwrap();
        let commit = "git init -q && git add . && git -c user.name=a -c user.email=a@a.test commit -qm a";
        assert!(
            std::process::Command::new("sh")
                .args(["-c", commit])
                .current_dir(&source)
                .status()
                .unwrap()
                .success()
        );
        let silica = Binary::beside(rig);
        let url = format!("file://{}", source.display());
        let ran = silica.run(&["skill", "add", &url, "tea"]).await;
        assert!(
            ran.stdout.contains("host is left out") && ran.stdout.ends_with("Installed 1 skill.\n"),
            "{ran:?}"
        );
        assert!(ran.stderr.contains("skills/c is left out: its front matter has no description"), "{ran:?}");
        assert_eq!(fs::read_dir(rig.home.join("skills/tea")).unwrap().count(), 1);
        assert!(silica.run(&["skill", "add", &url]).await.stderr.contains("already installed: tea"));

        let addition =
            AddSkills { source: source.display().to_string(), replace: true, ..AddSkills::default() };
        let shown = rig.engine().run(AddSkills { dry_run: true, ..addition.clone() }).await.unwrap();
        put(&source, "skills/b/new.sh", "");
        let stale = AddSkills { digest: Some(shown.digest), ..addition.clone() };
        assert_eq!(rig.engine().run(stale).await.unwrap_err().code, ErrorCode::Conflict);
        assert_eq!(silica.json(&["skill", "list"]).await.len(), 1);
        rig.engine().run(addition).await.unwrap();
        silica.stdout(&["skill", "remove", "tea"]).await;
        assert_eq!(silica.json(&["skill", "list"]).await[0]["name"], "toast");
    });
}
