//! The `webview_browser` tool: a real browser, for pages that need scripts, forms or a login.

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use silica_core::{
    Error, Result,
    tool::{Call, CrashKind, Output, Spec, Tool},
};
use silica_executors::browser::{self, Action, Scroll};

/// Each action has its own timeout. This one also covers the wait behind the being's other calls.
const LONGEST_CALL: Duration = Duration::from_secs(2 * 3600);
const TO_THE_END_PIXELS: f64 = 1e7;

pub(crate) struct WebviewBrowser;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(crate) enum Arguments {
    Open {
        url: Option<String>,
    },
    Close {},
    Navigate {
        url: String,
    },
    Click {
        /// CSS or XPath; >>> leads into a frame or a shadow root.
        selector: String,
    },
    Input {
        selector: String,
        text: String,
        /// Press Enter.
        #[schemars(extend("default" = false))]
        submit: Option<bool>,
    },
    Scroll {
        selector: Option<String>,
        direction: Option<Direction>,
        x: Option<f64>,
        /// Pixels.
        y: Option<f64>,
    },
    ExecuteScript {
        script: String,
    },
    /// With links and fields.
    GetPageText {
        selector: Option<String>,
    },
    GetScreenshot {
        file_path: Option<String>,
    },
    WaitForElement {
        selector: String,
        /// Seconds.
        #[schemars(extend("exclusiveMinimum" = 0))]
        timeout: Option<f64>,
    },
    GetElementInfo {
        selector: String,
    },
    UploadFile {
        selector: String,
        file_path: String,
    },
    AnswerDialog {
        accept: bool,
        text: Option<String>,
    },
    GetBrowserStatus {},
    SetTimeout {
        timeout: f64,
    },
    ClearSession {},
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Direction {
    Down,
    Up,
    Left,
    Right,
    Top,
    Bottom,
}

#[async_trait]
impl Tool for WebviewBrowser {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::new("webview_browser", "A real browser, for pages that need scripts, forms or a login.")
            .keywords("brows click login website webpage screenshot javascript submit klick anmeld formular 浏览 点击 登录 截图")
            .timeout(LONGEST_CALL)
    }

    fn crash_kind(&self, arguments: &Arguments) -> CrashKind {
        match arguments {
            Arguments::Click { .. }
            | Arguments::Input { .. }
            | Arguments::ExecuteScript { .. }
            | Arguments::UploadFile { .. }
            | Arguments::AnswerDialog { .. }
            | Arguments::ClearSession {} => CrashKind::ExternalWrite,
            _ => CrashKind::Read,
        }
    }

    async fn run(&self, call: &Call, arguments: Arguments) -> Result<Output> {
        let action = match arguments {
            Arguments::Close {} => return Ok(browser::close(call).await?.into()),
            Arguments::GetBrowserStatus {} => return Ok(browser::status(call).await?.into()),
            Arguments::SetTimeout { timeout } => {
                return Ok(browser::set_timeout(call, timeout).await?.into());
            }
            Arguments::ClearSession {} => return Ok(browser::clear_session(call).await?.into()),
            Arguments::Open { url: None } => Action::Open,
            Arguments::Open { url: Some(url) } | Arguments::Navigate { url } => Action::Navigate { url },
            Arguments::Click { selector } => Action::Click { selector },
            Arguments::Input { selector, text, submit } => {
                Action::Input { selector, text, submit: submit == Some(true) }
            }
            Arguments::Scroll { selector: Some(selector), .. } => Action::Scroll(Scroll::To(selector)),
            Arguments::Scroll { selector: None, direction, x, y } => Action::Scroll(scroll(direction, x, y)),
            Arguments::ExecuteScript { script } if script.trim().is_empty() => {
                return Err(Error::invalid(
                    "`script` is empty; give JavaScript such as `return document.title`",
                ));
            }
            Arguments::ExecuteScript { script } => Action::Script { script },
            Arguments::GetPageText { selector } => Action::PageText { selector },
            Arguments::GetScreenshot { file_path } => Action::Screenshot { path: file_path },
            Arguments::WaitForElement { selector, timeout } => {
                Action::WaitFor { selector, timeout: timeout.map(browser::timeout_of).transpose()? }
            }
            Arguments::AnswerDialog { accept, text } => Action::AnswerDialog { accept, text },
            Arguments::GetElementInfo { selector } => Action::ElementInfo { selector },
            Arguments::UploadFile { selector, file_path } => Action::Upload { selector, path: file_path },
        };
        browser::act(call, action).await
    }
}

/// By default this scrolls one screen down. With a direction, the pixels only give the distance.
fn scroll(direction: Option<Direction>, x: Option<f64>, y: Option<f64>) -> Scroll {
    let (x, y) = (x.unwrap_or(0.0), y.unwrap_or(0.0));
    let far = x.abs().max(y.abs());
    let (right, down) = match direction {
        None if far > 0.0 => return Scroll::Pixels(x, y),
        Some(Direction::Top) => return Scroll::Pixels(0.0, -TO_THE_END_PIXELS),
        Some(Direction::Bottom) => return Scroll::Pixels(0.0, TO_THE_END_PIXELS),
        Some(Direction::Down) | None => (0.0, 1.0),
        Some(Direction::Up) => (0.0, -1.0),
        Some(Direction::Left) => (-1.0, 0.0),
        Some(Direction::Right) => (1.0, 0.0),
    };
    if far > 0.0 { Scroll::Pixels(right * far, down * far) } else { Scroll::Screens(right, down) }
}
