//! The title and the text of a notification.

use std::sync::Arc;

use silica_core::{Core, Result, being::conversation::turn_of, gate, inbox};
use silica_events::{ApprovalRequested, NoticePosted, Record, Seq, Stream, Topic};

/// Who or what a notice or a question is from.
pub struct Heading {
    /// The name of the timer or the trigger whose run it is from.
    pub origin: Option<String>,
    kind: &'static str,
    being: Option<String>,
    title: String,
}

impl Heading {
    /// The heading of a `notice_posted` or an `approval_requested`.
    pub fn of(core: &Core, subject: &Record) -> Result<Self> {
        let (being, kind, says) = match (subject.get::<NoticePosted>(), subject.envelope.stream) {
            (Some(NoticePosted { being, topic: Topic::Failure, .. }), _) => {
                (*being, "failure", "reports a failure")
            }
            (Some(NoticePosted { being, topic: Topic::Limit, .. }), _) => {
                (*being, "limit", "was stopped at a limit")
            }
            (None, Stream::Being(being)) => (Some(being), "question", "has a question"),
            (notice, _) => (notice.and_then(|notice| notice.being), "message", "has a message"),
        };
        let being = being.map(|being| core.being_entry(being)).transpose()?.map(|entry| entry.name);
        let origin = inbox::origin_name(core, subject, turn_of(&core.log, subject.seq())?)?;
        let origin =
            origin.map(|name| core.secrets.mask(&name).split_whitespace().collect::<Vec<_>>().join(" "));
        let sentence = format!("{} {says}", being.as_deref().unwrap_or("Silica"));
        let title = match &origin {
            Some(name) if kind == "message" => name.clone(),
            Some(name) => format!("{name}: {sentence}"),
            None => sentence,
        };
        Ok(Self { origin, kind, being, title })
    }

    /// The title as a bold line, in which no character is markup.
    pub fn markdown(&self) -> String {
        let escape = |c: char| "\\`*_~[]<&".contains(c).then_some('\\').into_iter().chain([c]);
        format!("**{}**", self.title.chars().flat_map(escape).collect::<String>())
    }
}

pub(super) struct Message {
    /// The notices and questions that the message is about.
    pub subjects: Vec<Seq>,
    pub kind: &'static str,
    pub being: Option<String>,
    pub title: String,
    /// It is Markdown.
    pub text: String,
    /// The address of the first question in the console.
    pub link: Option<String>,
    pub is_urgent: bool,
}

impl Message {
    pub fn test() -> Self {
        Self {
            subjects: Vec::new(),
            kind: "test",
            being: None,
            title: "Silica".to_owned(),
            text: "This is a test. Messages, questions and failures will reach you here.".to_owned(),
            link: None,
            is_urgent: false,
        }
    }

    /// The message for one subject, or a digest of several.
    pub fn about(core: &Core, subjects: &[Arc<Record>]) -> Result<Self> {
        let mut each = subjects.iter().map(|subject| Self::of(core, subject)).collect::<Result<Vec<_>>>()?;
        let mut message = match each.len() {
            1 => each.remove(0).1,
            _ => Self::digest(each),
        };
        core.secrets.mask_string(&mut message.text);
        Ok(message)
    }

    fn digest(mut each: Vec<(String, Self)>) -> Self {
        let subjects = each.iter().flat_map(|(_, one)| one.subjects.clone()).collect();
        // What needs the user comes first.
        each.sort_by_key(|(_, one)| (one.kind != "question", !one.is_urgent));
        let sections = each.iter().map(|(heading, one)| format!("{heading}\n\n{}", one.text));
        Self {
            subjects,
            kind: "digest",
            being: None,
            title: format!("Silica has {} things for you", each.len()),
            text: sections.collect::<Vec<_>>().join("\n\n"),
            link: each.iter().find_map(|(_, one)| one.link.clone()),
            is_urgent: each.iter().any(|(_, one)| one.is_urgent),
        }
    }

    /// One subject's title in Markdown, and its message.
    fn of(core: &Core, subject: &Record) -> Result<(String, Self)> {
        let (id, heading, mut link) = (subject.seq(), Heading::of(core, subject)?, None);
        let text = match (subject.get(), subject.get()) {
            (Some(ApprovalRequested { request, .. }), _) => {
                let console = core.settings()?.public_url.clone();
                link = console.map(|url| format!("{}/overview#question-{id}", url.trim_end_matches('/')));
                let wanted = gate::describe(request).replace('\n', " ");
                let ticks = "`".repeat(wanted.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
                let gap = if ticks.len() > 1 { " " } else { "" };
                let at = link.as_ref().map(|link| format!("at {link} or ")).unwrap_or_default();
                format!(
                    "May it use {ticks}{gap}{wanted}{gap}{ticks}?\n\nAnswer {at}with: silica approvals allow {id} (or deny {id})"
                )
            }
            (_, Some(NoticePosted { text, .. })) => text.clone(),
            _ => "It was erased.".to_owned(),
        };
        let (bold, Heading { kind, being, title, .. }) = (heading.markdown(), heading);
        Ok((bold, Self { subjects: vec![id], kind, being, title, text, link, is_urgent: kind != "message" }))
    }
}
