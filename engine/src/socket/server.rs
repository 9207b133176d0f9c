//! The socket's server: it accepts clients, and knows when none needs the engine any more.

use std::{
    io,
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

use parking_lot::Mutex;
use silica_core::Core;
use tokio::{
    net::UnixListener,
    sync::{Notify, watch},
    task::{JoinHandle, JoinSet},
};

use super::{
    address::{self, SocketFile},
    connection,
};

/// Further clients wait to be accepted.
const MAX_CONNECTIONS: usize = 1024;
/// How long clients get to take their last answers once the engine has stopped.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
/// The pause after a failed accept, which usually means that file descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// The socket of one engine. Dropping it removes the file and ends all connections.
pub struct Server {
    server: Arc<ServerState>,
    bound: Mutex<Option<SocketFile>>,
    task: Mutex<Option<JoinHandle<()>>>,
}

/// What all connections share. It has the core and no [`Engine`](crate::Engine), so that a client
/// can't keep an engine running that its owner has dropped.
pub(super) struct ServerState {
    pub core: Core,
    pub home_wanted: Notify,
    /// The bytes that wait to be written to all clients.
    pub unsent_bytes: AtomicUsize,
    activity: watch::Sender<Activity>,
}

#[derive(Default)]
struct Activity {
    keep_alives: usize,
    closed: bool,
}

/// Keeps a command that embeds the engine from exiting while a request is running or expected.
pub(super) struct KeepAlive(watch::Sender<Activity>);

impl Drop for KeepAlive {
    fn drop(&mut self) {
        self.0.send_if_modified(|activity| {
            activity.keep_alives -= 1;
            activity.keep_alives == 0
        });
    }
}

impl ServerState {
    /// `None` once no more requests are taken.
    pub fn keep_alive(&self) -> Option<KeepAlive> {
        let mut keep_alive = None;
        self.activity.send_if_modified(|activity| {
            if !activity.closed {
                activity.keep_alives += 1;
                keep_alive = Some(KeepAlive(self.activity.clone()));
            }
            false
        });
        keep_alive
    }

    pub async fn closed(&self) {
        let _ = self.activity.subscribe().wait_for(|activity| activity.closed).await;
    }
}

impl Server {
    pub fn start(core: &Core) -> io::Result<Self> {
        let bound = address::bind(&core.home.socket())?;
        let server = Arc::new(ServerState {
            core: core.clone(),
            home_wanted: Notify::new(),
            unsent_bytes: AtomicUsize::new(0),
            activity: watch::Sender::default(),
        });
        let (listener, serving) = (Arc::downgrade(&bound.listener), Arc::clone(&server));
        let run = move || accept(listener.upgrade(), Arc::clone(&serving));
        let task = tokio::spawn(core.tree().supervised("socket", run));
        Ok(Self { server, bound: Mutex::new(Some(bound)), task: Mutex::new(Some(task)) })
    }

    /// Returns when a client waits to open the home itself.
    pub async fn home_wanted(&self) {
        self.server.home_wanted.notified().await;
    }

    /// Serves until no request is under way, subscriptions apart, and then takes no more.
    pub async fn linger(&self) {
        let mut activity = self.server.activity.subscribe();
        let close_if_idle = |activity: &mut Activity| {
            activity.closed |= activity.keep_alives == 0;
            activity.closed
        };
        while !self.server.activity.send_if_modified(close_if_idle) {
            let _ = activity.wait_for(|activity| activity.keep_alives == 0 || activity.closed).await;
        }
    }

    /// Takes no more requests, and removes the file.
    pub fn close(&self) {
        self.server.activity.send_modify(|activity| activity.closed = true);
        self.bound.lock().take();
    }

    /// After [`Server::close`], lets the last answers be written.
    pub async fn finish(&self) {
        let Some(mut task) = self.task.lock().take() else { return };
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, &mut task).await;
        task.abort();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.close();
        self.task.lock().iter().for_each(JoinHandle::abort);
    }
}

/// Without a listener, the server has closed.
async fn accept(listener: Option<Arc<UnixListener>>, server: Arc<ServerState>) {
    let Some(listener) = listener else { return };
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = server.closed() => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => {
                    connections.spawn(connection::serve(stream, Arc::clone(&server), server.keep_alive()));
                }
                Err(error) => {
                    tracing::warn!(%error, "can't accept a client");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}
