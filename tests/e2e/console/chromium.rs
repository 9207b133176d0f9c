//! A real Chromium at the console, steered over WebDriver as a person would use it.

use std::{net::SocketAddr, process::Stdio};

use silica_tests::{client::fetch, *};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::Served;

pub const ENTER: &str = "\u{e007}";

const FLAGS: [&str; 9] = [
    "--headless",
    // Tests may run as root, and open only the console.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--window-size=1400,1000",
    // With a pipe, the browser ends when its driver does.
    "--remote-debugging-pipe",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
];

/// Makes two tests of a function that takes the network's latency in milliseconds.
macro_rules! at_both_latencies {
    ($($examples:ident),+ $(,)?) => {$(
        mod $examples {
            #[test]
            fn at_0_ms() {
                super::$examples(0);
            }

            #[test]
            fn at_400_ms() {
                super::$examples(400);
            }
        }
    )+};
}
pub(super) use at_both_latencies;

pub struct Tab {
    driver: SocketAddr,
    session: String,
    origin: String,
    _process: Child,
    _profile: tempfile::TempDir,
}

impl Tab {
    /// Opens the console by its link.
    pub async fn open(site: &Served) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TMPDIR", profile.path()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.kill_on_drop(true).spawn().expect("chromedriver is installed");
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let port = loop {
            if let Some((_, port)) =
                lines.next_line().await.unwrap().unwrap().split_once("successfully on port ")
            {
                break port.trim_end_matches('.').parse::<u16>().unwrap();
            }
        };
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        let (driver, origin) = (([127, 0, 0, 1], port).into(), format!("http://{}", site.address));
        let mut tab = Self { driver, session: String::new(), origin, _process: process, _profile: profile };
        let wanted = json!({
            "goog:chromeOptions": {"args": FLAGS}, "goog:loggingPrefs": {"browser": "SEVERE"},
            "unhandledPromptBehavior": "accept", "timeouts": {"script": 90_000},
        });
        let started = tab.post("", json!({"capabilities": {"alwaysMatch": wanted}})).await;
        tab.session = format!("/{}", started["sessionId"].as_str().unwrap());
        tab.go(&format!("/?token={}", site.token)).await;
        tab
    }

    /// The same, on a network that delays each answer by so many milliseconds.
    pub async fn with_latency(site: &Served, latency_ms: u64) -> Self {
        let tab = Self::open(site).await;
        let conditions = json!({"offline": false, "latency": latency_ms, "downloadThroughput": -1, "uploadThroughput": -1});
        tab.cdp("Network.enable", json!({})).await;
        tab.cdp("Network.emulateNetworkConditions", conditions).await;
        tab
    }

    /// Sends a command of the DevTools protocol.
    pub async fn cdp(&self, command: &str, params: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": params})).await
    }

    pub async fn reload(&self) {
        self.post("/refresh", json!({})).await;
    }

    async fn attempt(&self, path: &str, body: Value) -> Result<Value, Value> {
        let answer =
            fetch(self.driver, &format!("POST /session{}{path}", self.session), &[], &body.to_string()).await;
        let value = serde_json::from_str::<Value>(&answer.body).unwrap()["value"].take();
        if answer.status == 200 { Ok(value) } else { Err(value) }
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.attempt(path, body).await.unwrap_or_else(|error| panic!("{path}: {}", error["message"]))
    }

    pub async fn go(&self, path: &str) {
        self.post("/url", json!({"url": format!("{}{path}", self.origin)})).await;
    }

    pub async fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).await
    }

    /// Waits until an expression is truthy, looking at each change of the page, and returns its value.
    pub async fn until(&self, expression: &str) -> Value {
        let script = format!(
            "const look = () => {{ const found = {expression}; if (found) arguments[0](found); }};
            new MutationObserver(look).observe(document, {{subtree: true, childList: true, attributes: true, characterData: true}});
            addEventListener('load', look);
            addEventListener('focusin', look);
            addEventListener('input', look);
            look();"
        );
        let mut error = Value::Null;
        // A script ends with its page, when another is opened.
        for _ in 0..5 {
            match self.attempt("/execute/async", json!({"script": script, "args": []})).await {
                Ok(found) => return found,
                Err(ended) => error = ended,
            }
            if error["message"]
                .as_str()
                .is_some_and(|message| message.starts_with("script timeout\n  (Session"))
            {
                break;
            }
        }
        panic!("{expression}: {}\n{}", error["message"], self.eval("document.body.innerText").await)
    }

    /// Waits for an element that matches and has these words in it, on a page whose script has started.
    pub async fn sees(&self, selector: &str, words: &str) -> Value {
        let (selector, words) = (json!(selector), json!(words));
        let all = format!("document.readyState === 'complete' && [...document.querySelectorAll({selector})]");
        self.until(&format!("{all}.find((it) => it.textContent.includes({words}))")).await
    }

    /// Waits for a field that has this value.
    pub async fn holds(&self, selector: &str, value: &str) {
        let (selector, value) = (json!(selector), json!(value));
        self.until(&format!("[...document.querySelectorAll({selector})].some((it) => it.value === {value})"))
            .await;
    }

    /// The texts of the elements that match and can be seen.
    pub async fn visible(&self, selector: &str) -> Value {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        self.eval(&format!("{all}.filter((it) => it.checkVisibility()).map((it) => it.textContent.trim())"))
            .await
    }

    /// Waits until no command is under way, and the page shows what they did.
    pub async fn settled(&self) {
        self.until("document.readyState === 'complete' && !document.querySelector('[aria-busy]')").await;
    }

    /// Waits until the first element that matches takes clicks.
    async fn ready(&self, selector: &str, words: &str) -> Value {
        let (selector, words) = (json!(selector), json!(words));
        let first = format!(
            "[...document.querySelectorAll({selector})].find((it) => it.textContent.includes({words}))"
        );
        let is_ready = "(it) => it && !it.ariaDisabled && !it.ariaBusy";
        self.until(&format!("document.readyState === 'complete' && [{first}].find({is_ready})")).await
    }

    /// Clicks as a person does: again, if the page changed at that instant and so took no click.
    pub async fn click(&self, selector: &str, words: &str) {
        let note = "arguments[0].scrollIntoView({block: 'nearest'}); \
            addEventListener('click', (it) => window.refused = !!it.target.closest('[aria-disabled]'), \
            {capture: true, once: true})";
        loop {
            let element = self.ready(selector, words).await;
            self.post("/execute/sync", json!({"script": note, "args": [element]})).await;
            self.act(&element, "click", json!({})).await;
            if self.eval("window.refused === true").await == false {
                return;
            }
        }
    }

    /// Clicks an element, and so many milliseconds later whatever is then in its place. The page times the
    /// second click, so that a busy machine delays it no more than the page's own timers.
    pub async fn click_twice(&self, selector: &str, words: &str, gap_ms: u64) {
        let again = format!(
            "delete document.body.dataset.twice;
            addEventListener('click', ({{clientX, clientY}}) => setTimeout(() => {{
                const click = new MouseEvent('click', {{bubbles: true, cancelable: true, detail: 1, clientX, clientY}});
                document.elementFromPoint(clientX, clientY).dispatchEvent(click);
                document.body.dataset.twice = 'done';
            }}, {gap_ms}), {{capture: true, once: true}})"
        );
        let element = self.ready(selector, words).await;
        self.post("/execute/sync", json!({"script": again, "args": []})).await;
        self.act(&element, "click", json!({})).await;
        self.until("document.body.dataset.twice").await;
    }

    /// Types into whatever has the focus.
    pub async fn keys(&self, text: &str) {
        self.act(&self.eval("document.activeElement").await, "value", json!({"text": text})).await;
    }

    /// Selects all of a field's text, and types over it.
    pub async fn replace(&self, selector: &str, text: &str) {
        self.types(selector, &format!("\u{e009}a\u{e000}{text}")).await;
    }

    pub async fn types(&self, selector: &str, text: &str) {
        self.act(&self.sees(selector, "").await, "value", json!({"text": text})).await;
    }

    async fn act(&self, element: &Value, action: &str, body: Value) {
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/{action}"), body).await;
    }

    /// Fails if a script threw or the policy refused anything, and ends the browser.
    pub async fn close(self) {
        let logged = self.post("/se/log", json!({"type": "browser"})).await;
        let faults = logged.as_array().unwrap().iter().filter(|entry| entry["source"] != "network");
        assert_eq!(faults.collect::<Vec<_>>(), Vec::<&Value>::new());
        fetch(self.driver, &format!("DELETE /session{}", self.session), &[], "").await;
    }
}
