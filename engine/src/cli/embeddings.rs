//! `silica embeddings` turns search by meaning on and off, and says how it stands.

use silica_core::settings::Embeddings;
use silica_tools::config::ReadSetting;

use super::{Outcome, Session, input, progress};
use crate::commands::{DisableEmbeddings, EmbeddingStatus, EnableEmbeddings, ShowEmbeddings};

#[derive(clap::Subcommand, Default)]
pub enum Action {
    /// Say whether search goes by meaning too
    #[default]
    Status,
    /// Search by meaning too; by default this downloads a model of 90 MB, for English
    Enable {
        /// OWNER/MODEL on the model hub, a folder's absolute path, or the endpoint's name for a model
        #[arg(long, value_name = "NAME")]
        model: Option<String>,
        /// Have this profile's endpoint make the embeddings; it is sent every memory, note and message
        #[arg(long, value_name = "NAME")]
        profile: Option<String>,
    },
    /// Search by words alone
    Disable,
}

impl Action {
    pub async fn run(self, session: &Session) -> Outcome {
        let status = match self {
            Self::Status => session.engine.run(ShowEmbeddings {}).await?,
            Self::Enable { model, profile } => {
                progress::run(session, EnableEmbeddings { model, profile }).await?
            }
            Self::Disable => session.engine.run(DisableEmbeddings {}).await?,
        };
        session.out.value(&status, describe)
    }
}

/// Asks in `silica init` whether to download the usual model, unless the user has chosen already.
pub async fn offer(session: &Session) -> Outcome {
    let chosen = session.engine.perform(ReadSetting { key: "embeddings".to_owned() }).await?.value;
    let is_open =
        serde_json::from_value(chosen).is_ok_and(|chosen: Embeddings| chosen == Embeddings::default());
    let question = "Find memories by meaning too? That downloads a model of 90 MB. [y/N] ";
    if cfg!(feature = "local")
        && is_open
        && input::answer(question).await.is_some_and(|answer| answer.starts_with(['y', 'Y']))
    {
        return Action::Enable { model: None, profile: None }.run(session).await;
    }
    Ok(())
}

fn describe(EmbeddingStatus { model, documents, waiting, problem, .. }: &EmbeddingStatus) -> String {
    let standing = match model {
        None => "Search goes by words alone. `silica embeddings enable` adds meaning.".to_owned(),
        Some(model) if *waiting == 0 => format!("Search goes by words and by meaning, with {model}."),
        Some(model) => format!(
            "Search goes by words and by meaning, with {model}. {waiting} of {documents} texts are still to be \
             embedded, which is done while the engine runs."
        ),
    };
    standing
        + &problem.as_ref().map(|problem| format!("\nIt doesn't work now: {problem}")).unwrap_or_default()
}
