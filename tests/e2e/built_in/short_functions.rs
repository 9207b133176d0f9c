//! The short functions, with a scripted model that plans what each test tells it to.

use std::path::PathBuf;

use silica::commands::NewConversation;
use silica_tests::{
    site::{Reply, Site},
    *,
};

use super::assert_has;

fn short() -> Setup {
    Setup::default().setting("AIClients.Default.ShortFunctions", true).setting("time_zone", "UTC")
}

/// Starts a conversation in which the model writes `plan`, gives `later` as its answer to any further question, and
/// reports a result as it is given. Returns the reply.
async fn planned(rig: &Rig, message: &str, plan: &str, later: &str) -> String {
    let (plan, later) = (plan.to_owned(), later.to_owned());
    rig.model.script(move |seen| {
        let question = seen.messages().last().unwrap()["content"].as_str().unwrap();
        let is_report = |(task, _): &(&str, &str)| task.starts_with("[Say") || task.starts_with("[Found");
        match question.split_once("] ").filter(is_report) {
            Some((_, result)) => say(result),
            None if question.contains("Wanted: ") || question.starts_with("[Make") => say(&later),
            None => say(&plan),
        }
    });
    rig.engine().run(NewConversation::new("curator")).await.unwrap();
    rig.ask("curator", message).await
}

/// Replaces the curator's folder with one that has these files.
fn given(rig: &Rig, files: &[(&str, &str)]) -> PathBuf {
    let folder = rig.workspace("curator");
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.join(name), text).unwrap());
    folder
}

#[test]
fn adding_renaming_and_copying_lose_no_text_whatever_the_model_writes() {
    short().run(async |rig| {
        let messages = [
            "Add \"remove the weeds\" to a.txt",
            "drop milk into a.txt",
            "a.txt should be called b.txt, rename it",
            "Kopier a.txt nach b.txt",
            "在a.txt里加上：删除旧照片",
            "update a.txt with milk",
        ];
        let plans = [
            r#"create_file("a.txt", "x")"#,
            r#"delete_file("a.txt")"#,
            r#"replace_in_file("a.txt", "first", "x")"#,
            r#"rename_file("a.txt", "b.txt")"#,
            r#"delete_file("b.txt")"#,
            r#"<tool_call>{"name": "disk", "arguments": {"action": "write", "path": "a.txt", "content": "x"}}</tool_call>"#,
        ];
        for (message, plan) in messages.iter().flat_map(|message| plans.map(|plan| (message, plan))) {
            let folder = given(rig, &[("a.txt", "first\n"), ("b.txt", "second\n")]);
            planned(rig, message, plan, "none").await;
            let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap_or_default();
            assert!(read("a.txt").starts_with("first\n") && read("b.txt") == "second\n", "{message}: {plan}");
        }
    });
}

