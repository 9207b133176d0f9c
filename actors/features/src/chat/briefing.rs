//! What a turn's opening says of chats: who wrote and where, what was missed, and where the reply goes.

use silica_core::{Core, Result, USER, text, turn::Opening};
use silica_events::{ChatId, Participant, ReplyTarget, TurnPurpose};

use super::{
    Chats, Transcript,
    answer::Post,
    resolved::{Chat, Member},
};

/// How many unread messages are shown before the one that woke the being, and how much of each.
const MOST_SHOWN: usize = 8;
const SHOWN_BYTES: usize = 1000;
/// How many of a being's newest groups are looked through for unread messages.
const MOST_GROUPS: usize = 16;

pub(super) fn add(core: &Core, opening: &mut Opening) -> Result<()> {
    match opening.message.subject {
        TurnPurpose::Chat(chat) => introduce(core, opening, chat),
        TurnPurpose::Summary { .. } | TurnPurpose::Timer(_) | TurnPurpose::Trigger(_) => Ok(()),
        _ if !core.tools().includes("chat") => Ok(()),
        _ => mention_unread(core, opening),
    }
}

fn introduce(core: &Core, opening: &mut Opening, id: ChatId) -> Result<()> {
    let (being, chat, transcript) = (opening.being.id, Chat::load(core, id)?, core.entity::<Transcript>(id));
    let post =
        Post::of_turn(core, opening.turn)?.filter(|_| chat.member(Participant::Being(being)).is_some());
    let Some(post) = post else {
        opening.withdrawn = true;
        return Ok(());
    };
    let (declined, unread) = transcript.read(|chat| {
        let earlier = chat.unread(being).filter(|&message| message < post.id);
        (chat.is_declined(being, post.id), earlier.collect::<Vec<_>>())
    })?;
    opening.withdrawn |= declined;
    if !unread.is_empty() {
        let more = if unread.len() > MOST_SHOWN {
            core.tools().hint("chat", " (get_messages has more)")
        } else {
            ""
        };
        let mut lines = vec![format!("Earlier in this chat{more}:")];
        for &message in unread.iter().take(MOST_SHOWN).rev() {
            lines.extend(Post::at(core, message)?.map(|post| quote(core, &post)).transpose()?);
        }
        opening.preface.push(lines.join("\n"));
    }
    let author = Member::of(core, post.body.from)?.name;
    let verb = if post.body.answers.is_some() { "answers you" } else { "writes to you" };
    let reply = match post.errand(core)? {
        Some(ReplyTarget::User) => "Your reply goes to the user.".to_owned(),
        Some(ReplyTarget::Message(question)) => match Post::at(core, question)? {
            Some(question) => format!("Your reply goes to {}.", Member::of(core, question.body.from)?.name),
            None => String::new(),
        },
        None if !core.tools().includes("chat") => "Your reply goes to nobody.".to_owned(),
        None => format!("Your reply goes to nobody; to reach a being or {USER}, send a chat message."),
    };
    opening.preface.push(format!("{author} {verb} in {}. {reply}", chat.title()));
    Ok(())
}

/// Quotes a message on one line, so that its text can't imitate a line by another author.
fn quote(core: &Core, post: &Post) -> Result<String> {
    let shown = text::head(&post.body.text, SHOWN_BYTES);
    let cut = if shown.len() < post.body.text.len() { " (cut)" } else { "" };
    Ok(format!("{}: {}{cut}", Member::of(core, post.body.from)?.name, serde_json::Value::from(shown)))
}

fn mention_unread(core: &Core, opening: &mut Opening) -> Result<()> {
    let being = opening.being.id;
    let groups: Vec<ChatId> = core.entity::<Chats>(()).read(|chats| {
        let of_project = opening.project.and_then(|project| chats.of_project(project));
        chats.groups_of(Participant::Being(being)).rev().take(MOST_GROUPS).chain(of_project).collect()
    })?;
    let mut waiting = Vec::new();
    for group in groups {
        let unread = core.entity::<Transcript>(group).read(|chat| chat.unread(being).count())?;
        if unread > 0 {
            let chat = Chat::load(core, group)?;
            waiting.extend(
                chat.member(Participant::Being(being)).map(|_| format!("{unread} in {}", chat.title())),
            );
        }
    }
    if !waiting.is_empty() {
        opening.preface.push(format!("Unread chat messages: {}.", waiting.join(", ")));
    }
    Ok(())
}
