//! The `webview_browser` tool, with a real Chromium and sites on loopback. Only beings browse here, and
//! only those sites are allowed, so nothing else can be reached.

mod pages;
mod records;

use std::{fs, process::Command, time::Duration};

use silica::{
    Error,
    commands::{CallTool, Ruling},
};
use silica_events::ErrorCode::*;
use silica_tests::{
    site::{Hit, Reply, Site},
    *,
};

use crate::network::fails;

const LOGIN: &str = "<meta charset=utf-8><title>Log in</title><form method=post action=/login>\
    <label>Name <input name=user value=old></label><input type=password id=word placeholder=Password>\
    <select name=role><option value=1>Guest<option value=2>Owner</select><textarea name=note></textarea>\
    <button>Enter</button></form><p><a href=/tall target=_blank>Help</a>";
const UPLOAD: &str = "<form method=post action=/files enctype=multipart/form-data><input type=file name=f>\
    <button onclick=\"return confirm('Sure?')\">Send</button></form>";
const LATE: &str = "<body><script>fetch('/data').then(r => r.text()).then(text =>\
    setTimeout(() => document.body.innerHTML = `<p class=late>${text}`, 1500))</script>";

fn club(hit: &Hit) -> Reply {
    match (hit.method.as_str(), hit.path.as_str()) {
        ("POST", "/login") => {
            Reply::redirect(303, "/me").header("set-cookie", hit.text().split('&').next().unwrap())
        }
        (_, "/login") => Reply::html(LOGIN),
        (_, "/me") => Reply::html(format!("<p>Hello, {}", hit.header("cookie").unwrap_or("stranger"))),
        (_, "/upload") => Reply::html(UPLOAD),
        (_, "/late") => Reply::html(LATE),
        (_, "/tall") => {
            Reply::html("<title>Tall</title><div style='height: 5000px'></div><p id=end class=x>End")
        }
        (_, "/archive") => Reply::new(200, "application/zip", "PK"),
        (_, "/silent") => Reply::Stall(""),
        _ => Reply::text("plain"),
    }
}

/// Makes browser calls as one being.
#[derive(Clone, Copy)]
struct Browsing<'a>(&'a Rig, &'a str);

impl Browsing<'_> {
    async fn attempt(self, action: &str, mut arguments: Value) -> Result<Value, Error> {
        arguments["action"] = action.into();
        self.0.call_as(self.1, "webview_browser", arguments).await
    }

    async fn run(self, action: &str, arguments: Value) -> Value {
        self.attempt(action, arguments).await.unwrap_or_else(|error| panic!("{action}: {error:?}"))
    }

    async fn go(self, url: String) -> Value {
        self.run("navigate", json!({"url": url})).await
    }

    async fn text(self) -> Value {
        self.run("get_page_text", json!({})).await["text"].take()
    }

    async fn script(self, script: &str) -> Value {
        self.run("execute_script", json!({"script": script})).await["value"].take()
    }

    async fn status(self) -> Value {
        self.run("get_browser_status", json!({})).await
    }

    async fn log_in(self, site: &Site) {
        self.go(site.at("/login")).await;
        self.run("input", json!({"selector": "[name=user]", "text": self.1, "submit": true})).await;
    }
}

/// Returns a setup whose timeouts are long enough for a machine that is busy with other tests.
fn setup() -> Setup {
    Setup::default().setting("web.browser_seconds", 120)
}

async fn club_of(rig: &Rig, beings: &[&str]) -> Site {
    let site = Site::start(club).await;
    rig.rule("network", &site.url, "allow").await;
    for being in beings {
        rig.being(being).await;
    }
    site
}

/// The state of each living process, by what `ps` shows of it in `column`.
fn processes_with(column: &str, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let listed =
        Command::new("ps").args(["-A", "-ww", "-o", "stat=", "-o", &format!("{column}=")]).output().unwrap();
    let listed = String::from_utf8_lossy(&listed.stdout).into_owned();
    let living = listed
        .lines()
        .filter_map(|line| line.trim().split_once(' '))
        .filter(|(state, _)| !state.starts_with('Z'));
    living.map(|(_, shown)| shown.trim().to_owned()).filter(|shown| wanted(shown)).collect()
}