#[test]
fn files_are_found_by_description_and_changed_as_asked() {
    short().run(async |rig| {
        for (message, plan, later, name, wanted) in [
            (
                "eggs too on the shopping list",
                r#"add_to_file("shopping list", "eggs")"#,
                "",
                "shopping.txt",
                Some("- Milk\n- tea for 2\neggs\n"),
            ),
            (
                "add eggs to my groceries",
                "add_to_file(file='groceries', text='eggs')",
                "\"shopping.txt\"",
                "shopping.txt",
                Some("- Milk\n- tea for 2\neggs\n"),
            ),
            ("add it to new.txt", r#"add_to_file("/home/user/new.txt", "it")"#, "", "new.txt", Some("it")),
            (
                "take milk off shopping.txt",
                r#"replace_in_file("shopping.txt", "milk", "")"#,
                "",
                "shopping.txt",
                Some("- tea for 2"),
            ),
            (
                "change the number in shopping.txt to 3",
                r#"replace_in_file("shopping.txt", "number", "3")"#,
                r#"replace_in_file("shopping.txt", "2", "3")"#,
                "shopping.txt",
                Some("- Milk\n- tea for 3"),
            ),
            (
                "overwrite shopping.txt with tea",
                r#"create_file("shopping.txt", "tea")"#,
                "",
                "shopping.txt",
                Some("tea"),
            ),
            (
                "call shopping.txt food",
                r#"rename_file("shopping.txt", "food")"#,
                "",
                "food.txt",
                Some("- Milk\n- tea for 2"),
            ),
            (
                "move it to old",
                r#"move_file("shopping.txt", "old")"#,
                "",
                "old/shopping.txt",
                Some("- Milk\n- tea for 2"),
            ),
            ("shopping.txt kann weg", r#"delete_file("shopping.txt")"#, "", "shopping.txt", None),
            ("把shopping.txt删了", r#"delete_file("shopping.txt")"#, "", "shopping.txt", None),
            (
                "copy shopping.txt to x.txt, then delete it",
                "copy_file(\"shopping.txt\", \"x.txt\")\ndelete_file(\"shopping.txt\")",
                "",
                "shopping.txt",
                None,
            ),
            (
                "remove milk from shopping.txt",
                r#"delete_file("shopping.txt")"#,
                "",
                "shopping.txt",
                Some("- Milk\n- tea for 2"),
            ),
            (
                "we're 3 now, update shopping.txt",
                r#"replace_in_file("shopping.txt", "4", "3")"#,
                r#"replace_in_file("shopping.txt", "2", "- tea for 3")"#,
                "shopping.txt",
                Some("- Milk\n- tea for 3"),
            ),
            ("start Tea.md with: green", r#"create_file("Tea", "green")"#, "", "Tea.md", Some("green")),
            (
                "back up shopping.txt",
                r#"copy_file("shopping.txt", "shopping.txt")"#,
                "",
                "shopping-copy.txt",
                Some("- Milk\n- tea for 2"),
            ),
            (
                "put jam on my shopping list",
                r#"add_card("jam", "To Do")"#,
                "",
                "shopping.txt",
                Some("- Milk\n- tea for 2\njam\n"),
            ),
            (
                "note what to drink in d.txt",
                "read_file(\"shopping.txt\")\ncreate_file(\"d.txt\", \"?\")",
                "create_file(\"d.txt\", \"tea\")\nundo()",
                "d.txt",
                Some("tea"),
            ),
        ] {
            let folder = given(rig, &[("shopping.txt", "- Milk\n- tea for 2")]);
            let reply = planned(rig, message, plan, later).await;
            assert_eq!(
                std::fs::read_to_string(folder.join(name)).ok().as_deref(),
                wanted,
                "{message}: {reply}"
            );
        }
        let plan = "copy_file(\"none.txt\", \"x.txt\")\ndelete_file(\"shopping.txt\")";
        let reply = planned(rig, "copy none.txt to x.txt and delete shopping.txt", plan, "").await;
        assert_eq!(reply, "Not done: there is no file none.txt. Nor was the rest.");
    });
}

#[test]
fn a_file_is_deleted_only_if_all_of_it_is_meant() {
    short().run(async |rig| {
        for (message, stays) in [
            ("in old_list.txt, remove milk", true),
            ("old_list.txt: remove milk", true),
            ("quita la leche de old_list.txt", true),
            ("throw eggs on the old list", true),
            ("don't delete old_list.txt", true),
            ("deshazte de old_list.txt", false),
            ("get rid of my old list", false),
        ] {
            let folder = given(rig, &[("old_list.txt", "milk\n")]);
            let reply = planned(rig, message, r#"delete_file("old_list.txt")"#, "").await;
            assert_eq!(folder.join("old_list.txt").exists(), stays, "{message}: {reply}");
        }
    });
}

#[test]
fn an_answer_is_found_wherever_the_model_looks_for_it() {
    short().run(async |rig| {
        given(rig, &[("house.txt", "Boiler service\nTuesday at 8\n"), ("shopping.txt", "rice\n")]);
        for (message, plan, fact) in [
            ("when's the boiler engineer due?", r#"search_files("boiler engineer")"#, "Tuesday at 8"),
            ("when's the boiler engineer due?", r#"read_file("boiler.txt")"#, "Tuesday at 8"),
            ("what's on my shopping list?", r#"recall("shopping list")"#, "rice"),
            ("what's on my shopping list?", "show_board()", "rice"),
            ("what's in boiler.txt?", r#"read_file("boiler.txt")"#, "there is no file boiler.txt"),
        ] {
            assert_has(&planned(rig, message, plan, "none").await, &[fact]);
        }
    });
}

#[test]
fn what_a_wrong_plan_removes_comes_back_with_the_word_that_the_reply_gives() {
    short().run(async |rig| {
        rig.call("timer", json!({"action": "create", "message": "gym", "at": "every day at 9"})).await;
        rig.call("memory", json!({"action": "write", "content": "The gym is in Elm Street"})).await;
        planned(rig, "a board", "create_board(\"B\", \"To Do\")\nadd_card(\"gym\", \"To Do\")", "").await;
        for (plan, tool, arguments) in [
            (r#"cancel_reminder("gym")"#, "timer", json!({"action": "list"})),
            (r#"forget("gym")"#, "memory", json!({"action": "list"})),
            (r#"delete_card("gym")"#, "read_board", json!({"project_id": "B"})),
        ] {
            let is_there = async |rig: &Rig| {
                rig.call(tool, arguments.clone()).await["items"].to_string().contains("gym")
            };
            assert_has(&planned(rig, "what about the gym?", plan, "").await, &["was left as it is"]);
            assert!(is_there(rig).await, "{plan}");
            assert_has(&planned(rig, "ich mag das gym", plan, "").await, &["Sag „rückgängig“"]);
            assert!(!is_there(rig).await, "{plan}");
            rig.model.script(|_| say("undo()"));
            rig.ask("curator", "rückgängig").await;
            assert!(is_there(rig).await, "{plan}");
        }
    });
}

#[test]
fn times_come_from_the_users_words_and_never_from_the_model() {
    short().run(async |rig| {
        // A Wednesday.
        rig.clock.set("2041-03-13T16:20:00Z".parse::<chrono::DateTime<chrono::Utc>>().unwrap().into());
        for (message, quoted, due) in [
            ("Remind me tomorrow at 5 to call", "2023-01-01 09:00", "2041-03-14T17:00"),
            ("Am Freitag fliege ich, weck mich um halb sechs", "um halb sechs", "2041-03-15T05:30"),
            ("avísame todos los lunes y jueves a las ocho y media", "todos los lunes", "2041-03-14T08:30"),
            ("下周二晚上八点提醒我", "下周二晚上八点", "2041-03-19T20:00"),
            ("every other Friday at noon", "every other Friday at noon", "2041-03-15T12:00"),
            ("每个月月底上午十点提醒我", "", "2041-03-31T10:00"),
            ("jedes Jahr am 3. Mai", "jedes Jahr am 3. Mai", "2041-05-03T09:00"),
            ("dentro de hora y media", "in 1 hour", "2041-03-13T17:5"),
        ] {
            let reply = planned(rig, message, &format!(r#"remind("{quoted}", "call")"#), "").await;
            let timers = rig.call("timer", json!({"action": "list"})).await;
            assert!(
                timers["items"][0]["next_firing"].as_str().is_some_and(|next| next.starts_with(due)),
                "{message}: {reply} {timers}"
            );
        }
        assert_has(
            &planned(rig, "Remind me to call", r#"remind("at 9", "call")"#, "").await,
            &["Not done: no reminder was set"],
        );
        for (message, fact) in [
            ("What date is 45 days after 2026-03-01?", "Wednesday, 15 April 2026"),
            ("Wie lange noch bis Heiligabend?", "Das ist Dienstag, 24. Dezember 2041, in 286 Tagen."),
            ("从2027年1月10日到2027年6月2日有多少天", "有 143 天"),
            ("How long until my birthday?", "Not done: the date is not clear"),
            ("What is on 4/5/2042?", "Not done: the date is not clear"),
        ] {
            assert_has(&planned(rig, message, r#"date_info("1999-01-01")"#, "").await, &[fact]);
        }
    });
}

#[test]
fn what_was_done_is_said_by_code_in_four_languages_and_translated_for_others() {
    short().run(async |rig| {
        let english = "Created the folder fotos.";
        for (message, reply, question) in [
            ("im out of room, make a folder, fotos", english, None),
            ("Leg \"all of the fotos\" an", "Ich habe den Ordner fotos angelegt.", None),
            ("fotos heißt er", "Ich habe den Ordner fotos angelegt.", None),
            ("hazme una carpeta para las fotos", "He creado la carpeta fotos.", None),
            ("建一个叫fotos的文件夹", "已创建文件夹 fotos。", None),
            ("crée le dossier fotos pour moi", english, Some("[Say in French]")),
            ("создай папку fotos", english, Some("[Say in the language of \"создай")),
        ] {
            given(rig, &[]);
            assert_eq!(planned(rig, message, r#"create_folder("fotos")"#, "").await, reply);
            assert!(rig.model.last().opening().starts_with(question.unwrap_or(message)), "{message}");
        }
    });
}

#[test]
fn a_reminder_is_passed_on_and_not_carried_out() {
    short().run(async |rig| {
        let folder = given(rig, &[("a.txt", "first\n")]);
        planned(
            rig,
            "In 5 minutes remind me to delete a.txt",
            r#"remind("in 5 minutes", "delete a.txt")"#,
            "",
        )
        .await;
        rig.model.script(|_| say(r#"delete_file("a.txt")"#));
        rig.clock.advance(std::time::Duration::from_secs(301));
        rig.wait_for("timer_ran", 1).await;
        let replies = rig.events("model_responded").await;
        assert_eq!(json!(replies.last().unwrap().data)["text"], "Reminder: delete a.txt");
        assert!(folder.join("a.txt").exists());
    });
}

#[test]
fn reminders_memories_cards_and_added_tools_are_reached() {
    let probe = Probe::default();
    short().tool(&probe).run(async |rig| {
        rig.grant("curator", "function", "probe").await;
        given(rig, &[("house.txt", "The wifi password is otter.\n")]);
        for (message, plan, later, fact) in [
            ("probe", r#"probe("read")"#, "", "probe returned"),
            ("dentist at 9", r#"remind("at 9", "see the dentist")"#, "", "Set a reminder for"),
            ("no gym", r#"cancel_reminder("gym")"#, "none", "Not done: no reminder"),
            ("what's on?", "list_reminders()", "", "see the dentist"),
            (
                "kein Zahnarzt",
                r#"cancel_reminder("Zahnarzt")"#,
                "see the dentist",
                "Cancelled the reminder: see the dentist",
            ),
            ("vet at 9", r#"remind("at 9", "see the vet")"#, "", "Set a reminder for"),
            ("forget the vet", r#"forget("vet")"#, "", "Cancelled the reminder: see the vet"),
            ("a at 9, b at 10", "remind(\"at 9\", \"a\")\nremind(\"at 10\", \"b\")", "", "00: b"),
            ("clear all my reminders", r#"cancel_reminder("all my reminders")"#, "", "; "),
            ("any left?", "list_reminders()", "", "There are no reminders."),
            ("¿Qué hora es en Tokio?", r#"time_in("Asia/Tokyo")"#, "", " de 20"),
            ("I park in B14", r#"remember("I park in B14")"#, "", "I park in B14"),
            ("¿Dónde aparco?", r#"recall("aparco")"#, "", "I park in B14"),
            ("the wifi?", r#"recall("wifi password")"#, "", "house.txt says: The wifi password is otter."),
            ("forget parking", r#"forget("park")"#, "", "forgotten this: \"I park in B14"),
            (
                "a board",
                "create_board(\"Trip\", \"To Do\", \"Done\")\nadd_card(\"Buy tickets\", \"Inbox\")",
                "none",
                "\"Buy tickets\" to To Do",
            ),
            ("what is left?", r#"move_card("Buy tickets", "Done")"#, "", "To Do: Buy tickets"),
            ("tickets bought", r#"move_card("tickets", "done")"#, "", "\"Buy tickets\" to Done"),
            ("and now?", "show_board()", "", "- To Do: –\n- Done: Buy tickets"),
            (
                "we need a hotel too",
                "move_card(\"Buy tickets\", \"To Do\")\nadd_card(\"Hotel\", \"Done\")\ndelete_card(\"Hotel\")\nshow_board()",
                "",
                "- To Do: Hotel\n- Done: Buy tickets",
            ),
            ("the hotel is booked", r#"add_card("Hotel", "Done")"#, "", "Moved the card \"Hotel\" to Done"),
            ("Hebrew for 2026-04-26", r#"convert_date("hebrew")"#, "", "9 Iyar 5786"),
        ] {
            assert_has(&planned(rig, message, plan, later).await, &[fact]);
        }
    });
}

#[test]
fn every_question_of_a_round_is_billed() {
    let prices = [("AIClients.Default.InputPrice", 1), ("AIClients.Default.OutputPrice", 2)];
    prices.into_iter().fold(short(), |setup, (key, price)| setup.setting(key, price)).run(async |rig| {
        rig.model.script(|_| say("Hello."));
        let usage = rig.engine().ask("curator", "How are you?").await.unwrap().usage;
        assert_eq!((rig.model.seen().len(), rig.events("model_requested").await.len()), (2, 1));
        assert_eq!((usage.prompt_tokens, usage.completion_tokens, usage.money_nanos), (200, 20, 240_000));
    });
}

#[test]
fn a_turn_goes_on_after_a_crash_and_adds_its_line_once() {
    let script = |_: &Seen| say(r#"add_to_file("a.txt", "tea")"#);
    Setup::new(script).setting("AIClients.Default.ShortFunctions", true).run(async |rig| {
        let (folder, mut finished) = (given(rig, &[("a.txt", "first\n")]), 0);
        rig.crash_after(move |record| {
            let is_result = record.get::<silica_events::ToolFinished>().is_some();
            finished += usize::from(is_result);
            is_result && finished == 2
        });
        rig.tell("curator", "add tea to a.txt").await;
        rig.wait_for("turn_finished", 1).await;
        assert_eq!(std::fs::read_to_string(folder.join("a.txt")).unwrap(), "first\ntea\n");
        assert_eq!(rig.model.seen().len(), 1);
    });
}

#[test]
fn a_server_that_says_its_model_is_small_gets_the_functions_and_llama_server_their_grammar() {
    for (is_ollama, parameters, is_short) in
        [(true, 3_075_000_000_u64, true), (false, 1_700_000_000, true), (false, 8_000_000_000, false)]
    {
        Setup::default().run(async |rig| {
            let json = |body: Value| Reply::new(200, "application/json", body.to_string());
            let server = Site::start(move |hit| match (hit.path.as_str(), is_ollama) {
                ("/api/version", true) => json(json!({"version": "0.24.0"})),
                ("/api/tags", true) => json(json!({"models": [{"name": "test"}]})),
                ("/api/show", true) => json(json!({"model_info": {"general.parameter_count": parameters}})),
                ("/api/chat", true) => {
                    let line = json!({"message": {"role": "assistant", "content": "Hi."}, "done": true, "done_reason": "stop"});
                    Reply::new(200, "application/x-ndjson", format!("{line}\n"))
                }
                ("/v1/models", false) => json(json!({"data": [{"id": "test", "owned_by": "llamacpp", "meta": {"n_params": parameters}}]})),
                ("/v1/chat/completions", false) => {
                    let chunk = json!({"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]});
                    Reply::new(200, "text/event-stream", format!("data: {chunk}\n\ndata: [DONE]\n\n"))
                }
                _ => Reply::new(404, "text/plain", ""),
            });
            let server = server.await;
            rig.environment.insert("SILICA_MODEL_URL".to_owned(), server.at(if is_ollama { "" } else { "/v1" }));
            rig.restart().await;
            assert_eq!(rig.ask("curator", "Hello.").await, "Hi.");
            let first = server.hits(if is_ollama { "/api/chat" } else { "/v1/chat" }).remove(0);
            let first: Value = serde_json::from_slice(&first.body).unwrap();
            assert_eq!(first["messages"][0]["content"].as_str().unwrap().contains("add_to_file("), is_short);
            assert_eq!((first["tools"].is_null(), first["grammar"].is_string()), (is_short, is_short && !is_ollama));
        });
    }
}
