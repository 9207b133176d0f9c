//! What a being can do on a page.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::{Duration, Instant},
};

use fantoccini::{elements::Element, key::Key, wd::TimeoutConfiguration};
use serde_json::{Map, Value, json};
use silica_core::{Error, Result, text, tool::Call};
use silica_events::Seq;

use super::{
    failure::Failure,
    find::{self, INTO, reference},
    session::Session,
};
use crate::{
    files::Destination,
    network::{headers::refuse_secrets, payload::Source, route, transfer},
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How many times a missing element is looked for, except in `wait_for_element`.
const ELEMENT_POLLS: usize = 10;
/// Longer text is put into a field at once, since typing takes milliseconds a key.
const MAX_TYPED_BYTES: usize = 500;
const AIM: &str = include_str!("scripts/aim.js");
const ELEMENT_INFO: &str = include_str!("scripts/element_info.js");
const CHOOSE_OPTION: &str = include_str!("scripts/choose_option.js");
const INSERT_TEXT: &str = include_str!("scripts/insert_text.js");
const SCROLL: &str = include_str!("scripts/scroll.js");

/// An action that needs a running browser. A selector is CSS, or XPath if it starts with `/` or `(`.
/// In it, `>>>` leads into a shadow root or a frame.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs, reason = "the fields are the tool's arguments")]
pub enum Action {
    /// Only starts the browser.
    Open,
    /// Loads a page.
    Navigate { url: String },
    /// Clicks an element.
    Click { selector: String },
    /// Replaces a field's text or chooses an option, and with `submit` presses Enter.
    Input { selector: String, text: String, submit: bool },
    /// Moves the view.
    Scroll(Scroll),
    /// Runs a function's body in the page.
    Script { script: String },
    /// Reads the page, or one element of it.
    PageText { selector: Option<String> },
    /// Takes a picture of the view, and with `path` also saves it.
    Screenshot { path: Option<String> },
    /// Waits until an element is shown.
    WaitFor { selector: String, timeout: Option<Duration> },
    /// Describes an element.
    ElementInfo { selector: String },
    /// Answers the dialog that the page shows. `text` is for one that asks for some.
    AnswerDialog { accept: bool, text: Option<String> },
    /// Chooses a file in a file field.
    Upload { selector: String, path: String },
}

/// Where to scroll.
#[derive(Debug, Clone, PartialEq)]
pub enum Scroll {
    /// Until the element with this selector is in view.
    To(String),
    /// By pixels, to the right and down.
    Pixels(f64, f64),
    /// By screens, to the right and down.
    Screens(f64, f64),
}

/// The call, the session and the time limit that an action runs with.
pub(super) struct ActionContext<'a> {
    pub call: &'a Call,
    pub session: &'a mut Session,
    pub timeout: Duration,
    pub is_late: &'a AtomicBool,
    pub files: ActionFiles,
}

/// The files that an action reads or writes. They pass the gate before its timeout starts, since the user may
/// be asked.
#[derive(Default)]
pub(super) struct ActionFiles {
    source: Option<Source>,
    target: Option<Destination>,
}

/// The fields that an action adds to the result.
#[derive(Default)]
pub(super) struct ActionResult {
    pub fields: Map<String, Value>,
    pub image: Option<Seq>,
}

impl From<Value> for ActionResult {
    fn from(value: Value) -> Self {
        Self { fields: if let Value::Object(fields) = value { fields } else { Map::new() }, image: None }
    }
}

impl Action {
    /// Whether the action may have side effects, and so must not run twice.
    pub fn changes_things(&self) -> bool {
        matches!(
            self,
            Self::Click { .. }
                | Self::Input { .. }
                | Self::Script { .. }
                | Self::Upload { .. }
                | Self::AnswerDialog { .. }
        )
    }

