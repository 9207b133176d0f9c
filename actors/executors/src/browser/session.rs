//! One running browser: how it starts, what it saves, and how it ends.

use std::{sync::Arc, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fantoccini::{
    Client, ClientBuilder,
    wd::{WebDriverCompatibleCommand, WindowHandle},
};
use hyper_util::client::legacy::connect::HttpConnector;
use reqwest::Method;
use rustls::pki_types::CertificateDer;
use serde_json::{Value, json};
use silica_core::{Error, Result, text, tool::Call};
use silica_events::{Seq, Timestamp};
use tokio::time::{Instant, timeout};
use url::Url;

use super::{
    driver::Driver,
    failure::Failure,
    pool::OpenPermit,
    profile::{Profile, SavedState},
    programs::{HOW_TO_INSTALL, Programs},
};
use crate::{
    network::company,
    proxy::{
        Proxy,
        gate::{self, INVALID_HOST, SiteGate},
    },
};

const NEW_TAB_TIME: Duration = Duration::from_secs(2);
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(120);
/// The timeout for a command that doesn't depend on a page.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
/// A page that runs no script of ours within this time is taken to be stuck.
const STUCK_TIME: Duration = Duration::from_secs(5);
const MAX_DIALOG_BYTES: usize = 4 << 10;
/// Closed shadow roots are made open, since no script could find their text otherwise.
const OPEN_SHADOWS: &str = "{ const attach = Element.prototype.attachShadow;
    Element.prototype.attachShadow = function (options) { return attach.call(this, {...options, mode: 'open'}) } }";
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);
/// The watchdog of an earlier engine has killed its browser after this time.
const WATCHDOG_GRACE: Duration = Duration::from_millis(1500);

const FLAGS: [&str; 20] = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--window-size=1280,900",
    "--disk-cache-size=67108864",
    // The driver talks to the browser over a pipe, so there is no debugging port.
    "--remote-debugging-pipe",
    // Nothing bypasses the proxy, not even loopback, DNS or UDP.
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    // The browser makes no requests of its own.
    "--no-first-run",
    "--no-pings",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-breakpad",
    "--disable-domain-reliability",
    "--disable-features=AutofillServerCommunication,OptimizationHints,OptimizationGuideModelDownloading,Translate,\
     MediaRouter,NetworkTimeServiceQuerying,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,PreconnectToSearch,\
     SearchEnginePreconnect,AimServerEligibilityEnabled,AimEnabled",
];
/// Services that can't be switched off, but can be pointed elsewhere.
const REDIRECTED: [&str; 5] = [
    "--gaia-url=",
    "--google-base-url=",
    "--gcm-checkin-url=",
    "--gcm-registration-url=",
    "--component-updater=url-source=",
];

pub(super) struct Session {
    pub client: Client,
    pub gate: Arc<SiteGate>,
    pub profile: Profile,
    pub saved: SavedState,
    /// Chromium's process id.
    pub process: Option<u64>,
    pub launched_by: Seq,
    /// When the browser is closed unless it is used again; `None` during its first call.
    pub idle_at: Option<Timestamp>,
    /// Whether it has not loaded a page yet.
    pub is_blank: bool,
    /// Whether an action with side effects has started.
    pub is_acting: bool,
    /// The words of the open dialog, once a result has shown them.
    pub reported_dialog: Option<String>,
    /// The turn that used it last.
    pub turn: Option<Seq>,
    /// Oldest first. The last is the one that commands go to.
    tabs: Vec<WindowHandle>,
    driver: Driver,
    _proxy: Proxy,
    _permit: OpenPermit,
}

impl Session {
    pub async fn launch(call: &Call, programs: &Programs, permit: OpenPermit) -> Result<Self> {
        let (profile, gate) = (Profile::of(call), Arc::new(SiteGate::new(gate::Client::Browser, call)));
        let (saved, proxy) = (profile.prepare().await?, Proxy::start(Arc::clone(&gate)).await?);
        let capabilities =
            capabilities(programs, &profile, proxy.port(), &company::certificates(call.core()).await?);
        let (driver, client) = match connect(call, programs, &profile, &capabilities).await {
            Ok(connected) => connected,
            Err(_) => {
                tokio::time::sleep(WATCHDOG_GRACE).await;
                profile.unlock().await?;
                connect(call, programs, &profile, &capabilities).await?
            }
        };
        let mut session = Self {
            process: client.capabilities().and_then(|granted| granted.get("goog:processID")?.as_u64()),
            client,
            gate,
            profile,
            saved,
            launched_by: call.id(),
            idle_at: None,
            is_blank: true,
            is_acting: false,
            reported_dialog: None,
            turn: None,
            tabs: Vec::new(),
            driver,
            _proxy: proxy,
            _permit: permit,
        };
        let ready =
            timeout(LAUNCH_TIMEOUT, session.set_up()).await.unwrap_or(Err(Failure::Hangs(LAUNCH_TIMEOUT)));
        ready.map_err(|failure| failure.into_error(false))?;
        Ok(session)
    }

