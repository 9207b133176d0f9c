//! The connection from the proxy to a site: direct, or through a company's proxy.

use std::{io, net::SocketAddr, time::Duration};

use hyper_util::client::proxy::matcher::Intercept;
use tokio::{
    io::{AsyncWriteExt, BufReader},
    net::{TcpStream, ToSocketAddrs},
    time::timeout,
};
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Connects to the first of the addresses that answers.
pub(super) async fn to_site(addresses: &[SocketAddr]) -> io::Result<BufReader<TcpStream>> {
    let mut cause = io::Error::from(io::ErrorKind::AddrNotAvailable);
    for &address in addresses {
        match dial(address, CONNECT_TIMEOUT / u32::try_from(addresses.len()).unwrap_or(1).min(4)).await {
            Ok(server) => return Ok(server),
            Err(error) => cause = error,
        }
    }
    Err(cause)
}

/// Connects to a company's proxy, and has it open a tunnel if a site is given.
pub(super) async fn to_proxy(proxy: &Intercept, site: Option<&Url>) -> io::Result<BufReader<TcpStream>> {
    let uri = proxy.uri();
    let address = format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80));
    let failed = |cause: String| io::Error::other(format!("the proxy {address} {cause}"));
    let mut server =
        dial(&address, CONNECT_TIMEOUT).await.map_err(|error| failed(format!("doesn't answer ({error})")))?;
    let Some(site) = site else { return Ok(server) };
    let authority = format!(
        "{}:{}",
        site.host_str().unwrap_or_default(),
        site.port_or_known_default().unwrap_or_default()
    );
    let request = format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{}\r\n", login_header(proxy));
    server.write_all(request.as_bytes()).await?;
    let head = timeout(CONNECT_TIMEOUT, super::read_head(&mut server)).await??;
    match String::from_utf8_lossy(&head)
        .split_whitespace()
        .nth(1)
        .and_then(|status| status.parse::<u16>().ok())
    {
        Some(200..300) => Ok(server),
        Some(407) => Err(failed("wants a login; write it as http://name:password@host:port".to_owned())),
        Some(status) => Err(failed(format!("answered {status}"))),
        None => Err(failed("doesn't speak HTTP".to_owned())),
    }
}

/// The header line that logs in to a proxy, or nothing.
pub(super) fn login_header(proxy: &Intercept) -> String {
    let login = proxy.basic_auth().and_then(|login| login.to_str().ok());
    login.map(|login| format!("Proxy-Authorization: {login}\r\n")).unwrap_or_default()
}

async fn dial(address: impl ToSocketAddrs, limit: Duration) -> io::Result<BufReader<TcpStream>> {
    let server = timeout(limit, TcpStream::connect(address)).await??;
    server.set_nodelay(true).map(|()| BufReader::new(server))
}
