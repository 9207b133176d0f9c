//! These tests cover the commands for beings, projects, tasks, timers and the inbox.

use silica_tests::{Seen, Setup, call, calls, json, say};

use super::{assert_has, binary::Binary, script_a_write};

#[test]
fn a_soul_is_read_as_people_save_it_and_exported_as_it_is() {
    Setup::default().run(async |rig| {
        let silica = Binary::instead_of(rig).await;
        let saved = "\u{feff}# Ada\r\n\r\nDu prüfst 日本語.\r\n";
        let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (name, bytes) in [("ada", saved.as_bytes()), ("bob", &utf16)] {
            std::fs::write(rig.files.join("soul.md"), bytes).unwrap();
            silica.stdout(&["being", "create", name, "--file", "soul.md"]).await;
            assert_eq!(silica.stdout(&["being", "export", name]).await, "# Ada\n\nDu prüfst 日本語.\n");
        }
        assert_has(
            &silica.run_with(&["being", "create", "eve"], b"not\0text").await.stderr,
            &["save it as UTF-8"],
        );
        assert_has(&silica.run(&["being", "create", "eve", "--file", "none.md"]).await.stderr, &["none.md"]);
        assert_eq!(silica.json(&["being", "list"]).await.len(), 3);
    });
}

#[test]
fn a_soul_is_edited_in_the_editor_and_an_edit_that_fails_is_kept() {
    Setup::default().run(async |rig| {
        rig.being("ada").await;
        let mut silica = Binary::instead_of(rig).await;
        assert_eq!(silica.run(&["being", "edit", "ada"]).await.code, Some(2));
        silica.environment.insert("TMPDIR".to_owned(), rig.files.to_str().unwrap().to_owned());
        silica.environment.insert("EDITOR".to_owned(), "echo ' Be brief.' >>".to_owned());
        silica.stdout(&["being", "edit", "ada"]).await;
        assert_eq!(silica.stdout(&["being", "export", "ada"]).await, "You are ada. Be brief.\n");
        assert_eq!(rig.files.read_dir().unwrap().count(), 0);

        let meanwhile = format!("'{}' being edit ada --soul Theirs", env!("CARGO_BIN_EXE_silica-under-test"));
        silica.environment.insert("EDITOR".to_owned(), format!("{meanwhile} && echo Mine >"));
        assert_has(
            &silica.run(&["being", "edit", "ada"]).await.stderr,
            &["changed while you edited", "your text is in"],
        );
        let kept = rig.files.read_dir().unwrap().next().unwrap().unwrap().path();
        assert_eq!(std::fs::read_to_string(kept).unwrap(), "Mine\n");
        assert_eq!(silica.stdout(&["being", "export", "ada"]).await, "Theirs\n");
    });
}

#[test]
fn a_being_is_paused_retired_and_has_its_tools_switched() {
    Setup::default().run(async |rig| {
        rig.being("ada").await;
        let silica = Binary::beside(rig);
        assert_eq!(
            silica.stdout(&["being", "tools", "ada", "--off", "chat,disk.write"]).await,
            "Off: chat, disk.write\n"
        );
        assert_eq!(silica.stdout(&["being", "tools", "ada", "--on", "disk"]).await, "Off: chat\n");
        assert!(
            silica
                .json(&["tools", "--as", "ada"])
                .await
                .iter()
                .all(|tool| tool["function"]["name"] != "chat")
        );
        silica.stdout(&["being", "edit", "ada", "--model", "default"]).await;
        for (action, status) in [("pause", "paused"), ("resume", "active"), ("retire", "retired")] {
            assert_eq!(silica.stdout(&["being", action, "ada"]).await, format!("ada is {status}.\n"));
        }
        assert_has(
            &silica.stdout(&["being"]).await,
            &["NAME     STATUS", "ada      retired", "curator  active"],
        );
    });
}

#[test]
fn the_inbox_keeps_a_message_until_it_was_shown() {
    Setup::default().run(async |rig| {
        rig.being("ada").await;
        let tell = |text| json!({"action": "send_message", "target_id": "user-0", "message": text});
        rig.call_as("ada", "chat", tell("The report\nis ready.")).await.unwrap();
        let silica = Binary::beside(rig);
        let (unread, pipe) = std::io::pipe().unwrap();
        drop(unread);
        silica.command(&["inbox"]).stdout(pipe).spawn().unwrap().wait().await.unwrap();
        assert_eq!(silica.json(&["inbox", "--peek"]).await.len(), 1);
        assert_has(&silica.stdout(&["inbox"]).await, &["● ada", "  The report\n  is ready.\n"]);
        assert_eq!(silica.stdout(&["inbox"]).await, "");

        let mut chat = silica.start(&["chat"]);
        rig.call_as("ada", "chat", tell("Live news.")).await.unwrap();
        chat.notes("Live news.").await;
        assert_eq!(chat.finish().await.code, Some(0));
        let all = silica.json(&["inbox", "--all"]).await;
        assert_eq!(all.iter().map(|notice| &notice["read"]).collect::<Vec<_>>(), [true, true]);
    });
}

