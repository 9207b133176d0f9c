//! The `config` tool: reading and changing settings.

#![expect(missing_docs, reason = "a doc comment on an argument is sent to models")]

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use silica_core::{
    Core, Error, Result, actions,
    gate::PermissionRequest,
    secrets::{self, PLACEHOLDER_START},
    settings::{self, Change, ENVIRONMENT_PROFILE, PROFILES, Profile, Source, Sources, Written},
    text,
    tool::{Actions, Call, CrashKind, Output, Request, Spec, Tool},
};
use silica_events::{JsonText, Permission, PermissionType, Seq, Stream};
use silica_features::page::Paged;

const HOW_KEYS_ARE_SET: &str = "a key or password is never a setting, nor part of a URL: \
    store it with `silica secret set NAME`, and write NAME to the profile's ApiKey, or {{secret:NAME}} in a header";
/// The name in the placeholder that replaces a key in a call's arguments.
const NOT_KEPT: &str = "NOT_KEPT";

pub(crate) struct ConfigTool;

/// A key and its new value. `None` unsets it.
type Write = (String, Option<Value>);

actions! {
    pub(crate) enum ConfigAction for "config" {
        Read(ReadSetting),
        Write(WriteSetting),
        Unset(UnsetSetting),
        List(ListSettings),
        GetAiConfig(GetProfile),
        SetAiConfig(SetProfile),
    }
}

#[async_trait]
impl Tool for ConfigTool {
    type Arguments = ConfigAction;

    fn spec(&self) -> Spec {
        Spec::new("config", "Read and change settings: models, limits, budgets.").curator_only().keywords(
            "config setting model profile endpoint limit budget einstellung konfigur 设置 配置 模型",
        )
    }

    fn crash_kind(&self, action: &ConfigAction) -> CrashKind {
        action.crash_kind()
    }

    fn redact(&self, arguments: &mut Value) -> bool {
        arguments.as_object_mut().is_some_and(hide_keys)
    }

    async fn run(&self, call: &Call, action: ConfigAction) -> Result<Output> {
        action.run(call).await
    }
}

/// Reads a setting, or a group of settings as one object.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ReadSetting {
    /// Dotted, such as budgets.day_tokens.
    pub key: String,
}

impl Request for ReadSetting {
    type View = SettingDetails;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, (key, value)) = (call.core(), call.core().settings()?.get(&self.key)?);
        let description = settings::describe(&key);
        let source = description.is_some().then(|| core.sources().source(core, &key)).transpose()?;
        Output::of(SettingDetails { source, key, value, description })
    }
}

/// Writes a setting.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct WriteSetting {
    pub key: String,
    pub value: Value,
    /// Optional: an event, since which no setting may have changed.
    #[schemars(with = "Option<u64>")]
    pub as_of: Option<Seq>,
}

impl WriteSetting {
    /// Writes the value whatever is there now.
    pub fn new(key: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { key: key.into(), value: value.into(), as_of: None }
    }
}

impl Request for WriteSetting {
    type View = ChangedSetting;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let only = |mut items: Vec<ChangedSetting>| items.pop().unwrap_or_default();
        change(call, "write", vec![(self.key, Some(self.value))], self.as_of, only).await
    }
}

/// Removes what was written to a setting or a group. A profile is removed with its last setting.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UnsetSetting {
    pub key: String,
}

impl Request for UnsetSetting {
    type View = UnsetSettings;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (key, _) = call.core().settings()?.get(&self.key)?;
        let writes: Vec<Write> = call.core().entity::<Written>(()).read(|written| {
            written.keys().filter(|own| is_within(own, &key)).map(|own| (own.to_owned(), None)).collect()
        })?;
        if writes.is_empty() {
            return Err(Error::conflict(format!(
                "nothing was written to {key}; what config.toml, a variable or a flag sets must be changed there"
            )));
        }
        change(call, "unset", writes, None, |items| UnsetSettings { key, items }).await
    }
}

/// Lists the settings of a group, or all settings, without those that a profile leaves unset.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListSettings {
    pub key: Option<String>,
}

impl Request for ListSettings {
    type View = Paged<SettingView>;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, settings) = (call.core(), call.core().settings()?);
        let group = self.key.map(|group| settings.get(&group)).transpose()?.map(|(group, _)| group);
        let mut items = Vec::new();
        for (key, value) in settings.entries() {
            let is_wanted = group.as_ref().is_none_or(|group| is_within(&key, group));
            if is_wanted && !(value.is_null() && is_within(&key, PROFILES)) {
                items.push(SettingView { source: core.sources().source(core, &key)?, key, value });
            }
        }
        Output::of(Paged { items, next: None })
    }
}

