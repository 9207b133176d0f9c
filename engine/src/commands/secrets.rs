//! The secrets in the home's file. No command returns a value.

use std::fmt;

use serde::{Deserialize, Serialize};
use silica_core::{
    Error, Result,
    gate::resource,
    secrets::{Stored, is_masked},
};
use silica_events::PermissionType;

use super::{Command, Context, Done, Items};

/// A secret's value, which `Debug` doesn't show.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SecretValue(pub String);

impl fmt::Debug for SecretValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretValue(..)")
    }
}

/// Stores a secret, in place of any by that name. It applies at once.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SetSecret {
    /// Such as `OPENAI_API_KEY`.
    pub name: String,
    /// The value. White space around it is dropped.
    pub value: SecretValue,
    /// The hosts or URLs to which beings may send it in a header. Absent, they stay as they are.
    pub hosts: Option<Vec<String>>,
}

impl SetSecret {
    /// With the hosts that it has, if any.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: SecretValue(value.into()), hosts: None }
    }
}

/// A secret that was stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SecretSet {
    /// Its name.
    pub name: String,
    /// Whether it is long enough to be masked wherever it turns up.
    pub masked: bool,
    /// Whether the engine's environment has another value by this name, which is used instead.
    pub outranked: bool,
}

impl Command for SetSecret {
    const METHOD: &'static str = "secrets.set";
    type Output = SecretSet;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<SecretSet> {
        super::blocking(core, move |core| {
            let (name, value) = (self.name, self.value.0.trim());
            let hosts = match self.hosts {
                Some(hosts) => hosts.iter().map(|host| binding(host)).collect::<Result<_>>()?,
                None => core.secrets.stored().remove(&name).unwrap_or_default(),
            };
            core.secrets.set(&name, Some(Stored { value: value.to_owned(), hosts }))?;
            let outranked = core.secrets.value(&name).as_deref() != Some(value);
            Ok(SecretSet { name, masked: is_masked(value), outranked })
        })
        .await
    }
}

fn binding(host: &str) -> Result<String> {
    let scope = resource::normalise(PermissionType::Network, host, None, None)?.resource;
    if scope == resource::EVERYTHING {
        return Err(Error::invalid("a secret can't be bound to every host; name one, or *.host"));
    }
    Ok(scope)
}

/// Lists the stored secrets.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ListSecrets {}

/// A stored secret, without its value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Secret {
    /// Its name.
    pub name: String,
    /// The profiles whose key it is.
    pub profiles: Vec<String>,
    /// Where beings may send it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
}

impl Command for ListSecrets {
    const METHOD: &'static str = "secrets.list";
    type Output = Items<Secret>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<Secret>> {
        let settings = core.settings()?;
        let describe = |(name, hosts): (String, Vec<String>)| {
            let users =
                settings.profiles.iter().filter(|(_, profile)| profile.api_key.as_ref() == Some(&name));
            Secret { profiles: users.map(|(profile, _)| profile.clone()).collect(), name, hosts }
        };
        Ok(Items { items: core.secrets.stored().into_iter().map(describe).collect() })
    }
}

/// Removes a stored secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoveSecret {
    /// Its name.
    pub name: String,
}

impl Command for RemoveSecret {
    const METHOD: &'static str = "secrets.remove";
    type Output = Done;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Done> {
        super::blocking(core, move |core| core.secrets.set(&self.name, None)).await?;
        Ok(Done {})
    }
}
