//! The tokens of an OAuth login, which are kept as one of the home's secrets.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_core::{
    Core, Result,
    secrets::{Secrets, Stored},
};

use super::variables;

/// The secret's value.
#[derive(Serialize, Deserialize)]
struct Kept {
    /// The server that the tokens are for. They are not sent to another that is listed under its name.
    url: String,
    client_secret: Option<String>,
    credentials: StoredCredentials,
}

/// Where rmcp keeps one server's tokens.
pub struct TokenStore {
    secrets: Arc<Secrets>,
    server: String,
    url: String,
    client_secret: Option<String>,
}

impl TokenStore {
    pub fn new(core: &Core, server: &str, url: String, client_secret: Option<String>) -> Self {
        Self { secrets: Arc::clone(&core.secrets), server: server.to_owned(), url, client_secret }
    }
}

fn secret_name(server: &str) -> String {
    variables::secret_name(&format!("MCP_OAUTH_{server}"))
}

fn kept(secrets: &Secrets, server: &str) -> Option<Kept> {
    serde_json::from_str(&secrets.value(&secret_name(server))?).ok()
}

/// Has each of a server's tokens masked by itself.
pub fn know(secrets: &Secrets, server: &str) -> Result<()> {
    let name = secret_name(server);
    let kept: Value =
        secrets.value(&name).and_then(|kept| serde_json::from_str(&kept).ok()).unwrap_or_default();
    let tokens = &kept["credentials"]["token_response"];
    let parts = [
        ("ACCESS", &tokens["access_token"]),
        ("REFRESH", &tokens["refresh_token"]),
        ("CLIENT", &kept["client_secret"]),
    ];
    let mut present = parts.into_iter().filter_map(|(part, value)| Some((part, value.as_str()?)));
    present.try_for_each(|(part, value)| secrets.know_value(format!("{name}_{part}"), value.to_owned()))
}

/// Deletes a server's tokens, if it has any.
pub fn remove(secrets: &Secrets, server: &str) -> Result<()> {
    let name = secret_name(server);
    if secrets.stored().contains_key(&name) { secrets.set(&name, None) } else { Ok(()) }
}

/// Returns what adds a server's token to requests, and refreshes it. Without a login, it adds none.
pub async fn manager(core: &Core, server: &str, url: &str) -> Result<AuthorizationManager, AuthError> {
    // A company's own login server usually has a private address.
    let mut manager = AuthorizationManager::new_allowing_private_addresses(url).await?;
    let Some(Kept { url, client_secret, credentials }) =
        kept(&core.secrets, server).filter(|kept| kept.url == url)
    else {
        return Ok(manager);
    };
    let mut client = OAuthClientConfig::new(credentials.client_id, &url);
    client.client_secret.clone_from(&client_secret);
    manager.set_credential_store(TokenStore::new(core, server, url, client_secret));
    if manager.initialize_from_store().await? {
        manager.configure_client(client)?;
    }
    Ok(manager)
}

#[async_trait]
impl CredentialStore for TokenStore {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(kept(&self.secrets, &self.server).filter(|kept| kept.url == self.url).map(|kept| kept.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let kept = Kept { url: self.url.clone(), client_secret: self.client_secret.clone(), credentials };
        let stored = Stored { value: serde_json::json!(kept).to_string(), hosts: Vec::new() };
        let saved = self.secrets.set(&secret_name(&self.server), Some(stored));
        saved
            .and_then(|()| know(&self.secrets, &self.server))
            .map_err(|error| AuthError::CredentialStoreError(error.message))
    }

    /// rmcp asks for this when it finds another login server than before, which also happens when discovery fails
    /// in an outage. The tokens stay, since it checks their issuer each time that it loads them.
    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }
}