    async fn set_up(&mut self) -> Result<(), Failure> {
        self.tabs = vec![self.client.window().await?];
        self.devtools("Browser.setDownloadBehavior", json!({"behavior": "deny"})).await?;
        self.devtools("Page.addScriptToEvaluateOnNewDocument", json!({"source": OPEN_SHADOWS})).await?;
        let Some(cookies) = &self.saved.cookies else { return Ok(()) };
        self.devtools("Storage.clearCookies", json!({})).await?;
        if self.devtools("Storage.setCookies", json!({"cookies": cookies})).await.is_err() {
            // One rejected cookie must not lose the others.
            for cookie in cookies {
                let _ = self.devtools("Storage.setCookies", json!({"cookies": [cookie]})).await;
            }
        }
        Ok(())
    }

    /// Fails if the browser no longer answers.
    pub async fn check(&mut self) -> Result<(), Failure> {
        match timeout(ANSWER_TIMEOUT, self.follow_tabs()).await {
            Ok(Ok(()) | Err(Failure::Action(_) | Failure::Dialog)) => Ok(()),
            Ok(Err(failure)) => Err(failure),
            Err(_) => Err(Failure::Hangs(ANSWER_TIMEOUT)),
        }
    }

    /// Whether the page runs a script that never ends, or keeps loading itself anew.
    pub async fn is_stuck(&self) -> bool {
        !self.is_blank && timeout(STUCK_TIME, self.client.execute("", Vec::new())).await.is_err()
    }

    /// Whether the current tab has closed while the browser lives on. If so, commands now go to the tab before it.
    pub async fn has_lost_tab(&mut self) -> bool {
        let before = self.tabs.last().cloned();
        self.follow_tabs().await.is_ok() && before.is_some_and(|before| !self.tabs.contains(&before))
    }

    /// The words of the dialog that the page shows, if it shows one.
    pub async fn dialog(&self) -> Option<String> {
        self.client.get_alert_text().await.ok().map(|words| text::excerpt(&words, MAX_DIALOG_BYTES))
    }

    /// Makes commands go to the page itself again.
    pub async fn leave_frames(&self) -> Result<(), Failure> {
        Ok(self.client.issue_cmd(Post("frame", json!({"id": null}))).await.map(drop)?)
    }

