//! Finding Chromium and chromedriver.

use std::{
    ffi::OsStr,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use silica_core::{Error, Result, settings::Web};

const CHROMIUM: [&str; 6] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];
const CHROMEDRIVER: [&str; 2] = ["chromedriver", "chromium.chromedriver"];
pub(super) const HOW_TO_INSTALL: &str = "Install both in one version: `sudo apt install chromium chromium-driver` on \
    Debian, `sudo dnf install chromium chromedriver` on Fedora. On macOS, and on Ubuntu, whose Chromium is a snap that \
    can't use Silica's folders, install Google Chrome, and fetch its chromedriver with curl from \
    https://googlechromelabs.github.io/chrome-for-testing. If they aren't on the PATH, set web.chromium and \
    web.chromedriver";
/// A script that only starts a snap is shorter than this.
const MAX_WRAPPER_BYTES: u64 = 16 << 10;

/// The two programs that a browser needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Programs {
    /// Chromium or Chrome.
    pub chromium: PathBuf,
    /// The WebDriver server that controls it.
    pub chromedriver: PathBuf,
}

impl Programs {
    /// Finds the programs that the settings name, or else those on the PATH. The error says how to install
    /// them.
    pub fn find(web: &Web) -> Result<Self> {
        Ok(Self {
            chromium: find("chromium", web.chromium.as_deref(), &CHROMIUM)?,
            chromedriver: find("chromedriver", web.chromedriver.as_deref(), &CHROMEDRIVER)?,
        })
    }
}

fn find(what: &str, set: Option<&str>, usual: &[&str]) -> Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let (found, missing) = match set {
        Some(set) => (locate(&[set], &path), format!("web.{what} is {set}, which is no program")),
        None => (locate(usual, &path), format!("{what} is not on the PATH")),
    };
    found.ok_or_else(|| {
        Error::failed(format!("the browser needs Chromium and chromedriver, and {missing}. {HOW_TO_INSTALL}"))
    })
}

/// The first program with one of these names. A snap is taken only if there is no other.
fn locate(names: &[&str], path: &OsStr) -> Option<PathBuf> {
    let places = |name: &&str| match name.contains('/') {
        true => Vec::from_iter(std::path::absolute(name)),
        false => std::env::split_paths(path).filter(|it| it.is_absolute()).map(|it| it.join(name)).collect(),
    };
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
    };
    names.iter().flat_map(places).filter(is_program).min_by_key(|program| is_snap(program))
}

/// Whether a program is a link to `snap`, or a script that starts a snap, as Ubuntu's packages are.
fn is_snap(program: &Path) -> bool {
    program.canonicalize().is_ok_and(|target| target.ends_with("snap"))
        || program.metadata().is_ok_and(|found| found.len() < MAX_WRAPPER_BYTES)
            && std::fs::read_to_string(program).is_ok_and(|script| script.contains("/snap/bin/"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_snap_is_taken_only_if_there_is_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let install = |name: &str, script: &str| {
            let file = folder.path().join(name);
            fs::write(&file, script).unwrap();
            fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
            file
        };
        let (found, link) =
            (|| locate(&CHROMIUM[..4], folder.path().as_os_str()), folder.path().join("chromium"));
        std::os::unix::fs::symlink(install("snap", ""), &link).unwrap();
        install("chromium-browser", "#!/bin/sh\nexec /snap/bin/chromium");
        assert_eq!(found(), Some(link));
        let chrome = install("google-chrome", "#!/bin/sh");
        install("google-chrome-stable", "#!/bin/sh");
        assert_eq!(found(), Some(chrome));
    }
}
