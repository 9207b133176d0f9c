//! A private folder that ends with its process, however that ends.

use std::{
    fs::Permissions,
    io,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

/// The watchdog waits until its pipe from this process closes.
const WATCHDOG: &str =
    r#"trap '' HUP INT QUIT TERM; read -r _; PATH=/bin:/usr/bin:$PATH; exec rm -rf -- "$0""#;

/// A folder that is removed when this is dropped, or by a watchdog if the process is killed.
pub(crate) struct TemporaryHome {
    folder: TempDir,
    /// A system without a shell has none.
    watchdog: Option<Child>,
}

impl TemporaryHome {
    pub fn create() -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("silica-").permissions(private).tempdir()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG]).arg(folder.path()).current_dir("/").process_group(0);
        // The other variables may hold keys.
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let watchdog = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
        Ok(Self { folder, watchdog })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for TemporaryHome {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(self.path());
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.kill().and_then(|()| watchdog.wait());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_watchdog_removes_the_folder_when_its_pipe_closes_as_it_does_after_a_kill() {
        let mut home = TemporaryHome::create().unwrap();
        std::fs::write(home.path().join("log"), "private").unwrap();
        // Waiting closes the pipe.
        assert!(home.watchdog.as_mut().unwrap().wait().unwrap().success());
        assert!(!home.path().exists());
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_watchdog_gets_no_variable_but_the_path() {
        let home = TemporaryHome::create().unwrap();
        let file = format!("/proc/{}/environ", home.watchdog.as_ref().unwrap().id());
        // The file is empty until the shell has been loaded.
        let mut readings = std::iter::repeat_with(|| std::fs::read_to_string(&file).unwrap());
        let variables = readings.find(|variables| !variables.is_empty()).unwrap();
        let names = variables.split_terminator('\0').map(|variable| variable.split('=').next().unwrap());
        assert_eq!(Vec::from_iter(names), ["PATH"]);
    }
}
