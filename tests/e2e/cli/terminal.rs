//! These tests run `chat`, questions and prompts on a pseudo-terminal.

use std::{
    fs::File,
    io::{Read, Write},
    os::fd::OwnedFd,
};

use nix::{
    pty::{Winsize, openpty},
    sys::termios::{LocalFlags, tcgetattr},
};
use silica::commands::{ListRemembered, Ruling};
use silica_tests::{Say, Setup, call, json, say};
use tokio::{process::Child, sync::mpsc};

use super::{assert_has, binary::Binary, script_a_write};

/// The line editor writes this when it begins to read.
const EDITOR_READY: &str = "\x1b[?2004h";

/// A command on a pseudo-terminal of its own.
struct Terminal {
    child: Child,
    keys: File,
    device: OwnedFd,
    output: mpsc::UnboundedReceiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Terminal {
    fn start(silica: &Binary, words: &[&str]) -> Self {
        let pty = openpty(&Winsize { ws_row: 40, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let side = || pty.slave.try_clone().unwrap();
        let child =
            silica.command(words).env("TERM", "xterm").stdin(side()).stdout(side()).stderr(side()).spawn();
        let (keys, (sender, output)) = (File::from(pty.master), mpsc::unbounded_channel());
        let mut screen = keys.try_clone().unwrap();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while screen
                .read(&mut bytes)
                .is_ok_and(|read| read > 0 && sender.send(bytes[..read].to_vec()).is_ok())
            {}
        });
        Self { child: child.unwrap(), keys, device: pty.slave, output, unread: Vec::new() }
    }

    /// Waits for `words`, and returns all that was shown up to them.
    async fn shows(&mut self, words: &str) -> String {
        loop {
            if let Some(start) =
                self.unread.windows(words.len()).position(|window| window == words.as_bytes())
            {
                return String::from_utf8(self.unread.drain(..start + words.len()).collect()).unwrap();
            }
            let more = self.output.recv().await.unwrap();
            print!("{}", String::from_utf8_lossy(&more).replace('\x1b', "^["));
            self.unread.extend(more);
        }
    }

    /// Waits for `prompt`, and types.
    async fn at(&mut self, prompt: &str, keys: &str) -> String {
        let shown = self.shows(prompt).await;
        self.keys.write_all(keys.as_bytes()).unwrap();
        shown
    }

    async fn signal(&self, name: &str) {
        super::binary::signal(self.child.id().unwrap(), name).await;
    }

    /// Waits for a successful exit that leaves the terminal as it was.
    async fn ends(mut self) {
        assert!(self.child.wait().await.unwrap().success());
        assert!(tcgetattr(&self.device).unwrap().local_flags.contains(LocalFlags::ECHO | LocalFlags::ICANON));
    }
}

#[test]
fn chat_streams_edits_remembers_and_takes_a_paste_as_one_message() {
    let piece = |delta| json!({"choices": [{"index": 0, "delta": delta}]});
    let stalled =
        Say::Stall(vec![piece(json!({"reasoning_content": "Hmm."})), piece(json!({"content": "Half a"}))]);
    Setup::new(move |_| stalled.clone()).run(async |rig| {
        let mut chat = Terminal::start(&Binary::instead_of(rig).await, &[]);
        chat.at(EDITOR_READY, "\x1b[200~one\rtwo\x1b[201~\r").await;
        assert_has(&chat.shows("Half a").await, &["\x1b[2mHmm.\x1b[0m"]);
        assert!(rig.model.last().opening().ends_with("one\ntwo"));
        rig.model.script(|_| say("Whole."));
        chat.signal("INT").await;
        chat.shows("Stopped.").await;

        chat.at(EDITOR_READY, "\x1b[A\x7f\x7fhree\r").await;
        assert_eq!(chat.shows(EDITOR_READY).await.matches("Whole.").count(), 1);
        assert!(rig.model.last().opening().ends_with("one\nthree"));
        chat.signal("TERM").await;
        chat.ends().await;
    });
}

#[test]
fn questions_are_answered_in_place_and_never_by_what_was_typed_before() {
    Setup::default().run(async |rig| {
        let gate = std::sync::Arc::new(tokio::sync::Semaphore::new(0));
        let file = rig.files.join("a.txt");
        std::fs::write(&file, "old\n").unwrap();
        let write = call("disk", json!({"action": "write", "path": file, "content": "new\n"})).after(&gate);
        rig.model.script(silica_tests::steps([write]));
        let mut chat = Terminal::start(&Binary::beside(rig), &["chat"]);
        chat.at(EDITOR_READY, "Write.\r").await;
        rig.model.asked(1).await;
        chat.at("\x1b[?2004l", "always").await;
        chat.shows("always").await;
        gate.add_permits(10);
        assert_has(
            &chat.at("Allow? ", "yes, but not there\r").await,
            &["→ disk write", "┆new", "-old", "+new"],
        );
        chat.at("Allow? ", "n use b.txt\r").await;
        chat.at(EDITOR_READY, "\x15Again.\r").await;
        assert!(rig.model.seen()[1].mentions("use b.txt"));

        chat.shows("Allow? ").await;
        rig.answer(Ruling::deny()).await;
        chat.at(EDITOR_READY, "Once more.\r").await;
        assert_eq!(std::fs::read_to_string(&file).unwrap(), "old\n");
        chat.at("Allow? ", "f\r").await;
        chat.at(EDITOR_READY, "\x04").await;
        chat.ends().await;
        assert_eq!(std::fs::read_to_string(&file).unwrap(), "new\n");
        let remembered = rig.engine().run(ListRemembered {}).await.unwrap().items;
        assert_eq!((remembered.len(), json!(remembered[0].scope.resource)), (1, json!(rig.files)));
    });
}

#[test]
fn chat_puts_questions_from_before_and_from_other_beings() {
    Setup::default().run(async |rig| {
        rig.being("ada").await;
        rig.rule("filesystem", rig.files.display(), "ask").await;
        script_a_write(rig, "hello");
        rig.tell("ada", "Write.").await;
        rig.question().await;
        let mut chat = Terminal::start(&Binary::beside(rig), &["chat"]);
        assert_has(&chat.at("Allow? ", "l\r").await, &["ada wants to change"]);
        chat.at(EDITOR_READY, "/approvals\r").await;
        chat.at("Allow? ", "n\r").await;
        chat.shows(EDITOR_READY).await;

        rig.tell("ada", "Again.").await;
        chat.at("Press Enter to see it.", "\r").await;
        chat.at("Allow? ", "t 2h\r").await;
        chat.at(EDITOR_READY, "/quit\r").await;
        chat.ends().await;
        rig.idle().await;
        assert!(rig.files.join("a.txt").exists());
        assert!(rig.engine().run(ListRemembered {}).await.unwrap().items[0].expires.is_some());
    });
}

#[test]
fn chat_offers_the_repository_that_it_is_started_in() {
    Setup::default().run(async |rig| {
        let silica = Binary { folder: rig.files.join("src"), ..Binary::beside(rig) };
        [".git", "src"].iter().for_each(|name| std::fs::create_dir(rig.files.join(name)).unwrap());
        for (keys, answer, grants) in
            [("[Y/f/n] ", "n\r", 0), ("[Y/f/n] ", "f\r", 0), ("[Y/f/n] ", "\r", 1), ("[Y/n] ", "y\r", 1)]
        {
            let mut chat = Terminal::start(&silica, &["chat"]);
            chat.at(keys, answer).await;
            chat.at(EDITOR_READY, "Hi\r").await;
            assert_eq!(rig.engine().run(ListRemembered {}).await.unwrap().items.len(), grants);
            chat.at(EDITOR_READY, "\x04").await;
            chat.ends().await;
        }
        let messages = rig.events("message_received").await;
        let dirs: Vec<_> =
            messages.iter().map(|message| message.data["surroundings"]["dir"].clone()).collect();
        assert_eq!(dirs, [json!(null), json!(rig.files), json!(rig.files), json!(rig.files)]);
    });
}

#[test]
fn guided_init_hides_the_key() {
    Setup::default().run(async |rig| {
        let mut silica = Binary::instead_of(rig).await;
        silica.environment.clear();
        let mut init = Terminal::start(&silica, &["init"]);
        init.at("Number or name", "other\r").await;
        init.at("/v1: ", &format!("{}\r", rig.model.url)).await;
        init.at("Key (not shown", "sk-0123456789abcdef\r").await;
        init.at("Model [auto]: ", "mine\r").await;
        assert!(!init.shows("mine answers").await.contains("sk-0123"));
        init.at("Web search (", "brave\r").await;
        init.at("Its key (not shown", "brave-0123456789\r").await;
        assert!(!init.shows("search the web with brave").await.contains("brave-0123"));
        init.at("Find memories by meaning too?", "\r").await;
        init.ends().await;
        assert!(rig.model.last().headers.iter().any(|(_, value)| value == "Bearer sk-0123456789abcdef"));
    });
}

#[test]
fn a_question_that_holds_the_turn_up_can_be_come_back_to() {
    Setup::default().run(async |rig| {
        script_a_write(rig, "hello");
        rig.tell("curator", "Write.").await;
        rig.question().await;
        let mut chat = Terminal::start(&Binary::beside(rig), &["chat"]);
        chat.at("Allow? ", "l\r").await;
        chat.at(EDITOR_READY, "Again.\r").await;
        // The previous turn's question comes first, and then this turn's.
        for answer in ["n\r", "y\r"] {
            chat.at("Allow? ", "l\r").await;
            chat.at("Press Enter to see it again. ", "\r").await;
            chat.at("Allow? ", answer).await;
        }
        chat.at(EDITOR_READY, "\x04").await;
        chat.ends().await;
        assert!(rig.files.join("a.txt").exists());
    });
}

#[test]
fn a_reply_is_rendered_and_followed_by_its_cost_and_the_next_run_goes_on_from_there() {
    let reply = "# Plan\n\nUse **bold** and `code`, see [docs](https://example.org).\n\n1. one\n   - two\n\n\
                 | a | b |\n|---|---|\n| long | &#27;[2J |\n\n```\nlet  x;\n```";
    let piece = |c: char| json!({"choices": [{"index": 0, "delta": {"content": c}}]});
    let Say::Chunks(end) = say("") else { unreachable!() };
    let streamed = Say::Chunks(reply.chars().map(piece).chain(end).collect());
    Setup::new(move |_| streamed.clone()).run(async |rig| {
        std::fs::write(rig.files.join("notes.txt"), "Tamarind").unwrap();
        let silica = Binary::beside(rig);
        let mut chat = Terminal::start(&silica, &[]);
        chat.at(EDITOR_READY, "Read @no\t, @ada\r").await;
        chat.shows("100 tokens in, 10 out · context 110 of 1000000 (0%)").await;
        assert!(rig.model.last().opening().contains("Tamarind"));
        chat.at(EDITOR_READY, "/quit\r").await;
        chat.ends().await;

        let mut chat = Terminal::start(&silica, &[]);
        let recap = chat.at(EDITOR_READY, "\x1b[A\r").await.replace("\r\n", "\n");
        let rendered = "> Read @notes.txt, @ada\n\x1b[1;4mPlan\x1b[0m\n\n\
            Use \x1b[1mbold\x1b[0m and \x1b[36mcode\x1b[0m, see docs\x1b[2m (https://example.org)\x1b[0m.\n\n\
            1. one\n   • two\n\n";
        assert_has(&recap, &[rendered, "\nlong  \\u{1b}[2J\n\n\x1b[36mlet  x;\x1b[0m\n"]);
        chat.at(EDITOR_READY, "/cost\r").await;
        assert!(rig.model.last().opening().ends_with("Read @notes.txt, @ada"));
        chat.shows("This conversation: 200 tokens in, 20 out").await;
        chat.at(EDITOR_READY, "/new\r").await;
        chat.at(EDITOR_READY, "/resume\r").await;
        chat.at("Enter to stay: ", "2\r").await;
        rig.model.script(|_| say("Short."));
        assert_has(&chat.at(EDITOR_READY, "/compact\r").await, &["Resuming", "Plan"]);
        chat.at(EDITOR_READY, "Go on.\r").await;
        chat.at(EDITOR_READY, "/model ollama\r").await;
        assert!(rig.model.last().mentions("Short.") && !rig.model.last().mentions("Tamarind"));
        chat.at(EDITOR_READY, "\x04").await;
        chat.ends().await;
        assert_eq!(rig.core().find_being("curator").unwrap().profile.as_deref(), Some("Ollama"));
    });
}

#[test]
fn a_line_typed_during_a_turn_reaches_its_next_round_and_esc_stops_it() {
    let gate = std::sync::Arc::new(tokio::sync::Semaphore::new(0));
    let first = call("memory", json!({"action": "list"})).after(&gate);
    let script = move |seen: &silica_tests::Seen| match seen.opening() {
        "In French." => Say::Stall(Vec::new()),
        _ => first.clone(),
    };
    Setup::new(script).run(async |rig| {
        let mut chat = Terminal::start(&Binary::beside(rig), &[]);
        chat.at(EDITOR_READY, "Write.\r").await;
        rig.model.asked(1).await;
        chat.at("Esc stops it", "In Frenx\x7f\x1b[Dch.\r").await;
        rig.wait_for("message_added", 1).await;
        gate.add_permits(1);
        rig.model.asked(2).await;
        chat.at("→ memory list", "half").await;
        chat.at("> half", "\x1b").await;
        chat.shows("Stopped.").await;
        rig.model.script(|_| say("Whole."));
        chat.at(EDITOR_READY, " done\r").await;
        chat.at(EDITOR_READY, "\x04").await;
        chat.ends().await;
        assert!(rig.model.last().opening().ends_with("half done") && rig.model.last().mentions("In French."));
    });
}

#[test]
fn edits_show_their_diff_and_commands_their_output_and_undo_takes_both_back() {
    let edit = json!({"action": "replace_text", "path": "a.txt", "old_text": "old", "new_text": "new"});
    let command =
        "echo made > b.txt; echo early$((1 + 1)); until [ -e go ]; do sleep 0.05; done; seq 100; exit 3";
    Setup::new(silica_tests::steps([call("disk", edit), call("shell", json!({"command": command}))])).run(
        async |rig| {
            std::fs::write(rig.files.join("a.txt"), "same\nold\n").unwrap();
            rig.grant("curator", "command", "*").await;
            let mut chat = Terminal::start(&Binary::beside(rig), &["--dir", "."]);
            chat.at(EDITOR_READY, "Fix it.\r").await;
            assert_has(&chat.shows("│ early2").await, &["\x1b[31m  -old", "\x1b[32m  +new"]);
            std::fs::write(rig.files.join("go"), "").unwrap();
            assert_has(
                &chat.at(EDITOR_READY, "/diff\r").await,
                &["81 more lines", "│ 100", "✗ shell: exit code 3"],
            );
            assert_has(&chat.at(EDITOR_READY, "/undo\r").await, &["-old", "+new", "+made"]);
            chat.at(EDITOR_READY, "\x04").await;
            chat.ends().await;
            assert_eq!(std::fs::read_to_string(rig.files.join("a.txt")).unwrap(), "same\nold\n");
            assert!(!rig.files.join("b.txt").exists());
        },
    );
}