    /// Checks the arguments that can be checked before a browser is started.
    pub(super) fn checked(self, call: &Call) -> Result<Self> {
        match &self {
            Self::Navigate { url } => {
                refuse_secrets(call.core(), url, "a URL").and(route::parse_url(url).map(drop))?
            }
            // A script could read a secret back out of the page.
            Self::Input { text, .. }
            | Self::Script { script: text }
            | Self::AnswerDialog { text: Some(text), .. } => refuse_secrets(call.core(), text, "a page")?,
            _ => {}
        }
        Ok(self)
    }

    pub(super) async fn files(&self, call: &Call) -> Result<ActionFiles> {
        let mut files = ActionFiles::default();
        match self {
            Self::Upload { path, .. } => files.source = Some(transfer::open_to_send(call, path).await?),
            Self::Screenshot { path: Some(path) } => {
                files.target = Some(Destination::permitted(call, path).await?)
            }
            _ => {}
        }
        Ok(files)
    }

    pub(super) fn timeout(&self) -> Option<Duration> {
        if let Self::WaitFor { timeout, .. } = self { *timeout } else { None }
    }

    pub(super) async fn perform(&self, mut cx: ActionContext<'_>) -> Result<ActionResult, Failure> {
        cx.session.client.update_timeouts(TimeoutConfiguration::new(Some(cx.timeout), None, None)).await?;
        let value = match self {
            Self::Open => json!({"open": true}),
            Self::Navigate { url } => cx.navigate(url).await?,
            Self::Click { selector } => cx.click(selector).await?,
            Self::AnswerDialog { accept, text } => cx.answer_dialog(*accept, text.as_deref()).await?,
            Self::Input { selector, text, submit } => cx.input(selector, text, *submit).await?,
            Self::Scroll(Scroll::To(selector)) => cx.run_on(SCROLL, selector).await?,
            Self::Scroll(Scroll::Pixels(x, y)) => {
                cx.run(SCROLL, [Value::Null, json!([x, y]), false.into()]).await?
            }
            Self::Scroll(Scroll::Screens(x, y)) => {
                cx.run(SCROLL, [Value::Null, json!([x, y]), true.into()]).await?
            }
            Self::Script { script } => json!({"value": cx.script(script).await?}),
            Self::PageText { selector } => cx.page_text(selector.as_deref()).await?,
            Self::Screenshot { .. } => return cx.screenshot().await,
            Self::WaitFor { selector, .. } => cx.wait_for(selector).await?,
            Self::ElementInfo { selector } => cx.run_on(ELEMENT_INFO, selector).await?,
            Self::Upload { selector, path } => cx.upload(selector, path).await?,
        };
        Ok(value.into())
    }
}

