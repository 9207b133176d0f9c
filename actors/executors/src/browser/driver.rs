//! The chromedriver process, under a watchdog that ends it and its browser when the engine ends.

use std::{path::Path, process::Stdio, time::Duration};

use silica_core::{Error, Result};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdout, Command},
};

use super::{programs::HOW_TO_INSTALL, proxy::OwnPort};

/// Leads a process group, starts the driver in it, and waits on a pipe from the engine. However the
/// engine ends, the pipe closes; the browser then has a second to save its profile. A line on the
/// pipe ends the group at once.
const WATCHDOG: &str = r#""$@" </dev/null & exec >/dev/null; trap '' TERM; read -r _ || { kill -s TERM 0; sleep 1; }; kill -s KILL 0"#;
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// The browser gets no other variable of the engine's, since some hold keys.
const INHERITED: [&str; 6] = ["PATH", "LANG", "LC_ALL", "TZ", "FONTCONFIG_PATH", "FONTCONFIG_FILE"];

/// Dropping it ends the driver and its browser.
pub(super) struct Driver {
    watchdog: Child,
    /// Its path can't be guessed, so nothing that only finds the port can give commands.
    pub url: String,
    _port: OwnPort,
}

impl Driver {
    /// `home` stands in for the user's own, which the browser has no business in.
    pub async fn start(program: &Path, home: &Path) -> Result<Self> {
        let path = uuid::Uuid::new_v4().simple();
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let failed = |cause: String| {
            Error::failed(format!("{} did not start: {cause}. {HOW_TO_INSTALL}", program.display()))
        };
        let mut watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "silica-watchdog"])
            .arg(program)
            .args(["--port=0", &format!("--url-base=/{path}")])
            .env_clear()
            .envs(inherited)
            .env("HOME", home)
            .current_dir(home)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| failed(error.to_string()))?;
        let announced = async { announced_port(watchdog.stdout.take()?).await };
        let port = tokio::time::timeout(START_TIMEOUT, announced).await.ok().flatten();
        let port = port.ok_or_else(|| failed("it named no port".to_owned()))?;
        Ok(Self { watchdog, url: format!("http://127.0.0.1:{port}/{path}/"), _port: OwnPort::claim(port) })
    }

    /// Ends the whole group, and waits for that.
    pub async fn kill(mut self) {
        if let Some(pipe) = &mut self.watchdog.stdin {
            let _ = pipe.write_all(b"\n").await;
        }
        let _ = self.watchdog.wait().await;
    }
}

async fn announced_port(output: ChildStdout) -> Option<u16> {
    let mut lines = BufReader::new(output).lines();
    loop {
        let line = lines.next_line().await.ok()??;
        if let Some((_, port)) = line.split_once("successfully on port ") {
            // A pipe that nobody reads would block the driver in the end.
            tokio::spawn(
                async move { tokio::io::copy(&mut lines.into_inner(), &mut tokio::io::sink()).await },
            );
            return port.trim_end_matches('.').parse().ok();
        }
    }
}
