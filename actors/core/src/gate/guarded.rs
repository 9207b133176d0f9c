//! The files that need a question even in a folder that a being may use: those that other programs run or obey
//! unasked, and those that usually hold credentials.
//!
//! A pattern is the last steps of a path, and includes everything below it. `*` stands for the start or the end of
//! a name. Letter case is ignored, as some file systems ignore it.

use std::{ffi::OsStr, path::Path};

use silica_events::{Access, ApprovalReason};

/// What other programs run or obey unasked.
const OBEYED: &str = "
    .gitconfig .gitmodules .config/git .githooks .husky .pre-commit-config.yaml lefthook.yml .lefthook.yml
    .hg/hgrc .hgrc
    agents.md agents.override.md claude.md claude.local.md gemini.md skill.md copilot-instructions.md
    .agents .claude .claude.json .codex .gemini .cursor .cursorrules .windsurf .windsurfrules .clinerules
    .mcp.json .github/instructions .github/skills .github/workflows .gitlab-ci.yml
    .vscode/tasks.json .vscode/settings.json .vscode/mcp.json .devcontainer
    .profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshrc .zshenv .zprofile .zlogin
    .zlogout .kshrc .cshrc .tcshrc .config/fish .envrc .xinitrc .xprofile .tmux.conf
    .vimrc .exrc .nvim.lua .config/nvim .emacs .emacs.d .dir-locals.el .gdbinit .lldbinit
    .cargo/config .cargo/config.toml .npmrc .yarnrc .yarnrc.yml pip.conf
    .ssh .local/bin .config/autostart .config/systemd .config/environment.d library/launchagents
    etc/profile etc/profile.d etc/crontab etc/cron.d etc/systemd spool/cron";

/// What Git runs or obeys, at any depth of a `.git` folder, since submodules and worktrees have their own.
const OBEYED_IN_GIT: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];

/// What usually holds credentials.
const SENSITIVE: &str = "
    .env .env.* *.env .envrc .netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd .git-credentials .vault-token
    id_rsa* id_dsa* id_ecdsa* id_ed25519* *.pem *.key *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.tfstate
    credentials.json .credentials.json secrets.json secrets.yaml secrets.yml secrets.toml
    .ssh .gnupg .aws .azure .kube .password-store .docker/config.json .cargo/credentials .cargo/credentials.toml
    .config/gcloud .config/gh .codex/auth.json share/keyrings library/keychains .bash_history .zsh_history";

/// The ends of names that look sensitive, but are meant to be shared.
const PUBLIC: [&str; 7] = [".example", ".sample", ".template", ".dist", ".pub", "cacert.pem", "cert.pem"];

/// Whether other programs run or obey what is at a resolved path, so that changing it needs a question.
pub fn is_obeyed(path: &Path) -> bool {
    obeyed_root(path).is_some()
}

/// Whether a resolved path usually holds credentials, so that reading it needs a question.
pub fn is_sensitive(path: &Path) -> bool {
    sensitive_root(path).is_some()
}

/// Whether a guarded path could begin at an entry with this name. It is quick, for a walk through many files.
pub fn could_begin(name: &OsStr) -> bool {
    type Names = (Vec<&'static str>, Vec<&'static str>);
    static NAMES: std::sync::LazyLock<Names> = std::sync::LazyLock::new(|| {
        let last_steps = [OBEYED, SENSITIVE].into_iter().flat_map(parse).filter_map(|mut steps| steps.pop());
        let mut names: Vec<&str> = last_steps.chain(OBEYED_IN_GIT).chain([".git"]).collect();
        names.sort_unstable();
        names.into_iter().partition(|name| name.contains('*'))
    });
    let ((partial, whole), lower) = (&*NAMES, name.as_encoded_bytes().to_ascii_lowercase());
    whole.binary_search_by(|known| known.as_bytes().cmp(&lower)).is_ok()
        || partial.iter().any(|pattern| is(name, pattern))
}

/// Why this access to a path needs a question, if it does.
pub(super) fn demand(path: &Path, access: Access) -> Option<ApprovalReason> {
    let name = |root: &Path| root.to_string_lossy().into_owned();
    match access {
        Access::List => None,
        Access::Read => sensitive_root(path).map(name).map(ApprovalReason::Sensitive),
        // A new `.git`, or a file of that name, brings hooks and a config with it.
        Access::Write if path.file_name().is_some_and(|last| last.eq_ignore_ascii_case(".git")) => {
            Some(ApprovalReason::Obeyed(name(path)))
        }
        Access::Write | Access::Delete => obeyed_root(path).map(name).map(ApprovalReason::Obeyed),
    }
}