#[test]
fn projects_and_tasks_are_listed_as_tables() {
    Setup::default().run(async |rig| {
        let silica = Binary::beside(rig);
        assert_eq!(
            silica.stdout(&["task", "list"]).await + &silica.stdout(&["project", "list", "--json"]).await,
            ""
        );
        rig.call("project", json!({"action": "create", "name": "Garden"})).await;
        rig.call("project_task", json!({"action": "create", "project_id": "Garden", "title": "Plant beans"}))
            .await;
        assert_has(&silica.stdout(&["project", "list"]).await, &["NAME", "Garden  active  curator"]);
        for words in [&["task"][..], &["task", "list", "--project", "Garden", "--status", "pending"]] {
            assert_has(&silica.stdout(words).await, &["Garden   pending  Plant beans"]);
        }
        assert_eq!(silica.stdout(&["task", "list", "--being", "curator"]).await, "");
        assert_eq!(silica.run(&["task", "list", "--project", "Nope"]).await.code, Some(1));
    });
}

#[test]
fn a_rehearsal_puts_its_questions_so_that_the_real_run_needs_none() {
    Setup::default().run(async |rig| {
        rig.call(
            "timer",
            json!({"action": "create", "name": "report", "message": "Write.", "interval": 3600}),
        )
        .await;
        script_a_write(rig, "hello");
        let silica = Binary::instead_of(rig).await;
        let listed = silica.run(&["timer", "list"]).await;
        assert_has(&listed.stdout, &["report  curator  active", "Write."]);
        assert_has(&listed.stderr, &["No engine is running"]);

        let mut rehearsal = silica.start(&["timer", "run", "report"]);
        let command = rehearsal.notes("approvals allow").await;
        silica
            .stdout(&["approvals", "allow", command.rsplit(' ').next().unwrap(), "--remember", "always"])
            .await;
        assert_eq!(rehearsal.finish().await.stdout, "done\n");

        std::fs::remove_file(rig.files.join("a.txt")).unwrap();
        rig.start().await;
        rig.clock.advance(std::time::Duration::from_secs(3600));
        rig.wait_for("turn_finished", 2).await;
        assert!(rig.files.join("a.txt").exists());
        assert_eq!(rig.events("approval_requested").await.len(), 1);
    });
}

#[test]
fn ask_stays_for_the_work_that_it_set_off_and_the_curator_knows_what_the_user_read() {
    let script = |seen: &Seen| match seen.opening() {
        _ if seen.round() > 0 => say("Under way."),
        opening if opening.ends_with("Plant.") => calls([
            ("project", json!({"action": "create", "name": "Garden"})),
            ("project", json!({"action": "assign", "project_id": "Garden", "being_id": "ada"})),
            ("project_task", json!({"action": "create", "title": "Sow", "assignee_id": "ada"})),
            ("chat", json!({"action": "send_message", "target_id": "bob", "message": "Wake up."})),
        ]),
        opening if opening.contains("all tasks are done") => {
            call("project_work", json!({"action": "complete", "summary": "Beans are in."}))
        }
        _ => say("Done."),
    };
    Setup::new(script).run(async |rig| {
        rig.being("ada").await;
        rig.being("bob").await;
        rig.call("silicon_manager", json!({"action": "pause", "being_id": "bob"})).await;
        let silica = Binary::instead_of(rig).await;
        let ran = silica.run(&["ask", "Plant."]).await;
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(0), "Under way.\n"));
        assert_has(&ran.stderr, &["1 open turn"]);
        assert_has(&silica.stdout(&["task", "list"]).await, &["Garden   completed  ada"]);

        silica.stdout(&["ask", "Hello."]).await;
        assert!(!rig.model.last().mentions("Beans are in."));
        assert_has(&silica.stdout(&["inbox"]).await, &["Beans are in."]);
        silica.stdout(&["ask", "Which ones?"]).await;
        assert_has(rig.model.last().opening(), &["which they have read", "Beans are in."]);
        silica.stdout(&["ask", "Thanks."]).await;
        assert!(!rig.model.last().opening().contains("Beans"));
    });
}

#[test]
fn call_finishes_a_summary() {
    Setup::new(|_| say("Fine.")).run(async |rig| {
        rig.ask("curator", "Hello.").await;
        let silica = Binary::instead_of(rig).await;
        let call = async |tool, arguments: silica_tests::Value| {
            silica.json(&["call", tool, &arguments.to_string()]).await[0]["result"].clone()
        };
        call("memory", json!({"action": "compress"})).await;
        assert_eq!(call("memory", json!({"action": "get_stats"})).await["summaries"], 1);
        assert_eq!(rig.model.seen().len(), 2);
    });
}
