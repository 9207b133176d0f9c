//! Resolving the path that a call gave, and explaining why it can't be used.

use std::{
    fmt, io,
    path::{Component, Path, PathBuf},
    time::Instant,
};

use rustix::io::Errno;
use silica_core::{
    Error, Result,
    gate::{PermissionRequest, resource},
    text,
    tool::Call,
};
use silica_events::{Access, ApprovalReason, Verdict};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::{
    accents, blocking,
    nofollow::{self, Folder, cached},
};

const MAX_PATH_BYTES: usize = 4000;
const MAX_NAME_BYTES: usize = 255;
const MAX_NAMES_IN_A_HINT: usize = 200;

/// A resolved path, and the call that wants it.
#[derive(Clone)]
pub(super) struct ResolvedPath {
    pub call: Call,
    /// Absolute, with no link or `..` in it.
    pub path: PathBuf,
    /// In blocking work: the runtime, and a token that is cancelled when the call stops waiting for that work.
    caller: Option<(Handle, CancellationToken)>,
}

impl ResolvedPath {
    /// Resolves all links in `written`.
    pub async fn find(call: &Call, written: &str) -> Result<Self> {
        let path = absolute(written, || call.working_folder())?;
        if !path.components().any(|step| step == Component::ParentDir) && cached::is_plain_file(&path) {
            return Ok(Self { call: call.clone(), path, caller: None });
        }
        Ok(Self { call: call.clone(), path: resolve(path).await?, caller: None })
    }

    /// Resolves all links in `written` except a final one.
    pub async fn find_entry(call: &Call, written: &str) -> Result<Self> {
        let path = absolute(written, || call.working_folder())?;
        let path = match path.parent().zip(path.file_name()) {
            Some((folder, name)) => {
                let (folder, name) = (resolve(folder.to_owned()).await?, name.to_owned());
                blocking(move || Ok(accents::respell(&folder.join(name)))).await?
            }
            None => resolve(path).await?,
        };
        Ok(Self { call: call.clone(), path, caller: None })
    }

    /// Another resolved path, for the same call.
    pub fn at(&self, path: PathBuf) -> Self {
        Self { call: self.call.clone(), path, caller: self.caller.clone() }
    }

    pub async fn permit(&self, access: Access, detail: Option<String>) -> Result<()> {
        self.permit_demanding(access, detail, None).await
    }

    /// Like [`ResolvedPath::permit`], with a reason to ask the user even where the path is allowed.
    pub async fn permit_demanding(
        &self,
        access: Access,
        detail: Option<String>,
        demand: Option<ApprovalReason>,
    ) -> Result<()> {
        let request = resource::path_permission(&self.path, Some(access))?;
        self.call.permit(PermissionRequest { detail, demand, ..request.into() }).await
    }

    pub async fn foresee(&self, access: Access) -> Result<Verdict> {
        self.call.foresee(resource::path_permission(&self.path, Some(access))?).await
    }

    /// [`ResolvedPath::foresee`] for a blocking thread.
    pub fn foresee_blocking(&self, access: Access) -> Result<Verdict> {
        Handle::current().block_on(self.foresee(access))
    }

