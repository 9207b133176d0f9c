//! An answer allows what its question said and no more, and a rule that is saved can match.

use std::{fs, path::Path};

use silica::{
    Access, ErrorCode, Verdict,
    commands::{Approval, Ask, Grant, ListRemembered, ProposedRule, Ruling, WhatIf},
};
use silica_tests::{
    site::{Reply, Site},
    *,
};

use super::{answer_all, play};

fn disk(action: &str, path: &Path) -> Say {
    let mut arguments = json!({"action": action, "path": path});
    match action {
        "write" => arguments["content"] = "text".into(),
        "delete" => arguments["recursive"] = true.into(),
        _ => {}
    }
    call("disk", arguments)
}

fn always() -> Ruling {
    Ruling::allow().remembered("always")
}

fn verbs(asked: &[Approval]) -> Vec<&str> {
    asked.iter().map(|question| question.verb.as_str()).collect()
}

/// Like `play` with denials, in a conversation that is opened in the test's folder.
async fn in_folder(rig: &mut Rig, answers: impl IntoIterator<Item = Say>) -> Vec<Approval> {
    rig.model.script(steps(answers));
    let mut ask = Ask::new("curator", "Go.");
    (ask.dir, ask.wait) = (Some(rig.files.clone()), Some(false));
    rig.engine().run(ask).await.unwrap();
    answer_all(rig, Ruling::deny()).await
}

#[test]
fn always_for_writing_a_folder_does_not_allow_deleting_it() {
    Setup::default().run(async |rig| {
        let folder = rig.files.clone();
        let mut wider = always();
        wider.prefix = Some(folder.display().to_string());
        let asked =
            play(rig, "Go.", [disk("write", &folder.join("a")), disk("write", &folder.join("b"))], wider)
                .await;
        assert_eq!(verbs(&asked), ["write"]);
        assert_eq!(asked[0].covers, Some(format!("writing {}/a, but not deleting", folder.display())));
        let offered = format!("writing {} and all below it, but not deleting", folder.display());
        assert_eq!(asked[0].wider[0].covers, offered);
        assert_eq!(rig.engine().run(ListRemembered {}).await.unwrap().items[0].covers, offered);

        let asked =
            play(rig, "Go.", [disk("delete", &folder.join("a")), disk("delete", &folder)], Ruling::deny())
                .await;
        assert_eq!(verbs(&asked), ["delete", "delete"]);
        let detail = asked[1].detail.as_deref().unwrap();
        assert!(detail.contains("2 files") && detail.contains("8 bytes"), "{detail}");
        assert!(folder.join("a").exists());
    });
}

#[test]
fn only_this_for_a_listing_opens_nothing_in_the_folder() {
    Setup::default().run(async |rig| {
        let folder = rig.files.clone();
        fs::create_dir(folder.join("sub")).unwrap();
        fs::write(folder.join("a"), "text").unwrap();
        assert_eq!(
            verbs(&play(rig, "Go.", [disk("list", &folder), disk("list", &folder)], always()).await),
            ["list"]
        );
        let more = [disk("read", &folder.join("a")), disk("list", &folder.join("sub"))];
        assert_eq!(verbs(&play(rig, "Go.", more, Ruling::deny()).await), ["read", "list"]);
    });
}

#[test]
fn an_answer_for_a_get_allows_no_other_method_and_nothing_below_its_url() {
    Setup::default().run(async |rig| {
        let site = Site::start(|_| Reply::text("fine")).await;
        let request =
            |action: &str, path: &str| call("network", json!({"action": action, "url": site.at(path)}));
        assert_eq!(play(rig, "Go.", [request("get", "/a"), request("get", "/a?b")], always()).await.len(), 1);
        let more = [request("post", "/a"), request("delete", "/a"), request("get", "/a/b")];
        assert_eq!(verbs(&play(rig, "Go.", more, Ruling::deny()).await), ["send to", "delete", "reach"]);

        let mut grant = Grant::new("curator", "network", "127.0.0.1");
        grant.access = Some(Access::Read);
        rig.engine().run(grant).await.unwrap();
        let more = [request("get", "/c"), request("post", "/c")];
        assert_eq!(verbs(&play(rig, "Go.", more, Ruling::deny()).await), ["send to"]);
        assert!(site.hits("/a").iter().chain(&site.hits("/c")).all(|hit| hit.method == "GET"));
    });
}

