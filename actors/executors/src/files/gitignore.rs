//! Which paths Git ignores. A `.gitignore` counts also where there is no repository yet.

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use super::nofollow;

pub(super) const GIT: &str = ".git";
pub(super) const GITIGNORE: &str = ".gitignore";
const MAX_RULES_BYTES: u64 = 1 << 20;

/// The rules for the entries of one folder. Each file of rules is read when it is first needed.
#[derive(Clone, Default)]
pub(super) struct IgnoreRules(Option<Arc<Level>>);

struct Level {
    folder: PathBuf,
    is_repository: bool,
    above: IgnoreRules,
    patterns: OnceLock<Gitignore>,
}

impl IgnoreRules {
    /// The rules that reach `root` from above, up to its repository or else the `working` folder. There are
    /// none if they ignore `root` itself, since someone asked for that folder by name.
    pub fn above(root: &Path, working: &Path) -> Self {
        let has = |folder: &Path, name| folder.join(name).symlink_metadata().is_ok();
        let top = root.ancestors().find(|folder| has(folder, GIT)).unwrap_or(working);
        let folders = Vec::from_iter(root.ancestors().take_while(|folder| folder.starts_with(top)));
        let mut rules = Self::default();
        for (folder, child) in folders.iter().skip(1).zip(&folders).rev() {
            rules = rules.within(folder, |name| has(folder, name));
            if rules.ignores(child, true) {
                rules = Self::default();
            }
        }
        rules
    }

    /// The rules inside `folder`, which `has` these names.
    pub fn within(&self, folder: &Path, has: impl Fn(&'static str) -> bool) -> Self {
        let is_repository = has(GIT);
        if !is_repository && !has(GITIGNORE) {
            return self.clone();
        }
        let above = if is_repository { Self::default() } else { self.clone() };
        Self(Some(Arc::new(Level {
            folder: folder.to_owned(),
            is_repository,
            above,
            patterns: OnceLock::new(),
        })))
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let levels = std::iter::successors(self.0.as_deref(), |level| level.above.0.as_deref());
        let mut matches =
            levels.map(|level| level.patterns.get_or_init(|| level.read()).matched(path, is_folder));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }
}

impl Level {
    /// Later patterns win, as in Git. A file that can't be read and a faulty pattern are skipped.
    fn read(&self) -> Gitignore {
        let mut files = Vec::new();
        if self.is_repository {
            files.extend(gitconfig_excludes_path().and_then(|path| path.canonicalize().ok()));
            files.push(self.folder.join(GIT).join("info/exclude"));
        }
        files.push(self.folder.join(GITIGNORE));
        let mut builder = GitignoreBuilder::new(&self.folder);
        for (file, _) in files.iter().flat_map(|path| nofollow::file(path)) {
            let mut bytes = Vec::new();
            let _ = file.take(MAX_RULES_BYTES).read_to_end(&mut bytes);
            for line in encoding_rs::UTF_8.decode(&bytes).0.lines() {
                let _ = builder.add_line(None, line);
            }
        }
        builder.build().unwrap_or_else(|_| Gitignore::empty())
    }
}
