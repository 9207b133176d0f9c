//! Choosing a conversation to resume in `chat`, and showing where it stood.

use silica_core::{Error, text};

use super::{
    Outcome, Session, Style, To, input, output, plain,
    transcript::{Detail, Transcript},
};
use crate::commands::{Conversation, ConversationView, ListConversations};

const OFFERED: usize = 15;
/// This many turns are shown on resuming, and of each this many of the last calls.
pub const RECAP_TURNS: usize = 3;
const RECAP_CALLS: usize = 5;
const RECAP_MESSAGE_BYTES: usize = 1000;

/// Lists a being's latest conversations, and on a terminal returns the id of the one that the user picks.
pub async fn pick(session: &Session, being: &str) -> Outcome<Option<String>> {
    let list =
        ListConversations { being: Some(being.to_owned()), limit: Some(OFFERED), ..Default::default() };
    let offered = session.engine.run(list).await?.items;
    if offered.is_empty() {
        return Err(Error::not_found(format!("{being} has no conversation yet")).into());
    }
    for (number, ConversationView { id, title, dir, time, .. }) in (1..).zip(&offered) {
        let dir = dir.as_ref().map(|dir| format!(", {dir}")).unwrap_or_default();
        To::Stderr.write(Style::Plain, &format!("{number:>3}  {}  ", plain::line(title, 50)))?;
        To::Stderr.line(Style::Dim, &format!("{id}, {}{dir}", output::local_time(*time)))?;
    }
    if !input::is_interactive() {
        return Ok(None);
    }
    let answer =
        input::answer("Number or name, or Enter to stay: ").await.filter(|answer| !answer.is_empty());
    let numbered = |answer: &str| offered.get(answer.parse::<usize>().ok()?.checked_sub(1)?);
    Ok(answer.map(|answer| numbered(&answer).map_or(answer.clone(), |view| view.id.to_string())))
}

/// Shows the last turns of a conversation.
pub fn recap(session: &Session, conversation: &Conversation) -> Outcome {
    let Some(view) = conversation.conversation.as_ref().filter(|_| !conversation.items.is_empty()) else {
        return Ok(());
    };
    let mut transcript = Transcript::new(Detail::for_output(session));
    let earlier = if conversation.next.is_some() { ", after earlier turns" } else { "" };
    let title = plain::line(&view.title, 50);
    transcript.line(Style::Dim, &format!("Resuming “{title}” ({}){earlier}; /new starts another.", view.id));
    for exchange in &conversation.items {
        transcript.line(Style::Plain, "\n");
        transcript.typed(&text::excerpt(exchange.message.trim(), RECAP_MESSAGE_BYTES));
        let calls: Vec<_> = exchange.rounds.iter().flat_map(|round| &round.calls).collect();
        let (left_out, shown) = calls.split_at(calls.len().saturating_sub(RECAP_CALLS));
        if !left_out.is_empty() {
            transcript.line(Style::Dim, &format!("⋮ {}", output::count(left_out.len(), "earlier call")));
        }
        shown.iter().for_each(|call| transcript.call(&call.tool, &call.gist));
        exchange.rounds.iter().filter(|round| round.by_user).for_each(|round| transcript.typed(&round.text));
        exchange
            .rounds
            .iter()
            .rfind(|round| !round.by_user)
            .inspect(|last| transcript.said(last.text.clone()));
        for failed in calls.iter().filter(|call| exchange.failed_calls.contains(&call.id)) {
            transcript.line(Style::Warning, &format!("Call {} to {} failed.", failed.id, failed.tool));
        }
        match &exchange.error {
            Some(error) => transcript.line(Style::Bad, &plain::line(&error.message, 300)),
            None if exchange.cancelled => transcript.line(Style::Dim, "Stopped."),
            None if exchange.open => transcript.line(Style::Dim, "This turn is still going on."),
            None => {}
        }
    }
    transcript.line(Style::Plain, "\n");
    transcript.clear()
}
