//! The guides in `docs/guides`: each page's `sh` blocks are run in order, and must get its job done.

use std::{collections::VecDeque, fs, path::Path, process::Stdio, time::Duration};

use silica_tests::{
    site::{Reply, Site},
    telegram::{TOKEN, Telegram, USER},
    *,
};
use tokio::{io::AsyncWriteExt, process::Command};

use crate::{
    cli::binary::{Binary, Process},
    disk::pdf::pdf,
};

/// Someone who follows a guide. Their home folder is the rig's folder of files.
struct Reader {
    silica: Binary,
    blocks: VecDeque<String>,
    serving: Option<Process>,
}

impl Reader {
    async fn of(page: &str, rig: &mut Rig) -> Self {
        let page = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../docs/guides/{page}.md"));
        let text = fs::read_to_string(page).unwrap();
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned());
        let (mut silica, bin) = (Binary::instead_of(rig).await, rig.files.join("bin"));
        fs::create_dir(&bin).unwrap();
        std::os::unix::fs::symlink(silica.command(&[]).as_std().get_program(), bin.join("silica")).unwrap();
        silica.environment.insert("HOME".to_owned(), rig.files.display().to_string());
        silica.environment.insert("PATH".to_owned(), format!("{}:/usr/bin:/bin", bin.display()));
        Self { silica, blocks: blocks.collect(), serving: None }
    }

    /// Puts a value of the reader's own in place of an example, in all blocks to come.
    #[track_caller]
    fn uses(&mut self, example: &str, own: &str) {
        assert!(self.blocks.iter().any(|block| block.contains(example)), "no block has `{example}`");
        self.blocks.iter_mut().for_each(|block| *block = block.replace(example, own));
    }

    /// Runs the next block, and returns its stdout.
    async fn step(&mut self) -> String {
        self.step_typing("").await
    }

    async fn step_typing(&mut self, input: &str) -> String {
        let block = self.blocks.pop_front().expect("the page has another block");
        let output = self.shell(&format!("{block}pwd"), input).await;
        let (output, folder) = output.split_at(output.rfind(&self.silica.environment["HOME"]).unwrap());
        self.silica.folder = folder.trim_end().into();
        output.to_owned()
    }

    /// Runs lines that must all succeed, and returns their stdout.
    async fn shell(&self, lines: &str, input: &str) -> String {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-ec", lines]).current_dir(&self.silica.folder).kill_on_drop(true);
        shell.env_clear().envs(&self.silica.environment).env("SILICA_HOME", &self.silica.home);
        let mut shell =
            shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        shell.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
        let ran = shell.wait_with_output().await.unwrap();
        let [stdout, stderr] = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        println!("{lines}\n{stdout}{stderr}");
        assert!(ran.status.success(), "{lines}");
        stdout
    }

    /// Runs the next block as in a second terminal. It has no console, whose port other tests may want.
    async fn serve(&mut self) {
        assert_eq!(self.blocks.pop_front().unwrap(), "silica serve\n");
        self.serving = Some(self.silica.serve().await);
    }

    /// Looks again and again until a command prints this text.
    async fn waits_for(&self, words: &[&str], text: &str) {
        while !self.silica.stdout(words).await.contains(text) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    async fn finish(self) {
        assert!(self.blocks.is_empty(), "not run: {:?}", self.blocks);
        if let Some(serving) = self.serving {
            assert_eq!(serving.terminate().await.code, Some(0));
        }
    }
}

/// A script that gives these answers in each turn, and then replies with the last result.
fn reporting<const N: usize>(answers: [Say; N]) -> impl Fn(&Seen) -> Say + Send + Sync + 'static {
    move |seen| {
        let report = || say(&seen.results().pop().unwrap().to_string());
        answers.get(seen.round()).cloned().unwrap_or_else(report)
    }
}

fn write(path: &str, content: &str) -> Say {
    call("disk", json!({"action": "write", "path": path, "content": content}))
}

