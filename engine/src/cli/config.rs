//! `silica config`.

use serde_json::{Number, Value, json};

use super::{
    Session,
    failure::Outcome,
    output::{self, Style},
    table,
};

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
    pub async fn run(self, Session { link, out, .. }: &Session) -> Outcome {
        match self {
            Self::List { group } => {
                let settings = link.call("config", json!({"action": "list", "key": group})).await?;
                let columns = [("KEY", "/key"), ("FROM", "/source"), ("VALUE", "/value")];
                let settings = settings["items"].as_array().map_or(&[][..], Vec::as_slice);
                out.list(settings, "Nothing is set there.", |settings| table::of_items(columns, settings))
            }
            Self::Get { key } => {
                let setting = link.call("config", json!({"action": "read", "key": key})).await?;
                out.value(&setting, |setting| match &setting["value"] {
                    group @ Value::Object(_) => format!("{group:#}"),
                    value => table::cell(value),
                })
            }
            Self::Set { key, value } => {
                // Only a number that is spelled as JSON would: a model may be called 1.10.
                let number = value.parse::<Number>().ok().filter(|number| number.to_string() == value);
                let value = number.map_or(Value::String(value), Value::Number);
                let set = link.call("config", json!({"action": "write", "key": key, "value": value})).await?;
                set["note"].as_str().into_iter().for_each(|note| output::note(Style::Warning, note));
                out.value(&set, |set| format!("{} = {}", table::cell(&set["key"]), set["value"]))
            }
            Self::Unset { key } => {
                let unset = link.call("config", json!({"action": "unset", "key": key})).await?;
                out.value(&unset, |unset| format!("{} is unset.", table::cell(&unset["key"])))
            }
        }
    }
}