fn ps(column: &str, process: &Value) -> String {
    let shown =
        Command::new("ps").args(["-ww", "-o", &format!("{column}="), "-p", &process.to_string()]).output();
    String::from_utf8(shown.unwrap().stdout).unwrap().trim().to_owned()
}

/// Waits until nothing is left of a browser's process group, or of anything that names the home.
/// Processes that aren't our children give no event to wait on.
async fn wait_for_browser_exit(rig: &Rig, group: &str) {
    let profiles = rig.home.join("browsers").display().to_string();
    while !(processes_with("pgid", |shown| shown == group).is_empty()
        && processes_with("args", |shown| shown.contains(&profiles)).is_empty())
    {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

#[test]
fn a_being_reads_fills_uploads_waits_and_looks() {
    setup().run(async |rig| {
        let (site, ada) = (club_of(rig, &["ada"]).await, Browsing(rig, "ada"));
        assert_eq!(ada.status().await, json!({"open": false, "url": null, "timeout_seconds": 120}));
        assert_eq!(ada.run("open", json!({})).await["open"], true);
        assert_eq!(ada.go(site.at("/login")).await["title"], "Log in");
        let page = ada.run("get_page_text", json!({})).await;
        let fields = json!([
            {"selector": "input[name=\"user\"]", "type": "text", "label": "Name", "value": "old"},
            {"selector": "#word", "type": "password", "label": "Password"},
            {"selector": "select[name=\"role\"]", "type": "select-one", "label": "", "value": "1", "options": ["Guest", "Owner"]},
            {"selector": "textarea[name=\"note\"]", "type": "textarea", "label": ""},
            {"selector": "button", "type": "submit", "label": "Enter"},
        ]);
        assert_eq!(page["fields"], fields);
        assert_eq!(page["links"], json!([{"selector": "a[href=\"/tall\"]", "text": "Help", "url": site.at("/tall")}]));
        for (field, text) in ["Ädä", "pass", "owner", "a\n😀"].into_iter().enumerate() {
            ada.run("input", json!({"selector": fields[field]["selector"], "text": text})).await;
        }
        fails(ada.attempt("input", json!({"selector": "select", "text": "King"})).await, InvalidArguments, "Guest, Owner");
        assert_eq!(ada.run("click", json!({"selector": "//button"})).await["url"], site.at("/me"));
        assert_eq!(site.hit("/login", 2).await.text(), "user=%C3%84d%C3%A4&role=2&note=a%0D%0A%F0%9F%98%80");

        ada.go(site.at("/upload")).await;
        rig.call_as("ada", "disk", json!({"action": "write", "path": "cv.txt", "content": "my life"})).await.unwrap();
        let outside = rig.files.join("outside.txt");
        fs::write(&outside, "not hers").unwrap();
        fails(ada.attempt("upload_file", json!({"selector": "input", "file_path": outside})).await, Denied, "filesystem");
        // The gate comes before the page, so a question doesn't use up the action's time.
        fails(ada.attempt("upload_file", json!({"selector": "#never", "file_path": outside})).await, Denied, "filesystem");
        fails(ada.attempt("get_screenshot", json!({"file_path": outside})).await, Denied, "filesystem");
        fails(ada.attempt("input", json!({"selector": "input", "text": outside})).await, InvalidArguments, "upload_file");
        ada.run("upload_file", json!({"selector": "input", "file_path": "cv.txt"})).await;
        assert_eq!(ada.run("click", json!({"selector": "button"})).await["dialog"], "Sure?");
        assert_eq!(ada.run("answer_dialog", json!({"accept": true})).await["accepted_dialog"], "Sure?");
        let sent = site.hit("/files", 1).await.text();
        assert!(sent.contains("filename=\"cv.txt\"") && sent.contains("my life"), "{sent}");
        let left = crate::audit::sent::sent(rig, silica::Way::Browser).await;
        for (action, to, content) in [("file field", "/upload", "my life"), ("POST", "/files", sent.as_str())] {
            let item = left.iter().find(|item| item.action == action && item.destination == site.at(to)).unwrap();
            assert_eq!((item.bytes, item.sha256), (content.len() as u64, crate::audit::sent::sha256(content)));
            assert_eq!(crate::audit::sent::givers(item)[0], (silica::audit::PermitKind::Rule, Some("user-0")));
        }

        fails(ada.attempt("navigate", json!({"url": site.at("/archive")})).await, Failed, "not a page");
        ada.go(site.at("/late")).await;
        assert_eq!(ada.run("wait_for_element", json!({"selector": ".late"})).await["text"], "plain");
        fails(ada.attempt("wait_for_element", json!({"selector": "#never", "timeout": 0.3})).await, Timeout, "");
        fails(ada.attempt("click", json!({"selector": "#never"})).await, NotFound, "`#never`");
        fails(ada.attempt("click", json!({"selector": "a[["})).await, InvalidArguments, "neither CSS nor XPath");
        fails(ada.attempt("execute_script", json!({"script": "throw Error('oops')"})).await, Failed, "oops");
        assert_eq!(ada.script("1 + 1;").await, 2);
        assert_eq!(ada.script("const r = await fetch('/x'); return [await r.text()]").await, json!(["plain"]));

        ada.go(site.at("/login")).await;
        assert_eq!(ada.run("click", json!({"selector": "a"})).await["title"], "Tall");
        assert_eq!(ada.run("scroll", json!({"y": 300})).await["y"], 300);
        assert_eq!(ada.run("scroll", json!({"direction": "bottom"})).await["at_end"], true);
        let end = ada.run("get_element_info", json!({"selector": "#end"})).await;
        assert_eq!((&end["tag"], &end["text"], &end["attributes"]["class"]), (&json!("p"), &json!("End"), &json!("x")));
        ada.script("document.body.innerHTML = '<input type=number id=n><input maxlength=2 id=s>'").await;
        fails(ada.attempt("input", json!({"selector": "#n", "text": "many"})).await, InvalidArguments, "number");
        assert_eq!(ada.run("input", json!({"selector": "#n", "text": "12"})).await["field_now_holds"], Value::Null);
        assert_eq!(ada.run("input", json!({"selector": "#s", "text": "abc"})).await["field_now_holds"], "ab");
        let image = ada.run("get_screenshot", json!({"file_path": "view.png"})).await["image"].take();
        assert!(fs::read(rig.workspace("ada").join("view.png")).unwrap().starts_with(b"\x89PNG"));
        let stored = rig.core().log.record(serde_json::from_value(image.clone()).unwrap()).unwrap();
        assert!(stored.get::<silica_events::BytesStored>().unwrap().bytes.starts_with(b"\x89PNG"));
        assert_eq!(rig.events("tool_finished").await.pop().unwrap().data["images"], json!([image]));

        ada.run("set_timeout", json!({"timeout": 1})).await;
        fails(ada.attempt("navigate", json!({"url": site.at("/silent")})).await, Timeout, "within 1s");
        let group = ps("pgid", &ada.status().await["process"]);
        let socket = fs::read_link(fs::read_dir(rig.home.join("browsers")).unwrap().next().unwrap().unwrap().path().join("chromium/SingletonSocket")).unwrap();
        assert_eq!(ada.run("close", json!({})).await["was_open"], true);
        wait_for_browser_exit(rig, &group).await;
        assert!(!socket.ancestors().nth(2).unwrap().exists(), "its temporary folder is left");

        // The browser's own traffic is refused before the gate, so no decision names another site.
        for decided in rig.events("permission_decided").await {
            let request = &decided.data["inputs"]["request"];
            assert!(request["permission_type"] != "network" || request["resource"] == site.url, "{request}");
        }
    });
}

#[test]
fn logins_are_separate_and_outlive_idleness_and_restarts() {
    setup().setting("web.browsers", 1).run(async |rig| {
        let site = club_of(rig, &["ada", "bob"]).await;
        let (ada, bob) = (Browsing(rig, "ada"), Browsing(rig, "bob"));
        ada.log_in(&site).await;
        ada.script("localStorage.pet = 'cat'").await;
        bob.go(site.at("/me")).await;
        assert_eq!(
            (bob.text().await, bob.script("localStorage.pet").await),
            (json!("Hello, stranger"), Value::Null)
        );
        assert_eq!(ada.status().await["open"], false);
        bob.log_in(&site).await;
        assert_eq!(bob.text().await, "Hello, user=bob");
        let group = ps("pgid", &bob.status().await["process"]);
        kill_loop(rig.core(), "idle browsers").await;
        rig.clock.advance(Duration::from_secs(301));
        wait_for_browser_exit(rig, &group).await;

        rig.restart().await;
        let ada = Browsing(rig, "ada");
        fails(ada.attempt("click", json!({"selector": "p"})).await, Conflict, "loaded again");
        assert_eq!(
            (ada.text().await, ada.script("localStorage.pet").await),
            (json!("Hello, user=ada"), json!("cat"))
        );
        ada.run("clear_session", json!({})).await;
        ada.go(site.at("/me")).await;
        assert_eq!(
            (ada.text().await, ada.script("localStorage.pet").await),
            (json!("Hello, stranger"), Value::Null)
        );
    });
}

#[test]
fn all_that_a_page_requests_passes_the_gate_with_one_question_a_site() {
    setup().run(async |rig| {
        let (pictures, tracker, later) = (Site::start(club).await, Site::start(club).await, Site::start(club).await);
        let images: String = [&pictures, &tracker].iter().flat_map(|site| (0..8).map(|n| format!("<img src={}/{n}.png>", site.url))).collect();
        let away = tracker.url.clone();
        let site = Site::start(move |hit| match hit.path.as_str() {
            "/away" => Reply::redirect(302, &away),
            _ => Reply::html(images.clone()),
        })
        .await;
        let visit = json!({"action": "navigate", "url": site.at("/gallery")});
        rig.model.script(steps([call("webview_browser", visit.clone()), call("webview_browser", visit)]));
        rig.tell("curator", "Look twice.").await;
        for _ in 0..3 {
            let wanted = rig.question().await.resource;
            rig.answer(if wanted == site.url || wanted == pictures.url { Ruling::allow() } else { Ruling::deny() }).await;
        }
        rig.idle().await;
        assert_eq!(rig.events("approval_requested").await.len(), 3);
        assert!(pictures.hits("/").len() >= 8);
        let refused = format!("network {} is denied by the user", tracker.url);
        assert_eq!(rig.model.last().results()[1]["result"]["failed_requests"], json!([refused]));

        let curator = Browsing(rig, "curator");
        fails(curator.attempt("navigate", json!({"url": site.at("/away")})).await, Denied, &refused);
        fails(curator.attempt("navigate", json!({"url": "file:///notes.txt"})).await, Denied, "file:");
        curator.go(site.at("/gallery")).await;
        let socket = |url: String| format!("await new Promise(end => new WebSocket('{}').onclose = () => end(0))", url.replace("http", "ws"));
        curator.script(&socket(tracker.at("/socket"))).await;
        curator.script(&socket(pictures.at("/socket"))).await;
        assert_eq!(pictures.hit("/socket", 1).await.header("upgrade"), Some("websocket"));
        assert!(tracker.hits("/").is_empty());

        // The page goes on only once the test lets it, which is after the call has ended.
        let gate = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
        let is_open = gate.clone();
        let signal = Site::start(move |_| Reply::text(is_open.load(std::sync::atomic::Ordering::SeqCst).to_string())).await;
        rig.engine().run(silica::commands::Grant::new("curator", "network", "127.0.0.1")).await.unwrap();
        curator.go(signal.at("/")).await;
        let between = format!(
            "(async () => {{ while (await (await fetch('/go')).text() != 'true'); await fetch('{}').catch(() => 0); fetch('/done') }})(); return 0",
            later.url
        );
        curator.script(&between).await;
        gate.store(true, std::sync::atomic::Ordering::SeqCst);
        signal.hit("/done", 1).await;
        assert!(later.hits("/").is_empty());

        let flags = ps("args", &curator.status().await["process"]);
        assert!(flags.contains("--remote-debugging-pipe") && !flags.contains("--remote-debugging-port"), "{flags}");
        let proxy = flags.split(' ').find_map(|flag| flag.strip_prefix("--proxy-server=")).unwrap();
        fails(curator.attempt("navigate", json!({"url": proxy})).await, Denied, "belongs to the engine");

        let sealed = later.url.replace("http", "https");
        rig.rule("network", format!("{sealed}/admin"), "deny").await;
        fails(curator.attempt("navigate", json!({"url": sealed})).await, Denied, "encrypted connection");
    });
}

#[test]
fn a_browser_that_is_killed_or_hangs_fails_one_call_and_is_started_again() {
    setup().run(async |rig| {
        let (site, ada) = (club_of(rig, &["ada"]).await, Browsing(rig, "ada"));
        ada.log_in(&site).await;
        let process = ada.status().await["process"].take();
        let kill = async {
            site.hit("/silent", 1).await;
            assert!(Command::new("kill").args(["-9", &process.to_string()]).status().unwrap().success());
        };
        let (cut, ()) =
            tokio::join!(ada.attempt("execute_script", json!({"script": "await fetch('/silent')"})), kill);
        fails(cut, OutcomeUnknown, "the browser crashed");
        assert_eq!(rig.events("worker_restarted").await.len(), 1);
        assert_eq!(ada.text().await, "Hello, user=ada");

        let group = ps("pgid", &ada.status().await["process"]);
        ada.run("set_timeout", json!({"timeout": 1})).await;
        fails(
            ada.attempt("execute_script", json!({"script": "for (;;);"})).await,
            OutcomeUnknown,
            "still busy",
        );
        wait_for_browser_exit(rig, &group).await;
    });
}

#[test]
fn no_process_is_left_when_the_engine_is_killed() {
    setup().run(async |rig| {
        let site = club_of(rig, &["ada"]).await;
        rig.stop().await;
        let mut engine = tokio::process::Command::new(env!("CARGO_BIN_EXE_silica-under-test"));
        let visit = json!({"action": "navigate", "url": site.at("/silent")}).to_string();
        engine.env("SILICA_HOME", &rig.home).args(["call", "--as", "ada", "webview_browser", &visit]);
        let mut engine = engine.kill_on_drop(true).spawn().unwrap();
        site.hit("/silent", 1).await;
        let parent = format!("{} ", engine.id().unwrap());
        let watchdog = processes_with("ppid=,pgid", |shown| shown.starts_with(&parent)).remove(0);
        let group = watchdog.rsplit(' ').next().unwrap();
        assert!(processes_with("pgid", |shown| shown == group).len() >= 3);
        engine.kill().await.unwrap();
        wait_for_browser_exit(rig, group).await;
    });
}

#[test]
fn missing_programs_are_named_with_how_to_install_them() {
    Setup::default().setting("web.chromedriver", "/nowhere/chromedriver").run(async |rig| {
        let open = CallTool::new("webview_browser", json!({"action": "open"})).as_being("curator");
        fails(
            rig.engine().run(open).await.unwrap().into_result(),
            Failed,
            "apt install chromium chromium-driver",
        );
        fails(
            Browsing(rig, "curator").attempt("set_timeout", json!({"timeout": 30_000})).await,
            InvalidArguments,
            "in seconds",
        );
    });
}