    /// Runs blocking work on this path.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let token = CancellationToken::new();
        let target = Self { caller: Some((Handle::current(), token.clone())), ..self.clone() };
        let _cancel_on_drop = token.drop_guard();
        blocking(move || work(&target)).await
    }

    /// Waits for `future` inside blocking work. It is dropped at the deadline, and when the call is cancelled. An
    /// error's message goes after the path.
    pub fn wait<T>(&self, deadline: Instant, future: impl Future<Output = Result<T>>) -> Result<T> {
        let (runtime, token) =
            self.caller.clone().unwrap_or_else(|| (Handle::current(), CancellationToken::new()));
        let in_time = async { tokio::time::timeout_at(deadline.into(), future).await.ok() };
        let done = runtime.block_on(token.run_until_cancelled(in_time)).flatten();
        done.unwrap_or_else(|| {
            Err(Error::timeout("can't be read in the time that is left (limits.tool_seconds)"))
        })
    }

    /// Whether it is a workspace, which counts as a folder even before the first write makes it.
    pub fn is_workspace(&self) -> bool {
        let name = self.path.file_name().and_then(|name| name.to_str());
        name.is_some_and(|name| self.call.core().home.workspace(name) == self.path)
    }

    pub fn require_not_working_folder(&self) -> Result<()> {
        if self.path == self.call.working_folder() {
            return Err(Error::invalid("that is the working folder itself; name a file or folder in it"));
        }
        Ok(())
    }

    /// Turns an I/O error into a message that says what to do. This may block.
    pub fn explain(&self, error: io::Error) -> Error {
        match Errno::from_io_error(&error) {
            Some(Errno::NOENT) if self.is_workspace() => self.explain(Errno::ISDIR.into()),
            Some(Errno::NOENT) => Error::not_found(format!("{self} does not exist{}", self.hint())),
            Some(Errno::ISDIR) => Error::invalid(format!("{self} is a folder; `list` shows what is in it")),
            Some(Errno::NOTDIR) => Error::invalid(format!("{self} leads through a file, not a folder")),
            Some(Errno::NXIO) => Error::invalid(format!("{self} is a FIFO, device or socket, not a file")),
            Some(Errno::LOOP) => {
                Error::denied(format!("a link appeared in {self} after the gate had decided on the path"))
            }
            _ => Error::failed(format!("{self}: {error}")),
        }
    }

    /// Suggests what a missing path may have meant, naming only what the caller may read.
    fn hint(&self) -> String {
        let is_readable = |target: &Self| target.foresee_blocking(Access::Read) == Ok(Verdict::Allow);
        let (working, steps) = (self.call.working_folder(), self.path.iter().count());
        let mut endings =
            (1..steps).map(|skip| self.at(working.join(PathBuf::from_iter(self.path.iter().skip(skip)))));
        if let Some(meant) =
            endings.find(|target| is_readable(target) && nofollow::stat(&target.path).is_ok())
        {
            return format!("; did you mean the relative path {meant}?");
        }
        for folder in self.path.ancestors().skip(1).map(|folder| self.at(folder.to_owned())) {
            if !is_readable(&folder) {
                break;
            }
            if let Ok(names) = Folder::open(&folder.path).and_then(|open| open.names(MAX_NAMES_IN_A_HINT)) {
                let names = names.iter().filter(|name| is_readable(&self.at(folder.path.join(name))));
                return format!("; {folder} has: {}", text::list(names.map(|name| name.to_string_lossy())));
            }
        }
        String::new()
    }
}

/// Shows the path relative to the working folder, if it is inside it.
impl fmt::Display for ResolvedPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.strip_prefix(self.call.working_folder()) {
            Ok(inside) if inside.as_os_str().is_empty() => f.write_str("."),
            Ok(inside) if !inside.starts_with("~") => inside.display().fmt(f),
            _ => self.path.display().fmt(f),
        }
    }
}

async fn resolve(path: PathBuf) -> Result<PathBuf> {
    blocking(move || {
        resource::resolve_path(&accents::respell(&path))
            .map_err(|error| Error::invalid(format!("{} leads nowhere: {error}", path.display())))
    })
    .await
}

/// Makes a path absolute. `~` is the user's home folder, as in a shell, since a folder named `~` is dangerous
/// to remove.
fn absolute(written: &str, working_folder: impl FnOnce() -> PathBuf) -> Result<PathBuf> {
    if written.contains('\0') {
        return Err(Error::invalid("a path can't have a NUL character in it"));
    }
    if written.len() > MAX_PATH_BYTES || written.split('/').any(|name| name.len() > MAX_NAME_BYTES) {
        return Err(Error::limit(format!(
            "a path has at most {MAX_PATH_BYTES} bytes, and each name in it {MAX_NAME_BYTES}"
        )));
    }
    let written = Path::new(written);
    let path = match written.strip_prefix("~") {
        Ok(rest) => std::env::home_dir()
            .filter(|home| home.is_absolute())
            .ok_or_else(|| {
                Error::invalid("the home folder that ~ stands for is unknown; give the full path")
            })?
            .join(rest),
        Err(_) if written.is_absolute() => written.to_owned(),
        Err(_) => working_folder().join(written),
    };
    Ok(path.components().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_starts_in_the_working_folder_the_root_or_the_users_home() {
        let of = |written| absolute(written, || "/w".into()).unwrap().into_os_string();
        assert_eq!(
            [of("a//./b/"), of(""), of("/a"), of("~a"), of("./~")],
            ["/w/a/b", "/w", "/a", "/w/~a", "/w/~"]
        );
        assert_eq!(of("~/a"), std::env::home_dir().unwrap().join("a"));
    }
}
