//! The chromedriver process, under a watchdog that ends it and its browser when the engine ends.

use std::{path::Path, process::Stdio, time::Duration};

use silica_core::{Core, Error, Result};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, ChildStdout, Command},
};

use super::programs::HOW_TO_INSTALL;
use crate::{OwnPort, process_group::ProcessGroup, scratch};

/// This is not `TMPDIR`, because the browser puts a socket there, and a socket's path must be short.
const SCRATCH_PARENT: &str = "/tmp";
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// The browser gets no other variable of the engine's, since some hold keys.
const INHERITED: [&str; 6] = ["PATH", "LANG", "LC_ALL", "TZ", "FONTCONFIG_PATH", "FONTCONFIG_FILE"];

/// Dropping it ends the driver and its browser, which has a second to save its profile.
pub(super) struct Driver {
    group: ProcessGroup,
    process: Child,
    _scratch: scratch::Scratch,
    /// The driver's URL. Its path is random, so finding the port is not enough to send commands.
    pub url: String,
    _port: OwnPort,
}

impl Driver {
    /// The browser gets `profile` as its home folder, to keep it out of the user's.
    pub async fn start(program: &Path, core: &Core, profile: &Path) -> Result<Self> {
        let path = uuid::Uuid::new_v4().simple();
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let failed = |cause: String| {
            Error::failed(format!("{} did not start: {cause}. {HOW_TO_INSTALL}", program.display()))
        };
        let scratch = scratch::create(&core.home, Path::new(SCRATCH_PARENT))
            .map_err(|error| Error::failed(format!("the browser has no temporary folder: {error}")))?;
        let group = ProcessGroup::with_grace().map_err(|error| failed(error.to_string()))?;
        let mut command = Command::new(program);
        group.adopt(&mut command);
        let mut process = command
            .args(["--port=0", &format!("--url-base=/{path}")])
            .env_clear()
            .envs(inherited)
            .env("HOME", profile)
            .env("TMPDIR", scratch.path())
            .current_dir(profile)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| failed(error.to_string()))?;
        // The driver starts the browser only when it is asked to, so each of those processes inherits this.
        #[cfg(target_os = "linux")]
        if let Some(id) = process.id().and_then(|id| rustix::process::Pid::from_raw(id.cast_signed())) {
            let bytes = Some(core.settings()?.web.browser_bytes.get().into());
            let limit = rustix::process::Rlimit { current: bytes, maximum: bytes };
            // It fails only if the engine's own limit is lower.
            let _ = rustix::process::prlimit(Some(id), rustix::process::Resource::Data, limit);
        }
        let announced = async { announced_port(process.stdout.take()?).await };
        let port = tokio::time::timeout(START_TIMEOUT, announced).await.ok().flatten();
        let port = port.ok_or_else(|| failed("it named no port".to_owned()))?;
        Ok(Self {
            group,
            process,
            _scratch: scratch,
            url: format!("http://127.0.0.1:{port}/{path}/"),
            _port: OwnPort::claim(port),
        })
    }

    /// Kills the driver and the browser, and waits until they have exited.
    pub async fn kill(mut self) {
        self.group.kill();
        let _ = self.process.wait().await;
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
