//! The settings, and the first-run page.

use std::collections::BTreeMap;

use askama::Template;
use serde_json::{Map, Value};
use silica_core::settings::{
    ENVIRONMENT_PROFILE, HEADERS, LOCAL_PROFILE, PROFILES, Profile, Source, describe, reference,
};
use silica_events::Dialect;
use silica_tools::config::{ListSettings, SettingView, UnsetSetting, WriteSetting};

use crate::{
    commands::{
        AddMcpServer, AddSkills, BackupSchedule, BeginMcpLogin, Command, DisableEmbeddings, Doctor,
        EmbeddingStatus, EnableEmbeddings, FinishMcpLogin, Init, ListBackups, ListMcpServers, ListModels,
        ListSecrets, ListSkills, McpServer, RemoveMcpServer, RemoveSecret, RemoveSkill, Secret, SetSecret,
        ShowEmbeddings, Skills,
    },
    console::{
        context::{PageContext, PageResult},
        html, send,
    },
};

#[derive(Template)]
#[template(path = "welcome.html")]
struct Welcome {
    page: PageContext,
    profiles: BTreeMap<String, Profile>,
}

pub async fn welcome(page: PageContext) -> PageResult {
    let profiles = page.settings(PROFILES).await?;
    page.frame("welcome", "Welcome").show(Welcome { page, profiles }).await
}

#[derive(Template)]
#[template(path = "settings.html")]
struct SettingsPage {
    page: PageContext,
    profiles: BTreeMap<String, Profile>,
    settings: Vec<SettingView>,
    descriptions: BTreeMap<String, String>,
    secrets: Vec<Secret>,
    servers: Vec<McpServer>,
    skills: Skills,
    embeddings: EmbeddingStatus,
    backups: silica_core::Result<BackupSchedule>,
}

impl SettingsPage {
    fn group(&self, group: &str) -> Vec<&SettingView> {
        self.settings
            .iter()
            .filter(|it| it.key.split_once('.').map_or("", |(first, _)| first) == group)
            .collect()
    }

    /// Every setting of a profile, the unset ones too, and then its headers.
    fn of_profile(&self, name: &str, profile: &Profile) -> Vec<SettingView> {
        let fields: Map<_, _> =
            serde_json::to_value(profile).and_then(serde_json::from_value).unwrap_or_default();
        let headers =
            profile.headers.iter().map(|(name, value)| (format!("{HEADERS}.{name}"), value.clone().into()));
        let setting = |(field, value): (String, Value)| {
            let key = format!("{PROFILES}.{name}.{field}");
            let source =
                self.settings.iter().find(|it| it.key == key).map_or(Source::Default, |it| it.source);
            SettingView { key, value, source }
        };
        fields.into_iter().filter(|(field, _)| field != HEADERS).chain(headers).map(setting).collect()
    }

    fn embeds_with(&self, profile: &str) -> bool {
        self.settings.iter().any(|it| it.key == "embeddings.profile" && it.value == profile)
    }

    fn describe(&self, key: &str) -> String {
        self.descriptions.get(key).cloned().or_else(|| describe(key)).unwrap_or_default().replace('`', "")
    }
}

pub async fn page(page: PageContext) -> PageResult {
    let (profiles, secrets) = (page.settings(PROFILES).await?, page.engine.run(ListSecrets {}).await?.items);
    let settings = page.engine.perform(ListSettings::default()).await?.items;
    let descriptions = reference().into_iter().map(|row| (row.key, row.description)).collect();
    let servers = page.engine.run(ListMcpServers { no_start: true }).await?.items;
    let skills = page.engine.run(ListSkills::default()).await?;
    let backups = page.engine.run(ListBackups {}).await;
    let embeddings = page.engine.run(ShowEmbeddings {}).await?;
    page.frame("settings", "Settings")
        .show(SettingsPage {
            page,
            profiles,
            settings,
            descriptions,
            secrets,
            servers,
            skills,
            embeddings,
            backups,
        })
        .await
}
