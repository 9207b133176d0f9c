//! Resolving a URL to addresses that the gate allows.
//!
//! The host name passes the gate before the DNS lookup, since a lookup also sends data out. It is resolved
//! once, and only the addresses that then pass are used.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use silica_core::{
    Core, Error, Result,
    directory::Entry,
    gate::{self, PermissionRequest, address, resource},
    text,
    tool::Call,
};
use silica_events::{Permission, PermissionType, Requester, Verdict};
use url::{Host, Url};

use super::company;
use crate::OwnPort;

const MAX_URL_BYTES: usize = 16 << 10;
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ADDRESSES: usize = 16;

/// Parses a URL as a model or a person writes it. The default scheme is `https`, or `http` for this machine.
pub(crate) fn parse_url(written: &str) -> Result<Url> {
    let written = written.trim();
    if written.len() > MAX_URL_BYTES {
        return Err(Error::limit(format!("a URL has at most {MAX_URL_BYTES} bytes")));
    }
    let unfit = |cause: &str| {
        let written = text::brief(written);
        Error::invalid(format!(
            "`{written}` is no web address ({cause}); give one like https://example.com/page"
        ))
    };
    let before_path = written.split(['/', '?', '#']).next().unwrap_or_default();
    let (host, port) = before_path.rsplit_once(':').unwrap_or((before_path, "0"));
    let is_bare =
        (host.contains('.') || host == "localhost") && !host.starts_with('.') && port.parse::<u16>().is_ok();
    let parsed = match is_bare {
        true => Url::parse(&format!("http://{written}")).and_then(|url| {
            if is_this_machine(&url) { Ok(url) } else { Url::parse(&format!("https://{written}")) }
        }),
        false => Url::parse(written),
    };
    let url = parsed.map_err(|error| unfit(&error.to_string()))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        "file" => Err(Error::denied("file: URLs are refused; read files with the disk tool")),
        _ => Err(unfit("only http and https are spoken")),
    }
}

/// Whether a URL names this machine, as far as that is known without DNS.
pub(crate) fn is_this_machine(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        _ => written_address(url).is_some_and(|address| address::plain(address).is_loopback()),
    }
}

fn written_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

/// The permission that a URL needs.
pub(crate) fn permission(url: &Url) -> Result<Permission> {
    resource::normalise(PermissionType::Network, url.as_str(), None, None)
}

/// The being or user whose permissions a request is checked against.
#[derive(Clone)]
pub(crate) struct Caller {
    pub core: Core,
    pub being: Entry,
    pub requester: Requester,
}

impl Caller {
    pub fn of(call: &Call) -> Self {
        let requester = match (call.by_user(), call.being().curator) {
            (true, _) => Requester::User,
            (false, true) => Requester::Curator,
            (false, false) => Requester::Being,
        };
        Self { core: call.core().clone(), being: call.being().clone(), requester }
    }

    /// What the gate would say, with nothing recorded or asked.
    pub async fn foresee(&self, url: &Url, address: Option<IpAddr>) -> Result<Verdict> {
        self.foresee_request(permission(url)?, address).await
    }

    async fn foresee_request(&self, request: Permission, address: Option<IpAddr>) -> Result<Verdict> {
        let inputs = gate::gather(&self.core, &self.being, self.requester, None, request).await?;
        Ok(gate::decide(&address::add(&self.core, self.being.id, inputs, address)?).verdict)
    }
}

/// Asks the gate about a URL, and returns the addresses that may be connected to: none, if the name is left to
/// a company's proxy. `detail` is shown with a question. The log is synced before this returns.
pub(crate) async fn authorize(call: &Call, url: &Url, detail: Option<String>) -> Result<Vec<SocketAddr>> {
    authorize_request(call, url, PermissionRequest { detail, ..permission(url)?.into() }).await
}

/// Like [`authorize`], with the request that the gate is given for the URL.
pub(crate) async fn authorize_request(
    call: &Call,
    url: &Url,
    petition: PermissionRequest,
) -> Result<Vec<SocketAddr>> {
    call.permit_address(petition.clone(), written_address(url)).await?;
    call.sync().await?;
    let addresses = match written_address(url) {
        Some(address) => vec![address],
        None => match look_up(url).await {
            Ok(found) => admit(call, &petition, found).await?,
            // In many companies, only the proxy can look up outside names.
            Err(_) if company::is_public_name(url) && company::proxy_for(call.core(), url)?.is_some() => {
                Vec::new()
            }
            Err(error) => return Err(error),
        },
    };
    let port = url.port_or_known_default().unwrap_or_default();
    if addresses.iter().any(|&address| OwnPort::is_at(SocketAddr::new(address, port))) {
        return Err(Error::denied(format!("port {port} of this machine belongs to the engine itself")));
    }
    Ok(addresses.into_iter().map(|address| SocketAddr::new(address, port)).collect())
}

/// Returns the addresses that the gate allows. A decision is logged for each private one, and if all are
/// denied.
async fn admit(call: &Call, petition: &PermissionRequest, found: Vec<IpAddr>) -> Result<Vec<IpAddr>> {
    let (caller, mut admitted) = (Caller::of(call), Vec::new());
    for &address in &found {
        if caller.foresee_request(petition.request.clone(), Some(address)).await? != Verdict::Deny {
            admitted.push(address);
        }
    }
    let all_refused = admitted.is_empty();
    if all_refused {
        admitted.extend(found.first());
    }
    for &address in admitted.iter().filter(|&&address| all_refused || address::is_private(address)) {
        call.permit_address(petition.clone(), Some(address)).await?;
    }
    call.sync().await?;
    Ok(admitted)
}

/// Resolves the URL's host to at least one address.
async fn look_up(url: &Url) -> Result<Vec<IpAddr>> {
    // Names under `localhost` never go to a resolver (RFC 6761).
    if is_this_machine(url) {
        return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    let name = url.host_str().unwrap_or_default();
    let found = tokio::time::timeout(LOOK_UP_TIMEOUT, tokio::net::lookup_host((name, 0)))
        .await
        .map_err(|_| Error::timeout(format!("looking up {name} took more than {LOOK_UP_TIMEOUT:?}")))?
        .map_err(|error| Error::failed(format!("the host {name} can't be found ({error})")))?;
    let addresses: Vec<IpAddr> = found.map(|found| found.ip()).take(MAX_ADDRESSES).collect();
    if addresses.is_empty() {
        Err(Error::failed(format!("the host {name} has no address")))
    } else {
        Ok(addresses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_read_as_people_write_them() {
        for (written, read) in [
            (" example.com/a?b=c:d ", Some("https://example.com/a?b=c:d")),
            ("example.com:8443", Some("https://example.com:8443/")),
            ("localhost:3000/x", Some("http://localhost:3000/x")),
            ("HTTP://bücher.example/ä b", Some("http://xn--bcher-kva.example/%C3%A4%20b")),
            ("http://2130706433/", Some("http://127.0.0.1/")),
            ("", None),
            ("not a url", None),
            ("./notes.txt", None),
            ("http://", None),
            ("javascript:a.b()", None),
            ("view-source:file:///a", None),
        ] {
            assert_eq!(parse_url(written).ok().as_ref().map(Url::as_str), read, "{written}");
        }
    }
}
