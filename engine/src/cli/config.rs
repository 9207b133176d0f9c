//! `silica config` reads and changes settings.

use serde_json::{Number, Value};
use silica_tools::config::{ListSettings, ReadSetting, UnsetSetting, WriteSetting};

use super::{Outcome, Session, output, table::cell};

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the settings, and where each has its value from
    List {
        /// Only this group, such as budgets or AIClients.Ollama
        group: Option<String>,
    },
    /// Print one setting or group
    #[command(alias = "read")]
    Get {
        /// Dotted, in any letter case, such as limits.chat_rounds
        key: String,
    },
    /// Change a setting, at once and for good
    #[command(alias = "write")]
    Set {
        /// Dotted, in any letter case, such as limits.chat_rounds
        key: String,
        /// Its new value; never a key, which `silica secret set` stores
        #[arg(allow_negative_numbers = true)]
        value: String,
    },
    /// Take back what was set for a setting or a group
    Unset {
        /// Dotted, in any letter case
        key: String,
    },
}

impl Default for Action {
    fn default() -> Self {
        Self::List { group: None }
    }
}

impl Action {
    pub async fn run(self, Session { engine, out, .. }: &Session) -> Outcome {
        match self {
            Self::List { group } => {
                let settings = engine.perform(ListSettings { key: group }).await?.items;
                out.table(&settings, "Nothing is set there.", ["KEY", "FROM", "VALUE"], |setting| {
                    [cell(&setting.key), cell(&setting.source), cell(&setting.value)]
                })
            }
            Self::Get { key } => out.value(&engine.perform(ReadSetting { key }).await?, |setting| {
                if setting.value.is_object() { format!("{:#}", setting.value) } else { cell(&setting.value) }
            }),
            Self::Set { key, value } => {
                // A value is a number only if JSON spells it the same way, because a model may be called 1.10.
                let number = value.parse::<Number>().ok().filter(|number| number.to_string() == value);
                let value = number.map_or(Value::String(value), Value::Number);
                let set = engine.perform(WriteSetting { key, value, as_of: None }).await?;
                set.note.iter().for_each(|note| output::warn(note));
                out.value(&set, |set| format!("{} = {}", set.key, set.value))
            }
            Self::Unset { key } => out.value(&engine.perform(UnsetSetting { key }).await?, |unset| {
                format!("{} is unset.", unset.key)
            }),
        }
    }
}
