//! `silica being`.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use silica_core::{Error, Result};

use super::{
    Session,
    failure::{Failure, Outcome},
    input,
    link::Link,
    output::{self, Style, To},
    table,
};
use crate::commands::CallTool;

const TOOL: &str = "silicon_manager";

#[derive(Default, clap::Subcommand)]
pub enum Action {
    /// List the beings
    #[default]
    List,
    /// Create a being; without --soul or --file, its soul is written in your editor, or read from stdin
    Create {
        /// A name that no other being has
        name: String,
        #[command(flatten)]
        soul: Soul,
    },
    /// Change a being's soul or model; without a flag, the soul opens in your editor
    Edit {
        /// Its name or id
        being: String,
        #[command(flatten)]
        soul: Soul,
        /// The profile of its model, or none for the default one
        #[arg(long, value_name = "PROFILE")]
        model: Option<String>,
    },
    /// Print a being's soul
    Export(Which),
    /// Switch a being's tools off or on, and show which are off
    Tools {
        /// Its name or id
        being: String,
        /// Tools or actions, such as chat,disk.write
        #[arg(long, value_name = "TOOLS", value_delimiter = ',')]
        off: Vec<String>,
        /// Tools or actions to switch on again
        #[arg(long, value_name = "TOOLS", value_delimiter = ',')]
        on: Vec<String>,
    },
    /// Let a being's messages wait
    Pause(Which),
    /// Let a paused being go on
    Resume(Which),
    /// Stop a being for good; its record stays
    Retire(Which),
}

#[derive(clap::Args)]
pub struct Which {
    /// Its name or id
    being: String,
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Soul {
    /// Who it is and how it works, in Markdown
    #[arg(long, value_name = "TEXT")]
    soul: Option<String>,
    /// A file with the soul, or - for stdin
    #[arg(long, alias = "soul-file", value_name = "FILE")]
    file: Option<PathBuf>,
}

impl Soul {
    async fn given(self) -> Result<Option<String>> {
        match self.file {
            Some(file) => input::text(&file).await.map(Some),
            None => Ok(self.soul),
        }
    }
}

impl Action {
    pub async fn run(self, session: &Session) -> Outcome {
        let Session { link, out, .. } = session;
        match self {
            Self::List => {
                let beings = link.list(CallTool::new(TOOL, json!({"action": "list_beings"}))).await?;
                let columns = [("ID", "/id"), ("NAME", "/name"), ("STATUS", "/status"), ("MODEL", "/model")];
                out.list(&beings, "There is no being.", |beings| table::of_items(columns, beings))
            }
            Self::Create { name, soul } => create(session, &name, soul).await,
            Self::Edit { being, soul, model } => edit(session, &being, soul, model).await,
            Self::Export(Which { being }) => export(session, &being).await,
            Self::Tools { being, off, on } => switch(session, &being, off, on).await,
            Self::Pause(which) => which.set_status(session, "pause").await,
            Self::Resume(which) => which.set_status(session, "resume").await,
            Self::Retire(which) => which.set_status(session, "retire").await,
        }
    }
}

impl Which {
    async fn set_status(self, Session { link, out, .. }: &Session, action: &str) -> Outcome {
        let being = link.call(TOOL, json!({"action": action, "being_id": self.being})).await?;
        out.value(&being, |being| {
            format!("{} is {}.", table::cell(&being["name"]), table::cell(&being["status"]))
        })
    }
}

async fn describe(link: &Link, being: &str) -> Result<Value> {
    link.call(TOOL, json!({"action": "get_code", "being_id": being})).await
}

async fn create(session: &Session, name: &str, soul: Soul) -> Outcome {
    let save = async |soul| {
        session.link.call(TOOL, json!({"action": "create_being", "name": name, "soul": soul})).await
    };
    let created = match soul.given().await? {
        Some(soul) => save(soul).await?,
        None if io::stdin().is_terminal() => in_editor(session, &format!("You are {name}.\n"), save).await?,
        None => save(input::text(Path::new("-")).await?).await?,
    };
    session.out.value(&created, |being| {
        format!("Created {} as {}.", table::cell(&being["name"]), table::cell(&being["id"]))
    })
}

async fn edit(session: &Session, being: &str, soul: Soul, model: Option<String>) -> Outcome {
    let link = &session.link;
    let save = async |soul: Option<String>| {
        link.call(TOOL, json!({"action": "update_being", "being_id": being, "soul": soul, "model": model}))
            .await
    };
    let soul = soul.given().await?;
    let saved = if soul.is_some() || model.is_some() {
        save(soul).await?
    } else {
        let before = table::cell(&describe(link, being).await?["soul"]);
        let save_edit = async |soul: String| match describe(link, being).await? {
            now if soul.trim() == before.trim() => Ok(now),
            now if now["soul"] != before => Err(Error::conflict("the soul was changed while you edited it")),
            _ => save(Some(soul)).await,
        };
        in_editor(session, &before, save_edit).await?
    };
    session.out.value(&saved, |being| format!("Saved {}.", table::cell(&being["name"])))
}

/// Lets the user edit a text, and saves it. If that fails, their work is kept in a file.
async fn in_editor(
    session: &Session,
    text: &str,
    save: impl AsyncFnOnce(String) -> Result<Value>,
) -> Outcome<Value> {
    let named = ["VISUAL", "EDITOR"]
        .iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|name| !name.trim().is_empty());
    let editor = named.or_else(|| io::stdin().is_terminal().then(|| "vi".to_owned()));
    let editor =
        editor.ok_or_else(|| Failure::Usage("there is no editor; set EDITOR, or give --file".to_owned()))?;
    // Editing can take long, and others may want the home meanwhile.
    session.link.close(session.signals.stop()).await?;
    let (_, file) = tempfile::Builder::new()
        .prefix("soul-")
        .suffix(".md")
        .tempfile()?
        .keep()
        .map_err(|error| error.error)?;
    std::fs::write(&file, text)?;
    let edit = async {
        // The variable is a command line, as in `code --wait`; the path stays an argument.
        let mut shell = tokio::process::Command::new("/bin/sh");
        let ended = shell.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(&file).status().await;
        match ended.map_err(|error| Error::failed(format!("can't start the editor: {error}")))? {
            status if status.success() => save(input::text(&file).await?).await,
            status => Err(Error::failed(format!("the editor failed ({status}), so nothing was changed"))),
        }
    };
    match edit.await {
        Ok(saved) => Ok(std::fs::remove_file(&file).map(|()| saved)?),
        Err(error) => {
            Err(Error { message: format!("{error}; your text is in {}", file.display()), ..error }.into())
        }
    }
}

async fn export(Session { link, out, .. }: &Session, being: &str) -> Outcome {
    let being = describe(link, being).await?;
    let soul = table::cell(&being["soul"]);
    let soul = soul.trim_end_matches('\n');
    match (out.json, To::Stdout.is_terminal()) {
        (true, _) => output::json(&being),
        (false, true) => To::Stdout.line(Style::Plain, soul),
        (false, false) => To::Stdout.write_verbatim(&format!("{soul}\n")),
    }
}

async fn switch(
    Session { link, out, .. }: &Session,
    being: &str,
    off: Vec<String>,
    on: Vec<String>,
) -> Outcome {
    let being = if off.is_empty() && on.is_empty() {
        describe(link, being).await?
    } else {
        link.call(TOOL, json!({"action": "update_being", "being_id": being, "tools": {"off": off, "on": on}}))
            .await?
    };
    out.value(&being, |being| match table::cell(&being["tools_off"]).as_str() {
        "" => "No tool is off.".to_owned(),
        off => format!("Off: {off}"),
    })
}
