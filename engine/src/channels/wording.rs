//! What a chat is shown of a turn's end, a notice and a question, in Markdown.

use silica_core::{Core, Error, Result, being, text};
use silica_events::{
    Answer, ApprovalAnswered, BeingId, NoticePosted, Record, Seq, ToolCalled, Topic, TurnOutcome,
};
use silica_executors::{channels::File, notify};

use crate::{commands::Approval, plain};

/// A question with more than this comes with a file that has all of it.
const MOST_QUESTION_BYTES: usize = 2500;

/// A block in which every character shows as it is, and none is markup.
pub(super) fn verbatim(lines: impl IntoIterator<Item = String>) -> String {
    block(&exact(lines))
}

fn exact(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| plain::exact(&line) + "\n").collect()
}

/// A space without width keeps the text's own backticks from ending the block.
fn block(exact: &str) -> String {
    format!("```\n{}\n```", exact.trim_end_matches('\n').replace("```", "`\u{200b}``\u{200b}"))
}

pub(super) fn not_sent(file: &str, why: &str) -> String {
    verbatim([format!("{file} was not sent: {why}")])
}

/// A text to send, with the event that holds it and the being whose files it may link to.
pub(super) struct Words {
    pub text: String,
    pub source: Seq,
    pub author: Option<BeingId>,
}

/// A finished turn's reply or failure. A turn that was stopped has no words.
pub(super) async fn reply(core: &Core, being: BeingId, turn: Seq) -> Result<Words> {
    let (source, finished) = being::outcome_of(core, turn).await?;
    let TurnOutcome::Replied { reply } = finished.outcome else {
        let error = Error::of_turn(&finished.outcome).filter(|_| finished.outcome != TurnOutcome::Cancelled);
        let text = error.map(|error| format!("**This failed:** {error}")).unwrap_or_default();
        return Ok(Words { text, source, author: None });
    };
    let (mut text, mut failed) = (core.text_at(reply)?, Vec::new());
    if text.trim().is_empty() {
        text = "(The reply is empty.)".to_owned();
    }
    for call in finished.failed_calls {
        failed.extend(core.log.record(call)?.get::<ToolCalled>().map(|called| called.tool.clone()));
    }
    if !failed.is_empty() {
        text += &format!("\n\n(Failed calls: {}.)", text::list(failed));
    }
    Ok(Words { text, source: reply, author: Some(being) })
}

/// A notice under its title. A plain message from the being of the chat needs none.
pub(super) fn notice(core: &Core, own: BeingId, record: &Record) -> Result<Words> {
    let source = record.seq();
    let Some(NoticePosted { being, topic, text }) = record.get::<NoticePosted>() else {
        return Ok(Words { text: String::new(), source, author: None });
    };
    let author = being.filter(|_| matches!(topic, Topic::Message | Topic::Reply));
    let heading = notify::Heading::of(core, record)?;
    let text = match author == Some(own) && heading.origin.is_none() {
        true => text.clone(),
        false => format!("{}\n\n{text}", heading.markdown()),
    };
    Ok(Words { text, source, author })
}

/// What a call would do. If that is long, the text has its start, and a file has all of it.
pub(super) fn question(core: &Core, record: &Record, asked: &Approval) -> Result<(String, Option<File>)> {
    let verb = if asked.verb == "write" { "change" } else { &asked.verb };
    let mut lines = vec![asked.resource.clone()];
    lines.extend(asked.why.iter().flat_map(|why| why.lines()).map(str::to_owned));
    lines.extend(
        asked.repeats.map(|call| format!("This repeats call {call}, which may or may not have happened.")),
    );
    lines.extend([String::new(), format!("tool: {}", asked.tool)]);
    lines.extend(plain::arguments(&asked.arguments));
    lines.extend(
        asked.detail.iter().flat_map(|detail| detail.split_terminator('\n')).map(|line| format!("  {line}")),
    );
    lines.extend(asked.covers.iter().map(|covers| format!("Always would allow: {covers}")));
    let whole = core.secrets.mask(&exact(lines)).into_owned();
    let heading = notify::Heading::of(core, record)?;
    let origin = heading.origin.as_ref().map(|_| heading.markdown() + "\n\n").unwrap_or_default();
    let mut text = format!(
        "{origin}**May {} {verb} this?**\n{}",
        asked.being,
        block(&text::excerpt(&whole, MOST_QUESTION_BYTES))
    );
    if whole.len() <= MOST_QUESTION_BYTES {
        return Ok((text, None));
    }
    let name = format!("question-{}.txt", asked.id);
    text += &format!("\nThis is only the start. All of it is in {name} above.");
    Ok((text, Some(File { path: name.clone(), name, bytes: whole.into_bytes() })))
}

/// What was decided about a question that is no longer open.
pub(super) fn outcome(core: &Core, question: Seq) -> Result<String> {
    for record in core.log.stream(core.log.envelope(question)?.stream, question) {
        let record = record?;
        let Some(answered) = record.get::<ApprovalAnswered>().filter(|it| it.question == question) else {
            continue;
        };
        let through = answered
            .by
            .as_ref()
            .map(|by| format!(" through {}", text::brief(&by.channel)))
            .unwrap_or_default();
        return Ok(match answered.answer {
            Answer::Allowed => format!("Allowed{through}."),
            Answer::Denied => format!("Denied{through}."),
            Answer::TimedOut => "Denied, since nobody answered in time.".to_owned(),
            Answer::Withdrawn => "Withdrawn, since its turn ended.".to_owned(),
        });
    }
    Ok("No longer open.".to_owned())
}
