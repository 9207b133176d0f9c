//! `silica notify`.

use super::{Session, failure::Outcome};
use crate::commands::TestNotification;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Send one notification to the `notify` URL
    Test,
}

impl Action {
    pub async fn run(self, Session { link, out, .. }: &Session) -> Outcome {
        let Self::Test = self;
        let sent = link.run(TestNotification {}).await?;
        out.value(&sent, |sent| format!("{} took the notification.", sent.host))
    }
}
