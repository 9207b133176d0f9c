//! What a being's commands are given.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The settings under `shell.`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shell {
    /// The engine's environment variables that commands get too. Secrets are never passed.
    pub variables: Vec<String>,
    /// What every command may read and run: the system and the toolchains. `~` is the user's home folder,
    /// and `$NAME` at the start a variable.
    pub readable: Vec<String>,
    /// Whether commands are confined where the system can. If not, the user is asked about each.
    pub sandbox: bool,
}

impl Default for Shell {
    fn default() -> Self {
        let words = |text: &str| text.split_whitespace().map(str::to_owned).collect();
        Self {
            variables: words(
                "PATH HOME USER LANG LC_ALL TZ CARGO_HOME RUSTUP_HOME GOROOT JAVA_HOME PYENV_ROOT VIRTUAL_ENV",
            ),
            readable: words(
                "/bin /etc /lib /lib64 /nix /opt /sbin /sys /usr ~/.cargo/bin ~/.cargo/config.toml ~/.cargo/git \
                 ~/.cargo/registry ~/.gitconfig ~/.local/bin ~/.local/lib ~/.nvm ~/.pyenv ~/.rustup ~/.sdkman ~/go \
                 ~/.config/git/attributes ~/.config/git/config ~/.config/git/ignore ~/.local/share/uv/python \
                 $CARGO_HOME/bin $CARGO_HOME/config.toml $CARGO_HOME/git $CARGO_HOME/registry $RUSTUP_HOME \
                 $GOROOT $JAVA_HOME $PYENV_ROOT $VIRTUAL_ENV",
            ),
            sandbox: true,
        }
    }
}
