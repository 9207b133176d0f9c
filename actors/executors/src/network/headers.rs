//! A request's headers. A being refers to secrets in them by name, and never sees the values.

use std::net::SocketAddr;

use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use silica_core::{
    Core, Error, Result,
    gate::{address, resource},
    secrets::{self, PLACEHOLDER_START},
    text,
};
use silica_events::PermissionType;
use url::Url;

use super::route;

const MAX_BYTES: usize = 64 << 10;
/// These headers control routing and framing, so only the HTTP client sets them.
const RESERVED: [&str; 7] =
    ["host", "connection", "transfer-encoding", "upgrade", "te", "trailer", "proxy-authorization"];
/// The HTTP client computes these, so a model's values for them are ignored.
const COMPUTED: [&str; 2] = ["content-length", "accept-encoding"];
/// Any header may be a credential, so only these follow a redirect to another origin.
const SAFE_ACROSS_ORIGINS: [&str; 5] = ["accept", "accept-language", "content-type", "range", "user-agent"];

/// Headers as they were written, with their placeholders.
#[derive(Default)]
pub(super) struct Headers {
    written: Vec<(HeaderName, String)>,
    secrets: Vec<Secret>,
}

struct Secret {
    name: String,
    value: String,
    hosts: Vec<String>,
}

impl Headers {
    pub fn read(core: &Core, pairs: Vec<(String, String)>) -> Result<Self> {
        if pairs.iter().map(|(name, value)| name.len() + value.len() + 4).sum::<usize>() > MAX_BYTES {
            return Err(Error::limit(format!("headers have at most {MAX_BYTES} bytes in all")));
        }
        let mut headers = Self::default();
        for (name, value) in pairs {
            let name = HeaderName::try_from(name.trim())
                .map_err(|_| Error::invalid(format!("`{}` is no name for a header", text::brief(&name))))?;
            if RESERVED.contains(&name.as_str()) {
                return Err(Error::invalid(format!("the header {name} can't be set; leave it out")));
            }
            header_value(&name, &value)?;
            for secret in named_secrets(&value) {
                headers.secrets.push(Secret::find(core, secret)?);
            }
            if !COMPUTED.contains(&name.as_str()) {
                headers.written.push((name, value));
            }
        }
        // If the server echoes the secret, range requests could fetch it in pieces that masking misses.
        if !headers.secrets.is_empty() && headers.written.iter().any(|(name, _)| name == header::RANGE) {
            return Err(Error::invalid("a request with a secret can't have a range header"));
        }
        Ok(headers)
    }

    /// Refuses a URL that one of the secrets isn't bound to.
    pub fn check_bound(&self, url: &Url) -> Result<()> {
        for Secret { name, hosts, .. } in self.in_use() {
            if binding(hosts, url)?.is_none() {
                return Err(Error::denied(format!(
                    "the secret {name} is not bound to {}; its hosts are: {}. Only the user can change that, with \
                     `silica secret set {name} --host HOST`",
                    url.host_str().unwrap_or_default(),
                    text::list(hosts)
                )));
            }
        }
        Ok(())
    }

    /// The headers to send to a URL at these addresses (none if it is proxied), with the secrets' values.
    pub fn to_send(&self, url: &Url, addresses: &[SocketAddr]) -> Result<HeaderMap> {
        self.check_bound(url)?;
        let is_near = !addresses.is_empty() && addresses.iter().all(|at| address::is_private(at.ip()));
        let is_exposed = url.scheme() == "http" && !is_near;
        for Secret { name, hosts, .. } in self.in_use().filter(|_| is_exposed) {
            if !binding(hosts, url)?.is_some_and(|host| host.starts_with("http://")) {
                return Err(Error::denied(format!("the secret {name} is not sent unencrypted; use https")));
            }
        }
        let mut map = HeaderMap::new();
        for (name, written) in &self.written {
            let fill = |text: String, secret: &Secret| {
                text.replace(&secrets::placeholder(&secret.name), &secret.value)
            };
            let mut value = header_value(name, &self.secrets.iter().fold(written.clone(), fill))?;
            value.set_sensitive(written.contains(PLACEHOLDER_START));
            map.append(name, value);
        }
        Ok(map)
    }