#[track_caller]
fn assert_has(text: &str, words: &[&str]) {
    words.iter().for_each(|words| assert!(text.contains(words), "no `{words}` in:\n{text}"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_bug_is_fixed_and_committed_and_a_further_change_is_taken_back() {
    Setup::default().run(async |rig| {
        let mut reader = Reader::of("repository", rig).await;
        let run = |command: &str| call("shell", json!({"command": command}));
        fs::write(rig.files.join(".gitconfig"), "[user]\nname = Reader\nemail = reader@example.org\n")
            .unwrap();
        reader.step().await;
        reader.step().await;

        let fix =
            json!({"action": "replace_text", "path": "greet.sh", "old_text": "Helo", "new_text": "Hello"});
        rig.model.script(steps([run("sh test.sh"), call("disk", fix), run("sh test.sh")]));
        reader.step().await;
        let seen = rig.model.last();
        assert!(seen.mentions("Run the tests with"));
        assert_eq!(Vec::from_iter(seen.results().iter().map(|it| it["ok"] == true)), [false, true, true]);
        assert_has(&reader.step().await, &["-echo \"Helo, $1!\"", "+echo \"Hello, $1!\""]);

        rig.model.script(steps([run("git commit -am 'Spell hello right'")]));
        assert_has(&reader.step().await, &["Spell hello right"]);
        rig.model.script(steps([run("sed -i 's/Hello/Good day/' greet.sh")]));
        assert_has(&reader.step().await, &["greet.sh: set back"]);
        let state = reader.shell("sh test.sh; git status --short; git show HEAD:greet.sh", "").await;
        assert_eq!(state, "echo \"Hello, $1!\"\n");
        reader.finish().await;
    });
}

#[test]
fn a_team_writes_and_reviews_a_page_and_takes_a_further_card() {
    let team = |seen: &Seen| {
        let (is_first, result) = (seen.round() == 0, seen.results().pop().unwrap_or_default().to_string());
        if seen.system().contains("You write small") {
            let file = if seen.opening().contains("prices.html") { "prices.html" } else { "index.html" };
            if is_first { write(file, "<h1>Open at 7</h1>") } else { say(&format!("DONE: wrote {file}")) }
        } else if seen.system().contains("You review") {
            let verdict = if result.contains("Open at 7") { "APPROVE" } else { "FAILED" };
            if is_first {
                call("disk", json!({"action": "read", "path": "index.html"}))
            } else {
                say(verdict)
            }
        } else if seen.opening().contains("Add a card") {
            let card =
                json!({"heading": "Price list", "columnName": "To Do", "content": "Write prices.html."});
            let assign = json!({"cardId": "Price list", "assignee": "ada"});
            steps([call("add_card", card), call("update_card", assign)])(seen)
        } else {
            steps([call("project_work", json!({"action": "complete", "summary": "The site is ready."}))])(
                seen,
            )
        }
    };
    Setup::new(team).run(async |rig| {
        let mut reader = Reader::of("team", rig).await;
        reader.step().await;
        reader.step().await;
        reader.serve().await;
        reader.waits_for(&["inbox", "--peek"], "Bakery").await;
        assert_has(&reader.step().await, &["Done (2)", "The site is ready.", "completed"]);

        reader.step().await;
        reader.waits_for(&["board", "show", "Bakery"], "Done (3)").await;
        assert_has(&reader.step().await, &["wrote prices.html"]);
        assert_eq!(reader.shell("ls ~/bakery", "").await, "index.html\nprices.html\n");
        reader.finish().await;
    });
}

#[test]
fn a_digest_of_a_feed_arrives_on_the_phone() {
    Setup::default().run(async |rig| {
        let feed = "<rss version='2.0'><channel><title>News</title>\
                    <item><title>Otters are back</title></item></channel></rss>";
        let site = Site::start(move |_| Reply::new(200, "application/rss+xml", feed)).await;
        let (mut reader, phone) = (Reader::of("digest", rig).await, Telegram::start().await);
        let arrives = async |text: &str| {
            while !phone.texts().iter().any(|shown| shown.contains(text)) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        reader.uses("add telegram", &format!("add telegram --url {}", phone.url));
        reader.uses("https://example.org", &site.url);
        let added = reader.step_typing(TOKEN).await;
        reader.serve().await;
        phone.write(USER, USER, added.lines().find(|line| line.contains("/pair")).unwrap().trim());
        phone.requested("sendMessage", 1).await;

        reader.step().await;
        rig.model.script(reporting([call("network", json!({"action": "get", "url": site.at("/feed.xml")}))]));
        reader.step().await;
        arrives("Otters are back").await;
        // Nobody answers before the engine has heard from Telegram that the digest was delivered.
        reader.waits_for(&["events", "--kind", "channel_sent"], "what=notice").await;
        rig.model.script(|seen| say(if seen.mentions("Otters are back") { "They swim." } else { "Which?" }));
        phone.write(USER, USER, "Tell me more about the first one");
        arrives("They swim.").await;

        assert_has(&reader.step().await, &["T08:00:00", "completed"]);
        reader.finish().await;
    });
}

#[test]
fn invoices_are_searched_and_listed_and_a_new_one_is_added() {
    Setup::default().run(async |rig| {
        let (folder, invoice) = (rig.files.join("Invoices"), |text| format!("BT /F 10 Tf ({text})Tj ET"));
        let (gutter, totals) = (folder.join("gutter.docx"), folder.join("totals.xlsx"));
        rig.call("disk", json!({"action": "write", "path": gutter, "content": "Gutters Ltd: 80"})).await;
        fs::write(folder.join("17.pdf"), pdf(&[&invoice("Slate Ltd mended the roof: 1200")], "")).unwrap();
        rig.call("config", json!({"action": "write", "key": "limits.settle_milliseconds", "value": 100}))
            .await;
        let mut reader = Reader::of("documents", rig).await;

        rig.model.script(reporting([call("disk", json!({"action": "search_content", "keyword": "roof"}))]));
        assert_has(&reader.step().await, &["17.pdf", "1200"]);
        let mut rows =
            vec![json!(["Supplier", "Total"]), json!(["Slate Ltd", 1200]), json!(["Gutters Ltd", 80])];
        rig.model
            .script(steps([call("disk", json!({"action": "write", "path": "totals.xlsx", "rows": rows}))]));
        reader.step().await;
        assert!(totals.exists());

        reader.step().await;
        reader.serve().await;
        rows.push(json!(["Glass Ltd", 45]));
        let add = call("disk", json!({"action": "write", "path": "~/Invoices/totals.xlsx", "rows": rows}));
        rig.model.script(steps([add, say("Added it.")]));
        fs::write(folder.join("18.pdf"), pdf(&[&invoice("Glass Ltd: 45")], "")).unwrap();
        reader.waits_for(&["inbox", "--peek"], "Added it.").await;
        assert!(rig.model.last().mentions("Glass Ltd: 45"));
        assert_has(&reader.step().await, &["Added it."]);
        let read = json!({"action": "read", "path": totals}).to_string();
        assert_has(&reader.silica.stdout(&["call", "disk", &read]).await, &["Slate Ltd", "Glass Ltd"]);
        assert_eq!(reader.silica.json(&["trigger", "list"]).await[0]["firings"], 1);
        reader.finish().await;
    });
}

#[test]
fn a_request_is_traced_to_its_message_and_a_backup_proves_the_history() {
    Setup::default().run(async |rig| {
        let site = Site::start(|_| Reply::text("Open at 7")).await;
        let mut reader = Reader::of("audit", rig).await;
        let number_of = |text: &str, words: &str| {
            let line = text.lines().find(|line| line.contains(words)).expect(words);
            line.split_whitespace().next().unwrap().to_owned()
        };
        reader.uses("https://example.org", &site.url);
        rig.model.script(reporting([call("network", json!({"action": "get", "url": site.url}))]));
        assert_has(&reader.step().await, &["Open at 7"]);

        let sent = reader.step().await;
        assert_has(&sent, &["a standing grant, by user-0", "model"]);
        reader.uses("why 32", &format!("why {}", number_of(&sent, &format!("GET {}", site.url))));
        let why = reader.step().await;
        assert_has(&why, &["What does", "model_responded", "tool_called", "permission_decided"]);
        reader.uses("prompt 25", &format!("prompt {}", number_of(&why, "model_requested")));
        assert_eq!(silica::Hash::of(reader.step().await.as_bytes()), rig.model.seen()[0].hash);

        let checked = reader.step().await;
        assert_has(&checked, &["The log is whole", "The replay agrees"]);
        let hash = checked.lines().find_map(|line| line.strip_prefix("The last event's hash is ")).unwrap();
        reader.step().await;
        assert_has(&fs::read_to_string(rig.files.join("report.html")).unwrap(), &[hash, "scout"]);
        reader.uses("HASH", hash);
        reader.silica.home = rig.files.join("another machine");
        assert_has(&reader.step().await, &["The hash that you gave is that of event"]);
        reader.finish().await;
    });
}

/// The page's program is a doc test of `tests/manual`.
#[test]
fn an_embedded_engine_uses_the_model_that_init_chose_and_the_command_reaches_it() {
    Setup::new(|_| say("It is on its way.")).run(async |rig| {
        let mut reader = Reader::of("embedding", rig).await;
        reader.uses("init", &format!("init --url {} --model chosen", rig.model.url));
        reader.step().await;

        let builder = silica::Engine::builder(rig.files.join("desk-home")).environment(Default::default());
        let engine = builder.being("desk", "You help our customers.").open().await.unwrap();
        engine.ask("desk", "Where is order 17?").await.unwrap();
        assert_eq!(rig.model.last().body["model"], "chosen");
        assert_has(&reader.step().await, &["Where is order 17?", "It is on its way.", "110"]);
        engine.shut_down().await.unwrap();
        reader.finish().await;
    });
}
