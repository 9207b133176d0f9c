//! `silica ask` sends one message and prints the reply.

use std::path::{Path, PathBuf};

use silica_core::Result;
use silica_events::{ConversationId, Seq};

use super::{Outcome, Session, connection::Connection, input, output, parse, status, turn_display};
use crate::commands::{Ask, DefaultModel, History, NewConversation, Status};

/// Who is spoken to, and about what.
#[derive(Clone, Default, PartialEq, clap::Args)]
pub struct Recipient {
    /// The being to talk to [default: curator]
    #[arg(long, value_name = "B")]
    pub being: Option<String>,
    /// The conversation's name or id; a new name starts one [default: the folder's own]
    #[arg(long, short = 'c', value_name = "NAME")]
    pub conversation: Option<String>,
    /// The project that the conversation is about
    #[arg(long, value_name = "P")]
    pub project: Option<String>,
    /// Open the being in this folder: it may use it, and relative paths start there
    #[arg(long, value_name = "D", value_parser = parse::absolute)]
    pub dir: Option<PathBuf>,
}

impl Recipient {
    pub fn name(&self) -> &str {
        self.being.as_deref().unwrap_or(silica_core::directory::CURATOR)
    }

    pub fn ask(&self, message: String) -> Ask {
        let Self { conversation, project, dir, .. } = self.clone();
        Ask { conversation, project, dir, ..Ask::new(self.name(), message) }
    }

    /// Takes the being from the conversation, if only the conversation's id is given.
    pub async fn complete(&mut self, engine: &Connection) -> Result<()> {
        let id = self.conversation.clone().filter(|name| name.parse::<ConversationId>().is_ok());
        if id.is_some() && self.being.is_none() {
            let history = History { conversation: id, before: Some(Seq::START), ..History::default() };
            self.being = engine.run(history).await?.conversation.map(|it| it.being);
        }
        Ok(())
    }

    /// Starts a conversation, and addresses it from now on.
    pub async fn start_new(&mut self, engine: &Connection, name: Option<String>) -> Result<()> {
        let new =
            NewConversation { being: self.name().to_owned(), name, dir: self.dir.clone(), person: None };
        self.conversation = Some(engine.run(new).await?.id.to_string());
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    to: Recipient,
    /// Send it to this board's own conversation, as the console does beside the board
    #[arg(long, value_name = "BOARD", conflicts_with_all = ["conversation", "project", "new"])]
    board: Option<String>,
    /// The card that "this card" means
    #[arg(long, value_name = "C")]
    card: Option<String>,
    /// Print the turn's id once the message is on disk, instead of waiting for the reply
    #[arg(long)]
    pub no_wait: bool,
    /// Start a new conversation; the old one can be resumed
    #[arg(long)]
    new: bool,
    /// Send the message only once: the same key again gives the same turn and its reply
    #[arg(long, conflicts_with = "new")]
    key: Option<String>,
    /// Send this file's content along; may be repeated
    #[arg(long, alias = "attachment", alias = "attachments", value_name = "FILE", value_parser = parse::absolute)]
    attach: Vec<PathBuf>,
    /// The message, or - to read it from stdin
    #[arg(required = true)]
    message: Vec<String>,
}

impl Arguments {
    pub async fn run(mut self, session: &Session) -> Outcome {
        let Session { engine, out, .. } = session;
        let message = match self.message.join(" ") {
            dash if dash == "-" => input::text(Path::new("-")).await?,
            words => words,
        };
        let default = engine.run(Status {}).await?.model;
        if let Some(notice) = default.key_notice {
            status::announce(&notice);
        } else if default.picked_because.is_some() {
            let model = status::model(&engine.run(DefaultModel {}).await?);
            output::hint(&format!("Using {model}; `silica init` chooses a model."));
        }
        self.to.complete(engine).await?;
        if self.new {
            let name = self.to.conversation.take();
            self.to.start_new(engine, name).await?;
        }
        let (board, card, key, attachments) = (self.board, self.card, self.key, self.attach);
        let ask = Ask { board, card, key, attachments, wait: Some(!self.no_wait), ..self.to.ask(message) };
        if self.no_wait {
            return out.value(&engine.run(ask).await?, |asked| asked.turn.to_string());
        }
        super::mcp_servers::warn_of_failures(session).await?;
        turn_display::run(session, Some(self.to.name()), ask).await
    }
}
