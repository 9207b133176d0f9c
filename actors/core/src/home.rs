//! The data folder, and which paths in it belong to the engine alone.

#![allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "it touches only the home folder")]

use std::{
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Component, Path, PathBuf},
};

use silica_events::Access;

use crate::{Error, Result};

/// The folder that holds all of one engine's data.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home {
    root: PathBuf,
    /// The folder that has the log and the caches of a home that is only read.
    scratch: Option<PathBuf>,
}

impl Home {
    /// Creates the folder if need be, for its owner only, and resolves its path.
    pub fn create(path: &Path) -> Result<Self> {
        let failed = |error| Error::failed(format!("can't use {} as the home: {error}", path.display()));
        DirBuilder::new().recursive(true).mode(0o700).create(path.join("plugins")).map_err(failed)?;
        Ok(Self { root: path.canonicalize().map_err(failed)?, scratch: None })
    }

    /// A home that is only read. A stand-in for its log is in `scratch`, and its caches go there too.
    pub fn for_reading(path: &Path, scratch: &Path) -> Result<Self> {
        Ok(Self { root: path.canonicalize()?, scratch: Some(scratch.to_owned()) })
    }

    fn writable(&self) -> &Path {
        self.scratch.as_deref().unwrap_or(&self.root)
    }

    /// The path of the home.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The log's folder.
    pub fn log(&self) -> PathBuf {
        self.writable().join("log")
    }

    /// The folder for data that can be rebuilt from the log.
    pub fn cache(&self) -> PathBuf {
        self.writable().join("cache")
    }

    /// The folder that says what to clean up after each running command, should the engine be killed.
    pub fn running(&self) -> PathBuf {
        self.writable().join("running")
    }

    /// The user's settings file.
    pub fn config(&self) -> PathBuf {
        self.root.join("config.toml")
    }

    /// The file that holds the values of stored secrets. Someone who may only read the log does without it.
    pub fn secrets(&self) -> PathBuf {
        let file = self.root.join("secrets.json");
        let scratch = self.scratch.as_ref().filter(|_| std::fs::File::open(&file).is_err());
        scratch.map_or(file, |scratch| scratch.join("secrets.json"))
    }

    /// The folder of plugins.
    pub fn plugins(&self) -> PathBuf {
        self.root.join("plugins")
    }

    /// The folder of skills.
    pub fn skills(&self) -> PathBuf {
        self.root.join("skills")
    }

    /// The list of MCP servers.
    pub fn mcp_servers(&self) -> PathBuf {
        self.root.join("mcp.json")
    }

    /// The key that beings' code is sealed with.
    pub fn code_key(&self) -> PathBuf {
        self.root.join("code.key")
    }

    /// The folder of the copies of files that undo needs and the log doesn't hold.
    pub fn trash(&self) -> PathBuf {
        self.root.join("trash")
    }

    /// The socket.
    pub fn socket(&self) -> PathBuf {
        self.root.join("silica.sock")
    }

    /// The workspace of the being with this name, or of the project with this id. It may not exist yet.
    pub fn workspace(&self, name: &str) -> PathBuf {
        self.root.join("workspaces").join(name)
    }

    /// Whether this access to a resolved path would reach the engine's own data. That covers the whole home
    /// except the inside of a workspace and reading the skills, writing to a folder above the home, and the `/proc` folders of
    /// processes.
    pub fn is_engine_own(&self, path: &Path, access: Access) -> bool {
        if let Ok(inside) = path.strip_prefix(&self.root) {
            let in_workspace = inside.starts_with("workspaces") && inside.components().count() > 1;
            return !(in_workspace || (access == Access::Read && inside.starts_with("skills")));
        }
        let process = path.strip_prefix("/proc").ok().and_then(|rest| rest.components().next());
        let is_number =
            |name: Component<'_>| name.as_os_str().as_encoded_bytes().iter().all(u8::is_ascii_digit);
        process.is_some_and(is_number) || (access == Access::Write && self.root.starts_with(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_workspaces_are_within_reach() {
        let home = Home { root: "/data/silica".into(), scratch: None };
        for (path, access, own) in [
            ("/data/silica", Access::Read, true),
            ("/data/silica/log/db", Access::Read, true),
            ("/data/silica/secrets.json", Access::Read, true),
            ("/data/silica/plugins/new.js", Access::Write, true),
            ("/data/silica/skills/pdf/SKILL.md", Access::Read, false),
            ("/data/silica/skills/pdf/SKILL.md", Access::Write, true),
            ("/data/silica/workspaces", Access::Write, true),
            ("/data/silica/workspaces/ada/a.txt", Access::Write, false),
            ("/data/silica-other/a.txt", Access::Write, false),
            ("/data", Access::Read, false),
            ("/data", Access::Write, true),
            ("/proc/41/environ", Access::Read, true),
            ("/proc/cpuinfo", Access::Read, false),
        ] {
            assert_eq!(home.is_engine_own(Path::new(path), access), own, "{access} {path}");
        }
    }
}
