//! The part of `silica init` that sets up web search.

use silica_core::settings::SearchService;
use silica_tools::config::{ReadSetting, WriteSetting};

use super::{Outcome, Session, Style, input, output};
use crate::commands::{ListSecrets, SecretValue, SetSecret};

const SETTING: &str = "web.search";

/// Asks for a service, unless one is set up.
pub async fn offer(session: &Session) -> Outcome {
    if !session.engine.perform(ReadSetting { key: SETTING.to_owned() }).await?.value.is_null() {
        return Ok(());
    }
    output::note(
        Style::Plain,
        "Beings can search the web through Brave or Tavily, with a key, or through a SearXNG.",
    );
    let question = "Web search (brave, tavily or a SearXNG's URL; Enter for none): ";
    while let Some(service) = input::answer(question).await.filter(|answer| !answer.is_empty()) {
        match SearchService::parse(&service) {
            Ok(_) => return set_up(session, service, false).await,
            Err(error) => output::warn(&error.message),
        }
    }
    Ok(())
}

/// Sets the service. Its key comes from stdin with `reads_key`, or else from the environment or the terminal.
pub async fn set_up(Session { engine, out, .. }: &Session, service: String, reads_key: bool) -> Outcome {
    if let Some(name) = SearchService::parse(&service)?.secret() {
        let is_stored = engine.run(ListSecrets {}).await?.items.iter().any(|secret| secret.name == name);
        let mut key = input::variable(name).map(SecretValue);
        if reads_key || (key.is_none() && !is_stored && input::is_interactive()) {
            key = Some(input::secret("Its key (not shown): ").await?);
        }
        match key.filter(|key| !key.0.trim().is_empty()) {
            Some(key) => drop(engine.run(SetSecret::new(name, key.0)).await?),
            None if is_stored => {}
            None => output::warn(&format!("No key is stored yet; `silica secret set {name}` stores it.")),
        }
    }
    let changed = engine.perform(WriteSetting::new(SETTING, service.clone())).await?;
    out.value(&changed, |_| format!("Beings now search the web with {service}."))
}