/// Reads a model profile, or the default one.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct GetProfile {
    pub profile: Option<String>,
}

impl Request for GetProfile {
    type View = ProfileView;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, settings) = (call.core(), call.core().settings()?);
        let (default, picked_because) = core.models().default_profile(core, &settings);
        let (name, profile) = core.models().find(&settings, self.profile.as_ref().unwrap_or(&default))?;
        let default = text::same_name(&name, &default);
        let mut fields = json!(profile).as_object().cloned().unwrap_or_default();
        fields.retain(|_, value| !value.is_null());
        Output::of(ProfileView {
            profile: name,
            default,
            picked_because: picked_because.filter(|_| default),
            url: profile.url.clone(),
            model: profile.model.clone(),
            api_key: profile.api_key.clone(),
            has_key: profile.api_key.as_ref().is_some_and(|secret| core.secrets.has(secret)),
            settings: fields,
            profiles: settings.profiles.keys().cloned().collect(),
        })
    }
}

/// Creates or changes a model profile.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SetProfile {
    pub profile: Option<String>,
    pub url: Option<String>,
    pub model: Option<String>,
    /// A secret's name, never the key.
    pub api_key: Option<String>,
    pub provider: Option<String>,
    #[schemars(range(min = 1))]
    pub context_tokens: Option<u32>,
    /// More, such as InputPrice.
    pub settings: Option<Map<String, Value>>,
    /// Make it the default.
    pub default: Option<bool>,
}

impl Request for SetProfile {
    type View = ChangedProfile;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (profile, writes) = self.writes(call.core())?;
        change(call, "set_ai_config", writes, None, |items| ChangedProfile { profile, items }).await
    }
}

impl SetProfile {
    /// The profile that is meant, and the writes to it.
    fn writes(self, core: &Core) -> Result<(String, Vec<Write>)> {
        let settings = core.settings()?;
        let name = match (self.profile, core.models().default_profile(core, &settings)) {
            (Some(name), _) => core.models().find(&settings, &name).map_or(name, |(spelled, _)| spelled),
            // A profile that was only picked keeps its URL, so that its key goes nowhere else.
            (None, (_, Some(_))) if self.url.is_some() => ENVIRONMENT_PROFILE.to_owned(),
            (None, (default, _)) => default,
        };
        if name.contains('.') {
            return Err(Error::invalid("a profile's name can't have a dot in it"));
        }
        let named = json!({
            "Url": self.url, "Model": self.model, "ApiKey": self.api_key, "Provider": self.provider,
            "ContextTokens": self.context_tokens,
        });
        let fields = named.as_object().into_iter().chain(&self.settings).flatten();
        let mut writes: Vec<Write> = fields
            .filter(|(_, value)| !value.is_null())
            .map(|(field, value)| (format!("{PROFILES}.{name}.{field}"), Some(value.clone())))
            .collect();
        if self.default == Some(true) {
            writes.push(("profile".to_owned(), Some(name.as_str().into())));
        }
        if writes.is_empty() {
            return Err(Error::invalid(
                "there is nothing to change; give url, model or another of its settings",
            ));
        }
        Ok((name, writes))
    }
}

/// Checks the writes, asks the gate, and records all of them or none.
async fn change<V: Serialize + Send + 'static>(
    call: &Call,
    action: &str,
    writes: Vec<Write>,
    as_of: Option<Seq>,
    result: impl FnOnce(Vec<ChangedSetting>) -> V,
) -> Result<Output<V>> {
    let core = call.core();
    writes.iter().try_for_each(check_text)?;
    let changes = core.sources().changes(core, &writes)?;
    let settings = core.settings()?;
    let line = |Change { event, .. }: &Change| {
        let before = settings.get(&event.key).map(|(_, value)| value).unwrap_or_default();
        format!("{}: {before} → {}", event.key, event.value.as_ref().map_or("unset", JsonText::as_str))
    };
    let request = Permission {
        permission_type: PermissionType::Admin,
        resource: format!("config.{action}"),
        access: None,
    };
    let detail = changes.iter().map(line).collect::<Vec<_>>().join("\n");
    call.permit(PermissionRequest { detail: Some(detail), ..request.into() }).await?;

    let items =
        changes.iter().map(|change| describe_change(core, change, settings.get(&change.event.key).is_err()));
    let result = result(items.collect());
    call.commit::<Written, _>((), move |_, batch| {
        let changed = batch.stream_head(Stream::Settings)?;
        if as_of.is_some_and(|seen| changed > seen) {
            return Err(Error::conflict(
                "the settings have been changed meanwhile; look at them again first",
            ));
        }
        changes.iter().for_each(|change| change.record(batch));
        Ok(result)
    })
    .await
}