impl ActionContext<'_> {
    async fn navigate(&mut self, url: &str) -> Result<Value, Failure> {
        let mut left = Value::Null;
        if let Some(words) = self.session.dialog().await {
            self.session.client.dismiss_alert().await?;
            left["dismissed_dialog"] = words.into();
        }
        self.session.close_older_tabs().await?;
        self.session.is_blank = false;
        let (url, began) = (route::parse_url(url)?, Instant::now());
        self.session.client.goto(url.as_str()).await?;
        let age_ms = self.run("return performance.now()", []).await?.as_f64().unwrap_or(0.0);
        let is_old_page = age_ms > began.elapsed().as_secs_f64() * 1000.0;
        if is_old_page && self.session.client.current_url().await? != url {
            let why = "is a file or an empty answer, not a page; the network tool's download saves files";
            return Err(Error::failed(format!("{url} {why}")).into());
        }
        Ok(left)
    }

    async fn click(&mut self, selector: &str) -> Result<Value, Failure> {
        let element = self.find(selector).await?;
        let aim = self.run(AIM, [reference(&element)]).await?;
        if let Some(why) = aim["why"].as_str() {
            return Err(Error::conflict(format!("`{}` was not clicked: {why}", text::brief(selector))).into());
        }
        let is_box = matches!(element.prop("type").await?.as_deref(), Some("checkbox" | "radio"));
        self.begin_effect().await?;
        if aim["by"] == "mouse" {
            element.click().await?;
        } else {
            self.run("arguments[0].focus(); arguments[0].click()", [reference(&element)]).await?;
        }
        let mut clicked = json!({"clicked": selector});
        if is_box && let Ok(checked) = element.is_selected().await {
            clicked["checked"] = checked.into();
        }
        Ok(clicked)
    }

    async fn answer_dialog(&mut self, accept: bool, text: Option<&str>) -> Result<Value, Failure> {
        // A dialog that opened since the last call has not been seen, so no answer is meant for it.
        let words =
            self.session.dialog().await.ok_or_else(|| Error::not_found("the page shows no dialog"))?;
        if self.session.reported_dialog.take_if(|reported| *reported == words).is_none() {
            return Err(Failure::Dialog);
        }
        self.begin_effect().await?;
        if let Some(text) = text.filter(|_| accept) {
            self.session.client.send_alert_text(text).await?;
        }
        match accept {
            true => self.session.client.accept_alert().await.map(|()| json!({"accepted_dialog": words})),
            false => self.session.client.dismiss_alert().await.map(|()| json!({"dismissed_dialog": words})),
        }
        .map_err(Failure::from)
    }

    async fn page_text(&self, selector: Option<&str>) -> Result<Value, Failure> {
        let Some(selector) = selector else {
            return super::text::read(&self.session.client, Value::Null, String::new()).await;
        };
        // The selectors that are listed begin with the steps of this one that lead into a frame.
        let mut prefix = String::new();
        for (end, _) in selector.match_indices(INTO) {
            let start = selector.split_at(end).0;
            if matches!(&*self.find(start).await?.tag_name().await?, "iframe" | "frame") {
                prefix = format!("{start}{INTO} ");
            }
        }
        super::text::read(&self.session.client, reference(&self.find(selector).await?), prefix).await
    }

    async fn input(&mut self, selector: &str, text: &str, submit: bool) -> Result<Value, Failure> {
        let element = self.find(selector).await?;
        let kind = element.prop("type").await?.unwrap_or_default();
        match kind.as_str() {
            // Typing into a file field would name a path that the gate has not seen.
            "file" => return Err(Error::invalid("that is a file field; use upload_file").into()),
            "checkbox" | "radio" | "submit" | "button" | "image" | "reset" => {
                return Err(Error::invalid(format!("that is a {kind} and takes no text; use click")).into());
            }
            _ => self.begin_effect().await?,
        }
        let arguments = [reference(&element), text.into()];
        let unfit = if kind.starts_with("select") {
            self.run(CHOOSE_OPTION, arguments).await?
        } else if is_typable(text)
            && !["date", "time", "datetime-local", "month", "week", "color", "range", "number"]
                .contains(&&*kind)
        {
            element.clear().await?;
            element.send_keys(text).await?;
            Value::Null
        } else {
            self.run(INSERT_TEXT, arguments).await?
        };
        if let Some(why) = unfit.as_str() {
            return Err(Error::invalid(why).into());
        }
        let mut entered = json!({"entered": selector});
        // A field may truncate or reformat the text.
        let held = element.prop("value").await.ok().flatten().filter(|held| held != text);
        if let Some(held) = held.filter(|_| kind != "password" && !kind.starts_with("select")) {
            entered["field_now_holds"] = text::head(&held, MAX_TYPED_BYTES).into();
        }
        if submit {
            element.send_keys(&char::from(Key::Enter).to_string()).await?;
        }
        Ok(entered)
    }

    async fn script(&mut self, script: &str) -> Result<Value, Failure> {
        self.begin_effect().await?;
        // Callers write a bare expression as often as a body. Wrapped like this, either may await.
        let is_expression = "try { new (async () => {}).constructor(`(${arguments[0]}\n)`); return true } catch { return false }";
        let bare = script.trim().trim_end_matches(';');
        let body = match self.run(is_expression, [bare.into()]).await? {
            Value::Bool(true) => format!("return ({bare}\n)"),
            _ => script.to_owned(),
        };
        self.run(&format!("return (async () => {{{body}\n}})()"), []).await
    }

    async fn screenshot(&mut self) -> Result<ActionResult, Failure> {
        let png = self.session.client.screenshot().await?;
        let image = self.call.store_bytes("image/png", png.clone()).await?;
        let mut taken = json!({"image": image, "media_type": "image/png", "bytes": png.len()});
        if let Some(target) = self.files.target.take() {
            taken["path"] = target.receive_whole(png.into()).await?.path.into();
        }
        Ok(ActionResult { image: Some(image), ..taken.into() })
    }

    async fn wait_for(&mut self, selector: &str) -> Result<Value, Failure> {
        loop {
            // A popup may close meanwhile, and then the wait goes on in the tab that opened it.
            let found = match find::find(self.session, selector).await {
                Err(Failure::Died(_)) if self.session.has_lost_tab().await => continue,
                found => found?,
            };
            if let Some((element, true)) = &found {
                return Ok(json!({"found": true, "text": element.text().await?}));
            }
            if self.is_late.load(SeqCst) {
                let state = if found.is_some() { "was still hidden" } else { "had not appeared" };
                return Err(Error::timeout(format!(
                    "`{}` {state} after {:?}",
                    text::brief(selector),
                    self.timeout
                ))
                .into());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn upload(&mut self, selector: &str, path: &str) -> Result<Value, Failure> {
        let element = self.find(selector).await?;
        if element.prop("type").await?.as_deref() != Some("file") {
            return Err(Error::invalid(format!("`{}` is no file field", text::brief(selector))).into());
        }
        let mut source = self.files.source.take().ok_or_else(|| Error::failed("the file is not open"))?;
        // The driver reads a line break as a separator between two paths.
        let name = transfer::file_name(path).replace(char::is_control, "_");
        let (copy, content) = self
            .session
            .profile
            .copy_for_upload(self.call, source.file.try_clone().map_err(Error::from)?, &name)
            .await?;
        source.content = content;
        // The page can read the file from now on, whether or not a form is sent.
        let page = self.run("return location.href", []).await?;
        let page = page.as_str().unwrap_or_default();
        let decisions = route::parse_url(page).map(|url| self.session.gate.decisions_for(&url));
        let sending = self.session.gate.traffic.sending(page, &decisions.unwrap_or_default());
        source.describe(sending.action("file field")).append(self.call.core()).await?;
        self.begin_effect().await?;
        element.send_keys(&copy.to_string_lossy()).await?;
        Ok(json!({"chosen": name, "bytes": content.bytes}))
    }

    async fn begin_effect(&mut self) -> Result<()> {
        self.call.begin_effect().await?;
        self.session.is_acting = true;
        Ok(())
    }

    async fn run<const N: usize>(&self, script: &str, arguments: [Value; N]) -> Result<Value, Failure> {
        Ok(self.session.client.execute(script, arguments.into()).await?)
    }

    async fn run_on(&self, script: &str, selector: &str) -> Result<Value, Failure> {
        self.run(script, [reference(&self.find(selector).await?)]).await
    }

    async fn find(&self, selector: &str) -> Result<Element, Failure> {
        for _ in 0..ELEMENT_POLLS {
            match find::find(self.session, selector).await? {
                Some((element, _)) => return Ok(element),
                None if self.is_late.load(SeqCst) => break,
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
        Err(Error::not_found(format!(
            "nothing on the page matches `{}`; get_page_text lists selectors, and wait_for_element waits for late content",
            text::brief(selector)
        ))
        .into())
    }
}

/// Whether the text can be typed key by key. A line break would press Enter, a tab would leave the field, and
/// the driver reads private-use characters as special keys and can't type anything above them.
fn is_typable(text: &str) -> bool {
    text.len() <= MAX_TYPED_BYTES && text.chars().all(|c| !c.is_control() && c < '\u{e000}')
}
