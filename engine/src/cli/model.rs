//! `/model` in `chat` shows the model profiles, or gives a being one of them.

use silica_core::settings::PROFILES;
use silica_tools::{
    config::ReadSetting,
    silicon_manager::{GetBeing, UpdateBeing},
};

use super::{Outcome, Session, output, table};
use crate::commands::DefaultModel;

/// `wanted` is a profile's name, the name of a profile's model, or `default`. If it is empty, this lists them.
pub async fn choose(Session { engine, .. }: &Session, being: &str, wanted: &str) -> Outcome {
    let profiles = engine.perform(ReadSetting { key: PROFILES.to_owned() }).await?.value;
    let models = profiles
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, it)| (name.clone(), table::cell(&it["Model"])));
    let mut models: Vec<(String, String)> = models.collect();
    if !wanted.is_empty() {
        let named = models.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        let model = match named.or(models.iter().find(|(_, model)| model == wanted)) {
            Some((profile, _)) => profile,
            None if wanted == "default" => "none",
            None => wanted,
        };
        let (being_id, model) = (Some(being.to_owned()), Some(model.to_owned()));
        engine.perform(UpdateBeing { being_id, model, ..UpdateBeing::default() }).await?;
    }
    let default = engine.run(DefaultModel {}).await?;
    models.retain(|(name, _)| *name != default.profile);
    models.insert(0, (default.profile.clone(), default.model.unwrap_or_default()));
    let own = engine.perform(GetBeing { being_id: being.to_owned() }).await?.being.model;
    let own = own.unwrap_or(default.profile);
    if wanted.is_empty() {
        let mark = |name: &str| if name == own { "in use" } else { "" }.to_owned();
        table::print(
            ["PROFILE", "MODEL", ""],
            models.iter().map(|(name, model)| [name.clone(), model.clone(), mark(name)]),
        )?;
        output::hint("/model NAME chooses one, and `silica init` adds one.");
    } else {
        output::hint(&format!("{being} now uses the profile {own}, in all its conversations and tasks."));
    }
    Ok(())
}
