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

    pub async fn click(&self, selector: &str, words: &str) {
        self.act(&self.sees(selector, words).await, "click", json!({})).await;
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
