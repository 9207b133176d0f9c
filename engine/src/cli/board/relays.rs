//! `silica board publish`, `unpublish` and `import NADDR` exchange boards with Nostr relays.

use crate::{
    cli::{Failure, Outcome, Session, Style, output},
    commands::{FetchBoard, PublishBoard, Published, UnpublishBoard},
};

pub async fn publish(
    session: &Session,
    board: String,
    relays: Vec<String>,
    maintainers: Option<Vec<String>>,
) -> Outcome {
    let published =
        session.engine.run(PublishBoard { maintainers, ..PublishBoard::new(board, relays) }).await?;
    session.out.value(&published, |published| published.naddr.clone())?;
    report(&published, "has the board, and anyone can read it there")
}

pub async fn unpublish(session: &Session, board: String) -> Outcome {
    let published = session.engine.run(UnpublishBoard::new(board)).await?;
    session.out.value(&published, |published| format!("{} is no longer published.", published.project))?;
    report(&published, "was asked to delete the board; copies that others made remain")
}

pub async fn import(session: &Session, naddr: String, relays: Vec<String>, name: Option<String>) -> Outcome {
    let fetched = session.engine.run(FetchBoard { relays, name, ..FetchBoard::new(naddr) }).await?;
    fetched.warnings.iter().for_each(|warning| output::warn(warning));
    super::announce(session, "Imported", &fetched.items)
}

/// Prints each relay's state, and fails unless every relay has accepted all events.
fn report(published: &Published, done: &str) -> Outcome {
    let mut outcome = Ok(());
    for relay in &published.relays {
        let problem = match (&relay.failure, &relay.refused) {
            (Some(why), _) => format!(
                "lacks {}: {why}. It is tried again while `silica serve` or `silica chat` runs",
                output::count(relay.waiting, "event")
            ),
            (None, Some(why)) => format!("turned down at least one event: {why}"),
            (None, None) => {
                output::hint(&format!("{} {done}.", relay.url));
                continue;
            }
        };
        output::note(Style::Bad, &format!("{} {problem}.", relay.url));
        outcome = Err(Failure::Shown);
    }
    outcome
}
