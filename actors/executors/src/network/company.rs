//! A company's proxy and certificate authorities, as the usual environment variables name them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use silica_core::{Core, Error, Lifecycle, Registry, Result};
use url::Url;

const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
/// The variables that name a file of certificates. Each family of programs reads another.
const CERTIFICATE_VARIABLES: [&str; 5] =
    ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"];
/// Top-level names that exist only inside a network.
const INNER_DOMAINS: [&str; 8] =
    ["arpa", "corp", "home", "internal", "intranet", "lan", "local", "localdomain"];

/// The variables, read at the start: later, those that hold a password are withheld as secrets.
#[derive(Default)]
struct Variables(OnceLock<BTreeMap<String, String>>);

pub(crate) fn register(registry: &mut Registry) {
    let variables = Arc::new(Variables::default());
    registry.add(Arc::clone(&variables));
    registry.add::<dyn Lifecycle>(variables);
}

#[async_trait]
impl Lifecycle for Variables {
    async fn start(&self, core: &Core) -> Result<()> {
        let names = PROXY_VARIABLES.into_iter().flat_map(|name| [name.to_lowercase(), name.to_owned()]);
        let variable =
            |name: String| core.secrets.plain_variable(&name).map(|value| (name, value.to_owned()));
        for (name, value) in self.0.get_or_init(|| names.filter_map(variable).collect()) {
            if let Some((login, _)) = value.split_once("://").map_or(&**value, |it| it.1).rsplit_once('@') {
                core.secrets.know_value(format!("{}_LOGIN", name.to_uppercase()), login.to_owned())?;
            }
        }
        Ok(())
    }
}

/// The proxy's variables, for a child process that connects by itself.
pub(crate) fn proxy_variables(core: &Core) -> Result<BTreeMap<String, String>> {
    Ok(core.registry().get::<Variables>()?.0.get().cloned().unwrap_or_default())
}

/// The variables that name files of certificates, for every child process.
pub(crate) fn certificate_variables(core: &Core) -> impl Iterator<Item = (&'static str, &str)> {
    CERTIFICATE_VARIABLES.into_iter().filter_map(|name| Some((name, core.secrets.plain_variable(name)?)))
}

/// The authorities that those files hold.
pub(crate) async fn certificates(core: &Core) -> Result<Vec<CertificateDer<'static>>> {
    let (mut read, mut certificates) = (BTreeSet::new(), Vec::new());
    for (name, path) in certificate_variables(core).collect::<Vec<_>>() {
        if !read.insert(path) {
            continue;
        }
        let unfit =
            |cause: String| Error::failed(format!("{name} names {path}, which can't be read: {cause}"));
        let bytes = tokio::fs::read(path).await.map_err(|error| unfit(error.to_string()))?;
        for certificate in CertificateDer::pem_slice_iter(&bytes) {
            certificates.push(certificate.map_err(|error| unfit(error.to_string()))?);
        }
    }
    Ok(certificates)
}

/// The proxy that leads to a URL, if one does.
pub(crate) fn proxy_for(core: &Core, url: &Url) -> Result<Option<Intercept>> {
    choose(&proxy_variables(core)?, url)
}

fn choose(variables: &BTreeMap<String, String>, url: &Url) -> Result<Option<Intercept>> {
    let is_loopback =
        url.domain().map_or_else(|| super::route::is_this_machine(url), |name| name == "localhost");
    if variables.is_empty() || is_loopback {
        return Ok(None);
    }
    let [http, https, all, no] = PROXY_VARIABLES
        .map(|name| variables.get(name).or(variables.get(&name.to_lowercase())).cloned().unwrap_or_default());
    let site = url.origin().ascii_serialization().parse().map_err(Error::other)?;
    let proxy = Matcher::builder().http(http).https(https).all(all).no(no).build().intercept(&site);
    match proxy {
        Some(proxy) if proxy.uri().scheme_str() != Some("http") => Err(Error::failed(format!(
            "the proxy {} can't be used: give an http:// one in HTTPS_PROXY and HTTP_PROXY",
            proxy.uri()
        ))),
        proxy => Ok(proxy),
    }
}

/// Whether a name that this machine can't look up may be left to a proxy. A name from inside a network may not,
/// since the gate could not tell that its address is private.
pub(crate) fn is_public_name(url: &Url) -> bool {
    let top = url.domain().and_then(|name| name.trim_end_matches('.').rsplit_once('.'));
    top.is_some_and(|(_, top)| !INNER_DOMAINS.contains(&top))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variables_choose_the_proxy() {
        let variables = [
            ("https_proxy", "gate.example:3128"),
            ("ALL_PROXY", "socks5://s:1"),
            ("no_proxy", ".in.example,10.0.0.0/8"),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let chosen = |url: &str| choose(&variables, &url.parse().unwrap());
        assert_eq!(chosen("https://a.example/").unwrap().unwrap().uri(), "http://gate.example:3128/");
        assert!(chosen("http://a.example/").unwrap_err().message.contains("socks5://s:1"));
        for direct in ["https://wiki.in.example", "https://10.1.2.3", "http://localhost:1", "http://[::1]:1"]
        {
            assert!(chosen(direct).unwrap().is_none(), "{direct}");
        }
    }

    #[test]
    fn only_public_names_are_left_to_the_proxy() {
        for (name, is_public) in
            [("a.example.com", true), ("wiki", false), ("wiki.", false), ("a.b.internal.", false)]
        {
            assert_eq!(is_public_name(&format!("http://{name}/").parse().unwrap()), is_public, "{name}");
        }
    }
}