#[test]
fn an_answer_for_a_command_holds_for_its_words_in_its_folder() {
    Setup::default().env("PATH", "/usr/bin:/bin").run(async |rig| {
        let workspace = rig.workspace("curator");
        fs::create_dir_all(workspace.join("sub")).unwrap();
        let run = |line: &str, cwd: &str| call("shell", json!({"command": line, "cwd": cwd}));
        let asked = play(rig, "Go.", [run("echo a.tmp", "."), run("echo  a.tmp", ".")], always()).await;
        assert_eq!(asked.len(), 1);
        let others = || [run("echo a.tmp thesis.txt", "."), run("echo a.tmp", "sub")];
        assert_eq!(play(rig, "Go.", others(), Ruling::deny()).await.len(), 2);
        // Without a sandbox, no wider answer counts.
        if asked[0].wider.is_empty() {
            return;
        }
        let mut grant = Grant::new("curator", "command", "*");
        grant.dir = Some(workspace.join("sub").display().to_string());
        rig.engine().run(grant).await.unwrap();
        let asked = play(rig, "Go.", others(), Ruling::deny()).await;
        assert_eq!(
            Vec::from_iter(asked.iter().map(|question| &question.resource)),
            ["echo a.tmp thesis.txt"]
        );
    });
}

#[test]
fn a_rule_is_made_to_match_or_is_refused() {
    Setup::default().tool(&Probe::default()).run(async |rig| {
        let ada = rig.being("Ada").await;
        let add = |permission_type: &str, prefix: &str| {
            json!({"action": "manage_acl", "acl_action": "add_rule", "permission_type": permission_type,
                "resource_prefix": prefix, "acl_result": "deny"})
        };
        for (permission_type, written) in [
            ("function", "disk"),
            ("function", "probe.fly"),
            ("function", "pro*"),
            ("filesystem", "/data/*.txt"),
            ("network", "a.test/*/b"),
            ("network", "10.0.0.0/8"),
            ("command", "git status && ls"),
            ("data", "Nobody"),
            ("admin", "everything"),
            ("recipient", "*@a.test"),
        ] {
            assert!(rig.try_call("permission", add(permission_type, written)).await.is_err(), "{written}");
            assert!(
                rig.engine().run(Grant::new("Ada", permission_type, written)).await.is_err(),
                "{written}"
            );
        }
        for (permission_type, written, stored) in [
            ("data", "ada", ada.clone()),
            ("admin", "callback.Ada", format!("callback.{ada}")),
            ("function", "Probe.*", "probe".into()),
            ("network", "a.test/docs/*", "a.test/docs".into()),
            ("command", "git *", "git".into()),
        ] {
            assert_eq!(
                rig.call("permission", add(permission_type, written)).await["resource_prefix"],
                stored
            );
        }
        assert_eq!(rig.events("rule_added").await.len(), 5);
    });
}

#[test]
fn a_narrower_ask_rule_wins_over_an_answer_and_over_the_opened_folder() {
    Setup::default().run(async |rig| {
        let (folder, private) = (rig.files.clone(), rig.files.join("private"));
        let writes = || [disk("write", &folder.join("a")), disk("write", &private.join("b"))];
        rig.rule("filesystem", "*", "ask").await;
        assert_eq!(in_folder(rig, writes()).await, []);
        let tried = ProposedRule::new("filesystem", private.display().to_string(), "ask");
        let differing = rig.engine().run(WhatIf::new(vec![tried])).await.unwrap().items;
        assert_eq!(Vec::from_iter(differing.iter().map(|it| it.would_be)), [Verdict::Ask]);

        rig.rule("filesystem", private.display(), "ask").await;
        assert_eq!(in_folder(rig, writes()).await.len(), 1);
        rig.grant("curator", "filesystem", folder.display()).await;
        let asked = play(rig, "Go.", writes(), always()).await;
        assert_eq!(Vec::from_iter(asked.iter().map(|it| Path::new(&it.resource))), [private.join("b")]);
        assert_eq!(play(rig, "Go.", writes(), Ruling::deny()).await, []);

        let rule = rig.call("permission", json!({"action": "manage_acl", "acl_action": "list_rules"})).await
            ["items"][0]
            .take();
        let answers = rig.engine().run(ListRemembered {}).await.unwrap().items;
        assert_eq!(json!([answers[0].overridden_by, answers[1].overridden_by]), json!([[], [rule["id"]]]));
        assert_eq!(rule["overridden_by"], json!([answers[0].id]));
    });
}

