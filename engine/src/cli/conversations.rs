//! `silica conversations` lists, searches, renames, summarises, exports and deletes conversations.

use super::{Failure, Outcome, Session, To, input, output, plain, turn_display};
use crate::commands::{
    CompactConversation, ConversationView, DeleteConversation, ExportConversation, ListConversations,
    RenameConversation, SearchConversations,
};

/// A table has this many rows unless more are asked for.
const USUAL_ROWS: usize = 50;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only this being's conversations
    #[arg(long, global = true, value_name = "B")]
    being: Option<String>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them, the last used first; this is the default. `chat -c` and `ask -c` resume one
    List {
        /// At most this many [default: 50, or all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Search what was said in them
    Search {
        /// At most this many [default: 20]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// The words to look for
        #[arg(required = true)]
        query: Vec<String>,
    },
    /// Give one a name
    Rename {
        /// Its id or name
        conversation: String,
        /// The new name
        name: String,
    },
    /// Give the model a summary in place of its turns so far
    Compact {
        /// Its id or name
        conversation: String,
    },
    /// Print one as Markdown
    Export {
        /// Its id or name
        conversation: String,
    },
    /// Erase one for good
    Delete {
        /// Its id or name
        conversation: String,
        /// Don't ask
        #[arg(long, short)]
        yes: bool,
    },
}

impl Arguments {
    pub async fn run(self, session: &Session) -> Outcome {
        let (Session { engine, out, .. }, being) = (session, self.being);
        match self.action.unwrap_or(Action::List { limit: None }) {
            Action::List { limit } => {
                let limit = limit.or(Some(if out.json { usize::MAX } else { USUAL_ROWS }));
                let page =
                    engine.run(ListConversations { being, limit, ..ListConversations::default() }).await?;
                let headings = ["ID", "BEING", "LAST USED", "PERSON", "FOLDER", "TITLE"];
                out.table(&page.items, "There is no conversation yet.", headings, row)?;
                page.next.inspect(|_| output::hint("There are older ones; --limit shows more."));
                Ok(())
            }
            Action::Search { limit, query } => {
                let search =
                    SearchConversations { being, limit, ..SearchConversations::new(query.join(" ")) };
                let headings = ["CONVERSATION", "TURN", "FROM", "TEXT"];
                out.table(&engine.run(search).await?.items, "Nothing matches.", headings, |it| {
                    [it.conversation.clone(), it.turn.to_string(), it.from.clone(), it.content.clone()]
                })
            }
            Action::Rename { conversation, name } => {
                let renamed = engine.run(RenameConversation { conversation, being, name }).await?;
                out.value(&renamed, |it| format!("{} is now called {}.", it.id, it.name))
            }
            Action::Compact { conversation } => {
                turn_display::run(session, None, CompactConversation { conversation, being }).await
            }
            Action::Export { conversation } => {
                let exported = engine.run(ExportConversation { conversation, being }).await?;
                if out.json {
                    output::json(&exported)
                } else {
                    To::Stdout.write_file_text(&exported.markdown)
                }
            }
            Action::Delete { conversation, yes } => {
                if !yes && input::is_interactive() {
                    let question = format!("Erase {} for good? [y/N] ", plain::exact(&conversation));
                    if !input::confirms(&question).await {
                        output::hint("Nothing was deleted.");
                        return Err(Failure::Shown);
                    }
                }
                let deleted = engine.run(DeleteConversation { conversation, being }).await?;
                out.value(&deleted, |it| format!("{} is deleted.", it.id))
            }
        }
    }
}

fn row(view: &ConversationView) -> [String; 6] {
    let ConversationView { id, being, time, person, dir, title, .. } = view.clone();
    [
        id.to_string(),
        being,
        output::local_time(time),
        person.unwrap_or_default(),
        dir.unwrap_or_default(),
        title,
    ]
}
