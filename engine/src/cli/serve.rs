//! `silica serve`.

use silica_core::Error;

use super::{Session, failure::Outcome};
use crate::commands::Status;

#[derive(clap::Args)]
pub struct Arguments {
    /// Serve the web console at this address (this version has none)
    #[arg(long, value_name = "ADDR", conflicts_with = "no_web")]
    web: Option<String>,
    /// Serve only the socket
    #[arg(long)]
    no_web: bool,
}

impl Arguments {
    pub async fn run(self, session: &Session) -> Outcome {
        if self.web.is_some() {
            return Err(Error::failed("this version of Silica has no web console; leave --web out").into());
        }
        let engine = session.link.hold().await?;
        let socket = engine.core().home.socket();
        if engine.server().is_none() {
            return Err(Error::failed(format!("can't listen on {}", socket.display())).into());
        }
        let status = engine.run(Status {}).await?;
        tracing::info!(
            process = status.process,
            open_turns = status.open_turns,
            "listening on {}",
            socket.display()
        );
        tracing::info!("the model is {}", super::status::model(&status.model));
        std::future::pending().await
    }
}
