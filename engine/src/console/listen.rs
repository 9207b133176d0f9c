//! Finding a port, and serving a bounded number of connections on it.

use std::{
    collections::VecDeque,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use silica_core::{Core, Error, Home, Result, text};
use tokio::{
    net::TcpListener,
    task::{AbortHandle, JoinSet},
};

use crate::write_timeout::{WriteTimeout, is_stalled};

const DEFAULT_PORTS: std::ops::Range<u16> = 7450..7470;
/// A further client takes the place of the oldest, which is usually a page that waits for changes and reconnects.
const MAX_CONNECTIONS: usize = 256;
/// A connection that is silent for this long between requests is closed.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// The pause after a failed accept, which usually means that file descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub async fn bind(home: &Home, address: Option<&str>) -> Result<TcpListener> {
    let Some(address) = address else { return bind_any(home).await };
    let bound = match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await,
        Err(_) => TcpListener::bind(address).await,
    };
    bound.map_err(|error| {
        let address = text::brief(address);
        Error::failed(format!(
            "the console can't listen on `{address}`: {error}; give one like 127.0.0.1:7451"
        ))
    })
}

/// A home keeps its port, so that open pages and bookmarks find it again whichever engine starts first.
async fn bind_any(home: &Home) -> Result<TcpListener> {
    let port_file = home.cache().join("console.port");
    let last = std::fs::read_to_string(&port_file).ok().and_then(|port| port.trim().parse::<u16>().ok());
    for port in last.into_iter().chain(DEFAULT_PORTS) {
        if let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
            if last.is_none() {
                let _ = std::fs::create_dir_all(home.cache());
                let _ = std::fs::write(&port_file, port.to_string());
            }
            return Ok(listener);
        }
    }
    let any = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
    any.map_err(|error| Error::failed(format!("it can't listen on loopback: {error}")))
}

/// An address at which a browser on this machine finds a listener.
pub fn reachable(address: SocketAddr) -> SocketAddr {
    match address {
        _ if !address.ip().is_unspecified() => address,
        SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST, address.port()).into(),
    }
}

pub async fn accept(core: Core, listener: Arc<TcpListener>, router: Router) {
    let (mut connections, mut http) = (JoinSet::new(), http1::Builder::new());
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    let mut oldest_first = VecDeque::<AbortHandle>::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    let _ = stream.set_nodelay(true);
                    let service = TowerToHyperService::new(router.clone());
                    let ((reader, writer), core) = (stream.into_split(), core.clone());
                    let writer = WriteTimeout::new(writer, move |blocked_for: Duration| is_stalled(&core, blocked_for));
                    let stream = TokioIo::new(tokio::io::join(reader, writer));
                    oldest_first.retain(|connection| !connection.is_finished());
                    oldest_first.push_back(connections.spawn(http.serve_connection(stream, service)));
                    if oldest_first.len() > MAX_CONNECTIONS {
                        oldest_first.pop_front().inspect(AbortHandle::abort);
                    }
                }
                Err(error) => {
                    tracing::warn!(%error, "the console can't accept a client");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
}
