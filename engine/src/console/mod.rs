//! The web console: pages that show what [commands](crate::commands) return, and a way to send them.
//!
//! A page is rendered whole on the server. The browser fetches it again when the log has grown, and
//! changes only what differs. Every button posts a socket method's params to `/api/METHOD`.

mod access;
mod api;
mod assets;
mod context;
mod graph;
mod hooks;
mod html;
mod listen;
mod live;
mod markdown;
mod metrics;
mod pages;
mod parts;
mod query;
mod send;
mod token;
mod waits;
mod words;

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router, middleware,
    routing::{get, post},
};
use silica_core::{Error, Result};
use silica_executors::OwnPort;
use tokio::task::JoinSet;

use crate::{Engine, commands::WebhookOrigin, task};

/// The channel that answers given in the console are recorded under.
const CHANNEL: &str = "console";

/// A console that is being served. It keeps its engine running; dropping it ends all connections.
pub struct Console {
    address: SocketAddr,
    link: String,
    _serving: JoinSet<()>,
    _port: OwnPort,
}

/// What every request is served with.
#[derive(Clone)]
struct ConsoleState {
    engine: Engine,
    address: SocketAddr,
}

impl Console {
    /// Listens at `address`, which is `HOST:PORT` or a port on loopback. Without one, it listens on
    /// loopback: at the port that this home had last, or else at the first that is free from 7450 on.
    pub async fn start(engine: &Engine, address: Option<&str>) -> Result<Self> {
        let (own, address) = (engine.clone(), address.map(str::to_owned));
        let listen = Box::pin(async move { Self::listen(&own, address.as_deref()).await });
        task::run(engine.core().tree().runtime(), listen).await
    }

    async fn listen(engine: &Engine, address: Option<&str>) -> Result<Self> {
        let core = engine.core();
        let listener = listen::bind(&core.home, address).await?;
        let address = listener.local_addr().map_err(|error| Error::failed(error.to_string()))?;
        if !address.ip().is_loopback() {
            tracing::warn!("the console speaks plain HTTP, so its token can be read on the way to {address}");
        }
        let port = OwnPort::claim(address.port());
        let origin = match &core.settings()?.public_url {
            Some(public) => public.trim_end_matches('/').to_owned(),
            None => format!("http://{}", listen::reachable(address)),
        };
        let link = format!("{origin}/?token={}", token::ensure(core)?);
        core.registry().get::<WebhookOrigin>()?.set(format!("http://{}", listen::reachable(address)));
        let state = ConsoleState { engine: engine.through(CHANNEL), address };
        let router = Router::new()
            .merge(pages::routes())
            .route("/api/{method}", post(api::run))
            .route("/assets/{version}/{name}", get(assets::serve))
            .route("/live", get(live::serve))
            .route("/metrics", get(metrics::serve))
            .layer(middleware::from_fn_with_state(state.clone(), access::guard))
            // A route that comes after the guard is not behind it.
            .route("/hooks/{secret}", post(hooks::receive))
            .with_state(state);
        let mut serving = JoinSet::new();
        let (listener, own) = (Arc::new(listener), core.clone());
        serving.spawn(core.tree().supervised("console", move || {
            listen::accept(own.clone(), Arc::clone(&listener), router.clone())
        }));
        Ok(Self { address, link, _serving: serving, _port: port })
    }

    /// The address that the console listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The link that lets a browser in. Whoever has it acts as the user.
    pub fn link(&self) -> &str {
        &self.link
    }
}