/// Refuses an empty value, and the placeholder that masking or redaction put in place of a key.
fn check_text((key, value): &Write) -> Result<()> {
    let Some(text) = value.as_ref().and_then(Value::as_str) else { return Ok(()) };
    let may_name_secret = key.to_lowercase().contains(".headers.") && *text != secrets::placeholder(NOT_KEPT);
    if text.contains(PLACEHOLDER_START) && !may_name_secret {
        Err(Error::invalid(HOW_KEYS_ARE_SET))
    } else if text.trim().is_empty() {
        Err(Error::invalid("the value is empty; use unset to take a setting back"))
    } else {
        Ok(())
    }
}

/// Replaces what seems to be a key by a placeholder, and returns whether there was one.
fn hide_keys(fields: &mut Map<String, Value>) -> bool {
    let setting = fields.get("key").and_then(Value::as_str).unwrap_or_default().to_owned();
    let mut hidden = false;
    for (name, value) in fields.iter_mut().filter(|(name, _)| !text::same_name(name, "key")) {
        let name = if text::same_name(name, "value") { &setting } else { name }.trim().to_lowercase();
        let is_key = |text: &str| !["", "null"].contains(&text) && Profile::header_holds_key(&name, text);
        match value {
            Value::Object(inner) => hidden |= hide_keys(inner),
            Value::String(text) if is_key(text) || Profile::url_holds_secret(text) => {
                (*text, hidden) = (secrets::placeholder(NOT_KEPT), true);
            }
            _ => {}
        }
    }
    hidden
}

fn describe_change(
    core: &Core,
    Change { event, outranked_by }: &Change,
    makes_profile: bool,
) -> ChangedSetting {
    let value = event.value.as_ref().map(JsonText::to_value);
    let mut notes = Vec::new();
    if let Some(source) = outranked_by {
        let winner = if *source == Source::Flag { "a flag" } else { Sources::variable_of(&event.key) };
        notes.push(format!("It is saved, but has no effect while {winner} is set."));
    }
    if makes_profile {
        notes.push("The profile is new.".to_owned());
    }
    let secret = value.as_ref().and_then(Value::as_str).filter(|_| event.key.ends_with(".ApiKey"));
    if let Some(name) = secret.filter(|name| !core.secrets.has(name)) {
        notes.push(format!("There is no secret {name} yet; store it with `silica secret set {name}`."));
    }
    let note = (!notes.is_empty()).then(|| notes.join(" "));
    ChangedSetting {
        key: event.key.clone(),
        value: value.unwrap_or_default(),
        outranked_by: *outranked_by,
        note,
    }
}

fn is_within(key: &str, group: &str) -> bool {
    key.strip_prefix(group).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// A setting in a list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SettingView {
    /// The dotted key.
    pub key: String,
    /// The value in effect.
    pub value: Value,
    /// Where the value comes from.
    pub source: Source,
}

/// A setting with its description, or a group of settings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SettingDetails {
    /// Where the value comes from. A group has no source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The dotted key.
    pub key: String,
    /// The value in effect.
    pub value: Value,
    /// What the setting does. A group has no description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// A setting that was written or unset.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ChangedSetting {
    /// The dotted key.
    pub key: String,
    /// The new value, or null if it was unset.
    pub value: Value,
    /// The source whose value overrides this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outranked_by: Option<Source>,
    /// What else the user should know about the change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// The result of [`UnsetSetting`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UnsetSettings {
    /// The key of the setting or group.
    pub key: String,
    /// The settings that were unset.
    pub items: Vec<ChangedSetting>,
}

/// The result of [`SetProfile`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChangedProfile {
    /// The profile's name.
    pub profile: String,
    /// The settings that were written.
    pub items: Vec<ChangedSetting>,
}

/// A model profile.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProfileView {
    /// The profile's name.
    pub profile: String,
    /// Whether it is the default profile.
    pub default: bool,
    /// Why the engine chose it as the default, if no setting names one.
    pub picked_because: Option<String>,
    /// The endpoint's URL.
    pub url: Option<String>,
    /// The model's name.
    pub model: Option<String>,
    /// The name of the secret that holds the key.
    pub api_key: Option<String>,
    /// Whether that secret exists.
    pub has_key: bool,
    /// All its settings that have a value.
    pub settings: Map<String, Value>,
    /// The names of all the profiles.
    pub profiles: Vec<String>,
}
