//! The settings, and the first-run page.

use std::collections::BTreeMap;

use serde_json::json;
use silica_core::{
    Result,
    settings::{PROFILES, reference},
};

use super::{Page, Visit};
use crate::commands::ListSecrets;

pub async fn welcome(mut visit: Visit) -> Page {
    offer_profiles(&mut visit).await?;
    visit.show("welcome").await
}

pub async fn page(mut visit: Visit) -> Page {
    offer_profiles(&mut visit).await?;
    let meanings: BTreeMap<_, _> = reference().into_iter().map(|row| (row.key, row.description)).collect();
    visit.set("meanings", meanings);
    visit.set("settings", &visit.look("config", json!({"action": "list"})).await?["items"]);
    visit.set("secrets", visit.run(ListSecrets {}).await?.items);
    visit.show("settings").await
}

pub async fn offer_profiles(visit: &mut Visit) -> Result<()> {
    visit.set("profiles", &visit.look("config", json!({"action": "read", "key": PROFILES})).await?["value"]);
    Ok(())
}
