//! The HTTP proxy that all traffic of a browser or a confined command goes through. It asks a [`SiteGate`] about
//! each connection.
#![cfg_attr(not(feature = "browser"), allow(dead_code, reason = "some of it serves only the browser"))]

pub(crate) mod gate;
mod onward;
pub(crate) mod traffic;

use std::{io, net::Ipv4Addr, sync::Arc, time::Duration};

use hyper_util::client::proxy::matcher::Intercept;
use silica_core::{Error, Result, outbound::Metered};
use silica_events::Seq;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tokio_util::io::InspectReader;
use url::{Position, Url};

use self::gate::{AllowedSite, SiteGate};
use crate::{OwnPort, network::company};

const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: u64 = 256 << 10;
const MAX_HEADERS: usize = 256;
const TUNNEL_BUFFER_BYTES: usize = 16 << 10;
const HEAD_TIMEOUT: Duration = Duration::from_secs(60);
/// The first byte of a TLS handshake.
const HANDSHAKE: u8 = 0x16;
const REFUSAL: &[u8] =
    b"HTTP/1.1 502 Not Passed\r\nconnection: close\r\ncache-control: no-store\r\ncontent-length: 0\r\n\r\n";

/// A proxy on this machine's loopback. Dropping it ends every connection.
pub(crate) struct Proxy {
    port: OwnPort,
    _listening: JoinSet<()>,
}

impl Proxy {
    pub async fn start(gate: Arc<SiteGate>) -> Result<Self> {
        let failed = |error| Error::failed(format!("the browser's proxy can't listen on loopback: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
        let port = OwnPort::claim(listener.local_addr().map_err(failed)?.port());
        let mut listening = JoinSet::new();
        listening.spawn(serve_proxy(listener, gate));
        Ok(Self { port, _listening: listening })
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }
}

/// Serves the proxy on a listener, for as long as it is polled.
pub(crate) async fn serve_proxy(listener: TcpListener, gate: Arc<SiteGate>) {
    accept_all(listener, move |client| {
        let gate = Arc::clone(&gate);
        async move {
            tokio::select! {
                () = gate.closed() => {}
                _ = serve(BufReader::new(client), &gate) => {}
            }
        }
    })
    .await;
}

/// Runs `serve` for each connection to a listener, a bounded number at once.
pub(crate) async fn accept_all<F>(listener: TcpListener, serve: impl Fn(TcpStream) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((client, _)) => drop(connections.spawn(serve(client))),
                // The process is most likely out of file descriptors, which is temporary.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            },
        }
    }
}

async fn serve(mut client: BufReader<TcpStream>, gate: &SiteGate) -> io::Result<()> {
    let head = timeout(HEAD_TIMEOUT, read_head(&mut client)).await??;
    let mut headers = vec![httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).map_err(io::Error::other)?;
    match (request.method.unwrap_or_default(), request.path.unwrap_or_default()) {
        ("CONNECT", authority) => {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            let url = site_of_tunnel(&mut client, authority, HEAD_TIMEOUT).await?;
            tunnel(client, gate, &url, &url).await
        }
        (method, target) => {
            let url = Url::parse(target).ok().filter(|url| url.scheme() == "http");
            forward(client, gate, method, &url.ok_or(io::ErrorKind::InvalidInput)?, request.headers).await
        }
    }
}

