//! `silica channels` connects, lists and removes the bots on chat services.

use super::{Outcome, Session, input, table::cell};
use crate::commands::{AddChannel, ChannelView, ListChannels, RemoveChannel, SecretValue};

#[derive(Default, clap::Subcommand)]
pub enum Action {
    /// Connect a bot, and print its pairing code; its token is read from a hidden prompt, or from stdin
    Add {
        /// Its service
        #[arg(ignore_case = true, value_parser = kinds())]
        kind: String,
        /// The base URL of the API; for Matrix, the homeserver's
        #[arg(long)]
        url: Option<String>,
        /// The being that gets the messages [default: curator]
        #[arg(long, value_name = "B")]
        being: Option<String>,
        /// The token, instead of the prompt; other processes can see it here
        #[arg(long)]
        token: Option<String>,
    },
    /// List the channels, with their pairing codes and problems
    #[default]
    List,
    /// Remove a channel and its token
    Remove {
        /// Its id, its bot's name or its service
        id: String,
    },
}

fn kinds() -> clap::builder::PossibleValuesParser {
    clap::builder::PossibleValuesParser::new(silica_executors::channels::KINDS.iter().map(|kind| kind.name))
}

impl Action {
    pub async fn run(self, Session { engine, out, .. }: &Session) -> Outcome {
        match self {
            Self::Add { kind, url, being, token } => {
                let token = match token {
                    Some(token) => SecretValue(token),
                    None => input::secret("The bot's token (not shown): ").await?,
                };
                out.value(&engine.run(AddChannel { kind, token, url, being }).await?, next_steps)
            }
            Self::List => {
                let (all, none) = (engine.run(ListChannels {}).await?.items, "There is no channel.");
                out.table(&all, none, ["ID", "KIND", "BOT", "BEING", "USER", "PAIR WITH", "PROBLEM"], |it| {
                    let pair = it.code.as_ref().map(|code| format!("/pair {code}"));
                    let (id, kind, bot, being) =
                        (cell(&it.id), cell(&it.kind), cell(&it.bot), cell(&it.being));
                    [id, kind, bot, being, cell(&it.user), cell(&pair), cell(&it.problem)]
                })
            }
            Self::Remove { id } => {
                out.value(&engine.run(RemoveChannel { id: id.clone() }).await?, |_| format!("Removed {id}."))
            }
        }
    }
}

fn next_steps(
    ChannelView { id, bot, being, user, code, pairing_link, listening, .. }: &ChannelView,
) -> String {
    let mut lines = vec![format!("{bot} is {id}, and talks to {being}.")];
    lines.extend(user.iter().map(|user| format!("It is still paired with {user}.")));
    lines.extend((!listening).then(|| "It answers while `silica serve` runs.".to_owned()));
    lines.extend(code.iter().map(|code| {
        format!(
            "Within a day, send it this in a private chat without end-to-end encryption:\n\n  /pair {code}\n"
        )
    }));
    lines.extend(pairing_link.iter().map(|link| format!("Or open {link}")));
    lines.join("\n")
}
