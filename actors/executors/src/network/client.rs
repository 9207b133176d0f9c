//! HTTP clients that follow no redirect by themselves, and errors that don't repeat a URL.

use std::{error::Error as _, net::SocketAddr, time::Duration};

use reqwest::{Certificate, Client, ClientBuilder, Proxy, redirect, retry};
use silica_core::{Core, Error, Result};
use url::Url;

use super::company;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A client for one site, which goes through a company's proxy and trusts its authorities. Otherwise, with `pinned`,
/// it connects only to those addresses, since DNS could lead to one that the gate has not checked.
pub(crate) async fn for_site(core: &Core, url: &Url, pinned: Option<&[SocketAddr]>) -> Result<Client> {
    build(url, builder_for(core, url, pinned).await?).await
}

/// The same for a URL that the user gave, with a connection that can be upgraded to a WebSocket.
#[cfg(feature = "nostr")]
pub(crate) async fn for_upgrade(core: &Core, url: &Url) -> Result<Client> {
    build(url, builder_for(core, url, None).await?.http1_only()).await
}

async fn builder_for(core: &Core, url: &Url, pinned: Option<&[SocketAddr]>) -> Result<ClientBuilder> {
    let mut builder = Client::builder().no_proxy();
    if let Some(chosen) = company::proxy_for(core, url)? {
        let proxy = Proxy::all(chosen.uri().to_string()).map_err(Error::other)?;
        builder =
            builder.proxy(chosen.basic_auth().cloned().into_iter().fold(proxy, Proxy::custom_http_auth));
    } else if let (Some(addresses), Some(name)) = (pinned, url.domain()) {
        builder = builder.resolve_to_addrs(name, addresses);
    }
    if url.scheme() == "https" {
        let authorities = company::certificates(core).await?;
        builder =
            builder.tls_certs_merge(authorities.iter().filter_map(|der| Certificate::from_der(der).ok()));
    }
    Ok(builder)
}

async fn build(url: &Url, builder: ClientBuilder) -> Result<Client> {
    // Fails only if the program has chosen a provider already, and then that one is used.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs only a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = builder
        .user_agent(concat!("Mozilla/5.0 (compatible; silica/", env!("CARGO_PKG_VERSION"), ")"))
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .connect_timeout(CONNECT_TIMEOUT);
    let built = match url.scheme() {
        // Loading the system's certificates reads many files.
        "https" => tokio::task::spawn_blocking(|| builder.build())
            .await
            .map_err(|_| Error::failed("the engine is stopping"))?,
        _ => builder.tls_certs_only([]).build(),
    };
    built.map_err(|error| {
        Error::failed(format!("{}; check that the system's CA certificates are installed", cause(error)))
    })
}

/// The innermost cause of a failed request.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let innermost = std::iter::successors(error.source(), |&cause| cause.source()).last();
    innermost.map_or_else(|| error.to_string(), ToString::to_string)
}