async fn read_head(client: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let (mut head, mut bounded) = (Vec::new(), client.take(MAX_HEAD_BYTES));
    while !head.ends_with(b"\r\n\r\n") {
        if bounded.read_until(b'\n', &mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// The site that a raw connection is for. The first byte tells whether it is encrypted; a client that sends none
/// in time waits for its server to speak.
pub(crate) async fn site_of_tunnel(
    client: &mut BufReader<TcpStream>,
    authority: &str,
    wait: Duration,
) -> io::Result<Url> {
    let is_encrypted = match timeout(wait, client.fill_buf()).await {
        Ok(bytes) => *bytes?.first().ok_or(io::ErrorKind::UnexpectedEof)? == HANDSHAKE,
        Err(_) => false,
    };
    let scheme = if is_encrypted { "https" } else { "http" };
    Url::parse(&format!("{scheme}://{authority}/")).map_err(io::Error::other)
}

/// Passes bytes between a client and a site, if the gate admits it by the name `judged`.
pub(crate) async fn tunnel(
    client: BufReader<TcpStream>,
    gate: &SiteGate,
    site: &Url,
    judged: &Url,
) -> io::Result<()> {
    let Some((server, _, decisions)) = connect(gate, judged, true).await else { return Ok(()) };
    client.get_ref().set_nodelay(true)?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (tokio::io::split(client), tokio::io::split(server));
    let outwards = async {
        let mut buffer = vec![0; TUNNEL_BUFFER_BYTES];
        while let bytes @ 1.. = from_client.read(&mut buffer).await? {
            gate.traffic.count(site, &decisions, bytes).await.map_err(io::Error::other)?;
            to_server.write_all(buffer.split_at(bytes).0).await?;
        }
        to_server.shutdown().await
    };
    let inwards = async {
        tokio::io::copy(&mut from_server, &mut to_client).await?;
        to_client.shutdown().await
    };
    let ended: io::Result<((), ())> = tokio::try_join!(outwards, inwards);
    gate.traffic.tunnel_closed(site);
    ended.map(drop)
}

/// Forwards one plain HTTP request. A second on the same connection could be for another site, so it is not
/// forwarded, and the client repeats it on a new connection.
async fn forward(
    mut client: BufReader<TcpStream>,
    gate: &SiteGate,
    method: &str,
    url: &Url,
    headers: &[httparse::Header<'_>],
) -> io::Result<()> {
    let Some((mut server, proxy, decisions)) = connect(gate, url, false).await else {
        return client.write_all(REFUSAL).await;
    };
    let start = if proxy.is_some() { Position::BeforeScheme } else { Position::BeforePath };
    let login = proxy.as_ref().map(onward::login_header).unwrap_or_default();
    let mut head = format!("{method} {} HTTP/1.1\r\n{login}", &url[start..Position::AfterQuery]).into_bytes();
    let (mut body_bytes, mut is_chunked) = (0, false);
    for header in headers {
        match header.name.to_ascii_lowercase().as_str() {
            "connection" | "keep-alive" | "proxy-connection" | "proxy-authorization" => continue,
            "transfer-encoding" => is_chunked = true,
            "content-length" => {
                body_bytes = String::from_utf8_lossy(header.value).trim().parse().map_err(io::Error::other)?
            }
            _ => {}
        }
        head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    head.extend(b"Connection: close\r\n\r\n");
    let sending = gate.traffic.sending(url.as_str(), &decisions).action(method);
    let sent = sending.record(&gate.core()).await.map_err(io::Error::other)?;
    let mut meter = sent.metered();
    server.write_all(&head).await?;
    let ((from_client, mut to_client), (mut from_server, mut to_server)) =
        (tokio::io::split(client), server.get_mut().split());
    let mut from_client = BufReader::new(from_client);
    let ask = async {
        let sent = match is_chunked {
            true => copy_chunks(&mut from_client, &mut to_server, &mut meter).await,
            false => copy_metered(&mut from_client, &mut to_server, body_bytes, &mut meter).await,
        };
        drop(meter);
        // A server may answer and hang up before it has read the body, and its answer still counts.
        if sent.is_err() {
            std::future::pending::<()>().await;
        }
        from_client.read_u8().await.map(drop)
    };
    tokio::select! {
        ended = ask => ended,
        answered = tokio::io::copy(&mut from_server, &mut to_client) => answered.map(drop),
    }
}

/// Copies a part of a body, and measures it.
async fn copy_metered(
    from: &mut (impl AsyncBufRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
    bytes: u64,
    meter: &mut Metered,
) -> io::Result<()> {
    tokio::io::copy(&mut InspectReader::new(from.take(bytes), |piece: &[u8]| meter.update(piece)), to)
        .await
        .map(drop)
}

/// Copies a chunked body, as Git sends with a large push, and nothing after it.
async fn copy_chunks(
    from: &mut (impl AsyncBufRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
    meter: &mut Metered,
) -> io::Result<()> {
    loop {
        let mut line = Vec::new();
        (&mut *from).take(MAX_HEAD_BYTES).read_until(b'\n', &mut line).await?;
        let Ok(httparse::Status::Complete((_, bytes))) = httparse::parse_chunk_size(&line) else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        to.write_all(&line).await?;
        copy_metered(from, to, bytes, meter).await?;
        // A line break follows each chunk.
        tokio::io::copy(&mut (&mut *from).take(2), to).await?;
        if bytes == 0 {
            return Ok(());
        }
    }
}

/// Connects to a site that the gate admits. A company's proxy on the way is returned too, and the decisions
/// that allowed the site.
async fn connect(
    gate: &SiteGate,
    url: &Url,
    is_tunnel: bool,
) -> Option<(BufReader<TcpStream>, Option<Intercept>, Vec<Seq>)> {
    let AllowedSite { addresses, decisions, .. } = gate.admit(url, is_tunnel).await?;
    let proxy =
        company::proxy_for(&gate.core(), url).map_err(|error| gate.record_problem(url, error)).ok()?;
    let connected = match &proxy {
        Some(proxy) => onward::to_proxy(proxy, is_tunnel.then_some(url)).await,
        None => onward::to_site(&addresses).await,
    };
    let unreachable =
        |cause| Error::failed(format!("{} can't be reached: {cause}", url.origin().ascii_serialization()));
    Some((connected.map_err(|cause| gate.record_problem(url, unreachable(cause))).ok()?, proxy, decisions))
}