    /// Removes every header that may be a credential, for the rest of the exchange.
    pub fn leave_origin(&mut self) {
        self.written.retain(|(name, value)| {
            SAFE_ACROSS_ORIGINS.contains(&name.as_str()) && !value.contains(PLACEHOLDER_START)
        });
    }

    /// Removes the headers that describe a body.
    pub fn drop_body(&mut self) {
        self.written.retain(|(name, _)| !name.as_str().starts_with("content-"));
    }

    /// Masks the secrets that were sent, even those too short to be masked everywhere.
    pub fn mask(&self, text: String) -> String {
        let mask = |text: String, secret: &Secret| {
            let (placeholder, value) = (secrets::placeholder(&secret.name), secret.value.as_str());
            let in_url: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
            [value, &in_url, &value.replace('/', "\\/")]
                .iter()
                .fold(text, |text, form| text.replace(form, &placeholder))
        };
        self.secrets.iter().fold(text, mask)
    }

    /// The values that were sent.
    pub fn secret_values(&self) -> Vec<String> {
        self.secrets.iter().map(|secret| secret.value.clone()).collect()
    }

    fn in_use(&self) -> impl Iterator<Item = &Secret> {
        let is_named = |name: &str| {
            self.written.iter().any(|(_, value)| named_secrets(value).any(|named| named == name))
        };
        self.secrets.iter().filter(move |secret| is_named(&secret.name))
    }
}

impl Secret {
    fn find(core: &Core, name: &str) -> Result<Self> {
        let mut stored = core.secrets.stored();
        match (core.secrets.value(name), stored.remove(name)) {
            (Some(value), hosts) => {
                Ok(Self { name: name.to_owned(), value, hosts: hosts.unwrap_or_default() })
            }
            (None, _) => {
                let bound = stored.iter().filter(|(_, hosts)| !hosts.is_empty());
                let known =
                    text::list(bound.map(|(name, hosts)| format!("{name} (for {})", hosts.join(" "))));
                Err(Error::not_found(format!(
                    "no secret is called {}; for headers there are: {known}",
                    text::brief(name)
                )))
            }
        }
    }
}

/// Refuses a known secret's placeholder in `location`, where it would be sent literally.
pub(crate) fn refuse_secrets(core: &Core, text: &str, location: &str) -> Result<()> {
    match named_secrets(text).find(|name| core.secrets.value(name).is_some()) {
        Some(name) => Err(Error::denied(format!(
            "the secret {name} can't be put in {location}; it is sent only in a header of the network tool, to a \
             host that it is bound to"
        ))),
        None => Ok(()),
    }
}

fn named_secrets(text: &str) -> impl Iterator<Item = &str> {
    text.split(PLACEHOLDER_START).skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0))
}

/// The entry of `hosts` that covers a URL. `*` covers none.
fn binding<'a>(hosts: &'a [String], url: &Url) -> Result<Option<&'a String>> {
    let request = route::permission(url)?;
    let covers = |host: &&String| {
        resource::normalise(PermissionType::Network, host, None, None).is_ok_and(|scope| {
            scope.resource != resource::EVERYTHING && resource::covers(&scope, &request).is_some()
        })
    };
    Ok(hosts.iter().find(covers))
}

fn header_value(name: &HeaderName, value: &str) -> Result<HeaderValue> {
    HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| {
        Error::invalid(format!("the header {name} holds a line break or another control character"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_crosses_the_internet_unencrypted_only_if_its_binding_says_so() {
        for (host, url, address, is_sent) in [
            ("api.test", "https://api.test/", "93.184.215.14:443", true),
            ("api.test", "http://api.test/", "93.184.215.14:80", false),
            ("api.test", "http://api.test/", "10.0.0.1:80", true),
            ("http://api.test", "http://api.test/", "93.184.215.14:80", true),
            ("api.test", "https://api.test.other.test/", "93.184.215.14:443", false),
            ("*", "https://api.test/", "93.184.215.14:443", false),
        ] {
            let secret = Secret { name: "KEY".into(), value: "value".into(), hosts: vec![host.into()] };
            let headers = Headers {
                written: vec![(header::AUTHORIZATION, "{{secret:KEY}}".into())],
                secrets: vec![secret],
            };
            let sent = headers.to_send(&url.parse().unwrap(), &[address.parse().unwrap()]);
            assert_eq!(sent.is_ok_and(|sent| sent["authorization"] == "value"), is_sent, "{host} {url}");
        }
    }
}
