//! The question with which `silica chat` offers to open the repository that it is started in.

use std::path::PathBuf;

use silica_events::PermissionType;

use super::{Failure, connection::Connection, input, output, plain};
use crate::commands::{Grant, ListRemembered};

/// Returns the repository's folder if the user opens it, and grants the commands that they chose to allow there.
pub async fn offer(engine: &Connection, being: &str) -> Result<Option<PathBuf>, Failure> {
    let Some(root) = find().await else { return Ok(None) };
    let dir = root.to_string_lossy().into_owned();
    let is_granted = engine.run(ListRemembered {}).await?.items.iter().any(|answer| {
        let is_every_command =
            answer.scope.permission_type == PermissionType::Command && answer.scope.resource == "*";
        answer.allow
            && is_every_command
            && answer.being.eq_ignore_ascii_case(being)
            && answer.terms.dir.as_ref() == Some(&dir)
    });
    let (choices, keys) = match is_granted {
        true => ("  y  yes; confined commands run there unasked, as you allowed before\n  n  no", "[Y/n]"),
        false => (
            "  y  yes, and from now on let commands run there unasked, if they are in the sandbox\n  \
               f  yes, but ask about each command\n  n  no",
            "[Y/f/n]",
        ),
    };
    input::discard_typed();
    let question = format!(
        "Open {being} in {}, to read and change files there?\n{choices}\n{keys} ",
        plain::exact(&dir)
    );
    let Some(answer) = input::answer(&question).await else { return Ok(None) };
    match answer.to_lowercase().as_str() {
        "" | "y" | "yes" if is_granted => {}
        "" | "y" | "yes" => {
            let granted = engine.run(Grant { dir: Some(dir), ..Grant::new(being, "command", "*") }).await?;
            output::hint(&format!(
                "`{} approvals revoke {}` brings the questions back.",
                engine.command_line(),
                granted.id
            ));
        }
        "f" => {}
        _ => return Ok(None),
    }
    Ok(Some(root))
}

async fn find() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let find = move || Ok(here.ancestors().find(|folder| folder.join(".git").exists()).map(PathBuf::from));
    let root = silica_core::blocking::blocking(find).await.ok()??;
    // A dotfiles repository would open the user's whole home folder.
    (!std::env::home_dir().is_some_and(|home| home.starts_with(&root))).then_some(root)
}
