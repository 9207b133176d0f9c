//! A confined command's connections. Each goes to a server of the same being, or through the gate.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use silica_sandbox::{Entrance, Network};
use tokio::{
    io::BufReader,
    net::{TcpListener, TcpStream, UdpSocket},
    task::JoinSet,
};

use super::names::Names;
use crate::proxy::{self, gate::SiteGate};

/// The most addresses that one command may connect to without the proxy.
const MAX_ENTRANCES: usize = 128;
/// A client that is silent for this long is taken to wait for its server.
const FIRST_BYTE_WAIT: Duration = Duration::from_millis(300);

/// The networks of a being's background commands, by their ids.
#[derive(Default)]
pub struct Servers(pub Mutex<Vec<(silica_events::Seq, Network)>>);

impl Servers {
    fn on(&self, port: u16) -> Option<Network> {
        self.0.lock().iter().map(|(_, network)| network).find(|network| network.listens_on(port)).cloned()
    }
}

struct Routes {
    gate: Arc<SiteGate>,
    names: Names,
    servers: Arc<Servers>,
}

/// Prepares to serve a sandbox's connections, which the returned future does. `published` are ports of this
/// machine that lead into the sandbox.
pub fn serve(
    network: Network,
    gate: Arc<SiteGate>,
    servers: Arc<Servers>,
    published: Vec<(u16, TcpListener)>,
) -> impl Future<Output = io::Result<()>> {
    let routes = Arc::new(Routes { gate, names: Names::default(), servers });
    let (known, own) = (Arc::clone(&routes), network.clone());
    let own_ports: Vec<u16> = published.iter().map(|(port, _)| *port).collect();
    network.serve_if(move |address| {
        let port = address.port();
        // A published port is the command's own, even before its server listens.
        let is_elsewhere = || known.servers.on(port).is_some() || silica_sandbox::listens_on(port);
        known.names.of(address.ip()).is_some()
            || !own_ports.contains(&port) && is_elsewhere() && !own.listens_on(port)
    });
    async move {
        let mut tasks = JoinSet::new();
        for (port, listener) in published {
            let network = network.clone();
            tasks.spawn(proxy::accept_all(listener, move |client| join(client, network.clone(), port)));
        }
        while let Some(entrance) = network.next_entrance().await {
            let routes = Arc::clone(&routes);
            match entrance {
                _ if tasks.len() >= MAX_ENTRANCES => continue,
                Entrance::Proxy(listener) => {
                    tasks.spawn(proxy::serve_proxy(adopt(listener)?, Arc::clone(&routes.gate)))
                }
                Entrance::Names(socket) => {
                    socket.set_nonblocking(true)?;
                    let socket = UdpSocket::from_std(socket)?;
                    tasks.spawn(async move { routes.names.serve(socket).await })
                }
                Entrance::Address(address, listener) => tasks
                    .spawn(proxy::accept_all(adopt(listener)?, move |client| {
                        Arc::clone(&routes).pass(client, address)
                    })),
            };
        }
        Ok(())
    }
}

impl Routes {
    async fn pass(self: Arc<Self>, client: TcpStream, address: SocketAddr) {
        let (name, port) = (self.names.of(address.ip()), address.port());
        if let Some(server) = name.is_none().then(|| self.servers.on(port)).flatten() {
            return join(client, server, port).await;
        }
        let authority = name.as_ref().map_or_else(|| address.to_string(), |name| format!("{name}:{port}"));
        let mut client = BufReader::new(client);
        let Ok(site) = proxy::site_of_tunnel(&mut client, &authority, FIRST_BYTE_WAIT).await else {
            return;
        };
        // The command may have said `localhost`, and so may a rule.
        let mut local = site.clone();
        let is_local = ["127.0.0.1", "::1"].contains(&address.ip().to_string().as_str());
        let is_open = is_local
            && local.set_host(Some("localhost")).is_ok()
            && self.gate.is_open(&local, address.ip()).await;
        let judged = if is_open { &local } else { &site };
        tokio::select! {
            () = self.gate.closed() => {}
            _ = proxy::tunnel(client, &self.gate, &site, judged) => {}
        }
    }
}

/// Passes bytes between a client and a server in a sandbox.
async fn join(mut client: TcpStream, network: Network, port: u16) {
    if let Ok(mut server) = network.connect(port).await {
        let _ = (client.set_nodelay(true), server.set_nodelay(true));
        let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
    }
}

fn adopt(listener: std::net::TcpListener) -> io::Result<TcpListener> {
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}