fn obeyed_root(path: &Path) -> Option<&Path> {
    static PATTERNS: Patterns = Patterns::new(|| parse(OBEYED));
    let mut in_git = false;
    outermost(path, |steps| {
        let Some(last) = steps.last() else { return false };
        // A branch may be called `config` or `hooks`.
        in_git = is(last, ".git") || (in_git && !is(last, "refs"));
        (in_git && OBEYED_IN_GIT.iter().any(|name| is(last, name)))
            || PATTERNS.iter().any(|pattern| fits(steps, pattern))
    })
}

fn sensitive_root(path: &Path) -> Option<&Path> {
    static PATTERNS: Patterns = Patterns::new(|| parse(SENSITIVE));
    let name = path.file_name()?.as_encoded_bytes();
    let depth = path.iter().count();
    let root = outermost(path, |steps| {
        // A folder is sensitive by its whole name only, and `.env` is also a usual name for Python's packages.
        let counts = |pattern: &[&str]| {
            steps.len() == depth || !pattern.last().is_some_and(|last| last.contains('*') || *last == ".env")
        };
        PATTERNS.iter().any(|pattern| fits(steps, pattern) && counts(pattern))
    });
    root.filter(|_| !PUBLIC.iter().any(|end| ends_with(name, end)))
}

type Patterns = std::sync::LazyLock<Vec<Vec<&'static str>>>;

fn parse(patterns: &'static str) -> Vec<Vec<&'static str>> {
    patterns.split_whitespace().map(|pattern| pattern.split('/').collect()).collect()
}

/// The shortest start of a path whose steps pass `test`.
fn outermost<'a>(path: &'a Path, mut test: impl FnMut(&[&'a OsStr]) -> bool) -> Option<&'a Path> {
    let steps: Vec<&OsStr> = path.iter().collect();
    let length = (1..=steps.len()).find(|&length| test(steps.split_at(length).0))?;
    path.ancestors().nth(steps.len() - length)
}

fn fits(steps: &[&OsStr], pattern: &[&str]) -> bool {
    pattern.len() <= steps.len()
        && steps.iter().rev().zip(pattern.iter().rev()).all(|(step, pattern)| is(step, pattern))
}

fn is(step: &OsStr, pattern: &str) -> bool {
    let name = step.as_encoded_bytes();
    match pattern.as_bytes() {
        [b'*', ..] => ends_with(name, pattern.trim_start_matches('*')),
        [start @ .., b'*'] => name.get(..start.len()).is_some_and(|found| found.eq_ignore_ascii_case(start)),
        whole => name.eq_ignore_ascii_case(whole),
    }
}

fn ends_with(name: &[u8], end: &str) -> bool {
    let found = name.len().checked_sub(end.len()).and_then(|start| name.get(start..));
    found.is_some_and(|found| found.eq_ignore_ascii_case(end.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guarded_paths_are_known_by_their_last_steps() {
        let obeyed = "/r/.git/hooks/pre-commit /r/.git/config /r/.git/modules/a/hooks/x /r/a/AGENTS.md \
            /r/Claude.MD /r/.claude/skills/a/run.sh /r/skills/a/SKILL.md /h/.zshrc /r/.cargo/config.toml";
        let sensitive = "/r/.env /r/a/.env.local /r/prod.env /r/id_ed25519 /r/tls/server.KEY /h/.aws/config";
        let plain = "/r/.git /r/.git/index /r/.git/refs/heads/config /r/src/hooks/a.js /r/config /r/.gitignore \
            /r/.env.example /r/id_rsa.pub /r/.env/lib/a.py /r/talk.key/slide.png /r/environment.md /";
        for (paths, expected) in
            [(obeyed, (true, false)), (sensitive, (false, true)), (plain, (false, false))]
        {
            for path in paths.split_whitespace().map(Path::new) {
                assert_eq!((is_obeyed(path), is_sensitive(path)), expected, "{path:?}");
            }
        }
        assert_eq!(obeyed_root(Path::new("/r/.git/hooks/a/b")), Some(Path::new("/r/.git/hooks")));
    }
}