#[test]
fn obeyed_and_sensitive_files_ask_until_an_answer_names_them() {
    Setup::default().run(async |rig| {
        let at = |name: &str| rig.files.join(name);
        fs::write(at(".env"), "KEY=unknown").unwrap();
        fs::write(at(".env.example"), "KEY=").unwrap();
        let guarded = [
            disk("write", &at(".git/hooks/pre-commit")),
            disk("write", &at("a/AGENTS.md")),
            disk("read", &at(".env")),
        ];
        let search = call("disk", json!({"action": "search_content", "path": ".", "keyword": "KEY"}));
        let plain = [
            disk("write", &at("src/hooks/a.js")),
            disk("read", &at(".env.example")),
            disk("list", &at("")),
            search,
        ];
        let (hooks, env) = (at(".git/hooks"), at(".env"));
        assert_eq!(in_folder(rig, plain).await, []);
        assert!(rig.model.last().results().iter().all(|result| result["ok"] == true));
        rig.grant("curator", "filesystem", "*").await;
        let asked = in_folder(rig, guarded.clone()).await;
        assert_eq!(verbs(&asked), ["write", "write", "read"]);
        assert_eq!(
            asked[0].why,
            Some(format!("Other programs run or obey {} without asking.", hooks.display()))
        );
        assert!(!rig.model.last().mentions("KEY=unknown"));

        rig.grant("curator", "filesystem", hooks.display()).await;
        rig.grant("curator", "filesystem", env.display()).await;
        assert_eq!(verbs(&in_folder(rig, guarded).await), ["write"]);
    });
}

#[test]
fn what_a_link_or_gits_config_makes_obeyed_asks_too() {
    Setup::default().env("PATH", "/usr/bin:/bin").run(async |rig| {
        let folder = rig.files.clone();
        for name in [".git/hooks", "tools/hooks"] {
            fs::create_dir_all(folder.join(name)).unwrap();
        }
        fs::write(folder.join(".git/config"), "[core]\n\thooksPath = tools/hooks\n").unwrap();
        for (target, link) in [("guide.md", "AGENTS.md"), ("check.sh", ".git/hooks/pre-push")] {
            fs::write(folder.join(target), "kept").unwrap();
            std::os::unix::fs::symlink(folder.join(target), folder.join(link)).unwrap();
        }
        let names = ["AGENTS.md", "check.sh", "tools/hooks/pre-commit", "tools/other"];
        assert_eq!(in_folder(rig, names.map(|name| disk("write", &folder.join(name)))).await.len(), 3);

        let Some(()) = crate::shell::confined_being(rig).await else { return };
        rig.grant("curator", "command", "*").await;
        let line = "for f in guide.md check.sh tools/hooks/pre-commit plain; do echo changed > $f; done";
        in_folder(rig, [call("shell", json!({"command": line}))]).await;
        let contents = ["guide.md", "check.sh", "tools/hooks/pre-commit", "plain"]
            .map(|name| fs::read_to_string(folder.join(name)).unwrap_or_default());
        assert_eq!(contents, ["kept", "kept", "", "changed\n"]);
    });
}

#[test]
fn a_grant_to_a_project_holds_for_its_members() {
    Setup::default().tool(&Probe::default()).run(async |rig| {
        let ada = rig.being("Ada").await;
        rig.call("project", json!({"action": "create", "name": "Garden"})).await;
        rig.grant("Garden", "function", "probe").await;
        let read = || json!({"action": "read"});
        assert_eq!(rig.call_as("Ada", "probe", read()).await.unwrap_err().code, ErrorCode::Denied);
        rig.call("project", json!({"action": "assign", "project_id": "Garden", "being_id": ada})).await;
        rig.call_as("Ada", "probe", read()).await.unwrap();
    });
}
