//! `silica secret` stores, lists and removes secrets.

use silica_core::secrets::{SHORTEST_MASKED_CHARS, check_name};

use super::{Failure, Outcome, Session, forget, input, output, table::cell};
use crate::commands::{ListSecrets, RemoveSecret, SetSecret};

#[derive(Default, clap::Subcommand)]
pub enum Action {
    /// Store a secret; its value is read from a hidden prompt, or from stdin
    Set {
        /// Such as OPENAI_API_KEY
        name: String,
        /// A host or URL to which beings may send it in a header, without seeing it; may be repeated
        #[arg(long = "host", value_name = "HOST")]
        hosts: Vec<String>,
        /// This catches a value on the command line, so that the error doesn't repeat it.
        #[arg(hide = true)]
        value: Vec<String>,
    },
    /// List the names of the stored secrets
    #[default]
    List,
    /// Remove a stored secret
    Remove {
        /// Its name
        name: String,
    },
}

impl Action {
    pub async fn run(self, session: &Session) -> Outcome {
        let Session { engine, out, .. } = session;
        match self {
            Self::Set { name, value, .. } if name.contains('=') || !value.is_empty() => Err(Failure::Usage(
                "a value on the command line can be seen by other processes; \
                 give only the name, and type the value or pipe it in"
                    .to_owned(),
            )),
            Self::Set { name, hosts, .. } => set(session, name, hosts).await,
            Self::List => {
                let secrets = engine.run(ListSecrets {}).await?.items;
                out.table(&secrets, "No secret is stored.", ["NAME", "KEY OF", "SENT TO"], |secret| {
                    [cell(&secret.name), cell(&secret.profiles), cell(&secret.hosts)]
                })
            }
            Self::Remove { name } => out
                .value(&engine.run(RemoveSecret { name: name.clone() }).await?, |_| {
                    format!("Removed {name}.")
                }),
        }
    }
}

async fn set(session: &Session, name: String, hosts: Vec<String>) -> Outcome {
    check_name(&name)?;
    let value = input::secret(&format!("Value of {name} (not shown): ")).await?;
    let hosts = (!hosts.is_empty()).then_some(hosts);
    let set = session.engine.run(SetSecret { name, value: value.clone(), hosts }).await?;
    if !set.masked {
        let warning = format!(
            "It has fewer than {SHORTEST_MASKED_CHARS} characters or is a well-known stand-in, so it is not masked in text."
        );
        output::warn(&warning);
    }
    if set.outranked {
        output::warn(&format!("The variable {} is set too, and is used instead.", set.name));
    }
    session.out.value(&set, |set| format!("Stored {}.", set.name))?;
    if set.masked { forget::offer(session, value).await } else { Ok(()) }
}
