//! `silica service` installs and removes a user's service that runs `silica serve`.

mod unit;

use std::{
    env, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use serde::Serialize;
use silica_core::{
    Error, Home, Result,
    settings::{API_KEY_VARIABLE, Shell},
};
use silica_events::Hash;
use silica_models::USUAL_PROVIDERS;

use self::unit::Unit;
use super::{Outcome, Session, To, connection, output};

/// The service keeps these, and those that commands get. None is meant to hold a secret.
const KEPT_VARIABLES: [&str; 16] = [
    "SILICA_MODEL_URL",
    "SILICA_MODEL",
    "SILICA_CONTEXT_TOKENS",
    "SILICA_LOG",
    "OPENAI_BASE_URL",
    "ANTHROPIC_BASE_URL",
    "OLLAMA_HOST",
    "HF_HOME",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

#[derive(clap::Subcommand)]
pub enum Action {
    /// Write a user service for this home, and start it
    Install {
        /// Serve the web console and webhooks at this address or port
        #[arg(long, value_name = "ADDR", conflicts_with = "no_web")]
        web: Option<String>,
        /// Serve neither
        #[arg(long)]
        no_web: bool,
        /// Only print the file, for this system or for the one named
        #[arg(long, value_name = "SYSTEM", num_args = 0..=1)]
        print: Option<Option<System>>,
    },
    /// Stop the service and remove it; the home stays
    Uninstall,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum System {
    Systemd,
    Launchd,
}

const THIS_SYSTEM: System = if cfg!(target_os = "macos") { System::Launchd } else { System::Systemd };

/// The service that was installed or removed.
#[derive(Serialize)]
struct Changed<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    file: &'a Path,
}

impl Action {
    pub async fn run(self, Session { engine, out, .. }: &Session) -> Outcome {
        let Self::Install { web, no_web, print } = self else {
            let file = Service::of(THIS_SYSTEM, engine.home(), Vec::new())?.uninstall().await?;
            return out.value(&Changed { name: None, file: &file }, |_| {
                format!("Stopped the service, and removed {}.", file.display())
            });
        };
        let mut options: Vec<String> = web.map(|address| format!("--web={address}")).into_iter().collect();
        options.extend(no_web.then(|| "--no-web".to_owned()));
        options.extend(engine.settings().iter().map(|(key, value)| format!("--set={key}={value}")));
        let service = Service::of(print.flatten().unwrap_or(THIS_SYSTEM), engine.home(), options)?;
        if print.is_some() {
            return To::Stdout.write_file_text(&service.text());
        }
        Home::create(engine.home())?;
        let keys = USUAL_PROVIDERS.iter().flat_map(|usual| usual.key_variables()).chain([API_KEY_VARIABLE]);
        for key in keys.filter(|key| env::var_os(key).is_some_and(|value| !value.is_empty())) {
            let set = format!("{} secret set {key}", engine.command_line());
            output::warn(&format!(
                "The service doesn't get {key}. If Silica is to use it, store it with `{set}`."
            ));
        }
        let traces = service.install().await?;
        out.value(&Changed { name: Some(&service.unit.name), file: &service.file }, |_| {
            let file = service.file.display();
            format!("Wrote {file}, and started the service. Its traces and the console's link: {traces}")
        })
    }
}

struct Service {
    system: System,
    unit: Unit,
    file: PathBuf,
    home: PathBuf,
    user_home: PathBuf,
}

impl Service {
    /// Each home has a service of its own.
    fn of(system: System, home: &Path, options: Vec<String>) -> Result<Self> {
        let user_home = env::home_dir().ok_or_else(|| Error::failed("HOME is not set"))?;
        let home: PathBuf = home.components().collect();
        let text = |path: &Path| {
            path.to_str()
                .map(str::to_owned)
                .ok_or_else(|| Error::invalid(format!("{} is not UTF-8", path.display())))
        };
        let mut name = "silica".to_owned();
        if connection::default_home().as_ref() != Some(&home) {
            name += &format!("-{:.8}", Hash::of(text(&home)?.as_bytes()).to_string());
        }
        let mut words = vec![text(&program()?)?, "--home".to_owned(), text(&home)?, "serve".to_owned()];
        words.extend(options);
        let names = Shell::default().variables.into_iter().chain(KEPT_VARIABLES.map(str::to_owned));
        let mut variables: Vec<(String, String)> =
            names.filter_map(|name| env::var(&name).ok().map(|value| (name, value))).collect();
        variables.retain(|(name, value)| {
            let has_key = value.contains("://") && value.contains(['@', '?']);
            if has_key {
                output::warn(&format!("The service doesn't get {name}, since it may hold a password."));
            }
            !has_key && !value.is_empty()
        });
        let mut texts = words.iter().chain(variables.iter().map(|(_, value)| value));
        if let Some(text) = texts.find(|text| text.contains(char::is_control)) {
            return Err(Error::invalid(format!(
                "a service can't be given {text:?}, which has a control character"
            )));
        }
        let unit = Unit { name, words, variables };
        let file = match system {
            System::Launchd => user_home.join(format!("Library/LaunchAgents/{}.plist", unit.label())),
            System::Systemd => {
                let config = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
                config
                    .unwrap_or_else(|| user_home.join(".config"))
                    .join(format!("systemd/user/{}.service", unit.name))
            }
        };
        Ok(Self { system, unit, file, home, user_home })
    }

    /// The file is in the home, because the console's link is written to it.
    fn log(&self) -> String {
        self.home.join("service.log").display().to_string()
    }

    fn text(&self) -> String {
        if self.system == System::Launchd { self.unit.launchd(&self.log()) } else { self.unit.systemd() }
    }

    /// The user's domain in launchd.
    fn domain(&self) -> Result<String> {
        Ok(format!("gui/{}", self.user_home.metadata()?.uid()))
    }

    /// Writes the file, starts or restarts the service, and returns how to read its traces.
    async fn install(&self) -> Result<String> {
        let (file, unit) = (self.file.display().to_string(), format!("{}.service", self.unit.name));
        let written = self
            .file
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&self.file, self.text()));
        written.map_err(|error| Error::failed(format!("can't write {file}: {error}")))?;
        let not_started = |error: Error| {
            Error::failed(format!("{file} is written, but the service was not started: {error}"))
        };
        if self.system == System::Launchd {
            // This fails unless an earlier service is loaded.
            let _ = run("launchctl", &["bootout", &self.domain()?, &file]).await;
            run("launchctl", &["bootstrap", &self.domain()?, &file]).await.map_err(not_started)?;
            return Ok(format!("tail -f {}", output::shell_quote(&self.log())));
        }
        run("systemctl", &["--user", "daemon-reload"]).await.map_err(not_started)?;
        for verb in ["enable", "restart"] {
            run("systemctl", &["--user", verb, &unit]).await.map_err(not_started)?;
        }
        if let Err(error) = run("loginctl", &["--no-ask-password", "enable-linger"]).await {
            output::warn(&format!(
                "It runs only while you are logged in, until `loginctl enable-linger` works: {error}"
            ));
        }
        Ok(format!("journalctl --user -u {} -f", self.unit.name))
    }

    async fn uninstall(self) -> Result<PathBuf> {
        let file = self.file.display().to_string();
        if !self.file.exists() {
            return Err(Error::not_found(format!("this home has no service: there is no {file}")));
        }
        let stopped = match self.system {
            System::Launchd => run("launchctl", &["bootout", &self.domain()?, &file]).await,
            System::Systemd => {
                run("systemctl", &["--user", "disable", "--now", &format!("{}.service", self.unit.name)])
                    .await
            }
        };
        fs::remove_file(&self.file)
            .map_err(|error| Error::failed(format!("can't remove {file}: {error}")))?;
        stopped.map_err(|error| {
            Error::failed(format!("{file} is removed, but the service was not stopped: {error}"))
        })?;
        if self.system == System::Systemd {
            run("systemctl", &["--user", "daemon-reload"]).await?;
        }
        Ok(self.file)
    }
}

/// This program's path. A link to it on the `PATH` is preferred, since a package manager moves that on an upgrade.
fn program() -> Result<PathBuf> {
    let own = env::current_exe()?.canonicalize()?;
    let path = env::var_os("PATH").unwrap_or_default();
    let mut linked = env::split_paths(&path).map(|folder| folder.join("silica"));
    let linked = linked.find(|it| it.is_absolute() && it.canonicalize().is_ok_and(|real| real == own));
    Ok(linked.unwrap_or(own))
}

async fn run(program: &str, words: &[&str]) -> Result<()> {
    let ran = tokio::process::Command::new(program).args(words).stdin(Stdio::null()).output().await;
    let ran = ran.map_err(|error| Error::failed(format!("can't run {program}: {error}")))?;
    if ran.status.success() {
        return Ok(());
    }
    Err(Error::failed(format!(
        "`{program} {}` failed: {}",
        words.join(" "),
        String::from_utf8_lossy(&ran.stderr).trim()
    )))
}