    /// Switches to the newest tab, after one has opened or closed.
    pub async fn follow_tabs(&mut self) -> Result<(), Failure> {
        let (mut open, current) = (self.client.windows().await?, self.tabs.last().cloned());
        self.tabs.retain(|tab| open.contains(tab));
        open.retain(|tab| !self.tabs.contains(tab));
        let has_opened_one = current.is_some() && !open.is_empty();
        self.tabs.append(&mut open);
        match self.tabs.last() {
            Some(newest) if Some(newest) != current.as_ref() => {
                self.client.switch_to_window(newest.clone()).await?;
                // A new tab is blank until its page answers, and the driver doesn't wait for that.
                let until = Instant::now() + NEW_TAB_TIME;
                while has_opened_one
                    && self.client.current_url().await?.as_str() == "about:blank"
                    && Instant::now() < until
                {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                Ok(())
            }
            Some(_) => Ok(()),
            None => Err(Failure::Died("its last tab was closed".to_owned())),
        }
    }

    /// Closes all tabs but the newest.
    pub async fn close_older_tabs(&mut self) -> Result<(), Failure> {
        while let [oldest, .., newest] = self.tabs.clone().as_slice() {
            self.client.switch_to_window(oldest.clone()).await?;
            self.client.close_window().await?;
            self.client.switch_to_window(newest.clone()).await?;
            self.tabs.remove(0);
        }
        Ok(())
    }

    /// Saves the cookies, and the URL for a restarted browser to load.
    pub async fn save(&mut self, url: Option<String>) -> Result<(), Failure> {
        let Value::Array(mut cookies) =
            self.devtools("Storage.getCookies", json!({})).await?["cookies"].take()
        else {
            return Ok(());
        };
        for cookie in
            cookies.iter_mut().filter(|cookie| cookie["session"] == true).filter_map(Value::as_object_mut)
        {
            cookie.remove("expires");
        }
        let saved = SavedState { cookies: Some(cookies), url: url.or(self.saved.url.clone()), ..self.saved };
        if saved != self.saved {
            self.saved = saved.clone();
            self.profile.change(|on_disk| *on_disk = saved).await?;
        }
        Ok(())
    }

    /// Lets the browser write its profile, and ends it.
    pub async fn close(mut self) {
        let graceful = async {
            let _ = self.save(None).await;
            self.client.clone().close().await
        };
        let _ = timeout(CLOSE_TIMEOUT, graceful).await;
        self.kill().await;
    }

    pub async fn kill(self) {
        self.driver.kill().await;
        let _ = self.profile.drop_uploads().await;
    }

    async fn devtools(&self, command: &str, parameters: Value) -> Result<Value, Failure> {
        Ok(self
            .client
            .issue_cmd(Post("goog/cdp/execute", json!({"cmd": command, "params": parameters})))
            .await?)
    }
}

async fn connect(
    call: &Call,
    programs: &Programs,
    profile: &Profile,
    capabilities: &Value,
) -> Result<(Driver, Client)> {
    let driver = Driver::start(&programs.chromedriver, call.core(), profile.folder()).await?;
    let mut builder = ClientBuilder::new(HttpConnector::new());
    builder.capabilities(capabilities.as_object().cloned().unwrap_or_default());
    let cause = match timeout(LAUNCH_TIMEOUT, builder.connect(&driver.url)).await {
        Ok(Ok(client)) => return Ok((driver, client)),
        Ok(Err(error)) => text::head(&error.to_string(), 500).to_owned(),
        Err(_) => format!("it took more than {LAUNCH_TIMEOUT:?}"),
    };
    driver.kill().await;
    Err(Error::failed(format!("{} did not start: {cause}. {HOW_TO_INSTALL}", programs.chromium.display())))
}

fn capabilities(
    programs: &Programs,
    profile: &Profile,
    proxy_port: u16,
    authorities: &[CertificateDer<'_>],
) -> Value {
    let authorities: Vec<String> = authorities.iter().map(|der| BASE64_STANDARD.encode(der)).collect();
    let mut flags: Vec<String> = FLAGS.map(str::to_owned).into();
    flags.extend(REDIRECTED.map(|flag| format!("{flag}http://{INVALID_HOST}/")));
    flags.push(format!("--proxy-server=http://127.0.0.1:{proxy_port}"));
    flags.push(format!("--user-data-dir={}", profile.data().display()));
    // Chromium can't sandbox itself as root, and won't start without being told so.
    flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".to_owned()));
    let preferences = json!({
        "session.restore_on_startup": 4, "session.startup_urls": ["about:blank"],
        "net.network_prediction_options": 2, "download_restrictions": 3,
        "credentials_enable_service": false, "profile.password_manager_leak_detection": false,
        "autofill.profile_enabled": false, "autofill.credit_card_enabled": false,
        "safebrowsing.enabled": false, "search.suggest_enabled": false, "signin.allowed": false,
        "browser.enable_spellchecking": false, "spellcheck.dictionaries": [], "spellcheck.dictionary": "",
        "certificates.ca_certificates": authorities,
    });
    json!({
        // The engine enforces the timeout itself, since it must pause while the user is asked.
        "timeouts": {"pageLoad": i32::MAX},
        "unhandledPromptBehavior": "ignore",
        "goog:chromeOptions": {
            "binary": programs.chromium, "args": flags, "prefs": preferences,
            "excludeSwitches": ["disable-popup-blocking"],
        },
    })
}

/// A command that fantoccini lacks, with its path below the session and its body.
#[derive(Debug)]
struct Post(&'static str, Value);

impl WebDriverCompatibleCommand for Post {
    fn endpoint(&self, base: &Url, session: Option<&str>) -> Result<Url, url::ParseError> {
        base.join(&format!("session/{}/{}", session.unwrap_or_default(), self.0))
    }

    fn method_and_body(&self, _url: &Url) -> (Method, Option<String>) {
        (Method::POST, Some(self.1.to_string()))
    }
}
